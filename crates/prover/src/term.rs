//! Expressions of SMT-LIB. All are bit vectors, and a truth value is one bit.
//!
//! Operations on known numbers give known numbers, so that a test of a width does not reach the solver.

use std::{fmt, ops, rc::Rc};

#[derive(Clone)]
pub struct Term {
    text: Rc<str>,
    pub width: u32,
    pub known: Option<u128>,
}

impl Term {
    pub fn new(width: u32, text: String) -> Self {
        Self { text: text.into(), width, known: None }
    }

    /// The low bits of `number`, or `number` with zeros before it.
    pub fn number(width: u32, number: u128) -> Self {
        let number = number & !u128::MAX.unbounded_shl(width);
        Self { known: (width <= u128::BITS).then_some(number), ..Self::new(width, format!("(_ bv{number} {width})")) }
    }

    pub fn truth(holds: bool) -> Self {
        Self::number(1, holds.into())
    }

    /// From one of SMT-LIB's own truth values.
    pub fn test(formula: String) -> Self {
        Self::new(1, format!("(ite {formula} #b1 #b0)"))
    }

    /// As one of SMT-LIB's own truth values.
    pub fn formula(&self) -> String {
        assert_eq!(self.width, 1, "{self} is no truth value");
        format!("(= {self} #b1)")
    }

    pub fn any(tests: impl IntoIterator<Item = Self>) -> Self {
        tests.into_iter().fold(Self::truth(false), |any, test| &any | &test)
    }

    /// A number of the same width.
    pub fn like(&self, number: impl Into<u128>) -> Self {
        Self::number(self.width, number.into())
    }

    pub fn known_signed(&self) -> Option<i128> {
        let unused = u128::BITS.checked_sub(self.width)?;
        self.known.map(|number| (number as i128) << unused >> unused)
    }

    /// `fold` computes the same on known operands.
    fn binary(&self, name: &str, other: &Self, fold: impl Fn(u128, u128) -> u128) -> Self {
        match (self.known, other.known) {
            (Some(a), Some(b)) => self.like(fold(a, b)),
            _ => self.apply(name, other),
        }
    }

    pub fn apply(&self, name: &str, other: &Self) -> Self {
        assert_eq!(self.width, other.width, "{name} of {self} and {other}");
        Self::new(self.width, format!("({name} {self} {other})"))
    }

    pub fn equals(&self, other: &Self) -> Self {
        let known = self.known.zip(other.known).map(|(a, b)| a == b);
        known.map_or_else(|| Self::test(self.apply("=", other).to_string()), Self::truth)
    }

    pub fn is(&self, number: impl Into<u128>) -> Self {
        self.equals(&self.like(number))
    }

    pub fn is_below(&self, other: &Self, signed: bool) -> Self {
        let (name, known) = match signed {
            true => ("bvslt", self.known_signed().zip(other.known_signed()).map(|(a, b)| a < b)),
            false => ("bvult", self.known.zip(other.known).map(|(a, b)| a < b)),
        };
        known.map_or_else(|| Self::test(self.apply(name, other).to_string()), Self::truth)
    }

    pub fn select(&self, yes: &Self, no: &Self) -> Self {
        assert_eq!(yes.width, no.width, "a choice between {yes} and {no}");
        match self.known {
            Some(0) => no.clone(),
            Some(_) => yes.clone(),
            None => Self::new(yes.width, format!("(ite {} {yes} {no})", self.formula())),
        }
    }

    /// The solver is told what this is, as it is for a division, in the form that suits its method.
    pub fn shifted_left(&self, count: &Self) -> Self {
        if count.known == Some(0) {
            return self.clone();
        }
        self.binary(&format!("weir-shl-{}", self.width), count, |a, b| a.unbounded_shl(b.min(128) as u32))
    }

    pub fn quotient(&self, divisor: &Self, signed: bool) -> Self {
        self.apply(&format!("weir-{}-{}", if signed { "sdiv" } else { "udiv" }, self.width), divisor)
    }

