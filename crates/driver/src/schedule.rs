//! Demands queries on all threads, in an order that keeps each query shallow and each thread busy. The order decides
//! no result: it only memoizes what `object` would otherwise compute by itself.
//!
//! First come the summaries, bottom-up. Then the functions that the roots need are found and compiled.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    sync::{Condvar, Mutex, PoisonError},
};

use rayon::ThreadPool;
use rustc_hash::FxHashSet;
use weir_db::{Database, Db, Global, lock};
use weir_passes::{analysis::reachability, queries};

pub type Progress = dyn Fn(usize, usize) + Send + Sync;

/// How many levels a summary may run ahead of the lowest unfinished one. A callee that only optimization reveals is
/// summarized on demand, and this bounds the depth of that.
const WINDOW: u32 = 256;

pub fn compile(db: &Database, pool: &ThreadPool, progress: &Progress) {
    let defined = defined_functions(db);
    // The store is read while the graph is built.
    let (reader, grapher) = (db.clone(), db.clone());
    let ((), functions) = pool.join(move || prefetch(&reader, &defined), move || functions_under_roots(&grapher));
    let graph = queries::graph(db);
    // Each function is summarized, optimized and compiled, unless it turns out not to be needed.
    let total = 3 * functions.len();
    summarize(db, pool, &functions, &|done| progress(done, total));

    let _span = tracing::info_span!("compile", waits = true).entered();
    let mut plan = Compilation { seen: vec![false; db.unit().symbols(db).len()], ready: BinaryHeap::new() };
    plan.finish(graph.roots.iter().map(|&root| Task::Explore(graph.number(root))).collect());
    run(db, pool, plan, &|done| progress((functions.len() + done).min(total), total));
    progress(total, total);
}

/// Prepares for a query about `f` alone.
pub fn summarize_callees(db: &Database, pool: &ThreadPool, f: Global) {
    let graph = queries::graph(db);
    let (mut open, mut callees, mut seen) = (vec![f], Vec::new(), FxHashSet::default());
    while let Some(global) = open.pop() {
        for &(target, _) in queries::links(db, global) {
            if (!target.is_function(db) || graph.level(target) < graph.level(f)) && seen.insert(target) {
                open.push(target);
                callees.extend(target.is_function(db).then_some(target));
            }
        }
    }
    prefetch(db, &callees);
    summarize(db, pool, &callees, &|_| {});
}

/// Prepares for queries about every function.
pub fn summarize_all(db: &Database, pool: &ThreadPool) {
    let defined = defined_functions(db);
    prefetch(db, &defined);
    summarize(db, pool, &defined, &|_| {});
}

fn defined_functions(db: &Database) -> Vec<Global> {
    db.unit().symbols(db).iter().copied().filter(|global| global.is_function(db)).collect()
}

/// The functions that the roots reach in the input.
fn functions_under_roots(db: &Database) -> Vec<Global> {
    let (symbols, graph) = (db.unit().symbols(db), queries::graph(db));
    let number = |global: Global| graph.number(global) as u32;
    let edges = (0..).zip(symbols).flat_map(|(from, &global)| {
        let targets = queries::links(db, global).iter().map(|link| link.0).chain(graph.companion(global));
        targets.map(move |to| (from, number(to)))
    });
    let reached = reachability::reachable(symbols.len(), graph.roots.iter().copied().map(number), edges);
    symbols
        .iter()
        .zip(reached)
        .filter(|(global, reached)| *reached && global.is_function(db))
        .map(|(f, _)| *f)
        .collect()
}

fn prefetch(db: &Database, functions: &[Global]) {
    if let Some(store) = db.store() {
        store.prefetch(functions.iter().map(|&f| queries::store_key(db, f)).collect());
    }
}

fn summarize(db: &Database, pool: &ThreadPool, functions: &[Global], progress: &(dyn Fn(usize) + Sync)) {
    let _span = tracing::info_span!("summarize", waits = true).entered();
    run(db, pool, BottomUp::new(db, functions), progress);
}

/// Tasks of which some become ready when others finish.
trait Plan: Send {
    type Task;
    type Outcome;

    fn next(&mut self) -> Option<Self::Task>;
    fn work(db: &Database, task: Self::Task) -> Self::Outcome;
    fn finish(&mut self, outcome: Self::Outcome);
}

struct Shared<P> {
    plan: P,
    busy: usize,
    idle: usize,
    done: usize,
}

fn run<P: Plan>(db: &Database, pool: &ThreadPool, plan: P, progress: &(dyn Fn(usize) + Sync)) {
    let shared = Mutex::new(Shared { plan, busy: 0, idle: 0, done: 0 });
    let changed = Condvar::new();
    let work = |db: Database| {
        let mut state = lock(&shared);
        loop {
            let Some(task) = state.plan.next() else {
                if state.busy == 0 {
                    return changed.notify_all();
                }
                state.idle += 1;
                state = changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                state.idle -= 1;
                continue;
            };
            if state.idle > 0 {
                changed.notify_one();
            }
            state.busy += 1;
            drop(state);
            let run_task = || tracing::debug_span!("task").in_scope(|| P::work(&db, task));
            // Other threads must not wait for ever for a task that panicked.
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run_task));
            state = lock(&shared);
            state.busy -= 1;
            state.plan.finish(outcome.unwrap_or_else(|panic| {
                changed.notify_all();
                std::panic::resume_unwind(panic)
            }));
            state.done += 1;
            progress(state.done);
        }
    };
    pool.in_place_scope(|scope| {
        for _ in 0..pool.current_num_threads() {
            let (db, work) = (db.clone(), &work);
            scope.spawn(move |_| work(db));
        }
    });
}

