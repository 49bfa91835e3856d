//! A link with `-flto`.
//!
//! The objects are [complete](crate::fat_objects), so the linker first links them as they are. That `trial` shows which
//! it takes and what it exports. Those with bitcode are then compiled as one program, and the results take their place.

mod inputs;
mod trial;
mod words;

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};
use rustc_hash::FxHashSet;
use weir_driver::{Config, Scratch, program::Program};

use self::{inputs::Inputs, trial::Trial, words::Words};
use crate::{compiler::Compiler, linked::Linked, provenance::Provenance, store, toolchain};

/// The objects in `scratch` are gone after the link.
pub fn link(arguments: &[OsString], executable: &Path, scratch: &Scratch) -> Result<()> {
    let words = Words::new(arguments)?;
    let plainly = || super::link_plainly(arguments, executable);
    // The output of `-r` is not yet a program. If the trial fails, the real link says why.
    let Some(trial) = (!words.is_partial()).then(|| Trial::run(arguments, scratch)).transpose()?.flatten() else {
        return plainly();
    };
    let inputs = Inputs::read(&trial, &words)?;
    if inputs.chosen.is_empty() {
        return plainly();
    }
    let members = inputs.chosen.iter().map(|chosen| chosen.member.clone()).collect();
    let program = Program { members, relocation: trial.relocation(words.is_shared()), references: inputs.references() };
    let is_fleeting = |&member: &usize| program.members[member].file.starts_with(scratch.path());
    let fleeting: Vec<usize> = (0..program.members.len()).filter(is_fleeting).collect();
    let mut compiler = Compiler::new(Config { store: store::folder(), ..Config::default() }, None, None)?;
    let (linked, objects) =
        Linked::build(&mut compiler, executable, program, &|name| inputs.interest(name), &fleeting, scratch)?;
    let arguments = words.with_objects(&inputs, objects, scratch)?;
    toolchain::link_checking(toolchain::clang()?, &arguments, executable, |output| check_replaced(output, &inputs))?;
    Provenance::Whole(linked).remember(executable);
    Ok(())
}

/// An object beside its replacement would give the program two copies of its variables.
fn check_replaced(output: &Path, inputs: &Inputs) -> Result<()> {
    let marks = FxHashSet::from_iter(trial::marks_in(output).unwrap_or_default());
    let Some(again) = inputs.chosen.iter().find(|it| marks.contains(&it.mark)) else { return Ok(()) };
    bail!(
        "cannot honour `-flto`: the linker takes {} in a way that Weir cannot redirect; link with `-fno-lto`",
        again.member.name
    )
}
