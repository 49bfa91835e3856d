//! Runs several iterations of a counted loop of one block at once, in a vector loop placed before it.
//!
//! The original runs the iterations that are left. If a value other than a counter or a reduction is used after the
//! loop, at least one is always left to make it. Where arrays might overlap, a test chooses between the two at run time.
//!
//! ```text
//! for (i = 0; i < n; i++)           if (n >= 8 && far_apart(a, b))
//!     sum += a[i] = b[i] + 1;   =>      for (; i + 8 <= n; i += 8) sums += a[i..i+8] = b[i..i+8] + 1;
//!                                   sum += total(sums), and the original goes on from i
//! ```

mod build;
mod plan;

use weir_ir::{Facts, Function, Result, SecondaryMap, Value};

use self::plan::Plan;
use super::Nest;
use crate::{analysis::alias::Aliases, opt::duplicate::Duplicator};

pub fn vectorize_loops(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    if f.attributes.optimize_size || f.target.isa.vector_bits(f) == 0 {
        return Ok(());
    }
    let Some(nest) = Nest::new(f) else { return Ok(()) };
    let aliases = Aliases::new(facts);
    let plans: Vec<Plan> = nest.ids().filter_map(|id| Plan::new(f, &nest, id, &aliases)).collect();
    if plans.is_empty() {
        return Ok(());
    }
    let is_used_elsewhere = used_in_other_blocks(f);
    let mut duplicator = Duplicator::default();
    for plan in &plans {
        let escapes = |value: Value| is_used_elsewhere[value] && f[value].ty.is_data();
        let may_finish = f.values(plan.test.latch).all(|value| !escapes(value) || plan.carries(value));
        build::run(f, &nest, plan, may_finish.then_some(&mut duplicator));
    }
    if !duplicator.finish(f) {
        f.thread_memory();
    }
    Ok(())
}

fn used_in_other_blocks(f: &Function) -> SecondaryMap<Value, bool> {
    let mut used = SecondaryMap::new();
    for user in f.placed_values() {
        f.args(user).iter().filter(|&&arg| f[arg].block() != f[user].block()).for_each(|&arg| used[arg] = true);
    }
    used
}
