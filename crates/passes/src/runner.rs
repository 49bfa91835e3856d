//! Runs passes. Spans, verification and the wording of errors live here, so that a pass is only its algorithm.

use std::{
    hash::{Hash, Hasher},
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};

use rustc_hash::FxHasher;
use weir_ir::{Error, Facts, Function, Result, Stage};

use crate::pipeline::{PASSES, Pass, Phase, When};

/// The `tracing` target that is told whether each pass changed its function.
const CHANGE_EVENTS: &str = "weir_changes";

/// The passes of `phase` that apply to `f`, up to and including the one named `last`.
pub fn passes(phase: Phase, f: &Function, facts: &dyn Facts, last: Option<&str>) -> Vec<&'static Pass> {
    let is_behind = match f.stage {
        Stage::Generic => false,
        Stage::Lowered => phase < Phase::Schedule,
        Stage::Allocated => true,
    };
    let end = PASSES.iter().position(|pass| Some(pass.name) == last).map_or(PASSES.len(), |index| index + 1);
    let optimize = facts.options().optimize;
    let is_watched = f.has_watched_slots();
    let is_wanted = |when| match when {
        When::Always => true,
        When::Optimizing => optimize,
        When::Unwatched => optimize && !is_watched,
    };
    let applies = |pass: &&Pass| !is_behind && pass.phase == phase && is_wanted(pass.when);
    PASSES[..end].iter().filter(applies).collect()
}

/// Runs passes of one phase over `f`. `after_each` gets the name of a pass and what that made.
pub fn run(
    passes: &[&Pass],
    mut f: Function,
    facts: &dyn Facts,
    mut after_each: impl FnMut(&'static str, &mut Function) -> Result<()>,
) -> Result<Function> {
    for pass in passes {
        // Asking `enabled!` instead would make layers with filters of their own lose the next span.
        let is_traced = !tracing::trace_span!(target: CHANGE_EVENTS, "outline").is_disabled();
        let before = is_traced.then(|| outline(&f));
        step(pass.name, || (pass.run)(&mut f, facts))?;
        if let Some(before) = before {
            tracing::trace!(target: CHANGE_EVENTS, pass = pass.name, changed = outline(&f) != before);
        }
        after_each(pass.name, &mut f)?;
    }
    step("compact", || Ok(f.into_compacted()))
}

/// A hash that changes when a value is added, removed, moved or rewritten.
fn outline(f: &Function) -> u64 {
    let mut hasher = FxHasher::default();
    f.placed_values().for_each(|value| (value, f[value].op, f[value].block(), f.args(value)).hash(&mut hasher));
    hasher.finish()
}

/// Checks what the step `name` made.
pub fn verify(name: &str, f: &Function) -> Result<()> {
    step("verify", || weir_ir::verify(f)).map_err(|error| error.within(format_args!("invalid IR after `{name}`")))
}

/// Does one piece of work inside a span. A panic becomes an error, so that its report names the function.
pub fn step<T>(name: &'static str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let _span = tracing::debug_span!("pass", %name).entered();
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        match message {
            Some(message) => Err(Error::new(format!("internal error in `{name}`: {message}"))),
            // This is how the caller cancels work.
            None => resume_unwind(panic),
        }
    })
}
