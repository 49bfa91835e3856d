//! LLVM's generic intrinsics on vectors. Those that have no vector form here are done for each lane.

use weir_ir::{Align, Lanes, Op, SymbolRef, Type, Value, ValueData, op};

use super::{Translator, malformed, require};
use crate::error::{Result, unsupported};

impl Translator<'_> {
    /// `ty` is void for an intrinsic without a result.
    pub(super) fn vector_intrinsic(&mut self, full_name: &str, name: &str, ty: Type) -> Result<Value> {
        let args = self.all_operands()?;
        if let Some(name) = name.strip_prefix("vector.reduce.") {
            return self.reduction(full_name, name, &args);
        } else if let Some(name @ ("load" | "store" | "gather" | "scatter" | "expandload" | "compressstore")) =
            name.strip_prefix("masked.")
        {
            return self.masked_access(name, &args);
        } else if name == "is.constant" {
            return Ok(self.b.constant(Type::BOOL, 0));
        } else if !ty.is_vector() {
            return Err(unknown(full_name));
        }
        let (bits, count) = (ty.lane().bits(), args.iter().take_while(|&&arg| self.type_of(arg) == ty).count());
        let (is_int, is_float) = (ty.lane().is_int(), ty.lane().is_float() && bits <= 64);
        Ok(match (name, &args[..count]) {
            (_, &[x, y]) if is_int && let Some(op) = integer_op(name) => self.b.binary(op, x, y),
            ("abs", &[x, ..]) if is_int => self.b.op(op::VAbs, ty, &[x]),
            ("fshl" | "fshr", &[high, low, count]) if is_int && bits > 1 && bits.is_power_of_two() => {
                self.funnel_shift_lanes(name == "fshl", high, low, count)
            }
            ("bswap", &[x]) if is_int && matches!(bits, 16 | 32 | 64) && ty.bytes() <= Type::MAX_LANES => {
                let bytes = self.b.bitcast(x, ty.viewed_as(Type::I8));
                let swapped = self.b.shuffle(bytes, bytes, (0..ty.bytes()).map(|at| Some(at ^ (bits / 8 - 1))));
                self.b.bitcast(swapped, ty)
            }
            ("sqrt", &[x]) if is_float => self.b.op(op::VFSqrt, ty, &[x]),
            ("fmuladd", &[x, y, addend]) if is_float => {
                let product = self.fusing_product(op::VFMul, x, y);
                self.b.binary(op::VFAdd, product, addend)
            }
            ("fabs", &[_]) | ("copysign", &[_, _]) if is_float => {
                let sign: i64 = -1 << (bits - 1);
                let parts = args.iter().zip([!sign, sign]).map(|(&arg, kept)| {
                    let bits = self.b.bitcast(arg, ty.mask());
                    self.b.binary_const(op::VAnd, bits, kept)
                });
                let parts: Lanes = parts.collect();
                let bits =
                    if let [magnitude, sign] = parts[..] { self.b.binary(op::VOr, magnitude, sign) } else { parts[0] };
                self.b.bitcast(bits, ty)
            }
            _ if self.b.f.target.isa.intrinsic(self.b.f, full_name).is_some() => {
                // A flag that makes some results poison changes nothing here.
                require(args[count..].iter().all(|&flag| self.type_of(flag) == Type::BOOL))?;
                self.named_operation(op::Intrinsic, full_name, ty, &args[..count])
            }
            _ => self.each_lane(ty, &args, |this, lanes| this.on_scalars(full_name, name, ty.lane(), lanes))?,
        })
    }

    pub(super) fn all_operands(&mut self) -> Result<Lanes> {
        (0..self.operands.len()).map(|index| self.operand(index)).collect()
    }

    pub(super) fn named_operation(&mut self, op: Op, name: &str, ty: Type, args: &[Value]) -> Value {
        let symbol = self.b.f.add_symbol(SymbolRef::Named(name.into()));
        self.b.add(ValueData::new(op, ty).with_ref(symbol), args)
    }

    /// A function of the math library on floats, if the target has an instruction for it on them or on vectors.
    pub(super) fn in_first_lane(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        let (ty, lanes) = (self.type_of(args[0]), 128 / self.type_of(args[0]).bits());
        let (on_scalars, name) = (format!("llvm.{name}.{ty}"), format!("llvm.{name}.v{lanes}{ty}"));
        if self.b.f.target.isa.intrinsic(self.b.f, &on_scalars).is_some() {
            return Some(self.named_operation(op::Intrinsic, &on_scalars, ty, args));
        }
        self.b.f.target.isa.intrinsic(self.b.f, &name)?;
        let args: Lanes = args.iter().map(|&arg| self.b.splat(arg, lanes)).collect();
        let result = self.named_operation(op::Intrinsic, &name, Type::vector(ty, lanes), &args);
        Some(self.b.extract(result, 0))
    }

    /// The intrinsic `name` with `args` in place of its operands.
    pub(super) fn on_scalars(&mut self, full_name: &str, name: &str, ty: Type, args: &[Value]) -> Result<Value> {
        if let Some(name) = name.strip_prefix("experimental.constrained.") {
            return self.strictly_on(name, ty, args)?.ok_or_else(|| unknown(full_name));
        }
        self.pinned = args.to_vec();
        let families = [Self::integer_intrinsic, Self::float_intrinsic];
        let value = families.into_iter().find_map(|family| family(self, name, ty).transpose());
        self.pinned.clear();
        value.ok_or_else(|| unknown(full_name))?
    }

    fn funnel_shift_lanes(&mut self, leftward: bool, high: Value, low: Value, count: Value) -> Value {
        let (ty, bits) = (self.type_of(high), self.type_of(high).lane().bits());
        let (near, far) = if leftward { (high, low) } else { (low, high) };
        if let Some(count) = self.b.f.constant(count).map(|count| count as u32 % bits) {
            if count == 0 {
                return near;
            }
            let left = if leftward { count } else { bits - count };
            let (high, low) =
                (self.b.shift_lanes(op::VShlBy, high, left), self.b.shift_lanes(op::VShrBy, low, bits - left));
            return self.b.binary(op::VOr, high, low);
        }
        let (towards, away, away_by) =
            if leftward { (op::VShl, op::VShr, op::VShrBy) } else { (op::VShr, op::VShl, op::VShlBy) };
        let last = self.b.constant(ty, i64::from(bits) - 1);
        let count = self.b.binary(op::VAnd, count, last);
        let (rest, far) = (self.b.binary(op::VXor, count, last), self.b.shift_lanes(away_by, far, 1));
        let (near, far) = (self.b.binary(towards, near, count), self.b.binary(away, far, rest));
        self.b.binary(op::VOr, near, far)
    }

    pub(super) fn reduction(&mut self, full_name: &str, name: &str, args: &[Value]) -> Result<Value> {
        if let ([vector], Some(_)) = (args, self.b.f.target.isa.intrinsic(self.b.f, full_name)) {
            return self.on_registers(full_name, self.type_of(*vector).lane(), args);
        }
        let vector = args.last().copied().filter(|&it| self.type_of(it).is_vector()).ok_or_else(malformed)?;
        let ty = self.type_of(vector);
        if let ("or" | "and", Some(bits)) = (name, self.quick_bits(vector)) {
            let exact = self.b.resize(op::Zext, bits, Type::int(ty.lanes()));
            let (cond, other) = if name == "or" { (weir_ir::Cond::Ne, 0) } else { (weir_ir::Cond::Eq, -1) };
            return Ok(self.b.cmp_const(cond, exact, other));
        } else if let Some(op) = integer_op(name) {
            return require(ty.lane().is_int()).map(|()| self.b.reduce(op, vector));
        }
        // Floats are combined in order, after the value to start from.
        let mut values = Lanes::from_slice(&args[..args.len() - 1]);
        require(ty.lane().is_float() && values.iter().all(|&start| self.type_of(start) == ty.lane()))?;
        values.extend((0..ty.lanes()).map(|index| self.b.extract(vector, index)));
        values[1..].iter().try_fold(values[0], |all, &next| match name {
            "fadd" => Ok(self.b.binary(op::FAdd, all, next)),
            "fmul" => Ok(self.b.binary(op::FMul, all, next)),
            "fmax" => self.on_scalars(full_name, "maxnum", ty.lane(), &[all, next]),
            "fmin" => self.on_scalars(full_name, "minnum", ty.lane(), &[all, next]),
            "fmaximum" | "fminimum" => self.on_scalars(full_name, &name[1..], ty.lane(), &[all, next]),
            _ => Err(unknown(full_name)),
        })
    }

    /// A sum or product of floats in any order. `_mm512_reduce_add_ps` promises this one: each half with the other.
    pub(super) fn reduce_by_halves(&mut self, name: &str) -> Result<Option<Value>> {
        let (on_lanes, on_scalars) = match super::intrinsics::base_name(name) {
            "vector.reduce.fadd" => (op::VFAdd, op::FAdd),
            "vector.reduce.fmul" => (op::VFMul, op::FMul),
            _ => return Ok(None),
        };
        let vector = self.such_that(1, |ty| ty.is_vector() && ty.lane().is_float())?;
        let ty = self.type_of(vector);
        if !ty.lanes().is_power_of_two() {
            return Ok(None);
        }
        let (start, all) = (self.typed(0, ty.lane())?, self.b.reduce(on_lanes, vector));
        Ok(Some(self.b.binary(on_scalars, start, all)))
    }

    /// Before LLVM 22, an alignment comes between the address and the mask.
    fn masked_access(&mut self, name: &str, args: &[Value]) -> Result<Value> {
        let is_load = matches!(name, "load" | "gather" | "expandload");
        let (address, mask, data) = match *args {
            [address, .., mask, data] if is_load => (address, mask, data),
            [data, address, .., mask] => (address, mask, data),
            _ => return Err(malformed()),
        };
        let (ty, addresses) = (self.type_of(data), self.type_of(address));
        require(ty.is_vector() && self.type_of(mask) == Type::vector(Type::BOOL, ty.lanes()))?;
        require(addresses == self.pointer || addresses == Type::vector(self.pointer, ty.lanes()))?;
        if !ty.lane().bits().is_multiple_of(8) {
            return Err(unsupported(format!("a masked access to {ty}")));
        }
        let native = format!("llvm.masked.{name}.v{}i{}", ty.lanes(), ty.lane().bits());
        if !addresses.is_vector() && !ty.lane().is_ptr() && self.b.f.target.isa.intrinsic(self.b.f, &native).is_some() {
            let bits = self.bits(mask);
            let args = if is_load { [address, bits, data] } else { [data, address, bits] };
            let access = self.named_operation(op::IntrinsicEffect, &native, Type::MEM, &args);
            return Ok(if is_load { self.b.result(access, 0, ty) } else { Value::NONE });
        }
        let (mut places, mut next, size) = (Lanes::new(), address, i64::from(ty.lane().bytes()));
        for index in 0..ty.lanes() {
            let is_on = self.b.extract(mask, index);
            places.push((is_on, if addresses.is_vector() { self.b.extract(address, index) } else { next }));
            if matches!(name, "expandload" | "compressstore") {
                let after = self.b.offset(next, size);
                next = self.b.select(is_on, after, next);
            } else if !addresses.is_vector() {
                next = self.b.offset(address, size * i64::from(index + 1));
            }
        }
        Ok(self.access_lanes(is_load, data, &places))
    }

    /// Loads over lanes of `data`, or stores them, at the addresses whose conditions hold. The lanes after the last
    /// of `places` are loaded as zero. To need no branch, the other accesses go to a spare slot.
    pub(super) fn access_lanes(&mut self, is_load: bool, data: Value, places: &[(Value, Value)]) -> Value {
        let (ty, lane_type) = (self.type_of(data), self.type_of(data).lane());
        let spare = self.b.f.add_slot(lane_type.bytes().into(), Align::BYTE);
        let (spare, mut lanes) = (self.b.f.slot_addr(spare, 0), Lanes::new());
        for (index, &(is_on, address)) in (0..).zip(places) {
            let (address, lane) = (self.b.select(is_on, address, spare), self.b.extract(data, index));
            if is_load {
                let loaded = self.b.load(lane_type, address, 0, Align::BYTE);
                lanes.push(self.b.select(is_on, loaded, lane));
            } else {
                self.b.store(address, 0, lane, Align::BYTE);
            }
        }
        lanes.resize(ty.lanes() as usize, self.b.constant(lane_type, 0));
        if is_load { self.b.make_vector(&lanes) } else { Value::NONE }
    }
}

/// The op for an intrinsic, or for a reduction, of this name.
fn integer_op(name: &str) -> Option<Op> {
    Some(match name {
        "add" => op::VAdd,
        "mul" => op::VMul,
        "and" => op::VAnd,
        "or" => op::VOr,
        "xor" => op::VXor,
        "smin" => op::VMin,
        "smax" => op::VMax,
        "umin" => op::VMinU,
        "umax" => op::VMaxU,
        "sadd.sat" => op::VAddSat,
        "uadd.sat" => op::VAddSatU,
        "ssub.sat" => op::VSubSat,
        "usub.sat" => op::VSubSatU,
        _ => return None,
    })
}

pub(super) fn unknown(name: &str) -> crate::error::Fault {
    unsupported(format!("the intrinsic {name}"))
}
