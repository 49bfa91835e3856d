//! The probes that go by the front end's own blocks and functions, and so cannot wait for the optimizer.

use weir_ir::{
    Align, Block, Builder, CallTraits, EntityRef, Order, Pos, Rmw, SymbolRef, Type, Value, ValueData, field, op,
};

use super::{Translator, require};
use crate::error::Result;
use crate::instrument::{arcs, counters::COUNTER_BYTES};

/// The functions that end the program without running its destructors, unless they fail.
const EXEC: [&str; 7] = ["execl", "execle", "execlp", "execv", "execve", "execvp", "execvpe"];

impl Translator<'_> {
    /// The operands are the function's name and hash, one or two numbers, and the symbol that the parser has added.
    pub(super) fn profile_intrinsic(&mut self, name: &str) -> Result<bool> {
        let array = self.operands.len().wrapping_sub(1);
        match name {
            "increment" | "increment.step" => {
                let (counters, index) = (self.typed(array, self.pointer)?, self.immediate(3)?);
                require((0..self.immediate(2)?).contains(&index))?;
                let step = if name == "increment" { self.b.constant(Type::I64, 1) } else { self.typed(4, Type::I64)? };
                let counter = self.b.offset(counters, index * COUNTER_BYTES as i64);
                update(&mut self.b, counter, Rmw::Add, step, self.listing.counts_atomically);
            }
            "mcdc.tvbitmap.update" => {
                let (bits, first, outcome) =
                    (self.typed(array, self.pointer)?, self.immediate(2)?, self.typed(3, self.pointer)?);
                let (b, word) = (&mut self.b, self.word);
                let within = b.load(Type::I32, outcome, 0, Align::of(4));
                let index = b.binary_const(op::Add, within, first);
                let (byte_index, low) = (b.binary_const(op::Shr, index, 3), b.binary_const(op::And, index, 7));
                let (offset, count, one) =
                    (b.resize(op::Zext, byte_index, word), b.resize(op::Zext, low, Type::I8), b.constant(Type::I8, 1));
                let (byte, bit) = (b.binary(op::PtrAdd, bits, offset), b.binary(op::Shl, one, count));
                update(b, byte, Rmw::Or, bit, self.listing.counts_atomically);
            }
            "mcdc.parameters" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// For `-finstrument-functions`.
    pub(super) fn call_hook(&mut self, name: &str) -> Result<()> {
        if let Some(own) = self.listing.hooked_as {
            let args = [self.value(own)?, self.b.op(op::ReturnAddr, self.pointer, &[])];
            self.call_library(name, &args, &[], CallTraits::NO_BUILTIN);
        }
        Ok(())
    }

    /// For gcov, once the function is built.
    pub(super) fn count_arcs(&mut self) -> Result<()> {
        let Some(counters) = self.listing.arc_counters.map(|operand| self.value(operand)).transpose()? else {
            return Ok(());
        };
        let (listing, number) = (self.listing, arcs::numbering(self.listing));
        let mut counted = vec![(Block::ENTRY, 0)];
        for (block, &start) in self.blocks.clone().iter().enumerate().filter(|(_, start)| !start.is_none()) {
            counted.extend(listing.successors(block).is_empty().then_some((start, number(block, None))));
            let f = &mut *self.b.f;
            let arc_of = |pred: &weir_ir::Edge| number(self.origins[pred.block.index()] as usize, Some(block));
            let arcs: Vec<_> = f.preds(start).iter().map(|pred| (*pred, arc_of(pred))).collect();
            let can_split = |&(pred, _): &(weir_ir::Edge, _)| {
                matches!(f[f.terminator(pred.block)].op, op::Jump | op::If | op::Switch)
            };
            if let [(_, arc)] = arcs[..] {
                counted.push((start, arc));
            } else if arcs.iter().all(can_split) {
                counted.extend(arcs.iter().map(|&(pred, arc)| (f.split_edge(pred.block, pred.index as usize), arc)));
            } else {
                // No code can be put on the way to a landing pad or a label, so a phi chooses the counter.
                let mut b = Builder::at_end(f, start);
                let choices: Vec<_> =
                    arcs.iter().map(|&(_, arc)| b.offset(counters, (arc as u64 * COUNTER_BYTES) as i64)).collect();
                let counter = f.add_phi(start, self.pointer, &choices);
                self.count_at(start, counter);
            }
        }
        for (block, arc) in counted {
            let counter = self.b.offset(counters, (arc as u64 * COUNTER_BYTES) as i64);
            self.count_at(block, counter);
        }
        self.save_counts_around_processes();
        Ok(())
    }

    fn count_at(&mut self, block: Block, counter: Value) {
        let f = &mut *self.b.f;
        let arrives =
            |&value: &Value| matches!(f[value].op, op::Phi | op::Entry | op::Param | op::LandingPad | op::Result);
        let start = f.values(block).find(|value| !arrives(value)).expect("a block has a terminator");
        let b = &mut Builder::before(f, start);
        b.pos = Pos::NONE;
        let one = b.constant(Type::I64, 1);
        update(b, counter, Rmw::Add, one, self.listing.counts_atomically);
    }

    /// A child must start with no counts, and what was counted must be written before another program takes over.
    fn save_counts_around_processes(&mut self) {
        let f = &mut *self.b.f;
        for call in f.placed_values().filter(|&value| f[value].op == op::Call).collect::<Vec<_>>() {
            let Some(SymbolRef::Named(name)) = f.direct_callee(call).map(|callee| f.symbols[callee].clone()) else {
                continue;
            };
            if &*name == "fork" {
                let symbol = f.add_symbol(SymbolRef::Named("__gcov_fork".into()));
                f.args_mut(call)[0] = f.symbol_addr(symbol, 0);
            } else if EXEC.contains(&&*name) {
                let next = f.after(f.results(call).last().unwrap_or(call));
                Builder::before(f, call).call_library("llvm_writeout_files", &[], &[]);
                Builder::before(f, next).call_library("llvm_reset_counters", &[], &[]);
            }
        }
    }
}

/// Adds `operand` to what is at `address`, or with [`Rmw::Or`] sets its bits there.
fn update(b: &mut Builder, address: Value, how: Rmw, operand: Value, is_atomic: bool) {
    let (ty, align) = (b.f[operand].ty, Align::of(b.f[operand].ty.bytes().into()));
    if is_atomic {
        let data = ValueData::new(op::AtomicRmw, Type::MEM).with_aux(field::AtomicRmw::pack(Order::Relaxed, how));
        let change = b.add(data.with_access(align, 0), &[address, operand]);
        b.result(change, 0, ty);
    } else {
        let old = b.load(ty, address, 0, align);
        let new = b.binary(if how == Rmw::Or { op::Or } else { op::Add }, old, operand);
        b.store(address, 0, new, align);
    }
}
