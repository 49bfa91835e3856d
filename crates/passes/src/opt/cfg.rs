//! Tidies the control-flow graph: decided branches, unreachable blocks, trivial phis, empty blocks and chains.

use smallvec::SmallVec;
use weir_ir::{
    Binding, Block, Bound, Builder, CallTraits, Cond, Edge, EntityRef, Facts, Function, Result, Signature, Type, Value,
    ValueData, op,
};

use crate::analysis::{conditions::successor_for, reachability::reachable_blocks};

/// Removing edges can decide further branches, through phis. This bounds how often that is followed.
const MAX_ROUNDS: usize = 8;

pub fn clean_cfg(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let mut lost_edges = end_blocks_at_final_calls(f);
    let mut phis = Vec::new();
    for _ in 0..MAX_ROUNDS {
        for block in f.block_ids() {
            lost_edges |= f.first(block).is_some() && simplify_branch(f, block);
        }
        if std::mem::take(&mut lost_edges) {
            remove_unreachable_blocks(f);
        }
        phis.clear();
        phis.extend(f.block_ids().flat_map(|block| f.phis(block)));
        f.remove_trivial_phis(&mut phis);
        fuse_chains(f);
        bypass_empty_blocks(f);
        if !f.blocks().any(|block| sole_destination(f, block).is_some()) {
            break;
        }
    }
    f.forward_copies();
    Ok(())
}

pub(super) fn remove_unreachable_blocks(f: &mut Function) {
    let reachable = reachable_blocks(f);
    for block in f.block_ids().filter(|block| !reachable[block.index()]) {
        f.remove_block(block);
    }
}

/// Drops what follows calls that do not return, and says whether there was any.
fn end_blocks_at_final_calls(f: &mut Function) -> bool {
    let is_final = |signature: &Signature| signature.traits.contains(CallTraits::NO_RETURN);
    if !f.signatures.values().any(|signature| is_final(signature)) {
        return false;
    }
    let mut changed = false;
    for block in f.block_ids() {
        let Some(call) = f.values(block).find(|&value| f[value].op == op::Call && is_final(f.call_signature(value)))
        else {
            continue;
        };
        changed |= !f.succs(block).is_empty();
        f.clear_succs(block);
        let terminator = f.terminator(block);
        while let Some(value) = f.next(call).filter(|&value| value != terminator) {
            f.remove(value);
        }
        f.rewrite(terminator, ValueData::new(op::Unreachable, Type::VOID), &[]);
    }
    changed
}

/// Says whether a block may have become unreachable.
fn simplify_branch(f: &mut Function, block: Block) -> bool {
    let terminator = f.terminator(block);
    if let Some(succ) = sole_destination(f, block) {
        f.keep_only_succ(block, succ);
        return true;
    }
    match f[terminator].op {
        op::Invoke
            if f.call_signature(terminator).traits.contains(CallTraits::NO_UNWIND)
                || super::unwinding::only_passes_on(f, terminator) =>
        {
            invoke_to_call(f, terminator);
            true
        }
        op::Switch if f.succs(block).len() == 2 => {
            let (value, case) = (f.arg(terminator, 0), f.arg(terminator, 1));
            let differs = Builder::before(f, terminator).cmp(Cond::Ne, value, case);
            f.rewrite(terminator, ValueData::new(op::If, Type::VOID), &[differs]);
            false
        }
        _ => false,
    }
}

/// The successor that the branch which ends `block` may as well always take.
fn sole_destination(f: &Function, block: Block) -> Option<usize> {
    let (terminator, succs) = (f.terminator(block), f.succs(block));
    if !matches!(f[terminator].op, op::If | op::Switch | op::IndirectJump) {
        return None;
    }
    let taken = successor_for(f, terminator, f.resolve(f.arg(terminator, 0)));
    if taken.is_some() || f[terminator].op == op::IndirectJump {
        return taken;
    }
    let is_dead_end = |block: Block| f.succs(block).is_empty() && f[f.after_phis(block)].op == op::Unreachable;
    let is_possible = |&succ: &usize| !is_dead_end(succs[succ].block);
    let mut possible = (0..succs.len()).filter(is_possible);
    let first = possible.next().unwrap_or(0);
    possible.all(|other| are_alike(f, succs[first], succs[other])).then_some(first)
}

