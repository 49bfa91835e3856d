//! Each meaning against the interpreter, on edge values and poison.

use fastrand::Rng;
use weir_ir::{
    Builder, Class, Cond, Flags, FloatCond, Function, Op, Signature, Type, Value, ValueData,
    interpret::{self, Datum, Program, evaluate},
    op, text,
};

use super::{Meaning, Scalar};
use crate::{
    case::{Case, Data, Step, all_cases},
    solver::{Answer, Method, ask_z3},
    term::Term,
};

const TYPES: [Type; 10] = [
    Type::BOOL,
    Type::int(3),
    Type::I8,
    Type::I16,
    Type::I64,
    Type::I128,
    Type::ptr(64),
    Type::F16,
    Type::F32,
    Type::F64,
];
const RUNS_OF_EACH_OP: usize = 60;

fn edge_value(ty: Type, rng: &mut Rng) -> interpret::Scalar {
    let floats = [0.0, -0.0, 1.0, -1.5, -0.5, 127.5, -128.5, 256.0, 1e19, f64::INFINITY, f64::NAN];
    let float = floats[rng.usize(..floats.len())];
    let bits = match rng.u8(..6) {
        0..4 if ty == Type::F32 => (float as f32).to_bits().into(),
        0..4 if ty == Type::F64 => float.to_bits().into(),
        0 => rng.i128(-2..3) as u128,
        1 => (1u128 << (ty.bits() - 1)) - rng.u128(..2),
        2 => rng.u32(..=ty.bits()).into(),
        _ => rng.u128(..) >> rng.u32(..128),
    };
    interpret::Scalar { is_poison: rng.u8(..12) == 0, ..interpret::Scalar::new(ty, bits) }
}

/// The number reaches the solver as a known one or as an assumption, which tries both ways of computing.
fn operand(case: &mut Case, ty: Type, scalar: interpret::Scalar, is_known: bool) -> Step<Value> {
    let given = Scalar::new(Term::number(ty.bits(), scalar.bits), Term::truth(scalar.is_poison));
    if is_known {
        return Ok(case.opaque(ty, Meaning::Scalar(given)));
    }
    let value = case.input("x", ty)?;
    let Scalar { bits, poison, .. } = case.scalar(value);
    case.assume(&(&bits.equals(&given.bits) & &poison.equals(&given.poison)))?;
    Ok(value)
}

/// A script that can be satisfied if `value` is not what the interpreter found.
fn disagreement(case: &mut Case, value: Value, found: Result<Datum, interpret::Stop>) -> String {
    let (ours, is_undefined) = (case.scalar(value), Term::any(case.undefined.clone()));
    let agrees = match found.map(|datum| datum.scalar()) {
        Err(interpret::Stop::Undefined(_)) => is_undefined,
        Err(other) => panic!("{other:?}"),
        Ok(found) if found.is_poison => &!&is_undefined & &ours.poison,
        Ok(found) => {
            let theirs = Scalar::exactly(ours.bits.like(found.bits));
            let same_bits = if found.unspecified == 0 { ours.bits.equals(&theirs.bits) } else { theirs.refines(&ours) };
            let is_arbitrary = Term::truth(case.f[value].op == op::Freeze && found.unspecified != 0);
            &!&(&is_undefined | &ours.poison) & &(&same_bits | &is_arbitrary)
        }
    };
    format!("{}(assert {})", case.script, (!&agrees).formula())
}

fn assert_all_agree(runs: &[(String, String)]) {
    for method in [Method::Circuits, Method::Algebra] {
        // The methods differ only in how they define some functions.
        let is_tried = |script: &str| matches!(method, Method::Circuits) || script.contains("(weir-");
        let runs = || runs.iter().filter(|(_, script)| is_tried(script));
        let answers = ask_z3(runs().map(|(_, script)| script.as_str()), method, 60_000).unwrap();
        let wrong = runs().zip(answers).filter(|(_, answer)| *answer != Answer::Never);
        let wrong: Vec<_> = wrong.map(|((description, _), _)| description).collect();
        assert!(wrong.is_empty(), "{wrong:#?}");
    }
}

/// There is none if the verifier refuses the random types.
fn random_run(op: Op, rng: &mut Rng) -> Option<(String, String)> {
    let build = |case: &mut Case| {
        let (row, ty, is_known) = (case.f.target.row(op), TYPES[rng.usize(..TYPES.len())], rng.bool());
        let mut inputs: Vec<(Type, interpret::Scalar)> = Vec::new();
        for arg in row.args {
            let ty = match arg.class {
                Class::LikeResult => ty,
                Class::LikeFirst => inputs[0].0,
                _ => TYPES[rng.usize(..TYPES.len())],
            };
            inputs.push((ty, edge_value(ty, rng)));
        }
        let aux = match op {
            op::Cmp => rng.i64(0..Cond::ALL.len() as i64),
            op::FCmp => rng.i64(0..FloatCond::ALL.len() as i64),
            op::Const => ty.normalize(rng.i64(..)),
            _ => rng.i64(0..=row.fields.len() as i64),
        };
        let flags = Flags::from_bits_truncate(rng.u8(..8));
        let args: Vec<_> =
            inputs.iter().map(|&(ty, it)| operand(case, ty, it, is_known).ok()).collect::<Option<_>>()?;
        let data = Data {
            aux: Term::number(64, aux as u128),
            flags: Term::number(8, flags.bits().into()),
            ..Data::new(op, ty)
        };
        let value = case.add(data, &args).ok()?;

        let mut f =
            Function::new(case.f.target, Signature::new(&inputs.iter().map(|it| it.0).collect::<Vec<_>>(), &[]));
        let params = Builder::start(&mut f).1;
        let twin = f.create(ValueData::new(op, ty).with_aux(aux).with_flags(flags), &params);
        let found = evaluate(&f, twin, &inputs.iter().map(|it| it.1.into()).collect::<Vec<_>>());
        Some((
            format!("{} <{ty}> [{aux}] {flags:?} {inputs:?} is {found:?}", row.name),
            disagreement(case, value, found),
        ))
    };
    all_cases(build).next().flatten()
}

