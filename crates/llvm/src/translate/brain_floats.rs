//! `bfloat`, which is the upper half of a `float`. The IR only moves it, so all else is done on `f32` and rounded back.

use weir_ir::{Cond, FloatCond, Lanes, Op, Type, Value, op};

use super::{Translator, intrinsics::base_name, require};
use crate::codes::cast;
use crate::error::Result;
use crate::listing::Action;

const DROPPED_BITS: i64 = 16;
/// The highest bit of the fraction, which makes a NaN quiet.
const QUIET: i64 = 0x40;

impl Translator<'_> {
    /// Translates an instruction that computes with one. Any other is left to the caller.
    pub(super) fn on_brain_floats(&mut self, index: usize) -> Result<Option<Value>> {
        let action = self.listing.instructions[index].action;
        let computes = match action {
            Action::Binary { .. } | Action::Compare { .. } | Action::Negate => true,
            Action::Intrinsic { name, .. } => {
                let is_moving = ["llvm.x86.", "llvm.aarch64.", "llvm.masked.", "llvm.fake.", "llvm.is.constant"];
                name.ends_with("bf16") && !is_moving.iter().any(|family| name.starts_with(family))
            }
            _ => false,
        };
        let args = if computes { self.all_operands()? } else { Lanes::new() };
        let Some(shape) = args.iter().map(|&arg| self.type_of(arg)).find(|ty| ty.lane() == Type::BF16) else {
            return Ok(None);
        };
        self.pinned = args.iter().map(|&arg| self.widened(arg)).collect();
        let (result, is_exact) = match action {
            Action::Intrinsic { name, ty, .. } => {
                let (ty, base) = (self.ty(&ty.function()?.result)?, base_name(name));
                let ty = if ty.lane() == Type::BF16 { like(ty, Type::F32) } else { ty };
                let lanes = if shape.is_vector() { format!("v{}", shape.lanes()) } else { String::new() };
                let (name, args) = (format!("llvm.{base}.{lanes}f32"), self.pinned.clone());
                let result = match shape.is_vector() {
                    true => self.vector_intrinsic(&name, base, ty)?,
                    false => self.on_scalars(&name, base, ty, &args)?,
                };
                (result, matches!(base, "fabs" | "copysign"))
            }
            _ => (self.perform(action, index)?.value, matches!(action, Action::Negate)),
        };
        self.pinned.clear();
        Ok(Some(match self.type_of(result).lane() {
            Type::F32 if is_exact => self.upper_halves(result),
            Type::F32 => self.rounded(result),
            _ => result,
        }))
    }

    /// A cast to or from one that is no `bitcast`.
    pub(super) fn convert_brain_float(&mut self, operator: u8, value: Value, to: Type) -> Result<Value> {
        let (from, single) = (self.type_of(value), like(to, Type::F32));
        require(from.lanes() == to.lanes() && from.is_vector() == to.is_vector() && from != to)?;
        if to.lane() != Type::BF16 {
            let single = self.widened(value);
            return if to.lane() == Type::F32 { Ok(single) } else { self.cast(operator, single, to) };
        }
        let single = match from.lane() {
            Type::F32 => value,
            _ if u64::from(operator) != cast::FP_TRUNC => self.cast(operator, value, single)?,
            _ if to.is_vector() => self.each_lane(single, &[value], |this, lane| Ok(this.rounded_to_odd(lane[0])))?,
            _ => self.rounded_to_odd(value),
        };
        Ok(self.rounded(single))
    }

    /// Any other type stays as it is.
    fn widened(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        if ty.lane() != Type::BF16 {
            return value;
        }
        let bits = self.b.bitcast(value, like(ty, Type::I16));
        let bits = self.in_lanes(op::Zext, like(ty, Type::I32), &[bits]);
        let bits = self.with_constant(op::Shl, bits, DROPPED_BITS);
        self.b.bitcast(bits, like(ty, Type::F32))
    }

    fn upper_halves(&mut self, singles: Value) -> Value {
        let ty = self.type_of(singles);
        let bits = self.b.bitcast(singles, like(ty, Type::I32));
        let bits = self.with_constant(op::Shr, bits, DROPPED_BITS);
        let bits = self.in_lanes(op::Trunc, like(ty, Type::I16), &[bits]);
        self.b.bitcast(bits, like(ty, Type::BF16))
    }

    /// To the nearest, and from the middle to the even one.
    fn rounded(&mut self, singles: Value) -> Value {
        let words = like(self.type_of(singles), Type::I32);
        let bits = self.b.bitcast(singles, words);
        let kept = self.with_constant(op::Shr, bits, DROPPED_BITS);
        let is_odd = self.with_constant(op::And, kept, 1);
        let nudge = self.with_constant(op::Add, is_odd, (1 << (DROPPED_BITS - 1)) - 1);
        let nudged = self.in_lanes(op::Add, words, &[bits, nudge]);
        let quieted = self.with_constant(op::Or, bits, QUIET << DROPPED_BITS);
        let is_nan = self.compare_lanes(op::FCmp, FloatCond::Uno as i64, [singles; 2]);
        let chosen = self.select_by(is_nan, quieted, nudged);
        self.upper_halves(chosen)
    }

    /// A wider float as the `f32` next to it whose last bit is set, unless it fits. Rounding that again is exact.
    fn rounded_to_odd(&mut self, wide: Value) -> Value {
        let single = self.b.op(op::FConvert, Type::F32, &[wide]);
        let back = self.b.op(op::FConvert, self.type_of(wide), &[single]);
        let [wanted, found] = [wide, back].map(|it| self.b.op(op::FAbs, self.type_of(wide), &[it]));
        let (is_inexact, is_short) =
            (self.float_test(FloatCond::One, wanted, found), self.float_test(FloatCond::Olt, found, wanted));
        let bits = self.b.bitcast(single, Type::I32);
        let [up, down] = [1, -1].map(|step| self.b.binary_const(op::Add, bits, step));
        let (other, last) = (self.b.select(is_short, up, down), self.b.binary_const(op::And, bits, 1));
        let is_even = self.b.cmp_const(Cond::Eq, last, 0);
        let moves = self.b.binary(op::And, is_inexact, is_even);
        let bits = self.b.select(moves, other, bits);
        self.b.bitcast(bits, Type::F32)
    }

    /// A scalar op, or the vector op that does it in each lane.
    fn in_lanes(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.b.op(op.on_vectors().filter(|_| ty.is_vector()).unwrap_or(op), ty, args)
    }

    fn with_constant(&mut self, op: Op, value: Value, constant: i64) -> Value {
        let constant = self.b.constant(self.type_of(value), constant);
        self.in_lanes(op, self.type_of(value), &[value, constant])
    }
}

/// `lane`, or as many of it as `shape` has.
fn like(shape: Type, lane: Type) -> Type {
    if shape.is_vector() { Type::vector(lane, shape.lanes()) } else { lane }
}
