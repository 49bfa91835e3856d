//! Widens integers of odd widths, and arithmetic on `i1`, to the next width that the target has.
//!
//! The added bits hold anything, so an op that would see them extends its operands first.
//!
//! ```text
//! DivU <i24> (Add <i24> a b) c    =>    DivU <i32> (And (Add <i32> a b) 0xffffff) (And c 0xffffff)
//! ```

use smallvec::smallvec;
use weir_ir::{Builder, Cond, Facts, Function, Op, Result, Target, Type, Value, ValueData, op};

use super::{
    bits::{Fold, Span, gather},
    boundary::convert_signatures,
    parts::{Access, Layout, Parts, Scheme, replace_by_parts},
};

pub fn widen_integers(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let scheme = Widen::new(f.target);
    let parts = |ty| Some(scheme.layout(ty).to_vec());
    convert_signatures(f, |f, signature| super::classify_each(f.target, signature, |ty| scheme.is_illegal(ty), parts))?;
    replace_by_parts(f, &scheme)
}

/// The type in which a value of `ty` is kept. It may be too wide for the target, but then it can be halved.
pub(super) fn widened(target: &Target, ty: Type) -> Type {
    if !ty.is_int() || ty == Type::BOOL {
        return ty;
    }
    let known = target.int_widths.iter().copied().find(|&bits| bits >= ty.bits());
    Type::int(known.unwrap_or(ty.bits().next_power_of_two()))
}

struct Widen {
    target: &'static Target,
    /// Bit `n - 1` says that the width `n` needs no widening.
    regular: u128,
}

impl Widen {
    fn new(target: &'static Target) -> Self {
        let widths = (0..=Type::MAX_WHOLE_BITS.ilog2()).map(|log| 1 << log);
        let widths = widths.filter(|&bits| widened(target, Type::int(bits)).bits() == bits);
        Self { target, regular: widths.fold(0, |set, bits| set | 1 << (bits - 1)) }
    }

    /// A value of type `ty`, which is kept in `part`, as type `to`.
    fn extend(&self, b: &mut Builder, part: Value, ty: Type, extension: Extension, to: Type) -> Value {
        let unused = i64::from(b.f[part].ty.bits() - ty.bits());
        let part = match extension {
            _ if unused == 0 || to.bits() <= ty.bits() => part,
            Extension::Any => part,
            Extension::Zero => b.low_bits(part, ty.bits()),
            Extension::Sign => {
                let raised = b.calc_const(op::Shl, part, unused);
                b.calc_const(op::Sar, raised, unused)
            }
        };
        b.fit(extension.op(), part, to)
    }

    /// The loads or stores that cover exactly the bytes of `ty`.
    fn pieces(&self, ty: Type) -> impl Iterator<Item = (Type, u32)> {
        let sizes = (0..=ty.bytes().ilog2()).rev().map(|log| 1 << log).filter(move |size| ty.bytes() & size != 0);
        sizes.map(move |size| (Type::int(8 * size), ty.bytes() & !(2 * size - 1)))
    }
}

impl Scheme for Widen {
    const JOIN: Option<Op> = Some(op::Trunc);

    fn is_illegal(&self, ty: Type) -> bool {
        ty.is_int() && self.regular.checked_shr(ty.bits() - 1).is_some_and(|set| set & 1 == 0)
    }

    fn layout(&self, ty: Type) -> Layout {
        smallvec![(widened(self.target, ty), 0)]
    }

    fn also_changes(&self, f: &Function, value: Value) -> bool {
        !matches!(f[value].op, op::And | op::Or | op::Xor | op::Not) && operand_type(f, value) == Some(Type::BOOL)
    }

    fn expand(&self, b: &mut Builder, value: Value, operands: &[Parts]) -> Option<Parts> {
        let data = b.f[value];
        let to = widened(self.target, data.ty);
        let operand = |b: &mut Builder, index: usize, extension: Extension, to: Type| {
            self.extend(b, operands[index][0], b.f[b.f.arg(value, index)].ty, extension, to)
        };
        let result = match data.op {
            op::Zext => operand(b, 0, Extension::Zero, to),
            op::Sext => operand(b, 0, Extension::Sign, to),
            op::Trunc => operand(b, 0, Extension::Any, to),
            op::Bitcast if b.f[b.f.arg(value, 0)].ty == data.ty => operands[0][0],
            op::Concat => {
                let (low, high) = (operand(b, 0, Extension::Zero, to), operand(b, 1, Extension::Any, to));
                let high = b.calc_const(op::Shl, high, b.f[b.f.arg(value, 0)].ty.bits().into());
                b.calc(op::Or, low, high)
            }
            _ => {
                let narrow = operand_type(b.f, value)?;
                let wide = widened(self.target, Type::int(narrow.bits().max(2)));
                let operand = |b: &mut Builder, index, extension| operand(b, index, extension, wide);
                let result = promote(b, value, narrow, wide, operand)?;
                if to.is_int() { b.fit(op::Zext, result, to) } else { result }
            }
        };
        Some(smallvec![result])
    }

    fn load(&self, b: &mut Builder, access: &Access, ty: Type) -> Parts {
        let pieces: Vec<_> = self.pieces(ty).map(|(ty, at)| (access.load(b, ty, at), Span::of(ty, at))).collect();
        smallvec![gather(b, &pieces, widened(self.target, ty), Span::of(ty, 0))]
    }

