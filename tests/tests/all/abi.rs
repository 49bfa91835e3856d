//! Generated signatures pass their values intact between Weir's code and gcc's, in both directions.
//!
//! Each caller passes globals and stores the result; each callee stores its parameters and returns a global. A driver
//! fills the originals with noise and compares the copies, scalar by scalar.

use std::fmt::Write;

use fastrand::Rng;
use weir_tests::sandbox::{Expect, Sandbox};

const FUNCTIONS: usize = 60;

#[test]
fn c_signatures_agree_with_gcc() {
    agree_with_gcc(1, true, |sandbox, _, side, level| {
        sandbox.weir(&format!("cc -w {level} -c {side}.c -o weir.o")).succeeds();
    });
}

#[test]
fn ssa_aggregates_agree_with_gcc() {
    agree_with_gcc(2, false, |sandbox, suite, side, level| {
        sandbox.write("weir.ssa", suite.ssa(side == "callers"));
        sandbox.weir(&format!("build {level} weir.ssa -o weir.o")).succeeds();
    });
}

fn agree_with_gcc(seed: u64, has_unions: bool, compile: impl Fn(&Sandbox, &Suite, &str, &str)) {
    for sandbox in Sandbox::for_each_target(&[]) {
        let mut maker = Maker { rng: Rng::with_seed(seed), scalars: scalars(sandbox.cpu()), has_unions };
        let random = sandbox.sample(FUNCTIONS / 3, 0..FUNCTIONS).map(|_| maker.prototype());
        let suite = Suite(random.chain(borderline_prototypes()).collect());
        for (name, text) in ["callers.c", "callees.c", "driver.c"].into_iter().zip(suite.c()) {
            sandbox.write(name, text);
        }
        // A weak definition steps back where Weir supplies one.
        let mut gcc = sandbox.tool("gcc", "-w -c -DWEAK=__attribute__((weak)) callers.c callees.c driver.c");
        gcc.args((sandbox.cpu() == "arm").then_some("-mfp16-format=ieee")).succeeds();
        let builds = [("callers", "-O2"), ("callees", "-O2"), ("callers", "-O0"), ("callees", "-O0")];
        for (side, level) in sandbox.sample(2, builds) {
            compile(&sandbox, &suite, side, level);
            sandbox.tool("gcc", "weir.o callers.o callees.o driver.o").succeeds();
            assert_eq!(sandbox.run("a.out"), "intact\n", "with {side} from Weir at {level}");
        }
    }
}

/// Its names in C and in `.ssa`.
type Scalar = (&'static str, &'static str);

#[derive(Clone)]
enum Shape {
    Scalar(Scalar),
    Struct(Vec<Shape>),
    Union(Vec<Shape>),
    Array(Box<Shape>, usize),
}

const CHAR: Scalar = ("signed char", "i8");
const INT: Scalar = ("int", "i32");
const LONG: Scalar = ("long long", "i64");
const FLOAT: Scalar = ("float", "f32");
const DOUBLE: Scalar = ("double", "f64");

/// The first is left out of aggregates. Those that `...` does not promote are last.
fn scalars(cpu: &str) -> [Scalar; 15] {
    let (half, wide) = (("_Float16", "f16"), ("__int128", "i128"));
    let (half, wide, longest) = match cpu {
        "x86_64" => (half, wide, "f80"),
        "aarch64" => (half, wide, "f128"),
        "arm" => (half, LONG, "f64"),
        "powerpc64le" => (FLOAT, wide, "f64pair"),
        _ => (FLOAT, wide, "f128"),
    };
    let [bytes, floats, ints, doubles] = [("u8x8", "i8x8"), ("f32x2", "f32x2"), ("i32x4", "i32x4"), ("f64x2", "f64x2")];
    let (short, pointer, longest) = (("short", "i16"), ("void *", "ptr"), ("long double", longest));
    [half, CHAR, short, FLOAT, FLOAT, INT, LONG, pointer, DOUBLE, wide, longest, bytes, floats, ints, doubles]
}
const PROMOTED: usize = 5;

