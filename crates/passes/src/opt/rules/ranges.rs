//! Comparisons with constants, seen as the ranges of numbers that pass them.

use weir_ir::{rewrite::Rewriter, *};

use super::helpers::{once, signed_min};
use crate::analysis::known_bits::{known_bits, mask};

/// A constant, an equality or a sign test that means the same as comparing `x` with `constant`.
pub fn simplify(cx: &mut Rewriter, cond: Cond, x: Value, constant: i64) -> Option<Value> {
    let (ty, known) = (cx.ty(x), known_bits(cx.f, x));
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
    let ((x, a_range), (y, b_range)) = (tested(cx, a)?, tested(cx, b)?);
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
    (once(cx, a) || once(cx, b)).then(|| {
        let mut builder = cx.builder();
        let (cond, range) =
            if range.count <= range.complement().count { (Cond::Ltu, range) } else { (Cond::Geu, range.complement()) };
        let distance = builder.binary_const(op::Sub, x, range.start as i64);
        builder.cmp_const(cond, distance, range.count as i64)
    })
}

/// The integer that a comparison with a constant tests, less any constant added to it, and its values that pass.
fn tested(cx: &Rewriter, comparison: Value) -> Option<(Value, Range)> {
    let [x, constant] = cx.operands(comparison);
    let ty = Some(cx.ty(x)).filter(|ty| ty.is_int() && ty.bits() <= 64)?;
    let range = Range::passing(field::Cmp::cond(cx.f[comparison].aux), ty, cx.f.constant(constant)?);
    Some(match (cx.op(x), cx.f.args(x)) {
        (op::Add, &[base, added]) if let Some(added) = cx.f.constant(added) => {
            (base, Range::new(ty, range.start.wrapping_sub(added as u64), range.count))
        }
        _ => (x, range),
    })
}

/// `count` consecutive values of a type from `start` on, which may wrap around.
#[derive(Clone, Copy, PartialEq)]
struct Range {
    ty: Type,
    start: u64,
    count: u128,
}

impl Range {
    fn new(ty: Type, start: u64, count: u128) -> Self {
        Self { ty, start: start & mask(ty), count }
    }

    fn passing(cond: Cond, ty: Type, constant: i64) -> Self {
        let least = if cond.is_signed() { signed_min(ty) } else { 0 };
        let below = u128::from(ty.zext(constant.wrapping_sub(least)));
        match cond {
            Cond::Eq => Self::new(ty, constant as u64, 1),
            Cond::Lt | Cond::Ltu => Self::new(ty, least as u64, below),
            Cond::Le | Cond::Leu => Self::new(ty, least as u64, below + 1),
            _ => Self::passing(cond.negated(), ty, constant).complement(),
        }
    }

    fn complement(self) -> Self {
        Self::new(self.ty, self.start.wrapping_add(self.count as u64), (1 << self.ty.bits()) - self.count)
    }

    /// There is none if the ranges overlap at both ends.
    fn intersection(self, other: Self) -> Option<Self> {
        let all = 1 << self.ty.bits();
        if self.count == all || other.count == all {
            return Some(if self.count == all { other } else { self });
        }
        // Counted from this range's start, the other is `from..to`, of which all past the type's end wraps to 0.
        let from = u128::from(other.start.wrapping_sub(self.start) & mask(self.ty));
        let to = from + other.count;
        match (to.min(self.count).saturating_sub(from), to.saturating_sub(all).min(self.count)) {
            (direct, 0) => Some(Self { count: direct, ..other }),
            (0, wrapped) => Some(Self { count: wrapped, ..self }),
            _ => None,
        }
    }
}
