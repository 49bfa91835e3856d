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
        let result = self.unconstrained(name, ty)?;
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
            "fptoui" => convert(self, cast::FP_TO_UI)?,
            "fptosi" => convert(self, cast::FP_TO_SI)?,
            "uitofp" => convert(self, cast::UI_TO_FP)?,
            "sitofp" => convert(self, cast::SI_TO_FP)?,
            "fptrunc" => convert(self, cast::FP_TRUNC)?,
            "fpext" => convert(self, cast::FP_EXT)?,
            "fcmp" | "fcmps" => {
                if name == "fcmps" {
                    self.signal_if_unordered()?;
                }
                self.compare(*self.numbers.first().ok_or_else(malformed)? as u8)?
            }
            _ => return self.float_intrinsic(name, ty),
        }))
    }

    /// `FCmp` is quiet, but converting a NaN to an integer is invalid just as a signalling comparison of it is.
    fn signal_if_unordered(&mut self) -> Result<()> {
        let operands: [Value; 2] = self.alike(Type::is_float)?;
        let is_unordered = self.b.op_with(op::FCmp, Type::BOOL, FloatCond::Uno as i64, &operands);
        let [nan, zero] = [f32::NAN, 0.0].map(|float| self.b.constant(Type::F32, float.to_bits().into()));
        let float = self.b.select(is_unordered, nan, zero);
        let float = self.pin(float);
        let int = self.b.op(op::FToInt, Type::I32, &[float]);
        self.pin(int);
        Ok(())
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
