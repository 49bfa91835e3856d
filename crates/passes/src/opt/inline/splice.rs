//! Copies a callee's body into its caller, in place of one call.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{
    AliasTag, Binding, Block, Builder, Edge, EntityRef, Function, InlinedCall, Name, Passing, Pos, Ref, Signature,
    SignatureId, Slot, SourceIds, SymbolId, SymbolRef, Traits, Type, Value, ValueData, op,
};

pub(super) struct Splicer {
    /// The caller's side tables, by content.
    symbols: FxHashMap<SymbolRef, SymbolId>,
    signatures: FxHashMap<Arc<Signature>, SignatureId>,
    tags: FxHashMap<AliasTag, u16>,
    /// What each id of the current callee has become.
    values: Vec<Value>,
    references: FxHashMap<Ref, Ref>,
    tag_numbers: Vec<u16>,
    /// The new slots whose lifetimes the callee does not mark. A watched slot lasts as long as the frame.
    unmarked_slots: Vec<Slot>,
    args: Vec<Value>,
}

impl Splicer {
    pub fn new(f: &Function) -> Self {
        let (values, references, tag_numbers, unmarked_slots, args) = Default::default();
        let symbols = f.symbols.iter().map(|(id, symbol)| (symbol.clone(), id)).collect();
        let signatures = f.signatures.iter().map(|(id, signature)| (signature.clone(), id)).collect();
        let tags = f.alias_tags.iter().cloned().zip(1..=u16::MAX).collect();
        Self { symbols, signatures, tags, values, references, tag_numbers, unmarked_slots, args }
    }

    /// Adds the calls that may now be inlined to `new_calls`, and says whether the callee has a `Return`.
    pub fn splice(
        &mut self,
        f: &mut Function,
        call: Value,
        name: &Name,
        callee: &Function,
        new_calls: &mut Vec<Value>,
    ) -> bool {
        f.attributes.assembly_calls |= callee.attributes.assembly_calls;
        self.values.clear();
        self.values.resize(callee.value_count(), Value::NONE);
        self.references.clear();
        self.tag_numbers.clear();
        self.tag_numbers.resize(callee.alias_tags.len() + 1, 0);
        let (first_pos, first_variable) = add_source_ids(f, f[call].pos, name, &callee.source);

        let results: SmallVec<[Value; 2]> = f.results(call).collect();
        let head = f[call].block();
        let tail = f.split_block(f.after(results.last().copied().unwrap_or(call)));
        let first_block = f.block_count();
        let block_for = |block: Block| Block::new(first_block + block.index());
        callee.block_ids().for_each(|_| _ = f.add_block());

        self.create_values(f, callee, name, first_pos);
        let memory = self.pass_arguments(f, call, callee);
        self.values[callee.entry().index()] = memory;

        // A callee may have lacked the CPU features to inline its own callees.
        let gains_features = f.attributes.features != callee.attributes.features;
        let mut returns = SmallVec::<[Value; 2]>::new();
        for block in callee.block_ids() {
            for value in callee.values(block).filter(|&value| !matches!(callee[value].op, op::Entry | op::Param)) {
                f.append(block_for(block), self.values[value.index()]);
                if callee[value].op == op::Return {
                    returns.push(self.values[value.index()]);
                }
            }
            callee.succs(block).iter().for_each(|succ| f.add_edge(block_for(block), block_for(succ.block)));
        }
        for value in callee.value_ids().filter(|&value| !callee.is(value, Traits::LEAF)) {
            if matches!(callee[value].op, op::Entry | op::Param) {
                continue;
            }
            let (copy, args) = (self.values[value.index()], callee.args(value));
            self.args.clear();
            if callee[value].op == op::Phi && callee.is_placed(value) {
                // The new edges may arrive in another order.
                let arg = |pred: &Edge| callee.succs(Block::new(pred.block.index() - first_block))[pred.index as usize];
                let args = f.preds(f[copy].block()).iter().map(|pred| args[arg(pred).index as usize]);
                self.args.extend(args.map(|arg| self.values[arg.index()]));
            } else {
                self.args.extend(args.iter().map(|arg| self.values[arg.index()]));
            }
            f.set_args(copy, &self.args);
            if callee.is(value, Traits::CALL)
                && (gains_features || is_chosen_by_caller(callee, args[0]) || learns_argument(f, callee, args, copy))
            {
                new_calls.push(copy);
            }
            for binding in callee.bindings_before(value) {
                let bound = binding.bound.map(|value| Some(self.values[value.index()]));
                f.bind_before(copy, Binding { bound, ..binding }.shifted(first_pos, first_variable));
            }
        }

        let jump = f.create(ValueData::new(op::Jump, Type::VOID).with_pos(f[call].pos), &[]);
        f.append(head, jump);
        f.add_edge(head, block_for(Block::ENTRY));
        self.return_to(f, tail, &returns, call, &results);
        !returns.is_empty()
    }

