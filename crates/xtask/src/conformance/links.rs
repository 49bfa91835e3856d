//! Whole programs: random ones that are split over several files, and random edits to real ones.

use std::fs;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::csmith::{FLAGS, source};
use super::verdict::{Failure, Fault, Verdict, build_and_run, judge, summarize, verifying_cc};
use crate::compiler::Weir;
use crate::corpus::Program;
use crate::edits;
use crate::recipes::Name;
use crate::tools::{self, CSMITH, CSMITH_HEADERS};

const LEVEL: &str = "-O2 -g -flto";
/// One is C, and the other C++.
const EDITED: [Name; 2] = [Name::Lua, Name::Jsoncpp];

pub fn check(weir: &Weir, programs: u32, edits: usize) -> Result<()> {
    tools::require(&[CSMITH, CSMITH_HEADERS])?;
    let mut checks = super::Checks::default();
    let verdicts = (1..=programs).into_par_iter().map(|seed| Ok((format!("seed {seed}"), judge_split(weir, seed)?)));
    checks.report(format!("{programs} split programs"), summarize(&verdicts.collect::<Result<Vec<_>>>()?));
    for (name, result) in EDITED.par_iter().map(|&name| (name, edit(weir, name, edits))).collect::<Vec<_>>() {
        checks.report(format!("{edits} edits to {}", name.recipe().name), result);
    }
    checks.finish()
}

fn judge_split(weir: &Weir, seed: u32) -> Result<Verdict> {
    let scratch = tempfile::tempdir()?;
    let sources = [0, 1, 2, 3].map(|number| scratch.path().join(format!("{number}.c")));
    let texts = split(&fs::read_to_string(source(seed)?)?, sources.len()).context("csmith wrote another form")?;
    sources.iter().zip(texts).try_for_each(|(path, text)| fs::write(path, text))?;
    let flags: Vec<&str> = FLAGS.iter().copied().chain(sources[1..].iter().filter_map(|it| it.to_str())).collect();
    let Ok(expected) = build_and_run(weir.machine, weir.machine.clang(), &flags, &sources[0], 1)? else {
        return Ok(Verdict::Skipped);
    };
    judge(&[LEVEL.into()], |level| {
        Ok(match build_and_run(weir.machine, verifying_cc(weir, level), &flags, &sources[0], 20)? {
            Ok(output) if output == expected => None,
            Ok(_) => Some(Failure { fault: Fault::WrongResult, detail: "the checksum is not clang's".into() }),
            Err(failure) => Some(failure),
        })
    })
}

/// The first file has the variables. The functions are dealt out to all.
fn split(program: &str, count: usize) -> Option<Vec<String>> {
    let program = program.replace("static long __undefined;", "").replace("\nstatic ", "\n");
    let (types, rest) = program.split_once("/* --- GLOBAL VARIABLES --- */")?;
    let (variables, rest) = rest.split_once("/* --- FORWARD DECLARATIONS --- */")?;
    let (prototypes, functions) = rest.split_once("/* --- FUNCTIONS --- */")?;
    let declare = |line: &str| Some(format!("extern {};\n", line.split_once(" = ")?.0));
    let declarations: String = variables.lines().filter_map(declare).collect();
    let start = |file: usize| [types, if file == 0 { variables } else { &declarations }, prototypes].concat();
    let mut files: Vec<String> = (0..count).map(start).collect();
    functions.split_inclusive("\n}\n").enumerate().for_each(|(index, function)| files[index % count] += function);
    Some(files)
}

/// Each edit changes a function, or undoes all changes to a file.
fn edit(weir: &Weir, name: Name, count: usize) -> Result<()> {
    let (scratch, weir) = (tempfile::tempdir()?, weir.with_empty_store()?);
    let [folder, objects, clean] = ["source", "objects", "clean"].map(|name| scratch.path().join(name));
    let program = Program::fetch(name)?.copied_to(&folder)?;
    let cc = |weir: &Weir| {
        let mut command = weir.command("cc");
        command.args(LEVEL.split(' '));
        command
    };
    let build = program.build(|| cc(&weir), &objects)?;
    let originals = program.library.iter().map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    let mut random = fastrand::Rng::with_seed(1);
    for serial in 0..count {
        let file = random.usize(..originals.len());
        let (source, text) = (&program.library[file], fs::read_to_string(&program.library[file])?);
        let sites = edits::sites_of_program(&program, source, &text)?;
        let site = random.choice(&sites).filter(|_| random.u8(..4) != 0);
        fs::write(source, site.map_or(originals[file].clone(), |site| site.edit(&text, serial, random.bool())))?;
        program.compile(cc(&weir), source, &objects)?;
        program.link(cc(&weir), &build.library, &build.executable)?;
        program.link(cc(&weir.with_empty_store()?), &build.library, &clean)?;
        ensure!(
            fs::read(&build.executable)? == fs::read(&clean)?,
            "edit {serial}, to {}, gives other bytes",
            source.display()
        );
    }
    program.check_output(&build.executable, &Program::fetch(name)?.reference()?.1)
}
