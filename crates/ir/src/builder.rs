//! Adding values to a function at one point.

use smallvec::SmallVec;

use crate::{
    Align, Binding, Block, Bound, CallTraits, Cond, Function, Op, Piece, Pos, Signature, SignatureId, SymbolRef,
    Traits, Type, Value, ValueData, op,
};

/// Appends to a block, or inserts before a value.
///
/// It supplies the memory argument of each op that takes one, and follows the memory that ops produce. After
/// building across blocks, call [`Function::thread_memory`].
pub struct Builder<'a> {
    pub f: &'a mut Function,
    /// The position of the values that are added.
    pub pos: Pos,
    /// The current memory.
    pub memory: Value,
    block: Block,
    before: Value,
    /// Bindings that wait for the next value.
    pending: Vec<Binding>,
}

impl<'a> Builder<'a> {
    /// Gives an empty function its entry block, and returns the parameters too.
    pub fn start(f: &'a mut Function) -> (Self, Vec<Value>) {
        let (block, signature) = (f.add_block(), f.signature.clone());
        let mut builder = Self::at_end(f, block);
        builder.add(ValueData::new(op::Entry, Type::MEM), &[]);
        let params =
            (0..).zip(&signature.params).map(|(index, param)| builder.op_with(op::Param, param.ty, index, &[]));
        let params = params.collect();
        (builder, params)
    }

    /// Appends to `block`. Until `memory` is set, `Entry` stands in for it.
    #[inline]
    pub fn at_end(f: &'a mut Function, block: Block) -> Self {
        let memory = f.first(Block::ENTRY).unwrap_or_default();
        Self { f, pos: Pos::NONE, memory, block, before: Value::NONE, pending: Vec::new() }
    }

    /// Inserts before `value`, with its position and with the memory that it takes, if any.
    #[inline]
    pub fn before(f: &'a mut Function, value: Value) -> Self {
        let (pos, block, memory) = (f[value].pos, f[value].block(), f.memory_arg(value));
        let builder = Self::at_end(f, block);
        Self { pos, before: value, memory: memory.unwrap_or(builder.memory), ..builder }
    }

    pub fn block(&self) -> Block {
        self.block
    }

    /// Goes on at the end of `block`.
    pub fn switch_to(&mut self, block: Block) {
        (self.block, self.before) = (block, Value::NONE);
    }

    /// Adds any op but a leaf. `args` leaves out the memory.
    #[inline]
    pub fn add(&mut self, data: ValueData, args: &[Value]) -> Value {
        let row = self.f.target.row(data.op);
        let value = self.f.create(data.with_pos(self.pos), args);
        if row.is(Traits::READS_MEMORY) {
            self.f.push_arg(value, self.memory);
        }
        if row.is(Traits::WRITES_MEMORY) {
            self.memory = value;
        }
        match self.before.some() {
            Some(next) => self.f.insert_before(next, value),
            None => self.f.append(self.block, value),
        }
        if !self.pending.is_empty() && !matches!(data.op, op::Phi | op::Param | op::Result) {
            self.pending.drain(..).for_each(|binding| self.f.bind_before(value, binding));
        }
        value
    }

