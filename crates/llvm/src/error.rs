//! The two ways in which reading fails.

use std::fmt;

pub type Result<T> = std::result::Result<T, Fault>;

/// Boxed, so that results stay small on the paths that read every record.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Fault(Box<Cause>);

#[derive(Clone, Debug, PartialEq, Hash)]
enum Cause {
    Corrupt(&'static str),
    Unsupported(String),
}

#[cold]
pub fn corrupt(what: &'static str) -> Fault {
    Fault(Box::new(Cause::Corrupt(what)))
}

#[cold]
pub fn unsupported(construct: impl Into<String>) -> Fault {
    Fault(Box::new(Cause::Unsupported(construct.into())))
}

impl Fault {
    /// Says which symbol has the construct.
    pub fn of(self, symbol: &str) -> Self {
        match *self.0 {
            Cause::Unsupported(construct) => unsupported(format!("{construct} of `{symbol}`")),
            Cause::Corrupt(what) => corrupt(what),
        }
    }

    pub fn is_corruption(&self) -> bool {
        matches!(*self.0, Cause::Corrupt(_))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Cause::Corrupt(what) => write!(f, "the bitcode is damaged: {what}"),
            Cause::Unsupported(construct) => write!(f, "{construct} is not supported"),
        }
    }
}

impl From<Fault> for weir_ir::Error {
    fn from(fault: Fault) -> Self {
        match &*fault.0 {
            Cause::Unsupported(construct) => Self::unsupported(construct),
            Cause::Corrupt(_) => Self::new(fault.to_string()),
        }
    }
}
