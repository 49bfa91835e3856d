//! The ops whose result a debugger can compute again from their operands.

use weir_ir::{Function, Step, Value, op};

/// Whether a description can compute this integer or pointer from its operands.
pub fn is_computable(f: &Function, value: Value) -> bool {
    use op::{Bitcast, Cmp, Div, DivU, Freeze, Rem, RemU, Sar, Select, Sext, Shl, Shr, Trunc, Zext};
    let is_special =
        [Trunc, Bitcast, Freeze, Zext, Sext, Shl, Shr, Sar, Cmp, Select, Div, DivU, Rem, RemU].contains(&f[value].op);
    f[value].ty.is_word() && (is_special || wrapping_step(f[value].op).is_some())
}

/// The step for an op whose low bits depend only on its operands' low bits.
pub fn wrapping_step(operation: weir_ir::Op) -> Option<Step> {
    Some(match operation {
        op::Add | op::PtrAdd => Step::Add,
        op::Sub => Step::Sub,
        op::Mul => Step::Mul,
        op::And => Step::And,
        op::Or => Step::Or,
        op::Xor => Step::Xor,
        op::Neg => Step::Neg,
        op::Not => Step::Not,
        _ => return None,
    })
}
