//! Moves what a loop computes anew in each iteration, with the same result, to its preheader.
//!
//! A load of a cell that the loop changes only by storing to exactly that cell is copied to the preheader instead.
//! That gives the removal of redundant loads a first value, from which it carries the cell around the loop in a phi.

use weir_ir::{Block, CallTraits, Facts, Function, Result, Traits, Type, Value, op};

use super::{LoopId, Nest, ROOT};
use crate::analysis::{
    alias::{Aliases, Location, accessed_type},
    groups::Groups,
};

/// How many loops one value may leave.
const MAX_LEVELS: usize = 8;
/// Loads stay in a loop with more writes than this.
const MAX_WRITES: usize = 64;
/// In a loop with more blocks than this, a value that only some iterations need is not worth a register.
const MAX_SPECULATING_BLOCKS: usize = 16;

pub fn hoist_invariants(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let Some(nest) = Nest::new(f) else { return Ok(()) };
    let hoister = Hoister::new(f, &nest, facts);
    for &block in nest.dominators.preorder().iter().filter(|&&block| nest.loops.of(block) != ROOT) {
        let mut cursor = f.cursor(block);
        while let Some(mut value) = cursor.next(f) {
            if f.is(value, Traits::PINNED | Traits::EFFECT) {
                continue;
            }
            for _ in 0..MAX_LEVELS {
                let Some(moved) = hoister.hoist(f, value) else { break };
                value = moved;
            }
        }
    }
    Ok(())
}

struct Hoister<'a> {
    nest: &'a Nest,
    aliases: Aliases<'a>,
    blocks: Groups<Block>,
    /// By innermost loop.
    writes: Groups<Value>,
    /// For each loop, the last block that every complete iteration runs, and that which even the last one does.
    every_iteration: Vec<Block>,
    before_any_exit: Vec<Block>,
}

impl<'a> Hoister<'a> {
    fn new(f: &Function, nest: &'a Nest, facts: &'a dyn Facts) -> Self {
        let Nest { dominators, loops, .. } = nest;
        let common = |a: Block, b: Block| if a.is_none() { b } else { dominators.common(a, b) };
        let latches = |id| f.preds(nest.header(id)).iter().filter(move |pred| loops.contains(id, pred.block));
        let every_iteration: Vec<Block> = (0..loops.all.len())
            .map(|id| latches(id).fold(Block::NONE, |last, pred| common(last, pred.block)))
            .collect();
        let mut before_any_exit = every_iteration.clone();
        let mut writes = Vec::new();
        for &block in dominators.preorder() {
            let id = loops.of(block);
            if id != ROOT {
                writes.extend(
                    f.values(block)
                        .filter(|&value| f[value].op != op::Phi && f[value].ty == Type::MEM)
                        .map(|value| (id as u32, value)),
                );
                if f.succs(block).iter().any(|succ| !loops.contains(id, succ.block)) {
                    before_any_exit[id] = common(before_any_exit[id], block);
                }
            }
        }
        let writes = Groups::new(loops.all.len(), &writes);
        Self { nest, aliases: Aliases::new(facts), blocks: nest.own_blocks(), writes, every_iteration, before_any_exit }
    }

    /// Takes `value` out of its innermost loop, and returns it or the copy that took its place outside.
    fn hoist(&self, f: &mut Function, value: Value) -> Option<Value> {
        let block = f[value].block();
        let id = Some(self.nest.loops.of(block)).filter(|&id| id != ROOT)?;
        if !f.data_args(value).iter().all(|&arg| self.nest.is_invariant(f, id, arg)) {
            return None;
        }
        let inner = id..id + 1 + self.nest.loops.all[id].nested;
        let is_usual = self.nest.dominators.dominates(block, self.every_iteration[id]);
        if !is_usual && self.blocks.range(inner.clone()).len() > MAX_SPECULATING_BLOCKS {
            return None;
        }
        let mut hoisted = value;
        if f.is(value, Traits::TRAPS) {
            let writes = Some(self.writes.range(inner)).filter(|writes| writes.len() <= MAX_WRITES)?;
            let location = (f[value].op == op::Load).then(|| Location::of(f, value));
            let is_stored = location.map_or(Some(false), |at| self.is_stored(f, writes, &at, f[value].ty))?;
            if !self.surely_runs(f, id, block, writes) && !self.aliases.is_always_readable(f, &location?) {
                return None;
            }
            if is_stored {
                hoisted = f.create(f[value], &[f.arg(value, 0), f.arg(value, 1)]);
            }
        }
        if hoisted == value {
            f.remove(value);
        }
        if f[value].op == op::Load
            && let Some(memory) = self.nest.entry_memory(f, id)
        {
            f.args_mut(hoisted)[1] = memory;
        }
        f.insert_before(f.terminator(self.nest.preheader(f, id)), hoisted);
        Some(hoisted)
    }

    /// Whether any of `writes` stores to `location`, unless one may change it in another way.
    fn is_stored(&self, f: &Function, writes: &[Value], location: &Location, ty: Type) -> Option<bool> {
        let mut hits = writes.iter().filter(|&&write| self.aliases.may_write(f, write, location));
        hits.try_fold(false, |_, &write| {
            (f[write].op == op::Store && accessed_type(f, write) == ty && Location::of(f, write).is_same(location))
                .then_some(true)
        })
    }

    /// Whether entering the loop means running `block`, with nothing on the way that the world could see.
    fn surely_runs(&self, f: &Function, id: LoopId, block: Block, writes: &[Value]) -> bool {
        let is_quiet = |&write: &Value| match f[write].op {
            op::Store | op::Move | op::Zero | op::LifetimeStart | op::LifetimeEnd | op::Prefetch | op::LoopHint => true,
            op::Call => f.call_signature(write).traits.contains(CallTraits::WILL_RETURN | CallTraits::NO_UNWIND),
            _ => false,
        };
        let is_innermost = self.nest.loops.all[id].nested == 0;
        (block == self.nest.header(id)
            || is_innermost && self.nest.dominators.dominates(block, self.before_any_exit[id]))
            && writes.iter().all(is_quiet)
    }
}
