//! Front ends other than that of C: C++, Rust, MLIR and Fortran.

use weir_tests::judge::Judge;
use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

use crate::debugger::session;
use crate::programs::program;

#[test]
fn exceptions_survive_inlining() {
    let source = program("cxx/exceptions.cc");
    let mut judge = Judge::new(&source, "--driver-mode=g++ -std=c++14");
    judge.ignores_byte_order = true;
    for sandbox in Sandbox::for_each_target(&[]) {
        for flags in sandbox.sample(2, ["-O0", "-O2", "-O2 -g -fno-pic -no-pie", "-O2 -S -o text.s"]) {
            sandbox.weir(&format!("c++ -w -std=c++14 {flags}")).arg(&source).succeeds();
            if flags.contains("-S") {
                sandbox.tool("g++", "text.s").succeeds();
            }
            judge.check(&sandbox, flags);
        }
    }
}

#[test]
fn objects_mix_with_those_of_gcc_and_share_templates() {
    for sandbox in Sandbox::for_each_target(&[]).filter(Sandbox::is_thorough) {
        for name in ["library", "program"] {
            let source = program(&format!("cxx/{name}.cc"));
            // On MIPS, gcc's copy of an inline destructor breaks if an alias of it comes from LLVM's front end.
            let level = if sandbox.cpu() == "mips64el" { "-O2" } else { "-O0" };
            sandbox.tool("g++", &format!("-std=c++17 {level} -c -o gcc-{name}.o")).arg(&source).succeeds();
            sandbox.weir("c++ -std=c++17 -O2 -g -c").arg(&source).succeeds();
        }
        assert!(sandbox.stats()[1]["reused"].as_u64() > Some(0), "`doubled` is compiled once");
        sandbox.tool("g++", "gcc-program.o gcc-library.o").succeeds();
        let expected = sandbox.run("a.out");
        assert_mentions(&expected, &["10 5 1\n", "thread!\n7 ", "direct "]);
        for objects in ["program.o library.o", "gcc-program.o library.o", "program.o gcc-library.o"] {
            sandbox.weir(&format!("c++ {objects} -Wl,--fatal-warnings")).succeeds();
            assert_eq!(sandbox.run("a.out"), expected, "{objects}");
        }
    }
}

#[test]
fn tools_speak_demangled_names() {
    let source = "namespace n { static int twice(int x) { return 2 * x; } int f(int x) { return twice(x); } int f(char) { return 0; } }";
    let sandbox = Sandbox::new(&[("a.cc", source)]);
    assert_mentions(&sandbox.weir("query a.cc functions").succeeds(), &["_ZN1n1fEi  n::f(int)\n"]);
    assert_mentions(&sandbox.weir("query a.cc remarks --func n::f(int)").succeeds(), &["inlined n::twice(int)"]);
    assert_mentions(
        &sandbox.weir("query a.cc callgraph --func n::twice").succeeds(),
        &["n::f(int):\n  -> n::twice(int)"],
    );
    assert_mentions(&sandbox.weir("query a.cc asm --func n::f").fails(1), &["2 functions", "_ZN1n1fEc"]);
    assert_mentions(&sandbox.weir("profile a.cc").succeeds(), &["n::f(char)"]);
    assert_mentions(&sandbox.weir("explain").succeeds(), &["n::f(char): it is new"]);
}

#[test]
fn gdb_shows_classes() {
    let source = include_str!("../../gdb/programs/classes.cc");
    let sandbox = Sandbox::new(&[("classes.cc", source)]);
    sandbox.weir("c++ -O2 -g classes.cc -o program").succeeds();
    let script = [
        (&*format!("break {}", line_with(source, "/* measures */")), ""),
        ("run", "Polygon<double, 3>::measure (this="),
        ("print squares", "std::vector of length 3, capacity 4 = {1, 4, 9}"),
        ("print lengths", "= {1, 2, 3}"),
        ("print *this", "id = 9, static count = 3"),
        ("print kind", "shapes::v1::Kind::Round"),
        ("print scale * N", "= 4.5"),
        ("print this->sides()", "= 3"),
        ("print shapes::v1::Root::count", "= 3"),
    ];
    session(&sandbox, &script);
}

fn line_with(source: &str, text: &str) -> usize {
    1 + source.lines().position(|line| line.contains(text)).expect("the comment exists")
}

fn rust_project() -> Sandbox {
    let sandbox = Sandbox::new(&[]);
    sandbox.command("cp", "-R").arg(program("rust/.")).arg(".").succeeds();
    sandbox
}

pub fn cargo(sandbox: &Sandbox, arguments: &str) -> std::process::Command {
    let mut command = sandbox.weir(&format!("cargo {arguments}"));
    command.env_remove("CARGO_TARGET_DIR").env_remove("RUSTFLAGS");
    command
}

const PRINTED: &str = "panic in shapes/src/lib.rs\nSome(\"no area for blob\") 2221 12\n3 485 None -2147483648\n3 42";

