//! What tools want to know and a build does not keep. Each answer comes from running the passes again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_ir::{Binding, Block, Code, Decision, Error, Function, Name, Note, Pos, Result, SourceIds};
use weir_passes::codegen::emit::Placement;
use weir_passes::pipeline::{PASSES, Phase};

use super::stages::{after_phase, allocated};
use super::work::{self, ALLOCATION, DECODING};
use super::{call_graph::graph, stage::Run};
use crate::{Db, Global};

const PHASES: [Phase; 4] = [Phase::Simplify, Phase::Rewrite, Phase::Lower, Phase::Schedule];

/// The names that [`after_pass`] takes, in order.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    std::iter::once(DECODING).chain(PASSES.iter().map(|pass| pass.name)).chain([ALLOCATION])
}

/// The function as the pass `name` leaves it.
pub fn after_pass(db: &dyn Db, f: Global, name: &str) -> Result<Arc<Function>> {
    match (name, PASSES.iter().position(|pass| pass.name == name)) {
        (DECODING, _) => work::decode(&Run::replay(db, f)),
        (ALLOCATION, _) => allocated(db, f),
        (_, Some(index)) if last_pass(PASSES[index].phase) == name => after_phase(db, f, PASSES[index].phase),
        (_, Some(index)) => within_phase(db, f, index).clone(),
        (_, None) => Err(Error::new(format!("there is no pass `{name}`"))),
    }
}

/// The name of the pass that ends `phase`.
pub fn last_pass(phase: Phase) -> &'static str {
    PASSES.iter().rfind(|pass| pass.phase == phase).expect("no phase is empty").name
}

#[salsa::tracked]
fn within_phase(db: &dyn Db, f: Global, pass: usize) -> Result<Arc<Function>> {
    work::phase(&Run::replay(db, f), PASSES[pass].phase, Some(PASSES[pass].name))
}

/// Shows `visit` the function as it is read and after each pass, with lasting names. Returns it once it is allocated.
pub fn each_pass(db: &dyn Db, f: Global, mut visit: impl FnMut(&'static str, &Function)) -> Result<Function> {
    let mut show = |pass, body: &mut Function| {
        body.assign_lasting_names();
        visit(pass, body);
        Ok(())
    };
    let run = Run::replay(db, f);
    let mut body = work::decode(&run)?;
    show(DECODING, Arc::make_mut(&mut body))?;
    for phase in PHASES {
        body = work::passes(&run, phase, body, None, &mut show)?;
    }
    let live = work::live_values(&run, &body)?;
    let mut body = Arc::unwrap_or_clone(work::allocate(&run, body, &live)?);
    if live.is_some() {
        show(ALLOCATION, &mut body)?;
    }
    Ok(body)
}

/// How long `f` takes from its body to its code. What it asks of its callees should be known already.
pub fn compile_time(db: &dyn Db, f: Global) -> Result<Duration> {
    let (run, start) = (Run::replay(db, f), Instant::now());
    let mut body = work::decode(&run)?;
    for phase in PHASES {
        body = work::passes(&run, phase, body, None, |_, _| Ok(()))?;
    }
    let live = work::live_values(&run, &body)?;
    work::encode(&run, &*work::allocate(&run, body, &live)?).map(|_| start.elapsed())
}

/// The machine code, and which bytes each value became. `body` is `f` once it is allocated.
pub fn placed_code(db: &dyn Db, f: Global, mut body: Function) -> Result<(Code, Placement)> {
    // Only a function with bindings gets a placement, and no binding changes the code.
    body.bind_before(body.terminator(Block::ENTRY), Binding::statement(Pos::NONE));
    work::encode(&Run::replay(db, f), &body)
}

/// What became of one direct call.
#[derive(Clone, PartialEq)]
pub struct Inlining {
    pub callee: Name,
    pub call: Pos,
    pub is_inlined: bool,
    pub reason: &'static str,
}

/// The inliner's decisions in `f`, and the ids that their positions refer to.
#[salsa::tracked]
pub fn inlining(db: &dyn Db, f: Global) -> Result<(Vec<Inlining>, SourceIds)> {
    let run = Run::replay(db, f);
    let input = work::decode(&run)?;
    let decisions = run.facts(&input).watch_inlining();
    let ids = Arc::unwrap_or_clone(work::passes(&run, Phase::Simplify, input, None, |_, _| Ok(()))?).source;
    let decisions = decisions.take().into_iter();
    let explained = decisions.filter_map(|(symbol, call, decision)| {
        let callee = f.name_of(db, &symbol)?.clone();
        let (is_inlined, reason) = match decision {
            Decision::Inline(reason) => (true, reason),
            Decision::Keep(reason) => (false, reason),
            Decision::Barred => (false, why_barred(db, f, &callee)),
        };
        Some(Inlining { callee, call, is_inlined, reason })
    });
    Ok((explained.collect(), ids))
}

/// What the passes up to instruction selection noted in `f`, and the ids that the positions refer to.
#[salsa::tracked]
pub fn notes(db: &dyn Db, f: Global) -> Result<(Vec<(Pos, Note)>, SourceIds)> {
    let run = Run::replay(db, f);
    let mut body = work::decode(&run)?;
    let notes = run.facts(&body).watch_notes();
    for phase in [Phase::Simplify, Phase::Rewrite, Phase::Lower] {
        body = work::passes(&run, phase, body, None, |_, _| Ok(()))?;
    }
    Ok((notes.take(), body.source.clone()))
}

fn why_barred(db: &dyn Db, caller: Global, callee: &str) -> &'static str {
    let Some(callee) = caller.unit(db).find(db, callee).filter(|callee| callee.is_function(db)) else {
        return "this module has no body for it";
    };
    if !caller.settings(db).options.optimize {
        return "the caller is not optimized";
    }
    if callee.info(db).is_replaceable() {
        return "the linker or the loader may choose another definition";
    }
    if !graph(db, caller.unit(db)).is_below(callee, caller) {
        return "it may call back into the caller";
    }
    if !super::facts::can_travel(db, callee, caller) {
        return "assembly keeps it in its own file";
    }
    match &after_phase(db, callee, Phase::Simplify) {
        Err(_) => "it cannot be compiled",
        Ok(body) if body.attributes.no_optimize => "it is marked optnone",
        Ok(body) => {
            weir_passes::opt::verdict(body).err().unwrap_or("it is private, or its inlined calls nest too deeply")
        }
    }
}
