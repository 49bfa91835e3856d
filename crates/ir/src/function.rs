//! A function's storage, and reading it. `edit.rs` changes it.
//!
//! A block is an ordered list of values: phis first, one terminator last, every definition before its uses. The
//! terminator's op is the block's kind and its arguments are the control values. A value outside all blocks is a
//! leaf, a `Copy` that forwards to its replacement, or a removed value that only bindings still refer to.

use std::{
    ops::{Index, IndexMut},
    sync::Arc,
};

use rustc_hash::FxHashMap;

use crate::{
    Aggregate, AggregateId, Align, AssemblyId, Attributes, Bindings, Block, CallTraits, EntityRef, Locations, Op,
    OpRow, Pos, PrimaryMap, Ref, Signature, SignatureId, Slot, SourceIds, SymbolId, SymbolRef, Target, Traits, Type,
    Value, dominators, list::List, op,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    pub target: &'static Target,
    pub signature: Arc<Signature>,
    pub attributes: Attributes,
    pub stage: Stage,
    pub slots: PrimaryMap<Slot, SlotData>,
    /// The slots that hold `ref`s, with the offsets of those, ascending.
    pub stack_objects: std::collections::BTreeMap<Slot, Arc<[u32]>>,
    /// What the reports of a sanitizer call some slots.
    pub slot_names: std::collections::BTreeMap<Slot, crate::Name>,
    pub symbols: PrimaryMap<SymbolId, SymbolRef>,
    pub signatures: PrimaryMap<SignatureId, Arc<Signature>>,
    pub aggregates: PrimaryMap<AggregateId, Aggregate>,
    pub assembly: PrimaryMap<AssemblyId, Arc<Assembly>>,
    /// A value's `tag` is an index into this, plus one.
    pub alias_tags: Vec<AliasTag>,
    pub source: SourceIds,
    /// Filled at [`Stage::Allocated`].
    pub locations: Locations,
    pub(crate) values: PrimaryMap<Value, ValueData>,
    pub(crate) long_args: Vec<Value>,
    pub(crate) blocks: PrimaryMap<Block, BlockData>,
    pub(crate) edges: Vec<Edge>,
    pub(crate) leaves: FxHashMap<(Op, Type, i64, Ref), Value>,
    pub(crate) bindings: Bindings,
    /// Some argument may name a replaced value.
    pub(crate) has_copies: bool,
    pub(crate) known_dominators: dominators::KnownDominators,
    /// A build has none.
    pub(crate) lineage: Option<Box<crate::lineage::Lineage>>,
}

/// How far a function is from machine code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    #[default]
    Generic,
    /// Calls are expanded and machine ops may appear. Types say only which registers a value needs.
    Lowered,
    /// Blocks are in their final order, and every use has a location.
    Allocated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotData {
    pub size: u64,
    pub align: Align,
    pub kind: SlotKind,
    pub arrays: Arrays,
    /// A debugger reads it, so each write to it stays, and stays in its place.
    pub is_watched: bool,
}

impl SlotData {
    pub const fn new(size: u64, align: Align, kind: SlotKind) -> Self {
        Self { size, align, kind, arrays: Arrays::None, is_watched: false }
    }
}

/// The largest array in a local. A stack protector puts those that are likeliest to be overrun next to its guard.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arrays {
    #[default]
    None,
    Small,
    /// Of at least [`Arrays::LARGE_BYTES`].
    Large,
}

impl Arrays {
    pub const LARGE_BYTES: u64 = 8;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotKind {
    Local,
    Spill,
    /// The stack arguments that this function received.
    Incoming,
    /// The stack arguments of the calls that it makes.
    Outgoing,
    /// A local that may be overrun. It lies above all others, below only the guard.
    Buffer,
    Guard,
    /// Where `Invoke` leaves its results or the exception, each [`LANDING_STRIDE`] bytes after the last.
    Landing,
}

pub const LANDING_STRIDE: u32 = 64;

/// An inline assembly statement, in the syntax of [`assembly`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assembly {
    pub template: String,
    pub constraints: String,
    pub signature: Signature,
}

/// What a memory access goes through, for type-based alias analysis: (hash of a type's name, offset in that type),
/// from the outermost struct to the accessed scalar and on through its ancestors to the root.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AliasTag(pub Arc<[(u32, u32)]>);

impl AliasTag {
    /// How a step of a path names a type.
    pub fn hash_of(type_name: &[u8]) -> u32 {
        xxhash_rust::xxh3::xxh3_64(type_name) as u32
    }

    pub fn is_of(&self, type_name: &str) -> bool {
        self.0.first().is_some_and(|step| step.0 == Self::hash_of(type_name.as_bytes()))
    }

