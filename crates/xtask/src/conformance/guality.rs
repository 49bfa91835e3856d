//! GCC's tests of debug information: what gdb prints for expressions at given lines, beside clang's results.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde_json::json;

use super::torture::{FLAGS, LENIENT, extract};
use crate::compiler::Weir;
use crate::process::{Run, limited};
use crate::tools::{self, CLANG, GDB};
use crate::{files_in, gdb, keep, kept_folder, stem};

/// A line, an expression, and the value that it should have there.
type Check = (usize, String, String);

#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Right,
    Wrong,
    Unavailable,
    /// The program did not build or did not finish.
    Unchecked,
}

pub fn check(weir: &Weir, filters: &[String], levels: &[String]) -> Result<()> {
    tools::require(&[GDB])?;
    let folder = extract("guality", &["gcc.dg/guality/*", "gcc.dg/nop.h"], 4)?.join("guality");
    let mut programs = Vec::new();
    for source in files_in(&folder, "c")? {
        let checks = parse_checks(&fs::read_to_string(&source)?);
        if !checks.is_empty() && (filters.is_empty() || filters.iter().any(|filter| stem(&source).contains(filter))) {
            programs.push((source, checks));
        }
    }
    ensure!(!programs.is_empty(), "no program was selected");
    let mut is_worse = false;
    for level in levels {
        let compare = |(source, checks): &(PathBuf, Vec<Check>)| {
            let record = kept_folder("torture/guality-clang")?.join(stem(source) + level);
            let record = keep(record, |draft| {
                Ok(fs::write(draft, serde_json::to_vec(&judge(CLANG.command(), level, source, checks)?)?)?)
            })?;
            let clang: Vec<Verdict> = serde_json::from_slice(&fs::read(record)?)?;
            if clang.contains(&Verdict::Unchecked) {
                return Ok(Vec::new());
            }
            let ours = judge(weir.command("cc"), level, source, checks)?;
            for (((line, expression, _), &ours), &clang) in checks.iter().zip(&ours).zip(&clang) {
                if ours != clang && (ours == Verdict::Wrong || clang == Verdict::Right) {
                    println!("{}.c:{line} {level}: `{expression}` is {}", stem(source), json!(ours));
                }
            }
            Ok(ours.into_iter().zip(clang).map(<[Verdict; 2]>::from).collect())
        };
        let verdicts = programs.par_iter().map(compare).collect::<Result<Vec<_>>>()?.concat();
        let [ours, clang] = [(0, "weir"), (1, CLANG.name)].map(|(side, compiler)| {
            let [right, wrong, unavailable, unchecked] =
                [Verdict::Right, Verdict::Wrong, Verdict::Unavailable, Verdict::Unchecked]
                    .map(|verdict| verdicts.iter().filter(|pair| pair[side] == verdict).count());
            println!(
                "{compiler} {level}: {right} right, {wrong} wrong, {unavailable} unavailable, {unchecked} not built"
            );
            (right, wrong)
        });
        is_worse |= ours.0 < clang.0 || ours.1 > clang.1;
    }
    ensure!(!is_worse, "Weir does worse than clang");
    Ok(())
}

/// Reads the comments `gdb-test LINE "expression" "value"`. A line may be relative to the comment's: `.+1`.
fn parse_checks(text: &str) -> Vec<Check> {
    let parse = |(here, line): (usize, &str)| {
        let mut parts = line.split_once("gdb-test ")?.1.split('"').map(str::trim);
        let line = match parts.next()? {
            "." => here,
            place => match place.strip_prefix('.') {
                Some(distance) => here.checked_add_signed(distance.parse().ok()?)?,
                None => place.parse().ok()?,
            },
        };
        Some((line, parts.next()?.replace('\\', ""), parts.nth(1)?.replace('\\', "")))
    };
    (1..).zip(text.lines()).filter_map(parse).collect()
}

fn judge(mut cc: Command, level: &str, source: &Path, checks: &[Check]) -> Result<Vec<Verdict>> {
    let scratch = tempfile::tempdir()?;
    let executable = scratch.path().join("program");
    let arguments = json!([source.file_name().map(|name| name.to_string_lossy()), checks]);
    let debug = || limited(&gdb::call("guality.py", "check", &arguments, &Command::new(&executable)), 60).run();
    let printed = cc
        .args([level, "-g"])
        .args(FLAGS)
        .args(LENIENT)
        .arg(source)
        .arg("-o")
        .arg(&executable)
        .run()
        .and_then(|_| debug());
    let verdicts = printed.ok().and_then(|text| serde_json::from_str(text.lines().last()?).ok());
    Ok(verdicts.unwrap_or_else(|| vec![Verdict::Unchecked; checks.len()]))
}
