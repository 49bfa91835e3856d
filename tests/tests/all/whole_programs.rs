//! Optimization across the files of `-flto` and the crates of `weir cargo`.

use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

use crate::languages::cargo;

const LINKERS: [&str; 4] = ["-fuse-ld=bfd", "-fuse-ld=gold", "--ld-path=ld.lld-22", "-fuse-ld=mold"];

const MAIN: &str = r#"
int printf(const char *, ...);
int scale(int), bump(void);
extern const int factor;
static int count = 100;
static int helper(int x) { return x + count++; }
int main(int argc, char **argv) {
    int first = scale(argc), second = bump();
    printf("%d %d %d %d", first, second, bump(), helper(factor));
}
"#;

const OTHER: &str = "
const int factor = 7;
static int count;
static int helper(int x) { return x * factor; }
int scale(int x) { return helper(x); }
int bump(void) {
    return ++count;
}
__attribute__((noinline)) int unused(int x) { return x - 1; }
";

fn symbols(sandbox: &Sandbox, file: &str) -> String {
    sandbox.command("nm", file).succeeds()
}

#[test]
fn calls_and_constants_cross_files() {
    for sandbox in Sandbox::for_each_target(&[("main.c", MAIN), ("other.c", OTHER)]) {
        for flag in sandbox.sample(1, ["-flto -g", "-flto=thin -fno-pic -no-pie", "-flto=auto -ffat-lto-objects -fPIC"])
        {
            sandbox.weir(&format!("cc -O2 {flag} -Qunused-arguments -c other.c")).succeeds();
            sandbox.weir(&format!("cc -O2 {flag} main.c other.o")).succeeds();
            assert_eq!(sandbox.run("a.out"), "7 1 2 107");
            let listed = symbols(&sandbox, "a.out");
            // The linker of MIPS exports each function that is called through the GOT.
            let gone = if sandbox.cpu().starts_with("mips") { &["unused"][..] } else { &["scale", "bump", "unused"] };
            assert!(gone.iter().all(|name| !listed.contains(name)), "{listed}");
        }
    }
}

#[test]
fn the_objects_serve_other_tools() {
    let sandbox = Sandbox::new(&[("main.c", MAIN), ("other.c", OTHER)]);
    sandbox.weir("cc -O2 -flto -c main.c other.c").succeeds();
    sandbox.command("ar", "rcs libother.a other.o").succeeds();
    assert_mentions(&symbols(&sandbox, "libother.a"), &["T scale", "R factor"]);
    sandbox.command("gcc", "main.o libother.a").succeeds();
    assert_eq!(sandbox.run("a.out"), "7 1 2 107");
    // What rewrites an object drops its bitcode, so the change counts.
    sandbox.command("objcopy", "--redefine-sym scale=gone --redefine-sym unused=scale other.o changed.o").succeeds();
    sandbox.weir("cc -flto main.o changed.o").succeeds();
    assert_eq!(sandbox.run("a.out"), "0 1 2 107");
    sandbox.weir("cc -flto -r main.o other.o -o both.o").succeeds();
    sandbox.weir("cc -flto both.o").succeeds();
    assert_eq!(sandbox.run("a.out"), "7 1 2 107");
}

