//! Instruction selection: the helpers of the rule files.

#![allow(clippy::wildcard_imports, reason = "the rules name what they like")]

use weir_ir::{op as generic, rewrite::Rewriter, *};

use super::{
    encode::SYMBOL_REACH,
    table::{Cc, Unmasked, field, op},
    x87::{operand as x87_operand, slot as x87_slot},
};
use crate::lowering::{self, *};
use crate::zero_bits::{self, ZeroBits};

/// How many loads of a `Move` come before their stores.
const LOADS_AT_ONCE: usize = 1;

include!(concat!(env!("OUT_DIR"), "/x86_64_rules.rs"));

pub fn lower(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    if !facts.options().optimize || f.attributes.no_optimize {
        return lowering::select(f, facts, select_any);
    }
    split_factors(f);
    lowering::select(f, facts, select_any)?;
    extend_at_loads(f, op::MOVSX, signed_load);
    rewrite::backward(f, facts, combine);
    lowering::join_halves(
        f,
        &[
            ([op::IMUL, op::MULhigh], op::MULboth),
            ([op::IMUL, op::IMULhigh], op::IMULboth),
            ([op::DIV, op::REM], op::DIVboth),
            ([op::IDIV, op::IREM], op::IDIVboth),
        ],
    );
    Ok(())
}

/// Turns `x * 24` into `x * 3 << 3` before any user is selected: a `lea`, and a scale for each address.
fn split_factors(f: &mut Function) {
    for product in f.value_ids() {
        if f[product].op == generic::Mul
            && f.is_placed(product)
            && let Some(factor) = f.constant(f.arg(product, 1)).filter(|&factor| factor > 0 && factor % 2 == 0)
            && let odd @ (3 | 5 | 9) = factor >> factor.trailing_zeros()
        {
            let (ty, x) = (f[product].ty, f.arg(product, 0));
            let shift = f.make_const(ty, factor.trailing_zeros().into());
            let partial = Builder::before(f, product).binary_const(generic::Mul, x, odd);
            f.rewrite(product, ValueData::new(generic::Shl, ty), &[partial, shift]);
        }
    }
}

fn signed_load(extension: i64, &ValueData { op, aux, .. }: &ValueData) -> Option<(Op, i64)> {
    let (size, to) = (field::MOVSX::size(extension), field::MOVSX::to(extension).max(field::LOADSX::to(aux)));
    (matches!(op, op::LOAD | op::LOADSX) && field::LOAD::size(aux) == size)
        .then(|| (op::LOADSX, field::LOADSX::pack(field::LOAD::offset(aux), field::LOAD::scale(aux), size, to)))
}

#[inline]
fn select_any(cx: &mut Rewriter, value: Value) -> bool {
    match cx.op(value) {
        generic::IntrinsicEffect if super::system::select(cx, value) => true,
        op if is_vector_or_intrinsic(op) => super::vectors::select(cx, value),
        generic::FAdd | generic::FSub if super::vectors::select_fused(cx, value) => true,
        _ => select(cx, value),
    }
}

/// `value` as an immediate, if it is a constant that fits.
fn imm(cx: &mut Rewriter, value: Value) -> Value {
    cx.f.constant(value).filter(|&bits| i32::try_from(bits).is_ok()).map_or(value, |bits| make_imm(cx, bits))
}

/// `value` as an operand in the constants, if it is a constant that is not quicker to make in a register.
fn float_imm(cx: &mut Rewriter, value: Value) -> Value {
    cx.f.constant(value).filter(|&bits| bits != 0).map_or(value, |bits| make_imm(cx, bits))
}

/// Whether `sum` adds `term` and another register, both of `size` bytes. An immediate might make it an `inc`.
fn is_term(cx: &Rewriter, sum: Value, term: Value, size: i64) -> bool {
    let terms = cx.f.args(sum);
    cx.op(sum) == op::ADD && cx.f[sum].aux == size && terms.contains(&term) && !is_imm(cx, terms[1])
}

