//! The ops whose result depends only on their operands.

use super::{
    Cond, Flags, Function, Result, Rmw, Stop, Type, Value, ValueData,
    datum::{Datum, GARBAGE, Scalar, low_bits},
    floats, op, undefined, vectors,
};

/// What `value` computes from `args`. It must be a `Const`, or a generic op that needs no memory and no frame.
pub fn evaluate(f: &Function, value: Value, args: &[Datum]) -> Result<Datum, Stop> {
    let data = &f[value];
    let ty = data.ty;
    if data.op.is_vector() || data.op == op::Bitcast && (ty.is_vector() || f[f.arg(value, 0)].ty.is_vector()) {
        return Ok(vectors::evaluate(f, value, args));
    }
    Ok(match (data.op, args) {
        (op::Const, _) => Datum::new(ty, data.aux as u128),
        (op::Copy | op::Expect, [arg]) => arg.clone(),
        (op::NonNull, [arg]) => arg.map(f, ty, &|_, it| Scalar { is_poison: it.is_poison || it.bits == 0, ..it }),
        (op::Make, _) => Datum::Aggregate(args.to_vec()),
        (op::Field, [whole]) => whole.fields()[data.aux as usize].clone(),
        (op::Freeze, [arg]) => arg.map(f, ty, &|ty, it| if it.is_poison { Scalar::arbitrary(ty) } else { it }),
        (op::Select, [condition, yes, no]) => {
            let condition = condition.scalar();
            let chosen = if condition.bits == 1 { yes } else { no };
            chosen.map(f, ty, &|ty, it| tainted(ty, it, &[condition], false))
        }
        (op::Lookup, [index, entries @ ..]) => match entries.get(index.scalar().bits as usize) {
            Some(entry) => entry.map(f, ty, &|ty, it| tainted(ty, it, &[index.scalar()], false)),
            None => Scalar { is_poison: true, ..Scalar::arbitrary(ty) }.into(),
        },
        // The optimizer may give any answer that is true; these are the ones that always are.
        (op::IsConstant, _) => Scalar { bits: 0, ..Scalar::arbitrary(ty) }.into(),
        (op::ObjectSize | op::DynamicObjectSize, _) => {
            Scalar { bits: if data.aux == 0 { low_bits(ty.bits()) } else { 0 }, ..Scalar::arbitrary(ty) }.into()
        }
        (_, [first, rest @ ..]) => {
            let second = rest.first().map_or(Scalar::default(), Datum::scalar);
            compute(data, f[f.arg(value, 0)].ty, first.scalar(), second)
                .unwrap_or_else(|| Err(Stop::Unsupported(f.row(value).name.into())))?
                .into()
        }
        _ => return Err(Stop::Unsupported(f.row(value).name.into())),
    })
}

/// A result that every bit of `operands` may sway.
pub(super) fn tainted(ty: Type, result: Scalar, operands: &[Scalar], is_poison: bool) -> Scalar {
    let is_poison = is_poison || result.is_poison || operands.iter().any(|it| it.is_poison);
    let unspecified = if operands.iter().any(|it| it.unspecified != 0) { u128::MAX } else { result.unspecified };
    Scalar { bits: result.bits, unspecified, is_poison }.truncated(ty.bits())
}

pub(super) fn signed(ty: Type, bits: u128) -> i128 {
    let unused = 128 - ty.bits();
    (bits as i128) << unused >> unused
}

/// An op on one or two scalars of type `from`. There is nothing for other ops.
pub(super) fn compute(data: &ValueData, from: Type, a: Scalar, b: Scalar) -> Option<Result<Scalar, Stop>> {
    if matches!(data.op, op::Div | op::DivU | op::Rem | op::RemU) {
        return Some(divide(data, a, b));
    }
    let result = bitwise(data, from, a, b).or_else(|| floats::compute(data, from, a, b)).or_else(|| {
        let (bits, is_poison) = integer(data, from, a.bits, b.bits)?;
        let mut result = tainted(data.ty, Scalar::new(data.ty, bits), &[a, b], is_poison);
        if matches!(data.op, op::Add | op::Sub | op::Mul | op::Neg | op::PtrAdd) {
            // Carries go only upwards.
            result.unspecified &= !low_bits((a.unspecified | b.unspecified).trailing_zeros());
        }
        Some(result)
    });
    result.map(|result| Ok(result.truncated(data.ty.bits())))
}

