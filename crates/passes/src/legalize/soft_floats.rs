//! Turns the ops on floats that the CPU cannot compute with into calls of the compiler's runtime.
//!
//! A float that registers hold keeps its type. Any other becomes an integer of its width, once signatures say how it
//! travels. The runtime has no arithmetic on `f16`, which is done in `f32`: that has over twice the precision, so
//! rounding twice is harmless.
//!
//! ```text
//! FCmp [ult] <f128> a b    =>    Cmp [lt] (Call __getf2 a b) 0
//! ```

use weir_ir::{
    Builder, Cond, Convention, Facts, FloatCond, Function, Result, Signature, Target, Type, Value, ValueData, op,
};

use super::{
    boundary::convert_signatures,
    classify_each,
    expand::expand_all,
    float_pairs,
    formulas::{library_call, mode},
    is_missing_float, missing_type, refusal, runtime,
    split::{through_memory, widest},
};

pub fn soften_floats(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    super::limbs::cut_again(f, facts)?;
    let target = f.target;
    let has_unusual = f.has_type(|ty| is_soft(target, ty) || ty == Type::F80);
    if has_unusual {
        let refused = |f: &Function, value| {
            let missing =
                [value, f.arg(value, 0)].into_iter().map(|it| f[it].ty).find(|&ty| is_missing_float(target, ty));
            missing.map_or_else(|| refusal(f, value), missing_type)
        };
        expand_all(f, needs_help, |b, value| soften(b, value).ok_or_else(|| refused(b.f, value)))?;
    }
    // The ABI must say how any other travels.
    let is_bits = |signature: &Signature, ty: Type| {
        ty.bits() <= 64 && target.float_widths.is_empty() || signature.convention == Convention::Weir
    };
    convert_signatures(f, |_, signature| {
        let bits = |ty: Type| {
            (is_missing_float(target, ty) && is_bits(signature, ty)).then(|| vec![(Type::int(ty.bits()), 0)])
        };
        classify_each(target, signature, Type::is_float, bits)
    })?;
    if has_unusual || f.has_type(|ty| is_missing_float(target, ty)) || target.abi.packing().is_some() {
        retype(f)
    } else {
        Ok(())
    }
}

fn retype(f: &mut Function) -> Result<()> {
    let called = f.placed_values().filter_map(|value| f[value].reference.signature()).map(|id| &f.signatures[id]);
    let mut passed =
        called.chain([&f.signature]).flat_map(|signature| signature.params.iter().chain(&signature.results));
    if let Some(param) = passed.find(|param| is_missing_float(f.target, param.ty)) {
        return Err(missing_type(param.ty));
    }
    drop(passed);
    // A debugger cannot compute a removed value from floats that have become integers.
    for value in f
        .value_ids()
        .filter(|&value| !f.is_placed(value) && !f.args(value).is_empty() && needs_help(f, value))
        .collect::<Vec<_>>()
    {
        f.rewrite(value, ValueData::new(op::Param, f[value].ty), &[]);
    }
    for value in f.value_ids() {
        let ValueData { op, ty, aux, .. } = f[value];
        if !is_missing_float(f.target, ty) {
            continue;
        } else if ty == Type::F80 && f.is_placed(value) {
            return Err(missing_type(ty));
        } else if op == op::Const {
            f.retire_constant(value, Type::int(ty.bits()), aux);
        } else {
            f[value].ty = Type::int(ty.bits());
        }
    }
    f.forward_copies();
    Ok(())
}

fn is_soft(target: &Target, ty: Type) -> bool {
    ty.is_float() && (is_missing_float(target, ty) || !target.isa.computes_with(ty))
}

fn needs_help(f: &Function, value: Value) -> bool {
    let types = || [value, f.arg(value, 0)].map(|value| f[value].ty);
    let is_converted = |ty: Type| ty == Type::F16 || !is_soft(f.target, ty);
    match f[value].op {
        op::FConvert if f.target.isa.converts_halves() && types().into_iter().all(is_converted) => false,
        op::FAdd
        | op::FSub
        | op::FMul
        | op::FDiv
        | op::FNeg
        | op::FAbs
        | op::FSqrt
        | op::FCmp
        | op::FConvert
        | op::FToInt
        | op::FToIntU
        | op::IntToF
        | op::IntToFU => types().into_iter().any(|ty| is_soft(f.target, ty)),
        // No integer register pair has this layout.
        op::Bitcast => types().contains(&Type::F80) && !is_missing_float(f.target, Type::F80),
        _ => false,
    }
}

