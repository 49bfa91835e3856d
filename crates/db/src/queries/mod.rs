//! The query graph.
//!
//! ```text
//! body, callees' summaries, inlined callees -> simplify -> summary
//! simplify -> rewrite -> lower -> schedule -> liveness -> regalloc -> codegen -> var_locs
//! references left by rewrite -> reachable
//! reachable, code, data -> object
//! ```
//!
//! A query about a function demands the summaries of its callees. Demand them bottom-up first, by the levels of
//! [`Graph`], or a deep call chain becomes a deep native stack. [`threads`](crate::threads) does that.

pub mod bisect;
mod call_graph;
mod facts;
mod needed;
mod object_file;
mod replay;
mod reuse;
mod stage;
mod stages;
pub mod stored;
mod work;

pub use weir_object::Compiled;

pub use self::{
    call_graph::{Graph, graph, links},
    facts::Aspect,
    needed::{follow, is_emitted, needs, reachable, users},
    object_file::{ObjectFile, object},
    replay::{Inlining, after_pass, compile_time, each_pass, inlining, last_pass, notes, pass_names, placed_code},
    reuse::{
        Change, Variants, changed_fact, check_optimized, machine_code, pending_work, store_key, summary, variants,
    },
    stages::{Query, after_phase, allocated},
};

/// Users' log filters select queries and passes together by this name.
const LOG_TARGET: &str = "weir_passes";
