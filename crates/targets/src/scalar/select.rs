//! Instruction selection: its steps, and the helpers of the shared rules.

use std::cmp::Ordering;

use weir_ir::{
    Cond, ENTRY_FREQUENCY, Facts, Flags, FloatCond, Function, Op, Ref, Result, SymbolRef, Type, Value, ValueData, op,
    rewrite, rewrite::Rewriter,
};

use super::{Access, Selection, extensions, shared};
use crate::lowering::{self, absorbs, comparison, is_step, make_imm, run, sext, symbol_facts, unnegated, zext};

/// A symbol plus a larger offset may be out of reach of its relocation.
pub const SYMBOL_REACH: u64 = 1 << 14;

/// How many loads of a `Move` come before their stores.
pub const LOADS_AT_ONCE: usize = 2;

pub fn lower<C: Selection>(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    if C::SIGNS_WORDS {
        extensions::sign_arriving_words(f);
    }
    lowering::select(f, facts, C::RULES[0])?;
    if facts.options().optimize && !f.attributes.no_optimize {
        extensions::sign_loads::<C>(f);
        extensions::drop_idle::<C>(f);
        rewrite::backward(f, facts, C::RULES[1]);
    }
    Ok(())
}

pub fn leaf_cost<C: Selection>(f: &Function, leaf: Value) -> u32 {
    match f[leaf].op {
        op::Const if f[leaf].ty.is_word() => C::cost(f, f[leaf].aux),
        op::StackAddr => 1,
        _ => 2,
    }
}

/// What a truth value says.
#[derive(Clone, Copy)]
pub enum Test {
    /// The operands have at least 32 bits, and a constant is on the right.
    Compare(Cond, Value, Value),
    /// Compares some bits of a value with zero.
    Mask(Cond, Value, u64),
    Floats(FloatCond, Value, Value),
}

/// The outcomes of a comparison, as bits of a set.
pub const EQUAL: i64 = 8;
pub const LESS: i64 = 4;
pub const GREATER: i64 = 2;
pub const UNORDERED: i64 = 1;
pub const ANY_OUTCOME: i64 = 15;

impl Test {
    /// Those for which it holds. Integers are never unordered, which counts where it leaves out a single other one.
    pub fn outcomes(self) -> i64 {
        let orders = [
            (Some(Ordering::Equal), EQUAL),
            (Some(Ordering::Less), LESS),
            (Some(Ordering::Greater), GREATER),
            (None, UNORDERED),
        ];
        let holds = |order: Option<Ordering>| match self {
            Self::Compare(cond, ..) | Self::Mask(cond, ..) => order
                .map_or(!matches!(cond, Cond::Eq | Cond::Lt | Cond::Gt | Cond::Ltu | Cond::Gtu), |order| {
                    cond.accepts(order)
                }),
            Self::Floats(cond, ..) => cond.orders() & FloatCond::order_bit(order) != 0,
        };
        orders.into_iter().filter(|order| holds(order.0)).map(|order| order.1).sum()
    }
}

/// `is_testable` says which masks the CPU can test.
pub fn test(cx: &mut Rewriter, truth: Value, is_testable: fn(u64) -> bool) -> Test {
    let (truth, is_negated) = unnegated(cx, truth);
    match cx.op(truth) {
        op::Cmp => {
            let (cond, x, y) = comparison(cx, truth);
            let (cond, ty) = (if is_negated { cond.negated() } else { cond }, cx.ty(x));
            let mask = (cx.op(x) == op::And && cx.uses(x) == 1).then(|| cx.f.constant(cx.f.arg(x, 1))).flatten();
            let masked = match (cond, cx.f.constant(y), mask) {
                (Cond::Eq | Cond::Ne, Some(0), Some(mask)) => Some((cond, cx.f.arg(x, 0), ty.zext(mask))),
                (Cond::Lt, Some(0), _) if ty.bits() < 32 => Some((Cond::Ne, x, 1 << (ty.bits() - 1))),
                (Cond::Ge, Some(0), _) if ty.bits() < 32 => Some((Cond::Eq, x, 1 << (ty.bits() - 1))),
                _ => None,
            };
            if let Some((cond, x, mask)) = masked.filter(|masked| is_testable(masked.2)) {
                return Test::Mask(cond, x, mask);
            }
            let [x, y] = [x, y].map(|value| if cond.is_signed() { sext(cx, value) } else { zext(cx, value) });
            Test::Compare(cond, x, y)
        }
        op::FCmp => {
            let (cond, [x, y]) = (FloatCond::from_aux(cx.f[truth].aux), cx.operands(truth));
            Test::Floats(if is_negated { cond.negated() } else { cond }, x, y)
        }
        _ => Test::Mask(if is_negated { Cond::Eq } else { Cond::Ne }, truth, 1),
    }
}

