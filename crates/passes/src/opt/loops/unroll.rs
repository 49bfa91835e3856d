//! Copies the bodies of innermost loops. One that is small and runs a few times, and a known number, is replaced by
//! its copies. A pragma may ask for that of a larger loop, or for a loop of several copies.

use weir_ir::{Block, Facts, Function, Result, SecondaryMap, op};

use super::{
    ExitTest, LoopId, Nest,
    hints::{Hint, drop_hints_in},
};
use crate::opt::{
    clean_cfg,
    duplicate::{Duplicator, copy_cost, copy_edge, move_edge},
    promote_locals, rules,
};

const MAX_TRIPS: u32 = 32;
/// The largest size of all copies together, not counting the counter and its test, which fold away.
const MAX_SIZE: u32 = 200;
/// The same where a pragma asks for them.
const MAX_ASKED_SIZE: u32 = 16_000;
const COUNTING_COST: u32 = 3;
/// Unrolling an inner loop may leave its parent small enough.
const MAX_ROUNDS: usize = 3;

/// How often a loop's body is to be there.
struct Plan<'a> {
    blocks: &'a [Block],
    latch: Block,
    /// The successor of `latch` that is the header.
    back: usize,
    copies: u32,
    /// The copies are all its iterations.
    is_whole: bool,
}

pub fn unroll_loops(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    for _ in 0..MAX_ROUNDS {
        if !carry_out(f, plan_whole) {
            break;
        }
        // Indices are constant now, which may free an array to live in registers.
        rules::rewrite(f, facts)?;
        promote_locals(f, facts)?;
        clean_cfg(f, facts)?;
    }
    Ok(())
}

pub fn unroll_partly(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let has_hints = f.value_ids().any(|value| f[value].op == op::LoopHint);
    if has_hints && carry_out(f, plan_part) { clean_cfg(f, facts) } else { Ok(()) }
}

type Planner = for<'a> fn(&Function, &Nest, LoopId, &'a [Block]) -> Option<Plan<'a>>;

/// Says whether any loop had a plan.
fn carry_out(f: &mut Function, planner: Planner) -> bool {
    let Some(nest) = Nest::new(f) else { return false };
    let blocks = nest.own_blocks();
    let innermost = nest.ids().filter(|&id| nest.loops.all[id].nested == 0);
    let plans: Vec<_> = innermost.filter_map(|id| planner(f, &nest, id, blocks.get(id))).collect();
    // They would come to speak of the loop outside.
    drop_hints_in(f, &plans.iter().flat_map(|plan| plan.blocks).copied().collect::<Vec<_>>());
    let (mut duplicator, mut copies) = (Duplicator::default(), SecondaryMap::new());
    plans.iter().for_each(|plan| unroll(f, &mut duplicator, &mut copies, plan));
    duplicator.finish(f);
    !plans.is_empty()
}

fn plan_whole<'a>(f: &Function, nest: &Nest, id: LoopId, blocks: &'a [Block]) -> Option<Plan<'a>> {
    let (test, hint) = (nest.exit_test(f, id)?, Hint::of(f, blocks));
    let trips = trip_count(f, &test, hint.unrolling.map_or(MAX_TRIPS, |asked| asked.min(MAX_ASKED_SIZE)))?;
    // Copies of a call gain next to nothing.
    let calls = blocks.iter().flat_map(|&block| f.values(block)).any(|value| f[value].op == op::Call);
    let limit = match hint.unrolling {
        Some(_) => MAX_ASKED_SIZE,
        None if f.attributes.optimize_size || hint.is_forced => 0,
        None if calls => MAX_SIZE / 8,
        None => MAX_SIZE,
    };
    let size = size_of(f, blocks, limit.max(MAX_SIZE))?;
    let plan = Plan { blocks, latch: test.latch, back: test.back, copies: trips, is_whole: true };
    ((trips - 1) * size.saturating_sub(COUNTING_COST) <= limit).then_some(plan)
}

fn plan_part<'a>(f: &Function, nest: &Nest, id: LoopId, blocks: &'a [Block]) -> Option<Plan<'a>> {
    let copies = Hint::of(f, blocks).unrolling.filter(|&copies| copies > 1)?;
    let preds = Some(f.preds(blocks[0])).filter(|preds| preds.len() == 2)?;
    let back = preds[usize::from(nest.entries[id] == 0)];
    let plan = Plan { blocks, latch: back.block, back: back.index as usize, copies, is_whole: false };
    (size_of(f, blocks, MAX_ASKED_SIZE)?.max(1).saturating_mul(copies) <= MAX_ASKED_SIZE).then_some(plan)
}

fn size_of(f: &Function, blocks: &[Block], limit: u32) -> Option<u32> {
    blocks.iter().map(|&block| copy_cost(f, block, limit)).sum()
}

/// How often the latch is reached if no other exit is taken, unless that is above `most`.
fn trip_count(f: &Function, test: &ExitTest, most: u32) -> Option<u32> {
    let ty = Some(f[test.tested].ty).filter(|ty| ty.bits() <= 64)?;
    let (start, bound, step) = (&f[test.counter.start], &f[test.bound], f.constant(test.counter.step)?);
    let within_object = matches!(start.op, op::Addr | op::StackAddr) && test.cond.is_equality();
    if start.op != bound.op || start.reference != bound.reference || start.op != op::Const && !within_object {
        return None;
    }
    let lag = i64::from(test.tested == test.counter.phi);
    let tested = |trip: u32| start.aux.wrapping_add(step.wrapping_mul(i64::from(trip) - lag));
    (1..=most).find(|&trip| !test.cond.holds(ty, tested(trip), bound.aux))
}

/// The original blocks become the first iteration. The others are built from the last one back.
fn unroll(f: &mut Function, duplicator: &mut Duplicator, copies: &mut SecondaryMap<Block, Block>, plan: &Plan) {
    let (blocks, header) = (plan.blocks, plan.blocks[0]);
    let mut next_header = None;
    for _ in 1..plan.copies {
        blocks.iter().for_each(|&block| copies[block] = duplicator.copy_block(f, block));
        for &block in blocks {
            for succ in 0..f.succs(block).len() {
                let edge = f.succs(block)[succ];
                let to = if edge.block == header { header } else { copies[edge.block].some().unwrap_or(edge.block) };
                copy_edge(f, copies[block], edge, to);
            }
        }
        end_iteration(f, plan, copies[plan.latch], next_header.replace(copies[header]));
    }
    end_iteration(f, plan, plan.latch, next_header);
}

fn end_iteration(f: &mut Function, plan: &Plan, latch: Block, next_header: Option<Block>) {
    if let Some(next_header) = next_header {
        move_edge(f, latch, plan.back, next_header);
    }
    if plan.is_whole {
        f.keep_only_succ(latch, if next_header.is_some() { plan.back } else { 1 - plan.back });
    }
}
