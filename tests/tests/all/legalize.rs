//! Legalization keeps the meaning of every integer op, switch and signature, whatever the target's shape.

use std::fmt::Write;

use fastrand::Rng;
use weir_ir::{
    interpret::{Datum, Program, Stop},
    *,
};
use weir_passes::pipeline::PASSES;
use weir_tests::model_targets;

const LEGALIZATION: [&str; 9] = [
    "decompose",
    "check-floats",
    "switch-values",
    "switches",
    "widen",
    "split",
    "expand-ops",
    "tail-calls",
    "expand-calls",
];
const WIDTHS: [u32; 13] = [1, 3, 8, 16, 24, 32, 33, 56, 63, 64, 65, 96, 128];

#[test]
fn binary_ops_keep_their_meaning() {
    let arithmetic = "Add Sub Mul MulHi MulHiU Div DivU Rem RemU And Or Xor Shl Shr Sar Rotl";
    for_each_width(|target, bits, rng| {
        let ty = format!("i{bits}");
        for op in arithmetic.split(' ') {
            check_op(target, rng, [bits, bits], &format!("r = {op} a b"));
            let constant = edge_value(rng, bits) as i64 >> 64_u32.saturating_sub(bits);
            let constant = if op.starts_with('S') && op != "Sub" { rng.u32(..bits).into() } else { constant };
            check_op(target, rng, [bits, bits], &format!("r = {op} a {}", Type::int(bits).normalize(constant)));
        }
        for test in ["AddOverflows", "SubOverflows", "MulOverflows", "MulOverflowsU"] {
            check_op(target, rng, [bits, 1], &format!("r = {test} a b"));
        }
        for cond in Cond::NAMES {
            check_op(target, rng, [bits, bits], &format!("c = Cmp [{cond}] a b\nr = Select <{ty}> c a b"));
            let bound = Type::int(bits).normalize(rng.i64(-1..=0));
            check_op(target, rng, [bits, 1], &format!("r = Cmp [{cond}] a {bound}"));
        }
        if bits <= 64 {
            let whole = 2 * bits;
            check_op(target, rng, [bits, whole], &format!("r = Concat <i{whole}> a b"));
            for extend in ["Sext", "Zext"] {
                let body = format!("x = {extend} <i{whole}> a\ny = {extend} <i{whole}> b\nr = Mul x y");
                check_op(target, rng, [bits, whole], &body);
            }
        }
    });
}

#[test]
fn unary_ops_and_conversions_keep_their_meaning() {
    for_each_width(|target, bits, rng| {
        let swaps = bits.is_multiple_of(16).then_some("Bswap");
        for op in ["Neg", "Not", "Clz", "Ctz", "Popcount", "Freeze"].into_iter().chain(swaps) {
            check_op(target, rng, [bits, bits], &format!("r = {op} a"));
        }
        for other in WIDTHS.into_iter().filter(|&other| other != bits) {
            for op in if other < bits { &["Trunc"][..] } else { &["Zext", "Sext"] } {
                check_op(target, rng, [bits, other], &format!("x = Not a\nr = {op} <i{other}> x"));
            }
        }
        for (float, sign) in [(32, ""), (32, "U"), (64, ""), (64, "U")] {
            let convert = format!("x = IntToF{sign} <f{float}> a");
            check_op(target, rng, [bits, float], &format!("{convert}\nr = Bitcast <i{float}> x"));
            check_op(target, rng, [bits, bits], &format!("{convert}\nr = FToInt{sign} <i{bits}> x"));
        }
    });
}

#[test]
fn atomic_updates_keep_their_meaning() {
    let rng = &mut Rng::with_seed(1);
    for (target, rmw) in model_targets::all().flat_map(|target| Rmw::NAMES.iter().map(move |rmw| (target, rmw))) {
        for bits in [8, 32] {
            let update = format!("old = AtomicRmw <i{bits}> [seq_cst, {rmw}] @out b align=4");
            check_op(
                target,
                rng,
                [bits, bits],
                &format!("Store @out a\n{update}\nx = Load <i{bits}> @out\nr = Sub x old"),
            );
        }
    }
}

#[test]
fn switches_go_where_their_cases_say() {
    for_each_width(|target, bits, rng| {
        for _ in 0..12 {
            let (text, keys) = random_switch(rng, bits);
            let near = keys.iter().flat_map(|key| [key.wrapping_sub(1), *key, key.wrapping_add(1)]);
            let inputs = near.chain((0..8).map(|_| edge_value(rng, bits))).map(|key| [key, 0]);
            check(target, &with_caller(&text, bits, 32), inputs.collect());
        }
    });
}

