//! What only some targets have.

use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

fn sandbox(triple: &str, files: &[(&str, &str)]) -> Sandbox {
    Sandbox::for_target(weir_targets::lookup(triple).unwrap(), files)
}

#[test]
fn a_cpu_below_the_baseline_or_another_abi_is_refused() {
    for (triple, flag, named) in [
        ("powerpc64le-linux-gnu", "-mcpu=power7", "power8"),
        ("powerpc64le-linux-gnu", "-mabi=elfv1", "-mabi=elfv1"),
        ("powerpc64le-linux-gnu", "-msoft-float", "-msoft-float"),
        ("s390x-linux-gnu", "-march=z10", "z196"),
        ("s390x-linux-gnu", "-msoft-float", "soft-float"),
        ("arm-linux-gnueabihf", "-march=armv6", "armv6"),
        ("arm-linux-gnueabi", "-march=armv4t", "armv4t"),
        ("mips64el-linux-gnuabi64", "-march=mips64", "mips64"),
        ("mips64el-linux-gnuabi64", "-msoft-float", "soft-float"),
    ] {
        let sandbox = sandbox(triple, &[("a.c", "int f(int x) { return x + 1; }")]);
        assert_mentions(&sandbox.weir(&format!("cc -c {flag} a.c")).fails(1), &[named]);
    }
}

#[test]
fn a_float_that_a_target_lacks_is_named() {
    for (triple, ty) in
        [("powerpc64le-linux-gnu", "f128"), ("mips64el-linux-gnuabi64", "f16"), ("arm-linux-gnueabi", "f64pair")]
    {
        let passing = format!("func @f(a: {ty}) -> {ty} {{\nReturn a\n}}\n");
        let sandbox = sandbox(triple, &[("a.ssa", &passing)]);
        assert_mentions(&sandbox.weir("build a.ssa").fails(1), &[&format!("the type {ty}")]);
    }
}

#[test]
fn a_call_behind_a_constant_condition_is_not_linked() {
    let source = "void missing(void); int main(int n, char **) { switch (n) { case 0: if (0) { missing(); case 1: n = 0; } } return n; }";
    for sandbox in Sandbox::for_each_target(&[("a.c", source)]) {
        sandbox.weir("cc -w -O0 a.c").succeeds();
        sandbox.run("a.out");
    }
}

#[test]
fn mips_has_no_indirect_functions() {
    let source = "static void *pick(void) { return 0; } void f(void) __attribute__((ifunc(\"pick\")));";
    let sandbox = sandbox("mips64el-linux-gnuabi64", &[("a.c", source)]);
    assert_mentions(&sandbox.weir("cc -c a.c").fails(1), &["indirect function"]);
}

#[test]
fn mips_tells_signalling_nans_by_its_own_bit() {
    let source = "volatile double zero, signalling = __builtin_nans(\"\");
                  int main(void) { return __builtin_issignaling(zero / zero) || !__builtin_issignaling(signalling); }";
    let sandbox = sandbox("mips64el-linux-gnuabi64", &[("a.c", source)]);
    sandbox.weir("cc -O2 a.c").succeeds();
    sandbox.run("a.out");
}

#[test]
fn a_register_variable_that_would_break_the_frame_is_refused() {
    for (triple, variable) in [
        ("mips64el-linux-gnuabi64", "long x asm(\"$25\")"),
        ("mips64el-linux-gnuabi64", "long x asm(\"$31\")"),
        ("s390x-linux-gnu", "__int128 x asm(\"r0\")"),
    ] {
        let source = format!("long f(void) {{ register {variable}; asm(\"# %0\" : \"=r\"(x)); return x; }}");
        assert_mentions(
            &sandbox(triple, &[("a.c", &source)]).weir("cc -c a.c").fails(1),
            &["cannot meet the constraint"],
        );
    }
}

