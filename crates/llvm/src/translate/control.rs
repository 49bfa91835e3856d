//! Blocks, terminators and phis.

use smallvec::{SmallVec, smallvec};
use weir_ir::{Block, Cond, EntityRef, Hint, Type, Value, ValueData, op};

use super::{Translator, malformed, require, undefined};
use crate::coroutines::Part;
use crate::error::{Result, corrupt};
use crate::listing::Action;

impl Translator<'_> {
    /// Makes an IR block for each reachable block, and returns those in reverse postorder.
    pub(super) fn add_blocks(&mut self) -> Vec<usize> {
        let mut seen = vec![false; self.blocks.len()];
        let mut order = Vec::with_capacity(self.blocks.len());
        let mut stack = vec![(0, self.listing.successors(0))];
        while let Some((block, successors)) = stack.last_mut() {
            match successors.split_off_last().map(|&next| next as usize) {
                Some(next) if std::mem::replace(&mut seen[next], true) => {}
                Some(next) => stack.push((next, self.listing.successors(next))),
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        for &block in &order {
            self.blocks[block] = if block == 0 { Block::ENTRY } else { self.b.f.add_block() };
            self.origins.push(block as u32);
        }
        order
    }

    /// A further block for the current instruction.
    pub(super) fn extra_block(&mut self) -> Block {
        self.origins.push(self.origins[self.b.block().index()]);
        self.b.f.add_block()
    }

    pub(super) fn successor(&self, index: usize) -> Block {
        self.blocks[self.numbers[index] as usize]
    }

    pub(super) fn ret(&mut self) -> Result<()> {
        if self.b.f.terminator(self.b.block()).some().is_some_and(|last| self.b.f[last].op == op::TailCall) {
            return Ok(());
        }
        if self.listing.part != Part::Start {
            // It has returned where the coroutine ends.
            self.unreachable();
            return Ok(());
        }
        self.call_hook("__cyg_profile_func_exit")?;
        match self.b.f.signature.results.first().map(|result| result.ty) {
            Some(ty) => self.typed(0, ty).map(|value| self.b.ret(&[value])),
            None => require(self.operands.is_empty()).map(|()| self.b.ret(&[])),
        }
    }

    pub(super) fn branch(&mut self, hint: Hint) -> Result<()> {
        let (condition, successors) = (self.typed(0, Type::BOOL)?, [self.successor(0), self.successor(1)]);
        self.b.terminate(ValueData::new(op::If, Type::VOID).with_aux(hint as i64), &[condition], &successors);
        Ok(())
    }

    pub(super) fn switch(&mut self) -> Result<()> {
        let value = self.such_that(0, Type::is_int)?;
        let mut args: SmallVec<[Value; 16]> = smallvec![value];
        let mut successors: SmallVec<[Block; 16]> = smallvec![self.successor(0)];
        for index in 1..self.operands.len() {
            let case = self.typed(index, self.type_of(value))?;
            if self.b.f.constant(case).is_some() && self.type_of(case).bits() <= Type::MAX_WHOLE_BITS {
                args.push(case);
                successors.push(self.successor(index));
            } else {
                // Too wide for a `Const`.
                let (equal, next) = (self.b.cmp(Cond::Eq, value, case), self.extra_block());
                self.b.branch(equal, self.successor(index), next);
                self.b.switch_to(next);
            }
        }
        if args.len() == 1 {
            self.b.jump(successors[0]);
            return Ok(());
        }
        let switch = self.b.terminate(ValueData::new(op::Switch, Type::VOID), &args, &successors);
        if let Ok(at) = self.listing.case_weights.binary_search_by_key(&self.b.pos.index(), |it| it.0) {
            let cases: Vec<u32> = args.iter().map(|&case| self.b.f.constant(case).unwrap_or(0) as u32).collect();
            self.b.f.set_case_weights(switch, cases.into_iter().zip(self.listing.case_weights[at].1.iter().copied()));
        }
        args[1..].sort_unstable();
        require(args[1..].is_sorted_by(|a, b| a < b))
    }

    /// A function has one `IndirectJump`, so several such branches all lead to a block with that.
    pub(super) fn indirect_branch(&mut self) -> Result<()> {
        if self.numbers.is_empty() {
            self.unreachable();
            return Ok(());
        }
        let (listing, mut address) = (self.listing, self.typed(0, self.pointer)?);
        if let Some((dispatch, phi)) = self.dispatch {
            self.b.jump(dispatch);
            self.b.f.push_arg(phi, address);
            return Ok(());
        }
        let is_branch = |&block: &usize| {
            matches!(listing.instructions[listing.block(block).end - 1].action, Action::IndirectBranch)
        };
        let branches: Vec<_> =
            (0..self.blocks.len()).filter(|&block| !self.blocks[block].is_none()).filter(is_branch).collect();
        if branches.len() > 1 {
            let dispatch = self.extra_block();
            self.b.jump(dispatch);
            self.b.switch_to(dispatch);
            address = self.b.op(op::Phi, self.pointer, &[address]);
            self.dispatch = Some((dispatch, address));
        }
        let mut targets: Vec<_> = branches.iter().flat_map(|&block| listing.successors(block)).copied().collect();
        targets.sort_unstable();
        targets.dedup();
        let args: Vec<_> = [address].into_iter().chain(targets.iter().map(|&target| self.label(target))).collect();
        let successors: Vec<_> = targets.iter().map(|&target| self.blocks[target as usize]).collect();
        self.b.terminate(ValueData::new(op::IndirectJump, Type::VOID), &args, &successors);
        Ok(())
    }

    pub(super) fn unreachable(&mut self) {
        let last = self.b.f.terminator(self.b.block());
        if last.is_none() || self.b.f[last].op != op::Trap {
            self.b.terminate(ValueData::new(op::Unreachable, Type::VOID), &[], &[]);
        }
    }

    /// `Trap` ends a block. If code follows, it stays behind a branch that is never taken, until that is folded.
    pub(super) fn trap(&mut self) {
        let trap = ValueData::new(op::Trap, Type::VOID);
        if let Action::Unreachable = self.listing.instructions[self.b.pos.index() + 1].action {
            self.b.terminate(trap, &[], &[]);
            return;
        }
        let (always, trapping, rest) = (self.b.constant(Type::BOOL, 1), self.extra_block(), self.extra_block());
        self.b.branch(always, trapping, rest);
        self.b.switch_to(trapping);
        self.b.terminate(trap, &[], &[]);
        self.b.switch_to(rest);
    }

    pub(super) fn fill_phis(&mut self) -> Result<()> {
        // For each block, the phi that last listed it, and where in its list.
        let mut listed = vec![(Value::NONE, 0); if self.phis.is_empty() { 0 } else { self.blocks.len() }];
        for (phi, index) in std::mem::take(&mut self.phis) {
            let (operands, sources) = self.listing.inputs(index);
            for (at, &source) in sources.iter().enumerate() {
                *listed.get_mut(source as usize).ok_or_else(malformed)? = (phi, at);
            }
            let block = self.b.f[phi].block();
            let ty = self.type_of(phi);
            let from = |this: &mut Self, pred: Block| {
                let (listed_by, at) = listed[this.origins[pred.index()] as usize];
                let value = (listed_by == phi).then(|| this.value_at_end(operands[at], pred)).transpose()?;
                require(value.is_none_or(|value| this.type_of(value) == ty)).map(|()| value)
            };
            for edge in 0..self.b.f.preds(block).len() {
                let pred = self.b.f.preds(block)[edge].block;
                let value = if self.dispatch.is_some_and(|(dispatch, _)| dispatch == pred) {
                    // A branch that does not list this block never goes there.
                    let branches: Vec<_> = self.b.f.preds(pred).iter().map(|branch| branch.block).collect();
                    let values = branches.iter().map(|&branch| from(self, branch)).collect::<Result<Vec<_>>>()?;
                    require(ty.as_aggregate().is_none())?;
                    let args: Vec<_> = values.iter().map(|value| value.unwrap_or(self.b.constant(ty, 0))).collect();
                    self.b.f.add_phi(pred, ty, &args)
                } else {
                    from(self, pred)?.ok_or_else(|| corrupt("a phi has no value for one of its edges"))?
                };
                self.b.f.push_arg(phi, value);
            }
        }
        Ok(())
    }

    /// Unoptimized code keeps its variables in memory, so most functions have nothing to check.
    pub(super) fn check_dominance(&self) -> Result<()> {
        if self.distant_uses.is_empty() {
            return Ok(());
        }
        let dominators = self.b.f.dominators();
        let is_sound = self.distant_uses.iter().all(|&(home, user)| dominators.dominates(home, user));
        if is_sound { Ok(()) } else { Err(undefined()) }
    }
}
