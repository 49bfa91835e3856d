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
type Reporter = fn(&Path, &Path) -> Result<String>;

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

fn report(program: &Program, cc: &(dyn Fn() -> Command + Sync), reporter: Reporter) -> Result<String> {
    let scratch = tempfile::tempdir()?;
    let executable = program.build(cc, scratch.path())?.executable;
    program.command(&executable).env("LLVM_PROFILE_FILE", scratch.path().join("raw")).run()?;
    reporter(scratch.path(), &executable)
}

fn by_source(folder: &Path, executable: &Path) -> Result<String> {
    Command::new("llvm-profdata-22").current_dir(folder).args(["merge", "raw", "-o", "merged"]).run()?;
    Command::new("llvm-cov-22")
        .current_dir(folder)
        .args(["export", "-format=lcov", "-instr-profile=merged"])
        .arg(executable)
        .run()
}

/// It leaves out the branches, since clang's notes lose some arcs of a condition with `&&` inside `||`.
fn by_arcs(folder: &Path, _: &Path) -> Result<String> {
    let text = Command::new("llvm-cov-22").args(["gcov", "-b", "-c", "-t"]).args(files_in(folder, "gcda")?).run()?;
    let fact = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["function", name, "called", count, ..] => Some(format!("{name} {count}")),
        ["-:" | "branch", ..] => None,
        _ => Some(line.to_owned()),
    };
    Ok(text.lines().filter_map(fact).collect::<Vec<_>>().join("\n"))
}

fn compare(ours: &str, theirs: &str) -> Result<()> {
    let differences: Vec<_> = ours.lines().zip(theirs.lines()).filter(|pair| pair.0 != pair.1).collect();
    let (count, first) = (theirs.lines().count(), &differences[..differences.len().min(3)]);
    ensure!(count > 0 && ours == theirs, "{} of {count} lines differ, first {first:#?}", differences.len());
    Ok(())
}
