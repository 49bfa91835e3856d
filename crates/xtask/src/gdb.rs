//! Running the scripts of `tests/gdb`.

use std::path::PathBuf;
use std::process::Command;

use crate::tools::GDB;

pub fn script(name: &str) -> PathBuf {
    crate::checkout().join("tests/gdb").join(name)
}

/// A gdb that debugs `program`, and calls a function of a script with a JSON list of arguments.
pub fn call(name: &str, function: &str, arguments: &serde_json::Value, program: &Command) -> Command {
    let mut gdb = GDB.command();
    gdb.args(["-nx", "-batch", "-x"]).arg(script(name)).env("ARGUMENTS", arguments.to_string());
    gdb.arg("-ex").arg(format!("python import os; {function}(*json.loads(os.environ['ARGUMENTS']))"));
    gdb.arg("--args").arg(program.get_program()).args(program.get_args());
    gdb
}
