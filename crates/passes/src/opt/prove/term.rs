//! The two sides of an inequality, as mathematical integers, which do not wrap.

use std::ops::{Add, Neg};

use weir_ir::{Function, Type, Value};

/// Whether the prover reasons about this type.
pub fn is_number(ty: Type) -> bool {
    ty.is_word() && ty.bits() <= 64
}

/// A value read as signed or as unsigned, perhaps negated.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Atom {
    /// `Value::NONE` stands for zero.
    pub value: Value,
    pub is_signed: bool,
    pub is_negated: bool,
    /// The width of the value.
    bits: u8,
}

#[derive(Clone, Copy, Default)]
pub struct Term {
    pub atom: Atom,
    pub offset: i128,
}

impl Term {
    pub fn number(offset: i128) -> Self {
        Self { atom: Atom::default(), offset }
    }

    /// A constant of type `ty`.
    pub fn bits(ty: Type, bits: i64, is_signed: bool) -> Self {
        Self::number(if is_signed { ty.sext(bits).into() } else { ty.zext(bits).into() })
    }

    pub fn of(f: &Function, value: Value, is_signed: bool) -> Self {
        match f.constant(value) {
            Some(bits) => Self::bits(f[value].ty, bits, is_signed),
            None => Atom { value, is_signed, is_negated: false, bits: f[value].ty.bits() as u8 }.into(),
        }
    }

    pub fn is_constant(self) -> bool {
        self.atom.value.is_none()
    }

    /// The most that it can be by its type alone.
    #[inline]
    pub fn most(self) -> i128 {
        let Atom { is_signed, is_negated, bits, .. } = self.atom;
        let largest = u64::MAX.unbounded_shr(64 + u32::from(is_signed) - u32::from(bits));
        let below_zero = largest.wrapping_add(1) * u64::from(is_signed);
        self.offset + i128::from(std::hint::select_unpredictable(is_negated, below_zero, largest))
    }

    #[inline]
    pub fn least(self) -> i128 {
        -(-self).most()
    }

    /// `inner`, with the sign that the atom of this term has.
    pub fn signed_like(self, inner: Self) -> Self {
        if self.atom.is_negated { -inner } else { inner }
    }

    /// This term with `inner` in the place of its value.
    pub fn with(self, inner: Self) -> Self {
        self.signed_like(inner) + self.offset
    }

    pub fn read_as(self, is_signed: bool) -> Self {
        Self { atom: Atom { is_signed, ..self.atom }, ..self }
    }
}

impl From<Atom> for Term {
    fn from(atom: Atom) -> Self {
        Self { atom, offset: 0 }
    }
}

impl Neg for Term {
    type Output = Self;

    fn neg(self) -> Self {
        let is_negated = !self.atom.is_negated && !self.is_constant();
        Self { atom: Atom { is_negated, ..self.atom }, offset: -self.offset }
    }
}

impl Add<i128> for Term {
    type Output = Self;

    fn add(self, more: i128) -> Self {
        Self { offset: self.offset + more, ..self }
    }
}
