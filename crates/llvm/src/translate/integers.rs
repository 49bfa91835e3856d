//! Intrinsics on integers, most of them as short sequences of generic ops.

use weir_ir::{Cond, Op, Type, Value, op};

use super::{Translator, require};
use crate::error::Result;

impl Translator<'_> {
    pub(super) fn integer_intrinsic(&mut self, name: &str, ty: Type) -> Result<Option<Value>> {
        Ok(Some(match name {
            "ctlz" => self.unary(op::Clz, Type::is_int)?,
            "cttz" => self.unary(op::Ctz, Type::is_int)?,
            "ctpop" => self.unary(op::Popcount, Type::is_int)?,
            "bswap" => self.unary(op::Bswap, |ty| ty.is_int() && ty.bits().is_multiple_of(16))?,
            "bitreverse" if ty.bits() <= Type::MAX_WHOLE_BITS => self.reverse_bits()?,
            "fshl" => self.funnel_shift(true)?,
            "fshr" => self.funnel_shift(false)?,
            "abs" => {
                let [value] = self.alike(Type::is_int)?;
                let negated = self.b.op(op::Neg, self.type_of(value), &[value]);
                let is_negative = self.b.cmp_const(Cond::Lt, value, 0);
                self.b.select(is_negative, negated, value)
            }
            "smax" => self.choose(Cond::Gt)?,
            "smin" => self.choose(Cond::Lt)?,
            "umax" => self.choose(Cond::Gtu)?,
            "umin" => self.choose(Cond::Ltu)?,
            "scmp" => self.three_way(Cond::Gt, ty)?,
            "ucmp" => self.three_way(Cond::Gtu, ty)?,
            _ => {
                let (op, signed) = match name.split_once('.') {
                    Some(("sadd", "with.overflow" | "sat")) => (op::Add, true),
                    Some(("uadd", "with.overflow" | "sat")) => (op::Add, false),
                    Some(("ssub", "with.overflow" | "sat")) => (op::Sub, true),
                    Some(("usub", "with.overflow" | "sat")) => (op::Sub, false),
                    Some(("smul", "with.overflow")) => (op::Mul, true),
                    Some(("umul", "with.overflow")) => (op::Mul, false),
                    _ => return Ok(None),
                };
                let [left, right] = self.alike(Type::is_int)?;
                let (wrapped, overflows) = self.overflowing(op, signed, left, right);
                if name.ends_with("sat") {
                    let limit = self.saturation_limit(op, signed, left);
                    self.b.select(overflows, limit, wrapped)
                } else {
                    self.make(ty, &[wrapped, overflows])?
                }
            }
        }))
    }

    fn choose(&mut self, cond: Cond) -> Result<Value> {
        let [left, right] = self.alike(Type::is_int)?;
        let is_left = self.b.cmp(cond, left, right);
        Ok(self.b.select(is_left, left, right))
    }

    fn three_way(&mut self, greater: Cond, ty: Type) -> Result<Value> {
        require(ty.is_int())?;
        let [left, right] = self.alike(Type::is_int)?;
        let [above, below] = [greater, greater.swapped()].map(|cond| {
            let holds = self.b.cmp(cond, left, right);
            self.b.resize(op::Zext, holds, ty)
        });
        Ok(self.b.binary(op::Sub, above, below))
    }

    fn overflowing(&mut self, op: Op, signed: bool, left: Value, right: Value) -> (Value, Value) {
        let wrapped = self.b.binary(op, left, right);
        let test = match (op, signed) {
            (op::Add, false) => return (wrapped, self.b.cmp(Cond::Ltu, wrapped, left)),
            (op::Sub, false) => return (wrapped, self.b.cmp(Cond::Ltu, left, right)),
            (op::Add, true) => op::AddOverflows,
            (op::Sub, true) => op::SubOverflows,
            (_, true) => op::MulOverflows,
            (_, false) => op::MulOverflowsU,
        };
        (wrapped, self.b.op(test, Type::BOOL, &[left, right]))
    }

    /// A signed sum or difference can only overflow in the direction of its left operand's sign.
    fn saturation_limit(&mut self, op: Op, signed: bool, left: Value) -> Value {
        let ty = self.type_of(left);
        if !signed {
            return self.b.constant(ty, if op == op::Add { -1 } else { 0 });
        }
        let sign = self.b.binary_const(op::Sar, left, i64::from(ty.bits()) - 1);
        let ones = self.b.constant(ty, -1);
        let largest = self.b.binary_const(op::Shr, ones, 1);
        self.b.binary(op::Xor, sign, largest)
    }

    fn funnel_shift(&mut self, leftward: bool) -> Result<Value> {
        let [high, low, count] = self.alike(Type::is_int)?;
        let (ty, bits) = (self.type_of(high), self.type_of(high).bits());
        if bits == 1 {
            return Ok(if leftward { high } else { low });
        }
        if high == low && bits.is_power_of_two() {
            let count = if leftward { count } else { self.b.op(op::Neg, ty, &[count]) };
            return Ok(self.b.binary(op::Rotl, high, count));
        }
        let last = self.b.constant(ty, i64::from(bits) - 1);
        let count = match bits.is_power_of_two() {
            true => self.b.binary(op::And, count, last),
            false => self.b.binary_const(op::RemU, count, bits.into()),
        };
        // The other half shifts in two steps, because a shift by the whole width has no meaning.
        let (near, towards, far, away) =
            if leftward { (high, op::Shl, low, op::Shr) } else { (low, op::Shr, high, op::Shl) };
        let (rest, far) = (self.b.binary(op::Sub, last, count), self.b.binary_const(away, far, 1));
        let (near, far) = (self.b.binary(towards, near, count), self.b.binary(away, far, rest));
        Ok(self.b.binary(op::Or, near, far))
    }

    /// Reverses the bytes, and then exchanges the nibbles, the pairs and the bits within each.
    fn reverse_bits(&mut self) -> Result<Value> {
        let [value] = self.alike(Type::is_int)?;
        let ty = self.type_of(value);
        let wide = Type::int(ty.bits().next_power_of_two().max(8));
        let mut value = self.b.resize(op::Zext, value, wide);
        if wide != Type::I8 {
            value = self.b.op(op::Bswap, wide, &[value]);
        }
        for (distance, byte) in [(4, 0x0f), (2, 0x33), (1, 0x55)] {
            let mask = self.b.wide_constant(wide, i128::from_le_bytes([byte; 16]));
            let (low, high) = (self.b.binary(op::And, value, mask), self.b.binary_const(op::Shr, value, distance));
            let (raised, lowered) = (self.b.binary_const(op::Shl, low, distance), self.b.binary(op::And, high, mask));
            value = self.b.binary(op::Or, raised, lowered);
        }
        if wide != ty {
            value = self.b.binary_const(op::Shr, value, (wide.bits() - ty.bits()).into());
        }
        Ok(self.b.resize(op::Zext, value, ty))
    }
}
