//! Estimates how often each block runs, from hints, cold calls, loops and the kind of each test.
//!
//! Frequency flows forwards from the entry, divides at branches, and is multiplied at each loop header.

use weir_ir::{Block, CallTraits, Cond, ENTRY_FREQUENCY, EntityRef, Facts, Function, Hint, Result, op};

use crate::analysis::{dominators::Dominators, loops::Loops};

const LOOP_TRIPS: f32 = 12.0;
const COLD: f32 = 1.0 / 512.0;
/// A long chain of tests must not make ordinary code look cold.
const LEAST_WARM: f32 = 1.0 / 64.0;

pub fn run(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let dominators = f.dominators();
    let loops = Loops::new(f, &dominators);
    let cold = cold_blocks(f, &dominators);
    let trips = trip_counts(f, &loops);
    let mut flow = vec![0.0f32; f.block_count()];
    flow[0] = 1.0;
    let mut weights = Vec::new();
    for &block in dominators.reverse_postorder() {
        let mut frequency = flow[block.index()];
        // The exits of a loop add up to more than entered it, but a dominator in the same loop is a bound.
        if let Some(bound) = dominator_outside_inner_loops(block, &dominators, &loops) {
            frequency = frequency.min(flow[bound.index()]);
        }
        if loops.is_header(block) {
            frequency = (frequency * trips[loops.of(block)]).min(1e6);
        }
        flow[block.index()] = frequency;
        f.set_frequency(block, ((frequency * ENTRY_FREQUENCY as f32) as u32).max(1));

        edge_weights(f, block, &loops, &cold, &mut weights);
        let total: f32 = weights.iter().sum();
        for (succ, &weight) in f.succs(block).iter().zip(&weights) {
            if !dominators.dominates(succ.block, block) {
                let least = if weight > COLD && weights.len() == 2 { frequency.min(LEAST_WARM) } else { 0.0 };
                flow[succ.block.index()] += (frequency * weight / total).max(least);
            }
        }
    }
    Ok(())
}

/// A loop around a wide dispatch is an interpreter, which runs each of its handlers several times.
fn trip_counts(f: &Function, loops: &Loops) -> Vec<f32> {
    let mut trips = vec![LOOP_TRIPS; loops.all.len()];
    for block in f.blocks() {
        let trips = &mut trips[loops.of(block)];
        *trips = trips.max(2.0 * f.succs(block).len().min(256) as f32);
    }
    trips
}

fn dominator_outside_inner_loops(block: Block, dominators: &Dominators, loops: &Loops) -> Option<Block> {
    let mut dominator = dominators.parent(block)?;
    while !loops.contains(loops.of(dominator), block) {
        dominator = dominators.parent(loops.all[loops.of(dominator)].header)?;
    }
    Some(dominator)
}

/// The blocks from which every path leads to a cold call or never returns.
fn cold_blocks(f: &Function, dominators: &Dominators) -> Vec<bool> {
    let mut cold = vec![false; f.block_count()];
    let has_cold_calls = f.signatures.values().any(|signature| signature.traits.contains(CallTraits::COLD));
    for &block in dominators.reverse_postorder().iter().rev() {
        let is_cold_call = |value| f[value].op == op::Call && f.call_signature(value).traits.contains(CallTraits::COLD);
        cold[block.index()] = match f.succs(block) {
            _ if has_cold_calls && f.values(block).any(is_cold_call) => true,
            [] => matches!(f[f.terminator(block)].op, op::Unreachable | op::Trap),
            succs => succs.iter().all(|succ| cold[succ.block.index()]),
        };
    }
    cold
}

fn edge_weights(f: &Function, block: Block, loops: &Loops, cold: &[bool], weights: &mut Vec<f32>) {
    let leaves_loop = |succ: Block| !loops.contains(loops.of(block), succ);
    weights.clear();
    weights.extend(f.succs(block).iter().map(|succ| match succ.block {
        succ if cold[succ.index()] => COLD,
        succ if leaves_loop(succ) => 1.0 / (LOOP_TRIPS - 1.0),
        succ if f.succs(block).len() == 2 && enters_loop(f, succ, loops) => 3.0,
        _ => 1.0,
    }));
    let terminator = f.terminator(block);
    if f[terminator].op == op::Invoke {
        weights.copy_from_slice(&[1.0, COLD]);
    }
    if f[terminator].op != op::If {
        return;
    }
    match Hint::from_aux(f[terminator].aux) {
        Hint::Likely => weights.copy_from_slice(&[1.0, COLD]),
        Hint::Unlikely => weights.copy_from_slice(&[COLD, 1.0]),
        Hint::None if weights[0] == weights[1] => weights[0] *= odds(f, f.arg(terminator, 0)),
        Hint::None => {}
    }
}

/// Whether `block` does nothing but lead into a loop. The test before a loop usually lets it run.
fn enters_loop(f: &Function, block: Block, loops: &Loops) -> bool {
    matches!(f.succs(block), [succ] if loops.is_header(succ.block) && !loops.contains(loops.of(succ.block), block))
}

/// How much likelier `condition` is to hold than to fail: things are rarely equal, null or negative.
fn odds(f: &Function, condition: weir_ir::Value) -> f32 {
    const RARE: f32 = 0.6;
    if f[condition].op != op::Cmp {
        return 1.0;
    }
    let (left, right) = (f.arg(condition, 0), f.arg(condition, 1));
    let is_special = matches!(f.constant(right), Some(0 | -1)) && f[left].op != op::And;
    match Cond::from_aux(f[condition].aux) {
        Cond::Eq if is_special || f[left].ty.is_ptr() => RARE,
        Cond::Ne if is_special || f[left].ty.is_ptr() => 1.0 / RARE,
        Cond::Lt | Cond::Le if is_special => RARE,
        Cond::Gt | Cond::Ge if is_special => 1.0 / RARE,
        _ => 1.0,
    }
}