    #[inline]
    pub fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.add(ValueData::new(op, ty), args)
    }

    #[inline]
    pub fn op_with(&mut self, op: Op, ty: Type, aux: i64, args: &[Value]) -> Value {
        self.add(ValueData::new(op, ty).with_aux(aux), args)
    }

    /// An op whose result has the type of `a`.
    #[inline]
    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, self.f[a].ty, &[a, b])
    }

    /// An op on `a` and a constant of its type.
    #[inline]
    pub fn binary_const(&mut self, op: Op, a: Value, b: i64) -> Value {
        let b = self.f.make_const(self.f[a].ty, b);
        self.binary(op, a, b)
    }

    #[inline]
    pub fn constant(&mut self, ty: Type, value: i64) -> Value {
        self.f.make_const(ty, value)
    }

    /// An integer constant of any width.
    pub fn wide_constant(&mut self, ty: Type, value: i128) -> Value {
        let unused = 128_u32.saturating_sub(ty.bits());
        let value = value << unused >> unused;
        if let Ok(value) = i64::try_from(value) {
            return self.constant(ty, value);
        }
        let halves = [value, value >> 64].map(|half| self.constant(Type::I64, half as i64));
        let whole = self.op(op::Concat, Type::I128, &halves);
        self.resize(op::Sext, whole, ty)
    }

    /// Truncates an integer to `ty`, extends it with `extend`, or returns it as it is.
    pub fn resize(&mut self, extend: Op, value: Value, ty: Type) -> Value {
        match self.f[value].ty.bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.op(extend, ty, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.op(op::Trunc, ty, &[value]),
        }
    }

    /// The same bits as type `ty`. Those of a `ref` hold only until the next collection.
    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        let from = self.f[value].ty;
        match (from.is_ref() || ty.is_ref(), from.is_word() && ty.is_word()) {
            _ if from == ty => value,
            (false, _) => self.op(op::Bitcast, ty, &[value]),
            (true, true) => self.op(op::RefCast, ty, &[value]),
            (true, false) => {
                let word = self.bitcast(value, Type::int(ty.bits()));
                self.bitcast(word, ty)
            }
        }
    }

    #[inline]
    pub fn cmp(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        self.op_with(op::Cmp, Type::BOOL, cond as i64, &[a, b])
    }

    pub fn cmp_const(&mut self, cond: Cond, a: Value, b: i64) -> Value {
        let b = self.constant(self.f[a].ty, b);
        self.cmp(cond, a, b)
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.op(op::Select, self.f[yes].ty, &[condition, yes, no])
    }

    /// The address `bytes` after `pointer`.
    #[inline]
    pub fn offset(&mut self, pointer: Value, bytes: i64) -> Value {
        let ValueData { op, ty, aux, reference, .. } = self.f[pointer];
        if bytes == 0 {
            pointer
        } else if matches!(op, op::Addr | op::StackAddr) {
            self.f.leaf(op, ty, aux.wrapping_add(bytes), reference)
        } else {
            let bytes = self.constant(Type::int(ty.bits()), bytes);
            self.binary(op::PtrAdd, pointer, bytes)
        }
    }

    #[inline]
    pub fn load(&mut self, ty: Type, pointer: Value, offset: i64, align: Align) -> Value {
        self.add(ValueData::new(op::Load, ty).with_aux(offset).with_access(align, 0), &[pointer])
    }

    #[inline]
    pub fn store(&mut self, pointer: Value, offset: i64, value: Value, align: Align) -> Value {
        self.add(ValueData::new(op::Store, Type::MEM).with_aux(offset).with_access(align, 0), &[pointer, value])
    }

    /// Result `index` of `producer`. Take the results directly after adding their producer.
    #[inline]
    pub fn result(&mut self, producer: Value, index: usize, ty: Type) -> Value {
        self.op_with(op::Result, ty, index as i64, &[producer])
    }

    /// Calls `callee` and returns its results.
    pub fn call(&mut self, signature: SignatureId, callee: Value, args: &[Value]) -> SmallVec<[Value; 2]> {
        let args: SmallVec<[Value; 8]> = std::iter::once(callee).chain(args.iter().copied()).collect();
        let call = self.add(ValueData::new(op::Call, Type::MEM).with_ref(signature), &args);
        (0..self.f.signatures[signature].results.len())
            .map(|index| self.result(call, index, self.f.signatures[signature].results[index].ty))
            .collect()
    }

    /// Calls a function of the C library or the compiler's runtime.
    pub fn call_library(&mut self, name: &str, args: &[Value], results: &[Type]) -> SmallVec<[Value; 2]> {
        let params: SmallVec<[Type; 4]> = args.iter().map(|&arg| self.f[arg].ty).collect();
        let mut traits = CallTraits::NO_UNWIND | CallTraits::WILL_RETURN | CallTraits::NO_INLINE;
        traits.set(CallTraits::NO_COLLECT, self.f.attributes.collected);
        let signature = self.f.add_signature(Signature { traits, ..Signature::new(&params, results) });
        let symbol = self.f.add_symbol(SymbolRef::Named(name.into()));
        let callee = self.f.symbol_addr(symbol, 0);
        self.call(signature, callee, args)
    }

    /// Says that `piece` holds `bound` from here on.
    pub fn bind(&mut self, piece: Piece, bound: Bound) {
        match self.before.some() {
            Some(next) => self.f.bind_before(next, Binding { piece, bound }),
            None => self.pending.push(Binding { piece, bound }),
        }
    }

    /// Says that a source statement begins here, and gives its position to the values that follow.
    pub fn begin_statement(&mut self, pos: Pos) {
        self.pos = pos;
        self.bind(Piece::STATEMENT, Bound::Statement(pos));
    }

    /// Ends the block. The caller pushes an argument onto each phi of `succs`.
    #[inline]
    pub fn terminate(&mut self, data: ValueData, args: &[Value], succs: &[Block]) -> Value {
        succs.iter().for_each(|&succ| self.f.add_edge(self.block, succ));
        self.add(data, args)
    }

    pub fn jump(&mut self, to: Block) {
        self.terminate(ValueData::new(op::Jump, Type::VOID), &[], &[to]);
    }

    pub fn branch(&mut self, condition: Value, yes: Block, no: Block) {
        self.terminate(ValueData::new(op::If, Type::VOID), &[condition], &[yes, no]);
    }

    pub fn ret(&mut self, results: &[Value]) {
        self.terminate(ValueData::new(op::Return, Type::VOID), results, &[]);
    }
}
