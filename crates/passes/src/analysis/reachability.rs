//! Which nodes of a graph its roots reach, as a Datalog program. It serves blocks and symbols alike.

use datafrog::{Iteration, Relation, RelationLeaper, ValueFilter};
use weir_ir::{Block, Function};

/// For each of the nodes `0..count`, whether a path of `edges` (from, to) leads to it from one of `roots`.
pub fn reachable(
    count: usize,
    roots: impl IntoIterator<Item = u32>,
    edges: impl IntoIterator<Item = (u32, u32)>,
) -> Vec<bool> {
    let edge: Relation<(u32, u32)> = edges.into_iter().collect();
    let mut known = vec![false; count];

    let mut iteration = Iteration::new();
    let reached = iteration.variable::<u32>("reached");
    // reached(node) :- root(node).
    reached.extend(roots);

    while iteration.changed() {
        reached.recent.borrow().iter().for_each(|&node| known[node as usize] = true);
        // reached(to) :- reached(from), edge(from, to).
        let is_new = ValueFilter::from(|_, &to: &u32| !known[to as usize]);
        reached.from_leapjoin(&reached, (edge.extend_with(|&from| from), is_new), |_, &to| to);
    }
    known
}

/// For each block id, whether the entry reaches it.
pub fn reachable_blocks(f: &Function) -> Vec<bool> {
    let edges = f.block_ids().flat_map(|from| f.succs(from).iter().map(move |to| (from.as_u32(), to.block.as_u32())));
    reachable(f.block_count(), [Block::ENTRY.as_u32()], edges)
}

#[cfg(test)]
mod tests {
    use super::reachable;

    fn naive(count: usize, root: u32, edges: &[(u32, u32)]) -> Vec<bool> {
        let mut known = vec![false; count];
        known[root as usize] = true;
        while let Some(&(_, to)) = edges.iter().find(|&&(from, to)| known[from as usize] && !known[to as usize]) {
            known[to as usize] = true;
        }
        known
    }

    #[test]
    fn agrees_with_a_naive_solver() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let count = rng.u32(1..40);
            let edges: Vec<_> = (0..rng.u32(..2 * count)).map(|_| (rng.u32(..count), rng.u32(..count))).collect();
            let root = rng.u32(..count);
            assert_eq!(reachable(count as usize, [root], edges.clone()), naive(count as usize, root, &edges));
        }
    }
}
