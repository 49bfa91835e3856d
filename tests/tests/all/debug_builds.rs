//! `-Og`, and what the debugger gains at `-O2` and in Rust.

use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

use crate::debugger::session;

const SCOPES: &str = r#"#include <wrapper.h>
#include <vector>
struct Point { int x; double y; };
__attribute__((noinline)) void mark() { asm volatile(""); }
static int scaled(int by, Point corner) {
    int early = by * 3;
    double ratio = corner.y / by;
    std::vector<int> numbers(3, by);
    for (int number : numbers) early += wrapped(number);
    int result = early + corner.x;
    early = 7;
    mark();
    early = 8;
    return result;
}
int main(int count, char **) { return scaled(count + 1, Point{4, 5.0}) != 19; }"#;
const WRAPPER: &str = "static inline int wrapped(int inside) { int next = inside + 1; return next; }";

#[test]
fn variables_keep_their_values_for_their_whole_scopes() {
    let sandbox = Sandbox::new(&[("a.cc", SCOPES), ("system/wrapper.h", WRAPPER)]);
    for flags in ["-Og", "-Og -flto", "-O2 -fextend-variable-liveness"] {
        sandbox.weir(&format!("c++ {flags} -g -isystem system a.cc -o program")).succeeds();
        let script = [
            ("break mark", ""),
            ("run", ""),
            ("up", "scaled (by=2"),
            ("print early", "= 7\n"),
            ("print ratio", "= 2.5\n"),
            ("print corner", "= {x = 4, y = 5}"),
            ("up", "main (count=1"),
            ("continue", "exited normally"),
        ];
        session(&sandbox, &script);
    }
    let text = sandbox.weir("query a.cc ssa --func main --after input -Og -- -isystem system").succeeds();
    assert_mentions(&text, &[" watched"]);
    for function in ["wrapped", "std::vector<int, std::allocator<int> >::begin"] {
        let text = sandbox
            .weir("query a.cc ssa --after input -Og --func")
            .args([function, "--", "-isystem", "system"])
            .succeeds();
        assert!(text.contains("slot") && !text.contains(" watched"), "{text}");
    }
}

#[test]
fn debug_information_does_not_change_the_code_of_og() {
    for sandbox in Sandbox::for_each_target(&[("a.cc", SCOPES), ("system/wrapper.h", WRAPPER)]) {
        let code = |flags: &str| {
            sandbox.weir(&format!("c++ -Og {flags} -isystem system -c a.cc")).succeeds();
            let has_lines = sandbox.tool("objdump", "-h a.o").succeeds().contains(".debug_line");
            (sandbox.tool("objdump", "-d a.o").succeeds(), has_lines)
        };
        let (plain, debug) = (code(""), code("-g"));
        assert_eq!((plain.0, plain.1, debug.1), (debug.0, false, true));
        sandbox.weir("c++ a.o -o program").succeeds();
        sandbox.run("program");
    }
}

#[test]
fn optimized_code_shows_counters_and_unused_parameters() {
    let source = "__attribute__((noinline)) void mark(void) { __asm__ volatile(\"\" ::: \"memory\"); }
        int total, table[9];
        __attribute__((noinline)) void sums(int n, int unused, int a, int b, int c, int d, int e, int f, int last) {
            for (int i = 0; i < n; i++) { total += i + 1; mark(); }
            for (int j = 0; j < n; j++) { table[j] = n; mark(); }
        }
        int main(int count, char **words) { sums(count + 2, 55, 0, 0, 0, 0, 0, 0, 66); return 0; }";
    let sandbox = Sandbox::new(&[("a.c", source)]);
    sandbox.weir("cc -O2 -g a.c -o program").succeeds();
    let (next, up) = (("continue", ""), ("up", "unused@entry=55"));
    let script = [
        ("break mark", ""),
        next,
        next,
        up,
        ("print i", "= 1\n"),
        ("print last", "= 66\n"),
        next,
        next,
        next,
        up,
        ("print j", "= 1\n"),
    ];
    session(&sandbox, &script);
}

