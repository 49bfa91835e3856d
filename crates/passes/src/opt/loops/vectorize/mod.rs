//! Runs several iterations of an innermost loop at once, in vector loops that are placed before it.
//!
//! ```text
//! for (i = 0; i < n; i++)           if (n >= 4 && far_apart(a, b)) {
//!     sum += a[i] = b[i] + 1;   =>      for (; i + 16 <= n; i += 16) four times: sums += a[i..i+4] = b[i..i+4] + 1;
//!                                       for (; i + 4 <= n; i += 4) once;
//!                                       sum += total(sums);
//!                                   }
//!                                   the original goes on from i
//! ```
//!
//! The vector loops run only iterations that are known to complete. So the original may have several exits, such as
//! bounds checks, and is the one that takes them. Any of these steps may refuse the loop:
//!
//! 1. `body` copies an iteration without its branches, and finds the values that grow evenly.
//! 2. `counting` finds how many iterations pass all exits.
//! 3. Each phi is a counter, one of `reductions`, or a recurrence: what another value was an iteration ago.
//! 4. `transfers` groups the accesses, and `dependences` sees that none overtakes another.
//! 5. `sizing` has `stage` build a round for several numbers of lanes, and takes the cheapest if that pays.

mod body;
mod build;
mod counting;
mod dependences;
mod forms;
mod idioms;
mod lanes;
mod memory;
mod paths;
mod reductions;
mod sizing;
mod stage;
mod stops;
mod transfers;

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use weir_ir::{Block, Facts, Function, Note, Result, Value, op};

use self::{
    body::{Body, Carried, Exit},
    build::Site,
    counting::Prelude,
    dependences::Dependences,
    forms::Forms,
    paths::Paths,
    reductions::{Reduction, dependents},
    stage::State,
    transfers::{Shape, Transfers},
};
use super::{LoopId, Nest, ROOT, hints::Hint};
use crate::{
    analysis::alias::Aliases,
    legalize::chosen_bits,
    opt::{clean_cfg, duplicate::Duplicator, lanewise::is_lane},
};

/// Why a loop stays as it is.
type Refusal = &'static str;

const DEPENDENT_VALUE: Refusal = "an iteration needs a value that the one before it computes";

/// What is known of a loop, and what has been built before it.
pub struct Plan {
    body: Body,
    prelude: Prelude,
    forms: Forms,
    reductions: Vec<Reduction>,
    recurrences: Vec<Carried>,
    /// All arrays are walked from their ends, so the first lane is the last iteration.
    is_backwards: bool,
    /// The values of the original that are used after it.
    escaping: Vec<Value>,
    scalar_cost: u32,
    hint: Hint,
}

pub fn vectorize_loops(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let Some(nest) = Nest::new(f) else { return Ok(()) };
    let (duplicator, escaping) = Default::default();
    let mut vectorizer = Vectorizer { nest: &nest, facts, aliases: Aliases::new(facts), duplicator, escaping };
    let (blocks, mut has_changed) = (nest.own_blocks(), false);
    for id in nest.ids() {
        let (pos, outcome) = (nest.position(f, id), vectorizer.vectorize(f, id, blocks.get(id)));
        has_changed |= outcome.is_ok();
        facts.note(
            pos,
            outcome.map_or_else(|reason| Note::NotVectorized { reason }, |lanes| Note::Vectorized { lanes }),
        );
    }
    if !has_changed {
        return Ok(());
    } else if !vectorizer.duplicator.finish(f) {
        f.thread_memory();
    }
    f.forward_copies();
    clean_cfg(f, facts)
}

/// Whether a loop was measured to end after about two iterations or fewer.
fn is_short(f: &Function, blocks: &[Block]) -> bool {
    f.preds(blocks[0]).iter().filter(|pred| blocks.contains(&pred.block)).any(|latch| {
        let odds = crate::analysis::frequency::odds_of_edge(f, *latch);
        f.attributes.heat != weir_ir::Heat::Unknown && odds.is_some_and(|odds| odds <= 1.0)
    })
}

struct Vectorizer<'a> {
    nest: &'a Nest,
    facts: &'a dyn Facts,
    aliases: Aliases<'a>,
    duplicator: Duplicator,
    /// The values that are used outside their innermost loop.
    escaping: OnceCell<FxHashSet<Value>>,
}

