//! A function's instructions in a form that holds nothing of the module around it.
//!
//! Constants, symbols and alias tags are numbered in order of first use; types and attributes hash by content; member
//! accesses are plain offsets. The derived hash covers every field, and so all that translation can see.

use std::borrow::Cow;

use weir_ir::{AliasTag, Align, Arrays, CallTraits, Convention, Heat, Hint, Name, Order, Piece, Probes, SymbolRef};

use crate::attributes::{FunctionAttributes, Parameters};
use crate::coroutines::Part;
use crate::types::Type;

#[derive(Hash)]
pub struct Listing<'a> {
    pub pointer_bits: u32,
    pub big_endian: bool,
    /// Some pointer of the file counts from a segment.
    pub has_segments: bool,
    pub ty: &'a Type,
    pub convention: Convention,
    pub part: Part,
    pub attributes: &'a FunctionAttributes,
    pub parameters: &'a Parameters,
    /// How many values the parameters and instructions define.
    pub local_count: u32,
    /// Where each block's instructions end.
    pub block_ends: Vec<u32>,
    pub instructions: Vec<Instruction<'a>>,
    pub operands: Vec<Operand>,
    pub numbers: Vec<u64>,
    /// Each follows its own operands, and comes with its number of uses.
    pub constants: Vec<(Constant<'a>, u32)>,
    /// For each branch that repeats a loop with pragmas: its index, and the fields of a `LoopHint`.
    pub loop_hints: Vec<(usize, i64)>,
    pub alias_tags: Vec<AliasTag>,
    pub assembly: Vec<crate::constants::Statement>,
    pub debug: Cow<'a, DebugEvents>,
    pub probes: Probes,
    pub type_mark: u64,
    /// The attributes `heat` and `peak`.
    pub heat: (Heat, i8),
    /// For each switch that a profile has seen: its index, and a weight for each successor.
    pub case_weights: Vec<(usize, Vec<u32>)>,
    /// By local, ascending.
    pub slot_names: Vec<(u32, Name)>,
    /// The symbols that a pass will make it name.
    pub later_references: Vec<Name>,
    /// Its own address, if it calls the hooks of `-finstrument-functions`.
    pub hooked_as: Option<Operand>,
    /// Those for gcov.
    pub arc_counters: Option<Operand>,
    pub counts_atomically: bool,
}

#[derive(Hash)]
pub struct Instruction<'a> {
    pub action: Action<'a>,
    /// The local that holds the result, if there is one. Otherwise that of the next instruction with a result.
    pub local: u32,
    pub operands_end: u32,
    pub numbers_end: u32,
}

