//! What the branches and accesses of a function say, by value, to be asked about at any block.

use weir_ir::{Block, Cond, EntityRef, Function, Type, Value, op};

use super::term::is_number;
use crate::analysis::{
    conditions::{Comparison, Operand, facts_of_edge},
    dominators::Dominators,
    groups::Groups,
};

/// How many facts about one value a question looks at.
const MAX_FACTS: usize = 10;

#[derive(Clone, Copy)]
pub enum Fact {
    /// The value compares like this to the operand.
    Compares(Cond, Operand),
    /// This `Add` of the value and a constant has been compared.
    Sum(Value),
}

/// Reports `comparison` as a fact about each value in it.
pub fn each_fact(f: &Function, Comparison { cond, left, right }: Comparison, report: &mut impl FnMut(Value, Fact)) {
    let ty = f[left].ty;
    if !is_number(ty) || ty == Type::BOOL || ty.is_ptr() && !cond.is_equality() {
        return;
    }
    let mut about = |value: Value, cond, other| {
        report(value, Fact::Compares(cond, other));
        if f[value].op == op::Add && f.constant(f.arg(value, 1)).is_some() {
            report(f.arg(value, 0), Fact::Sum(value));
        }
    };
    about(left, cond, right);
    if let Operand::Value(right) = right {
        about(right, cond.swapped(), Operand::Value(left));
    }
}

#[derive(Clone, Copy)]
struct Entry {
    fact: Fact,
    /// It holds at the end of the blocks that this one dominates.
    block: Block,
    /// One more than the index, among those of its value, of the nearest entry that holds wherever this one does.
    older: u32,
}

/// An entry, before the entries are grouped by value.
struct Link {
    /// Its place among those of its value, counted from one.
    number: u32,
    /// The position of the nearest entry about the value that holds wherever this one does.
    older: u32,
}

pub struct Known<'a> {
    dominators: &'a Dominators,
    /// By value, in the preorder of the dominator tree.
    entries: Groups<Entry>,
}

impl<'a> Known<'a> {
    pub fn new(f: &Function, dominators: &'a Dominators) -> Self {
        let mut entries: Vec<(u32, Entry)> = Vec::with_capacity(f.block_count());
        // These are indexed by the position of an entry in `entries`, counted from one. Zero stands for no entry.
        let mut links = vec![Link { number: 0, older: 0 }];
        let mut newest = vec![0u32; f.value_count()];
        for &block in dominators.preorder() {
            let mut add = |value: Value, fact| {
                let mut older = newest[value.index()] as usize;
                let number = links[older].number + 1;
                let block_at = |position: usize| entries[position - 1].1.block;
                while older != 0 && !dominators.dominates(block_at(older), block) {
                    older = links[older].older as usize;
                }
                entries.push((value.as_u32(), Entry { fact, block, older: links[older].number }));
                links.push(Link { number, older: older as u32 });
                newest[value.index()] = entries.len() as u32;
            };
            if let &[edge] = f.preds(block) {
                facts_of_edge(f, edge, &mut |comparison| each_fact(f, comparison, &mut add));
            }
            if f.attributes.collected {
                let accesses = f.values(block).filter(|&value| matches!(f[value].op, op::Load | op::Store));
                let objects = accesses.map(|access| f.arg(access, 0)).filter(|&pointer| f[pointer].ty.is_ref());
                objects.for_each(|pointer| add(pointer, Fact::Compares(Cond::Ne, Operand::Const(0))));
            }
        }
        Self { dominators, entries: Groups::new(f.value_count(), &entries) }
    }

    /// What is known of `value` at the end of `block`, the nearest first.
    pub fn about(&self, value: Value, block: Block) -> impl Iterator<Item = Fact> {
        let (entries, dominators) = (self.entries.get(value.index()), self.dominators);
        let earlier = entries.partition_point(|entry| dominators.rank(entry.block) <= dominators.rank(block));
        let chain = std::iter::successors(entries[..earlier].last(), |entry| entries[..entry.older as usize].last());
        chain.take(MAX_FACTS).filter(move |entry| dominators.dominates(entry.block, block)).map(|entry| entry.fact)
    }
}
