//! Live ranges, and their coalescing into bundles.

use weir_ir::{EntityRef, Function, Traits, Value, op};

use crate::{
    analysis::liveness::{Liveness, is_tracked},
    codegen::ranges::{Ranges, live_ranges},
};

/// Disjoint sets of values. A bundle is known by one of its members, its leader.
pub struct Bundles {
    leaders: Vec<Value>,
    /// By leader: where any member is live.
    ranges: Vec<Ranges>,
    /// By leader: the bytes that the widest member takes.
    sizes: Vec<u8>,
}

impl Bundles {
    pub fn new(f: &Function, liveness: &Liveness) -> Self {
        let sizes = f
            .value_ids()
            .map(|value| f[value].ty.bytes().next_power_of_two().max(f.target.pointer.bytes()) as u8)
            .collect();
        let mut bundles = Self { leaders: f.value_ids().collect(), ranges: live_ranges(f, liveness), sizes };
        // After a second return, a slot must still hold what it held at the first.
        if !f.calls_returns_twice() {
            for (_, a, b) in affinities(f) {
                bundles.merge(a, b);
            }
        }
        for value in f.value_ids() {
            bundles.leaders[value.index()] = bundles.find(value);
        }
        bundles
    }

    #[inline]
    pub fn leader(&self, value: Value) -> Value {
        self.leaders[value.index()]
    }

    #[inline]
    pub fn ranges(&self, leader: Value) -> &Ranges {
        &self.ranges[leader.index()]
    }

    pub fn size(&self, leader: Value) -> u64 {
        self.sizes[leader.index()].into()
    }

    fn find(&mut self, mut value: Value) -> Value {
        while self.leader(value) != value {
            self.leaders[value.index()] = self.leader(self.leader(value));
            value = self.leader(value);
        }
        value
    }

    fn merge(&mut self, a: Value, b: Value) {
        let (a, b) = (self.find(a), self.find(b));
        let (leader, other) = (a.min(b).index(), a.max(b).index());
        if a != b && !self.ranges[leader].overlaps(&self.ranges[other]) {
            let absorbed = std::mem::take(&mut self.ranges[other]);
            self.ranges[leader].absorb(absorbed);
            self.sizes[leader] = self.sizes[leader].max(self.sizes[other]);
            self.leaders[other] = a.min(b);
        }
    }
}

/// The pairs of values that need a move unless they share a register, the most frequent first.
fn affinities(f: &Function) -> Vec<(std::cmp::Reverse<u64>, Value, Value)> {
    let mut pairs = Vec::new();
    let mut add = |weight: u64, a: Value, b: Value| {
        if is_tracked(f, b) && f[a].ty.is_word() == f[b].ty.is_word() {
            pairs.push((std::cmp::Reverse(weight), a, b));
        }
    };
    for value in f.placed_values().filter(|&value| f[value].ty.is_data()) {
        let block = f[value].block();
        let frequency = u64::from(f.frequency(block));
        if f[value].op == op::Phi {
            // A move on an edge may also cost a jump.
            for (&arg, pred) in f.args(value).iter().zip(f.preds(block)) {
                add(3 * u64::from(f.frequency(pred.block)), value, arg);
            }
        } else if f.is(value, Traits::TIED) {
            add(2 * frequency, value, f.arg(value, 0));
            if f.is(value, Traits::COMMUTATIVE) {
                add(frequency, value, f.arg(value, 1));
            }
        }
    }
    pairs.sort_unstable();
    pairs
}
