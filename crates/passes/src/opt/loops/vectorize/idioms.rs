//! The patterns of scalar ops that vector units do at once: extremes, saturation, distances, averages and high products.

use weir_ir::{Builder, Cond, Function, Op, Type, Value, op};

use super::forms::{Forms, LANE_WIDTHS, Narrow, extreme, truncated};
use crate::{
    analysis::intervals::{Interval, is_number},
    legalize::{Fold, is_native},
    opt::rules::reciprocal,
};

/// `value`, or the nearest number within `bounds`.
#[derive(Clone, Copy)]
struct Clamp {
    value: Value,
    bounds: Interval,
}

impl Forms {
    /// Restates a `Select`.
    pub(super) fn choice(&mut self, f: &mut Function, select: Value) -> Option<Value> {
        let ty = f[select].ty;
        if let Some(saturated) = self.saturation(f, select) {
            return Some(saturated);
        } else if let Some(clamp) = self.clamp(f, select) {
            return Some(self.clamped(f, clamp));
        } else if let Some((op, operands)) = extreme(f, select) {
            return Some(self.extreme_of(f, op, operands));
        } else if let Some((narrow, [a, b])) = self.distance(f, select) {
            let [up, down] = [[a, b], [b, a]].map(|pair| self.in_narrow(f, op::VSubSatU, narrow, &pair, narrow.ty));
            return Some(self.in_narrow(f, op::Or, narrow, &[up, down], ty));
        }
        let number = magnitude_of(f, select)?;
        let bits = LANE_WIDTHS.into_iter().find(|&bits| self.fits(f, number, bits, true))?.min(ty.bits());
        Some(self.in_narrow(f, op::VAbs, Narrow { ty: Type::int(bits), is_signed: false }, &[number], ty))
    }

    /// Sees `value` as the distance between two numbers that fit a narrow unsigned type.
    pub fn distance(&mut self, f: &mut Function, value: Value) -> Option<(Narrow, [Value; 2])> {
        let difference = magnitude_of(f, value).filter(|&it| f[it].op == op::Sub)?;
        let operands = [f.arg(difference, 0), f.arg(difference, 1)];
        let fits = |&bits: &u32| bits < f[value].ty.bits() && operands.iter().all(|&it| self.fits(f, it, bits, false));
        Some((Narrow { ty: Type::int([8, 16].into_iter().find(fits)?), is_signed: false }, operands))
    }

    fn extreme_of(&mut self, f: &mut Function, op: Op, operands: [Value; 2]) -> Value {
        let narrow = self.narrowest(f, operands, matches!(op, op::VMin | op::VMax));
        let ops = if matches!(op, op::VMin | op::VMinU) { [op::VMinU, op::VMin] } else { [op::VMaxU, op::VMax] };
        self.in_narrow(f, ops[usize::from(narrow.is_signed)], narrow, &operands, f[operands[0]].ty)
    }

    /// A difference that stops at zero, or a sum that stops at all ones, by a test of its operands.
    fn saturation(&mut self, f: &mut Function, select: Value) -> Option<Value> {
        let (cond, [left, right], [yes, no]) = compared(f, select)?;
        let (cond, limit, result) = if f.constant(yes).is_some() { (cond, yes, no) } else { (cond.negated(), no, yes) };
        let (limit, ty, &[a, b]) = (f.constant(limit)?, f[select].ty, f.args(result)) else { return None };
        let is_below = |x, y| match [left, right] {
            pair if pair == [x, y] => Some(cond),
            pair => (pair == [y, x]).then(|| cond.swapped()),
        };
        match (f[result].op, limit) {
            (op::Sub, 0) if let Some(cond @ (Cond::Lt | Cond::Le | Cond::Ltu | Cond::Leu)) = is_below(a, b) => {
                let is_unsigned =
                    |&bits: &u32| bits < ty.bits() && [a, b].iter().all(|&it| self.fits(f, it, bits, false));
                let bits = LANE_WIDTHS.into_iter().find(is_unsigned).or((!cond.is_signed()).then_some(ty.bits()))?;
                Some(self.in_narrow(f, op::VSubSatU, Narrow { ty: Type::int(bits), is_signed: false }, &[a, b], ty))
            }
            (op::Add, -1) if [a, b].into_iter().any(|term| is_below(result, term) == Some(Cond::Ltu)) => {
                Some(self.in_narrow(f, op::VAddSatU, Narrow { ty, is_signed: false }, &[a, b], ty))
            }
            _ => None,
        }
    }

