//! Instruction selection: the helpers of the rule files.

#![allow(clippy::wildcard_imports, reason = "the rules name what they like")]

use weir_ir::{op as generic, rewrite::Rewriter, *};

use super::{
    conditions::{bit_test, choose, condition, is_test, zero_test},
    constants::logical_immediate,
    encode::SYMBOL_REACH,
    encoder::{arithmetic_immediate, is_near_offset},
    table::{Cc, Shift, field, op},
};
use crate::lowering::{self, *};
use crate::zero_bits::{self, ZeroBits};

/// How many loads of a `Move` come before their stores, so that both can be paired.
const LOADS_AT_ONCE: usize = 2;

include!(concat!(env!("OUT_DIR"), "/aarch64_rules.rs"));

/// A second operand: how it is shifted or extended, by how much, and the value or its `Imm`.
type Modified = (Shift, i64, Value);

pub fn lower(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    lowering::select(f, facts, select_any)?;
    if facts.options().optimize && !f.attributes.no_optimize {
        extend_at_loads(f, op::SBFX, signed_load);
        rewrite::backward(f, facts, combine);
    }
    Ok(())
}

#[inline]
fn select_any(cx: &mut Rewriter, value: Value) -> bool {
    if is_vector_or_intrinsic(cx.op(value)) { super::vectors::select(cx, value) } else { select(cx, value) }
}

fn signed_load(extension: i64, load: &ValueData) -> Option<(Op, i64)> {
    let (to, bits) = (field::SBFX::size(extension), 8 * field::LDR::size(load.aux));
    let is_whole = load.op == op::LDR && extension == field::SBFX::pack(to, 0, bits) && bits < 8 * to;
    is_whole.then(|| (op::LDR, load.aux & !(0xff << 56) | to.max(field::LDR::to(load.aux)) << 56))
}

/// The low twelve bits of an addend that takes two instructions, but no register.
fn low_addend(addend: i64) -> Option<i64> {
    let magnitude = addend.unsigned_abs();
    (magnitude < 1 << 24 && arithmetic_immediate(magnitude).is_none()).then_some(addend % 0x1000)
}

/// The operands of a commutative op, with the one that `operand` can simplify second.
pub fn commuted(
    cx: &mut Rewriter,
    x: Value,
    y: Value,
    operand: fn(&mut Rewriter, Value) -> Modified,
) -> (Value, Shift, i64, Value) {
    let second = operand(cx, y);
    let first = Some(x).filter(|_| second.2 == y && cx.op(y) != generic::Const).map(|x| operand(cx, x));
    match first.filter(|first| first.2 != x) {
        Some((shift, amount, x)) => (y, shift, amount, x),
        None => (x, second.0, second.1, second.2),
    }
}

pub fn shifted(cx: &Rewriter, value: Value, may_rotate: bool) -> Modified {
    let (bits, plain) = (i64::from(cx.ty(value).bits()), (Shift::Lsl, 0, value));
    let &[x, amount] = cx.f.args(value) else { return plain };
    let Some(amount) = cx.f.constant(amount).filter(|amount| (1..bits).contains(amount)) else { return plain };
    match cx.op(value) {
        _ if !absorbs(cx, value) => plain,
        generic::Shl => (Shift::Lsl, amount, x),
        generic::Shr if bits >= 32 => (Shift::Lsr, amount, x),
        generic::Sar if bits >= 32 => (Shift::Asr, amount, x),
        generic::Rotl if may_rotate => (Shift::Ror, bits - amount, x),
        _ => plain,
    }
}

/// The extension that gives `value`, and what it extends.
fn extension(cx: &Rewriter, value: Value) -> Option<(Shift, Value)> {
    let (is_signed, bits, x) = match (cx.op(value), cx.f.args(value)) {
        (op @ (generic::Zext | generic::Sext), &[x]) => (op == generic::Sext, cx.ty(x).bits().into(), x),
        (generic::And, &[x, mask]) => (false, run(cx.ty(x).zext(cx.f.constant(mask)?)).filter(|it| it.0 == 0)?.1, x),
        _ => return None,
    };
    let first = if is_signed { Shift::Sxtb } else { Shift::Uxtb };
    matches!(bits, 8 | 16 | 32).then(|| (Shift::ALL[first as usize + bits as usize / 16], x))
}

pub fn arithmetic_operand(cx: &mut Rewriter, value: Value) -> Modified {
    if let Some(bits) = cx.f.constant(value).filter(|bits| arithmetic_immediate(bits.unsigned_abs()).is_some()) {
        return (Shift::Lsl, 0, make_imm(cx, bits));
    }
    let (shift, amount, x) = shifted(cx, value, false);
    // A load extends for nothing, and the plain form is quicker.
    let is_worth = |from: Value| amount > 0 || cx.op(from) != generic::Load || cx.ty(from) == cx.ty(x);
    match extension(cx, x).filter(|it| shift == Shift::Lsl && amount <= 4 && absorbs(cx, x) && is_worth(it.1)) {
        Some((extension, x)) => (extension, amount, x),
        None => (shift, amount, x),
    }
}

