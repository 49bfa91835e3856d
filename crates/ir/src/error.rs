//! The one error type of readers and passes.

use std::fmt;

use crate::Pos;

/// Why something could not be compiled. The caller that knows the file and the function adds their names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    is_refusal: bool,
    pos: Option<Pos>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_refusal: false, pos: None }
    }

    /// Valid input that Weir cannot compile.
    pub fn unsupported(construct: impl fmt::Display) -> Self {
        Self { is_refusal: true, ..Self::new(format!("{construct} is not supported")) }
    }

    /// Whether it was made by [`unsupported`](Self::unsupported).
    pub fn is_refusal(&self) -> bool {
        self.is_refusal
    }

    /// Says which position of the function's own body is to blame.
    pub fn at(self, pos: Pos) -> Self {
        Self { pos: pos.some(), ..self }
    }

    pub fn pos(&self) -> Option<Pos> {
        self.pos
    }

    /// Adds the place where the error arose. A refusal keeps its cause first.
    pub fn within(self, place: impl fmt::Display) -> Self {
        let message =
            if self.is_refusal { format!("{}, {place}", self.message) } else { format!("{place}: {}", self.message) };
        Self { message, ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
