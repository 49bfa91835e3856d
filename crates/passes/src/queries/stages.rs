//! The stages that take a function from its body to machine code, each a tracked query.

use std::sync::Arc;

use weir_db::{Db, Global, Query};
use weir_ir::{Code, Error, Function, Result, Stage, VarLocs};

use super::{
    facts::{Question, Recorder},
    kept::Kept,
    runner,
};
use crate::{
    analysis::liveness::Liveness,
    codegen::{emit, regalloc as allocator},
    pipeline::{PASSES, Phase},
};

/// What a stage made, and what it asked on the way. The answers are left out, so that a changed fact which makes
/// no difference stops here.
#[derive(Debug, PartialEq)]
pub struct Staged<T> {
    result: Result<T>,
    pub(super) asked: Vec<Question>,
}

impl<T> Staged<T> {
    pub fn get(&self) -> Result<&T> {
        self.result.as_ref().map_err(Error::clone)
    }

    fn failed(error: Error) -> Self {
        Self { result: Err(error), asked: Vec::new() }
    }
}

impl Staged<Arc<Function>> {
    fn releasable(self) -> Staged<Kept<Function>> {
        Staged { result: self.result.map(Kept::new), asked: self.asked }
    }
}

/// Logs that `$query` runs, and opens its span until the end of the block.
macro_rules! running {
    ($db:ident, $f:ident, $query:ident, $name:literal) => {
        let function = $f.name($db);
        $db.log().record(Query::$query, function);
        let _span = tracing::info_span!($name, %function).entered();
    };
}
pub(super) use running;

/// The function as its callers inline it.
#[salsa::tracked]
pub fn simplify(db: &dyn Db, f: Global) -> Staged<Kept<Function>> {
    running!(db, f, Simplify, "simplify");
    run_phase(db, f, Phase::Simplify, None).releasable()
}

/// The simplified body of a function that some caller inlines. Another may want it at any time, so it stays.
#[salsa::tracked]
pub(super) fn inlined_body(db: &dyn Db, f: Global) -> Result<Arc<Function>> {
    after_phase(db, f, Phase::Simplify)
}

/// The optimized function.
#[salsa::tracked]
pub fn rewrite(db: &dyn Db, f: Global) -> Staged<Kept<Function>> {
    simplify(db, f);
    running!(db, f, Rewrite, "rewrite");
    run_phase(db, f, Phase::Rewrite, None).releasable()
}

/// The function in the target's ops.
#[salsa::tracked]
pub fn lower(db: &dyn Db, f: Global) -> Staged<Kept<Function>> {
    rewrite(db, f);
    running!(db, f, Lower, "lower");
    run_phase(db, f, Phase::Lower, None).releasable()
}

/// The function with its values in their final order.
#[salsa::tracked]
pub fn schedule(db: &dyn Db, f: Global) -> Staged<Kept<Function>> {
    lower(db, f);
    running!(db, f, Schedule, "schedule");
    run_phase(db, f, Phase::Schedule, None).releasable()
}

#[salsa::tracked]
pub fn liveness(db: &dyn Db, f: Global) -> Result<Kept<Liveness>> {
    let scheduled = after_phase(db, f, Phase::Schedule)?;
    running!(db, f, Liveness, "liveness");
    runner::step("liveness", || Ok(Kept::new(Liveness::new(&scheduled))))
}

#[salsa::tracked]
pub fn regalloc(db: &dyn Db, f: Global) -> Result<Kept<Function>> {
    allocate(db, f).map(Kept::new)
}

fn allocate(db: &dyn Db, f: Global) -> Result<Arc<Function>> {
    let scheduled = after_phase(db, f, Phase::Schedule)?;
    if scheduled.stage == Stage::Allocated {
        return Ok(scheduled);
    }
    let kept = liveness(db, f).as_ref().map_err(Error::clone)?;
    let live = kept.get().unwrap_or_else(|| Liveness::new(&scheduled).into());
    kept.release(db);
    schedule(db, f).get()?.release(db);
    running!(db, f, Regalloc, "regalloc");
    let allocated = runner::step(REGALLOC, || allocator::allocate(&scheduled, &live))?;
    runner::verify(db, REGALLOC, &allocated)?;
    if db.unit().settings(db).verify {
        let checked = runner::step("check", || allocator::check(&allocated));
        checked.map_err(|error| error.within("invalid register allocation"))?;
    }
    Ok(Arc::new(allocated))
}

