//! Float ops that see the rounding mode and raise their exceptions in order: the constrained intrinsics.
//!
//! Each is the usual op, between volatile loads of its operands and a volatile store of its result. So it is not
//! folded, merged or dropped, and it stays between the calls that set and test the environment.

use weir_ir::{Align, FloatCond, Order, Type, Value, op};

use super::{Translator, malformed, require};
use crate::codes::{binary, cast};
use crate::error::Result;

impl Translator<'_> {
    pub(super) fn strictly(&mut self, name: &str, ty: Type) -> Result<Option<Value>> {
        let args = self.all_operands()?;
        self.strictly_on(name, ty, &args)
    }

    pub(super) fn strictly_on(&mut self, name: &str, ty: Type, args: &[Value]) -> Result<Option<Value>> {
        require(args.iter().all(|&arg| self.type_of(arg).is_float() || self.type_of(arg).is_int()))?;
        self.pinned = args.iter().map(|&arg| self.pin(arg)).collect();
        self.is_strict = true;
        let result = self.unconstrained(name, ty)?;
        self.is_strict = false;
        self.pinned.clear();
        Ok(result.map(|result| self.pin(result)))
    }

    fn unconstrained(&mut self, name: &str, ty: Type) -> Result<Option<Value>> {
        let arithmetic = |this: &mut Self, operator: u64| {
            let [left, right] = this.alike(Type::is_float)?;
            this.binary(operator as u8, 0, left, right)
        };
        let convert = |this: &mut Self, operator: u64| {
            let value = this.operand(0)?;
            this.cast(operator as u8, value, ty)
        };
        Ok(Some(match name {
            "fadd" => arithmetic(self, binary::ADD)?,
            "fsub" => arithmetic(self, binary::SUB)?,
            "fmul" => arithmetic(self, binary::MUL)?,
            "fdiv" => arithmetic(self, binary::SDIV)?,
            "frem" => arithmetic(self, binary::SREM)?,
            "fptoui" | "fptosi" => self.strict_truncation(name == "fptosi", ty)?,
            "uitofp" => convert(self, cast::UI_TO_FP)?,
            "sitofp" => convert(self, cast::SI_TO_FP)?,
            "fptrunc" => convert(self, cast::FP_TRUNC)?,
            "fpext" => convert(self, cast::FP_EXT)?,
            "fcmp" | "fcmps" => {
                if name == "fcmps" {
                    // `FCmp` is quiet.
                    let [left, right] = self.alike(Type::is_float)?;
                    let is_unordered = self.float_test(FloatCond::Uno, left, right);
                    self.raise_invalid_if(is_unordered);
                }
                self.compare(*self.numbers.first().ok_or_else(malformed)? as u8)?
            }
            _ => return self.float_intrinsic(name, ty),
        }))
    }

    /// A CPU converts to a few widths only, and may not notice that a float is too large for a narrower integer.
    fn strict_truncation(&mut self, is_signed: bool, ty: Type) -> Result<Value> {
        let [mut value] = self.alike(Type::is_float)?;
        require(ty.is_int())?;
        if self.type_of(value) == Type::F16 {
            value = self.b.op(op::FConvert, Type::F32, &[value]);
        }
        let float = self.type_of(value);
        // A bound that the float cannot hold must not raise an overflow as it is made.
        let largest_exponent = if float == Type::F32 { f32::MAX_EXP } else { f64::MAX_EXP } - 1;
        let exponent = (ty.bits() - u32::from(is_signed)) as i32;
        if exponent <= largest_exponent {
            let end = 2f64.powi(exponent);
            let end_value = self.float_constant(float, end);
            let (is_above, is_below) = (
                self.float_test(FloatCond::Uge, value, end_value),
                self.is_below_range(value, if is_signed { -end } else { 0.0 }),
            );
            let is_outside = self.b.binary(op::Or, is_above, is_below);
            self.raise_invalid_if(is_outside);
        }
        Ok(self.b.op(if is_signed { op::FToInt } else { op::FToIntU }, ty, &[value]))
    }

    /// Whether `value`, without its fraction, is less than `least`.
    fn is_below_range(&mut self, value: Value, least: f64) -> Value {
        let (float, outside) = (self.type_of(value), least - 1.0);
        let is_exact = outside != least && (float != Type::F32 || f64::from(outside as f32) == outside);
        if is_exact {
            let outside = self.float_constant(float, outside);
            return self.float_test(FloatCond::Ole, value, outside);
        }
        // Only a float that is wider than a double has numbers between the two, and there the difference is exact.
        let mut bound = self.float_constant(float, least);
        if float.bits() <= Type::F64.bits() || least < i64::MIN as f64 {
            return self.float_test(FloatCond::Olt, value, bound);
        }
        let one = self.float_constant(float, 1.0);
        bound = self.b.binary(op::FSub, bound, one);
        self.float_test(FloatCond::Ole, value, bound)
    }

    /// Converting a NaN to an integer is invalid on every CPU.
    fn raise_invalid_if(&mut self, condition: Value) {
        let [nan, zero] = [f32::NAN, 0.0].map(|float| self.b.constant(Type::F32, float.to_bits().into()));
        let float = self.b.select(condition, nan, zero);
        let float = self.pin(float);
        let int = self.b.op(op::FToInt, Type::I32, &[float]);
        self.pin(int);
    }

    /// The same value, after a trip through volatile memory.
    fn pin(&mut self, value: Value) -> Value {
        let (ty, align) = (self.type_of(value), Align::of(8));
        let slot = self.b.f.add_slot(ty.bytes().into(), align);
        let address = self.b.f.slot_addr(slot, 0);
        let store = self.b.op_with(op::StoreOrdered, Type::MEM, Order::Volatile as i64, &[address, value]);
        let load = self.b.op_with(op::LoadOrdered, Type::MEM, Order::Volatile as i64, &[address]);
        (self.b.f[store].align, self.b.f[load].align) = (align, align);
        self.b.result(load, 0, ty)
    }
}
