//! Gives every edge into a join a block of its own, where the allocator can put moves.
//!
//! Afterwards a block is either a join, whose predecessors all end in `Jump`, or has one predecessor and no phis.
//! Several edges from that predecessor count as one, so that the entries of a jump table share their moves.

use weir_ir::{Block, Edge, EntityRef, Facts, Function, Result, op};

pub fn run(f: &mut Function, _: &dyn Facts) -> Result<()> {
    // For each join, the block that was last put before it.
    let mut landings = vec![Block::NONE; f.block_count()];
    for block in f.block_ids() {
        if f.first(block).is_none() || f[f.terminator(block)].op == op::Jump {
            continue;
        }
        for index in 0..f.succs(block).len() {
            let to = f.succs(block)[index];
            if f.preds(to.block).len() == 1 {
                continue;
            }
            match landings[to.block.index()].some().filter(|&landing| can_share(f, landing, block, to)) {
                Some(landing) => f.redirect_edge(block, index, landing),
                None => landings[to.block.index()] = f.split_edge(block, index),
            }
        }
    }
    for block in f.block_ids() {
        while let Some(phi) = f.first(block).filter(|&first| f[first].op == op::Phi && !is_join(f, block)) {
            f.replace(phi, f.arg(phi, 0));
        }
    }
    f.forward_copies();
    Ok(())
}

fn can_share(f: &Function, landing: Block, from: Block, to: Edge) -> bool {
    let same_arg = |phi| f.arg(phi, to.index as usize) == f.arg(phi, f.succs(landing)[0].index as usize);
    f.preds(landing)[0].block == from && f.phis(to.block).all(same_arg)
}

/// Whether control reaches `block` from more than one block. Valid after this pass.
#[inline]
pub(super) fn is_join(f: &Function, block: Block) -> bool {
    matches!(f.preds(block), [first, second, ..] if first.block != second.block)
}

/// Whether the function is in the form that this pass leaves.
pub(super) fn are_split(f: &Function) -> bool {
    f.blocks().all(|block| match f.preds(block) {
        preds if is_join(f, block) => preds.iter().all(|pred| f[f.terminator(pred.block)].op == op::Jump),
        preds => preds.iter().all(|pred| pred.block == preds[0].block) && f.phis(block).next().is_none(),
    })
}
