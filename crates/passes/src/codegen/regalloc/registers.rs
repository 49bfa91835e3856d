//! The register file during the walk: choosing a register, freeing one, and bringing a value into one.

use weir_ir::{EntityRef, Loc, Reg, RegSet, Value};

use super::{
    moves::transfer,
    walk::{LATER, NEVER, Walk},
};
use crate::codegen::ranges::Range;

/// How far ahead a value without a plan looks for a register that the plan leaves alone.
const LOOKAHEAD: u32 = 24;

impl Walk<'_> {
    #[inline]
    pub fn hold(&mut self, reg: Reg, value: Value) {
        debug_assert!(!self.occupied.contains(reg));
        self.holders[reg.index()] = value;
        self.occupied |= reg.set();
        self.regs[value.index()] |= reg.set();
    }

    /// Forgets what `reg` holds.
    #[inline]
    pub fn release(&mut self, reg: Reg) {
        if let Some(value) = std::mem::take(&mut self.holders[reg.index()]).some() {
            self.regs[value.index()] -= reg.set();
            self.occupied -= reg.set();
        }
    }

    #[inline]
    pub fn planned(&self, value: Value) -> Option<Reg> {
        self.plan.piece(value, self.region)?.reg
    }

    /// The registers that can hold `value` in this function.
    #[inline]
    pub fn class(&self, value: Value) -> RegSet {
        self.f.target.regs_for(self.f[value].ty) & self.usable
    }

    #[inline]
    pub fn is_dead(&self, value: Value) -> bool {
        self.next_use[value.index()] == NEVER
    }

    /// Copies, reloads or rematerializes `value` into the free register `reg`.
    pub fn fetch(&mut self, value: Value, reg: Reg) {
        let from = match self.regs[value.index()].first() {
            Some(from) => Loc::Reg(from),
            None => self.spills.source(&mut self.out, value),
        };
        transfer(&mut self.out, self.point, value, from, Loc::Reg(reg));
        self.hold(reg, value);
    }

    /// Moves `value` to its planned register, if that is free.
    pub fn settle(&mut self, value: Value) {
        let Some(current) = value.some().map(|value| self.regs[value.index()]) else { return };
        if let Some(reg) = self.planned(value).filter(|&reg| !self.occupied.contains(reg) && !current.is_empty()) {
            self.fetch(value, reg);
            current.iter().for_each(|old| self.release(old));
        }
    }

    /// Makes sure that the value in `reg` survives the loss of the registers `doomed`, of which `reg` is one: in a free
    /// register outside `doomed` and `locked`, or else in its slot. `reg` still holds it afterwards.
    pub fn preserve(&mut self, reg: Reg, doomed: RegSet, locked: RegSet) {
        let value = self.holders[reg.index()];
        if !self.f.is_placed(value) || !(self.regs[value.index()] - doomed).is_empty() {
            return;
        }
        let free = self.class(value) - self.occupied - doomed - locked;
        let planned = self.planned(value).filter(|&planned| free.contains(planned));
        let is_needed_soon = self.next_use[value.index()] < LATER || self.planned(value).is_some();
        match planned.or_else(|| (free - self.planned_soon()).first().filter(|_| is_needed_soon)) {
            Some(refuge) => self.fetch(value, refuge),
            None => self.spills.request(&mut self.out, self.point, value, reg),
        }
    }

    /// Frees `reg`, keeping its value. The current instruction destroys `doomed` and reads `locked`.
    pub fn vacate(&mut self, reg: Reg, doomed: RegSet, locked: RegSet) {
        if self.occupied.contains(reg) {
            self.preserve(reg, doomed | reg.set(), locked);
            self.release(reg);
        }
    }

    /// The register of `allowed` that `value` should take. It may be occupied.
    pub fn choose(&self, value: Value, allowed: RegSet, hint: RegSet) -> Reg {
        let allowed = allowed.prefer(allowed - self.f.target.too_narrow_for(self.f[value].ty));
        let free = allowed - self.occupied;
        if let Some(planned) = self.planned(value).filter(|&planned| allowed.contains(planned))
            && (free.contains(planned) || self.is_squatter(planned))
        {
            return planned;
        }
        let unplanned = free - self.planned_soon();
        let best = free.prefer(hint).prefer(unplanned).prefer(self.plan.fixed_hint(value)).first();
        let victim = || allowed.iter().min_by_key(|&reg| self.eviction_cost(reg));
        best.or_else(victim).expect("an instruction needs no more registers than the target has")
    }

    /// Whether the holder of `reg` should give way to a value that is planned for it.
    fn is_squatter(&self, reg: Reg) -> bool {
        let holder = self.holders[reg.index()];
        match self.planned(holder) {
            _ if self.regs[holder.index()] != reg.set() => true,
            Some(home) => !self.occupied.contains(home),
            None => self.next_use[holder.index()] == LATER,
        }
    }

    fn planned_soon(&self) -> RegSet {
        let (start, last) = (self.point.as_u32(), self.f.terminator(self.block).as_u32());
        self.plan.taken.taken(Range { start, end: (start + LOOKAHEAD).min(last + 1) })
    }

    /// Lowest for copies, then for values that this block is done with, then by the distance to the next use.
    fn eviction_cost(&self, reg: Reg) -> (u8, u64) {
        let value = self.holders[reg.index()];
        let piece = self.plan.piece(value, self.region);
        let is_planned = piece.is_some_and(|piece| piece.reg.is_some());
        match self.next_use[value.index()] {
            _ if self.regs[value.index()] != reg.set() => (0, 0),
            LATER => (if is_planned { 3 } else { 1 }, piece.map_or(0, |piece| piece.weight)),
            next_use if !self.f.is_placed(value) => (2, (!next_use).into()),
            next_use => (4, (!next_use).into()),
        }
    }
}
