//! Register allocation, in two steps: a global plan that only advises, and a walk that is right whatever it says.
//!
//! 1. `bundles` merges the values that a phi or a tied operand links, where their live ranges do not overlap. A bundle
//!    wants one register and has one spill slot.
//! 2. `plan` cuts each bundle into one piece per loop, and gives registers to the pieces in order of their
//!    frequency-weighted uses. Pieces that cross calls compete for the callee-saved registers.
//! 3. `walk` visits the blocks in reverse postorder and tracks what each register holds. It meets each instruction's
//!    constraints, reloads a value when it is next used, and rematerializes leaves. A value that is planned for a
//!    caller-saved register thus leaves it only on the paths that call.
//! 4. `joins` chooses the registers where paths meet, and `moves` makes each incoming edge agree.
//! 5. `spills` stores a value either once where it is defined or wherever it loses its register, whichever is rarer.
//!
//! ```text
//! loop:  i = Phi 0 next             loop:  i = Phi 0 next         rcx
//!        If rare, slow, done               If rare, slow, done
//! slow:  Call f                     slow:  Transfer i             s0 <- rcx
//!                                          Call f
//!                                          Transfer i             rcx <- s0
//! done:  next = ADD i 1             done:  next = ADD i 1         rcx
//! ```

mod bundles;
mod check;
mod instruction;
mod joins;
mod moves;
mod occupancy;
mod offer;
mod plan;
mod registers;
mod spills;
mod walk;

pub use check::{check, holdings};
use weir_ir::{Error, Function, Result, Stage};

use super::{critical_edges, frame, layout, shrink_wrap};
use crate::analysis::{liveness::Liveness, loops::Loops};

/// Allocates a function whose values are numbered in sequence, and puts its blocks in their final order.
pub fn allocate(f: &Function, liveness: &Liveness) -> Result<Function> {
    if !critical_edges::are_split(f) {
        return Err(Error::new("register allocation needs a block on each edge into a join"));
    }
    let dominators = f.dominators();
    let mut loops = Loops::new(f, &dominators);
    let frameless = shrink_wrap::frameless_blocks(f);
    let frameless_region = loops.add_region(&frameless);
    let allocatable = f.target.all_regs() - f.target.isa.missing_registers(f) - frame::Usage::new(f).reserved(f);
    let bundles = tracing::trace_span!("bundles").in_scope(|| bundles::Bundles::new(f, liveness));
    let plan =
        tracing::trace_span!("plan").in_scope(|| plan::Plan::new(f, &bundles, &loops, frameless_region, allocatable));
    let mut allocated = tracing::trace_span!("walk").in_scope(|| walk::run(f, liveness, &dominators, &bundles, &plan));
    shrink_wrap::confirm(&mut allocated, &frameless);
    allocated.stage = Stage::Allocated;
    let _span = tracing::trace_span!("layout").entered();
    let order = layout::order(&allocated);
    Ok(allocated.into_reordered(&order))
}
