//! Numbers each run of an optimizing pass on a function, so that a search can find the one that breaks a program.
//!
//! The numbers depend on names alone, so they agree between the files of a program and between builds.

use weir_db::{Db, Global, fingerprint};

use crate::pipeline::{PASSES, Pass, When};

/// The optimizing passes with their numbers for the function `name`, ascending.
pub fn steps(name: &str) -> impl Iterator<Item = (u64, &'static Pass)> + use<> {
    let first = fingerprint(&name) as u64 & !0xfff;
    (first..).zip(PASSES.iter().filter(|pass| pass.when == When::Optimizing))
}

/// Leaves out the passes whose number is not below the limit of the settings.
pub(super) fn limit(db: &dyn Db, f: Global, passes: &mut Vec<&'static Pass>) {
    let Some(limit) = db.unit().settings(db).bisect else { return };
    for (_, skipped) in steps(f.name(db)).filter(|step| step.0 >= limit) {
        passes.retain(|pass| pass.name != skipped.name);
    }
}
