//! What systems code uses, and the flags that distributions and build systems pass.

use weir_targets::{aarch64, x86_64};
use weir_tests::judge::{Judge, LIBRARIES};
use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

use crate::programs::program;

fn on_x86(files: &[(&str, &str)]) -> Sandbox {
    Sandbox::for_target(&x86_64::TARGET, files)
}

fn on_arm64(files: &[(&str, &str)]) -> Sandbox {
    Sandbox::for_target(&aarch64::TARGET, files)
}

fn changes_no_result(sandbox: &Sandbox, flags: &str, names: &[&str]) {
    for name in names {
        let needed = "-fexceptions -pthread -lstdc++";
        sandbox.weir(&format!("cc -w {flags} {needed}")).arg(program(name)).args(LIBRARIES.split(' ')).succeeds();
        Judge::new(&program(name), needed).check(sandbox, flags);
    }
}

/// The instructions of `f.c`, which must be the same whether or not they go through assembler text.
fn code(sandbox: &Sandbox, flags: &str) -> String {
    sandbox.weir(&format!("cc {flags} -c f.c")).succeeds();
    sandbox.weir(&format!("cc {flags} -S f.c")).succeeds();
    sandbox.tool("as", "f.s -o text.o").succeeds();
    let [direct, assembled] = ["f.o", "text.o"].map(|name| sandbox.tool("objdump", "-dr").arg(name).succeeds());
    let mnemonics = |code: &str| -> Vec<String> {
        let words = code.lines().filter_map(|line| line.split('\t').nth(2)?.split(' ').next());
        words
            .filter(|word| !["", "int3", "nopl", "nopw", "cs", "data16", "xchg", "nop", "udf"].contains(word))
            .map(Into::into)
            .collect()
    };
    assert_eq!(mnemonics(&direct), mnemonics(&assembled));
    direct
}

#[test]
fn builtins_tell_of_the_thread_and_the_frame() {
    for sandbox in Sandbox::for_each_target(&[]) {
        for level in sandbox.sample(1, ["-O2 -g", "-O0"]) {
            sandbox.weir(&format!("cc -w {level} -pthread")).arg(program("systems/builtins.c")).succeeds();
            assert_eq!(sandbox.run("a.out"), "done\n");
        }
    }
}

