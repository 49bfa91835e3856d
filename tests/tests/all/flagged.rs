//! Programs that need flags of their own: hardening, exceptions, wide atomics and other calling conventions.

use std::os::unix::process::ExitStatusExt;

use weir_tests::judge::Judge;
use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

use crate::programs::{program, program_for};

const HARDENED: &str = "-fstack-protector-strong -fstack-clash-protection -fno-plt {hardening}";
const ABORT: Option<i32> = Some(6);
const SEGMENTATION_FAULT: Option<i32> = Some(11);

/// In a variant, `{hardening}` and `{atomics}` stand for the CPU's own flags. The first `few` are for every run.
pub fn agrees_with_clang(name: &str, flags: &str, few: usize, variants: &[&str]) {
    let mut judge = Judge::new(&program(name), flags);
    for sandbox in Sandbox::for_each_target(&[]) {
        let [hardening, atomics] = match sandbox.cpu() {
            "x86_64" => ["-fcf-protection", "-mcx16"],
            "aarch64" => ["", "-march=armv8.1-a"],
            _ => ["", "-latomic"],
        };
        // QEMU 7 never lets a conditional store of two words succeed there, in gcc's code too.
        if (sandbox.cpu(), name) == ("powerpc64le", "flagged/wide_atomics.c") && !weir_targets::is_host(sandbox.target)
        {
            continue;
        }
        let needed = program_for(&sandbox, name.trim_end_matches(".c")).unwrap_or_default().1;
        for variant in sandbox.sample(few, variants) {
            let variant = variant.replace("{hardening}", hardening).replace("{atomics}", atomics);
            let words = [flags, needed, &variant].into_iter().flat_map(str::split_whitespace);
            sandbox.weir("cc -w").arg(program(name)).args(words).succeeds();
            judge.check(&sandbox, &variant);
        }
    }
}

#[test]
fn cleanups_run_while_unwinding() {
    let variants =
        ["-O2 -g -fPIC", "-O0", "-O2", "-O2 -fno-pic -static -ffunction-sections -Wl,--gc-sections", HARDENED];
    agrees_with_clang("flagged/cleanups.c", "-fexceptions -pthread -Wl,--fatal-warnings", 1, &variants);
}

#[test]
fn exceptions_reach_their_catch_clauses() {
    agrees_with_clang("flagged/catching.cpp", "-lstdc++", 1, &["-O2 -g -fno-pic -no-pie", "-O0", "-O2"]);
}

#[test]
fn wide_atomics_use_the_cpu_or_the_library() {
    let variants = ["-O2 {atomics}", "-O2 -latomic", "-O0 {atomics}", "-O0 -latomic"];
    agrees_with_clang("flagged/wide_atomics.c", "-pthread", 1, &variants);
    agrees_with_clang("atomics.c", "-pthread", 0, &["-O2 {atomics}"]);
}

#[test]
fn hardening_changes_no_result() {
    let hardened = format!("-O2 -fPIC {HARDENED} -fstack-protector-all -D_FORTIFY_SOURCE=2");
    agrees_with_clang("dynamic_stack.c", "-lm", 1, &[&hardened]);
    for name in ["computed_goto.c", "setjmp.c", "switches.c", "tail_calls.c", "thread_locals.c", "unwinding.c"] {
        agrees_with_clang(name, "-lm", 0, &[&hardened]);
    }
}

#[test]
fn hardening_stops_overruns() {
    for sandbox in Sandbox::for_each_target(&[]) {
        let cases = [
            ("-O2 -fstack-protector-strong", &["array", "small"][..], ABORT),
            ("-O2 -fstack-clash-protection", &["large", "aligned", "dynamic"], SEGMENTATION_FAULT),
            ("-O0 -fstack-protector", &["array"], ABORT),
            ("-O2 -D_FORTIFY_SOURCE=2", &["checked"], ABORT),
            ("-O2 -D_FORTIFY_SOURCE=3", &["checked"], ABORT),
            ("-O0 -fstack-clash-protection", &["large", "aligned", "dynamic"], SEGMENTATION_FAULT),
            ("-O2", &["large", "aligned", "dynamic"], None),
        ];
        // For these, clang drops the flag.
        let is_dropped = |flags: &str| flags.contains("clash") && matches!(sandbox.cpu(), "arm" | "mips64el");
        for (flags, ways, signal) in sandbox.sample(2, cases).filter(|case| !is_dropped(case.0)) {
            sandbox.weir(&format!("cc -w -pthread {flags}")).arg(program("flagged/overruns.c")).succeeds();
            assert_eq!(sandbox.run("a.out"), "survived\n", "{flags}");
            for way in ways {
                let status = sandbox.start("a.out").arg(way).output().unwrap().status;
                assert_eq!(status.signal(), signal, "{way} with {flags}");
            }
        }
    }
}

#[test]
fn branch_targets_are_marked_and_the_plt_is_bypassed() {
    let source = "int g(int); int f(int n) { static void *to[] = {&&a, &&b}; goto *to[n]; \
        a: switch (g(0)) { case 0: g(7); case 1: g(1); case 2: g(2); case 3: g(3); case 4: g(4); case 5: g(5); } b: return 0; }";
    let sandbox = Sandbox::new(&[("f.c", source)]);
    sandbox.weir("cc -O2 -fcf-protection -fno-plt -c f.c").succeeds();
    assert_mentions(&sandbox.command("readelf", "-n f.o").succeeds(), &["IBT, SHSTK"]);
    let code = sandbox.command("objdump", "-dr f.o").succeeds();
    assert_mentions(&code, &["notrack jmp", "R_X86_64_GOTPCRELX\tg"]);
    assert!(code.matches("endbr64").count() == 3 && !code.contains("PLT32"), "{code}");
}

