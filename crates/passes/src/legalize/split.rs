//! Splits integers that are wider than the target's into halves, as often as it takes.
//!
//! First, the ops that have no simple form on halves become library calls or formulas at their own width.
//!
//! ```text
//! Add <i128> a b    =>    low = Add a.low b.low;  high = Add (Add a.high b.high) (Zext (Cmp [ltu] low a.low))
//! ```

use smallvec::smallvec;
use weir_ir::{Builder, Cond, Facts, Function, Op, Result, Target, Type, Value, ValueData, op};

use super::{
    bits::Fold,
    boundary::convert_signatures,
    expand::expand_all,
    formulas::{formula, library_call},
    parts::{Layout, Parts, Scheme, replace_by_parts},
    refusal,
    widen::operand_type,
};

pub fn split_integers(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    super::limbs::cut_again(f, facts)?;
    let target = f.target;
    let is_wide = |ty| is_wide(target, ty);
    let has_wide = f.has_type(is_wide);
    if has_wide {
        super::wide_atomics::expand_wide_atomics(f)?;
        expand_all(f, needs_formula, |b, value| {
            let replacement = match b.f[value].op {
                op::Bitcast => Some(through_memory(b, value)),
                _ => library_call(b, value).or_else(|| formula(b, value)),
            };
            replacement.ok_or_else(|| refusal(b.f, value))
        })?;
    }
    convert_signatures(f, |_, signature| {
        super::classify_each(target, signature, is_wide, |ty| Some(words(target, ty).collect()))
    })?;
    let mut bits = Type::MAX_WHOLE_BITS;
    while has_wide && is_wide(Type::int(bits)) {
        // Halving a product makes high products of the halves, which may be wide in turn.
        if bits < Type::MAX_WHOLE_BITS {
            expand_all(f, needs_formula, |b, value| formula(b, value).ok_or_else(|| refusal(b.f, value)))?;
        }
        replace_by_parts(f, &Halves { half: Type::int(bits / 2), big_endian: target.big_endian })?;
        bits /= 2;
    }
    Ok(())
}

pub(super) fn widest(target: &Target) -> Type {
    target.int_widths.last().map_or(target.word(), |&bits| Type::int(bits))
}

#[inline]
pub(super) fn is_wide(target: &Target, ty: Type) -> bool {
    ty.is_int() && ty.bits() > widest(target).bits()
}

/// The parts in which a scalar is passed, in memory order.
pub(super) fn words(target: &Target, ty: Type) -> impl Iterator<Item = (Type, u32)> + use<> {
    let part = if is_wide(target, ty) { widest(target) } else { ty };
    (0..ty.bytes() / part.bytes()).map(move |index| (part, index * part.bytes()))
}

fn needs_formula(f: &Function, value: Value) -> bool {
    match f[value].op {
        op::Add | op::Sub | op::Mul | op::And | op::Or | op::Xor | op::Shl | op::Shr | op::Sar | op::Not => false,
        op::Clz | op::Ctz | op::Popcount | op::Bswap | op::Cmp => false,
        op::Bitcast => is_wide(f.target, f[value].ty) != is_wide(f.target, f[f.arg(value, 0)].ty),
        _ => operand_type(f, value).is_some_and(|ty| is_wide(f.target, ty)),
    }
}

pub(super) fn through_memory(b: &mut Builder, bitcast: Value) -> Value {
    let (ty, align) = (b.f[bitcast].ty, b.f.target.stack_align);
    let slot = b.f.add_slot(ty.bytes().into(), align);
    let address = b.f.slot_addr(slot, 0);
    b.store(address, 0, b.f.arg(bitcast, 0), align);
    b.load(ty, address, 0, align)
}

/// The low half and the high half.
type Pair = [Value; 2];

struct Halves {
    half: Type,
    big_endian: bool,
}

impl Scheme for Halves {
    const JOIN: Option<Op> = Some(op::Concat);

    fn is_illegal(&self, ty: Type) -> bool {
        ty == Type::int(2 * self.half.bits())
    }

    fn layout(&self, _: Type) -> Layout {
        let low = if self.big_endian { self.half.bytes() } else { 0 };
        smallvec![(self.half, low), (self.half, self.half.bytes() - low)]
    }

    fn expand(&self, b: &mut Builder, value: Value, operands: &[Parts]) -> Option<Parts> {
        let ValueData { op, ty, aux, .. } = b.f[value];
        let (half, zero) = (self.half, b.constant(self.half, 0));
        let operand = |index: usize| operands.get(index).map_or(&[][..], |parts| parts);
        let pair = match (op, operand(0), operand(1)) {
            (op::Trunc, &[low, _], _) if !self.is_illegal(ty) => return Some(smallvec![b.fit(op::Zext, low, ty)]),
            (op::Cmp, &[a, c], &[x, y]) => return Some(smallvec![compare(b, Cond::from_aux(aux), [a, c], [x, y])]),
            (op::Concat, &[low], &[high]) | (op::Bitcast | op::Trunc | op::Zext | op::Sext, &[low, high], _) => {
                [low, high]
            }
            (op::Zext, &[narrow], _) => [b.fit(op, narrow, half), zero],
            (op::Sext, &[narrow], _) => {
                let low = b.fit(op, narrow, half);
                [low, sign(b, low)]
            }
            (op::Not, &[low, high], _) => [low, high].map(|part| b.op(op, half, &[part])),
            (op::Bswap, &[low, high], _) => [high, low].map(|part| b.op(op, half, &[part])),
            (op::Popcount, &[low, high], _) => {
                let [low, high] = [low, high].map(|part| b.op(op, half, &[part]));
                [b.calc(op::Add, low, high), zero]
            }
            (op::Clz, &[second, first], _) | (op::Ctz, &[first, second], _) => {
                let [near, far] = [first, second].map(|part| b.op(op, half, &[part]));
                let (far, is_empty) = (b.calc_const(op::Add, far, half.bits().into()), b.cmp(Cond::Eq, first, zero));
                [b.select(is_empty, far, near), zero]
            }
            (op::Shl | op::Shr | op::Sar, &[low, high], &[count, _]) => shift(b, op, [low, high], count),
            (_, &[a, c], &[x, y]) => arithmetic(b, op, [a, c], [x, y])?,
            _ => return None,
        };
        Some(pair.into())
    }
}

