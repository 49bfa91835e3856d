//! Variable bindings: ordered events that say what a piece of a source variable holds from a program point on.
//!
//! A piece holds what the last binding that ran says. Bindings hang before a value that is no phi, `Param` or
//! `Result`. They are never uses, and no heuristic looks at them, so they cannot change the machine code.

use crate::{
    BindingId, Block, EntityRef, Function, Pos, PrimaryMap, SecondaryMap, Slot, SymbolRef, Traits, Value, Variable, op,
};

/// Bytes `offset..offset + size` of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Piece {
    pub variable: Variable,
    pub offset: u32,
    pub size: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    Unknown,
    /// The piece equals this value, as it was when the binding ran.
    Value(Value),
    /// The piece lives in memory at this address: its home.
    At(Value),
    /// The source statement at this position begins. A debugger stops only at these, so that it never sees the
    /// variables half-way through code that was moved. The piece is [`Piece::STATEMENT`].
    Statement(Pos),
}

impl Piece {
    /// The current statement, which passes keep true as they would a variable.
    pub const STATEMENT: Self = Self { variable: Variable::NONE, offset: 0, size: 0 };
    /// Bound to a condition that is true in every block which the binding's block dominates.
    pub const TRUTH: Self = Self { variable: Variable::NONE, offset: 1, size: 0 };
}

impl Bound {
    pub fn value(self) -> Option<Value> {
        match self {
            Self::Unknown | Self::Statement(_) => None,
            Self::Value(value) | Self::At(value) => Some(value),
        }
    }

