//! Random edits to programs in C, C++ and Rust. After each, the store and live sessions must give the object of a clean build.

use std::fmt::Write;

use fastrand::Rng;
use tempfile::tempdir;
use weir_driver::{Config, Session};
use weir_tests::sandbox::{Expect, Sandbox};

use super::{bitcode, build, config, rebuild};

const FUNCTIONS: usize = 12;
const LINKAGES: &[&str] = &["", "static", "static", "static inline", "WITH(weak)", "WITH(visibility(\"hidden\"))"];
const ATTRIBUTES: &[&str] = &["", "", "", "WITH(noinline)", "WITH(cold)", "WITH(optnone)", "WITH(target(\"popcnt\"))"];
const TYPES: &[&str] = &["int", "long", "unsigned char"];
const GLOBALS: &[&str] = &["", "static", "const", "static const", "const WITH(weak)", "_Thread_local"];
const FLAGS: &[&[&str]] =
    &[&[], &["-g"], &["-fPIC"], &["-fno-pic"], &["-mpopcnt", "-mbmi2"], &["-fno-omit-frame-pointer"]];

/// A program that can be edited at random.
trait Version: Clone {
    fn edited(&self, rng: &mut Rng) -> Self;
    fn source(&self) -> String;
    fn bitcode(&self) -> Vec<u8>;

    fn is_optimized(&self) -> bool {
        true
    }
}

#[test]
fn every_build_of_c_equals_a_clean_one() {
    (0..4).for_each(|seed| check(seed, 75, Program::new(&mut Rng::with_seed(seed))));
}

#[test]
fn every_build_of_cxx_equals_a_clean_one() {
    let front_end =
        |source: &str, is_debug| bitcode(source, &["-xc++", "-std=c++20", if is_debug { "-g" } else { "-g0" }]);
    (0..2).for_each(|seed| check(seed, 40, Template::new(include_str!("../../../edits/shapes.cc"), front_end)));
}

#[test]
fn every_build_of_rust_equals_a_clean_one() {
    let front_end = |source: &str, is_debug| {
        let sandbox = Sandbox::new(&[("shapes.rs", source)]);
        let flags = "--edition=2021 --crate-type=lib --emit=llvm-bc -Awarnings -Copt-level=3 -Cno-prepopulate-passes";
        sandbox.command("rustc", &format!("{flags} -Cdebuginfo={} shapes.rs", 2 * u8::from(is_debug))).succeeds();
        sandbox.bytes("shapes.bc")
    };
    (0..2).for_each(|seed| check(seed, 20, Template::new(include_str!("../../../edits/shapes.rs.txt"), front_end)));
}

fn check(seed: u64, steps: usize, first: impl Version) {
    let (mut rng, store, live_store) = (Rng::with_seed(seed), tempdir().unwrap(), tempdir().unwrap());
    let stores = [None, Some(live_store.path())];
    let mut sessions = stores.map(|store| Session::new(config(store)).unwrap());
    let (mut versions, mut reused) = (vec![first], 0);
    for step in 0..steps {
        let undo = rng.u8(..8) == 0;
        let program = if undo { rng.choice(&versions).unwrap().clone() } else { versions[step].edited(&mut rng) };
        let (source, input) = (program.source(), program.bitcode());
        let mut options = |store| Config {
            keep_stages: seed.is_multiple_of(2),
            optimize: program.is_optimized(),
            jobs: rng.usize(1..=4),
            ..config(store)
        };
        let clean = build(Config { jobs: 1, ..options(None) }, &input).object;

        let stored = build(options(Some(store.path())), &input);
        assert!(stored.object == clean, "the store differs at seed {seed}, step {step}:\n{source}");
        reused += stored.stats.reused;
        for (session, store) in sessions.iter_mut().zip(stores) {
            session.configure(options(store)).unwrap();
            assert!(
                rebuild(session, &input).object == clean,
                "a session differs at seed {seed}, step {step}:\n{source}"
            );
        }
        versions.push(program);
    }
    assert!(reused > steps, "the edits leave too little to reuse");
}

/// A text in which each `‹one¦other›` is a choice.
#[derive(Clone)]
struct Template {
    /// The options of each part of the text, and which is taken.
    parts: Vec<(Vec<&'static str>, usize)>,
    is_debug: bool,
    front_end: fn(&str, bool) -> Vec<u8>,
}

impl Template {
    fn new(text: &'static str, front_end: fn(&str, bool) -> Vec<u8>) -> Self {
        let parts = text.split(['‹', '›']).map(|part| (part.split('¦').collect(), 0)).collect();
        Self { parts, is_debug: false, front_end }
    }
}

impl Version for Template {
    fn edited(&self, rng: &mut Rng) -> Self {
        let mut new = Self { is_debug: self.is_debug != (rng.u8(..12) == 0), ..self.clone() };
        let choices: Vec<_> = new.parts.iter_mut().filter(|(options, _)| options.len() > 1).collect();
        let (options, taken) = rng.choice(choices).unwrap();
        *taken = (*taken + rng.usize(1..options.len())) % options.len();
        new
    }

    fn source(&self) -> String {
        self.parts.iter().map(|(options, taken)| options[*taken]).collect()
    }

