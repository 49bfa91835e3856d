//! The plan: which register each bundle should have in each loop.
//!
//! A piece is the part of a bundle in one loop, without the loops inside it. The heaviest piece chooses first. It
//! takes its register for itself, and marks it as wanted along the rest of the bundle; others avoid a wanted register
//! while they have a choice. So a bundle keeps one register when there is room, and is split at loops when there is not.

use weir_ir::{Block, ENTRY_FREQUENCY, EntityRef, Function, Reg, RegSet, Traits, Value, op};

use super::{bundles::Bundles, occupancy::Occupancy};
use crate::{
    analysis::{
        liveness::is_tracked,
        loops::{LoopId, Loops},
    },
    codegen::ranges::Range,
};

/// What a callee-saved register must gain before the prologue saves it, in weighted memory accesses.
const SAVE_COST: u64 = ENTRY_FREQUENCY as u64;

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
    ranges: (u32, u32),
    /// The summed frequency of its definitions and uses.
    pub weight: u64,
    /// The summed frequency of the calls that it lives across.
    crossings: u64,
    pub reg: Option<Reg>,
}

#[derive(Clone, Copy, Default)]
struct Wishes {
    pieces: (u32, u32),
    /// The register of the first piece that got one.
    reg: Option<Reg>,
    /// The register that the most frequent constraint asks for, and that frequency.
    fixed: (RegSet, u32),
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
        let mut order: Vec<u64> = (0..)
            .zip(&plan.pieces)
            .map(|(index, piece)| u64::from(!(piece.weight as f32).to_bits()) << 32 | index)
            .collect();
        order.sort_unstable();
        for key in order {
            plan.assign(f, key as u32 as usize, allocatable);
        }
        plan
    }

    /// The piece of `value` in the loop `region`.
    #[inline]
    pub fn piece(&self, value: Value, region: LoopId) -> Option<&Piece> {
        self.piece_index(value, region).map(|index| &self.pieces[index])
    }

    #[inline]
    fn piece_index(&self, value: Value, region: LoopId) -> Option<usize> {
        let (start, end) = self.wishes[self.bundles.leader(value).index()].pieces;
        let pieces = &self.pieces[start as usize..end as usize];
        pieces.binary_search_by_key(&(region as u32), |piece| piece.region).ok().map(|index| start as usize + index)
    }

    /// The register in which some instruction needs `value`.
    pub fn fixed_hint(&self, value: Value) -> RegSet {
        self.wishes[self.bundles.leader(value).index()].fixed.0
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
            for parts in parts.chunk_by(|a, b| a.0 == b.0) {
                let start = self.piece_ranges.len() as u32;
                self.piece_ranges.extend(parts.iter().map(|part| part.1));
                let crossings =
                    parts.iter().map(|(_, part)| calls[part.end as usize] - calls[part.start as usize]).sum();
                let ranges = (start, self.piece_ranges.len() as u32);
                self.pieces.push(Piece { leader, region: parts[0].0, ranges, weight: 0, crossings, reg: None });
            }
            self.wishes[leader.index()].pieces = (first, self.pieces.len() as u32);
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
                self.pieces[outer].weight += weight.min(f.frequency(inner.header).into()) / 16;
            }
        }
    }

    /// A parameter keeps its register up to the prologue. Others should avoid it further on, if no call takes it.
    fn keep_parameters_in_place(&mut self, f: &Function) {
        for param in f.results(f.first(Block::ENTRY).unwrap_or_default()) {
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
        let fixed = &mut self.wishes[self.bundles.leader(value).index()].fixed;
        if regs.single().is_some() && frequency > fixed.1 {
            *fixed = (regs, frequency);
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
            free.prefer(wishes.fixed.0).prefer(unwanted).prefer(later).first().inspect(|&reg| self.take(index, reg));
        } else if let Some(reg) = self.choose(f, piece, free) {
            self.take(index, reg);
            if wishes.reg.is_none() {
                self.claim_for_bundle(f, piece.leader, reg);
            }
        }
    }

    fn siblings(&self, leader: Value) -> &[Piece] {
        let (start, end) = self.wishes[leader.index()].pieces;
        &self.pieces[start as usize..end as usize]
    }

    fn ranges(&self, piece: Piece) -> &[Range] {
        &self.piece_ranges[piece.ranges.0 as usize..piece.ranges.1 as usize]
    }

    fn take(&mut self, index: usize, reg: Reg) {
        let (start, end) = self.pieces[index].ranges;
        self.piece_ranges[start as usize..end as usize].iter().for_each(|&range| self.taken.take(range, reg.set()));
        self.pieces[index].reg = Some(reg);
        self.usable |= reg.set();
    }

    /// The other pieces take `reg` at once where they are busy, and only want it elsewhere.
    fn claim_for_bundle(&mut self, f: &Function, leader: Value, reg: Reg) {
        self.wishes[leader.index()].reg = Some(reg);
        let (start, end) = self.wishes[leader.index()].pieces;
        for index in start as usize..end as usize {
            let piece = self.pieces[index];
            if piece.reg.is_some() || piece.region as usize == self.frameless {
                continue;
            }
            let is_busy = piece.weight >= f.frequency(self.loops.all[piece.region as usize].header).into();
            let survives = piece.crossings == 0 || f.target.callee_saved.contains(reg);
            if is_busy && survives && !self.taken.taken_in(self.ranges(piece)).contains(reg) {
                self.take(index, reg);
            } else {
                let ranges = &self.piece_ranges[piece.ranges.0 as usize..piece.ranges.1 as usize];
                ranges.iter().for_each(|&range| self.wanted.take(range, reg.set()));
            }
        }
    }

    fn choose(&self, f: &Function, piece: Piece, free: RegSet) -> Option<Reg> {
        let wishes = self.wishes[piece.leader.index()];
        let kinds = self.kinds(f, piece, free);
        let best_kind = kinds.into_iter().find(|kind| !kind.is_empty())?;
        if let Some(reg) = wishes.reg.filter(|&reg| (best_kind | free & f.target.callee_saved).contains(reg)) {
            return Some(reg);
        }
        let unwanted_here = free - self.wanted.taken_in(self.ranges(piece));
        let (mut undisputed, mut hinted) = (unwanted_here, best_kind & wishes.fixed.0);
        if wishes.reg.is_none() && self.siblings(piece.leader).len() > 1 {
            let whole = self.bundles.ranges(piece.leader).as_slice();
            let waiting = self.siblings(piece.leader).iter().filter(|sibling| sibling.reg.is_none());
            let taken =
                waiting.fold(RegSet::EMPTY, |taken, &sibling| taken | self.taken.taken_in(self.ranges(sibling)));
            (undisputed, hinted) = (undisputed - taken - self.wanted.taken_in(whole), hinted - taken);
        }
        if piece.weight == 0 && wishes.reg.is_some() {
            // It is only passing through, and a slot is as good as a register that another bundle must then leave.
            return (best_kind & unwanted_here).first();
        }
        // A register that another bundle has elsewhere costs both of them moves, so a worse kind may be better. Only
        // one that calls destroy is not.
        let rivals = if kinds[0].is_empty() { [kinds[1], kinds[2]] } else { [kinds[0], kinds[2]] };
        let choices = [undisputed, unwanted_here].into_iter().flat_map(|calm| rivals.map(|kind| kind & calm));
        let choice = std::iter::once(hinted).chain(choices).find(|choice| !choice.is_empty()).unwrap_or(best_kind);
        let partner = wishes.partner.some().map(|partner| self.wishes[partner.index()]).unwrap_or_default();
        choice.prefer(self.usable).prefer(wishes.fixed.0).prefer(partner.reg.map_or(partner.fixed.0, Reg::set)).first()
    }

    /// The registers among `free` that pay, the best kind first: callee-saved ones for the sake of calls, caller-saved
    /// ones, and callee-saved ones for lack of others.
    fn kinds(&self, f: &Function, piece: Piece, free: RegSet) -> [RegSet; 3] {
        let wishes = self.wishes[piece.leader.index()];
        let (caller_saved, callee_saved) = (free - f.target.callee_saved, free & f.target.callee_saved);
        // A piece that chooses first speaks for its bundle.
        let group = if wishes.reg.is_none() { self.siblings(piece.leader) } else { std::slice::from_ref(&piece) };
        let (weight, crossings) = group
            .iter()
            .filter(|piece| piece.region as usize != self.frameless)
            .fold((0, 0), |sum, piece| (sum.0 + piece.weight, sum.1 + piece.crossings));
        let worth_saving = |gain: u64| if gain >= SAVE_COST { callee_saved } else { callee_saved & self.usable };
        // A value that is busy between rare calls leaves the callee-saved registers to others.
        let calls_matter = crossings > piece.weight / 32 || crossings > SAVE_COST && piece.crossings > 0;
        [
            if calls_matter { worth_saving(weight.min(2 * crossings)) } else { RegSet::EMPTY },
            if piece.weight > piece.crossings || piece.crossings == 0 { caller_saved } else { RegSet::EMPTY },
            worth_saving(weight / 2),
        ]
    }
}

fn set_of(reg: Option<Reg>) -> RegSet {
    reg.map_or(RegSet::EMPTY, Reg::set)
}
