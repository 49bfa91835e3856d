//! Where a debugger finds a function's variables. Offsets are into the function's text, and registers have their
//! DWARF numbers. Like [`Code`], it holds no line, name or type.

use serde::{Deserialize, Serialize};

use crate::{Piece, Pos, SourceIds, SymbolRef};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VarLocs {
    /// Sorted by piece and then by start. The ranges of overlapping pieces do not overlap.
    pub ranges: Vec<VarRange>,
    /// The pieces that have one location in the whole function, sorted. They have no ranges.
    pub fixed: Vec<(Piece, VarLocation)>,
    /// The offsets where the position changes or a statement begins, ascending.
    pub rows: Vec<Row>,
    pub call_sites: Vec<CallSite>,
    /// Which inlined call each position and variable belongs to.
    pub source: SourceIds,
    /// What [`Steps`] index.
    pub steps: Vec<Step>,
    /// What [`Step::Symbol`] and [`CallSite::callee`] index.
    pub symbols: Vec<SymbolRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VarRange {
    pub piece: Piece,
    pub start: u32,
    pub end: u32,
    pub location: VarLocation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum VarLocation {
    Reg(u16),
    /// In memory, at the address that the steps compute.
    At(Steps),
    /// Nowhere, but equal to the low bytes of what the steps compute.
    Value(Steps),
}

/// A range of [`VarLocs::steps`]. Equal programs of one function have the same range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Steps {
    pub start: u32,
    pub end: u32,
}

/// An instruction for a machine with a stack of pointer-wide words and of floats. A `u8` is the size of a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Step {
    /// Pushes a register's contents plus an offset.
    Reg(u16, i32),
    /// Pushes what a register held when the function was entered.
    EntryValue(u16),
    Const(i64),
    /// Pushes a symbol's address.
    Symbol(u32),
    /// Replaces an address by the word there.
    Load,
    /// Pushes the float in a register.
    FloatReg(u16, u8),
    /// Converts a signed word or another float.
    ToFloat(u8),
    /// Drops the fraction of a float.
    ToWord,
    Add,
    Sub,
    Mul,
    /// Words are signed.
    Div,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Sar,
    Neg,
    Not,
    Eq,
    Ne,
    /// Comparisons are signed.
    Lt,
    Ge,
    Gt,
    Le,
}

impl Step {
    pub fn reads_register(self) -> bool {
        matches!(self, Self::Reg(..) | Self::FloatReg(..))
    }

    pub fn makes_float(self) -> bool {
        matches!(self, Self::FloatReg(..) | Self::ToFloat(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    pub offset: u32,
    /// `Pos::NONE` for code that belongs to no place in the source.
    pub pos: Pos,
    pub is_statement: bool,
    /// It starts inside a call, to give an outer frame its line. The row before it is at the start of that call.
    pub is_in_call: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallSite {
    /// The offset after the call or jump.
    pub return_offset: u32,
    pub pos: Pos,
    pub is_tail: bool,
    pub callee: Callee,
    /// Argument registers, each with a way to compute what it held while the callee runs.
    pub arguments: Vec<(u16, Steps)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Callee {
    Symbol(u32),
    Computed(Steps),
    Unknown,
}

impl VarLocs {
    pub fn steps(&self, Steps { start, end }: Steps) -> &[Step] {
        &self.steps[start as usize..end as usize]
    }
}