    /// Makes a value without arguments or place for each of the callee's.
    fn create_values(&mut self, f: &mut Function, callee: &Function, name: &Name, first_pos: u32) {
        // Values that only bindings need come last, so they do not change the ids that the others get.
        for value in callee.value_ids().filter(|&value| !matches!(callee[value].op, op::Entry | op::Param)) {
            let mut data = callee[value];
            if !data.reference.is_none() {
                data.reference = self.reference(f, callee, name, data.reference);
            }
            self.values[value.index()] = if callee.is(value, Traits::LEAF) {
                f.leaf(data.op, data.ty, data.aux, data.reference)
            } else {
                if data.op == op::LifetimeStart {
                    self.unmarked_slots.retain(|&slot| Some(slot) != data.reference.slot());
                }
                data.tag = callee.alias_tag(value).map_or(0, |tag| self.tag(f, data.tag, tag));
                f.create(data.with_pos(shifted(data.pos, first_pos)), &[])
            };
        }
    }

    fn reference(&mut self, f: &mut Function, callee: &Function, name: &Name, old: Ref) -> Ref {
        *self.references.entry(old).or_insert_with(|| {
            if let Some(slot) = old.slot() {
                let new = f.slots.push(callee.slots[slot]);
                f.stack_objects.extend(callee.stack_objects.get(&slot).map(|refs| (new, refs.clone())));
                f.slot_names.extend(callee.slot_names.get(&slot).map(|name| (new, name.clone())));
                self.unmarked_slots.extend((!callee.slots[slot].is_watched).then_some(new));
                new.into()
            } else if let Some(symbol) = old.symbol() {
                let symbol = owned_by(&callee.symbols[symbol], name);
                (*self.symbols.entry(symbol).or_insert_with_key(|symbol| f.symbols.push(symbol.clone()))).into()
            } else if let Some(signature) = old.signature() {
                let entry = self.signatures.entry(callee.signatures[signature].clone());
                (*entry.or_insert_with_key(|signature| f.signatures.push(signature.clone()))).into()
            } else {
                f.assembly.push(callee.assembly[old.assembly().expect("an `Asm` has a statement")].clone()).into()
            }
        })
    }

    fn tag(&mut self, f: &mut Function, old: u16, tag: &AliasTag) -> u16 {
        let number = &mut self.tag_numbers[usize::from(old)];
        if *number == 0 {
            *number = *self.tags.entry(tag.clone()).or_insert_with(|| {
                f.alias_tags.push(tag.clone());
                u16::try_from(f.alias_tags.len()).unwrap_or(0)
            });
        }
        *number
    }

