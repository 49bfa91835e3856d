//! What tools can learn from the database: answers and SQL about modules, what builds compiled and changed, and the explorer.

#![warn(clippy::wildcard_imports)]

pub mod answers;
pub mod diff;
pub mod explain;
pub mod explorer;
mod inspector;
mod manifest;
pub mod sql;
mod suggest;

pub use self::inspector::Inspector;
