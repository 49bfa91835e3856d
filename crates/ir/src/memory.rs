//! Deriving the memory chain from the order of values.

use crate::*;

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
        let mut others = self.args(phi).iter().map(|&arg| self.resolve(arg)).filter(|&arg| arg != phi);
        others.next().filter(|&first| others.all(|arg| arg == first))
    }

    /// Replaces those of `phis` that merge only one value, and leaves the rest in the list.
    pub fn remove_trivial_phis(&mut self, phis: &mut Vec<Value>) {
        loop {
            let before = phis.len();
            phis.retain(|&phi| self.trivial_phi_arg(phi).inspect(|&only| self.replace(phi, only)).is_none());
            if phis.len() == before {
                return;
            }
            // Triviality spreads outwards from inner loops as well as forwards.
            phis.reverse();
        }
    }
}
