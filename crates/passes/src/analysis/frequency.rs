//! Estimates how often each block runs, from a profile, hints, cold calls, loops and the kind of each test.
//!
//! Frequency flows forwards from the entry, divides at branches, and is multiplied at each loop header.

use weir_ir::{Block, CallTraits, Cond, Edge, EntityRef, Function, Heat, Hint, op};

use crate::analysis::{dominators::Dominators, loops::Loops};

const LOOP_TRIPS: f32 = 12.0;
const COLD: f32 = 1.0 / 512.0;
/// A long chain of tests must not make ordinary code look cold.
const LEAST_WARM: f32 = 1.0 / 64.0;

const MAX_MEASURED_TRIPS: f32 = 512.0;
/// Each level of nesting takes a walk, so deeper loops are guessed at.
const MAX_MEASURED_DEPTH: u32 = 8;

/// For each block, how often it runs for one call.
pub fn estimate(f: &Function) -> Vec<f32> {
    let dominators = f.dominators();
    let loops = Loops::new(f, &dominators);
    let cold = cold_blocks(f, &dominators);
    let (mut trips, is_measured) = (trip_counts(f, &loops), f.attributes.heat != Heat::Unknown);
    if is_measured {
        measure_trips(f, &loops, &cold, &mut trips);
    }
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

        edge_weights(f, block, &loops, &cold, &mut weights);
        let total: f32 = weights.iter().sum();
        for (succ, &weight) in f.succs(block).iter().zip(&weights) {
            if !dominators.dominates(succ.block, block) {
                let least =
                    if weight > COLD && weights.len() == 2 && !is_measured { frequency.min(LEAST_WARM) } else { 0.0 };
                flow[succ.block.index()] += (frequency * weight / total).max(least);
            }
        }
    }
    flow
}

/// A loop repeats until the share of its flow that does not return to its header adds up to one.
fn measure_trips(f: &Function, loops: &Loops, cold: &[bool], trips: &mut [f32]) {
    let (dominators, mut weights) = (f.dominators(), Vec::new());
    let deepest = loops.all.iter().map(|it| it.depth).max().unwrap_or(0);
    for depth in (1..=deepest.min(MAX_MEASURED_DEPTH)).rev() {
        let (mut flow, mut returning) = (vec![0.0f32; f.block_count()], vec![0.0f32; trips.len()]);
        for &block in dominators.reverse_postorder().iter().filter(|&&block| loops.depth(block) >= depth) {
            let frequency = match loops.is_header(block) {
                true if loops.depth(block) == depth => 1.0,
                true => flow[block.index()] * trips[loops.of(block)],
                false => flow[block.index()],
            };
            edge_weights(f, block, loops, cold, &mut weights);
            let total: f32 = weights.iter().sum();
            for (succ, weight) in f.succs(block).iter().zip(&weights) {
                let is_back = loops.is_header(succ.block) && dominators.dominates(succ.block, block);
                *if is_back { &mut returning[loops.of(succ.block)] } else { &mut flow[succ.block.index()] } +=
                    frequency * weight / total;
            }
        }
        for id in (0..trips.len()).filter(|&id| loops.all[id].depth == depth) {
            trips[id] = (1.0 - returning[id]).max(MAX_MEASURED_TRIPS.recip()).recip();
        }
    }
}

/// How much likelier an `If` is to take its successor `edge` than the other, if it says.
pub fn odds_of_edge(f: &Function, edge: Edge) -> Option<f32> {
    let branch = &f[f.terminator(edge.block)];
    let odds = (branch.op == op::If).then(|| Hint::from_aux(branch.aux).odds())??;
    Some(if edge.index == 0 { odds } else { odds.recip() })
}

/// Successor 0 of a `Switch` is for the operands that it does not list.
fn weigh_cases(f: &Function, switch: weir_ir::Value, known: &[(u32, u32)], weights: &mut [f32]) {
    let by_case: rustc_hash::FxHashMap<u32, u32> = known[1..].iter().copied().collect();
    for (index, weight) in weights.iter_mut().enumerate() {
        let count = match (f[switch].op, index) {
            (op::JumpTable, _) => by_case.get(&(index as u32)),
            (_, 0) => Some(&known[0].1),
            _ => by_case.get(&(f[f.arg(switch, index)].aux as u32)),
        };
        *weight = count.map_or(0.0, |&count| count as f32).max(COLD);
    }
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
    if let (op::Switch | op::JumpTable, Some(known)) = (f[terminator].op, f.case_weights(terminator)) {
        weigh_cases(f, terminator, known, weights);
    }
    if f[terminator].op != op::If {
        return;
    }
    match Hint::from_aux(f[terminator].aux).odds() {
        Some(odds) => weights.copy_from_slice(&[odds.min(1.0), odds.recip().min(1.0)]),
        None if weights[0] == weights[1] => weights[0] *= odds(f, f.arg(terminator, 0)),
        None => {}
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
