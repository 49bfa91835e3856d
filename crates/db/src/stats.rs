//! How much of a build was work, and how much reuse.

use serde::{Deserialize, Serialize};
use weir_ir::Name;

use crate::{Db, Query, Unit, queries};

/// Counts of functions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stats {
    /// Those that the module defines.
    pub functions: usize,
    /// Those on which any pass ran.
    pub optimized: usize,
    /// Those whose machine code was generated.
    pub compiled: usize,
    /// Those in the object whose machine code was already known.
    pub reused: usize,
}

impl Stats {
    /// `ran` is the log of the build of `unit`.
    pub fn new(db: &dyn Db, unit: Unit, ran: &[(Query, Name)]) -> Self {
        let count_with = |is_counted: fn(Query) -> bool| {
            let by_function = ran.chunk_by(|(_, a), (_, b)| a == b);
            by_function.filter(|runs| runs.iter().any(|&(query, _)| is_counted(query))).count()
        };
        let compiled = count_with(|query| query == Query::Codegen);
        let emitted = queries::reachable(db, unit).iter().filter(|global| global.is_function(db)).count();
        Self {
            functions: unit.functions(db).count(),
            optimized: count_with(|query| query != Query::Summary),
            compiled,
            reused: emitted.saturating_sub(compiled),
        }
    }
}
