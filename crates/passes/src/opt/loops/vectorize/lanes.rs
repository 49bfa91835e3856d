//! Computes the values of a body for several iterations at once. An integer's lanes are only as wide as their user
//! needs, and a truth value becomes a mask as wide as what was compared.

use smallvec::SmallVec;
use weir_ir::{Flags, Op, Type, Value, ValueData, op};

use super::{
    Refusal,
    forms::{Form, LANE_WIDTHS, keeps_low_bits, truncated},
    stage::Stage,
};
use crate::opt::lanewise::{is_lane, on_lanes};

const NO_VECTOR_OP: Refusal = "it has an op that vectors lack";

impl Stage<'_> {
    /// All bits of `value`.
    pub fn whole(&mut self, value: Value) -> Result<Value, Refusal> {
        self.low(value, self.b.f[value].ty.bits())
    }

    /// The low `bits` of `value`, which may be fewer than its own only for an integer.
    pub fn low(&mut self, value: Value, bits: u32) -> Result<Value, Refusal> {
        let form = self.plan.forms.of(self.b.f, value);
        if let Some(&vector) = self.vectors.get(&(form.value, bits)) {
            return Ok(vector);
        }
        let ty = self.b.f[value].ty;
        let lane = if ty.is_float() { ty } else { Type::int(bits) };
        if !is_lane(ty) {
            return Err("it computes with a type that fits no lane");
        }
        let vector = match self.plan.body.stride(self.b.f, value) {
            _ if ty.is_int() && form.interval.least == form.interval.most => {
                self.b.constant(self.vector_of(lane), form.interval.least as i64)
            }
            Some(stride) => self.ramp(value, lane, stride),
            None if form.width < bits => {
                let narrow = self.low(value, form.width)?;
                let extend = if form.interval.least < 0 { op::VSext } else { op::VZext };
                self.b.op(extend, self.vector_of(lane), &[narrow])
            }
            None if form.floor > bits => {
                let wide = self.low(value, form.floor)?;
                self.b.op(op::VTrunc, self.vector_of(lane), &[wide])
            }
            None => self.compute(form, lane)?,
        };
        Ok(*self.vectors.entry((form.value, bits)).or_insert(vector))
    }

    pub fn vector_of(&self, lane: Type) -> Type {
        Type::vector(if lane.is_ptr() { Type::int(lane.bits()) } else { lane }, self.lanes)
    }

    fn compute(&mut self, Form { value, .. }: Form, lane: Type) -> Result<Value, Refusal> {
        let (data, ty) = (self.b.f[value], self.vector_of(lane));
        if !self.plan.body.holds(self.b.f, value) || self.plan.body.stride(self.b.f, value).is_some() {
            return self.low(value, lane.bits());
        }
        let (args, bits) = (SmallVec::<[Value; 3]>::from_slice(self.b.f.data_args(value)), lane.bits());
        let (from, count) = (self.b.f[args[0]].ty, args.get(1).and_then(|&count| self.b.f.constant(count)));
        let count = count.and_then(|count| u32::try_from(count).ok()).filter(|&count| count < data.ty.bits());
        Ok(match data.op {
            op::Phi => {
                let whole = self.previous(value)?;
                self.b.resize_lanes(op::VTrunc, whole, ty)
            }
            op::Load => return Err("a value is needed before it is loaded"),
            op::Select => self.select(&args, lane)?,
            op::Sext | op::Zext if from == Type::BOOL => {
                let mask = self.mask_of_width(args[0], bits)?;
                if data.op == op::Sext { mask } else { self.b.binary_const(op::VAnd, mask, 1) }
            }
            op::Trunc | op::Sext | op::Zext if keeps_low_bits(self.b.f, value) => self.low(args[0], bits)?,
            op::Shl if let Some(count) = count => match count < bits {
                true => {
                    let operand = self.low(args[0], bits)?;
                    self.b.shift_lanes(op::VShlBy, operand, count)
                }
                false => self.b.constant(ty, 0),
            },
            op::Shr | op::Sar if let Some(count) = count => self.shift_down(data.op, args[0], count, ty)?,
            op::Shl | op::Shr | op::Sar if bits < data.ty.bits() => {
                let whole = self.compute(Form { value, ..self.plan.forms.known(value) }, data.ty)?;
                self.b.op(op::VTrunc, ty, &[whole])
            }
            _ => {
                let is_narrowed = data.ty.is_int() && keeps_low_bits(self.b.f, value);
                let operands = args.iter().map(|&arg| if is_narrowed { self.low(arg, bits) } else { self.whole(arg) });
                let operands = operands.collect::<Result<SmallVec<[Value; 3]>, _>>()?;
                self.b.pos = data.pos;
                on_lanes(&mut self.b, &data, ty, &operands).ok_or(NO_VECTOR_OP)?
            }
        })
    }

    fn shift_down(&mut self, shift: Op, operand: Value, count: u32, ty: Type) -> Result<Value, Refusal> {
        let (own, form) = (self.b.f[operand].ty.bits(), self.plan.forms.of(self.b.f, operand));
        let is_signed = shift == op::Sar && form.interval.least < 0;
        let whole = if shift == op::Shr && form.interval.least < 0 { own } else { form.width.max(ty.lane().bits()) };
        // Lanes that reach as far as the wanted bits will do too, whatever comes in from above.
        let reaching = LANE_WIDTHS.into_iter().find(|&bits| bits >= (ty.lane().bits() + count).max(form.floor));
        let bits = reaching.map_or(whole, |bits| bits.min(whole));
        let vector = self.low(operand, bits)?;
        let shifted = match is_signed && bits < ty.lane().bits() + count {
            true => self.b.shift_lanes(op::VSarBy, vector, count.min(bits - 1)),
            false if count < bits => self.b.shift_lanes(op::VShrBy, vector, count),
            false => self.b.constant(self.b.f[vector].ty, 0),
        };
        Ok(self.b.resize_lanes(op::VZext, shifted, ty))
    }

    fn select(&mut self, args: &[Value], lane: Type) -> Result<Value, Refusal> {
        let (yes, no) = (self.low(args[1], lane.bits())?, self.low(args[2], lane.bits())?);
        let (mask, ty) = (self.mask_of_width(args[0], lane.bits())?, self.vector_of(lane));
        Ok(match (self.b.f.constant(yes), self.b.f.constant(no)) {
            (_, Some(0)) if lane.is_int() => self.b.binary(op::VAnd, mask, yes),
            _ => self.b.op(op::VSelect, ty, &[mask, yes, no]),
        })
    }

    pub fn mask_of_width(&mut self, condition: Value, bits: u32) -> Result<Value, Refusal> {
        if self.plan.body.stride(self.b.f, condition) == Some(0) {
            let first = self.plan.prelude.first(self.b.f, &self.plan.body, condition);
            let (lanes, b) = (self.lanes, &mut self.before_loop());
            let lane = b.op(op::Sext, Type::int(bits), &[first]);
            return Ok(b.splat(lane, lanes));
        }
        let mask = self.mask(condition)?;
        Ok(self.b.resize_lanes(op::VSext, mask, self.vector_of(Type::int(bits))))
    }

    fn mask(&mut self, condition: Value) -> Result<Value, Refusal> {
        let value = self.plan.forms.of(self.b.f, condition).value;
        if let Some(&mask) = self.vectors.get(&(value, 1)) {
            return Ok(mask);
        }
        let (data, args) = (self.b.f[value], SmallVec::<[Value; 3]>::from_slice(self.b.f.args(value)));
        let mask = match data.op {
            op::Cmp | op::FCmp if self.b.f[args[0]].ty != Type::BOOL => {
                let operands = [self.whole(args[0])?, self.whole(args[1])?];
                let compare = data.op.on_vectors().ok_or(NO_VECTOR_OP)?;
                self.b.op_with(compare, self.b.f[operands[0]].ty.mask(), data.aux, &operands)
            }
            op::Trunc => {
                let bits = self.low(args[0], self.plan.forms.known(value).width.max(8))?;
                let (bit, one) = (self.b.binary_const(op::VAnd, bits, 1), self.b.constant(self.b.f[bits].ty, 1));
                self.b.vector_cmp(weir_ir::Cond::Eq, bit, one)
            }
            op::Not | op::And | op::Or | op::Xor | op::Select | op::Freeze => self.logic(data, &args)?,
            _ => return Err(NO_VECTOR_OP),
        };
        Ok(*self.vectors.entry((value, 1)).or_insert(mask))
    }

    /// An op on truth values, in masks as wide as that of the first operand which varies.
    fn logic(&mut self, data: ValueData, args: &[Value]) -> Result<Value, Refusal> {
        let varying = args.iter().find(|&&arg| self.plan.body.stride(self.b.f, arg).is_none());
        let model = self.mask(*varying.ok_or(NO_VECTOR_OP)?)?;
        let (ty, arms) = (self.b.f[model].ty, args[1..].iter().map(|&arm| self.b.f.constant(arm)).collect::<Vec<_>>());
        let masks = args.iter().map(|&arg| self.mask_of_width(arg, ty.lane().bits()));
        let masks = masks.collect::<Result<SmallVec<[Value; 3]>, _>>()?;
        let b = &mut self.b;
        Ok(match (data.op, &arms[..]) {
            (op::Select, [Some(1), Some(0)]) => masks[0],
            (op::Select, [Some(0), Some(1)]) => b.binary_const(op::VXor, masks[0], -1),
            (op::Select, [_, Some(0)]) => b.binary(op::VAnd, masks[0], masks[1]),
            (op::Select, [Some(1), _]) => b.binary(op::VOr, masks[0], masks[2]),
            (op::Select, _) => b.op(op::VSelect, ty, &masks),
            _ => on_lanes(b, &data.with_flags(Flags::empty()), ty, &masks).ok_or(NO_VECTOR_OP)?,
        })
    }

    /// The lanes of a value with a stride.
    fn ramp(&mut self, value: Value, lane: Type, stride: i64) -> Value {
        let (ty, lanes) = (self.vector_of(lane), self.lanes);
        let start = match self.ramps.iter().find(|ramp| (ramp.value, self.b.f[ramp.start].ty) == (value, ty)) {
            Some(ramp) => ramp.start,
            None => {
                let first = self.plan.prelude.at(self.b.f, &self.plan.body, value, self.from, self.setup);
                let excess: Vec<i64> =
                    (0..lanes).map(|lane| stride.wrapping_mul(self.iteration_of(lane).into())).collect();
                let b = &mut self.before_loop();
                let first = if b.f[first].ty.is_ptr() { b.bitcast(first, b.f.target.word()) } else { first };
                let first = if lane.is_int() { truncated(b, first, lane) } else { first };
                let mut start = b.splat(first, lanes);
                if stride != 0 {
                    let excess = b.vector_constant(ty, |lane| excess[lane as usize]);
                    start = b.binary(op::VAdd, start, excess);
                    start = self.carry(start);
                }
                self.ramps.push(Ramp { value, start, stride });
                start
            }
        };
        match stride.wrapping_mul((self.copy * lanes).into()) {
            0 => start,
            distance => self.b.binary_const(op::VAdd, start, distance),
        }
    }
}

/// A value with a stride, and its lanes when a round of the vector loop starts.
#[derive(Clone, Copy)]
pub struct Ramp {
    value: Value,
    pub start: Value,
    pub stride: i64,
}