#[test]
fn cargo_builds_again_only_what_changed() {
    let sandbox = rust_project();
    let run = || cargo(&sandbox, "run --release").succeeds();
    assert_eq!(run(), format!("{PRINTED} false\n"));
    assert!(!sandbox.path("target/release").exists());
    let symbols = sandbox.command("nm", "target/weir/release/tour").succeeds();
    assert!(symbols.contains("area") && !symbols.contains("never_called"));

    let main = sandbox.read("src/main.rs");
    sandbox.command("cp", "target/weir/release/tour program").succeeds();
    let root = sandbox.command("rustc", "--print sysroot").succeeds();
    let script = [
        (&*format!("python sys.path.append('{}/lib/rustlib/etc')", root.trim()), ""),
        ("python import gdb_lookup; gdb_lookup.register_printers(gdb.current_progspace())", ""),
        (&format!("break main.rs:{}", line_with(&main, "// inspects")), ""),
        ("run", "tour::inspect (count="),
        ("print squares", "Vec(size=3) = {1, 4, 9}"),
        ("print shape", "shapes::Shape::Box{width: 3, height: 4}"),
        ("print label", "::None"),
    ];
    session(&sandbox, &script);

    let compiled_after = |name: &str, text: String| {
        sandbox.write(name, text);
        sandbox.write("stats", "");
        assert_eq!(run(), format!("{PRINTED} false\n"));
        let stats = sandbox.stats();
        let has_library = stats.iter().any(|module| module["input"].as_str().unwrap().contains("libshapes"));
        (stats.iter().map(|module| module["compiled"].as_u64().unwrap()).sum::<u64>(), has_library)
    };
    assert_eq!(compiled_after("src/main.rs", format!("\n{main}")), (0, false));
    assert_eq!(compiled_after("shapes/src/lib.rs", format!("\n{}", sandbox.read("shapes/src/lib.rs"))), (0, true));
    assert_eq!(compiled_after("src/main.rs", main.replace("height: 4", "height: 5")), (1, false));
}

#[test]
fn cargo_tests_and_keeps_the_users_flags() {
    let sandbox = rust_project();
    let tested = cargo(&sandbox, "test --workspace").succeeds();
    assert_mentions(&tested, &["names_have_no_area - should panic ... ok", "area (line 9) ... ok"]);
    sandbox.write(".cargo/config.toml", "build.rustflags = ['-Cdebug-assertions=off', '-Ccodegen-units=4']");
    assert_eq!(cargo(&sandbox, "run").succeeds(), format!("{PRINTED} false\n"));

    cargo(&sandbox, "build -p shapes").succeeds();
    sandbox.write("use.c", "double circle_area(double); int main(void) { return circle_area(2) != 12; }");
    sandbox.command("gcc", "use.c target/weir/debug/libshapes.a").succeeds();
    sandbox.run("a.out");
    assert_mentions(&cargo(&sandbox, "build").env("RUSTFLAGS", "-Cprofile-generate").fails(101), &["profile-generate"]);
}

#[test]
fn iterators_and_intrinsics_leave_no_calls() {
    let source = "use std::arch::x86_64::*;
        #[unsafe(no_mangle)] pub fn sum(rows: &[Vec<u32>]) -> u32 {
            let mut total = 0u32;
            for (index, row) in rows.iter().enumerate() {
                total ^= row.iter().filter_map(|x| x.checked_sub(index as u32)).fold(0, u32::wrapping_add);
            }
            total
        }
        #[inline(always)] unsafe fn signs(x: __m256i) -> i32 { unsafe { _mm256_movemask_epi8(_mm256_add_epi8(x, x)) } }
        #[unsafe(no_mangle)] #[target_feature(enable = \"avx2\")] pub unsafe fn scan(p: &__m256i) -> i32 { unsafe { signs(*p) } }";
    let sandbox = Sandbox::new(&[("a.rs", source)]);
    sandbox
        .command("rustc", "a.rs --edition 2024 --crate-type lib -O -Cno-prepopulate-passes --emit llvm-bc")
        .succeeds();
    let scan = sandbox.weir("query a.bc asm --func scan").succeeds();
    assert!(scan.contains("vpmovmskb") && !scan.contains("call") && !scan.contains("rsp"), "{scan}");
    let sum = sandbox.weir("query a.bc ssa --func sum --after late-cfg").succeeds();
    assert!(!sum.contains("Call") && !sum.contains("Store") && !sum.contains("0:ptr"), "{sum}");
}

#[test]
fn many_functions_with_one_body_all_stay_in_the_store() {
    let function = |n: usize| format!("int f{n}(int x) {{ return x + \"{}\"[0]; }}\n", char::from(b'(' + n as u8));
    let sandbox = Sandbox::new(&[]);
    for (count, compiled) in [(40, 40), (41, 1), (41, 0)] {
        sandbox.write("a.cc", (0..count).map(function).collect::<String>());
        sandbox.weir("c++ -O2 -c a.cc").succeeds();
        assert_eq!(sandbox.stats().last().unwrap()["compiled"], compiled);
    }
}