#[test]
fn ops_without_effects_mean_what_the_interpreter_computes() {
    use op::*;
    let integers = [Add, Sub, Mul, MulHi, MulHiU, Div, DivU, Rem, RemU, And, Or, Xor, Shl, Shr, Sar, Rotl, Neg, Not];
    let tests = [Clz, Ctz, Popcount, Bswap, AddOverflows, SubOverflows, MulOverflows, MulOverflowsU, Cmp, PtrAdd];
    let floats = [FAdd, FSub, FMul, FDiv, FNeg, FAbs, FSqrt, FCmp, FConvert, FToInt, FToIntU, IntToF, IntToFU];
    let others = [Const, Freeze, Select, Trunc, Zext, Sext, Concat, Bitcast, Expect, NonNull, IsConstant, ObjectSize];
    let mut rng = Rng::with_seed(1);
    let mut runs = Vec::new();
    for op in [&integers[..], &tests, &floats, &others].concat() {
        runs.extend(std::iter::repeat_with(|| random_run(op, &mut rng)).flatten().take(RUNS_OF_EACH_OP));
    }
    assert_all_agree(&runs);
}

/// Writes to a cleared object at random, and then reads.
fn random_accesses(case: &mut Case, mut rng: Rng) -> Step<(String, String)> {
    let (target, number) = (case.target()?, |number: u8| Term::number(64, number.into()));
    let object = Some(Term::number(target.pointer.bits(), 4096));
    let at = |case: &mut Case, offset| {
        case.add(Data { aux: number(offset), object: object.clone(), ..Data::new(op::Addr, target.pointer) }, &[])
    };
    let write = |op, aux| Data { aux: number(aux), ..Data::new(op, Type::MEM) };
    let (start, unknown) = (at(case, 0)?, case.input("memory", Type::MEM)?);
    let (mut memory, mut body) = (case.add(write(op::Zero, 32), &[start, unknown])?, String::new());
    let mut inputs = Vec::new();
    for index in 0..4 {
        let (ty, offset, size, from) =
            ([Type::I8, Type::I32, Type::I64][rng.usize(..3)], rng.u8(..8), rng.u8(..6), rng.u8(..12));
        let (place, input) = (at(case, offset)?, edge_value(ty, &mut rng));
        let (line, data, args) = match rng.u8(..5) {
            0 => (format!("Zero [{size}] @o+{offset}"), write(op::Zero, size), vec![place]),
            1 => (format!("Move [{size}] @o+{offset} @o+{from}"), write(op::Move, size), vec![place, at(case, from)?]),
            _ => (
                format!("Store [{size}] @o+{offset} x{index}"),
                write(op::Store, size),
                vec![place, operand(case, ty, input, false)?],
            ),
        };
        memory = case.add(data, &[args, vec![memory]].concat())?;
        body += &(line + "\n");
        inputs.push((format!("x{index}: {ty}"), Datum::from(input)));
    }
    let (ty, offset) = ([Type::BOOL, Type::I16, Type::I64][rng.usize(..3)], rng.u8(..10));
    let loaded = case.add(Data { aux: number(offset), ..Data::new(op::Load, ty) }, &[start, memory])?;

    let (params, args): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
    let params = params.join(", ");
    let source = format!(
        "data @o {{ zero 32 }}\nfunc @f({params}) -> {ty} {{\n{body}y = Load <{ty}> [{offset}] @o\nReturn y\n}}\n"
    );
    let module = text::parse("accesses.ssa", &source, |_| Some(target)).unwrap();
    let program = Program::new(&module, target, |_, body| body.decoder.decode(target)).unwrap();
    let found =
        program.run("f", &args, 1000, &mut |_, _, _| Err(interpret::Stop::Trap)).results.map(|all| all[0].clone());
    Ok((format!("{source}{args:?} gives {found:?} on {target:?}"), disagreement(case, loaded, found)))
}

#[test]
fn memory_ops_mean_what_the_interpreter_does() {
    let runs =
        (0..60).flat_map(|seed| all_cases(move |case| random_accesses(case, Rng::with_seed(seed)).ok().unwrap()));
    assert_all_agree(&runs.collect::<Vec<_>>());
}