    fn store(&self, b: &mut Builder, access: &Access, ty: Type, parts: &[Value]) {
        let whole = if ty.bits().is_multiple_of(8) { parts[0] } else { b.low_bits(parts[0], ty.bits()) };
        for (piece, offset) in self.pieces(ty) {
            let piece = gather(b, &[(whole, Span::of(ty, 0))], piece, Span::of(piece, offset));
            access.store(b, offset, piece);
        }
    }
}

/// What the added bits of an operand must hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extension {
    Any,
    Zero,
    Sign,
}

impl Extension {
    pub fn op(self) -> Op {
        if self == Self::Sign { op::Sext } else { op::Zext }
    }
}

/// The type on which an arithmetic op, a test or a conversion with floats does its integer work.
#[inline]
pub(super) fn operand_type(f: &Function, value: Value) -> Option<Type> {
    match f[value].op {
        op::Add | op::Sub | op::Mul | op::MulHi | op::MulHiU | op::Div | op::DivU | op::Rem | op::RemU => {
            Some(f[value].ty)
        }
        op::And | op::Or | op::Xor | op::Shl | op::Shr | op::Sar | op::Rotl | op::Neg | op::Not => Some(f[value].ty),
        op::Clz | op::Ctz | op::Popcount | op::Bswap | op::FToInt | op::FToIntU => Some(f[value].ty),
        op::AddOverflows | op::SubOverflows | op::MulOverflows | op::MulOverflowsU => Some(f[f.arg(value, 0)].ty),
        op::Cmp | op::IntToF | op::IntToFU => Some(f[f.arg(value, 0)].ty),
        _ => None,
    }
}

/// Does the work of `value` on `wide` in place of `narrow`. `operand` supplies its integer operands as `wide`.
pub(super) fn promote(
    b: &mut Builder,
    value: Value,
    narrow: Type,
    wide: Type,
    operand: impl Fn(&mut Builder, usize, Extension) -> Value,
) -> Option<Value> {
    use Extension::*;
    let ValueData { op, ty, aux, .. } = b.f[value];
    let (bits, added) = (i64::from(narrow.bits()), i64::from(wide.bits() - narrow.bits()));
    let binary = |b: &mut Builder, op, left, right| {
        let (left, right) = (operand(b, 0, left), operand(b, 1, right));
        b.calc(op, left, right)
    };
    let unary = |b: &mut Builder, op, ty, extension| {
        let operand = operand(b, 0, extension);
        b.op(op, ty, &[operand])
    };
    // With an operand moved to the top, the wide op overflows exactly when the narrow one does.
    let raised = |b: &mut Builder, index| {
        let operand = operand(b, index, Any);
        b.calc_const(op::Shl, operand, added)
    };
    Some(match op {
        op::Add | op::Sub | op::Mul | op::And | op::Or | op::Xor => binary(b, op, Any, Any),
        op::Div | op::Rem => binary(b, op, Sign, Sign),
        op::DivU | op::RemU | op::Shr => binary(b, op, Zero, Zero),
        op::Shl => binary(b, op, Any, Zero),
        op::Sar => binary(b, op, Sign, Zero),
        op::Neg | op::Not => unary(b, op, wide, Any),
        op::Popcount => unary(b, op, wide, Zero),
        op::Clz => {
            let zeros = unary(b, op, wide, Zero);
            b.calc_const(op::Sub, zeros, added)
        }
        op::Ctz => {
            let (operand, stop) = (operand(b, 0, Any), b.wide_constant(wide, 1 << bits));
            let stopped = b.calc(op::Or, operand, stop);
            b.op(op, wide, &[stopped])
        }
        op::Bswap => {
            let swapped = unary(b, op, wide, Any);
            b.calc_const(op::Shr, swapped, added)
        }
        op::Rotl => {
            let (operand, count, width) = (operand(b, 0, Zero), operand(b, 1, Zero), b.constant(wide, bits));
            let count = match b.f.constant(count) {
                Some(count @ 0..) => b.constant(wide, count % bits),
                _ if narrow.bits().is_power_of_two() => b.calc_const(op::And, count, bits - 1),
                _ => b.calc(op::RemU, count, width),
            };
            let rest = b.calc(op::Sub, width, count);
            let (high, low) = (b.calc(op::Shl, operand, count), b.calc(op::Shr, operand, rest));
            b.calc(op::Or, high, low)
        }
        op::MulHi | op::MulHiU | op::MulOverflows | op::MulOverflowsU => {
            let extension = if matches!(op, op::MulHi | op::MulOverflows) { Sign } else { Zero };
            let args = [raised(b, 0), operand(b, 1, extension)];
            b.op(op, if matches!(op, op::MulHi | op::MulHiU) { wide } else { ty }, &args)
        }
        op::AddOverflows | op::SubOverflows => {
            let args = [raised(b, 0), raised(b, 1)];
            b.op(op, ty, &args)
        }
        op::Cmp => {
            let cond = Cond::from_aux(aux);
            let extension = if cond.is_signed() { Sign } else { Zero };
            let (left, right) = (operand(b, 0, extension), operand(b, 1, extension));
            b.cmp(cond, left, right)
        }
        // The wide type holds every narrow unsigned number as a signed one.
        op::FToInt | op::FToIntU => b.op(op::FToInt, wide, &[b.f.arg(value, 0)]),
        op::IntToF => unary(b, op::IntToF, ty, Sign),
        op::IntToFU => unary(b, op::IntToF, ty, Zero),
        _ => return None,
    })
}
