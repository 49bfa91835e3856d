//! The programs of GCC's C++ test suite that are meant to be run on Linux.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use rayon::prelude::*;

use super::torture::extract;
use super::verdict::{Verdict, build_and_run, judge, summarize, verifying_cc};
use crate::compiler::Weir;
use crate::{files_in, keep, kept_folder, stem};

/// The first of these under which Weir or clang passes a program decides.
const STANDARDS: [&str; 3] = ["-std=gnu++17", "-std=gnu++14", "-std=gnu++98"];
const WITH_COROUTINES: &str = "-std=gnu++20";
/// The options of a program's own that are passed on. The others tune GCC's passes.
const OPTIONS: [&str; 9] = [
    "-std=",
    "-l",
    "-g",
    "-fpic",
    "-fno-inline",
    "-fstrict-",
    "-fcheck-new",
    "-ffunction-sections",
    "-Wl,--gc-sections",
];
const SECONDS: u32 = 20;

pub fn check(weir: &Weir, filters: &[String], levels: &[String]) -> Result<()> {
    let folder = extract("c++", &["g++.dg/eh/*", "g++.dg/torture/*", "g++.dg/coroutines/*"], 4)?;
    let other_width = if weir.machine.0.pointer.bits() == 64 { "&& ilp32" } else { "lp64" };
    let mut programs = Vec::new();
    for prefix in ["eh", "torture", "torture/stackalign", "coroutines", "coroutines/torture"] {
        for source in files_in(&folder.join(prefix), "C")? {
            let (name, text) =
                (format!("{prefix}/{}", stem(&source)), String::from_utf8_lossy(&fs::read(&source)?).into_owned());
            let is_chosen = filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
            let is_foreign = |line: &str| [other_width, "&& ia32", "mingw"].iter().any(|system| line.contains(system));
            let is_for_others = text.lines().any(|line| line.contains("dg-do run") && is_foreign(line));
            if is_chosen && !is_for_others && directives(&text, "dg-do").any(|word| word == "run") {
                programs.push((name, own_flags(&source, &text), source));
            }
        }
    }
    eprintln!("Running {} programs from {}", programs.len(), folder.display());
    let check_one = |(name, flags, source): (String, Vec<String>, PathBuf)| {
        let run = |compiler: Command, first: &[&str]| {
            let flags: Vec<_> = ["-w"].iter().chain(first).copied().chain(flags.iter().map(String::as_str)).collect();
            Ok(build_and_run(weir.machine, compiler, &flags, &source, SECONDS)?.err())
        };
        let standards = if name.starts_with("coroutines") { &[WITH_COROUTINES][..] } else { &STANDARDS };
        for &standard in standards {
            let verdict = judge(levels, |level| run(verifying_cc(weir, level), &["--driver-mode=g++", standard]))?;
            // Clang's opinion matters only where Weir fails.
            let clang_passes = || -> Result<bool> {
                let folder = kept_folder(&format!("torture/clang++{}", weir.machine.suffix()))?;
                let record = keep(folder.join(name.replace('/', "-") + standard), |draft| {
                    let clang = |level: &str| run(weir.machine.clang(), &["--driver-mode=g++", standard, level]);
                    Ok(fs::write(draft, (clang("-O0")?.is_none() && clang("-O2")?.is_none()).to_string())?)
                })?;
                Ok(fs::read_to_string(record)?.parse()?)
            };
            if matches!(verdict, Verdict::Passed) || clang_passes()? {
                return Ok((name, verdict));
            }
        }
        Ok((name, Verdict::Skipped))
    };
    summarize(&programs.into_par_iter().map(check_one).collect::<Result<Vec<_>>>()?)
}

fn own_flags(source: &Path, text: &str) -> Vec<String> {
    let options = directives(text, "dg-options").chain(directives(text, "dg-additional-options"));
    let options = options.filter(|option| OPTIONS.iter().any(|known| option.starts_with(known))).map(String::from);
    let others =
        directives(text, "dg-additional-sources").map(|name| source.with_file_name(name).display().to_string());
    options.chain(others).collect()
}

/// The words of each `{ NAME WORDS }`, up to any condition.
pub fn directives<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let words = move |line: &'a str| line.split_once(name)?.1.split(['{', '}']).next();
    text.lines().filter_map(words).flat_map(|words| words.split([' ', '\t', '"'])).filter(|word| !word.is_empty())
}
