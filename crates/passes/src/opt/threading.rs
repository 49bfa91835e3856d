//! Jump threading: an edge into a small block whose branch it decides gets a copy of that block without the branch.
//!
//! ```text
//! b1: Jump b3                       b1: Jump b4
//! b2: Jump b3                 =>    b2: If (Cmp eq x 0) b5 b4
//! b3: r = Phi 7 x
//!     If (Cmp eq r 0) b5 b4
//! ```
//!
//! Loop headers are left alone, because a way past one would give its loop a second entry.

use weir_ir::{Block, Cond, Edge, EntityRef, Facts, Function, Result, Traits, Type, Value, ValueData, op};

use super::{
    cfg::clean_cfg,
    duplicate::{Duplicator, copy_cost, copy_edge, copy_succs, move_edge},
    rules::fold_words,
};
use crate::analysis::conditions::successor_for;
use crate::analysis::conditions::{Comparison, Conditions};

const MAX_COPIED: u32 = 8;
/// How deep the ops between a phi and a branch may be for constants to be followed through them.
const MAX_FOLDED: u32 = 5;
/// Each round takes an edge past one more branch.
const MAX_ROUNDS: usize = 2;

pub fn thread_jumps(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    for _ in 0..MAX_ROUNDS {
        if !apply(f, find_threads(f)) {
            break;
        }
        clean_cfg(f, facts)?;
    }
    Ok(())
}

/// Threads once, and only the edges whose constants decide a branch. Says whether there were any.
pub(super) fn thread_constants(f: &mut Function) -> bool {
    let mut threads = Vec::new();
    for through in f.blocks().filter(|&block| is_candidate(f, block)) {
        for (index, pred) in (0..).zip(f.preds(through)) {
            let (from, edge) = (pred.block, Edge { block: through, index });
            let taken = successor_by_constants(f, edge);
            if taken.is_some() || f.succs(from).len() == 1 && only_tests_comparison(f, edge) {
                threads.push(Thread { from, succ: pred.index as usize, through, taken });
            }
        }
    }
    if !threads.is_empty() {
        let dominators = f.dominators();
        let is_header = |block| f.preds(block).iter().any(|pred| dominators.dominates(block, pred.block));
        let by_block = threads.chunk_by(|a, b| a.through == b.through).filter(|group| !is_header(group[0].through));
        threads = by_block.flatten().copied().collect();
    }
    apply(f, threads)
}

fn apply(f: &mut Function, mut threads: Vec<Thread>) -> bool {
    threads.sort_by_key(|thread| (thread.through, thread.taken));
    let mut duplicator = Duplicator::default();
    // All blocks are copied before edges move, so each edge of a copy leads where the original's did.
    let groups = threads.chunk_by(|a, b| a.through == b.through && a.taken == b.taken && a.taken.is_some());
    let copies: Vec<_> = groups.map(|group| (copy(f, &mut duplicator, &group[0]), group)).collect();
    for (copy, group) in copies {
        group.iter().for_each(|thread| move_edge(f, thread.from, thread.succ, copy));
    }
    duplicator.finish(f)
}

/// The successor `succ` of `from` leads to `through`.
#[derive(Clone, Copy)]
struct Thread {
    from: Block,
    succ: usize,
    through: Block,
    /// Where `through` then goes. Without one, the copy keeps its branch, which gets to test a comparison directly.
    taken: Option<usize>,
}

fn copy(f: &mut Function, duplicator: &mut Duplicator, thread: &Thread) -> Block {
    let copy = duplicator.copy_block(f, thread.through);
    if let Some(taken) = thread.taken {
        let edge = f.succs(thread.through)[taken];
        f.rewrite(f.terminator(copy), ValueData::new(op::Jump, Type::VOID), &[]);
        copy_edge(f, copy, edge, edge.block);
    } else {
        copy_succs(f, thread.through, copy);
    }
    copy
}

fn is_candidate(f: &Function, block: Block) -> bool {
    f.preds(block).len() > 1
        && matches!(f[f.terminator(block)].op, op::If | op::Switch)
        && copy_cost(f, block, MAX_COPIED + f.succs(block).len().min(32) as u32).is_some()
}

fn find_threads(f: &Function) -> Vec<Thread> {
    let mut candidates: Vec<bool> = f.block_ids().map(|block| is_candidate(f, block)).collect();
    let mut threads = Vec::new();
    if !candidates.contains(&true) {
        return threads;
    }
    let dominators = f.dominators();
    for (block, candidate) in f.block_ids().zip(&mut candidates).filter(|(_, candidate)| **candidate) {
        *candidate = !f.preds(block).iter().any(|pred| dominators.dominates(block, pred.block));
    }
    let mut conditions = Conditions::new(f, &dominators);
    for &from in dominators.preorder() {
        conditions.enter(f, from);
        for (succ, &edge) in f.succs(from).iter().enumerate().filter(|(_, edge)| candidates[edge.block.index()]) {
            let taken = successor_after(f, &mut conditions, succ, edge);
            if taken.is_some() || f.succs(from).len() == 1 && only_tests_comparison(f, edge) {
                threads.push(Thread { from, succ, through: edge.block, taken });
            }
        }
    }
    threads
}

