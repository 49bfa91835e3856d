//! The ops on an `f64pair` that differ from those on other soft floats. Its halves are called major and minor here.

use weir_ir::{Builder, Cond, FloatCond, Op, Type, Value, ValueData, op};

use super::{
    bits::{Span, gather},
    runtime,
};

/// Only conversions with integers are as usual.
pub fn has_formula(op: Op, from: Type, to: Type) -> bool {
    [from, to].contains(&Type::F64_PAIR)
        && !matches!(op, op::FToInt | op::FToIntU | op::IntToF | op::IntToFU | op::FSqrt)
}

pub fn formula(b: &mut Builder, value: Value) -> Option<Value> {
    let (ValueData { op, ty, aux, .. }, args) = (b.f[value], b.f.args(value).to_vec());
    let converted = |b: &mut Builder, x: Value, ty| if b.f[x].ty == ty { x } else { b.op(op::FConvert, ty, &[x]) };
    Some(match op {
        op::FAdd => runtime::call(b, "__gcc_qadd", &args, ty)?,
        op::FSub => runtime::call(b, "__gcc_qsub", &args, ty)?,
        op::FMul => runtime::call(b, "__gcc_qmul", &args, ty)?,
        op::FDiv => runtime::call(b, "__gcc_qdiv", &args, ty)?,
        op::FConvert if ty.bits() == b.f[args[0]].ty.bits() => return None,
        op::FConvert if ty == Type::F64_PAIR => {
            let halves = [converted(b, args[0], Type::F64), b.constant(Type::F64, 0)];
            join(b, halves)
        }
        op::FConvert => {
            let [major, _] = halves(b, args[0]);
            converted(b, major, ty)
        }
        op::FNeg => {
            let negated = halves(b, args[0]).map(|half| b.op(op, Type::F64, &[half]));
            join(b, negated)
        }
        op::FAbs => {
            let [major, _] = halves(b, args[0]);
            let (bits, negated) = (b.bitcast(major, Type::I64), b.op(op::FNeg, ty, &args));
            let is_negative = b.cmp_const(Cond::Lt, bits, 0);
            b.select(is_negative, negated, args[0])
        }
        _ => {
            // The minor halves decide where the major ones are equal.
            let [x, y] = [0, 1].map(|index| halves(b, args[index]));
            let is_tie = b.op_with(op::FCmp, ty, FloatCond::Oeq as i64, &[x[0], y[0]]);
            let [by_major, by_minor] = [0, 1].map(|half| b.op_with(op::FCmp, ty, aux, &[x[half], y[half]]));
            b.select(is_tie, by_minor, by_major)
        }
    })
}

fn halves(b: &mut Builder, pair: Value) -> [Value; 2] {
    [0, 8].map(|offset| gather(b, &[(pair, Span::of(Type::F64_PAIR, 0))], Type::F64, Span::of(Type::F64, offset)))
}

fn join(b: &mut Builder, [major, minor]: [Value; 2]) -> Value {
    let sources = [(major, Span::of(Type::F64, 0)), (minor, Span::of(Type::F64, 8))];
    gather(b, &sources, Type::F64_PAIR, Span::of(Type::F64_PAIR, 0))
}
