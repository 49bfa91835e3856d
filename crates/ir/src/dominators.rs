//! The dominator tree, by the semi-NCA algorithm, which stays near linear on any graph.

use std::sync::{Arc, OnceLock};

use crate::{Block, EntityRef, Function};

impl Function {
    /// The dominator tree, which is kept until an edge changes.
    pub fn dominators(&self) -> Arc<Dominators> {
        self.known_dominators.0.get_or_init(|| Arc::new(Dominators::new(self))).clone()
    }
}

/// It follows from the rest of a function, so it takes no part in comparing two.
#[derive(Clone, Debug, Default)]
pub(crate) struct KnownDominators(pub OnceLock<Arc<Dominators>>);

impl KnownDominators {
    #[inline]
    pub fn forget(&mut self) {
        self.0.take();
    }
}

impl PartialEq for KnownDominators {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for KnownDominators {}

#[derive(Debug)]
pub struct Dominators {
    parents: Vec<Block>,
    /// Each block's index in `preorder`, and the size of its subtree, which is 0 if it is unreachable.
    spans: Vec<(u32, u32)>,
    preorder: Vec<Block>,
    reverse_postorder: Vec<Block>,
}

impl Dominators {
    pub fn new(f: &Function) -> Self {
        let search = DepthFirst::new(f);
        let parents = search.immediate_dominators(f);
        let reverse_postorder: Vec<Block> = search.postorder.into_iter().rev().collect();

        let mut spans = vec![(0, 0); f.block_count()];
        for &block in reverse_postorder.iter().rev() {
            spans[block.index()].1 += 1;
            if let Some(parent) = parents[block.index()].some() {
                spans[parent.index()].1 += spans[block.index()].1;
            }
        }
        let mut preorder = vec![Block::ENTRY; reverse_postorder.len()];
        let mut next_child = vec![1; f.block_count()];
        for &block in &reverse_postorder[1..] {
            let next = &mut next_child[parents[block.index()].index()];
            let (start, size) = (*next, spans[block.index()].1);
            *next += size;
            next_child[block.index()] = start + 1;
            spans[block.index()].0 = start;
            preorder[start as usize] = block;
        }
        Self { parents, spans, preorder, reverse_postorder }
    }

    /// The immediate dominator. The entry and unreachable blocks have none.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.parents[block.index()].some()
    }

    /// Whether every path to `block` passes through `dominator`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let (start, size) = self.spans[dominator.index()];
        self.spans[block.index()].0.wrapping_sub(start) < size
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.spans[block.index()].1 != 0
    }

    /// The index of `block` in [`preorder`](Self::preorder).
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.spans[block.index()].0
    }

    /// The ranks of the blocks that `block` dominates.
    #[inline]
    pub fn subtree(&self, block: Block) -> std::ops::Range<u32> {
        let (start, size) = self.spans[block.index()];
        start..start + size
    }

    /// The reachable blocks, each directly followed by those that it dominates. Like a reverse postorder, it has a
    /// block after its predecessors, except along back edges.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// The same order as [`Function::reverse_postorder`].
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.reverse_postorder
    }

    /// The deepest block that dominates both.
    pub fn common(&self, mut a: Block, b: Block) -> Block {
        while !self.dominates(a, b) {
            a = self.parents[a.index()];
        }
        a
    }
}

/// A depth-first spanning tree. Its nodes are numbered in the order of discovery.
struct DepthFirst {
    numbers: Vec<u32>,
    blocks: Vec<Block>,
    parents: Vec<u32>,
    postorder: Vec<Block>,
}

const UNSEEN: u32 = u32::MAX;

impl DepthFirst {
    fn new(f: &Function) -> Self {
        let count = f.block_count();
        let mut numbers = vec![UNSEEN; count];
        let (mut blocks, mut parents) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut postorder = Vec::with_capacity(count);
        numbers[0] = 0;
        blocks.push(Block::ENTRY);
        parents.push(0);
        let mut stack = Vec::with_capacity(32);
        stack.push((0, f.succs(Block::ENTRY)));
        while let Some((number, succs)) = stack.last_mut() {
            let number = *number;
            match succs.split_off_last() {
                Some(edge) if numbers[edge.block.index()] == UNSEEN => {
                    numbers[edge.block.index()] = blocks.len() as u32;
                    stack.push((blocks.len() as u32, f.succs(edge.block)));
                    blocks.push(edge.block);
                    parents.push(number);
                }
                Some(_) => {}
                None => {
                    postorder.push(blocks[number as usize]);
                    stack.pop();
                }
            }
        }
        Self { numbers, blocks, parents, postorder }
    }

    fn immediate_dominators(&self, f: &Function) -> Vec<Block> {
        let count = self.blocks.len();
        let mut semi: Vec<u32> = (0..count as u32).collect();
        // For a finished node: an ancestor, and the least semidominator on the way up to it.
        let mut links: Vec<(u32, u32)> = (0..).zip(&self.parents).map(|(node, &parent)| (parent, node)).collect();
        let mut path = Vec::new();
        for node in (1..count).rev() {
            for pred in f.preds(self.blocks[node]) {
                let pred = self.numbers[pred.block.index()];
                if pred == UNSEEN {
                    continue;
                }
                let mut top = pred as usize;
                while links[top].0 as usize > node {
                    path.push(top);
                    top = links[top].0 as usize;
                }
                while let Some(below) = path.pop() {
                    links[below] = (links[top].0, links[top].1.min(links[below].1));
                    top = below;
                }
                semi[node] = semi[node].min(links[top].1);
            }
            links[node].1 = semi[node];
        }
        let mut dominators = self.parents.clone();
        let mut by_block = vec![Block::NONE; f.block_count()];
        for node in 1..count {
            while dominators[node] > semi[node] {
                dominators[node] = dominators[dominators[node] as usize];
            }
            by_block[self.blocks[node].index()] = self.blocks[dominators[node] as usize];
        }
        by_block
    }
}
