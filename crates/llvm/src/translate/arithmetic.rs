//! Operators, comparisons and casts.

use weir_ir::{Cond, Flags, FloatCond, Op, Type, Value, ValueData, op};

use super::{Translator, malformed, require};
use crate::codes::{binary, cast};
use crate::error::Result;

const FIRST_INTEGER_PREDICATE: usize = 32;

impl Translator<'_> {
    pub(super) fn unary(&mut self, op: Op, accepts: impl Fn(Type) -> bool) -> Result<Value> {
        let value = self.such_that(0, accepts)?;
        Ok(self.b.op(op, self.type_of(value), &[value]))
    }

    /// The operands have one type.
    pub(super) fn binary(&mut self, operator: u8, flags: u8, left: Value, right: Value) -> Result<Value> {
        let (ty, none) = (self.type_of(left), Flags::empty());
        if ty.is_vector() {
            return self.vector_binary(operator, left, right);
        }
        let promise = |bit: u8, flag| if flags >> bit & 1 != 0 { flag } else { none };
        let (no_wrap, exact) = (promise(0, Flags::NUW) | promise(1, Flags::NSW), promise(0, Flags::EXACT));
        let reorders = promise(7, Flags::REORDERS);
        let (op, flags) = match u64::from(operator) {
            binary::ADD if ty.is_float() => (op::FAdd, reorders),
            binary::SUB if ty.is_float() => (op::FSub, reorders),
            binary::MUL if ty.is_float() => (op::FMul, reorders),
            binary::SDIV if ty.is_float() => (op::FDiv, none),
            binary::SREM if ty.is_float() => return Ok(self.call_math("fmod", &[left, right], ty)),
            _ if !ty.is_int() => return Err(malformed()),
            binary::ADD => (op::Add, no_wrap),
            binary::SUB => (op::Sub, no_wrap),
            binary::MUL => (op::Mul, no_wrap),
            binary::UDIV => (op::DivU, exact),
            binary::SDIV => (op::Div, exact),
            binary::UREM => (op::RemU, none),
            binary::SREM => (op::Rem, none),
            binary::SHL => (op::Shl, no_wrap),
            binary::LSHR => (op::Shr, exact),
            binary::ASHR => (op::Sar, exact),
            binary::AND => (op::And, none),
            binary::OR => (op::Or, none),
            binary::XOR => (op::Xor, none),
            _ => return Err(malformed()),
        };
        Ok(self.b.add(ValueData::new(op, ty).with_flags(flags), &[left, right]))
    }

    pub(super) fn compare(&mut self, predicate: u8) -> Result<Value> {
        if let Some(index) = usize::from(predicate).checked_sub(FIRST_INTEGER_PREDICATE) {
            use Cond::*;
            let cond = *[Eq, Ne, Gtu, Geu, Ltu, Leu, Gt, Ge, Lt, Le].get(index).ok_or_else(malformed)?;
            let operands = self.alike(|ty| ty.lane().is_word())?;
            return Ok(self.compare_lanes(op::Cmp, cond as i64, operands));
        }
        use FloatCond::*;
        let operands = self.alike(|ty| ty.lane().is_float())?;
        let ty = self.type_of(operands[0]);
        let truth = if ty.is_vector() { Type::vector(Type::BOOL, ty.lanes()) } else { Type::BOOL };
        let conds = [Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une];
        Ok(match predicate {
            0 => self.b.constant(truth, 0),
            1..=14 => self.compare_lanes(op::FCmp, conds[usize::from(predicate) - 1] as i64, operands),
            15 => self.b.constant(truth, 1),
            _ => return Err(malformed()),
        })
    }

    pub(super) fn cast(&mut self, operator: u8, value: Value, to: Type) -> Result<Value> {
        let from = self.type_of(value);
        if u64::from(operator) != cast::BITCAST && [from.lane(), to.lane()].contains(&Type::BF16) {
            return self.convert_brain_float(operator, value, to);
        } else if from.is_vector() || to.is_vector() {
            return self.vector_cast(operator, value, to);
        }
        let (integers, floats) = (from.is_int() && to.is_int(), from.is_float() && to.is_float());
        let (op, well_formed) = match u64::from(operator) {
            cast::TRUNC => (op::Trunc, integers && to.bits() < from.bits()),
            cast::ZEXT => (op::Zext, integers && to.bits() > from.bits()),
            cast::SEXT => (op::Sext, integers && to.bits() > from.bits()),
            cast::FP_TO_UI => (op::FToIntU, from.is_float() && to.is_int()),
            cast::FP_TO_SI => (op::FToInt, from.is_float() && to.is_int()),
            cast::UI_TO_FP => (op::IntToFU, from.is_int() && to.is_float()),
            cast::SI_TO_FP => (op::IntToF, from.is_int() && to.is_float()),
            cast::FP_TRUNC | cast::FP_EXT => (op::FConvert, floats && from != to),
            cast::PTR_TO_INT | cast::PTR_TO_ADDR if from.is_ptr() && to.is_int() => {
                let address = self.b.bitcast(value, self.word);
                return Ok(self.b.resize(op::Zext, address, to));
            }
            cast::INT_TO_PTR if from.is_int() && to.is_ptr() => {
                let address = self.b.resize(op::Zext, value, self.word);
                return Ok(self.b.bitcast(address, to));
            }
            cast::BITCAST | cast::ADDRESS_SPACE if from == to => return Ok(value),
            cast::BITCAST => {
                (op::Bitcast, from.as_aggregate().or(to.as_aggregate()).is_none() && from.bits() == to.bits())
            }
            _ => return Err(malformed()),
        };
        require(well_formed)?;
        Ok(self.b.op(op, to, &[value]))
    }
}