pub fn logical_operand(cx: &mut Rewriter, value: Value) -> Modified {
    let ty = cx.ty(value);
    let forms = cx.f.constant(value).into_iter().flat_map(|bits| [ty.zext(bits), Type::I32.zext(bits)]);
    let mut forms = forms.take(if ty.bits() < 32 { 2 } else { 1 });
    match forms.find(|&bits| logical_immediate(bits, size(ty) as u32).is_some()) {
        Some(bits) => (Shift::Lsl, 0, make_imm(cx, bits as i64)),
        None => shifted(cx, value, true),
    }
}

/// The value whose low `width` bits `field` has from bit `low` on, with zeros elsewhere.
fn inserted(cx: &Rewriter, field: Value, low: i64, width: i64) -> Option<Value> {
    let operand = |value: Value, op: Op, constant: i64| {
        let fits = || cx.f.constant(cx.f.arg(value, 1)) == Some(cx.ty(value).normalize(constant));
        if op == generic::Shl && constant == 0 {
            Some(value)
        } else {
            (cx.op(value) == op && fits()).then(|| cx.f.arg(value, 0))
        }
    };
    let mask = (u64::MAX >> (64 - width)) as i64;
    let masked_last = operand(field, generic::And, mask << low).and_then(|moved| operand(moved, generic::Shl, low));
    masked_last.or_else(|| {
        let unmoved = operand(field, generic::Shl, low)?;
        let is_extended = cx.op(unmoved) == generic::Zext && i64::from(cx.ty(cx.f.arg(unmoved, 0)).bits()) == width;
        let reaches_top = low + width == i64::from(cx.ty(field).bits());
        let narrow = is_extended.then(|| cx.f.arg(unmoved, 0));
        operand(unmoved, generic::And, mask).or(narrow).or(reaches_top.then_some(unmoved))
    })
}

/// Whether a sum should do the multiplication itself.
fn is_folded_product(cx: &Rewriter, product: Value) -> bool {
    let is_shift = |factor: i64| exponent(factor).or(exponent(factor.wrapping_sub(1))).is_some();
    let is_here = cx.f[product].block() == cx.f[cx.root()].block();
    cx.uses(product) == 1 && is_here && !cx.f.constant(cx.f.arg(product, 1)).is_some_and(is_shift)
}

/// Makes the root the product `mul`, with `addend` added to it or it subtracted from that.
fn product(cx: &mut Rewriter, mul: Value, addend: Option<Value>, is_subtracted: bool) -> Value {
    let (factors, root): ([Value; 2], _) = (cx.operands(mul), cx.root());
    let halves = |kind: Shift, fits: fn(i64) -> bool| {
        let half = |factor: Value| match cx.f.constant(factor) {
            Some(bits) => fits(bits).then_some(factor),
            None => extension(cx, factor).filter(|it| it.0 == kind).map(|it| it.1),
        };
        half(factors[0]).zip(half(factors[1])).filter(|_| cx.ty(mul) == Type::I64)
    };
    let signed = halves(Shift::Sxtw, |bits| i32::try_from(bits).is_ok()).map(|it| ([op::SMADDL, op::SMSUBL], it));
    let unsigned = || halves(Shift::Uxtw, |bits| u32::try_from(bits).is_ok()).map(|it| ([op::UMADDL, op::UMSUBL], it));
    let (ops, (x, y)) = signed.or_else(unsigned).unwrap_or(([op::MADD, op::MSUB], factors.into()));
    let addend = addend.unwrap_or_else(|| nothing(cx));
    cx.rewrite(
        ValueData::new(ops[usize::from(is_subtracted)], cx.ty(root)).with_aux(size(cx.ty(mul))),
        &[x, y, addend],
    );
    root
}

/// Makes the root the sum of the float product `mul` and `addend`, of which `negated` says whether to negate each.
fn fused(cx: &mut Rewriter, mul: Value, addend: Value, mut negated: [bool; 2]) -> Value {
    let ([x, y], root) = (cx.operands(mul), cx.root());
    let args = [(x, 0), (y, 0), (addend, 1)].map(|(value, term)| {
        negated[term] ^= cx.op(value) == generic::FNeg;
        if cx.op(value) == generic::FNeg { cx.f.arg(value, 0) } else { value }
    });
    let op = [[op::FMADD, op::FNMSUB], [op::FMSUB, op::FNMADD]][usize::from(negated[0])][usize::from(negated[1])];
    cx.rewrite(ValueData::new(op, cx.ty(root)).with_aux(bytes(cx.ty(root))), &args);
    root
}