#[test]
fn a_reserved_register_is_a_global_variable() {
    let source = "register long kept asm(\"x20\"); int puts(const char *);
        int main(int n) { long old = kept; kept = 7; long a = n * 3l, b = n * 5l, c = n * 9l; puts(\"\");
            int result = kept + a + b + c != 24; kept = old; return result; }";
    let sandbox = on_arm64(&[("f.c", source)]);
    sandbox.weir("cc -w -O2 -ffixed-x20 f.c").succeeds();
    sandbox.run("a.out");
}

#[test]
fn assembly_that_is_not_volatile_goes_with_its_result() {
    let source = "void f(void) { int x; asm(\"unused %0\" : \"=r\"(x)); asm volatile(\"# wanted %0\" : \"=r\"(x));
        asm(\"# writes %0\" : \"=r\"(x) :: \"memory\"); }";
    let sandbox = on_x86(&[("f.c", source)]);
    let text = sandbox.weir("cc -O2 -S f.c -o -").succeeds();
    assert!(text.contains("wanted") && text.contains("writes") && !text.contains("unused"), "{text}");
}

#[test]
fn a_function_may_have_several_indirect_branches() {
    let sandbox = Sandbox::new(&[("f.ll", include_str!("../../files/indirect_branches.ll"))]);
    for level in ["-O0", "-O2"] {
        sandbox.weir(&format!("cc {level} f.ll")).succeeds();
        sandbox.start("a.out").fails(113);
    }
}

#[test]
fn pragmas_choose_sections() {
    let source = "#pragma clang section bss=\"zeros\" data=\"values\" rodata=\"fixed\" relro=\"linked\" text=\"code\"
        int a, b = 1; const int c = 2; int *const d = &a; void e(void) {}
        #pragma clang section bss=\"\"
        int g;";
    let sandbox = Sandbox::new(&[("f.c", source)]);
    for clang in ["clang-19", "clang-22"] {
        sandbox.weir("cc -fPIC -c f.c").env("WEIR_CLANG", clang).succeeds();
        let symbols = sandbox.command("objdump", "-t f.o").succeeds();
        for (symbol, section) in
            [("a", "zeros"), ("b", "values"), ("c", "fixed"), ("d", "linked"), ("e", "code"), ("g", ".bss")]
        {
            assert!(
                symbols.lines().any(|line| line.ends_with(&format!(" {symbol}")) && line.contains(section)),
                "{symbols}"
            );
        }
        let sections = sandbox.command("readelf", "-SW f.o").succeeds();
        assert!(sections.lines().any(|line| line.contains("zeros") && line.contains("NOBITS")), "{sections}");
    }
}

#[test]
fn a_misaligned_stack_is_realigned() {
    let source = r#"__attribute__((noinline)) long offset(void) { return (long)__builtin_frame_address(0) & 15; }
        REALIGN long entered(void) { return offset(); }
        __attribute__((naked)) int misalign(void) { asm("call entered; ret"); }
        int main(void) { return misalign(); }"#;
    let sandbox = on_x86(&[("f.c", source)]);
    for flags in ["-O2 -DREALIGN=__attribute__((force_align_arg_pointer))", "-O0 -DREALIGN= -mstackrealign"] {
        sandbox.weir(&format!("cc {flags} f.c")).succeeds();
        sandbox.run("a.out");
    }
    sandbox.weir("cc -O2 -DREALIGN= f.c").succeeds();
    sandbox.start("a.out").fails(8);
    changes_no_result(&sandbox, "-O2 -mstackrealign", &["dynamic_stack.c", "flagged/cleanups.c"]);
}

const BRANCHES: &str = "int g(int); int (*p)(int); int f(int n) { static void *to[] = {&&a, &&b}; goto *to[n];
    a: switch (p(0)) { case 0: g(7); case 1: g(1); case 2: g(2); case 3: g(3); case 4: g(4); case 5: g(5); } b: return p(n); }";

#[test]
fn branch_protection_survives_unwinding() {
    let sandbox = on_arm64(&[("f.c", BRANCHES)]);
    assert_mentions(
        &code(&sandbox, "-O2 -mbranch-protection=standard"),
        &["bti\tc", "bti\tj", "paciasp", "autiasp", "br\tx16"],
    );
    assert_mentions(&sandbox.command("readelf", "-n f.o").succeeds(), &["BTI, PAC"]);
    assert_mentions(&sandbox.weir("cc -mbranch-protection=pac-ret+b-key -c f.c").fails(1), &["bkey"]);
    let names = ["flagged/catching.cpp", "outer_frames.c", "setjmp.c", "tail_calls.c"];
    changes_no_result(&sandbox, "-O2 -mbranch-protection=standard", &names[..3]);
    changes_no_result(&sandbox, "-O2 -mbranch-protection=pac-ret+leaf", &[names[0], names[3]]);

    // Marks are enforced only in a program all of whose objects have them.
    let start = "int (*p)(int); int f(int); static int id(int n) { return n; } int g(int n) { return n; }
        void _start(void) { p = id; register long x0 asm(\"x0\") = f(0) + f(1), x8 asm(\"x8\") = 93; asm volatile(\"svc 0\" :: \"r\"(x0), \"r\"(x8)); }";
    sandbox.write("start.c", start);
    sandbox.weir("cc -O2 -fcommon -mbranch-protection=standard -nostdlib -static f.c start.c").succeeds();
    assert_mentions(&sandbox.command("readelf", "-n a.out").succeeds(), &["BTI"]);
    sandbox.start("a.out").fails(1);
}

#[test]
fn retpolines_leave_no_indirect_branch() {
    let sandbox = on_x86(&[("f.c", BRANCHES)]);
    let guarded = code(&sandbox, "-O2 -mretpoline -fno-plt");
    assert!(guarded.contains("lfence") && !guarded.contains(" *"), "{guarded}");
    let [with, without] =
        ["", "-fno-jump-tables"].map(|flag| code(&sandbox, &format!("-O2 {flag}")).matches("jmp    *").count());
    assert_eq!(with, without + 1);
    changes_no_result(
        &sandbox,
        "-O2 -mretpoline -fno-plt",
        &["computed_goto.c", "tail_calls.c", "flagged/catching.cpp"],
    );
}

#[test]
fn registers_are_cleared_on_return() {
    let source = "long f(long a, long b) { return a * b + a / b; }";
    let (x86, arm64) = (on_x86(&[("f.c", source)]), on_arm64(&[("f.c", source)]));
    let used = code(&x86, "-O2 -fzero-call-used-regs=used-gpr");
    assert_mentions(&used, &["xor    %edi,%edi", "xor    %esi,%esi", "xor    %edx,%edx"]);
    assert!(!used.contains("%r11d") && !used.contains("xmm") && !used.contains("%eax,%eax"), "{used}");
    assert_mentions(
        &code(&x86, "-O2 -mavx512f -fzero-call-used-regs=all"),
        &["%r11d,%r11d", "xmm15", "mm31", "%k7", "fldz"],
    );
    assert_mentions(&code(&arm64, "-O2 -fzero-call-used-regs=all"), &["w15", "w17", "v31"]);
    for sandbox in [x86, arm64] {
        changes_no_result(
            &sandbox,
            "-O2 -fzero-call-used-regs=all",
            &["struct_passing.c", "other_floats.c", "conventions.c"],
        );
    }
}

#[test]
fn general_registers_suffice_for_code_without_floats() {
    let source = "#include <stdarg.h>
        struct s { long a[9]; }; void copy(struct s *to, struct s *from) { *to = *from; *from = (struct s){0}; }
        int sum(int *a, int n, ...) { va_list l; va_start(l, n); int s = va_arg(l, int);
            for (int i = 0; i < n; i++) s += a[i]; return __builtin_popcount(s); }";
    let files = [("f.c", source), ("float.c", "double f(double *x) { return *x + 1; }")];
    for (sandbox, marks) in [(on_x86(&files), &["xmm"][..]), (on_arm64(&files), &["\tq", "\tv", " v"])] {
        let uses_any = |code: String| marks.iter().any(|mark| code.contains(mark));
        assert!(uses_any(code(&sandbox, "-O2")) && !uses_any(code(&sandbox, "-O2 -mgeneral-regs-only")));
        sandbox.weir("cc -mgeneral-regs-only -c float.c").fails(1);
    }
}

#[test]
fn patchable_entries_are_listed() {
    let source = "extern unsigned char *__start___patchable_function_entries[], *__stop___patchable_function_entries[];
        int main(void) { unsigned char **list = __start___patchable_function_entries; int size = NOP == 0x90 ? 1 : 4;
            for (int i = 0; i < 5; i++) if (list[0][i * size] != NOP) return 1;
            return list + 1 != __stop___patchable_function_entries || list[0] + BEFORE * size != (void *)main; }";
    for (sandbox, nop) in [(on_x86(&[("f.c", source)]), 0x90), (on_arm64(&[("f.c", source)]), 0x1f)] {
        for before in [0, 2] {
            code(&sandbox, &format!("-O2 -g -fpatchable-function-entry=5,{before} -DBEFORE={before} -DNOP={nop}"));
            for object in ["f.o", "text.o"] {
                sandbox.weir("cc").arg(object).succeeds();
                sandbox.run("a.out");
            }
        }
    }
}

#[test]
fn thread_locals_go_through_descriptors() {
    let sandbox = on_x86(&[
        ("f.c", "__thread int x = 4; int f(int n) { return x += n; }"),
        ("main.c", "int f(int); int main() { return f(1) + f(2); }"),
    ]);
    assert_mentions(&code(&sandbox, "-O2 -fPIC -mtls-dialect=gnu2"), &["GOTPC32_TLSDESC", "TLSDESC_CALL"]);
    sandbox.weir("cc -shared text.o -o libf.so").succeeds();
    for input in ["f.o", "./libf.so"] {
        sandbox.weir("cc main.c").arg(input).succeeds();
        sandbox.start("a.out").fails(12);
    }
}

#[test]
fn large_data_is_reached_in_the_larger_code_models() {
    let source = "char a[3l << 30], b[3l << 30]; static char c[1l << 30]; int small = 2; const char table[70000] = {3};
        int puts(const char *); int main(int n) { a[n] = b[sizeof b - n] = c[n] = 1; puts(\"far\");
            return a[1] + b[sizeof b - 1] + c[1] + small + table[n - 1] != 8; }";
    let sandbox = on_x86(&[("f.c", source)]);
    for flags in ["-O2 -mcmodel=medium", "-O0 -mcmodel=medium -fno-pic -no-pie", "-O2 -mcmodel=large -g -save-temps"] {
        sandbox.weir(&format!("cc -w {flags} f.c")).succeeds();
        assert_eq!(sandbox.run("a.out"), "far\n");
    }
    sandbox.weir("cc f.s").succeeds();
    assert_eq!(sandbox.run("a.out"), "far\n");
    changes_no_result(&on_arm64(&[]), "-O2 -mcmodel=large -fno-pic -no-pie", &["globals.c"]);
}

#[test]
fn split_and_compressed_debug_information_serves_gdb() {
    let library = "namespace space { struct Pair { int first, second; }; __thread int each = 3; Pair shared = {4, 5};
        static inline int twice(int n) { return 2 * n + each; }
        __attribute__((noinline)) int work(int given) { for (int i = 0; i < given; i++) shared.first += twice(i); return given; } }";
    let main =
        "namespace space { int work(int); } int main(int n, char **) { asm(\"nop\"); return space::work(n + 6) != 7; }";
    for sandbox in Sandbox::for_each_target(&[("a.cc", library), ("b.cc", main)]).filter(Sandbox::has_extras) {
        let variants = ["-gsplit-dwarf", "-gsplit-dwarf -ffunction-sections -gz", "-gsplit-dwarf=single", "-gz"];
        for flags in sandbox.sample(1, variants) {
            // The second build comes from the store, and must write the same files.
            for _ in 0..2 {
                _ = std::fs::remove_file(sandbox.path("a.dwo"));
                sandbox.weir(&format!("c++ -O2 -g {flags} -c a.cc b.cc")).succeeds();
            }
            let is_split = flags.contains("split") && !flags.contains("single");
            assert_eq!(sandbox.path("a.dwo").exists(), is_split);
            let sections = sandbox.command("readelf", "-tW a.o").succeeds();
            assert_eq!(
                (sections.contains("ZLIB"), sections.contains(".dwo")),
                (flags.contains("-gz"), flags.contains("single"))
            );
            sandbox.weir("c++ b.o a.o").succeeds();
            let commands = ["break space::work", "continue", "print space::shared", "backtrace"];
            let transcript = sandbox.debug("a.out", &commands.map(|command| ["-ex", command]).concat());
            assert_mentions(&transcript, &["given=", "7) at a.cc:3", "{first = 4, second = 5}", "at b.cc:1"]);
        }
    }
    let sandbox = Sandbox::new(&[("a.cc", library), ("b.cc", main)]);
    sandbox.weir("c++ -O2 -g -gsplit-dwarf -fuse-ld=gold -Wl,--gdb-index b.cc a.cc").succeeds();
    let transcript =
        sandbox.debug("a.out", &["-ex", "tbreak space::work", "-ex", "continue", "-ex", "print space::each"]);
    assert_mentions(&transcript, &["$1 = 3"]);
    sandbox.command("llvm-dwarfdump-22", "--verify a-a.dwo a-b.dwo").succeeds();
}

#[test]
fn stack_usage_is_an_upper_bound() {
    let source = "char *low; __attribute__((noinline)) void mark(char *p) { low = __builtin_dwarf_cfa(); }
        __attribute__((noinline)) long fixed(void) { char a[1000]; mark(a); return (char *)__builtin_dwarf_cfa() - low; }
        void growing(int n) { char a[n]; mark(a); }
        int printf(const char *, ...); int main(void) { printf(\"%ld\", fixed()); }";
    for sandbox in Sandbox::for_each_target(&[("f.c", source)]) {
        sandbox.weir("cc -O2 -g -fstack-usage -c f.c").succeeds();
        sandbox.weir("cc f.o").succeeds();
        let (listed, taken) = (sandbox.read("f.su"), sandbox.run("a.out").parse::<u32>().unwrap());
        let size = listed.lines().find_map(|line| line.strip_prefix("f.c:2:fixed\t")?.strip_suffix("\tstatic"));
        assert!((taken..taken + 200).contains(&size.unwrap().parse().unwrap()), "{taken} bytes, but {listed}");
        assert!(listed.lines().any(|line| line.starts_with("f.c:3:growing") && line.ends_with("dynamic")), "{listed}");
    }
}

#[test]
fn temporary_files_are_saved() {
    let sandbox = Sandbox::new(&[("f.c", "#define N 3\nint main(void) { return N; }"), ("out/keep", "")]);
    sandbox.weir("cc -O2 -save-temps=obj f.c -o out/f").succeeds();
    assert_mentions(&sandbox.read("out/f.i"), &["return 3;"]);
    for saved in ["out/f.i", "out/f.bc", "out/f.s", "out/f.o"] {
        sandbox.weir("cc -save-temps").arg(saved).succeeds();
        sandbox.start("a.out").fails(3);
    }
}

#[test]
fn a_refusal_gives_its_cause_and_then_its_line() {
    let source = "int f(int __seg_gs *p) {\n    return __atomic_fetch_add(p, 1, 0);\n}";
    let message = on_x86(&[("f.c", source)]).weir("cc -g -c f.c").fails(1);
    assert!(message.starts_with("weir: error: an atomic update through"), "{message}");
    assert_mentions(&message, &["in function `f` at f.c:2\n", "WEIR_FALLBACK"]);
}

#[test]
fn floats_are_classified_without_trapping() {
    let source = "#include <math.h>\n#include <stdio.h>
        int main(void) { volatile double all[] = {0, -0.0, 1, -1, 1e-310, -1e-310, INFINITY, -INFINITY, NAN};
            for (int i = 0; i < 9; i++) printf(\"%d%d%d%d \", isfinite(all[i]), isnan((float)all[i]), isnormal(all[i]), isinf(all[i])); }";
    for sandbox in Sandbox::for_each_target(&[("f.c", source)]) {
        sandbox.weir("cc -w -O2 -ftrapping-math f.c").succeeds();
        assert_eq!(sandbox.run("a.out"), "1000 1000 1010 1010 1000 1000 0001 000-1 0100 ");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn an_int_on_the_stack_fills_its_word() {
    let sandbox = Sandbox::new(&[]);
    sandbox.weir("cc -O2").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/programs/x86_64/stack_words.c")).succeeds();
    sandbox.run("a.out");
}
