//! The clauses of a `LandingPad`. After the personality, each is two operands: a type or null, and a number.
//!
//! Call expansion gives each type a number `n` from 1. [`CATCH`] then becomes `n`, and [`ALLOW`] becomes `-1 - n`.

use crate::*;

pub const CATCH: i64 = 1;
pub const CLEANUP: i64 = 0;
pub const STOP: i64 = -1;
pub const ALLOW: i64 = -2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clause {
    /// Without a type, it catches everything.
    Catch(Option<SymbolId>),
    Cleanup,
    /// Lets a type pass the next `Stop`.
    Allow(Option<SymbolId>),
    /// Stops every exception that is not allowed since the last `Stop`.
    Stop,
}

/// In the order in which they are tried.
pub fn of(f: &Function, pad: Value) -> impl Iterator<Item = Clause> {
    f.data_args(pad)[1..].as_chunks::<2>().0.iter().map(|&[ty, number]| match f[number].aux {
        CATCH.. => Clause::Catch(f[ty].reference.symbol()),
        CLEANUP => Clause::Cleanup,
        STOP => Clause::Stop,
        ..=ALLOW => Clause::Allow(f[ty].reference.symbol()),
    })
}
