use serde_json::json;
use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

const OLD: &str = "int sink(int);
    static int inner(int x) { return x * 3; }
    static int outer(int x) { return inner(x) + 1; }
    static const int limit = 5;
    int inlines(int x) { return sink(outer(x)); }
    int edited(int x) { return sink(x); }
    int untouched(int x) { return sink(x) + 2; }
    int removed(void) { return limit; }
    int main(void) { return 0; }
    __attribute__((weak)) int sink(int x) { return x; }";

fn new() -> String {
    OLD.replace("x * 3", "x * 1234567")
        .replace("return sink(x);", "return sink(sink(x) ^ 77);")
        .replace("removed", "added")
}

fn causes(sandbox: &Sandbox, arguments: &str) -> serde_json::Value {
    let found = sandbox.weir(&format!("diff --json {arguments}")).json();
    let functions = found["functions"].as_array().unwrap().iter();
    functions.map(|it| (it["name"].as_str().unwrap(), it["cause"].clone())).collect()
}

#[test]
fn any_two_builds_give_the_same_causes() {
    let sandbox = Sandbox::new(&[("a.c", OLD), ("old.c", OLD)]);
    assert_mentions(&sandbox.weir("diff a.c").fails(1), &["no two builds"]);
    for (age, text) in [("old", OLD), ("new", &new())] {
        sandbox.write("a.c", text);
        sandbox.weir("cc -O2 -c a.c").succeeds();
        sandbox.weir("cc a.o -o program").succeeds();
        sandbox.write(&format!("{age}.o"), sandbox.bytes("a.o"));
        sandbox.write(age, sandbox.bytes("program"));
    }
    let expected = json!({"added": "new", "edited": "body", "inlines": {"inlined": "inner"}, "removed": "removed"});
    for arguments in ["a.c", "old.c a.c", "old.o new.o", "old new"] {
        assert_eq!(causes(&sandbox, arguments), expected, "{arguments}");
    }
    assert_eq!(causes(&sandbox, "a.c a.c"), json!({}));
    assert_mentions(
        &sandbox.weir("diff old new").succeeds(),
        &["inlines: it inlines `inner`, which changed", "the same: 3"],
    );
}

#[test]
fn a_function_is_shown_side_by_side() {
    let sandbox = Sandbox::new(&[("old.c", OLD), ("new.c", &new())]);
    let shown = sandbox.weir("diff old.c new.c --func inlines").succeeds();
    assert!(
        shown.lines().any(|line| line.split_once(['|', '>']).is_some_and(|(_, new)| new.contains("0x12d687"))),
        "{shown}"
    );
    assert!(shown.lines().any(|line| line.matches("sink").count() == 2), "{shown}");
    assert_mentions(&sandbox.weir("diff old.c new.c --func inline").fails(1), &["did you mean `inlines`"]);
}
