use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};
use weir_driver::sql::{Cell, Connection, Interrupter};
use weir_driver::{Config, Query, Session};
use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

use super::project;

const ENDLESS: &str = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT count(*) FROM n";

fn rows(sandbox: &Sandbox, query: &str, inputs: &str) -> Value {
    sandbox.weir("sql --json").arg(query).args(inputs.split(' ')).json()
}

/// The first column of each row.
fn column(sandbox: &Sandbox, query: &str, inputs: &str) -> Vec<String> {
    let printed = sandbox.weir("sql --csv").arg(query).args(inputs.split(' ')).succeeds();
    printed.lines().skip(1).map(|line| line.split(',').next().unwrap().into()).collect()
}

/// The statement that follows this heading in the manual.
fn documented(heading: &str) -> &'static str {
    let section = include_str!("../../../../docs/sql.md").split_once(&format!("### {heading}")).unwrap().1;
    section.split("```").nth(1).unwrap().strip_prefix("sql").unwrap()
}

#[test]
fn sizes_agree_with_nm_with_and_without_a_constraint() {
    let sandbox = project();
    sandbox.write("a.c", format!("{}void pause(void) {{ __asm__(\".fill 37, 1, 0x90\"); }}", super::PROGRAM));
    sandbox.weir("build a.c").succeeds();
    let listed = sandbox.tool("nm", "-S -t d --defined-only a.o").succeeds();
    let size_in_object = |name: &str| {
        let line = listed.lines().find(|line| line.ends_with(&format!(" {name}")))?;
        line.split(' ').nth(1)?.parse::<u64>().ok()
    };
    let all = rows(&sandbox, "SELECT name, size FROM functions", "a.c --no-cache");
    assert_eq!(all.as_array().unwrap().len(), 5);
    for row in all.as_array().unwrap() {
        let name = row["name"].as_str().unwrap();
        assert_eq!(row["size"].as_u64(), size_in_object(name), "{name}");
        assert_eq!(
            rows(&sandbox, &format!("SELECT name, size FROM functions WHERE name = '{name}'"), "a.c --no-cache"),
            json!([row])
        );
    }
}

#[test]
fn calls_have_places_and_fates() {
    let calls = rows(
        &project(),
        "SELECT caller, callee, inlined, file, line FROM calls WHERE callee IN ('twice', 'scale') ORDER BY line",
        "a.c",
    );
    let call = |callee, inlined, line| json!({"caller": "total", "callee": callee, "inlined": inlined, "file": "a.c", "line": line});
    assert_eq!(calls, json!([call("twice", 1, 16), call("scale", 0, 17)]));
}

