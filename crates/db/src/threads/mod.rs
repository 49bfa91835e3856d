//! Demands queries on all threads, in an order that keeps each query shallow and each thread busy. The order decides
//! no result: it only memoizes what `object` would otherwise compute by itself.
//!
//! First come the summaries, bottom-up. Then the functions that the roots need are found and compiled.

mod bottom_up;
mod compilation;
mod plans;
mod pools;

use rayon::ThreadPool;

pub use self::pools::{Threads, spawn_worker};
use self::{bottom_up::BottomUp, compilation::Compilation, plans::run};
use crate::{Database, Db, Global, Unit, queries};

pub type Progress = dyn Fn(usize, usize) + Send + Sync;

/// A function is summarized, optimized and compiled, unless it turns out not to be needed.
const STEPS_PER_FUNCTION: usize = 3;

pub fn compile(db: &Database, unit: Unit, pool: &ThreadPool, progress: &Progress) {
    let defined: Vec<_> = unit.functions(db).collect();
    // The store is read while the graph is built.
    let (reader, grapher) = (db.clone(), db.clone());
    let ((), functions) = pool.join(move || prefetch(&reader, &defined), move || functions_under_roots(&grapher, unit));
    let total = STEPS_PER_FUNCTION * functions.len();
    summarize(db, unit, pool, &functions, &|done| progress(done, total));

    let _span = tracing::info_span!("compile", waits = true).entered();
    run(db, unit, pool, Compilation::new(db, unit), &|done| progress((functions.len() + done).min(total), total));
    progress(total, total);
}

/// Prepares for a query about `f` alone.
pub fn summarize_callees(db: &Database, pool: &ThreadPool, f: Global) {
    let (unit, graph) = (f.unit(db), queries::graph(db, f.unit(db)));
    let is_visible = |&target: &Global| !target.is_function(db) || graph.is_below(target, f);
    let mut callees = queries::follow(db, unit, &[f], |global| linked(db, global).filter(is_visible));
    callees.retain(|&callee| callee != f && callee.is_function(db));
    prefetch(db, &callees);
    summarize(db, unit, pool, &callees, &|_| {});
}

/// Prepares for queries about every function.
pub fn summarize_all(db: &Database, unit: Unit, pool: &ThreadPool) {
    let defined: Vec<_> = unit.functions(db).collect();
    prefetch(db, &defined);
    summarize(db, unit, pool, &defined, &|_| {});
}

/// The functions that the roots reach in the input.
fn functions_under_roots(db: &Database, unit: Unit) -> Vec<Global> {
    let graph = queries::graph(db, unit);
    let mut reached = queries::follow(db, unit, &graph.roots, |from| linked(db, from).chain(graph.companion(from)));
    reached.retain(|global| global.is_function(db));
    reached
}

fn linked(db: &Database, global: Global) -> impl Iterator<Item = Global> {
    queries::links(db, global).iter().map(|&(target, _)| target)
}

fn prefetch(db: &Database, functions: &[Global]) {
    if let Some(store) = db.store() {
        store.prefetch(functions.iter().map(|&f| queries::store_key(db, f)).collect());
    }
}

fn summarize(db: &Database, unit: Unit, pool: &ThreadPool, functions: &[Global], progress: &(dyn Fn(usize) + Sync)) {
    let _span = tracing::info_span!("summarize", waits = true).entered();
    run(db, unit, pool, BottomUp::new(db, unit, functions), progress);
}
