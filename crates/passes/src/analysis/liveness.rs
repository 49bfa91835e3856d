//! Which values are live where blocks begin, as Datalog.

use datafrog::{Iteration, Relation, RelationLeaper, ValueFilter};
use weir_ir::{Block, EntityRef, Function, Value, op};

/// The data values that are live on entry to each block. A block's own phis are not among them, and a phi's
/// argument counts as used at the end of its predecessor. Leaves are never live: they are made where they are needed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Liveness {
    starts: Vec<u32>,
    values: Vec<Value>,
}

/// `live_in(block, value)`, packed because one word sorts faster than a pair.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LiveIn(u64);

impl LiveIn {
    fn new(block: Block, value: Value) -> Self {
        Self(u64::from(block.as_u32()) << 32 | u64::from(value.as_u32()))
    }

    fn block(self) -> Block {
        Block::from_u32((self.0 >> 32) as u32)
    }

    fn value(self) -> Value {
        Value::from_u32(self.0 as u32)
    }
}

impl Liveness {
    pub fn new(f: &Function) -> Self {
        let pred: Relation<(Block, Block)> =
            f.blocks().flat_map(|block| f.preds(block).iter().map(move |pred| (block, pred.block))).collect();

        let mut iteration = Iteration::new();
        let live_in = iteration.variable::<LiveIn>("live_in");
        // live_in(block, value) :- uses(block, value), !defines(block, value).
        live_in.insert(outside_uses(f).into());
        while iteration.changed() {
            // live_in(before, value) :- live_in(block, value), pred(block, before), !defines(before, value).
            live_in.from_leapjoin(
                &live_in,
                (
                    pred.extend_with(|live: &LiveIn| live.block()),
                    ValueFilter::from(|live: &LiveIn, &before: &Block| f[live.value()].block() != before),
                ),
                |live, &before| LiveIn::new(before, live.value()),
            );
        }
        let live_in = live_in.complete();

        let mut starts = vec![0; f.block_count() + 1];
        live_in.iter().for_each(|live| starts[live.block().index() + 1] += 1);
        (1..starts.len()).for_each(|block| starts[block] += starts[block - 1]);
        Self { starts, values: live_in.iter().map(|live| live.value()).collect() }
    }

    /// Sorted by id.
    #[inline]
    pub fn live_in(&self, block: Block) -> &[Value] {
        &self.values[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    /// Calls `visit` with each value that is live at the end of `block`, perhaps more than once.
    #[inline]
    pub fn for_each_live_out(&self, f: &Function, block: Block, mut visit: impl FnMut(Value)) {
        for succ in f.succs(block) {
            self.live_in(succ.block).iter().for_each(|&value| visit(value));
            let args = f.phis(succ.block).map(|phi| f.arg(phi, succ.index as usize));
            args.filter(|&arg| is_tracked(f, arg)).for_each(&mut visit);
        }
    }
}

/// Whether `value` has a live range.
#[inline]
pub fn is_tracked(f: &Function, value: Value) -> bool {
    f[value].ty.is_data() && f.is_placed(value)
}

fn outside_uses(f: &Function) -> Vec<LiveIn> {
    let mut uses = Vec::new();
    for value in f.placed_values() {
        let block = f[value].block();
        for (index, &arg) in f.args(value).iter().enumerate() {
            let user = if f[value].op == op::Phi { f.preds(block)[index].block } else { block };
            if f[arg].block() != user && is_tracked(f, arg) {
                uses.push(LiveIn::new(user, arg));
            }
        }
    }
    uses
}
