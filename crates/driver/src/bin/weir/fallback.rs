//! The way out for what Weir refuses: with `WEIR_FALLBACK=1`, LLVM compiles that file or crate.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::output::Draft;
use crate::{toolchain, variable};

pub const HINT: &str = "with WEIR_FALLBACK=1, LLVM compiles what Weir refuses";

/// Flags that ask for what Weir cannot do.
#[derive(Debug)]
pub struct RefusedFlag(pub String);

impl std::fmt::Display for RefusedFlag {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for RefusedFlag {}

pub fn is_on() -> bool {
    variable("WEIR_FALLBACK").is_some_and(|value| value == "1")
}

/// Whether the input is valid, and only Weir cannot compile it.
pub fn is_refusal(error: &anyhow::Error) -> bool {
    error.is::<RefusedFlag>() || error.downcast_ref().is_some_and(weir_ir::Error::is_refusal)
}

/// An error on one line. A refusal has its cause first, and then each place that the cause does not name.
pub fn describe(error: &anyhow::Error) -> String {
    if !is_refusal(error) {
        return format!("{error:#}");
    }
    let add = |text: String, place: String| {
        if text.contains(&format!(" {place}")) { text } else { format!("{text}, in {place}") }
    };
    error.chain().rev().map(ToString::to_string).reduce(add).unwrap_or_default()
}

/// Has `clang`, which lacks only its output, write `object`. Its messages are left out if they are those `already_shown`.
pub fn compile(mut clang: Command, object: &Path, refusal: &anyhow::Error, already_shown: &[u8]) -> Result<()> {
    let _span = tracing::info_span!("fallback").entered();
    eprintln!("weir: warning: {}; LLVM compiles it", describe(refusal));
    // Flags such as -gsplit-dwarf put the object's path into the outputs.
    Draft::new(object)?.in_place(|object| {
        clang.arg("-o").arg(object).stdin(std::process::Stdio::null()).stdout(std::process::Stdio::inherit());
        let ended = clang.output().with_context(|| toolchain::cannot_run(&clang))?;
        std::io::stderr().write_all(ended.stderr.strip_prefix(already_shown).unwrap_or(&ended.stderr))?;
        toolchain::check(&clang, ended.status)
    })
}
