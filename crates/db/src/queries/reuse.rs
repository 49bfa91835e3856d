//! The queries that consult the store before they run a stage.
//!
//! A function has two entries under one key, which covers its body and the settings. One holds its summary and one
//! its code. Each lists the facts that were read on the way, and is reused when all still have the same answers.
//! They are checked in the order of asking, so a check asks only what compiling would ask.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use weir_ir::{EntityRef, Function, Name, Result, Stage, Summary, SymbolRef, Verdict, op};
use weir_object::{Compiled, Reference};

use super::facts::{Answer, Aspect, Question, ask};
use super::stages::{CODEGEN, REWRITE, SIMPLIFY, VAR_LOCS, code_questions, summary_questions};
use super::{LOG_TARGET, stage::Run};
use crate::{Db, Global, Query, Settings, decode, encode, fingerprint};

/// How deeply inlined calls may nest. Building a body builds those inlined into it, on the native stack.
const MAX_NESTING: u32 = 100;

pub(super) type Trace = Vec<(Question, Answer)>;

/// What an entry holds. It comes first in the entry, then the trace, then the product.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Kind {
    Summary,
    /// The code of the simplified body with this identity.
    Code(u128),
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summarized {
    /// There is none for a function that cannot be compiled or is already lowered.
    pub summary: Option<Summary>,
    /// A hash of all that the simplified body was made from.
    pub(super) identity: u128,
    nesting: u32,
    pub(super) has_assembly: bool,
}

/// The key of a function's entries. Its name is no part of it.
pub fn store_key(db: &dyn Db, f: Global) -> u128 {
    let Settings { target, options, verify, compiler, keep_stages: _, bisect: _ } = f.settings(db);
    fingerprint(&(compiler, target.triple, options, verify, f.fingerprint(db)))
}

/// What callers know of a function.
#[salsa::tracked]
pub fn summary(db: &dyn Db, f: Global) -> Summarized {
    if let Some((_, summarized)) = find(db, f, Kind::Summary) {
        return summarized;
    }
    let Ok(body) = &SIMPLIFY.read(db, f) else { return Summarized::default() };
    let run =
        Run::logged(db, f, Query::Summary, |function| tracing::info_span!(target: LOG_TARGET, "summary", %function));
    let summarize = || run.step("summarize", || Ok(weir_passes::opt::summarize(body, run.facts(body)))).ok();
    let mut summary = if body.stage == Stage::Generic { summarize() } else { None };

    let inlined = summary_questions(db, f).filter(|question| question.aspect == Aspect::Body);
    let inlined = inlined.filter_map(|question| f.resolve(db, &question.symbol));
    let nesting = inlined.map(|callee| self::summary(db, callee).nesting + 1).max().unwrap_or(0);
    if let Some(summary) = summary.as_mut().filter(|_| nesting >= MAX_NESTING) {
        summary.verdict = Verdict::Never;
    }

    let trace = trace(db, f, summary_questions(db, f).chain(&run.into_questions()));
    let is_assembly = |value| body[value].op == op::Asm && !body.statement(value).template.trim().is_empty();
    let (identity, has_assembly) = (fingerprint(&(store_key(db, f), &trace)), body.value_ids().any(is_assembly));
    let summarized = Summarized { summary, identity, nesting, has_assembly };
    save(db, f, Kind::Summary, summarized.identity as u64, &trace, &summarized);
    summarized
}

/// A function's stored code, with the variant of its entry.
#[salsa::tracked]
fn stored_code(db: &dyn Db, f: Global) -> Option<(u64, Arc<Compiled>)> {
    db.store()?;
    find(db, f, Kind::Code(summary(db, f).identity))
}

/// The symbols that the optimized function names. One that cannot be optimized names none.
#[salsa::tracked]
pub fn references(db: &dyn Db, f: Global) -> Vec<Reference> {
    match stored_code(db, f) {
        Some((_, compiled)) => compiled.references.clone(),
        None => REWRITE.read(db, f).map_or_else(|_| Vec::new(), |optimized| used_symbols(&optimized)),
    }
}

/// A function's code, with the variant of its entry.
#[salsa::tracked]
fn compiled(db: &dyn Db, f: Global) -> Result<(u64, Arc<Compiled>)> {
    if let Some(stored) = stored_code(db, f) {
        return Ok(stored.clone());
    }
    // Before the later stages take the optimized function away.
    let references = references(db, f).clone();
    let var_locs = VAR_LOCS.read(db, f)?;
    let code = CODEGEN.read(db, f)?.0.clone();
    let compiled = Arc::new(Compiled { code, var_locs, references });
    if db.store().is_none() {
        return Ok((0, compiled));
    }
    let (kind, trace) = (Kind::Code(summary(db, f).identity), trace(db, f, code_questions(db, f)));
    let variant = fingerprint(&(kind, &trace)) as u64;
    save(db, f, kind, variant, &trace, &compiled);
    Ok((variant, compiled))
}

