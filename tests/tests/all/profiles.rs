//! Coverage, profilers, and code that a profile guides.

use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

use crate::languages::cargo;

const COUNTED: &[(&str, &str)] = &[
    ("counted.cc", include_str!("../../programs/sanitized/counted.cc")),
    ("counted.h", "inline int twice(int x) {\n    return x > 45 ? 0 : 2 * x;\n}\nint other();\n"),
    ("other.cc", "#include \"counted.h\"\nint other() { return twice(3); }\n"),
];

/// What `report` says after a run of the program, of which Weir compiles `ours` and clang the rest.
fn covered(flags: &str, ours: &[&str], report: impl Fn(&Sandbox) -> String) -> String {
    let sandbox = Sandbox::new(COUNTED);
    for file in ["counted.cc", "other.cc"] {
        let arguments = format!("{flags} -c {file}");
        if ours.contains(&file) {
            sandbox.weir(&format!("cc {arguments}"))
        } else {
            sandbox.clang(&arguments.replace("-flto", ""))
        }
        .succeeds();
    }
    sandbox.weir(&format!("c++ {flags} other.o counted.o")).succeeds();
    assert_eq!(sandbox.run("a.out"), ".........2178");
    report(&sandbox).replace(&*sandbox.path("").to_string_lossy(), "")
}

#[test]
fn source_coverage_equals_clangs() {
    let report = |sandbox: &Sandbox| {
        sandbox.command("llvm-profdata-22", "merge raw -o merged").succeeds();
        sandbox.command("llvm-cov-22", "show a.out -instr-profile=merged -show-branches=count -show-mcdc").succeeds()
    };
    let flags = "-fprofile-instr-generate=raw -fcoverage-mapping -fcoverage-mcdc";
    let expected = covered(flags, &[], report);
    assert_mentions(
        &expected,
        &["|      0|static int unused", "MC/DC Coverage for Decision", "|     51|inline int twice"],
    );
    let both = ["counted.cc", "other.cc"];
    for (more, ours) in [
        ("-O0", &both[..]),
        ("-O2 -flto -fprofile-update=atomic", &both),
        ("-O2", &both[..1]),
        ("-O2 -flto", &both[..1]),
    ] {
        assert_eq!(covered(&format!("{flags} {more}"), ours, report), expected, "{more}");
    }
}

#[test]
fn gcov_counts_equal_clangs() {
    let report = |sandbox: &Sandbox| {
        let text = sandbox.command("llvm-cov-22", "gcov -b -c -t counted.gcda").succeeds();
        // Branches are numbered in the order of the compiler's blocks.
        let fact = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["branch", _, ref count @ ..] => format!("branch {}", count.join(" ")),
            ["function", name, "called", count, ..] => format!("{name} {count}"),
            _ => line.into(),
        };
        let mut facts: Vec<String> = text.lines().map(fact).collect();
        facts.chunk_by_mut(|a, b| a.starts_with("branch") && b.starts_with("branch")).for_each(<[_]>::sort_unstable);
        facts.join("\n")
    };
    for flags in ["--coverage -O0 -flto", "--coverage -O2"] {
        let expected = covered(flags, &[], report);
        assert_mentions(&expected, &["50:    7:static int classify", "-:   27:__attribute__"]);
        let ours = covered(flags, &["counted.cc", "other.cc"], report);
        assert_eq!(ours.lines().zip(expected.lines()).find(|pair| pair.0 != pair.1), None, "{flags}");
    }
}

#[test]
fn a_moved_line_changes_gcovs_notes_and_no_code() {
    let sandbox = Sandbox::new(&[("a.c", "int f(int x) { return x ? 1 : 2; }")]);
    let build = || {
        sandbox.weir("cc -O2 --coverage -flto -c a.c").succeeds();
        sandbox.bytes("a.gcno")
    };
    let (notes, object) = (build(), sandbox.bytes("a.o"));
    sandbox.weir("cache clear").succeeds();
    assert!(build() == notes && sandbox.bytes("a.o") == object);
    sandbox.write("a.c", "\nint f(int x) { return x ? 1 : 2; }");
    assert!(build() != notes);
    assert_eq!(sandbox.stats().pop().unwrap()["compiled"], 0);
}

