use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::mpsc::channel;

use serde_json::{Value, json};
use weir_driver::{Config, Session};
use weir_tests::sandbox::{Expect, Sandbox, WEIR, assert_mentions};

use super::{PROGRAM, project};

struct Server(Child, Lines<BufReader<ChildStdout>>);

impl Server {
    fn start(sandbox: &Sandbox) -> Self {
        let mut process =
            sandbox.weir("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap()).lines();
        Self(process, replies)
    }

    fn exchange(&mut self, line: impl AsRef<[u8]>) -> Value {
        self.0.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\r\n"].concat()).unwrap();
        serde_json::from_str(&self.1.next().unwrap().unwrap()).unwrap()
    }

    #[track_caller]
    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut reply = self.exchange(request(method, params).to_string());
        assert!(reply["error"].is_null() && reply["id"] == method, "{reply}");
        reply["result"].take()
    }

    fn text(&mut self, query: &str, function: &str) -> String {
        self.call("query", json!({"query": query, "func": function, "format": "text"})).as_str().unwrap().into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        assert!(self.0.wait().unwrap().success() || std::thread::panicking());
    }
}

fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params})
}

#[test]
fn edits_reach_queries_and_builds() {
    let sandbox = project();
    let mut server = Server::start(&sandbox);
    assert_eq!(server.call("open", json!({"file": "a.c"}))["functions"], 4);
    let asm = json!({"query": "asm", "func": "total"});
    assert_eq!(server.call("query", asm), sandbox.weir("query a.c asm --func total -g --json").json());
    server.call("build", json!({}));

    let text = server.text("ssa", "scale").replace("1234", "77");
    assert_eq!(server.call("replace", json!({"text": text})), json!({"symbols": ["scale"]}));
    let built = server.call("build", json!({"output": "a.o"}));
    assert_eq!((&built["stats"]["compiled"], &built["recompiled"][0]["function"]), (&json!(1), &json!("scale")));
    assert_eq!(built["size"], sandbox.bytes("a.o").len());
    assert_mentions(&server.text("asm", "scale"), &["0x4d"]);
    assert_eq!(server.call("query", json!({"query": "functions", "func": "scale"}))["functions"][0]["local"], true);

    assert_eq!(server.call("remove", json!({"name": "never"})), json!({"removed": true}));
    sandbox.write("a.c", PROGRAM.replace("1234", "99"));
    assert_eq!(server.call("open", json!({"file": "a.c"}))["functions"], 4);
    assert_mentions(&server.text("ssa", "scale"), &["99"]);
    server.call("open", json!({"file": "a.c", "options": ["-O0"]}));
    assert_mentions(&server.text("ssa", "total"), &["@twice"]);
}

#[test]
fn a_bad_request_gets_an_error_and_the_server_goes_on() {
    let sandbox = project();
    sandbox.write("broken.c", "int f( {");
    let mut server = Server::start(&sandbox);
    assert_eq!(server.exchange(request("build", json!({})).to_string())["error"]["message"], "no file is open");
    server.call("open", json!({"file": "a.c"}));
    let before = server.text("asm", "scale");

    for line in [&b"{"[..], b"\xff\xfe", "[".repeat(100_000).as_bytes()] {
        assert_eq!(server.exchange(line)["error"]["code"], -32700);
    }
    let cases = [
        (json!(7), -32600),
        (json!([]), -32600),
        (json!({"id": 1, "method": "build"}), -32600),
        (json!({"jsonrpc": "2.0", "id": {}, "method": "build"}), -32600),
        (request("compile", json!({})), -32601),
        (request("query", json!({"query": "nothing"})), -32602),
        (request("query", json!({"query": "asm", "function": "scale"})), -32602),
        (request("query", json!({"query": "asm", "format": "dot"})), -32602),
        (request("open", json!({"file": "a.c", "options": ["--help"]})), -32602),
        (request("build", json!({"output": "-"})), -32602),
        (request("build", json!({"output": "a.c"})), -32000),
        (request("open", json!({"file": "absent.c"})), -32000),
        (request("open", json!({"file": "broken.c"})), -32000),
        (request("query", json!({"query": "asm", "func": "absent"})), -32000),
        (request("replace", json!({"text": "func @scale() {\n Return\n}\nfunc @g() {\n Nonsense\n}"})), -32000),
    ];
    for (request, code) in cases {
        assert_eq!(server.exchange(request.to_string())["error"]["code"], code, "{request}");
    }
    assert_eq!(server.text("asm", "scale"), before);
}

#[test]
fn a_batch_gets_one_line_and_a_notification_none() {
    let sandbox = project();
    let mut server = Server::start(&sandbox);
    let open = json!({"jsonrpc": "2.0", "method": "open", "params": {"file": "a.c"}});
    let replies = server.exchange(format!("{open}\n\n{}", json!([request("query", json!({"query": "passes"})), 1])));
    assert_eq!(replies[0]["error"]["code"], -32600);
    assert_eq!(replies[1]["result"]["passes"][0], "input");
}

#[test]
fn an_edit_cancels_a_build_in_progress() {
    let module: String = (0..50).map(|n| format!("func @f{n}() -> i32 {{\n Return {n}\n}}\n")).collect();
    let mut session = Session::new(Config::default()).unwrap();
    session.load("input", module.clone().into()).unwrap();
    let (snapshot, (started, has_started)) = (session.snapshot(), channel());
    // Only a cancellation ends this loop.
    let builder = std::thread::spawn(|| {
        snapshot.run(move |session| while session.build().is_ok() && started.send(()).is_ok() {})
    });
    has_started.recv().unwrap();
    session.update("func @f0() -> i32 {\n Return 1000\n}").unwrap();
    assert!(builder.join().unwrap().is_none());

    let mut clean = Session::new(Config::default()).unwrap();
    clean.load("input", module.replace("Return 0", "Return 1000").into()).unwrap();
    assert!(session.build().unwrap().object == clean.build().unwrap().object);
}

#[test]
fn the_server_reports_work_that_an_edit_outdated() {
    let module: String = (0..300).map(|n| format!("func @f{n}() -> i32 {{\n Return {n}\n}}\n")).collect();
    let sandbox = Sandbox::new(&[("many.ssa", &module)]);
    let mut server = Server::start(&sandbox);
    server.call("open", json!({"file": "many.ssa"}));
    // Far more work is queued than can be done before the edit.
    let mut batch = vec![request("query", json!({"query": "remarks"})); 200];
    batch.push(request("replace", json!({"text": "func @f0() -> i32 {\n Return 1000\n}"})));
    let replies = server.exchange(json!(batch).to_string());
    let replies = replies.as_array().unwrap();
    assert!(replies.len() == batch.len() && replies.iter().any(|reply| reply["error"]["code"] == -32801));
    assert_mentions(&server.text("ssa", "f0"), &["1000"]);
}

#[test]
fn the_example_client_runs() {
    let client = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/driver/examples/serve_client.py");
    let sandbox = project();
    let printed =
        sandbox.command("python3", "").arg(client).args(["a.c", "scale", "1234", "77"]).env("WEIR", &*WEIR).succeeds();
    assert_mentions(&printed, &["0x4d2", "0x4d\n"]);
}
