//! Turns each `Switch` into comparisons, bit tests and jump tables.
//!
//! The cases are sorted, and neighbours that go to the same place become ranges. One sweep merges ranges into groups
//! for as long as a group stays dense. A group becomes a bit test if it fits a word and has few destinations, a jump
//! table if it is long enough, and single tests otherwise. A balanced search picks among these clusters, and tracks
//! the bounds of the operand so that it never checks what it already knows.
//!
//! ```text
//! 1:a 2:b 3:c 5:d 900:e 901:e    =>    x <=u 5 ? JumpTable x (default a b c default d)
//!                                              : x - 900 <=u 1 ? e : default
//! ```

use std::{collections::BTreeMap, ops::RangeInclusive};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use weir_ir::{Block, Builder, Cond, EntityRef, Error, Facts, Function, Hint, Result, Type, Value, ValueData, op};

use crate::analysis::known_bits::upper_bound;

/// The fewest ranges for which an indirect jump beats comparisons.
const MIN_TABLE_RANGES: usize = 5;
/// How many table entries one case is worth.
const ENTRIES_PER_CASE: u128 = 10;
/// How many entries a table may gain to save a subtraction.
const MAX_LEADING_HOLES: u128 = 4;
/// The most clusters that are tested one after another.
const MAX_CHAIN: usize = 3;

pub fn lower_switches(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let switches = f.blocks().map(|block| f.terminator(block)).filter(|&last| f[last].op == op::Switch);
    let mut lost_block = false;
    for switch in switches.collect::<Vec<_>>() {
        lost_block |= lower_switch(f, switch)?;
    }
    // Programs count on a call behind `if (0)` not being linked, also without optimization.
    for block in f.block_ids() {
        let Some(last) = f.values_rev(block).next().filter(|&last| f[last].op == op::If) else { continue };
        if let Some(truth) = f.constant(f.arg(last, 0)) {
            f.keep_only_succ(block, usize::from(truth == 0));
            lost_block = true;
        }
    }
    if lost_block {
        *f = f.compacted();
    }
    Ok(())
}

/// Keys `low..=high` go to `to`. A key is a case's bits, with the sign flipped if the search is signed.
#[derive(Clone, Copy)]
struct Range {
    low: u128,
    high: u128,
    to: Block,
}

/// Says whether some successor may have become unreachable.
fn lower_switch(f: &mut Function, switch: Value) -> Result<bool> {
    let (block, operand, pos) = (f[switch].block(), f.arg(switch, 0), f[switch].pos);
    let ty = f[operand].ty;
    let all_ones = u128::MAX >> (128 - ty.bits());
    let is_dead: Vec<bool> =
        f.succs(block).iter().map(|succ| f[f.after_phis(succ.block)].op == op::Unreachable).collect();
    let default_is_dead = is_dead[0];
    let destinations = destinations(f, block);
    let mut cases = Vec::with_capacity(destinations.len());
    for (index, &case) in f.args(switch).iter().enumerate().skip(1).filter(|&(index, _)| !is_dead[index]) {
        let bits = wide_constant(f, case).ok_or_else(|| Error::unsupported("a switch case that is no constant"))?;
        cases.push((bits as u128 & all_ones, destinations[index]));
    }
    let limit = upper_bound(f, operand).map_or(all_ones, |limit| limit.min(all_ones));
    cases.retain(|&(key, to)| key <= limit && (to != destinations[0] || default_is_dead));

    let span = |flip: u128| {
        let keys = || cases.iter().map(|case| case.0 ^ flip);
        keys().max().unwrap_or(0) - keys().min().unwrap_or(0)
    };
    let sign = 1 << (ty.bits() - 1);
    let zero = if limit == all_ones && span(sign) < span(0) { sign } else { 0 };
    let weights = f.case_weights(switch).map(|known| Weights::new(known, cases.iter().map(|case| case.0), zero));
    let favourite = weights
        .as_ref()
        .and_then(Weights::favourite)
        .and_then(|key| cases.iter().find(|it| it.0 == key ^ zero))
        .copied();
    let ranges = ranges(cases, zero);

    f.clear_succs(block);
    let bindings = f.take_bindings(switch);
    f.remove(switch);
    let (word_bits, first_new) = (f.target.word().bits().into(), f.block_count());
    let mut search =
        Search { b: Builder::at_end(f, block), operand, zero, default: destinations[0], default_is_dead, weights };
    search.b.pos = pos;
    bindings.into_iter().for_each(|binding| search.b.bind(binding.piece, binding.bound));
    if let Some((bits, to)) = favourite {
        let (is_it, others, key) = (search.compare(Cond::Eq, operand, bits), search.b.f.add_block(), bits ^ zero);
        search.branch(is_it, [to, others], key..=key, 0..=u128::MAX);
        search.weights.iter_mut().for_each(|weights| weights.take(key..=key));
        search.b.switch_to(others);
    }
    let allows_tables = !search.b.f.attributes.no_jump_tables;
    search.tree(&clusters(&ranges, word_bits, allows_tables), 0, limit);
    // A destination with other predecessors may still be cut off: they may be its own back edges.
    let tests = (first_new..f.block_count()).map(Block::new).chain([block]);
    let reached: FxHashSet<Block> = tests.flat_map(|test| f.succs(test)).map(|succ| succ.block).collect();
    Ok(destinations.iter().any(|to| !reached.contains(to)))
}

