//! Variable locations: from bindings in allocated code to what a debugger reads.
//!
//! A VarLoc is the set of registers and the stack slot that hold one piece of a variable. `state` says how each
//! instruction changes them. They flow through the blocks and are intersected where paths join, so a location is
//! reported only where it is right on every path. `record` then replays the code as it was emitted, and `describe`
//! picks one location for each piece, or computes the piece from values that still exist.
//!
//! ```text
//! n = Param               rdi              x: rdi
//! bind x = n
//! Transfer n              rbx <- rdi       x: rdi, rbx
//! Call f                                   x: rbx, from the call's last byte on
//! y = ADD n 1             rbx              x: the value that rdi had on entry
//! ```

mod describe;
pub mod equalities;
mod pieces;
mod record;
mod state;
pub mod widths;

use weir_ir::{Block, EntityRef, Function, VarLocs};

use self::{
    equalities::Equalities,
    pieces::Pieces,
    state::{Snapshot, State},
};
use crate::codegen::emit::Placement;

/// The locations of the variables of `f`, which is allocated and was emitted as `placement` says.
pub fn var_locs(f: &Function, placement: &Placement) -> VarLocs {
    // Line tables alone need nothing that flows between blocks.
    let order = if f.source.variables == 0 { Vec::new() } else { f.reverse_postorder() };
    let pieces = Pieces::new(f, &order);
    let equalities = Equalities::new(f);
    let mut state = State::new(f, &pieces, &equalities);
    let at_start = propagate(f, &order, &mut state);
    record::run(f, placement, &pieces, &mut state, &at_start)
}

/// What holds at the start of each block. A block's state only shrinks after its first visit, so this ends.
fn propagate(f: &Function, order: &[Block], state: &mut State) -> Vec<Option<Snapshot>> {
    let mut at_start = vec![None; f.block_count()];
    let mut is_stale = vec![false; f.block_count()];
    (at_start[0], is_stale[0]) = (Some(Snapshot::default()), true);
    let mut arriving = Snapshot::default();
    while order.iter().any(|block| is_stale[block.index()]) {
        for &block in order {
            let is_due = std::mem::take(&mut is_stale[block.index()]);
            let Some(start) = at_start[block.index()].as_ref().filter(|_| is_due) else { continue };
            state.restore(start);
            for value in f.values(block) {
                f.bindings_before(value).for_each(|binding| state.bind(binding));
                state.execute(value);
            }
            for &succ in f.succs(block) {
                state.along(succ, &mut arriving);
                is_stale[succ.block.index()] |= match &mut at_start[succ.block.index()] {
                    Some(known) => known.intersect(&arriving),
                    unknown => {
                        *unknown = Some(arriving.clone());
                        true
                    }
                };
            }
        }
    }
    at_start
}
