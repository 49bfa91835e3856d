//! Building integer arithmetic that is tidy as it stands, since no simplification follows legalization.

use weir_ir::{Builder, Op, Traits, Type, Value, op};

/// Operations that fold constants and identities as they are built.
pub trait Fold {
    fn calc(&mut self, op: Op, x: Value, y: Value) -> Value;
    fn calc_const(&mut self, op: Op, x: Value, y: i64) -> Value;
    /// Like [`Builder::resize`].
    fn fit(&mut self, extend: Op, x: Value, ty: Type) -> Value;
    /// Clears all but the low `bits` of `x`.
    fn low_bits(&mut self, x: Value, bits: u32) -> Value;
}

impl Fold for Builder<'_> {
    fn calc(&mut self, op: Op, x: Value, y: Value) -> Value {
        let ty = self.f[x].ty;
        let is_swapped = self.f.constant(x).is_some() && self.f.target.row(op).is(Traits::COMMUTATIVE);
        let (x, y) = if is_swapped { (y, x) } else { (x, y) };
        let (left, right) = (self.f.constant(x), self.f.constant(y));
        if let Some(folded) = left.zip(right).and_then(|(left, right)| fold(op, ty, left, right)) {
            return self.constant(ty, folded);
        }
        match (op, left, right) {
            (op::Add | op::Sub | op::Or | op::Xor | op::Shl | op::Shr | op::Sar, _, Some(0))
            | (op::Shl | op::Shr | op::Sar, Some(0), _)
            | (op::And, _, Some(-1))
            | (op::Mul, _, Some(1)) => x,
            (op::And | op::Mul | op::MulHi | op::MulHiU, _, Some(0)) => y,
            _ => self.binary(op, x, y),
        }
    }

    fn calc_const(&mut self, op: Op, x: Value, y: i64) -> Value {
        let y = self.constant(self.f[x].ty, y);
        self.calc(op, x, y)
    }

    fn fit(&mut self, extend: Op, x: Value, ty: Type) -> Value {
        let from = self.f[x].ty;
        match self.f.constant(x) {
            Some(bits) if extend == op::Sext || ty.bits() <= from.bits() => self.constant(ty, from.sext(bits)),
            Some(bits) if from.bits() < 64 || bits >= 0 => self.constant(ty, from.zext(bits) as i64),
            _ => self.resize(extend, x, ty),
        }
    }

    fn low_bits(&mut self, x: Value, bits: u32) -> Value {
        let mask = self.wide_constant(self.f[x].ty, (u128::MAX >> (128 - bits)) as i128);
        self.calc(op::And, x, mask)
    }
}

/// The outcome on two constants, if a `Const` can hold it.
fn fold(op: Op, ty: Type, x: i64, y: i64) -> Option<i64> {
    if ty.bits() > Type::MAX_WHOLE_BITS {
        return None;
    }
    let (x, y) = (i128::from(x), i128::from(y));
    let count = u32::try_from(y).ok().filter(|&count| count < ty.bits());
    let bits = match op {
        op::Add => x + y,
        op::Sub => x - y,
        op::And => x & y,
        op::Or => x | y,
        op::Xor => x ^ y,
        op::Shl => x << count?,
        op::Sar => x >> count?,
        op::Shr => ((x as u128 & u128::MAX >> (128 - ty.bits())) >> count?) as i128,
        _ => return None,
    };
    if ty.bits() <= 64 { Some(bits as i64) } else { bits.try_into().ok() }
}

/// Bytes `offset..offset + size` of an object in memory.
#[derive(Clone, Copy)]
pub struct Span {
    pub offset: u32,
    pub size: u32,
}

impl Span {
    pub fn of(ty: Type, offset: u32) -> Self {
        Self { offset, size: ty.bytes() }
    }

    fn end(self) -> u32 {
        self.offset + self.size
    }
}

/// What a load of `wanted` would give as a `ty`, after each source was stored to its span. Other bytes are zero.
pub fn gather(b: &mut Builder, sources: &[(Value, Span)], ty: Type, wanted: Span) -> Value {
    let overlapping = || sources.iter().filter(|(_, span)| span.offset < wanted.end() && wanted.offset < span.end());
    let is_exact = |value: Value, span: Span| {
        span.offset == wanted.offset && span.size == wanted.size && b.f[value].ty.bits() == ty.bits()
    };
    if let Some(&(value, _)) = overlapping().find(|&&(value, span)| is_exact(value, span)) {
        return b.bitcast(value, ty);
    }
    let whole = Type::int(8 * ty.bytes().next_power_of_two());
    let mut gathered = b.constant(whole, 0);
    for &(value, span) in overlapping() {
        let (from, to) = if b.f.target.big_endian { (span.end(), wanted.end()) } else { (wanted.offset, span.offset) };
        let shift = 8 * (i64::from(to) - i64::from(from));
        let mut bits = b.bitcast(value, Type::int(b.f[value].ty.bits()));
        if shift < 0 {
            bits = b.calc_const(op::Shr, bits, -shift);
        }
        bits = b.fit(op::Zext, bits, whole);
        bits = b.calc_const(op::Shl, bits, shift.max(0));
        gathered = b.calc(op::Or, gathered, bits);
    }
    let gathered = b.fit(op::Zext, gathered, Type::int(ty.bits()));
    b.bitcast(gathered, ty)
}
