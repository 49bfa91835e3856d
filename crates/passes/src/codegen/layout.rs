//! Orders the blocks so that frequent edges fall through and cold code is out of the way.
//!
//! It runs after register allocation, when it is known which blocks on edges stayed empty. Edges are taken by falling
//! frequency, and each joins two chains of blocks if it leads from the end of one to the start of another.

use weir_ir::{Block, ENTRY_FREQUENCY, EntityRef, Function, Value, op};

/// The new order of the blocks, whose ids are in reverse postorder.
pub fn order(f: &Function) -> Vec<Block> {
    let targets = jump_targets(f);
    let is_real = |block: &Block| targets[block.index()] == *block;
    let mut edges = Vec::new();
    // For a debugger the blocks keep their order. gdb takes a jump into a distant part of an inlined call for a new call.
    let is_debugged = f.has_watched_slots();
    for block in f.blocks().filter(|block| is_real(block) && !is_debugged) {
        let succs = f.succs(block);
        for succ in succs.iter().filter(|_| succs.len() <= 2) {
            let frequency = u64::from(f.frequency(block).min(f.frequency(succ.block)));
            // A block with one successor pays a whole instruction for not falling through.
            let weight = if succs.len() == 1 { frequency * 9 } else { frequency * 8 };
            let to = targets[succ.block.index()];
            edges.push((std::cmp::Reverse(weight), to <= block, block, to));
        }
    }
    edges.sort_unstable();

    let mut next = vec![Block::NONE; f.block_count()];
    let mut has_prev = vec![false; f.block_count()];
    // For the first and the last block of a chain, the one at its other end.
    let mut other_end: Vec<Block> = f.block_ids().collect();
    let is_cold = |block| f.frequency(block) < ENTRY_FREQUENCY / 100;
    for (_, _, from, to) in edges {
        let is_free = next[from.index()].is_none() && !has_prev[to.index()] && other_end[from.index()] != to;
        if is_free && is_cold(from) == is_cold(to) {
            let (first, last) = (other_end[from.index()], other_end[to.index()]);
            (next[from.index()], has_prev[to.index()]) = (to, true);
            (other_end[first.index()], other_end[last.index()]) = (last, first);
        }
    }

    let chain = |first: Block| std::iter::successors(Some(first), |block| next[block.index()].some());
    let mut chains: Vec<Block> = f.blocks().filter(|block| is_real(block) && !has_prev[block.index()]).collect();
    chains.sort_by_key(|&first| first != Block::ENTRY && is_cold(first));
    chains.into_iter().flat_map(chain).chain(f.blocks().filter(|block| !is_real(block))).collect()
}

/// For each block, the first block with code that a jump to it reaches.
pub fn jump_targets(f: &Function) -> Vec<Block> {
    let only_jumps = |block| {
        let first = f.values(block).find(|&value| has_code(f, value));
        block != Block::ENTRY && first.is_some_and(|value| f[value].op == op::Jump)
    };
    let mut targets = vec![Block::NONE; f.block_count()];
    let mut path = Vec::new();
    for mut block in f.block_ids() {
        // A block is its own target while it is on the path, which ends the walk around an empty loop.
        while targets[block.index()].is_none() {
            targets[block.index()] = block;
            if only_jumps(block) {
                path.push(block);
                block = f.succs(block)[0].block;
            }
        }
        let target = targets[block.index()];
        path.drain(..).for_each(|passed| targets[passed.index()] = target);
    }
    targets
}

#[inline]
pub fn has_code(f: &Function, value: Value) -> bool {
    !matches!(
        f[value].op,
        op::Phi
            | op::Entry
            | op::Param
            | op::Result
            | op::LandingPad
            | op::LifetimeStart
            | op::LifetimeEnd
            | op::StackMap
            | op::Unreachable
    )
}
