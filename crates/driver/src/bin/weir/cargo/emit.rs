//! Rustc's `--emit`. Weir makes the assembler text and the object that it asks for, from rustc's bitcode.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use weir_driver::Config;

use crate::{compiler::Compiler, output};

/// Each kind of output, with its path if that is stated. Without any, rustc links.
pub struct Emitted(Vec<(String, Option<PathBuf>)>);

pub struct OwnOutputs {
    bitcode: PathBuf,
    keeps_bitcode: bool,
    text: Option<PathBuf>,
    object: Option<PathBuf>,
}

impl Emitted {
    pub fn take(words: &mut Vec<OsString>) -> Self {
        let lists = super::take_values(words, "--emit");
        let entry = |entry: &str| {
            entry.split_once('=').map_or((entry.into(), None), |(kind, path)| (kind.into(), Some(path.into())))
        };
        Self(lists.iter().flat_map(|list| list.to_string_lossy().split(',').map(entry).collect::<Vec<_>>()).collect())
    }

    fn has(&self, kind: &str) -> bool {
        self.0.iter().any(|entry| entry.0 == kind)
    }

    pub fn links(&self) -> bool {
        self.0.is_empty() || self.has("link")
    }

    pub fn has_code(&self) -> bool {
        self.links() || self.has("asm") || self.has("obj")
    }

    pub fn needs_one_unit(&self) -> bool {
        ["asm", "obj", "llvm-bc", "llvm-ir"].iter().any(|kind| self.has(kind))
    }

    pub fn flag(&self) -> Option<String> {
        let entry = |(kind, path): &(String, Option<PathBuf>)| {
            path.iter().fold(kind.clone(), |kind, path| format!("{kind}={}", path.display()))
        };
        (!self.0.is_empty()).then(|| format!("--emit={}", self.0.iter().map(entry).collect::<Vec<_>>().join(",")))
    }

    /// Asks for bitcode in the place of machine code. `stem` is the path of an output, less its extension.
    pub fn take_own(&mut self, stem: Option<PathBuf>) -> Result<Option<OwnOutputs>> {
        if !self.has("asm") && !self.has("obj") {
            return Ok(None);
        }
        let stem = stem.context("rustc's `--emit=asm` and `--emit=obj` need `--crate-name` and `--out-dir` here")?;
        let path = |kind: &str, extension| {
            let (_, stated) = self.0.iter().rfind(|entry| entry.0 == kind)?;
            Some(stated.clone().unwrap_or_else(|| stem.with_added_extension(extension)))
        };
        let (text, object, wanted) = (path("asm", "s"), path("obj", "o"), path("llvm-bc", "bc"));
        let keeps_bitcode = wanted.is_some();
        self.0.retain(|entry| entry.0 != "asm" && entry.0 != "obj");
        self.0.extend((!keeps_bitcode).then(|| ("llvm-bc".into(), None)));
        Ok(Some(OwnOutputs {
            bitcode: wanted.unwrap_or_else(|| stem.with_added_extension("bc")),
            keeps_bitcode,
            text,
            object,
        }))
    }
}

impl OwnOutputs {
    pub fn write(self, optimize: bool) -> Result<()> {
        let bitcode = fs::read(&self.bitcode).with_context(|| format!("cannot read {}", self.bitcode.display()))?;
        for (path, assembler_text) in [(self.text, true), (self.object, false)] {
            let Some(path) = path else { continue };
            let mut compiler = Compiler::new(Config { assembler_text, ..super::config(optimize) }, None, None)?;
            output::write(&path, &compiler.build_needed(&self.bitcode, bitcode.clone(), |_| true)?)?;
        }
        if self.keeps_bitcode { Ok(()) } else { Ok(fs::remove_file(&self.bitcode)?) }
    }
}
