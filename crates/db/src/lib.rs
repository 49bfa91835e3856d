//! Weir's salsa inputs, symbol interner and store. This crate knows nothing of passes or of any one CPU.

mod database;
mod inputs;
mod log;
mod store;

pub use self::{database::*, inputs::*, log::*, store::*};
