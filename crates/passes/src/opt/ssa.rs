//! Puts a variable with several definitions into SSA form.
//!
//! Paths with different definitions meet at the iterated dominance frontier of the defining blocks. Those blocks and
//! the defining ones are *marks*, and each block sees the value of the nearest mark above it in the dominator tree.
//! A subtree is a range of ranks, so that mark is found by binary search, however far away it is. A phi is made only
//! when a read reaches its mark, which prunes the form without computing liveness.
//!
//! ```text
//! b0: x = 1; If b1 b2      marks: b0, b1 (definitions) and b2 (frontier of b1)
//! b1: x = 2; Jump b2
//! b2: Jump b3
//! b3: read x               reaches b2, which gets Phi(1, 2)
//! ```
//!
//! Frontiers can be huge, in a ladder of branches or a deep nest of loops. Then every block counts as a join, which
//! costs the length of the variable's live range instead, and leaves trivial phis for the caller to remove.

use std::cell::OnceCell;

use weir_ir::{Block, EntityRef, Function, Type, Value, op};

use crate::analysis::{dominators::Dominators, groups::Groups};

/// How many joins a variable may have beyond a few for each definition, and a block on average in its frontier.
const MAX_EXTRA_JOINS: usize = 128;
const MAX_FRONTIER: usize = 32;

/// Serves one variable at a time: `start`, `define` all, read, then `finish`.
pub struct SsaUpdater<'a> {
    dominators: &'a Dominators,
    frontiers: OnceCell<Option<Groups<Block>>>,
    ty: Type,
    joins: Joins,
    marks: Vec<Mark>,
    /// Each block's index in `marks`, which holds if that mark names the block.
    mark_of: Vec<u32>,
    /// From each rank on, the nearest mark.
    nearest: Vec<(u32, Option<u32>)>,
    open: Vec<u32>,
    phis: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Joins {
    /// No read has needed them yet.
    Unknown,
    Marked,
    Everywhere,
}

#[derive(Clone, Copy)]
struct Mark {
    block: Block,
    last_definition: Value,
    is_join: bool,
    phi: Value,
}

/// Where the value that a read sees comes from.
enum Source {
    Known(Value),
    MissingPhi(usize),
    Undefined,
}

impl<'a> SsaUpdater<'a> {
    pub fn new(f: &Function, dominators: &'a Dominators) -> Self {
        let (frontiers, marks, nearest, open, phis) = Default::default();
        let mark_of = vec![0; f.block_count()];
        Self { dominators, frontiers, ty: Type::VOID, joins: Joins::Unknown, marks, mark_of, nearest, open, phis }
    }

    pub fn start(&mut self, ty: Type) {
        (self.ty, self.joins) = (ty, Joins::Unknown);
        self.marks.clear();
        self.nearest.clear();
        self.phis.clear();
    }

    /// Says that the variable is `value` at the end of the reachable `block`.
    pub fn define(&mut self, block: Block, value: Value) {
        self.mark(block).last_definition = value;
    }

    /// The variable's value where `block` starts. It is zero if nothing defined it.
    pub fn at_start(&mut self, f: &mut Function, block: Block) -> Value {
        let source = self.source_at_start(f, block);
        self.materialize(f, source)
    }

    pub fn at_end(&mut self, f: &mut Function, block: Block) -> Value {
        let source = self.source_at_end(f, block);
        self.materialize(f, source)
    }

    /// The variable's value for argument `index` of `user`, which no definition in its block precedes.
    pub fn at_use(&mut self, f: &mut Function, user: Value, index: usize) -> Value {
        match f[user].op {
            op::Phi => self.at_end(f, f.preds(f[user].block())[index].block),
            _ => self.at_start(f, f[user].block()),
        }
    }

    /// Like `at_start`, but makes no value. It is for bindings, after `finish`.
    pub fn existing_at_start(&mut self, f: &Function, block: Block) -> Option<Value> {
        match self.source_at_start(f, block) {
            Source::Known(value) => Some(value),
            _ => None,
        }
    }

    /// Gives the new phis their arguments, and returns them.
    pub fn finish(&mut self, f: &mut Function) -> &[Value] {
        let mut done = 0;
        while let Some(&phi) = self.phis.get(done) {
            let block = f[phi].block();
            for index in 0..f.preds(block).len() {
                let arg = self.at_end(f, f.preds(block)[index].block);
                f.push_arg(phi, arg);
            }
            done += 1;
        }
        &self.phis
    }

    fn materialize(&mut self, f: &mut Function, source: Source) -> Value {
        match source {
            Source::Known(value) => value,
            Source::Undefined => f.make_const(self.ty, 0),
            Source::MissingPhi(mark) => {
                let phi = f.add_phi(self.marks[mark].block, self.ty, &[]);
                self.marks[mark].phi = phi;
                self.phis.push(phi);
                phi
            }
        }
    }

