//! The instructions behind stack protectors, stack probes, guarded branches and cleared registers.

use weir_ir::{Emitter, Function, Reg, RegSet, Type, Unwind};

use super::{
    DWARF_REGISTERS,
    encoder::{Encoder, Field, Operand},
    opcodes::SUB,
    table::{
        Cc,
        reg::{RAX, RSP},
        regs,
    },
};

/// The least size of the gap below a stack.
pub const PAGE: u32 = 4096;

/// Where the C library keeps the secret, from the thread pointer.
const GUARD_OFFSET: i32 = 0x28;

pub fn load_guard(asm: &mut Encoder, to: Reg) {
    asm.bytes(&[0x64]);
    asm.load(8, to, Operand::Memory { base: None, index: None, scale: 1, offset: GUARD_OFFSET });
}

/// `endbr64`, if the function asks for it.
pub fn mark_branch_target(out: &mut Emitter) {
    if out.f.attributes.mark_branch_targets {
        out.code.bytes.extend([0xf3, 0x0f, 0x1e, 0xfa]);
    }
}

/// `notrack`, which lets the next branch arrive where there is no mark.
pub fn skip_tracking(asm: &mut Encoder, f: &Function) {
    if f.attributes.mark_branch_targets {
        asm.bytes(&[0x3e]);
    }
}

/// Whether an indirect branch must not be predicted.
pub fn has_retpolines(f: &Function) -> bool {
    f.attributes.features.contains("+retpoline")
}

/// Jumps to `target` by a return, whose prediction leads only into an idle loop. `depth` is as for [`probe_frame`].
pub fn jump_unpredicted(asm: &mut Encoder, target: Operand, depth: Option<i32>) {
    const CALL_PAST_LOOP: [u8; 5] = [0xe8, 7, 0, 0, 0];
    /// `pause`, `lfence`, and a jump back.
    const IDLE_LOOP: [u8; 7] = [0xf3, 0x90, 0x0f, 0xae, 0xe8, 0xeb, 0xf9];
    asm.instruction(0xff, 4, Field::digit(6), target);
    note_pushed(asm, depth, 1);
    asm.bytes(&CALL_PAST_LOOP);
    asm.bytes(&IDLE_LOOP);
    note_pushed(asm, depth, 2);
    asm.lea(RSP, Operand::at(RSP, 8));
    note_pushed(asm, depth, 1);
    asm.bytes(&[0xc3]);
    note_pushed(asm, depth, 0);
}

/// The same for a call. The jump comes first, so that the callee returns to the end.
pub fn call_unpredicted(asm: &mut Encoder, target: Operand, depth: Option<i32>) {
    asm.bytes(&[0xeb, 0]);
    let jump = asm.0.bytes.len();
    note_pushed(asm, depth, 1);
    jump_unpredicted(asm, target, depth.map(|depth| depth + 8));
    note_pushed(asm, depth, 0);
    let length = asm.0.bytes.len() - jump;
    asm.0.bytes[jump - 1] = length as u8;
    asm.bytes(&[0xe8]);
    asm.bytes(&(-5 - length as i32).to_le_bytes());
}

fn note_pushed(asm: &mut Encoder, depth: Option<i32>, words: i32) {
    depth.into_iter().for_each(|depth| asm.0.unwind(Unwind::CfaOffset(depth + 8 * words)));
}

/// Just before a return.
pub fn clear_registers(asm: &mut Encoder, f: &Function, registers: RegSet) {
    const KXOR: u8 = 0x47;
    const FLDZ: [u8; 2] = [0xd9, 0xee];
    const FSTP: [u8; 2] = [0xdd, 0xd8];
    for reg in registers.iter() {
        if regs::MASK.contains(reg) { asm.combine_masks(KXOR, 2, reg, reg, reg.into()) } else { asm.clear(reg) }
    }
    let wanted = f.attributes.cleared_registers;
    let is_everything = wanted.any && !(wanted.only_used || wanted.only_words || wanted.only_parameters);
    if is_everything && !f.attributes.lacks_feature("x87") {
        let free = 8 - f.signature.results.iter().filter(|result| result.ty == Type::F80).count();
        [FLDZ, FSTP].iter().for_each(|step| asm.bytes(&step.repeat(free)));
    }
}

/// In a prologue, lowers the stack pointer by `size` and touches each page. `depth` is the distance
/// to the canonical frame address, if that is reckoned from the stack pointer.
pub fn probe_frame(asm: &mut Encoder, scratch: Reg, size: u32, depth: Option<i32>) {
    let reckon_from = |asm: &mut Encoder, reg: Reg| {
        depth
            .into_iter()
            .for_each(|depth| asm.0.unwind(Unwind::Cfa(DWARF_REGISTERS[reg.index()], depth + size as i32)));
    };
    asm.lea(scratch, Operand::at(RSP, -(size as i32)));
    reckon_from(asm, scratch);
    descend(asm, scratch);
    reckon_from(asm, RSP);
}

/// Moves the stack pointer to `bottom`, and touches every page from the old top to the new.
pub fn descend(asm: &mut Encoder, bottom: Reg) {
    let touch = |asm: &mut Encoder| asm.sized(0x85, 4, RAX, Operand::at(RSP, 0));
    let start = asm.0.bytes.len();
    touch(asm);
    asm.alu(SUB, 8, RSP.into(), Operand::Imm(PAGE.into()));
    asm.sized(0x39, 8, bottom, RSP);
    asm.bytes(&[0x70 | Cc::A as u8, start.wrapping_sub(asm.0.bytes.len() + 2) as u8]);
    asm.load(8, RSP, bottom.into());
    touch(asm);
}
