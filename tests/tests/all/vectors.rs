//! Random vector ops of random shapes, against the interpreter: after legalization for each model target, and as
//! machine code for each set of features that this CPU has. `WEIR_SEEDS` chooses them, as in `random.rs`.

use std::fmt::Write;

use fastrand::Rng;
use weir_driver::{Config, Session};
use weir_ir::{
    interpret::{Datum, Program, Scalar, Stop},
    *,
};
use weir_passes::legalize::legalize_vectors;
use weir_tests::{
    model_targets,
    sandbox::{Expect, Sandbox},
    stages::{decode, parse, program},
};

use crate::random::seeds;

const SSE4: &str = "+sse2,+sse3,+ssse3,+sse4.1,+sse4.2";

/// Whether x86-64 code with this feature runs here. QEMU has them all.
macro_rules! runs {
    ($feature:tt) => {
        cfg_select! {
            target_arch = "x86_64" => is_x86_feature_detected!($feature),
            _ => true,
        }
    };
}

#[test]
fn machine_code_agrees_with_the_interpreter() {
    let avx = format!("{SSE4},+avx");
    let sets = [
        ("+sse2", true),
        (SSE4, runs!("sse4.2")),
        (&avx, runs!("avx")),
        (&format!("{avx},+avx2,+f16c"), runs!("avx2")),
    ];
    let mut failures = Vec::new();
    for sandbox in Sandbox::for_each_target(&[]) {
        let has_halves = ["x86_64", "aarch64", "arm"].contains(&sandbox.cpu());
        let usable = (0..).zip(sets).filter(|set| set.1.1);
        for ((index, (features, _)), optimize) in sandbox.sample(2, usable.flat_map(|set| [(set, false), (set, true)]))
        {
            let features = if sandbox.cpu() == "x86_64" { features } else { "" };
            let seeds: Vec<_> = seeds(if sandbox.is_thorough() { 100 } else { 40 })
                .map(|seed| 8 * seed + 2 * index + u64::from(optimize))
                .filter(|&seed| has_halves || !case(seed, features).contains("f16"))
                .collect();
            failures.extend(check_natively(&sandbox, &seeds, features, optimize));
        }
    }
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures[..failures.len().min(6)].join("\n"));
}

#[test]
fn legalization_keeps_the_meaning_on_every_target() {
    for (target, seed) in model_targets::all().flat_map(|target| seeds(60).map(move |seed| (target, seed))) {
        let text = case(seed, "+sse2");
        let module = text::parse("case.ssa", &text, |_| Some(target)).unwrap();
        let legalized = |_: &Name, body: &Body| {
            let mut f = body.decoder.decode(target)?;
            legalize_vectors(&mut f, &Options::default()).map(|()| f)
        };
        let programs = [
            Program::new(&module, target, |_, body| body.decoder.decode(target)),
            Program::new(&module, target, legalized),
        ];
        let [before, after] =
            programs.map(|program| result_bytes(&program.unwrap_or_else(|error| panic!("{error}\n{text}")), seed));
        // Lanes are accessed together, which spreads poison. No later pass draws on that.
        let has_bits = |(new, old): (&Scalar, Scalar)| Scalar { is_poison: false, ..*new }.refines(old);
        assert!(after.iter().zip(before).all(has_bits), "on {target:?}:\n{text}");
    }
}

fn check_natively(sandbox: &Sandbox, seeds: &[u64], features: &str, optimize: bool) -> Vec<String> {
    let text: String = seeds.iter().map(|&seed| case(seed, features)).collect();
    let module = parse("cases.ssa", &format!("target \"{:?}\"\n{text}", sandbox.target)).unwrap();
    let mut session = Session::new(Config { optimize, verify: true, ..Config::default() }).unwrap();
    let object = match session.load_module("cases.ssa", module.clone()).and_then(|()| session.build()) {
        Ok(build) => build.object,
        Err(error) => return vec![error.to_string()],
    };
    let calls: String = seeds.iter().map(|seed| format!("SHOW({seed})\n")).collect();
    sandbox.write("driver.c", format!("{DRIVER}int main(void) {{\n{calls}}}\n"));
    sandbox.write("cases.o", &*object);
    sandbox.clang("driver.c cases.o -lm -o cases").succeeds();
    let (printed, interpreted) = (sandbox.run("cases"), program(&module, &decode(&module).unwrap()).unwrap());
    assert_eq!(printed.lines().count(), seeds.len());
    let check = |(&seed, line): (&u64, &str)| {
        let native = line.split_whitespace().map(|byte| Scalar::new(Type::I8, byte.parse().unwrap()));
        let wrong =
            native.zip(result_bytes(&interpreted, seed)).position(|(native, expected)| !native.refines(expected))?;
        Some(format!("byte {wrong} is wrong when optimize is {optimize}:\n{}", case(seed, features)))
    };
    seeds.iter().zip(printed.lines()).filter_map(check).collect()
}