fn soften(b: &mut Builder, value: Value) -> Option<Value> {
    let ValueData { op, ty, aux, .. } = b.f[value];
    let args = b.f.args(value).to_vec();
    let from = b.f[args[0]].ty;
    let call = |b: &mut Builder, name: String| runtime::call(b, &name, &args, ty);
    match op {
        _ if float_pairs::has_formula(op, from, ty) => float_pairs::formula(b, value),
        op::Bitcast => Some(through_memory(b, value)),
        op::FNeg | op::FAbs => {
            let int = Type::int(ty.bits());
            let sign = 1 << (ty.bits() - 1);
            let (op, mask) = if op == op::FNeg { (op::Xor, sign) } else { (op::And, !sign) };
            let (bits, mask) = (b.bitcast(args[0], int), b.wide_constant(int, mask));
            let bits = b.binary(op, bits, mask);
            Some(b.bitcast(bits, ty))
        }
        op::FConvert if ty.bits() < from.bits() => call(b, format!("__trunc{}{}2", mode(from)?, mode(ty)?)),
        op::FConvert if from != Type::F16 || ty == Type::F32 || b.f.target.isa.converts_halves() => {
            call(b, format!("__extend{}{}2", mode(from)?, mode(ty)?))
        }
        _ if ty == Type::F16 || from == Type::F16 => Some(in_single_precision(b, value)),
        op::FAdd => call(b, format!("__add{}3", mode(ty)?)),
        op::FSub => call(b, format!("__sub{}3", mode(ty)?)),
        op::FMul => call(b, format!("__mul{}3", mode(ty)?)),
        op::FDiv => call(b, format!("__div{}3", mode(ty)?)),
        op::FSqrt => Some(b.call_library(&format!("sqrt{}", ty.math_suffix()), &args, &[ty])[0]),
        op::FCmp => compare(b, FloatCond::from_aux(aux), &args),
        _ => convert_integer(b, value),
    }
}

fn in_single_precision(b: &mut Builder, value: Value) -> Value {
    let ValueData { op, ty, aux, .. } = b.f[value];
    let mut args = b.f.args(value).to_vec();
    for arg in &mut args {
        if b.f[*arg].ty == Type::F16 {
            *arg = b.op(op::FConvert, Type::F32, &[*arg]);
        }
    }
    if ty != Type::F16 {
        return b.op_with(op, ty, aux, &args);
    }
    let single = b.op(op, Type::F32, &args);
    b.op(op::FConvert, ty, &[single])
}

/// The runtime converts to and from integers of one word or two.
fn convert_integer(b: &mut Builder, value: Value) -> Option<Value> {
    let (ValueData { op, ty, .. }, arg) = (b.f[value], b.f.arg(value, 0));
    let int = if ty.is_int() { ty } else { b.f[arg].ty };
    let known = Type::int(int.bits().next_power_of_two().max(widest(b.f.target).bits()));
    if known == int {
        library_call(b, value)
    } else if ty.is_int() {
        let whole = b.op(op, known, &[arg]);
        Some(b.op(op::Trunc, ty, &[whole]))
    } else {
        let whole = b.op(if op == op::IntToF { op::Sext } else { op::Zext }, known, &[arg]);
        Some(b.op(op, ty, &[whole]))
    }
}

/// Each function gives a number that compares with zero as the floats do with each other, and that fails the
/// function's own test if they are unordered.
fn compare(b: &mut Builder, cond: FloatCond, args: &[Value]) -> Option<Value> {
    use FloatCond::*;
    let (name, test) = match cond {
        Oeq => ("eq", Cond::Eq),
        Une => ("ne", Cond::Ne),
        Olt => ("lt", Cond::Lt),
        Uge => ("lt", Cond::Ge),
        Ogt => ("gt", Cond::Gt),
        Ule => ("gt", Cond::Le),
        Ole => ("le", Cond::Le),
        Ugt => ("le", Cond::Gt),
        Oge => ("ge", Cond::Ge),
        Ult => ("ge", Cond::Lt),
        Ord => ("unord", Cond::Eq),
        Uno => ("unord", Cond::Ne),
        One | Ueq => {
            let (join, first, second) = if cond == One { (op::And, Ord, Une) } else { (op::Or, Uno, Oeq) };
            let (first, second) = (compare(b, first, args)?, compare(b, second, args)?);
            return Some(b.binary(join, first, second));
        }
    };
    let order = runtime::call(b, &format!("__{name}{}2", mode(b.f[args[0]].ty)?), args, Type::I32)?;
    Some(b.cmp_const(test, order, 0))
}
