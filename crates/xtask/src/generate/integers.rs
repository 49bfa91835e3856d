//! C expressions on integers. Each knows its range, so that signed arithmetic is written wherever it cannot overflow.

use std::fmt;

use fastrand::Rng;

use super::{one_in, pick};

#[derive(Clone, Copy, PartialEq)]
pub struct Int {
    pub signed: bool,
    pub bits: u32,
}

impl Int {
    pub const I32: Self = Self { signed: true, bits: 32 };
    pub const U64: Self = Self { signed: false, bits: 64 };

    pub fn random(rng: &mut Rng) -> Self {
        Self { signed: rng.bool(), bits: pick(rng, &[8, 16, 32, 32, 64]) }
    }

    pub fn unsigned(self) -> Self {
        Self { signed: false, ..self }
    }

    pub fn min(self) -> i128 {
        if self.signed { -1 << (self.bits - 1) } else { 0 }
    }

    pub fn max(self) -> i128 {
        self.min() + (1 << self.bits) - 1
    }

    /// The type in which C computes with the two.
    fn common(self, other: Self) -> Self {
        let [a, b] = [self, other].map(|ty| if ty.bits < 32 { Self::I32 } else { ty });
        if (a.bits, !a.signed) >= (b.bits, !b.signed) { a } else { b }
    }

    /// At or near an end of this type or of a narrower one, or small.
    pub fn edge(self, rng: &mut Rng) -> i128 {
        let narrower = Self { signed: rng.bool(), bits: pick(rng, &[8, 16, 32, 64]).min(self.bits) };
        let (small, power) = (rng.i128(-20..100), 1 << rng.u32(..self.bits));
        let center = pick(rng, &[self.min(), self.max(), narrower.min(), narrower.max(), 0, small, small, power]);
        (center + pick(rng, &[0, 0, 0, 1, -1, 2, -2])).clamp(self.min(), self.max())
    }
}

impl fmt::Display for Int {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", if self.signed { 'i' } else { 'u' }, self.bits)
    }
}

#[derive(Clone)]
pub struct Expr {
    text: String,
    pub ty: Int,
    low: i128,
    high: i128,
}

impl fmt::Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl Expr {
    /// One that may have any value of its type.
    pub fn any(text: impl Into<String>, ty: Int) -> Self {
        Self { text: text.into(), ty, low: ty.min(), high: ty.max() }
    }

    /// The range counts only if the type can hold it.
    pub fn within(text: impl Into<String>, ty: Int, low: i128, high: i128) -> Self {
        let any = Self::any(text, ty);
        if any.low <= low && high <= any.high { Self { low, high, ..any } } else { any }
    }

    pub fn constant(number: i128, ty: Int) -> Self {
        let text = if ty.bits < 64 { format!("({ty}){number}ll") } else { format!("({ty}){:#x}ull", number as u64) };
        Self::within(text, ty, number, number)
    }

    pub fn cast(&self, ty: Int) -> Self {
        if ty == self.ty { self.clone() } else { Self::within(format!("({ty}){self}"), ty, self.low, self.high) }
    }

    /// For `+`, `-` and `*`.
    pub fn arithmetic(&self, operator: char, other: &Self) -> Self {
        let ty = self.ty.common(other.ty);
        let (a, b) = (self.cast(ty), other.cast(ty));
        let apply = |x: i128, y: i128| match operator {
            '+' => x + y,
            '-' => x - y,
            _ => x.saturating_mul(y),
        };
        let mut corners = [apply(a.low, b.low), apply(a.low, b.high), apply(a.high, b.low), apply(a.high, b.high)];
        corners.sort();
        if ty.signed && (corners[0] < ty.min() || corners[3] > ty.max()) {
            return Self::any(format!("({ty})(({}){a} {operator} {b})", ty.unsigned()), ty);
        }
        Self::within(format!("({self} {operator} {other})"), ty, corners[0], corners[3])
    }

    fn bitwise(&self, operator: char, other: &Self) -> Self {
        let (text, ty) = (format!("({self} {operator} {other})"), self.ty.common(other.ty));
        match operator {
            '&' if other.low >= 0 => Self::within(text, ty, 0, other.high),
            _ if self.low >= 0 && other.low >= 0 => Self::within(text, ty, 0, 2 * self.high.max(other.high)),
            _ => Self::any(text, ty),
        }
    }

