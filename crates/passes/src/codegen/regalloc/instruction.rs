//! Meeting the constraints of one instruction: first the operands that need one particular register, then the
//! others, then the result.

use smallvec::SmallVec;
use weir_ir::{EntityRef, Loc, Reg, RegSet, Traits, Value, op};

use super::walk::{LATER, Walk};

/// An argument that the instruction reads from a register or a slot.
#[derive(Clone, Copy)]
struct Operand {
    index: usize,
    value: Value,
    allowed: RegSet,
}

struct Instruction {
    value: Value,
    traits: Traits,
    operands: SmallVec<[Operand; 8]>,
    locs: SmallVec<[Loc; 8]>,
    /// For each argument, its next use after this instruction.
    following: SmallVec<[u32; 8]>,
    /// The registers that are read, and those that do not survive.
    locked: RegSet,
    doomed: RegSet,
}

impl Instruction {
    fn dies(&self, value: Value) -> bool {
        self.operands.iter().any(|operand| operand.value == value && self.following[operand.index] > LATER)
    }
}

impl Walk<'_> {
    pub fn instruction(&mut self, value: Value) {
        let f = self.f;
        let args = f.args(value);
        let following = self.following_uses.drain(self.following_uses.len() - args.len()..).rev().collect();
        if matches!(f[value].op, op::Param | op::Result) {
            return;
        }
        self.point = value;
        let mut this = Instruction {
            value,
            traits: if f[value].op == op::Copy { Traits::TIED } else { f.row(value).traits },
            operands: SmallVec::new(),
            locs: SmallVec::from_elem(Loc::None, args.len()),
            following,
            locked: RegSet::EMPTY,
            doomed: f.clobbers(value),
        };
        if this.traits.contains(Traits::CALL) {
            let is_cut = |reg: &Reg| f.target.too_narrow_for(f[self.holders[reg.index()]].ty).contains(*reg);
            (self.occupied & f.target.partly_saved).iter().filter(is_cut).for_each(|reg| this.doomed |= reg.set());
        }
        for (index, &arg) in args.iter().enumerate() {
            if f[arg].ty.is_data() && !matches!(f[arg].op, op::Imm | op::Nothing) {
                let allowed = if f[value].op == op::Copy { self.class(arg) } else { f.arg_regs(value, index) };
                this.operands.extend((!allowed.is_empty()).then_some(Operand { index, value: arg, allowed }));
            }
        }
        // Calls and the entry define several values, each in a register of its own.
        let (defined, result_regs) = match f[value].op {
            op::Entry | op::Call | op::Asm => (None, RegSet::EMPTY),
            _ if this.traits.contains(Traits::REGISTER_EACH) => (None, RegSet::EMPTY),
            _ if this.traits.contains(Traits::RESULTS) => (f.results(value).next(), f.row(value).result.regs),
            _ => (Some(value), f.result_regs(value)),
        };
        if result_regs.single().is_some() {
            this.doomed |= result_regs;
        }

        self.commute(&mut this, defined);
        self.place_fixed_operands(&mut this);
        self.place_other_operands(&mut this);
        let tied = this.traits.contains(Traits::TIED).then(|| self.place_tied_operand(&mut this, defined, result_regs));
        self.finish_reading(&this, args);
        let result = tied.or_else(|| self.choose_result(&this, defined, result_regs));
        self.out.locations.set(value, result.map_or(Loc::None, Loc::Reg), &this.locs);

        match (defined, result) {
            (Some(defined), Some(reg)) => self.define(defined, reg),
            (None, None) => self.define_fixed_results(value),
            _ => {}
        }
        if result.is_none() || result_regs.single().is_some() {
            self.settle_results(value, defined);
        }
    }

    /// Exchanges the operands where that spares the copy into a tied result.
    fn commute(&mut self, this: &mut Instruction, defined: Option<Value>) {
        let may_commute =
            this.traits.contains(Traits::COMMUTATIVE) && this.traits.intersects(Traits::TIED | Traits::PREFERS_TIED);
        let [first, second, ..] = this.operands[..] else { return };
        if !may_commute || second.index != 1 || first.allowed != second.allowed {
            return;
        }
        let planned = defined.and_then(|defined| self.planned(defined)).map_or(RegSet::EMPTY, Reg::set);
        let fitness = |value: Value| {
            let regs = self.regs[value.index()];
            (
                this.dies(value) && !regs.is_empty(),
                !(regs & planned).is_empty(),
                !regs.is_empty() || !self.f.is_placed(value),
            )
        };
        if fitness(second.value) > fitness(first.value) {
            self.out.args_mut(this.value).swap(0, 1);
            this.following.swap(0, 1);
            (this.operands[0].value, this.operands[1].value) = (second.value, first.value);
        }
    }

    fn place_fixed_operands(&mut self, this: &mut Instruction) {
        let mut pending: SmallVec<[(Reg, Value); 8]> = SmallVec::new();
        let mut fixed = RegSet::EMPTY;
        for operand in &this.operands {
            if let Some(reg) = operand.allowed.single() {
                this.locs[operand.index] = Loc::Reg(reg);
                fixed |= reg.set();
                pending.extend((self.holders[reg.index()] != operand.value).then_some((reg, operand.value)));
            }
        }
        let overwritten = pending.iter().fold(this.doomed, |regs, (reg, _)| regs | reg.set());
        for reg in (overwritten & self.occupied).iter() {
            if !this.dies(self.holders[reg.index()]) {
                self.preserve(reg, overwritten, fixed);
            }
        }
        // What is overwritten now matters only if it is the last copy of an operand that is yet to be read.
        while !pending.is_empty() {
            let is_precious = |reg: Reg| {
                let holder = self.holders[reg.index()];
                let is_flexible = |operand: &Operand| operand.value == holder && operand.allowed.single().is_none();
                let is_wanted = pending.iter().any(|other| other.1 == holder) || this.operands.iter().any(is_flexible);
                is_wanted && self.regs[holder.index()] == reg.set()
            };
            let ready = pending.iter().position(|&(reg, _)| !is_precious(reg));
            let (reg, value) = pending.remove(ready.unwrap_or(0));
            if ready.is_none() {
                self.move_aside(reg, fixed);
            }
            self.release(reg);
            self.fetch(value, reg);
        }
        this.locked = fixed;
    }

    /// Copies an operand out of `reg` for the short time until the instruction reads it.
    fn move_aside(&mut self, reg: Reg, locked: RegSet) {
        let value = self.holders[reg.index()];
        match (self.class(value) - self.occupied - locked).first() {
            Some(free) => self.fetch(value, free),
            None => self.preserve(reg, reg.set(), locked),
        }
    }

    /// Where an operand that is not fixed may be. A call reads its operands before it destroys anything.
    fn flexible_regs(&self, this: &Instruction, operand: Operand) -> RegSet {
        let clobbers = if this.traits.contains(Traits::CALL) { RegSet::EMPTY } else { this.doomed };
        (operand.allowed & self.usable) - clobbers
    }

    fn place_other_operands(&mut self, this: &mut Instruction) {
        let is_tied = |operand: &Operand| operand.index == 0 && this.traits.contains(Traits::TIED);
        let mut missing: SmallVec<[Operand; 4]> = SmallVec::new();
        // Those that are in place come first, so that loading the rest does not displace them.
        let mut kept = RegSet::EMPTY;
        for operand in this.operands.iter().filter(|operand| operand.allowed.single().is_none()) {
            match (self.regs[operand.value.index()] & self.flexible_regs(this, *operand)).first() {
                Some(reg) if is_tied(operand) => kept = reg.set(),
                Some(reg) => (this.locs[operand.index], this.locked) = (Loc::Reg(reg), this.locked | reg.set()),
                None if is_tied(operand) => {}
                None => missing.push(*operand),
            }
        }
        let mut may_read_memory = true;
        for operand in missing {
            if may_read_memory && self.reads_slot(this, operand) {
                this.locs[operand.index] = self.spills.source(&mut self.out, operand.value);
                may_read_memory = false;
                continue;
            }
            let allowed = self.flexible_regs(this, operand);
            let reg = (self.regs[operand.value.index()] & allowed).first().unwrap_or_else(|| {
                let reg = self.choose(operand.value, allowed - this.locked - kept, RegSet::EMPTY);
                self.vacate(reg, this.doomed, this.locked);
                self.fetch(operand.value, reg);
                reg
            });
            (this.locs[operand.index], this.locked) = (Loc::Reg(reg), this.locked | reg.set());
        }
    }

    /// Whether to read a spilled operand straight from its slot, which leaves it spilled.
    fn reads_slot(&self, this: &Instruction, operand: Operand) -> bool {
        let is_spilled = self.f.is_placed(operand.value) && self.regs[operand.value.index()].is_empty();
        let is_allowed = self.f.row(this.value).args.get(operand.index).is_some_and(|row| row.memory);
        let following = this.following[operand.index];
        let is_done = following > LATER || following == LATER && self.planned(operand.value).is_none();
        is_spilled && is_allowed && (is_done || (self.class(operand.value) - self.occupied).is_empty())
    }

    /// Brings the first operand into a register that the instruction may overwrite, and returns that register.
    fn place_tied_operand(&mut self, this: &mut Instruction, defined: Option<Value>, result_regs: RegSet) -> Reg {
        let reg = this.locs[0].reg().unwrap_or_else(|| {
            let operand = this.operands[0];
            let allowed = self.flexible_regs(this, operand) & result_regs;
            let held = self.regs[operand.value.index()] & allowed;
            let unshared = if this.traits.contains(Traits::EARLY) { held - this.locked } else { held };
            let is_spare = this.dies(operand.value) || self.regs[operand.value.index()].len() > 1;
            let planned = defined.and_then(|defined| self.planned(defined)).map_or(RegSet::EMPTY, Reg::set);
            let reusable = unshared.prefer(planned).first().filter(|_| is_spare);
            reusable
                .unwrap_or_else(|| self.choose(defined.unwrap_or(operand.value), allowed - this.locked, RegSet::EMPTY))
        });
        let operand = this.operands[0].value;
        if self.holders[reg.index()] != operand {
            self.vacate(reg, this.doomed, this.locked);
            self.fetch(operand, reg);
        }
        (this.locs[0], this.locked, this.doomed) = (Loc::Reg(reg), this.locked | reg.set(), this.doomed | reg.set());
        if !this.dies(operand) {
            self.preserve(reg, this.doomed, this.locked);
        }
        reg
    }

    /// Frees the registers of dying operands and those that the instruction destroys.
    fn finish_reading(&mut self, this: &Instruction, args: &[Value]) {
        let args = if args.len() >= 2 { self.out.args(this.value) } else { args };
        for (arg, &following) in args.iter().zip(&this.following) {
            self.next_use[arg.index()] = following;
        }
        let dying = this.operands.iter().filter(|operand| self.is_dead(operand.value));
        let freed = dying.fold(this.doomed, |regs, operand| regs | self.regs[operand.value.index()]);
        (freed & self.occupied).iter().for_each(|reg| self.release(reg));
    }

    fn choose_result(&mut self, this: &Instruction, defined: Option<Value>, regs: RegSet) -> Option<Reg> {
        if regs.len() <= 1 {
            return regs.first();
        }
        let mut allowed = regs & self.usable;
        if !this.traits.contains(Traits::CALL) {
            allowed -= this.doomed;
        }
        if this.traits.contains(Traits::EARLY) {
            allowed -= this.locked;
        }
        let first_operand = this.locs.first().and_then(|loc| loc.reg()).map_or(RegSet::EMPTY, Reg::set);
        let hint = if this.traits.contains(Traits::PREFERS_TIED) { first_operand } else { RegSet::EMPTY };
        let reg = self.choose(defined.unwrap_or(this.value), allowed, hint);
        self.vacate(reg, this.doomed, this.locked);
        Some(reg)
    }

    fn define(&mut self, value: Value, reg: Reg) {
        if matches!(self.f[value].op, op::Param | op::Result) {
            self.out.locations.set(value, Loc::Reg(reg), &[Loc::None]);
        }
        if !self.is_dead(value) {
            self.hold(reg, value);
        }
    }

    fn define_fixed_results(&mut self, producer: Value) {
        self.f.results(producer).for_each(|result| self.define_fixed(result));
    }

    pub fn define_fixed(&mut self, result: Value) {
        self.f.result_regs(result).first().into_iter().for_each(|reg| self.define(result, reg));
    }

    /// Results that arrive in a fixed register go on to their planned one.
    fn settle_results(&mut self, producer: Value, defined: Option<Value>) {
        let f = self.f;
        let Some(next) = f.next(f.results(producer).last().unwrap_or(producer)) else { return };
        self.point = next;
        for result in f.results(producer).chain(defined.filter(|&defined| defined == producer)) {
            self.settle(result);
        }
    }
}
