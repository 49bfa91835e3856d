//! Checks: the branches of which one side ends the program or throws.

use weir_ir::{Block, CallTraits, Function, op};

/// If `block` ends with a check, the value of its condition that passes.
pub fn passing_value(f: &Function, block: Block) -> Option<bool> {
    let (op::If, &[yes, no]) = (f[f.terminator(block)].op, f.succs(block)) else { return None };
    let fails_if_false = is_failure(f, no.block);
    (is_failure(f, yes.block) != fails_if_false).then_some(fails_if_false)
}

fn is_failure(f: &Function, block: Block) -> bool {
    let last = match f.succs(block) {
        [only] => f.terminator(only.block),
        _ => f.terminator(block),
    };
    match f[last].op {
        op::Trap | op::Unreachable => true,
        op::Invoke => f.call_signature(last).traits.contains(CallTraits::NO_RETURN),
        _ => false,
    }
}
