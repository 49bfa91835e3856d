//! Which nodes of a graph its roots reach, as a Datalog program. It serves blocks and symbols alike.

use datafrog::{Iteration, Relation};
use weir_ir::{Block, Edge, Function};

/// Those of the nodes `0..count` that `roots` lead to, the nearest first. Only a node that is reached is asked for its
/// successors, and only once.
pub fn explore<Successors: IntoIterator<Item = u32>>(
    count: usize,
    roots: impl IntoIterator<Item = u32>,
    successors: impl Fn(u32) -> Successors,
) -> Vec<u32> {
    let (mut order, mut is_known) = (Vec::new(), vec![false; count]);
    let mut iteration = Iteration::new();
    // `is_known` keeps it free of repeats, at less cost than searching it.
    let reached = iteration.variable_indistinct::<(u32, ())>("reached");
    // reached(node) :- root(node).
    reached.extend(roots.into_iter().map(|root| (root, ())));

    while iteration.changed() {
        let first_new = order.len();
        order.extend(reached.recent.borrow().iter().map(|&(node, ())| node));
        order[first_new..].iter().for_each(|&node| is_known[node as usize] = true);
        let edges_of = |&from: &u32| successors(from).into_iter().map(move |to| (from, to));
        let edge: Relation<_> =
            order[first_new..].iter().flat_map(edges_of).filter(|&(_, to)| !is_known[to as usize]).collect();
        // reached(to) :- reached(from), edge(from, to).
        reached.from_join(&reached, &edge, |_, _, &to| (to, ()));
    }
    order
}

/// For each block id, whether the entry reaches it.
pub fn reachable_blocks(f: &Function) -> Vec<bool> {
    blocks_reached_by(f, |block| f.succs(block))
}

/// The same, along only the edges that `exits` gives for each block.
pub fn blocks_reached_by<'a>(f: &Function, exits: impl Fn(Block) -> &'a [Edge]) -> Vec<bool> {
    let successors = |from| exits(Block::from_u32(from)).iter().map(|to| to.block.as_u32());
    let mut is_reached = vec![false; f.block_count()];
    for block in explore(f.block_count(), [Block::ENTRY.as_u32()], successors) {
        is_reached[block as usize] = true;
    }
    is_reached
}

#[cfg(test)]
mod tests {
    use super::explore;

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
            let successors = |node| edges.iter().filter(move |edge| edge.0 == node).map(|edge| edge.1);
            let mut reached = explore(count as usize, [root], successors);
            reached.sort();
            let known = naive(count as usize, root, &edges);
            assert_eq!(reached, (0..count).filter(|&node| known[node as usize]).collect::<Vec<_>>());
        }
    }
}
