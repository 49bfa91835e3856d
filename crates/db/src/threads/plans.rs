//! Runs tasks that wait for each other on all threads of a pool.

use std::sync::{Condvar, Mutex, PoisonError};

use rayon::ThreadPool;

use crate::{Database, Unit, lock};

/// Tasks of which some become ready when others finish.
pub trait Plan: Send {
    type Task;
    type Outcome;

    fn next(&mut self) -> Option<Self::Task>;
    fn work(db: &Database, unit: Unit, task: Self::Task) -> Self::Outcome;
    fn finish(&mut self, outcome: Self::Outcome);
}

struct Shared<P> {
    plan: P,
    busy: usize,
    idle: usize,
    done: usize,
}

pub fn run<P: Plan>(db: &Database, unit: Unit, pool: &ThreadPool, plan: P, progress: &(dyn Fn(usize) + Sync)) {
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
            let run_task = || tracing::debug_span!("task").in_scope(|| P::work(&db, unit, task));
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