    /// Sees a `Select`, and those nested in it, as constant signed bounds on a number.
    fn clamp(&mut self, f: &mut Function, select: Value) -> Option<Clamp> {
        let (cond, [tested, threshold], [yes, no]) = compared(f, select)?;
        let (cond, bound, rest) = if f.constant(yes).is_some() { (cond, yes, no) } else { (cond.negated(), no, yes) };
        let [threshold, bound] = [f.constant(threshold)?, f.constant(bound)?].map(i128::from);
        let is_natural = self.of(f, tested).interval.least >= 0 && threshold >= 0;
        // The bound is chosen from this number on, upwards or downwards.
        let (is_upper, from) = match cond {
            _ if !cond.is_signed() && !is_natural => return None,
            Cond::Gt | Cond::Gtu => (true, threshold + 1),
            Cond::Ge | Cond::Geu => (true, threshold),
            Cond::Lt | Cond::Ltu => (false, threshold - 1),
            Cond::Le | Cond::Leu => (false, threshold),
            Cond::Eq | Cond::Ne => return None,
        };
        let unbounded = Clamp { value: rest, bounds: Interval::of_width(f[select].ty.bits(), true) };
        let inner = self.clamp(f, rest).unwrap_or(unbounded);
        let is_at_threshold = from == bound || from == bound + if is_upper { 1 } else { -1 };
        let is_within = (inner.bounds.least..=inner.bounds.most).contains(&bound);
        let bounds =
            if is_upper { Interval { most: bound, ..inner.bounds } } else { Interval { least: bound, ..inner.bounds } };
        (is_at_threshold && is_within && [rest, inner.value].contains(&tested)).then_some(Clamp { bounds, ..inner })
    }

    fn clamped(&mut self, f: &mut Function, Clamp { value, bounds }: Clamp) -> Value {
        let (ty, own) = (f[value].ty, self.of(f, value).interval);
        let kinds = [(8, false), (8, true), (16, false), (16, true)];
        for (bits, is_signed) in
            kinds.into_iter().filter(|_| matches!(f[value].op, op::Add | op::Sub)).collect::<Vec<_>>()
        {
            let (whole, operands) = (Interval::of_width(bits, is_signed), [f.arg(value, 0), f.arg(value, 1)]);
            let is_alike = bounds.least.max(own.least) == whole.least.max(own.least)
                && bounds.most.min(own.most) == whole.most.min(own.most);
            if bits + 2 <= ty.bits() && is_alike && operands.iter().all(|&it| self.fits(f, it, bits, is_signed)) {
                let ops =
                    if f[value].op == op::Add { [op::VAddSatU, op::VAddSat] } else { [op::VSubSatU, op::VSubSat] };
                return self.in_narrow(
                    f,
                    ops[usize::from(is_signed)],
                    Narrow { ty: Type::int(bits), is_signed },
                    &operands,
                    ty,
                );
            }
        }
        let sides =
            [(op::VMax, bounds.least, bounds.least > own.least), (op::VMin, bounds.most, bounds.most < own.most)];
        sides.into_iter().filter(|side| side.2).fold(value, |value, (op, bound, _)| {
            let bound = f.make_const(ty, bound as i64);
            self.extreme_of(f, op, [value, bound])
        })
    }

    /// `(a + b + 1) >> 1`.
    pub(super) fn average(&mut self, f: &mut Function, shift: Value) -> Option<Value> {
        let terms = |value: Value| (f[value].op == op::Add).then(|| [f.arg(value, 0), f.arg(value, 1)]);
        let is_one = |value: Value| f.constant(value) == Some(1);
        let [a, b] = terms(f.arg(shift, 0)).filter(|_| f[shift].op != op::MulHiU && is_one(f.arg(shift, 1)))?;
        let operands = [(a, b), (b, a)].into_iter().find_map(|(sum, last)| match terms(sum)? {
            pair if is_one(last) => Some(pair),
            [first, one] => is_one(one).then_some([first, last]),
        })?;
        let ty = f[shift].ty;
        let fits = |&bits: &u32| bits + 2 <= ty.bits() && operands.iter().all(|&it| self.fits(f, it, bits, false));
        let narrow = Narrow { ty: Type::int([8, 16].into_iter().find(fits)?), is_signed: false };
        is_native(f, op::VAverageU, narrow.ty).then(|| self.in_narrow(f, op::VAverageU, narrow, &operands, ty))
    }

