//! The clauses of a `LandingPad`. After the personality, each is two operands: a type or null, and a number.
//!
//! Call expansion gives each type a number `n` from 1. [`Kind::Catch`] then becomes `n`, and [`Kind::Allow`] becomes `-1 - n`.

use crate::{Function, SymbolId, Value};

/// What the number of a clause says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Catch = 1,
    Cleanup = 0,
    Stop = -1,
    Allow = -2,
}

impl Kind {
    /// It reads a number from before or after call expansion.
    pub fn of(number: i64) -> Self {
        match number {
            1.. => Self::Catch,
            0 => Self::Cleanup,
            -1 => Self::Stop,
            ..=-2 => Self::Allow,
        }
    }

    /// Its number before call expansion.
    pub fn number(self) -> i64 {
        self as i64
    }
}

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
    f.data_args(pad)[1..].as_chunks::<2>().0.iter().map(|&[ty, number]| match Kind::of(f[number].aux) {
        Kind::Catch => Clause::Catch(f[ty].reference.symbol()),
        Kind::Cleanup => Clause::Cleanup,
        Kind::Stop => Clause::Stop,
        Kind::Allow => Clause::Allow(f[ty].reference.symbol()),
    })
}
