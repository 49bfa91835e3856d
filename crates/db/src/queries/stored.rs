//! What the store still has of an earlier build, read without the module that it was made from.

use serde::de::DeserializeOwned;
use weir_ir::SymbolRef;
use weir_object::Compiled;

use super::facts::{Answer, Aspect};
use super::reuse::{Kind, Trace};
use crate::{Store, decode};

/// The code in an entry.
pub fn code(store: &Store, key: u128, variant: u64) -> Option<Compiled> {
    read::<(Kind, Trace, Compiled)>(store, key, variant).map(|(_, _, compiled)| compiled)
}

pub(super) fn trace(store: &Store, key: u128, variant: u64) -> Option<Trace> {
    read::<(Kind, Trace)>(store, key, variant).map(|(_, trace)| trace)
}

fn read<T: DeserializeOwned>(store: &Store, key: u128, variant: u64) -> Option<T> {
    let entries = store.entries(key);
    Some(decode(entries.iter().find(|entry| entry.variant() == variant)?.payload())?.0)
}

/// A fact that two builds of one body were told differently.
pub struct Difference {
    pub symbol: SymbolRef,
    pub aspect: Aspect,
    /// If both inlined the symbol, and from different bodies: the variants of its two summaries.
    pub inlined: Option<[u64; 2]>,
}

/// The first fact that differs between two entries of `key`.
pub fn first_difference(store: &Store, key: u128, [old, new]: [u64; 2]) -> Option<Difference> {
    let (old, new) = (trace(store, key, old)?, trace(store, key, new)?);
    // The questions are the same until an answer differs.
    let (question, _) = old.iter().zip(&new).find(|(old, new)| old != new)?.0;
    let body_in = |trace: &Trace| {
        trace.iter().find_map(|fact| match fact {
            (asked, Answer::Body(identity)) if asked.symbol == question.symbol => Some(*identity as u64),
            _ => None,
        })
    };
    let inlined = body_in(&old).zip(body_in(&new)).filter(|(old, new)| old != new).map(Into::into);
    Some(Difference { symbol: question.symbol.clone(), aspect: question.aspect, inlined })
}