/// The second operand of a comparison, and whether that is signed. A constant becomes an `Imm` if it lies within
/// `signed` bits as a signed number or within `unsigned` bits as an unsigned one, whichever the condition allows.
pub fn comparand(cx: &mut Rewriter, cond: Cond, y: Value, [signed, unsigned]: [u32; 2]) -> (Value, bool) {
    match cx.f.constant(y).map(|bits| (bits, cx.ty(y).zext(bits))) {
        Some((bits, _)) if (cond.is_signed() || cond.is_equality()) && fits(bits, signed) => (make_imm(cx, bits), true),
        Some((_, bits)) if !cond.is_signed() && bits >> unsigned == 0 => (make_imm(cx, bits as i64), false),
        _ => (y, cond.is_signed()),
    }
}

/// Whether `number` is a signed one of that many bits.
#[inline]
pub fn fits(number: i64, bits: u32) -> bool {
    Type::int(bits).sext(number) == number
}

/// How many low bits of a `ty` a mask keeps, if it keeps no others and not all.
pub fn low_mask(ty: Type, mask: i64) -> Option<i64> {
    run(ty.zext(mask)).filter(|&(low, width)| low == 0 && width < ty.bits().into()).map(|run| run.1)
}

/// A constant count of a shift, which is poison unless it is below the width.
#[inline]
pub fn within(ty: Type, count: i64) -> i64 {
    count & i64::from(ty.bits() - 1)
}

/// A new value of a machine op.
pub fn make(cx: &mut Rewriter, op: Op, ty: Type, aux: i64, args: &[Value]) -> Value {
    cx.make(ValueData::new(op, ty).with_aux(aux), args)
}

/// The root as another op.
pub fn remake(cx: &mut Rewriter, op: Op, aux: i64, args: &[Value]) -> Value {
    cx.rewrite(ValueData::new(op, cx.ty(cx.root())).with_aux(aux), args);
    cx.root()
}

/// Whether `value` is a product that a sum may use unrounded.
pub fn fuses(cx: &Rewriter, value: Value) -> bool {
    cx.flags(value).contains(Flags::FUSES)
}

pub fn access_of(cx: &Rewriter, value: Value) -> Access {
    let ValueData { op, aux, .. } = cx.f[value];
    Access::of(op, aux)
}

/// Whether the root can name `offset` in `symbol`. In a loop, the whole address is better kept in a register.
pub fn names_symbol(cx: &Rewriter, symbol: Ref, offset: i64) -> bool {
    let (facts, size) = (symbol_facts(cx, symbol), shared::field::LOAD::size(cx.f[cx.root()].aux));
    cx.f.frequency(cx.f[cx.root()].block()) <= 3 * ENTRY_FREQUENCY
        && offset.unsigned_abs() < SYMBOL_REACH
        && facts.local
        && facts.align.at_offset(offset).bytes() >= size as u64
}

/// The base, the index and its scale with which the root accesses `offset` from `sum`.
pub fn indexed<C: Selection>(cx: &Rewriter, sum: Value, offset: i64) -> Option<(Value, Value, i64)> {
    let (most, [mut base, mut index]) = (C::indexes(access_of(cx, cx.root()), offset)?, cx.operands(sum));
    if cx.op(base) == op::Shl {
        (base, index) = (index, base);
    }
    let scale = (cx.op(index) == op::Shl).then(|| cx.f.constant(cx.f.arg(index, 1))).flatten();
    match scale.filter(|scale| (1..=most).contains(scale)) {
        _ if !absorbs(cx, sum) || is_step(cx, sum, base) || cx.op(index) == op::Const => None,
        Some(scale) => Some((base, cx.f.arg(index, 0), scale)),
        None => Some((base, index, 0)),
    }
}

/// `floor` for the intrinsic `llvm.floor.f64`.
pub fn math_function(intrinsic: &str) -> Option<&str> {
    let name = intrinsic.strip_prefix("llvm.")?;
    name.strip_suffix(".f64").or(name.strip_suffix(".f32"))
}

/// Whether the intrinsic `name` is that function of the math library.
pub fn is_math(cx: &Rewriter, name: Ref, function: &str) -> bool {
    let symbol = name.symbol().map(|symbol| &cx.f.symbols[symbol]);
    matches!(symbol, Some(SymbolRef::Named(name)) if math_function(name) == Some(function))
}