/// For each successor, a block without phis that stands for it. Equal edges share one.
fn destinations(f: &mut Function, block: Block) -> Vec<Block> {
    let (mut landings, count) = (FxHashMap::default(), f.succs(block).len());
    let destination = |succ: usize| {
        let edge = f.succs(block)[succ];
        let args: SmallVec<[Value; 4]> = f.phis(edge.block).map(|phi| f.arg(phi, edge.index as usize)).collect();
        if args.is_empty() {
            edge.block
        } else {
            *landings.entry((edge.block, args)).or_insert_with(|| f.split_edge(block, succ))
        }
    };
    (0..count).map(destination).collect()
}

/// The value of a constant of any width.
fn wide_constant(f: &Function, value: Value) -> Option<i128> {
    match (f[value].op, f.args(value)) {
        (op::Concat, &[low, high]) => {
            let ty = f[low].ty;
            Some(i128::from(f.constant(high)?) << ty.bits() | i128::from(ty.zext(f.constant(low)?)))
        }
        (op::Trunc, &[whole]) if f[whole].op == op::Concat => wide_constant(f, whole),
        _ => f.constant(value).map(i128::from),
    }
}

fn ranges(mut cases: Vec<(u128, Block)>, zero: u128) -> Vec<Range> {
    cases.sort_by_key(|case| case.0 ^ zero);
    cases.dedup_by_key(|case| case.0);
    let mut ranges: Vec<Range> = Vec::new();
    for (bits, to) in cases {
        let key = bits ^ zero;
        match ranges.last_mut() {
            Some(last) if last.to == to && last.high + 1 == key => last.high = key,
            _ => ranges.push(Range { low: key, high: key, to }),
        }
    }
    ranges
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Single,
    Bits,
    Table,
}

type Cluster<'a> = (Kind, &'a [Range]);

fn clusters(ranges: &[Range], word_bits: u128, allows_tables: bool) -> Vec<Cluster<'_>> {
    // Each group's first range, and its weight. A long range counts little, since two comparisons cover it.
    let mut groups: Vec<(usize, u128)> = Vec::new();
    for (mut start, range) in ranges.iter().enumerate() {
        let mut weight = (range.high - range.low).min(2) + 1;
        while let Some(&(earlier, more)) = groups.last()
            && range.high - ranges[earlier].low < word_bits.max((weight + more) * ENTRIES_PER_CASE)
        {
            (start, weight) = (earlier, weight + more);
            groups.pop();
        }
        groups.push((start, weight));
    }
    let ends = groups.iter().skip(1).map(|group| group.0).chain([ranges.len()]);
    let mut clusters = Vec::new();
    for group in groups.iter().zip(ends).map(|(group, end)| &ranges[group.0..end]) {
        if suits_bit_tests(group, word_bits) {
            clusters.push((Kind::Bits, group));
        } else if allows_tables && group.len() >= MIN_TABLE_RANGES {
            clusters.push((Kind::Table, group));
        } else {
            clusters.extend(group.chunks(1).map(|range| (Kind::Single, range)));
        }
    }
    clusters
}