    pub fn may_alias(&self, other: &Self) -> bool {
        let within = |inner: &Self, outer: &Self| inner.0.first().is_none_or(|base| outer.0.contains(base));
        let root = |tag: &Self| tag.0.last().map(|step| step.0);
        within(self, other) || within(other, self) || root(self) != root(other)
    }
}

bitflags::bitflags! {
    /// Promises about an integer op or a `PtrAdd`. The result of breaking one is poison.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        const NSW = 1;
        const NUW = 1 << 1;
        const EXACT = 1 << 2;
        /// No promise, but leave for a sum that uses this `FMul` to do without its rounding.
        const FUSES = 1 << 3;
        /// No promise, but leave to take the terms or the factors of a chain of such float ops in any order.
        const REORDERS = 1 << 4;
    }
}

/// The estimated frequency of the entry block.
pub const ENTRY_FREQUENCY: u32 = 1024;

pub(crate) const INLINE_ARGS: usize = 4;

/// One operation. Make one with [`ValueData::new`] and the `with_` methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueData {
    pub op: Op,
    pub ty: Type,
    /// The op's fields, packed; see [`field`].
    pub aux: i64,
    pub reference: Ref,
    pub pos: Pos,
    pub flags: Flags,
    /// The alignment of the memory that the op accesses.
    pub align: Align,
    /// Which of `Function::alias_tags` the access has, or 0 for none.
    pub tag: u16,
    /// Above `INLINE_ARGS`, `args` holds a `List` in `Function::long_args`.
    pub(crate) arg_count: u8,
    pub(crate) args: [Value; INLINE_ARGS],
    pub(crate) block: Block,
    pub(crate) prev: Value,
    pub(crate) next: Value,
}

impl ValueData {
    #[inline]
    pub fn new(op: Op, ty: Type) -> Self {
        Self {
            op,
            ty,
            aux: 0,
            reference: Ref::NONE,
            pos: Pos::NONE,
            flags: Flags::empty(),
            align: Align::BYTE,
            tag: 0,
            arg_count: 0,
            args: [Value::NONE; INLINE_ARGS],
            block: Block::NONE,
            prev: Value::NONE,
            next: Value::NONE,
        }
    }

    #[inline]
    pub fn with_aux(self, aux: i64) -> Self {
        Self { aux, ..self }
    }

    #[inline]
    pub fn with_ref(self, reference: impl Into<Ref>) -> Self {
        Self { reference: reference.into(), ..self }
    }

    #[inline]
    pub fn with_pos(self, pos: Pos) -> Self {
        Self { pos, ..self }
    }

    #[inline]
    pub fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    #[inline]
    pub fn with_access(self, align: Align, tag: u16) -> Self {
        Self { align, tag, ..self }
    }

    /// The block that holds the value, or `Block::NONE`.
    #[inline]
    pub fn block(&self) -> Block {
        self.block
    }

    /// The arguments of a value that has few, and then `filler`. A loop over these needs no branch on their number,
    /// which is hard to predict.
    #[inline]
    pub(crate) fn padded_args(&self, filler: Value) -> [Value; INLINE_ARGS] {
        std::array::from_fn(|at| std::hint::select_unpredictable(at < self.arg_count.into(), self.args[at], filler))
    }

    #[inline]
    pub(crate) fn has_long_list(&self) -> bool {
        usize::from(self.arg_count) > INLINE_ARGS
    }