const DRIVER: &str = r#"
#include <stdio.h>
#define SHOW(n) { void case##n(void); extern unsigned char out##n[256]; case##n(); for (int i = 0; i < 256; i++) printf("%d ", out##n[i]); puts(""); }
"#;

fn result_bytes(program: &Program, seed: u64) -> Vec<Scalar> {
    let mut externals = |name: &str, _: &[Datum], _: &mut _| Err(Stop::Unsupported(name.into()));
    let outcome = program.run(&format!("case{seed}"), &[], 1 << 20, &mut externals);
    assert_eq!(outcome.results, Ok(Vec::new()), "in case {seed}");
    outcome.data.into_iter().find(|(name, _)| **name == *format!("out{seed}")).unwrap().1
}

/// `case{seed}` loads two vectors, has `work{seed}` do one op on them, and stores the result in `out{seed}`.
fn case(seed: u64, features: &str) -> String {
    let rng = &mut Rng::with_seed(seed);
    let lane = random_lane(rng);
    let filling = 128 / lane.bits().clamp(8, 64);
    let ty = Type::vector(lane, [filling, filling, 2 * filling, rng.u32(1..=9), rng.u32(1..=16)][rng.usize(..5)]);
    let (result, body) = operation(rng, ty);
    let edge = |rng: &mut Rng| [0, 0, 1, 0x41, 0x7f, 0x80, 0xff, 0xff, rng.u8(..), rng.u8(..)][rng.usize(..10)];
    let mut input: Vec<u8> = (0..512).map(|_| edge(rng)).collect();
    // Some lanes are equal, for the comparisons.
    (0..256).step_by(4).filter(|_| rng.u8(..3) == 0).for_each(|at| input.copy_within(at..at + 4, 256 + at));
    let input: String = input.iter().map(|byte| format!(" {byte}")).collect();
    format!(
        "data @in{seed} {{ i8{input} }}\ndata @out{seed} {{ zero 256 }}\n\
         func @work{seed}(a: {ty}, b: {ty}, n: i32) -> {result} llvm inline=never features=\"{features}\" {{\n{body}Return r\n}}\n\
         func @case{seed}() features=\"{features}\" {{\n\
         a = Load <{ty}> @in{seed}\nb = Load <{ty}> [256] @in{seed}\nr = Call @work{seed} a b {}\nStore @out{seed} r\nReturn\n}}\n",
        rng.u32(..ty.lanes().min(lane.bits()))
    )
}

fn random_lane(rng: &mut Rng) -> Type {
    let (usual, odd) =
        ([8, 16, 32, 64].map(Type::int), [Type::BOOL, Type::int(5), Type::int(24), Type::I128, Type::F16]);
    match rng.u8(..12) {
        0 => odd[rng.usize(..5)],
        1..4 => [Type::F32, Type::F64][rng.usize(..2)],
        _ => usual[rng.usize(..4)],
    }
}