const RESOLVED: &[(&str, &str)] = &[
    (
        "main.c",
        r#"int printf(const char *, ...);
        int hook(void), replaced(void), wrapped(void), from_archive(void), calls_back(void), by_assembly(void), aliased(void);
        int dead(void), absent(void) __attribute__((weak)), shared[2], order, never(void);
        int called_back(void) { return 5; }
        int named_in_assembly(void) { return 6; }
        int __real_wrapped(void);
        int __wrap_wrapped(void) { return 10 * __real_wrapped(); }
        int main(void) {
            if (never()) dead();
            printf("%d %d %d %d %d ", hook(), replaced(), wrapped(), from_archive(), calls_back());
            printf("%d %d %d %d %d", by_assembly(), aliased(), !absent, shared[1], order);
        }"#,
    ),
    (
        "weak.c",
        "int shared[9];
        __attribute__((weak)) int hook(void) { return -1; }
        __attribute__((weak)) int replaced(void) { return 8; }
        int aliased(void) __attribute__((alias(\"replaced\")));
        int never(void) { return 0; }
        __attribute__((constructor)) static void start(void) { extern int order; order += 1; shared[8] = shared[1] = 9; }",
    ),
    ("strong.c", "int replaced(void) { return 2; }"),
    ("wrapped.c", "int wrapped(void) { return 3; }"),
    ("assembly.c", r#"int by_assembly(void) { int r; __asm__ volatile("sub $128, %%rsp; call named_in_assembly; add $128, %%rsp" : "=a"(r)); return r; }"#),
    ("member.c", "extern int order; int from_archive(void) { return 4; } __attribute__((constructor)) static void start(void) { order += 20; }"),
    ("spare.c", "extern int order; int absent(void) { return 1; } __attribute__((constructor)) static void start(void) { order += 4000; }"),
    ("foreign.c", "int called_back(void); int hook(void) { return 1; } int calls_back(void) { return called_back(); }"),
    ("dead.c", "extern int order; int dead(void) { return 0; } __attribute__((constructor)) static void start(void) { order += 300; }"),
];

#[test]
fn symbols_resolve_as_each_linker_resolves_them() {
    let sandbox = Sandbox::new(RESOLVED);
    sandbox.weir("cc -O2 -flto -fcommon -c main.c weak.c strong.c wrapped.c assembly.c member.c spare.c").succeeds();
    sandbox.clang("-O2 -c foreign.c dead.c").succeeds();
    sandbox.command("ar", "rcs libthick.a spare.o member.o dead.o").succeeds();
    sandbox.command("ar", "rcsT libthin.a spare.o member.o dead.o").succeeds();
    let libraries = [
        ("-L. -lthick", "1 9 321"),
        ("libthin.a -Wl,--gc-sections -static", "1 9 321"),
        ("-Wl,--whole-archive,libthick.a,--no-whole-archive", "0 9 4321"),
    ];
    for (linker, (library, rest)) in LINKERS.iter().flat_map(|linker| libraries.map(|library| (linker, library))) {
        let objects = "main.o weak.o foreign.o strong.o wrapped.o assembly.o";
        sandbox.weir(&format!("cc -flto {linker} -Wl,--wrap=wrapped {objects} {library}")).succeeds();
        assert_eq!(sandbox.run("a.out"), format!("1 2 30 4 5 6 8 {rest}"), "{linker} {library}");
        assert!(!symbols(&sandbox, "a.out").contains("from_archive"), "{linker} {library}");
    }
}

#[test]
fn what_the_loader_may_look_for_stays() {
    let script = "{ global: scale; local: *; };";
    let sandbox = Sandbox::new(&[("main.c", MAIN), ("other.c", OTHER), ("exports", script)]);
    sandbox.weir("cc -O2 -flto -fPIC -c main.c other.c").succeeds();
    for linker in LINKERS {
        sandbox.weir(&format!("cc -flto {linker} -rdynamic main.o other.o")).succeeds();
        assert_mentions(&symbols(&sandbox, "-D a.out"), &["T scale", "T unused", "R factor"]);
        sandbox.weir(&format!("cc -flto {linker} -shared -Wl,--version-script=exports other.o -o a.so")).succeeds();
        assert_mentions(&symbols(&sandbox, "-D a.so"), &["T scale"]);
        assert!(!symbols(&sandbox, "a.so").contains("unused"), "{linker}");
    }
}

#[test]
fn copies_of_inline_functions_and_their_variables_become_one() {
    let header = r#"
        #include <stdexcept>
        #include <string>
        inline int next() { static int count; return ++count; }
        template <class T> struct Once { static int value; };
        template <class T> int Once<T>::value = next();
        struct Failure : std::runtime_error { Failure() : runtime_error("thrown") {} };
        inline thread_local std::string last = "none";
        int left(), right();"#;
    let main = r#"#include "h.h"
        #include <cstdio>
        int main() {
            int first = left();
            try { right(); } catch (Failure &failure) { std::printf("%s ", failure.what()); }
            std::printf("%d %d %d %s", first, Once<int>::value, next(), last.c_str());
        }"#;
    let left = "#include \"h.h\"\nint left() { return next() + Once<int>::value; }";
    let right = "#include \"h.h\"\nint right() { last = std::to_string(next() + Once<int>::value); throw Failure(); }";
    let sandbox = Sandbox::new(&[("h.h", header), ("main.cc", main), ("left.cc", left), ("right.cc", right)]);
    sandbox.weir("c++ -O2 -g -flto -c main.cc left.cc right.cc").succeeds();
    sandbox.clang("-O2 -c right.cc -o foreign.o").succeeds();
    for objects in ["main.o left.o right.o", "foreign.o main.o left.o", "main.o left.o foreign.o"] {
        sandbox.weir(&format!("c++ -flto {objects}")).succeeds();
        assert_eq!(sandbox.run("a.out"), "thrown 3 1 4 4", "{objects}");
    }
}

#[test]
fn an_edit_compiles_what_it_reaches_and_gives_the_bytes_of_a_clean_build() {
    let far = "int unused(int); __attribute__((used)) int far(int x) { return unused(x) * 3; }";
    let sandbox = Sandbox::new(&[("main.c", MAIN), ("other.c", OTHER), ("far.c", far)]);
    sandbox.weir("cc -O2 -g -flto -c main.c other.c far.c").succeeds();
    sandbox.weir("cc -flto main.o other.o far.o").succeeds();
    sandbox.write("other.c", OTHER.replace("++count", "count += 2"));
    sandbox.weir("cc -O2 -g -flto -c other.c").succeeds();
    sandbox.weir("cc -flto main.o other.o far.o").succeeds();
    assert_eq!(sandbox.run("a.out"), "7 2 4 107");
    assert_mentions(&sandbox.weir("explain a.out").succeeds(), &["compiled 1 of", "main: it inlines `bump`"]);
    sandbox.weir("cc -flto main.o other.o far.o -o clean").env("WEIR_CACHE_DIR", sandbox.path("empty")).succeeds();
    assert!(sandbox.bytes("clean") == sandbox.bytes("a.out"));
    assert_mentions(&sandbox.weir("query a.out remarks --func main").succeeds(), &["main.c:8:", "inlined bump"]);
}

#[test]
fn the_debugger_follows_inlined_code_into_another_file() {
    let sandbox = Sandbox::new(&[("main.c", MAIN), ("other.c", OTHER)]);
    sandbox.weir("cc -O2 -g -flto main.c other.c").succeeds();
    let commands = ["break other.c:7", "run", "bt", "print count", "up", "print count", "print 'other.c'::count"];
    let said = sandbox.debug("a.out", &commands.map(|command| ["-ex", command]).concat());
    assert_mentions(&said, &["bump () at ", "other.c:7", "at main.c:8", "$1 = <optimized out>", "$2 = 100", "$3 = 0"]);
}

#[test]
fn crates_are_one_program_unless_lto_is_off() {
    let manifest = "[package]\nname = \"a\"\nedition = \"2021\"\n";
    let library = "static mut COUNT: u32 = 0;
        fn step() -> u32 { unsafe { COUNT += 7; eprint!(\"-\"); COUNT } }
        pub fn next() -> u32 { step() + step() }";
    let main = "fn main() { print!(\"{}\", std::hint::black_box(Box::new(a::next() + a::next()))) }";
    let sandbox = Sandbox::new(&[("Cargo.toml", manifest), ("src/lib.rs", library), ("src/main.rs", main)]);
    let has_call = || symbols(&sandbox, "-C target/weir/release/a").contains("a::next");
    assert_eq!(cargo(&sandbox, "run -q --release").succeeds(), "70");
    assert!(!has_call());
    assert_mentions(
        &sandbox.weir("query target/weir/release/a remarks --func a::main").succeeds(),
        &["inlined a::next"],
    );
    // The allocator of the standard library has been inlined.
    assert_mentions(&sandbox.weir("query target/weir/release/a asm --func a::main").succeeds(), &["malloc"]);
    assert_eq!(cargo(&sandbox, "run -q --release").env("CARGO_PROFILE_RELEASE_LTO", "off").succeeds(), "70");
    assert!(has_call());
}
