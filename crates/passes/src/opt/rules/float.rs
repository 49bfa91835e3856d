//! Folds float ops exactly, whatever the host. CPUs differ in the NaNs that they make, so those are left to them.

use std::cmp::Ordering;

use rustc_apfloat::{
    Float, FloatConvert, Status, StatusAnd,
    ieee::{Double, Half, Quad, Single, X87DoubleExtended},
};
use weir_ir::*;

use super::number::Number;

/// The bits of the result, of type `ty`, of an op that takes or gives a float. For one operand, `b` is `a`.
pub fn fold(op: Op, aux: i64, ty: Type, a: Number, b: Number) -> Option<u128> {
    match if a.ty.is_float() { a.ty.bits() } else { ty.bits() } {
        _ if [ty, a.ty].contains(&Type::F64_PAIR) => None,
        16 => fold_in::<Half>(op, aux, ty, a, b),
        32 => fold_in::<Single>(op, aux, ty, a, b),
        64 => fold_in::<Double>(op, aux, ty, a, b),
        80 => fold_in::<X87DoubleExtended>(op, aux, ty, a, b),
        128 => fold_in::<Quad>(op, aux, ty, a, b),
        _ => None,
    }
}

/// The float by which multiplying is the same as dividing by `bits`.
pub fn exact_inverse(ty: Type, bits: i64) -> Option<i64> {
    let bits = ty.zext(bits).into();
    let inverse = match ty {
        Type::F32 => Single::from_bits(bits).get_exact_inverse()?.to_bits(),
        Type::F64 => Double::from_bits(bits).get_exact_inverse()?.to_bits(),
        _ => return None,
    };
    Some(inverse as i64)
}

fn fold_in<F>(op: Op, aux: i64, ty: Type, a: Number, b: Number) -> Option<u128>
where
    F: Float + FloatConvert<Half> + FloatConvert<Single> + FloatConvert<Double> + FloatConvert<X87DoubleExtended>,
    F: FloatConvert<Quad>,
{
    let (x, y) = (|| F::from_bits(a.unsigned()), || F::from_bits(b.unsigned()));
    let sign = 1 << (F::BITS - 1);
    match (op, ty.bits()) {
        (op::FNeg, _) => Some(a.unsigned() ^ sign),
        (op::FAbs, _) => Some(a.unsigned() & !sign),
        (op::FAdd, _) => unless_nan((x() + y()).value),
        (op::FSub, _) => unless_nan((x() - y()).value),
        (op::FMul, _) => unless_nan((x() * y()).value),
        (op::FDiv, _) => unless_nan((x() / y()).value),
        // Rust promises the correctly rounded root.
        (op::FSqrt, 32) => unless_nan(F::from_bits(f32::from_bits(a.unsigned() as u32).sqrt().to_bits().into())),
        (op::FSqrt, 64) => unless_nan(F::from_bits(f64::from_bits(a.unsigned() as u64).sqrt().to_bits().into())),
        (op::FCmp, _) => Some(holds(field::FCmp::cond(aux), x().partial_cmp(&y())).into()),
        (op::FConvert, 16) => unless_nan::<Half>(x().convert(&mut false).value),
        (op::FConvert, 32) => unless_nan::<Single>(x().convert(&mut false).value),
        (op::FConvert, 64) => unless_nan::<Double>(x().convert(&mut false).value),
        (op::FConvert, 80) => unless_nan::<X87DoubleExtended>(x().convert(&mut false).value),
        (op::FConvert, 128) => unless_nan::<Quad>(x().convert(&mut false).value),
        (op::FToInt, bits) => {
            valid(x().to_i128(128)).filter(|whole| matches!(whole >> (bits - 1), 0 | -1)).map(i128::cast_unsigned)
        }
        (op::FToIntU, bits) => valid(x().to_u128(128)).filter(|whole| whole.unbounded_shr(bits) == 0),
        (op::IntToF, _) => Some(F::from_i128(a.signed()).value.to_bits()),
        (op::IntToFU, _) => Some(F::from_u128(a.unsigned()).value.to_bits()),
        _ => None,
    }
}

fn valid<T>(result: StatusAnd<T>) -> Option<T> {
    (!result.status.contains(Status::INVALID_OP)).then_some(result.value)
}

fn unless_nan<F: Float>(result: F) -> Option<u128> {
    (!result.is_nan()).then(|| result.to_bits())
}

fn holds(cond: FloatCond, order: Option<Ordering>) -> bool {
    cond.orders() & FloatCond::order_bit(order) != 0
}

pub fn is_nan(ty: Type, bits: i64) -> bool {
    ty == Type::F32 && f32::from_bits(bits as u32).is_nan() || ty == Type::F64 && f64::from_bits(bits as u64).is_nan()
}
