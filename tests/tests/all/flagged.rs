//! Programs that need flags of their own: hardening, exceptions, wide atomics and other calling conventions.

use std::os::unix::process::ExitStatusExt;

use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

use crate::programs::program;

const HARDENED: &str = "-fstack-protector-strong -fstack-clash-protection -fno-plt {own}";
const ABORT: Option<i32> = Some(6);
const SEGMENTATION_FAULT: Option<i32> = Some(11);

/// `{own}` stands for the CPU's own flag: for atomics in `flags`, and for hardening in a variant.
fn agrees_with_clang(name: &str, flags: &str, variants: &[&str]) {
    for sandbox in Sandbox::for_each_target(&[]) {
        let [hardening, atomics] = match sandbox.cpu() {
            "x86_64" => ["-fcf-protection", "-mcx16"],
            _ => ["", "-march=armv8.1-a"],
        };
        let flags = flags.replace("{own}", atomics);
        sandbox.clang("-w -o clang").arg(program(name)).args(flags.split(' ')).succeeds();
        let expected = sandbox.run("clang");
        for variant in variants {
            sandbox
                .weir(&format!("cc -w {}", variant.replace("{own}", hardening)))
                .arg(program(name))
                .args(flags.split(' '))
                .succeeds();
            assert_eq!(sandbox.run("a.out"), expected, "{name} with {variant}");
        }
    }
}

#[test]
fn cleanups_run_while_unwinding() {
    let variants =
        ["-O0", "-O2", "-O2 -g -fPIC", "-O2 -fno-pic -static -ffunction-sections -Wl,--gc-sections", HARDENED];
    agrees_with_clang("flagged/cleanups.c", "-fexceptions -pthread -Wl,--fatal-warnings", &variants);
}

#[test]
fn exceptions_reach_their_catch_clauses() {
    agrees_with_clang("flagged/catching.cpp", "-lstdc++", &["-O0", "-O2", "-O2 -g -fno-pic -no-pie"]);
}

#[test]
fn wide_atomics_use_the_cpu_or_the_library() {
    agrees_with_clang("flagged/wide_atomics.c", "-pthread {own}", &["-O0", "-O2"]);
    agrees_with_clang("atomics.c", "-pthread {own}", &["-O2"]);
    agrees_with_clang("flagged/wide_atomics.c", "-pthread -latomic", &["-O0", "-O2"]);
}

#[test]
fn hardening_changes_no_result() {
    for name in [
        "computed_goto.c",
        "dynamic_stack.c",
        "setjmp.c",
        "switches.c",
        "tail_calls.c",
        "thread_locals.c",
        "unwinding.c",
    ] {
        agrees_with_clang(name, "-lm", &[&format!("-O2 -fPIC {HARDENED} -fstack-protector-all -D_FORTIFY_SOURCE=2")]);
    }
}

#[test]
fn hardening_stops_overruns() {
    for sandbox in Sandbox::for_each_target(&[]) {
        let cases = [
            ("-O0 -fstack-protector", &["array"][..], ABORT),
            ("-O2 -fstack-protector-strong", &["array", "small"], ABORT),
            ("-O2 -D_FORTIFY_SOURCE=2", &["checked"], ABORT),
            ("-O2 -D_FORTIFY_SOURCE=3", &["checked"], ABORT),
            ("-O0 -fstack-clash-protection", &["large", "aligned", "dynamic"], SEGMENTATION_FAULT),
            ("-O2 -fstack-clash-protection", &["large", "aligned", "dynamic"], SEGMENTATION_FAULT),
            ("-O2", &["large", "aligned", "dynamic"], None),
        ];
        for (flags, ways, signal) in cases {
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
    for sandbox in Sandbox::for_each_target(&[]) {
        let source = program("conventions.c");
        sandbox.clang("-w -o clang").arg(&source).succeeds();
        for (ours, theirs) in [(1, 2), (2, 1)] {
            sandbox.clang(&format!("-w -O2 -DSIDE={theirs} -c -o theirs.o")).arg(&source).succeeds();
            for level in ["-O0", "-O2"] {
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
        long word(void *); double real(void *);
        int differs(int n, ...) {
            va_list list; va_start(list, n);
            for (long i = 0; i < n; i++) if (word(&list) != i || real(&list) != i) return 1;
            return 0;
        }
        #define P(n) n##L, n##.0
        int main(void) { return differs(10, P(0), P(1), P(2), P(3), P(4), P(5), P(6), P(7), P(8), P(9)); }";
    for sandbox in Sandbox::for_each_target(&[("take.ll", module), ("main.c", source)]) {
        sandbox.weir("cc -O2 take.ll main.c").succeeds();
        assert_eq!(sandbox.run("a.out"), "");
    }
}
