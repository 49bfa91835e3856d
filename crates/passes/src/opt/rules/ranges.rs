//! Comparisons with constants, seen as the ranges of numbers that pass them.

use weir_ir::{rewrite::Rewriter, *};

use super::helpers::{once, signed_min};
use crate::analysis::{
    known_bits::{known_bits, mask},
    range::{Range, tested},
};

/// A constant, an equality or a sign test that means the same as comparing `x` with `constant`.
pub fn simplify(cx: &mut Rewriter, cond: Cond, x: Value, constant: i64) -> Option<Value> {
    let (ty, known) = (cx.ty(x), known_bits(cx.f, x));
    if cond.is_equality() && known.is_unknown() && cx.op(x) != op::Sext {
        return None;
    }
    let possible = match cx.op(x) {
        op::Sext => {
            let source = cx.ty(cx.f.arg(x, 0));
            Range::new(ty, signed_min(source) as u64, u128::from(mask(source)) + 1)
        }
        _ => Range::new(ty, known.min(), u128::from(known.max() - known.min()) + 1),
    };
    let passing = Range::passing(cond, ty, constant);
    if cond.is_equality() && !known.could_be(constant) {
        return Some(cx.f.make_const(Type::BOOL, (cond == Cond::Ne).into()));
    }
    for (range, outcome) in [(passing, true), (passing.complement(), false)] {
        if range.intersection(possible).is_some_and(|range| range.count == 0) {
            return Some(cx.f.make_const(Type::BOOL, (!outcome).into()));
        }
    }
    if cond.is_equality() {
        return None;
    }
    for (range, equality) in [(passing, Cond::Eq), (passing.complement(), Cond::Ne)] {
        if let Some(only) = range.intersection(possible).filter(|range| range.count == 1) {
            return Some(cx.builder().cmp_const(equality, x, only.start as i64));
        }
    }
    let mut sign_tests = [Cond::Lt, Cond::Ge].into_iter().filter(|_| constant != 0);
    let sign_test = sign_tests.find(|&test| Range::passing(test, ty, 0) == passing)?;
    Some(cx.builder().cmp_const(sign_test, x, 0))
}

/// One comparison for the root, an `And` or `Or` of the comparisons `a` and `b` of one value with constants.
pub fn merge(cx: &mut Rewriter, a: Value, b: Value) -> Option<Value> {
    let ((x, a_range), (y, b_range)) = (tested(cx.f, a)?, tested(cx.f, b)?);
    let range = match cx.op(cx.root()) {
        _ if x != y => return None,
        op::And => a_range.intersection(b_range)?,
        _ => a_range.complement().intersection(b_range.complement())?.complement(),
    };
    if range.count == 0 || range.complement().count == 0 {
        return Some(cx.f.make_const(Type::BOOL, (range.count != 0).into()));
    }
    if range == a_range || range == b_range {
        return Some(if range == a_range { a } else { b });
    }
    (once(cx, a) || once(cx, b)).then(|| range.test(&mut cx.builder(), x))
}
