//! What tools want to know and a build does not keep. Each answer comes from running the passes again.

use std::sync::Arc;

use weir_db::{Db, Global};
use weir_ir::{Binding, Block, Code, Decision, Function, Name, Pos, Result, SourceIds, Stage};

use super::{
    call_graph::graph,
    facts::Recorder,
    runner,
    stages::{INPUT, REGALLOC, after_pass, after_phase},
};
use crate::{
    analysis::liveness::Liveness,
    codegen::{
        emit::{Placement, emit},
        regalloc::allocate,
    },
    pipeline::Phase,
};

/// Shows `visit` the function as it is read and after each pass, with lasting names. Returns it once it is allocated.
pub fn each_pass(db: &dyn Db, f: Global, mut visit: impl FnMut(&'static str, &Function)) -> Result<Function> {
    let mut show = |pass, body: &mut Function| {
        body.assign_lasting_names();
        visit(pass, body);
    };
    let mut body = Arc::unwrap_or_clone(after_pass(db, f, INPUT)?);
    show(INPUT, &mut body);
    for phase in [Phase::Simplify, Phase::Rewrite, Phase::Lower, Phase::Schedule] {
        let facts = Recorder::new(db, f, &body);
        let passes = runner::passes(phase, &body, &facts, None);
        for pass in &passes {
            runner::step(pass.name, || (pass.run)(&mut body, &facts))?;
            show(pass.name, &mut body);
        }
        if !passes.is_empty() {
            body = body.compacted();
        }
    }
    if body.stage != Stage::Allocated {
        body = runner::step(REGALLOC, || allocate(&body, &Liveness::new(&body)))?;
        show(REGALLOC, &mut body);
    }
    Ok(body)
}

/// The machine code, and which bytes each value became. `body` is `f` once it is allocated.
pub fn placed_code(db: &dyn Db, f: Global, mut body: Function) -> Result<(Code, Placement)> {
    // Only a function with bindings gets a placement, and no binding changes the code.
    body.bind_before(body.terminator(Block::ENTRY), Binding::statement(Pos::NONE));
    runner::step("emit", || emit(&body, &Recorder::new(db, f, &body)))
}

/// What became of one direct call.
pub struct Inlining {
    pub callee: Name,
    pub call: Pos,
    pub is_inlined: bool,
    pub reason: &'static str,
}

/// The inliner's decisions in `f`, and the ids that their positions refer to.
pub fn inlining(db: &dyn Db, f: Global) -> Result<(Vec<Inlining>, SourceIds)> {
    let input = Arc::unwrap_or_clone(after_pass(db, f, INPUT)?);
    let mut facts = Recorder::new(db, f, &input);
    facts.decisions = Some(Default::default());
    let passes = runner::passes(Phase::Simplify, &input, &facts, None);
    let ids = runner::run(db, &passes, input, &facts)?.source;
    let decisions = facts.decisions.unwrap_or_default().into_inner().into_iter();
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

fn why_barred(db: &dyn Db, caller: Global, callee: &str) -> &'static str {
    let Some(callee) = db.find(callee).filter(|callee| callee.is_function(db)) else {
        return "this module has no body for it";
    };
    if !db.unit().settings(db).options.optimize {
        return "the caller is not optimized";
    }
    if callee.info(db).is_replaceable() {
        return "the linker or the loader may choose another definition";
    }
    if graph(db).level(callee) >= graph(db).level(caller) {
        return "it may call back into the caller";
    }
    match &after_phase(db, callee, Phase::Simplify) {
        Err(_) => "it cannot be compiled",
        Ok(body) if body.attributes.no_optimize => "it is marked optnone",
        Ok(body) => crate::opt::verdict(body).err().unwrap_or("it is private, or its inlined calls nest too deeply"),
    }
}
