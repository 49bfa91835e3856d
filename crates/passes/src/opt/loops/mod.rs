//! The loop passes, and the view of a function's loops that they share.

mod counted;
mod hints;
mod hoist;
mod idioms;
mod reduce;
mod rotate;
mod unroll;
mod unswitch;
mod vectorize;
mod widen;

use std::sync::Arc;

use smallvec::SmallVec;
use weir_ir::{Block, Builder, Cond, Edge, Function, Pos, Type, Value, op};

pub use self::{
    hints::drop_loop_hints,
    hoist::hoist_invariants,
    idioms::replace_loop_idioms,
    reduce::reduce_strength,
    rotate::rotate_loops,
    unroll::{unroll_loops, unroll_partly},
    unswitch::unswitch_loops,
    vectorize::vectorize_loops,
    widen::widen_counters,
};
use crate::analysis::{
    dominators::Dominators,
    groups::Groups,
    loops::{LoopId, Loops, ROOT},
};

/// A function's loops, each of which has a preheader: the only block outside it that leads to it, and only there.
struct Nest {
    dominators: Arc<Dominators>,
    loops: Loops,
    /// For each loop, the edge from its preheader, as a predecessor's index.
    entries: Vec<usize>,
}

/// A phi of a loop's header to which every iteration adds the same amount.
#[derive(Clone, Copy)]
struct Counter {
    phi: Value,
    start: Value,
    step: Value,
    /// The `Add` or `PtrAdd` of `phi` and `step`.
    next: Value,
}

/// The test at a loop's only latch: the loop goes on while `tested cond bound`.
struct ExitTest {
    latch: Block,
    /// The successor of `latch` that is the header.
    back: usize,
    counter: Counter,
    /// The counter's phi or its next value.
    tested: Value,
    cond: Cond,
    bound: Value,
}

impl Nest {
    /// Adds the preheaders that are missing. There is no nest if there is no loop.
    fn new(f: &mut Function) -> Option<Self> {
        if f.block_ids().all(|block| f.succs(block).iter().all(|succ| succ.block > block)) {
            return None;
        }
        let mut dominators = f.dominators();
        let mut loops = Loops::new(f, &dominators);
        if loops.is_empty() {
            return None;
        }
        let count = f.block_count();
        for id in 1..loops.all.len() {
            add_preheader(f, &mut loops, id);
        }
        if f.block_count() > count {
            dominators = f.dominators();
            loops = Loops::new(f, &dominators);
        }
        let entry = |id: LoopId| f.preds(loops.all[id].header).iter().position(|pred| !loops.contains(id, pred.block));
        let entries = (0..loops.all.len()).map(|id| entry(id).unwrap_or(0)).collect();
        Some(Self { dominators, loops, entries })
    }

    fn ids(&self) -> std::ops::Range<LoopId> {
        ROOT + 1..self.loops.all.len()
    }

    fn header(&self, id: LoopId) -> Block {
        self.loops.all[id].header
    }

    fn preheader(&self, f: &Function, id: LoopId) -> Block {
        f.preds(self.header(id))[self.entries[id]].block
    }

    /// Where a remark about a loop points: at the test that repeats it.
    fn position(&self, f: &Function, id: LoopId) -> Pos {
        let latch = f.preds(self.header(id))[usize::from(self.entries[id] == 0)].block;
        let values = f.values_rev(latch).chain(f.values(self.header(id)));
        values.map(|value| f[value].pos).find(|pos| !pos.is_none()).unwrap_or(Pos::NONE)
    }

    /// The blocks of each loop that are in no inner one, in reverse postorder.
    fn own_blocks(&self) -> Groups<Block> {
        let pairs: Vec<_> =
            self.dominators.reverse_postorder().iter().map(|&block| (self.loops.of(block) as u32, block)).collect();
        Groups::new(self.loops.all.len(), &pairs)
    }

    fn is_invariant(&self, f: &Function, id: LoopId, value: Value) -> bool {
        f[value].block().some().is_none_or(|block| !self.loops.contains(id, block))
    }

    /// The memory with which a loop starts, unless the loop writes none.
    fn entry_memory(&self, f: &Function, id: LoopId) -> Option<Value> {
        f.phis(self.header(id)).find(|&phi| f[phi].ty == Type::MEM).map(|phi| f.arg(phi, self.entries[id]))
    }

