//! Sanitizers and fuzzers, with the runtimes that clang ships.

use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

const FAULTS: &str = include_str!("../../programs/sanitized/faults.cc");
const THREADS: &str = include_str!("../../programs/sanitized/threads.cc");

/// Each fault, with what its report says.
const REPORTS: [(&str, &str); 12] = [
    ("heap", "heap-buffer-overflow"),
    ("packed", "heap-buffer-overflow"),
    ("copy", "heap-buffer-overflow"),
    ("freed", "heap-use-after-free"),
    ("parameter", "stack-buffer-overflow"),
    ("global", "after global variable 'table'"),
    ("stack", "'buffer' <== Memory access at offset"),
    ("scope", "stack-use-after-scope"),
    ("return", "stack-use-after-return"),
    ("array", "dynamic-stack-buffer-overflow"),
    ("alloca", "dynamic-stack-buffer-overflow"),
    ("leak", "detected memory leaks"),
];

#[test]
fn address_faults_are_reported() {
    let sandbox = Sandbox::new(&[("faults.cc", FAULTS)]);
    for flags in ["-O0", "-O2 -flto", "-O2 -fPIC -fsanitize-address-outline-instrumentation"] {
        sandbox.weir(&format!("c++ -w -g -fsanitize=address {flags} faults.cc")).succeeds();
        assert_eq!(sandbox.run("a.out"), "thrown done\n");
        let on_the_real_stack =
            sandbox.start("a.out").env("ASAN_OPTIONS", "detect_stack_use_after_return=0").succeeds();
        assert_eq!(on_the_real_stack, "thrown done\n");
        for (fault, report) in REPORTS {
            let line = 1 + FAULTS.lines().position(|line| line.ends_with(&format!("// {fault}"))).unwrap();
            assert_mentions(&sandbox.start("a.out").arg(fault).fails(1), &[report, &format!("faults.cc:{line}:")]);
        }
    }
}

#[test]
fn an_edit_under_a_sanitizer_compiles_one_function_and_a_moved_line_none() {
    let source = "void use(char *); int table[4];
        int first(int i) { char bytes[9]; use(bytes); return bytes[i] + i; }
        int second(int i) { return table[i] / i; }";
    let sandbox = Sandbox::new(&[]);
    for text in [source.to_owned(), format!("\n\n{source}"), source.replace("[9]", "[19]")] {
        sandbox.write("a.c", text);
        sandbox.weir("cc -O2 -g -fsanitize=address,undefined,fuzzer-no-link -c a.c").succeeds();
    }
    let compiled: Vec<_> = sandbox.stats().iter().map(|line| line["compiled"].as_u64().unwrap()).collect();
    assert_eq!(compiled[1..], [0, 1]);
}

#[test]
fn probes_survive_as_text() {
    let sandbox = Sandbox::new(&[("faults.cc", FAULTS)]);
    let flags = "-w -O2 -fsanitize=address,function,fuzzer-no-link";
    sandbox.weir(&format!("c++ {flags} -S faults.cc")).succeeds();
    let cflags = "--cflag -w --cflag -fsanitize=address,function,fuzzer-no-link";
    for pass in ["late-cfg", "profiler-calls"] {
        sandbox.write(
            &format!("{pass}.ssa"),
            sandbox.weir(&format!("query faults.cc ssa --after {pass} {cflags}")).succeeds(),
        );
    }
    for text in ["faults.s", "late-cfg.ssa", "profiler-calls.ssa"] {
        sandbox.weir(&format!("c++ {flags} {text}")).succeeds();
        assert_eq!(sandbox.run("a.out"), "thrown done\n");
        assert_mentions(&sandbox.start("a.out").arg("stack").fails(1), &["'buffer'"]);
    }
}

