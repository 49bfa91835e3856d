use expect_test::expect;
use serde_json::{Value, json};
use weir_driver::{Config, Query, Session};
use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

use super::project;

const NESTED: &str = "func @f(n: i32) -> i32 {
b0:
    Jump outer
outer:
    i = Phi <i32> b0: 0, latch: next
    Jump inner
inner:
    j = Phi <i32> outer: i, inner: k
    k = Add j 1
    more = Cmp [lt] k n
    If more -> inner latch
latch:
    next = Add i k
    again = Cmp [lt] next 100
    If again -> outer done
done:
    Return next
}
";

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn the_analyses_of_two_nested_loops() {
    let sandbox = Sandbox::new(&[("f.ssa", NESTED)]);
    let ask = |query: &str| sandbox.weir(&format!("query f.ssa {query} --after input")).succeeds();
    expect![[r#"
        func @f(i32) -> i32 {
        b0:
            v0 = Entry
            v1 = Param <i32> [0]
            Jump -> b1
        b1:  # from b0 b3
            v3 = Phi <i32> b0: 0, b3: v9
            Jump -> b2
        b2:  # from b1 b2
            v5 = Phi <i32> b1: v3, b2: v6
            v6 = Add <i32> v5 1
            v7 = Cmp [lt] v6 v1
            If v7 -> b2 b3
        b3:  # from b2
            v9 = Add <i32> v3 v6
            v10 = Cmp [lt] v9 100
            If v10 -> b1 b4
        b4:  # from b3
            Return v9 v0
        }
        f:
          b0 -> b1
          b1 -> b2
          b2 -> b2 b3
          b3 -> b1 b4
          b4
        f:
          b0
            b1
              b2
                b3
                  b4
        f:
          loop b1, depth 1: b1 b3
            loop b2, depth 2: b2
        f:
          b0: in [], out [v1]
          b1: in [v1], out [v1 v3]
          b2: in [v1 v3], out [v1 v3 v6]
          b3: in [v1 v3 v6], out [v1 v9]
          b4: in [v9], out []
        digraph "f" {
          node [shape=box, fontname=monospace];
          "b0" [label="b0"];
          "b1" [label="b1"];
          "b2" [label="b2"];
          "b3" [label="b3"];
          "b4" [label="b4"];
          "b0" -> "b1" [label=""];
          "b1" -> "b2" [label=""];
          "b2" -> "b3" [label=""];
          "b3" -> "b4" [label=""];
        }
    "#]]
    .assert_eq(&["ssa --func f", "cfg", "dom", "loops", "liveness", "dom --dot"].map(ask).concat());
}

#[test]
fn every_query_answers_as_text_and_as_json() {
    let sandbox = project();
    let per_function = [
        ("functions", "place"),
        ("ssa", "text"),
        ("cfg", "blocks"),
        ("dom", "blocks"),
        ("loops", "loops"),
        ("liveness", "blocks"),
        ("callgraph", "calls"),
        ("regalloc", "values"),
        ("varlocs", "variables"),
        ("asm", "instructions"),
        ("remarks", "remarks"),
    ];
    let manual = include_str!("../../../../docs/queries.md");
    for (query, field) in per_function {
        assert_mentions(&sandbox.weir("query a.c --func total").arg(query).succeeds(), &["total"]);
        let answer = sandbox.weir("query a.c -g --json").arg(query).json();
        let total = list(&answer["functions"]).iter().find(|function| function["name"] == "total").unwrap();
        assert!(!total[field].is_null() && total[field] != json!([]), "{query}: {total}");
        let mut parts = vec![&answer];
        while let Some(part) = parts.pop() {
            parts.extend(part.as_array().into_iter().flatten());
            for (key, value) in part.as_object().into_iter().flatten() {
                assert!(manual.contains(&format!("`{key}`")), "the manual lacks `{key}` of {query}");
                parts.push(value);
            }
        }
    }
    let passes = sandbox.weir("query a.c passes --json").json();
    assert_eq!(json!(sandbox.weir("query a.c passes").succeeds().lines().collect::<Vec<_>>()), passes["passes"]);
}

#[test]
fn each_analysis_works_after_each_pass() {
    let sandbox = project();
    sandbox.command("clang-22", "-O2 -g -Xclang -disable-llvm-passes -emit-llvm -c a.c").succeeds();
    let mut session = Session::new(Config::default()).unwrap();
    session.load("a.bc", sandbox.bytes("a.bc")).unwrap();
    for pass in weir_driver::pass_names().map(Some) {
        let blocks = session.cfg("total", pass).unwrap().blocks.len();
        assert_eq!(session.dominators("total", pass).unwrap().blocks.len(), blocks);
        assert_eq!(session.liveness("total", pass).unwrap().blocks.len(), blocks);
        assert!(session.loops("total", pass).unwrap().loops.iter().any(|found| found.depth == 2), "{pass:?}");
    }
}

#[test]
fn remarks_give_reasons_and_lines() {
    let remarks = project().weir("query a.c remarks --func total").succeeds();
    assert_mentions(
        &remarks,
        &[
            "a.c:12:18: in total: did not inline opaque: this module has no body for it",
            "a.c:16:62: in total: inlined twice: it is no larger than a call",
            "a.c:17:12: in total: did not inline scale: it is marked noinline",
        ],
    );
    let spill = remarks.lines().find(|line| line.contains("depth 2")).expect(&remarks);
    assert_mentions(spill, &["a.c:1", "spilled", "the loop makes calls"]);
    assert_mentions(&project().weir("query a.c remarks -O0").succeeds(), &["twice: the caller is not optimized"]);
}

#[test]
fn variables_have_names_and_locations() {
    let answer = project().weir("query a.c varlocs --func total --json").json();
    let variable =
        |name: &str| list(&answer["functions"][0]["variables"]).iter().find(|it| it["name"] == name).unwrap();
    assert_eq!(variable("count")["place"], json!({"file": "a.c", "line": 8, "column": 0}));
    assert_eq!(variable("count")["ranges"][0]["location"], "rsi");
    assert_eq!(variable("half")["inlined_from"], "twice");
}

#[test]
fn no_location_holds_two_values_at_once() {
    let answer = project().weir("query a.c regalloc -g --func total --json").json();
    let (allocation, mut ranges) = (&answer["functions"][0], Vec::new());
    for range in list(&allocation["values"]).iter().flat_map(|value| list(&value["ranges"])) {
        ranges.push((
            range["location"].as_str().unwrap(),
            range["start"].as_u64().unwrap(),
            range["end"].as_u64().unwrap(),
        ));
    }
    ranges.sort();
    assert!(ranges.windows(2).all(|pair| pair[0].0 != pair[1].0 || pair[0].2 <= pair[1].1), "{ranges:?}");
    assert!(allocation["spills"] != 0 && ranges.iter().any(|range| range.0.starts_with('s')));
}

#[test]
fn the_module_says_who_calls_and_needs_a_function() {
    let sandbox = project();
    assert_eq!(sandbox.weir("query a.c callgraph --func scale").succeeds(), "total:\n  -> scale\nscale:\n");
    assert_eq!(sandbox.weir("query a.c reachable --func scale").succeeds(), "total: a root\nscale: needed by total\n");
    assert_eq!(sandbox.weir("query a.c reachable --func twice").succeeds(), "twice: dropped\n");
    assert_mentions(&sandbox.weir("query a.c reachable --dot").succeeds(), &[r#""total" -> "scale""#]);
}

#[test]
fn odd_names_stay_text_in_a_graph() {
    let sandbox = Sandbox::new(&[("odd.ssa", "func @\"a\\\"];b\\\\\"() {\n Return\n}\n")]);
    assert_mentions(&sandbox.weir("query odd.ssa callgraph --dot").succeeds(), &[r#""a\"];b\\" [label="a\"];b\\"];"#]);
}

#[test]
fn a_mistyped_name_gets_suggestions() {
    let sandbox = project();
    assert_mentions(&sandbox.weir("query a.c asm --func totla").fails(1), &["a.c", "did you mean `total`?"]);
    assert_mentions(&sandbox.weir("query a.c ssa --after inlien").fails(1), &["did you mean `inline`?"]);
    assert_mentions(&sandbox.weir("query a.c asm --func zzz").fails(1), &["`functions` lists them"]);
    assert_mentions(&sandbox.weir("query a.c remakrs").fails(2), &["similar", "remarks"]);
    assert_mentions(&sandbox.weir("query a.c asm --dot").fails(2), &["--dot"]);
}

#[test]
fn the_text_of_a_module_builds_again() {
    let sandbox = project();
    sandbox.write("again.ssa", sandbox.weir("query a.c ssa -g --after input").succeeds());
    assert_eq!(sandbox.weir("query again.ssa asm").succeeds(), sandbox.weir("query a.c asm -g").succeeds());
}

#[test]
fn flags_come_from_the_compilation_database_and_the_command_line() {
    let sandbox =
        Sandbox::new(&[("src/n.c", "#include <n.h>\nint NAME(void) { return N; }"), ("my headers/n.h", "#define N 7")]);
    let command = "ccache cc -O2 '-I../my headers' -DNAME=listed -MD -MF n.d -Wlogical-op -Werror -o n.o -c ../src/n.c";
    let database = json!([{"directory": sandbox.path("build"), "file": "../src/n.c", "command": command}]);
    sandbox.write("build/compile_commands.json", format!("\u{feff}{database}"));
    assert_mentions(&sandbox.weir("query src/n.c ssa").succeeds(), &["@listed", "Return 7"]);
    assert!(!sandbox.path("n.d").exists());
    assert_eq!(sandbox.weir("query src/n.c functions -p build -- -UNAME -DNAME=given").succeeds(), "given\n");
    assert_mentions(&sandbox.weir("query src/n.c functions --no-compile-commands").fails(1), &["n.h"]);

    sandbox.write("other.c", "");
    assert_mentions(&sandbox.weir("query other.c functions -p build").fails(1), &["no entry for other.c"]);
    sandbox.write("build/compile_commands.json", "[{");
    assert_mentions(&sandbox.weir("query src/n.c functions").fails(1), &["compile_commands.json", "line 1"]);
}

#[test]
fn a_question_runs_only_the_queries_that_it_needs() {
    let mut session = Session::new(Config::default()).unwrap();
    let text = "func @leaf() -> i32 {\n Return 1\n}\nfunc @asked() -> i32 {\n x = Call @leaf\n Return x\n}\n\
                func @caller() -> i32 {\n x = Call @asked\n Return x\n}\n";
    session.load("input", text.into()).unwrap();
    session.cfg("asked", None).unwrap();
    // A build of nothing reports what ran before it.
    session.load("input", Vec::new()).unwrap();
    let ran = session.build().unwrap().ran;
    let ran: Vec<_> = ran.iter().map(|(query, name)| (&**name, *query)).collect();
    assert_eq!(
        ran,
        [("asked", Query::Simplify), ("asked", Query::Rewrite), ("leaf", Query::Simplify), ("leaf", Query::Summary)]
    );
}

#[test]
fn a_question_about_the_top_of_a_long_call_chain_fits_the_stack() {
    let link = |n| format!("func @f{n}() inline=never {{\n Call @f{}\n Return\n}}\n", n + 1);
    let text = (0..2500).map(link).collect::<String>() + "func @f2500() {\n Return\n}\n";
    // One is summarized bottom-up first, and the other is as deep as any that is not.
    for top in ["f0", "f500"] {
        let mut session = Session::new(Config::default()).unwrap();
        session.load("chain", text.clone().into()).unwrap();
        assert!(session.asm(top).unwrap().size > 0);
    }
}

#[test]
fn shells_get_completions() {
    assert_mentions(&project().weir("completions bash").succeeds(), &["explore", "--after", "remarks"]);
}
