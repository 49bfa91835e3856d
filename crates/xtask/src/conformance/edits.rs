//! After each of many random changes to real projects, a build with the store gives the outputs of one without.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use rayon::prelude::*;

use crate::compiler::Weir;
use crate::corpus::{Program, copy_folder};
use crate::cxx_projects::{self, Unit};
use crate::edits::{Site, sites_of_unit};
use crate::recipes::Name;

/// How many changes one file and its headers get before the next is taken.
const CHANGES_PER_FILE: usize = 25;
/// The first folder of the search path, which starts without files.
const SHADOWS: &str = "shadows";
const FLAGS: [&str; 8] =
    ["-g", "-O0", "-Wall", "-fPIC", "-MP", "-ffile-prefix-map=./=src/", "-fcolor-diagnostics", "-fvisibility=hidden"];

pub fn check(weir: &Weir, count: usize, seed: u64) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut units = cxx_projects::units(scratch.path(), usize::MAX)?;
    for name in [Name::Lua, Name::Zlib, Name::Zstd] {
        units.extend(c_units(&Program::fetch(name)?)?);
    }
    Rng::with_seed(seed).shuffle(&mut units);
    let chosen: Vec<_> = units.iter().cycle().take(count.div_ceil(CHANGES_PER_FILE)).zip(seed * 1000..).collect();
    let results: Vec<_> = chosen.par_iter().map(|&(unit, seed)| change_randomly(weir, unit, seed)).collect();

    let (mut checks, mut ways) = (super::Checks::default(), BTreeMap::<String, usize>::new());
    for ((unit, _), result) in chosen.iter().zip(results) {
        let counted = result.map(|taken| taken.into_iter().for_each(|way| *ways.entry(way).or_default() += 1));
        checks.report(format!("{} {}", unit.project, unit.source.display()), counted);
    }
    println!("The ways that the builds took: {ways:?}");
    checks.finish()
}

fn c_units(program: &Program) -> Result<Vec<Unit>> {
    let folder = program.folder.to_string_lossy();
    let flags: Vec<_> = program.flags.iter().map(|flag| flag.to_string_lossy().replace(&*folder, ".")).collect();
    let unit = |file: &PathBuf| {
        let source = file.strip_prefix(&program.folder)?.into();
        Ok(Unit { project: program.name, root: program.folder.clone(), source, flags: flags.clone() })
    };
    program.library.iter().step_by(3).map(unit).collect()
}

/// Works on a copy, and returns the way of each build.
fn change_randomly(weir: &Weir, unit: &Unit, seed: u64) -> Result<Vec<String>> {
    let (weir, scratch) = (weir.with_empty_store()?, tempfile::tempdir()?);
    let root = scratch.path().join("project");
    copy_folder(&unit.root, &root)?;
    let mut unit = Unit { root, ..unit.clone() };
    unit.flags.splice(0..0, ["-O2".into(), format!("-I{SHADOWS}")]);
    unit.flags.extend(seed.is_multiple_of(2).then(|| "-g".into()));
    let (text, object) = (fs::read_to_string(unit.path())?, scratch.path().join("out.o"));
    outputs(&weir, &unit, &object)?;
    let (sites, headers) = (sites_of_unit(&unit, &text)?, unit.headers(&object)?);
    let mut project = Project { unit, text, sites, headers, undo: Vec::new(), rng: Rng::with_seed(seed) };

    let (mut changes, mut ways) = (Vec::new(), Vec::new());
    for serial in 0..CHANGES_PER_FILE {
        changes.push(project.change(serial)?);
        let with_store = outputs(&weir, &project.unit, &object)?;
        let way = if with_store.object.is_some() { weir.last_stats()?.way } else { None };
        ways.push(way.unwrap_or("failed".into()));
        let clean = outputs(&weir.with_empty_store()?, &project.unit, &object)?;
        ensure!(
            with_store == clean,
            "the outputs differ after {changes:?}, built as {ways:?}, with {:?}",
            project.unit.flags
        );
    }
    Ok(ways)
}

#[derive(PartialEq)]
struct Outputs {
    object: Option<Vec<u8>>,
    dependencies: Option<Vec<u8>>,
    messages: Vec<u8>,
}

fn outputs(weir: &Weir, unit: &Unit, object: &Path) -> Result<Outputs> {
    let is_c = unit.source.extension().is_some_and(|extension| extension == "c");
    let messages = unit.compile(weir.command(if is_c { "cc" } else { "c++" }), object).output()?.stderr;
    let dependencies = fs::read(object.with_extension("d")).ok();
    let object = fs::read(object).and_then(|bytes| fs::remove_file(object).map(|()| bytes)).ok();
    Ok(Outputs { object, dependencies, messages })
}

struct Project {
    unit: Unit,
    /// Of the source, before any change.
    text: String,
    sites: Vec<Site>,
    headers: Vec<PathBuf>,
    /// Each file that was written, with what it held before.
    undo: Vec<(PathBuf, Option<Vec<u8>>)>,
    rng: Rng,
}

impl Project {
    /// Makes one change, and says which.
    fn change(&mut self, serial: usize) -> Result<&'static str> {
        let (source, header) = (self.unit.path(), self.rng.choice(&self.headers).cloned());
        let header = header.unwrap_or(source.clone());
        let edited = match self.rng.choice(&self.sites) {
            Some(site) => site.edit(&self.text, serial, self.rng.bool()),
            None => format!("{}\nint edit_{serial};\n", self.text),
        };
        let extended = |file: &Path, line: String| anyhow::Ok(format!("{}\n{line}\n", fs::read_to_string(file)?));
        let (change, file, text) = match self.rng.u32(..20) {
            0..8 => ("function", source, edited),
            8 => ("comment", source, format!("// Edit {serial}.\n{edited}")),
            9 => ("include", source, format!("#include <limits.h>\n{edited}")),
            10 => ("warning", source, format!("{edited}\n#warning edit\n")),
            11 => ("error", source, format!("{edited}\nint broken = missing_{serial};\n")),
            12 | 13 => ("header", header.clone(), extended(&header, format!("extern int edit_{serial};"))?),
            14 => ("touch", header.clone(), fs::read_to_string(&header)?),
            15 => {
                let name =
                    *self.rng.choice(&["string.h", "stdlib.h", "sys/types.h", "assert.h"]).context("no names")?;
                ("shadow", self.unit.root.join(SHADOWS).join(name), format!("#include_next <{name}>\n"))
            }
            16 => return Ok(self.toggle_flag()),
            _ => return self.undo().map(|()| "undo"),
        };
        fs::create_dir_all(file.with_file_name(""))?;
        self.undo.push((file.clone(), fs::read(&file).ok()));
        fs::write(file, text)?;
        Ok(change)
    }

    fn toggle_flag(&mut self) -> &'static str {
        let (flag, flags) = (FLAGS[self.rng.usize(..FLAGS.len())], &mut self.unit.flags);
        match flags.iter().position(|other| other == flag) {
            Some(place) => _ = flags.remove(place),
            None => flags.push(flag.into()),
        }
        flag
    }

    fn undo(&mut self) -> Result<()> {
        match self.undo.pop() {
            Some((file, Some(bytes))) => Ok(fs::write(file, bytes)?),
            Some((file, None)) => Ok(fs::remove_file(file)?),
            None => Ok(()),
        }
    }
}
