//! The example language, on every target.

use std::{path::PathBuf, sync::LazyLock};

use weir_tests::sandbox::{Expect, Sandbox, assert_mentions, built};

static BROOK: LazyLock<PathBuf> = LazyLock::new(|| built("--example", "brook"));

const TOUR: &str = include_str!("../../../examples/brook/tour.brook");
const TREES: &str = include_str!("../../../examples/brook/trees.brook");

macro_rules! kernel {
    ($name:literal) => {
        include_str!(concat!("../../../crates/xtask/workloads/kernels/", $name, ".brook"))
    };
}

/// Each with its argument, and the end of what it prints. For a kernel, that is what its twin in Go prints.
const PROGRAMS: &[(&str, &str, &str)] = &[
    (TOUR, "0", "all is well\n"),
    (TREES, "7", "16 trees of depth 5: 1008 nodes\nthe kept tree has 255 nodes\n"),
    (kernel!("matrix"), "7", "998.000000000\n"),
    (kernel!("evaluate"), "50", "4012559469200988340\n"),
    (kernel!("sieve"), "2", "83076\n"),
    (kernel!("bodies"), "50000", "142\n"),
    (kernel!("sort"), "300", "8685560665211155997\n"),
    (kernel!("table"), "80", "15840\n"),
];

fn build(sandbox: &Sandbox, source: &str, flags: &str) {
    sandbox.write("program.brook", source);
    sandbox
        .command(&*BROOK, &format!("program.brook --verify --target {} -o program.o {flags}", sandbox.target.triple))
        .succeeds();
    sandbox.clang("program.o -lm -o program").succeeds();
}

#[test]
fn programs_are_right_with_a_collection_at_every_allocation() {
    for sandbox in Sandbox::for_each_target(&[]) {
        let unoptimized = PROGRAMS[..2].iter().map(|program| (program, "--no-optimize"));
        for (&(source, argument, expected), flags) in
            sandbox.sample(4, PROGRAMS.iter().map(|program| (program, "")).chain(unoptimized))
        {
            build(&sandbox, source, flags);
            for stress in ["all", "young"] {
                let printed = sandbox.start("program").arg(argument).env("BROOK_STRESS", stress).succeeds();
                assert!(printed.ends_with(expected), "{stress} {flags}: {printed}\n{source}");
            }
        }
    }
}

#[test]
fn the_jit_runs_programs() {
    let sandbox =
        Sandbox::new(&[("trees.brook", TREES), ("tour.brook", &format!("\u{feff}{}", TOUR.replace('\n', "\r\n")))]);
    assert_mentions(&sandbox.command(&*BROOK, "trees.brook 15").succeeds(), &["the kept tree has 65535 nodes"]);
    assert_eq!(sandbox.command(&*BROOK, "tour.brook").env("BROOK_STRESS", "all").succeeds(), "all is well\n");
}

#[test]
fn a_failed_check_stops_the_program() {
    let source = "struct P { x: int }\nfn main() {\nlet (s, n) = (make([]*P, 3), argument(0));
        if n < 4 { print(s[n].x); }\nif n == 4 { print(len(s[2:n])); }\nprint(7 / (n - 5));\n}";
    for sandbox in Sandbox::for_each_target(&[]) {
        build(&sandbox, source, "");
        let index = "line 4: the index is out of range";
        for (argument, message) in
            [("3", index), ("-1", index), ("2", "nil"), ("4", "line 5: the slice"), ("5", "line 6: the divisor")]
        {
            assert_mentions(&sandbox.start("program").arg(argument).fails(1), &[message]);
        }
    }
}

#[test]
fn unsafe_programs_are_refused() {
    for (source, message) in [
        ("fn main() {\nlet x = 1;\nlet p = new &x;\n}", "bad.brook:3: a borrow can only be passed"),
        ("fn f(p: &int) -> fn() { return fn() { *p = 1; }; }\nfn main() {}", "bad.brook:1: a closure cannot capture"),
        ("fn f(p: &int) -> *int { return p; }\nfn main() {}", "expected a `*int`, not a `&int`"),
        ("fn main() { poke(0, 0); }", "there is no `poke`"),
        ("extern fn exit(status: int);\nfn main() {}", "only the runtime"),
        ("struct S { s: S }\nfn main() { let s: S; }", "holds itself"),
        (&format!("fn main() {{ print({}1); }}", "(".repeat(100_000)), "nests more than"),
    ] {
        let sandbox = Sandbox::new(&[("bad.brook", source)]);
        assert_mentions(&sandbox.command(&*BROOK, "bad.brook").fails(1), &[message]);
    }
}

#[test]
fn no_check_remains_in_the_usual_loops() {
    let source = include_str!("../../checks/checks.brook");
    let sandbox = Sandbox::new(&[("checks.brook", source)]);
    let remarks = sandbox.command(&*BROOK, "checks.brook --query remarks").succeeds();
    let names: Vec<_> = source.split("noinline fn ").skip(1).filter_map(|rest| rest.split('(').next()).collect();
    assert!(names.len() > 20);
    for name in names {
        let checks = remarks.matches(&format!("in brook.{name}: kept a")).count();
        assert_eq!(checks, usize::from(name.starts_with("keeps_")), "{name}\n{remarks}");
    }
    let shifts = sandbox.command(&*BROOK, "checks.brook --query ssa --func brook.shift_in_range").succeeds();
    assert!(shifts.contains("Sar") && !shifts.contains("Select"), "{shifts}");
}

#[test]
fn gdb_prints_a_slice_and_a_struct_whose_objects_have_moved() {
    let line = 1 + TOUR.lines().position(|line| line.contains("The debugger's test stops here")).unwrap();
    for sandbox in Sandbox::for_each_target(&[]) {
        build(&sandbox, TOUR, "");
        let stop = format!("break program.brook:{line}");
        // The two settings are what BROOK_STRESS=all makes.
        let commands = [
            "break slices",
            "continue",
            "set var *(long long *)&'runtime.stress' = 97",
            "set var *(long long *)&'runtime.young_limit' = 0",
            "break weigh",
            "continue",
            "tbreak collect",
            "continue",
            "up 2",
            "echo during\\n",
            "info args",
            "print *numbers.data@numbers.len",
            &stop,
            "continue",
            "echo after\\n",
            "print numbers",
            "print corner",
            "print *numbers.data@numbers.len",
        ];
        let transcript =
            sandbox.debug("program", &commands.iter().flat_map(|command| ["-ex", command]).collect::<Vec<_>>());
        let (during, after) =
            transcript.split_once("during\n").and_then(|it| it.1.split_once("after\n")).expect(&transcript);
        for part in [during, after] {
            assert_mentions(part, &["len = 3, cap = 7}", "{x = 2, y = 5}", "= {9, 16, 25}"]);
        }
    }
}
