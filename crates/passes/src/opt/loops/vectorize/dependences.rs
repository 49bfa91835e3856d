//! Whether iterations may run together. A vector loop does each transfer for all its lanes before the next, so an early
//! access of one iteration overtakes the late accesses of the iterations before it. They must not touch the same bytes.

use std::ops::RangeInclusive;

use weir_ir::{Builder, Function, Value, op};

use super::{
    Refusal,
    body::Body,
    counting::{Guard, Prelude},
    transfers::{Element, Transfers},
};
use crate::{
    analysis::alias::{Aliases, Location},
    legalize::Fold,
};

/// The tests run each time that the loop starts, which a short loop does not win back.
const MAX_OVERLAP_TESTS: usize = 12;
/// A load that takes parts of two recent stores waits for both to reach the cache. This many vectors later, they have.
const RECENT_VECTORS: i64 = 4;

/// Two accesses, of which one is a store, in the order of their turns.
#[derive(Clone, Copy)]
struct Pair {
    early: Element,
    late: Element,
    /// How many iterations `early` must be ahead to overtake. It is 0 if the source has them in the other order.
    least_lead: i64,
}

pub struct Dependences {
    /// The pairs within one array, with its stride.
    known: Vec<(Pair, i64)>,
    /// The pairs that may meet, by their two arrays.
    suspects: Vec<([usize; 2], Vec<Pair>)>,
}

impl Dependences {
    pub fn new(f: &Function, body: &Body, transfers: &Transfers, aliases: &Aliases) -> Result<Self, Refusal> {
        let mut this = Self { known: Vec::new(), suspects: Vec::new() };
        let accesses = || transfers.elements.iter().zip(&body.accesses);
        for (index, (&second, second_access)) in accesses().enumerate() {
            for (&first, first_access) in accesses().take(index) {
                if !first.is_store && !second.is_store || first.turn == second.turn {
                    continue;
                }
                let is_flipped = first.turn > second.turn;
                let (early, late) = if is_flipped { (second, first) } else { (first, second) };
                let least_lead = i64::from(!is_flipped || first_access.paths & second_access.paths == 0);
                let (pair, strides) =
                    (Pair { early, late, least_lead }, [first, second].map(|it| transfers.arrays[it.array].stride));
                let [a, b] = [first_access, second_access].map(|it| Location::of(f, it.original).in_any_iteration());
                match strides {
                    [Some(stride), _] if first.array == second.array => this.known.push((pair, stride)),
                    _ if !aliases.may_alias(f, &a, &b) => {}
                    [Some(_), Some(_)] => this.suspect(pair),
                    _ => return Err("a store may change what it loads from computed addresses"),
                }
            }
        }
        if this.suspects.len() > MAX_OVERLAP_TESTS { Err("too many of its arrays may overlap") } else { Ok(this) }
    }

    fn suspect(&mut self, pair: Pair) {
        let arrays = [pair.early.array.min(pair.late.array), pair.early.array.max(pair.late.array)];
        match self.suspects.iter_mut().find(|entry| entry.0 == arrays) {
            Some(entry) => entry.1.push(pair),
            None => self.suspects.push((arrays, vec![pair])),
        }
    }

    pub fn test_count(&self) -> usize {
        self.suspects.len()
    }

    /// Whether this many iterations may run together, and without waiting for each other's stores.
    pub fn allow(&self, lanes: u32) -> bool {
        let lanes = i64::from(lanes);
        self.known.iter().all(|&(Pair { early, late, least_lead }, stride)| {
            let meets = |lead: i64| {
                let start = early.offset + lead * stride;
                start < late.offset + late.size && late.offset < start + early.size
            };
            let stalls = |distance: i64| {
                let is_fed = if early.is_store { !late.is_store && meets(-distance) } else { meets(distance) };
                is_fed && distance % lanes != 0
            };
            !(least_lead..lanes).any(meets) && !(1..RECENT_VECTORS * lanes).any(stalls)
        })
    }

    /// Adds the guards under which `count` iterations may run, `lanes` at a time.
    pub fn guard(
        &self,
        f: &mut Function,
        body: &Body,
        transfers: &Transfers,
        prelude: &mut Prelude,
        lanes: u32,
        count: Value,
    ) {
        for (arrays, pairs) in &self.suspects {
            let firsts = arrays.map(|array| prelude.first(f, body, transfers.arrays[array].pointer));
            let strides = arrays.map(|array| transfers.arrays[array].stride.expect("suspects have strides"));
            let b = &mut prelude.builder(f);
            let [first, second] = firsts.map(|pointer| b.bitcast(pointer, b.f.target.word()));
            let distance = b.binary(op::Sub, second, first);
            let sides = if strides[0] == strides[1] {
                let forbidden = pairs.iter().map(|pair| pair.forbidden_distances(arrays[0], strides[0], lanes.into()));
                let forbidden = forbidden.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()));
                let forbidden = forbidden.expect("suspects have a pair");
                let excess = b.calc_const(op::Sub, distance, *forbidden.start());
                [excess, b.constant(b.f[excess].ty, forbidden.end() - forbidden.start())]
            } else {
                let [(first_start, first_end), (second_start, second_end)] =
                    [0, 1].map(|side| extent(b, pairs, arrays[side], strides[side], count));
                // The distances at which they overlap are between these two.
                let (below, above) =
                    (b.calc(op::Sub, first_start, second_end), b.calc(op::Sub, first_end, second_start));
                let (excess, span) = (b.calc(op::Sub, distance, below), b.calc(op::Sub, above, below));
                [b.calc_const(op::Sub, excess, 1), b.calc_const(op::Sub, span, 2)]
            };
            prelude.guards.push(Guard::Above(sides));
        }
    }
}

impl Pair {
    /// How far the other array's pointer must not be above that of `array`, when both have this stride.
    fn forbidden_distances(&self, array: usize, stride: i64, lanes: i64) -> RangeInclusive<i64> {
        let (near, far) = (self.least_lead * stride, (lanes - 1) * stride);
        let gap = self.early.offset - self.late.offset;
        let (least, most) = (gap + near.min(far) - (self.late.size - 1), gap + near.max(far) + (self.early.size - 1));
        if self.early.array == array { least..=most } else { -most..=-least }
    }
}

/// From where to where, counted from the pointer of `array`, its accesses in `pairs` reach in `count` iterations.
fn extent(b: &mut Builder, pairs: &[Pair], array: usize, stride: i64, count: Value) -> (Value, Value) {
    let own = || pairs.iter().map(|pair| if pair.early.array == array { pair.early } else { pair.late });
    let start = own().map(|it| it.offset).min().unwrap_or(0);
    let end = own().map(|it| it.offset + it.size).max().unwrap_or(0);
    let last = b.calc_const(op::Sub, count, 1);
    let [below, above] = [stride.min(0), stride.max(0)].map(|stride| b.calc_const(op::Mul, last, stride));
    (b.calc_const(op::Add, below, start), b.calc_const(op::Add, above, end))
}