#[test]
fn the_variables_of_an_inlined_call_survive_a_loop_that_comes_last() {
    let source = "__attribute__((noinline)) void mark(void) { __asm__ volatile(\"\" ::: \"memory\"); }
        volatile int is_done;
        static int digits(int value) {
            for (int n = 1;; n += 2, value /= 100) { if (is_done) return n; if (value < 100) return n + 1; }
        }
        static void each(int count) { for (int i = 0; i < count; i++) { digits(i); mark(); } }
        int main(void) { each(20000); return 0; }";
    let sandbox = Sandbox::new(&[("a.c", source)]);
    sandbox.weir("cc -O2 -g a.c -o program").succeeds();
    let next = ("continue", "");
    session(&sandbox, &[("break mark", ""), next, next, ("up", "count=20000"), ("print i", "= 1\n")]);
}

const PANICS: &str = r#"
#[inline(always)]
fn pick(numbers: &[u32], wanted: usize) -> u32 {
    numbers.iter().nth(wanted).copied().unwrap()
}
#[inline(never)]
fn mark() { std::hint::black_box(()); }
fn main() {
    let count = std::env::args().count();
    let mut early = count * 3;
    let pair = (early + 1, 2.5);
    early += 4;
    mark();
    let sum: u32 = (0..count).map(|index| { mark(); pick(&[1, 2], index + early + pair.0) }).sum();
    println!("{sum} {}", pair.0);
}"#;

fn package() -> Sandbox {
    let manifest = "[package]\nname = 'program'\nedition = '2024'\n[profile.release]\ndebug = true\n[workspace]";
    Sandbox::new(&[("Cargo.toml", manifest), ("src/main.rs", PANICS)])
}

#[test]
fn a_rust_backtrace_has_the_frames_that_rustc_inlined() {
    let sandbox = package();
    let frames = |mut cargo: std::process::Command, folder: &str| {
        cargo.env_remove("CARGO_TARGET_DIR").succeeds();
        let trace = sandbox.start(&format!("{folder}/release/program")).env("RUST_BACKTRACE", "1").fails(101);
        trace.lines().skip_while(|line| !line.starts_with("stack backtrace")).collect::<Vec<_>>().join("\n")
    };
    let expected = frames(sandbox.command(env!("CARGO"), "build --release"), "target");
    assert_mentions(&expected, &["pick", "unwrap"]);
    assert_eq!(frames(sandbox.weir("cargo build --release"), "target/weir"), expected);
    let verified = sandbox.command("llvm-dwarfdump-22", "--debug-info target/weir/release/program").succeeds();
    assert_mentions(&verified, &["\"wanted\""]);
}

#[test]
fn cargo_has_the_mode_too() {
    let sandbox = package();
    sandbox.weir("cargo -Og build").env_remove("CARGO_TARGET_DIR").succeeds();
    std::fs::copy(sandbox.path("target/weir-Og/debug/program"), sandbox.path("program")).unwrap();
    let script = [
        ("break program::mark", ""),
        ("run", ""),
        ("up", ""),
        ("print count", "= 1\n"),
        ("print early", "= 7\n"),
        ("print pair", "= (4, 2.5)"),
        ("continue", ""),
        ("up", "{closure#0}"),
        ("print early", "= 7\n"),
    ];
    session(&sandbox, &script);
    // The iterator's layers are inlined.
    assert!(!sandbox.tool("nm", "-C program").succeeds().contains("Iterator::nth"));
}

#[test]
fn a_closure_that_is_not_inlined_shows_what_it_borrows() {
    let source = "#[inline(never)] fn mark() { std::hint::black_box(()); }
        #[inline(never)] fn call(work: &mut dyn FnMut()) { std::hint::black_box(work)() }
        fn main() {
            let mut total = std::env::args().count();
            call(&mut || { total += 2; mark(); total += 3; mark(); std::hint::black_box(()); });
            println!(\"{total}\");
        }";
    let sandbox = package();
    sandbox.write("src/main.rs", source);
    let stop = |total| [("continue", ""), ("up", "{closure#0}"), ("print total", total)];
    // Only a debug build keeps the reference after its last use.
    for (mode, folder, stops) in [("-Og build", "weir-Og/debug", 2), ("build --release", "weir/release", 1)] {
        sandbox.weir(&format!("cargo {mode}")).env_remove("CARGO_TARGET_DIR").succeeds();
        std::fs::copy(sandbox.path(&format!("target/{folder}/program")), sandbox.path("program")).unwrap();
        let script =
            [("break program::mark", "")].into_iter().chain(["= 3\n", "= 6\n"].into_iter().take(stops).flat_map(stop));
        session(&sandbox, &script.collect::<Vec<_>>());
    }
}