/// Summarizes each function after the callees that it can see. Those with the most work waiting on them go first.
struct BottomUp {
    /// Sorted by level.
    functions: Vec<Waiter>,
    ready: BinaryHeap<(u64, usize)>,
    /// Ready, but too far above `lowest`.
    early: BinaryHeap<Reverse<usize>>,
    /// The first function that is not done.
    lowest: usize,
}

struct Waiter {
    function: Global,
    level: u32,
    callers: Vec<usize>,
    waits_for: usize,
    /// An estimate of the longest chain of work that starts here.
    urgency: u64,
    is_done: bool,
}

impl BottomUp {
    fn new(db: &Database, functions: &[Global]) -> Self {
        let graph = queries::graph(db);
        let waiter = |&function: &Global| {
            let level = graph.level(function);
            Waiter { function, level, callers: Vec::new(), waits_for: 0, urgency: 0, is_done: false }
        };
        let mut functions: Vec<Waiter> = functions.iter().map(waiter).collect();
        functions.sort_by_key(|waiter| waiter.level);
        let mut places = vec![usize::MAX; db.unit().symbols(db).len()];
        functions.iter().enumerate().for_each(|(place, waiter)| places[graph.number(waiter.function)] = place);

        let mut early = BinaryHeap::new();
        for caller in (0..functions.len()).rev() {
            let Waiter { function, level, urgency, .. } = functions[caller];
            let links = queries::links(db, function);
            let urgency = urgency + 1 + links.iter().map(|link| u64::from(link.1)).sum::<u64>();
            let mut waits_for = 0;
            for &(target, _) in links {
                if let Some(callee) = functions.get_mut(places[graph.number(target)]).filter(|it| it.level < level) {
                    callee.callers.push(caller);
                    callee.urgency = callee.urgency.max(urgency);
                    waits_for += 1;
                }
            }
            (functions[caller].urgency, functions[caller].waits_for) = (urgency, waits_for);
            early.extend((waits_for == 0).then_some(Reverse(caller)));
        }
        Self { functions, ready: BinaryHeap::new(), early, lowest: 0 }
    }
}

impl Plan for BottomUp {
    type Task = (usize, Global);
    type Outcome = usize;

    fn next(&mut self) -> Option<Self::Task> {
        while let Some(&Reverse(place)) = self.early.peek()
            && self.functions[place].level <= self.functions[self.lowest].level + WINDOW
        {
            self.early.pop();
            self.ready.push((self.functions[place].urgency, place));
        }
        self.ready.pop().map(|(_, place)| (place, self.functions[place].function))
    }

    fn work(db: &Database, (place, function): Self::Task) -> usize {
        queries::summary(db, function);
        place
    }

    fn finish(&mut self, place: usize) {
        self.functions[place].is_done = true;
        for caller in std::mem::take(&mut self.functions[place].callers) {
            self.functions[caller].waits_for -= 1;
            self.early.extend((self.functions[caller].waits_for == 0).then_some(Reverse(caller)));
        }
        self.lowest += self.functions[self.lowest..].iter().take_while(|waiter| waiter.is_done).count();
    }
}

/// Follows the references that optimization leaves, and compiles what it finds.
struct Compilation {
    seen: Vec<bool>,
    ready: BinaryHeap<Task>,
}

/// Tasks name symbols by number. The greatest runs first, so all are found early and the last ones are short.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    Compile { work: usize, function: usize },
    Explore(usize),
}

impl Plan for Compilation {
    type Task = Task;
    type Outcome = Vec<Task>;

    fn next(&mut self) -> Option<Task> {
        self.ready.pop()
    }

    fn work(db: &Database, task: Task) -> Vec<Task> {
        let (symbols, graph) = (db.unit().symbols(db), queries::graph(db));
        match task {
            Task::Compile { function, .. } => {
                _ = queries::machine_code(db, symbols[function]);
                Vec::new()
            }
            Task::Explore(number) => {
                let global = symbols[number];
                let found = queries::needs(db, global).iter().map(|&needed| Task::Explore(graph.number(needed)));
                let compile = || Task::Compile { work: queries::pending_work(db, global), function: number };
                found.chain((global.is_function(db) && queries::is_emitted(db, global)).then(compile)).collect()
            }
        }
    }

    fn finish(&mut self, tasks: Vec<Task>) {
        let is_new = |task: &Task| match *task {
            Task::Explore(number) => !std::mem::replace(&mut self.seen[number], true),
            Task::Compile { .. } => true,
        };
        self.ready.extend(tasks.into_iter().filter(is_new));
    }
}
