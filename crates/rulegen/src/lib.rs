//! Compiles Weir's op tables and rewrite rules to Rust.
