//! Renumbering a function, so that it is dense, is walked in memory order, and equals any function of its shape.

use smallvec::SmallVec;

use crate::{Binding, Block, Edge, EntityRef, Function, Stage, Traits, Value, function::BlockData, list::List, op};

impl Function {
    /// A copy with the reachable blocks in reverse postorder; see [`reordered`](Self::reordered).
    pub fn compacted(&self) -> Self {
        self.reordered(&self.reverse_postorder())
    }

    /// The same, without copying the side tables.
    pub fn into_compacted(self) -> Self {
        let order = self.reverse_postorder();
        self.into_reordered(&order)
    }

    /// A copy to edit, with room for `extra` more values.
    pub fn with_room(&self, extra: usize) -> Self {
        let mut values = Vec::with_capacity(self.value_count() + extra);
        values.extend_from_slice(self.values.as_values_slice());
        Self {
            locations: self.locations.clone(),
            values: values.into(),
            long_args: self.long_args.clone(),
            blocks: self.blocks.clone(),
            edges: self.edges.clone(),
            leaves: self.leaves.clone(),
            bindings: self.bindings.clone(),
            has_copies: self.has_copies,
            lineage: self.lineage.clone(),
            ..self.without_code()
        }
    }

    /// A copy with only the blocks of `order`, numbered in that order, and their values numbered in sequence after
    /// them. Replaced values are resolved. The side tables keep their ids.
    pub fn reordered(&self, order: &[Block]) -> Self {
        self.copy_code(self.without_code(), order)
    }

    /// The same, without copying the side tables.
    pub fn into_reordered(self, order: &[Block]) -> Self {
        let new = self.copy_code(Self::new(self.target, self.signature.clone()), order);
        let Self { attributes, stage, slots, stack_objects, symbols, signatures, .. } = self;
        let Self { slot_names, aggregates, assembly, alias_tags, source, .. } = self;
        Self {
            attributes,
            stage,
            slots,
            stack_objects,
            slot_names,
            symbols,
            signatures,
            aggregates,
            assembly,
            alias_tags,
            source,
            ..new
        }
    }

    fn copy_code(&self, mut new: Self, order: &[Block]) -> Self {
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
        new.lineage = self.lineage.as_ref().map(|lineage| lineage.renumbered(order, &placed));

        new.values.reserve_exact(placed.len() + self.leaves.len());
        // The addresses of promoted slots are leaves that nothing uses any more.
        new.leaves.reserve(self.leaves.len().min(placed.len() / 2));
        placed.iter().for_each(|&value| _ = new.values.push(self[value]));
        for (block, &old) in new.block_ids().zip(order) {
            let BlockData { first, last, preds, .. } = new.blocks[block];
            let has_lost_preds = preds.len != self.blocks[old].preds.len;
            for (index, &value) in (first.index()..).zip(&placed[first.index()..=last.index()]) {
                let copy = Value::new(index);
                let data = &mut new[copy];
                data.block = block;
                data.prev = if copy == first { Value::NONE } else { Value::new(index - 1) };
                data.next = if copy == last { Value::NONE } else { Value::new(index + 1) };
                let keeps_all_args = !has_lost_preds || data.op != op::Phi;
                if keeps_all_args && !data.has_long_list() {
                    let args = data.padded_args(value).map(|arg| self.copy_operand(&mut new, &mut values, arg));
                    new[copy].args = args;
                    new[copy].args = new[copy].padded_args(Value::NONE);
                } else {
                    let is_kept =
                        |at: usize| self[value].op != op::Phi || !blocks[self.preds(old)[at].block.index()].is_none();
                    let kept = self.args(value).iter().enumerate().filter(|&(at, _)| is_kept(at));
                    let args: SmallVec<[Value; 16]> =
                        kept.map(|(_, &arg)| self.copy_operand(&mut new, &mut values, arg)).collect();
                    new.set_args(copy, &args);
                }
            }
        }
        if self.stage == Stage::Allocated {
            self.copy_locations(&mut new, &placed);
        }
        new.bindings.reserve_like(&self.bindings, placed.len());
        // Last, so that bindings do not sway the numbers of other values.
        for &value in placed.iter().filter(|_| self.has_bindings()) {
            let mut bindings = self.bindings_before(value).peekable();
            while let Some(Binding { piece, bound }) = bindings.next() {
                if !piece.variable.is_none() && bindings.peek().is_some_and(|next| next.piece == piece) {
                    continue;
                }
                let bound = bound.map(|value| self.copy_bound(&mut new, &mut values, value, MAX_RECOMPUTED_DEPTH));
                new.bind_before(values[value.index()], Binding { piece, bound });
            }
        }
        new.bindings.shrink();
        new
    }

    fn without_code(&self) -> Self {
        Self {
            attributes: self.attributes.clone(),
            stage: self.stage,
            slots: self.slots.clone(),
            stack_objects: self.stack_objects.clone(),
            slot_names: self.slot_names.clone(),
            symbols: self.symbols.clone(),
            signatures: self.signatures.clone(),
            aggregates: self.aggregates.clone(),
            assembly: self.assembly.clone(),
            alias_tags: self.alias_tags.clone(),
            source: self.source.clone(),
            ..Self::new(self.target, self.signature.clone())
        }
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
        new.locations.reserve(placed.len());
        for (index, &value) in placed.iter().enumerate() {
            let count = if self[value].op == op::Phi { 0 } else { self.args(value).len() };
            locs.clear();
            locs.extend((0..count).map(|arg| self.locations.arg(value, arg)));
            new.locations.set(Value::new(index), self.locations.result(value), &locs);
        }
    }

    #[inline]
    fn copy_operand(&self, new: &mut Self, values: &mut [Value], value: Value) -> Value {
        values[value.index()].some().unwrap_or_else(|| self.copy_leaf_or_replacement(new, values, value))
    }

    #[inline(never)]
    fn copy_leaf_or_replacement(&self, new: &mut Self, values: &mut [Value], value: Value) -> Value {
        let resolved = self.resolve(value);
        let data = &self[resolved];
        values[value.index()] = values[resolved.index()].some().unwrap_or_else(|| {
            assert!(self.is(resolved, Traits::LEAF), "{resolved} is used but was removed");
            new.leaf(data.op, data.ty, data.aux, data.reference)
        });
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
        let args = args.collect::<Option<SmallVec<[Value; 4]>>>()?;
        values[value.index()] = new.create(self[value], &args);
        Some(values[value.index()])
    }
}

/// How many removed values may lie between a binding and values that still exist.
const MAX_RECOMPUTED_DEPTH: u32 = 5;
