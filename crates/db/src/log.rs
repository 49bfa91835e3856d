//! The record of which queries ran.

use std::sync::{Mutex, MutexGuard, PoisonError};

use weir_ir::Name;

/// A query that works on one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Query {
    Simplify,
    Summary,
    Rewrite,
    Lower,
    Schedule,
    Liveness,
    Regalloc,
    Codegen,
    VarLocs,
}

/// The queries that did their work, rather than reuse a memoized or stored result.
#[derive(Default)]
pub struct Log(Mutex<Vec<(Query, Name)>>);

impl Log {
    pub fn record(&self, query: Query, function: &Name) {
        lock(&self.0).push((query, function.clone()));
    }

    /// Empties the log. The result is sorted by function and then by query.
    pub fn take(&self) -> Vec<(Query, Name)> {
        let mut ran = std::mem::take(&mut *lock(&self.0));
        ran.sort_unstable_by(|a, b| (&a.1, a.0).cmp(&(&b.1, b.0)));
        ran
    }
}

/// Locks data that stays valid when a cancelled query unwinds.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
