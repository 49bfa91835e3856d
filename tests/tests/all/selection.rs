//! Each generic op as machine code, against the interpreter: at each type, with operands in registers, in memory and
//! as constants, and under each kind of user that instruction selection may merge it with.

use std::fmt::Write;

use fastrand::Rng;
use weir_ir::{interpret::Datum, *};
use weir_tests::{externals::interpret, sandbox::*, stages::*};

const INTS: &[Type] = &[Type::BOOL, Type::I8, Type::I16, Type::I32, Type::I64];
const FLOATS: &[Type] = &[Type::F32, Type::F64];
const CELLS: &str = "data @cells align=16 { i64 0 0 }\n";
const SAMPLES_PER_OP: usize = 8;
const INPUTS_PER_CASE: usize = 24;

#[rustfmt::skip]
const INT_EDGES: &[i64] = &[
    0, 1, 2, 3, 5, 7, 8, 9, 15, 24, 31, 32, 63, 127, 128, 255, 0x200, 0x7fff, 0x8000, 0xffff, 0x7fff_ffff, 0x8000_0000,
    0xffff_ffff, 1 << 40, i64::MAX, i64::MIN, -1, -2, -128, -129,
];
const FLOAT_EDGES: &[f64] = &[0.0, -0.0, 1.0, -1.5, 100.25, 3e9, -7e4, 1e19, f64::INFINITY, f64::NAN];

/// Reads lines of a case's number, its arguments and its result, and prints those that are wrong.
const DRIVER: &str = r#"
#include <stdio.h>
typedef unsigned long long word;
extern word (*const cases[])(word, word);
int main(void) {
    FILE *inputs = fopen("inputs", "r");
    word number, a, b, expected, found;
    while (fscanf(inputs, "%llu %llx %llx %llx", &number, &a, &b, &expected) == 4)
        if ((found = cases[number](a, b)) != expected)
            printf("case%llu(%#llx, %#llx) is %#llx and not %#llx\n", number, a, b, found, expected);
    puts(feof(inputs) ? "done" : "bad input");
}
"#;

#[test]
fn each_op_computes_what_the_interpreter_does() {
    Sandbox::for_each_target(&[]).for_each(|sandbox| check_each_op(&sandbox));
}

fn check_each_op(sandbox: &Sandbox) {
    let mut rng = Rng::with_seed(super::random::seeds(1).start);
    let cases: Vec<_> = ops().into_iter().flat_map(|op| sandbox.sample(3, [op; SAMPLES_PER_OP])).collect();
    let names: Vec<_> = (0..cases.len()).map(|number| format!("case{number}")).collect();
    let (mut functions, mut inputs) = (Vec::new(), String::new());
    for (number, (&case, name)) in cases.iter().zip(&names).enumerate() {
        let text = format!("{}\n", function(&mut rng, sandbox.target, case).display_named(name));
        // A module of its own, since each run lays out all of a module's symbols.
        let module = parse("case.ssa", &(CELLS.to_owned() + &text)).unwrap();
        let program = program(&module, &decode(&module).unwrap()).unwrap();
        for _ in 0..INPUTS_PER_CASE {
            let a = bits(&mut rng, case.operand);
            let b = if rng.u8(..6) == 0 { a } else { bits(&mut rng, case.operand) };
            let outcome = interpret(&program, name, &[a, b].map(|arg| Datum::new(Type::I64, arg as u64 as u128)));
            let result = outcome.results.ok().map(|results| results[0].scalar());
            if let Some(result) = result.filter(|result| outcome.is_determined && result.is_determined()) {
                writeln!(inputs, "{number} {a:x} {b:x} {:x}", result.bits).unwrap();
            }
        }
        functions.push(text);
    }
    let text = CELLS.to_owned() + &functions.concat();
    assert!(inputs.lines().count() > cases.len() * INPUTS_PER_CASE / 2, "too few inputs have a defined result");

    let table =
        format!("word {0};\nword (*const cases[])(word, word) = {{{1}}};", names.join("(), ") + "()", names.join(", "));
    for (name, text) in [("cases.ssa", text), ("inputs", inputs), ("driver.c", DRIVER.to_owned() + &table)] {
        sandbox.write(name, text);
    }
    sandbox.clang("-w -std=c11 -c driver.c").succeeds();
    for level in ["-O0", "-O2"] {
        sandbox.weir(&format!("build {level} cases.ssa --no-cache -o cases.o")).succeeds();
        sandbox.clang("driver.o cases.o -lm -o cases").succeeds();
        let printed = sandbox.run("cases");
        let number = printed.strip_prefix("case").and_then(|rest| rest.split('(').next()?.parse::<usize>().ok());
        let culprit = number.map(|number| functions[number].as_str()).unwrap_or_default();
        assert!(printed == "done\n", "at {level}:\n{culprit}\n{printed:.2000}");
    }
}

