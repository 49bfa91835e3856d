//! Ordering the moves on one edge, which must act as if they all happened at once.

use weir_ir::{Align, Function, Loc, Reg, RegSet, Slot, SlotData, SlotKind, Type, Value, ValueData, op};

/// Adds a `Transfer` before `point`.
pub fn transfer(f: &mut Function, point: Value, value: Value, from: Loc, to: Loc) -> Value {
    let transfer = unplaced_transfer(f, value, from, to);
    f[transfer].pos = f[point].pos;
    f.insert_before(point, transfer);
    transfer
}

pub fn unplaced_transfer(f: &mut Function, value: Value, from: Loc, to: Loc) -> Value {
    let transfer = f.create(ValueData::new(op::Transfer, Type::VOID), &[value]);
    f.locations.set(transfer, to, &[from]);
    transfer
}

pub fn new_spill_slot(f: &mut Function, size: u64) -> Slot {
    f.slots.push(SlotData::new(size, Align::of(size).min(f.target.stack_align), SlotKind::Spill))
}

#[derive(Clone, Copy)]
pub struct Move {
    pub value: Value,
    /// `Loc::None` for a leaf.
    pub from: Loc,
    pub to: Loc,
}

#[derive(Default)]
pub struct ParallelMove {
    pending: Vec<Move>,
    /// The registers that have their final contents.
    finished: Vec<(Reg, Value)>,
}

impl ParallelMove {
    pub fn add(&mut self, next: Move) {
        if next.from == next.to {
            self.finished.extend(next.to.reg().map(|reg| (reg, next.value)));
        } else {
            self.pending.push(next);
        }
    }

    /// Adds the moves before `point`, and leaves this empty.
    pub fn emit(&mut self, f: &mut Function, point: Value, usable: RegSet) {
        // Stores go first and loads last, which leaves the most registers for moves between slots.
        self.pending.sort_by_key(|next| (next.to.reg().is_some(), next.from.reg().is_none()));
        while !self.pending.is_empty() {
            let is_ready = |next: &Move| self.pending.iter().all(|other| other.from != next.to);
            match self.pending.iter().position(is_ready) {
                Some(index) => {
                    let next = self.pending[index];
                    self.emit_one(f, point, next, usable);
                    self.pending.remove(index);
                    self.finished.extend(next.to.reg().map(|reg| (reg, next.value)));
                }
                None => self.break_cycle(f, point, usable),
            }
        }
        self.finished.clear();
    }

    /// Every destination is still to be read, so one of them is read now, into a spare place.
    fn break_cycle(&mut self, f: &mut Function, point: Value, usable: RegSet) {
        let blocked = self.pending[0].to;
        let Some(&Move { value, .. }) = self.pending.iter().find(|next| next.from == blocked) else { return };
        let spare = self.spare_register(f, value, usable).map_or_else(|| spare_slot(f, value), Loc::Reg);
        self.emit_one(f, point, Move { value, from: blocked, to: spare }, usable);
        self.pending.iter_mut().filter(|next| next.from == blocked).for_each(|next| next.from = spare);
    }

    fn emit_one(&self, f: &mut Function, point: Value, Move { value, from, to }: Move, usable: RegSet) {
        if from.reg().is_some() || to.reg().is_some() {
            transfer(f, point, value, from, to);
            return;
        }
        let class = f.target.regs_for(f[value].ty) & usable;
        let spare = self.spare_register(f, value, usable);
        let borrowed = self.busy_registers().find(|(reg, _)| class.contains(*reg)).filter(|_| spare.is_none());
        let through = Loc::Reg(spare.or(borrowed.map(|(reg, _)| reg)).expect("every register is spare or busy"));
        let saved = borrowed.map(|(_, holder)| (holder, spare_slot(f, holder)));
        if let Some((holder, slot)) = saved {
            transfer(f, point, holder, through, slot);
        }
        transfer(f, point, value, from, through);
        transfer(f, point, value, through, to);
        if let Some((holder, slot)) = saved {
            transfer(f, point, holder, slot, through);
        }
    }

    fn busy_registers(&self) -> impl Iterator<Item = (Reg, Value)> {
        let sources = self.pending.iter().filter_map(|next| Some((next.from.reg()?, next.value)));
        sources.chain(self.finished.iter().copied())
    }

    fn spare_register(&self, f: &Function, value: Value, usable: RegSet) -> Option<Reg> {
        self.busy_registers().fold(f.target.regs_for(f[value].ty) & usable, |free, (reg, _)| free - reg.set()).first()
    }
}

fn spare_slot(f: &mut Function, value: Value) -> Loc {
    Loc::Slot(new_spill_slot(f, f[value].ty.bytes().next_power_of_two().max(f.target.pointer.bytes()).into()))
}