    /// Starts the lifetimes of the callee's slots, makes its `ByVal` copies, and returns the memory after that.
    fn pass_arguments(&mut self, f: &mut Function, call: Value, callee: &Function) -> Value {
        let b = &mut Builder::before(f, call);
        for &slot in &self.unmarked_slots {
            b.add(ValueData::new(op::LifetimeStart, Type::MEM).with_ref(slot), &[]);
        }
        for param in callee.results(callee.entry()) {
            let index = callee[param].aux as usize;
            let mut arg = b.f.resolve(b.f.arg(call, index + 1));
            if let Passing::ByVal { size, align } = callee.signature.params[index].passing {
                let slot = b.f.add_slot(size.into(), align);
                b.f.slots[slot].is_watched = callee.has_watched_slots();
                let source = std::mem::replace(&mut arg, b.f.slot_addr(slot, 0));
                if !b.f.slots[slot].is_watched {
                    b.add(ValueData::new(op::LifetimeStart, Type::MEM).with_ref(slot), &[]);
                    self.unmarked_slots.push(slot);
                }
                b.op_with(op::Move, Type::MEM, size.into(), &[arg, source]);
            }
            self.values[param.index()] = arg;
        }
        b.memory
    }

    /// Makes the copied `returns` jump to `tail`, where what they return takes the place of the call's results.
    fn return_to(&mut self, f: &mut Function, tail: Block, returns: &[Value], call: Value, results: &[Value]) {
        let start = f.head(tail);
        let mut merge = |f: &mut Function, ty: Type, index: usize| {
            self.args.clear();
            self.args.extend(returns.iter().map(|&exit| f.arg(exit, index)));
            match self.args[..] {
                [first, ref others @ ..] if others.iter().all(|&other| other == first) => first,
                _ => f.add_phi(tail, ty, &self.args),
            }
        };
        for &result in results {
            let merged = merge(f, f[result].ty, f[result].aux as usize);
            f.replace(result, merged);
        }
        let mut memory = merge(f, Type::MEM, f.call_signature(call).results.len());
        for slot in self.unmarked_slots.drain(..) {
            memory = f.create(ValueData::new(op::LifetimeEnd, Type::MEM).with_ref(slot), &[memory]);
            f.insert_before(start, memory);
        }
        f.replace(call, memory);
        for &exit in returns {
            f.rewrite(exit, ValueData::new(op::Jump, Type::VOID), &[]);
            f.add_edge(f[exit].block(), tail);
        }
    }
}

/// Whether the target of a call is a parameter, or an entry of the table that one points to.
fn is_chosen_by_caller(callee: &Function, target: Value) -> bool {
    let is_in_table = callee[target].op == op::Load;
    callee[if is_in_table { callee.arg(target, 0) } else { target }].op == op::Param
}

/// Whether a call with `args` passes on a parameter, which in its `copy` is a constant or the address of a local.
fn learns_argument(f: &Function, callee: &Function, args: &[Value], copy: Value) -> bool {
    args.iter().zip(f.args(copy)).any(|(&old, &new)| callee[old].op == op::Param && f.is(new, Traits::LEAF))
}

/// Makes room for the callee's positions and variables, and returns the first of each.
fn add_source_ids(f: &mut Function, call: Pos, name: &Name, callee: &SourceIds) -> (u32, u32) {
    let SourceIds { positions: first_pos, variables: first_variable, .. } = f.source;
    f.source.inlined.push(InlinedCall { callee: SymbolRef::Named(name.clone()), call, first_pos, first_variable });
    f.source.inlined.extend(callee.inlined.iter().map(|inner| InlinedCall {
        callee: owned_by(&inner.callee, name),
        call: shifted(inner.call, first_pos),
        first_pos: first_pos + inner.first_pos,
        first_variable: first_variable + inner.first_variable,
    }));
    f.source.positions += callee.positions;
    f.source.variables += callee.variables;
    (first_pos, first_variable)
}

fn shifted(pos: Pos, first_pos: u32) -> Pos {
    pos.some().map_or(pos, |pos| Pos::from_u32(first_pos + pos.as_u32()))
}

/// How others name a symbol that the body of `owner` names.
fn owned_by(symbol: &SymbolRef, owner: &Name) -> SymbolRef {
    match *symbol {
        SymbolRef::Private { owner: None, index } => SymbolRef::Private { owner: Some(owner.clone()), index },
        _ => symbol.clone(),
    }
}