impl Vectorizer<'_> {
    /// Returns the lanes of the main vector loop.
    fn vectorize(&mut self, f: &mut Function, id: LoopId, blocks: &[Block]) -> Result<u32, Refusal> {
        let (nest, hint) = (self.nest, Hint::of(f, blocks));
        match hint.lanes {
            Some(1) => return Err("a pragma forbids it"),
            _ if nest.loops.all[id].nested > 0 => return Err("it holds another loop"),
            _ if chosen_bits(f) == 0 => return Err("the target has no vectors"),
            _ if !hint.is_forced && self.facts.options().keeps_loops_scalar => return Err("a flag forbids it"),
            _ if !hint.is_forced && f.attributes.optimize_size => return Err("its function is optimized for size"),
            _ if !hint.is_forced && is_short(f, blocks) => return Err("the profile says that it repeats too seldom"),
            _ if f.preds(blocks[0]).len() != 2 => return Err("it repeats from several places"),
            _ => body::check_ops(f, blocks)?,
        }
        let paths = Paths::new(f, blocks).ok_or("it has too many branches")?;
        let all_escaping = self.escaping.get_or_init(|| escaping_values(f, nest));
        let escaping =
            blocks.iter().flat_map(|&block| f.values(block)).filter(|it| all_escaping.contains(it)).collect();
        let (body, own_blocks) = (Body::new(f, nest, id, blocks, paths), [f.add_block(), f.add_block()]);
        let (prelude, forms, (reductions, recurrences)) =
            (Prelude::new(own_blocks[0]), Forms::new(body.block), Default::default());
        let mut plan =
            Plan { body, prelude, forms, reductions, recurrences, is_backwards: false, escaping, scalar_cost: 0, hint };
        let outcome = self.carry_out(f, &mut plan, blocks, nest.entries[id], own_blocks);
        f.remove_block(plan.body.block);
        outcome.inspect_err(|_| own_blocks.into_iter().for_each(|block| f.remove_block(block)))
    }

    fn carry_out(
        &mut self,
        f: &mut Function,
        plan: &mut Plan,
        blocks: &[Block],
        entry: usize,
        [counting, guarding]: [Block; 2],
    ) -> Result<u32, Refusal> {
        plan.classify_phis(f)?;
        let closing = plan.closing_exit(f, f.preds(blocks[0])[usize::from(entry == 0)].block);
        let count = plan.prelude.count(f, &plan.body, closing.map(|exit| exit.block))?;
        plan.prelude.block = guarding;
        let transfers = Transfers::new(f, &mut plan.body, &self.aliases)?;
        let dependences = Dependences::new(f, &plan.body, &transfers, &self.aliases)?;
        plan.is_backwards = plan.recurrences.is_empty()
            && transfers.all.iter().all(|it| match it.shape {
                Shape::Streams(_) => transfers.arrays[it.array].stride < Some(0),
                shape => shape == Shape::Fixed,
            });
        plan.scalar_cost = sizing::scalar_cost(f, plan, blocks);
        let sizes = sizing::sizes(f, plan, &transfers, &dependences, count.most)?;
        dependences.guard(f, &plan.body, &transfers, &mut plan.prelude, sizes[0].lanes, count.value);
        let site = Site { blocks, entry, counting, guarding, count: count.value, closing };
        build::run(f, plan, &transfers, &site, &sizes, &mut self.duplicator);
        Ok(sizes[0].lanes)
    }
}

impl Plan {
    fn classify_phis(&mut self, f: &mut Function) -> Result<(), Refusal> {
        for &carried in &self.body.carried {
            if self.body.stride(f, carried.phi).is_some() {
                continue;
            }
            let dependents = dependents(f, &self.body, carried.phi);
            if dependents.contains(&carried.next) {
                self.reductions.push(Reduction::new(f, &self.body, carried, &dependents).ok_or(DEPENDENT_VALUE)?);
            } else if is_lane(f[carried.phi].ty) && !f[carried.phi].ty.is_ptr() {
                self.recurrences.push(carried);
            } else {
                return Err(DEPENDENT_VALUE);
            }
        }
        Ok(())
    }

    /// The exit at `latch`, if the vector loops know its outcome and all that is used after it.
    /// Otherwise the original runs at least the last iteration.
    fn closing_exit(&self, f: &Function, latch: Block) -> Option<Exit> {
        let is_known = |value: Value| self.body.stride(f, value).is_some();
        let exit = *self.body.exits.last().filter(|exit| exit.block == latch && f[exit.condition].op == op::Cmp)?;
        let mut escaping = self.escaping.iter().map(|&original| self.body.copy_of(original));
        let knows_results = escaping.all(|value| is_known(value) || self.phi_fed_by(value).is_some());
        (knows_results && f.args(exit.condition).iter().all(|&side| is_known(side))).then_some(exit)
    }

    /// The reduction or the recurrence whose next value is `next`.
    fn phi_fed_by(&self, next: Value) -> Option<Value> {
        self.stateful().find(|carried| carried.next == next).map(|carried| carried.phi)
    }

    fn stateful(&self) -> impl Iterator<Item = Carried> {
        self.reductions.iter().map(|reduction| reduction.carried).chain(self.recurrences.iter().copied())
    }

    fn first_state(&self, f: &Function) -> State {
        self.stateful().map(|carried| (carried.phi, f.arg(carried.phi, 0))).collect()
    }
}

fn escaping_values(f: &Function, nest: &Nest) -> FxHashSet<Value> {
    let mut escaping = FxHashSet::default();
    for user in f.placed_values() {
        let own = nest.loops.of(f[user].block());
        let is_left =
            |arg: &&Value| f[**arg].block().some().is_some_and(|it| ![ROOT, own].contains(&nest.loops.of(it)));
        escaping.extend(f.args(user).iter().filter(|arg| f[**arg].ty.is_data()).filter(is_left));
    }
    escaping
}
