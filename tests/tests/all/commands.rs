//! The commands other than `cc`, and the environment that they read.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};
use weir_tests::sandbox::{CLANG, Expect, Sandbox, assert_mentions};

const PROGRAM: &str = "#include <stdio.h>
__attribute__((noinline)) int scale(int x) { return x * 1234; }
int main(int argc, char **argv) { printf(\"%s %d\\n\", argv[argc - 1], scale(argc)); return argc - 1; }
";

fn project() -> Sandbox {
    Sandbox::new(&[("a.c", PROGRAM)])
}

#[test]
fn bisection_turns_passes_on_one_at_a_time() {
    let sandbox = Sandbox::new(&[("a.c", "int f(int x) { int y = x; return y * 1; }")]);
    let build = |limit: &str| {
        sandbox.weir("build a.c").env("WEIR_BISECT", limit).env("WEIR_BISECT_LOG", "log").succeeds();
        sandbox.bytes("a.o")
    };
    let (none, log) = (build("0"), sandbox.read("log"));
    let steps: Vec<_> = log.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert!(log.lines().next().unwrap().ends_with("the pass `early-locals` on `f`"), "{log}");
    assert!(build(steps[0]) == none && build(steps[1]) != none);
    assert!(sandbox.weir("build a.c").env("WEIR_BISECT", "f").fails(1).contains("WEIR_BISECT"));
}

#[test]
fn build_takes_each_kind_of_input() {
    let sandbox = project();
    sandbox.command(CLANG, "-emit-llvm -c a.c").succeeds();
    sandbox.command(CLANG, "-emit-llvm -S a.c").succeeds();
    for input in ["a.c", "a.bc", "a.ll"] {
        assert_eq!(sandbox.weir(&format!("build {input} -o {input}.o")).fails(0), "");
        sandbox.command(CLANG, &format!("{input}.o")).succeeds();
        assert!(sandbox.run("a.out").ends_with(" 1234\n"));
    }
    sandbox.write("b.ssa", "func @main() -> i32 {\n  x = Const <i32> [7]\n  Return x\n}\n");
    sandbox.weir("run b.ssa").fails(7);
    for input in ["a.bc", "b.ssa"] {
        sandbox.weir("build").arg(input).env_remove("WEIR_CLANG").env("PATH", "").succeeds();
    }
    assert!(sandbox.path("a.o").exists() && sandbox.path("b.o").exists());
}

#[test]
fn run_passes_on_arguments_and_status() {
    let sandbox = project();
    let output = sandbox.weir("run -O0 a.c -- one --two").output().unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(2), &b"--two 3702\n"[..]));
    sandbox.write("abort.c", "#include <stdlib.h>\nint main(void) { END; }");
    assert_mentions(&sandbox.weir("run abort.c -DEND=abort()").fails(134), &["SIGABRT"]);
}

#[test]
fn bad_usage_and_bad_input_have_their_own_statuses() {
    let sandbox = project();
    for usage in
        ["", "bulid a.c", "build", "build a.c -j0", "build a.c -O7", "query a.c nothing", "query a.c asm --after x"]
    {
        sandbox.weir(usage).fails(2);
    }
    sandbox.write("junk.bc", b"BC\xc0\xde and then nothing of the kind");
    sandbox.write("junk.ssa", "func @f() {\n  Nonsense\n}\n");
    sandbox.write("notes.txt", "");
    sandbox.write("other.ll", "target triple = \"riscv64-unknown-linux-gnu\"\ndefine void @f() { ret void }\n");
    for input in ["absent.c", "junk.bc", "junk.ssa", "notes.txt", "other.ll"] {
        assert_mentions(&sandbox.weir("build").arg(input).fails(1), &[input]);
    }
    let flag = "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"target-abi\", !\"lp64d\"}\n";
    sandbox.write("flagged.ll", format!("target triple = \"riscv64-unknown-linux-gnu\"\n{flag}"));
    assert_mentions(&sandbox.weir("build flagged.ll").fails(1), &["riscv64", "one of x86_64", ", aarch64"]);
    assert_mentions(&sandbox.weir("build a.c").env("WEIR_JOBS", "many").fails(1), &["WEIR_JOBS", "many"]);
    assert_mentions(&sandbox.weir("build a.c --cflag -fxray-instrument").fails(1), &["`-fxray-instrument`"]);
}

#[test]
fn an_unsupported_construct_is_named_with_its_function_and_file() {
    let sandbox = Sandbox::new(&[("odd.ll", "define ghccc void @haskell() { ret void }\n"), ("odd.o", "earlier")]);
    assert_mentions(&sandbox.weir("build odd.ll").fails(1), &["odd.ll", "haskell", "convention"]);
    assert_eq!(sandbox.read("odd.o"), "earlier");
}

