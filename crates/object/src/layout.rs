//! Where the assembler puts the code of a module that holds assembly.

use rustc_hash::FxHashMap;
use weir_ir::VarLocs;

/// By the number of each function.
pub type Layout = FxHashMap<usize, Moved>;

pub struct Moved {
    /// The offset in its section.
    pub start: u64,
    /// The old and the new offset of each instruction, and of the end.
    pub offsets: Vec<(u32, u32)>,
    pub var_locs: VarLocs,
}

impl Moved {
    pub fn offset(&self, old: u32) -> u32 {
        let (from, to) = self.offsets[self.offsets.partition_point(|pair| pair.0 <= old) - 1];
        to + (old - from)
    }
}
