//! Facts about one function that passes compute when they need them.

pub mod dominators;
pub mod loops;
