//! Deriving the memory chain from the order of values.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Block, EntityRef, Function, Traits, Type, Value, op};

impl Function {
    /// Sets every memory argument, and the memory phis, from the order of values and the edges.
    ///
    /// Code that moves or copies memory ops or changes edges may leave any value in those arguments, and call this
    /// once when it is done. Every block must be reachable or empty.
    pub fn thread_memory(&mut self) {
        let order = self.reverse_postorder();
        let mut at_end = vec![Value::NONE; self.block_count()];
        let mut phis = Vec::new();
        for &block in &order {
            let mut incoming = self.preds(block).iter().map(|pred| at_end[pred.block.index()]);
            let mut memory = incoming.next().unwrap_or_default();
            let agree = block == Block::ENTRY || !memory.is_none() && incoming.all(|other| other == memory);
            let mut cursor = self.cursor(block);
            if !agree {
                memory = self.add_phi(block, Type::MEM, &[]);
                phis.push(memory);
            }
            while let Some(value) = cursor.next(self) {
                if self.is(value, Traits::READS_MEMORY)
                    && let Some(last) = self.args_mut(value).last_mut()
                {
                    *last = memory;
                }
                match (self[value].op, self[value].ty) {
                    (op::Phi | op::Copy, Type::MEM) => self.remove(value),
                    (_, Type::MEM) => memory = value,
                    _ => {}
                }
            }
            at_end[block.index()] = memory;
        }
        for &phi in &phis {
            let block = self[phi].block();
            for index in 0..self.preds(block).len() {
                self.push_arg(phi, at_end[self.preds(block)[index].block.index()].some().unwrap_or(phi));
            }
        }
        self.remove_trivial_phis(&mut phis);
        self.forward_copies();
    }

    /// The one value besides itself that `phi` merges, if there is only one.
    pub fn trivial_phi_arg(&self, phi: Value) -> Option<Value> {
        let [first, second] = self.differing_args(phi);
        first.filter(|_| second.is_none())
    }

    /// Replaces those of `phis` that merge only one value, and leaves the rest in the list.
    pub fn remove_trivial_phis(&mut self, phis: &mut Vec<Value>) {
        let before = phis.len();
        phis.retain(|&phi| self.trivial_phi_arg(phi).inspect(|&only| self.replace(phi, only)).is_none());
        if phis.len() == before {
            return;
        }
        // A phi stays while two of its arguments differ, so it need only be seen again when one of those two goes.
        let mut watchers: FxHashMap<Value, SmallVec<[Value; 2]>> = FxHashMap::default();
        let mut work: Vec<Value> = phis.iter().rev().copied().collect();
        while let Some(phi) = work.pop() {
            if self[phi].op != op::Phi {
                continue;
            }
            self.resolve_args(phi);
            match self.differing_args(phi) {
                [Some(only), None] => {
                    self.replace(phi, only);
                    work.extend(watchers.remove(&phi).unwrap_or_default());
                }
                witnesses => {
                    let may_go = witnesses.into_iter().flatten().filter(|&witness| self[witness].op == op::Phi);
                    may_go.for_each(|witness| watchers.entry(witness).or_default().push(phi));
                }
            }
        }
        phis.retain(|&phi| self[phi].op == op::Phi);
    }

    /// The first two different values besides itself that `phi` merges.
    #[inline]
    fn differing_args(&self, phi: Value) -> [Option<Value>; 2] {
        let mut others = self.args(phi).iter().map(|&arg| self.resolve(arg)).filter(|&arg| arg != phi);
        let first = others.next();
        [first, others.find(|&arg| Some(arg) != first)]
    }
}
