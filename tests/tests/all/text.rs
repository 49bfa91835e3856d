//! The text form, the verifier and their manual.

use std::sync::Arc;

use weir_driver::{Config, Session};
use weir_ir::{text::print_module, *};
use weir_tests::{externals::interpret, generate::RandomProgram, sandbox::*, stages::*};

use crate::{files, random::seeds};

const MANUAL: &str = include_str!("../../../docs/ssa.md");

fn reprint(text: &str) -> Result<String> {
    let module = parse("test.ssa", text)?;
    print_module(&module, |_, body| body.decoder.decode(target_of(&module)))
}

fn examples() -> impl Iterator<Item = &'static str> {
    MANUAL.split("```ssa\n").skip(1).map(|rest| rest.split("```").next().unwrap())
}

#[test]
fn the_manual_defines_every_generic_op() {
    let target = weir_targets::host();
    let defined: Vec<&str> = MANUAL.lines().filter_map(|line| line.strip_prefix("| `")?.split(" | ").next()).collect();
    for op in target.all_ops().filter(|op| op.is_generic()) {
        let name = target.row(op).name;
        assert!(defined.iter().any(|cell| cell.split(['`', ' ']).any(|word| word == name)), "{name}");
    }
}

#[test]
fn examples_and_files_parse_and_print_back() {
    assert!(examples().count() > 0);
    for text in examples().map(String::from).chain(files::inputs().into_iter().map(|file| file.1)) {
        let printed = reprint(&text).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(reprint(&printed), Ok(printed));
    }
}

#[test]
fn c_programs_run_the_same_from_their_text() {
    let sandbox = Sandbox::new(&[]);
    for name in
        ["atomics", "bitcode_constructs", "computed_goto", "globals", "struct_passing", "thread_locals", "varargs"]
    {
        let source = format!("{}/programs/{name}.c", env!("CARGO_MANIFEST_DIR"));
        sandbox.command(CLANG, "-w -O2 -c -emit-llvm -Xclang -disable-llvm-passes -o a.bc").arg(source).succeeds();
        let module = weir_llvm::read(sandbox.bytes("a.bc")).unwrap();
        let text = print_module(&module, |_, body| body.decoder.decode(target_of(&module))).expect(name);
        let mut session = Session::new(Config::default()).unwrap();
        let build = session.load("a.ssa", text.into()).and_then(|()| session.build());
        sandbox.write("a.o", &*build.unwrap_or_else(|error| panic!("{name}: {error}")).object);
        let [expected, printed] = ["a.bc", "a.o"].map(|input| {
            sandbox.command(CLANG, "-w -o program").args([input, "-lm"]).succeeds();
            sandbox.run("program")
        });
        assert_eq!(printed, expected, "{name}");
    }
}

#[test]
fn a_file_reads_the_same_with_a_bom_crlf_and_tabs() {
    for (name, text) in files::inputs() {
        let saved = format!("\u{feff}{}", text.trim_end().replace("    ", "\t").replace('\n', " \r\n"));
        assert_eq!(reprint(&saved), reprint(&text), "{name}");
        assert_eq!(reprint(&text.replace('\n', "\r")), reprint(&text), "{name}");
    }
}