/// A 16-bit immediate stalls the decoder.
fn is_slow_imm(cx: &Rewriter, value: Value, size: i64) -> bool {
    size == 2 && matches!(cx.op(value), generic::Imm | generic::Const) && i8::try_from(cx.f[value].aux).is_err()
}

/// The operand of a store. An `i1` becomes a whole byte.
fn stored(cx: &mut Rewriter, value: Value) -> Value {
    let value = extended(cx, generic::Zext, value, Type::I8);
    imm(cx, value)
}

/// Whether a `lea` at the root should include `sum`. One in another block may have been hoisted out of a loop.
fn absorbs_sum(cx: &Rewriter, sum: Value) -> bool {
    cx.f[sum].block() == cx.f[cx.root()].block()
}

/// Whether a distance from the instruction can name `offset` in `symbol`.
fn reaches(cx: &Rewriter, symbol: Ref, offset: i64) -> bool {
    offset.unsigned_abs() < SYMBOL_REACH && symbol_facts(cx, symbol).local
}

/// Whether a shift by `count` can leave it in any register.
fn takes_any_count(cx: &Rewriter, count: Value, size: i64) -> bool {
    cx.op(modulo(cx, count, size)) != generic::Const && has(cx, "bmi2")
}

/// New flags before the root, and the condition code that holds in them when `truth` does.
fn condition(cx: &mut Rewriter, truth: Value) -> (Cc, Value) {
    let (truth, negated) = unnegated(cx, truth);
    let ValueData { op, aux, .. } = cx.f[truth];
    let (cc, flags) = match (op, cx.f.args(truth)) {
        (generic::Cmp, _) => compare(cx, comparison(cx, truth)),
        (generic::FCmp, &[x, y]) => compare_floats(cx, FloatCond::from_aux(aux), x, y),
        (generic::AddOverflows, &[x, y]) => overflow(cx, op::ADDflags, x, y),
        (generic::SubOverflows, &[x, y]) => overflow(cx, op::CMP, x, y),
        (generic::MulOverflows, &[x, y]) => overflow(cx, op::IMULflags, x, y),
        (generic::MulOverflowsU, &[x, y]) => overflow(cx, op::MULflags, x, y),
        _ => test_mask(cx, truth, 1),
    };
    (if negated { cc.negated() } else { cc }, flags)
}

fn flags(cx: &mut Rewriter, op: Op, size: i64, x: Value, y: Value) -> Value {
    cx.make(ValueData::new(op, Type::FLAGS).with_aux(size), &[x, y])
}

fn compare(cx: &mut Rewriter, (cond, mut x, mut y): (Cond, Value, Value)) -> (Cc, Value) {
    if cond.is_equality() && cx.f.constant(y) == Some(0) && cx.op(x) == generic::And && cx.uses(x) == 1 {
        let (cc, flags) = test(cx, x);
        return (if cond == Cond::Eq { cc.negated() } else { cc }, flags);
    }
    if cx.ty(x) == Type::BOOL || is_slow_imm(cx, y, bytes(cx.ty(x))) {
        [x, y] = [x, y].map(|value| if cond.is_signed() { sext(cx, value) } else { zext(cx, value) });
    }
    let cc = [Cc::E, Cc::Ne, Cc::L, Cc::Ge, Cc::G, Cc::Le, Cc::B, Cc::Ae, Cc::A, Cc::Be][cond as usize];
    let y = imm(cx, y);
    (cc, flags(cx, op::CMP, bytes(cx.ty(x)), x, y))
}