fn suits_bit_tests(group: &[Range], word_bits: u128) -> bool {
    group[group.len() - 1].high - group[0].low < word_bits && {
        let tests = masks(group, group[0].low).len();
        tests <= 3 && group.len() > 2 * tests
    }
}

/// For each destination, its keys as bits counted from `base`. The fullest mask is first.
fn masks(group: &[Range], base: u128) -> SmallVec<[(Block, u64); 4]> {
    let mut masks = SmallVec::<[(Block, u64); 4]>::new();
    for range in group {
        let bits = u64::MAX >> (63 - (range.high - range.low)) << (range.low - base);
        match masks.iter_mut().find(|mask| mask.0 == range.to) {
            Some(mask) => mask.1 |= bits,
            None => masks.push((range.to, bits)),
        }
    }
    masks.sort_by_key(|mask| mask.1.count_zeros());
    masks
}

struct Search<'a> {
    b: Builder<'a>,
    operand: Value,
    /// The key of 0.
    zero: u128,
    default: Block,
    default_is_dead: bool,
    weights: Option<Weights>,
}

/// How often a profile saw the keys that are still to be tested for.
struct Weights {
    by_key: BTreeMap<u128, u64>,
    default: u64,
}

impl Weights {
    fn new(known: &[(u32, u32)], cases: impl Iterator<Item = u128>, zero: u128) -> Self {
        let by_bits: FxHashMap<u32, u32> = known[1..].iter().copied().collect();
        let by_key = cases.filter_map(|bits| Some((bits ^ zero, (*by_bits.get(&(bits as u32))?).into()))).collect();
        Self { by_key, default: known[0].1.into() }
    }

    fn within(&self, keys: RangeInclusive<u128>) -> u64 {
        self.by_key.range(keys).map(|(_, weight)| weight).sum()
    }

    fn take(&mut self, keys: RangeInclusive<u128>) {
        self.by_key.extract_if(keys, |_, _| true).for_each(drop);
    }

    /// A key that comes twice as often as all others together is worth a test of its own.
    fn favourite(&self) -> Option<u128> {
        let total = self.within(0..=u128::MAX) + self.default;
        self.by_key.iter().find(|&(_, &weight)| weight > 2 * (total - weight)).map(|(&key, _)| key)
    }
}

