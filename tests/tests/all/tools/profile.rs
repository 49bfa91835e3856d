use serde_json::Value;
use weir_tests::sandbox::{Expect, assert_mentions};

use super::project;

fn has(list: &Value, key: &str, wanted: &str) -> bool {
    list.as_array().unwrap().iter().any(|row| row[key].as_str().unwrap().contains(wanted))
}

#[test]
fn a_profile_lists_passes_functions_rules_and_store_hits() {
    let sandbox = project();
    let cold = sandbox.weir("profile a.c --json --flame flame.svg").json();
    assert!(has(&cold["passes"], "name", "inline") && has(&cold["steps"], "name", "front end"), "{cold}");
    assert!(has(&cold["functions"], "name", "total") && has(&cold["rules"], "rule", ".rules:"), "{cold}");
    assert!(cold["compiled"] == 3 && cold["reused"] == 0 && cold["peak_bytes"].as_u64() > Some(1 << 20), "{cold}");
    assert_mentions(&sandbox.read("flame.svg"), &["<svg", "regalloc"]);
    assert_mentions(&sandbox.weir("profile a.c").succeeds(), &["0 compiled, 3 from the store", "--no-cache"]);
}

#[test]
fn a_folder_of_traces_is_added_up() {
    let sandbox = project();
    sandbox.write("b.c", "int other(void) { return 1; }");
    for file in ["a.c", "b.c"] {
        sandbox.weir("cc -O2 -c").arg(file).env("WEIR_TRACE", "traces").succeeds();
    }
    assert_mentions(&sandbox.weir("profile traces").succeeds(), &["4 compiled", "total in a.c", "other in b.c"]);
    sandbox.write("traces/cut.json", "[{");
    assert_mentions(&sandbox.weir("profile traces").fails(1), &["cut.json"]);
    assert_mentions(&sandbox.weir("profile store").fails(1), &["no traces"]);
}

#[test]
fn a_trace_has_a_named_track_for_each_thread_and_balanced_spans() {
    let sandbox = project();
    sandbox.weir("build a.c --trace trace.json").succeeds();
    let events: Vec<Value> = serde_json::from_slice(&sandbox.bytes("trace.json")).unwrap();
    let of_phase = |phase| events.iter().filter(move |event| event["ph"] == phase);
    assert_eq!(of_phase("B").count(), of_phase("E").count());
    assert!(events.iter().all(|event| of_phase("M").any(|track| track["tid"] == event["tid"])));
    for name in ["front end", "simplify", "inline", "store write", "object"] {
        assert!(of_phase("B").any(|event| event["name"] == name), "no span `{name}`");
    }
    assert!(of_phase("B").any(|event| event["args"]["function"] == "total"));
    assert_mentions(&sandbox.weir("build a.c --trace a.c").fails(1), &["both an input and the output"]);
}

#[test]
fn the_log_follows_its_filter() {
    let sandbox = project();
    let log = |name, filter| {
        let mut build = sandbox.weir("build a.c --no-cache");
        String::from_utf8(build.env_remove("WEIR_LOG").env(name, filter).output().unwrap().stderr).unwrap()
    };
    let one_function = log("WEIR_LOG", "[{function=scale}]=debug");
    assert!(
        one_function.contains("scale}:pass{name=inline}") && !one_function.contains("total}:pass"),
        "{one_function}"
    );
    let queries = log("RUST_LOG", "weir_passes=info");
    assert!(queries.contains("codegen{function=total}") && !queries.contains("pass{"), "{queries}");
}
