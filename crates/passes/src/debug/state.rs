//! What is known at one point: the value in each location, and the locations of each piece.

use weir_ir::{Binding, Bound, Edge, Function, Loc, Reg, RegSet, Slot, Traits, Value, op};

use super::{equalities::Equalities, pieces::Pieces};

/// Following more pieces at once would take quadratic time. The rest are reported as unavailable.
const MAX_PIECES: usize = 512;
/// With more pieces than this, a long block looks now and then for those whose scope has ended. Looking costs a pass over
/// all pieces, and not looking lets dead ones crowd out the living.
const PIECES_WORTH_PRUNING: usize = MAX_PIECES / 8;
const VALUES_BETWEEN_PRUNINGS: u32 = 16;
/// As many as a [`RegSet`] can name.
const REGISTERS: usize = u64::BITS as usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct VarLoc {
    pub piece: u32,
    /// The locations hold the piece's address.
    pub indirect: bool,
    /// The value that they hold, unless paths disagree about its name.
    pub value: Value,
    pub regs: RegSet,
    pub slot: Slot,
}

impl VarLoc {
    fn is_in(&self, loc: Loc) -> bool {
        match loc {
            Loc::Reg(reg) => self.regs.contains(reg),
            Loc::Slot(slot) => self.slot == slot,
            Loc::None => false,
        }
    }

    fn is_lost(&self) -> bool {
        self.value.is_none() && self.is_nowhere()
    }

    pub fn is_nowhere(&self) -> bool {
        self.regs.is_empty() && self.slot.is_none()
    }
}

/// The state between blocks. Each list is sorted.
#[derive(Clone, Default)]
pub struct Snapshot {
    vars: Vec<VarLoc>,
    regs: Vec<(Reg, Value)>,
    slots: Vec<(Slot, Value)>,
}

impl Snapshot {
    /// Keeps what `other` also says, and reports whether anything was lost.
    pub fn intersect(&mut self, other: &Self) -> bool {
        let sizes = (self.vars.len(), self.regs.len(), self.slots.len());
        keep_common(&mut self.regs, &other.regs);
        keep_common(&mut self.slots, &other.slots);
        let mut changed = false;
        let mut others = other.vars.iter().peekable();
        self.vars.retain_mut(|var| {
            while others.next_if(|other| other.piece < var.piece).is_some() {}
            let Some(other) = others.next_if(|other| (other.piece, other.indirect) == (var.piece, var.indirect)) else {
                return false;
            };
            let common = VarLoc {
                value: if var.value == other.value { var.value } else { Value::NONE },
                regs: var.regs & other.regs,
                slot: if var.slot == other.slot { var.slot } else { Slot::NONE },
                ..*var
            };
            changed |= std::mem::replace(var, common) != common;
            !common.is_lost()
        });
        changed || sizes != (self.vars.len(), self.regs.len(), self.slots.len())
    }
}

fn keep_common<T: Ord>(own: &mut Vec<T>, other: &[T]) {
    let mut others = other.iter().peekable();
    own.retain(|item| {
        while others.next_if(|other| *other < item).is_some() {}
        others.peek() == Some(&item)
    });
}

pub struct State<'a> {
    f: &'a Function,
    pieces: &'a Pieces,
    pub equalities: &'a Equalities,
    /// Sorted by piece.
    pub vars: Vec<VarLoc>,
    /// Set whenever `vars` may have changed.
    pub has_changed: bool,
    /// The value in each of the `occupied` registers.
    holders: [Value; REGISTERS],
    occupied: RegSet,
    /// Sorted by slot.
    slots: Vec<(Slot, Value)>,
}

