//! Selects the instructions that test a truth value.

use weir_ir::{Cond, FloatCond, Op, Type, Value, ValueData, op as generic, rewrite::Rewriter};

use super::{
    encoder::arithmetic_immediate,
    select::{arithmetic_operand, commuted, logical_operand},
    table::{Cc, Shift, field, op},
};
use crate::lowering::{bytes, comparison, make_imm, nothing, or_zero, sext, size, unnegated, zext};

impl Cc {
    pub fn negated(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }

    fn negated_if(self, is_negated: bool) -> Self {
        if is_negated { self.negated() } else { self }
    }

    fn of(cond: Cond) -> Self {
        use Cc::*;
        [Eq, Ne, Lt, Ge, Gt, Le, Lo, Hs, Hi, Ls][cond as usize]
    }

    /// Flags in which the condition holds, as the bits N, Z, C and V.
    fn satisfying(self) -> i64 {
        [0b0100, 0, 0b0010, 0, 0b1000, 0, 0b0001, 0, 0b0010, 0, 0, 0b1000, 0, 0b0100][self as usize]
    }
}

/// Whether `truth` comes from flags anyway.
pub fn is_test(cx: &Rewriter, truth: Value) -> bool {
    matches!(cx.op(truth), generic::Cmp | generic::FCmp) && cx.uses(truth) == 1
}

/// New flags before the root, and the condition code that holds in them when `truth` does.
pub fn condition(cx: &mut Rewriter, truth: Value) -> (Cc, Value) {
    let (truth, is_negated) = unnegated(cx, truth);
    let ValueData { op, aux, .. } = cx.f[truth];
    let is_comparison = |value| cx.op(unnegated(cx, value).0) == generic::Cmp;
    let (cc, flags) = match (op, cx.f.args(truth)) {
        (generic::Cmp, _) => compare(cx, truth),
        (generic::FCmp, &[x, y]) => compare_floats(cx, FloatCond::from_aux(aux), x, y),
        (generic::AddOverflows | generic::SubOverflows, &[x, y]) => {
            let (shift, amount, y) = arithmetic_operand(cx, y);
            (Cc::Vs, flags(cx, if op == generic::AddOverflows { op::CMN } else { op::CMP }, (x, shift, amount, y)))
        }
        (generic::And | generic::Or, &[x, y]) if cx.uses(truth) == 1 && (is_comparison(x) || is_comparison(y)) => {
            compare_twice(cx, op == generic::Or, x, y)
        }
        _ => {
            let one = make_imm(cx, 1);
            (Cc::Ne, flags(cx, op::TST, (truth, Shift::Lsl, 0, one)))
        }
    };
    (cc.negated_if(is_negated), flags)
}

fn flags(cx: &mut Rewriter, op: Op, (x, shift, amount, y): (Value, Shift, i64, Value)) -> Value {
    let aux = field::CMP::pack(size(cx.ty(x)), shift, amount);
    cx.make(ValueData::new(op, Type::FLAGS).with_aux(aux), &[x, y])
}

/// The condition and the operands of `cmp`, at least 32 bits wide. A constant that `fits` is preferred to its neighbour.
fn widened(cx: &mut Rewriter, cmp: Value, fits: fn(i64) -> bool) -> (Cond, Value, Value) {
    let (cond, x, y) = comparison(cx, cmp);
    let [x, y] = [x, y].map(|value| if cond.is_signed() { sext(cx, value) } else { zext(cx, value) });
    let (other, step) = match cond {
        Cond::Lt => (Cond::Le, -1),
        Cond::Ge => (Cond::Gt, -1),
        Cond::Ltu => (Cond::Leu, -1),
        Cond::Geu => (Cond::Gtu, -1),
        Cond::Le => (Cond::Lt, 1),
        Cond::Gt => (Cond::Ge, 1),
        Cond::Leu => (Cond::Ltu, 1),
        Cond::Gtu => (Cond::Geu, 1),
        _ => (cond, 0),
    };
    // Both ends of either range fit, or are far from all that does, so the step never wraps around.
    match cx.f.constant(y).filter(|&bits| !fits(bits)).map(|bits| bits.saturating_add(step)).filter(|&bits| fits(bits))
    {
        Some(bits) => (other, x, cx.f.make_const(cx.ty(y), bits)),
        None => (cond, x, y),
    }
}

