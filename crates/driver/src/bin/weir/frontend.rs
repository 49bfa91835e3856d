//! Turns an input file into bitcode or SSA text. Clang only parses: it runs no pass and makes no machine code.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use crate::toolchain;

/// Weir has no use for the order of use lists, which costs clang time to record.
const ONLY_PARSE: [&str; 8] =
    ["-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-Xclang", "-no-emit-llvm-uselists", "-o", "-"];

#[derive(Clone)]
pub struct Source {
    /// `-` is the standard input.
    pub path: PathBuf,
    /// As for `-x`.
    pub language: Option<OsString>,
    /// For clang.
    pub flags: Vec<OsString>,
}

/// A module on its way. The caller can do other work while clang runs.
pub enum Pending {
    Ready(Vec<u8>),
    Parsing(Box<Command>, Child),
}

impl Source {
    pub fn start(&self) -> Result<Pending> {
        let read = || std::fs::read(&self.path).with_context(|| format!("cannot read {}", self.path.display()));
        let extension = self.path.extension().and_then(OsStr::to_str).filter(|_| self.language.is_none());
        if matches!(extension, Some("bc" | "ssa")) {
            return read().map(Pending::Ready);
        }
        let mut clang = toolchain::clang()?;
        if extension == Some("ll") {
            // Clang would replace the file's target with its own.
            clang.args(stated_triple(&String::from_utf8_lossy(&read()?)).map(|triple| format!("--target={triple}")));
            clang.arg("-Wno-override-module");
        }
        clang
            .args(self.flags.iter().filter(|&flag| flag != "-S" && flag != "--assemble"))
            .args(ONLY_PARSE)
            .args(self.language.iter().flat_map(|language| ["-x".as_ref(), &**language]));
        // A name that starts with a dash or an at sign must not pass for a flag or a response file.
        let looks_special = self.path != Path::new("-") && self.path.to_string_lossy().starts_with(['-', '@']);
        clang.arg(if looks_special { Path::new(".").join(&self.path) } else { self.path.clone() });
        let child = clang.stdout(Stdio::piped()).spawn().with_context(|| toolchain::cannot_run(&clang))?;
        Ok(Pending::Parsing(Box::new(clang), child))
    }
}

impl Pending {
    pub fn finish(self) -> Result<Vec<u8>> {
        let (clang, mut child) = match self {
            Self::Ready(bytes) => return Ok(bytes),
            Self::Parsing(clang, child) => (clang, child),
        };
        let mut bitcode = Vec::new();
        let read = child.stdout.take().expect("the output is piped").read_to_end(&mut bitcode);
        toolchain::check(&clang, child.wait()?)?;
        read.context("cannot read clang's output")?;
        Ok(bitcode)
    }
}

fn stated_triple(module: &str) -> Option<&str> {
    module.lines().find(|line| line.trim_start().starts_with("target triple"))?.split('"').nth(1)
}
