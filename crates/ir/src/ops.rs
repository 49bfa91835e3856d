//! Ops, and the rows that describe them. `rulegen` generates the rows from `.ops` files.

use crate::{RegSet, Type};

include!(concat!(env!("OUT_DIR"), "/generic_ops.rs"));

/// A generic op (see [`op`]) or an op of the function's target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Op(pub u16);

impl Op {
    pub const FIRST_MACHINE: usize = 256;

    #[inline]
    pub fn is_generic(self) -> bool {
        (self.0 as usize) < Self::FIRST_MACHINE
    }
}

/// All that shared code knows about an op.
#[derive(Debug)]
pub struct OpRow {
    pub name: &'static str,
    pub traits: Traits,
    /// For an op with [`Traits::RESULTS`], `regs` constrains its `Result`.
    pub result: Operand,
    pub args: &'static [Operand],
    /// The index of the operand that may repeat any number of times.
    pub variadic: Option<usize>,
    pub fields: &'static [Field],
    pub reference: RefClass,
    /// Destroyed by the op. Only an operand that is fixed to one of them may be read from it.
    pub clobbers: RegSet,
}

impl OpRow {
    /// Whether the op has any of `traits`.
    #[inline]
    pub fn is(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    /// The operand that describes argument `index` of a value with `count` arguments.
    pub fn operand(&self, index: usize, count: usize) -> Option<&'static Operand> {
        match self.variadic {
            Some(repeated) if index > repeated => {
                self.args.get((index + self.args.len()).saturating_sub(count).max(repeated))
            }
            Some(repeated) if index == repeated && count < self.args.len() => self.args.get(index + 1),
            _ => self.args.get(index),
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u32 {
        /// Has no arguments, is interned, belongs to no block, and is rematerialized where it is needed.
        const LEAF = 1;
        /// Its meaning depends on its place, so it is never moved or merged with an equal value.
        const PINNED = 1 << 1;
        /// Valid before and after lowering: a generic op for the encoder, or a machine op of call expansion.
        const PORTABLE = 1 << 2;
        const COMMUTATIVE = 1 << 3;
        /// May be removed, but not run where the program would not have run it.
        const TRAPS = 1 << 4;
        /// The last argument is the current memory.
        const READS_MEMORY = 1 << 5;
        /// The value is the new memory.
        const WRITES_MEMORY = 1 << 6;
        /// Yields its data through `Result` values.
        const RESULTS = 1 << 7;
        const TERMINATOR = 1 << 8;
        /// Destroys the caller-saved registers and the flags, and needs an aligned stack.
        const CALL = 1 << 9;
        /// Moves or observes the stack pointer.
        const DYNAMIC_STACK = 1 << 10;
        const FRAME_POINTER = 1 << 11;
        /// The result is in the first argument's register.
        const TIED = 1 << 12;
        /// The result is written before all arguments are read, so it shares a register with no untied one.
        const EARLY = 1 << 13;
        const CLOBBERS_FLAGS = 1 << 14;
        /// Any result register will do, but the first argument's gives a shorter encoding.
        const PREFERS_TIED = 1 << 15;
        /// Has an effect although it neither writes memory nor ends a block.
        const EFFECT_ONLY = 1 << 16;
        /// With `RESULTS`: result `n` is in the `n`th of the result's registers.
        const REGISTER_EACH = 1 << 17;

        /// Stays even when nothing uses it.
        const EFFECT = Self::WRITES_MEMORY.bits() | Self::TERMINATOR.bits() | Self::EFFECT_ONLY.bits();
    }
}

#[derive(Debug)]
pub struct Operand {
    pub class: Class,
    pub regs: RegSet,
    /// The encoder can read it from a spill slot. At most one operand of a value is.
    pub memory: bool,
}

/// The types that an operand may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Any,
    Data,
    Word,
    Int,
    Bool,
    Ptr,
    Float,
    Vector,
    Aggregate,
    Mem,
    Flags,
    Void,
    LikeResult,
    LikeFirst,
}

/// What an op's `{...}` may refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefClass {
    None,
    Symbol,
    Slot,
    Signature,
    Assembly,
    /// A symbol, a slot or nothing.
    Any,
}

/// A part of a value's `aux`. Fields of 32 or 64 bits are signed.
#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub shift: u32,
    pub bits: u32,
    /// The names of an enumeration's values; empty for a number.
    pub names: &'static [&'static str],
}

impl Field {
    /// The bits of `aux` that hold the field.
    pub fn mask(&self) -> i64 {
        ((u64::MAX >> (64 - self.bits)) << self.shift) as i64
    }

    pub fn get(&self, aux: i64) -> i64 {
        let ty = Type::int(self.bits);
        if self.bits >= 32 { ty.sext(aux >> self.shift) } else { ty.zext(aux >> self.shift) as i64 }
    }
}

impl Cond {
    /// The condition that holds exactly when this one does not.
    pub fn negated(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }

    /// The same test with the operands exchanged.
    pub fn swapped(self) -> Self {
        use Cond::*;
        [Eq, Ne, Gt, Le, Lt, Ge, Gtu, Leu, Ltu, Geu][self as usize]
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Lt | Self::Ge | Self::Gt | Self::Le)
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Self::Eq | Self::Ne)
    }

    /// Whether the condition holds when the first operand compares to the second as `order`.
    pub fn accepts(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Lt | Self::Ltu => order.is_lt(),
            Self::Ge | Self::Geu => order.is_ge(),
            Self::Gt | Self::Gtu => order.is_gt(),
            Self::Le | Self::Leu => order.is_le(),
        }
    }

    /// Compares two `Const`s of type `ty`.
    pub fn holds(self, ty: Type, a: i64, b: i64) -> bool {
        self.accepts(if self.is_signed() { ty.sext(a).cmp(&ty.sext(b)) } else { ty.zext(a).cmp(&ty.zext(b)) })
    }
}

impl FloatCond {
    pub const ANY_ORDER: u8 = 0b1111;

    /// The bit that stands for one way in which two floats compare. `None` is unordered.
    pub fn order_bit(order: Option<std::cmp::Ordering>) -> u8 {
        order.map_or(0b1000, |order| 1 << (order as i8 + 1))
    }

    /// The orders for which the condition holds.
    pub fn orders(self) -> u8 {
        match self {
            Self::Olt => 0b001,
            Self::Oeq => 0b010,
            Self::Ole => 0b011,
            Self::Ogt => 0b100,
            Self::One => 0b101,
            Self::Oge => 0b110,
            Self::Ord => 0b111,
            unordered => Self::ANY_ORDER ^ unordered.negated().orders(),
        }
    }

    /// The same test with the operands exchanged.
    pub fn swapped(self) -> Self {
        use FloatCond::*;
        [Oeq, Une, Ogt, Ule, Olt, Uge, Oge, Ult, Ole, Ugt, One, Ueq, Ord, Uno][self as usize]
    }

    /// The condition that holds exactly when this one does not.
    pub fn negated(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }
}
