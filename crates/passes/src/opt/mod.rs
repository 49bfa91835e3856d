//! Optimizations on generic ops.

mod summary;

pub use summary::summarize;
