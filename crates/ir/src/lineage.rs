//! Names for values and blocks that outlast renumbering, for tools that follow a function through its passes.

use crate::{Block, EntityRef, Function, SecondaryMap, Value};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Lineage {
    values: SecondaryMap<Value, Value>,
    blocks: SecondaryMap<Block, Block>,
    value_count: usize,
    block_count: usize,
}

impl Function {
    /// Gives a lasting name to each block and placed value that has none yet. No name is ever used again.
    pub fn assign_lasting_names(&mut self) {
        let mut names = self.lineage.take().unwrap_or_default();
        for block in self.blocks() {
            if names.blocks[block].is_none() {
                (names.blocks[block], names.block_count) = (Block::new(names.block_count), names.block_count + 1);
            }
            for value in self.values(block) {
                if names.values[value].is_none() {
                    (names.values[value], names.value_count) = (Value::new(names.value_count), names.value_count + 1);
                }
            }
        }
        self.lineage = Some(names);
    }

    /// The lasting name of `value`, or else its id.
    pub fn lasting_value(&self, value: Value) -> Value {
        self.lineage.as_ref().and_then(|names| names.values[value].some()).unwrap_or(value)
    }

    /// The lasting name of `block`, or else its id.
    pub fn lasting_block(&self, block: Block) -> Block {
        self.lineage.as_ref().and_then(|names| names.blocks[block].some()).unwrap_or(block)
    }
}

impl Lineage {
    /// The names for a copy that numbers `blocks` and `values` in sequence.
    pub fn renumbered(&self, blocks: &[Block], values: &[Value]) -> Box<Self> {
        let values = values.iter().enumerate().map(|(new, &old)| (Value::new(new), self.values[old])).collect();
        let blocks = blocks.iter().enumerate().map(|(new, &old)| (Block::new(new), self.blocks[old])).collect();
        Box::new(Self { values, blocks, ..*self })
    }
}
