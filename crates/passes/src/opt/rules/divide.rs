//! Division by a constant, as a multiplication by its reciprocal.
//!
//! Let `m` be `2^p / d` rounded up, so that `m * d = 2^p + e`. Then `x * m / 2^p` is `x / d` plus `x * e / (d * 2^p)`.
//! While `x * e < 2^p` that excess is below `1 / d`, too small to reach the next integer, and `x * m >> p` is the
//! quotient. For bytes and `d = 10`: `p = 11`, `m = 205`, `e = 2`.

use weir_ir::{rewrite::Rewriter, *};

use super::helpers::widest_register;
use crate::analysis::known_bits::{known_bits, mask};

/// `x / divisor`, for a divisor that is no power of two and lacks the top bit.
pub fn unsigned(cx: &mut Rewriter, x: Value, divisor: u64) -> Value {
    let (ty, wide, max) = (cx.ty(x), widest_register(cx), known_bits(cx.f, x).max());
    let (factor, shift) = reciprocal(divisor, max, 0);
    let b = &mut cx.builder();
    if factor.checked_mul(max.into()).is_some_and(|product| product <= mask(wide).into()) && shift < wide.bits() {
        let x = b.resize(op::Zext, x, wide);
        let product = b.binary_const(op::Mul, x, factor as i64);
        let quotient = b.binary_const(op::Shr, product, shift.into());
        return b.resize(op::Zext, quotient, ty);
    }
    let (factor, shift) = reciprocal(divisor, max, wide.bits());
    let is_too_wide = factor > mask(wide).into();
    if is_too_wide && divisor.is_multiple_of(2) {
        // A smaller dividend needs a less precise factor.
        let x = b.binary_const(op::Shr, x, divisor.trailing_zeros().into());
        return unsigned(cx, x, divisor >> divisor.trailing_zeros());
    }
    let x = b.resize(op::Zext, x, wide);
    let quotient = scaled(b, x, factor, shift);
    b.resize(op::Zext, quotient, ty)
}

/// `x * factor >> shift`, for a shift of at least the width of `x` and a factor of at most one bit more.
pub fn scaled(b: &mut Builder, x: Value, factor: u128, shift: u32) -> Value {
    let ty = b.f[x].ty;
    let (mut high, mut shift) = (b.binary_const(op::MulHiU, x, factor as i64), shift - ty.bits());
    if factor > mask(ty).into() {
        // The factor's extra bit adds `x`. Halving the difference gives `(x + high) / 2` without overflow.
        let difference = b.binary(op::Sub, x, high);
        let half = b.binary_const(op::Shr, difference, 1);
        (high, shift) = (b.binary(op::Add, half, high), shift - 1);
    }
    b.binary_const(op::Shr, high, shift.into())
}

/// `x / divisor`, rounded towards zero, for a divisor other than -1, 0 and 1.
pub fn signed(cx: &mut Rewriter, x: Value, divisor: i64) -> Value {
    let (wide, magnitude) = (widest_register(cx), divisor.unsigned_abs());
    let b = &mut cx.builder();
    let quotient = if magnitude.is_power_of_two() {
        let bias = rounding_bias(b, x, magnitude.ilog2());
        let biased = b.binary(op::Add, x, bias);
        b.binary_const(op::Sar, biased, magnitude.ilog2().into())
    } else {
        let rounded_down = signed_product(b, x, magnitude, wide);
        let sign = b.binary_const(op::Sar, x, i64::from(b.f[x].ty.bits()) - 1);
        b.binary(op::Sub, rounded_down, sign)
    };
    if divisor < 0 { b.op(op::Neg, b.f[x].ty, &[quotient]) } else { quotient }
}

/// The signed remainder of `x` by `2^bits`.
pub fn low_remainder(cx: &mut Rewriter, x: Value, bits: u32) -> Value {
    let b = &mut cx.builder();
    let bias = rounding_bias(b, x, bits);
    let biased = b.binary(op::Add, x, bias);
    let low = b.binary_const(op::And, biased, !(-1 << bits));
    b.binary(op::Sub, low, bias)
}

/// The root's division when it leaves no remainder: a shift, and a product with the odd rest's modular inverse.
pub fn exact(cx: &mut Rewriter, x: Value, divisor: i64) -> Value {
    let (ty, zeros) = (cx.ty(x), divisor.trailing_zeros());
    let (shift, odd) = match cx.op(cx.root()) {
        op::Div => (op::Sar, divisor >> zeros),
        _ => (op::Shr, (ty.zext(divisor) >> zeros) as i64),
    };
    // An odd number is its own inverse modulo 8, and each step of Newton's method doubles the correct bits.
    let inverse = (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2i64.wrapping_sub(odd.wrapping_mul(inverse))));
    let b = &mut cx.builder();
    let count = b.constant(ty, zeros.into());
    let shifted = b.add(ValueData::new(shift, ty).with_flags(Flags::EXACT), &[x, count]);
    b.binary_const(op::Mul, shifted, inverse)
}

/// The quotient by `divisor`, but one less for a negative `x`.
fn signed_product(b: &mut Builder, x: Value, divisor: u64, wide: Type) -> Value {
    let (ty, x) = (b.f[x].ty, b.resize(op::Sext, x, wide));
    let dropped = if 2 * ty.bits() <= wide.bits() { 0 } else { wide.bits() };
    let (factor, shift) = reciprocal(divisor, 1 << (ty.bits() - 1), dropped);
    let mut product = b.binary_const(if dropped == 0 { op::Mul } else { op::MulHi }, x, factor as i64);
    if wide.sext(factor as i64) < 0 {
        // `MulHi` took the factor's top bit for a sign.
        product = b.binary(op::Add, product, x);
    }
    let quotient = b.binary_const(op::Sar, product, (shift - dropped).into());
    b.resize(op::Sext, quotient, ty)
}

/// `2^bits - 1` for a negative `x`, and otherwise 0.
fn rounding_bias(b: &mut Builder, x: Value, bits: u32) -> Value {
    let width = i64::from(b.f[x].ty.bits());
    let sign = b.binary_const(op::Sar, x, width - 1);
    b.binary_const(op::Shr, sign, width - i64::from(bits))
}

/// The factor `m` and the smallest shift `p`, from `least_shift` on, that divide every number up to `max`.
pub fn reciprocal(divisor: u64, max: u64, least_shift: u32) -> (u128, u32) {
    let (divisor, mut shift) = (u128::from(divisor), least_shift);
    loop {
        let factor = (1u128 << shift).div_ceil(divisor);
        if (factor * divisor - (1 << shift)) * u128::from(max) < 1 << shift {
            return (factor, shift);
        }
        shift += 1;
    }
}
