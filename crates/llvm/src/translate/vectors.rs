//! Instructions on vectors.

use weir_ir::{Lanes, Type, Value, op};

use super::{Translator, malformed, require};
use crate::codes::{binary, cast};
use crate::error::Result;

impl Translator<'_> {
    pub(super) fn extract_lane(&mut self) -> Result<Value> {
        let (vector, index) = (self.such_that(0, Type::is_vector)?, self.such_that(1, Type::is_int)?);
        let index = self.lane_index(index);
        let lane = self.b.f.constant(index).filter(|lane| (0..self.type_of(vector).lanes().into()).contains(lane));
        if let Some(lane) = lane
            && let Some(bits) = self.quick_bits(vector)
        {
            let shifted = self.b.binary_const(op::Shr, bits, lane);
            return Ok(self.b.op(op::Trunc, Type::BOOL, &[shifted]));
        }
        Ok(self.b.op(op::VExtract, self.type_of(vector).lane(), &[vector, index]))
    }

    pub(super) fn insert_lane(&mut self) -> Result<Value> {
        let (vector, index) = (self.such_that(0, Type::is_vector)?, self.such_that(2, Type::is_int)?);
        let (lane, index) = (self.typed(1, self.type_of(vector).lane())?, self.lane_index(index));
        Ok(self.b.op(op::VInsert, self.type_of(vector), &[vector, index, lane]))
    }

    /// `getelementptr` where the base or an index is a vector.
    #[cold]
    pub(super) fn addresses(&mut self, offset: i64) -> Result<Value> {
        let args = self.all_operands()?;
        let shape = args.iter().map(|&arg| self.type_of(arg)).find(|ty| ty.is_vector()).ok_or_else(malformed)?;
        self.each_lane(Type::vector(self.pointer, shape.lanes()), &args, |this, lanes| {
            require(this.type_of(lanes[0]).is_ptr() && lanes[1..].iter().all(|&it| this.type_of(it).is_int()))?;
            let start = this.b.offset(lanes[0], offset);
            Ok(lanes[1..].iter().zip(this.numbers).fold(start, |address, (&index, &stride)| {
                let count = this.b.resize(op::Sext, index, this.word);
                let bytes = this.b.binary_const(op::Mul, count, stride as i64);
                this.b.binary(op::PtrAdd, address, bytes)
            }))
        })
    }

    fn lane_index(&mut self, index: Value) -> Value {
        if self.type_of(index).bits() > self.word.bits() { self.b.resize(op::Zext, index, self.word) } else { index }
    }

    pub(super) fn shuffle(&mut self) -> Result<Value> {
        let ([left, right], picks) = (self.alike(Type::is_vector)?, self.such_that(2, Type::is_vector)?);
        let picks = self.b.f.constant_lanes(picks).ok_or_else(malformed)?;
        require(picks.iter().all(|pick| (0..2 * i64::from(self.type_of(left).lanes())).contains(pick)))?;
        Ok(self.b.shuffle(left, right, picks.iter().map(|&pick| Some(pick as u32))))
    }

    pub(super) fn select(&mut self) -> Result<Value> {
        let ([yes, no], condition) = (self.alike(|_| true)?, self.such_that(2, |ty| ty.lane() == Type::BOOL)?);
        let (ty, truths) = (self.type_of(yes), self.type_of(condition));
        require(!truths.is_vector() || ty.is_vector() && ty.lanes() == truths.lanes())?;
        Ok(self.select_by(condition, yes, no))
    }

    pub(super) fn negate(&mut self) -> Result<Value> {
        let value = self.such_that(0, |ty| ty.lane().is_float())?;
        let ty = self.type_of(value);
        if ty.is_vector() && ty.lane().bits() <= 64 {
            let bits = self.b.bitcast(value, ty.mask());
            let flipped = self.b.binary_const(op::VXor, bits, -1 << (ty.lane().bits() - 1));
            return Ok(self.b.bitcast(flipped, ty));
        }
        let negate = |this: &mut Self, lanes: &[Value]| Ok(this.b.op(op::FNeg, ty.lane(), lanes));
        if ty.is_vector() { self.each_lane(ty, &[value], negate) } else { negate(self, &[value]) }
    }

    /// The operands have one type.
    pub(super) fn vector_binary(&mut self, operator: u8, left: Value, right: Value) -> Result<Value> {
        let ty = self.type_of(left);
        let op = match (u64::from(operator), ty.lane().is_float()) {
            _ if ty.lane().is_ptr() => return Err(malformed()),
            (binary::ADD, true) => op::VFAdd,
            (binary::SUB, true) => op::VFSub,
            (binary::MUL, true) => op::VFMul,
            (binary::SDIV, true) => op::VFDiv,
            (binary::ADD, _) => op::VAdd,
            (binary::SUB, _) => op::VSub,
            (binary::MUL, _) => op::VMul,
            (binary::SHL, false) => op::VShl,
            (binary::LSHR, false) => op::VShr,
            (binary::ASHR, false) => op::VSar,
            (binary::AND, false) => op::VAnd,
            (binary::OR, false) => op::VOr,
            (binary::XOR, false) => op::VXor,
            _ => return self.each_lane(ty, &[left, right], |this, lanes| this.binary(operator, 0, lanes[0], lanes[1])),
        };
        Ok(self.b.binary(op, left, right))
    }

    /// `test` is `Cmp` or `FCmp`.
    pub(super) fn compare_lanes(&mut self, test: weir_ir::Op, cond: i64, operands: [Value; 2]) -> Value {
        let ty = self.type_of(operands[0]);
        let Some(test) = test.on_vectors().filter(|_| ty.is_vector()) else {
            return self.b.op_with(test, Type::BOOL, cond, &operands);
        };
        let mask = self.b.op_with(test, ty.mask(), cond, &operands);
        self.b.resize_lanes(op::VTrunc, mask, Type::vector(Type::BOOL, ty.lanes()))
    }

    /// A cast to or from a vector.
    pub(super) fn vector_cast(&mut self, operator: u8, value: Value, to: Type) -> Result<Value> {
        let from = self.type_of(value);
        if u64::from(operator) == cast::BITCAST {
            require(from.as_aggregate().or(to.as_aggregate()).is_none() && from.bits() == to.bits())?;
            let is_limbs = |ty: Type| ty.is_int() && ty.bits() > Type::MAX_WHOLE_BITS && ty.bits().is_multiple_of(8);
            if is_limbs(from) || is_limbs(to) {
                return self.bitcast_through_memory(value, to);
            }
            return Ok(match self.signs_behind(value).filter(|_| to.is_int() && !self.b.f.target.big_endian) {
                Some(mask) => self.b.op(op::VSignBits, to, &[mask]),
                None if to.is_int()
                    && let Some(bits) = self.quick_bits(value) =>
                {
                    self.b.resize(op::Zext, bits, to)
                }
                None => self.b.bitcast(value, to),
            });
        }
        require(from.is_vector() && to.is_vector() && from.lanes() == to.lanes())?;
        let (a, b) = (from.lane(), to.lane());
        let (integers, widens) = (a.is_int() && b.is_int(), b.bits() > a.bits());
        let op = match u64::from(operator) {
            cast::SEXT | cast::ZEXT if a == Type::BOOL && integers && widens => {
                let (mask, is_signed) = (self.mask(value, to), u64::from(operator) == cast::SEXT);
                return Ok(if is_signed { mask } else { self.b.binary_const(op::VAnd, mask, 1) });
            }
            cast::TRUNC if integers && b.bits() < a.bits() => op::VTrunc,
            cast::ZEXT if integers && widens => op::VZext,
            cast::SEXT if integers && widens => op::VSext,
            cast::FP_TO_UI if a.is_float() && b.is_int() => op::VFToIntU,
            cast::FP_TO_SI if a.is_float() && b.is_int() => op::VFToInt,
            cast::UI_TO_FP if a.is_int() && b.is_float() => op::VIntToFU,
            cast::SI_TO_FP if a.is_int() && b.is_float() => op::VIntToF,
            cast::FP_TRUNC | cast::FP_EXT if a.is_float() && b.is_float() && a != b => op::VFConvert,
            _ => return self.each_lane(to, &[value], |this, lanes| this.cast(operator, lanes[0], b)),
        };
        Ok(self.b.op(op, to, &[value]))
    }

    /// A `ty` whose lanes `compute` makes from those of `operands`. A scalar operand serves every lane.
    pub(super) fn each_lane(
        &mut self,
        ty: Type,
        operands: &[Value],
        mut compute: impl FnMut(&mut Self, &[Value]) -> Result<Value>,
    ) -> Result<Value> {
        require(operands.iter().all(|&it| !self.type_of(it).is_vector() || self.type_of(it).lanes() == ty.lanes()))?;
        let mut lanes = Lanes::new();
        for index in 0..ty.lanes() {
            let lane = |&it: &Value| if self.b.f[it].ty.is_vector() { self.b.extract(it, index) } else { it };
            let args: Lanes = operands.iter().map(lane).collect();
            lanes.push(compute(self, &args)?);
        }
        self.make_vector(ty, &lanes)
    }

    pub(super) fn make_vector(&mut self, ty: Type, lanes: &[Value]) -> Result<Value> {
        require(lanes.len() == ty.lanes() as usize && lanes.iter().all(|&lane| self.type_of(lane) == ty.lane()))?;
        Ok(self.b.make_vector(lanes))
    }
}
