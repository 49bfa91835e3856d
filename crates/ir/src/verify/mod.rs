//! The verifier. It first checks what each block and value must be by itself, then what holds along paths.
//! Blocks that the entry does not reach are ignored.

/// Returns a [`Fault`] at a value unless the condition holds.
macro_rules! require {
    ($condition:expr, $value:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::verify::Fault { value: $value, message: format!($($message)*) });
        }
    };
}

mod flow;
mod structure;
mod types;
mod values;
mod vectors;

pub(crate) use self::{flow::check_flow, structure::check_structure};
use crate::{Error, Function, Result, Value};

/// Checks that `f` is well formed for its stage. The error shows the value at fault.
pub fn verify(f: &Function) -> Result<()> {
    check_structure(f).and_then(|()| check_flow(f)).map_err(|Fault { value, message }| match value.some() {
        Some(value) => Error::new(format!("{message}, in `{}` of {}", f.display_value(value), f[value].block())),
        None => Error::new(message),
    })
}

/// Checks the types and fields of one generic value, which need not be in a block.
pub fn verify_value(f: &Function, value: Value) -> Result<()> {
    values::check_value(f, value, true).map_err(|fault| Error::new(fault.message))
}

pub(crate) struct Fault {
    /// `Value::NONE` for a fault of the whole function.
    pub value: Value,
    pub message: String,
}

type Check = Result<(), Fault>;