    fn shifted(&self, rng: &mut Rng, count: &Self) -> Self {
        let ty = self.ty.common(self.ty);
        let (by, wraps) = (rng.u32(..self.ty.bits), format!("({}){self}", ty.unsigned()));
        match rng.u8(..8) {
            0..3 => Self::within(format!("({self} >> {by})"), ty, self.low >> by, self.high >> by),
            3 | 4 if self.low >= 0 && self.high << by <= ty.max() => {
                Self::within(format!("({self} << {by})"), ty, 0, self.high << by)
            }
            3 | 4 => Self::any(format!("({wraps} << {by})"), ty.unsigned()),
            5 => Self::any(format!("({wraps} << ({count} & {}))", ty.bits - 1), ty.unsigned()),
            6 => {
                Self::within(format!("({self} >> ({count} & {}))", ty.bits - 1), ty, self.low.min(0), self.high.max(0))
            }
            _ => Self::any(format!("({wraps} << {by} | {wraps} >> {})", (ty.bits - by) % ty.bits), ty.unsigned()),
        }
    }

    fn divided(&self, rng: &mut Rng, other: &Self) -> Self {
        let (ty, constant) = (self.ty.common(self.ty), pick(rng, &[2, 3, 7, 8, 10, 255, 1000]));
        let divisor = if one_in(rng, 4) { format!("({ty})(({other} & 63) + 1)") } else { constant.to_string() };
        Self::within(format!("({self} {} {divisor})", pick(rng, &['/', '%'])), ty, self.low.min(0), self.high.max(0))
    }

    pub fn chosen(test: &str, yes: &Self, no: &Self) -> Self {
        let ty = yes.ty.common(no.ty);
        let (a, b) = (yes.cast(ty), no.cast(ty));
        Self::within(format!("({test} ? {yes} : {no})"), ty, a.low.min(b.low), a.high.max(b.high))
    }

    fn clamped(&self, ty: Int) -> Self {
        let [low, high] =
            [ty.min(), ty.max()].map(|end| Self::constant(end.clamp(self.ty.min(), self.ty.max()), self.ty));
        Self::within(
            format!("({self} < {low} ? {low} : {self} > {high} ? {high} : {self})"),
            self.ty,
            low.low,
            high.high,
        )
    }
}

pub const RELATIONS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];

/// Made of `leaves` and constants.
pub fn expression(rng: &mut Rng, leaves: &[Expr], depth: u32) -> Expr {
    if depth == 0 {
        return pick(rng, leaves);
    }
    let deeper = rng.u32(..depth);
    let a = expression(rng, leaves, depth - 1);
    let b = if one_in(rng, 3) { Expr::constant(a.ty.edge(rng), a.ty) } else { expression(rng, leaves, deeper) };
    match rng.u8(..22) {
        0..7 => a.arithmetic(pick(rng, &['+', '+', '-', '*']), &b),
        7..10 => a.bitwise(pick(rng, &['&', '|', '^']), &b),
        10..13 => a.shifted(rng, &b),
        13 => a.divided(rng, &b),
        14 | 15 => a.cast(Int::random(rng)),
        16 => Expr::chosen(&format!("{a} {} {b}", pick(rng, &RELATIONS)), &a, &b),
        17 => Expr::chosen(&test(rng, leaves, deeper), &a, &b),
        18 => Expr::chosen(&format!("{a} > {b}"), &a.arithmetic('-', &b), &b.arithmetic('-', &a)),
        19 => a.clamped(Int::random(rng)),
        20 => Expr::within(format!("({a} {} {b})", pick(rng, &RELATIONS)), Int::I32, 0, 1),
        _ if rng.bool() => Expr::constant(0, a.ty).arithmetic('-', &a),
        _ => Expr::any(format!("~{a}"), a.ty.common(a.ty)),
    }
}

/// Of few leaves and constants, so that its parts often cancel or combine.
pub fn algebra(rng: &mut Rng, leaves: &[Expr], depth: u32) -> Expr {
    if depth == 0 {
        return pick(rng, leaves);
    }
    let (a, deeper) = (algebra(rng, leaves, depth - 1), rng.u32(..depth));
    let constant = Expr::constant(if rng.bool() { a.ty.edge(rng) } else { pick(rng, &[0, 1, 2, 8]) }, a.ty);
    let b = if one_in(rng, 3) { constant } else { algebra(rng, leaves, deeper) };
    let [a, b] = if one_in(rng, 4) { [b, a] } else { [a, b] };
    match rng.u8(..12) {
        0..4 => a.arithmetic(pick(rng, &['+', '+', '-', '-', '*']), &b),
        4..7 => a.bitwise(pick(rng, &['&', '|', '^']), &b),
        7 | 8 => a.shifted(rng, &b),
        9 => Expr::constant(0, a.ty).arithmetic('-', &a),
        10 => Expr::any(format!("~{a}"), a.ty.common(a.ty)),
        _ => Expr::within(format!("({a} {} {b})", pick(rng, &RELATIONS)), Int::I32, 0, 1),
    }
}

pub fn test(rng: &mut Rng, leaves: &[Expr], depth: u32) -> String {
    let a = expression(rng, leaves, depth);
    let b = if rng.bool() { Expr::constant(a.ty.edge(rng), a.ty) } else { pick(rng, leaves) };
    format!("{a} {} {b}", pick(rng, &RELATIONS))
}