/// The ops that keep track of each unspecified bit.
fn bitwise(data: &ValueData, from: Type, a: Scalar, b: Scalar) -> Option<Scalar> {
    let (width, flags, either) = (from.bits(), data.flags, a.join(b));
    let count = (b.bits % u128::from(width.max(1))) as u32;
    let shifted = |result: Scalar, breaks_promise: bool| {
        let is_oversized = b.bits >= width.into();
        let result = if is_oversized { Scalar { bits: GARBAGE, ..result } } else { result };
        tainted(from, result, &[b], is_oversized || breaks_promise)
    };
    let is_inexact = flags.contains(Flags::EXACT) && a.bits & low_bits(count) != 0;
    let may_be_one = |it: Scalar| it.bits | it.unspecified;
    let may_be_zero = |it: Scalar| !it.bits | it.unspecified;
    Some(match data.op {
        op::And => {
            Scalar { bits: a.bits & b.bits, unspecified: either.unspecified & may_be_one(a) & may_be_one(b), ..either }
        }
        op::Or => Scalar { unspecified: either.unspecified & may_be_zero(a) & may_be_zero(b), ..either },
        op::Xor => Scalar { bits: a.bits ^ b.bits, ..either },
        op::Not => Scalar { bits: !a.bits, ..a },
        op::Shl => {
            let result = a.map(|bits| bits << count).truncated(width);
            let loses_sign = signed(from, result.bits) >> count != signed(from, a.bits);
            shifted(result, breaks(flags, loses_sign, result.bits >> count != a.bits))
        }
        op::Shr => shifted(a.map(|bits| bits >> count), is_inexact),
        op::Sar => shifted(a.map(|bits| (signed(from, bits) >> count) as u128), is_inexact),
        op::ShlFull | op::ShrFull | op::SarFull => {
            let count = b.bits.min(width.into()) as u32;
            let shift = |bits: u128| match data.op {
                op::ShlFull => bits.unbounded_shl(count),
                op::ShrFull => bits.unbounded_shr(count),
                _ => signed(from, bits).unbounded_shr(count) as u128,
            };
            tainted(from, a.map(shift), &[b], false)
        }
        op::Rotl => {
            tainted(from, a.map(|bits| bits << count | bits.checked_shr(width - count).unwrap_or(0)), &[b], false)
        }
        op::Bswap => a.map(|bits| bits.swap_bytes() >> (128 - width)),
        op::Trunc => {
            let kept = a.bits & low_bits(data.ty.bits());
            let is_broken = breaks(flags, signed(data.ty, kept) != signed(from, a.bits), kept != a.bits);
            Scalar { is_poison: a.is_poison || is_broken, ..a }
        }
        op::Zext | op::Bitcast | op::RefCast => a,
        op::Sext => a.map(|bits| signed(from, bits) as u128),
        op::Concat => a.join(b.map(|bits| bits << width)),
        op::FNeg => Scalar { bits: a.bits ^ 1 << (width - 1), ..a },
        op::FAbs => a.truncated(width - 1),
        _ => return None,
    })
}

fn breaks(flags: Flags, overflows_signed: bool, overflows_unsigned: bool) -> bool {
    flags.contains(Flags::NSW) && overflows_signed || flags.contains(Flags::NUW) && overflows_unsigned
}

