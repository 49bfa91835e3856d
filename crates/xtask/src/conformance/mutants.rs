//! Plants the faults of `faults.txt` one at a time, and reports those that no test catches.
//!
//! A copy of the checkout gets all of them at once, each behind a test of the variable `WEIR_FAULT`, so it is built only once.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use super::generated::SAMPLE;
use crate::compiler::built_executable;
use crate::process::{Run, limited};
use crate::tools::{self, GIT};
use crate::{cargo, checkout, kept_folder};

const VARIABLE: &str = "WEIR_FAULT";
/// A fault may make a compiler or a program loop, and that catches it too.
const SECONDS: u32 = 300;

/// The tests that are tried on the faults of each crate, the quickest first. All are part of `cargo xtask test`.
const TESTS_OF_PASSES: &[&str] = &[
    "files::",
    "assumptions",
    "prove::",
    "programs::loops programs::vectorized",
    GENERATED,
    "random::",
    "programs:: collected::",
];
const TESTS_OF_DATABASE: &[&str] = &[
    "assumptions",
    "incremental::edits incremental::live",
    "linkage::",
    "incremental::random incremental::sharing incremental::faults",
    "programs::",
];
const GENERATED: &str = "the sample of generated programs";

#[derive(clap::Args)]
pub struct Options {
    /// Plant only the faults whose file or text contains one of these
    filters: Vec<String>,
}

struct Fault {
    path: &'static str,
    line: &'static str,
    /// Of the expression in its file.
    range: Range<usize>,
    replacement: &'static str,
}

/// It fails if a fault no longer names one place in its file.
fn faults() -> Result<Vec<Fault>> {
    let (mut faults, mut path, mut source) = (Vec::new(), "", String::new());
    for line in include_str!("faults.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let Some((quote, replacement)) = line.rsplit_once(" => ") else {
            (path, source) = (line, fs::read_to_string(checkout().join(line))?);
            continue;
        };
        let parts: Vec<_> = quote.split(['«', '»']).collect();
        let places: Vec<_> = source.match_indices(&parts.concat()).collect();
        ensure!(parts.len() == 3 && places.len() == 1, "{path} has {} places for the fault {line}", places.len());
        let start = places[0].0 + parts[0].len();
        faults.push(Fault { path, line, range: start..start + parts[1].len(), replacement });
    }
    Ok(faults)
}

pub fn check(options: &Options) -> Result<()> {
    tools::require(tools::FOR_TESTS)?;
    let faults = faults()?;
    let copy = Mutated::build(&faults)?;
    let is_chosen = |fault: &Fault| options.filters.iter().any(|it| fault.path.contains(it) || fault.line.contains(it));
    let chosen: Vec<_> =
        faults.iter().enumerate().filter(|(_, fault)| options.filters.is_empty() || is_chosen(fault)).collect();
    for tests in [TESTS_OF_PASSES, TESTS_OF_DATABASE] {
        if let Some(test) = copy.first_to_fail(tests, None)? {
            bail!("`{test}` fails without any fault");
        }
    }
    let mut missed = 0;
    for &(number, Fault { path, line, .. }) in &chosen {
        let tests = if path.starts_with("crates/db") { TESTS_OF_DATABASE } else { TESTS_OF_PASSES };
        match copy.first_to_fail(tests, Some(number))? {
            Some(test) => println!("caught  {path}: {line}, by {test}"),
            None => {
                missed += 1;
                println!("MISSED  {path}: {line}");
            }
        }
    }
    println!("{} of {} faults were caught", chosen.len() - missed, chosen.len());
    ensure!(missed == 0, "{missed} faults need a test");
    Ok(())
}

struct Mutated {
    folder: PathBuf,
    tests: PathBuf,
}

impl Mutated {
    fn build(faults: &[Fault]) -> Result<Self> {
        let folder = kept_folder("mutants")?;
        let listed = GIT
            .command()
            .args(["ls-files", "--cached", "--others", "--exclude-standard"])
            .current_dir(checkout())
            .run()?;
        let mut files: BTreeMap<_, _> =
            listed.lines().filter_map(|path| Some((path, fs::read(checkout().join(path)).ok()?))).collect();
        let mut last_first: Vec<_> = faults.iter().enumerate().collect();
        last_first.sort_by_key(|(_, fault)| std::cmp::Reverse(fault.range.start));
        for (number, Fault { path, range, replacement, .. }) in last_first {
            let source = files.get_mut(path).context("a fault's file is not in git")?;
            source.splice(range.end..range.end, *b" })");
            source.splice(
                range.start..range.start,
                format!("(if *crate::FAULT == Some({number}) {{ {replacement} }} else {{ ").bytes(),
            );
        }
        let switch = format!(
            "static FAULT: std::sync::LazyLock<Option<usize>> = std::sync::LazyLock::new(|| std::env::var({VARIABLE:?}).ok()?.parse().ok());"
        );
        for root in ["crates/passes/src/lib.rs", "crates/db/src/lib.rs"] {
            files.entry(root).or_default().extend(switch.bytes());
        }
        // Cargo builds again whatever is written again.
        for (path, bytes) in
            files.iter().filter(|(path, bytes)| fs::read(folder.join(path)).ok().as_ref() != Some(bytes))
        {
            fs::create_dir_all(folder.join(path).with_file_name(""))?;
            fs::write(folder.join(path), bytes)?;
        }

        let mut build = cargo();
        build.args(["test", "--no-run", "-p", "weir-tests", "--test", "all"]);
        Ok(Self { tests: built_executable(Self::inside(&folder, &mut build))?, folder })
    }

    fn inside<'a>(folder: &Path, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(folder).env("CARGO_TARGET_DIR", folder.join("target"));
        command.env("WEIR_TEST_TARGETS", weir_targets::host().triple)
    }

    fn first_to_fail(&self, tests: &[&'static str], fault: Option<usize>) -> Result<Option<&'static str>> {
        for &test in tests {
            let mut command =
                Command::new(if test == GENERATED { std::env::current_exe()? } else { self.tests.clone() });
            match test {
                GENERATED => command.args([
                    "conformance",
                    "generated",
                    "loops",
                    "comparisons",
                    "aliasing",
                    "--count",
                    &SAMPLE.to_string(),
                    "--weir",
                    "target/debug/weir",
                ]),
                filters => command.args(filters.split(' ')),
            };
            Self::inside(&self.folder, &mut command).envs(fault.map(|number| (VARIABLE, number.to_string())));
            if !limited(&command, SECONDS).stdout(Stdio::null()).stderr(Stdio::null()).status()?.success() {
                return Ok(Some(test));
            }
        }
        Ok(None)
    }
}

#[test]
fn each_fault_names_one_place() {
    assert!(faults().unwrap().len() >= 100);
}
