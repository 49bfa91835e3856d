//! The generic rules: constant folding, algebra and other local simplification. The `.rules` files hold the rules
//! and the modules here their helpers. `docs/rules.md` describes the language.

#![allow(clippy::wildcard_imports, reason = "the rules name what they like")]

mod bytes;
mod divide;
mod float;
mod fold;
mod helpers;
mod library;
mod math;
mod memory;
mod number;
mod ranges;
#[cfg(test)]
mod tests;
mod vectors;

use weir_ir::{
    rewrite::{Rewriter, forward},
    *,
};

pub(super) use self::{
    divide::{reciprocal, scaled},
    fold::fold_words,
};

mod generated {
    use std::cmp::Ordering;

    use weir_ir::*;

    use super::{
        fold::fold,
        helpers::*,
        memory::{addresses_differ, bytes_left},
        *,
    };
    use crate::analysis::known_bits::{known_bits, mask, same_in_bits};

    include!(concat!(env!("OUT_DIR"), "/generic_rules.rs"));
}

/// Applies the generic rules until none fires. It also removes copies, trivial phis, unused values without effects
/// and unreachable blocks.
pub fn rewrite(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    forward(f, facts, generic);
    Ok(())
}

/// Removes every `Expect`, `IsConstant` and `ObjectSize`, and the code that the answers rule out, which may hold
/// assembly or calls that are valid only for constants.
pub fn answer_queries(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let is_query = |op| matches!(op, op::Expect | op::IsConstant | op::ObjectSize | op::DynamicObjectSize);
    // The driver's limit on sweeps may leave a block unvisited.
    while f.value_ids().any(|value| is_query(f[value].op) && f.is_placed(value)) {
        forward(f, facts, |cx, value| generic(cx, value) || generated::last_answers(cx, value));
    }
    Ok(())
}

/// Applies the first generic rule that matches `value`. The rules expect to have been applied to its operands.
#[inline]
pub fn generic(cx: &mut Rewriter, value: Value) -> bool {
    let op = cx.op(value);
    if op.is_vector() || op == op::Bitcast && (cx.ty(value).is_vector() || cx.ty(cx.f.arg(value, 0)).is_vector()) {
        return vectors::simplify(cx, value) || op == op::Bitcast && generated::narrow(cx, value);
    }
    if op == op::NonNull && cx.f.is(cx.f.arg(value, 0), Traits::LEAF) {
        cx.replace(value, cx.f.arg(value, 0));
        return true;
    }
    // The rules look only for a `Const`.
    let is_long_double = |&value: &Value| number::is_long_float(cx.ty(value));
    if (op::FAdd.0..=op::IntToFU.0).contains(&op.0)
        && cx.f.args(value).iter().any(is_long_double)
        && let Some(folded) = fold::fold(cx, value)
    {
        cx.replace(value, folded);
        return true;
    }
    let is_wide = |&value: &Value| cx.ty(value).bits() > 64 && cx.ty(value).is_int();
    let computes_wide = is_wide(&value) && !matches!(cx.op(value), op::Load | op::Field);
    if computes_wide || cx.f.args(value).first().is_some_and(is_wide) {
        generated::wide(cx, value)
    } else {
        generated::narrow(cx, value)
    }
}