    #[inline]
    pub(crate) fn long_list(&self) -> List {
        List { start: self.args[0].as_u32(), len: self.args[1].as_u32(), capacity: self.args[2].as_u32() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct BlockData {
    pub first: Value,
    pub last: Value,
    pub preds: List,
    pub succs: List,
    pub frequency: u32,
}

/// The far end of an edge: the block, and the edge's index among that block's predecessors or successors.
/// Two blocks may be joined by several edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub block: Block,
    pub index: u32,
}

impl Index<Value> for Function {
    type Output = ValueData;

    #[inline]
    fn index(&self, value: Value) -> &ValueData {
        &self.values[value]
    }
}

/// For the public fields of a value that is no leaf. To change all of it, use [`Function::rewrite`].
impl IndexMut<Value> for Function {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut ValueData {
        &mut self.values[value]
    }
}

impl Function {
    /// A function without blocks. [`Builder::start`] gives it an entry.
    pub fn new(target: &'static Target, signature: impl Into<Arc<Signature>>) -> Self {
        Self {
            target,
            signature: signature.into(),
            attributes: Default::default(),
            stage: Stage::Generic,
            slots: Default::default(),
            stack_objects: Default::default(),
            slot_names: Default::default(),
            symbols: Default::default(),
            signatures: Default::default(),
            aggregates: Default::default(),
            assembly: Default::default(),
            alias_tags: Default::default(),
            source: Default::default(),
            locations: Default::default(),
            values: Default::default(),
            long_args: Default::default(),
            blocks: Default::default(),
            edges: Default::default(),
            leaves: Default::default(),
            bindings: Default::default(),
            has_copies: false,
            known_dominators: Default::default(),
            lineage: None,
        }
    }

    /// One more than the highest value id: the size of a side table.
    #[inline]
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// One more than the highest block id.
    #[inline]
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Every value id so far, in or out of a block. It does not borrow the function.
    pub fn value_ids(&self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<> {
        self.values.keys()
    }

    /// Every block id so far, emptied blocks too. It does not borrow the function.
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + use<> {
        self.blocks.keys()
    }

    /// The blocks that hold values, by id.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> {
        self.block_ids().filter(|&block| self.first(block).is_some())
    }

    #[inline]
    pub fn values(&self, block: Block) -> impl Iterator<Item = Value> {
        std::iter::successors(self.first(block), |&value| self.next(value))
    }

    #[inline]
    pub fn values_rev(&self, block: Block) -> impl Iterator<Item = Value> {
        std::iter::successors(self.blocks[block].last.some(), |&value| self.prev(value))
    }

    /// The values of all blocks.
    pub fn placed_values(&self) -> impl Iterator<Item = Value> {
        self.block_ids().flat_map(|block| self.values(block))
    }

    /// Whether any value, placed or not, has a type that is `wanted`. Few types are asked about twice.
    pub fn has_type(&self, wanted: impl Fn(Type) -> bool) -> bool {
        let mut asked = [None; 16];
        self.values.values().any(|data| asked[data.ty.bucket()].replace(data.ty) != Some(data.ty) && wanted(data.ty))
    }

    /// Walks `block` without borrowing the function.
    #[inline]
    pub fn cursor(&self, block: Block) -> Cursor {
        Cursor(self.first(block))
    }

    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Value> {
        self.values(block).take_while(|&value| self[value].op == op::Phi)
    }

    /// The first value of a finished block that is no phi.
    pub fn after_phis(&self, block: Block) -> Value {
        self.values(block).find(|&value| self[value].op != op::Phi).expect("a terminator is no phi")
    }

    /// The first value of a finished block that does not come into being on the way there.
    pub fn after_arrivals(&self, block: Block) -> Value {
        let arrives = |value: Value| matches!(self[value].op, op::Phi | op::Result);
        self.values(block).find(|&value| !arrives(value)).expect("a block has a terminator")
    }

    #[inline]
    pub fn first(&self, block: Block) -> Option<Value> {
        self.blocks[block].first.some()
    }

    /// The first value of a finished block.
    #[inline]
    pub fn head(&self, block: Block) -> Value {
        self.first(block).expect("a finished block has at least its terminator")
    }

    /// The `Entry` value, which is the memory that the function gets.
    #[inline]
    pub fn entry(&self) -> Value {
        self.head(Block::ENTRY)
    }

    /// The value after one that is no terminator.
    #[inline]
    pub fn after(&self, value: Value) -> Value {
        self.next(value).expect("only a terminator ends a block")
    }

    /// The last value of `block`.
    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        self.blocks[block].last
    }

    #[inline]
    pub fn next(&self, value: Value) -> Option<Value> {
        self[value].next.some()
    }

    #[inline]
    pub fn prev(&self, value: Value) -> Option<Value> {
        self[value].prev.some()
    }

    /// How often `block` is expected to run for every [`ENTRY_FREQUENCY`] calls. It is 0 until it is estimated.
    #[inline]
    pub fn frequency(&self, block: Block) -> u32 {
        self.blocks[block].frequency
    }

    /// In the order of the block's phi arguments.
    #[inline]
    pub fn preds(&self, block: Block) -> &[Edge] {
        &self.edges[self.blocks[block].preds.range()]
    }

    #[inline]
    pub fn succs(&self, block: Block) -> &[Edge] {
        &self.edges[self.blocks[block].succs.range()]
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        let data = &self[value];
        data.args.get(..data.arg_count as usize).unwrap_or_else(|| &self.long_args[data.long_list().range()])
    }

    #[inline]
    pub fn arg(&self, value: Value, index: usize) -> Value {
        self.args(value)[index]
    }

    #[inline]
    pub fn row(&self, value: Value) -> &'static OpRow {
        self.target.row(self[value].op)
    }

    /// Whether the value's op has any of `traits`.
    #[inline]
    pub fn is(&self, value: Value, traits: Traits) -> bool {
        self.row(value).is(traits)
    }