/// The type of `r`, and the lines that compute it from the vectors `a` and `b` and the small number `n`.
fn operation(rng: &mut Rng, ty: Type) -> (Type, String) {
    let (lane, lanes, mask) = (ty.lane(), ty.lanes(), ty.mask());
    let one_of = |rng: &mut Rng, words: &str| rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap().to_owned();
    let test = match lane.is_int() {
        true => format!("m = VCmp <{mask}> [{}] a b\n", one_of(rng, "eq ne lt ge gt le ltu geu gtu leu")),
        false => format!(
            "m = VFCmp <{mask}> [{}] a b\n",
            one_of(rng, "oeq une olt uge ogt ule ole ugt oge ult one ueq ord uno")
        ),
    };
    let index = |rng: &mut Rng| if rng.u8(..4) == 0 { "n".into() } else { format!("{}:i32", rng.u32(..lanes)) };
    let constant = |rng: &mut Rng| format!("{:#x}", lane.zext(rng.i64(..) >> rng.u32(..64)) >> 1);
    let mut text = String::new();
    let mut result = ty;
    _ = match (rng.u8(..16), lane.is_int()) {
        (0..4, _) => {
            let count = [lanes, lanes, lanes, lanes.div_ceil(2), (2 * lanes).min(2048 / lane.bits())][rng.usize(..5)];
            result = ty.with_lanes(count);
            let second = ["a", "b", "b", "0x0"][rng.usize(..4)];
            writeln!(text, "r = VShuffle <{result}> a {second}{}", picks(rng, lanes, count))
        }
        (4, _) => writeln!(text, "x = VExtract <{lane}> b {}\nr = VInsert a {} x", index(rng), index(rng)),
        (5, _) => {
            (0..lanes).for_each(|at| {
                _ = writeln!(text, "x{at} = VExtract <{lane}> {} {}:i32", ["a", "b"][at as usize % 2], rng.u32(..lanes))
            });
            let operand = |at| if rng.u8(..3) == 0 { format!(" {}:{lane}", constant(rng)) } else { format!(" x{at}") };
            let operands: String = (0..lanes).map(operand).collect();
            if rng.bool() {
                writeln!(text, "r = VMake <{ty}>{operands}")
            } else {
                writeln!(text, "r = VSplat <{ty}> x0")
            }
        }
        (6, _) => writeln!(text, "{test}r = VSelect <{ty}> m a b"),
        (7, _) => {
            result = Type::I64;
            writeln!(text, "{test}r = VSignBits <i64> m")
        }
        (8 | 9, _) => {
            let to = std::iter::repeat_with(|| random_lane(rng))
                .find(|&to| to != lane && to.bits() * lanes <= 2048)
                .unwrap();
            result = Type::vector(to, lanes);
            let op = match (lane.is_int(), to.is_int()) {
                (true, true) if to.bits() < lane.bits() => "VTrunc",
                (true, true) => "VZext VSext",
                (true, false) => "VIntToF VIntToFU",
                (false, true) => "VFToInt VFToIntU",
                (false, false) => "VFConvert",
            };
            writeln!(text, "r = {} <{result}> a", one_of(rng, op))
        }
        (10, _) => {
            let to =
                std::iter::repeat_with(|| random_lane(rng)).find(|to| ty.bits().is_multiple_of(to.bits())).unwrap();
            result = if to.bits() == ty.bits() && to != Type::BOOL && rng.bool() { to } else { ty.viewed_as(to) };
            writeln!(text, "x = Bitcast <{result}> a\ny = Bitcast <{ty}> x\nr = Bitcast <{result}> y")
        }
        (11, true) => {
            let count = match lane.bits() {
                32 => "c = Copy n".into(),
                bits => format!("c = {} <{lane}> n", if bits < 32 { "Trunc" } else { "Zext" }),
            };
            let by = if rng.bool() { "c".into() } else { format!("{}:{lane}", rng.u32(..lane.bits())) };
            match rng.u8(..3) {
                0 => writeln!(text, "c = VAnd b {}\nr = {} a c", (lane.bits() - 1) & 63, one_of(rng, "VShl VShr VSar")),
                _ => writeln!(text, "{count}\nr = {} a {by}", one_of(rng, "VShlBy VShrBy VSarBy")),
            }
        }
        (12, _) if rng.bool() => writeln!(text, "r = {} a", if lane.is_int() { "VAbs" } else { "VFSqrt" }),
        (_, is_int) => {
            let integer = "VAdd VSub VMul VMul VMulHi VMulHiU VAnd VOr VXor VMin VMax VMinU VMaxU VAddSat VAddSatU VSubSat VSubSatU VAverageU";
            let on_pairs = format!("{integer} VMulHalves VByteDistance");
            let integer = if lane.bits().is_multiple_of(16) { &on_pairs } else { integer };
            let op = one_of(rng, if is_int { integer } else { "VFAdd VFSub VFMul VFDiv VFLesser VFGreater" });
            writeln!(text, "r = {op} a {}", if rng.u8(..4) == 0 { constant(rng) } else { "b".into() })
        }
    };
    (result, text)
}

/// Random picks, or one of the patterns that have instructions, over runs of lanes and with some left open.
fn picks(rng: &mut Rng, lanes: u32, count: u32) -> String {
    let (run, kind, step, is_exchanged) = (1 << rng.u32(..3), rng.u8(..9), rng.u32(..lanes), rng.bool());
    let (random, has_open, half): (Vec<u32>, _, _) =
        ((0..count).map(|_| rng.u32(..2 * lanes)).collect(), rng.u8(..4) == 0, lanes.div_ceil(2));
    let pick = |at: u32| {
        let (unit, within) = (at / run, at % run);
        let pick = match kind {
            0 => at + step,
            1 => step % 2 * half + unit / 2 * run + within + unit % 2 * lanes,
            2 => 2 * unit * run + within,
            3 => at + random[unit as usize] % 2 * lanes,
            4 => random[unit as usize] % lanes / run * run + within,
            5 => {
                random[(at % half / run) as usize] / run * run % half
                    + within
                    + at / half * half
                    + random[(at % half / run) as usize] / lanes * lanes
            }
            6 => step,
            _ => random[unit as usize] / run * run + within,
        };
        let pick = (pick + if is_exchanged { lanes } else { 0 }) % (2 * lanes);
        if has_open && rng.u8(..3) == 0 { " -1:i32".into() } else { format!(" {pick}:i32") }
    };
    (0..count).map(pick).collect()
}