    /// Recognizes a counter by its phi or its next value.
    fn counter(&self, f: &Function, value: Value) -> Option<(LoopId, Counter)> {
        let is_header_phi = |&phi: &Value| f[phi].op == op::Phi && self.loops.is_header(f[phi].block());
        let addends = if matches!(f[value].op, op::Add | op::PtrAdd) { f.args(value) } else { &[] };
        [value].iter().chain(addends).copied().filter(is_header_phi).find_map(|phi| {
            let id = self.loops.of(f[phi].block());
            let (entry, args) = (self.entries[id], f.args(phi));
            let next = args[usize::from(entry == 0)];
            let step = match (f[next].op, f.args(next)) {
                (op::Add | op::PtrAdd, &[base, step] | &[step, base]) if base == phi => step,
                _ => return None,
            };
            let is_uniform = || args.iter().enumerate().all(|(index, &arg)| index == entry || arg == next);
            ((value == phi || value == next) && self.is_invariant(f, id, step) && is_uniform())
                .then_some((id, Counter { phi, start: args[entry], step, next }))
        })
    }

    fn exit_test(&self, f: &Function, id: LoopId) -> Option<ExitTest> {
        let preds = f.preds(self.header(id));
        let Edge { block: latch, index } =
            *preds.get(usize::from(self.entries[id] == 0)).filter(|_| preds.len() == 2)?;
        let (cond, left, right) = self.stay_condition(f, id, latch)?;
        [(cond, left, right), (cond.swapped(), right, left)].into_iter().find_map(|(cond, tested, bound)| {
            let (_, counter) =
                self.counter(f, tested).filter(|found| found.0 == id && self.is_invariant(f, id, bound))?;
            Some(ExitTest { latch, back: index as usize, counter, tested, cond, bound })
        })
    }

    /// If `block` ends by leaving the loop or not, the comparison under which it stays.
    fn stay_condition(&self, f: &Function, id: LoopId, block: Block) -> Option<(Cond, Value, Value)> {
        let stay = self.staying_succ(f, id, block)?;
        let condition = f.arg(f.terminator(block), 0);
        let cond = Cond::from_aux(Some(&f[condition]).filter(|data| data.op == op::Cmp)?.aux);
        Some((if stay == 0 { cond } else { cond.negated() }, f.arg(condition, 0), f.arg(condition, 1)))
    }

    /// If `block` ends with an `If` of which one successor is in the loop, that successor.
    fn staying_succ(&self, f: &Function, id: LoopId, block: Block) -> Option<usize> {
        let stays = |succ: usize| self.loops.contains(id, f.succs(block)[succ].block);
        (f[f.terminator(block)].op == op::If && stays(0) != stays(1)).then(|| usize::from(stays(1)))
    }
}

fn add_preheader(f: &mut Function, loops: &mut Loops, id: LoopId) {
    let header = loops.all[id].header;
    let entries: SmallVec<[Edge; 2]> =
        f.preds(header).iter().copied().filter(|pred| !loops.contains(id, pred.block)).collect();
    let preheader = match entries[..] {
        [only] if f[f.terminator(only.block)].op == op::Jump => return,
        [only] => f.split_edge(only.block, only.index as usize),
        _ => merge_entries(f, header, &entries),
    };
    loops.add_block(preheader, loops.all[id].parent);
}

fn merge_entries(f: &mut Function, header: Block, entries: &[Edge]) -> Block {
    let preheader = f.add_block();
    let mut cursor = f.cursor(header);
    while let Some(phi) = cursor.next(f).filter(|&value| f[value].op == op::Phi) {
        let arg = |entry: &Edge| f.arg(phi, f.succs(entry.block)[entry.index as usize].index as usize);
        let args: SmallVec<[Value; 4]> = entries.iter().map(arg).collect();
        let agree = args.iter().all(|&arg| arg == args[0]);
        let merged = if agree { args[0] } else { f.add_phi(preheader, f[phi].ty, &args) };
        f.push_arg(phi, merged);
    }
    Builder::at_end(f, preheader).jump(header);
    entries.iter().for_each(|entry| f.redirect_edge(entry.block, entry.index as usize, preheader));
    preheader
}
