//! Control that leaves a function or comes back into it: calls, unwinding, `SetJump` and `LongJump`.

use object::elf;
use weir_ir::{CallTraits, Emitter, Facts, Function, Label, Reg, Traits, Type, Value};

use super::{
    encoder::{Encoder, Field, Operand},
    hardening,
    opcodes::ALWAYS,
    table::reg::{RAX, RBP, RCX, RDX, RSP},
    x87,
};
use crate::encoding::{self, Callee};

pub fn call(out: &mut Emitter, value: Value) {
    let (f, signature) = (out.f, out.f.call_signature(value));
    branch_to_operand(out.facts, &mut Encoder(&mut out.code), f, value);
    if signature.traits.contains(CallTraits::RETURNS_TWICE) {
        hardening::mark_branch_target(out);
    }
    x87::receive_results(&mut Encoder(&mut out.code), f, signature);
}

/// Calls or jumps to the first argument, which is a symbol or is in a register.
pub fn branch_to_operand(facts: &dyn Facts, asm: &mut Encoder, f: &Function, value: Value) {
    let (direct, digit) = if f.is(value, Traits::CALL) { (0xe8, 2) } else { (0xe9, 4) };
    match encoding::callee(f, facts, value) {
        Callee::Register(reg) => {
            if f[value].reference.signature().is_some_and(|id| f.signatures[id].traits.contains(CallTraits::NO_TRACK)) {
                hardening::skip_tracking(asm, f);
            }
            asm.instruction(0xff, 4, Field::digit(digit), reg);
        }
        Callee::InTable(to) => {
            let entry = Operand::Relative { kind: elf::R_X86_64_GOTPCRELX.0, to, offset: 0 };
            asm.instruction(0xff, 4, Field::digit(digit), entry);
        }
        Callee::Direct(to) => {
            asm.bytes(&[direct]);
            asm.relocated(elf::R_X86_64_PLT32.0, to, -4);
        }
    }
}

pub fn invoke(out: &mut Emitter, value: Value) {
    call(out, value);
    leave_in_slot(out, encoding::results(out.f, value));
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

pub fn long_jump(asm: &mut Encoder) {
    [(RBP, 0), (RCX, 8), (RSP, 16)].into_iter().for_each(|(reg, offset)| asm.load(8, reg, Operand::at(RAX, offset)));
    asm.instruction(0xff, 4, Field::digit(4), RCX);
}