/// The operand of a store. An `i1` becomes a whole byte.
fn stored(cx: &mut Rewriter, value: Value) -> Value {
    let value = extended(cx, generic::Zext, value, Type::I8);
    or_zero(cx, value)
}

/// Data without locality streams through the first cache, and other data stays further out the less it has.
fn prefetch_kind(write: i64, locality: i64) -> i64 {
    (write & 1) << 4 | if locality == 0 { 1 } else { (3 - locality.min(3)) << 1 }
}

/// Whether an access of `size` bytes can name `offset` in `symbol`. Its instruction drops the address's low bits.
fn reaches(cx: &Rewriter, symbol: Ref, offset: i64, size: i64) -> bool {
    let facts = symbol_facts(cx, symbol);
    // In a loop, the whole address is better kept in a register.
    let is_hot = cx.f.frequency(cx.f[cx.root()].block()) > 3 * ENTRY_FREQUENCY;
    !is_hot
        && offset.unsigned_abs() < SYMBOL_REACH
        && facts.local
        && facts.align.at_offset(offset).bytes() >= size as u64
}

/// The base and the index for an access of `size` bytes at `offset` from `sum`. Only a leaf can take over the offset.
fn indexed(cx: &mut Rewriter, sum: Value, offset: i64, size: i64) -> Option<(Value, Shift, i64, Value)> {
    let [mut base, mut index] = cx.operands(sum);
    if matches!(cx.op(base), generic::Shl | generic::Zext | generic::Sext) {
        (base, index) = (index, base);
    }
    let is_small = cx.f.constant(index).is_some_and(|bits| arithmetic_immediate(bits.unsigned_abs()).is_some());
    let is_leaf = matches!(cx.op(base), generic::Addr | generic::StackAddr) && cx.uses(sum) == 1;
    if !absorbs(cx, sum) || is_step(cx, sum, base) || is_small || offset != 0 && !is_leaf {
        return None;
    }
    let scale = i64::from(size.ilog2());
    let (amount, index) = match (cx.op(index), cx.f.args(index)) {
        (generic::Shl, &[x, amount]) if cx.f.constant(amount) == Some(scale) => (scale, x),
        // The sum does these for nothing.
        _ if shifted(cx, index, false).2 != index || cx.op(index) == generic::Mul && is_folded_product(cx, index) => {
            return None;
        }
        _ => (0, index),
    };
    let (shift, index) = match extension(cx, index) {
        Some(word @ (Shift::Uxtw | Shift::Sxtw, _)) => word,
        _ => (Shift::Lsl, index),
    };
    displaced(if offset == 0 { 0 } else { cx.f[base].aux }, offset, 1)?;
    Some((cx.builder().offset(base, offset), shift, amount, index))
}

fn is_within(cx: &Rewriter, value: Value, bits: i64) -> bool {
    zero_bits::is_within(cx.f, value, bits, result_is_within)
}

fn result_is_within(known: &mut ZeroBits, value: Value, bits: i64) -> bool {
    let f = known.f;
    let (ValueData { op, aux, .. }, args) = (f[value], f.args(value));
    let (size, low, width) = (field::UBFX::size(aux), field::UBFX::low(aux), field::UBFX::width(aux));
    let operand = |known: &mut ZeroBits, index: usize, bits: i64| {
        f[args[index]].op == generic::Nothing || bits >= 0 && known.is_within(args[index], bits)
    };
    let second = |known: &mut ZeroBits| match field::ADD::shift(aux) {
        Shift::Lsl => operand(known, 1, bits - width),
        Shift::Lsr => bits + width >= 8 * size || operand(known, 1, bits + width),
        _ => false,
    };
    match op {
        op::LDR => 8 * field::LDR::size(aux).max(field::LDR::to(aux)) <= bits,
        op::CLZ | op::POPCNT => bits >= 8,
        // Their rows have no size.
        _ if f.row(value).fields.first().is_none_or(|field| field.name != "size") => false,
        _ if size == 4 && bits >= 32 => true,
        op::UBFX => width <= bits || operand(known, 0, low + bits),
        op::UBFIZ => low + width <= bits || operand(known, 0, bits - low),
        op::AND => second(known) || operand(known, 0, bits),
        op::BIC | op::LSR | op::UDIV => operand(known, 0, bits),
        op::ORR | op::EOR => second(known) && operand(known, 0, bits),
        op::CSEL => operand(known, 0, bits) && operand(known, 1, bits),
        op::CSINC => bits > 0 && f[args[1]].op == generic::Nothing && operand(known, 0, bits),
        _ => false,
    }
}