fn arithmetic(b: &mut Builder, op: Op, x: Pair, y: Pair) -> Option<Pair> {
    Some(match op {
        op::And | op::Or | op::Xor => [0, 1].map(|half| b.calc(op, x[half], y[half])),
        op::Add | op::Sub => {
            let [low, high] = [0, 1].map(|half| b.calc(op, x[half], y[half]));
            let is_zero = |half: Value| b.f.constant(half) == Some(0);
            if is_zero(y[0]) || op == op::Add && is_zero(x[0]) {
                return Some([low, high]);
            }
            let carry = if op == op::Add { b.cmp(Cond::Ltu, low, y[0]) } else { b.cmp(Cond::Ltu, x[0], y[0]) };
            let carry = b.resize(op::Zext, carry, b.f[high].ty);
            [low, b.calc(op, high, carry)]
        }
        op::Mul
            if is_sign_extended(b.f, x)
                && is_sign_extended(b.f, y)
                && [x, y].iter().any(|pair| b.f.constant(pair[1]) != Some(0)) =>
        {
            [op::Mul, op::MulHi].map(|op| b.calc(op, x[0], y[0]))
        }
        op::Mul => {
            let [low, carry] = [op::Mul, op::MulHiU].map(|op| b.calc(op, x[0], y[0]));
            let crossed = [b.calc(op, x[0], y[1]), b.calc(op, x[1], y[0])];
            [low, crossed.into_iter().fold(carry, |sum, product| b.calc(op::Add, sum, product))]
        }
        _ => return None,
    })
}

fn sign(b: &mut Builder, half: Value) -> Value {
    b.calc_const(op::Sar, half, i64::from(b.f[half].ty.bits()) - 1)
}

fn is_sign_extended(f: &Function, [low, high]: Pair) -> bool {
    match (f.constant(low), f.constant(high), f.args(high)) {
        (Some(low), Some(high), _) => high == low >> 63,
        (_, _, &[shifted, count]) => {
            f[high].op == op::Sar && shifted == low && f.constant(count) == Some(i64::from(f[low].ty.bits()) - 1)
        }
        _ => false,
    }
}

fn shift(b: &mut Builder, op: Op, [low, high]: Pair, count: Value) -> Pair {
    let ty = b.f[low].ty;
    let bits = i64::from(ty.bits());
    // Bits leave `source` and enter `sink`.
    let (source, sink, forward, backward) =
        if op == op::Shl { (low, high, op, op::Shr) } else { (high, low, op::Shr, op::Shl) };
    let (within, beyond) = (b.calc_const(op::And, count, bits - 1), b.calc_const(op::And, count, bits));
    let shifted = b.calc(op, source, within);
    let near = |b: &mut Builder| {
        let crossing = match b.f.constant(within) {
            Some(0) => b.constant(ty, 0),
            Some(within) => b.calc_const(backward, source, bits - within),
            // In two steps, since the count may be 0.
            None => {
                let (once, rest) = (b.calc_const(backward, source, 1), b.calc_const(op::Xor, within, bits - 1));
                b.calc(backward, once, rest)
            }
        };
        let kept = b.calc(forward, sink, within);
        [shifted, b.calc(op::Or, kept, crossing)]
    };
    let far = |b: &mut Builder| [if op == op::Sar { sign(b, source) } else { b.constant(ty, 0) }, shifted];
    let [source, sink] = match b.f.constant(beyond) {
        Some(0) => near(b),
        Some(_) => far(b),
        None => {
            let (near, far, is_far) = (near(b), far(b), b.cmp_const(Cond::Ne, beyond, 0));
            [0, 1].map(|half| b.select(is_far, far[half], near[half]))
        }
    };
    if op == op::Shl { [source, sink] } else { [sink, source] }
}

fn compare(b: &mut Builder, cond: Cond, x: Pair, y: Pair) -> Value {
    let (strict, unsigned) = match cond {
        Cond::Eq | Cond::Ne => {
            let [low, high] = [0, 1].map(|half| b.calc(op::Xor, x[half], y[half]));
            let difference = b.calc(op::Or, low, high);
            return b.cmp_const(cond, difference, 0);
        }
        Cond::Lt | Cond::Ltu => (cond, Cond::Ltu),
        Cond::Gt | Cond::Gtu => (cond, Cond::Gtu),
        Cond::Le => (Cond::Lt, Cond::Leu),
        Cond::Ge => (Cond::Gt, Cond::Geu),
        Cond::Leu => (Cond::Ltu, cond),
        Cond::Geu => (Cond::Gtu, cond),
    };
    // At these bounds the low halves cannot change the outcome.
    if matches!((unsigned, b.f.constant(y[0])), (Cond::Ltu | Cond::Geu, Some(0)) | (Cond::Gtu | Cond::Leu, Some(-1))) {
        return b.cmp(cond, x[1], y[1]);
    }
    let (by_low, is_tie) = (b.cmp(unsigned, x[0], y[0]), b.cmp(Cond::Eq, x[1], y[1]));
    let (by_low, by_high) = (b.binary(op::And, is_tie, by_low), b.cmp(strict, x[1], y[1]));
    b.binary(op::Or, by_high, by_low)
}
