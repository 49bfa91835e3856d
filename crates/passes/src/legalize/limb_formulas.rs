//! Ops on integers of more than 128 bits, in terms of the few that `limbs` does word by word.

use weir_ir::{Builder, Cond, FloatCond, Function, Op, Target, Type, Value, ValueData, op};

use super::{
    bits::Fold,
    formulas::formula,
    limbs::is_long,
    split::widest,
    widen::{Extension, operand_type, promote},
};

/// The part of a long integer that a conversion with a float works on. It has more bits than any float's precision.
fn window_type(target: &Target) -> Type {
    Type::int(2 * widest(target).bits())
}

/// The compiler's runtime divides and converts only up to two words.
#[inline]
pub fn is_beyond_runtime(target: &Target, ty: Type) -> bool {
    ty.is_int() && ty.bits() > window_type(target).bits()
}

fn needs_lengthening(f: &Function, value: Value) -> bool {
    use op::{Div, DivU, FToInt, FToIntU, IntToF, IntToFU, Rem, RemU};
    [Div, DivU, Rem, RemU, FToInt, FToIntU, IntToF, IntToFU].contains(&f[value].op)
        && operand_type(f, value).is_some_and(|ty| !is_long(ty) && is_beyond_runtime(f.target, ty))
}

fn lengthened(b: &mut Builder, value: Value) -> Option<Value> {
    let (ty, long) = (b.f[value].ty, Type::int(Type::MAX_WHOLE_BITS + b.f.target.word().bits()));
    let operand = |b: &mut Builder, index, extension: Extension| b.op(extension.op(), long, &[b.f.arg(value, index)]);
    let result = promote(b, value, operand_type(b.f, value)?, long, operand)?;
    Some(if ty.is_int() { b.op(op::Trunc, ty, &[result]) } else { result })
}

pub fn has_formula(f: &Function, value: Value) -> bool {
    match f[value].op {
        _ if needs_lengthening(f, value) => true,
        op::Concat => is_long(f[value].ty),
        op::Add | op::Sub | op::Mul | op::DivU | op::RemU | op::And | op::Or | op::Xor | op::Not => false,
        op::Shl | op::Shr | op::Sar | op::Clz | op::Ctz | op::Popcount | op::Bswap | op::Cmp => false,
        _ => operand_type(f, value).is_some_and(is_long),
    }
}

pub fn long_formula(b: &mut Builder, value: Value) -> Option<Value> {
    let ValueData { op, ty, .. } = b.f[value];
    let (x, y) = (*b.f.args(value).first()?, *b.f.args(value).last()?);
    let bits = b.f[x].ty.bits();
    Some(match op {
        _ if needs_lengthening(b.f, value) => lengthened(b, value)?,
        op::Div | op::Rem => {
            let [(x, x_sign), (y, y_sign)] = [x, y].map(|operand| magnitude(b, operand));
            let unsigned = b.binary(if op == op::Div { op::DivU } else { op::RemU }, x, y);
            let sign = if op == op::Div { b.binary(op::Xor, x_sign, y_sign) } else { x_sign };
            negated_if(b, sign, op::Neg, unsigned)
        }
        op::MulHi | op::MulHiU | op::MulOverflows | op::MulOverflowsU => {
            let extend = if matches!(op, op::MulHi | op::MulOverflows) { op::Sext } else { op::Zext };
            let (narrow, double) = (b.f[x].ty, Type::int(2 * bits));
            let [x, y] = [x, y].map(|operand| b.op(extend, double, &[operand]));
            let product = b.binary(op::Mul, x, y);
            if ty == narrow {
                let high = b.binary_const(op::Shr, product, bits.into());
                return Some(b.op(op::Trunc, ty, &[high]));
            }
            let low = b.op(op::Trunc, narrow, &[product]);
            let low = b.op(extend, double, &[low]);
            b.cmp(Cond::Ne, low, product)
        }
        op::IntToF => {
            let (x, sign) = magnitude(b, x);
            let float = to_float(b, x, ty);
            negated_if(b, sign, op::FNeg, float)
        }
        op::FToInt => {
            let (zero, positive) = (b.constant(b.f[x].ty, 0), b.op(op::FAbs, b.f[x].ty, &[x]));
            let sign = b.op_with(op::FCmp, Type::BOOL, FloatCond::Olt as i64, &[x, zero]);
            let int = from_float(b, positive, ty);
            negated_if(b, sign, op::Neg, int)
        }
        op::IntToFU => to_float(b, x, ty),
        op::FToIntU => from_float(b, x, ty),
        op::Rotl if !bits.is_power_of_two() => return None,
        _ => formula(b, value)?,
    })
}

