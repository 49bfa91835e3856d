//! Sets of program positions. In a renumbered function, position `n` is the gap after value `n`.

use smallvec::SmallVec;
use weir_ir::{EntityRef, Function, op};

use crate::analysis::liveness::Liveness;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Range {
    pub start: u32,
    pub end: u32,
}

/// Sorted ranges that neither overlap nor touch.
#[derive(Clone, Debug, Default)]
pub struct Ranges(SmallVec<[Range; 2]>);

impl Ranges {
    pub fn as_slice(&self) -> &[Range] {
        &self.0
    }

    /// Adds a range that starts no earlier than any other.
    #[inline]
    pub fn push(&mut self, range: Range) {
        match self.0.last_mut() {
            Some(last) if last.end >= range.start => last.end = last.end.max(range.end),
            _ if range.start < range.end => self.0.push(range),
            _ => {}
        }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let (few, many) = if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        let mut rest = many.as_slice();
        few.0.iter().any(|range| {
            rest = &rest[rest.partition_point(|earlier| earlier.end <= range.start)..];
            rest.first().is_some_and(|next| next.start < range.end)
        })
    }

    /// Adds ranges that overlap none of these.
    pub fn absorb(&mut self, mut other: Self) {
        if self.0.len() < other.0.len() {
            std::mem::swap(self, &mut other);
        }
        let Some(first) = other.0.first() else { return };
        // Only the part from the first new range on is rebuilt, so adding at the end is cheap.
        let from = self.0.partition_point(|range| range.start < first.start);
        let tail = SmallVec::<[Range; 8]>::from_slice(&self.0[from..]);
        self.0.truncate(from);
        let mut tail = tail.as_slice();
        for &range in &other.0 {
            let (before, after) = tail.split_at(tail.partition_point(|earlier| earlier.start < range.start));
            self.extend(before);
            self.push(range);
            tail = after;
        }
        self.extend(tail);
    }

    fn extend(&mut self, ranges: &[Range]) {
        if let Some((&first, rest)) = ranges.split_first() {
            self.push(first);
            self.0.extend_from_slice(rest);
        }
    }
}

/// Where each value is live.
pub fn live_ranges(f: &Function, liveness: &Liveness) -> Vec<Ranges> {
    let mut ranges = vec![Ranges::default(); f.value_count()];
    // Where each value was last needed. Blocks come in order, so this only grows.
    let mut ends = vec![0; f.value_count()];
    for block in f.blocks() {
        let (start, end) = (f.head(block).as_u32(), f.terminator(block).as_u32() + 1);
        for value in f.values(block).filter(|&value| f[value].op != op::Phi) {
            f.args(value).iter().for_each(|arg| ends[arg.index()] = value.as_u32());
        }
        liveness.for_each_live_out(f, block, |value| ends[value.index()] = end);
        for &value in liveness.live_in(block) {
            ranges[value.index()].push(Range { start, end: ends[value.index()] });
        }
        for value in f.values(block).filter(|&value| f[value].ty.is_data()) {
            // Phis and parameters all exist from the start of their block.
            let start = if matches!(f[value].op, op::Phi | op::Param) { start } else { value.as_u32() };
            ranges[value.index()].push(Range { start, end: ends[value.index()].max(value.as_u32() + 1) });
        }
    }
    ranges
}

/// Hands out places, such as stack slots, so that users whose ranges do not overlap share one.
pub struct Sharing<T> {
    places: Vec<(T, Ranges)>,
}

impl<T: Copy> Sharing<T> {
    /// Looking further back finds little, and would take quadratic time.
    const CANDIDATES: usize = 48;

    pub fn new() -> Self {
        Self { places: Vec::new() }
    }

    /// Takes a place that `suits` and is free in `ranges`, or else a new one.
    pub fn take(&mut self, ranges: &Ranges, suits: impl Fn(T) -> bool, new: impl FnOnce() -> T) -> T {
        let recent = self.places.len().saturating_sub(Self::CANDIDATES);
        match self.places[recent..].iter_mut().find(|(place, taken)| suits(*place) && !taken.overlaps(ranges)) {
            Some((place, taken)) => {
                taken.absorb(ranges.clone());
                *place
            }
            None => {
                let place = new();
                self.places.push((place, ranges.clone()));
                place
            }
        }
    }
}
