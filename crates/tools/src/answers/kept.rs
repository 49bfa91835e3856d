//! Whether the object holds one symbol, found without optimizing the whole module.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weir_db::{Global, queries};
use weir_ir::Result;

use crate::Inspector;

impl Inspector {
    /// Searches from the roots, through only those symbols that lead to `target` in the input. To learn what a function
    /// needs is to optimize it and to summarize all that it calls, so those lowest in the call graph are tried first.
    pub(crate) fn is_kept(&self, target: Global) -> Result<bool> {
        let (db, unit) = (&self.db, self.unit);
        if !queries::is_emitted(db, target) {
            return Ok(false);
        }
        let (symbols, graph, users) = (unit.symbols(db), queries::graph(db, unit), queries::users(db, unit));
        let mut is_candidate = vec![false; symbols.len()];
        for ancestor in queries::follow(db, unit, &[target], |global| users[graph.number(global)].iter().copied()) {
            is_candidate[graph.number(ancestor)] = true;
        }
        let (mut waiting, mut reached) = (BinaryHeap::new(), graph.roots.clone());
        while !reached.contains(&target) {
            let numbers = reached.iter().map(|&global| (graph.level(global), graph.number(global)));
            waiting.extend(numbers.filter(|&(_, number)| std::mem::take(&mut is_candidate[number])).map(Reverse));
            let Some(Reverse((_, number))) = waiting.pop() else { return Ok(false) };
            reached = self.needs(symbols[number])?;
        }
        Ok(true)
    }

    fn needs(&self, global: Global) -> Result<Vec<Global>> {
        if !global.is_function(&self.db) || !queries::is_emitted(&self.db, global) {
            return Ok(queries::needs(&self.db, global).clone());
        }
        self.query(global.name(&self.db), |db, f| {
            queries::check_optimized(db, f)?;
            Ok(queries::needs(db, f).clone())
        })
    }
}
