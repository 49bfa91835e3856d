//! The query graph.
//!
//! ```text
//! body, callees' summaries, inlined callees -> simplify -> summary
//! simplify -> rewrite -> lower -> schedule -> liveness -> regalloc -> codegen -> var_locs
//! references left by rewrite -> reachable
//! ```
//!
//! A query about a function demands the summaries of its callees. Demand them bottom-up first, by the levels of
//! [`Graph`], or a deep call chain becomes a deep native stack.

pub mod bisect;
mod call_graph;
mod facts;
mod kept;
mod needed;
mod replay;
mod reuse;
mod runner;
mod stages;

pub use self::{
    call_graph::{Graph, graph, links},
    facts::Aspect,
    needed::{is_emitted, needs, reachable},
    replay::{Inlining, each_pass, inlining, placed_code},
    reuse::{Change, Compiled, Variants, changed_fact, machine_code, pending_work, store_key, summary, variants},
    stages::{
        Staged, after_pass, after_phase, allocated, codegen, liveness, lower, pass_names, regalloc, rewrite, schedule,
        simplify, var_locs,
    },
};