#[test]
fn libraries_and_objects_of_clang_mix_with_weirs() {
    let library = "int shared[3]; int at(int *values, int i) { return values[i]; }";
    let main = "extern int shared[3]; int at(int *, int);
        int main(int count, char **) { int own[2] = {}; return at(count == 2 ? own : shared, count); }";
    let sandbox = Sandbox::new(&[("library.cc", library), ("main.cc", main)]);
    for [of_library, of_main] in [[true, false], [false, true], [true, true]] {
        let compile = |by_weir: bool, rest: &str| {
            let flags = format!("--driver-mode=g++ -O2 -fsanitize=address {rest}");
            if by_weir { sandbox.weir(&format!("cc {flags}")) } else { sandbox.clang(&flags) }.succeeds()
        };
        compile(of_library, "-fPIC -shared library.cc -o library.so");
        compile(of_main, "main.cc ./library.so");
        sandbox.run("a.out");
        assert_mentions(&sandbox.start("a.out").arg("own").fails(1), &["stack-buffer-overflow"]);
        assert_mentions(&sandbox.start("a.out").args(["of", "library"]).fails(1), &["global variable 'shared'"]);
    }
}

#[test]
fn the_order_of_initialization_is_checked() {
    let early = "extern int late; int early = late; int main() {}";
    let sandbox = Sandbox::new(&[("early.cc", early), ("late.cc", "extern \"C\" int rand(); int late = rand();")]);
    sandbox.weir("c++ -O2 -fsanitize=address early.cc late.cc").succeeds();
    let report = sandbox.start("a.out").env("ASAN_OPTIONS", "check_initialization_order=1").fails(1);
    assert_mentions(&report, &["initialization-order-fiasco"]);
}

#[test]
fn attributes_exempt_functions() {
    let source = r#"
        int guarded[2], exempt[2] __attribute__((no_sanitize("address")));
        __attribute__((no_sanitize("address"))) static int peek(volatile int *p) { return *p; }
        __attribute__((disable_sanitizer_instrumentation)) static int pry(volatile int *p) { return *p; }
        int *volatile place;
        int main(int count, char **words) {
            place = guarded + 2, peek(place), pry(place);
            return __asan_address_is_poisoned(exempt + 1) || (count > 1 && *place);
        }"#;
    let sandbox = Sandbox::new(&[("a.c", source)]);
    sandbox.weir("cc -O2 -fsanitize=address -include sanitizer/asan_interface.h a.c").succeeds();
    sandbox.run("a.out");
    assert_mentions(&sandbox.start("a.out").arg("read").fails(1), &["global-buffer-overflow"]);
}

#[test]
fn a_debugger_finds_the_locals_of_a_guarded_frame() {
    let source = "__attribute__((noinline)) void stop(int *p) { __asm__ volatile(\"\" : : \"r\"(p) : \"memory\"); }
        int main(void) { int values[3] = {4, 5, 6}; stop(values); return values[0] - 4; }";
    let sandbox = Sandbox::new(&[("a.c", source)]);
    for level in ["-O0", "-O2"] {
        sandbox.weir(&format!("cc {level} -g -fsanitize=address a.c")).succeeds();
        let commands = ["break stop", "continue", "up", "print values"].map(|command| ["-ex", command]);
        assert_mentions(&sandbox.debug("a.out", &commands.concat()), &["$1 = {4, 5, 6}"]);
    }
}

#[test]
fn races_are_reported() {
    let sandbox = Sandbox::new(&[("threads.cc", THREADS)]);
    for level in ["-O0", "-O2 -flto"] {
        sandbox.weir(&format!("c++ -g -fsanitize=thread {level} threads.cc")).succeeds();
        assert_eq!(sandbox.run("a.out"), "4 5");
        let report = sandbox.start("a.out").arg("race").fails(66);
        assert_mentions(&report, &["data race", "#0 race() ", "threads.cc:16:", "global 'raced'"]);
        // The exception has taken its frames off the runtime's stack.
        assert!(!report.contains("thrower"), "{report}");
    }
}

