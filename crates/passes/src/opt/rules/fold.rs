//! Computes an op whose operands are constants.

use weir_ir::{rewrite::Rewriter, *};

use super::number::{Number, is_long_float};

use super::float;

/// The constant that `value` equals. There is none for a division that traps or a float op that gives a NaN.
pub fn fold(cx: &mut Rewriter, value: Value) -> Option<Value> {
    let ValueData { op, ty, aux, .. } = cx.f[value];
    let args = cx.f.args(value);
    let (a, b) = (Number::of(cx.f, args[0])?, Number::of(cx.f, *args.last()?)?);
    let bits = match op {
        op::Bitcast if (ty.is_word() || ty.is_float()) && ty.bits() <= 64 => a.unsigned(),
        op::Bitcast => return None,
        _ if ty.is_float() || a.ty.is_float() => float::fold(op, aux, ty, a, b)?,
        _ => fold_integers(op, aux, a, b)?,
    };
    let number = Number { ty, bits }.signed();
    if let Ok(number) = i64::try_from(number) {
        return Some(cx.f.make_const(ty, number));
    }
    if is_long_float(ty) {
        return Some(Number { ty, bits }.float(&mut cx.builder()));
    }
    // A wider constant is itself a `Concat`, or a `Trunc` of one.
    (ty == Type::I128 && op != op::Concat).then(|| cx.builder().wide_constant(ty, number))
}

/// The bits of `value` if its first and last operand had these, where all are integers or pointers of up to 64 bits.
pub fn fold_words(f: &Function, value: Value, operands: [i64; 2]) -> Option<i64> {
    let (ValueData { op, ty, aux, .. }, args) = (f[value], f.args(value));
    let [a, b] = [(args[0], operands[0]), (args[args.len() - 1], operands[1])]
        .map(|(arg, bits)| Number { ty: f[arg].ty, bits: bits as u128 });
    [ty, a.ty, b.ty].iter().all(|ty| ty.is_word() && ty.bits() <= 64).then_some(())?;
    let bits = if op == op::Bitcast { a.unsigned() } else { fold_integers(op, aux, a, b)? };
    Some(ty.normalize(bits as i64))
}

fn fold_integers(op: Op, aux: i64, a: Number, b: Number) -> Option<u128> {
    let (x, y, signed_x, signed_y) = (a.unsigned(), b.unsigned(), a.signed(), b.signed());
    let width = a.ty.bits();
    let fits = |number: i128| Number { bits: number as u128, ..a }.signed() == number;
    let overflows = |number: Option<i128>| u128::from(!number.is_some_and(fits));
    let quotient = || signed_x.checked_div(signed_y).filter(|&quotient| fits(quotient));
    Some(match op {
        op::Add | op::PtrAdd => x.wrapping_add(y),
        op::Sub => x.wrapping_sub(y),
        op::Mul => x.wrapping_mul(y),
        op::MulHi if width <= 64 => ((signed_x * signed_y) >> width) as u128,
        op::MulHiU if width <= 64 => (x * y) >> width,
        op::Div => quotient()? as u128,
        op::Rem => (signed_x - quotient()? * signed_y) as u128,
        op::DivU => x.checked_div(y)?,
        op::RemU => x.checked_rem(y)?,
        op::And => x & y,
        op::Or => x | y,
        op::Xor => x ^ y,
        op::Shl | op::Shr | op::Sar if y >= width.into() => 0,
        op::Shl => x << y,
        op::Shr => x >> y,
        op::Sar => (signed_x >> y) as u128,
        op::Rotl => {
            let count = (y % u128::from(width)) as u32;
            x << count | x.unbounded_shr(width - count)
        }
        op::Neg => x.wrapping_neg(),
        op::Not => !x,
        op::Clz => (x.leading_zeros() - (128 - width)).into(),
        op::Ctz => x.trailing_zeros().min(width).into(),
        op::Popcount => x.count_ones().into(),
        op::Bswap => x.swap_bytes() >> (128 - width),
        op::AddOverflows => overflows(signed_x.checked_add(signed_y)),
        op::SubOverflows => overflows(signed_x.checked_sub(signed_y)),
        op::MulOverflows => overflows(signed_x.checked_mul(signed_y)),
        op::MulOverflowsU => x.checked_mul(y).is_none_or(|product| product.unbounded_shr(width) != 0).into(),
        op::Cmp => {
            let cond = field::Cmp::cond(aux);
            cond.accepts(if cond.is_signed() { signed_x.cmp(&signed_y) } else { x.cmp(&y) }).into()
        }
        op::Trunc | op::Zext => x,
        op::Sext => signed_x as u128,
        op::Concat => x | y << width,
        _ => return None,
    })
}
