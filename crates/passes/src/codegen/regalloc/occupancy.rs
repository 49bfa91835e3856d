//! Which registers are taken at which positions. One query answers for all registers, and a long range costs little.

use weir_ir::RegSet;

use crate::codegen::ranges::Range;

const CHUNK: usize = 32;

pub struct Occupancy {
    at: Vec<RegSet>,
    /// For each chunk of positions: the registers taken in all of it, which `at` leaves out, and in any of it.
    chunks: Vec<(RegSet, RegSet)>,
}

impl Occupancy {
    pub fn new(positions: usize) -> Self {
        Self { at: vec![RegSet::EMPTY; positions + 1], chunks: vec![Default::default(); positions / CHUNK + 1] }
    }

    #[inline]
    pub fn taken(&self, range: Range) -> RegSet {
        parts(range).fold(RegSet::EMPTY, |taken, (chunk, part)| {
            let (in_all, in_any) = self.chunks[chunk];
            if part.len() == CHUNK { taken | in_any } else { self.at[part].iter().fold(taken | in_all, |a, &b| a | b) }
        })
    }

    #[inline]
    pub fn taken_in(&self, ranges: &[Range]) -> RegSet {
        ranges.iter().fold(RegSet::EMPTY, |taken, &range| taken | self.taken(range))
    }

    #[inline]
    pub fn take(&mut self, range: Range, regs: RegSet) {
        for (chunk, part) in parts(range) {
            self.chunks[chunk].1 |= regs;
            if part.len() == CHUNK {
                self.chunks[chunk].0 |= regs;
            } else {
                self.at[part].iter_mut().for_each(|taken| *taken |= regs);
            }
        }
    }
}

#[inline]
fn parts(range: Range) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
    let (start, end) = (range.start as usize, range.end as usize);
    (start / CHUNK..end.div_ceil(CHUNK))
        .map(move |chunk| (chunk, start.max(chunk * CHUNK)..end.min((chunk + 1) * CHUNK)))
}
