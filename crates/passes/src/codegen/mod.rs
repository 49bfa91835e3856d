//! From lowered ops to machine code.

pub mod critical_edges;
pub mod emit;
pub mod flags;
pub(crate) mod frame;
mod handlers;
pub mod keep_leaves;
mod layout;
pub mod long_lives;
pub mod predict;
pub(crate) mod ranges;
pub mod regalloc;
mod relax;
pub mod schedule;
pub mod shrink_wrap;
mod stack_maps;
mod statements;
