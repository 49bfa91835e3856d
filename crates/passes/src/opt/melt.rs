//! What a function that works through layers of small ones needs beyond inlining, before its own callers copy it.
//!
//! Its callees wrap their results, as in an `Option`, and it unwraps them at once. Once locals are values, that is a
//! phi of constants and a branch on it. Each round folds what the last one showed and threads those branches.

use weir_ir::{EntityRef, Facts, Function, Result, op};

use super::{clean_cfg, promote_locals, rules, threading};

const MAX_ROUNDS: usize = 6;
/// A function with more blocks than this for each inlined call is mostly its own code. Its constant branches can wait for
/// the later threading, which saves a round of rules.
const BLOCKS_PER_INLINED_CALL: usize = 4;

pub fn melt_layers(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let mut changed = false;
    let rounds = if is_layered(f) { MAX_ROUNDS } else { 0 };
    for _ in 0..rounds {
        if !threading::thread_constants(f) {
            break;
        }
        changed = true;
        rules::rewrite(f, facts)?;
        clean_cfg(f, facts)?;
    }
    // A caller may still test what is returned.
    let returns_pointer = f.signature.results.iter().any(|result| result.ty.is_ptr());
    changed |= drop_marks(f, returns_pointer);
    if changed {
        // The address of a local may have been all that a phi or a mark held.
        promote_locals(f, facts)?;
    }
    Ok(())
}

fn is_layered(f: &Function) -> bool {
    let wraps_values = || !f.aggregates.is_empty() || f.value_ids().any(|value| f[value].op == op::NonNull);
    BLOCKS_PER_INLINED_CALL * f.source.inlined.len() >= f.block_count() || wraps_values()
}

pub fn drop_last_marks(f: &mut Function, _: &dyn Facts) -> Result<()> {
    drop_marks(f, false);
    Ok(())
}

/// Removes each `NonNull`, or with `spares_phis` those that no phi takes. Says whether there was any.
fn drop_marks(f: &mut Function, spares_phis: bool) -> bool {
    let mut marks: Vec<_> = f.value_ids().filter(|&value| f[value].op == op::NonNull && f.is_placed(value)).collect();
    if marks.is_empty() {
        return false;
    }
    if spares_phis {
        let mut is_merged = vec![false; f.value_count()];
        f.block_ids()
            .flat_map(|block| f.phis(block))
            .flat_map(|phi| f.args(phi))
            .for_each(|arg| is_merged[arg.index()] = true);
        marks.retain(|mark| !is_merged[mark.index()]);
    }
    marks.iter().for_each(|&mark| f.replace(mark, f.arg(mark, 0)));
    f.forward_copies();
    !marks.is_empty()
}