#[test]
fn an_error_shows_its_line() {
    let error = parse("dir/a.ssa", "func @f(x: i32) {\r\n    y = Zext <i8> x\r\n    Return\r\n}\r\n").unwrap_err();
    expect_test::expect![[r#"
        Zext must widen its operand
         --> dir/a.ssa:2:9
          |
        2 |     y = Zext <i8> x
          |         ^^^^"#]]
    .assert_eq(&error.to_string());
}

/// The line with `#!` is at fault.
#[track_caller]
fn assert_refused(text: &str, message: &str) {
    let error = parse("test.ssa", text).expect_err(text).to_string();
    let line = text.lines().position(|line| line.contains("#!")).map_or(String::new(), |line| format!("{}:", line + 1));
    assert!(error.contains(message) && error.contains(&format!("test.ssa:{line}")), "wanted `{message}`:\n{error}");
}

#[test]
fn faults_in_a_body_are_refused() {
    for (body, message) in [
        ("y = Add x p #!; Return", "operand 2 is ptr, but must be i32"),
        ("y = Add x #!; Return", "takes 2 operands, not 1"),
        ("y = Add x z #!; Return", "there is no value `z`"),
        ("x = Add x x #!; Return", "defined twice"),
        ("y = Add x y #!; Return", "not defined on every path"),
        ("If c -> a b; a:; y = Neg x; Jump b; b:; z = Neg y #!; Return", "not defined on every path"),
        ("If c -> a b; a:; Jump b; b:; y = Phi a: x #!; Return", "for each of the 2 edges"),
        ("s:; Jump a; a:; z = Neg x; y = Phi s: x #!; Return", "phis come first"),
        ("If c -> a #!; a:; Return", "expected 2 successors"),
        ("start:; Jump start #!", "entry block"),
        ("y = Neg x; a: #!; Return", "needs a terminator"),
        ("Return; y = Neg x #!", "the block has ended"),
        ("Return x #!", "lists 0 values"),
        ("y = Add x 0x100000000 #!; Return", "does not fit in i32"),
        ("y = Neg 0x10000000000000000:i128 #!; Return", "Concat"),
        ("Store p 1 #!; Return", "needs a type"),
        ("y = Bitcast <f64> x #!; Return", "keep the width"),
        ("y = PtrAdd p x #!; Return", "as wide as a pointer"),
        ("y = Cmp x x #!; Return", "takes the fields [cond]"),
        ("y = Load <i32> p align=3 #!; Return", "power of two"),
        ("y = Load <i70000> p #!; Return", "no type `i70000`"),
        ("y = Field <i64> [0] x #!; Return", "must be an aggregate"),
        ("Switch x 1 1 -> a a a #!; a:; Return", "distinct constants"),
        ("Call {(i64)} p x #!; Return", "wants i64, not i32"),
        ("m = Call <mem> {() -> i32} p; y = Neg x; r = Result <i32> [0] m #!; Return", "directly follow"),
        ("m = Entry; n = Store p x m; y = Load <i32> p m #!; Return n", "not the current memory"),
        ("m = Entry; If c -> a b; a:; n = Store p x m; Jump b; b:; Return m #!", "without a phi"),
        ("y = Transfer x #!; Return", "cannot appear at the stage"),
        ("y = IntToF <f32> x; bind var0 [0, 4] at y; Return #!", "cannot be bound"),
        ("Return; removed y = Load <i32> p #!", "removed value"),
        ("VaStart p #!; Return", "variadic"),
    ] {
        assert_refused(&format!("func @f(x: i32, p: ptr, c: i1) {{\n{}\n}}", body.replace("; ", "\n")), message);
    }
}

#[test]
fn faults_in_a_module_are_refused() {
    for (text, message) in [
        ("version 2 #!", "only version 1"),
        ("target \"z80\" #!", "`z80` is not supported"),
        ("func @f; data @f #!", "listed twice"),
        ("func @f internal #!", "needs a definition"),
        ("alias @a = @b #!; alias @b = @a", "back to itself"),
        ("alias @a = @b #!", "defined here"),
        ("data @a common { i8 1 } #!", "all zero"),
        ("data @a string=1 { \"a\\0b\\0\" } #!", "only its last one is zero"),
        ("data @a { \"a } #!; func @f", "does not end"),
        ("data @a { ptr @t } #!; data @t tls=local_exec", "thread-local"),
        ("func @f() {; Return", "the file ends"),
        ("type t = {i8, t} #!", "may not contain itself"),
    ] {
        assert_refused(&text.replace("; ", "\n"), message);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let doubling: String = (0..30).map(|level| format!("type t{} = {{t{level}, t{level}}}\n", level + 1)).collect();
    assert_refused(&format!("type t0 = {{}}\n{doubling}"), "4096 fields");
    assert_refused(&format!("type t = {}", "{".repeat(100_000)), "32 deep");
    assert_refused(&format!("func @f({})", "i8, ".repeat(5000)), "4096 parameters");
    assert_refused("data @a align=0x2000000 { i8 1 }", "from 1 to 16777216");
    assert_refused("data @a { zero 0x10000000, i8 1 }", "256 MiB");
    assert_refused("data @a { zero 0x10000000000, zero 1 }", "1 TiB");
    assert_refused("func @f() {\nReturn !16777216\n}", "from 0 to 16777215");
}

#[test]
fn a_fingerprint_depends_only_on_its_function() {
    let body = |text: &str| parse("test.ssa", text).unwrap().bodies().find(|it| &**it.0 == "f").unwrap().1.clone();
    let plain = body("func @f(x: i32) {\ny = Add x 1\nCall @g y @h @g\nReturn\n}");
    let moved = "type t = {i8}\nfunc @e(t) {\nCall @h\nReturn\n}\n# moved\nfunc @f(a: i32) {\nstart:\n\nb = Add <i32> a 0x1\nCall @g b @h @g\nReturn\n}";
    assert_eq!(body(moved).fingerprint, plain.fingerprint);
    assert_ne!(body(&moved.replace("0x1", "2")).fingerprint, plain.fingerprint);
    assert_ne!(body(&moved.replace("Add", "Add.nsw")).fingerprint, plain.fingerprint);
    assert_eq!(plain.references[..], [(SymbolRef::Named("g".into()), 2), (SymbolRef::Named("h".into()), 1)]);
    assert_eq!(Body::from_function(plain.decoder.decode(weir_targets::host()).unwrap()).fingerprint, plain.fingerprint);
}

#[test]
fn a_body_made_from_an_invalid_function_decodes_to_the_fault() {
    let mut f = Function::new(weir_targets::host(), Arc::new(Signature::new(&[], &[Type::I32])));
    Builder::start(&mut f).0.ret(&[]);
    let error = Body::from_function(f).decoder.decode(weir_targets::host()).unwrap_err();
    assert!(error.to_string().contains("lists 1 values, not 0, in `Return v0`"), "{error}");
}

#[test]
fn the_interpreter_tells_a_refinement_from_a_miscompile() {
    let run = |body: &str| {
        let text =
            format!("func @f(x: i8) -> i8 {{\n{}\nCall <i64> @observe 0:i64\nReturn y\n}}", body.replace("; ", "\n"));
        let module = parse("test.ssa", &text).unwrap();
        interpret(&program(&module, &decode(&module).unwrap()).unwrap(), "f", &[interpret::Datum::new(Type::I8, 127)])
    };
    let (wraps, promises) = (run("y = Add x 1"), run("y = Add.nsw x 1"));
    assert!(wraps.check_refines(&promises).is_ok() && promises.check_refines(&wraps).is_err());
    assert!(run("y = Add x 2").check_refines(&wraps).is_err());
    assert!(run("y = Add x 1; Call <i64> @observe 0:i64").check_refines(&wraps).is_err());

    let bound = run("y = Add x 1; bind var0 [0, 1] = y");
    let shown = |body: &str| run(body).trace[0].variables.len();
    assert!(wraps.check_variables(&bound).is_ok() && bound.check_variables(&wraps).is_err());
    assert!(run("y = Add x 1; bind var0 [0, 1] = x").check_variables(&bound).is_err());
    assert_eq!(shown("bind var0 [0, 1] = y; y = Add x 1"), 0);
    assert_eq!(shown("y = Copy x; bind var0 [0, 1] = z; removed z = Add x 1"), 1);
}

#[test]
fn the_interpreters_square_root_is_the_hosts() {
    let module = parse("test.ssa", "func @f(x: f64) -> f64 {\ny = FSqrt x\nReturn y\n}").unwrap();
    let (program, mut rng) = (program(&module, &decode(&module).unwrap()).unwrap(), fastrand::Rng::with_seed(1));
    for bits in (0..2000).map(|round| rng.u64(..0x7ff << 52) >> (round % 2 * rng.u32(..64))) {
        let expected = interpret::Datum::new(Type::F64, f64::from_bits(bits).sqrt().to_bits().into());
        assert_eq!(
            interpret(&program, "f", &[interpret::Datum::new(Type::F64, bits.into())]).results,
            Ok(vec![expected])
        );
    }
}

#[test]
fn mangled_text_gives_a_module_or_an_error() {
    let mut texts: Vec<String> =
        files::inputs().into_iter().map(|file| file.1).chain(examples().map(String::from)).collect();
    let module = parse("random.ssa", &RandomProgram::new(5).text).unwrap();
    let lowered = run_passes(&module, &pipeline(true), true).unwrap().pop().unwrap();
    texts.push(print_module(&module, |name, _| Ok(crate::random::allocate(&lowered[name]).unwrap())).unwrap());
    texts.extend(texts.clone().iter().map(|text| reprint(text).unwrap()));
    for seed in seeds(40) {
        let mut rng = fastrand::Rng::with_seed(seed);
        for text in texts.iter().filter(|text| text.len() < 20_000) {
            let mangled = mangle(text, &mut rng);
            match std::panic::catch_unwind(|| reprint(&mangled)) {
                Ok(Ok(printed)) => assert!(reprint(&printed).is_ok(), "seed {seed}:\n{printed}"),
                Ok(Err(error)) => assert!(error.to_string().contains("test.ssa:"), "seed {seed}: {error}"),
                Err(_) => panic!("seed {seed}:\n{mangled}"),
            }
        }
    }
}

/// Exchanges, repeats or drops a few lines, words or characters.
pub fn mangle(text: &str, rng: &mut fastrand::Rng) -> String {
    const ODD: &[&str] =
        &["-1 ", "0 ", "4294967296 ", "0x8000000000000000 ", "<mem> ", "<void> ", "é", "\"", "{", "\0"];
    let mut pieces: Vec<&str> = match rng.u32(..5) {
        0 => text.split_inclusive('\n').collect(),
        1 => text.split_inclusive(|_| true).collect(),
        _ => text.split_inclusive([' ', '\n']).filter(|word| *word != " ").collect(),
    };
    for _ in 0..rng.u32(1..3) {
        let (at, other) = (rng.usize(..pieces.len()), rng.usize(..pieces.len()));
        let is_alike = |piece: &&str| {
            piece.chars().last() == pieces[at].chars().last() && piece.chars().next() == pieces[at].chars().next()
        };
        match rng.u32(..8) {
            0 => pieces[at] = "",
            1 => pieces.insert(at, pieces[other]),
            2 => pieces.swap(at, other),
            3 => pieces[at] = ODD[rng.usize(..ODD.len())],
            _ => pieces[at] = pieces[other..].iter().copied().find(is_alike).unwrap_or(""),
        }
    }
    pieces.concat()
}

/// `tests/released` holds text of version 1, from each stage, as the first release wrote it.
#[test]
fn text_of_the_first_release_opens_whole() {
    let sandbox = Sandbox::new(&[]);
    let files: Vec<_> = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("released").read_dir().unwrap().collect();
    assert_eq!(files.len(), 8);
    for file in files.into_iter().map(|entry| entry.unwrap().path()) {
        sandbox.weir("build -o a.o").arg(&file).succeeds();
        sandbox.weir("c++ a.o").succeeds();
        assert_eq!(sandbox.run("a.out"), "45 7\n", "{}", file.display());
        // Every word is read into something that is printed again.
        let (old, new) = (
            std::fs::read_to_string(&file).unwrap(),
            sandbox.weir("query").arg(&file).args(["ssa", "--after", "input"]).succeeds(),
        );
        let words = |text: &str| text.split_whitespace().filter(|&word| word != "layered").count();
        assert_eq!(words(&old), words(&new), "{}", file.display());
    }
}
