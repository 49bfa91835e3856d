//! The order in which functions are optimized and compiled.

use std::collections::BinaryHeap;

use super::plans::Plan;
use crate::{Database, Unit, queries};

/// Follows the references that optimization leaves, and compiles what it finds.
pub struct Compilation {
    seen: Vec<bool>,
    ready: BinaryHeap<Task>,
}

/// Tasks name symbols by number. The greatest runs first, so all are found early and the last ones are short.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    Compile { work: usize, function: usize },
    Explore(usize),
}

impl Compilation {
    pub fn new(db: &Database, unit: Unit) -> Self {
        let graph = queries::graph(db, unit);
        let mut plan = Self { seen: vec![false; unit.symbols(db).len()], ready: BinaryHeap::new() };
        plan.finish(graph.roots.iter().map(|&root| Task::Explore(graph.number(root))).collect());
        plan
    }
}

impl Plan for Compilation {
    type Task = Task;
    type Outcome = Vec<Task>;

    fn next(&mut self) -> Option<Task> {
        self.ready.pop()
    }

    fn work(db: &Database, unit: Unit, task: Task) -> Vec<Task> {
        let (symbols, graph) = (unit.symbols(db), queries::graph(db, unit));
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
