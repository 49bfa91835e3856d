//! Numbers each run of an optimizing pass on a function, so that a search can find the one that breaks a program.
//!
//! The numbers depend on names alone, so they agree between the files of a program and between builds.

use weir_passes::pipeline::{PASSES, Pass, When};

use crate::{Db, Global, fingerprint};

/// The low bits of a number count the passes, and the others tell the function.
const PASS_BITS: u64 = 0xfff;

/// The optimizing passes with their numbers for the function `name`, ascending.
pub fn steps(name: &str) -> impl Iterator<Item = (u64, &'static Pass)> + use<> {
    let first = fingerprint(&name) as u64 & !PASS_BITS;
    (first..).zip(PASSES.iter().filter(|pass| pass.when != When::Always))
}

/// Leaves out the passes whose number is not below the limit of the settings.
pub(super) fn limit(db: &dyn Db, f: Global, passes: &mut Vec<&'static Pass>) {
    let Some(limit) = f.settings(db).bisect else { return };
    for (_, skipped) in steps(f.name(db)).filter(|step| step.0 >= limit) {
        passes.retain(|pass| pass.name != skipped.name);
    }
}