    pub fn remainder(&self, divisor: &Self, signed: bool) -> Self {
        self.apply(&format!("weir-{}-{}", if signed { "srem" } else { "urem" }, self.width), divisor)
    }

    pub fn shifted_right(&self, count: &Self, signed: bool) -> Self {
        let signed_value = self.known_signed().unwrap_or_default();
        match signed {
            true => self.binary("bvashr", count, |_, b| signed_value.unbounded_shr(b.min(128) as u32) as u128),
            false => self.binary("bvlshr", count, |a, b| a.unbounded_shr(b.min(128) as u32)),
        }
    }

    /// The `width` bits from bit `low` on.
    pub fn part(&self, low: u32, width: u32) -> Self {
        match self.known {
            Some(number) => Self::number(width, number >> low),
            None => Self::new(width, format!("((_ extract {} {low}) {self})", low + width - 1)),
        }
    }

    pub fn sign(&self) -> Self {
        self.part(self.width - 1, 1)
    }

    pub fn resized(&self, width: u32, signed: bool) -> Self {
        let extended = if signed { self.known_signed().map(i128::cast_unsigned) } else { self.known };
        match extended {
            _ if width == self.width => self.clone(),
            _ if width < self.width => self.part(0, width),
            Some(number) if width <= u128::BITS => Self::number(width, number),
            _ => {
                let name = if signed { "sign_extend" } else { "zero_extend" };
                Self::new(width, format!("((_ {name} {}) {self})", width - self.width))
            }
        }
    }

    /// Whether `width` bits can hold the same number.
    pub fn fits(&self, width: u32, signed: bool) -> Self {
        self.resized(width, signed).resized(self.width, signed).equals(self)
    }

    /// `parts` has the most significant first.
    pub fn joined(parts: impl IntoIterator<Item = Self>) -> Self {
        let join = |high: Self, low: Self| Self::new(high.width + low.width, format!("(concat {high} {low})"));
        parts.into_iter().reduce(join).expect("there is a part")
    }

    /// What `compute` makes of this term, which it may mention often without the text growing.
    pub fn shared(&self, compute: impl FnOnce(&Self) -> Self) -> Self {
        if self.known.is_some() {
            return compute(self);
        }
        let body = compute(&Self::new(self.width, "it".into()));
        Self::new(body.width, format!("(let ((it {self})) {body})"))
    }

    pub fn trailing_zeros(&self) -> Self {
        self.zeros_before(|count| count)
    }

    pub fn leading_zeros(&self) -> Self {
        self.zeros_before(|count| self.width - 1 - count)
    }

    /// How many zeros come before the first one, when bit `place(n)` is looked at after `n` others.
    fn zeros_before(&self, place: impl Fn(u32) -> u32) -> Self {
        self.shared(|it| {
            let step = |later, count| it.part(place(count), 1).select(&it.like(count), &later);
            (0..it.width).rev().fold(it.like(it.width), step)
        })
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $name:literal $fold:expr;)*) => {$(
        impl ops::$trait for &Term {
            type Output = Term;

            fn $method(self, other: Self) -> Term {
                self.binary($name, other, $fold)
            }
        }
    )*};
}

operators! {
    Add add "bvadd" u128::wrapping_add;
    Sub sub "bvsub" u128::wrapping_sub;
    Mul mul "bvmul" u128::wrapping_mul;
    BitAnd bitand "bvand" |a, b| a & b;
    BitOr bitor "bvor" |a, b| a | b;
    BitXor bitxor "bvxor" |a, b| a ^ b;
}

impl ops::Not for &Term {
    type Output = Term;

    fn not(self) -> Term {
        self.known.map_or_else(|| Term::new(self.width, format!("(bvnot {self})")), |number| self.like(!number))
    }
}

impl ops::Neg for &Term {
    type Output = Term;

    fn neg(self) -> Term {
        &self.like(0u8) - self
    }
}

impl fmt::Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}
