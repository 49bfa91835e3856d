//! Selects the ops that set the flags, and those that use them besides branches.

use weir_ir::{Cond, FloatCond, Op, Type, Value, op as generic, rewrite::Rewriter};

use super::{
    encode::is_immediate,
    select::{operands, shifted},
    table::{Cc, Operation, Shift, field, op},
};
use crate::{
    lowering::{borrowing, bytes, comparison, make_imm, nothing, unnegated},
    scalar::select::{Test, make, remake, test},
};

impl Cc {
    pub fn negated(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }

    fn of(cond: Cond) -> Self {
        [Self::Eq, Self::Ne, Self::Lt, Self::Ge, Self::Gt, Self::Le, Self::Lo, Self::Hs, Self::Hi, Self::Ls]
            [cond as usize]
    }

    fn of_floats(cond: FloatCond) -> Self {
        use Cc::*;
        [Eq, Ne, Mi, Pl, Gt, Le, Ls, Hi, Ge, Lt, Ne, Eq, Vc, Vs][cond as usize]
    }
}

pub fn condition(cx: &mut Rewriter, truth: Value) -> (Cc, Value) {
    let (inner, is_negated) = unnegated(cx, truth);
    if let Some((cond, x, y)) = wide_order(cx, inner) {
        return compare_wide(cx, if is_negated { cond.negated() } else { cond }, x, y);
    }
    match test(cx, truth, |mask| is_immediate(mask as i64)) {
        Test::Floats(cond, x, y) => {
            let aux = field::FCMP::pack(bytes(cx.ty(x)), matches!(cond, FloatCond::One | FloatCond::Ueq).into());
            (Cc::of_floats(cond), make(cx, op::FCMP, Type::FLAGS, aux, &[x, y]))
        }
        Test::Mask(cond, x, mask) => {
            let mask = cx.f.make_const(Type::I32, mask as i64);
            (Cc::of(cond), flags(cx, Operation::Tst, x, mask))
        }
        Test::Compare(cond, x, y) => match cx.f.constant(y) {
            Some(0)
                if cond.is_equality()
                    && let Some((x, y)) = wide_difference(cx, x) =>
            {
                compare_wide(cx, cond, x, y)
            }
            Some(0) if cond.is_equality() && cx.op(x) == generic::And && cx.uses(x) == 1 => {
                let (aux, args) = operands(cx, [Operation::Tst; 2], cx.f.arg(x, 0), cx.f.arg(x, 1));
                (Cc::of(cond), make(cx, op::FLAGS, Type::FLAGS, aux, &args))
            }
            // The encoder can leave this out, since only the sign and the zero flag are read.
            Some(0) if matches!(cond, Cond::Eq | Cond::Ne | Cond::Lt | Cond::Ge) => {
                ([Cc::Eq, Cc::Ne, Cc::Mi, Cc::Pl][cond as usize], flags(cx, Operation::Teq, x, y))
            }
            Some(number) if !is_immediate(number) && is_immediate(-number) => {
                let negated = cx.f.make_const(Type::I32, -number);
                (Cc::of(cond), flags(cx, Operation::Cmn, x, negated))
            }
            _ => (Cc::of(cond), flags(cx, Operation::Cmp, x, y)),
        },
    }
}

fn flags(cx: &mut Rewriter, operation: Operation, x: Value, y: Value) -> Value {
    let (shift, amount, y, count) = shifted(cx, y);
    make(cx, op::FLAGS, Type::FLAGS, field::FLAGS::pack(operation, shift, amount), &[x, y, count])
}

/// The low and the high half.
type Pair = [Value; 2];

/// The comparison of two words with two that `truth` was split from.
pub fn wide_order(cx: &Rewriter, truth: Value) -> Option<(Cond, Pair, Pair)> {
    let both_ways = |value: Value, op: Op| {
        let operands = (cx.op(value) == op).then(|| cx.operands::<2>(value));
        operands.into_iter().flat_map(|[x, y]| [(x, y), (y, x)])
    };
    let compared = |value: Value| {
        (cx.op(value) == generic::Cmp).then(|| comparison(cx, value)).filter(|it| cx.ty(it.1) == Type::I32)
    };
    both_ways(truth, generic::Or).find_map(|(by_high, rest)| {
        let (strict, x, y) = compared(by_high)?;
        both_ways(rest, generic::And).find_map(|(is_tie, by_low)| {
            let (unsigned, low_x, low_y) = compared(by_low).filter(|_| compared(is_tie) == Some((Cond::Eq, x, y)))?;
            let cond = match (strict, unsigned) {
                (Cond::Lt | Cond::Ltu, Cond::Ltu) | (Cond::Gt | Cond::Gtu, Cond::Gtu) => strict,
                (Cond::Lt | Cond::Ltu, Cond::Leu) | (Cond::Gt | Cond::Gtu, Cond::Geu) => strict.swapped().negated(),
                _ => return None,
            };
            Some((cond, [low_x, x], [low_y, y]))
        })
    })
}

