//! The table of passes. The passes of a phase run over one working copy.

use weir_ir::{Facts, Function, Result, Stage};

use crate::opt;

pub struct Pass {
    /// Unique in the table.
    pub name: &'static str,
    pub phase: Phase,
    pub when: When,
    pub run: fn(&mut Function, &dyn Facts) -> Result<()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Simplify,
    Rewrite,
    Lower,
    Schedule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Always,
    Optimizing,
    /// The same, unless the function has watched slots. The pass moves or merges writes, or takes the frame away.
    Unwatched,
}

const fn pass(name: &'static str, phase: Phase, when: When, run: fn(&mut Function, &dyn Facts) -> Result<()>) -> Pass {
    Pass { name, phase, when, run }
}

use {Phase::*, When::*};

#[rustfmt::skip]
pub static PASSES: &[Pass] = &[
    // Simplify: what callers inline.
    pass("checks", Simplify, Always, crate::legalize::expand_checks),
    pass("decompose", Simplify, Always, crate::legalize::decompose),
    pass("limbs", Simplify, Always, crate::legalize::cut_into_limbs),
    pass("pointer-pairs", Simplify, Always, crate::instrument::check_pairs),
    pass("early-locals", Simplify, Optimizing, opt::promote_locals),
    pass("early-sizes", Simplify, Optimizing, opt::measure_objects),
    pass("inline", Simplify, Always, opt::inline_calls),
    pass("early-rules", Simplify, Optimizing, opt::rules::rewrite),
    pass("locals", Simplify, Optimizing, opt::promote_locals),
    pass("early-cfg", Simplify, Optimizing, opt::clean_cfg),
    pass("early-choices", Simplify, Optimizing, opt::load_before_choosing),
    pass("melt", Simplify, Optimizing, opt::melt_layers),
    pass("copies", Simplify, Optimizing, opt::forward_memory),
    pass("early-dead-code", Simplify, Optimizing, opt::remove_dead_code),

    // Rewrite: the optimizations that pay only once inlining is over.
    pass("marks", Rewrite, Always, opt::drop_last_marks),
    pass("halves", Rewrite, Optimizing, opt::separate_halves),
    pass("square-roots", Rewrite, Optimizing, opt::inline_square_roots),
    pass("early-cse", Rewrite, Optimizing, opt::remove_redundancy),
    pass("rules", Rewrite, Optimizing, opt::rules::rewrite),
    pass("bounds", Rewrite, Always, crate::instrument::check_bounds),
    pass("sizes", Rewrite, Optimizing, opt::bound_objects),
    pass("answer", Rewrite, Always, opt::rules::answer_queries),
    pass("cfg", Rewrite, Optimizing, opt::clean_cfg),
    pass("prove", Rewrite, Optimizing, opt::prove),
    pass("thread", Rewrite, Optimizing, opt::thread_jumps),
    pass("ranges", Rewrite, Optimizing, opt::merge_range_tests),
    pass("selects", Rewrite, Optimizing, opt::form_selects),
    pass("rotate", Rewrite, Optimizing, opt::rotate_loops),
    pass("unroll", Rewrite, Optimizing, opt::unroll_loops),
    pass("choices", Rewrite, Optimizing, opt::load_before_choosing),
    pass("carries", Rewrite, Optimizing, opt::narrow_carries),
    pass("hoist", Rewrite, Optimizing, opt::hoist_invariants),
    pass("unswitch", Rewrite, Optimizing, opt::unswitch_loops),
    pass("counters", Rewrite, Optimizing, opt::widen_counters),
    pass("idioms", Rewrite, Unwatched, opt::replace_loop_idioms),
    pass("vectorize", Rewrite, Unwatched, opt::vectorize_loops),
    pass("unroll-partly", Rewrite, Optimizing, opt::unroll_partly),
    pass("hints", Rewrite, Always, opt::drop_loop_hints),
    pass("strength", Rewrite, Optimizing, opt::reduce_strength),
    pass("cse", Rewrite, Optimizing, opt::remove_redundancy),
    pass("dead-stores", Rewrite, Optimizing, opt::remove_dead_stores),
    pass("merge-stores", Rewrite, Unwatched, opt::merge_stores),
    pass("late-rules", Rewrite, Optimizing, opt::rules::rewrite),
    pass("gather", Rewrite, Unwatched, opt::gather_stores),
    pass("reassociate", Rewrite, Optimizing, opt::reassociate),
    pass("dead-code", Rewrite, Optimizing, opt::remove_dead_code),
    pass("late-cfg", Rewrite, Optimizing, opt::clean_cfg),
    pass("fuzzer-probes", Rewrite, Always, crate::instrument::guide_fuzzer),
    pass("address-checks", Rewrite, Always, crate::instrument::check_addresses),
    pass("race-probes", Rewrite, Always, crate::instrument::watch_threads),
    pass("profiler-calls", Rewrite, Always, crate::instrument::call_profiler),
    pass("barriers", Rewrite, Always, crate::legalize::add_write_barriers),

    // Lower: from generic ops to the target's.
    pass("long-lives", Lower, Always, crate::codegen::long_lives::run),
    pass("stack-guard", Lower, Always, crate::legalize::guard_stack),
    pass("assembly", Lower, Always, crate::legalize::expand_assembly),
    pass("atomics", Lower, Always, crate::legalize::access_as_integers),
    pass("vectors", Lower, Always, crate::legalize::legalize_vectors),
    pass("soft-floats", Lower, Always, crate::legalize::soften_floats),
    pass("switch-values", Lower, Optimizing, crate::legalize::compute_switch_values),
    pass("switches", Lower, Always, crate::legalize::lower_switches),
    pass("widen", Lower, Always, crate::legalize::widen_integers),
    pass("align", Lower, Always, crate::legalize::align_accesses),
    pass("split", Lower, Always, crate::legalize::split_integers),
    pass("expand-ops", Lower, Always, crate::legalize::expand_ops),
    pass("tail-calls", Lower, Unwatched, crate::legalize::make_tail_calls),
    pass("expand-calls", Lower, Always, crate::legalize::expand_calls),
    pass("roots", Lower, Always, crate::legalize::save_roots),
    pass("shrink-wrap", Lower, Optimizing, crate::codegen::shrink_wrap::run),
    pass("critical-edges", Lower, Always, crate::codegen::critical_edges::run),
    pass("predict", Lower, Always, crate::codegen::predict::run),
    pass("equalities", Lower, Optimizing, crate::debug::equalities::note),
    pass("select", Lower, Always, select_instructions),

    // Schedule: the final order of values.
    pass("schedule", Schedule, Optimizing, crate::codegen::schedule::run),
    pass("keep-leaves", Schedule, Optimizing, crate::codegen::keep_leaves::run),
    pass("arrange", Schedule, Unwatched, arrange),
    pass("flags", Schedule, Always, crate::codegen::flags::run),
];

