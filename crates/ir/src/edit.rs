//! All editing of a function. Each operation keeps edges, phi arguments and variable bindings consistent.

use std::sync::Arc;

use crate::{
    Align, Block, Edge, EntityRef, Function, Op, Ref, Signature, SignatureId, Slot, SlotData, SlotKind, SymbolId,
    SymbolRef, Type, Value, ValueData, function::INLINE_ARGS, list::List, op,
};

/// Values.
impl Function {
    /// Makes room for this many more values and blocks.
    pub fn reserve(&mut self, values: usize, blocks: usize) {
        self.values.reserve(values);
        self.blocks.reserve(blocks);
        self.edges.reserve(4 * blocks);
    }

    /// Makes a value in no block, to be placed by `insert_*` or `append`. Only the public fields of `data` count.
    #[inline]
    pub fn create(&mut self, data: ValueData, args: &[Value]) -> Value {
        let value = self.values.push(ValueData { block: Block::NONE, prev: Value::NONE, next: Value::NONE, ..data });
        self.set_args(value, args);
        value
    }

    /// The one leaf with this op, type, `aux` and reference.
    #[inline]
    pub fn leaf(&mut self, op: Op, ty: Type, aux: i64, reference: impl Into<Ref>) -> Value {
        let (aux, reference) = (if op == op::Const { ty.normalize(aux) } else { aux }, reference.into());
        let data = ValueData::new(op, ty).with_aux(aux).with_ref(reference);
        *self.leaves.entry((op, ty, aux, reference)).or_insert_with(|| self.values.push(data))
    }

    /// The `Const` of `ty` with these bits. A type wider than 64 bits sign-extends them.
    #[inline]
    pub fn make_const(&mut self, ty: Type, value: i64) -> Value {
        self.leaf(op::Const, ty, value, Ref::NONE)
    }

    pub fn symbol_addr(&mut self, symbol: SymbolId, offset: i64) -> Value {
        self.leaf(op::Addr, self.target.pointer, offset, symbol)
    }

    pub fn slot_addr(&mut self, slot: Slot, offset: i64) -> Value {
        self.leaf(op::StackAddr, self.target.pointer, offset, slot)
    }

    /// Changes how `value` is computed. It keeps its place, position and meaning, and must not become a leaf.
    #[inline]
    pub fn rewrite(&mut self, value: Value, data: ValueData, args: &[Value]) {
        let ValueData { block, prev, next, pos, .. } = self[value];
        self[value] = ValueData { block, prev, next, pos, ..data };
        self.set_args(value, args);
    }

