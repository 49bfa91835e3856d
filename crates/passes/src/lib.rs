//! Weir's analyses, optimizations, register allocator and query graph.

pub mod analysis;
pub mod codegen;
pub mod debug;
pub mod legalize;
pub mod opt;
pub mod pipeline;
pub mod queries;
