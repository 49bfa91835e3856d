//! The intrinsics named `llvm.x86.*`. A few are generic ops in disguise, and the rest are the target's to know.

use weir_ir::{Align, Cond, IntrinsicKind, Lanes, Type, Value, op};

use super::{Translator, malformed, require, vector_intrinsics::unknown};
use crate::error::Result;

impl Translator<'_> {
    /// `ty` is void for an intrinsic without a result.
    pub(super) fn x86_intrinsic(&mut self, full_name: &str, name: &str, ty: Type) -> Result<Value> {
        let args = self.all_operands()?;
        let (family, rest) = name.split_once('.').unwrap_or((name, ""));
        match (family, rest.split('.').next().unwrap_or_default(), &args[..]) {
            ("addcarry" | "subborrow", ..) => self.with_carry(family == "addcarry", ty),
            // The upper halves are cleared where that is needed, and may hold values anywhere else.
            ("avx", "vzeroupper" | "vzeroall", []) => Ok(Value::NONE),
            ("sse3" | "avx", "ldu", [_]) if ty.is_vector() => {
                self.typed(0, self.pointer).map(|from| self.b.load(ty, from, 0, Align::BYTE))
            }
            ("avx" | "avx2", "maskload", &[start, mask]) if ty.is_vector() => {
                let zero = self.b.constant(ty, 0);
                self.where_negative(true, zero, mask, start, None)
            }
            ("avx" | "avx2", "maskstore", &[start, mask, data]) | ("sse2", "maskmov", &[data, mask, start]) => {
                self.where_negative(false, data, mask, start, None)
            }
            ("avx2", "gather", &[data, start, indexes, mask, _]) => {
                let scale = self.immediate(4)?;
                self.where_negative(true, data, mask, start, Some((indexes, scale)))
            }
            ("avx512", "pternlog", [_, _, _, _]) => {
                let inputs: [Value; 3] = self.alike(|ty| ty.is_vector() && ty.lane().is_int())?;
                self.immediate(3).map(|table| self.by_truth_table(&inputs, table as u8))
            }
            _ => match self.b.f.target.isa.intrinsic(self.b.f, full_name).ok_or_else(|| unknown(full_name))? {
                IntrinsicKind::Effect => self.effect_of_target(full_name, ty, args),
                _ => require(ty.is_int() || ty.is_vector())
                    .map(|()| self.named_operation(op::Intrinsic, full_name, ty, &args)),
            },
        }
    }

    /// The second of two results is an `i32` that the target stores through an added operand.
    fn effect_of_target(&mut self, name: &str, ty: Type, mut args: Lanes) -> Result<Value> {
        let Some(pair) = ty.as_aggregate() else {
            let effect = self.named_operation(op::IntrinsicEffect, name, Type::MEM, &args);
            return require(ty == Type::VOID || ty.is_int())
                .map(|()| if ty.is_int() { self.b.result(effect, 0, ty) } else { Value::NONE });
        };
        let first = self.b.f.aggregates[pair].fields.first().map(|field| field.0).filter(|ty| ty.is_int());
        let slot = self.b.f.add_slot(4, Align::of(4));
        let (address, zero) = (self.b.f.slot_addr(slot, 0), self.b.constant(Type::I32, 0));
        self.b.store(address, 0, zero, Align::of(4));
        args.push(address);
        let effect = self.named_operation(op::IntrinsicEffect, name, Type::MEM, &args);
        let fields =
            [self.b.result(effect, 0, first.ok_or_else(malformed)?), self.b.load(Type::I32, address, 0, Align::of(4))];
        self.make(ty, &fields)
    }

    fn with_carry(&mut self, is_sum: bool, ty: Type) -> Result<Value> {
        let (carry, left) = (self.typed(0, Type::I8)?, self.such_that(1, Type::is_int)?);
        let right = self.typed(2, self.type_of(left))?;
        let carry = self.b.cmp_const(Cond::Ne, carry, 0);
        let carry = self.b.resize(op::Zext, carry, self.type_of(left));
        let mut step = |x, y| {
            let result = self.b.binary(if is_sum { op::Add } else { op::Sub }, x, y);
            (result, if is_sum { self.b.cmp(Cond::Ltu, result, x) } else { self.b.cmp(Cond::Ltu, x, y) })
        };
        let (partial, first) = step(left, right);
        let (result, second) = step(partial, carry);
        let carries = self.b.binary(op::Or, first, second);
        let carries = self.b.resize(op::Zext, carries, Type::I8);
        self.make(ty, &[carries, result])
    }

    /// Accesses the lanes whose sign is set in `mask`: in a row from `start`, or at scaled indexes from it.
    fn where_negative(
        &mut self,
        is_load: bool,
        data: Value,
        mask: Value,
        start: Value,
        indexes: Option<(Value, i64)>,
    ) -> Result<Value> {
        let (ty, mask_type) = (self.type_of(data), self.type_of(mask));
        require(
            ty.is_vector() && mask_type.is_vector() && ty.mask() == mask_type.mask() && self.type_of(start).is_ptr(),
        )?;
        let index_type = indexes.map_or(mask_type.mask(), |it| self.type_of(it.0));
        require(index_type.is_vector() && index_type.lane().is_int())?;
        let (mask, mut places) = (self.b.bitcast(mask, ty.mask()), Lanes::new());
        for lane in 0..ty.lanes().min(index_type.lanes()) {
            let address = match indexes {
                None => self.b.offset(start, (lane * ty.lane().bytes()).into()),
                // As integers, because the start may be null.
                Some((indexes, scale)) => {
                    let index = self.b.extract(indexes, lane);
                    let index = self.b.resize(op::Sext, index, self.word);
                    let (start, distance) =
                        (self.b.bitcast(start, self.word), self.b.binary_const(op::Mul, index, scale));
                    let address = self.b.binary(op::Add, start, distance);
                    self.b.bitcast(address, self.pointer)
                }
            };
            let bits = self.b.extract(mask, lane);
            places.push((self.b.cmp_const(Cond::Lt, bits, 0), address));
        }
        Ok(self.access_lanes(is_load, data, &places))
    }

    /// Each bit of the result is the bit of `table` that the same bits of `inputs` number, the first being highest.
    fn by_truth_table(&mut self, inputs: &[Value], table: u8) -> Value {
        let (first, rest, half) = (inputs[0], &inputs[1..], 1 << (inputs.len() - 1));
        let (ty, all) = (self.type_of(first), (1 << half) - 1);
        let part = |this: &mut Self, table: u8| match table {
            0 => this.b.constant(ty, 0),
            _ if table == all => this.b.constant(ty, -1),
            _ => this.by_truth_table(rest, table),
        };
        // The result without the first input, changed where that input makes a difference.
        let (without, difference) = (table & all, (table ^ table >> half) & all);
        let change = match difference {
            0 => return part(self, without),
            _ if difference == all => first,
            _ => {
                let difference = part(self, difference);
                self.b.binary(op::VAnd, first, difference)
            }
        };
        if without == 0 {
            return change;
        }
        let without = part(self, without);
        self.b.binary(op::VXor, change, without)
    }
}