#[test]
fn explain_names_what_an_edit_recompiled() {
    let sandbox = project();
    assert_mentions(&sandbox.weir("explain").fails(1), &["no build"]);
    sandbox.weir("build a.c").succeeds();
    sandbox.write("a.c", PROGRAM.replace("1234", "77"));
    sandbox.weir("cc -O2 -c a.c").succeeds();
    let counts: Vec<_> = sandbox.stats().iter().map(|line| json!([line["compiled"], line["reused"]])).collect();
    assert_eq!(counts, [json!([2, 0]), json!([1, 1])]);
    assert_mentions(&sandbox.weir("explain").succeeds(), &["a.c: compiled 1 of 2 functions", "scale: ", "body"]);
    assert_eq!(sandbox.weir("explain ./a.c --json").json()["recompiled"][0]["function"], "scale");
}

#[test]
fn the_store_can_be_bypassed_inspected_and_cleared() {
    let sandbox = project();
    let entries = || sandbox.weir("cache stats --json").json()["entries"].as_u64().unwrap();
    sandbox.weir("build a.c --no-cache").succeeds();
    assert_eq!(entries(), 0);
    sandbox.weir("build a.c").succeeds();
    assert!(entries() > 0);
    assert_mentions(&sandbox.weir("cache stats").succeeds(), &["store", "entries"]);
    sandbox.weir("cache clear").succeeds();
    assert_eq!(entries(), 0);
}

#[test]
fn each_module_gets_a_whole_trace() {
    let sandbox = project();
    sandbox.write("b.c", "int other(void) { return 1; }");
    sandbox.weir("build a.c --no-cache --trace one.json").succeeds();
    sandbox.weir("cc -c a.c b.c").env("WEIR_TRACE", "traces").succeeds();
    let mut traces: Vec<_> = sandbox.path("traces").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(traces.len(), 2);
    traces.push(sandbox.path("one.json"));
    for trace in traces {
        let events: Vec<Value> = serde_json::from_slice(&std::fs::read(trace).unwrap()).unwrap();
        for span in ["front end", "codegen", "write output"] {
            assert!(events.iter().any(|event| event["name"] == span), "no span `{span}`");
        }
    }
}

/// A running `weir build --watch`, and the lines that it prints.
struct Watch(Child, Receiver<String>);

impl Watch {
    fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        let mut child = sandbox.weir(arguments).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let (sender, receiver) = channel();
        std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self(child, receiver)
    }

    #[track_caller]
    fn wait_for(&self, text: &str) {
        while !self.1.recv_timeout(Duration::from_secs(60)).expect(text).contains(text) {}
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn watch_follows_headers_and_outlives_errors() {
    let source = "#include \"inc/k.h\"\nint first(void) { return K; }\nint second(void) { return 2; }\n";
    let sandbox = Sandbox::new(&[("a.c", source), ("inc/k.h", "#define K 10\n")]);
    let save = |name: &str, text: &str| {
        sandbox.write("draft", text);
        std::fs::rename(sandbox.path("draft"), sandbox.path(name)).unwrap();
    };
    let watch = Watch::start(&sandbox, "build a.c --watch --no-cache");
    watch.wait_for("a.c: compiled 2 of 2 functions");
    save("inc/k.h", "#define K 11\n");
    watch.wait_for("a.c: compiled 1 of 2 functions");
    save("a.c", &format!("{source}#include \"new.h\"\n"));
    watch.wait_for("a.c: failed");
    save("new.h", "int third(void) { return 3; }\n");
    watch.wait_for("a.c: compiled 1 of 3 functions");
    sandbox.weir("build a.c -o clean.o").succeeds();
    assert!(sandbox.bytes("a.o") == sandbox.bytes("clean.o"));
}

#[test]
fn watch_follows_a_folder_that_is_made_anew() {
    let sandbox =
        Sandbox::new(&[("a.c", "#include \"a/b/k.h\"\nint f(void) { return K; }\n"), ("a/b/k.h", "#define K 1\n")]);
    let watch = Watch::start(&sandbox, "build a.c --watch --no-cache");
    watch.wait_for("compiled 1 of 1");
    std::fs::remove_dir_all(sandbox.path("a")).unwrap();
    watch.wait_for("failed");
    for value in [22, 333] {
        sandbox.write("a/b/k.h", format!("#define K {value}\n"));
        watch.wait_for("compiled 1 of 1");
    }
}
