//! `cargo xtask`: the demo, the tests, the benchmark and the outside suites. It drives Weir only as a command.

#![warn(clippy::wildcard_imports)]

mod bench;
mod bisect;
mod compiler;
mod conformance;
mod corpus;
mod cxx_projects;
mod debian;
mod demo;
mod edits;
mod fuzz;
mod gdb;
mod generate;
mod machine;
mod package;
mod process;
mod prove;
mod recipes;
mod tools;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::Parser;

use crate::machine::Machine;
use crate::process::Run;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build SQLite with Weir, run it, edit one function and rebuild, with clang's time beside
    Demo(compiler::WeirChoice),
    /// Install the tools that the tests need, then run them and samples of the long suites
    Test {
        /// Arguments for `cargo test`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Measure compile time, run time and rebuilds against LLVM
    Bench(bench::Options),
    /// Check Weir on other people's programs and suites
    Conformance(conformance::Options),
    /// Make a Debian package and a tarball
    Package(package::Options),
    /// Prove the generic rewrite rules with an SMT solver
    Prove(prove::Options),
    /// Look for crashes with damaged input, and for wrong code with random programs
    Fuzz(fuzz::Options),
    /// Find the pass and the function that make a command fail
    Bisect(bisect::Options),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo(weir) => demo::run(&weir),
        Task::Test { arguments } => {
            // Installing waits for the network and the disk, so the tests are built meanwhile.
            let install =
                || tools::require(tools::FOR_TESTS).and_then(|()| Machine::all().try_for_each(Machine::require));
            let (installed, built) =
                rayon::join(install, || cargo().args(["test", "--workspace", "--no-run"]).run_visibly());
            installed.and(built)?;
            cargo().args(["test", "--workspace"]).args(&arguments).run_visibly()?;
            if arguments.is_empty() { conformance::run_samples() } else { Ok(()) }
        }
        Task::Bench(options) => bench::run(&options),
        Task::Conformance(options) => conformance::run(&options),
        Task::Package(options) => package::run(&options).map(drop),
        Task::Prove(options) => prove::run(&options),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Bisect(options) => bisect::run(&options),
    }
}

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("xtask lives in crates/xtask")
}

fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(checkout());
    command
}

/// A folder for downloads and clang's results, kept between runs. `WEIR_XTASK_DIR` lets checkouts share them.
fn kept_folder(name: &str) -> Result<PathBuf> {
    let root = std::env::var_os("WEIR_XTASK_DIR").map_or_else(|| checkout().join("target/xtask"), PathBuf::from);
    let folder = std::path::absolute(root.join(name))?;
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Makes the file or folder `path` unless it exists. An interrupted `make` leaves nothing behind.
fn keep(path: PathBuf, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    if !path.exists() {
        let scratch = tempfile::tempdir_in(path.parent().expect("kept paths are absolute"))?;
        let draft = scratch.path().join("draft");
        make(&draft)?;
        std::fs::rename(draft, &path)?;
    }
    Ok(path)
}

/// The files of `folder` with the given extension, in name order.
fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
