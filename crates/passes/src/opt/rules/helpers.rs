//! Small helpers that the rules share.

use weir_ir::{rewrite::Rewriter, *};

use crate::analysis::known_bits::{known_bits, mask, same_in_bits};

/// How deep a helper looks into an expression.
const MAX_DEPTH: u32 = 3;

pub fn once(cx: &Rewriter, value: Value) -> bool {
    cx.uses(value) == 1
}

pub fn is_const(cx: &Rewriter, value: Value) -> bool {
    cx.op(value) == op::Const
}

pub fn is_non_negative(cx: &Rewriter, value: Value) -> bool {
    known_bits(cx.f, value).is_non_negative()
}

pub fn width(ty: Type) -> i64 {
    ty.bits().into()
}

pub fn signed_min(ty: Type) -> i64 {
    -1 << (ty.bits() - 1)
}

pub fn log2(number: u64) -> Option<u32> {
    number.is_power_of_two().then(|| number.trailing_zeros())
}

/// The sum of two constants of type `ty`, unless it overflows as a signed number.
pub fn signed_sum(ty: Type, a: i64, b: i64) -> Option<i64> {
    ty.sext(a).checked_add(ty.sext(b)).filter(|&sum| ty.sext(sum) == sum)
}

/// The sum of two offsets, if it is small enough for every target's addresses and relocations.
pub fn offset_sum(a: i64, b: i64) -> Option<i64> {
    a.checked_add(b).filter(|sum| sum.unsigned_abs() < 1 << 30)
}

pub fn unsigned(cond: Cond) -> Cond {
    match cond {
        Cond::Lt => Cond::Ltu,
        Cond::Le => Cond::Leu,
        Cond::Gt => Cond::Gtu,
        Cond::Ge => Cond::Geu,
        _ => cond,
    }
}

/// An integer, pointer or float of whole bytes that a `Const` holds in full.
pub fn is_scalar(ty: Type) -> bool {
    (ty.is_word() || ty.is_float()) && ty.bits() <= 64 && ty.bits().is_multiple_of(8)
}

/// Whether the target computes with integers of this very type.
pub fn is_register(cx: &Rewriter, ty: Type) -> bool {
    cx.f.target.int_widths.contains(&ty.bits())
}

pub fn register_type(cx: &Rewriter, bits: i64) -> Option<Type> {
    Some(Type::int(bits as u32)).filter(|&ty| is_register(cx, ty))
}

pub fn widest_register(cx: &Rewriter) -> Type {
    Type::int(cx.f.target.int_widths.last().map_or(8, |&bits| bits.min(64)))
}

pub fn fits_register(cx: &Rewriter, ty: Type) -> bool {
    ty.bits() <= widest_register(cx).bits()
}

pub fn is_address_wide(cx: &Rewriter, ty: Type) -> bool {
    ty.bits() == cx.f.target.pointer.bits()
}

pub fn resize(cx: &mut Rewriter, extend: Op, value: Value, ty: Type) -> Value {
    cx.builder().resize(extend, value, ty)
}

/// The root's promise of no signed overflow, if it `still_holds`.
pub fn nsw_if(cx: &Rewriter, still_holds: bool) -> Flags {
    if still_holds { cx.flags(cx.root()) & Flags::NSW } else { Flags::empty() }
}

/// What still holds when the root's `+ d` and the `+ c` of `inner` become one addition.
pub fn promises_of_sum(cx: &Rewriter, inner: Value, ty: Type, c: i64, d: i64) -> Flags {
    (nsw_if(cx, signed_sum(ty, c, d).is_some()) | cx.flags(cx.root()) & Flags::NUW) & cx.flags(inner)
}

/// Makes the root, a terminator, jump to its successor `succ`.
pub fn jump_to(cx: &mut Rewriter, succ: usize) -> Value {
    cx.f.keep_only_succ(cx.f[cx.root()].block(), succ);
    cx.root()
}

/// The successor that the root, a `Switch`, takes for `constant`.
pub fn case_of(cx: &Rewriter, constant: Value) -> usize {
    cx.f.args(cx.root())[1..].iter().position(|&case| case == constant).map_or(0, |index| index + 1)
}

/// A form of the truth value `value` that is poison only where `condition` is.
pub fn frozen(cx: &mut Rewriter, value: Value, condition: Value) -> Value {
    // What `value` tests, through the steps that add no poison of their own.
    let source = |value| {
        let step = |&value: &Value| match (cx.op(value), cx.f.args(value)) {
            (op::Cmp | op::Add | op::And, &[x, y]) if is_const(cx, y) && cx.flags(value).is_empty() => Some(x),
            (op::Zext | op::Sext | op::Not, &[x]) => Some(x),
            _ => None,
        };
        std::iter::successors(Some(value), step).take(MAX_DEPTH as usize + 1).last()
    };
    if source(value) == source(condition) { value } else { cx.builder().op(op::Freeze, Type::BOOL, &[value]) }
}

/// `value & bits`, if that is `value` itself or a constant.
pub fn masked(cx: &mut Rewriter, value: Value, bits: i64) -> Option<Value> {
    let (known, ty) = (known_bits(cx.f, value), cx.ty(value));
    if known.are_zeros(!bits) {
        return Some(value);
    }
    known.are_zeros(bits & !known.min() as i64).then(|| cx.f.make_const(ty, bits & known.min() as i64))
}

/// Whether computing `value` at the narrower type `ty` would get rid of an extension.
pub fn narrows(cx: &Rewriter, value: Value, ty: Type) -> bool {
    fn search(cx: &Rewriter, value: Value, ty: Type, depth: u32) -> bool {
        let operands = match (cx.op(value), cx.f.args(value)) {
            (op::Zext | op::Sext, &[source]) => return cx.ty(source).bits() >= ty.bits().min(8),
            (op::Add | op::Sub | op::Mul | op::And | op::Or | op::Xor | op::Neg | op::Not, args) => args,
            (op::Shl, args) if cx.f.constant(args[1]).is_some_and(|count| count < width(ty)) => &args[..1],
            (op::Select, args) => &args[1..],
            _ => return false,
        };
        depth > 0 && once(cx, value) && operands.iter().any(|&operand| search(cx, operand, ty, depth - 1))
    }
    is_register(cx, ty) && search(cx, value, ty, MAX_DEPTH)
}

/// Whether `negated` is minus `count`, modulo the root's width, which is a power of two.
pub fn is_negated_count(cx: &Rewriter, negated: Value, count: Value) -> bool {
    let low_bits = width(cx.ty(cx.root())) - 1;
    let strip = |value| {
        let step = |&value: &Value| match (cx.op(value), cx.f.args(value)) {
            (op::Zext | op::Sext, &[source]) if mask(cx.ty(source)) >= low_bits as u64 => Some(source),
            (op::And, _) => same_in_bits(cx.f, value, low_bits),
            _ => None,
        };
        std::iter::successors(Some(value), step).take(MAX_DEPTH as usize).last().unwrap_or(value)
    };
    let negated = strip(negated);
    match (cx.op(negated), cx.f.args(negated)) {
        (op::Neg, &[operand]) => strip(operand) == strip(count),
        (op::Sub, &[whole, operand]) => {
            cx.f.constant(whole).is_some_and(|whole| whole & low_bits == 0) && strip(operand) == strip(count)
        }
        _ => false,
    }
}
