//! Weir's analyses, optimizations and register allocator, each a plain function.

#![warn(clippy::wildcard_imports)]

pub mod analysis;
pub mod codegen;
pub mod debug;
pub mod instrument;
pub mod legalize;
pub mod opt;
pub mod pipeline;
pub mod runner;
