//! What tools can learn from the database: answers about a module, why a build compiled what it did, and the explorer.

#![warn(clippy::wildcard_imports)]

pub mod answers;
pub mod explain;
mod explorer;
mod inspector;
mod suggest;

pub use self::inspector::Inspector;
