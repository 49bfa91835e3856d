//! What each stage does. Replays for tools call the same functions.

use std::sync::Arc;

use weir_ir::{Code, Function, Result, Stage, VarLocs};
use weir_passes::codegen::{emit, regalloc as allocator};
use weir_passes::{analysis::liveness::Liveness, debug, pipeline::Phase, runner};

use super::stages::{CODEGEN, LIVENESS, LOWER, REGALLOC, REWRITE, SCHEDULE, SIMPLIFY};
use super::{bisect, stage::Run};

/// The names of the two steps that tools show beside the passes.
pub const DECODING: &str = "input";
pub const ALLOCATION: &str = "regalloc";

/// A working copy has room for one more value for each this many, so that passes seldom grow its tables.
const VALUES_PER_SPARE: usize = 4;

pub fn simplify(run: &Run) -> Result<Arc<Function>> {
    phase(run, Phase::Simplify, None)
}

pub fn rewrite(run: &Run) -> Result<Arc<Function>> {
    phase(run, Phase::Rewrite, None)
}

pub fn lower(run: &Run) -> Result<Arc<Function>> {
    phase(run, Phase::Lower, None)
}

pub fn schedule(run: &Run) -> Result<Arc<Function>> {
    phase(run, Phase::Schedule, None)
}

pub fn liveness(run: &Run) -> Result<Arc<Option<Liveness>>> {
    live_values(run, &*SCHEDULE.read(run.db, run.f)?).map(Arc::new)
}

pub fn regalloc(run: &Run) -> Result<Arc<Function>> {
    let live = LIVENESS.take(run.db, run.f)?;
    allocate(run, SCHEDULE.take(run.db, run.f)?, &live)
}

pub fn codegen(run: &Run) -> Result<Arc<(Code, emit::Placement)>> {
    encode(run, &*REGALLOC.read(run.db, run.f)?).map(Arc::new)
}

pub fn var_locs(run: &Run) -> Result<Arc<VarLocs>> {
    let (_, placement) = &*CODEGEN.read(run.db, run.f)?;
    let allocated = REGALLOC.take(run.db, run.f)?;
    if !allocated.has_bindings() {
        return Ok(Arc::default());
    }
    run.step("var_locs", || Ok(debug::var_locs(&allocated, placement).into()))
}

pub fn decode(run: &Run) -> Result<Arc<Function>> {
    let decoded = run.step(DECODING, || run.f.decode(run.db))?;
    run.verify(DECODING, &decoded)?;
    Ok(Arc::new(decoded))
}

/// Runs the passes of `phase`, up to the one named `last`.
pub fn phase(run: &Run, phase: Phase, last: Option<&str>) -> Result<Arc<Function>> {
    let input = match phase {
        Phase::Simplify => decode(run),
        Phase::Rewrite => SIMPLIFY.take(run.db, run.f),
        Phase::Lower => REWRITE.take(run.db, run.f),
        Phase::Schedule => LOWER.take(run.db, run.f),
    };
    passes(run, phase, input?, last, |name, body| run.verify(name, body))
}

pub fn passes(
    run: &Run,
    phase: Phase,
    input: Arc<Function>,
    last: Option<&str>,
    after_each: impl FnMut(&'static str, &mut Function) -> Result<()>,
) -> Result<Arc<Function>> {
    let facts = run.facts(&input);
    let mut passes = runner::passes(phase, &input, facts, last);
    bisect::limit(run.db, run.f, &mut passes);
    if passes.is_empty() {
        return Ok(input);
    }
    let copy = |shared: Arc<Function>| shared.with_room(shared.value_count() / VALUES_PER_SPARE);
    runner::run(&passes, Arc::try_unwrap(input).unwrap_or_else(copy), facts, after_each).map(Arc::new)
}

pub fn live_values(run: &Run, scheduled: &Function) -> Result<Option<Liveness>> {
    let solve = || run.step("liveness", || Ok(Liveness::new(scheduled)));
    (scheduled.stage != Stage::Allocated).then(solve).transpose()
}

pub fn allocate(run: &Run, scheduled: Arc<Function>, live: &Option<Liveness>) -> Result<Arc<Function>> {
    let Some(live) = live else { return Ok(scheduled) };
    let allocated = run.step(ALLOCATION, || allocator::allocate(&scheduled, live))?;
    run.verify(ALLOCATION, &allocated)?;
    if run.f.settings(run.db).verify {
        let checked = run.step("check", || allocator::check(&allocated));
        checked.map_err(|error| error.within("invalid register allocation"))?;
    }
    Ok(Arc::new(allocated))
}

pub fn encode(run: &Run, allocated: &Function) -> Result<(Code, emit::Placement)> {
    run.step("emit", || emit::emit(allocated, run.facts(allocated)))
}