    /// A product of narrow numbers without its low bits, as in fixed-point arithmetic and in division by a constant.
    pub(super) fn high_product(&mut self, f: &mut Function, value: Value) -> Option<Value> {
        let (ty, inner, count) = (f[value].ty, f.arg(value, 0), f.constant(f.arg(value, 1)));
        let count = count.filter(|&count| (0..ty.bits().into()).contains(&count)).map(|count| count as u32);
        let (product, shift) = match (f[value].op, f[inner].op) {
            (op::MulHiU, _) => (value, ty.bits()),
            (op::Shr, op::MulHiU) => (inner, ty.bits() + count?),
            (_, op::Mul) => (inner, count?),
            _ => return None,
        };
        let factors = [f.arg(product, 0), f.arg(product, 1)];
        let [x, y] = factors.map(|it| self.of(f, it).interval);
        let is_natural = x.least >= 0 && y.least >= 0;
        // The scalar ops must see the whole product.
        let is_exact = match f[product].op {
            op::Mul if is_natural && f[value].op == op::Shr => (x.most * y.most) >> ty.bits() == 0,
            op::Mul => f[value].op == op::Sar && x.magnitude() * y.magnitude() < 1 << (ty.bits() - 1),
            _ => x.least >= 0,
        };
        if !is_exact || f[product].op == op::Mul && self.of(f, product).width <= 16 {
            return None;
        }
        let factor = f.constant(factors[1]).map(|bits| u128::from(ty.zext(bits)));
        let is_unsigned = f[product].op == op::MulHiU || is_natural;
        if let Some(divisor) = factor.filter(|_| is_unsigned).and_then(|it| divisor_of(it, shift, x.most as u128)) {
            return self.quotient(f, factors[0], divisor);
        }
        let is_possible = |&bits: &u32| f[product].op == op::Mul && bits <= shift && 2 * bits <= ty.bits();
        let widths: Vec<u32> = [16, 32].into_iter().filter(is_possible).collect();
        widths.into_iter().find_map(|bits| self.shifted_product(f, factors, bits, shift))
    }

    fn shifted_product(&mut self, f: &mut Function, factors: [Value; 2], bits: u32, shift: u32) -> Option<Value> {
        let (ty, lane) = (f[factors[0]].ty, Type::int(bits));
        let [as_unsigned, as_signed] =
            [false, true].map(|is_signed| factors.map(|it| self.fits(f, it, bits, is_signed)));
        let narrow = Narrow { ty: lane, is_signed: as_unsigned != [true; 2] };
        // A signed product takes the top bit of a large constant for a sign, which loses one times the other factor.
        let is_misread = as_signed == [true, false] && as_unsigned[1] && f.constant(factors[1]).is_some();
        if narrow.is_signed && as_signed != [true; 2] && !is_misread || shift >= 2 * bits {
            return None;
        }
        let mut high = self.in_narrow(f, if narrow.is_signed { op::MulHi } else { op::MulHiU }, narrow, &factors, lane);
        if narrow.is_signed && is_misread {
            high = self.in_narrow(f, op::Add, narrow, &[high, factors[0]], lane);
        }
        let b = &mut Builder::at_end(f, self.block);
        let shifted = b.calc_const(if narrow.is_signed { op::Sar } else { op::Shr }, high, (shift - bits).into());
        Some(b.resize(if narrow.is_signed { op::Sext } else { op::Zext }, shifted, ty))
    }

    /// `x / divisor` for a natural `x`, by a high product in narrower lanes than its type.
    fn quotient(&mut self, f: &mut Function, x: Value, divisor: u64) -> Option<Value> {
        let (ty, most) = (f[x].ty, self.of(f, x).interval.most as u64);
        let bits = [16, 32].into_iter().find(|&bits| self.fits(f, x, bits, false) && divisor >> (bits - 1) == 0)?;
        let (factor, shift) = reciprocal(divisor, most, Some(bits).filter(|&bits| bits < ty.bits())?);
        let b = &mut Builder::at_end(f, self.block);
        let x = truncated(b, x, Type::int(bits));
        let quotient = crate::opt::rules::scaled(b, x, factor, shift);
        Some(b.resize(op::Zext, quotient, ty))
    }
}

/// The condition of a `Select` on two integers, those, and its arms.
fn compared(f: &Function, select: Value) -> Option<(Cond, [Value; 2], [Value; 2])> {
    let (op::Select, &[condition, yes, no]) = (f[select].op, f.args(select)) else { return None };
    let (op::Cmp, &[left, right]) = (f[condition].op, f.args(condition)) else { return None };
    is_number(f[left].ty).then(|| (Cond::from_aux(f[condition].aux), [left, right], [yes, no]))
}

/// The number of which `select` is the magnitude.
fn magnitude_of(f: &Function, select: Value) -> Option<Value> {
    let (cond, [number, threshold], [yes, no]) = compared(f, select)?;
    let [if_negative, otherwise] = match (cond, f.constant(threshold)?) {
        (Cond::Lt, 0 | 1) | (Cond::Le, -1 | 0) => [yes, no],
        (Cond::Gt, -1 | 0) | (Cond::Ge, 0 | 1) => [no, yes],
        _ => return None,
    };
    (otherwise == number && f[if_negative].op == op::Neg && f.arg(if_negative, 0) == number).then_some(number)
}

/// The divisor for which `x * factor >> shift` is the quotient of each `x` up to `most`, by the bound in `divide`.
fn divisor_of(factor: u128, shift: u32, most: u128) -> Option<u64> {
    let scale = 1u128.checked_shl(shift).filter(|&scale| factor > 0 && factor < scale)?;
    let divisor = scale.div_ceil(factor);
    let excess = factor.checked_mul(divisor)? - scale;
    (excess.checked_mul(most)? < scale && !divisor.is_power_of_two()).then(|| u64::try_from(divisor).ok())?
}
