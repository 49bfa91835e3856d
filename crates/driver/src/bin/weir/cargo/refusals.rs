//! Makes a refusal read as a compiler's error. Weir compiles when rustc links, so rustc would show it as a linker's
//! failure, after a command line that fills the screen.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::{fallback, toolchain};

/// Runs `rustc`, and passes on its messages as they come.
pub fn run(rustc: &mut Command) -> Result<ExitStatus> {
    let mut running = rustc.stderr(Stdio::piped()).spawn().with_context(|| toolchain::cannot_run(rustc))?;
    for line in BufReader::new(running.stderr.take().context("rustc has no standard error")?).split(b'\n') {
        let line = line?;
        let shown = as_compilers_error(&line).map_or(line, |error| error.to_string().into());
        std::io::stderr().write_all(&[&shown[..], b"\n"].concat())?;
    }
    Ok(running.wait()?)
}

/// What stands for a message of rustc's, if that reports a refusal.
fn as_compilers_error(line: &[u8]) -> Option<Value> {
    memchr::memmem::find(line, fallback::HINT.as_bytes())?;
    let mut error: Value = serde_json::from_slice(line).ok()?;
    error["message"].as_str().filter(|message| message.starts_with("linking with"))?;
    let notes = error["children"].as_array()?.iter().filter_map(|note| note["message"].as_str());
    let cause = notes.flat_map(str::lines).find_map(|line| line.strip_prefix("weir: error: "))?.to_owned();
    let hint = json!({"message": fallback::HINT, "code": null, "level": "note", "spans": [], "children": [], "rendered": null});
    error["rendered"] = format!("error: {cause}\n  = note: {}\n\n", fallback::HINT).into();
    (error["message"], error["children"]) = (cause.into(), json!([hint]));
    Some(error)
}
