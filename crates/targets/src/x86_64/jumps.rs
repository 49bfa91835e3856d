//! Control that leaves a function or comes back into it: calls, unwinding, `SetJump` and `LongJump`.

use object::elf;
use weir_ir::{CallTraits, Emitter, Facts, Function, Label, Reg, Traits, Type, Value};

use super::{
    encoder::{Encoder, Field, Operand},
    frame, hardening,
    opcodes::ALWAYS,
    table::reg::{RAX, RBP, RCX, RDX, RSP},
    x87,
};
use crate::encoding::{self, Callee};

pub fn call(out: &mut Emitter, value: Value) {
    let (f, signature, depth) = (out.f, out.f.call_signature(value), frame::depth(out));
    branch_to_operand(out.facts, &mut Encoder(&mut out.code), f, value, depth);
    if signature.traits.contains(CallTraits::RETURNS_TWICE) {
        hardening::mark_branch_target(out);
    }
    x87::receive_results(&mut Encoder(&mut out.code), f, signature);
}

/// Calls or jumps to the first argument, which is a symbol or is in a register. `depth` is a [`frame::depth`].
pub fn branch_to_operand(facts: &dyn Facts, asm: &mut Encoder, f: &Function, value: Value, depth: Option<i32>) {
    let is_call = f.is(value, Traits::CALL);
    let target = match encoding::callee(f, facts, value) {
        Callee::Register(reg) => reg.into(),
        Callee::InTable(to) => {
            let is_far = f.direct_callee(value).is_some_and(|symbol| facts.symbol(&f.symbols[symbol]).far);
            let may_relax = !is_far && !hardening::has_retpolines(f);
            let kind = if may_relax { elf::R_X86_64_GOTPCRELX } else { elf::R_X86_64_GOTPCREL };
            Operand::Relative { kind: kind.0, to, offset: 0 }
        }
        Callee::Direct(to) => {
            asm.bytes(&[if is_call { 0xe8 } else { 0xe9 }]);
            return asm.relocated(elf::R_X86_64_PLT32.0, to, -4);
        }
    };
    let traits = f[value].reference.signature().map(|id| f.signatures[id].traits).unwrap_or_default();
    let is_untracked = traits.contains(CallTraits::NO_TRACK) && matches!(target, Operand::Reg(_));
    indirect(asm, f, Indirect { target, is_call, is_untracked, depth });
}

pub struct Indirect {
    pub target: Operand,
    pub is_call: bool,
    /// It may arrive where there is no mark.
    pub is_untracked: bool,
    /// A [`frame::depth`].
    pub depth: Option<i32>,
}

pub fn indirect(asm: &mut Encoder, f: &Function, Indirect { target, is_call, is_untracked, depth }: Indirect) {
    match (hardening::has_retpolines(f), is_call) {
        (true, true) => hardening::call_unpredicted(asm, target, depth),
        (true, false) => hardening::jump_unpredicted(asm, target, depth),
        (false, _) => {
            if is_untracked {
                hardening::skip_tracking(asm, f);
            }
            asm.instruction(0xff, 4, Field::digit(if is_call { 2 } else { 4 }), target);
        }
    }
}

pub fn invoke(out: &mut Emitter, value: Value) {
    call(out, value);
    leave_in_slot(out, encoding::results_for_slot(out.f, value));
}

/// The unwinder hands over the exception and the number of its type.
pub fn landing(out: &mut Emitter, pad: Label) {
    hardening::mark_branch_target(out);
    leave_in_slot(out, [(RAX, Type::I64), (RDX, Type::I64)].into_iter());
    out.code.branch(ALWAYS, pad);
}

fn leave_in_slot(out: &mut Emitter, values: impl Iterator<Item = (Reg, Type)>) {
    for (reg, ty, base, offset) in encoding::landing_places(out, values) {
        let size = ty.bytes().next_power_of_two().max(4);
        Encoder(&mut out.code).store(size as u8, Operand::at(base, offset), reg.into());
    }
}

/// The buffer at `rax` holds the frame pointer, where to resume, and the stack pointer.
pub fn set_jump(asm: &mut Encoder) {
    // `lea rcx, [resume]`, past the next three instructions.
    asm.bytes(&[0x48, 0x8d, 0x0d, 8, 0, 0, 0]);
    asm.store(8, Operand::at(RAX, 8), RCX.into());
    asm.clear(RAX);
    asm.bytes(&[0xeb, 5]);
    asm.load_immediate(RAX, 1);
}

pub fn long_jump(asm: &mut Encoder, f: &Function) {
    [(RBP, 0), (RCX, 8), (RSP, 16)].into_iter().for_each(|(reg, offset)| asm.load(8, reg, Operand::at(RAX, offset)));
    indirect(asm, f, Indirect { target: RCX.into(), is_call: false, is_untracked: false, depth: None });
}
