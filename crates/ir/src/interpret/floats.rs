//! Float arithmetic in software, so that it does not depend on the host.

use std::cmp::Ordering;

use rustc_apfloat::{
    Float, FloatConvert, Round, Status,
    ieee::{Double, Half, Quad, Single, X87DoubleExtended},
};

use super::{
    arithmetic::{signed, tainted},
    datum::Scalar,
};
use crate::{FloatCond, Type, ValueData, op};

/// Evaluates `$body` with `$F` as the software float for the type `$ty`.
macro_rules! with_float {
    ($ty:expr, $F:ident => $body:expr) => {
        match $ty.bits() {
            16 => with_float!(@ $F = Half, $body),
            32 => with_float!(@ $F = Single, $body),
            64 => with_float!(@ $F = Double, $body),
            80 => with_float!(@ $F = X87DoubleExtended, $body),
            _ => with_float!(@ $F = Quad, $body),
        }
    };
    (@ $F:ident = $float:ty, $body:expr) => {{
        type $F = $float;
        $body
    }};
}

/// An op that takes or gives a float, with operands of type `from`.
pub(super) fn compute(data: &ValueData, from: Type, a: Scalar, b: Scalar) -> Option<Scalar> {
    let ty = Some(data.ty).filter(|&ty| ty != Type::F64_PAIR && from != Type::F64_PAIR)?;
    let result = match data.op {
        op::IntToF => with_float!(ty, F => finish(F::from_i128(signed(from, a.bits)).value)),
        op::IntToFU => with_float!(ty, F => finish(F::from_u128(a.bits).value)),
        op::FConvert => with_float!(from, F => with_float!(ty, G => {
            finish::<G>(F::from_bits(a.bits).convert(&mut false).value)
        })),
        _ if from.is_float() => with_float!(from, F => operate(data, F::from_bits(a.bits), F::from_bits(b.bits)))?,
        _ => return None,
    };
    let operands = [a, b].map(|it| if from.is_float() { with_float!(from, F => settle_nan::<F>(it)) } else { it });
    Some(tainted(ty, result, &operands, false))
}

fn operate<F: Float>(data: &ValueData, a: F, b: F) -> Option<Scalar> {
    let width = data.ty.bits() as usize;
    let integer =
        |status: Status, bits| Scalar { bits, unspecified: 0, is_poison: status.contains(Status::INVALID_OP) };
    Some(match data.op {
        op::FAdd => finish((a + b).value),
        op::FSub => finish((a - b).value),
        op::FMul => finish((a * b).value),
        op::FDiv => finish((a / b).value),
        op::FSqrt => finish(square_root(a)),
        op::FCmp => Scalar::new(Type::BOOL, holds(FloatCond::from_aux(data.aux), a.partial_cmp(&b)).into()),
        op::FToInt => {
            let converted = a.to_i128_r(128, Round::TowardZero, &mut false);
            let fits = signed(data.ty, converted.value as u128) == converted.value;
            integer(if fits { converted.status } else { Status::INVALID_OP }, converted.value as u128)
        }
        op::FToIntU => {
            let converted = a.to_u128_r(width, Round::TowardZero, &mut false);
            integer(converted.status, converted.value)
        }
        _ => return None,
    })
}

fn holds(cond: FloatCond, order: Option<Ordering>) -> bool {
    use FloatCond::*;
    let Some(order) = order else { return matches!(cond, Une | Uge | Ule | Ugt | Ult | Ueq | Uno) };
    match cond {
        Oeq | Ueq => order.is_eq(),
        One | Une => order.is_ne(),
        Olt | Ult => order.is_lt(),
        Ole | Ule => order.is_le(),
        Ogt | Ugt => order.is_gt(),
        Oge | Uge => order.is_ge(),
        Ord => true,
        Uno => false,
    }
}

/// The sign and the fraction of a NaN that an op makes are unspecified, as MIPS has its own quiet bit.
fn finish<F: Float>(result: F) -> Scalar {
    match result.is_nan() {
        true => Scalar { bits: F::NAN.to_bits(), unspecified: !F::INFINITY.to_bits(), is_poison: false },
        false => Scalar { bits: result.to_bits(), ..Scalar::default() },
    }
}

/// Which NaN an operand is sways no result.
fn settle_nan<F: Float>(operand: Scalar) -> Scalar {
    let is_nan =
        operand.bits & F::NAN.to_bits() == F::NAN.to_bits() && operand.unspecified & F::INFINITY.to_bits() == 0;
    if is_nan { Scalar { unspecified: 0, ..operand } } else { operand }
}

/// Digit by digit, with two more bits than the format holds. The last also says whether any remain.
fn square_root<F: Float>(x: F) -> F {
    if x.is_negative() && !x.is_zero() {
        return F::NAN;
    } else if !x.is_finite_non_zero() {
        return x;
    }
    let (exponent, precision) = (x.ilogb(), F::PRECISION as i32);
    let significand = x.scalbn(precision - 1 - exponent).to_u128(128).value;
    // Aligned so that the top two bits are the whole part of a number from 1 up to 4.
    let mut digits = significand << (127 - precision + exponent.rem_euclid(2));
    let (mut root, mut rest) = (0u128, 0u128);
    for _ in 0..precision + 2 {
        (rest, digits, root) = (rest << 2 | digits >> 126, digits << 2, root << 1);
        if rest > root << 1 {
            (rest, root) = (rest - (root << 1 | 1), root | 1);
        }
    }
    F::from_u128(root | u128::from(rest != 0)).value.scalbn(exponent.div_euclid(2) - precision - 1)
}
