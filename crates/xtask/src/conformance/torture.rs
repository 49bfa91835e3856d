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
    "-Wno-error=int-conversion",
    "-Wno-error=implicit-int",
    "-Wno-error=implicit-function-declaration",
    "-Wno-error=return-mismatch",
    "-Wno-error=incompatible-pointer-types",
    "-Wno-error=incompatible-function-pointer-types",
];
/// Some programs overflow or pun types. With these flags they count too, but the optimizer is promised less.
pub const LENIENT: &[&str] = &["-fwrapv", "-fno-strict-aliasing"];
const SECONDS: u32 = 10;
/// How many programs `cargo xtask test` tries.
const SAMPLE: usize = 120;

pub fn check(weir: &Weir, filters: &[String], levels: &[String]) -> Result<()> {
    let mut programs = programs(weir.machine)?;
    programs.retain(|(name, _)| filters.is_empty() || filters.iter().any(|filter| name.contains(filter)));
    let strict = judge_all(weir, &programs, &[], levels)?;
    // Without optimization, those flags change nothing.
    let optimizing: Vec<_> = levels.iter().filter(|level| *level != "-O0").cloned().collect();
    let lenient = if optimizing.is_empty() { Vec::new() } else { judge_all(weir, &programs, LENIENT, &optimizing)? };
    summarize(&strict.into_iter().chain(lenient).collect::<Vec<_>>())
}

pub fn check_sample(weir: &Weir) -> Result<()> {
    let mut programs = programs(weir.machine)?;
    fastrand::Rng::with_seed(1).shuffle(&mut programs);
    summarize(&judge_all(weir, &programs[..SAMPLE], &[], &["-O2".into()])?)
}

fn programs(machine: Machine) -> Result<Vec<(String, PathBuf)>> {
    let suites = ["gcc.c-torture/execute", "gcc.c-torture/execute/ieee", "gcc.dg/torture"];
    // Some of the last suite's programs include files from the folder above it.
    let folder = extract("c", &["gcc.c-torture/execute/*", "gcc.dg/torture/*", "gcc.dg/*.h"], 3)?;
    let mut programs = Vec::new();
    for suite in suites {
        for source in files_in(&folder.join(suite), "c")? {
            if suite.contains("execute") || is_run_on(machine, &String::from_utf8_lossy(&fs::read(&source)?)) {
                programs.push((format!("{suite}/{}", stem(&source)), source));
            }
        }
    }
    Ok(programs)
}

/// A program may be only for some CPUs, as in `{ dg-do run { target mips*-*-* } }`.
fn is_run_on(machine: Machine, text: &str) -> bool {
    let cpus = |line: &str| -> Vec<String> {
        let triples = line.split_whitespace().filter(|word| word.contains("-*-"));
        triples.map(|triple| triple.split(['-', '*']).next().unwrap_or_default().into()).collect()
    };
    let suits = |cpus: Vec<String>| cpus.is_empty() || cpus.iter().any(|cpu| machine.0.triple.starts_with(cpu));
    text.lines().any(|line| line.contains("dg-do run") && suits(cpus(line)))
}

fn judge_all(
    weir: &Weir,
    programs: &[(String, PathBuf)],
    more: &[&str],
    levels: &[String],
) -> Result<Vec<(String, Verdict)>> {
    eprintln!("Running {} of GCC's programs {}", programs.len(), more.join(" "));
    let check_one = |(name, source): &(String, PathBuf)| {
        let (name, text) =
            ([&[name.as_str()], more].concat().join(" "), String::from_utf8_lossy(&fs::read(source)?).into_owned());
        // A program that needs one of those flags, or a later standard, names it.
        let own = text.split([' ', '"']).filter(|word| LENIENT.contains(word) || word.starts_with("-std="));
        let standard = name.starts_with("gcc.dg").then_some("-std=gnu17");
        let flags: Vec<_> = [FLAGS, more].concat().into_iter().chain(standard).chain(own).collect();
        let verdict = judge(levels, |level| {
            Ok(build_and_run(weir.machine, verifying_cc(weir, level), &flags, source, SECONDS)?.err())
        })?;
        // Clang's opinion matters only where Weir fails.
        let counts = matches!(verdict, Verdict::Passed) || clang_passes(weir.machine, &name, &flags, source)?;
        Ok((name, if counts { verdict } else { Verdict::Skipped }))
    };
    programs.par_iter().map(check_one).collect()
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

fn clang_passes(machine: Machine, name: &str, flags: &[&str], source: &Path) -> Result<bool> {
    let record =
        keep(kept_folder(&format!("torture/clang{}", machine.suffix()))?.join(name.replace('/', "-")), |draft| {
            let verdict = judge(&["-O0".into(), "-O2".into()], |level| {
                Ok(build_and_run(machine, machine.clang(), &[flags, &[level]].concat(), source, SECONDS)?.err())
            })?;
            Ok(fs::write(draft, matches!(verdict, Verdict::Passed).to_string())?)
        })?;
    Ok(fs::read_to_string(record)?.parse()?)
}