/// What `value` is on entering a block by `edge`.
fn incoming(f: &Function, value: Value, edge: Edge) -> Value {
    if f[value].op == op::Phi && f[value].block() == edge.block { f.arg(value, edge.index as usize) } else { value }
}

/// Which successor `edge.block` takes when it is entered by `edge`, the successor `succ` of the current block.
fn successor_after(f: &Function, conditions: &mut Conditions, succ: usize, edge: Edge) -> Option<usize> {
    let branch = f.terminator(edge.block);
    let tested = f.arg(branch, 0);
    if let Some(taken) = successor_by_constants(f, edge) {
        return Some(taken);
    }
    if f[branch].op == op::Switch {
        return successor_for(f, branch, incoming(f, tested, edge));
    }
    let question = match (f[tested].op, f.args(tested)) {
        (op::Cmp, &[left, right]) if f[tested].block() == edge.block => {
            let (cond, left, right) =
                (Cond::from_aux(f[tested].aux), incoming(f, left, edge), incoming(f, right, edge));
            if f[left].op == op::StackAddr && f.constant(right) == Some(0) && cond.is_equality() {
                return Some(usize::from(cond == Cond::Eq));
            }
            Comparison::new(f, cond, left, right)
        }
        _ => Comparison::of(f, incoming(f, tested, edge)),
    };
    conditions.decide_after(f, succ, question).map(|holds| usize::from(!holds))
}

/// The same, from what the block computes of the constants that `edge` brings.
fn successor_by_constants(f: &Function, edge: Edge) -> Option<usize> {
    let branch = f.terminator(edge.block);
    let tested = constant_after(f, f.arg(branch, 0), edge, MAX_FOLDED)?;
    Some(match f[branch].op {
        op::If => usize::from(tested == 0),
        _ => f.args(branch)[1..].iter().position(|&case| f[case].aux == tested).map_or(0, |case| case + 1),
    })
}

fn constant_after(f: &Function, value: Value, edge: Edge, depth: u32) -> Option<i64> {
    if f[value].op == op::Phi || f[value].block() != edge.block {
        return f.constant(incoming(f, value, edge));
    }
    let (depth, args) = (depth.checked_sub(1)?, f.args(value));
    let operand = |index: usize| constant_after(f, args[index], edge, depth);
    match (f[value].op, args) {
        (op::Select, _) => operand(if operand(0)? == 0 { 2 } else { 1 }),
        (op::Cmp, &[pointer, null])
            if matches!(f[incoming(f, pointer, edge)].op, op::NonNull | op::StackAddr)
                && f.constant(null) == Some(0)
                && Cond::from_aux(f[value].aux).is_equality() =>
        {
            Some((Cond::from_aux(f[value].aux) == Cond::Ne).into())
        }
        _ if f.is(value, Traits::PINNED | Traits::READS_MEMORY) => None,
        (_, [_]) => fold_words(f, value, [operand(0)?; 2]),
        (_, [_, _]) => fold_words(f, value, [operand(0)?, operand(1)?]),
        _ => None,
    }
}

/// Whether `edge.block` does nothing but branch on a phi, to which `edge` brings a comparison, perhaps a three-way one.
fn only_tests_comparison(f: &Function, edge: Edge) -> bool {
    let (first, branch) = (f.after_phis(edge.block), f.terminator(edge.block));
    let brought = |phi: Value| Some(incoming(f, phi, edge)).filter(|&value| value != phi);
    let is_test = |value: Value| matches!(f[value].op, op::Cmp | op::FCmp);
    let is_three_way = |value: Value| match (f[value].op, f.args(value)) {
        (op::Select, &[_, equal, _]) => f.constant(equal).is_some(),
        (op::Sub, sides) => sides.iter().all(|&side| f[side].op == op::Zext && is_test(f.arg(side, 0))),
        _ => false,
    };
    match (f[branch].op, f[first].op) {
        (op::If, op::If) => brought(f.arg(branch, 0)).is_some_and(is_test),
        (op::If, op::Cmp) if f.next(first) == Some(branch) && f.arg(branch, 0) == first => {
            f.constant(f.arg(first, 1)).is_some() && brought(f.arg(first, 0)).is_some_and(is_three_way)
        }
        _ => false,
    }
}
