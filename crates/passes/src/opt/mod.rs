//! Optimizations on generic ops.

mod carries;
mod cfg;
mod choices;
mod copies;
mod cse;
mod dead_code;
mod dead_stores;
mod duplicate;
mod gather;
mod halves;
mod inline;
mod lanewise;
mod locals;
mod loops;
mod melt;
mod merge_stores;
pub(crate) mod object_size;
mod prove;
mod range_tests;
mod reassociate;
pub mod rules;
mod selects;
mod square_roots;
pub(crate) mod ssa;
mod summary;
mod threading;
pub(crate) mod unwinding;

pub use self::{
    carries::narrow_carries,
    cfg::clean_cfg,
    choices::load_before_choosing,
    copies::forward_memory,
    cse::remove_redundancy,
    dead_code::remove_dead_code,
    dead_stores::remove_dead_stores,
    gather::gather_stores,
    halves::separate_halves,
    inline::inline_calls,
    locals::promote_locals,
    loops::{
        drop_loop_hints, hoist_invariants, reduce_strength, replace_loop_idioms, rotate_loops, unroll_loops,
        unroll_partly, unswitch_loops, vectorize_loops, widen_counters,
    },
    melt::{drop_last_marks, melt_layers},
    merge_stores::merge_stores,
    object_size::{bound_objects, measure_objects},
    prove::prove,
    range_tests::merge_range_tests,
    reassociate::reassociate,
    selects::form_selects,
    square_roots::inline_square_roots,
    summary::{summarize, verdict},
    threading::thread_jumps,
};