#[derive(Clone, Copy)]
struct Case {
    data: ValueData,
    operand: Type,
}

fn ops() -> Vec<Case> {
    use op::*;
    let mut cases = Vec::new();
    let mut add = |ops: &[Op], fields: usize, operands: &[Type], result: &dyn Fn(Type) -> Option<Type>| {
        for (&op, aux) in ops.iter().flat_map(|op| (0..fields as i64).map(move |aux| (op, aux))) {
            let case = |&operand| Some(Case { data: ValueData::new(op, result(operand)?).with_aux(aux), operand });
            cases.extend(operands.iter().filter_map(case));
        }
    };
    let truth = |_| Some(Type::BOOL);
    add(&[Add, Sub, Mul, MulHi, MulHiU, Div, DivU, Rem, RemU, And, Or, Xor, Neg, Not], 1, INTS, &Some);
    add(&[Add, Mul, And, Shl, Shr, Sar, Rotl, Clz, Ctz, Popcount], 1, INTS, &Some);
    add(&[Bswap], 1, &INTS[2..], &Some);
    add(&[AddOverflows, SubOverflows, MulOverflows, MulOverflowsU], 1, INTS, &truth);
    add(&[Cmp], Cond::ALL.len(), INTS, &truth);
    add(&[FCmp], FloatCond::ALL.len(), FLOATS, &truth);
    add(&[FAdd, FSub, FMul, FDiv, FNeg, FAbs, FSqrt], 1, FLOATS, &Some);
    for &ty in INTS {
        add(&[Zext, Sext], 1, INTS, &|from| (from.bits() < ty.bits()).then_some(ty));
        add(&[FToInt, FToIntU], 1, FLOATS, &|_| Some(ty));
    }
    for &ty in FLOATS {
        add(&[IntToF, IntToFU], 1, INTS, &|_| Some(ty));
        add(&[FConvert], 1, FLOATS, &|from| (from != ty).then_some(ty));
    }
    cases
}

/// A word whose low bits are a notable value of `ty`. The others are garbage, which must not matter.
fn bits(rng: &mut Rng, ty: Type) -> i64 {
    let float = *rng.choice(FLOAT_EDGES).unwrap();
    let low = match ty {
        Type::F32 => (float as f32).to_bits().into(),
        Type::F64 => float.to_bits() as i64,
        _ if rng.u8(..4) == 0 => rng.i64(..),
        _ => *rng.choice(INT_EDGES).unwrap(),
    };
    ty.zext(low) as i64 | rng.i64(..) & !ty.zext(-1) as i64
}

