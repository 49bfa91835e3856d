//! The ranges of numbers that pass comparisons with constants.

use weir_ir::{Builder, Cond, Function, Type, Value, field, op};

use super::known_bits::mask;

/// The integer that a comparison with a constant tests, less any constant added to it, and its values that pass.
pub fn tested(f: &Function, comparison: Value) -> Option<(Value, Range)> {
    let (op::Cmp, &[x, constant]) = (f[comparison].op, f.args(comparison)) else { return None };
    let ty = Some(f[x].ty).filter(|ty| ty.is_int() && ty.bits() <= 64)?;
    let range = Range::passing(field::Cmp::cond(f[comparison].aux), ty, f.constant(constant)?);
    Some(match (f[x].op, f.args(x)) {
        (op::Add, &[base, added]) if let Some(added) = f.constant(added) => {
            (base, Range::new(ty, range.start.wrapping_sub(added as u64), range.count))
        }
        _ => (x, range),
    })
}

/// `count` consecutive values of a type from `start` on, which may wrap around.
#[derive(Clone, Copy, PartialEq)]
pub struct Range {
    ty: Type,
    pub start: u64,
    pub count: u128,
}

impl Range {
    pub fn new(ty: Type, start: u64, count: u128) -> Self {
        Self { ty, start: start & mask(ty), count }
    }

    pub fn passing(cond: Cond, ty: Type, constant: i64) -> Self {
        let least = if cond.is_signed() { -1 << (ty.bits() - 1) } else { 0 };
        let below = u128::from(ty.zext(constant.wrapping_sub(least)));
        match cond {
            Cond::Eq => Self::new(ty, constant as u64, 1),
            Cond::Lt | Cond::Ltu => Self::new(ty, least as u64, below),
            Cond::Le | Cond::Leu => Self::new(ty, least as u64, below + 1),
            _ => Self::passing(cond.negated(), ty, constant).complement(),
        }
    }

    pub fn complement(self) -> Self {
        Self::new(self.ty, self.start.wrapping_add(self.count as u64), (1 << self.ty.bits()) - self.count)
    }

    pub fn is_within(self, other: Self) -> bool {
        self.intersection(other.complement()).is_some_and(|outside| outside.count == 0)
    }

    /// Whether `x` is in the range, which is neither empty nor full.
    pub fn test(self, builder: &mut Builder, x: Value) -> Value {
        let (cond, range) =
            if self.count <= self.complement().count { (Cond::Ltu, self) } else { (Cond::Geu, self.complement()) };
        let distance = builder.binary_const(op::Add, x, range.start.wrapping_neg() as i64);
        builder.cmp_const(cond, distance, range.count as i64)
    }

    /// There is none if the ranges overlap at both ends.
    pub fn intersection(self, other: Self) -> Option<Self> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_range_is_within_another_exactly_if_its_test_implies_the_other() {
        for ty in [Type::BOOL, Type::int(3)] {
            let tests = || Cond::ALL.into_iter().flat_map(|cond| (-4..4).map(move |bound| (cond, bound)));
            for ((a, x), (b, y)) in tests().flat_map(|first| tests().map(move |second| (first, second))) {
                let implies = (-4..4).all(|value| !a.holds(ty, value, x) || b.holds(ty, value, y));
                assert_eq!(Range::passing(a, ty, x).is_within(Range::passing(b, ty, y)), implies);
            }
        }
    }
}
