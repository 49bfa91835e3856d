//! The instructions behind stack protectors, stack probes and indirect branch tracking.

use weir_ir::{Emitter, Function, Reg, Unwind};

use super::{
    DWARF_REGISTERS,
    encoder::{Encoder, Operand},
    opcodes::SUB,
    table::{
        Cc,
        reg::{RAX, RSP},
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
