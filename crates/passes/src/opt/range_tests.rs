//! Merges two branches in a row that together test whether one value is in a range.
//!
//! ```text
//! b0: If (Cmp ge x 48) b1 b3    =>    b0: If (Cmp ltu (Add x -48) 10) b2 b3
//! b1: If (Cmp le x 57) b2 b3
//! ```

use weir_ir::{Block, Builder, Facts, Function, Result, Value, op};

use super::cfg::{are_alike, forget_bindings};
use crate::analysis::range::{Range, tested};

pub fn merge_range_tests(f: &mut Function, _: &dyn Facts) -> Result<()> {
    for block in f.block_ids() {
        while merge_with_succ(f, block).is_some() {}
    }
    Ok(())
}

fn merge_with_succ(f: &mut Function, first: Block) -> Option<()> {
    let (x, _) = passing(f, first, 0)?;
    let (on, second, stay, range) = [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().find_map(|(on, stay)| {
        let second = Some(f.succs(first)[on].block).filter(|&second| only_tests(f, second))?;
        let (y, inner) = passing(f, second, stay)?;
        let range = passing(f, first, on)?.1.intersection(inner)?;
        let is_proper = range.count != 0 && range.complement().count != 0;
        (x == y && is_proper && are_alike(f, f.succs(first)[1 - on], f.succs(second)[1 - stay]))
            .then_some((on, second, stay, range))
    })?;
    let branch = f.terminator(second);
    for point in [f.first(second)?, branch] {
        forget_bindings(f, point);
    }
    let range = if stay == 0 { range } else { range.complement() };
    f.args_mut(branch)[0] = range.test(&mut Builder::before(f, branch), x);
    f.keep_only_succ(first, on);
    f.merge_succ(first);
    Some(())
}

/// The value that the branch of `block` tests, and the range for which it takes the successor `succ`.
fn passing(f: &Function, block: Block, succ: usize) -> Option<(Value, Range)> {
    let branch = f.terminator(block).some().filter(|&branch| f[branch].op == op::If)?;
    let (x, range) = tested(f, f.arg(branch, 0))?;
    Some((x, if succ == 0 { range } else { range.complement() }))
}

/// Whether `block` has one predecessor, and is one comparison and a terminator.
fn only_tests(f: &Function, block: Block) -> bool {
    f.preds(block).len() == 1
        && f.first(block).is_some_and(|first| f[first].op == op::Cmp && f.next(first) == Some(f.terminator(block)))
}
