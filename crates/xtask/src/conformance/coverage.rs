//! The corpus has the counts of clang's build, in source-based coverage and in gcov's.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::verdict::verifying_cc;
use crate::compiler::Weir;
use crate::corpus::{Program, Selection};
use crate::files_in;
use crate::process::Run;
use crate::tools::{self, CLANG, LLC, RUNTIMES};

/// Gives the report on a program that has run in its build folder.
type Reporter = fn(&Path, &Path) -> Result<Vec<Part>>;

/// What a report says of one function, or of all.
#[derive(Default)]
struct Part {
    facts: Vec<String>,
    branches: usize,
}

/// In a condition with `||` inside `&&`, clang's notes lose arcs, and gcov then derives counts that no run can have.
/// A function with fewer branches in clang's report is therefore left out. This bounds how many may be.
const MAX_PERCENT_LEFT_OUT: usize = 10;

const KINDS: [(&str, Reporter); 2] =
    [("-fprofile-instr-generate -fcoverage-mapping", by_source), ("--coverage", by_arcs)];

pub fn check(weir: &Weir, selection: &Selection, levels: &[String]) -> Result<()> {
    tools::require(&[RUNTIMES, LLC])?;
    let mut checks = super::Checks::default();
    // Lua hashes addresses, so no two builds of it do the same work.
    for program in selection.fetch()?.into_iter().filter(|program| program.name != "lua") {
        for (level, (kind, reporter)) in levels.iter().flat_map(|level| KINDS.map(|kind| (level, kind))) {
            let flags = format!("{level} {kind}");
            let clang = || {
                let mut clang = CLANG.command();
                clang.args(flags.split(' '));
                clang
            };
            let (ours, theirs) = rayon::join(
                || report(&program, &|| verifying_cc(weir, &flags), reporter),
                || report(&program, &clang, reporter),
            );
            checks.report(format!("{} {flags}", program.name), ours.and_then(|ours| compare(&ours, &theirs?)));
        }
    }
    checks.finish()
}

fn report(program: &Program, cc: &(dyn Fn() -> Command + Sync), reporter: Reporter) -> Result<Vec<Part>> {
    let scratch = tempfile::tempdir()?;
    let executable = program.build(cc, scratch.path())?.executable;
    program.command(&executable).env("LLVM_PROFILE_FILE", scratch.path().join("raw")).run()?;
    reporter(scratch.path(), &executable)
}

fn by_source(folder: &Path, executable: &Path) -> Result<Vec<Part>> {
    Command::new("llvm-profdata-22").current_dir(folder).args(["merge", "raw", "-o", "merged"]).run()?;
    let text = Command::new("llvm-cov-22")
        .current_dir(folder)
        .args(["export", "-format=lcov", "-instr-profile=merged"])
        .arg(executable)
        .run()?;
    Ok(vec![Part { facts: text.lines().map(str::to_owned).collect(), branches: 0 }])
}

fn by_arcs(folder: &Path, _: &Path) -> Result<Vec<Part>> {
    let text = Command::new("llvm-cov-22").args(["gcov", "-b", "-c", "-t"]).args(files_in(folder, "gcda")?).run()?;
    let lines: Vec<Vec<&str>> = text.lines().map(|line| line.split_whitespace().collect()).collect();
    let is_branch = |line: &[&str]| line.first() == Some(&"branch");
    let mut parts = Vec::new();
    for run in lines.chunk_by(|a, b| is_branch(a) && is_branch(b)) {
        match (&run[0][..], parts.last_mut()) {
            (["function", name, "called", count, ..], _) => {
                parts.push(Part { facts: vec![format!("{name} {count}")], branches: 0 });
            }
            (["-:", ..], _) | (_, None) => {}
            (["branch", ..], Some(part)) => {
                // The order of a line's branches is that of the compiler's own blocks.
                let mut counts: Vec<String> = run.iter().map(|branch| branch[2..].join(" ")).collect();
                counts.sort_unstable();
                part.branches += counts.len();
                part.facts.push(counts.join(", "));
            }
            (line, Some(part)) => part.facts.push(line.join(" ")),
        }
    }
    Ok(parts)
}

fn compare(ours: &[Part], theirs: &[Part]) -> Result<()> {
    ensure!(ours.len() == theirs.len(), "{} functions, where clang has {}", ours.len(), theirs.len());
    let (lossy, whole): (Vec<_>, Vec<_>) = ours.iter().zip(theirs).partition(|pair| pair.1.branches < pair.0.branches);
    ensure!(100 * lossy.len() <= MAX_PERCENT_LEFT_OUT * ours.len(), "{} functions have more branches", lossy.len());
    ensure!(whole.iter().any(|pair| !pair.1.facts.is_empty()), "the report is empty");
    for (ours, theirs) in whole {
        let first = ours.facts.iter().zip(&theirs.facts).find(|pair| pair.0 != pair.1);
        ensure!(ours.facts == theirs.facts, "after {:?}, the first difference is {first:?}", ours.facts.first());
    }
    if !lossy.is_empty() {
        println!("Clang's notes lack arcs in {} of {} functions, which are left out.", lossy.len(), ours.len());
    }
    Ok(())
}
