//! Runs several iterations of a counted loop of one block at once, in a vector loop placed before it.
//!
//! The vector loop leaves at least one iteration to the original, which therefore still makes all the values that are
//! used after it. Where arrays might overlap, a test chooses between the two at run time.
//!
//! ```text
//! for (i = 0; i < n; i++)           if (n > 8 && far_apart(a, b))
//!     sum += a[i] = b[i] + 1;   =>      for (; i + 8 < n; i += 8) sums += a[i..i+8] = b[i..i+8] + 1;
//!                                   sum += total(sums), and the original goes on from i
//! ```

mod build;
mod plan;

use weir_ir::*;

use self::plan::Plan;
use super::Nest;
use crate::analysis::alias::Aliases;

pub fn vectorize_loops(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    if f.attributes.optimize_size || f.target.isa.vector_bits(f) == 0 {
        return Ok(());
    }
    let Some(nest) = Nest::new(f) else { return Ok(()) };
    let aliases = Aliases::new(facts);
    let plans: Vec<Plan> = nest.ids().filter_map(|id| Plan::new(f, &nest, id, &aliases)).collect();
    plans.iter().for_each(|plan| build::run(f, &nest, plan));
    if !plans.is_empty() {
        f.thread_memory();
    }
    Ok(())
}
