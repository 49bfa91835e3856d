//! What a value holds while a function runs.

use std::fmt;

use crate::{Function, Type};

#[derive(Clone, PartialEq, Eq)]
pub enum Datum {
    Scalar(Scalar),
    Aggregate(Vec<Datum>),
}

/// Up to 128 bits. Those above the type's width are zero.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Scalar {
    /// Even poison and unspecified bits have some value here, as they have on a machine.
    pub bits: u128,
    /// The bits that are fixed, but that another correct run could have otherwise.
    pub unspecified: u128,
    pub is_poison: bool,
}

/// Stands in for unspecified bits. It is neither zero nor all ones, on which wrong code could be right by luck.
pub(super) const GARBAGE: u128 = u128::from_ne_bytes([0xa5; 16]);

/// The lowest `bits` bits.
pub(super) fn low_bits(bits: u32) -> u128 {
    u128::MAX.checked_shr(128u32.saturating_sub(bits)).unwrap_or(0)
}

impl Scalar {
    pub fn new(ty: Type, bits: u128) -> Self {
        Self { bits, ..Self::default() }.truncated(ty.bits())
    }

    pub(super) fn arbitrary(ty: Type) -> Self {
        Self { bits: GARBAGE, unspecified: u128::MAX, is_poison: false }.truncated(ty.bits())
    }

    /// Whether every correct run has these bits.
    pub fn is_determined(self) -> bool {
        !self.is_poison && self.unspecified == 0
    }

    pub(super) fn truncated(self, bits: u32) -> Self {
        self.map(|all| all & low_bits(bits))
    }

    /// Moves the bits, and what is known of them.
    pub(super) fn map(self, shuffle: impl Fn(u128) -> u128) -> Self {
        Self { bits: shuffle(self.bits), unspecified: shuffle(self.unspecified), ..self }
    }

    /// For two scalars whose bits do not overlap.
    pub(super) fn join(self, other: Self) -> Self {
        let is_poison = self.is_poison || other.is_poison;
        Self { bits: self.bits | other.bits, unspecified: self.unspecified | other.unspecified, is_poison }
    }

    /// A narrow value as a register or a byte holds it: the bits from `from` up to `to` are unspecified.
    pub(super) fn padded(self, from: u32, to: u32) -> Self {
        self.truncated(from).join(Self::arbitrary(Type::I128).map(|all| all & !low_bits(from))).truncated(to)
    }

    /// Whether a program that gave `original` may give this instead.
    pub fn refines(self, original: Self) -> bool {
        original.is_poison || !self.is_poison && (self.bits ^ original.bits) & !original.unspecified == 0
    }
}

impl Datum {
    /// A vector has `bits` in each lane.
    pub fn new(ty: Type, bits: u128) -> Self {
        let lane = Scalar::new(ty.lane(), bits).into();
        if ty.is_vector() { Self::Aggregate(vec![lane; ty.lanes() as usize]) } else { lane }
    }

    /// An aggregate gives poison.
    pub fn scalar(&self) -> Scalar {
        match self {
            Self::Scalar(scalar) => *scalar,
            Self::Aggregate(_) => Scalar { is_poison: true, ..Scalar::default() },
        }
    }

    pub(super) fn fields(&self) -> &[Self] {
        if let Self::Aggregate(fields) = self { fields } else { &[] }
    }

    /// Changes each scalar of a datum of type `ty`.
    pub(super) fn map(&self, f: &Function, ty: Type, change: &impl Fn(Type, Scalar) -> Scalar) -> Self {
        if ty.is_vector() {
            return Self::Aggregate(self.fields().iter().map(|lane| lane.map(f, ty.lane(), change)).collect());
        }
        let Some(id) = ty.as_aggregate() else { return change(ty, self.scalar()).into() };
        let fields = self.fields().iter().zip(&f.aggregates[id].fields);
        Self::Aggregate(fields.map(|(field, &(ty, _))| field.map(f, ty, change)).collect())
    }

    pub fn refines(&self, original: &Self) -> bool {
        match (self, original) {
            (Self::Scalar(new), Self::Scalar(old)) => new.refines(*old),
            (Self::Aggregate(new), Self::Aggregate(old)) => all_refine(new, old),
            _ => false,
        }
    }
}

pub(super) fn all_refine(new: &[Datum], old: &[Datum]) -> bool {
    new.len() == old.len() && new.iter().zip(old).all(|(new, old)| new.refines(old))
}

impl From<Scalar> for Datum {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.is_poison, self.unspecified) {
            (true, _) => write!(out, "poison"),
            (_, 0) => write!(out, "{:#x}", self.bits),
            (_, mask) => write!(out, "{:#x} but for the bits {mask:#x}", self.bits),
        }
    }
}

impl fmt::Debug for Datum {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => scalar.fmt(out),
            Self::Aggregate(fields) => out.debug_set().entries(fields).finish(),
        }
    }
}
