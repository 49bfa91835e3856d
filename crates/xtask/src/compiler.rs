//! The Weir under test, and clang as its front end.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::machine::Machine;
use crate::process::Run;
use crate::tools::CLANG;

#[derive(clap::Args)]
pub struct WeirChoice {
    /// Use this binary instead of building Weir in release mode
    #[arg(long, global = true, value_name = "PATH")]
    weir: Option<PathBuf>,
}

impl WeirChoice {
    pub fn get(&self) -> Result<Weir> {
        Weir::at(match &self.weir {
            Some(path) => path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?,
            None => crate::package::build(Machine::host(), &[])?,
        })
    }
}

/// The `weir` binary that cargo builds with these options.
pub fn build(options: &[&str]) -> Result<PathBuf> {
    built_executable(crate::cargo().args(["build", "--bin", "weir"]).args(options))
}

/// Runs cargo, and gives the last executable that it names.
pub fn built_executable(cargo: &mut Command) -> Result<PathBuf> {
    let messages =
        cargo.arg("--message-format=json-render-diagnostics").stderr(std::process::Stdio::inherit()).run()?;
    let executable = |line| Some(serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str()?.into());
    messages.lines().rev().find_map(executable).context("cargo built no executable")
}

/// A `weir` binary with a store of its own, which starts empty.
pub struct Weir {
    pub path: PathBuf,
    pub machine: Machine,
    state: TempDir,
}

/// The counts that Weir reports for one module.
pub struct Stats {
    pub functions: u64,
    pub compiled: u64,
    /// How the source was parsed, if it was one.
    pub way: Option<String>,
}

impl Weir {
    pub fn at(path: PathBuf) -> Result<Self> {
        Ok(Self { path, machine: Machine::host(), state: tempfile::tempdir_in(crate::kept_folder("stores")?)? })
    }

    pub fn with_empty_store(&self) -> Result<Self> {
        Ok(Self::at(self.path.clone())?.targeting(self.machine))
    }

    pub fn targeting(self, machine: Machine) -> Self {
        Self { machine, ..self }
    }

    pub fn command(&self, subcommand: &str) -> Command {
        let mut command = Command::new(&self.path);
        self.configure(command.arg(subcommand).args(self.machine.flag()));
        command
    }

    /// Sets the environment of a command that is Weir or starts it.
    pub fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("WEIR_CACHE_DIR", self.state.path().join("store")).env("WEIR_CLANG", CLANG.name);
        command.env("WEIR_STATS", self.state.path().join("stats"))
    }

    /// How many functions all modules so far have compiled, and how many they have reused.
    pub fn totals(&self) -> Result<(u64, u64)> {
        let lines = std::fs::read_to_string(self.state.path().join("stats"))?;
        let modules = lines.lines().map(serde_json::from_str).collect::<Result<Vec<serde_json::Value>, _>>()?;
        let sum = |name| modules.iter().filter_map(|module| module[name].as_u64()).sum();
        Ok((sum("compiled"), sum("reused")))
    }

    pub fn last_stats(&self) -> Result<Stats> {
        let lines = std::fs::read_to_string(self.state.path().join("stats"))?;
        let last: serde_json::Value = serde_json::from_str(lines.lines().last().unwrap_or_default())?;
        let count = |name| last[name].as_u64().with_context(|| format!("WEIR_STATS has no `{name}`"));
        let way = last["front_end"]["way"].as_str().map(Into::into);
        Ok(Stats { functions: count("functions")?, compiled: count("compiled")?, way })
    }
}

/// Clang's front end alone: bitcode on which no LLVM pass has run.
pub fn front_end(source: &Path, output: &Path) -> Command {
    let mut command = CLANG.command();
    command.args(["-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c"]).arg(source).arg("-o").arg(output);
    command
}
