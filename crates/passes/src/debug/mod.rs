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

mod computable;
mod describe;
pub mod equalities;
mod pieces;
mod places;
mod record;
mod state;
pub mod widths;

use weir_ir::{Block, Edge, Function, VarLocs};

use self::{
    equalities::Equalities,
    pieces::Pieces,
    state::{Snapshot, State},
};
use crate::analysis::dataflow::{self, Forward};
use crate::codegen::emit::Placement;

/// The locations of the variables of `f`, which is allocated and was emitted as `placement` says.
pub fn var_locs(f: &Function, placement: &Placement) -> VarLocs {
    // Line tables alone need nothing that flows between blocks.
    let order = if f.source.variables == 0 { Vec::new() } else { f.reverse_postorder() };
    let pieces = Pieces::new(f, &order);
    let equalities = Equalities::new(f);
    let mut state = State::new(f, &pieces, &equalities);
    let at_start = dataflow::solve(f, &order, &mut Flow { f, state: &mut state, arriving: Snapshot::default() });
    record::run(f, placement, &pieces, &mut state, &at_start)
}

/// The flow of locations through the blocks.
struct Flow<'a, 'b> {
    f: &'a Function,
    state: &'b mut State<'a>,
    /// Kept for its memory.
    arriving: Snapshot,
}

impl Forward for Flow<'_, '_> {
    type State = Snapshot;

    fn walk(&mut self, block: Block, start: &Snapshot) {
        self.state.restore(start);
        for value in self.f.values(block) {
            self.f.bindings_before(value).for_each(|binding| self.state.bind(binding));
            self.state.execute(value);
        }
    }

    fn along(&mut self, edge: Edge) -> &Snapshot {
        self.state.along(edge, &mut self.arriving);
        &self.arriving
    }

    fn meet(known: &mut Snapshot, arriving: &Snapshot) -> bool {
        known.intersect(arriving)
    }
}