#[test]
fn aggregates_cross_calls_and_phis_intact() {
    let rng = &mut Rng::with_seed(2);
    for target in model_targets::all() {
        for convention in ["c", "llvm"].repeat(40) {
            let ty = random_aggregate(rng, 2);
            let (before, params) = (rng.usize(..7), "i32, ");
            let (params, args) = (params.repeat(before), "7 ".repeat(before));
            let body = format!(
                "Store @out a\nStore [16] @out b\nStore [32] @out b\nStore [48] @out a\nx = Load <T> @out\n\
                 y = Load <T> [1] @out\nc = Cmp [ltu] a b\nr, z = Call @choose {args}x c y\nStore [3] @out z\nReturn r"
            );
            let text = format!(
                "type T = {ty}\nfunc @op(a: i128, b: i128) -> i32 {{\n{body}\n}}\n\
                 func @choose({params}x: T, c: i1, y: T) -> (i32, T) {convention} {{\n\
                 s = Select c y x\nIf c -> one both\none:\nJump both\nboth:\np = Phi <T> one: s, start: y\nReturn 5 p\n}}\n"
            );
            let text = text.replace("s = Select", "start:\ns = Select");
            check(target, &with_caller(&text, 128, 32), (0..4).map(|_| [rng.u128(..), rng.u128(..)]).collect());
        }
    }
}

#[test]
fn what_cannot_be_made_legal_is_named() {
    let text = "func @f(p: ptr) {\nx = LoadOrdered <i24> [seq_cst] p align=4\nReturn\n}\n";
    let error = legalize(text::parse_function("test.ssa", text, weir_targets::host()).unwrap()).unwrap_err();
    assert_eq!(error, Error::unsupported("an atomic access to i24 (LoadOrdered)"));
}

