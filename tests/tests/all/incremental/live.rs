//! Which queries run in one process.

use std::fmt::Write;

use tempfile::tempdir;
use weir_driver::{Build, Config, Query, Session};
use weir_ir::{Module, text};

use super::{build, compiled, config, many_functions, rebuild};

const MODULE: &str = "
func @small(x: i32) -> i32 internal {\n y = Add x 1\n Return y\n}
func @opaque(p: ptr) -> i32 inline=never {\n y = Load <i32> p\n Return y\n}
func @inliner(x: i32) -> i32 {\n y = Call <i32> @small x\n Return y\n}
func @reader(p: ptr) -> i32 {\n x = Call <i32> @opaque p\n y = Call <i32> @opaque p\n z = Add x y\n Return z\n}
func @bystander(x: i32) -> i32 {\n y = Mul x x\n Return y\n}
func @unused(x: i32) -> i32 internal {\n Return x\n}
func @borrowed(x: i32) -> i32 available_externally inline=never {\n Return x\n}
func @borrower(x: i32) -> i32 {\n y = Call <i32> @borrowed x\n Return y\n}
";

fn parse(source: &str) -> Module {
    text::parse("input", source, |_| Some(weir_targets::host())).unwrap()
}

fn loaded() -> Session {
    let mut session = Session::new(config(None)).unwrap();
    session.load_module("input", parse(MODULE)).unwrap();
    session
}

/// Builds, replaces one function, and builds again.
fn replace(function: &str) -> Build {
    let mut session = loaded();
    session.build().unwrap();
    session.set_symbol(parse(function).symbols.remove(0));
    session.build().unwrap()
}

fn queries(build: &Build, function: &str) -> Vec<Query> {
    build.ran.iter().filter(|run| &*run.1 == function).map(|run| run.0).collect()
}

fn touched(build: &Build) -> Vec<&str> {
    build.ran.chunk_by(|a, b| a.1 == b.1).map(|runs| &*runs[0].1).collect()
}

#[test]
fn only_what_the_object_needs_is_compiled() {
    use Query::*;
    let build = loaded().build().unwrap();
    assert_eq!(queries(&build, "inliner"), [Simplify, Summary, Rewrite, Lower, Schedule, Liveness, Regalloc, Codegen]);
    assert_eq!(queries(&build, "small"), [Simplify, Summary]);
    assert_eq!(queries(&build, "borrowed"), [Simplify, Summary]);
    assert_eq!(queries(&build, "unused"), []);
}

#[test]
fn loading_the_same_module_runs_nothing() {
    let mut session = loaded();
    session.build().unwrap();
    assert_eq!(rebuild(&mut session, MODULE).ran, []);
}

#[test]
fn a_new_body_reaches_its_inliners() {
    let build = replace("func @small(x: i32) -> i32 internal {\n y = Add x 2\n Return y\n}");
    assert_eq!(touched(&build), ["inliner", "small"]);
    assert_eq!(compiled(&build), ["inliner"]);
}

#[test]
fn a_new_body_reaches_a_caller_only_through_a_changed_fact() {
    let same_effects = replace("func @opaque(p: ptr) -> i32 inline=never {\n y = Load <i32> [4] p\n Return y\n}");
    assert_eq!(touched(&same_effects), ["opaque"]);
    let writes = replace("func @opaque(p: ptr) -> i32 inline=never {\n Store p 1:i32\n Return 1\n}");
    assert_eq!(touched(&writes), ["opaque", "reader"]);
}

#[test]
fn a_body_that_simplifies_to_the_old_one_stops_there() {
    let build = replace("func @small(x: i32) -> i32 internal {\n z = Or x 0\n y = Add z 1\n Return y\n}");
    assert_eq!(touched(&build), ["inliner", "small"]);
    // The store's hash of the inliner is renewed, but no pass runs on it.
    assert_eq!(queries(&build, "inliner"), [Query::Summary]);
}

#[test]
fn a_query_about_one_function_computes_only_what_it_needs() {
    let mut session = loaded();
    assert!(session.asm("reader").unwrap().to_string().contains("opaque"));
    assert!(session.ssa("inliner", Some("input")).unwrap().text.contains("@small"));
    assert!(!session.ssa("inliner", Some("inline")).unwrap().text.contains("Call"));
    // What is left for the build shows what the queries did.
    for name in ["bystander", "borrower"] {
        assert!(session.remove_symbol(name));
    }
    let build = session.build().unwrap();
    assert_eq!(touched(&build), ["inliner", "opaque", "reader", "small"]);
}

#[test]
fn a_function_at_any_stage_compiles_to_the_same_code() {
    let session = loaded();
    for pass in ["input", "select", "regalloc"] {
        let mut again = Session::new(Config { verify: true, ..config(None) }).unwrap();
        rebuild(&mut again, session.ssa("bystander", Some(pass)).unwrap().text);
        assert_eq!(again.asm("bystander"), session.asm("bystander"), "after {pass}");
    }
}

#[test]
fn the_first_error_is_reported_at_any_thread_count_and_a_session_outlives_it() {
    let broken =
        |name| format!("func @{name}(x: i32) -> i32 {{\n y = Intrinsic <i32> {{@no.such.op}} x\n Return y\n}}\n");
    let module = many_functions(20, 0) + &broken("one") + &broken("another");
    for jobs in 1..=4 {
        let mut session = Session::new(Config { jobs, ..config(None) }).unwrap();
        session.load("input", module.clone().into()).unwrap();
        let error = session.build().err().unwrap().to_string();
        assert!(error.ends_with("in function `one`") && error.contains("no.such.op"), "{error}");
        assert_eq!(rebuild(&mut session, many_functions(20, 0)).ran, []);
    }
}

#[test]
fn a_long_chain_of_calls_needs_no_deep_stack() {
    const LENGTH: usize = 20_000;
    let chain = |first: i32| {
        let mut text = String::new();
        for index in 0..LENGTH {
            let (linkage, step) = if index == 0 { ("", first) } else { ("internal", 1) };
            let body = format!("y = Add x {step}\n z = Call <i32> @f{} y\n Return z", index + 1);
            writeln!(text, "func @f{index}(x: i32) -> i32 {linkage} {{\n {body}\n}}").unwrap();
        }
        text
    };
    let store = tempdir().unwrap();
    assert_eq!(build(config(Some(store.path())), chain(1)).stats.optimized, LENGTH);
    assert_eq!(compiled(&build(config(Some(store.path())), chain(2))), ["f0"]);
}
