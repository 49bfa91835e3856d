//! Integer ops and conversions in terms of simpler ops of the same width, or of the compiler's runtime library.

use weir_ir::{Builder, Cond, FloatCond, Type, Value, ValueData, op};

use super::{bits::Fold, split::widest, widen::operand_type};

/// Computes `value` without its op. No formula leads back to the op that it replaces.
pub fn formula(b: &mut Builder, value: Value) -> Option<Value> {
    let ValueData { op, ty, .. } = b.f[value];
    let (x, y) = (*b.f.args(value).first()?, *b.f.args(value).last()?);
    let bits = i64::from(b.f[x].ty.bits());
    Some(match op {
        op::Neg => {
            let zero = b.constant(ty, 0);
            b.calc(op::Sub, zero, x)
        }
        op::Not => b.calc_const(op::Xor, x, -1),
        op::Concat => {
            let [low, high] = [x, y].map(|half| b.fit(op::Zext, half, ty));
            let high = b.calc_const(op::Shl, high, bits);
            b.calc(op::Or, low, high)
        }
        op::Rem | op::RemU => {
            let quotient = b.calc(if op == op::Rem { op::Div } else { op::DivU }, x, y);
            let product = b.calc(op::Mul, quotient, y);
            b.calc(op::Sub, x, product)
        }
        op::Rotl => {
            let zero = b.constant(ty, 0);
            let [left, right] = [y, b.calc(op::Sub, zero, y)].map(|count| b.calc_const(op::And, count, bits - 1));
            let (high, low) = (b.calc(op::Shl, x, left), b.calc(op::Shr, x, right));
            b.calc(op::Or, high, low)
        }
        op::Bswap => (3..bits.ilog2()).fold(x, |x, log| {
            let (low, high) = alternate_fields(b, x, 1 << log);
            let low = b.calc_const(op::Shl, low, 1 << log);
            b.calc(op::Or, low, high)
        }),
        op::Popcount => {
            let in_bytes = [1, 2, 4].into_iter().fold(x, |x, width| {
                let (low, high) = alternate_fields(b, x, width);
                b.calc(op::Add, low, high)
            });
            let sums = b.calc_const(op::Mul, in_bytes, 0x0101_0101_0101_0101);
            b.calc_const(op::Shr, sums, bits - 8)
        }
        op::Clz => {
            let smeared = (0..bits.ilog2()).fold(x, |x, log| {
                let shifted = b.calc_const(op::Shr, x, 1 << log);
                b.calc(op::Or, x, shifted)
            });
            let leading = b.op(op::Not, ty, &[smeared]);
            b.op(op::Popcount, ty, &[leading])
        }
        op::Ctz => {
            let (less, inverse) = (b.calc_const(op::Add, x, -1), b.op(op::Not, ty, &[x]));
            let trailing = b.calc(op::And, less, inverse);
            b.op(op::Popcount, ty, &[trailing])
        }
        op::MulHiU => unsigned_high_product(b, x, y),
        // Read as unsigned, a negative operand is too large by 2^bits, which adds the other to the high half.
        op::MulHi => [(x, y), (y, x)].into_iter().fold(b.calc(op::MulHiU, x, y), |high, (one, other)| {
            let sign = b.calc_const(op::Sar, one, bits - 1);
            let excess = b.calc(op::And, sign, other);
            b.calc(op::Sub, high, excess)
        }),
        op::AddOverflows | op::SubOverflows => {
            let result = b.calc(if op == op::AddOverflows { op::Add } else { op::Sub }, x, y);
            let [x_differs, y_differs] =
                [(x, result), (y, if op == op::AddOverflows { result } else { x })].map(|(a, c)| b.calc(op::Xor, a, c));
            let both = b.calc(op::And, x_differs, y_differs);
            b.cmp_const(Cond::Lt, both, 0)
        }
        op::MulOverflowsU => {
            let high = b.calc(op::MulHiU, x, y);
            b.cmp_const(Cond::Ne, high, 0)
        }
        op::MulOverflows => {
            let (low, high) = (b.calc(op::Mul, x, y), b.calc(op::MulHi, x, y));
            let sign = b.calc_const(op::Sar, low, bits - 1);
            b.cmp(Cond::Ne, high, sign)
        }
        op::FToIntU if ty.bits() <= widest(b.f.target).bits() => float_to_unsigned(b, x, ty)?,
        op::IntToFU if b.f[x].ty.bits() <= widest(b.f.target).bits() => unsigned_to_float(b, x, ty)?,
        _ => return None,
    })
}

