//! The types of values.

use serde::{Deserialize, Serialize};

use crate::AggregateId;

/// A type, packed into one word: its kind, a width in bits or an aggregate's id, and a vector's type of lane.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Serialize, Deserialize)]
pub struct Type(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeKind {
    Void,
    Mem,
    Flags,
    Int,
    Ptr,
    Float,
    Vector,
    Aggregate,
}

impl Type {
    pub const VOID: Self = Self::new(TypeKind::Void, 0);
    pub const MEM: Self = Self::new(TypeKind::Mem, 0);
    pub const FLAGS: Self = Self::new(TypeKind::Flags, 0);
    pub const BOOL: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const I128: Self = Self::int(128);
    pub const F16: Self = Self::float(16);
    pub const F32: Self = Self::float(32);
    pub const F64: Self = Self::float(64);
    pub const F80: Self = Self::float(80);
    pub const F128: Self = Self::float(128);

    /// The sum of two `f64`s, of which the first in memory is the nearest to it.
    pub const F64_PAIR: Self = Self(Self::F128.0 | 1 << Self::LANE_SHIFT);
    /// The upper half of an `f32`. It is only moved, stored and passed.
    pub const BF16: Self = Self(Self::F16.0 | 1 << Self::LANE_SHIFT);

    /// The widest integer type.
    pub const MAX_INT_BITS: u32 = 1 << 16;

    /// The widest integer that the optimizer and the interpreter see. Wider ones are cut into words first.
    pub const MAX_WHOLE_BITS: u32 = 128;

    pub const MAX_LANES: u32 = 2048;

    /// Where a vector has its lanes' width, in 8 bits, and then their kind, in 2.
    const LANE_SHIFT: u32 = 22;
    /// The kind of lane that comes after integers, pointers and floats.
    const BF16_LANES: u32 = 3;

    const fn new(kind: TypeKind, payload: u32) -> Self {
        Self(payload << 3 | kind as u32)
    }

    pub const fn int(bits: u32) -> Self {
        Self::new(TypeKind::Int, bits)
    }

    pub const fn ptr(bits: u32) -> Self {
        Self::new(TypeKind::Ptr, bits)
    }

    /// A pointer that a collector may change.
    pub const fn reference(bits: u32) -> Self {
        Self(Self::ptr(bits).0 | 1 << Self::LANE_SHIFT)
    }

    pub const fn float(bits: u32) -> Self {
        Self::new(TypeKind::Float, bits)
    }

    /// A vector of integers, pointers or floats, with at most `MAX_LANES` lanes of at most `MAX_WHOLE_BITS`.
    pub const fn vector(lane: Self, lanes: u32) -> Self {
        assert!(lane.bits() <= Self::MAX_WHOLE_BITS, "a lane is too wide for a vector");
        let kind = if lane.0 == Self::BF16.0 { Self::BF16_LANES } else { lane.kind() as u32 - TypeKind::Int as u32 };
        let lane_code = kind << 8 | lane.bits();
        Self(Self::new(TypeKind::Vector, lane.bits() * lanes).0 | lane_code << Self::LANE_SHIFT)
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 & 7 == TypeKind::Vector as u32
    }

    /// The type of a vector's lanes. Any other type is its own.
    #[inline]
    pub const fn lane(self) -> Self {
        let code = self.0 >> Self::LANE_SHIFT;
        match code >> 8 {
            _ if !self.is_vector() => self,
            Self::BF16_LANES => Self::BF16,
            kind => Self((code & 0xff) << 3 | (kind + TypeKind::Int as u32)),
        }
    }

    /// How many lanes a vector has. Any other type has one.
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { self.bits() / self.lane().bits() } else { 1 }
    }

    pub const fn with_lanes(self, lanes: u32) -> Self {
        Self::vector(self.lane(), lanes)
    }

    /// The vector of as many integer lanes, each as wide as those of this one.
    pub const fn mask(self) -> Self {
        Self::vector(Self::int(self.lane().bits()), self.lanes())
    }

    /// The vector of the same width with lanes of another type.
    pub const fn viewed_as(self, lane: Self) -> Self {
        Self::vector(lane, self.bits() / lane.bits())
    }

    pub fn aggregate(id: AggregateId) -> Self {
        Self::new(TypeKind::Aggregate, id.as_u32())
    }

    #[inline]
    pub const fn kind(self) -> TypeKind {
        use TypeKind::*;
        [Void, Mem, Flags, Int, Ptr, Float, Vector, Aggregate][self.0 as usize & 7]
    }

    /// One of 16 places, which differs among the usual types.
    #[inline]
    pub(crate) const fn bucket(self) -> usize {
        (self.0.wrapping_mul(0x9e39_005b) >> 28) as usize
    }

    /// The width of any type but an aggregate.
    #[inline]
    pub const fn bits(self) -> u32 {
        (self.0 & ((1 << Self::LANE_SHIFT) - 1)) >> 3
    }

    /// The bytes that a load or store of any type but an aggregate touches.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn as_aggregate(self) -> Option<AggregateId> {
        (self.kind() == TypeKind::Aggregate).then_some(AggregateId::from_u32(self.0 >> 3))
    }

    #[inline]
    pub fn is_int(self) -> bool {
        self.kind() == TypeKind::Int
    }

    #[inline]
    pub fn is_ref(self) -> bool {
        self.is_ptr() && self.0 >> Self::LANE_SHIFT != 0
    }

    /// A `ptr` or a `ref`.
    #[inline]
    pub fn is_ptr(self) -> bool {
        self.kind() == TypeKind::Ptr
    }

    #[inline]
    pub fn is_float(self) -> bool {
        self.kind() == TypeKind::Float
    }

    /// An integer or a pointer.
    #[inline]
    pub fn is_word(self) -> bool {
        self.is_int() || self.is_ptr()
    }

    /// Anything that can be stored or passed.
    #[inline]
    pub fn is_data(self) -> bool {
        self.0 & 7 >= TypeKind::Int as u32
    }

    /// Whether an integer, a float or a vector has a width that the IR knows.
    pub fn has_valid_width(self) -> bool {
        match self.kind() {
            TypeKind::Int => (1..=Self::MAX_INT_BITS).contains(&self.bits()),
            TypeKind::Float => matches!(self.bits(), 16 | 32 | 64 | 80 | 128),
            TypeKind::Vector => self.lane().has_valid_width() && (1..=Self::MAX_LANES).contains(&self.lanes()),
            _ => true,
        }
    }

    /// What ends the names of the C library's functions on this float type, as in `sqrtf`.
    pub fn math_suffix(self) -> &'static str {
        match self.bits() {
            32 => "f",
            64 => "",
            bits if bits == 80 || self == Self::F64_PAIR => "l",
            _ => "f128",
        }
    }

    /// The low bits of `value` that this type holds, read as signed.
    #[inline]
    pub fn sext(self, value: i64) -> i64 {
        let unused = 64 - self.bits().clamp(1, 64);
        value << unused >> unused
    }

    /// The low bits of `value` that this type holds, read as unsigned.
    #[inline]
    pub fn zext(self, value: i64) -> u64 {
        let unused = 64 - self.bits().clamp(1, 64);
        (value as u64) << unused >> unused
    }

    /// The one form in which a `Const` holds `value`: sign-extended, except that true is 1. A vector's `Const`
    /// holds what each of its lanes does.
    #[inline]
    pub fn normalize(self, value: i64) -> i64 {
        if self.lane() == Self::BOOL { value & 1 } else { self.lane().sext(value) }
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.kind() {
            TypeKind::Void => out.write_str("void"),
            TypeKind::Mem => out.write_str("mem"),
            TypeKind::Flags => out.write_str("flags"),
            TypeKind::Ptr => out.write_str(if self.is_ref() { "ref" } else { "ptr" }),
            TypeKind::Int => write!(out, "i{}", self.bits()),
            TypeKind::Float if *self == Self::F64_PAIR => out.write_str("f64pair"),
            TypeKind::Float if *self == Self::BF16 => out.write_str("bf16"),
            TypeKind::Float => write!(out, "f{}", self.bits()),
            TypeKind::Vector => write!(out, "{}x{}", self.lane(), self.lanes()),
            TypeKind::Aggregate => write!(out, "agg{}", self.bits()),
        }
    }
}

impl std::fmt::Debug for Type {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, out)
    }
}

/// A struct or small array as a value. A field's aggregate has a lower id than its parent.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    /// Each field's type and byte offset.
    pub fields: Vec<(Type, u32)>,
    pub size: u32,
    pub align: Align,
}

/// An alignment: a power of two, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Align(u8);

impl Align {
    pub const BYTE: Self = Self(0);

    /// The largest alignment that divides `bytes`.
    pub const fn of(bytes: u64) -> Self {
        Self((bytes | 1 << 32).trailing_zeros() as u8)
    }

    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    /// The alignment that is left `offset` bytes further on.
    pub fn at_offset(self, offset: i64) -> Self {
        self.min(Self::of(offset as u64))
    }
}
