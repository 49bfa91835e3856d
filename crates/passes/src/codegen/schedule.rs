//! Moves computations towards their uses, to shorten live ranges and to spare the paths that do not need them.
//!
//! Source order is already a valid schedule, and the CPU reorders for latency, so nothing else moves. One walk from
//! the last value to the first knows all uses of a value when it gets there:
//!
//! ```text
//! next = ADD p 1                  Store p x
//! Store p x                       next = ADD p 1      p is dead here, so both can share a register
//! ```

use weir_ir::{Block, EntityRef, Facts, Function, Result, Traits, Type, Value, op};

use crate::analysis::{dominators::Dominators, liveness::is_tracked, loops::Loops};

pub fn run(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let dominators = f.dominators();
    let loops = Loops::new(f, &dominators);
    let mut sinker = Sinker { dominators: &dominators, loops, uses: vec![Uses::default(); f.value_count()] };
    for block in f.block_ids() {
        for phi in f.phis(block) {
            for (&arg, pred) in f.args(phi).iter().zip(f.preds(block)) {
                sinker.note_use(arg, pred.block, Value::NONE);
            }
        }
    }
    for &block in dominators.reverse_postorder().iter().rev() {
        sinker.sink_from(f, block);
    }
    Ok(())
}

#[derive(Clone, Copy, Default)]
struct Uses {
    /// The deepest block that dominates all uses.
    block: Block,
    /// In the value's own block, a value that is not after any of its uses.
    first: Value,
}

struct Sinker<'a> {
    dominators: &'a Dominators,
    loops: Loops,
    uses: Vec<Uses>,
}

impl Sinker<'_> {
    fn sink_from(&mut self, f: &mut Function, block: Block) {
        let mut memory_changes = false;
        let mut next = Some(f.terminator(block));
        while let Some(value) = next.filter(|&value| f[value].op != op::Phi) {
            next = f.prev(value);
            // Operands may follow a sunk value only as far as it stood, where they are surely before their other uses.
            let mut bound = value;
            if let Some(point) = self.destination(f, value, memory_changes) {
                bound = f.next(value).unwrap_or(value);
                f.remove(value);
                f.insert_before(point, value);
            }
            memory_changes |= f.is(value, Traits::WRITES_MEMORY);
            let user = f[value].block();
            for &arg in f.args(value).iter().filter(|&&arg| is_tracked(f, arg)) {
                self.note_use(arg, user, if f[arg].block() == user { bound } else { Value::NONE });
            }
        }
    }

    fn note_use(&mut self, value: Value, block: Block, at: Value) {
        let uses = &mut self.uses[value.index()];
        uses.block = uses.block.some().map_or(block, |known| self.dominators.common(known, block));
        uses.first = at.some().unwrap_or(uses.first);
    }

    /// The value before which `value` is better placed. `memory_changes` is about the rest of its block.
    fn destination(&self, f: &Function, value: Value, memory_changes: bool) -> Option<Value> {
        let (block, uses) = (f[value].block(), self.uses[value.index()]);
        let reads_flags = |value: Value| f.args(value).iter().any(|&arg| f[arg].ty == Type::FLAGS);
        if !f[value].ty.is_data() || f.is(value, Traits::PINNED | Traits::CALL) || reads_flags(value) {
            return None;
        }
        // With one operand in a register, the move at worst trades one live value for another.
        let is_cheap_to_delay = f.args(value).iter().filter(|&&arg| is_tracked(f, arg)).count() <= 1;
        let reads_memory = f.is(value, Traits::READS_MEMORY);
        let mut target = uses.block.some()?;
        while self.loops.of(target) != self.loops.of(block) && !self.loops.contains(self.loops.of(target), block) {
            target = self.dominators.parent(self.loops.all[self.loops.of(target)].header)?;
        }
        if target != block {
            let follows_directly = f.preds(target).iter().take(2).all(|pred| pred.block == block);
            let same_memory = !reads_memory || follows_directly && !memory_changes;
            let is_rarer = f.frequency(target) < f.frequency(block) - f.frequency(block) / 4;
            let is_as_rare = is_cheap_to_delay && f.frequency(target) <= f.frequency(block);
            // A block that only jumps would cost a jump of its own.
            let is_edge = f[f.after_arrivals(target)].op == op::Jump;
            if same_memory && (is_rarer || is_as_rare) && !is_edge {
                return Some(f.after_arrivals(target));
            }
        }
        let point = uses.first.some().unwrap_or(f.terminator(block));
        let is_slow = reads_memory || f.is(value, Traits::TRAPS);
        let is_move = is_cheap_to_delay && !is_slow && f.next(value) != Some(point) && f[point].block() == block;
        // Between two selects it would destroy the flags that they may share.
        let parts_selects = || f[point].ty.is_data() && reads_flags(point);
        (is_move && !parts_selects()).then_some(point)
    }
}
