//! Rust crates pass their own tests under `weir cargo`, and Weir builds a Weir that behaves like itself.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::compiler::{Weir, front_end};
use crate::corpus::{Selection, crate_copy};
use crate::process::{Run, limited};
use crate::{checkout, kept_folder, tools};

/// Each with its version, and what cargo is asked to do with it.
const CRATES: [(&str, &str, &[&str]); 7] = [
    ("serde_json", "1.0.158", TEST),
    ("regex", "1.13.2", TEST),
    ("hashbrown", "0.17.2", TEST),
    ("rayon", "1.12.0", TEST),
    ("linkme", "0.3.40", TEST),
    ("corosensei", "0.3.4", TEST),
    ("faer", "0.24.4", &["build", "--release"]),
];
const TEST: &[&str] = &["test", "--release", "--workspace", "--no-fail-fast"];
const SECONDS: u32 = 7200;

pub fn check(weir: &Weir, filters: &[String]) -> Result<()> {
    let is_chosen = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    ensure!(CRATES.iter().any(|(name, ..)| is_chosen(name)) || is_chosen("weir"), "no crate was selected");
    let mut checks = super::Checks::default();
    for (name, version, task) in CRATES.into_iter().filter(|(name, ..)| is_chosen(name)) {
        let folder = crate_copy(name, version)?;
        if name == "regex" {
            // Its tests name this module, which the published crate leaves out.
            fs::write(folder.join("tests/fuzz.rs"), "")?;
        }
        checks.report(format!("{name} {version}"), run(weir, name, &folder, task));
    }
    if is_chosen("weir") {
        tools::require(tools::FOR_TESTS)?;
        checks.report("weir".into(), run(weir, "weir", checkout(), TEST));
    }
    checks.finish()
}

/// Builds are kept, so a later run repeats only what Weir does.
fn cargo(weir: &Weir, folder: &Path) -> Result<Command> {
    let mut cargo = weir.command("cargo");
    cargo.current_dir(folder).env("CARGO_TARGET_DIR", kept_folder("crates/target")?);
    Ok(cargo)
}

fn run(weir: &Weir, name: &str, folder: &Path, task: &[&str]) -> Result<()> {
    let log = kept_folder("crates")?.join(format!("{name}.log"));
    let (file, mut cargo) = (File::create(&log)?, cargo(weir, folder)?);
    cargo.args(task);
    let status = limited(&cargo, SECONDS).stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).status()?;
    ensure!(status.success(), "{status}; see {}", log.display());
    Ok(())
}

pub fn check_bootstrap(weir: &Weir, selection: &Selection, levels: &[String]) -> Result<()> {
    cargo(weir, checkout())?.args(["build", "--release", "--bin", "weir"]).run_visibly()?;
    let own = Weir::at(kept_folder("crates/target")?.join("weir/release/weir"))?;
    let (scratch, mut checks) = (tempfile::tempdir()?, super::Checks::default());
    let (bitcode, object) = (scratch.path().join("module.bc"), scratch.path().join("module.o"));
    for program in selection.fetch()? {
        let compare = |source: &std::path::PathBuf| {
            front_end(source, &bitcode).args(&program.flags).arg("-g").run()?;
            levels.iter().try_for_each(|level| {
                let build = |weir: &Weir| -> Result<Vec<u8>> {
                    weir.command("build").args([level, "--no-cache", "-o"]).args([&object, &bitcode]).run()?;
                    Ok(fs::read(&object)?)
                };
                ensure!(build(weir)? == build(&own)?, "the objects of {} differ at {level}", source.display());
                Ok(())
            })
        };
        checks.report(program.name.into(), program.library.iter().try_for_each(compare));
    }
    checks.finish()
}
