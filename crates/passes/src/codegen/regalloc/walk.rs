//! The walk over the blocks, and the state that its parts share.

use smallvec::SmallVec;
use weir_ir::{Block, EntityRef, Function, Reg, RegSet, Traits, Value, op};

use super::{bundles::Bundles, plan::Plan, spills::Spills};
use crate::{
    analysis::{dominators::Dominators, liveness::Liveness, loops::LoopId},
    codegen::{critical_edges::is_join, shrink_wrap::prologue_in},
};

/// In place of the position of a next use: it is in a later block, or there is none.
pub const LATER: u32 = u32::MAX - 1;
pub const NEVER: u32 = u32::MAX;

pub struct Walk<'a> {
    /// The function as it was given. Only `out` gains values.
    pub f: &'a Function,
    pub out: Function,
    pub liveness: &'a Liveness,
    pub plan: &'a Plan<'a>,
    pub spills: Spills<'a>,

    pub block: Block,
    pub region: LoopId,
    /// The registers that may be used here.
    pub usable: RegSet,
    /// The instruction before which transfers go.
    pub point: Value,
    pub holders: [Value; 64],
    pub occupied: RegSet,
    /// The registers that hold each value. A live value in none is in its slot.
    pub regs: Vec<RegSet>,
    /// For each value that is live here or has been touched in this block, the position of its next use.
    pub next_use: Vec<u32>,
    /// For each argument in the rest of the block, its next use after that one; the nearest is last.
    pub following_uses: Vec<u32>,
    /// The position of the block's first call, or `LATER`.
    pub first_call: u32,

    /// The register contents at the start of each join and at the end of each block, as ranges in `contents`.
    pub at_start: Vec<(u32, u32)>,
    pub at_end: Vec<Option<(u32, u32)>>,
    pub contents: Vec<(Reg, Value)>,
    /// Scratch for joins: the frequency with which each value arrives in a register.
    pub votes: Vec<u64>,
}

pub fn run(f: &Function, liveness: &Liveness, dominators: &Dominators, bundles: &Bundles, plan: &Plan) -> Function {
    let mut walk = Walk {
        f,
        out: f.with_room(f.value_count() / 2),
        liveness,
        plan,
        spills: Spills::new(f, dominators, bundles),
        block: Block::ENTRY,
        region: 0,
        usable: plan.usable,
        point: Value::NONE,
        holders: [Value::NONE; 64],
        occupied: RegSet::EMPTY,
        regs: vec![RegSet::EMPTY; f.value_count()],
        next_use: vec![NEVER; f.value_count()],
        following_uses: Vec::new(),
        first_call: LATER,
        at_start: vec![(0, 0); f.block_count()],
        at_end: vec![None; f.block_count()],
        contents: Vec::with_capacity(8 * f.block_count()),
        votes: vec![0; f.value_count()],
    };
    walk.out.locations.reserve(f.value_count() + f.value_count() / 2);
    for &block in dominators.reverse_postorder() {
        walk.visit(block);
    }
    for block in f.blocks().filter(|&block| is_join(f, block)) {
        walk.connect(block);
    }
    let frameless = f.blocks().filter(|&block| plan.loops.of(block) == plan.frameless);
    let prologues =
        frameless.filter_map(|block| Some((prologue_in(f, block)?, walk.saved(walk.at_end[block.index()]))));
    let prologues: Vec<_> = prologues.map(|(prologue, at_end)| (prologue, &walk.contents[at_end])).collect();
    walk.spills.place(&mut walk.out, |block| plan.loops.of(block) == plan.frameless, &prologues);
    walk.out
}

impl Walk<'_> {
    fn visit(&mut self, block: Block) {
        let f = self.f;
        (self.block, self.region, self.point) = (block, self.plan.loops.of(block), f.after_arrivals(block));
        self.usable = self.usable_in(block);
        self.find_uses();
        if is_join(f, block) {
            self.enter_join();
            self.at_start[block.index()] = self.save_contents();
        } else if let Some(pred) = f.preds(block).first() {
            self.inherit(pred.block);
        }
        for value in f.values(block).filter(|&value| f[value].op != op::Phi) {
            self.instruction(value);
        }
        self.at_end[block.index()] = Some(self.save_contents());
        self.occupied.iter().for_each(|reg| self.release(reg));
        let next_use = &mut self.next_use;
        self.liveness.for_each_live_out(f, block, |value| next_use[value.index()] = NEVER);
    }

    pub fn usable_in(&self, block: Block) -> RegSet {
        let has_frame = self.plan.loops.of(block) != self.plan.frameless;
        if has_frame { self.plan.usable } else { self.plan.usable - self.f.target.needs_saving() }
    }

    /// Walks the block backwards, which leaves `next_use` at each value's first use.
    fn find_uses(&mut self) {
        let (f, next_use) = (self.f, &mut self.next_use);
        self.liveness.for_each_live_out(f, self.block, |value| next_use[value.index()] = LATER);
        self.first_call = LATER;
        for value in f.values_rev(self.block).take_while(|&value| f[value].op != op::Phi) {
            let args = f.args(value);
            self.following_uses.extend(args.iter().rev().map(|arg| next_use[arg.index()]));
            args.iter().for_each(|arg| next_use[arg.index()] = value.as_u32());
            if f.is(value, Traits::CALL) {
                self.first_call = value.as_u32();
            }
        }
    }

    fn inherit(&mut self, pred: Block) {
        for index in self.saved(self.at_end[pred.index()]) {
            let (reg, value) = self.contents[index];
            if self.next_use[value.index()] != NEVER {
                self.hold(reg, value);
            }
        }
        let f = self.f;
        // Those of an `Invoke` that ends the predecessor.
        let results: SmallVec<[Value; 2]> =
            f.values(self.block).take_while(|&value| f[value].op == op::Result).collect();
        results.iter().for_each(|&result| self.define_fixed(result));
        if self.plan.loops.of(pred) != self.region {
            self.occupied.iter().for_each(|reg| self.settle(self.holders[reg.index()]));
        }
        results.into_iter().for_each(|result| self.settle(result));
    }

    fn save_contents(&mut self) -> (u32, u32) {
        let start = self.contents.len() as u32;
        self.contents.extend(self.occupied.iter().map(|reg| (reg, self.holders[reg.index()])));
        (start, self.contents.len() as u32)
    }

    /// The indices in `contents` of one saved state.
    pub fn saved(&self, state: Option<(u32, u32)>) -> std::ops::Range<usize> {
        state.map_or(0..0, |(start, end)| start as usize..end as usize)
    }
}
