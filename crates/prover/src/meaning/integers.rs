//! Arithmetic on integers and pointers. Each result is poison only for the op's own reasons: the caller adds the operands'.

use weir_ir::{Cond, Flags, op};

use super::Scalar;
use crate::{
    case::{Case, Data},
    term::Term,
};

pub fn compare(cond: Cond, a: &Term, b: &Term) -> Term {
    match cond {
        Cond::Eq => a.equals(b),
        Cond::Lt | Cond::Ltu => a.is_below(b, cond.is_signed()),
        Cond::Gt | Cond::Gtu => b.is_below(a, cond.is_signed()),
        _ => !&compare(cond.negated(), a, b),
    }
}

impl Data {
    fn promises(&self, flag: Flags) -> Term {
        self.flags.part(flag.bits().trailing_zeros(), 1)
    }

    /// Whether `nsw` or `nuw` is broken, given whether the result is right when read as signed or as unsigned.
    fn overflows(&self, is_right: impl Fn(bool) -> Term) -> Term {
        Term::any(
            [(Flags::NSW, true), (Flags::NUW, false)].map(|(flag, signed)| &self.promises(flag) & &!&is_right(signed)),
        )
    }
}

impl Case {
    /// For one operand, `b` is `a`.
    pub(super) fn integer(&mut self, data: &Data, a: &Scalar, b: &Scalar) -> Option<Scalar> {
        let (op, x, y) = (data.plain.op, &a.bits, &b.bits);
        let (from, to) = (x.width, data.plain.ty.bits());
        let exact = |signed| {
            let multiplies = matches!(op, op::Mul | op::MulHi | op::MulHiU | op::MulOverflows | op::MulOverflowsU);
            let [x, y] = [x, y].map(|it| it.resized(if multiplies { 2 * from } else { from + 1 }, signed));
            match op {
                _ if multiplies => &x * &y,
                op::Sub | op::SubOverflows => &x - &y,
                op::Neg => -&x,
                _ => &x + &y,
            }
        };
        let checked = |bits| Scalar::new(bits, data.overflows(|signed| exact(signed).fits(from, signed)));
        let bits = match op {
            op::Add => return Some(checked(x + y)),
            op::Sub => return Some(checked(x - y)),
            op::Mul => return Some(checked(x * y)),
            op::Neg => return Some(checked(-x)),
            op::PtrAdd => {
                return Some(Scalar::new(x + y, &data.promises(Flags::NUW) & &!&exact(false).fits(from, false)));
            }
            op::Trunc => return Some(Scalar::new(x.part(0, to), data.overflows(|signed| x.fits(to, signed)))),
            op::Shl | op::Shr | op::Sar => return Some(self.shift(data, x, y)),
            op::Div | op::DivU | op::Rem | op::RemU => return Some(self.divide(data, a, b)),
            op::MulHi | op::MulHiU => exact(op == op::MulHi).part(from, from),
            op::AddOverflows | op::SubOverflows | op::MulOverflows => !&exact(true).fits(from, true),
            op::MulOverflowsU => !&exact(false).fits(from, false),
            op::And => x & y,
            op::Or => x | y,
            op::Xor => x ^ y,
            op::Not => !x,
            op::Rotl => {
                let count = y.apply("bvurem", &y.like(from));
                &x.shifted_left(&count) | &x.shifted_right(&(&y.like(from) - &count), false)
            }
            op::Clz => x.leading_zeros(),
            op::Ctz => x.trailing_zeros(),
            op::Popcount => (0..from).fold(x.like(0u8), |sum, bit| &sum + &x.part(bit, 1).resized(from, false)),
            op::Bswap => Term::joined((0..from / 8).map(|byte| x.part(8 * byte, 8))),
            op::Cmp => compare(Cond::from_aux(data.aux.known? as i64), x, y),
            op::Zext | op::Sext => x.resized(to, op == op::Sext),
            op::Concat => Term::joined([y.clone(), x.clone()]),
            _ => return None,
        };
        Some(Scalar::exactly(bits))
    }

    fn shift(&mut self, data: &Data, x: &Term, count: &Term) -> Scalar {
        if count.known.is_none() {
            self.splits.push((0..x.width).map(|number| count.is(number)).collect());
        }
        let is_oversized = !&count.is_below(&count.like(x.width), false);
        let (bits, breaks_promise) = if data.plain.op == op::Shl {
            let bits = x.shifted_left(count);
            (bits.clone(), data.overflows(|signed| bits.shifted_right(count, signed).equals(x)))
        } else {
            let bits = x.shifted_right(count, data.plain.op == op::Sar);
            (bits.clone(), &data.promises(Flags::EXACT) & &!&bits.shifted_left(count).equals(x))
        };
        Scalar::new(bits, &is_oversized | &breaks_promise)
    }

    fn divide(&mut self, data: &Data, a: &Scalar, b: &Scalar) -> Scalar {
        let (x, y, signed) = (&a.bits, &b.bits, matches!(data.plain.op, op::Div | op::Rem));
        self.undefined.push(&b.poison | &y.is(0u8));
        if signed {
            self.undefined.push(&(!y).is(0u8) & &(&a.poison | &x.is(1u128 << (x.width - 1))));
        }
        let (quotient, rest) = (x.quotient(y, signed), x.remainder(y, signed));
        match data.plain.op {
            op::Div | op::DivU => Scalar::new(quotient, &data.promises(Flags::EXACT) & &!&rest.is(0u8)),
            _ => Scalar::exactly(rest),
        }
    }
}
