//! An edit recomputes only what it changes, and the result equals a clean build.

mod edits;
mod faults;
mod live;
mod memory;
mod random_edits;
mod sharing;

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use weir_driver::{Build, Config, Session};
use weir_tests::sandbox::CLANG;

/// What the front end makes of a C file, or of another that `flags` name.
fn bitcode(source: &str, flags: &[&str]) -> Vec<u8> {
    let mut clang = Command::new(CLANG);
    clang.args("-O2 -w -Xclang -disable-llvm-passes -emit-llvm -c -xc -o -".split(' ')).args(flags).arg("-");
    let mut child = clang.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "clang refused:\n{source}");
    output.stdout
}

fn config(store: Option<&Path>) -> Config {
    Config { store: store.map(Into::into), jobs: 2, ..Config::default() }
}

fn rebuild(session: &mut Session, input: impl AsRef<[u8]>) -> Build {
    session.load("input", input.as_ref().into()).unwrap();
    session.build().unwrap()
}

/// A build that shares nothing with earlier ones but the store, as in a new process.
fn build(config: Config, input: impl AsRef<[u8]>) -> Build {
    rebuild(&mut Session::new(config).unwrap(), input)
}

fn compiled(build: &Build) -> Vec<&str> {
    build.recompiled.iter().map(|recompiled| &*recompiled.function).collect()
}

/// A module of `count` functions that are all emitted. Each `version` gives each of them another body.
fn many_functions(count: usize, version: usize) -> String {
    let function = |index| {
        let call = format!("Call <i64> @elsewhere x {}:i64", version * count + index);
        format!("func @f{index}(x: i64) -> i64 {{\n y = {call}\n z = Mul y x\n Return z\n}}\n")
    };
    (0..count).map(function).collect()
}
