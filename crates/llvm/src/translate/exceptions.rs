//! Calls that may unwind, and the code that they unwind to.

use weir_ir::{Type, Value, ValueData, clause, op};

use super::{Translator, require};
use crate::error::Result;
use crate::listing::Call;
use crate::types;

impl<'a> Translator<'a> {
    /// The result gets a block of its own, since the normal successor may have other predecessors.
    pub(super) fn invoke(&mut self, call: Call<'a>) -> Result<Value> {
        let returned = self.extra_block();
        let invoke = self.final_call(call, op::Invoke, Type::MEM, &[returned, self.successor(1)])?;
        self.b.switch_to(returned);
        let ty = self.b.f.call_signature(invoke).results.first().map(|result| result.ty);
        let result = ty.map(|ty| self.b.result(invoke, 0, ty));
        self.b.jump(self.successor(0));
        Ok(result.unwrap_or_default())
    }

    pub(super) fn landing_pad(&mut self, ty: &'a types::Type) -> Result<Value> {
        let (null, personality) = (self.b.constant(self.pointer, 0), self.symbol_or_null(0)?);
        require(personality != null)?;
        let (mut args, mut types) = (vec![personality], 0);
        for kind in self.numbers.iter().map(|&kind| kind as i64) {
            let has_type = matches!(clause::Kind::of(kind), clause::Kind::Catch | clause::Kind::Allow);
            types += usize::from(has_type);
            args.extend([if has_type { self.symbol_or_null(types)? } else { null }, self.b.constant(Type::I32, kind)]);
        }
        let pad = self.b.op(op::LandingPad, Type::MEM, &args);
        let (results, ty) = ([self.b.result(pad, 0, self.pointer), self.b.result(pad, 1, Type::I32)], self.ty(ty)?);
        self.make(ty, &results)
    }

    pub(super) fn catch_number(&mut self) -> Result<Value> {
        let ty = self.symbol_or_null(0)?;
        Ok(self.b.op(op::CatchNumber, Type::I32, &[ty]))
    }

    fn symbol_or_null(&mut self, index: usize) -> Result<Value> {
        let value = self.typed(index, self.pointer)?;
        require(matches!(self.b.f[value].op, op::Addr | op::Const) && self.b.f[value].aux == 0).map(|()| value)
    }

    pub(super) fn resume(&mut self) -> Result<()> {
        let pair = self.operand(0)?;
        let parts = [self.field(pair, 0)?, self.field(pair, 1)?];
        require(parts.map(|part| self.type_of(part)) == [self.pointer, Type::I32])?;
        self.b.terminate(ValueData::new(op::Resume, Type::VOID), &parts, &[]);
        Ok(())
    }
}
