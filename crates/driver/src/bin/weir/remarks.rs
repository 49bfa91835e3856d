//! `-Rpass` and its kin: Weir's remarks, under the names that clang's users know the passes by.

use anyhow::{Context, Result};
use regex_lite::Regex;
use weir_driver::{
    Session,
    query::{Event, Remark},
};

use crate::frontend::Request;

const DONE: &str = "-Rpass=";
const MISSED: &str = "-Rpass-missed=";
/// Each remark has its reason, so this shows the same as `MISSED`.
const REASONS: &str = "-Rpass-analysis=";

pub const OPTIONS: &[&str] = &["-Rpass*"];

/// Prints the remarks that `request` asks for, of the functions that the object holds.
pub fn print(session: &Session, request: &Request) -> Result<()> {
    let mut filters = Vec::new();
    for option in [DONE, MISSED, REASONS] {
        let Some(pattern) = request.joined(option).next_back() else { continue };
        filters.push((option, Regex::new(pattern).with_context(|| format!("cannot read `{option}{pattern}`"))?));
    }
    if filters.is_empty() {
        return Ok(());
    }
    let dropped = rustc_hash::FxHashSet::from_iter(session.reachable(None)?.dropped);
    for function in session.functions().iter().filter(|name| !dropped.contains(*name)) {
        for Remark { event, reason, place } in session.remarks(function)?.remarks {
            let (pass, is_done) = origin(&event);
            let wants = |(option, filter): &&(&str, Regex)| (*option == DONE) == is_done && filter.is_match(pass);
            if let Some((option, _)) = filters.iter().find(wants) {
                let place = place.map_or_else(|| function.to_string(), |place| place.to_string());
                eprintln!("{place}: remark: {event}: {reason} [{option}{pass}]");
            }
        }
    }
    Ok(())
}

/// The pass that an event comes from, and whether it is a success.
fn origin(event: &Event) -> (&'static str, bool) {
    match event {
        Event::Inlined { .. } => ("inline", true),
        Event::NotInlined { .. } => ("inline", false),
        Event::Vectorized { .. } => ("loop-vectorize", true),
        Event::NotVectorized => ("loop-vectorize", false),
        Event::Check { .. } => ("prove", false),
        Event::OverBudget { .. } | Event::Spilled { .. } => ("regalloc", false),
    }
}
