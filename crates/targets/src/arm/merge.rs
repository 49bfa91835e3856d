//! Pairs of instructions whose work one can do.

use super::{
    encode::SETS_FLAGS,
    isa::{self, FAR, NEAR, RD, RN},
    table::{Cc, Operation},
};

/// The bits of an instruction that say what its second operand is.
const SECOND_OPERAND: u32 = 1 << 25 | 0xfff;
const BEFORE: u32 = 1 << 24;
const WRITES_BACK: u32 = 1 << 21;

pub fn merge(first: u32, second: u32) -> Option<u32> {
    if [first, second].iter().any(|word| word >> 28 != Cc::Al as u32) {
        return None;
    }
    let stepping = || stepping(first, second, true).or_else(|| stepping(second, first, false));
    stepping().or_else(|| setting_flags(first, second, true)).or_else(|| setting_flags(second, first, false))
}

/// An access that also steps its base.
fn stepping(step: u32, access: u32, is_step_first: bool) -> Option<u32> {
    let subtracting = || isa::sub__i.operands(step).map(|[to, base, amount]| [to, base, -amount]);
    let [to, base, amount] =
        isa::add__i.operands(step).or_else(subtracting).filter(|&[to, base, _]| to == base && base != 13)?;
    let rows = [isa::ldr, isa::ldrb, isa::str, isa::strb, isa::ldrh, isa::ldrsb, isa::ldrsh, isa::strh];
    let (index, row) = rows.iter().enumerate().find(|row| row.1.matches(access.into()))?;
    let [reg, _, offset] = row.operands(access).filter(|&[reg, accessed, _]| accessed == base && reg != to)?;
    let mode = match offset + if is_step_first { amount } else { 0 } {
        _ if !if index < 4 { FAR } else { NEAR }.holds(amount) => return None,
        0 => BEFORE,
        distance if distance == amount => WRITES_BACK,
        _ => return None,
    };
    Some(row.word(&[reg, base, amount]) as u32 ^ mode)
}

/// An operation that also sets the flags of a comparison.
fn setting_flags(computing: u32, comparing: u32, is_computing_first: bool) -> Option<u32> {
    use Operation::*;
    let ((operation, false), (comparison, true)) = (operation(computing)?, operation(comparing)?) else { return None };
    let [to, x, compared] =
        [(RD, computing), (RN, computing), (RN, comparing)].map(|(field, word)| field.of(word.into()));
    let is_constant = computing & 1 << 25 != 0;
    let keeps_operands = !is_computing_first || to != x && (is_constant || to != i64::from(computing & 15));
    let is_alike = x == compared && (computing ^ comparing) & SECOND_OPERAND == 0 && keeps_operands;
    let tests_result = is_computing_first && comparing & SECOND_OPERAND == 1 << 25 && compared == to;
    let merges = match (operation, comparison) {
        (Add, Cmn) | (Sub, Cmp) => is_alike,
        (And | Eor | Sub | Rsb | Add | Orr | Bic, Teq) => tests_result,
        (Mov, Teq) => tests_result && !is_constant,
        _ => false,
    };
    (merges && x != 15 && to != 13).then_some(computing | SETS_FLAGS as u32)
}

/// That of an instruction whose second operand has no register for a count, and whether it sets the flags.
fn operation(word: u32) -> Option<(Operation, bool)> {
    let is_computing = word >> 25 & 7 == 1 || word >> 25 & 7 == 0 && word & 1 << 4 == 0;
    is_computing.then(|| (Operation::ALL[word as usize >> 21 & 15], word & SETS_FLAGS as u32 != 0))
}