    #[inline]
    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        let data = &mut self.values[value];
        match data.arg_count as usize {
            count @ ..=INLINE_ARGS => &mut data.args[..count],
            _ => &mut self.long_args[data.long_list().range()],
        }
    }

    #[inline]
    pub fn set_args(&mut self, value: Value, args: &[Value]) {
        if args.len() <= INLINE_ARGS {
            let data = &mut self.values[value];
            data.args = std::array::from_fn(|index| args.get(index).copied().unwrap_or_default());
            data.arg_count = args.len() as u8;
        } else {
            let list = List::from_iter(&mut self.long_args, args.iter().copied());
            self.set_long_list(value, list);
        }
    }

    pub fn push_arg(&mut self, value: Value, arg: Value) {
        let data = &mut self.values[value];
        let mut list = match data.arg_count as usize {
            count @ ..INLINE_ARGS => {
                data.args[count] = arg;
                data.arg_count += 1;
                return;
            }
            INLINE_ARGS => List::from_iter(&mut self.long_args, data.args),
            _ => data.long_list(),
        };
        list.push(&mut self.long_args, arg);
        self.set_long_list(value, list);
    }

    fn swap_remove_arg(&mut self, value: Value, index: usize) {
        let args = self.args_mut(value);
        args[index] = args[args.len() - 1];
        let data = &mut self.values[value];
        if data.arg_count as usize <= INLINE_ARGS {
            data.arg_count -= 1;
        } else {
            let list = data.long_list();
            self.set_long_list(value, List { len: list.len - 1, ..list });
        }
    }

    pub(crate) fn set_long_list(&mut self, value: Value, list: List) {
        self[value].args = [list.start, list.len, list.capacity, 0].map(|word| Value::new(word as usize));
        self[value].arg_count = u8::MAX;
    }

    /// Places `value` at the end of `block`.
    #[inline]
    pub fn append(&mut self, block: Block, value: Value) {
        self.link(value, block, self.blocks[block].last, Value::NONE);
    }

    /// Places `value` before `next`, and after the bindings that precede `next`.
    #[inline]
    pub fn insert_before(&mut self, next: Value, value: Value) {
        self.link(value, self[next].block, self[next].prev, next);
        if !self.bindings.is_empty() && !matches!(self[value].op, op::Phi | op::Result | op::Param) {
            self.bindings.hand_over(next, value);
        }
    }

    /// Places `value` directly after `prev`, before any binding that follows `prev`.
    #[inline]
    pub fn insert_after(&mut self, prev: Value, value: Value) {
        self.link(value, self[prev].block, prev, self[prev].next);
    }

    /// Adds a phi at the head of `block`. Its arguments may be pushed later.
    pub fn add_phi(&mut self, block: Block, ty: Type, args: &[Value]) -> Value {
        let phi = self.create(ValueData::new(op::Phi, ty), args);
        self.link(phi, block, Value::NONE, self.blocks[block].first);
        phi
    }

    #[inline]
    fn link(&mut self, value: Value, block: Block, prev: Value, next: Value) {
        let data = &mut self.values[value];
        (data.block, data.prev, data.next) = (block, prev, next);
        *self.forward_link(block, prev) = value;
        *self.backward_link(block, next) = value;
    }

    #[inline]
    fn forward_link(&mut self, block: Block, prev: Value) -> &mut Value {
        if prev.is_none() { &mut self.blocks[block].first } else { &mut self.values[prev].next }
    }

    #[inline]
    fn backward_link(&mut self, block: Block, next: Value) -> &mut Value {
        if next.is_none() { &mut self.blocks[block].last } else { &mut self.values[next].prev }
    }

    /// Takes `value` out of its block, to drop it or to place it elsewhere. The bindings before it stay where they
    /// are; those to it stay true, because a binding to a value that has not run shows nothing.
    ///
    /// Change a terminator with [`rewrite`](Self::rewrite) instead, and drop a store with
    /// [`remove_store`](Self::remove_store).
    #[inline]
    pub fn remove(&mut self, value: Value) {
        let ValueData { block, prev, next, .. } = self[value];
        *self.forward_link(block, prev) = next;
        *self.backward_link(block, next) = prev;
        let data = &mut self.values[value];
        (data.block, data.prev, data.next) = (Block::NONE, Value::NONE, Value::NONE);
        if !self.bindings.is_empty() {
            self.bindings.hand_over(value, next);
        }
    }

    /// Removes `value` and makes its uses mean `replacement`. They say so after [`resolve_args`](Self::resolve_args)
    /// or [`forward_copies`](Self::forward_copies); a pass calls the latter before it ends.
    #[inline]
    pub fn replace(&mut self, value: Value, replacement: Value) {
        let replacement = self.resolve(replacement);
        debug_assert_ne!(value, replacement);
        if self.is_placed(value) {
            self.remove(value);
        }
        self.rewrite(value, ValueData::new(op::Copy, self[value].ty), &[replacement]);
        self.has_copies = true;
    }

    /// What `value` has been replaced by, or itself.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while self[value].op == op::Copy && !self.is_placed(value) {
            value = self[value].args[0];
        }
        value
    }

    /// Makes the arguments of `value` name their replacements, and says whether any changed.
    #[inline]
    pub fn resolve_args(&mut self, value: Value) -> bool {
        self.has_copies && self.may_name_copy(value) && self.replace_copies(value)
    }

    #[inline]
    fn may_name_copy(&self, value: Value) -> bool {
        let is_copy = |arg: Value| self.values.get(arg).is_some_and(|arg| arg.op == op::Copy);
        let data = &self[value];
        data.has_long_list() || data.padded_args(value).into_iter().fold(false, |any, arg| any | is_copy(arg))
    }

    fn replace_copies(&mut self, value: Value) -> bool {
        let mut changed = false;
        for index in 0..self.args(value).len() {
            let arg = self.arg(value, index);
            let resolved = self.resolve_and_shorten(arg);
            if resolved != arg {
                self.args_mut(value)[index] = resolved;
                changed = true;
            }
        }
        changed
    }

    /// A long chain of replacements would otherwise be walked once for each use.
    #[inline]
    pub(crate) fn resolve_and_shorten(&mut self, mut value: Value) -> Value {
        let resolved = self.resolve(value);
        while value != resolved {
            value = std::mem::replace(&mut self[value].args[0], resolved);
        }
        resolved
    }

    /// Replaces the `Const` `old` by one of another type with the same bits.
    pub fn retire_constant(&mut self, old: Value, ty: Type, bits: i64) {
        self.leaves.remove(&(op::Const, self[old].ty, bits, Ref::NONE));
        let new = self.make_const(ty, bits);
        self.replace(old, new);
        self[old].ty = ty;
    }

    /// Resolves all arguments and bindings.
    pub fn forward_copies(&mut self) {
        if !self.has_copies {
            return;
        }
        let has_bindings = self.has_bindings();
        let mut users = [Value::NONE; 256];
        // Listing the users first spares a branch on each value.
        for first in (0..self.value_count()).step_by(users.len()) {
            let mut count = 0;
            for (index, data) in (first..).zip(self.values.as_values_slice()[first..].iter().take(users.len())) {
                users[count] = Value::new(index);
                count += usize::from(!data.block.is_none() | has_bindings & (data.op != op::Copy));
            }
            users[..count].iter().for_each(|&user| _ = self.resolve_args(user));
        }
        self.forward_bindings();
        self.has_copies = false;
    }
}