/// The function as `regalloc` leaves it.
pub fn allocated(db: &dyn Db, f: Global) -> Result<Arc<Function>> {
    regalloc(db, f).as_ref().map_err(Error::clone)?.get().map_or_else(|| allocate(db, f), Ok)
}

#[salsa::tracked]
pub fn codegen(db: &dyn Db, f: Global) -> Staged<(Code, emit::Placement)> {
    let allocated = match allocated(db, f) {
        Ok(allocated) => allocated,
        Err(error) => return Staged::failed(error),
    };
    running!(db, f, Codegen, "codegen");
    let facts = Recorder::new(db, f, &allocated);
    let result = runner::step("emit", || emit::emit(&allocated, &facts));
    Staged { result, asked: facts.into_questions() }
}

/// Where a debugger finds the function's variables.
#[salsa::tracked]
pub fn var_locs(db: &dyn Db, f: Global) -> Result<Arc<VarLocs>> {
    let (allocated, (_, placement)) = (allocated(db, f)?, codegen(db, f).get()?);
    regalloc(db, f).iter().for_each(|kept| kept.release(db));
    if !allocated.has_bindings() {
        return Ok(Arc::default());
    }
    running!(db, f, VarLocs, "var_locs");
    runner::step("var_locs", || Ok(crate::debug::var_locs(&allocated, placement).into()))
}

pub(super) const INPUT: &str = "input";
pub(super) const REGALLOC: &str = "regalloc";

/// The names that [`after_pass`] takes, in order.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    std::iter::once(INPUT).chain(PASSES.iter().map(|pass| pass.name)).chain([REGALLOC])
}

/// The function as the pass `name` leaves it. This replays the pass's phase, so a build keeps no copy of it.
pub fn after_pass(db: &dyn Db, f: Global, name: &str) -> Result<Arc<Function>> {
    match (name, PASSES.iter().find(|pass| pass.name == name)) {
        (INPUT, _) => phase_input(db, f, Phase::Simplify),
        (REGALLOC, _) => allocated(db, f),
        (_, Some(pass)) => run_phase(db, f, pass.phase, Some(name)).result,
        (_, None) => {
            let names = pass_names().collect::<Vec<_>>().join(", ");
            Err(Error::new(format!("there is no pass `{name}`; the passes are {names}")))
        }
    }
}

fn run_phase(db: &dyn Db, f: Global, phase: Phase, last: Option<&str>) -> Staged<Arc<Function>> {
    let input = match phase_input(db, f, phase) {
        Ok(input) => input,
        Err(error) => return Staged::failed(error),
    };
    let facts = Recorder::new(db, f, &input);
    let mut passes = runner::passes(phase, &input, &facts, last);
    super::bisect::limit(db, f, &mut passes);
    let result = match passes[..] {
        [] => Ok(input),
        _ => {
            let copy = Arc::try_unwrap(input).unwrap_or_else(|shared| shared.with_room(shared.value_count() / 4));
            runner::run(db, &passes, copy, &facts).map(Arc::new)
        }
    };
    Staged { result, asked: facts.into_questions() }
}

fn phase_input(db: &dyn Db, f: Global, phase: Phase) -> Result<Arc<Function>> {
    let earlier = match phase {
        Phase::Simplify => {
            let decoded = runner::step(INPUT, || f.decode(db))?;
            runner::verify(db, INPUT, &decoded)?;
            return Ok(Arc::new(decoded));
        }
        Phase::Rewrite => Phase::Simplify,
        Phase::Lower => Phase::Rewrite,
        Phase::Schedule => Phase::Lower,
    };
    let input = after_phase(db, f, earlier)?;
    kept(db, f, earlier)?.release(db);
    Ok(input)
}

/// The function as `phase` leaves it.
pub fn after_phase(db: &dyn Db, f: Global, phase: Phase) -> Result<Arc<Function>> {
    kept(db, f, phase)?.get().map_or_else(|| run_phase(db, f, phase, None).result, Ok)
}

fn kept(db: &dyn Db, f: Global, phase: Phase) -> Result<&Kept<Function>> {
    match phase {
        Phase::Simplify => simplify(db, f).get(),
        Phase::Rewrite => rewrite(db, f).get(),
        Phase::Lower => lower(db, f).get(),
        Phase::Schedule => schedule(db, f).get(),
    }
}