/// Aggregates that straddle the last register of a class, and small values that may fill a gap before it.
fn borderline_prototypes() -> Vec<Prototype> {
    let many = |scalar, count| vec![Shape::Scalar(scalar); count];
    let record = |scalar, count| vec![Shape::Struct(many(scalar, count))];
    let lists = [
        [many(INT, 1), record(INT, 5), many(INT, 1), record(CHAR, 3)],
        [many(INT, 1), record(LONG, 4), many(CHAR, 1), record(INT, 1)],
        [many(INT, 3), many(LONG, 1), many(INT, 3), record(CHAR, 11)],
        [many(INT, 7), record(LONG, 2), many(INT, 1), record(DOUBLE, 1)],
        [many(FLOAT, 1), many(DOUBLE, 2), record(FLOAT, 2), many(FLOAT, 2)],
        [many(FLOAT, 1), many(DOUBLE, 6), record(DOUBLE, 2), many(FLOAT, 2)],
        [many(DOUBLE, 8), record(INT, 6), many(DOUBLE, 1), record(INT, 2)],
        [many(FLOAT, 11), record(FLOAT, 5), many(INT, 1), record(FLOAT, 4)],
    ];
    let with_result =
        |shapes: Vec<Shape>| Prototype { shapes: [&shapes[..], &shapes[shapes.len() - 1..]].concat(), fixed: None };
    lists.map(|list| with_result(list.concat())).into()
}

struct Maker {
    rng: Rng,
    scalars: [Scalar; 15],
    has_unions: bool,
}

impl Maker {
    fn prototype(&mut self) -> Prototype {
        let count = if self.rng.bool() { self.rng.usize(1..7) } else { self.rng.usize(7..20) };
        let fixed = (self.rng.u8(..4) == 0).then(|| self.rng.usize(1..=count));
        let shape = |at: usize| match self.rng.u8(..5) {
            0 | 1 => self.aggregate(1),
            _ => self.scalar(if fixed.is_some_and(|fixed| at + 1 >= fixed) { PROMOTED } else { 0 }),
        };
        Prototype { shapes: (0..=count).map(shape).collect(), fixed }
    }

    fn scalar(&mut self, first: usize) -> Shape {
        Shape::Scalar(self.scalars[self.rng.usize(first..self.scalars.len())])
    }

    fn aggregate(&mut self, depth: u32) -> Shape {
        let count = if self.rng.u8(..6) == 0 { self.rng.usize(3..8) } else { self.rng.usize(1..4) };
        // Some conventions treat aggregates of one type of float or vector apart.
        let only = (self.rng.u8(..3) == 0).then(|| self.scalars[*self.rng.choice(&[3, 8, 10, 11, 12, 13]).unwrap()]);
        let field = |_| match self.rng.u8(..8) {
            _ if let Some(only) = only => Shape::Scalar(only),
            0 if depth > 0 => self.aggregate(depth - 1),
            1 => Shape::Array(Box::new(self.scalar(1)), [1, 2, 3, 5, 20][self.rng.usize(..5)]),
            _ => self.scalar(1),
        };
        let fields = (0..count).map(field).collect();
        if self.has_unions && self.rng.u8(..4) == 0 { Shape::Union(fields) } else { Shape::Struct(fields) }
    }
}

impl Shape {
    fn declare(&self, name: &str) -> String {
        let members = |fields: &[Self]| list(fields, " ", |at, field| field.declare(&format!("m{at}")) + ";");
        match self {
            Self::Scalar((c, _)) => format!("{c} {name}"),
            Self::Struct(fields) => format!("struct {{ {} }} {name}", members(fields)),
            Self::Union(fields) => format!("union {{ {} }} {name}", members(fields)),
            Self::Array(element, count) => element.declare(&format!("{name}[{count}]")),
        }
    }

    fn ssa(&self) -> String {
        match self {
            Self::Scalar((_, ssa)) => ssa.to_string(),
            Self::Struct(fields) => format!("{{{}}}", list(fields, ", ", |_, field| field.ssa())),
            Self::Array(element, count) => format!("{{{}}}", vec![element.ssa(); *count].join(", ")),
            Self::Union(_) => unreachable!("`.ssa` has no unions"),
        }
    }

    /// The members that hold no padding.
    fn paths(&self, path: String) -> Vec<String> {
        match self {
            Self::Struct(fields) | Self::Union(fields) => {
                fields.iter().enumerate().flat_map(|(at, field)| field.paths(format!("{path}.m{at}"))).collect()
            }
            Self::Array(_, count) => (0..*count).map(|at| format!("{path}[{at}]")).collect(),
            Self::Scalar(..) => vec![path],
        }
    }
}

struct Prototype {
    /// The parameters, and then the result.
    shapes: Vec<Shape>,
    /// How many parameters precede `...`, if it is there.
    fixed: Option<usize>,
}

struct Suite(Vec<Prototype>);