impl<'a> State<'a> {
    pub fn new(f: &'a Function, pieces: &'a Pieces, equalities: &'a Equalities) -> Self {
        Self {
            f,
            pieces,
            equalities,
            vars: Vec::new(),
            has_changed: true,
            holders: [Value::NONE; REGISTERS],
            occupied: RegSet::EMPTY,
            slots: Vec::new(),
        }
    }

    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.vars.clone_from(&snapshot.vars);
        self.has_changed = true;
        self.slots.clone_from(&snapshot.slots);
        self.occupied = RegSet::EMPTY;
        for &(reg, value) in &snapshot.regs {
            self.holders[reg.index()] = value;
            self.occupied |= reg.set();
        }
    }

    /// Makes `arriving` the state at the end of `edge`. Phis get their names when they execute.
    pub fn along(&self, edge: Edge, arriving: &mut Snapshot) {
        let first = self.f.head(edge.block);
        arriving.vars.clone_from(&self.vars);
        arriving.vars.retain(|var| !self.pieces.has_expired(var.piece, first));
        arriving.regs.clear();
        arriving.regs.extend(self.occupied.iter().map(|reg| (reg, self.holders[reg.index()])));
        arriving.slots.clone_from(&self.slots);
    }

    /// The registers and a slot that hold `value`.
    pub fn find(&self, value: Value) -> (RegSet, Slot) {
        let regs = self.occupied.iter().filter(|reg| self.holders[reg.index()] == value);
        let slot = self.slots.iter().find(|&&(_, held)| held == value).map_or(Slot::NONE, |&(slot, _)| slot);
        (regs.fold(RegSet::EMPTY, |regs, reg| regs | reg.set()), slot)
    }

    pub fn bind(&mut self, Binding { piece, bound }: Binding) {
        let Some(piece) = self.pieces.index(piece).filter(|&index| self.pieces.homes[index as usize].is_none()) else {
            return;
        };
        self.has_changed = true;
        let siblings = self.pieces.siblings(piece);
        let mut at = self.vars.partition_point(|var| var.piece < siblings.start);
        while let Some(var) = self.vars.get(at).filter(|var| var.piece < siblings.end) {
            if self.pieces.overlap(var.piece, piece) {
                self.vars.remove(at);
            } else {
                at += 1;
            }
        }
        if let Some(value) = bound.value().filter(|_| self.vars.len() < MAX_PIECES) {
            let (regs, slot) = self.find(value);
            let var = VarLoc { piece, indirect: matches!(bound, Bound::At(_)), value, regs, slot };
            let later = self.vars[..at].iter().rev().take_while(|var| var.piece > piece).count();
            self.vars.insert(at - later, var);
        }
    }

    /// Applies the effects of `value`.
    pub fn execute(&mut self, value: Value) {
        let f = self.f;
        let result = f.locations.result(value);
        match f[value].op {
            op::Phi => self.name(result, value),
            op::Transfer => self.transfer(f.arg(value, 0), f.locations.arg(value, 0), result),
            op::LifetimeEnd => self.end_lifetime(value),
            _ => {
                self.clobber(f.clobbers(value) | result.reg().map_or(RegSet::EMPTY, Reg::set));
                if f[value].ty.is_data() {
                    self.name(result, value);
                }
                if self.vars.len() > PIECES_WORTH_PRUNING && value.as_u32().is_multiple_of(VALUES_BETWEEN_PRUNINGS) {
                    self.vars.retain(|var| !self.pieces.has_expired(var.piece, value));
                    self.has_changed = true;
                }
            }
        }
    }

    fn transfer(&mut self, value: Value, from: Loc, to: Loc) {
        match to {
            Loc::Reg(reg) => self.clobber(reg.set()),
            Loc::Slot(slot) => self.overwrite(|var| var.slot == slot, |var| var.slot = Slot::NONE),
            Loc::None => {}
        }
        self.name(to, value);
        // A narrow move need not keep the upper bytes.
        let moved = self.f[value].ty.bytes();
        for var in self.vars.iter_mut().filter(|var| var.is_in(from)) {
            let size =
                if var.indirect { self.f.target.pointer.bytes() } else { self.pieces.all[var.piece as usize].size };
            if size <= moved {
                add(var, to);
                self.has_changed = true;
            }
        }
    }

    /// Notes that `loc` holds `value`.
    fn name(&mut self, loc: Loc, value: Value) {
        match loc {
            Loc::Reg(reg) => (self.holders[reg.index()], self.occupied) = (value, self.occupied | reg.set()),
            Loc::Slot(slot) => match self.slots.binary_search_by_key(&slot, |&(slot, _)| slot) {
                Ok(index) => self.slots[index] = (slot, value),
                Err(index) if self.slots.len() < MAX_PIECES => self.slots.insert(index, (slot, value)),
                Err(_) => {}
            },
            Loc::None => return,
        }
        for var in self.vars.iter_mut().filter(|var| var.value == value) {
            add(var, loc);
            self.has_changed = true;
        }
    }

    fn clobber(&mut self, regs: RegSet) {
        if !regs.is_empty() {
            self.occupied -= regs;
            self.overwrite(|var| !(var.regs & regs).is_empty(), |var| var.regs -= regs);
        }
    }

    /// Takes a location from the pieces that have it, and forgets those that nothing can bring back.
    #[inline]
    fn overwrite(&mut self, is_hit: impl Fn(&VarLoc) -> bool, remove: impl Fn(&mut VarLoc)) {
        let (f, equalities) = (self.f, self.equalities);
        let is_lasting = |value: Value| {
            !value.is_none() && (f[value].op == op::Param || f.is(value, Traits::LEAF) || equalities.mention(value))
        };
        let mut is_any_lost = false;
        for var in self.vars.iter_mut().filter(|var| is_hit(var)) {
            remove(var);
            self.has_changed = true;
            if var.is_nowhere() && !is_lasting(var.value) {
                (var.value, is_any_lost) = (Value::NONE, true);
            }
        }
        if is_any_lost {
            self.vars.retain(|var| !var.is_lost());
        }
    }

    /// Another object may take over the bytes of the slot.
    fn end_lifetime(&mut self, mark: Value) {
        let f = self.f;
        self.has_changed = true;
        self.vars
            .retain(|var| !(var.indirect && var.value.some().is_some_and(|at| f[at].reference == f[mark].reference)));
    }
}

fn add(var: &mut VarLoc, loc: Loc) {
    match loc {
        Loc::Reg(reg) => var.regs |= reg.set(),
        Loc::Slot(slot) => var.slot = slot,
        Loc::None => {}
    }
}
