//! The record of which queries ran.

use std::sync::{Mutex, MutexGuard, PoisonError};

use weir_ir::Name;

use crate::{Query, Unit};

/// The queries that did their work, rather than reuse a memoized or stored result.
#[derive(Default)]
pub struct Log(Mutex<Vec<(Unit, Query, Name)>>);

impl Log {
    pub fn record(&self, unit: Unit, query: Query, function: &Name) {
        lock(&self.0).push((unit, query, function.clone()));
    }

    /// Removes what ran for `unit`. The result is sorted by function and then by query.
    pub fn take(&self, unit: Unit) -> Vec<(Query, Name)> {
        let mut ran: Vec<_> =
            lock(&self.0).extract_if(.., |run| run.0 == unit).map(|(_, query, name)| (query, name)).collect();
        ran.sort_unstable_by(|a, b| (&a.1, a.0).cmp(&(&b.1, b.0)));
        ran
    }
}

/// Locks data that stays valid when a cancelled query unwinds.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
