//! Interrupt handlers. A handler first saves what a usual function may destroy, in an area whose size leaves the stack
//! as a call would have. A usual frame follows.

use weir_ir::{ArgLoc, Assignment, CallTraits, Error, Function, Passing, Reg, Result, Signature, Unwind};

use super::{
    encoder::{Encoder, Operand, is_float},
    opcodes::{ADD, SUB},
    table::{reg::RSP, regs},
};

/// Nine word registers and sixteen of SSE. The processor's record is this far above the incoming arguments' base.
const SAVE_AREA: u32 = 9 * 8 + 16 * 16;

pub fn assign(signature: &Signature) -> Result<Assignment> {
    let are_words = signature.params.iter().all(|param| param.ty.bytes() == 8 && param.passing == Passing::Plain);
    if !are_words || !(1..=2).contains(&signature.params.len()) || !signature.results.is_empty() {
        return Err(Error::unsupported("this signature of an interrupt handler"));
    }
    let params = [ArgLoc::Address(SAVE_AREA), ArgLoc::Stack(SAVE_AREA - 8)][..signature.params.len()].to_vec();
    let error_code = if params.len() == 2 { CallTraits::HAS_ERROR_CODE } else { CallTraits::empty() };
    Ok(Assignment {
        params,
        stack_size: SAVE_AREA + 5 * 8,
        traits: CallTraits::FROM_INTERRUPT | error_code,
        refused_call: Some("a call of an interrupt handler"),
        refused_feature: Some(super::conventions::UPPER_HALVES),
        ..Assignment::default()
    })
}

/// How far [`enter`] lowers the stack pointer. Without an error code, padding takes its place.
pub fn depth(f: &Function) -> i32 {
    match f.signature.traits.contains(CallTraits::FROM_INTERRUPT) {
        true => SAVE_AREA as i32 + 8 * i32::from(!f.signature.traits.contains(CallTraits::HAS_ERROR_CODE)),
        false => 0,
    }
}

pub fn enter(asm: &mut Encoder, f: &Function) {
    asm.alu(SUB, 8, RSP.into(), Operand::Imm(depth(f).into()));
    asm.0.unwind(Unwind::CfaOffset(8 + depth(f)));
    saved().for_each(|(reg, size, place)| asm.store(size, place, reg.into()));
    // `cld`: the interrupted code may have been copying backwards.
    asm.bytes(&[0xfc]);
}

pub fn leave(asm: &mut Encoder, f: &Function) {
    const IRETQ: &[u8] = &[0x48, 0xcf];
    const UIRET: &[u8] = &[0xf3, 0x0f, 0x01, 0xec];
    saved().for_each(|(reg, size, place)| asm.load(size, reg, place));
    asm.alu(ADD, 8, RSP.into(), Operand::Imm((SAVE_AREA + 8).into()));
    asm.0.unwind(Unwind::CfaOffset(8));
    asm.bytes(if f.attributes.has_feature("uintr") { UIRET } else { IRETQ });
}

/// Each register to keep, with its size and its place.
fn saved() -> impl Iterator<Item = (Reg, u8, Operand)> {
    ((regs::GP - regs::SAVED) | regs::FP).iter().scan(0, |offset, reg| {
        let size = if is_float(reg) { 16 } else { 8 };
        *offset += i32::from(size);
        Some((reg, size, Operand::at(RSP, *offset - i32::from(size))))
    })
}
