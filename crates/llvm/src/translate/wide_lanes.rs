//! Vectors whose lanes are wider than 128 bits. Each is an aggregate of integers, and is computed lane by lane.

use weir_ir::{Cond, Lanes, Type, Value, op};

use super::{Translator, malformed, require};
use crate::codes::cast;
use crate::error::{Result, unsupported};
use crate::listing::Action;

impl<'a> Translator<'a> {
    /// Translates an instruction that looks into such a vector. Any other is left to the caller.
    pub(super) fn on_wide_lanes(&mut self, action: Action<'a>) -> Result<Option<Value>> {
        use Action::*;
        let looks_inside = matches!(
            action,
            Binary { .. }
                | Cast { .. }
                | Compare { .. }
                | Select
                | ExtractLane
                | InsertLane
                | Shuffle
                | Intrinsic { .. }
        );
        let args = if looks_inside { self.all_operands()? } else { Lanes::new() };
        let first_type = args.first().map(|&first| self.type_of(first));
        let Some(ty) = first_type.filter(|&ty| self.types.is_wide_vector(ty)) else { return Ok(None) };
        let mut lanes = self.lanes_of(args[0])?;
        Ok(Some(match (action, &args[..]) {
            (Cast { operator, to, .. }, &[value]) => {
                let to = self.ty(to)?;
                self.wide_cast(operator, value, to)?
            }
            (Binary { operator, flags }, _) => self.with_each_lane(ty, &args, |this| {
                let [left, right] = this.alike(Type::is_int)?;
                this.binary(operator, flags, left, right)
            })?,
            (Compare { predicate }, _) => {
                self.with_each_lane(Type::vector(Type::BOOL, lanes.len() as u32), &args, |this| {
                    this.compare(predicate)
                })?
            }
            (Select, _) => self.with_each_lane(ty, &args, Self::select)?,
            (ExtractLane, &[_, index]) => {
                let mut chosen = lanes[0];
                for (number, &lane) in lanes.iter().enumerate().skip(1) {
                    chosen = self.if_index(index, number, lane, chosen)?;
                }
                chosen
            }
            (InsertLane, &[_, new, index]) => {
                for (number, lane) in lanes.iter_mut().enumerate() {
                    *lane = self.if_index(index, number, new, *lane)?;
                }
                self.make(ty, &lanes)?
            }
            (Shuffle, &[_, right, picks]) => {
                lanes.extend(self.lanes_of(right)?);
                let picks = self.b.f.constant_lanes(picks).ok_or_else(malformed)?;
                let picked: Option<Lanes> = picks.iter().map(|&pick| lanes.get(pick as usize).copied()).collect();
                let picked = picked.ok_or_else(malformed)?;
                let (lane, count) = (self.type_of(lanes[0]), picked.len() as u32);
                let ty = self.types.wide_vector(self.b.f, lane, count)?;
                self.make(ty, &picked)?
            }
            (Intrinsic { name, ty: function, .. }, _) => {
                let refusal = || unsupported(format!("the intrinsic {name}"));
                if self.ty(&function.function()?.result).ok() != Some(ty) {
                    return Err(refusal());
                }
                let (base, lane) = (super::intrinsics::base_name(name), self.type_of(lanes[0]));
                self.with_each_lane(ty, &args, |this| this.integer_intrinsic(base, lane)?.ok_or_else(refusal))?
            }
            _ => return Err(malformed()),
        }))
    }

    pub(super) fn wide_cast(&mut self, operator: u8, value: Value, to: Type) -> Result<Value> {
        let lane = if self.types.is_wide_vector(to) { self.fields(to)?[0].0 } else { to.lane() };
        if u64::from(operator) != cast::BITCAST {
            return self.with_each_lane(to, &[value], |this| this.cast(operator, this.pinned[0], lane));
        }
        self.bitcast_through_memory(value, to)
    }

    /// For the types that no register holds.
    pub(super) fn bitcast_through_memory(&mut self, value: Value, to: Type) -> Result<Value> {
        let (size, align) = (self.b.f.size_of(to), self.b.f.target.stack_align);
        require(size == self.b.f.size_of(self.type_of(value)))?;
        let slot = self.b.f.add_slot(size.into(), align);
        let address = self.b.f.slot_addr(slot, 0);
        self.b.store(address, 0, value, align);
        Ok(self.b.load(to, address, 0, align))
    }

    fn if_index(&mut self, index: Value, number: usize, yes: Value, no: Value) -> Result<Value> {
        require(self.type_of(index).is_int() && self.type_of(yes) == self.type_of(no))?;
        let index = self.b.resize(op::Zext, index, self.word);
        let is_equal = self.b.cmp_const(Cond::Eq, index, number as i64);
        Ok(self.b.select(is_equal, yes, no))
    }

    /// A scalar has no lanes.
    fn lanes_of(&mut self, value: Value) -> Result<Lanes> {
        match self.type_of(value) {
            ty if ty.is_vector() => Ok((0..ty.lanes()).map(|index| self.b.extract(value, index)).collect()),
            ty if ty.as_aggregate().is_none() => Ok(Lanes::new()),
            ty => (0..self.fields(ty)?.len() as u64).map(|index| self.field(value, index)).collect(),
        }
    }

    /// A `ty` whose lanes `compute` makes, each with that lane of `args` in the place of the operands.
    fn with_each_lane(
        &mut self,
        ty: Type,
        args: &[Value],
        compute: impl Fn(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let split = args.iter().map(|&arg| self.lanes_of(arg)).collect::<Result<Vec<_>>>()?;
        let count = split[0].len();
        require(split.iter().all(|lanes| lanes.is_empty() || lanes.len() == count))?;
        let mut results = Lanes::new();
        for index in 0..count {
            self.pinned = args.iter().zip(&split).map(|(&whole, lanes)| *lanes.get(index).unwrap_or(&whole)).collect();
            results.push(compute(self)?);
        }
        self.pinned.clear();
        if ty.is_vector() { self.make_vector(ty, &results) } else { self.make(ty, &results) }
    }
}
