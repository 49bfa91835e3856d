//! Forward dataflow: what holds at the start of each block, on every path that leads there.

use weir_ir::{Block, Edge, EntityRef, Function};

/// An analysis. The walk through a block leaves its result in `self`, so that the solver copies a state only for
/// the first edge into a block.
pub trait Forward {
    /// What is known between two blocks. Nothing is known at the function's entry, which is the default.
    type State: Clone + Default;

    /// Goes from the start of `block` to its end.
    fn walk(&mut self, block: Block, start: &Self::State);

    /// What the last walk brings to the end of `edge`.
    fn along(&mut self, edge: Edge) -> &Self::State;

    /// Keeps of `known` what `arriving` also says, and reports whether that changed it. It must not do so for ever.
    fn meet(known: &mut Self::State, arriving: &Self::State) -> bool;
}

/// The state at the start of each block, by id. `order` lists the blocks to visit, best in reverse postorder. One that
/// is not reached has no state.
pub fn solve<A: Forward>(f: &Function, order: &[Block], analysis: &mut A) -> Vec<Option<A::State>> {
    let mut at_start = vec![None; f.block_count()];
    let mut is_stale = vec![false; f.block_count()];
    at_start[Block::ENTRY.index()] = Some(A::State::default());
    is_stale[Block::ENTRY.index()] = true;
    while order.iter().any(|block| is_stale[block.index()]) {
        for &block in order {
            let is_due = std::mem::take(&mut is_stale[block.index()]);
            let Some(start) = at_start[block.index()].as_ref().filter(|_| is_due) else { continue };
            analysis.walk(block, start);
            for &edge in f.succs(block) {
                let arriving = analysis.along(edge);
                is_stale[edge.block.index()] |= match &mut at_start[edge.block.index()] {
                    Some(known) => A::meet(known, arriving),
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
