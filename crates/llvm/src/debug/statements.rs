//! Finds where statements begin: at the places where a debugger stops in clang's unoptimized code.
//!
//! One begins wherever the line changes, and at the start of each block. When asked to optimize, clang adds code that
//! ends the lifetimes of variables, and that must not count:
//!
//! ```text
//! body:     ...; store 0, way_out; br cleanup        has the line of the closing brace
//! cleanup:  lifetime.end; switch (load way_out)      has no line
//! rest:     br next                                  without optimization, this ends `body`
//! ```

use super::Location;
use crate::listing::{Action, Listing, Operand};

/// The indices of the instructions that begin a statement, ascending.
pub fn find(listing: &Listing, locations: &[Location]) -> Vec<u32> {
    let way_out = cleanup_slot(listing, locations);
    let mut statements = Vec::with_capacity(listing.instructions.len() / 3);
    // Whether the block that last fell into a clean-up had code of its own.
    let mut entered_with_code = false;
    let mut follows_cleanup = false;
    for block in 0..listing.block_ends.len() {
        let range = listing.block(block);
        let mut has_code = std::mem::take(&mut follows_cleanup) && entered_with_code;
        let (mut line, mut enters_cleanup) = (0, false);
        for index in range.clone() {
            let (action, location) = (&listing.instructions[index].action, locations[index]);
            let uses_way_out = || way_out.is_some() && listing.inputs(index).0.first().copied() == way_out;
            match action {
                Action::Phi(_) | Action::Slot { .. } | Action::Unreachable => continue,
                Action::Intrinsic { name, .. } if name.starts_with("llvm.lifetime.") => continue,
                Action::Load(..) if uses_way_out() => {
                    follows_cleanup = true;
                    continue;
                }
                Action::Store(_) if uses_way_out() => {
                    if location.line != 0 {
                        (enters_cleanup, entered_with_code) = (true, has_code);
                    }
                    continue;
                }
                Action::Jump => {
                    // A jump to the next block makes no code, unless it is all that its block has.
                    let falls_through = has_code && listing.successors(block) == [block as u64 + 1];
                    let leaves_loop = line == 0 && repeats_branch(listing, locations, range.start, location);
                    if falls_through || enters_cleanup || leaves_loop {
                        continue;
                    }
                }
                _ => {}
            }
            has_code = true;
            if location.line != 0 && std::mem::replace(&mut line, location.line) != location.line {
                statements.push(index as u32);
            }
        }
    }
    statements
}

/// The slot that says where to go after a clean-up. No line of the source switches on it.
fn cleanup_slot(listing: &Listing, locations: &[Location]) -> Option<Operand> {
    listing.block_ends.iter().find_map(|&end| {
        let load = (end as usize).checked_sub(2)?;
        let actions = (&listing.instructions[load].action, &listing.instructions[load + 1].action);
        let is_cleanup = matches!(actions, (Action::Load(..), Action::Switch)) && locations[load].scope == 0;
        is_cleanup.then(|| listing.inputs(load).0[0])
    })
}

/// Whether `location` is that of a branch just before the instruction `start`. So it is for the block that ends the
/// lifetime of a `for` loop's variable.
fn repeats_branch(listing: &Listing, locations: &[Location], start: usize, location: Location) -> bool {
    start.checked_sub(1).is_some_and(|branch| {
        let Location { line, column, .. } = locations[branch];
        matches!(listing.instructions[branch].action, Action::Branch(_))
            && (line, column) == (location.line, location.column)
    })
}
