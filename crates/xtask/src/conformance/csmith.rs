//! Random programs that print a checksum of their state.

use std::fs;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;

use super::verdict::{Failure, Fault, Verdict, build_and_run, judge, summarize, verifying_cc};
use crate::compiler::Weir;
use crate::machine::Machine;
use crate::process::Run;
use crate::tools::{self, CSMITH, CSMITH_HEADERS};
use crate::{keep, kept_folder};

pub const FLAGS: &[&str] = &["-w", "-Wno-error=incompatible-pointer-types", "-I", CSMITH_HEADERS.name];

pub fn check(weir: &Weir, seeds: RangeInclusive<u32>, levels: &[String]) -> Result<()> {
    summarize(&judge_all(weir, seeds, levels)?)
}

pub fn judge_all(weir: &Weir, seeds: RangeInclusive<u32>, levels: &[String]) -> Result<Vec<(String, Verdict)>> {
    tools::require(&[CSMITH, CSMITH_HEADERS])?;
    let folder = kept_folder("csmith")?;
    eprintln!("Running seeds {seeds:?}; the programs stay in {}", folder.display());
    let check_one = |seed: u32| {
        let source = source(seed)?;
        // An empty record marks a program that runs too long, as about one in ten does.
        let record = |machine: Machine| {
            let write = |draft: &_| {
                Ok(fs::write(draft, build_and_run(machine, machine.clang(), FLAGS, &source, 1)?.unwrap_or_default())?)
            };
            anyhow::Ok(fs::read(keep(folder.join(format!("{seed}{}.txt", machine.suffix())), write)?)?)
        };
        let expected = record(Machine::host())?;
        let attempt = |level: &str| {
            Ok(match build_and_run(weir.machine, verifying_cc(weir, level), FLAGS, &source, 20)? {
                // Most checksums are the same on all targets, or on all that are alike, which spares builds by clang.
                Ok(output) if output == expected || output == record(weir.machine.first_alike())? => None,
                Ok(output) if output == record(weir.machine)? => None,
                Ok(_) => Some(Failure { fault: Fault::WrongResult, detail: "the checksum is not clang's".into() }),
                Err(failure) => Some(failure),
            })
        };
        let verdict = if expected.is_empty() { Verdict::Skipped } else { judge(levels, attempt)? };
        // With another width of `long` a program may not end, and where alignment is strict it may fault.
        let is_excused = matches!(verdict, Verdict::Failed(_)) && record(weir.machine)?.is_empty();
        Ok((format!("seed {seed}"), if is_excused { Verdict::Skipped } else { verdict }))
    };
    seeds.into_par_iter().map(check_one).collect()
}

pub fn source(seed: u32) -> Result<PathBuf> {
    keep(kept_folder("csmith")?.join(format!("{seed}.c")), |draft| {
        // Csmith writes a file of its own into the working folder.
        let scratch = tempfile::tempdir()?;
        let program = CSMITH.command().current_dir(&scratch).args(["--seed", &seed.to_string()]).run()?;
        Ok(fs::write(draft, program)?)
    })
}
