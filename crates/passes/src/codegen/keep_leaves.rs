//! Gives the constants and addresses that a loop uses often a value of their own before it.
//!
//! The allocator makes a leaf afresh wherever it is needed, which on some CPUs takes up to four instructions. A copy
//! competes for a register like any other value, and at worst costs one load.
//!
//! ```text
//! loop:  y = Mul x 0x9e3779b97f4a7c15      =>           k = Copy 0x9e3779b97f4a7c15
//!                                                loop:  y = Mul x k
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use weir_ir::{Block, Builder, Facts, Function, Result, Value, op};

use crate::analysis::loops::{LoopId, Loops, ROOT};

pub fn run(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let Some(cost) = f.target.isa.leaf_cost() else { return Ok(()) };
    if !f.value_ids().any(|value| is_constant(f, value) && cost(f, value) > 0) {
        return Ok(());
    }
    let dominators = f.dominators();
    let loops = Loops::new(f, &dominators);
    let before = |id: LoopId| dominators.parent(loops.all[id].header).unwrap_or(Block::ENTRY);
    let (mut uses, mut firsts) = (Vec::new(), FxHashMap::default());
    let mut first_like = |leaf: Value| match f.args(leaf) {
        [] => leaf,
        words => *firsts.entry((f[leaf].ty, words)).or_insert(leaf),
    };
    for block in f.blocks().filter(|&block| loops.of(block) != ROOT) {
        for user in f.values(block).filter(|&user| !matches!(f[user].op, op::Phi | op::Asm)) {
            let is_made = |&(index, &arg): &(usize, &Value)| {
                is_constant(f, arg) && cost(f, arg) > 0 && !f.arg_regs(user, index).is_empty()
            };
            uses.extend(
                f.args(user)
                    .iter()
                    .enumerate()
                    .filter(is_made)
                    .map(|(index, &leaf)| (loops.of(block), first_like(leaf), user, index)),
            );
        }
    }
    // Leaves are numbered by their first mention, which may be a binding, so only the order of their users counts.
    uses.sort_by_key(|&(id, leaf, ..)| (id, leaf));
    let mut groups: Vec<_> = uses.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).collect();
    groups.sort_by_key(|group| (group[0].0, group[0].2, group[0].3));
    let (mut copies, mut replaced) = (FxHashMap::default(), FxHashSet::default());
    for group in groups {
        let (mut id, leaf, ..) = group[0];
        let cost = cost(f, leaf);
        // Within a block a leaf stays in its register, and one register that an operand demands takes a move anyway.
        let saved = group.chunk_by(|a, b| f[a.2].block() == f[b.2].block()).map(|uses| {
            let (_, _, user, index) = uses[0];
            u64::from(f.frequency(f[user].block())) * u64::from(cost - u32::from(f.arg_regs(user, index).len() == 1))
        });
        let frequency = |id: LoopId| u64::from(f.frequency(loops.all[id].header));
        if saved.sum::<u64>() < (frequency(id) / 2).max(2 * u64::from(cost * f.frequency(before(id)).min(1 << 24))) {
            continue;
        }
        while loops.all[id].parent != ROOT && 2 * u64::from(f.frequency(before(id))) >= frequency(loops.all[id].parent)
        {
            id = loops.all[id].parent;
        }
        let copy = *copies.entry((id, leaf)).or_insert_with(|| {
            let (data, words, end) = (f[leaf], f.args(leaf).to_vec(), f.terminator(before(id)));
            let mut b = Builder::before(f, end);
            if words.is_empty() { b.op(op::Copy, data.ty, &[leaf]) } else { b.op(data.op, data.ty, &words) }
        });
        replaced.extend(group.iter().map(|&(_, _, user, index)| std::mem::replace(&mut f.args_mut(user)[index], copy)));
    }
    replaced.retain(|&old| f.is_placed(old));
    if !replaced.is_empty() {
        f.placed_values().flat_map(|user| f.args(user)).for_each(|arg| _ = replaced.remove(arg));
        replaced.into_iter().for_each(|old| f.remove(old));
    }
    Ok(())
}

/// A leaf, or a vector that is made of immediates alone.
fn is_constant(f: &Function, value: Value) -> bool {
    let is_listed = || {
        f[value].ty.is_vector()
            && matches!(f.args(value), words @ [_, ..] if words.iter().all(|&it| f[it].op == op::Imm))
    };
    matches!(f[value].op, op::Const | op::Addr | op::StackAddr) || is_listed()
}
