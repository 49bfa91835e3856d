//! Optimizations on generic ops.

pub mod rules;
mod summary;

pub use summary::summarize;