    fn source_at_start(&mut self, f: &Function, block: Block) -> Source {
        if let [only] = self.marks[..]
            && self.joins != Joins::Everywhere
            && only.block != block
            && self.dominators.dominates(only.block, block)
        {
            return Source::Known(only.last_definition);
        }
        self.find_joins(f);
        if self.joins == Joins::Everywhere && block != Block::ENTRY {
            self.mark(block).is_join = true;
        }
        match self.index_of(block) {
            Some(mark) if self.marks[mark].is_join => self.phi_of(mark),
            _ => self.dominators.parent(block).map_or(Source::Undefined, |parent| self.source_at_end(f, parent)),
        }
    }

    fn source_at_end(&mut self, f: &Function, block: Block) -> Source {
        let mark = match self.index_of(block) {
            Some(mark) => Some(mark),
            None if self.marks.len() == 1 && self.dominators.dominates(self.marks[0].block, block) => Some(0),
            None => {
                self.find_joins(f);
                if self.joins == Joins::Everywhere {
                    return self.source_at_start(f, block);
                }
                let rank = self.dominators.rank(block);
                self.nearest[self.nearest.partition_point(|&(from, _)| from <= rank) - 1].1.map(|mark| mark as usize)
            }
        };
        mark.map_or(Source::Undefined, |mark| {
            self.marks[mark].last_definition.some().map_or(self.phi_of(mark), Source::Known)
        })
    }

    fn phi_of(&self, mark: usize) -> Source {
        self.marks[mark].phi.some().map_or(Source::MissingPhi(mark), Source::Known)
    }

    fn index_of(&self, block: Block) -> Option<usize> {
        let index = self.mark_of[block.index()] as usize;
        self.marks.get(index).is_some_and(|mark| mark.block == block).then_some(index)
    }

    fn mark(&mut self, block: Block) -> &mut Mark {
        let index = self.index_of(block).unwrap_or_else(|| {
            self.mark_of[block.index()] = self.marks.len() as u32;
            self.marks.push(Mark { block, last_definition: Value::NONE, is_join: false, phi: Value::NONE });
            self.marks.len() - 1
        });
        &mut self.marks[index]
    }

    fn find_joins(&mut self, f: &Function) {
        if self.joins != Joins::Unknown {
            return;
        }
        let frontiers = std::mem::take(&mut self.frontiers);
        let known = frontiers.get_or_init(|| dominance_frontiers(f, self.dominators));
        let is_marked = known.as_ref().is_some_and(|frontiers| self.mark_joins(frontiers));
        (self.frontiers, self.joins) = (frontiers, if is_marked { Joins::Marked } else { Joins::Everywhere });
        if is_marked {
            self.index_marks();
        }
    }

    /// Says whether it finished within its limit.
    fn mark_joins(&mut self, frontiers: &Groups<Block>) -> bool {
        let limit = 4 * self.marks.len() + MAX_EXTRA_JOINS;
        let mut done = 0;
        while let Some(mark) = self.marks.get(done).filter(|_| self.marks.len() <= limit) {
            for &join in frontiers.get(mark.block.index()).iter().take(limit + 1) {
                self.mark(join).is_join = true;
            }
            done += 1;
        }
        self.marks.len() <= limit
    }

    fn index_marks(&mut self) {
        self.marks.sort_unstable_by_key(|mark| self.dominators.rank(mark.block));
        self.nearest.push((0, None));
        for index in 0..self.marks.len() as u32 {
            let block = self.marks[index as usize].block;
            self.mark_of[block.index()] = index;
            self.close_subtrees(self.dominators.rank(block));
            self.open.push(index);
            self.nearest.push((self.dominators.rank(block), Some(index)));
        }
        self.close_subtrees(u32::MAX);
    }

    fn close_subtrees(&mut self, rank: u32) {
        let end = |mark: u32| self.dominators.subtree(self.marks[mark as usize].block).end;
        while let Some(closed) = self.open.pop_if(|mark| end(*mark) <= rank) {
            self.nearest.push((end(closed), self.open.last().copied()));
        }
    }
}

fn dominance_frontiers(f: &Function, dominators: &Dominators) -> Option<Groups<Block>> {
    let mut pairs = Vec::with_capacity(2 * f.block_count());
    let mut last_added = vec![Block::NONE; f.block_count()];
    for &join in dominators.preorder().iter().filter(|&&block| f.preds(block).len() > 1) {
        for pred in f.preds(join) {
            let mut runner = Some(pred.block);
            while let Some(block) = runner
                && runner != dominators.parent(join)
                && std::mem::replace(&mut last_added[block.index()], join) != join
            {
                pairs.push((block.as_u32(), join));
                runner = dominators.parent(block);
            }
        }
        if pairs.len() > MAX_FRONTIER * f.block_count() {
            return None;
        }
    }
    Some(Groups::new(f.block_count(), &pairs))
}