    #[inline]
    pub fn is_placed(&self, value: Value) -> bool {
        !self[value].block.is_none()
    }

    /// The value of a `Const`.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<i64> {
        (self[value].op == op::Const).then_some(self[value].aux)
    }

    /// The memory that `value` takes.
    #[inline]
    pub fn memory_arg(&self, value: Value) -> Option<Value> {
        if self.is(value, Traits::READS_MEMORY) { self.args(value).last().copied() } else { None }
    }

    pub fn has_watched_slots(&self) -> bool {
        self.slots.values().any(|slot| slot.is_watched)
    }

    /// The memory that a `Call`, `TailCall` or `Invoke` takes comes after these: the callee and the arguments.
    #[inline]
    pub fn data_args(&self, value: Value) -> &[Value] {
        let args = self.args(value);
        &args[..args.len() - usize::from(self.is(value, Traits::READS_MEMORY))]
    }

    /// The `Result`s of a value that is no terminator, or the `Param`s of `Entry`. They directly follow it.
    #[inline]
    pub fn results(&self, value: Value) -> impl Iterator<Item = Value> {
        std::iter::successors(self.next(value), |&value| self.next(value))
            .take_while(|&value| matches!(self[value].op, op::Result | op::Param))
    }

    #[inline]
    pub fn signature_id(&self, call: Value) -> SignatureId {
        self[call].reference.signature().expect("a call has a signature")
    }

    #[inline]
    pub fn call_signature(&self, call: Value) -> &Arc<Signature> {
        &self.signatures[self.signature_id(call)]
    }

    /// `error`, with the place of `value` in the source.
    pub fn blame(&self, value: Value, error: crate::Error) -> crate::Error {
        error.at(self.source.outermost(self[value].pos))
    }

    /// What a `Call` or an `Asm` promises.
    pub fn promises(&self, value: Value) -> CallTraits {
        if self[value].op == op::Asm {
            self.statement(value).signature.traits
        } else {
            self.call_signature(value).traits
        }
    }

    /// The statement that an `Asm` runs.
    pub fn statement(&self, value: Value) -> &Arc<Assembly> {
        &self.assembly[self[value].reference.assembly().expect("an `Asm` has a statement")]
    }

    /// The symbol that a call names.
    pub fn direct_callee(&self, call: Value) -> Option<SymbolId> {
        let callee = &self[self.arg(call, 0)];
        callee.reference.symbol().filter(|_| matches!(callee.op, op::Addr | op::Imm) && callee.aux == 0)
    }

    /// Whether the function calls one like `setjmp`.
    pub fn calls_returns_twice(&self) -> bool {
        self.attributes.sets_jump
            || self.signatures.values().any(|signature| signature.traits.contains(CallTraits::RETURNS_TWICE))
    }

    pub fn alias_tag(&self, value: Value) -> Option<&AliasTag> {
        self.alias_tags.get(usize::from(self[value].tag).checked_sub(1)?)
    }

    /// The bytes that a load or store of `ty` touches.
    pub fn size_of(&self, ty: Type) -> u32 {
        ty.as_aggregate().map_or(ty.bytes(), |id| self.aggregates[id].size)
    }

    /// The blocks that the entry reaches, each before its successors except along back edges.
    pub fn reverse_postorder(&self) -> Vec<Block> {
        if let Some(known) = self.known_dominators.0.get() {
            return known.reverse_postorder().to_vec();
        }
        let mut seen = vec![false; self.block_count()];
        let mut order = Vec::with_capacity(self.block_count());
        let mut stack = Vec::with_capacity(32);
        stack.push((Block::ENTRY, self.succs(Block::ENTRY)));
        while let Some((block, succs)) = stack.last_mut() {
            // Last successor first, so that the result follows source order.
            let Some(edge) = succs.split_off_last() else {
                order.push(*block);
                stack.pop();
                continue;
            };
            if !std::mem::replace(&mut seen[edge.block.index()], true) {
                stack.push((edge.block, self.succs(edge.block)));
            }
        }
        order.reverse();
        order
    }

    /// The blocks that hold values and are not among the `reachable`.
    pub fn unreachable_blocks(&self, reachable: &[Block]) -> Vec<Block> {
        let mut is_reachable = vec![false; self.block_count()];
        reachable.iter().for_each(|block| is_reachable[block.index()] = true);
        self.blocks().filter(|block| !is_reachable[block.index()]).collect()
    }
}

/// A walk over a block that survives removing the current value and inserting next to it. It skips what is inserted.
pub struct Cursor(Option<Value>);

impl Cursor {
    #[inline]
    pub fn next(&mut self, f: &Function) -> Option<Value> {
        self.0.inspect(|&value| self.0 = f.next(value))
    }
}