#[test]
fn hooks_and_gprof_see_each_call() {
    let source = r#"
        #define OWN __attribute__((no_instrument_function))
        int printf(const char *, ...), main(void);
        static inline __attribute__((always_inline)) int inner(int x) { return x + 1; }
        __attribute__((noinline)) int outer(int x) { __asm__ volatile(""); return inner(x); }
        OWN void __cyg_profile_func_enter(void *f, void *caller) { printf("(%s", f == main ? "main" : f == outer ? "outer" : "?"); }
        OWN void __cyg_profile_func_exit(void *f, void *caller) { printf(")"); }
        int main(void) { return outer(outer(1)) - 3; }"#;
    let sandbox = Sandbox::new(&[("a.c", source)]);
    for (flag, calls) in
        [("functions", "(main(outer(?))(outer(?)))"), ("functions-after-inlining", "(main(outer)(outer))")]
    {
        sandbox.weir(&format!("cc -O2 -finstrument-{flag} a.c")).succeeds();
        assert_eq!(sandbox.run("a.out"), calls);
    }
    sandbox.weir("cc -O2 -pg a.c").succeeds();
    sandbox.run("a.out");
    let graph = sandbox.command("gprof", "-b -q a.out gmon.out").succeeds();
    assert!(graph.lines().any(|line| line.contains(" 2/2 ") && line.contains(" main ")), "{graph}");
}

#[test]
fn a_profile_guides_the_code() {
    let steps: String = (1..40).map(|step| format!("x = x * {step} ^ x >> {};", step % 9 + 1)).collect();
    let source = format!(
        "int printf(const char *, ...), atoi(const char *);
        unsigned large(unsigned x) {{ {steps} return x; }}
        __attribute__((noinline)) unsigned never(unsigned x) {{ return x * 7; }}
        int main(int count, char **words) {{
            unsigned sum = large(count);
            for (int i = 0, rounds = atoi(words[1]); i < rounds; i++)
                switch (i % 64 ? 2 : i / 64 % 8) {{
                case 0: sum += 3; break; case 1: sum ^= i; break; case 2: sum = large(sum + i); break;
                case 3: sum *= 5; break; case 4: sum -= i; break; case 9: sum = never(sum);
                }}
            printf(\"%u\", count > 2 ? never(sum) : sum);
        }}"
    );
    let sandbox = Sandbox::new(&[("a.c", &source)]);
    let train = |rounds: &str| {
        sandbox.weir("cc -O2 -fprofile-generate=counts a.c").succeeds();
        let printed = sandbox.start("a.out").arg(rounds).succeeds();
        sandbox.command("llvm-profdata-22", "merge counts -o default.profdata").succeeds();
        std::fs::remove_dir_all(sandbox.path("counts")).unwrap();
        sandbox.weir("cc -O2 -fprofile-use -c a.c").succeeds();
        sandbox.weir("cc a.o").succeeds();
        assert_eq!(sandbox.start("a.out").arg(rounds).succeeds(), printed);
    };
    train("100000");
    assert_mentions(&sandbox.command("objdump", "-t a.o").succeeds(), &["F .text.hot", "F .text.unlikely"]);
    let remarks = sandbox.weir("query a.c remarks --func main --cflag -fprofile-use").succeeds();
    assert_mentions(&remarks, &["inlined large: the profile says that the call is hot", "did not inline large"]);
    train("101000");
    assert_eq!(sandbox.stats().pop().unwrap()["compiled"], 0);

    sandbox.write("a.c", source.replace("case 4:", "case 5: if (sum) break; case 4:"));
    sandbox.weir("cc -O2 -fprofile-use -Wno-profile-instr-out-of-date a.c").succeeds();
    sandbox.start("a.out").arg("9").succeeds();
    sandbox.clang("-O2 -fprofile-generate=counts a.c").succeeds();
    sandbox.start("a.out").arg("9").succeeds();
    sandbox.command("llvm-profdata-22", "merge counts -o default.profdata").succeeds();
    assert_mentions(&sandbox.weir("cc -O2 -fprofile-use a.c").fails(1), &["a profile of LLVM's own code"]);
}

#[test]
fn rust_is_covered() {
    let library =
        "pub fn pick<T>(first: bool, a: T, b: T) -> T {\n    if first {\n        return a;\n    }\n    b\n}\n";
    let main = "fn main() {\n    print!(\"{}\", (0..5).map(|i| a::pick(i < 2, 1, 2)).sum::<i32>())\n}\n";
    let manifest = "[package]\nname = \"a\"\nedition = \"2021\"\n";
    let sandbox = Sandbox::new(&[("Cargo.toml", manifest), ("src/lib.rs", library), ("src/main.rs", main)]);
    for (profile, folder) in [("dev", "debug"), ("release", "release")] {
        let mut run = cargo(&sandbox, &format!("run -q --profile {profile}"));
        assert_eq!(run.env("RUSTFLAGS", "-Cinstrument-coverage").env("LLVM_PROFILE_FILE", "raw").succeeds(), "8");
        sandbox.command("llvm-profdata-22", "merge raw -o merged").succeeds();
        let shown =
            sandbox.command("llvm-cov-22", &format!("show target/weir/{folder}/a -instr-profile=merged")).succeeds();
        assert_mentions(&shown, &["5|    if first {", "2|        return a;", "3|    b"]);
    }
}