impl Suite {
    /// The callers, the callees and the driver.
    fn c(&self) -> [String; 3] {
        let mut header = String::from("#include <stdarg.h>\n#ifndef WEAK\n#define WEAK\n#endif\n");
        for (lane, name, size) in
            [("char", "u8x8", 8), ("float", "f32x2", 8), ("int", "i32x4", 16), ("double", "f64x2", 16)]
        {
            _ = writeln!(header, "typedef {lane} {name} __attribute__((vector_size({size})));");
        }
        let [mut callers, mut callees, mut globals, mut checks] = [const { String::new() }; 4];
        for (f, Prototype { shapes, fixed }) in self.0.iter().enumerate() {
            let (result, mut compare) = (shapes.len() - 1, String::new());
            for (at, shape) in shapes.iter().enumerate() {
                let (ty, sent, got) = (format!("t{f}_{at}"), format!("sent{f}_{at}"), format!("got{f}_{at}"));
                _ = writeln!(header, "typedef {};\nextern {ty} {sent}, {got};", shape.declare(&ty));
                _ = writeln!(globals, "{ty} {sent}, {got};");
                _ = writeln!(checks, "fill(&{sent}, sizeof {sent});");
                shape
                    .paths(String::new())
                    .iter()
                    .for_each(|path| _ = writeln!(compare, "SAME({sent}{path}, {got}{path});"));
            }
            _ = writeln!(checks, "caller{f}();\n{compare}");

            let named = fixed.unwrap_or(result);
            let params =
                list(&shapes[..named], ", ", |at, _| format!("t{f}_{at} p{at}")) + fixed.map_or("", |_| ", ...");
            let args = list(&shapes[..result], ", ", |at, _| format!("sent{f}_{at}"));
            _ = writeln!(header, "t{f}_{result} callee{f}({params});\nvoid caller{f}(void);");
            _ = writeln!(callers, "WEAK void caller{f}(void) {{ got{f}_{result} = callee{f}({args}); }}");
            let start = fixed.map_or(String::new(), |fixed| format!("va_list rest; va_start(rest, p{});", fixed - 1));
            let stores = list(&shapes[..result], " ", |at, _| match at < named {
                true => format!("got{f}_{at} = p{at};"),
                false => format!("got{f}_{at} = va_arg(rest, t{f}_{at});"),
            });
            _ = writeln!(
                callees,
                "WEAK t{f}_{result} callee{f}({params}) {{ {start} {stores} return sent{f}_{result}; }}"
            );
        }
        let driver = format!("{DRIVER}{globals}int main(void) {{\n{checks}puts(\"intact\");\n}}\n");
        [callers, callees, driver].map(|text| format!("{header}{text}"))
    }

    /// The callers, or the callees that are not variadic.
    fn ssa(&self, is_callers: bool) -> String {
        let mut text = String::new();
        for (f, Prototype { shapes, fixed }) in self.0.iter().enumerate() {
            let result = shapes.len() - 1;
            let passed = |at: usize| {
                let extension =
                    if matches!(shapes[at], Shape::Scalar((_, "i8" | "i16" | "i32"))) { " signext" } else { "" };
                format!("t{f}_{at}{extension}")
            };
            for (at, shape) in shapes.iter().enumerate() {
                _ = writeln!(text, "type t{f}_{at} = {}\ndata @sent{f}_{at}\ndata @got{f}_{at}", shape.ssa());
            }
            let named = &shapes[..fixed.unwrap_or(result)];
            let params = list(named, ", ", |at, _| format!("p{at}: {}", passed(at))) + fixed.map_or("", |_| ", ...");
            _ = write!(text, "func @callee{f}({params}) -> {}", passed(result));
            let load = |at: usize| format!("p{at} = Load <t{f}_{at}> @sent{f}_{at}\n");
            let store = |at: usize| format!("Store @got{f}_{at} p{at}\n");
            if is_callers {
                let (loads, args) =
                    ((0..result).map(load).collect::<String>(), list(&shapes[..result], " ", |at, _| format!("p{at}")));
                _ = write!(
                    text,
                    "\nfunc @caller{f}() {{\n{loads}p{result} = Call @callee{f} {args}\n{}Return\n}}",
                    store(result)
                );
            } else if fixed.is_none() {
                _ = write!(
                    text,
                    " {{\n{}{}Return p{result}\n}}",
                    (0..result).map(store).collect::<String>(),
                    load(result)
                );
            }
            text.push('\n');
        }
        text
    }
}

const DRIVER: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define SAME(sent, got) same(&sent, &got, _Generic(sent, long double: __LDBL_MANT_DIG__ == 64 ? 10 : sizeof sent, default: sizeof sent), #got)
static void same(void *sent, void *got, size_t size, char *name) { if (memcmp(sent, got, size)) puts(name); }
static void fill(void *to, size_t size) { while (size--) ((char *)to)[size] = rand(); }
"#;

fn list(shapes: &[Shape], separator: &str, item: impl Fn(usize, &Shape) -> String) -> String {
    shapes.iter().enumerate().map(|(at, shape)| item(at, shape)).collect::<Vec<_>>().join(separator)
}