fn for_each_width(mut test: impl FnMut(&'static Target, u32, &mut Rng)) {
    for (target, bits) in model_targets::all().flat_map(|target| WIDTHS.map(|bits| (target, bits))) {
        test(target, bits, &mut Rng::with_seed(bits.into()));
    }
}

/// `body` computes `r` from `a` and `b`.
fn check_op(target: &'static Target, rng: &mut Rng, [bits, result]: [u32; 2], body: &str) {
    let text = format!("func @op(a: i{bits}, b: i{bits}) -> i{result} {{\n{body}\nReturn r\n}}\n");
    let inputs = (0..24).map(|_| [edge_value(rng, bits), edge_value(rng, bits)]).collect();
    check(target, &with_caller(&text, bits, result), inputs);
}

/// Adds `@main`, whose parameters all arrive in registers. Both operands and the result pass through memory.
fn with_caller(text: &str, bits: u32, result: u32) -> String {
    let params: Vec<_> = (0..8).map(|word| format!("f{word}: f32")).collect();
    let mut main = format!("data @out {{ zero 256 }}\nfunc @main({}) {{\n", params.join(", "));
    (0..8).for_each(|word| _ = writeln!(main, "w{word} = Bitcast <i32> f{word}"));
    for (name, first, offset) in [("a", 0, 200), ("b", 4, 220)] {
        let [w0, w1, w2, w3] = [0, 1, 2, 3].map(|word| first + word);
        let narrow = if bits == 128 { "Copy".into() } else { format!("Trunc <i{bits}>") };
        _ = writeln!(main, "{name}0 = Concat <i64> w{w0} w{w1}\n{name}1 = Concat <i64> w{w2} w{w3}");
        _ = writeln!(main, "{name}2 = Concat <i128> {name}0 {name}1\n{name}3 = {narrow} {name}2");
        _ = writeln!(main, "Store [{offset}] @out {name}3\n{name} = Load <i{bits}> [{offset}] @out");
    }
    format!("{text}{main}r = Call <i{result}> @op a b\nStore [240] @out r\nReturn\n}}\n")
}

fn check(target: &'static Target, text: &str, inputs: Vec<[u128; 2]>) {
    let report = |error: Error| -> ! { panic!("{}: {error}\n{text}", target.triple) };
    let module = text::parse("test.ssa", text, |_| Some(target)).unwrap_or_else(|error| report(error));
    let original = Program::new(&module, target, |_, body| body.decoder.decode(target)).unwrap();
    // The interpreter has only the runtime library of 64-bit targets.
    let needs_library = target.pointer.bits() == 32;
    let legal = Program::new(&module, target, |_, body| legalize(body.decoder.decode(target)?))
        .unwrap_or_else(|error| report(error));
    for input in inputs {
        let words =
            input.into_iter().flat_map(|whole| (0..4).map(move |word| Datum::new(Type::F32, whole >> (32 * word))));
        let words: Vec<_> = words.collect();
        let [old, new] = [&original, &legal]
            .map(|program| program.run("main", &words, 100_000, &mut |name, _, _| Err(Stop::Unsupported(name.into()))));
        if !(needs_library && matches!(&new.results, Err(Stop::Unsupported(name)) if name.contains("di"))) {
            new.check_refines(&old).unwrap_or_else(|error| report(error.within(format!("{input:x?}"))));
        }
    }
}

/// Also checks that only what the target lowers is left.
fn legalize(mut f: Function) -> Result<Function> {
    for pass in PASSES.iter().filter(|pass| LEGALIZATION.contains(&pass.name)) {
        (pass.run)(&mut f, &Options { optimize: true, ..Options::default() })?;
        verify(&f).map_err(|error| error.within(pass.name))?;
    }
    for value in f.placed_values() {
        let is_legal = |ty: Type| match ty.kind() {
            TypeKind::Int => ty == Type::BOOL || f.target.int_widths.contains(&ty.bits()),
            kind => kind != TypeKind::Aggregate,
        };
        assert!(f.args(value).iter().chain([&value]).all(|&value| is_legal(f[value].ty)), "{value} in {f}");
        assert!(!matches!(f[value].op, op::Switch | op::Freeze | op::Concat), "{value} in {f}");
    }
    Ok(f)
}

/// Mostly a number at which carries, signs and shift counts change.
fn edge_value(rng: &mut Rng, bits: u32) -> u128 {
    let power = 1_u128 << if rng.bool() { rng.u32(..bits) } else { [8, 32, 64, bits][rng.usize(..4)].min(bits) - 1 };
    let value = match rng.u8(..6) {
        0 => rng.u128(..),
        1 => rng.u128(..) >> rng.u32(..128),
        2 | 3 => rng.u32(..bits).into(),
        _ => (power << rng.u32(..2)).wrapping_add_signed(rng.i128(-1..=1)),
    };
    if rng.u8(..4) == 0 { !value } else { value }
}

/// A function `@op` with one switch, and its cases.
fn random_switch(rng: &mut Rng, bits: u32) -> (String, Vec<u128>) {
    let ty = Type::int(bits);
    let (mut keys, mut key) = (Vec::new(), rng.i64(-3..6));
    let (gap, destinations) = ([1, 1, 2, 9, 300][rng.usize(..5)], rng.usize(1..9));
    for _ in 0..[rng.usize(..8), rng.usize(..40)][rng.usize(..2)] {
        key = if rng.u8(..16) == 0 { edge_value(rng, bits) as i64 } else { key.wrapping_add(rng.i64(1..=gap)) };
        keys.extend(Some(ty.normalize(key)).filter(|key| !keys.contains(key)));
    }
    let operand = if rng.u8(..4) == 0 { format!("And a {}", ty.normalize(rng.i64(..) & 127)) } else { "Copy a".into() };
    let is_in_order = rng.bool();
    let mut destination = |case: usize| if is_in_order { case % destinations } else { rng.usize(..destinations) };
    let edges: Vec<_> = (0..keys.len()).map(&mut destination).collect();
    let cases: Vec<_> = keys.iter().map(i64::to_string).collect();
    let labels: Vec<_> = edges.iter().map(|edge| format!("to{edge}")).collect();
    let mut text = format!("func @op(a: i{bits}, b: i{bits}) -> i32 {{\nx = {operand}\n");
    _ = writeln!(text, "Switch x {} -> other {}", cases.join(" "), labels.join(" "));
    let (mut merged, scale) = (Vec::new(), [1, -3, 1 << 20][rng.usize(..3)]);
    for to in (0..destinations).filter(|to| edges.contains(to)) {
        _ = writeln!(text, "to{to}:\nJump join");
        merged.push(format!("to{to}: {}", (to as i64 + 1) * scale));
    }
    let default = ["Jump join", "Return 77", "Unreachable"][if keys.is_empty() { 0 } else { rng.usize(..3) }];
    merged.extend((default == "Jump join").then(|| "other: 0".to_string()));
    _ = writeln!(text, "other:\n{default}\njoin:\nr = Phi <i32> {}\nReturn r\n}}", merged.join(", "));
    (text, keys.into_iter().map(|key| key as u128).collect())
}

/// At most 64 bytes.
fn random_aggregate(rng: &mut Rng, depth: u32) -> String {
    let scalars = ["i8", "i16", "i24", "i32", "i64", "f32", "f32", "f64"];
    let field = |rng: &mut Rng| match rng.u8(..8) {
        0 if depth == 2 => "i128".to_string(),
        1 if depth == 2 => random_aggregate(rng, 1),
        _ => scalars[rng.usize(..scalars.len())].to_string(),
    };
    let fields: Vec<_> = (0..rng.u32(..=depth + depth / 2)).map(|_| field(rng)).collect();
    format!("{{{}}}", fields.join(", "))
}
