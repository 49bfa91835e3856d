//! Facts about one function that passes compute when they need them.

pub mod alias;
pub use weir_ir::dominators;
pub mod checks;
pub mod conditions;
pub mod dataflow;
pub mod frequency;
pub mod groups;
pub mod intervals;
pub mod known_bits;
pub mod linear;
pub mod liveness;
pub mod loops;
pub mod range;
pub mod reachability;