/// (earlier, later, why). A test checks the table against these.
pub static ORDER: &[(&str, &str, &str)] = &[
    ("checks", "decompose", "no other pass knows the ops of checks"),
    ("decompose", "early-locals", "locals are promoted as scalars"),
    ("decompose", "limbs", "the scalars of an aggregate may be very wide"),
    ("limbs", "early-locals", "the optimizer computes with at most 128 bits"),
    ("early-locals", "inline", "constant arguments and known callees show only once locals are values"),
    ("inline", "locals", "a local whose address went to an inlined callee no longer escapes"),
    ("early-rules", "locals", "a test of a local's address against null would keep it in memory"),
    ("early-cfg", "early-choices", "a load must be in the block of the phi that gives its address"),
    ("rotate", "choices", "the same, in a loop"),
    ("unroll", "choices", "it leaves each loop a preheader, where the first load can go"),
    ("melt", "copies", "a copy is followed only up to the nearest join"),
    ("early-cfg", "melt", "a phi must be in the block of the branch that it decides"),
    ("early-cse", "rules", "rules need equal operands to be one value, and remove the branches that were decided"),
    ("early-sizes", "inline", "an allocator says how large its result is only while it is called"),
    ("rules", "sizes", "folding may make an object known"),
    ("sizes", "answer", "it says that any size still asked for is unknown"),
    ("early-cse", "prove", "a length that is loaded twice must be one value"),
    ("prove", "rotate", "a loop without checks is often one block, which the loop passes want"),
    ("cfg", "thread", "a phi must be in the block of the branch that it decides"),
    ("thread", "selects", "a phi of constants that decides a branch is better gone than selected"),
    ("cfg", "ranges", "two tests must leave for the same block, not for empty ones before it"),
    ("square-roots", "hoist", "a root of an invariant can leave its loop, and the call cannot"),
    ("halves", "rules", "rules remove the packing that is left without users"),
    ("cfg", "selects", "an arm must be one block"),
    ("rotate", "carries", "rotation would make a wide phi of the extension"),
    ("carries", "reassociate", "a carry is known by its narrow phi"),
    ("hoist", "unswitch", "a condition must be outside the loop"),
    ("hoist", "counters", "an index widens only if its other terms are outside the loop"),
    ("counters", "idioms", "a stride is known only for a pointer-wide counter"),
    ("idioms", "vectorize", "the library fills and copies faster still"),
    ("unroll-partly", "hints", "it is the last to read them"),
    ("vectorize", "strength", "the vector loop's addresses gain too"),
    ("rotate", "unroll", "iterations are counted at the latch"),
    ("rotate", "hoist", "a load may move only to a preheader that runs when the body does"),
    ("hoist", "idioms", "an array's address and a loop's bound must be outside the loop"),
    ("hoist", "cse", "a load that is copied before a loop lets a phi carry its cell"),
    ("cse", "dead-stores", "a store may be dead once its loads are gone"),
    ("cse", "merge-stores", "a wide store hides its parts from later loads"),
    ("late-rules", "reassociate", "rules need the promises of sums, and must not see the old chain as a user"),
    ("late-rules", "gather", "rules know more of scalars than of vectors"),
    ("gather", "dead-code", "it leaves the scalars behind"),
    ("reassociate", "dead-code", "it leaves the old chain behind"),
    ("cse", "late-rules", "rules remove the branches that were decided"),
    ("dead-code", "late-cfg", "dead phis keep blocks from being empty"),
    ("pointer-pairs", "early-rules", "rules would fold a pair away, or make one that the source lacks"),
    ("rules", "bounds", "folding may make an object known"),
    ("late-cfg", "fuzzer-probes", "probes would hold up the optimizer, and what it removes needs none"),
    ("fuzzer-probes", "address-checks", "the branches of a check are none of the program's"),
    ("race-probes", "profiler-calls", "the profiler's call comes first in a function"),
    ("decompose", "widen", "the scalars of an aggregate may be odd or wide"),
    ("cse", "long-lives", "it would make the loads values again"),
    ("long-lives", "widen", "it loads and stores values of any type"),
    ("stack-guard", "tail-calls", "the check comes after the last call"),
    ("atomics", "vectors", "a vector that is divided is accessed in several steps"),
    ("soft-floats", "widen", "the bits of a float may be an odd or wide integer"),
    ("vectors", "widen", "lanes may be odd or wide integers"),
    ("switch-values", "switches", "it needs the cases in one place"),
    ("switches", "widen", "a switch on an odd or wide integer becomes comparisons of such integers"),
    ("assembly", "widen", "operands are converted with ops on odd and wide integers"),
    ("widen", "align", "an odd integer is accessed in pieces"),
    ("align", "split", "the pieces of a float are joined in a wide integer"),
    ("widen", "split", "only a power of two can be halved"),
    ("split", "expand-ops", "the target may lack ops that halving makes"),
    ("split", "tail-calls", "only legal types show whether arguments go on the stack"),
    ("expand-ops", "expand-calls", "some ops become library calls"),
    ("tail-calls", "expand-calls", "expansion hides how arguments and results are passed"),
    ("expand-calls", "select", "the target lowers the loads, stores and extensions around calls"),
    ("dead-stores", "barriers", "a store that is gone needs no barrier"),
    ("expand-calls", "roots", "no call may be added, and nothing may come between a stack map and its call"),
    ("roots", "shrink-wrap", "roots need the frame"),
    ("expand-calls", "shrink-wrap", "stack arguments need the frame"),
    ("shrink-wrap", "critical-edges", "copying a return changes which blocks are joins"),
    ("critical-edges", "predict", "an edge has a frequency only through a block of its own"),
    ("critical-edges", "equalities", "what a branch shows holds only in a block that no other edge enters"),
    ("equalities", "select", "they are read from generic ops"),
    ("predict", "select", "the estimates read generic comparisons"),
    ("schedule", "keep-leaves", "a use that leaves its loop no longer counts"),
    ("schedule", "arrange", "a value that moves may land between two that belong together"),
    ("schedule", "flags", "a value that moves may land between a comparison and its user"),
];

fn select_instructions(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    f.target.check_attributes(&f.attributes)?;
    crate::legalize::check_float_registers(f)?;
    f.stage = Stage::Lowered;
    let widths = crate::debug::widths::OperandWidths::note(f);
    f.target.isa.lower(f, facts)?;
    widths.restore(f);
    Ok(())
}

fn arrange(f: &mut Function, _: &dyn Facts) -> Result<()> {
    f.target.isa.arrange(f);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{ORDER, PASSES};

    #[test]
    fn the_table_keeps_its_constraints() {
        let place = |name| PASSES.iter().position(|pass| pass.name == name).unwrap_or_else(|| panic!("no `{name}`"));
        assert!(PASSES.is_sorted_by_key(|pass| pass.phase));
        for (index, pass) in PASSES.iter().enumerate() {
            assert_eq!(place(pass.name), index, "two passes are named `{}`", pass.name);
        }
        for &(earlier, later, why) in ORDER {
            assert!(place(earlier) < place(later), "`{earlier}` must precede `{later}`: {why}");
        }
    }
}
