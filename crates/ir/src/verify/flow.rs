//! What holds along paths: definitions dominate their uses, and one memory is live at a time.

use super::Check;
use crate::{Block, EntityRef, Function, Traits, Type, Value, dominators::Dominators, op};

/// Needs a function that has passed `check_structure`.
pub(crate) fn check_flow(f: &Function) -> Check {
    let dominators = Dominators::new(f);
    check_dominance(f, &dominators)?;
    check_memory(f, dominators.reverse_postorder())
}

fn check_dominance(f: &Function, dominators: &Dominators) -> Check {
    let mut has_run = vec![false; f.value_count()];
    for &block in dominators.preorder() {
        for value in f.values(block) {
            let is_phi = f[value].op == op::Phi;
            for (index, &arg) in f.args(value).iter().enumerate() {
                let user = if is_phi { f.preds(block)[index].block } else { block };
                if f.is(arg, Traits::LEAF) || !dominators.is_reachable(user) {
                    continue;
                }
                let number = index + 1;
                require!(f.is_placed(arg), value, "operand {number} was removed or is never reached");
                let dominates = dominators.dominates(f[arg].block(), user) && (is_phi || has_run[arg.index()]);
                require!(dominates, value, "operand {number} is not defined on every path to this use");
            }
            has_run[value.index()] = true;
        }
    }
    Ok(())
}

/// The memory at a point.
#[derive(Clone, Copy, PartialEq)]
enum Live {
    Unreached,
    One(Value),
    /// Paths disagree, which is a fault only if something takes the memory.
    Several,
}

fn check_memory(f: &Function, order: &[Block]) -> Check {
    let mut last_written = vec![None; f.block_count()];
    for &block in order {
        last_written[block.index()] = f.values_rev(block).find(|&value| f[value].ty == Type::MEM);
    }
    let mut at_start = vec![Live::Unreached; f.block_count()];
    let at_end =
        |at_start: &[Live], block: Block| last_written[block.index()].map_or(at_start[block.index()], Live::One);
    let mut changed = vec![Block::ENTRY];
    while let Some(block) = changed.pop() {
        let live = at_end(&at_start, block);
        for succ in f.succs(block) {
            let known = &mut at_start[succ.block.index()];
            if *known != live && *known != Live::Several {
                *known = if *known == Live::Unreached { live } else { Live::Several };
                changed.push(succ.block);
            }
        }
    }
    for &block in order {
        let mut live = at_start[block.index()];
        for value in f.values(block) {
            let is_memory = f[value].ty == Type::MEM;
            if is_memory && f[value].op == op::Phi {
                require!(live == at_start[block.index()], value, "a block may have only one memory phi");
                for (pred, &arg) in f.preds(block).iter().zip(f.args(value)) {
                    let is_reached = pred.block == Block::ENTRY || at_start[pred.block.index()] != Live::Unreached;
                    let agrees = at_end(&at_start, pred.block) == Live::One(arg);
                    require!(agrees || !is_reached, value, "an operand is not the last memory of its predecessor");
                }
            } else if let Some(taken) = f.memory_arg(value).or(f.args(value).first().copied().filter(|_| is_memory)) {
                require!(live != Live::Several, value, "paths with different memories meet without a phi");
                require!(live == Live::One(taken), value, "the memory operand is not the current memory");
            }
            if is_memory {
                live = Live::One(value);
            }
        }
    }
    Ok(())
}
