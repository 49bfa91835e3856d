//! The stages that take a function from its body to machine code, each a tracked query.

use std::sync::Arc;

use weir_db::{Db, Global, Query};
use weir_ir::{Code, Error, Function, Result, Stage, VarLocs};

use super::{
    facts::{Question, Recorder},
    runner,
};
use crate::{
    analysis::liveness::Liveness,
    codegen::{emit, regalloc as allocator},
    pipeline::{PASSES, Phase},
};

/// What a stage made, and what it asked on the way. The answers are left out, so that a changed fact which makes
/// no difference stops here.
#[derive(Debug, PartialEq, Eq)]
pub struct Staged<T> {
    result: Result<Arc<T>>,
    pub(super) asked: Vec<Question>,
}

impl<T> Staged<T> {
    pub fn get(&self) -> Result<&Arc<T>> {
        self.result.as_ref().map_err(Error::clone)
    }

    fn failed(error: Error) -> Self {
        Self { result: Err(error), asked: Vec::new() }
    }
}

/// Logs that `$query` runs, and opens its span until the end of the block.
macro_rules! running {
    ($db:ident, $f:ident, $query:ident, $name:literal) => {
        let function = $f.name($db);
        $db.log().record(Query::$query, function);
        let _span = tracing::info_span!($name, function = &**function).entered();
    };
}
pub(super) use running;

/// The function as its callers inline it.
#[salsa::tracked]
pub fn simplify(db: &dyn Db, f: Global) -> Staged<Function> {
    running!(db, f, Simplify, "simplify");
    run_phase(db, f, Phase::Simplify, None)
}

/// The optimized function.
#[salsa::tracked]
pub fn rewrite(db: &dyn Db, f: Global) -> Staged<Function> {
    simplify(db, f);
    running!(db, f, Rewrite, "rewrite");
    run_phase(db, f, Phase::Rewrite, None)
}

/// The function in the target's ops.
#[salsa::tracked]
pub fn lower(db: &dyn Db, f: Global) -> Staged<Function> {
    rewrite(db, f);
    running!(db, f, Lower, "lower");
    run_phase(db, f, Phase::Lower, None)
}

/// The function with its values in their final order.
#[salsa::tracked]
pub fn schedule(db: &dyn Db, f: Global) -> Staged<Function> {
    lower(db, f);
    running!(db, f, Schedule, "schedule");
    run_phase(db, f, Phase::Schedule, None)
}

#[salsa::tracked]
pub fn liveness(db: &dyn Db, f: Global) -> Result<Liveness> {
    let scheduled = schedule(db, f).get()?;
    running!(db, f, Liveness, "liveness");
    runner::step("liveness", || Ok(Liveness::new(scheduled)))
}

#[salsa::tracked]
pub fn regalloc(db: &dyn Db, f: Global) -> Result<Arc<Function>> {
    let scheduled = schedule(db, f).get()?;
    if scheduled.stage == Stage::Allocated {
        return Ok(scheduled.clone());
    }
    let live = liveness(db, f).as_ref().map_err(Error::clone)?;
    running!(db, f, Regalloc, "regalloc");
    let allocated = runner::step(REGALLOC, || allocator::allocate(scheduled, live))?;
    runner::verify(db, REGALLOC, &allocated)?;
    if db.unit().settings(db).verify {
        let checked = runner::step("check", || allocator::check(&allocated));
        checked.map_err(|error| error.within("invalid register allocation"))?;
    }
    Ok(Arc::new(allocated))
}

#[salsa::tracked]
pub fn codegen(db: &dyn Db, f: Global) -> Staged<(Code, emit::Placement)> {
    let allocated = match regalloc(db, f) {
        Ok(allocated) => allocated,
        Err(error) => return Staged::failed(error.clone()),
    };
    running!(db, f, Codegen, "codegen");
    let facts = Recorder::new(db, f, allocated);
    let result = runner::step("emit", || emit::emit(allocated, &facts));
    Staged { result: result.map(Arc::new), asked: facts.into_questions() }
}

/// Where a debugger finds the function's variables.
#[salsa::tracked]
pub fn var_locs(db: &dyn Db, f: Global) -> Result<VarLocs> {
    let allocated = regalloc(db, f).as_ref().map_err(Error::clone)?;
    if !allocated.has_bindings() {
        return Ok(VarLocs::default());
    }
    let (_, placement) = &**codegen(db, f).get()?;
    running!(db, f, VarLocs, "var_locs");
    runner::step("var_locs", || Ok(crate::debug::var_locs(allocated, placement)))
}

const INPUT: &str = "input";
const REGALLOC: &str = "regalloc";

/// The names that [`after_pass`] takes, in order.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    std::iter::once(INPUT).chain(PASSES.iter().map(|pass| pass.name)).chain([REGALLOC])
}

/// The function as the pass `name` leaves it. This replays the pass's phase, so a build keeps no copy of it.
pub fn after_pass(db: &dyn Db, f: Global, name: &str) -> Result<Arc<Function>> {
    match (name, PASSES.iter().find(|pass| pass.name == name)) {
        (INPUT, _) => phase_input(db, f, Phase::Simplify),
        (REGALLOC, _) => regalloc(db, f).clone(),
        (_, Some(pass)) => run_phase(db, f, pass.phase, Some(name)).result,
        (_, None) => {
            let names = pass_names().collect::<Vec<_>>().join(", ");
            Err(Error::new(format!("there is no pass `{name}`; the passes are {names}")))
        }
    }
}

fn run_phase(db: &dyn Db, f: Global, phase: Phase, last: Option<&str>) -> Staged<Function> {
    let input = match phase_input(db, f, phase) {
        Ok(input) => input,
        Err(error) => return Staged::failed(error),
    };
    let facts = Recorder::new(db, f, &input);
    let passes = runner::passes(phase, &input, &facts, last);
    let result = match passes[..] {
        [] => Ok(input),
        _ => runner::run(db, &passes, Arc::unwrap_or_clone(input), &facts).map(Arc::new),
    };
    Staged { result, asked: facts.into_questions() }
}

fn phase_input(db: &dyn Db, f: Global, phase: Phase) -> Result<Arc<Function>> {
    match phase {
        Phase::Simplify => {
            let decoded = runner::step(INPUT, || f.decode(db))?;
            runner::verify(db, INPUT, &decoded)?;
            Ok(Arc::new(decoded))
        }
        Phase::Rewrite => simplify(db, f).get().cloned(),
        Phase::Lower => rewrite(db, f).get().cloned(),
        Phase::Schedule => lower(db, f).get().cloned(),
    }
}