/// Also says whether `x` is negative.
fn magnitude(b: &mut Builder, x: Value) -> (Value, Value) {
    let sign = b.cmp_const(Cond::Lt, x, 0);
    (negated_if(b, sign, op::Neg, x), sign)
}

fn negated_if(b: &mut Builder, sign: Value, negate: Op, x: Value) -> Value {
    let negated = b.op(negate, b.f[x].ty, &[x]);
    b.select(sign, negated, x)
}

/// Each power of two `n` that a shift within `int` needs, with 2^n as a `float`, which may be infinite.
fn scales(b: &mut Builder, int: Type, float: Type) -> Vec<(i64, Value)> {
    let two = b.constant(Type::I32, 2);
    let mut scales = vec![(1, b.op(op::IntToF, float, &[two]))];
    while let Some(&(n, scale)) =
        scales.last().filter(|scale| 2 * scale.0 <= (int.bits() - window_type(b.f.target).bits()).into())
    {
        scales.push((2 * n, b.binary(op::FMul, scale, scale)));
    }
    scales
}

/// Converts the leading bits, with one more that says whether any others were set, and scales the result.
fn to_float(b: &mut Builder, x: Value, ty: Type) -> Value {
    let (int, zero) = (b.f[x].ty, b.constant(Type::I32, 0));
    let zeros = b.op(op::Clz, int, &[x]);
    let (zeros, spare) = (
        b.op(op::Trunc, Type::I32, &[zeros]),
        b.constant(Type::I32, (int.bits() - window_type(b.f.target).bits()).into()),
    );
    let (excess, fits) = (b.binary(op::Sub, spare, zeros), b.cmp(Cond::Geu, zeros, spare));
    let shift = b.select(fits, zero, excess);
    let count = b.op(op::Zext, int, &[shift]);
    let leading = b.binary(op::Shr, x, count);
    let restored = b.binary(op::Shl, leading, count);
    let lost = b.cmp(Cond::Ne, restored, x);
    let (leading, lost) =
        (b.op(op::Trunc, window_type(b.f.target), &[leading]), b.op(op::Zext, window_type(b.f.target), &[lost]));
    let window = b.binary(op::Or, leading, lost);
    let float = b.op(op::IntToFU, ty, &[window]);
    scales(b, int, ty).into_iter().fold(float, |float, (n, scale)| {
        let bit = b.calc_const(op::And, shift, n);
        let (applies, scaled) = (b.cmp(Cond::Ne, bit, zero), b.binary(op::FMul, float, scale));
        b.select(applies, scaled, float)
    })
}

/// Divides by powers of two for as long as the quotient still fills the window, and so is a whole number.
fn from_float(b: &mut Builder, mut x: Value, ty: Type) -> Value {
    let (float, mut shift) = (b.f[x].ty, b.constant(Type::I32, 0));
    let top_bit = b.wide_constant(window_type(b.f.target), 1 << (window_type(b.f.target).bits() - 1));
    let least = b.op(op::IntToFU, float, &[top_bit]);
    for (n, scale) in scales(b, ty, float).into_iter().rev() {
        let (quotient, further) = (b.binary(op::FDiv, x, scale), b.calc_const(op::Add, shift, n));
        let fills = b.op_with(op::FCmp, Type::BOOL, FloatCond::Oge as i64, &[quotient, least]);
        (x, shift) = (b.select(fills, quotient, x), b.select(fills, further, shift));
    }
    let window = b.op(op::FToIntU, window_type(b.f.target), &[x]);
    let [window, count] = [window, shift].map(|part| b.op(op::Zext, ty, &[part]));
    b.binary(op::Shl, window, count)
}
