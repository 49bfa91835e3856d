//! The programs that are debugged, and their builds.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::bench::contests::vendored_crates;
use crate::compiler::Weir;
use crate::corpus::Program;
use crate::process::Run;
use crate::recipes::Name;
use crate::tools::CLANG;
use crate::{checkout, keep, kept_folder};

pub enum Subject {
    Native(Program),
    /// One of `benches/programs`.
    Rust(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Build {
    Truth,
    /// In C and C++ it fills new variables with other bytes, which gives away those without a value.
    TruthAgain,
    Peer,
    Optimized,
    ForDebugger,
}

/// Whether a source file is neither the system's nor the standard library's.
pub fn is_own(file: &str) -> bool {
    !["/usr/", "/rustc/", "/rust/"].iter().any(|folder| file.starts_with(folder))
}

impl Build {
    pub fn is_weir(self) -> bool {
        matches!(self, Self::Optimized | Self::ForDebugger)
    }
}

impl Subject {
    /// Those that `names` lists, or all if it is empty.
    pub fn chosen(names: &[String]) -> Result<Vec<Self>> {
        use Name::*;
        let is_chosen = |name: &str| names.is_empty() || names.iter().any(|chosen| chosen == name);
        let native = [Sqlite, Lua, Zlib, Bzip2, Zstd, Jsoncpp, Pugixml, Re2]
            .into_iter()
            .filter(|it| is_chosen(it.recipe().name));
        let rust = ["regex", "markdown"].into_iter().filter(|name| is_chosen(name)).map(|name| Ok(Self::Rust(name)));
        native.map(|name| Program::fetch(name).map(Self::Native)).chain(rust).collect()
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Native(program) => program.name,
            Self::Rust(name) => name,
        }
    }

    /// Functions that no compiler can inline, because each is called only from other files.
    pub fn stops(&self) -> &'static [&'static str] {
        match self.name() {
            "lua" => &["realloc"],
            "zlib" => &["malloc", "_tr_flush_block", "inflate_table"],
            "bzip2" => &["malloc", "BZ2_blockSort", "BZ2_hbMakeCodeLengths", "BZ2_hbCreateDecodeTables"],
            _ => &["malloc"],
        }
    }

    pub fn command(&self, executable: &Path) -> Command {
        match self {
            Self::Native(program) => program.command(executable),
            Self::Rust(_) => Command::new(executable),
        }
    }

    /// Gives the executable. A peer's is kept.
    pub fn build(&self, weir: &Weir, build: Build) -> Result<PathBuf> {
        match self {
            Self::Native(program) => build_native(program, weir, build),
            Self::Rust(name) => build_rust(name, weir, build),
        }
    }
}

fn build_native(program: &Program, weir: &Weir, build: Build) -> Result<PathBuf> {
    let flags = match build {
        Build::Truth => "-O0 -ftrivial-auto-var-init=zero",
        Build::TruthAgain => "-O0 -ftrivial-auto-var-init=pattern",
        Build::Peer | Build::Optimized => "-O2",
        Build::ForDebugger => "-Og",
    };
    let cc = || {
        let mut command = if build.is_weir() { weir.command("cc") } else { CLANG.command() };
        // The macro gives Lua's hash tables the same shape in each run.
        command.args(flags.split(' ')).args(["-g", "-Dluai_makeseed(state)=0"]);
        command
    };
    let inputs = (CLANG.command().arg("--version").run()?, &program.flags, program.workload_text()?);
    let version = xxhash_rust::xxh3::xxh3_64(format!("{inputs:?}").as_bytes());
    let folder = kept_folder("debugger")?.join(format!("{}-{}-{version:016x}", program.name, build as u8));
    if build.is_weir() {
        return Ok(program.build(cc, &folder)?.executable);
    }
    Ok(keep(folder, |draft| program.build(cc, draft).map(drop))?.join(program.name))
}

fn build_rust(name: &str, weir: &Weir, build: Build) -> Result<PathBuf> {
    let (source, root) = (checkout().join("benches/programs"), kept_folder("debugger")?);
    let (mut cargo, level, inner) = match build {
        Build::Truth | Build::TruthAgain => (crate::cargo(), "0", "release"),
        Build::Peer => (crate::cargo(), "3", "release"),
        Build::Optimized => (weir.command("cargo"), "3", "weir/release"),
        Build::ForDebugger => (weir.command("cargo"), "3", "weir-Og/release"),
    };
    let folder = root.join(format!("{name}-{level}"));
    cargo.current_dir(&source).env("CARGO_TARGET_DIR", &folder).args((build == Build::ForDebugger).then_some("-Og"));
    cargo.envs([("CARGO_PROFILE_RELEASE_OPT_LEVEL", level), ("CARGO_PROFILE_RELEASE_DEBUG", "2")]);
    cargo.args(["build", "--release", "--locked", "--bin", name]).args(vendored_crates()?).run()?;
    Ok(folder.join(inner).join(name))
}