/// Blocks and edges.
impl Function {
    pub fn add_block(&mut self) -> Block {
        self.known_dominators.forget();
        self.blocks.push(Default::default())
    }

    pub fn set_frequency(&mut self, block: Block, frequency: u32) {
        self.blocks[block].frequency = frequency;
    }

    /// Adds the next successor of `from`. The caller pushes an argument onto each phi of `to`.
    #[inline]
    pub fn add_edge(&mut self, from: Block, to: Block) {
        self.known_dominators.forget();
        let (succ, pred) = (self.blocks[from].succs.len, self.blocks[to].preds.len);
        self.blocks[from].succs.push(&mut self.edges, Edge { block: to, index: pred });
        self.blocks[to].preds.push(&mut self.edges, Edge { block: from, index: succ });
    }

    /// Points successor `succ` of `from` at `to`. The caller pushes an argument onto each phi of `to`.
    pub fn redirect_edge(&mut self, from: Block, succ: usize, to: Block) {
        self.remove_pred(self.succs(from)[succ]);
        let pred = self.blocks[to].preds.len;
        self.blocks[to].preds.push(&mut self.edges, Edge { block: from, index: succ as u32 });
        self.join(Edge { block: from, index: succ as u32 }, Edge { block: to, index: pred });
    }

    /// Removes successor `succ` of `from` and its phi arguments. The last successor takes its index.
    pub fn remove_edge(&mut self, from: Block, succ: usize) {
        self.remove_pred(self.succs(from)[succ]);
        let last = self.succs(from).len() - 1;
        if succ != last {
            self.join(Edge { block: from, index: succ as u32 }, self.succs(from)[last]);
        }
        self.blocks[from].succs.len -= 1;
    }

    fn remove_pred(&mut self, to: Edge) {
        self.known_dominators.forget();
        let mut cursor = self.cursor(to.block);
        while let Some(phi) = cursor.next(self).filter(|&value| self[value].op == op::Phi) {
            self.swap_remove_arg(phi, to.index as usize);
        }
        let last = self.preds(to.block).len() - 1;
        if to.index as usize != last {
            self.join(self.preds(to.block)[last], to);
        }
        self.blocks[to.block].preds.len -= 1;
    }

    /// Makes the two existing ends `from` and `to` one edge.
    fn join(&mut self, from: Edge, to: Edge) {
        self.known_dominators.forget();
        self.edges[(self.blocks[from.block].succs.start + from.index) as usize] = to;
        self.edges[(self.blocks[to.block].preds.start + to.index) as usize] = from;
    }

