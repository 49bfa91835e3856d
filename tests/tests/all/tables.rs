//! The tables of what Weir honours, ignores and refuses.

use std::path::Path;

use weir_ir::support::{Support, rows};
use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

#[test]
fn each_honoured_row_names_a_test() {
    let (sandbox, tests) = (Sandbox::new(&[]), Path::new(env!("CARGO_MANIFEST_DIR")));
    let tables =
        sandbox.command("grep", "-rl --include=*.txt ^honoured:").arg(tests.with_file_name("crates")).succeeds();
    assert!(tables.lines().count() >= 10, "{tables}");
    for table in tables.lines() {
        for (name, support) in rows(std::fs::read_to_string(table).unwrap().leak()) {
            let Support::Honoured { test } = support else { continue };
            let (module, function) = test.split_once("::").unwrap();
            let source = std::fs::read_to_string(tests.join(format!("tests/all/{module}.rs"))).unwrap();
            assert!(source.split([' ', '(', '\n']).any(|word| word == function), "{table}: `{name}` names `{test}`");
        }
    }
}

const HEADER: &str = "target triple = \"x86_64-unknown-linux-gnu\"\n";

#[test]
fn honoured_attributes_reach_the_ssa() {
    let cases = [
        ("alwaysinline", "inline=always"),
        ("inlinehint", "inline=hint"),
        ("noinline optnone", "no_optimize"),
        ("minsize", "optimize_size"),
        ("optsize", "optimize_size"),
        ("noredzone", "no_red_zone"),
        ("cold", "cold"),
        ("memory(read)", "no_write"),
        ("nobuiltin", "no_builtin"),
        ("\"no-builtins\"", "no_builtin"),
        ("noreturn", "no_return"),
        ("nounwind", "no_unwind"),
        ("returns_twice", "returns_twice"),
        ("willreturn", "will_return"),
        ("nocf_check", "no_track"),
        ("ssp", "stack_protector=basic"),
        ("sspstrong", "stack_protector=strong"),
        ("sspreq", "stack_protector=all"),
        ("ssp \"stack-protector-buffer-size\"=\"4\"", "stack_protector=strong"),
        ("allocsize(1)", "i64 sizes_result"),
        ("\"frame-pointer\"=\"all\"", "frame_pointer"),
        ("\"probe-stack\"=\"inline-asm\"", "probe_stack"),
        ("\"disable-tail-calls\"=\"true\"", "no_tail"),
        ("\"target-cpu\"=\"haswell\"", "+avx2"),
        ("\"target-features\"=\"+popcnt\"", "+popcnt"),
    ];
    let body = "{\n %c = load i1, ptr %p, !tbaa !0\n br i1 %c, label %a, label %b, !prof !3\na:\n unreachable\nb:\n unreachable\n}";
    let define = |(index, (attribute, _))| format!("define ptr @f{index}(ptr noalias %p, i64 %n) {attribute} {body}\n");
    let nodes = "!0 = !{!1, !1, i64 0}\n!1 = !{!\"int\", !2, i64 0}\n!2 = !{!\"root\"}\n!3 = !{!\"branch_weights\", i32 99, i32 1}";
    let functions: String = cases.into_iter().enumerate().map(define).collect();
    let sandbox = Sandbox::new(&[("a.ll", &format!("{HEADER}{functions}{nodes}"))]);
    let text = sandbox.weir("query a.ll ssa --after input").succeeds();
    assert_eq!(text.matches("func @").count(), cases.len());
    for (function, (_, word)) in text.split("func @").skip(1).zip(cases) {
        assert_mentions(function, &[word, "no_alias", "tag0", "[likely]"]);
    }
}

#[test]
fn what_no_table_accepts_is_refused_by_name() {
    let cases = [
        ("define void @f() \"novel\"=\"false\" {\n ret void\n}", "`novel`"),
        ("define void @f(i32 \"novel\" %x) {\n ret void\n}", "`novel`"),
        ("define void @f() noduplicate {\n ret void\n}", "`noduplicate`"),
        ("declare void @g() \"novel\"\ndefine void @f() {\n call void @g()\n ret void\n}", "`novel`"),
        ("define void @f() {\n call void @llvm.trap() \"trap-func-name\"=\"g\"\n ret void\n}", "`trap-func-name`"),
        ("define void @f() \"target-features\"=\"+novel\" {\n ret void\n}", "`+novel`"),
        ("define void @f() \"target-cpu\"=\"novel\" {\n ret void\n}", "`novel`"),
        ("define void @f() {\n ret void, !novel !{}\n}", "`novel`"),
        ("@a = global i8 0\n@b = global i8 0, !associated !{ptr @a}", "`associated`"),
        ("!novel = !{!0}\n!0 = !{}", "`novel`"),
        ("!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"novel\", i32 0}", "`novel`"),
        ("@a = global i8 0, partition \"p\"", "`partition`"),
        ("define void @f() prefix i32 1 {\n ret void\n}", "`prefix`"),
        ("define void @f(<vscale x 4 x i32> %x) {\n ret void\n}", "scalable"),
        ("define void @f(<2 x i129> %x) {\n ret void\n}", "<2 x i129>"),
    ];
    let sandbox = Sandbox::new(&[]);
    for (text, name) in cases {
        sandbox.write("a.ll", format!("{HEADER}{text}\n"));
        assert_mentions(&sandbox.weir("build a.ll").fails(1), &["a.ll", name, "not supported"]);
    }
    // What concerns only the body of another module's function is no reason to refuse a call of it.
    sandbox.write(
        "a.ll",
        format!("{HEADER}declare void @g() sanitize_address\ndefine void @f() {{\n call void @g()\n ret void\n}}"),
    );
    sandbox.weir("build a.ll").succeeds();
}
