//! `weir cargo`: cargo, with Weir making the machine code.
//!
//! Cargo runs this program again under three other names. In the place of rustc and of rustdoc, it adds the flags
//! that leave unoptimized bitcode in objects and rlibs. In the place of the linker, it compiles that bitcode.

mod archives;
mod emit;
mod link;
mod refusals;
mod rlibs;
mod rustc;
mod units;

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use weir_driver::{Instrumentation, Watch, Watched};

use crate::{Status, toolchain, variable};

const WRAPPER: &str = "weir-rustc";
const DOCUMENTER: &str = "weir-rustdoc";
const LINKER: &str = "weir-link";

// The variables by which the programs that cargo starts learn of this command.
const LINKER_PATH: &str = "WEIR_CARGO_LINKER";
const USERS_WRAPPER: &str = "WEIR_CARGO_WRAPPER";
const USERS_DOCUMENTER: &str = "WEIR_CARGO_RUSTDOC";
const USERS_LINKER: &str = "WEIR_CARGO_SYSTEM_LINKER";
/// The crate asks for link-time optimization, and never unwinds.
const WITHOUT_UNWINDING: &str = "WEIR_CARGO_WITHOUT_UNWINDING";
/// The crate asks for no link-time optimization at all.
const CRATE_BY_CRATE: &str = "WEIR_CARGO_CRATE_BY_CRATE";
/// The command was `weir cargo -Og`.
const FOR_DEBUGGER: &str = "WEIR_CARGO_FOR_DEBUGGER";
/// Cargo links again what was linked under another value.
const COMPILER: &str = "WEIR_CARGO_COMPILER";

/// Returns only if cargo cannot be started.
pub fn run(mut words: Vec<OsString>) -> Result<Status> {
    // Cargo's own flags end at `--`.
    let mut rest = words.split_off(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    let chosen = take_values(&mut words, "--target-dir").pop().map(PathBuf::from);
    let mut cargo = Command::new("cargo");
    let is_for_debugger = words.extract_if(.., |word| word == "-Og").count() > 0 || is_for_debugger();
    cargo.envs(is_for_debugger.then_some((FOR_DEBUGGER, "1")));

    let folder = match chosen.or_else(|| target_folder(&words)) {
        Some(target) => {
            let folder = std::path::absolute(target)?.join(if is_for_debugger { "weir-Og" } else { "weir" });
            cargo.env("CARGO_TARGET_DIR", &folder).env("CARGO_BUILD_BUILD_DIR", &folder);
            folder
        }
        // There is no package here, as for `cargo install` or `cargo new`.
        None => crate::store::required_folder()?.join("cargo"),
    };
    let programs = link_programs(&folder)?;
    for (name, users, program) in [("RUSTC_WRAPPER", USERS_WRAPPER, WRAPPER), ("RUSTDOC", USERS_DOCUMENTER, DOCUMENTER)]
    {
        // This command may itself run under `weir cargo`.
        let theirs = variable(name)
            .or_else(|| variable(&format!("CARGO_BUILD_{name}")))
            .filter(|path| Path::new(path).file_name() != Some(program.as_ref()));
        cargo.envs(theirs.map(|path| (users, path))).env(name, programs.join(program));
    }
    cargo.env(LINKER_PATH, programs.join(LINKER)).env(COMPILER, format!("{:x}", weir_driver::COMPILER));
    words.append(&mut rest);
    Err(cargo.args(words).exec()).context("cannot run cargo; is Rust installed?")
}

/// Does the work of the program that this one was started as, if that is one of those that cargo is given.
pub fn stand_in() -> Option<Result<Status>> {
    let mut words = std::env::args_os();
    Some(match Path::new(&words.next()?).file_name()?.to_str()? {
        WRAPPER => rustc::compile(words.collect()),
        DOCUMENTER => rustc::document(words.collect()),
        LINKER => link::run(words.collect()),
        _ => return None,
    })
}

/// Where plain cargo would put its artifacts.
fn target_folder(words: &[OsString]) -> Option<PathBuf> {
    let mut metadata = Command::new("cargo");
    metadata.args(words.first().filter(|word| word.as_encoded_bytes().starts_with(b"+")));
    metadata.args(["metadata", "--no-deps", "--format-version=1"]);
    for flag in ["--manifest-path", "--config"] {
        for value in take_values(&mut words.to_vec(), flag) {
            metadata.arg(flag).arg(value);
        }
    }
    let answer: serde_json::Value = serde_json::from_slice(&metadata.output().ok()?.stdout).ok()?;
    Some(answer["target_directory"].as_str()?.into())
}

/// Makes a folder in which this program has its three other names.
fn link_programs(target: &Path) -> Result<PathBuf> {
    let (folder, weir) = (target.join("bin"), std::env::current_exe()?);
    let link = |name: &str| {
        if folder.join(name).read_link().is_ok_and(|found| found == weir) {
            return Ok(());
        }
        std::fs::create_dir_all(&folder)?;
        let draft = tempfile::Builder::new().make_in(&folder, |path| std::os::unix::fs::symlink(&weir, path))?;
        draft.persist(folder.join(name)).map_err(|failed| failed.error)
    };
    [WRAPPER, DOCUMENTER, LINKER]
        .into_iter()
        .try_for_each(link)
        .with_context(|| format!("cannot write {}", folder.display()))?;
    Ok(folder)
}

/// Removes each `FLAG VALUE` and `FLAG=VALUE`, or for a short flag `FLAGVALUE`, and returns the values.
fn take_values(words: &mut Vec<OsString>, flag: &str) -> Vec<OsString> {
    let joined = if flag.starts_with("--") { format!("{flag}=") } else { flag.into() };
    let (mut values, mut pending) = (Vec::new(), std::mem::take(words).into_iter());
    while let Some(word) = pending.next() {
        match after(&word, &joined) {
            _ if word == flag => values.extend(pending.next()),
            Some(value) => values.push(value.into()),
            None => words.push(word),
        }
    }
    values
}

fn after<'a>(word: &'a OsStr, prefix: &str) -> Option<&'a OsStr> {
    use std::os::unix::ffi::OsStrExt;
    word.as_bytes().strip_prefix(prefix.as_bytes()).map(OsStr::from_bytes)
}

/// Runs a program that explains its own failures, and ends as it did.
fn finish_with(command: &mut Command) -> Result<Status> {
    Err(command.exec()).with_context(|| toolchain::cannot_run(command))
}

fn is_for_debugger() -> bool {
    variable(FOR_DEBUGGER).is_some()
}

/// Where the sources of the standard library and of downloaded crates are, by their debug information.
fn foreign_folders() -> Vec<String> {
    let homes = [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")].into_iter();
    let homes = homes
        .filter_map(|(name, usual)| variable(name).map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(usual))));
    homes.map(|home| home.display().to_string()).chain(["/rustc", "/rust/deps"].map(String::from)).collect()
}

fn config(optimize: bool) -> weir_driver::Config {
    let watch = is_for_debugger().then(|| Watch { variables: Watched::Declared, foreign_folders: foreign_folders() });
    // As with rustc, the linker drops each function and object that turns out unused, and with it what that refers to.
    weir_driver::Config {
        optimize,
        instrumentation: Instrumentation { watch: watch.unwrap_or_default(), ..Default::default() },
        function_sections: true,
        data_sections: true,
        store: crate::store::folder(),
        ..Default::default()
    }
}