fn is_arithmetic(bits: i64) -> bool {
    arithmetic_immediate(bits.unsigned_abs()).is_some()
}

fn compare(cx: &mut Rewriter, cmp: Value) -> (Cc, Value) {
    let (cond, x, y) = comparison(cx, cmp);
    if let Some((and, mask)) = masked_test(cx, cmp) {
        let mask = zext(cx, mask);
        let operands = commuted(cx, and, mask, logical_operand);
        return (Cc::of(cond), flags(cx, op::TST, operands));
    } else if cond.is_equality() && cx.op(y) == generic::Neg && cx.ty(x).bits() >= 32 {
        return (Cc::of(cond), flags(cx, op::CMN, (x, Shift::Lsl, 0, cx.f.arg(y, 0))));
    }
    let (cond, x, y) = widened(cx, cmp, is_arithmetic);
    let operands = commuted(cx, x, y, arithmetic_operand);
    (Cc::of(if operands.0 == x { cond } else { cond.swapped() }), flags(cx, op::CMP, operands))
}

/// The operands of the `And` that `cmp` alone compares with zero.
fn masked_test(cx: &Rewriter, cmp: Value) -> Option<(Value, Value)> {
    let (cond, x, y) = comparison(cx, cmp);
    let is_masked = cond.is_equality() && cx.f.constant(y) == Some(0) && cx.op(x) == generic::And && cx.uses(x) == 1;
    is_masked.then(|| cx.operands(x).into())
}

fn compare_twice(cx: &mut Rewriter, is_either: bool, x: Value, y: Value) -> (Cc, Value) {
    let is_small: fn(i64) -> bool = |bits| bits.unsigned_abs() < 32;
    let has_large = |truth| {
        let truth = unnegated(cx, truth).0;
        cx.op(truth) == generic::Cmp && cx.f.constant(comparison(cx, truth).2).is_some_and(|bits| !is_small(bits))
    };
    let (x, y) = if has_large(y) { (y, x) } else { (x, y) };
    let [first, second] = [(x, is_arithmetic as fn(i64) -> bool), (y, is_small)].map(|(truth, fits)| {
        let (truth, is_negated) = unnegated(cx, truth);
        let (cond, x, y) = match cx.op(truth) {
            generic::Cmp => widened(cx, truth, fits),
            _ => (Cond::Ne, zext(cx, truth), cx.f.make_const(Type::I32, 0)),
        };
        let y = cx.f.constant(y).filter(|&bits| fits(bits)).map_or(y, |bits| make_imm(cx, bits));
        (Cc::of(cond).negated_if(is_negated), x, y)
    });
    let decided = second.0.negated_if(!is_either).satisfying();
    let aux = field::CCMP::pack(size(cx.ty(first.1)), first.0.negated_if(is_either), size(cx.ty(second.1)), decided);
    (second.0, cx.make(ValueData::new(op::CCMP, Type::FLAGS).with_aux(aux), &[first.1, first.2, second.1, second.2]))
}

/// Unordered operands set C and V, so each condition code is either ordered or not.
fn compare_floats(cx: &mut Rewriter, cond: FloatCond, x: Value, y: Value) -> (Cc, Value) {
    use Cc::*;
    let (cond, x, y) = if cx.op(x) == generic::Const { (cond.swapped(), y, x) } else { (cond, x, y) };
    let cc = [Eq, Ne, Mi, Pl, Gt, Le, Ls, Hi, Ge, Lt, Ne, Eq, Vc, Vs][cond as usize];
    let (op, y) =
        if matches!(cond, FloatCond::One | FloatCond::Ueq) { (op::FCMPloose, y) } else { (op::FCMP, or_zero(cx, y)) };
    (cc, cx.make(ValueData::new(op, Type::FLAGS).with_aux(bytes(cx.ty(x))), &[x, y]))
}

