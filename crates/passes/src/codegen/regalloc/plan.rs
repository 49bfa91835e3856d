//! The plan: which register each bundle should have in each loop.
//!
//! A piece is the part of a bundle in one loop, without the loops inside it. The heaviest piece chooses first. It
//! takes its register for itself, and marks it as wanted along the rest of the bundle; others avoid a wanted register
//! while they have a choice. So a bundle keeps one register when there is room, and is split at loops when there is not.

use weir_ir::{Block, EntityRef, Function, Reg, RegSet, Traits, Value, op};

use super::{
    bundles::Bundles,
    occupancy::Occupancy,
    offer::{Offer, Supply, Traffic},
};
use crate::{
    analysis::{
        liveness::is_tracked,
        loops::{LoopId, Loops},
    },
    codegen::ranges::Range,
};

/// A loop is taken to start once for this many of its iterations. A lower number keeps more values in registers
/// around inner loops, at the cost of those that the outer loop uses.
const ITERATIONS_PER_START: u64 = 16;

pub struct Plan<'a> {
    bundles: &'a Bundles,
    pub loops: &'a Loops,
    /// The region of the blocks before the prologue, which have only the caller-saved registers.
    pub frameless: LoopId,
    /// Each bundle's pieces are together, sorted by loop.
    pieces: Vec<Piece>,
    piece_ranges: Vec<Range>,
    /// By leader.
    wishes: Vec<Wishes>,
    /// Where the plan uses each register.
    pub taken: Occupancy,
    wanted: Occupancy,
    /// The caller-saved registers, and the callee-saved ones that are worth saving.
    pub usable: RegSet,
}

#[derive(Clone, Copy)]
pub struct Piece {
    leader: Value,
    region: u32,
    /// Within `piece_ranges`.
    ranges: Span,
    /// The summed frequency of its definitions and uses.
    pub weight: u64,
    /// The summed frequency of the calls that it lives across.
    crossings: u64,
    pub reg: Option<Reg>,
}

impl Piece {
    fn traffic(&self) -> Traffic {
        Traffic { weight: self.weight, crossings: self.crossings }
    }
}

/// Consecutive items of a list.
#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    end: u32,
}

