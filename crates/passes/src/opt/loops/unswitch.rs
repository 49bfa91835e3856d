//! Takes a branch that goes the same way in all iterations out of a small innermost loop, by a copy of the loop for each way.
//!
//! ```text
//! for (..) { if (c) a(); else b(); }    =>    if (c) for (..) a(); else for (..) b();
//! ```

use weir_ir::{Block, Builder, Facts, Function, Result, SecondaryMap, Type, ValueData, op};

use super::{LoopId, Nest};
use crate::opt::{
    clean_cfg,
    duplicate::{Duplicator, copy_cost, copy_edge},
};

/// In a larger loop, one branch that is always predicted is not worth a copy.
const MAX_SIZE: u32 = 40;
/// Each round can double the copies.
const MAX_ROUNDS: usize = 2;

pub fn unswitch_loops(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    for _ in 0..if f.attributes.optimize_size { 0 } else { MAX_ROUNDS } {
        let Some(nest) = Nest::new(f) else { break };
        let blocks = nest.own_blocks();
        let plan = |id| Some((nest.preheader(f, id), blocks.get(id), fixed_branch(f, &nest, id, blocks.get(id))?));
        let plans: Vec<_> = nest.ids().filter_map(plan).collect();
        let (mut duplicator, mut copies) = (Duplicator::default(), SecondaryMap::new());
        for (preheader, blocks, fork) in plans {
            unswitch(f, &mut duplicator, &mut copies, preheader, blocks, fork);
        }
        if !duplicator.finish(f) {
            break;
        }
        clean_cfg(f, facts)?;
    }
    Ok(())
}

/// The block that ends with such a branch, if the loop is worth copying.
fn fixed_branch(f: &Function, nest: &Nest, id: LoopId, blocks: &[Block]) -> Option<Block> {
    let is_fixed = |&block: &Block| {
        let branch = f.terminator(block);
        f[branch].op == op::If && nest.is_invariant(f, id, f.arg(branch, 0))
    };
    let fork = blocks.iter().copied().find(is_fixed).filter(|_| nest.loops.all[id].nested == 0)?;
    let size = blocks.iter().map(|&block| copy_cost(f, block, MAX_SIZE)).sum::<Option<u32>>()?;
    let calls = blocks.iter().flat_map(|&block| f.values(block)).any(|value| f[value].op == op::Call);
    (size <= MAX_SIZE && !calls).then_some(fork)
}

/// The original becomes the loop for which the condition holds.
fn unswitch(
    f: &mut Function,
    duplicator: &mut Duplicator,
    copies: &mut SecondaryMap<Block, Block>,
    preheader: Block,
    blocks: &[Block],
    fork: Block,
) {
    blocks.iter().for_each(|&block| copies[block] = duplicator.copy_block(f, block));
    for &block in blocks {
        for succ in 0..f.succs(block).len() {
            let edge = f.succs(block)[succ];
            copy_edge(
                f,
                copies[block],
                edge,
                if blocks.contains(&edge.block) { copies[edge.block] } else { edge.block },
            );
        }
    }
    let (branch, jump) = (f.terminator(fork), f.terminator(preheader));
    let (hint, mut condition) = (f[branch].aux, f.arg(branch, 0));
    // The loop may never come to the branch, whose condition may then be poison.
    if fork != blocks[0] {
        condition = Builder::before(f, jump).op(op::Freeze, Type::BOOL, &[condition]);
    }
    copy_edge(f, preheader, f.succs(preheader)[0], copies[blocks[0]]);
    f.rewrite(jump, ValueData::new(op::If, Type::VOID).with_aux(hint), &[condition]);
    f.keep_only_succ(fork, 0);
    f.keep_only_succ(copies[fork], 1);
}
