//! Which values are live where blocks begin, as Datalog.

use datafrog::{Iteration, Leaper, Relation, ValueFilter};
use smallvec::SmallVec;
use weir_ir::{Block, Edge, EntityRef, Function, Value, op};

/// The data values that are live on entry to each block. A block's own phis are not among them, and a phi's
/// argument counts as used at the end of its predecessor. Leaves are never live: they are made where they are needed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Liveness {
    starts: Vec<u32>,
    values: Vec<Value>,
}

/// `live_in(block, value)` for up to 64 values at once. Only values that are used outside their block take part. They
/// are numbered in the order of their ids, and bit `n` of `values` is for number `64 * group + n`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LiveIn {
    block: Block,
    group: u32,
    values: u64,
}

impl Liveness {
    /// `f` must be compacted, so that the values of a block have consecutive ids.
    pub fn new(f: &Function) -> Self {
        let uses = outside_uses(f);
        let numbering = Numbering::new(f, &uses);
        let mut known = Known(vec![SmallVec::new(); f.block_count()]);

        let mut iteration = Iteration::new();
        let live_in = iteration.variable_indistinct::<LiveIn>("live_in");
        // live_in(block, value) :- uses(block, value), !defines(block, value).
        live_in.insert(known.add(uses.iter().map(|&(block, value)| numbering.live_in(block, value))));
        while iteration.changed() {
            // live_in(before, value) :- live_in(block, value), pred(block, before), !defines(before, value).
            let not_defined =
                |live: &LiveIn, before: &Edge| live.values & !numbering.defined_in(before.block, live.group);
            let derived = Relation::from_leapjoin(
                &live_in.recent.replace(Vec::new().into()),
                (Preds(f), ValueFilter::from(|live, before| not_defined(live, before) != 0)),
                |live, before| LiveIn { block: before.block, values: not_defined(live, before), ..*live },
            );
            live_in.insert(known.add(derived.iter().copied()));
        }

        let (mut starts, mut values) = (vec![0], Vec::new());
        for groups in &known.0 {
            for &(group, mut bits) in groups {
                while bits != 0 {
                    values.push(numbering.values[64 * group as usize + bits.trailing_zeros() as usize]);
                    bits &= bits - 1;
                }
            }
            starts.push(values.len() as u32);
        }
        Self { starts, values }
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

/// For each block, the tuples so far, sorted by group. It does what datafrog's own test for duplicates cannot: it sees
/// the single values in a tuple.
struct Known(Vec<SmallVec<[(u32, u64); 2]>>);

impl Known {
    /// Adds `tuples` and returns what is new in them.
    fn add(&mut self, tuples: impl Iterator<Item = LiveIn>) -> Relation<LiveIn> {
        let mut new: Vec<LiveIn> = Vec::with_capacity(tuples.size_hint().0);
        for live in tuples {
            let groups = &mut self.0[live.block.index()];
            let at = groups.partition_point(|known| known.0 < live.group);
            if groups.get(at).is_none_or(|known| known.0 != live.group) {
                groups.insert(at, (live.group, 0));
            }
            let values = live.values & !groups[at].1;
            groups[at].1 |= values;
            match new.last_mut() {
                Some(last) if (last.block, last.group) == (live.block, live.group) => last.values |= values,
                _ if values != 0 => new.push(LiveIn { values, ..live }),
                _ => {}
            }
        }
        new.into()
    }
}

struct Numbering {
    values: Vec<Value>,
    /// By value.
    numbers: Vec<u32>,
    /// The numbers of the values that each block defines.
    defined: Vec<std::ops::Range<u32>>,
}

impl Numbering {
    fn new(f: &Function, uses: &[(Block, Value)]) -> Self {
        let mut numbers = vec![u32::MAX; f.value_count()];
        uses.iter().for_each(|(_, value)| numbers[value.index()] = 0);
        let (mut values, mut defined) = (Vec::new(), vec![0..0; f.block_count()]);
        for (value, number) in f.value_ids().zip(&mut numbers).filter(|(_, number)| **number == 0) {
            *number = values.len() as u32;
            let range = &mut defined[f[value].block().index()];
            *range = if range.end == 0 { *number } else { range.start }..*number + 1;
            values.push(value);
        }
        Self { values, numbers, defined }
    }

    fn live_in(&self, block: Block, value: Value) -> LiveIn {
        let number = self.numbers[value.index()];
        LiveIn { block, group: number / 64, values: 1 << (number % 64) }
    }

    #[inline]
    fn defined_in(&self, block: Block, group: u32) -> u64 {
        let from = |number: u32| u64::MAX.checked_shl(number.saturating_sub(64 * group)).unwrap_or(0);
        from(self.defined[block.index()].start) & !from(self.defined[block.index()].end)
    }
}

/// The relation `pred(block, before)`, read from the function, which has it indexed already.
struct Preds<'a>(&'a Function);

impl<'a> Leaper<'a, LiveIn, Edge> for Preds<'a> {
    fn count(&mut self, live: &LiveIn) -> usize {
        self.0.preds(live.block).len()
    }

    fn propose(&mut self, live: &LiveIn, edges: &mut Vec<&'a Edge>) {
        edges.extend(self.0.preds(live.block));
    }

    fn intersect(&mut self, live: &LiveIn, edges: &mut Vec<&'a Edge>) {
        edges.retain(|edge| self.0.preds(live.block).contains(edge));
    }
}

fn outside_uses(f: &Function) -> Vec<(Block, Value)> {
    let mut uses = Vec::new();
    for value in f.placed_values() {
        let block = f[value].block();
        for (index, &arg) in f.args(value).iter().enumerate() {
            let user = if f[value].op == op::Phi { f.preds(block)[index].block } else { block };
            if f[arg].block() != user && is_tracked(f, arg) {
                uses.push((user, arg));
            }
        }
    }
    uses
}
