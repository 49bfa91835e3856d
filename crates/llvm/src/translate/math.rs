//! Functions of the math library that LLVM computes in line. A program may rely on that: it may not link the library,
//! or may be the library and define the function by its builtin.

use weir_ir::{FloatCond, Type, Value, op};

use super::Translator;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Least,
    Greatest,
}

/// What is chosen of a NaN and a number.
#[derive(Clone, Copy, PartialEq)]
pub enum Nan {
    Wins,
    Loses,
}

/// What is chosen of two zeros with different signs.
#[derive(Clone, Copy, PartialEq)]
pub enum Zeros {
    Either,
    Ordered,
}

impl Translator<'_> {
    /// The lesser or the greater of the operands, as the library's function `name` gives it.
    pub(super) fn extreme(&mut self, name: &str, side: Side, nan: Nan, zeros: Zeros) -> Result<Value> {
        let [x, y] = self.alike(Type::is_float)?;
        Ok(self.extreme_of(name, [x, y], side, nan, zeros))
    }

    pub(super) fn extreme_of(&mut self, name: &str, [x, y]: [Value; 2], side: Side, nan: Nan, zeros: Zeros) -> Value {
        if let Some(by_instruction) = self.in_first_lane(name, &[x, y]) {
            return by_instruction;
        }
        let beats = if side == Side::Least { FloatCond::Olt } else { FloatCond::Ogt };
        let prefers_y = self.float_test(beats, y, x);
        let mut chosen = self.b.select(prefers_y, y, x);
        if zeros == Zeros::Ordered {
            // Equal floats differ at most in the sign of a zero.
            let ty = self.type_of(x);
            let [x_bits, y_bits] = [x, y].map(|float| self.b.bitcast(float, Type::int(ty.bits())));
            let merged = self.b.binary(if side == Side::Least { op::Or } else { op::And }, x_bits, y_bits);
            let (merged, are_equal) = (self.b.bitcast(merged, ty), self.float_test(FloatCond::Oeq, x, y));
            chosen = self.b.select(are_equal, merged, chosen);
        }
        // So far, `x` is chosen if either is a NaN.
        let decides = if nan == Nan::Wins { y } else { x };
        let is_nan = self.float_test(FloatCond::Uno, decides, decides);
        self.b.select(is_nan, y, chosen)
    }

    /// Rounds halves away from zero, on a CPU that can at least truncate.
    pub(super) fn round_inline(&mut self, value: Value) -> Option<Value> {
        let ty = self.type_of(value);
        if let Some(by_instruction) = self.in_first_lane("round", &[value]) {
            return Some(by_instruction);
        }
        // The sum below depends on the rounding mode, which strict code may have changed.
        if self.is_strict || !matches!(ty, Type::F32 | Type::F64) {
            return None;
        }
        self.in_first_lane("trunc", &[value])?;
        let below_half = if ty == Type::F32 { 0.5f32.next_down().into() } else { 0.5f64.next_down() };
        let nudge = self.float_constant(ty, below_half);
        let nudge = self.copy_sign([nudge, value]);
        let nudged = self.b.binary(op::FAdd, value, nudge);
        self.in_first_lane("trunc", &[nudged])
    }

    /// Rounds in the current mode. Adding a power of two that is large enough pushes the fraction out.
    pub(super) fn rint_inline(&mut self, value: Value) -> Option<Value> {
        let ty = self.type_of(value);
        if let Some(by_instruction) = self.in_first_lane("rint", &[value]) {
            return Some(by_instruction);
        }
        let fraction_bits = match ty {
            _ if !self.b.f.target.float_widths.contains(&ty.bits()) => return None,
            Type::F32 => 23,
            Type::F64 => 52,
            Type::F80 => 63,
            _ => return None,
        };
        let (least_whole, zero) = (self.float_constant(ty, 2f64.powi(fraction_bits)), self.float_constant(ty, 0.0));
        let magnitude = self.b.op(op::FAbs, ty, &[value]);
        let has_fraction = self.float_test(FloatCond::Olt, magnitude, least_whole);
        let shift = self.b.select(has_fraction, least_whole, zero);
        let shift = self.copy_sign([shift, value]);
        let shifted = self.b.binary(op::FAdd, value, shift);
        let whole = self.b.binary(op::FSub, shifted, shift);
        Some(self.copy_sign([whole, value]))
    }

    pub(super) fn float_test(&mut self, cond: FloatCond, left: Value, right: Value) -> Value {
        self.b.op_with(op::FCmp, Type::BOOL, cond as i64, &[left, right])
    }

    pub(super) fn float_constant(&mut self, ty: Type, number: f64) -> Value {
        let double = self.b.constant(Type::F64, number.to_bits() as i64);
        if ty == Type::F64 { double } else { self.b.op(op::FConvert, ty, &[double]) }
    }
}
