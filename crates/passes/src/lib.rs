//! Weir's analyses, optimizations, register allocator and query graph.