/// The two pairs that are equal exactly if `difference` is zero.
fn wide_difference(cx: &mut Rewriter, difference: Value) -> Option<(Pair, Pair)> {
    let is_private = |value, op| cx.op(value) == op && cx.uses(value) == 1;
    let halves = is_private(difference, generic::Or)
        .then(|| cx.operands::<2>(difference))?
        .map(|half| (half, is_private(half, generic::Xor)));
    let zero = halves.iter().any(|half| half.1).then(|| cx.f.make_const(Type::I32, 0))?;
    let [low, high] = halves.map(|(half, is_xor)| if is_xor { cx.operands(half) } else { [half, zero] });
    Some(([low[0], high[0]], [low[1], high[1]]))
}

/// The subtraction does not tell equal pairs from others.
fn compare_wide(cx: &mut Rewriter, cond: Cond, x: Pair, y: Pair) -> (Cc, Value) {
    let is_direct = matches!(cond, Cond::Eq | Cond::Ne | Cond::Lt | Cond::Ge | Cond::Ltu | Cond::Geu);
    let (cond, x, y) = if is_direct { (cond, x, y) } else { (cond.swapped(), y, x) };
    let y = y.map(|half| {
        cx.f.constant(half).filter(|&number| is_immediate(number)).map_or(half, |number| make_imm(cx, number))
    });
    let op = if cond.is_equality() { op::EQUALwide } else { op::ORDERwide };
    (Cc::of(cond), make(cx, op, Type::FLAGS, 0, &[x[0], x[1], y[0], y[1]]))
}

/// The root, which adds to `sum` whether an addition has wrapped around.
pub fn with_carry(cx: &mut Rewriter, sum: Value, carry: Value) -> Option<Value> {
    let (low, operand) = borrowing(cx, carry).filter(|it| cx.op(it.0) == generic::Add && cx.ty(it.0) == Type::I32)?;
    let [x, y] = Some(cx.operands(low)).filter(|operands| operands.contains(&operand))?;
    let (aux, args) = operands(cx, [Operation::Cmn; 2], x, y);
    let flags = make(cx, op::FLAGS, Type::FLAGS, aux, &args);
    Some(carrying(cx, (generic::Add, [Operation::Adc; 2]), sum, flags))
}

pub fn with_borrow(cx: &mut Rewriter, difference: Value, borrow: Value) -> Option<Value> {
    let (x, y) = borrowing(cx, borrow).filter(|it| cx.ty(it.0) == Type::I32)?;
    let flags = flags(cx, Operation::Cmp, x, y);
    Some(carrying(cx, (generic::Sub, [Operation::Sbc, Operation::Rsc]), difference, flags))
}

fn carrying(cx: &mut Rewriter, (op, operations): (Op, [Operation; 2]), rest: Value, flags: Value) -> Value {
    let (ty, is_private) = (cx.ty(rest), cx.op(rest) == op && cx.uses(rest) == 1);
    let [x, y] = if is_private { cx.operands(rest) } else { [rest, cx.f.make_const(ty, 0)] };
    let (mut aux, mut args) = operands(cx, operations, x, y);
    if cx.op(args[2]) != generic::Nothing {
        (aux, args) = (field::ALU::pack(operations[0], Shift::Lsl, 0), [x, y, nothing(cx)]);
    }
    remake(cx, op::CARRY, aux, &[args[0], args[1], args[2], flags])
}

/// A `SELECT` that computes one of its arms only if that is chosen.
pub fn conditional(cx: &mut Rewriter, cc: Cc, [no, yes]: [Value; 2], flags: Value) -> Option<Value> {
    let rank = |arm: Value, other: Value| match cx.f.constant(arm) {
        Some(number) => i32::from(is_immediate(number) || is_immediate(!number)),
        None if cx.op(arm) == op::ALU && cx.uses(arm) == 1 && cx.f[arm].block() == cx.f[cx.root()].block() => {
            2 + i32::from(cx.f.args(arm).contains(&other))
        }
        None => 0,
    };
    let (cc, kept, arm) = match (rank(no, yes), rank(yes, no)) {
        (0, 0) => return None,
        (first, second) if first > second => (cc.negated(), yes, no),
        _ => (cc, no, yes),
    };
    let (aux, [x, y, count]) = match cx.f.constant(arm) {
        Some(number) => {
            let (operation, number) =
                if is_immediate(number) { (Operation::Mov, number) } else { (Operation::Mvn, !number) };
            (field::ALU::pack(operation, Shift::Lsl, 0), [nothing(cx), make_imm(cx, number), nothing(cx)])
        }
        None => (cx.f[arm].aux, cx.operands(arm)),
    };
    let aux = aux | field::ALUif::pack(Operation::And, Shift::Lsl, 0, cc);
    Some(remake(cx, op::ALUif, aux, &[kept, x, y, count, flags]))
}
