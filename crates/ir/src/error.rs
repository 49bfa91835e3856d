//! The one error type of readers and passes.

use std::fmt;

/// Why something could not be compiled. The caller that knows the file and the function adds their names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// Valid input that Weir cannot compile.
    pub fn unsupported(construct: impl fmt::Display) -> Self {
        Self(format!("{construct} is not supported"))
    }

    /// Prefixes the place where the error arose.
    pub fn within(self, place: impl fmt::Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
