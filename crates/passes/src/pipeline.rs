//! The table of passes. Each phase is one tracked query, which runs its passes over one working copy.

use weir_ir::{Facts, Function, Result, Stage};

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
}

const fn pass(name: &'static str, phase: Phase, when: When, run: fn(&mut Function, &dyn Facts) -> Result<()>) -> Pass {
    Pass { name, phase, when, run }
}

use {Phase::*, When::*};

#[rustfmt::skip]
pub static PASSES: &[Pass] = &[
    // Simplify: what callers inline.
    pass("decompose", Simplify, Always, crate::legalize::decompose),

    // Rewrite: the optimizations that pay only once inlining is over.

    // Lower: from generic ops to the target's.
    pass("check-floats", Lower, Always, crate::legalize::check_floats),
    pass("switches", Lower, Always, crate::legalize::lower_switches),
    pass("widen", Lower, Always, crate::legalize::widen_integers),
    pass("split", Lower, Always, crate::legalize::split_integers),
    pass("expand-ops", Lower, Always, crate::legalize::expand_ops),
    pass("tail-calls", Lower, Optimizing, crate::legalize::make_tail_calls),
    pass("expand-calls", Lower, Always, crate::legalize::expand_calls),
    pass("critical edges", Lower, Always, crate::codegen::critical_edges::run),
    pass("predict", Lower, Always, crate::codegen::predict::run),
    pass("select", Lower, Always, select_instructions),

    // Schedule: the final order of values.
    pass("schedule", Schedule, Optimizing, crate::codegen::schedule::run),
    pass("flags", Schedule, Always, crate::codegen::flags::run),
];

/// (earlier, later, why). A test checks the table against these.
pub static ORDER: &[(&str, &str, &str)] = &[
    ("decompose", "widen", "the scalars of an aggregate may be odd or wide"),
    ("check-floats", "split", "a missing float type is a clearer error than an op on it"),
    ("switches", "widen", "a switch on an odd or wide integer becomes comparisons of such integers"),
    ("widen", "split", "only a power of two can be halved"),
    ("split", "expand-ops", "the target may lack ops that halving makes"),
    ("split", "tail-calls", "only legal types show whether arguments go on the stack"),
    ("expand-ops", "expand-calls", "some ops become library calls"),
    ("tail-calls", "expand-calls", "expansion hides how arguments and results are passed"),
    ("expand-calls", "select", "the target lowers the loads, stores and extensions around calls"),
];

fn select_instructions(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    f.stage = Stage::Lowered;
    let widths = crate::debug::widths::OperandWidths::note(f);
    f.target.isa.lower(f, facts)?;
    widths.restore(f);
    Ok(())
}