/// Whether the result of `and` is not zero.
fn test(cx: &mut Rewriter, and: Value) -> (Cc, Value) {
    let ([x, y], ty) = (cx.operands(and), cx.ty(and));
    let is_one = |value| cx.f.constant(value) == Some(1);
    let single_bit = |(x, y): (Value, Value)| match (cx.op(y), cx.f.args(y)) {
        (generic::Shl, &[one, bit]) if is_one(one) => Some((x, bit)),
        (generic::Shr | generic::Sar, &[bits, bit]) if is_one(x) => Some((bits, bit)),
        _ => None,
    };
    if let Some((bits, bit)) = [(x, y), (y, x)].into_iter().find_map(single_bit).filter(|_| ty.bits() >= 32) {
        let bit = count(cx, bit, size(ty));
        (Cc::B, flags(cx, op::BT, size(ty), bits, bit))
    } else if let Some(mask) = cx.f.constant(y) {
        test_mask(cx, x, ty.zext(mask))
    } else if ty == Type::BOOL {
        test_mask(cx, and, 1)
    } else {
        (Cc::Ne, flags(cx, op::TEST, bytes(ty), x, y))
    }
}

/// Whether `x` has any bit of `mask`.
fn test_mask(cx: &mut Rewriter, x: Value, mask: u64) -> (Cc, Value) {
    let ty = match mask {
        ..0x100 => Type::I8,
        0x100..0x1_0000_0000 => Type::I32,
        _ if mask.is_power_of_two() => {
            let bit = make_imm(cx, mask.ilog2().into());
            return (Cc::B, flags(cx, op::BT, 8, x, bit));
        }
        _ => Type::I64,
    };
    let mask = cx.f.make_const(ty, mask as i64);
    let mask = imm(cx, mask);
    (Cc::Ne, flags(cx, op::TEST, bytes(ty), x, mask))
}

/// Unordered operands compare as both below and equal, so the tests that they must fail ask for above.
fn compare_floats(cx: &mut Rewriter, cond: FloatCond, x: Value, y: Value) -> (Cc, Value) {
    use FloatCond::*;
    let cc = match cond {
        Oeq => Cc::Feq,
        Une => Cc::Fne,
        Ogt | Olt => Cc::A,
        Oge | Ole => Cc::Ae,
        Ult | Ugt => Cc::B,
        Ule | Uge => Cc::Be,
        One => Cc::Ne,
        Ueq => Cc::E,
        Ord => Cc::Np,
        Uno => Cc::P,
    };
    let (x, y) = if matches!(cond, Olt | Ole | Ugt | Uge) { (y, x) } else { (x, y) };
    if cx.ty(x) == Type::F80 {
        let compare = ValueData::new(op::X87CMP, Type::FLAGS).with_ref(x87_slot(cx));
        return (cc, cx.make(compare, &[x, y]));
    }
    let y = float_imm(cx, y);
    (cc, flags(cx, op::UCOMIS, bytes(cx.ty(x)), x, y))
}

fn overflow(cx: &mut Rewriter, op: Op, x: Value, y: Value) -> (Cc, Value) {
    let size = bytes(cx.ty(x));
    let is_product = matches!(op, op::MULflags | op::IMULflags);
    let y = if is_product { y } else { imm(cx, y) };
    (Cc::O, flags(cx, op, size, x, y))
}

fn is_within(cx: &Rewriter, value: Value, bits: i64) -> bool {
    zero_bits::is_within(cx.f, value, bits, result_is_within)
}

fn result_is_within(known: &mut ZeroBits, value: Value, bits: i64) -> bool {
    let f = known.f;
    let (ValueData { op, aux, .. }, args) = (f[value], f.args(value));
    let size = if f.row(value).reference == RefClass::Any { field::LEA::size(aux) } else { field::ADD::size(aux) };
    match op {
        op::SET => true,
        op::LOAD | op::MOVZX => 8 * size <= bits,
        op::MOVSX => field::MOVSX::to(aux) == 4 && bits >= 32,
        op::LOADSX => field::LOADSX::to(aux) == 4 && bits >= 32,
        op::BSF | op::BSR => bits >= 8,
        _ if size == 4 && bits >= 32 => true,
        op::AND => args.iter().rev().any(|&arg| known.is_within(arg, bits)),
        op::OR | op::XOR | op::CMOV => args[..2].iter().all(|&arg| known.is_within(arg, bits)),
        op::SHR if f[args[1]].op == generic::Imm => {
            let before = bits + f[args[1]].aux;
            before >= 8 * size || known.is_within(args[0], before)
        }
        _ => false,
    }
}
