//! Replaces a small loop that runs a few times, and a known number, by that many copies of its body.

use weir_ir::{Block, Facts, Function, Result, SecondaryMap, op};

use super::{ExitTest, Nest};
use crate::opt::{
    clean_cfg,
    duplicate::{Duplicator, copy_cost, copy_edge, move_edge},
    promote_locals, rules,
};

const MAX_TRIPS: u32 = 32;
/// The largest size of all copies together, not counting the counter and its test, which fold away.
const MAX_SIZE: u32 = 200;
const COUNTING_COST: u32 = 3;
/// Unrolling an inner loop may leave its parent small enough.
const MAX_ROUNDS: usize = 2;

pub fn unroll_loops(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    for _ in 0..if f.attributes.optimize_size { 0 } else { MAX_ROUNDS } {
        let Some(nest) = Nest::new(f) else { break };
        let blocks = nest.own_blocks();
        let plan = |id| {
            let test = nest.exit_test(f, id).filter(|_| nest.loops.all[id].nested == 0)?;
            let trips = trip_count(f, &test)?;
            let size = blocks.get(id).iter().map(|&block| copy_cost(f, block, MAX_SIZE)).sum::<Option<u32>>()?;
            // Copies of a call gain next to nothing.
            let calls = blocks.get(id).iter().flat_map(|&block| f.values(block)).any(|value| f[value].op == op::Call);
            let limit = if calls { MAX_SIZE / 8 } else { MAX_SIZE };
            ((trips - 1) * size.saturating_sub(COUNTING_COST) <= limit).then_some((blocks.get(id), test, trips))
        };
        let plans: Vec<_> = nest.ids().filter_map(plan).collect();
        if plans.is_empty() {
            break;
        }
        let mut duplicator = Duplicator::default();
        let mut copies = SecondaryMap::new();
        for (blocks, test, trips) in plans {
            unroll(f, &mut duplicator, &mut copies, blocks, &test, trips);
        }
        duplicator.finish(f);
        // Indices are constant now, which may free an array to live in registers.
        rules::rewrite(f, facts)?;
        promote_locals(f, facts)?;
        clean_cfg(f, facts)?;
    }
    Ok(())
}

/// How often the latch is reached if no other exit is taken.
fn trip_count(f: &Function, test: &ExitTest) -> Option<u32> {
    let ty = Some(f[test.tested].ty).filter(|ty| ty.bits() <= 64)?;
    let (start, bound, step) = (&f[test.counter.start], &f[test.bound], f.constant(test.counter.step)?);
    let within_object = matches!(start.op, op::Addr | op::StackAddr) && test.cond.is_equality();
    if start.op != bound.op || start.reference != bound.reference || start.op != op::Const && !within_object {
        return None;
    }
    let lag = i64::from(test.tested == test.counter.phi);
    let tested = |trip: u32| start.aux.wrapping_add(step.wrapping_mul(i64::from(trip) - lag));
    (1..=MAX_TRIPS).find(|&trip| !test.cond.holds(ty, tested(trip), bound.aux))
}

/// The original blocks become the first iteration. The others are built from the last one back.
fn unroll(
    f: &mut Function,
    duplicator: &mut Duplicator,
    copies: &mut SecondaryMap<Block, Block>,
    blocks: &[Block],
    test: &ExitTest,
    trips: u32,
) {
    let header = blocks[0];
    let mut next_header = None;
    for _ in 1..trips {
        blocks.iter().for_each(|&block| copies[block] = duplicator.copy_block(f, block));
        for &block in blocks {
            for succ in 0..f.succs(block).len() {
                let edge = f.succs(block)[succ];
                let to = if edge.block == header { header } else { copies[edge.block].some().unwrap_or(edge.block) };
                copy_edge(f, copies[block], edge, to);
            }
        }
        end_iteration(f, copies[test.latch], test.back, next_header.replace(copies[header]));
    }
    end_iteration(f, test.latch, test.back, next_header);
}

fn end_iteration(f: &mut Function, latch: Block, back: usize, next_header: Option<Block>) {
    if let Some(next_header) = next_header {
        move_edge(f, latch, back, next_header);
    }
    f.keep_only_succ(latch, if next_header.is_some() { back } else { 1 - back });
}
