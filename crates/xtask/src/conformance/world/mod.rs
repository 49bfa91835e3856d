//! Widely used packages and crates build unmodified, and pass the tests that they pass with the peer.
//!
//! Each verdict is kept, so a run that is stopped goes on where it was, and a run after a fix repeats only the failures.

mod crates;
mod packages;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, bail, ensure};

use crate::compiler::Weir;
use crate::kept_folder;
use crate::process::limited;

const BUILD_SECONDS: u32 = 1800;
/// The tests were chosen to take under a minute on an idle machine.
const TEST_SECONDS: u32 = 240;

#[derive(clap::Args)]
pub struct Options {
    /// Try only these packages or crates; `packages` and `crates` stand for all of one kind
    names: Vec<String>,
    /// Try again what has passed before
    #[arg(long)]
    again: bool,
}

/// Who makes the machine code.
#[derive(Clone, Copy)]
enum Compiler<'a> {
    Weir(&'a Weir),
    Peer,
}

/// How far a project got.
enum Outcome {
    NotBuilt,
    /// With the lines that name them, if the suite prints any.
    FailedTests(BTreeSet<String>),
    Passed,
}

trait Project: Sync {
    fn name(&self) -> &str;
    /// Builds it and runs its tests, with all their output going to `log`.
    fn attempt(&self, compiler: Compiler, log: &Path) -> Result<Outcome>;
}

pub fn check(weir: &Weir, options: &Options) -> Result<()> {
    let is_chosen = |kind: &str, name: &str| {
        options.names.is_empty() || options.names.iter().any(|wanted| wanted == kind || wanted == name)
    };
    let (mut packages, mut crates) = (packages::all(), crates::all());
    packages.retain(|package| is_chosen("packages", package.name()));
    crates.retain(|it| is_chosen("crates", it.name()));
    ensure!(packages.len() + crates.len() > 0, "nothing was selected");
    packages::install_needs(&packages)?;

    // Much of the time goes to `configure`, to one large crate or to tests that wait, so projects run side by side.
    let of_packages = in_parallel(&packages, |package| settle(weir, "packages", package, options.again));
    let of_crates = in_parallel(&crates, |it| settle(weir, "crates", it, options.again));
    let mut failures = 0;
    for (kind, verdicts) in [("packages", of_packages), ("crates", of_crates)] {
        let mut tally = std::collections::BTreeMap::<_, usize>::new();
        verdicts.iter().for_each(|verdict| *tally.entry(verdict.as_deref().unwrap_or("FAILED")).or_default() += 1);
        tally.iter().for_each(|(verdict, count)| println!("{count} {kind}: {verdict}"));
        failures += verdicts.iter().filter(|verdict| verdict.is_none()).count();
    }
    ensure!(failures == 0, "{failures} failed");
    Ok(())
}

fn in_parallel<P: Sync, T: Send>(projects: &[P], work: impl Fn(&P) -> T + Sync + Send) -> Vec<T> {
    use rayon::iter::{ParallelBridge, ParallelIterator};
    projects.iter().par_bridge().map(work).collect()
}

/// The kept verdict, or else a new one. A failure has none.
fn settle(weir: &Weir, kind: &str, project: &impl Project, again: bool) -> Option<String> {
    let (name, start) = (project.name(), Instant::now());
    let verdict = kept_folder(&format!("world/{kind}")).and_then(|folder| {
        let file = |ending: &str| folder.join(format!("{name}.{ending}"));
        if !again && let Ok(kept) = fs::read_to_string(file("verdict")) {
            return Ok(kept);
        }
        _ = fs::remove_file(file("verdict"));
        let verdict = judge(weir, project, [file("log"), file("peer.log")])?;
        fs::write(file("verdict"), verdict)?;
        println!("ok      {name}: {verdict} ({} s)", start.elapsed().as_secs());
        Ok(verdict.to_owned())
    });
    verdict.inspect_err(|error| println!("FAILED  {name}: {error:#}")).ok()
}

fn judge(weir: &Weir, project: &impl Project, [log, peer_log]: [PathBuf; 2]) -> Result<&'static str> {
    let ours = project.attempt(Compiler::Weir(weir), &log)?;
    if let Outcome::Passed = ours {
        return Ok("passed");
    }
    match (ours, project.attempt(Compiler::Peer, &peer_log)?) {
        (_, Outcome::NotBuilt) => Ok("the peer does not build it"),
        (Outcome::FailedTests(ours), Outcome::FailedTests(_)) if ours.is_empty() => {
            Ok("built, and its test command fails with the peer too")
        }
        (Outcome::FailedTests(ours), Outcome::FailedTests(theirs)) if ours.is_subset(&theirs) => {
            Ok("built, and fails only tests that the peer fails")
        }
        (Outcome::FailedTests(ours), _) => bail!("tests fail: {ours:?}; see {}", log.display()),
        _ => bail!("{}; see {}", first_error(&log)?, log.display()),
    }
}

/// Runs the two commands of a project. It may have no tests.
fn build_and_test(build: &Command, test: Option<&Command>, log: &Path) -> Result<Outcome> {
    let file = File::create(log)?;
    let succeeds = |command: &Command, seconds: u32| -> Result<bool> {
        let mut command = limited(command, seconds);
        command.env_remove("WEIR_FALLBACK").stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file.try_clone()?);
        Ok(command.status()?.success())
    };
    if !succeeds(build, BUILD_SECONDS)? {
        return Ok(Outcome::NotBuilt);
    }
    Ok(match test {
        Some(test) if !succeeds(test, TEST_SECONDS)? => {
            Outcome::FailedTests(read_lossily(log)?.lines().filter_map(failed_test).map(str::to_owned).collect())
        }
        _ => Outcome::Passed,
    })
}

/// The name of a test that a line of Automake, CTest or cargo reports as failed.
fn failed_test(line: &str) -> Option<&str> {
    let of_ctest = || line.strip_prefix('\t')?.split_once(" - ").map(|(_, name)| name);
    let of_cargo = || line.strip_prefix("test ")?.strip_suffix(" ... FAILED");
    let crashed = || line.strip_prefix("error: test failed, to rerun pass ");
    line.strip_prefix("FAIL: ").or_else(of_ctest).or_else(of_cargo).or_else(crashed)
}

fn first_error(log: &Path) -> Result<String> {
    let text = read_lossily(log)?;
    let line = text.lines().find(|line| line.contains("weir: error")).unwrap_or("it does not build");
    Ok(line.trim().chars().take(300).collect())
}

fn read_lossily(log: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(log)?).into_owned())
}
