//! The analyses behind register allocation against naive solvers, and the allocation checker against broken allocations.

use std::collections::BTreeSet;

use weir_ir::{Block, EntityRef, Function, Loc, Reg, Value, op};
use weir_passes::{
    analysis::{
        dominators::Dominators,
        liveness::{Liveness, is_tracked},
        loops::Loops,
        reachability::explore,
    },
    codegen::regalloc::{allocate, check},
};
use weir_tests::{generate::RandomProgram, stages::*};

use crate::random::seeds;

/// Random functions, ready for allocation.
fn scheduled_functions(count: u64) -> impl Iterator<Item = Function> {
    seeds(count).flat_map(|seed| {
        let module = parse("random.ssa", &RandomProgram::new(seed).text).unwrap();
        let last = run_passes(&module, &pipeline(seed % 4 != 0), seed % 4 != 0).unwrap().pop().unwrap();
        last.into_values().map(|f| f.compacted())
    })
}

#[test]
fn liveness_agrees_with_a_naive_solver() {
    for f in scheduled_functions(12) {
        let liveness = Liveness::new(&f);
        for (block, expected) in f.block_ids().zip(naive_live_in(&f)) {
            assert_eq!(liveness.live_in(block), Vec::from_iter(expected), "{block} of\n{f}");
        }
    }
}

fn naive_live_in(f: &Function) -> Vec<BTreeSet<Value>> {
    let mut live_in = vec![BTreeSet::new(); f.block_count()];
    loop {
        let before = live_in.clone();
        for block in f.block_ids().rev() {
            let mut live = BTreeSet::new();
            for succ in f.succs(block) {
                live.extend(&live_in[succ.block.index()]);
                live.extend(f.phis(succ.block).map(|phi| f.arg(phi, succ.index as usize)));
            }
            for value in f.values_rev(block) {
                live.remove(&value);
                live.extend(f.args(value).iter().filter(|_| f[value].op != op::Phi));
            }
            live.retain(|&value| is_tracked(f, value));
            live_in[block.index()] = live;
        }
        if live_in == before {
            return live_in;
        }
    }
}

/// The blocks that `from` reaches without entering `avoided`.
fn naive_reach(f: &Function, from: Block, avoided: Block) -> BTreeSet<Block> {
    let (mut reached, mut work) = (BTreeSet::new(), vec![from]);
    while let Some(block) = work.pop() {
        if block != avoided && reached.insert(block) {
            work.extend(f.succs(block).iter().map(|succ| succ.block));
        }
    }
    reached
}

#[test]
fn dominators_loops_and_reachability_agree_with_their_definitions() {
    for f in scheduled_functions(6) {
        let dominators = Dominators::new(&f);
        let loops = Loops::new(&f, &dominators);
        let successors = |from| f.succs(Block::from_u32(from)).iter().map(|to| to.block.as_u32());
        for block in f.block_ids() {
            let bypassing = naive_reach(&f, Block::ENTRY, block);
            assert!(f.block_ids().all(|other| dominators.dominates(block, other) != bypassing.contains(&other)), "{f}");

            let found = explore(f.block_count(), [block.as_u32()], successors);
            let expected = naive_reach(&f, block, Block::NONE);
            assert!(f.block_ids().all(|other| found.contains(&other.as_u32()) == expected.contains(&other)), "{f}");

            let latches: Vec<Block> =
                f.preds(block).iter().map(|pred| pred.block).filter(|pred| !bypassing.contains(pred)).collect();
            assert_eq!(loops.is_header(block), !latches.is_empty(), "{block} of\n{f}");
            for other in f.block_ids().filter(|&other| other != block && !latches.is_empty()) {
                let is_inside = latches.iter().any(|latch| naive_reach(&f, other, block).contains(latch));
                assert_eq!(loops.contains(loops.of(block), other), is_inside, "{other} in {block} of\n{f}");
            }
        }
    }
}

#[test]
fn the_checker_rejects_an_operand_read_from_a_register_that_holds_something_else() {
    let (mut tried, mut rng) = (0, fastrand::Rng::with_seed(1));
    for f in scheduled_functions(8) {
        let allocated = allocate(&f, &Liveness::new(&f)).unwrap();
        check(&allocated).unwrap();
        // Directly after a definition, its register certainly holds no other value.
        let sites = allocated.placed_values().filter_map(|value| {
            let previous = allocated.prev(value).filter(|&previous| allocated[previous].ty.is_data())?;
            let wrong = allocated.locations.result(previous).reg().filter(|_| allocated[value].op != op::Phi)?;
            let is_other = |&index: &usize| {
                allocated.arg(value, index) != previous && allocated.locations.arg(value, index).reg().is_some()
            };
            Some((value, (0..allocated.args(value).len()).find(is_other)?, wrong))
        });
        for (value, index, wrong) in rng.choose_multiple(sites, 10) {
            assert!(check(&with_operand_in(&allocated, value, index, wrong)).is_err(), "{value} of\n{allocated}");
            tried += 1;
        }
    }
    assert!(tried > 50);
}

fn with_operand_in(f: &Function, value: Value, index: usize, reg: Reg) -> Function {
    let mut locs: Vec<Loc> = (0..f.args(value).len()).map(|index| f.locations.arg(value, index)).collect();
    locs[index] = Loc::Reg(reg);
    let mut changed = f.clone();
    changed.locations.set(value, f.locations.result(value), &locs);
    changed
}

#[test]
fn the_checker_rejects_a_missing_reload() {
    let mut tried = 0;
    for f in scheduled_functions(8) {
        let allocated = allocate(&f, &Liveness::new(&f)).unwrap();
        let is_needed_reload = |&value: &Value| {
            let is_reload =
                allocated[value].op == op::Transfer && matches!(allocated.locations.arg(value, 0), Loc::Slot(_));
            let follows_call = allocated.prev(value).is_some_and(|previous| allocated[previous].op == op::Call);
            let loaded = allocated.locations.result(value).reg();
            let is_read = allocated.next(value).is_some_and(|next| {
                allocated.args(next).first() == allocated.args(value).first()
                    && allocated.locations.arg(next, 0).reg() == loaded
            });
            is_reload && follows_call && is_read && loaded.is_some_and(|reg| f.target.caller_saved().contains(reg))
        };
        for reload in allocated.placed_values().filter(is_needed_reload).take(10) {
            let mut broken = allocated.clone();
            broken.remove(reload);
            assert!(check(&broken).is_err(), "{reload} of\n{allocated}");
            tried += 1;
        }
    }
    assert!(tried > 0);
}
