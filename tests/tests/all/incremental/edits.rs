//! What each kind of edit to a C file compiles again, through the store and in a live session.

use tempfile::tempdir;
use weir_driver::{Cause, Config, Query, Session, explain};

use super::{bitcode, build, compiled, config, rebuild};

const SOURCE: &str = r#"
int puts(const char *);
int outside(int);
struct point { int x, y; };
static const int limits[2] = {10, 20};
int counter;
static int scale(int x) { return x * 3; }
__attribute__((noinline)) int norm(struct point *p) { return p->x * p->x + p->y; }
int scaled(int x) { return scale(x) + 1; }
static int again(int x) { return scale(scale(x)); }
int twice(int x) { return again(x); }
int norms(struct point *p) { return norm(p) + norm(p); }
static int upper(void) { return limits[1]; }
int limit(int x) { return x + upper(); }
int greet(void) {
    puts("hello");
    return puts("world");
}
int ask(int x) { return outside(x) + 2; }
"#;

/// Checks that replacing `old` by `new` compiles just `expected`, and that undoing it compiles nothing.
#[track_caller]
fn check(old: &str, new: &str, expected: &[(&str, Cause)]) {
    assert!(SOURCE.contains(old));
    let names: Vec<&str> = expected.iter().map(|expected| expected.0).collect();
    for flags in [&[][..], &["-g"]] {
        let (before, after) = (bitcode(SOURCE, flags), bitcode(&SOURCE.replacen(old, new, 1), flags));
        let store = tempdir().unwrap();
        let stored = || config(Some(store.path()));
        let original = build(stored(), &before);
        let edited = build(stored(), &after);
        let causes: Vec<_> = edited.recompiled.iter().map(|it| (&*it.function, it.cause.clone())).collect();
        assert_eq!(causes, expected, "with {flags:?}");
        assert_eq!(explain(store.path(), Some("input")).unwrap().recompiled, edited.recompiled);
        assert!(!expected.is_empty() || edited.stats.optimized == 0, "{:?} ran with {flags:?}", edited.ran);
        assert!(edited.object == build(config(None), &after).object);

        let undone = build(stored(), &before);
        assert_eq!(undone.ran, []);
        assert!(undone.object == original.object);

        let mut live = Session::new(config(None)).unwrap();
        rebuild(&mut live, &before);
        let live = rebuild(&mut live, &after);
        assert_eq!(compiled(&live), names, "live, with {flags:?}");
        assert!(!expected.is_empty() || live.ran.is_empty(), "{:?} ran live with {flags:?}", live.ran);
        assert!(live.object == edited.object);
    }
}

#[test]
fn comments_and_blank_lines_compile_nothing() {
    check("\n", "// A comment.\n\n\n", &[]);
    check("puts(\"hello\");", "\n/* Between two calls. */\nputs(\"hello\");\n", &[]);
}

#[test]
fn additions_at_the_top_compile_only_what_is_new() {
    check("\n", "struct first { char c; } global = {1}; const char *text = \"first\";\n", &[]);
    let function =
        "int puts(const char *); int first(void) { struct { long a; } s = {1}; return puts(\"first\") + s.a; }\n";
    check("\n", function, &[("first", Cause::New)]);
}

#[test]
fn a_mangled_name_changes_no_other_function() {
    check("\n", "__attribute__((overloadable)) int first(int x) { return x + 9; }\n", &[("_Z5firsti", Cause::New)]);
}

#[test]
fn the_text_of_a_string_is_no_part_of_a_function() {
    check("hello", "good morning", &[]);
}

#[test]
fn a_body_compiles_its_function_and_not_its_callers() {
    check("+ p->y", "- p->y", &[("norm", Cause::Body)]);
}

#[test]
fn an_inlined_body_compiles_those_that_inline_it() {
    let inlined = || Cause::Inlined("scale".into());
    check("x * 3", "x * 5", &[("scaled", inlined()), ("twice", inlined())]);
}

#[test]
fn a_changed_fact_compiles_those_that_read_it() {
    check("10, 20", "10, 21", &[("limit", Cause::Constant("limits".into()))]);
    check("10, 20", "11, 20", &[]);
    check("+ p->y", "+ counter++", &[("norm", Cause::Body), ("norms", Cause::Summary("norm".into()))]);
    check("int outside(int)", "int outside(long)", &[("ask", Cause::Body)]);
    check("int x, y", "int y, x", &[("norm", Cause::Body)]);
}

#[test]
fn an_option_compiles_everything() {
    let (store, input) = (tempdir().unwrap(), bitcode(SOURCE, &[]));
    build(config(Some(store.path())), &input);
    let unoptimized = build(Config { optimize: false, ..config(Some(store.path())) }, &input);
    assert_eq!(unoptimized.stats.reused, 0);
    assert!(unoptimized.recompiled.iter().all(|it| it.cause == Cause::Option("optimization".into())));
    assert_eq!(explain(store.path(), None).unwrap().stats, unoptimized.stats);
}

#[test]
fn only_what_is_inlined_is_simplified_again() {
    let store = tempdir().unwrap();
    build(config(Some(store.path())), bitcode(SOURCE, &[]));
    let edited = SOURCE.replace("scale(x) + 1", "scale(x) + norm(0)");
    let ran = build(config(Some(store.path())), bitcode(&edited, &[])).ran;
    let simplified: Vec<&str> = ran.iter().filter(|run| run.0 == Query::Simplify).map(|run| &*run.1).collect();
    assert_eq!(simplified, ["scale", "scaled"]);
}

#[test]
fn a_printed_module_builds_again() {
    let mut session = Session::new(config(None)).unwrap();
    let original = rebuild(&mut session, bitcode(SOURCE, &[]));
    for pass in [Some("input"), None, Some("select")] {
        let again = build(Config { verify: true, ..config(None) }, session.module_text(pass).unwrap().module);
        assert_eq!(compiled(&again), compiled(&original), "after {pass:?}");
    }
}

#[test]
fn a_function_that_two_files_share_is_compiled_once() {
    let header =
        "int puts(const char *); __attribute__((noinline)) static int shared(int x) { return puts(\"a\") * x; }";
    let first = format!("{header} int first(int x) {{ return shared(x) + 1; }}");
    let second = format!("const char *s = \"b\"; {header} int second(int x) {{ return shared(x) + 2; }}");
    let store = tempdir().unwrap();
    assert_eq!(compiled(&build(config(Some(store.path())), bitcode(&first, &[]))), ["first", "shared"]);
    assert_eq!(compiled(&build(config(Some(store.path())), bitcode(&second, &[]))), ["second"]);
}
