//! Puts the vector loops and their guards before the original, which goes on from where they end.

use weir_ir::{Binding, Block, Bound, Builder, Cond, Function, Type, Value, ValueData, op};

use super::{
    Plan,
    body::Exit,
    counting::Guard,
    stage::{self, Blocks, Size, State},
    stops,
    transfers::Transfers,
};
use crate::{legalize::Fold, opt::duplicate::Duplicator};

/// The original loop, and the blocks that were built for it so far.
pub struct Site<'a> {
    pub blocks: &'a [Block],
    /// The edge from the preheader, as a predecessor's index.
    pub entry: usize,
    /// One computes `count`, and the other the guards.
    pub counting: Block,
    pub guarding: Block,
    pub count: Value,
    /// The exit at the latch, if the vector loops may take it themselves.
    pub closing: Option<Exit>,
}

pub fn run(
    f: &mut Function,
    plan: &mut Plan,
    transfers: &Transfers,
    site: &Site,
    sizes: &[Size],
    duplicator: &mut Duplicator,
) {
    let preheader = f.preds(site.blocks[0])[site.entry].block;
    let (merge, first) = (f.split_edge(preheader, 0), f.add_block());
    f.redirect_edge(preheader, 0, site.counting);
    let (mut block, mut state, mut done) = (first, plan.first_state(f), f.make_const(f.target.word(), 0));
    for &size in sizes {
        let to = Builder::at_end(f, block).calc_const(op::And, site.count, -i64::from(size.iterations()));
        block = add_stage(f, plan, (transfers, site), (block, size, sizes.len() > 1), [done, to], &mut state);
        done = to;
    }
    let mut finals = Vec::new();
    for carried in plan.body.carried.clone() {
        let reached = state.get(&carried.phi).copied();
        finals.push((carried, reached.unwrap_or_else(|| plan.prelude.at(f, &plan.body, carried.phi, done, block))));
    }
    match site.closing {
        Some(exit) => close(f, plan, site, exit, (block, merge, done), &state, duplicator),
        None => Builder::at_end(f, block).jump(merge),
    }
    let refused = f.add_block();
    guard(f, plan, site, sizes[sizes.len() - 1], [first, refused]);
    Builder::at_end(f, refused).jump(merge);
    for (carried, value) in finals {
        let start = f.arg(carried.original, site.entry);
        f.args_mut(carried.original)[site.entry] = f.add_phi(merge, f[start].ty, &[value, start]);
    }
    // No variable that the loop assigns has one value while several iterations run.
    for binding in bindings(f, site.blocks) {
        f.bind_before(f.head(first), Binding { bound: Bound::Unknown, ..binding });
    }
}

/// Appends a vector loop to `block`, and returns the block that follows it.
fn add_stage(
    f: &mut Function,
    plan: &mut Plan,
    (transfers, site): (&Transfers, &Site),
    (block, size, may_be_skipped): (Block, Size, bool),
    range: [Value; 2],
    state: &mut State,
) -> Block {
    let [setup, round, end] = [(); 3].map(|()| f.add_block());
    let before = state.clone();
    // The edge from the setup must come before that of the loop, as the arguments of its phis do.
    f.add_edge(setup, round);
    let progress = stage::build(f, plan, transfers, (size, Blocks { setup, round, end }), range, state)
        .expect("a round was built to price it");
    stops::add(f, &plan.body, site.blocks, round, progress);
    Builder::at_end(f, setup).op(op::Jump, Type::VOID, &[]);
    let b = &mut Builder::at_end(f, block);
    if !may_be_skipped {
        b.jump(setup);
        return end;
    }
    let (after, has_work) = (b.f.add_block(), b.cmp(Cond::Ne, range[0], range[1]));
    b.branch(has_work, setup, after);
    Builder::at_end(f, end).jump(after);
    for phi in plan.body.carried.iter().map(|it| it.phi).filter(|phi| before.contains_key(phi)) {
        state.insert(phi, f.add_phi(after, f[phi].ty, &[before[&phi], state[&phi]]));
    }
    after
}

/// Ends the two blocks before the vector loops, which lead to `first` if all guards hold, and else to `refused`.
fn guard(f: &mut Function, plan: &mut Plan, site: &Site, smallest: Size, [first, refused]: [Block; 2]) {
    let b = &mut Builder::at_end(f, site.counting);
    let is_long = b.cmp_const(Cond::Geu, site.count, smallest.iterations().into());
    b.branch(is_long, site.guarding, refused);
    let b = &mut Builder::at_end(f, site.guarding);
    let mut guards = std::mem::take(&mut plan.prelude.guards);
    guards.extend(plan.prelude.limits.iter().map(|&limit| [limit, site.count]).map(Guard::Above));
    let units: Vec<_> = plan.body.unit_steps.iter().map(|&step| Guard::IsOne(step)).collect();
    for guard in units.into_iter().chain(guards) {
        let (holds, next) = (guard.test(b), b.f.add_block());
        b.terminate(ValueData::new(op::If, Type::VOID).with_aux(guard.hint() as i64), &[holds], &[next, refused]);
        b.switch_to(next);
    }
    b.jump(first);
}

/// Ends `block` by the latch's test of the last iteration that was done.
fn close(
    f: &mut Function,
    plan: &mut Plan,
    site: &Site,
    exit: Exit,
    (block, merge, done): (Block, Block, Value),
    state: &State,
    duplicator: &mut Duplicator,
) {
    let last = Builder::at_end(f, block).calc_const(op::Sub, done, 1);
    let originals: Vec<Value> = site.blocks.iter().flat_map(|&block| f.values(block)).collect();
    originals.iter().for_each(|&value| duplicator.record(f, value, value));
    for original in originals.into_iter().filter(|value| plan.escaping.contains(value)).collect::<Vec<_>>() {
        let copy = plan.body.copy_of(original);
        let value = match plan.phi_fed_by(copy).and_then(|phi| state.get(&phi)) {
            Some(&value) => value,
            None => plan.prelude.at(f, &plan.body, copy, last, block),
        };
        // Each assignment must be a value of its own, in this block.
        let ty = f[value].ty;
        let value = Builder::at_end(f, block).op(op::Copy, ty, &[value]);
        duplicator.record(f, original, value);
    }
    let sides = [0, 1].map(|side| plan.prelude.at(f, &plan.body, f.arg(exit.condition, side), last, block));
    let (left, cond) = (f.split_edge(exit.block, exit.succ), Cond::from_aux(f[exit.condition].aux));
    let b = &mut Builder::at_end(f, block);
    let leaves = b.cmp(if exit.succ == 0 { cond } else { cond.negated() }, sides[0], sides[1]);
    b.branch(leaves, left, merge);
    // The assignments that every iteration makes hold again when the loop is left.
    for &block in site.blocks {
        let is_sure = plan.body.paths.through(block) == plan.body.paths.all;
        for binding in bindings(f, &[block]).into_iter().filter(|binding| !binding.piece.variable.is_none()) {
            f.bind_before(
                f.terminator(left),
                if is_sure { binding } else { Binding { bound: Bound::Unknown, ..binding } },
            );
        }
    }
}

fn bindings(f: &Function, blocks: &[Block]) -> Vec<Binding> {
    blocks.iter().flat_map(|&block| f.values(block)).flat_map(|value| f.bindings_before(value)).collect()
}
