//! The order in which functions are summarized.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::plans::Plan;
use crate::{Database, Global, Unit, queries};

/// How many levels a summary may run ahead of the lowest unfinished one. A callee that only optimization reveals is
/// summarized on demand, and this bounds the depth of that.
const WINDOW: u32 = 256;

/// Summarizes each function after the callees that it can see. Those with the most work waiting on them go first.
pub struct BottomUp {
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
    pub fn new(db: &Database, unit: Unit, functions: &[Global]) -> Self {
        let graph = queries::graph(db, unit);
        let waiter = |&function: &Global| {
            let level = graph.level(function);
            Waiter { function, level, callers: Vec::new(), waits_for: 0, urgency: 0, is_done: false }
        };
        let mut functions: Vec<Waiter> = functions.iter().map(waiter).collect();
        functions.sort_by_key(|waiter| waiter.level);
        let mut places = vec![usize::MAX; unit.symbols(db).len()];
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

    fn work(db: &Database, _: Unit, (place, function): Self::Task) -> usize {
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