    fn bitcode(&self) -> Vec<u8> {
        (self.front_end)(&self.source(), self.is_debug)
    }
}

#[derive(Clone)]
struct Program {
    /// In the order of the file. Those that are missing are only declared.
    functions: Vec<Function>,
    /// The type of each function's parameter and result.
    types: [&'static str; FUNCTIONS],
    fields: [(&'static str, char); 3],
    table: [u8; 4],
    table_kind: &'static str,
    /// The function that a constant pointer names.
    pointed_to: usize,
    flags: usize,
    optimize: bool,
}

#[derive(Clone)]
struct Function {
    number: usize,
    linkage: &'static str,
    attribute: &'static str,
    statements: Vec<String>,
}

impl Program {
    fn new(rng: &mut Rng) -> Self {
        Self {
            functions: (0..FUNCTIONS).map(|number| Function::new(rng, number)).collect(),
            types: ["int"; FUNCTIONS],
            fields: [("int", 'a'), ("long", 'b'), ("short", 'c')],
            table: [1, 2, 3, 4],
            table_kind: "static const",
            pointed_to: 0,
            flags: 0,
            optimize: true,
        }
    }
}

impl Version for Program {
    fn bitcode(&self) -> Vec<u8> {
        bitcode(&self.source(), FLAGS[self.flags])
    }

    fn is_optimized(&self) -> bool {
        self.optimize
    }

    fn edited(&self, rng: &mut Rng) -> Self {
        let mut new = self.clone();
        let (index, number) = (rng.usize(..self.functions.len()), rng.usize(..FUNCTIONS));
        let function = &mut new.functions[index];
        match rng.u8(..18) {
            0..3 => *rng.choice(&mut function.statements).unwrap() = statement(rng),
            3 => function.statements.push(statement(rng)),
            4 | 5 => function.linkage = pick(rng, LINKAGES),
            6 => function.attribute = pick(rng, ATTRIBUTES),
            7 => new.types[number] = pick(rng, TYPES),
            8 => rng.shuffle(&mut new.functions),
            9 => rng.shuffle(&mut new.fields),
            10 => new.table[rng.usize(..4)] = rng.u8(..),
            11 => new.table_kind = pick(rng, GLOBALS),
            12 => new.pointed_to = number,
            13 => new.flags = rng.usize(..FLAGS.len()),
            14 => new.optimize = rng.u8(..4) > 0,
            15 if self.functions.len() > FUNCTIONS / 2 => _ = new.functions.remove(index),
            _ => {
                new.functions.retain(|function| function.number != number);
                new.functions.insert(0, Function::new(rng, number));
            }
        }
        new
    }

    fn source(&self) -> String {
        let mut text = String::from("#define WITH(x) __attribute__((x))\nint puts(const char *); int counter;\n");
        let fields: String = self.fields.iter().map(|(ty, name)| format!("{ty} {name}; ")).collect();
        let [a, b, c, d] = self.table;
        writeln!(text, "struct s {{ {fields}}} object; {} int table[] = {{{a}, {b}, {c}, {d}}};", self.table_kind)
            .unwrap();
        let header = |number: usize| {
            let defined = self.functions.iter().find(|function| function.number == number);
            let (linkage, attribute) = defined.map_or(("", ""), |function| (function.linkage, function.attribute));
            format!("{linkage} {attribute} {0} f{number}({0} x)", self.types[number])
        };
        (0..FUNCTIONS).for_each(|number| writeln!(text, "{};", header(number)).unwrap());
        writeln!(text, "static __typeof(&f{0}) const pointers[] = {{0, f{0}}};", self.pointed_to).unwrap();
        for function in &self.functions {
            writeln!(text, "{} {{\n{}\nreturn x;\n}}", header(function.number), function.statements.join("\n"))
                .unwrap();
        }
        text
    }
}

impl Function {
    fn new(rng: &mut Rng, number: usize) -> Self {
        let statements = (0..rng.usize(1..4)).map(|_| statement(rng)).collect();
        Self { number, linkage: pick(rng, LINKAGES), attribute: pick(rng, ATTRIBUTES), statements }
    }
}

fn statement(rng: &mut Rng) -> String {
    let (n, callee) = (rng.u8(..4), rng.usize(..FUNCTIONS));
    match rng.u8(..13) {
        0 | 1 => format!("x += f{callee}(x);"),
        2 => format!("if (x > {n}) x = f{callee}({n}) + f{callee}({n});"),
        3 => format!("x = x * {} + {n};", rng.u8(..)),
        4 => format!("x += table[{n}];"),
        5 => "x ^= table[x & 3];".into(),
        6 => format!("x += object.{};", rng.char('a'..='c')),
        7 => format!("counter += {n};"),
        8 => format!("puts(\"text {}\");", rng.u8(..8)),
        9 => format!("x += \"{}abcd\"[{n}];", rng.u8(..)),
        10 => "x += pointers[1](x);".into(),
        11 => format!("{{ int local[] = {{{n}, 5, 7, 9}}; x += local[x & 3] + __builtin_popcount(x); }}"),
        _ => format!("for (int i = 0; i < counter; i++) x += f{callee}(i);"),
    }
}

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}