#[test]
fn the_export_equals_the_virtual_tables_and_the_manual_lists_them() {
    let sandbox = project();
    sandbox.write("b.cc", "struct S { virtual int f(); }; int S::f() { return 1; } int g(S &s) { return s.f(); }");
    sandbox.weir("sql --export out.db a.c b.cc").succeeds();
    let exported = rusqlite::Connection::open(sandbox.path("out.db")).unwrap();
    let strings = |query: &str| -> Vec<String> {
        exported.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let mut statements = Vec::new();
    for table in strings("SELECT name FROM sqlite_schema") {
        let mut columns = strings(&format!("SELECT name FROM pragma_table_info('{table}')"));
        columns.retain(|name| !name.ends_with("symbol") && name != "module");
        let row = format!("| `{table}` | `{}` |", columns.join("`, `"));
        assert_mentions(include_str!("../../../../docs/sql.md"), &[&row]);
        assert_ne!(strings(&format!("SELECT count(*) || '' FROM {table}")), ["0"], "{table}");
        statements.push(format!("SELECT count(*) || '' FROM {table}"));
    }
    // These take the paths of `OR`, of an index and of a collation.
    statements.extend(
        [
            "SELECT count(*) || '' FROM ssa_values WHERE function = 'scale' OR op = 'Mul' OR op = 'Phi'",
            "SELECT count(*) || '' FROM uses u JOIN ssa_values v ON (v.function, v.value) = (u.function, u.operand)",
            "SELECT count(*) || '' FROM functions WHERE name = 'TOTAL' COLLATE NOCASE OR name = 's::f()'",
            "SELECT count(*) || '' FROM uses WHERE operand = 1234",
        ]
        .map(String::from),
    );
    let joined = statements.iter().map(|it| format!("({it})")).collect::<Vec<_>>().join(" || ' ' || ");
    assert_eq!(column(&sandbox, &format!("SELECT {joined}"), "a.c b.cc -g"), strings(&format!("SELECT {joined}")));
}

#[test]
fn a_pass_can_be_chosen() {
    let sandbox = project();
    let calling = "SELECT p.name FROM passes p JOIN ssa_values v ON v.pass = p.name
        WHERE v.function = 'total' AND v.text LIKE '%@twice%' ORDER BY p.position DESC LIMIT 1";
    assert_eq!(column(&sandbox, calling, "a.c"), ["early-sizes"]);
    assert_eq!(column(&sandbox, "SELECT max(depth) FROM loops('input')", "a.c"), ["2"]);
    assert_mentions(
        &sandbox.weir("sql").args(["SELECT * FROM blocks('inlin')", "a.c"]).fails(1),
        &["did you mean `inline`"],
    );
}

#[test]
fn statements_only_read_and_mistakes_are_named() {
    let sandbox = project();
    let refusal = |query: &str| sandbox.weir("sql").args([query, "a.c"]).fails(1);
    for query in [
        "DELETE FROM functions",
        "CREATE TABLE t (x)",
        "ATTACH 'x.db' AS x",
        "VACUUM INTO 'x.db'",
        "PRAGMA user_version = 1",
    ] {
        assert_mentions(&refusal(query), &["can only read"]);
    }
    assert!(!sandbox.path("x.db").exists());
    assert_mentions(&refusal("SELECT * FROM function"), &["no such table", "calls"]);
    assert_mentions(&refusal("SELECT FROM functions"), &["syntax error, at `FROM functions`"]);
    assert_mentions(&sandbox.weir("sql missing.c").fails(1), &["cannot read missing.c"]);
    sandbox.weir("sql").arg("SELECT 1").fails(2);
}

#[test]
fn statements_come_from_the_standard_input() {
    let sandbox = project();
    let mut weir = sandbox.weir("sql --csv a.c").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let script = "\u{feff}SELECT 'a;\n\"b' AS x, NULL AS y;\r\nSELECT line\r\nFROM functions WHERE name = 'total'";
    weir.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
    assert_eq!(weir.wait_with_output().unwrap().stdout, b"x,y\n\"a;\n\"\"b\",\nline\n8\n");
}

#[test]
fn a_constraint_compiles_one_function_and_an_edit_only_what_it_reaches() {
    let mut session = Session::new(Config::default()).unwrap();
    let function =
        |name: &str, factor: u32| format!("func @{name}(x: i32) -> i32 {{\n y = Mul x {factor}\n Return y\n}}\n");
    session.update(&(function("f", 77) + &function("g", 99))).unwrap();
    let generated = |session: &Session| {
        session
            .take_log()
            .into_iter()
            .filter(|run| run.0 == Query::Codegen)
            .map(|run| run.1.to_string())
            .collect::<Vec<_>>()
    };
    session.sql("SELECT size FROM functions WHERE name = 'f'").unwrap();
    assert_eq!(generated(&session), ["f"]);
    session.sql("SELECT * FROM instructions").unwrap();
    assert_eq!(generated(&session), ["g"]);
    session.update(&function("g", 1234)).unwrap();
    assert_eq!(
        session.sql("SELECT function FROM instructions WHERE text LIKE '%0x4d2'").unwrap().rows,
        [[Cell::from("g")]]
    );
    assert_eq!(generated(&session), ["g"]);
}

#[test]
fn an_endless_statement_stops_for_an_interrupt_or_an_edit() {
    let mut session = Session::new(Config::default()).unwrap();
    let interrupter = Interrupter::default();
    let connection = Connection::new([("empty", &session)], interrupter.clone()).unwrap();
    interrupter.interrupt();
    assert_mentions(&connection.query(ENDLESS).unwrap_err().to_string(), &["interrupted"]);
    assert_eq!(connection.query("SELECT 1").unwrap().rows, [[Cell::Integer(1)]]);
    drop(connection);

    let (snapshot, (started, start)) = (session.snapshot(), std::sync::mpsc::channel());
    let asker = std::thread::spawn(move || snapshot.run(|session| (started.send(()), session.sql(ENDLESS))).is_none());
    start.recv().unwrap();
    session.update("func @f() {\n Return\n}").unwrap();
    assert!(asker.join().unwrap());

    let sandbox = project();
    let mut server = sandbox.weir("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let calls = [
        ("open", json!({"file": "a.c"})),
        ("sql", json!({"query": ENDLESS})),
        ("cancel", json!({"id": 1})),
        ("sql", json!({"query": "SELECT line FROM functions WHERE name = 'total'"})),
    ];
    for (id, (method, params)) in calls.into_iter().enumerate() {
        writeln!(
            server.stdin.as_mut().unwrap(),
            "{}",
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        )
        .unwrap();
    }
    assert_mentions(
        &String::from_utf8(server.wait_with_output().unwrap().stdout).unwrap(),
        &["interrupted", r#""id":3,"result":[{"line":8}]"#],
    );
}

const MAIN: &str = r#"#include <signal.h>
#include <stdio.h>
#include <string.h>
void middle(void); extern char *lowest;
static void report(void) { puts("caught"); }
static void on_signal(int number) { report(); }
int main(int count, char **words) {
    signal(SIGINT, on_signal);
    middle();
    // The return address and the saved frame pointer lie above the frame's address.
    printf("%ld", (char *)__builtin_frame_address(0) + 16 - lowest);
}"#;
const LIBRARY: &str = r#"char *lowest;
__attribute__((noinline)) static void checksum(volatile char *p) { __asm__("mov %%rsp, %0" : "=m"(lowest)); p[0]++; }
__attribute__((noinline)) static void leaf(void) { char buffer[3000]; checksum(buffer); buffer[1] = 0; checksum(buffer); }
void middle(void) { char buffer[500]; checksum(buffer); leaf(); checksum(buffer); leaf(); __asm__(""); }"#;

#[test]
fn the_manual_answers_its_questions_about_a_program() {
    let sandbox = Sandbox::new(&[("src/main.c", MAIN), ("src/library.c", LIBRARY)]);
    let entry =
        |file: &str| json!({"directory": sandbox.path("src"), "file": file, "command": format!("cc -O2 -c {file}")});
    sandbox.write("compile_commands.json", json!([entry("main.c"), entry("library.c")]).to_string());
    sandbox.weir("cc -O2 -c src/library.c").succeeds();
    sandbox.tool("ar", "rcs libown.a library.o").succeeds();
    sandbox.weir("cc -O2 src/main.c -L. -lown -o plain").succeeds();
    sandbox.weir("cc -O2 -flto src/main.c src/library.c -o whole").succeeds();
    for (input, program) in [("compile_commands.json", "plain"), ("plain", "plain"), ("whole", "whole")] {
        assert_eq!(
            column(&sandbox, documented("What can this signal handler reach"), input),
            ["on_signal", "puts", "report"]
        );
        let path = column(&sandbox, documented("Why is this symbol in my binary"), input);
        assert!(path[0] == "checksum" && ["middle", "main"].contains(&&*path[path.len() - 1]), "{path:?}");
        let measured: i64 = sandbox.run(program).parse().unwrap();
        let computed: i64 = column(&sandbox, documented("How deep can the stack get"), input)[0].parse().unwrap();
        assert!((measured..=measured + 16).contains(&computed), "{input}: {computed} for {measured}");
    }
    sandbox.write("src/library.c", "");
    assert_mentions(&sandbox.weir("sql").args(["SELECT 1", "plain"]).fails(1), &["library.c, which has changed"]);
}

#[test]
fn the_manual_answers_its_questions_about_size() {
    let source = "void sink(long); namespace ns { template <class T> __attribute__((noinline)) void big(T x) { sink(x); sink(x * 9); sink(x * 7); }
        template <class T> struct Box { __attribute__((noinline)) static void small(T x) { sink(x); } }; }
        void use() { ns::big(1); ns::big(2L); ns::big('c'); ns::Box<int>::small(3); }";
    let sandbox =
        Sandbox::new(&[("old/a.cc", source), ("new/a.cc", &source.replace("small(3);", "small(3); sink(4);"))]);
    let costs = rows(&sandbox, documented("Which template costs the most bytes"), "old/a.cc");
    assert_eq!(
        [&costs[0]["template"], &costs[0]["instances"], &costs[1]["template"]],
        [&json!("ns::big"), &json!(3), &json!("ns::Box::small")]
    );
    assert_eq!(column(&sandbox, documented("What did my change do to the code"), "old/a.cc new/a.cc"), ["use()"]);
}
