//! GCC's self-checking programs, from Debian's package of its sources.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use rayon::prelude::*;

use super::verdict::{Verdict, build_and_run, judge, summarize, verifying_cc};
use crate::compiler::Weir;
use crate::machine::Machine;
use crate::process::Run;
use crate::tools::{self, GCC_SOURCE, XZ};
use crate::{files_in, keep, kept_folder, stem};

pub const FLAGS: &[&str] = &[
    "-w",
    "-std=gnu89",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-Wno-error=int-conversion",
    "-Wno-error=return-mismatch",
    "-Wno-error=incompatible-pointer-types",
    "-Wno-error=incompatible-function-pointer-types",
];
const SECONDS: u32 = 10;

pub fn check(weir: &Weir, filters: &[String], levels: &[String]) -> Result<()> {
    let folder = extract("execute", &["gcc.c-torture/execute/*"], 5)?;
    let mut programs = Vec::new();
    for prefix in ["", "ieee/"] {
        let sources = files_in(&folder.join(prefix), "c")?;
        programs.extend(sources.into_iter().map(|source| (format!("{prefix}{}", stem(&source)), source)));
    }
    programs.retain(|(name, _)| filters.is_empty() || filters.iter().any(|filter| name.contains(filter)));
    eprintln!("Running {} programs from {}", programs.len(), folder.display());
    let check_one = |(name, source): (String, PathBuf)| {
        let verdict = judge(levels, |level| {
            Ok(build_and_run(weir.machine, verifying_cc(weir, level), FLAGS, &source, SECONDS)?.err())
        })?;
        // Clang's opinion matters only where Weir fails.
        let counts = matches!(verdict, Verdict::Passed) || clang_passes(weir.machine, &name, &source)?;
        Ok((name, if counts { verdict } else { Verdict::Skipped }))
    };
    summarize(&programs.into_par_iter().map(check_one).collect::<Result<Vec<_>>>()?)
}

/// The folder `name`, with the files of GCC's test suite that match `patterns`, less `depth` leading folders.
pub fn extract(name: &str, patterns: &[&str], depth: u32) -> Result<PathBuf> {
    keep(kept_folder("torture")?.join(name), |draft| {
        tools::require(&[GCC_SOURCE, XZ])?;
        fs::create_dir(draft)?;
        let mut tar = Command::new("tar");
        tar.current_dir(draft).args(["-xJf", GCC_SOURCE.name, &format!("--strip-components={depth}"), "--wildcards"]);
        tar.args(patterns.iter().map(|pattern| format!("*/gcc/testsuite/{pattern}"))).run().map(drop)
    })
}

fn clang_passes(machine: Machine, name: &str, source: &Path) -> Result<bool> {
    let record =
        keep(kept_folder(&format!("torture/clang{}", machine.suffix()))?.join(name.replace('/', "-")), |draft| {
            let verdict = judge(&["-O0".into(), "-O2".into()], |level| {
                Ok(build_and_run(machine, machine.clang(), &[FLAGS, &[level]].concat(), source, SECONDS)?.err())
            })?;
            Ok(fs::write(draft, matches!(verdict, Verdict::Passed).to_string())?)
        })?;
    Ok(fs::read_to_string(record)?.parse()?)
}