/// What an instruction does. The comments say what its operands and numbers are, where that is not plain.
#[derive(Clone, Copy, Hash)]
pub enum Action<'a> {
    Binary {
        operator: u8,
        flags: u8,
    },
    Cast {
        operator: u8,
        flags: u8,
        to: &'a Type,
    },
    Compare {
        predicate: u8,
    },
    Negate,
    Freeze,
    /// The condition comes last.
    Select,
    /// A base and the variable indices, with a stride for each of those.
    Address {
        offset: i64,
        in_bounds: bool,
    },
    /// The numbers are the path to the member.
    Extract,
    Insert,
    ExtractLane,
    /// The vector, the lane's value and its index.
    InsertLane,
    Shuffle,
    /// A block for each operand.
    Phi(&'a Type),
    /// Stack space that lasts for the whole call.
    Slot {
        size: u64,
        align: Align,
        arrays: Arrays,
        /// In a coroutine, it belongs to the call that starts it.
        outside_frame: bool,
    },
    /// The operand is a number of elements.
    Alloca {
        element_size: u64,
        align: Align,
    },
    Load(&'a Type, Access),
    Store(Access),
    Update {
        operator: u8,
        access: Access,
    },
    CompareExchange(Access),
    Fence(Order),
    /// The callee comes first.
    Call(Call<'a>),
    /// An index of [`Listing::assembly`]. As `asm goto` it ends a block, and its numbers are its successors.
    Assembly(usize, Call<'a>),
    /// A `Return` follows.
    TailCall(Call<'a>),
    VaArg(&'a Type),
    /// The personality routine, and then the type of each clause that has one. The numbers are the kinds of
    /// [`weir_ir::clause`].
    LandingPad(&'a Type),
    /// If it is invoked, it ends a block, and its numbers are its successors.
    Intrinsic {
        name: &'a Name,
        ty: &'a Type,
        parameters: &'a Parameters,
        may_reassociate: bool,
    },
    // The numbers of a terminator are its successors.
    Return,
    Jump,
    Branch(Hint),
    /// The value and then the cases; the default block comes first.
    Switch,
    IndirectBranch,
    Invoke(Call<'a>),
    Resume,
    Unreachable,
}

#[derive(Clone, Copy, Hash)]
pub struct Access {
    pub align: Align,
    /// Nothing for a plain access.
    pub order: Option<Order>,
    /// One more than an index of [`Listing::alias_tags`], or zero.
    pub tag: u16,
    /// What a load reads is not null.
    pub non_null: bool,
}

#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub struct Call<'a> {
    pub ty: &'a Type,
    pub site: &'a Parameters,
    pub callee: &'a Parameters,
    pub traits: CallTraits,
    pub convention: Convention,
}

/// An index of the constants, if the top bit is set, and otherwise of the locals.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub struct Operand(u32);

#[derive(Hash)]
pub enum Constant<'a> {
    Zero(&'a Type),
    Bits(&'a Type, u128),
    Words(&'a Type, Box<[u64]>),
    Symbol {
        symbol: SymbolRef,
        thread_local: bool,
    },
    Label(u32),
    /// The address of data that only instructs the compiler.
    Unused,
    Offset(Operand, i64),
    Aggregate(&'a Type, Box<[Operand]>),
    Cast {
        operator: u8,
        operand: Operand,
        to: &'a Type,
    },
    Binary {
        operator: u8,
        left: Operand,
        right: Operand,
    },
}

/// What passes must keep true for a debugger. It has no line, name or source type.
#[derive(Clone, Default, Hash)]
pub struct DebugEvents {
    /// The instructions that begin a statement, ascending.
    pub statements: Vec<u32>,
    /// In the order of their instructions.
    pub bindings: Vec<Binding>,
    pub variable_count: u32,
    /// The locals of the watched slots, ascending.
    pub watched: Vec<u32>,
    /// The addresses of variables that the code keeps in watched slots of their own.
    pub kept: Vec<KeptAddress>,
}

/// A parameter, or the pointer that is `field` bytes after where it points.
#[derive(Clone, Copy, Hash)]
pub struct KeptAddress {
    pub parameter: u32,
    pub field: Option<u32>,
}

/// From `instruction` on, `piece` equals `subject + offset`, or has its home there. Without a subject it is unknown.
#[derive(Clone, Hash)]
pub struct Binding {
    pub instruction: u32,
    pub piece: Piece,
    pub subject: Option<Subject>,
    pub offset: i64,
    pub is_home: bool,
}

/// Its constants stay out of [`Listing::constants`], whose order and counts sway the code.
#[derive(Clone, Copy, Hash)]
pub enum Subject {
    Local(u32),
    /// What the slot that is this local holds.
    HeldBy(u32),
    /// The pointer that is `field` bytes after where the local points, or where what it holds points. A closure has those.
    Captured {
        local: u32,
        is_held: bool,
        field: u32,
    },
    /// One of [`DebugEvents::kept`].
    Kept(u32),
    Constant {
        bits: u64,
        bytes: u8,
    },
}

impl Operand {
    pub const LIMIT: u32 = 1 << 31;

    pub fn local(index: u32) -> Self {
        Self(index)
    }

    pub fn constant(index: usize) -> Self {
        Self(index as u32 | Self::LIMIT)
    }

    /// The index of the local, or else of the constant.
    #[inline]
    pub fn index(self) -> Result<usize, usize> {
        if self.0 < Self::LIMIT { Ok(self.0 as usize) } else { Err((self.0 - Self::LIMIT) as usize) }
    }
}

impl Listing<'_> {
    /// Each symbol that the function names, with how often it does.
    pub fn references(&self) -> impl Iterator<Item = (SymbolRef, u32)> {
        let named = self.constants.iter().filter_map(|(constant, uses)| match constant {
            Constant::Symbol { symbol, .. } => Some((symbol.clone(), *uses)),
            _ => None,
        });
        named.chain(self.later_references.iter().map(|name| (SymbolRef::Named(name.clone()), 1)))
    }

    /// The indices of the instructions in `block`.
    pub fn block(&self, block: usize) -> std::ops::Range<usize> {
        block.checked_sub(1).map_or(0, |previous| self.block_ends[previous] as usize)..self.block_ends[block] as usize
    }

    /// The operands and the numbers of an instruction.
    #[inline]
    pub fn inputs(&self, index: usize) -> (&[Operand], &[u64]) {
        let ends = |index: usize| {
            (self.instructions[index].operands_end as usize, self.instructions[index].numbers_end as usize)
        };
        let (start, end) = (index.checked_sub(1).map_or((0, 0), ends), ends(index));
        (&self.operands[start.0..end.0], &self.numbers[start.1..end.1])
    }

    pub fn successors(&self, block: usize) -> &[u64] {
        self.inputs(self.block_ends[block] as usize - 1).1
    }
}

impl Listing<'_> {
    /// The index of the instruction that defines `local`. A parameter has none.
    pub fn definition(&self, local: u32) -> Option<usize> {
        self.instructions.partition_point(|instruction| instruction.local <= local).checked_sub(1)
    }

    pub fn slot_name(&self, local: u32) -> Option<&Name> {
        self.slot_names.binary_search_by_key(&local, |it| it.0).ok().map(|at| &self.slot_names[at].1)
    }
}
