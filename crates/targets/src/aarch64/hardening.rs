//! The instructions behind branch protection and cleared registers. Those of the first are idle on older CPUs.

use weir_ir::{Arrival, Function, Reg, RegSet, Unwind};

use super::{
    encoder::{Encoder, is_float},
    table::reg::{X29, X30},
};

const BTI_C: u32 = 0xd503_245f;
const BTI_J: u32 = 0xd503_249f;
const PACIASP: u32 = 0xd503_233f;
const AUTIASP: u32 = 0xd503_23bf;
const XPACLRI: u32 = 0xd503_20ff;
const MOVI_ZERO: u32 = 0x6f00_e400;

pub fn mark_branch_target(asm: &mut Encoder, f: &Function, arrival: Arrival) {
    if f.attributes.mark_branch_targets {
        asm.word(if arrival == Arrival::Call { BTI_C } else { BTI_J });
    }
}

pub fn sign_return_address(asm: &mut Encoder) {
    asm.word(PACIASP);
    asm.0.unwind(Unwind::ToggleSignature);
}

pub fn check_return_address(asm: &mut Encoder) {
    asm.word(AUTIASP);
    asm.0.unwind(Unwind::ToggleSignature);
}

/// The return address in the frame record, without its signature.
pub fn load_return_address(asm: &mut Encoder, to: Reg) {
    // Only the link register can be stripped on every CPU. The epilogue loads it again.
    asm.load(8, X30, X29, 8);
    asm.word(XPACLRI);
    asm.copy(to, X30);
}

pub fn clear_registers(asm: &mut Encoder, registers: RegSet) {
    for reg in registers.iter() {
        if is_float(reg) { asm.with(MOVI_ZERO, &[reg]) } else { asm.load_immediate(reg, 0, 8) }
    }
}