/// Calls libgcc for a division or a conversion, which it has for up to two words.
pub fn library_call(b: &mut Builder, value: Value) -> Option<Value> {
    let (ty, args) = (b.f[value].ty, b.f.args(value).to_vec());
    let int = mode(operand_type(b.f, value).filter(|ty| ty.bits() <= 2 * widest(b.f.target).bits())?)?;
    let name = match b.f[value].op {
        op::Div => format!("__div{int}3"),
        op::DivU => format!("__udiv{int}3"),
        op::Rem => format!("__mod{int}3"),
        op::RemU => format!("__umod{int}3"),
        op::FToInt => format!("__fix{}{int}", mode(b.f[args[0]].ty)?),
        op::FToIntU => format!("__fixuns{}{int}", mode(b.f[args[0]].ty)?),
        op::IntToF => format!("__float{int}{}", mode(ty)?),
        op::IntToFU => format!("__floatun{int}{}", mode(ty)?),
        _ => return None,
    };
    super::runtime::call(b, &name, &args, ty)
}

/// GCC's name for a type.
pub(super) fn mode(ty: Type) -> Option<&'static str> {
    Some(match ty {
        Type::I32 => "si",
        Type::I64 => "di",
        Type::I128 => "ti",
        Type::F16 => "hf",
        Type::F32 => "sf",
        Type::F64 => "df",
        Type::F80 => "xf",
        Type::F128 | Type::F64_PAIR => "tf",
        _ => return None,
    })
}

/// The even and the odd fields of `width` bits, both in the even places.
fn alternate_fields(b: &mut Builder, x: Value, width: i64) -> (Value, Value) {
    let (mask, shifted) = ((u64::MAX / ((1 << width) + 1)) as i64, b.calc_const(op::Shr, x, width));
    (b.calc_const(op::And, x, mask), b.calc_const(op::And, shifted, mask))
}

/// Long multiplication with digits of half the width. No sum overflows.
fn unsigned_high_product(b: &mut Builder, x: Value, y: Value) -> Value {
    let half = b.f[x].ty.bits() / 2;
    let digits = |b: &mut Builder, value| (b.low_bits(value, half), b.calc_const(op::Shr, value, half.into()));
    let multiply_add = |b: &mut Builder, x, y, addend| {
        let product = b.calc(op::Mul, x, y);
        b.calc(op::Add, product, addend)
    };
    let ((x_low, x_high), (y_low, y_high)) = (digits(b, x), digits(b, y));
    let lowest = b.calc(op::Mul, x_low, y_low);
    let carry = b.calc_const(op::Shr, lowest, half.into());
    let first = multiply_add(b, x_high, y_low, carry);
    let (first_low, first_high) = digits(b, first);
    let second = multiply_add(b, x_low, y_high, first_low);
    let carry = b.calc_const(op::Shr, second, half.into());
    let high = multiply_add(b, x_high, y_high, first_high);
    b.calc(op::Add, high, carry)
}

fn power_of_two(b: &mut Builder, ty: Type, exponent: u32) -> Option<Value> {
    let power = (1_u128 << exponent) as f64;
    let bits = match ty {
        Type::F32 => (power as f32).to_bits().into(),
        Type::F64 => power.to_bits(),
        Type::F80 => {
            let double = power_of_two(b, Type::F64, exponent)?;
            return Some(b.op(op::FConvert, ty, &[double]));
        }
        _ => return None,
    };
    Some(b.constant(ty, bits as i64))
}

/// A number beyond the signed range is moved into it, and gets its top bit back afterwards.
fn float_to_unsigned(b: &mut Builder, x: Value, ty: Type) -> Option<Value> {
    let limit = power_of_two(b, b.f[x].ty, ty.bits() - 1)?;
    let is_large = b.op_with(op::FCmp, Type::BOOL, FloatCond::Oge as i64, &[x, limit]);
    // One conversion, of a number in range, raises no exception that the op would not.
    let zero = b.constant(b.f[x].ty, 0);
    let excess = b.select(is_large, limit, zero);
    let reduced = b.binary(op::FSub, x, excess);
    let (low, top) = (b.op(op::FToInt, ty, &[reduced]), b.op(op::Zext, ty, &[is_large]));
    let top = b.calc_const(op::Shl, top, i64::from(ty.bits()) - 1);
    Some(b.calc(op::Xor, low, top))
}

fn unsigned_to_float(b: &mut Builder, x: Value, ty: Type) -> Option<Value> {
    let bits = b.f[x].ty.bits();
    let (modulus, small) = (power_of_two(b, ty, bits)?, b.op(op::IntToF, ty, &[x]));
    let large = if bits < ty.bits() {
        // The float holds every such integer exactly.
        b.binary(op::FAdd, small, modulus)
    } else {
        // Half the number, with the lost bit kept so that it still rounds the same way.
        let (half, lost) = (b.calc_const(op::Shr, x, 1), b.calc_const(op::And, x, 1));
        let half = b.calc(op::Or, half, lost);
        let half = b.op(op::IntToF, ty, &[half]);
        b.binary(op::FAdd, half, half)
    };
    let is_large = b.cmp_const(Cond::Lt, x, 0);
    Some(b.select(is_large, large, small))
}
