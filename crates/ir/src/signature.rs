//! Signatures of functions and calls.

use serde::{Deserialize, Serialize};

use crate::{Align, Reg, Type};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature {
    pub convention: Convention,
    /// A call's signature lists every argument, variadic ones too.
    pub params: Vec<Param>,
    pub results: Vec<Param>,
    /// For a variadic function, how many parameters come before the `...`.
    pub fixed_params: Option<u32>,
    pub traits: CallTraits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Convention {
    /// The platform's C ABI, which classifies an aggregate as a whole.
    #[default]
    C,
    /// The platform's C ABI as front ends have lowered it for LLVM: each scalar of an aggregate goes by itself.
    Llvm,
    /// Each scalar takes the next register of its kind, as a parameter and as a result; see [`RegisterAbi`](crate::RegisterAbi).
    Weir,
    /// Like `Llvm`, with the registers of Windows.
    Windows,
    /// Like `Llvm`, but the callee also keeps nearly all word registers.
    PreserveMost,
    /// The same, and the float registers too.
    PreserveAll,
    /// The callee keeps only the frame pointer, and more parameters go in registers.
    PreserveNone,
    /// The processor is the caller. It passes a pointer to its record of the interrupted code, and maybe an error code.
    Interrupt,
    /// After call expansion: only the parts that travel in registers are listed, each with its register.
    Registers,
}

/// A parameter or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Param {
    pub ty: Type,
    pub passing: Passing,
    /// The pointer is the only way to its object: `restrict`, or a fresh allocation.
    pub no_alias: bool,
    /// The result points to a new object, whose size is the product of the parameters with this mark.
    pub sizes_result: bool,
    /// Set under [`Convention::Registers`].
    pub reg: Option<Reg>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Passing {
    #[default]
    Plain,
    SignExtend,
    ZeroExtend,
    /// A pointer to bytes of which the callee gets its own copy.
    ByVal {
        size: u32,
        align: Align,
    },
    /// A closure's environment: the last parameter under [`Convention::Weir`], in a register of its own.
    Context,
    /// A pointer to where the callee puts its result.
    StructReturn,
    /// The first of `parts` consecutive parameters that were split from one wide number.
    Split {
        parts: u8,
    },
    /// The first of `parts` consecutive parameters that make up one aggregate, which has this alignment on the stack.
    Group {
        parts: u8,
        align: Align,
    },
    /// The first of `parts` consecutive parameters that make up a vector, or an aggregate of vectors.
    Lanes {
        parts: u8,
    },
}

impl Passing {
    /// How many parameters belong together from this one on, if it says.
    pub fn parts_mut(&mut self) -> Option<&mut u8> {
        match self {
            Self::Split { parts } | Self::Group { parts, .. } | Self::Lanes { parts } => Some(parts),
            _ => None,
        }
    }
}

impl From<Type> for Param {
    fn from(ty: Type) -> Self {
        Self { ty, passing: Passing::Plain, no_alias: false, sizes_result: false, reg: None }
    }
}

impl Signature {
    /// Whether a collector may run, and move objects, during such a call.
    pub fn may_collect(&self) -> bool {
        !self.traits.intersects(CallTraits::NO_COLLECT | CallTraits::NO_WRITE)
    }

    /// A C signature of plain parameters and results.
    pub fn new(params: &[Type], results: &[Type]) -> Self {
        let plain = |types: &[Type]| types.iter().map(|&ty| ty.into()).collect();
        Self { params: plain(params), results: plain(results), ..Self::default() }
    }
}

/// What is promised about a call, or about every call of a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallTraits(u32);

bitflags::bitflags! {
    impl CallTraits: u32 {
        const NO_RETURN = 1;
        const RETURNS_TWICE = 1 << 1;
        const COLD = 1 << 2;
        /// Changes no memory that the caller can see.
        const NO_WRITE = 1 << 3;
        /// Reads no memory that the caller can change.
        const NO_READ = 1 << 4;
        /// Touches only objects that its arguments point into.
        const ARG_MEMORY = 1 << 5;
        const WILL_RETURN = 1 << 6;
        const NO_UNWIND = 1 << 7;
        /// The callee is not the library function of its name.
        const NO_BUILTIN = 1 << 8;
        const NO_INLINE = 1 << 9;
        const ALWAYS_INLINE = 1 << 10;
        /// Must not become a tail call.
        const NO_TAIL = 1 << 11;
        /// Runs no collector.
        const NO_COLLECT = 1 << 24;
        /// An indirect call that may reach code without a mark for branch targets.
        const NO_TRACK = 1 << 12;
        /// After call expansion: of the callee-saved registers, only the frame pointer survives.
        const KEEPS_NOTHING = 1 << 13;
        /// After call expansion: the convention was [`Convention::Interrupt`].
        const FROM_INTERRUPT = 1 << 14;
        /// After call expansion: the interrupt came with an error code.
        const HAS_ERROR_CODE = 1 << 15;
        /// After call expansion: the function makes room for the argument registers just below its stack arguments.
        const HAS_HOMES = 1 << 16;
        /// After call expansion: the results of an `Invoke` stay in their registers, and are not put in the `Landing` slot.
        const RESULTS_STAY = 1 << 17;
    }
}
