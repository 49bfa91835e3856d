//! Facts about one function that passes compute when they need them.

pub mod alias;
pub mod dominators;
pub mod loops;
pub mod reachability;
