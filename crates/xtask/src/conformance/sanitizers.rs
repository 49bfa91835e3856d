//! GCC's programs for the sanitizers get the reports that they get from clang, and the corpus gets none.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use rayon::prelude::*;
use regex_lite::Regex;

use super::cxx::directives;
use super::torture::extract;
use super::verdict::{Failure, Fault, Verdict, build, judge, summarize, verifying_cc};
use crate::compiler::Weir;
use crate::corpus::Selection;
use crate::process::limited;
use crate::tools::{self, CLANG, RUNTIMES};
use crate::{files_in, keep, kept_folder, stem};

/// Each folder, with the extension of its programs and the flag that it is meant for.
const SUITES: [(&str, &str, &str); 4] = [
    ("c-c++-common/asan", "c", "-fsanitize=address"),
    ("g++.dg/asan", "C", "-fsanitize=address"),
    ("c-c++-common/ubsan", "c", "-w"),
    ("c-c++-common/tsan", "c", "-fsanitize=thread"),
];
/// The options of a program's own that are passed on. The others tune GCC's passes.
const OPTIONS: [&str; 7] = ["-fsanitize", "-fno-sanitize", "-fno-builtin", "-std=", "-D", "-l", "-fwrapv"];
const SECONDS: u32 = 20;

pub fn check(weir: &Weir, filters: &[String], levels: &[String]) -> Result<()> {
    tools::require(&[RUNTIMES])?;
    let patterns = SUITES.map(|(suite, ..)| format!("{suite}/*"));
    let folder = extract("sanitizers", &patterns.each_ref().map(String::as_str), 3)?;
    let mut programs = Vec::new();
    for (suite, extension, flag) in SUITES {
        for source in files_in(&folder.join(suite), extension)? {
            let (name, text) =
                (format!("{suite}/{}", stem(&source)), String::from_utf8_lossy(&fs::read(&source)?).into_owned());
            let is_chosen = filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
            // Those for threads all run, without saying so.
            if is_chosen && (suite.ends_with("tsan") || directives(&text, "dg-do").any(|word| word == "run")) {
                programs.push(Case { name, source, text, flag });
            }
        }
    }
    eprintln!("Running {} programs from {}", programs.len(), folder.display());
    summarize(
        &programs
            .par_iter()
            .map(|case| Ok((case.name.clone(), case.judge(weir, levels)?)))
            .collect::<Result<Vec<_>>>()?,
    )
}

struct Case {
    name: String,
    source: PathBuf,
    text: String,
    flag: &'static str,
}

impl Case {
    fn judge(&self, weir: &Weir, levels: &[String]) -> Result<Verdict> {
        let ending = if self.text.contains("dg-shouldfail") { "fails" } else { "succeeds" };
        let mut passed = Vec::new();
        for level in levels {
            passed.extend(self.clangs_outcome(level)?.starts_with(ending).then(|| level.clone()));
        }
        let attempt = |level: &str| {
            let theirs = self.clangs_outcome(level)?;
            Ok(match self.outcome(verifying_cc(weir, level))? {
                Ok(ours) if ours == theirs => None,
                // LLVM's optimizer may lose a report or its line, as when it removes an access through null.
                Ok(ours) if !ours.ends_with("[]") && ours == self.clangs_outcome("-O0")? => None,
                Ok(ours) => Some(Failure {
                    fault: Fault::WrongResult,
                    detail: format!("it {ours:.300}; clang's {theirs:.300}"),
                }),
                Err(failure) => Some(failure),
            })
        };
        if passed.is_empty() { Ok(Verdict::Skipped) } else { judge(&passed, attempt) }
    }

    fn clangs_outcome(&self, level: &str) -> Result<String> {
        let record = kept_folder("torture/clang-sanitizers")?.join(self.name.replace('/', "-") + level);
        let mut clang = CLANG.command();
        clang.args(level.split(' '));
        Ok(fs::read_to_string(keep(record, |draft| Ok(fs::write(draft, self.outcome(clang)?.unwrap_or_default())?))?)?)
    }

    /// How the program ends, and the kind and the line of each report.
    fn outcome(&self, mut compiler: Command) -> Result<Result<String, Failure>> {
        let scratch = tempfile::tempdir()?;
        let executable = scratch.path().join("program");
        let own = directives(&self.text, "dg-options").chain(directives(&self.text, "dg-additional-options"));
        compiler.args(["--driver-mode=g++", "-g", "-w", "-Wno-error=register", self.flag]);
        compiler.args(own.filter(|option| OPTIONS.iter().any(|known| option.starts_with(known))));
        compiler
            .args(["-x", if self.source.extension() == Some("c".as_ref()) { "c" } else { "c++" }])
            .arg(&self.source);
        compiler.args(directives(&self.text, "dg-additional-sources").map(|name| self.source.with_file_name(name)));
        if let Err(failure) = build(compiler.arg("-o").arg(&executable))? {
            return Ok(Err(failure));
        }
        let mut program = Command::new(executable);
        for line in self.text.lines() {
            if let [name, value] = directives(line, "dg-set-target-env-var").collect::<Vec<_>>()[..] {
                program.env(name, value);
            }
        }
        let ran = limited(&program, SECONDS).output()?;
        let ending = if ran.status.success() { "succeeds" } else { "fails" };
        Ok(Ok(format!("{ending} {:?}", reports(&String::from_utf8_lossy(&ran.stderr), &self.source)?)))
    }
}

/// Sorted, since threads report in any order.
fn reports(errors: &str, source: &Path) -> Result<Vec<String>> {
    let heading = Regex::new(r"(?:ERROR|WARNING): \w+Sanitizer: ([a-zA-Z-]+)|(:\d+:\d+: runtime error: [a-z ]+)")?;
    let frame = Regex::new(&format!(r"{}\.[cC]:(\d+)", regex_lite::escape(&stem(source))))?;
    let describe = |found: regex_lite::Captures| {
        let Some(kind) = found.get(1) else { return found[2].to_owned() };
        // A race has two accesses, and either may come first.
        let stacks = errors[kind.end()..].split("\n\n").take(if kind.as_str() == "data" {
            2
        } else {
            1 + usize::from(kind.as_str() == "detected")
        });
        let mut lines: Vec<&str> = stacks.filter_map(|stack| Some(frame.captures(stack)?.get(1)?.as_str())).collect();
        lines.sort_unstable();
        format!("{} at {}", kind.as_str(), lines.join(" and "))
    };
    let mut reports: Vec<String> = heading.captures_iter(errors).map(describe).collect();
    reports.sort_unstable();
    Ok(reports)
}

/// A report would make the program fail.
pub fn check_corpus(weir: &Weir, selection: &Selection, levels: &[String]) -> Result<()> {
    tools::require(&[RUNTIMES])?;
    let mut checks = super::Checks::default();
    for program in selection.fetch()? {
        for (level, kind) in
            levels.iter().flat_map(|level| ["address", "thread", "fuzzer-no-link,address"].map(|kind| (level, kind)))
        {
            // The runtime crashes on Lua's workload, with clang's code too.
            if (program.name, kind) == ("lua", "thread") {
                continue;
            }
            let (scratch, flags) = (tempfile::tempdir()?, format!("{level} -g -fsanitize={kind}"));
            let attempt = || {
                let built = program.build(|| verifying_cc(weir, &flags), scratch.path())?;
                program.check_output(&built.executable, &program.reference()?.1)
            };
            checks.report(format!("{} {flags}", program.name), attempt());
        }
    }
    checks.finish()
}
