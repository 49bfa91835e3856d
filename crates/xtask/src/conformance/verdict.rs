//! Building and running one small program, and tallying what came of many.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Output};

use anyhow::{Result, ensure};

use crate::compiler::Weir;
use crate::machine::Machine;
use crate::process::{TIMED_OUT, limited};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    WrongResult,
    Crash,
    LinkFailure,
    Refusal,
}

pub struct Failure {
    pub fault: Fault,
    pub detail: String,
}

/// The program's standard output, if it was built and exited with status 0.
pub type Outcome = Result<Vec<u8>, Failure>;

pub fn verifying_cc(weir: &Weir, level: &str) -> Command {
    let mut command = weir.command("cc");
    command.args(level.split(' ')).env("WEIR_VERIFY", "1").env("WEIR_JOBS", "1");
    command
}

pub fn build_and_run(
    machine: Machine,
    mut cc: Command,
    flags: &[&str],
    source: &Path,
    seconds: u32,
) -> Result<Outcome> {
    let scratch = tempfile::tempdir()?;
    let executable = scratch.path().join("program");
    match build(cc.args(flags).arg(source).arg("-lm").arg("-o").arg(&executable))? {
        Ok(_) => run(machine, &executable, seconds),
        Err(failure) => Ok(Err(failure)),
    }
}

/// Gives what the compiler wrote to its standard error.
pub fn build(compiler: &Command) -> Result<Result<String, Failure>> {
    let built = limited(compiler, 120).output()?;
    Ok(if built.status.success() {
        Ok(String::from_utf8_lossy(&built.stderr).into())
    } else {
        Err(build_failure(&built))
    })
}

pub fn run(machine: Machine, executable: &Path, seconds: u32) -> Result<Outcome> {
    let ran = limited(machine.run(executable).current_dir(executable.with_file_name("")), seconds * machine.patience())
        .output()?;
    Ok(if ran.status.success() {
        Ok(ran.stdout)
    } else {
        Err(Failure { fault: Fault::WrongResult, detail: ending(&ran) })
    })
}

fn build_failure(built: &Output) -> Failure {
    let errors = String::from_utf8_lossy(&built.stderr);
    let fault = if built.status.code() != Some(1) || errors.contains("internal") {
        Fault::Crash
    } else if errors.contains("linker command failed") {
        Fault::LinkFailure
    } else {
        Fault::Refusal
    };
    let lines: Vec<_> = errors.lines().filter(|line| !line.is_empty() && !line.contains(" TRACE ")).take(2).collect();
    let detail = if lines.is_empty() { ending(built) } else { lines.join(" ").chars().take(300).collect() };
    Failure { fault, detail }
}

fn ending(output: &Output) -> String {
    if output.status.code() == Some(TIMED_OUT) { "timed out".into() } else { output.status.to_string() }
}

pub enum Verdict {
    Passed,
    /// Clang does not pass either.
    Skipped,
    /// Each failure comes with its optimization level.
    Failed(Vec<(String, Failure)>),
}

/// Runs `attempt` at each level.
pub fn judge(levels: &[String], attempt: impl Fn(&str) -> Result<Option<Failure>>) -> Result<Verdict> {
    let mut failures = Vec::new();
    for level in levels {
        failures.extend(attempt(level)?.map(|failure| (level.clone(), failure)));
    }
    Ok(if failures.is_empty() { Verdict::Passed } else { Verdict::Failed(failures) })
}

/// Lists the failures, gravest first, and fails if there are any.
pub fn summarize(verdicts: &[(String, Verdict)]) -> Result<()> {
    ensure!(!verdicts.is_empty(), "no program was selected");
    let (mut passed, mut skipped) = (0, 0);
    let mut faults = BTreeMap::<Fault, Vec<String>>::new();
    for (name, verdict) in verdicts {
        match verdict {
            Verdict::Passed => passed += 1,
            Verdict::Skipped => skipped += 1,
            Verdict::Failed(failures) => {
                let (level, gravest) = failures.iter().min_by_key(|(_, failure)| failure.fault).expect("a failure");
                let level = if failures.len() == 1 { level.clone() } else { format!("{level} and other levels") };
                faults.entry(gravest.fault).or_default().push(format!("{name} at {level}: {}", gravest.detail));
            }
        }
    }
    let mut totals = format!("{passed} passed, {skipped} skipped because clang does not pass them");
    for (fault, lines) in &faults {
        let heading = match fault {
            Fault::WrongResult => "gave wrong results",
            Fault::Crash => "crashed or hung the compiler",
            Fault::LinkFailure => "did not link",
            Fault::Refusal => "were refused with an error",
        };
        println!("{} {heading}:\n  {}\n", lines.len(), lines.join("\n  "));
        totals += &format!(", {} {heading}", lines.len());
    }
    println!("{totals}");
    ensure!(faults.is_empty(), "some programs failed");
    Ok(())
}
