//! Moves a loop's exit test from its top to its bottom, and guards the loop with a copy of that test.
//!
//! An iteration then takes one branch instead of two, and the preheader runs only if the body does.

use weir_ir::{Block, Builder, Cond, Edge, Facts, Flags, Function, Result, Type, Value, op};

use super::{LoopId, Nest};
use crate::opt::{
    clean_cfg,
    duplicate::{Duplicator, copy_cost, copy_succs, move_edge},
};

const MAX_HEADER: u32 = 16;

pub fn rotate_loops(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let Some(nest) = Nest::new(f) else { return Ok(()) };
    nest.ids().for_each(|id| mark_bounded_counter(f, &nest, id));
    let limit = if f.attributes.optimize_size { 2 } else { MAX_HEADER };
    let plan = |id| {
        let header = nest.header(id);
        let tests_at_bottom = |pred: &Edge| nest.staying_succ(f, id, pred.block).is_some();
        let mut latches = f.preds(header).iter().filter(|pred| nest.loops.contains(id, pred.block));
        let stay = nest.staying_succ(f, id, header).filter(|_| !latches.all(tests_at_bottom))?;
        copy_cost(f, header, limit).map(|_| (nest.preheader(f, id), header, stay))
    };
    let plans: Vec<_> = nest.ids().filter_map(plan).collect();
    let mut duplicator = Duplicator::default();
    for (preheader, header, stay) in plans {
        // The new header must not be that of another loop.
        if f.preds(f.succs(header)[stay].block).len() > 1 {
            f.split_edge(header, stay);
        }
        let guard = duplicator.copy_block(f, header);
        copy_succs(f, header, guard);
        move_edge(f, preheader, 0, guard);
    }
    if duplicator.finish(f) {
        clean_cfg(f, facts)?;
        f.block_ids().for_each(|block| drop_trailing_pointers(f, block));
        f.forward_copies();
    }
    Ok(())
}

/// Rotating `while (++p != end)` leaves a phi for `p` and one for the old `p`, through which the body finds its element.
fn drop_trailing_pointers(f: &mut Function, header: Block) {
    let step_from = |f: &Function, sum: Value, base: Value| {
        (f[sum].op == op::PtrAdd && f.arg(sum, 0) == base).then(|| f.constant(f.arg(sum, 1))).flatten()
    };
    let is_pointer = |&phi: &Value| f[phi].ty.is_ptr() && !f[phi].ty.is_ref();
    for old in f.phis(header).filter(is_pointer).collect::<Vec<_>>() {
        let &[first, second] = f.args(old) else { return };
        let leads = |&phi: &Value| phi != old && f[phi].op == op::Phi && f[phi].block() == header;
        let Some(new) = [first, second].into_iter().find(leads) else { continue };
        let Some(step) = step_from(f, f.arg(new, 0), first) else { continue };
        if step_from(f, f.arg(new, 1), second) != Some(step) {
            continue;
        }
        for access in f.values(header).collect::<Vec<_>>() {
            if matches!(f[access].op, op::Load | op::Store) && f.arg(access, 0) == old {
                (f.args_mut(access)[0], f[access].aux) = (new, f[access].aux.wrapping_sub(step));
            }
        }
        let point = f.after_phis(header);
        let behind = Builder::before(f, point).offset(new, step.wrapping_neg());
        f.replace(old, behind);
    }
}

/// A counter that the top of its loop keeps below a bound cannot wrap by growing by one. Rotation hides that test.
fn mark_bounded_counter(f: &mut Function, nest: &Nest, id: LoopId) {
    let header = nest.header(id);
    let Some((cond, a, b)) = nest.stay_condition(f, id, header) else { return };
    for (cond, tested) in [(cond, a), (cond.swapped(), b)] {
        if let Some((_, counter)) = nest.counter(f, tested)
            && (counter.phi, f[counter.phi].block(), f[counter.next].op) == (tested, header, op::Add)
            && f.constant(counter.step) == Some(1)
            && f[tested].ty != Type::BOOL
            && f[counter.next].block() != header
        {
            f[counter.next].flags |= match cond {
                Cond::Lt => Flags::NSW,
                Cond::Ltu => Flags::NUW,
                _ => Flags::empty(),
            };
        }
    }
}