/// The bits of the result, and whether it is poison.
fn integer(data: &ValueData, from: Type, a: u128, b: u128) -> Option<(u128, bool)> {
    let (width, sa, sb) = (from.bits(), signed(from, a), signed(from, b));
    let overflows = |exact: Option<i128>| exact.is_none_or(|exact| signed(from, exact as u128) != exact);
    let carries = |exact: Option<u128>| exact.is_none_or(|exact| exact > low_bits(width));
    let checked = |bits, as_signed, as_unsigned| (bits, breaks(data.flags, overflows(as_signed), carries(as_unsigned)));
    let high = || {
        let (low, high) = a.carrying_mul(b, 0);
        low.checked_shr(width).unwrap_or(0) | high << (128 - width)
    };
    let bits = match data.op {
        op::Add => return Some(checked(a.wrapping_add(b), sa.checked_add(sb), a.checked_add(b))),
        op::Sub => return Some(checked(a.wrapping_sub(b), sa.checked_sub(sb), a.checked_sub(b))),
        op::Mul => return Some(checked(a.wrapping_mul(b), sa.checked_mul(sb), a.checked_mul(b))),
        op::Neg => return Some(checked(a.wrapping_neg(), sa.checked_neg(), a.checked_neg())),
        op::PtrAdd => return Some(checked(a.wrapping_add(b), Some(0), a.checked_add(b))),
        op::MulHiU => high(),
        op::MulHi => high().wrapping_sub(if sa < 0 { b } else { 0 }).wrapping_sub(if sb < 0 { a } else { 0 }),
        op::Clz => (a.leading_zeros() - (128 - width)).into(),
        op::Ctz => a.trailing_zeros().min(width).into(),
        op::Popcount => a.count_ones().into(),
        op::AddOverflows => overflows(sa.checked_add(sb)).into(),
        op::SubOverflows => overflows(sa.checked_sub(sb)).into(),
        op::MulOverflows => overflows(sa.checked_mul(sb)).into(),
        op::MulOverflowsU => carries(a.checked_mul(b)).into(),
        op::IsInBounds => (a < b).into(),
        op::IsSliceInBounds => (a <= b).into(),
        op::Cmp => {
            let cond = Cond::from_aux(data.aux);
            cond.accepts(if cond.is_signed() { sa.cmp(&sb) } else { a.cmp(&b) }).into()
        }
        _ => return None,
    };
    Some((bits, false))
}

fn divide(data: &ValueData, a: Scalar, b: Scalar) -> Result<Scalar, Stop> {
    let (ty, is_signed) = (data.ty, matches!(data.op, op::Div | op::Rem));
    let (sa, sb) = (signed(ty, a.bits), signed(ty, b.bits));
    if b.is_poison || b.bits == 0 {
        return undefined("a division by zero or by poison");
    } else if is_signed && sb == -1 && (a.is_poison || a.bits == 1 << (ty.bits() - 1)) {
        return undefined("a signed division overflows");
    }
    let (quotient, rest) =
        if is_signed { ((sa / sb) as u128, (sa % sb) as u128) } else { (a.bits / b.bits, a.bits % b.bits) };
    let (bits, is_inexact) = if matches!(data.op, op::Div | op::DivU) { (quotient, rest != 0) } else { (rest, false) };
    Ok(tainted(ty, Scalar::new(ty, bits), &[a, b], is_inexact && data.flags.contains(Flags::EXACT)))
}

/// The value that `AtomicRmw` stores.
pub(super) fn modify(rmw: Rmw, ty: Type, old: Scalar, operand: Scalar) -> Result<Scalar, Stop> {
    let apply = |op, cond: Cond, a| {
        let data = ValueData::new(op, if op == op::Cmp { Type::BOOL } else { ty }).with_aux(cond as i64);
        compute(&data, ty, a, if op == op::Not { Scalar::default() } else { operand }).unwrap_or(Ok(a))
    };
    let binary = |op| apply(op, Cond::Eq, old);
    let keep_if =
        |cond| apply(op::Cmp, cond, old).map(|it| tainted(ty, if it.bits == 1 { old } else { operand }, &[it], false));
    match rmw {
        Rmw::Swap => Ok(operand),
        Rmw::Add => binary(op::Add),
        Rmw::Sub => binary(op::Sub),
        Rmw::And => binary(op::And),
        Rmw::Nand => apply(op::Not, Cond::Eq, binary(op::And)?),
        Rmw::Or => binary(op::Or),
        Rmw::Xor => binary(op::Xor),
        Rmw::Max => keep_if(Cond::Gt),
        Rmw::Min => keep_if(Cond::Lt),
        Rmw::Maxu => keep_if(Cond::Gtu),
        Rmw::Minu => keep_if(Cond::Ltu),
    }
}