/// A function's code, from the store if it is there.
pub fn machine_code(db: &dyn Db, f: Global) -> Result<&Arc<Compiled>> {
    compiled(db, f).as_ref().map(|(_, compiled)| compiled).map_err(Clone::clone)
}

/// Fails if the function cannot be optimized.
pub fn check_optimized(db: &dyn Db, f: Global) -> Result<()> {
    if stored_code(db, f).is_some() { Ok(()) } else { REWRITE.read(db, f).map(drop) }
}

/// A measure of the work between the optimized function and its code.
pub fn pending_work(db: &dyn Db, f: Global) -> usize {
    if stored_code(db, f).is_some() { 0 } else { REWRITE.read(db, f).map_or(0, |optimized| optimized.value_count()) }
}

fn used_symbols(f: &Function) -> Vec<Reference> {
    let (mut is_used, mut is_called) = (vec![false; f.symbols.len()], vec![false; f.symbols.len()]);
    // Leaves that only bindings name do not count.
    for value in f.placed_values() {
        let named = f.args(value).iter().chain([&value]).filter_map(|&value| f[value].reference.symbol());
        named.for_each(|symbol| is_used[symbol.index()] = true);
        if matches!(f[value].op, op::Call | op::Invoke | op::TailCall) {
            f.direct_callee(value).into_iter().for_each(|callee| is_called[callee.index()] = true);
        }
    }
    let used = f.symbols.iter().filter(|(id, symbol)| is_used[id.index()] && !matches!(symbol, SymbolRef::Own(_)));
    used.map(|(id, symbol)| Reference { symbol: symbol.clone(), is_called: is_called[id.index()] }).collect()
}

fn trace<'a>(db: &dyn Db, f: Global, asked: impl Iterator<Item = &'a Question>) -> Trace {
    let mut seen = FxHashSet::default();
    let questions = asked.filter(|&question| seen.insert(question));
    questions.map(|question| (question.clone(), ask(db, f, question))).collect()
}

fn save(db: &dyn Db, f: Global, kind: Kind, variant: u64, trace: &Trace, product: &impl Serialize) {
    if let Some(store) = db.store() {
        let _span = tracing::debug_span!("store encode").entered();
        store.insert(store_key(db, f), variant, &encode(&(kind, trace, product)));
    }
}

/// The variant and the product of an entry whose facts all still hold.
fn find<T: DeserializeOwned>(db: &dyn Db, f: Global, kind: Kind) -> Option<(u64, T)> {
    let store = db.store()?;
    let _span = tracing::debug_span!("store check").entered();
    store.entries(store_key(db, f)).iter().find_map(|entry| {
        let (_, rest) = decode::<Kind>(entry.payload()).filter(|(found, _)| *found == kind)?;
        let (_, rest) = decode::<Trace>(rest).filter(|(trace, _)| trace.iter().all(|fact| holds(db, f, fact)))?;
        store.touch(entry);
        Some((entry.variant(), decode(rest)?.0))
    })
}

fn holds(db: &dyn Db, f: Global, (question, answer): &(Question, Answer)) -> bool {
    ask(db, f, question) == *answer
}

/// The variants of the two entries that a compiled function uses.
pub type Variants = [u64; 2];

pub fn variants(db: &dyn Db, f: Global) -> Option<Variants> {
    Some([summary(db, f).identity as u64, compiled(db, f).as_ref().ok()?.0])
}

/// A fact whose answer has changed.
pub struct Change {
    pub symbol: Name,
    pub aspect: Aspect,
}

/// Why the entries that a function used in an earlier build, with the same body and settings, no longer serve.
pub fn changed_fact(db: &dyn Db, f: Global, earlier: Variants) -> Option<Change> {
    earlier.into_iter().find_map(|variant| change_since(db, f, variant))
}

/// Follows inlined callees down to the change itself. An edited body has a new key, so the search ends there.
fn change_since(db: &dyn Db, f: Global, variant: u64) -> Option<Change> {
    let trace = super::stored::trace(db.store()?, store_key(db, f), variant)?;
    let first = &trace.iter().find(|fact| !holds(db, f, fact))?.0;
    let symbol = f.name_of(db, &first.symbol)?.clone();
    // An edit to an inlined callee may show first in its summary.
    let inlined = Question { aspect: Aspect::Body, ..first.clone() };
    let Some((_, Answer::Body(identity))) = trace.iter().find(|fact| fact.0 == inlined && !holds(db, f, fact)) else {
        return Some(Change { symbol, aspect: first.aspect });
    };
    let deeper = f.unit(db).find(db, &symbol).and_then(|callee| change_since(db, callee, *identity as u64));
    deeper.or(Some(Change { symbol, aspect: Aspect::Body }))
}