impl Search<'_> {
    /// Goes to the first block for the keys `hit`, among those that are `possible`.
    fn branch(&mut self, condition: Value, to: [Block; 2], hit: RangeInclusive<u128>, possible: RangeInclusive<u128>) {
        let hint = self.weights.as_ref().map_or(Hint::None, |weights| {
            let (hits, all) = (weights.within(hit), weights.within(possible) + weights.default);
            Hint::of_counts(hits, all.saturating_sub(hits))
        });
        self.b.terminate(ValueData::new(op::If, Type::VOID).with_aux(hint as i64), &[condition], &to);
    }

    /// Ends the current block with the choice among `clusters`, for a key within `min..=max`.
    fn tree(&mut self, clusters: &[Cluster], mut min: u128, max: u128) {
        if clusters.len() > MAX_CHAIN {
            let (lower, upper) = clusters.split_at(clusters.len() / 2);
            let (pivot, below, above) = (upper[0].1[0].low, self.b.f.add_block(), self.b.f.add_block());
            let is_below =
                self.compare(if self.zero == 0 { Cond::Ltu } else { Cond::Lt }, self.operand, pivot ^ self.zero);
            self.branch(is_below, [below, above], min..=pivot - 1, min..=max);
            self.b.switch_to(below);
            self.tree(lower, min, pivot - 1);
            self.b.switch_to(above);
            return self.tree(upper, pivot, max);
        }
        let Some((&last, others)) = clusters.split_last() else { return self.b.jump(self.default) };
        for &cluster in others {
            let next = self.b.f.add_block();
            self.cluster(cluster, min, max, next);
            self.weights.iter_mut().for_each(|it| it.take(cluster.1[0].low..=cluster.1[cluster.1.len() - 1].high));
            self.b.switch_to(next);
            if cluster.1[0].low == min {
                min = cluster.1[cluster.1.len() - 1].high + 1;
            }
        }
        self.cluster(last, min, max, self.default);
    }

    /// Goes to `miss` if the key is outside the cluster. The keys below it have been ruled out or go to the default.
    fn cluster(&mut self, (kind, group): Cluster, min: u128, max: u128, miss: Block) {
        let (mut low, mut high, word) = (group[0].low, group[group.len() - 1].high, self.b.f.target.word());
        let is_last = miss == self.default;
        // Covering more keys can save the check or the subtraction.
        let covers = |from: u128, to: u128| match kind {
            Kind::Single => false,
            Kind::Bits => to - from < word.bits().into(),
            Kind::Table => to - from <= 2 * (high - low) + MAX_LEADING_HOLES,
        };
        if is_last && !self.default_is_dead && covers(min, max) {
            (low, high) = (min, max);
        } else if self.zero <= low
            && covers(self.zero, high)
            && (kind == Kind::Bits || low - self.zero <= MAX_LEADING_HOLES)
        {
            low = self.zero;
        }
        let checked = !(is_last && self.default_is_dead || low <= min && max <= high);
        if kind == Kind::Single {
            if !checked {
                return self.b.jump(group[0].to);
            }
            let hit = if low == high {
                self.compare(Cond::Eq, self.operand, low ^ self.zero)
            } else {
                let index = self.index(low);
                self.compare(Cond::Leu, index, high - low)
            };
            return self.branch(hit, [group[0].to, miss], low..=high, min..=max);
        }
        let index = self.index(low);
        if checked {
            let (hit, inside) = (self.compare(Cond::Leu, index, high - low), self.b.f.add_block());
            self.branch(hit, [inside, miss], low..=high, min..=max);
            self.b.switch_to(inside);
        }
        let index = self.b.resize(op::Zext, index, word);
        if kind == Kind::Bits {
            return self.bit_tests(index, &masks(group, low));
        }
        let mut table = vec![self.default; (high - low) as usize + 1];
        for range in group {
            table[(range.low - low) as usize..=(range.high - low) as usize].fill(range.to);
        }
        let jump = self.b.terminate(ValueData::new(op::JumpTable, Type::VOID), &[index], &table);
        if let Some(weights) = &self.weights {
            let entries = weights.by_key.range(low..=high).map(|(key, &weight)| ((key - low) as u32, weight as u32));
            self.b.f.set_case_weights(jump, [(0, 0)].into_iter().chain(entries));
        }
    }

    fn bit_tests(&mut self, index: Value, masks: &[(Block, u64)]) {
        for (number, &(to, mask)) in masks.iter().enumerate() {
            let is_last = number + 1 == masks.len();
            if is_last && self.default_is_dead {
                return self.b.jump(to);
            }
            let mask = self.b.constant(self.b.f[index].ty, mask as i64);
            let shifted = self.b.binary(op::Shr, mask, index);
            let bit = self.b.binary_const(op::And, shifted, 1);
            let hit = self.b.cmp_const(Cond::Ne, bit, 0);
            let next = if is_last { self.default } else { self.b.f.add_block() };
            self.b.branch(hit, to, next);
            self.b.switch_to(next);
        }
    }

    /// The operand's distance from the key `low`.
    fn index(&mut self, low: u128) -> Value {
        if low == self.zero {
            return self.operand;
        }
        let step = self.b.wide_constant(self.b.f[self.operand].ty, (low ^ self.zero).wrapping_neg() as i128);
        self.b.binary(op::Add, self.operand, step)
    }

    fn compare(&mut self, cond: Cond, value: Value, bits: u128) -> Value {
        let constant = self.b.wide_constant(self.b.f[value].ty, bits as i128);
        self.b.cmp(cond, value, constant)
    }
}