impl Span {
    fn indices(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// What is known of a bundle as a whole.
#[derive(Clone, Copy, Default)]
struct Wishes {
    pieces: Span,
    /// The register of the first piece that got one.
    reg: Option<Reg>,
    /// The register that the most frequent constraint asks for.
    fixed: RegSet,
    fixed_frequency: u32,
    /// A value whose register would save a move or a byte.
    partner: Value,
}

impl<'a> Plan<'a> {
    pub fn new(f: &Function, bundles: &'a Bundles, loops: &'a Loops, frameless: LoopId, allocatable: RegSet) -> Self {
        let mut plan = Self {
            bundles,
            loops,
            frameless,
            pieces: Vec::with_capacity(f.value_count()),
            piece_ranges: Vec::with_capacity(f.value_count()),
            wishes: vec![Wishes::default(); f.value_count()],
            taken: Occupancy::new(f.value_count()),
            wanted: Occupancy::new(f.value_count()),
            usable: allocatable - f.target.needs_saving(),
        };
        let link = f.target.link & allocatable;
        if !link.is_empty() && f.placed_values().any(|value| f.needs_link(value)) {
            plan.usable |= link;
        }
        plan.cut_pieces(f);
        plan.weigh(f);
        plan.keep_parameters_in_place(f);
        for index in plan.heaviest_first() {
            plan.assign(f, index, allocatable);
        }
        plan
    }

    /// The indices of the pieces. One word holds both keys, which sorts much faster than a pair.
    fn heaviest_first(&self) -> impl Iterator<Item = usize> + use<> {
        // The bits of floats that are not negative have the order of their values.
        let lightness = |piece: &Piece| !(piece.weight as f32).to_bits();
        let key = |(index, piece)| u64::from(lightness(piece)) << u32::BITS | index;
        let mut keys: Vec<u64> = (0..).zip(&self.pieces).map(key).collect();
        keys.sort_unstable();
        keys.into_iter().map(|key| key as u32 as usize)
    }

    /// The piece of `value` in the loop `region`.
    #[inline]
    pub fn piece(&self, value: Value, region: LoopId) -> Option<&Piece> {
        self.piece_index(value, region).map(|index| &self.pieces[index])
    }

    #[inline]
    fn piece_index(&self, value: Value, region: LoopId) -> Option<usize> {
        let indices = self.wishes[self.bundles.leader(value).index()].pieces.indices();
        let found = self.pieces[indices.clone()].binary_search_by_key(&(region as u32), |piece| piece.region);
        found.ok().map(|index| indices.start + index)
    }

    /// The register in which some instruction needs `value`.
    pub fn fixed_hint(&self, value: Value) -> RegSet {
        self.wishes[self.bundles.leader(value).index()].fixed
    }

    fn cut_pieces(&mut self, f: &Function) {
        // The summed frequency of the calls before each position.
        let mut calls = vec![0; f.value_count() + 1];
        for value in f.value_ids() {
            let is_call = f.is_placed(value) && f.is(value, Traits::CALL);
            let frequency = if is_call { f.frequency(f[value].block()).max(1) } else { 0 };
            calls[value.index() + 1] = calls[value.index()] + u64::from(frequency);
        }
        // For each block, where the run of blocks in its loop ends.
        let mut run_ends = vec![0; f.block_count()];
        for block in f.block_ids().rev() {
            let next = Block::new(block.index() + 1);
            let continues = next.index() < f.block_count() && self.loops.of(next) == self.loops.of(block);
            run_ends[block.index()] = if continues { run_ends[next.index()] } else { f.terminator(block).as_u32() + 1 };
        }
        let mut parts = Vec::new();
        for leader in f.value_ids() {
            parts.clear();
            for &Range { mut start, end } in self.bundles.ranges(leader).as_slice() {
                while start < end {
                    let block = f[Value::from_u32(start)].block();
                    let part = Range { start, end: end.min(run_ends[block.index()]) };
                    parts.push((self.loops.of(block) as u32, part));
                    start = part.end;
                }
            }
            parts.sort_unstable();
            let first = self.pieces.len() as u32;
            for parts in parts.chunk_by(|(region, _), (next, _)| region == next) {
                let (region, _) = parts[0];
                let start = self.piece_ranges.len() as u32;
                self.piece_ranges.extend(parts.iter().map(|&(_, part)| part));
                let crossings =
                    parts.iter().map(|(_, part)| calls[part.end as usize] - calls[part.start as usize]).sum();
                let ranges = Span { start, end: self.piece_ranges.len() as u32 };
                self.pieces.push(Piece { leader, region, ranges, weight: 0, crossings, reg: None });
            }
            self.wishes[leader.index()].pieces = Span { start: first, end: self.pieces.len() as u32 };
        }
    }

    /// Adds up the uses of each piece, and collects what the instructions ask for.
    fn weigh(&mut self, f: &Function) {
        for value in f.placed_values() {
            let block = f[value].block();
            if f[value].op == op::Phi {
                self.weigh_phi(f, value);
                continue;
            }
            let row = f.row(value);
            let here = |position: u32| Range { start: position, end: position + 1 };
            for (index, &arg) in f.args(value).iter().enumerate().filter(|(_, arg)| is_tracked(f, **arg)) {
                let regs = f.arg_regs(value, index);
                self.count(f, arg, block, regs);
                if regs.single().is_some() {
                    self.wanted.take(here(value.as_u32().saturating_sub(1)), regs);
                }
            }
            let mut clobbers = if f[value].op == op::Asm { f.clobbers(value) } else { row.clobbers };
            if f[value].ty.is_data() {
                let regs = f.result_regs(value);
                self.count(f, value, block, regs);
                if regs.single().is_some() {
                    self.wanted.take(here(value.as_u32()), regs);
                    clobbers -= regs;
                }
                if row.is(Traits::TIED | Traits::PREFERS_TIED) {
                    self.pair(f, value, f.arg(value, 0));
                }
            }
            if !clobbers.is_empty() && !row.is(Traits::CALL) {
                self.taken.take(here(value.as_u32()), clobbers);
            }
        }
        // Without a register around an inner loop, a value is reloaded each time that loop starts.
        for index in (0..self.pieces.len()).rev() {
            let Piece { leader, region, weight, .. } = self.pieces[index];
            let inner = &self.loops.all[region as usize];
            if inner.depth > 0
                && weight > 0
                && let Some(outer) = self.piece_index(leader, inner.parent)
            {
                self.pieces[outer].weight += weight.min(f.frequency(inner.header).into()) / ITERATIONS_PER_START;
            }
        }
    }

    /// A parameter keeps its register up to the prologue. Others should avoid it further on, if no call takes it.
    fn keep_parameters_in_place(&mut self, f: &Function) {
        for param in f.results(f.entry()) {
            let leader = self.bundles.leader(param);
            let regs = f.result_regs(param);
            if let Some((index, reg)) = self.piece_index(param, self.frameless).zip(regs.first())
                && !self.taken.taken_in(self.ranges(self.pieces[index])).contains(reg)
            {
                self.take(index, reg);
            }
            if self.fixed_hint(param) == regs && self.siblings(leader).iter().all(|piece| piece.crossings == 0) {
                self.bundles.ranges(leader).as_slice().iter().for_each(|&range| self.wanted.take(range, regs));
            }
        }
    }

    fn weigh_phi(&mut self, f: &Function, phi: Value) {
        let block = f[phi].block();
        for (&arg, pred) in f.args(phi).iter().zip(f.preds(block)).filter(|_| f[phi].ty.is_data()) {
            // Within a bundle the phi costs nothing, in a register or in memory.
            if self.bundles.leader(arg) != self.bundles.leader(phi) {
                let frequency = f.frequency(pred.block);
                self.add_weight(phi, block, frequency);
                self.add_weight(arg, pred.block, frequency);
                self.pair(f, phi, arg);
            }
        }
    }

    #[inline]
    fn count(&mut self, f: &Function, value: Value, block: Block, regs: RegSet) {
        let frequency = f.frequency(block).max(1);
        self.add_weight(value, block, frequency);
        let wishes = &mut self.wishes[self.bundles.leader(value).index()];
        if regs.single().is_some() && frequency > wishes.fixed_frequency {
            (wishes.fixed, wishes.fixed_frequency) = (regs, frequency);
        }
    }

    #[inline]
    fn add_weight(&mut self, value: Value, block: Block, frequency: u32) {
        if let Some(index) = self.piece_index(value, self.loops.of(block)) {
            self.pieces[index].weight += u64::from(frequency);
        }
    }

    fn pair(&mut self, f: &Function, a: Value, b: Value) {
        let (a, b) = (self.bundles.leader(a), self.bundles.leader(b));
        if a != b && f.is_placed(b) {
            self.wishes[a.index()].partner = b;
            self.wishes[b.index()].partner = a;
        }
    }

    fn assign(&mut self, f: &Function, index: usize, allocatable: RegSet) {
        let piece = self.pieces[index];
        if piece.reg.is_some() {
            return;
        }
        let free = (f.target.regs_for(f[piece.leader].ty) & allocatable) - self.taken.taken_in(self.ranges(piece));
        let wishes = self.wishes[piece.leader.index()];
        if piece.region as usize == self.frameless {
            let free = free - f.target.needs_saving();
            let (unwanted, later) = (free - self.wanted.taken_in(self.ranges(piece)), set_of(wishes.reg));
            free.prefer(wishes.fixed).prefer(unwanted).prefer(later).first().inspect(|&reg| self.take(index, reg));
        } else if let Some(reg) = self.choose(f, piece, free) {
            self.take(index, reg);
            if wishes.reg.is_none() {
                self.claim_for_bundle(f, piece.leader, reg);
            }
        }
    }

    fn siblings(&self, leader: Value) -> &[Piece] {
        &self.pieces[self.wishes[leader.index()].pieces.indices()]
    }

    fn ranges(&self, piece: Piece) -> &[Range] {
        &self.piece_ranges[piece.ranges.indices()]
    }

    fn take(&mut self, index: usize, reg: Reg) {
        let ranges = &self.piece_ranges[self.pieces[index].ranges.indices()];
        ranges.iter().for_each(|&range| self.taken.take(range, reg.set()));
        self.pieces[index].reg = Some(reg);
        self.usable |= reg.set();
    }

    /// The other pieces take `reg` at once where they are busy, and only want it elsewhere.
    fn claim_for_bundle(&mut self, f: &Function, leader: Value, reg: Reg) {
        self.wishes[leader.index()].reg = Some(reg);
        for index in self.wishes[leader.index()].pieces.indices() {
            let piece = self.pieces[index];
            if piece.reg.is_some() || piece.region as usize == self.frameless {
                continue;
            }
            let is_busy = piece.weight >= f.frequency(self.loops.all[piece.region as usize].header).into();
            let survives = piece.crossings == 0 || f.target.callee_saved.contains(reg);
            if is_busy && survives && !self.taken.taken_in(self.ranges(piece)).contains(reg) {
                self.take(index, reg);
            } else {
                let ranges = &self.piece_ranges[piece.ranges.indices()];
                ranges.iter().for_each(|&range| self.wanted.take(range, reg.set()));
            }
        }
    }

    /// The register among `free` for `piece`, unless it does better in memory.
    fn choose(&self, f: &Function, piece: Piece, free: RegSet) -> Option<Reg> {
        let wishes = self.wishes[piece.leader.index()];
        let offer = self.offer(f, piece, free);
        let best = offer.best()?;
        // The bundle's register saves the moves between its pieces. If it is callee-saved, it is paid for.
        let good_enough = best | free & f.target.callee_saved;
        if let Some(reg) = wishes.reg.filter(|&reg| good_enough.contains(reg)) {
            return Some(reg);
        }
        let unwanted_here = free - self.wanted.taken_in(self.ranges(piece));
        if piece.weight == 0 && wishes.reg.is_some() {
            // It is only passing through, and a slot is as good as a register that another bundle must then leave.
            return (best & unwanted_here).first();
        }

        // The first piece chooses for the others too, so it looks at what is taken and wanted where they lie.
        let (mut unwanted_anywhere, mut hinted) = (unwanted_here, best & wishes.fixed);
        if wishes.reg.is_none() && self.siblings(piece.leader).len() > 1 {
            let taken = self.taken_from_waiting_pieces(piece.leader);
            unwanted_anywhere -= taken | self.wanted.taken_in(self.bundles.ranges(piece.leader).as_slice());
            hinted -= taken;
        }
        let acceptable_among = |unwanted: RegSet| offer.acceptable().map(|regs| regs & unwanted);
        let undisputed = [unwanted_anywhere, unwanted_here].into_iter().flat_map(acceptable_among);
        let candidates = std::iter::once(hinted).chain(undisputed).find(|regs| !regs.is_empty()).unwrap_or(best);
        candidates.prefer(self.usable).prefer(wishes.fixed).prefer(self.of_partner(wishes)).first()
    }

    fn offer(&self, f: &Function, piece: Piece, free: RegSet) -> Offer {
        let callee_saved = f.target.callee_saved;
        let supply =
            Supply { caller_saved: free - callee_saved, callee_saved: free & callee_saved, paid_for: self.usable };
        let chooses_first = self.wishes[piece.leader.index()].reg.is_none();
        let group = if chooses_first { self.siblings(piece.leader) } else { std::slice::from_ref(&piece) };
        let after_prologue = group.iter().filter(|piece| piece.region as usize != self.frameless);
        Offer::new(&supply, piece.traffic(), after_prologue.map(Piece::traffic).sum())
    }

    /// The registers that some piece of the bundle which has none yet can no longer have.
    fn taken_from_waiting_pieces(&self, leader: Value) -> RegSet {
        let waiting = self.siblings(leader).iter().filter(|piece| piece.reg.is_none());
        waiting.fold(RegSet::EMPTY, |taken, &piece| taken | self.taken.taken_in(self.ranges(piece)))
    }

    /// The register that the bundle's partner has, or else needs.
    fn of_partner(&self, wishes: Wishes) -> RegSet {
        let partner = wishes.partner.some().map(|partner| self.wishes[partner.index()]);
        partner.map_or(RegSet::EMPTY, |partner| partner.reg.map_or(partner.fixed, Reg::set))
    }
}

fn set_of(reg: Option<Reg>) -> RegSet {
    reg.map_or(RegSet::EMPTY, Reg::set)
}
