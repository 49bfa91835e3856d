//! Where paths meet: choosing what the registers hold there, and making each incoming edge agree.

use smallvec::SmallVec;
use weir_ir::{Block, EntityRef, Loc, Reg, RegSet, Value};

use super::{
    moves::{Move, ParallelMove},
    walk::{LATER, Walk},
};

impl Walk<'_> {
    /// Fills the registers at the start of the current block.
    pub fn enter_join(&mut self) {
        let f = self.f;
        let preds = f.preds(self.block);
        let visited = preds.iter().map(|pred| pred.block).filter(|pred| self.at_end[pred.index()].is_some());
        let hottest = visited
            .clone()
            .max_by_key(|&pred| f.frequency(pred))
            .expect("a block is visited after one of its predecessors");
        let is_loop_header = visited.count() < preds.len();
        let total = self.count_votes();

        let live_in = self.liveness.live_in(self.block);

        let phis: SmallVec<[Value; 8]> = f.phis(self.block).filter(|&phi| f[phi].ty.is_data()).collect();
        for &value in phis.iter().chain(live_in) {
            let Some(reg) = self.planned(value).filter(|&reg| !self.occupied.contains(reg)) else { continue };
            let votes = if f[value].block() == self.block { total } else { self.votes[value.index()] };
            let is_worth_a_reload = || match is_loop_header {
                true => 2 * votes >= total || self.plan.piece(value, self.region).is_some_and(|it| it.weight >= total),
                false => 2 * votes >= total && !self.is_lost_before_use(value, reg),
            };
            if votes == total || is_worth_a_reload() {
                self.hold(reg, value);
            }
        }
        // Values without a plan stay only where nearly every path has them.
        for index in self.saved(self.at_end[hottest.index()]).filter(|_| !is_loop_header) {
            let (reg, value) = self.contents[index];
            let is_live_in =
                f.is_placed(value) && f[value].block() != self.block && live_in.binary_search(&value).is_ok();
            let is_common = self.votes[value.index()] >= total - total / 16;
            if is_live_in && is_common && self.regs[value.index()].is_empty() && !self.occupied.contains(reg) {
                self.hold(reg, value);
            }
        }
        for &phi in &phis {
            self.place_phi(phi, hottest);
        }
        for phi in phis {
            if let Some(reg) = self.regs[phi.index()].first().filter(|_| self.is_dead(phi)) {
                self.release(reg);
            }
        }
    }

    /// Sums, for each live value, the frequency of the visited predecessors that have it in a register.
    fn count_votes(&mut self) -> u64 {
        let f = self.f;
        self.liveness.live_in(self.block).iter().for_each(|value| self.votes[value.index()] = 0);
        let mut total = 0;
        for pred in f.preds(self.block) {
            let Some(state) = self.at_end[pred.block.index()] else { continue };
            let frequency = u64::from(f.frequency(pred.block).max(1));
            total += frequency;
            for &(_, value) in &self.contents[self.saved(Some(state))] {
                self.votes[value.index()] = (self.votes[value.index()] + frequency).min(total);
            }
        }
        total
    }

    fn is_lost_before_use(&self, value: Value, reg: Reg) -> bool {
        self.first_call < self.next_use[value.index()] && !self.f.target.callee_saved.contains(reg)
    }

    /// A phi without a planned register gets one if it is used before the next call, and else starts in its slot.
    fn place_phi(&mut self, phi: Value, hottest: Block) {
        let is_used_soon = self.next_use[phi.index()] < self.first_call.saturating_add(1).min(LATER);
        let arg = self.f.arg(phi, self.f.succs(hottest)[0].index as usize);
        if self.regs[phi.index()].is_empty() && is_used_soon && !self.plan.loops.is_header(self.block) {
            let hint = self.reg_at_end(hottest, arg, None).map_or(RegSet::EMPTY, Reg::set);
            if let Some(reg) = (self.class(phi) - self.occupied).prefer(hint).first() {
                self.hold(reg, phi);
            }
        }
        let loc = match self.regs[phi.index()].first() {
            Some(reg) => Loc::Reg(reg),
            None => self.spills.born_in_slot(&mut self.out, phi),
        };
        self.out.locations.set(phi, loc, &[]);
    }

    /// A register that holds `value` at the end of `block`, `preferred` if that does.
    fn reg_at_end(&self, block: Block, value: Value, preferred: Option<Reg>) -> Option<Reg> {
        let contents = self.contents[self.saved(self.at_end[block.index()])].iter();
        let regs = contents.filter(|held| held.1 == value).fold(RegSet::EMPTY, |regs, held| regs | held.0.set());
        regs.prefer(preferred.map_or(RegSet::EMPTY, Reg::set)).first()
    }

    /// Adds the stores and moves that each predecessor of `join` needs.
    pub fn connect(&mut self, join: Block) {
        let f = self.f;
        let live_in = self.liveness.live_in(join);
        let at_start = self.saved(Some(self.at_start[join.index()]));
        let mut kept: SmallVec<[(Reg, Value); 32]> = SmallVec::from_slice(&self.contents[at_start]);
        kept.retain(|held| f[held.1].block() != join);
        kept.iter().for_each(|&(reg, value)| self.regs[value.index()] = reg.set());
        let (mut moves, usable) = (ParallelMove::default(), self.usable_in(join));
        for (index, pred) in f.preds(join).iter().enumerate() {
            let jump = f.terminator(pred.block);
            for at in self.saved(self.at_end[pred.block.index()]) {
                let (reg, value) = self.contents[at];
                if self.regs[value.index()].is_empty() && live_in.binary_search(&value).is_ok() {
                    self.spills.request(&mut self.out, jump, value, reg);
                }
            }
            let phis = f.phis(join).filter(|&phi| f[phi].ty.is_data());
            let phis: SmallVec<[_; 8]> = phis.map(|phi| (self.out.locations.result(phi), f.arg(phi, index))).collect();
            for (to, value) in kept.iter().map(|&(reg, value)| (Loc::Reg(reg), value)).chain(phis) {
                let from = match self.reg_at_end(pred.block, value, to.reg()) {
                    // The store into a slot that both share may be one that the argument needs anyway.
                    Some(reg) if self.spills.is_slot_of(to, value) => {
                        self.spills.request(&mut self.out, jump, value, reg);
                        to
                    }
                    Some(reg) => Loc::Reg(reg),
                    None => self.spills.source(&mut self.out, value),
                };
                moves.add(Move { value, from, to });
            }
            moves.emit(&mut self.out, jump, usable);
        }
        kept.iter().for_each(|&(_, value)| self.regs[value.index()] = RegSet::EMPTY);
    }
}
