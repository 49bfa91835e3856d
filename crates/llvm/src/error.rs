//! The two ways in which reading fails.

use std::fmt;

use weir_ir::Pos;

pub type Result<T> = std::result::Result<T, Fault>;

/// Boxed, so that results stay small on the paths that read every record.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Fault(Box<Cause>);

#[derive(Clone, Debug, PartialEq, Hash)]
enum Cause {
    Corrupt(&'static str),
    /// With the instruction, once that is known.
    Unsupported(String, Option<Pos>),
}

#[cold]
pub fn corrupt(what: &'static str) -> Fault {
    Fault(Box::new(Cause::Corrupt(what)))
}

#[cold]
pub fn unsupported(construct: impl Into<String>) -> Fault {
    Fault(Box::new(Cause::Unsupported(construct.into(), None)))
}

impl Fault {
    /// Says which symbol has the construct.
    pub fn of(self, symbol: &str) -> Self {
        match *self.0 {
            Cause::Unsupported(construct, _) => unsupported(format!("{construct} of `{symbol}`")),
            Cause::Corrupt(what) => corrupt(what),
        }
    }

    #[cold]
    pub fn at(mut self, instruction: Pos) -> Self {
        if let Cause::Unsupported(_, pos) = &mut *self.0 {
            *pos = Some(instruction);
        }
        self
    }

    pub fn is_corruption(&self) -> bool {
        matches!(*self.0, Cause::Corrupt(_))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Cause::Corrupt(what) => write!(f, "the bitcode is damaged: {what}"),
            Cause::Unsupported(construct, _) => write!(f, "{construct} is not supported"),
        }
    }
}

impl From<Fault> for weir_ir::Error {
    fn from(fault: Fault) -> Self {
        match &*fault.0 {
            Cause::Unsupported(construct, pos) => {
                pos.iter().fold(Self::unsupported(construct), |error, &pos| error.at(pos))
            }
            Cause::Corrupt(_) => Self::new(fault.to_string()),
        }
    }
}