#[test]
fn undefined_behaviour_is_reported() {
    let source = "int narrow(int x) { return x; }
        int main(int count, char **words) {
            int (*volatile right)(int) = narrow;
            long (*volatile wrong)(long) = (long (*)(long))narrow;
            return count == 2 ? wrong(0) : right(0x7ffffffd + count) < 0;
        }";
    let sandbox = Sandbox::new(&[("a.c", source)]);
    sandbox.weir("cc -w -O2 -fsanitize=undefined -fno-sanitize-recover=all a.c").succeeds();
    sandbox.run("a.out");
    assert_mentions(&sandbox.start("a.out").arg("call").fails(1), &["a.c:5:", "incorrect function type"]);
    let overflow = || sandbox.start("a.out").args(["over", "flow"]).output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&overflow().stderr), &["a.c:5:", "signed integer overflow"]);
    sandbox.weir("cc -w -O2 -fsanitize=undefined -fsanitize-minimal-runtime a.c").succeeds();
    assert_mentions(&String::from_utf8_lossy(&overflow().stderr), &["ubsan: add-overflow"]);
    sandbox.weir("cc -w -O2 -fsanitize=undefined -fsanitize-trap=all a.c").succeeds();
    sandbox.run("a.out");
    assert!(!overflow().status.success());
    assert_mentions(&sandbox.weir("cc -fsanitize=memory,undefined a.c").fails(1), &["-fsanitize=memory"]);
}

#[test]
fn bounds_and_pairs_of_pointers_are_checked() {
    let source = "int main(int count, char **words) {
        char *volatile other = __builtin_malloc(4);
        char *own = __builtin_calloc(count, 2), *volatile escaped = own;
        int result = count == 2 ? own < other : own[count == 3 ? 6 : 1];
        __builtin_free(other), __builtin_free(own);
        return result;
    }";
    let sandbox = Sandbox::new(&[("a.c", source)]);
    sandbox.weir("cc -O2 -fsanitize=bounds a.c").succeeds();
    sandbox.run("a.out");
    assert!(!sandbox.start("a.out").args(["past", "end"]).status().unwrap().success());
    sandbox.weir("cc -O2 -fsanitize=address,pointer-compare a.c").succeeds();
    let report = sandbox.start("a.out").arg("pair").env("ASAN_OPTIONS", "detect_invalid_pointer_pairs=2").fails(1);
    assert_mentions(&report, &["invalid-pointer-pair"]);
}

#[test]
fn a_fuzzer_is_guided_to_a_crash() {
    let source = "#include <string.h>
        int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
            unsigned word;
            if (size < 7 || data[0] != 'w') return 0;
            switch (data[1]) { case 3: case 9: case 77: return 0; case 'e': break; default: return -1; }
            memcpy(&word, data + 2, 4);
            if (word == 0x12345678)
                return data[size];
            return 0;
        }";
    let sandbox = Sandbox::new(&[("a.c", source)]);
    for flags in ["-O0", "-O2 -flto -Wl,--gc-sections --ld-path=ld.lld-22"] {
        sandbox.weir(&format!("cc -g -fsanitize=fuzzer,address {flags} a.c")).succeeds();
        let said = sandbox.start("a.out").args(["-seed=1", "-runs=2000000", "-print_pcs=1"]).fails(1);
        assert_mentions(&said, &["heap-buffer-overflow", "a.c:8:", "NEW_PC", "a.c:5:"]);
    }
}

#[test]
fn a_program_may_take_the_probes_for_itself() {
    let source = r#"
        #define OWN __attribute__((no_sanitize("coverage")))
        int printf(const char *, ...);
        static int guards, divisor, loads;
        OWN void __sanitizer_cov_trace_pc_guard_init(unsigned *start, unsigned *stop) { while (start < stop) *start++ = 1; }
        OWN void __sanitizer_cov_trace_pc_guard(unsigned *guard) { guards += *guard; }
        OWN void __sanitizer_cov_trace_div4(int value) { divisor = value; }
        OWN void __sanitizer_cov_load2(short *place) { loads++; }
        __attribute__((noinline)) int work(short *p, int x) { return *p / x; }
        OWN int main(void) { short s = 9; work(&s, 4); printf("%d %d %d", guards, divisor, loads); }"#;
    let sandbox = Sandbox::new(&[("a.c", source)]);
    sandbox.weir("cc -O2 -c -fsanitize-coverage=trace-pc-guard,trace-div,trace-loads a.c").succeeds();
    sandbox.weir("cc a.o").succeeds();
    assert_eq!(sandbox.run("a.out"), "1 4 1");
}
