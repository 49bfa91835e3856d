//! The nest of natural loops: for each header, the blocks that reach a back edge to it without passing through it.
//! A cycle with several entries has no header that dominates it, and is no loop here.

use weir_ir::{Block, EntityRef, Function};

use super::dominators::Dominators;

/// An index into [`Loops::all`].
pub type LoopId = usize;

/// The pseudo-loop that holds the whole function.
pub const ROOT: LoopId = 0;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loops {
    /// [`ROOT`], then the loops, each directly followed by those inside it.
    pub all: Vec<Loop>,
    innermost: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loop {
    pub header: Block,
    pub parent: LoopId,
    pub depth: u32,
    /// How many loops are inside this one, at any depth.
    pub nested: usize,
}

impl Loops {
    pub fn new(f: &Function, dominators: &Dominators) -> Self {
        // Inner loops come first. `outermost` is a union-find over the blocks that they have claimed.
        let mut owner = vec![Block::NONE; f.block_count()];
        let mut outermost = owner.clone();
        let mut headers = Vec::new();
        let mut work = Vec::new();
        for &header in dominators.preorder().iter().rev() {
            work.extend(
                f.preds(header).iter().map(|pred| pred.block).filter(|&pred| dominators.dominates(header, pred)),
            );
            if !work.is_empty() {
                headers.push(header);
            }
            while let Some(member) = work.pop() {
                let block = find(&mut outermost, member);
                if block != header && dominators.is_reachable(block) {
                    (owner[block.index()], outermost[block.index()]) = (header, header);
                    work.extend(f.preds(block).iter().map(|pred| pred.block));
                }
            }
        }
        Self::number(&owner, &headers)
    }

    fn number(owner: &[Block], headers: &[Block]) -> Self {
        let root = Loop { header: Block::ENTRY, parent: ROOT, depth: 0, nested: headers.len() };
        let mut all = vec![root; headers.len() + 1];
        let mut innermost = vec![0; owner.len()];
        if headers.is_empty() {
            return Self { all, innermost };
        }
        let mut nested = vec![0; owner.len()];
        for &header in headers {
            if let Some(outer) = owner[header.index()].some() {
                nested[outer.index()] += nested[header.index()] + 1;
            }
        }
        let mut next_child = vec![1; all.len()];
        for &header in headers.iter().rev() {
            let parent = owner[header.index()].some().map_or(ROOT, |outer| innermost[outer.index()] as usize);
            let (id, nested) = (next_child[parent], nested[header.index()]);
            next_child[parent] += nested + 1;
            next_child[id] = id + 1;
            innermost[header.index()] = id as u32;
            all[id] = Loop { header, parent, depth: all[parent].depth + 1, nested };
        }
        for (block, owner) in owner.iter().enumerate() {
            if innermost[block] == 0 && !owner.is_none() {
                innermost[block] = innermost[owner.index()];
            }
        }
        Self { all, innermost }
    }

    /// Whether the function has no loop.
    pub fn is_empty(&self) -> bool {
        self.all.len() == 1
    }

    /// The innermost loop that holds `block`.
    #[inline]
    pub fn of(&self, block: Block) -> LoopId {
        self.innermost[block.index()] as usize
    }

    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.all[self.of(block)].depth
    }

    #[inline]
    pub fn is_header(&self, block: Block) -> bool {
        self.of(block) != ROOT && self.all[self.of(block)].header == block
    }

    /// Whether `block` is in `outer` or in a loop inside it.
    #[inline]
    pub fn contains(&self, outer: LoopId, block: Block) -> bool {
        self.of(block).wrapping_sub(outer) <= self.all[outer].nested
    }

    /// Makes `blocks`, which are in no loop, a region of their own beside the loops.
    pub fn add_region(&mut self, blocks: &[Block]) -> LoopId {
        blocks.iter().for_each(|block| self.innermost[block.index()] = self.all.len() as u32);
        self.all.push(Loop { header: Block::NONE, parent: ROOT, depth: 0, nested: 0 });
        self.all.len() - 1
    }

    /// Says that the blocks up to `block`, which were added after the analysis, are in the loop `id`.
    pub fn add_block(&mut self, block: Block, id: LoopId) {
        self.innermost.resize(block.index() + 1, id as u32);
    }
}

fn find(outermost: &mut [Block], mut block: Block) -> Block {
    while let Some(outer) = outermost[block.index()].some() {
        let further = outermost[outer.index()].some().unwrap_or(outer);
        outermost[block.index()] = further;
        block = further;
    }
    block
}
