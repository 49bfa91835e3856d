//! The least and the greatest number that an integer can be, from the op that computes it. No promise of an op is used.

use weir_ir::{Function, Type, Value, op};

use super::known_bits::known_bits;

/// Both ends belong to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub least: i128,
    pub most: i128,
}

impl Interval {
    pub fn of_width(bits: u32, is_signed: bool) -> Self {
        let least = if is_signed { -1 << (bits - 1) } else { 0 };
        Self { least, most: least + (1 << bits) - 1 }
    }

    pub fn is_within(self, other: Self) -> bool {
        other.least <= self.least && self.most <= other.most
    }

    pub fn fits(self, bits: u32, is_signed: bool) -> bool {
        self.is_within(Self::of_width(bits, is_signed))
    }

    /// The greatest distance from zero.
    pub fn magnitude(self) -> i128 {
        self.most.max(-self.least)
    }

    pub fn union(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    /// What the low `bits` of these numbers mean as signed or as unsigned.
    pub fn read_as(self, bits: u32, is_signed: bool) -> Self {
        let whole = Self::of_width(bits, is_signed);
        let shift = (self.least - whole.least).div_euclid(1 << bits) << bits;
        let moved = Self { least: self.least - shift, most: self.most - shift };
        if moved.is_within(whole) { moved } else { whole }
    }

    /// The interval of `value` read as signed, given those of its operands. The type has at most 64 bits.
    /// A vector op on a scalar type stands for one of its lanes.
    pub fn of(f: &Function, value: Value, operand: impl Fn(Value) -> Self) -> Self {
        let (ty, args) = (f[value].ty, f.args(value));
        let signed = |index: usize| operand(args[index]);
        let unsigned = |index: usize| signed(index).read_as(f[args[index]].ty.bits(), false);
        let count = || f.constant(args[1]).filter(|&count| (0..ty.bits().into()).contains(&count));
        let exact = match f[value].op {
            op::Const => Some(Self::between(f[value].aux.into(), f[value].aux.into())),
            op::Zext => Some(unsigned(0)),
            op::Sext | op::Trunc | op::Freeze if is_number(f[args[0]].ty) => Some(signed(0)),
            op::Add => signed(0).corners(signed(1), i128::checked_add),
            op::Sub => signed(0).corners(signed(1), i128::checked_sub),
            op::Mul => signed(0).corners(signed(1), i128::checked_mul),
            op::MulHi => signed(0).corners(signed(1), |x, y| Some(x.checked_mul(y)? >> ty.bits())),
            op::MulHiU => unsigned(0).corners(unsigned(1), |x, y| Some(x.checked_mul(y)? >> ty.bits())),
            op::Neg => Some(Self::between(-signed(0).least, -signed(0).most)),
            op::Not => Some(Self::between(!signed(0).least, !signed(0).most)),
            op::Shl => count().map(|count| Self::between(signed(0).least << count, signed(0).most << count)),
            op::Sar => count().map(|count| Self::between(signed(0).least >> count, signed(0).most >> count)),
            op::Shr => count().map(|count| Self::between(unsigned(0).least >> count, unsigned(0).most >> count)),
            op::And if signed(0).least >= 0 || signed(1).least >= 0 => {
                Some(Self::between(0, unsigned(0).most.min(unsigned(1).most)))
            }
            op::And | op::Or | op::Xor => Some(signed(0).union(signed(1)).filled()),
            op::Select => Some(signed(1).union(signed(2))),
            op::VMin => signed(0).corners(signed(1), |x, y| Some(x.min(y))),
            op::VMax => signed(0).corners(signed(1), |x, y| Some(x.max(y))),
            op::VMinU => unsigned(0).corners(unsigned(1), |x, y| Some(x.min(y))),
            op::VMaxU => unsigned(0).corners(unsigned(1), |x, y| Some(x.max(y))),
            op::VAbs => Some(Self::between(0, signed(0).magnitude())),
            _ => None,
        };
        let by_bits = || Self::between(known_bits(f, value).min().into(), known_bits(f, value).max().into());
        exact.unwrap_or_else(by_bits).read_as(ty.bits(), true)
    }

    fn between(a: i128, b: i128) -> Self {
        Self { least: a.min(b), most: a.max(b) }
    }

    /// For an op whose extremes are at those of its operands.
    fn corners(self, other: Self, op: impl Fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let [low, high] = [self.least, self.most].map(|x| Some(Self::between(op(x, other.least)?, op(x, other.most)?)));
        Some(low?.union(high?))
    }

    /// All numbers of as many bits, which is what bitwise ops can make of these.
    fn filled(self) -> Self {
        let most = (1 << (i128::BITS - self.most.max(!self.least).leading_zeros())) - 1;
        Self { least: if self.least < 0 { !most } else { 0 }, most }
    }
}

pub fn is_number(ty: Type) -> bool {
    ty.is_int() && ty.bits() <= 64
}