#[test]
fn other_conventions_agree_with_clang_in_both_directions() {
    for sandbox in Sandbox::for_each_target(&[]).filter(Sandbox::has_extras) {
        let source = program("conventions.c");
        sandbox.clang("-w -o clang").arg(&source).succeeds();
        for (ours, theirs) in [(1, 2), (2, 1)] {
            sandbox.clang(&format!("-w -O2 -DSIDE={theirs} -c -o theirs.o")).arg(&source).succeeds();
            for level in sandbox.sample(1, ["-O2", "-O0"]) {
                sandbox.weir(&format!("cc -w {level} -DSIDE={ours} theirs.o")).arg(&source).succeeds();
                assert_eq!(sandbox.run("a.out"), sandbox.run("clang"), "side {ours} at {level}");
            }
        }
    }
}

#[test]
fn interrupt_handlers_keep_every_register_and_may_change_where_they_return() {
    let sandbox = Sandbox::new(&[]);
    for flags in ["-O0", "-O2", "-O2 -g -fno-omit-frame-pointer -fstack-protector-all"] {
        sandbox.weir(&format!("cc -w {flags}")).arg(program("flagged/interrupts.c")).succeeds();
        assert_eq!(sandbox.run("a.out"), "leaf\nplain\ncoded\n", "{flags}");
    }
}

#[test]
fn a_tail_call_may_exchange_arguments_that_are_passed_by_value() {
    let source = "struct big { long words[30]; };
        long swap(int n, struct big a, struct big b) {
            if (n == 0) return a.words[29] - b.words[0];
            __attribute__((musttail)) return swap(n - 1, b, a);
        }
        int main(void) { return swap(100001, (struct big){{[0] = 1}}, (struct big){{[29] = 5}}) != 4; }";
    let sandbox = Sandbox::new(&[("swap.c", source)]);
    for level in ["-O0", "-O2"] {
        sandbox.weir(&format!("cc {level} swap.c")).succeeds();
        assert_eq!(sandbox.run("a.out"), "");
    }
}

#[test]
fn the_va_arg_instruction_reads_registers_and_then_the_stack() {
    let module = "define i64 @word(ptr %list) { %x = va_arg ptr %list, i64\n ret i64 %x }
        define double @real(ptr %list) { %x = va_arg ptr %list, double\n ret double %x }";
    let source = "#include <stdarg.h>
        long long word(void *); double real(void *);
        int differs(int n, ...) {
            va_list list; va_start(list, n);
            for (long i = 0; i < n; i++) if (word(&list) != i || real(&list) != i) return 1;
            return 0;
        }
        #define P(n) n##LL, n##.0
        int main(void) { return differs(10, P(0), P(1), P(2), P(3), P(4), P(5), P(6), P(7), P(8), P(9)); }";
    for sandbox in Sandbox::for_each_target(&[("take.ll", module), ("main.c", source)]) {
        sandbox.weir("cc -O2 take.ll main.c").succeeds();
        assert_eq!(sandbox.run("a.out"), "");
    }
}

#[test]
fn arrays_lie_next_to_the_stack_guard() {
    let source = "struct account { long is_admin, a, b, c; }; struct named { long id; char name[8]; };
        __attribute__((noinline)) int ascends(void *a, void *b, void *c) { return (char *)a < (char *)b && (char *)b < (char *)c; }
        int main(void) { struct named large; struct account plain; char small[4]; return !ascends(&plain, small, &large); }";
    let sandbox = Sandbox::new(&[("a.c", source)]);
    for level in ["-O0", "-O2"] {
        sandbox.weir(&format!("cc {level} -fstack-protector-strong a.c")).succeeds();
        sandbox.run("a.out");
    }
}

#[test]
fn the_stack_guard_is_checked_before_a_throw() {
    let source = "#include <cstring>\nvolatile int size = 24; void *(*volatile fill)(void *, int, size_t) = memset;
        struct Noted { ~Noted() { size = 0; } }; void (*volatile raise)() = [] { throw 1; };
        __attribute__((noinline)) void throws() { char b[16]; fill(b, 1, size); throw 1; }
        __attribute__((noinline)) void cleans_up() { Noted noted; char b[16]; fill(b, 1, size); raise(); }
        int main(int count, char **) { try { count > 1 ? throws() : cleans_up(); } catch (int) {} }";
    let sandbox = Sandbox::new(&[("a.cc", source)]);
    sandbox.weir("c++ -O2 -fstack-protector-strong a.cc").succeeds();
    for arguments in [&[][..], &["throws"]] {
        assert_eq!(sandbox.start("a.out").args(arguments).output().unwrap().status.signal(), ABORT);
    }
}

#[test]
fn a_count_that_turns_out_constant_suits_every_shift() {
    Sandbox::new(&[]).weir("cc -w -O2 -march=haswell -c").arg(program("wide_integers.c")).succeeds();
}

#[test]
fn math_builtins_agree_with_the_library_on_newer_cpus() {
    let sandbox = Sandbox::new(&[]);
    sandbox.weir("cc -O2 -march=x86-64-v2 -fno-math-errno").arg(program("math_builtins.c")).arg("-lm").succeeds();
    sandbox.run("a.out");
}
