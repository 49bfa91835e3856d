//! Optimizations on generic ops.
