//! Sets of the places that a location is computed from, or that instructions have written.

use weir_ir::RegSet;

#[derive(Clone, Copy, Default)]
pub struct Places {
    pub regs: RegSet,
    /// The slots of the frame, which are not told apart.
    pub frame: bool,
    /// What is known only in the current block, such as the outcome of the branch that led there.
    pub block: bool,
}

impl Places {
    pub const ALL: Self = Self { regs: RegSet(!0), frame: true, block: true };
    pub const BLOCK: Self = Self { regs: RegSet::EMPTY, frame: false, block: true };

    pub fn overlaps(self, other: Self) -> bool {
        !(self.regs & other.regs).is_empty() || self.frame && other.frame || self.block && other.block
    }

    pub fn union(self, other: Self) -> Self {
        Self { regs: self.regs | other.regs, frame: self.frame || other.frame, block: self.block || other.block }
    }
}
