//! The one error type of readers and passes.

use std::fmt;

/// Why something could not be compiled. The caller that knows the file and the function adds their names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    is_refusal: bool,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_refusal: false }
    }

    /// Valid input that Weir cannot compile.
    pub fn unsupported(construct: impl fmt::Display) -> Self {
        Self { message: format!("{construct} is not supported"), is_refusal: true }
    }

    /// Whether it was made by [`unsupported`](Self::unsupported).
    pub fn is_refusal(&self) -> bool {
        self.is_refusal
    }

    /// Prefixes the place where the error arose.
    pub fn within(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