    /// Translates the value. The piece is unknown where `translate` has no answer.
    pub fn map(self, translate: impl FnOnce(Value) -> Option<Value>) -> Self {
        match self {
            Self::Unknown | Self::Statement(_) => self,
            Self::Value(value) => translate(value).map_or(Self::Unknown, Self::Value),
            Self::At(value) => translate(value).map_or(Self::Unknown, Self::At),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    pub piece: Piece,
    pub bound: Bound,
}

impl Binding {
    pub fn statement(pos: Pos) -> Self {
        Self { piece: Piece::STATEMENT, bound: Bound::Statement(pos) }
    }

    fn says_nothing(self) -> bool {
        self.piece.variable.is_none() && self.bound == Bound::Unknown
    }

    /// The same binding in a caller where the ids of its function start at `first_pos` and `first_variable`.
    pub fn shifted(mut self, first_pos: u32, first_variable: u32) -> Self {
        if let Some(variable) = self.piece.variable.some() {
            self.piece.variable = Variable::from_u32(variable.as_u32() + first_variable);
        }
        if let Bound::Statement(pos) = &mut self.bound {
            *pos = Pos::from_u32(pos.as_u32() + first_pos);
        }
        self
    }
}

/// The ids by which a function refers to its source. An inlined callee's ids are shifted past the caller's.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct SourceIds {
    pub positions: u32,
    pub variables: u32,
    /// Sorted by `first_pos`. A callee's own inlined calls follow it, so each id belongs to the last entry that
    /// starts at or before it.
    #[serde(with = "shared_callees")]
    pub inlined: Vec<InlinedCall>,
}

impl SourceIds {
    /// `pos` if it is in the function's own body, and else that of the call which was inlined there.
    pub fn outermost(&self, mut pos: Pos) -> Pos {
        for inlined in self.inlined.iter().rev() {
            if !pos.is_none() && pos.as_u32() >= inlined.first_pos {
                pos = inlined.call;
            }
        }
        pos
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlinedCall {
    pub callee: SymbolRef,
    pub call: Pos,
    pub first_pos: u32,
    pub first_variable: u32,
}

/// Writes each callee once, since mangled names are long and a function inlines the same ones again and again.
mod shared_callees {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    use crate::{InlinedCall, Pos, SymbolRef};

    pub fn serialize<S: Serializer>(calls: &[InlinedCall], serializer: S) -> Result<S::Ok, S::Error> {
        let (mut callees, mut numbers) = (Vec::new(), rustc_hash::FxHashMap::default());
        let mut rows = Vec::with_capacity(calls.len());
        for InlinedCall { callee, call, first_pos, first_variable } in calls {
            let number = *numbers.entry(callee).or_insert(callees.len());
            callees.extend((number == callees.len()).then_some(callee));
            rows.push((number, call, first_pos, first_variable));
        }
        (callees, rows).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<InlinedCall>, D::Error> {
        let (callees, rows) = <(Vec<SymbolRef>, Vec<(usize, Pos, u32, u32)>)>::deserialize(deserializer)?;
        let call = |(number, call, first_pos, first_variable): (usize, _, _, _)| {
            let callee = callees.get(number).ok_or_else(|| Error::custom("a callee is missing"))?.clone();
            Ok(InlinedCall { callee, call, first_pos, first_variable })
        };
        rows.into_iter().map(call).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bindings {
    /// The first and last event before each value.
    chains: SecondaryMap<Value, (BindingId, BindingId)>,
    events: PrimaryMap<BindingId, (Binding, BindingId)>,
}

impl Bindings {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// Makes room for copies of the events of `model`, before `values` values.
    pub fn reserve_like(&mut self, model: &Self, values: usize) {
        if !model.is_empty() {
            self.events.reserve_exact(model.events.len());
            self.chains.resize(values);
        }
    }

    /// Gives back the room that was reserved for events which turned out to be dropped.
    pub fn shrink(&mut self) {
        self.events.shrink_to_fit();
    }

    /// Moves the events before `from` to the front of those before `to`, or drops them if there is no `to`.
    pub fn hand_over(&mut self, from: Value, to: Value) {
        if self.chains.get(from).is_none_or(|chain| chain.0.is_none()) {
            return;
        }
        let (first, last) = std::mem::take(&mut self.chains[from]);
        if !to.is_none() {
            let (later, end) = self.chains[to];
            self.events[last].1 = later;
            self.chains[to] = (first, end.some().unwrap_or(last));
        }
    }
}

impl Function {
    #[inline]
    pub fn has_bindings(&self) -> bool {
        !self.bindings.is_empty()
    }

    /// Adds a binding that runs just before `point`, after those that are already there.
    pub fn bind_before(&mut self, point: Value, binding: Binding) {
        if binding.says_nothing() {
            return;
        }
        let Bindings { chains, events } = &mut self.bindings;
        let id = events.push((binding, BindingId::NONE));
        match std::mem::replace(&mut chains[point].1, id).some() {
            Some(last) => events[last].1 = id,
            None => chains[point].0 = id,
        }
    }

    /// The bindings that run just before `point`, in order.
    #[inline]
    pub fn bindings_before(&self, point: Value) -> impl Iterator<Item = Binding> {
        self.binding_ids_before(point).map(|id| self.binding(id))
    }

    #[inline]
    pub fn binding_ids_before(&self, point: Value) -> impl Iterator<Item = BindingId> {
        let Bindings { chains, events } = &self.bindings;
        std::iter::successors(chains[point].0.some(), |&id| events[id].1.some())
    }

    /// Every binding id so far, dropped ones too. It does not borrow the function.
    pub fn binding_ids(&self) -> impl Iterator<Item = BindingId> + use<> {
        self.bindings.events.keys()
    }

    #[inline]
    pub fn binding(&self, id: BindingId) -> Binding {
        self.bindings.events[id].0
    }

    pub fn binding_mut(&mut self, id: BindingId) -> &mut Binding {
        &mut self.bindings.events[id].0
    }

    /// Adds bindings to the start of `block`. Each runs before all that were there, and before the earlier of `bindings`.
    pub fn bind_at_head(&mut self, block: Block, bindings: impl IntoIterator<Item = Binding>) {
        let is_point = |&value: &Value| !matches!(self[value].op, op::Phi | op::Entry | op::Param | op::Result);
        let point = self.values(block).find(is_point).expect("the terminator is a point");
        let Bindings { chains, events } = &mut self.bindings;
        for binding in bindings.into_iter().filter(|binding| !binding.says_nothing()) {
            let (first, last) = chains[point];
            let id = events.push((binding, first));
            chains[point] = (id, last.some().unwrap_or(id));
        }
    }

    /// Removes and returns the bindings before `point`.
    pub fn take_bindings(&mut self, point: Value) -> Vec<Binding> {
        let bindings = self.bindings_before(point).collect();
        self.bindings.hand_over(point, Value::NONE);
        bindings
    }

    /// Removes a write to memory whose bytes nothing reads, replacing it by the memory before it.
    ///
    /// A debugger could still read them, so each of `homes` (see [`homes`](Self::homes)) that the write may have
    /// changed becomes unknown.
    pub fn remove_store(&mut self, store: Value, homes: &[(Slot, Piece)]) {
        if !homes.is_empty() {
            let mut base = self.resolve(self.arg(store, 0));
            while self[base].op == op::PtrAdd {
                base = self.resolve(self.arg(base, 0));
            }
            let written = self[base].reference.slot();
            for &(_, piece) in homes.iter().filter(|home| written.is_none_or(|slot| slot == home.0)) {
                self.bind_before(store, Binding { piece, bound: Bound::Unknown });
            }
        }
        self.replace(store, self.memory_arg(store).expect("a write follows some memory"));
    }

    /// The pieces that some binding places in a stack slot.
    pub fn homes(&self) -> Vec<(Slot, Piece)> {
        let home = |(binding, _): &(Binding, _)| match binding.bound {
            Bound::At(address) => Some((self[self.resolve(address)].reference.slot()?, binding.piece)),
            _ => None,
        };
        self.bindings.events.values().filter_map(home).collect()
    }

    /// Whether a debugger that knows the arguments of `value` can compute it.
    pub fn is_recomputable(&self, value: Value) -> bool {
        self[value].op.is_generic() && !self.is(value, Traits::PINNED | Traits::READS_MEMORY | Traits::EFFECT)
    }

    /// The removed values that bindings need and that can be computed again, each after its arguments.
    pub(crate) fn recomputed_values(&self) -> Vec<Value> {
        let mut order = Vec::new();
        if !self.has_bindings() {
            return order;
        }
        let mut known: Vec<bool> = self.value_ids().map(|v| self.is_placed(v) || self.is(v, Traits::LEAF)).collect();
        let mut seen = known.clone();
        let mut stack = Vec::new();
        for binding in self.placed_values().flat_map(|point| self.bindings_before(point)) {
            stack.extend(binding.bound.value().map(|value| (self.resolve(value), false)));
            while let Some((value, is_expanded)) = stack.pop() {
                let mut args = self.args(value).iter().map(|&arg| self.resolve(arg));
                if is_expanded && args.all(|arg| known[arg.index()]) {
                    known[value.index()] = true;
                    order.push(value);
                } else if !std::mem::replace(&mut seen[value.index()], true) && self.is_recomputable(value) {
                    stack.push((value, true));
                    stack.extend(args.rev().map(|arg| (arg, false)));
                }
            }
        }
        order
    }

    pub(crate) fn forward_bindings(&mut self) {
        for id in self.bindings.events.keys() {
            let bound = self.bindings.events[id].0.bound;
            self.bindings.events[id].0.bound = bound.map(|value| Some(self.resolve_and_shorten(value)));
        }
    }
}