#[test]
fn a_long_vector_is_passed_as_gcc_expects() {
    let callee = "#include <stdarg.h>
                  typedef int eight __attribute__((vector_size(32)));
                  int sum(int n, eight a, ...) {
                      va_list rest; va_start(rest, a);
                      eight b = va_arg(rest, eight);
                      return n + a[0] + a[7] + b[1] + b[6] + va_arg(rest, int);
                  }";
    let caller = "typedef int eight __attribute__((vector_size(32))); int sum(int, eight, ...);
                  int main(void) { return sum(1, (eight){2, 0, 0, 0, 0, 0, 0, 4}, (eight){0, 8, 0, 0, 0, 0, 16}, 32) != 63; }";
    let sandbox = sandbox("arm-linux-gnueabihf", &[("callee.c", callee), ("caller.c", caller)]);
    sandbox.tool("gcc", "-w -c callee.c").succeeds();
    sandbox.weir("cc -w -O2 caller.c callee.o").succeeds();
    sandbox.run("a.out");
}

#[test]
fn a_query_takes_its_target_from_a_cross_compiler() {
    let database = r#"[{"directory": ".", "file": "a.c", "command": "/usr/bin/s390x-linux-gnu-gcc-12 -O2 -c a.c"}]"#;
    let sandbox = Sandbox::new(&[("a.c", "int f(void) { return 7; }"), ("compile_commands.json", database)]);
    assert_mentions(&sandbox.weir("query a.c asm").succeeds(), &["lghi %r2, 7"]);
}

/// The mnemonics of `source`.
fn instructions(triple: &str, source: &str) -> String {
    let text = Sandbox::for_target(weir_targets::lookup(triple).unwrap(), &[("a.c", source)])
        .weir("cc -O2 -S a.c -o -")
        .succeeds();
    let words = text.lines().filter_map(|line| line.strip_prefix('\t')?.split_whitespace().next());
    words.filter(|word| !word.starts_with('.')).collect::<Vec<_>>().join(" ")
}

#[test]
fn atomic_accesses_are_whole_and_fenced_as_other_compilers_expect() {
    assert_mentions(
        &instructions("arm-linux-gnueabihf", "double f(_Atomic double *p) { return *p; }"),
        &["ldrexd dmb"],
    );
    assert_mentions(&instructions("arm-linux-gnueabihf", "void f(_Atomic double *p) { *p = 1; }"), &["strexd"]);
    assert_mentions(&instructions("mips64el-linux-gnuabi64", "void f(_Atomic int *p) { *p = 1; }"), &["sw sync"]);
    assert_mentions(&instructions("mips64el-linux-gnuabi64", "int f(_Atomic int *p) { return *p; }"), &["lw sync"]);
}

#[test]
fn a_failed_swap_on_armel_reports_no_torn_value() {
    // It stands in for libgcc's function, whose first look at the cell comes between the halves of another's store.
    let source = "long long cell = -1; int looks;
        long long swap(long long *p, long long old, long long new) __asm__(\"__sync_val_compare_and_swap_8\");
        long long swap(long long *p, long long old, long long new) { return looks++ ? *p : 0xffffffff; }
        int main(void) { long long seen = 5; return __atomic_compare_exchange_n(&cell, &seen, 6, 0, 5, 5) || seen != -1; }";
    let sandbox = Sandbox::for_target(weir_targets::lookup("arm-linux-gnueabi").unwrap(), &[("a.c", source)]);
    sandbox.weir("cc -w -O2 a.c").succeeds();
    sandbox.run("a.out");
}

#[test]
fn a_wide_atomic_load_does_not_write() {
    let source =
        "static const _Atomic TYPE cell = (TYPE)7 << 8 * sizeof(long) | 5; const _Atomic TYPE *volatile at = &cell;
        int main(void) { TYPE seen = *at; return (long)seen != 5 || seen >> 8 * sizeof(long) != 7; }";
    for (triple, flags) in [
        ("arm-linux-gnueabihf", "-DTYPE=__INT64_TYPE__"),
        ("powerpc64le-linux-gnu", "-DTYPE=__int128"),
        ("s390x-linux-gnu", "-DTYPE=__int128"),
        ("aarch64-linux-gnu", "-DTYPE=__int128 -march=armv8.4-a"),
        ("x86_64-linux-gnu", "-DTYPE=__int128 -mcx16 -mavx"),
    ] {
        let sandbox = Sandbox::for_target(weir_targets::lookup(triple).unwrap(), &[("a.c", source)]);
        sandbox.weir(&format!("cc -O2 a.c {flags}")).succeeds();
        sandbox.run("a.out");
    }
}
