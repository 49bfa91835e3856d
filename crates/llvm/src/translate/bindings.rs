//! Adds the bindings and statement marks. They come last, so that all code is numbered as it is without them.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use weir_ir::dominators::Dominators;
use weir_ir::{Align, Binding, Block, Bound, Pos, Type, Value, ValueData, op};

use super::values::Local;
use super::{Translator, require};
use crate::error::Result;
use crate::listing::{self, Action, KeptAddress, Subject};

/// Where an instruction's code starts: in this block, after this value.
pub(super) type Start = (Block, Value);

/// What few functions need.
#[derive(Default)]
struct Analyses {
    dominators: OnceCell<Dominators>,
    held: OnceCell<FxHashMap<usize, Option<usize>>>,
    loads: OnceCell<Loads>,
}

/// The loads of pointers, by their base and offset.
type Loads = FxHashMap<(Value, i64), Vec<Value>>;

impl Translator<'_> {
    /// Stores the addresses that a debugger needs, at the start of the function.
    pub(super) fn keep_addresses(&mut self) -> Result<()> {
        let bytes = self.pointer.bytes().into();
        for &KeptAddress { parameter, field } in &self.listing.debug.kept {
            let base = self.locals[parameter as usize].value;
            require(!base.is_none() && self.type_of(base) == self.pointer)?;
            let address = field.map_or(base, |field| self.b.load(self.pointer, base, field.into(), Align::BYTE));
            let slot = self.b.f.add_slot(bytes, Align::of(bytes));
            self.b.f.slots[slot].is_watched = true;
            let place = self.b.f.slot_addr(slot, 0);
            self.b.store(place, 0, address, Align::of(bytes));
            self.kept_addresses.push(place);
        }
        Ok(())
    }

    pub(super) fn add_bindings(&mut self) {
        let events = &self.listing.debug;
        self.b.f.source.variables = events.variable_count;
        let analyses = Analyses::default();
        let mut statements = events.statements.iter().copied().peekable();
        for binding in &events.bindings {
            while let Some(statement) = statements.next_if(|&statement| statement < binding.instruction) {
                self.mark(statement);
            }
            if let Some(point) = self.point(binding.instruction) {
                let bound = self.bound(binding, &analyses).unwrap_or(Bound::Unknown);
                self.b.f.bind_before(point, Binding { piece: binding.piece, bound });
                self.bind_at_uses(binding, &analyses);
            }
        }
        statements.for_each(|statement| self.mark(statement));
    }

    /// A variable that a closure captures by reference shows from where the code loads that reference.
    fn bind_at_uses(&mut self, binding: &listing::Binding, analyses: &Analyses) -> Option<()> {
        let Some(Subject::Captured { local, is_held, field }) = binding.subject else { return None };
        let held = || *analyses.held.get_or_init(|| self.held_values()).get(&(local as usize))?;
        let closure = *self.locals.get(if is_held { held()? } else { local as usize })?;
        let loads = analyses.loads.get_or_init(|| self.loads_through_parameters());
        for &load in loads.get(&(closure.value, i64::from(closure.offset) + i64::from(field)))? {
            let (home, point) = (self.plus(load, binding.offset)?, self.b.f.next(load)?);
            self.b.f.bind_before(point, Binding { piece: binding.piece, bound: Bound::At(home) });
        }
        Some(())
    }

    fn loads_through_parameters(&self) -> Loads {
        let (f, mut loads) = (&*self.b.f, Loads::default());
        for load in f.placed_values().filter(|&value| f[value].op == op::Load && f[value].ty.is_ptr()) {
            if f[f.arg(load, 0)].op == op::Param {
                loads.entry((f.arg(load, 0), f[load].aux)).or_default().push(load);
            }
        }
        loads
    }

    fn mark(&mut self, instruction: u32) {
        if let Some(point) = self.point(instruction) {
            self.b.f.bind_before(point, Binding::statement(Pos::from_u32(instruction)));
        }
    }

    /// The first value from the start of an instruction on that bindings can hang before. Unreachable code has none.
    fn point(&self, instruction: u32) -> Option<Value> {
        let (f, (block, previous)) = (&*self.b.f, self.starts[instruction as usize]);
        let first = if previous.is_none() { f.first(block.some()?) } else { f.next(previous) };
        std::iter::successors(first, |&value| f.next(value)).find(|&value| !matches!(f[value].op, op::Phi | op::Result))
    }

    fn bound(&mut self, binding: &listing::Binding, analyses: &Analyses) -> Option<Bound> {
        let Local { value, offset } = match binding.subject? {
            Subject::Constant { bits, bytes } => self.b.constant(Type::int(u32::from(bytes) * 8), bits as i64).into(),
            Subject::Local(local) => self.available(local as usize, binding.instruction, analyses)?,
            Subject::Kept(index) => {
                let place = self.kept_addresses[index as usize];
                self.b.f.create(ValueData::new(op::Peek, self.pointer), &[place]).into()
            }
            Subject::Captured { .. } => return None,
            Subject::HeldBy(slot) => {
                let held = analyses.held.get_or_init(|| self.held_values());
                self.available((*held.get(&(slot as usize))?)?, binding.instruction, analyses)?
            }
        };
        let ty = self.type_of(value);
        let value = self.plus(value, binding.offset.wrapping_add(offset.into()))?;
        match binding.is_home {
            true => ty.is_ptr().then_some(Bound::At(value)),
            false => (ty.as_aggregate().is_none() && ty.bytes() == binding.piece.size).then_some(Bound::Value(value)),
        }
    }

    /// Unlike an instruction, a record may name a value that is not defined where it stands.
    fn available(&self, local: usize, instruction: u32, analyses: &Analyses) -> Option<Local> {
        let found = *self.locals.get(local).filter(|local| !local.value.is_none())?;
        let (home, user) = (self.b.f[found.value].block(), self.starts[instruction as usize].0);
        let is_available = match home == user {
            true => local < self.listing.instructions[instruction as usize].local as usize,
            false => {
                home.is_none() || analyses.dominators.get_or_init(|| Dominators::new(self.b.f)).dominates(home, user)
            }
        };
        is_available.then_some(found)
    }

    /// A sum that stands in no block: only a debugger computes it.
    fn plus(&mut self, value: Value, amount: i64) -> Option<Value> {
        let ty = self.type_of(value);
        if amount == 0 || matches!(self.b.f[value].op, op::Addr | op::StackAddr) {
            return Some(self.b.offset(value, amount));
        }
        let add = if ty.is_ptr() { op::PtrAdd } else { ty.is_int().then_some(op::Add)? };
        let amount = self.b.constant(Type::int(ty.bits()), amount);
        Some(self.b.f.create(ValueData::new(add, ty), &[value, amount]))
    }

    /// The local that each slot holds, if one store writes the slot and its address goes nowhere.
    fn held_values(&self) -> FxHashMap<usize, Option<usize>> {
        let mut held = FxHashMap::default();
        for (index, instruction) in self.listing.instructions.iter().enumerate() {
            let operands = self.listing.inputs(index).0;
            for (at, local) in operands.iter().enumerate().filter_map(|(at, used)| Some((at, used.index().ok()?))) {
                let is_slot = self.locals.get(local).and_then(|local| local.value.some());
                let is_slot = is_slot.is_some_and(|value| self.b.f[value].op == op::StackAddr);
                match instruction.action {
                    _ if !is_slot => {}
                    Action::Load(..) => {}
                    Action::Intrinsic { name, .. } if name.starts_with("llvm.lifetime.") => {}
                    Action::Store(_) if at == 0 => {
                        held.entry(local).and_modify(|held| *held = None).or_insert(operands[1].index().ok());
                    }
                    _ => _ = held.insert(local, None),
                }
            }
        }
        held
    }
}
