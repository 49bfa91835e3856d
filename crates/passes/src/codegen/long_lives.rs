//! Keeps values in memory where following all of them through the blocks would take quadratic time.
//!
//! Liveness, register allocation and variable locations each do work for every value in every block where it is live.
//! That work has a budget, which the most used values get first. Any other that is live in more than a few blocks is
//! stored where it is defined, and loaded for each use.

use weir_ir::{Align, Block, Builder, EntityRef, Facts, Function, Note, Pos, Result, Value, op};

use crate::analysis::{groups::Groups, liveness::is_tracked, loops::Loops};

/// A function with fewer values times blocks cannot need much, and is not looked at.
const SMALL_FUNCTION: usize = 1 << 24;
/// The budget counts the edges along which a value is live.
const FREE_EDGES: usize = 1 << 18;
const EDGES_PER_VALUE: usize = 24;
/// A value that is live along no more edges stays as it is, whatever is left of the budget.
const SHORT_LIFE: usize = 32;
/// A use counts twice as much for each loop around it, up to this depth.
const MAX_DEPTH: u32 = 16;

/// Argument `index` of `user`.
#[derive(Clone, Copy, Default)]
struct Use {
    user: Value,
    index: usize,
}

impl Use {
    /// The value before which the argument is needed.
    fn point(self, f: &Function) -> Value {
        match f[self.user].op {
            op::Phi => f.terminator(f.preds(f[self.user].block())[self.index].block),
            _ => self.user,
        }
    }
}

pub fn run(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    if f.value_count() * f.block_count() <= SMALL_FUNCTION {
        return Ok(());
    }
    let uses = uses_in_other_blocks(f);
    let long_lived = over_budget(f, &uses);
    if !long_lived.is_empty() {
        let reason = "too many values are live in too many blocks";
        facts.note(Pos::NONE, Note::OverBudget { values: long_lived.len(), reason });
        move_to_memory(f, &long_lived, &uses);
    }
    Ok(())
}

fn uses_in_other_blocks(f: &Function) -> Groups<Use> {
    let mut uses = Vec::new();
    for user in f.placed_values() {
        // A collector would have to be told of a slot that holds a `ref`.
        for (index, &arg) in
            f.args(user).iter().enumerate().filter(|&(_, &arg)| is_tracked(f, arg) && !f[arg].ty.is_ref())
        {
            let it = Use { user, index };
            uses.extend((f[it.point(f)].block() != f[arg].block()).then_some((arg.as_u32(), it)));
        }
    }
    Groups::new(f.value_count(), &uses)
}

fn over_budget(f: &Function, uses: &Groups<Use>) -> Vec<Value> {
    let loops = Loops::new(f, &f.dominators());
    let blocks_using = |value: Value| uses.get(value.index()).iter().map(|it| f[it.point(f)].block());
    let weight = |value: Value| blocks_using(value).map(|block| 1 << loops.depth(block).min(MAX_DEPTH)).sum::<u64>();
    let mut values: Vec<_> = f.value_ids().filter(|value| !uses.get(value.index()).is_empty()).collect();
    values.sort_by_cached_key(|&value| std::cmp::Reverse(weight(value)));

    let mut budget = FREE_EDGES + EDGES_PER_VALUE * f.value_count();
    let (mut last_live, mut work) = (vec![Value::NONE; f.block_count()], Vec::<Block>::new());
    values.retain(|&value| {
        let (limit, mut edges) = (budget.max(SHORT_LIFE), 0);
        work.clear();
        work.extend(blocks_using(value));
        last_live[f[value].block().index()] = value;
        while let Some(block) = work.pop().filter(|_| edges <= limit) {
            if std::mem::replace(&mut last_live[block.index()], value) != value {
                edges += f.preds(block).len();
                work.extend(f.preds(block).iter().take(limit).map(|pred| pred.block));
            }
        }
        budget = budget.saturating_sub(edges);
        edges > limit
    });
    values
}

fn move_to_memory(f: &mut Function, values: &[Value], uses: &Groups<Use>) {
    let comes_with_others = |op| matches!(op, op::Phi | op::Param | op::Result | op::LandingPad);
    // For each value, the first place after it where code may go.
    let mut next_point = vec![Value::NONE; f.value_count()];
    for block in f.blocks() {
        let mut point = Value::NONE;
        for value in f.values_rev(block) {
            next_point[value.index()] = point;
            point = if comes_with_others(f[value].op) { point } else { value };
        }
    }
    for &value in values {
        let (ty, size) = (f[value].ty, u64::from(f[value].ty.bytes()).next_power_of_two());
        let align = Align::of(size.min(f.target.pointer.bytes().into()));
        let slot = f.add_slot(size, align);
        let address = f.slot_addr(slot, 0);
        Builder::before(f, next_point[value.index()]).store(address, 0, value, align);
        for it in uses.get(value.index()) {
            let loaded = Builder::before(f, it.point(f)).load(ty, address, 0, align);
            f.args_mut(it.user)[it.index] = loaded;
        }
    }
    f.thread_memory();
}
