//! Calls that may unwind, and the code that they unwind to.

use weir_ir::{CallTraits, Signature, SymbolRef, Type, Value, op};

use super::{Translator, require};
use crate::error::{Result, unsupported};
use crate::listing::{Call, clause};
use crate::types;

const MAX_CAUGHT_TYPES: usize = 4096;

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
        let (mut args, mut catches) = (vec![personality], 0);
        for &kind in self.numbers {
            args.extend(match kind {
                clause::CATCH => {
                    catches += 1;
                    [self.symbol_or_null(catches)?, self.type_number(catches)?]
                }
                _ => [null, self.b.constant(Type::I32, if kind == clause::FILTER { -1 } else { 0 })],
            });
        }
        let pad = self.b.op(op::LandingPad, Type::MEM, &args);
        let (results, ty) = ([self.b.result(pad, 0, self.pointer), self.b.result(pad, 1, Type::I32)], self.ty(ty)?);
        self.make(ty, &results)
    }

    /// What a landing pad's second result is when it has caught the type in operand `index`.
    pub(super) fn type_number(&mut self, index: usize) -> Result<Value> {
        let ty = self.symbol_or_null(index)?;
        let known = self.caught.iter().position(|&known| known == ty).unwrap_or_else(|| {
            self.caught.push(ty);
            self.caught.len() - 1
        });
        if known >= MAX_CAUGHT_TYPES {
            return Err(unsupported(format!("catching more than {MAX_CAUGHT_TYPES} types in one function")));
        }
        Ok(self.b.constant(Type::I32, known as i64 + 1))
    }

    fn symbol_or_null(&mut self, index: usize) -> Result<Value> {
        let value = self.typed(index, self.pointer)?;
        require(matches!(self.b.f[value].op, op::Addr | op::Const) && self.b.f[value].aux == 0).map(|()| value)
    }

    pub(super) fn resume(&mut self) -> Result<()> {
        let pair = self.operand(0)?;
        let exception = self.field(pair, 0)?;
        let traits = CallTraits::NO_RETURN | CallTraits::NO_INLINE;
        let signature = self.b.f.add_signature(Signature { traits, ..Signature::new(&[self.type_of(exception)], &[]) });
        let symbol = self.b.f.add_symbol(SymbolRef::Named("_Unwind_Resume".into()));
        let callee = self.b.f.symbol_addr(symbol, 0);
        self.b.call(signature, callee, &[exception]);
        self.unreachable();
        Ok(())
    }
}