    pub fn swap_succs(&mut self, block: Block, a: usize, b: usize) {
        let (to_a, to_b) = (self.succs(block)[a], self.succs(block)[b]);
        self.join(Edge { block, index: a as u32 }, to_b);
        self.join(Edge { block, index: b as u32 }, to_a);
    }

    /// Makes `block` jump to its successor `succ` and drops its other edges.
    pub fn keep_only_succ(&mut self, block: Block, succ: usize) {
        self.swap_succs(block, 0, succ);
        for other in (1..self.succs(block).len()).rev() {
            self.remove_edge(block, other);
        }
        self.rewrite(self.terminator(block), ValueData::new(op::Jump, Type::VOID), &[]);
    }

    /// Removes all edges that leave `block`.
    pub fn clear_succs(&mut self, block: Block) {
        for succ in (0..self.succs(block).len()).rev() {
            self.remove_edge(block, succ);
        }
    }

    /// Puts a new block, which only jumps, on successor `succ` of `from`.
    pub fn split_edge(&mut self, from: Block, succ: usize) -> Block {
        let (to, block) = (self.succs(from)[succ], self.add_block());
        self.blocks[block].preds = List::from_iter(&mut self.edges, [to]);
        self.blocks[block].succs = List::from_iter(&mut self.edges, [to]);
        self.join(Edge { block: from, index: succ as u32 }, Edge { block, index: 0 });
        self.join(Edge { block, index: 0 }, to);
        let jump = self.create(ValueData::new(op::Jump, Type::VOID), &[]);
        self.append(block, jump);
        block
    }

    /// Moves `first`, all values after it and the successors into a new block. The caller ends the old block.
    /// The bindings before `first` move too. It takes time in the number of values moved.
    pub fn split_block(&mut self, first: Value) -> Block {
        let (old, new) = (self[first].block, self.add_block());
        let (prev, last) = (self[first].prev, self.blocks[old].last);
        *self.forward_link(old, prev) = Value::NONE;
        self.blocks[old].last = prev;
        self.adopt(new, first, last, old);
        new
    }

    /// Appends the only successor of `block` to it. That successor has no other predecessor.
    pub fn merge_succ(&mut self, block: Block) {
        let (jump, succ) = (self.terminator(block), self.succs(block)[0].block);
        while let Some(phi) = self.first(succ).filter(|&value| self[value].op == op::Phi) {
            self.replace(phi, self.arg(phi, 0));
        }
        self.adopt(block, self.blocks[succ].first, self.blocks[succ].last, succ);
        self.blocks[succ] = Default::default();
        self.remove(jump);
    }

    /// Appends the chain `first..=last` to `block`, which also takes over the successors of `old`.
    fn adopt(&mut self, block: Block, first: Value, last: Value, old: Block) {
        self.known_dominators.forget();
        let prev = std::mem::replace(&mut self.blocks[block].last, last);
        *self.forward_link(block, prev) = first;
        self[first].prev = prev;
        let mut value = first;
        while !value.is_none() {
            self[value].block = block;
            value = self[value].next;
        }
        self.blocks[block].succs = std::mem::take(&mut self.blocks[old].succs);
        for index in 0..self.succs(block).len() {
            self.join(Edge { block, index: index as u32 }, self.succs(block)[index]);
        }
    }

    /// Empties an unreachable block and removes the edges that leave it.
    pub fn remove_block(&mut self, block: Block) {
        self.clear_succs(block);
        while let Some(value) = self.first(block) {
            self.remove(value);
        }
    }
}

/// The side tables. These search linearly; a caller that adds many entries keeps its own map.
impl Function {
    pub fn add_symbol(&mut self, symbol: SymbolRef) -> SymbolId {
        let known = self.symbols.iter().find(|(_, known)| **known == symbol).map(|(id, _)| id);
        known.unwrap_or_else(|| self.symbols.push(symbol))
    }

    pub fn add_signature(&mut self, signature: impl Into<Arc<Signature>>) -> SignatureId {
        let signature = signature.into();
        let known = self.signatures.iter().find(|(_, known)| **known == signature).map(|(id, _)| id);
        known.unwrap_or_else(|| self.signatures.push(signature))
    }

    pub fn add_slot(&mut self, size: u64, align: Align) -> Slot {
        self.slots.push(SlotData::new(size, align, SlotKind::Local))
    }
}
