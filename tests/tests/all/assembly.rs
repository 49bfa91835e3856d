//! Inline assembly and assembler text. Each CPU's `assembly.c` in `programs` has the constraints.

use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

#[test]
fn text_assembles_to_a_program_that_does_the_same() {
    for sandbox in Sandbox::for_each_target(&[]) {
        let names =
            ["thread_locals", "computed_goto", "globals", "assembly", "intrinsics", "other_floats", "unwinding"];
        for name in sandbox.sample(3, names) {
            let Some((source, needed)) = crate::programs::program_for(&sandbox, name) else { continue };
            sandbox.weir(&format!("cc -w -O2 -g -fPIC -lm -o direct {needed}")).arg(&source).succeeds();
            sandbox.weir(&format!("cc -w -O2 -g -fPIC -S {needed}")).arg(&source).succeeds();
            sandbox.weir(&format!("cc -w {name}.s -lm -o assembled {needed}")).succeeds();
            assert_eq!(sandbox.run("assembled"), sandbox.run("direct"), "{name}");
        }
    }
}

#[test]
fn exceptions_are_caught_behind_a_long_statement() {
    let source = "static int cleaned; struct Guard { ~Guard() { cleaned++; } };
                  __attribute__((noinline)) inline void fail(int x) { Guard g; asm(\".rept 200; nop; .endr\"); if (x) throw x; }
                  int main(int count, char **) {
                      try { asm(\".rept 300; nop; .endr\"); fail(count + 6); } catch (long) { return 1; } catch (int x) { return x + cleaned - 8; }
                      return 2;
                  }";
    for sandbox in Sandbox::for_each_target(&[("a.CXX", source)]) {
        for flags in sandbox.sample(1, ["-O2 -g -fPIC -ffunction-sections -Wl,--gc-sections", "-O0"]) {
            sandbox.weir(&format!("c++ {flags} a.CXX")).succeeds();
            sandbox.run("a.out");
        }
    }
}

#[test]
fn text_has_mnemonics_names_and_strings() {
    let sandbox =
        Sandbox::new(&[("a.c", "int puts(const char *); int größe(void) { return puts(\"a \\\"b\\\"\") + 1; }")]);
    sandbox.weir("build -S a.c").succeeds();
    assert_mentions(&sandbox.read("a.s"), &["\"größe\":", "call", "puts@PLT", r#""a \"b\"""#, ".cfi_startproc"]);
    sandbox.command("as", "--fatal-warnings a.s").succeeds();
}

#[test]
fn what_cannot_be_compiled_is_named() {
    let cases: [(&str, &[&str]); 5] = [
        ("__asm__(\"frobnicate %0\" : : \"a\"(x));", &["in function `f`", "`frobnicate %eax`"]),
        ("__asm__(\"\" : : \"a\"((long double)x));", &["constraint `{ax}`"]),
        ("__asm__(\"\" : : \"i\"(x));", &["constraint `i`"]),
        ("__asm__(\"\" : : \"a\"(x), \"a\"(1));", &["registers"]),
        ("__asm__(\"\" : : : \"rbp\");", &["rbp", "frame"]),
    ];
    for (statement, parts) in cases {
        let sandbox = Sandbox::new(&[("a.c", &format!("void f(int x) {{ {statement} }}"))]);
        assert_mentions(&sandbox.weir("cc -c a.c").fails(1), parts);
    }
}

#[test]
fn barriers_need_no_assembler() {
    let source =
        |template| format!("func @f() {{\n asm a = \"{template}\" \"~{{memory}}\" ()\n Asm {{a}}\n Return\n}}\n");
    let sandbox =
        Sandbox::new(&[("empty.ssa", &source("")), ("align.ssa", &source(".p2align 4")), ("nop.ssa", &source("nop"))]);
    sandbox.weir("build empty.ssa").env("PATH", "").succeeds();
    sandbox.weir("build align.ssa").env("PATH", "").succeeds();
    assert_mentions(&sandbox.weir("build nop.ssa").env("PATH", "").fails(1), &["nop.ssa", "binutils"]);
}

#[test]
fn the_second_dialect_is_intels() {
    let source = "long cell = 5; int main(void) { long x = 1; \
                  __asm__(\"add %0, %1; {nonsense|add %0, qword ptr %2}\" : \"+r\"(x) : \"i\"(3), \"m\"(cell)); return x - 9; }";
    let sandbox = Sandbox::new(&[("a.c", source)]);
    sandbox.weir("cc -O2 -masm=intel a.c").succeeds();
    sandbox.run("a.out");
}

#[test]
fn a_rebuild_equals_a_clean_build_and_sees_included_files() {
    let source = |number| {
        format!(
            "__asm__(\".data; .globl cell; cell: .incbin \\\"cell\\\"\"); extern char cell;\n\
                 __attribute__((noinline)) int f(int x) {{ __asm__(\"add ${number}, %0\" : \"+r\"(x)); return x; }}\n\
                 int main(void) {{ return f(cell) != 'b' + 2; }}"
        )
    };
    let sandbox = Sandbox::new(&[("a.c", &source(1)), ("cell", "a")]);
    sandbox.weir("build -g a.c").succeeds();
    sandbox.write("a.c", source(2));
    sandbox.weir("build -g a.c").succeeds();
    sandbox.write("cell", "b");
    sandbox.weir("build -g a.c").succeeds();
    sandbox.weir("build -g a.c --no-cache -o clean.o").succeeds();
    assert!(sandbox.bytes("a.o") == sandbox.bytes("clean.o"));
    sandbox.weir("cc a.o").succeeds();
    sandbox.run("a.out");
}

#[test]
fn a_debugger_finds_lines_variables_and_callers_behind_a_long_statement() {
    let source = "__asm__(\".text; .skip 100\"); volatile int sink;\n\
                  __attribute__((noinline)) int inner(int x) {\n\
                  __asm__ volatile(\".nops 300; add $5, %0\" : \"+b\"(x));\n\
                  sink = x;\n\
                  return x * 2; }\n\
                  int main(void) { return inner(sink + 2) - 14; }\n";
    let sandbox = Sandbox::new(&[("a.c", source)]);
    sandbox.weir("cc -O2 -g a.c").succeeds();
    let shown =
        sandbox.command("gdb", "-batch -nx a.out").args(["-ex", "break a.c:4", "-ex", "run", "-ex", "bt"]).succeeds();
    assert_mentions(&shown, &["inner (x=7", "a.c:4", "in main () at a.c:6"]);
}

#[test]
fn branches_reach_across_a_statement_of_any_length() {
    let source = "volatile int times = 2, sum;
        int main(void) { for (int i = 0; i < times; i++) if (i) { __asm__(\".rept 300000\\n\" NOP \"\\n.endr\"); sum++; } return sum - 1; }";
    for sandbox in Sandbox::for_each_target(&[("a.c", source)]) {
        let nop = if sandbox.cpu() == "s390x" { "nopr" } else { "nop" };
        sandbox.weir(&format!("cc -O2 -DNOP=\"{nop}\" a.c")).succeeds();
        sandbox.run("a.out");
    }
}

#[test]
fn included_files_are_found_and_never_stale() {
    let source = r#"__asm__(".macro get how\n.inc\\how \"d.bin\"\n.endm\n.section .rodata\nblob: get bin\n.byte 0");
        extern const char blob[]; int puts(const char *); int main(void) { int unused; puts(blob); }"#;
    let sandbox = Sandbox::new(&[("a.c", source)]);
    for (file, text) in [("inc/d.bin", "one"), ("inc/d.bin", "two"), ("d.bin", "three")] {
        sandbox.write(file, text);
        let messages = sandbox.weir("cc -O2 -Wall -Iinc a.c").fails(0);
        assert!(messages.contains("unused variable") && !messages.contains("error"), "{messages}");
        assert_eq!(sandbox.run("a.out").trim(), text);
    }
}
