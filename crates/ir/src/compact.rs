//! Renumbering a function, so that it is dense, is walked in memory order, and equals any function of its shape.

use crate::{function::BlockData, list::List, *};

impl Function {
    /// A copy with the reachable blocks in reverse postorder; see [`reordered`](Self::reordered).
    pub fn compacted(&self) -> Self {
        self.reordered(&self.reverse_postorder())
    }

    /// A copy with only the blocks of `order`, numbered in that order, and their values numbered in sequence after
    /// them. Replaced values are resolved. The side tables keep their ids.
    pub fn reordered(&self, order: &[Block]) -> Self {
        let mut new = Self {
            attributes: self.attributes.clone(),
            stage: self.stage,
            slots: self.slots.clone(),
            symbols: self.symbols.clone(),
            signatures: self.signatures.clone(),
            aggregates: self.aggregates.clone(),
            assembly: self.assembly.clone(),
            alias_tags: self.alias_tags.clone(),
            source: self.source.clone(),
            ..Self::new(self.target, self.signature.clone())
        };
        let mut blocks = vec![Block::NONE; self.block_count()];
        let mut values = vec![Value::NONE; self.value_count()];
        let mut placed = Vec::with_capacity(self.value_count());
        new.blocks.reserve(order.len());
        for &block in order {
            let first = Value::new(placed.len());
            for value in self.values(block) {
                values[value.index()] = Value::new(placed.len());
                placed.push(value);
            }
            let (last, frequency) = (Value::new(placed.len() - 1), self.frequency(block));
            blocks[block.index()] = new.blocks.push(BlockData { first, last, frequency, ..Default::default() });
        }
        self.copy_edges(&mut new, order, &blocks);

        new.values.reserve_exact(placed.len() + self.leaves.len());
        new.leaves.reserve(self.leaves.len());
        let renumbered = |value: Value| value.some().map_or(value, |value| values[value.index()]);
        for &value in &placed {
            let data = &self[value];
            let (block, prev, next) = (blocks[data.block.index()], renumbered(data.prev), renumbered(data.next));
            new.values.push(ValueData { block, prev, next, ..*data });
        }
        let mut args = Vec::new();
        for (index, &value) in placed.iter().enumerate() {
            let data = &self[value];
            args.clear();
            for (at, &arg) in self.args(value).iter().enumerate() {
                if data.op != op::Phi || !blocks[self.preds(data.block)[at].block.index()].is_none() {
                    args.push(self.copy_operand(&mut new, &mut values, arg));
                }
            }
            new.set_args(Value::new(index), &args);
        }
        if self.stage == Stage::Allocated {
            self.copy_locations(&mut new, &placed);
        }
        // Last, so that bindings do not sway the numbers of other values.
        for &value in placed.iter().filter(|_| self.has_bindings()) {
            for Binding { piece, bound } in self.bindings_before(value) {
                let bound = bound.map(|value| self.copy_bound(&mut new, &mut values, value, MAX_RECOMPUTED_DEPTH));
                new.bind_before(values[value.index()], Binding { piece, bound });
            }
        }
        new
    }

    fn copy_edges(&self, new: &mut Self, order: &[Block], blocks: &[Block]) {
        new.edges.reserve_exact(2 * order.iter().map(|&block| self.succs(block).len()).sum::<usize>());
        for &block in order {
            new.blocks[blocks[block.index()]].succs =
                List::from_iter(&mut new.edges, self.succs(block).iter().copied());
        }
        for &old in order {
            let block = blocks[old.index()];
            let preds = self.preds(old).iter().map(|pred| Edge { block: blocks[pred.block.index()], ..*pred });
            let preds = List::from_iter(&mut new.edges, preds.filter(|pred| !pred.block.is_none()));
            new.blocks[block].preds = preds;
            for (index, at) in (0..).zip(preds.range()) {
                let pred = new.edges[at];
                new.edges[(new.blocks[pred.block].succs.start + pred.index) as usize] = Edge { block, index };
            }
        }
    }

    fn copy_locations(&self, new: &mut Self, placed: &[Value]) {
        let mut locs = Vec::new();
        for (index, &value) in placed.iter().enumerate() {
            let count = if self[value].op == op::Phi { 0 } else { self.args(value).len() };
            locs.clear();
            locs.extend((0..count).map(|arg| self.locations.arg(value, arg)));
            new.locations.set(Value::new(index), self.locations.result(value), &locs);
        }
    }

    #[inline]
    fn copy_operand(&self, new: &mut Self, values: &mut [Value], value: Value) -> Value {
        if values[value.index()].is_none() {
            let resolved = self.resolve(value);
            let data = &self[resolved];
            values[value.index()] = values[resolved.index()].some().unwrap_or_else(|| {
                assert!(self.is(resolved, Traits::LEAF), "{resolved} is used but was removed");
                new.leaf(data.op, data.ty, data.aux, data.reference)
            });
        }
        values[value.index()]
    }

    /// A removed value is kept for its bindings if a debugger can compute it again from others.
    fn copy_bound(&self, new: &mut Self, values: &mut [Value], value: Value, depth: u32) -> Option<Value> {
        let value = self.resolve(value);
        if !values[value.index()].is_none() || self.is(value, Traits::LEAF) {
            return Some(self.copy_operand(new, values, value));
        }
        if depth == 0 || self.is_placed(value) || !self.is_recomputable(value) {
            return None;
        }
        let args = self.args(value).iter().map(|&arg| self.copy_bound(new, values, arg, depth - 1));
        let args = args.collect::<Option<smallvec::SmallVec<[Value; 4]>>>()?;
        values[value.index()] = new.create(self[value], &args);
        Some(values[value.index()])
    }
}

/// How many removed values may lie between a binding and values that still exist.
const MAX_RECOMPUTED_DEPTH: u32 = 4;