fn function(rng: &mut Rng, target: &'static Target, Case { data, operand }: Case) -> Function {
    let mut f = Function::new(target, Signature::new(&[Type::I64; 2], &[Type::I64]));
    f.attributes.features = if rng.bool() && weir_targets::is_host(target) { host_features() } else { "" }.into();
    let cells = f.add_symbol(SymbolRef::Named("cells".into()));
    let cells = f.symbol_addr(cells, 0);
    let (mut b, params) = Builder::start(&mut f);
    // The fence keeps the optimizer from forwarding a store to its load.
    let fence = |b: &mut Builder| b.op_with(op::Fence, Type::MEM, Order::Volatile as i64, &[]);
    let mut inputs = Vec::new();
    for (&param, offset) in params.iter().zip([0, 8]) {
        let low = b.resize(op::Zext, param, Type::int(operand.bits()));
        inputs.push(b.bitcast(low, operand));
        b.store(cells, offset, inputs[inputs.len() - 1], Align::of(8));
    }
    fence(&mut b);
    let mut args = Vec::new();
    for (&input, offset) in inputs.iter().zip([0, 8]).take(b.f.target.row(data.op).args.len()) {
        args.push(match rng.u8(..6) {
            0 | 1 => b.load(operand, cells, offset, Align::of(8)),
            2 if offset == 8 || rng.bool() => b.constant(operand, bits(rng, operand)),
            3 if offset == 8 => b.constant(operand, bits(rng, operand)),
            4 if operand.is_int() && operand != Type::BOOL => derived(rng, &mut b, input),
            _ => input,
        });
    }
    let mut result = b.add(data, &args);

    if data.ty.is_int() && data.ty != Type::BOOL && rng.u8(..3) == 0 {
        result = derived(rng, &mut b, result);
    } else if data.op == op::Cmp && rng.u8(..3) == 0 {
        let other = b.cmp_const(*rng.choice(&Cond::ALL).unwrap(), inputs[1], bits(rng, operand));
        result = b.binary(if rng.bool() { op::And } else { op::Or }, result, other);
    }
    if data.ty.is_int() && data.ty != Type::BOOL && rng.u8(..4) == 0 {
        result = b.cmp_const(*rng.choice(&[Cond::Eq, Cond::Ne, Cond::Lt]).unwrap(), result, 0);
    }
    let ty = b.f[result].ty;
    match rng.u8(..5) {
        0 => {
            b.store(cells, 0, result, Align::of(8));
            fence(&mut b);
            result = b.load(ty, cells, 0, Align::of(8));
        }
        1 if ty == Type::BOOL => result = b.select(result, inputs[0], inputs[1]),
        2 if ty == Type::BOOL => {
            let (yes, no) = (b.f.add_block(), b.f.add_block());
            b.branch(result, yes, no);
            b.switch_to(yes);
            b.ret(&[params[0]]);
            b.switch_to(no);
            fence(&mut b);
            result = b.op(op::Not, Type::I64, &[params[0]]);
        }
        3 if ty == Type::BOOL => {
            let carry = b.op(op::Zext, Type::I64, &[result]);
            result = b.binary(if rng.bool() { op::Add } else { op::Sub }, params[0], carry);
        }
        _ => {}
    }
    let result = b.bitcast(result, Type::int(b.f[result].ty.bits()));
    let result = b.resize(if rng.bool() { op::Zext } else { op::Sext }, result, Type::I64);
    b.ret(&[result]);
    f.thread_memory();
    f
}

/// Shifts, masks, extensions and the like of `value`, which some instructions do to an operand or a result.
fn derived(rng: &mut Rng, b: &mut Builder, value: Value) -> Value {
    let ty = b.f[value].ty;
    let count = rng.i64(0..if rng.clone().bool() { 5 } else { ty.bits().into() });
    let once = match rng.u8(..6) {
        0 | 1 => b.binary_const(*rng.choice(&[op::Shl, op::Shl, op::Shr, op::Sar, op::Rotl]).unwrap(), value, count),
        2 => b.binary_const(op::And, value, ((u64::MAX >> rng.u32(..64)) << (count * rng.i64(0..2))) as i64),
        3 => b.op(if rng.bool() { op::Not } else { op::Neg }, ty, &[value]),
        _ => {
            let low = b.resize(op::Zext, value, Type::int(ty.bits().min(8 << rng.u32(..3))));
            b.resize(if rng.bool() { op::Zext } else { op::Sext }, low, ty)
        }
    };
    if rng.bool() { derived(rng, b, once) } else { once }
}

/// Optional instructions that this machine can run.
fn host_features() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("bmi2") {
        return "+popcnt,+lzcnt,+bmi,+bmi2";
    }
    ""
}
