//! Facts about one function that passes compute when they need them.

pub mod alias;
pub use weir_ir::dominators;
<<<<<<< HEAD
pub mod known_bits;
pub mod liveness;
=======
pub mod groups;
>>>>>>> b98e8b5 (Add promotion of locals, inlining, dead code and CFG clean-up)
pub mod loops;
pub mod reachability;
pub mod conditions;