/// Whether two edges lead to one block with the same phi arguments.
pub(super) fn are_alike(f: &Function, a: Edge, b: Edge) -> bool {
    let arg = |phi, edge: Edge| f.resolve(f.arg(phi, edge.index as usize));
    a.block == b.block && f.phis(a.block).all(|phi| arg(phi, a) == arg(phi, b))
}

/// Turns an `Invoke` that cannot unwind into a `Call` and a `Jump`. Its landing pad may become unreachable.
pub(super) fn invoke_to_call(f: &mut Function, invoke: Value) {
    let block = f[invoke].block();
    f.remove_edge(block, 1);
    f[invoke].op = op::Call;
    let normal = f.succs(block)[0].block;
    let is_result = |&value: &Value| f[value].op == op::Result;
    let results: SmallVec<[Value; 2]> = f.values(normal).skip(f.phis(normal).count()).take_while(is_result).collect();
    for result in results {
        f.remove(result);
        f.append(block, result);
    }
    let jump = f.create(ValueData::new(op::Jump, Type::VOID).with_pos(f[invoke].pos), &[]);
    f.append(block, jump);
}

/// Joins each block with the successor that only it jumps to.
fn fuse_chains(f: &mut Function) {
    let absorbs_succ = |f: &Function, block: Block| matches!(f.succs(block), [succ] if f.preds(succ.block).len() == 1 && f[f.terminator(block)].op == op::Jump);
    for block in f.block_ids() {
        // Starting only at the heads of chains moves each value once.
        if !matches!(f.preds(block), [pred] if absorbs_succ(f, pred.block)) {
            while absorbs_succ(f, block) {
                f.merge_succ(block);
            }
        }
    }
}

/// Sends the edges into blocks that only merge and jump straight to where they jump.
fn bypass_empty_blocks(f: &mut Function) {
    let is_empty = |f: &Function, block| f.succs(block).len() == 1 && f[f.after_phis(block)].op == op::Jump;
    if !f.block_ids().any(|block| is_empty(f, block)) {
        return;
    }
    let order = f.reverse_postorder();
    let mut ranks = vec![0; f.block_count()];
    (0..).zip(&order).for_each(|(rank, block)| ranks[block.index()] = rank);
    // Last block first, so that an edge moves once however many empty blocks follow it.
    for &block in order.iter().rev() {
        if !is_empty(f, block) {
            continue;
        }
        let exit = f.succs(block)[0];
        // Then `block` dominates nothing, and only the phis ahead use its phis. This also keeps loop preheaders.
        let is_other_entry = |pred: &Edge| pred.block != block && ranks[pred.block.index()] < ranks[exit.block.index()];
        if exit.block != block && f.preds(exit.block).iter().any(is_other_entry) && !shares_copies(f, block) {
            bypass(f, block);
        }
    }
}

/// Whether `block` makes the copies for its successor's phis once on behalf of several edges.
fn shares_copies(f: &Function, block: Block) -> bool {
    let data_phis = |block| f.phis(block).filter(|&phi| f[phi].ty != Type::MEM).count();
    f.preds(block).len() > 1 && {
        let own = data_phis(block);
        data_phis(f.succs(block)[0].block) > own + usize::from(own > 0)
    }
}

fn bypass(f: &mut Function, block: Block) {
    let exit = f.succs(block)[0];
    while let Some(&pred) = f.preds(block).last() {
        let mut cursor = f.cursor(exit.block);
        while let Some(phi) = cursor.next(f).filter(|&value| f[value].op == op::Phi) {
            let arg = f.resolve(f.arg(phi, exit.index as usize));
            let arg = if f[arg].block() == block { f.arg(arg, f.preds(block).len() - 1) } else { arg };
            f.push_arg(phi, arg);
        }
        f.redirect_edge(pred.block, pred.index as usize, exit.block);
    }
    forget_bindings_at(f, f.terminator(block), exit.block);
    f.remove_block(block);
}

/// Makes the pieces that are bound before `point` unknown, because more paths are about to pass it.
pub(super) fn forget_bindings(f: &mut Function, point: Value) {
    for binding in f.take_bindings(point) {
        f.bind_before(point, Binding { bound: Bound::Unknown, ..binding });
    }
}

/// Drops the bindings before `point`, and makes their pieces unknown at `join`, whose own bindings may know better.
pub(super) fn forget_bindings_at(f: &mut Function, point: Value, join: Block) {
    if f.has_bindings() {
        let forgotten = f.take_bindings(point).into_iter().map(|binding| Binding { bound: Bound::Unknown, ..binding });
        f.bind_at_head(join, forgotten);
    }
}
