//! The ways through one iteration of a loop, from its header to its latch. A set of them says when a block runs.

use rustc_hash::FxHashMap;
use weir_ir::{Block, Edge, Function};

/// A bit for each path.
pub type PathSet = u64;

#[derive(Default)]
pub struct Paths {
    pub all: PathSet,
    blocks: FxHashMap<Block, PathSet>,
    /// By the block that an edge leaves, and its place among the successors.
    edges: FxHashMap<(Block, usize), PathSet>,
}

impl Paths {
    /// `blocks` are in reverse postorder. There is nothing if they hold another cycle, or too many paths.
    pub fn new(f: &Function, blocks: &[Block]) -> Option<Self> {
        let mut paths = Self::default();
        paths.follow(f, blocks, 0)?;
        Some(paths)
    }

    /// Numbers the paths from `blocks[place]` on, and returns them.
    fn follow(&mut self, f: &Function, blocks: &[Block], place: usize) -> Option<PathSet> {
        let (block, mut found) = (blocks[place], 0);
        for (index, succ) in f.succs(block).iter().enumerate() {
            let onwards = match blocks.iter().position(|&it| it == succ.block) {
                None => continue,
                Some(0) => {
                    let path = self.all.checked_add(1)?;
                    self.all |= path;
                    path
                }
                Some(next) if next > place => self.follow(f, blocks, next)?,
                Some(_) => return None,
            };
            *self.edges.entry((block, index)).or_default() |= onwards;
            found |= onwards;
        }
        *self.blocks.entry(block).or_default() |= found;
        Some(found)
    }

    pub fn through(&self, block: Block) -> PathSet {
        self.blocks[&block]
    }

    /// None follows an edge that leaves the loop.
    pub fn leaving(&self, block: Block, succ: usize) -> PathSet {
        self.edges.get(&(block, succ)).copied().unwrap_or(0)
    }

    pub fn arriving(&self, pred: Edge) -> PathSet {
        self.leaving(pred.block, pred.index as usize)
    }
}
