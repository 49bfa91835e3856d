//! Chooses the lanes and the copies of the vector loops, by building a round for each number of lanes and pricing it.

use rustc_hash::FxHashSet;
use weir_ir::{Block, Function, Type, Value, op};

use super::{
    Plan, Refusal,
    dependences::Dependences,
    stage::{self, Blocks, Size},
    transfers::{Shape, Transfers},
};
use crate::legalize::{chosen_bits, instruction_cost};

/// A round must cost at most this share of its iterations in the scalar loop, to pay for the guards and the remainder.
const MAX_COST_PERCENT: u32 = 80;
/// What a branch on data costs a scalar loop, besides its instruction.
const BRANCH_PENALTY: u32 = 1;
/// How many registers one vector may take before others must be spilled.
const MAX_PARTS: u32 = 4;
/// The body is copied until counting is a small part of a round's cost.
const ROUND_COST: u32 = 48;
/// A CPU with wider registers also does more at once: it gets a copy for each so many bits.
const BITS_PER_COPY: u32 = 64;
/// A round of this many iterations leaves enough for a second, narrower loop.
const MIN_ITERATIONS_FOR_EPILOGUE: u32 = 16;

/// The vector loops, from the widest on. `most` bounds the iterations.
pub fn sizes(
    f: &mut Function,
    plan: &mut Plan,
    transfers: &Transfers,
    dependences: &Dependences,
    most: u64,
) -> Result<Vec<Size>, Refusal> {
    let types = transfers.all.iter().map(|it| it.ty).chain(plan.reductions.iter().map(|it| f[it.term].ty));
    let widest = chosen_bits(f) / types.map(Type::bits).min().ok_or("it computes nothing that vectors could hold")?;
    // Lanes that are accessed one by one each need a register until they are joined.
    let scattered = transfers.all.iter().filter(|it| it.shape == Shape::Scattered);
    let widest = scattered.map(|it| chosen_bits(f) / it.ty.bits()).fold(widest, u32::min);
    let mut candidates: Vec<u32> = (1..=widest.ilog2()).rev().map(|log| 1 << log).collect();
    if let Some(asked) = plan.hint.lanes.filter(|&it| dependences.allow(it)) {
        candidates = vec![asked];
    }
    candidates.retain(|&lanes| dependences.allow(lanes));
    let mut best = Err(if candidates.is_empty() {
        "an iteration needs what one shortly before it stores"
    } else {
        "it has too few iterations"
    });
    for &lanes in candidates.iter().filter(|&&lanes| u64::from(lanes) <= most).take(3) {
        let price = price(f, plan, transfers, lanes);
        best = match (best, price) {
            (Ok((wider, cost)), Ok(price)) if cost * lanes <= price * wider => Ok((wider, cost)),
            (Ok(best), Err(_)) => Ok(best),
            _ => price.map(|price| (lanes, price)),
        };
    }
    let (lanes, cost) = best?;
    let tests = dependences.test_count() as u64;
    if !plan.hint.is_forced && 100 * cost > MAX_COST_PERCENT * plan.scalar_cost * lanes {
        return Err("vectors would not be faster");
    } else if !plan.hint.is_forced && most.saturating_mul(plan.scalar_cost.into()) < u64::from(ROUND_COST) * tests {
        return Err("it has too few iterations to pay for testing whether its arrays overlap");
    }
    let is_small = f.attributes.optimize_size;
    let by_cost =
        if is_small { 1 } else { 1 << (ROUND_COST / cost.max(1)).clamp(1, chosen_bits(f) / BITS_PER_COPY).ilog2() };
    let copies = u64::from(plan.hint.copies.unwrap_or(by_cost)).min(most / u64::from(lanes));
    let mut main = Size { lanes, copies: 1 << copies.ilog2(), repeats: true };
    // With twice the lanes in the place of a copy, neighbouring accesses come together.
    let may_pair = f.target.isa.accesses_vector_pairs() && main.copies > 1 && plan.hint.lanes.is_none();
    if may_pair && dependences.allow(2 * lanes) && price(f, plan, transfers, 2 * lanes).is_ok_and(|it| it <= 2 * cost) {
        main = Size { lanes: 2 * lanes, copies: main.copies / 2, ..main };
    }
    let iterations = main.iterations();
    let mut sizes = vec![Size { repeats: most >= 2 * u64::from(iterations), ..main }];
    let is_exact = most.is_multiple_of(iterations.into());
    if iterations >= MIN_ITERATIONS_FOR_EPILOGUE && !is_exact && !is_small {
        // About the root of the iterations, so that this loop and the scalar one share what is left.
        let lanes = lanes.min(1 << iterations.ilog2().div_ceil(2));
        let pays = price(f, plan, transfers, lanes).is_ok_and(|cost| cost < plan.scalar_cost * lanes);
        sizes.extend(pays.then_some(Size { lanes, copies: 1, repeats: true }));
    }
    Ok(sizes)
}

/// What a round of one copy costs.
fn price(f: &mut Function, plan: &mut Plan, transfers: &Transfers, lanes: u32) -> Result<u32, Refusal> {
    let [setup, round, end] = [(); 3].map(|()| f.add_block());
    let (size, start) = (Size { lanes, copies: 1, repeats: true }, f.make_const(f.target.word(), 0));
    let mut state = plan.first_state(f);
    let built = stage::build(f, plan, transfers, (size, Blocks { setup, round, end }), [start; 2], &mut state);
    let computed = f.values(round).filter(|&value| f[value].op.is_lanewise());
    let parts = computed.map(|value| f[value].ty.bits() / chosen_bits(f)).max().unwrap_or(0);
    let mut used: FxHashSet<Value> = f.values(end).chain(f.phis(round)).flat_map(|it| f.args(it)).copied().collect();
    let is_needed = |&value: &Value| {
        let is_needed = !f[value].ty.is_data() || used.contains(&value);
        used.extend(f.args(value).iter().filter(|_| is_needed));
        is_needed
    };
    let cost = f.values_rev(round).filter(is_needed).map(|value| instruction_cost(f, value)).sum::<u32>();
    [setup, round, end].into_iter().for_each(|block| f.remove_block(block));
    built.map(|_| if parts > MAX_PARTS { cost + cost / 2 } else { cost })
}

/// What an iteration of the loop costs as it is. A block that only some iterations run counts half.
pub fn scalar_cost(f: &Function, plan: &Plan, blocks: &[Block]) -> u32 {
    let paths = &plan.body.paths;
    let cost_twice = |&block: &Block| {
        let forks = f[f.terminator(block)].op == op::If && (0..2).all(|succ| paths.leaving(block, succ) != 0);
        let cost =
            f.values(block).map(|value| instruction_cost(f, value)).sum::<u32>() + BRANCH_PENALTY * u32::from(forks);
        if paths.through(block) == paths.all { 2 * cost } else { cost }
    };
    // A comparison and its branch are one step for the CPU.
    (blocks.iter().map(cost_twice).sum::<u32>() / 2).saturating_sub(1)
}