/// If `truth` is about one bit: whether that is to be zero, its number, and its value.
pub fn bit_test(cx: &Rewriter, truth: Value) -> Option<(Cc, i64, Value)> {
    // The assembler does not lengthen this branch, whose short reach a statement of unknown size may exceed.
    if !cx.f.assembly.is_empty() {
        return None;
    }
    let (truth, is_negated) = unnegated(cx, truth);
    let (cc, bit, x) = match cx.op(truth) {
        generic::Cmp => {
            let (cond, x, y) = comparison(cx, truth);
            let (ty, constant) = (cx.ty(x), cx.f.constant(y)?);
            let mask =
                (cx.op(x) == generic::And).then(|| cx.f.constant(cx.f.arg(x, 1))).flatten().map(|it| ty.zext(it));
            match (cond, ty.sext(constant), mask.filter(|mask| mask.is_power_of_two())) {
                (Cond::Lt, 0, _) | (Cond::Le, -1, _) => (Cc::Ne, ty.bits() - 1, x),
                (Cond::Ge, 0, _) | (Cond::Gt, -1, _) => (Cc::Eq, ty.bits() - 1, x),
                (Cond::Eq | Cond::Ne, 0, Some(mask)) => (Cc::of(cond), mask.ilog2(), cx.f.arg(x, 0)),
                _ => return None,
            }
        }
        generic::FCmp | generic::AddOverflows | generic::SubOverflows => return None,
        generic::And | generic::Or if cx.uses(truth) == 1 => return None,
        _ => (Cc::Ne, 0, truth),
    };
    Some((cc.negated_if(is_negated), bit.into(), x))
}

/// If `truth` is about a value being zero: whether it is to be, and the value.
pub fn zero_test(cx: &Rewriter, truth: Value) -> Option<(Cc, Value)> {
    let (truth, is_negated) = unnegated(cx, truth);
    let (cond, x, y) = (cx.op(truth) == generic::Cmp).then(|| comparison(cx, truth))?;
    (cond.is_equality() && cx.f.constant(y) == Some(0)).then_some((Cc::of(cond).negated_if(is_negated), x))
}

/// Makes the root `yes` if `truth` holds, and else `no`.
pub fn choose(cx: &mut Rewriter, truth: Value, yes: Value, no: Value) -> Value {
    let ((cc, flags), root, zero) = (condition(cx, truth), cx.root(), nothing(cx));
    let derived = |value: Value, other: Value| match (cx.op(value), cx.f.args(value), cx.f.constant(value)) {
        (.., Some(1)) => Some((op::CSINC, zero)),
        (.., Some(-1)) => Some((op::CSINV, zero)),
        (.., Some(bits)) => (bits != 0 && cx.f.constant(other)?.wrapping_add(1) == bits).then_some((op::CSINC, other)),
        _ if cx.uses(value) > 1 || cx.f[value].block() != cx.f[root].block() => None,
        (generic::Add | generic::PtrAdd, &[x, one], _) if cx.f.constant(one) == Some(1) => Some((op::CSINC, x)),
        (generic::Not, &[x], _) => Some((op::CSINV, x)),
        (generic::Neg, &[x], _) => Some((op::CSNEG, x)),
        _ => None,
    };
    let (cc, kept, (op, other)) = match (derived(no, yes), derived(yes, no)) {
        (None, Some(form)) => (cc.negated(), no, form),
        (form, _) => (cc, yes, form.unwrap_or((op::CSEL, no))),
    };
    let args = [or_zero(cx, kept), or_zero(cx, other), flags];
    cx.rewrite(ValueData::new(op, cx.ty(root)).with_aux(field::CSEL::pack(size(cx.ty(root)), cc)), &args);
    root
}
