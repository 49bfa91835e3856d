//! The intrinsics named `llvm.x86.*`. A few are generic ops in disguise, and the rest are the target's to know.

use weir_ir::{Align, Cond, IntrinsicKind, Lanes, Type, Value, op};

use super::{Translator, malformed, require, truths::holder_of, vector_intrinsics::unknown};
use crate::error::Result;

const PAIR: Type = Type::vector(Type::I64, 2);

fn is_mask(ty: Type) -> bool {
    ty.is_vector() && ty.lane() == Type::BOOL
}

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
            ("avx" | "avx2", "maskload", &[start, mask])
                if let Some(loaded) = self.by_vector_mask(ty, &[start, mask]) =>
            {
                Ok(loaded)
            }
            ("avx" | "avx2", "maskstore", &[start, mask, data])
                if let Some(none) = self.by_vector_mask(self.type_of(data), &[start, mask, data]) =>
            {
                Ok(none)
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
            ("avx512", "kadd" | "ktestz" | "ktestc", [_, _]) => self.on_masks(&rest[..rest.len() - 2], ty),
            ("avx512", "broadcastmb" | "broadcastmw", [_]) if ty.is_vector() && ty.lane().is_int() => {
                let bits = self.such_that(0, Type::is_int)?;
                let lane = self.b.resize(op::Zext, bits, ty.lane());
                Ok(self.b.splat(lane, ty.lanes()))
            }
            // Each of the two masks is the other one for exchanged operands.
            ("avx512", "vp2intersect", &[x, y]) => {
                let shape = self.fields(ty)?.first().ok_or_else(malformed)?.0;
                let masks = [self.of_target(full_name, shape, &[x, y])?, self.of_target(full_name, shape, &[y, x])?];
                self.make(ty, &masks)
            }
            // These have forms that take the length and the place of the field from a register.
            ("sse4a", "extrqi" | "insertqi", &[x, .., _, _]) if ty == PAIR => {
                let field = self.immediate(args.len() - 2)? & 0xff | (self.immediate(args.len() - 1)? & 0xff) << 8;
                let mut control = self.b.constant(PAIR, field);
                if args.len() == 4 {
                    let source = self.typed(1, PAIR)?;
                    control = self.b.shuffle(source, control, [Some(0), Some(2)]);
                }
                self.of_target(full_name.trim_end_matches('i'), ty, &[x, control])
            }
            _ => self.of_target(full_name, ty, &args),
        }
    }

    /// The target has masks as integers.
    fn of_target(&mut self, name: &str, ty: Type, args: &[Value]) -> Result<Value> {
        let kind = self.b.f.target.isa.intrinsic(self.b.f, name).ok_or_else(|| unknown(name))?;
        let args: Lanes =
            args.iter().map(|&arg| if is_mask(self.type_of(arg)) { self.bits(arg) } else { arg }).collect();
        if kind == IntrinsicKind::Effect {
            return self.effect_of_target(name, ty, args);
        } else if is_mask(ty) {
            let bits = self.named_operation(op::Intrinsic, name, holder_of(ty), &args);
            return Ok(self.truths(bits, ty));
        }
        require(ty.is_int() || ty.is_float() || ty.is_vector())?;
        Ok(self.named_operation(op::Intrinsic, name, ty, &args))
    }

    fn on_masks(&mut self, name: &str, ty: Type) -> Result<Value> {
        let masks: [Value; 2] = self.alike(|ty| is_mask(ty) && holder_of(ty).bits() == ty.lanes())?;
        let [mut x, y] = masks.map(|mask| self.bits(mask));
        if name == "kadd" {
            let sum = self.b.binary(op::Add, x, y);
            return Ok(self.truths(sum, self.type_of(masks[0])));
        } else if name == "ktestc" {
            x = self.b.binary_const(op::Xor, x, -1);
        }
        let both = self.b.binary(op::And, x, y);
        let is_empty = self.b.cmp_const(Cond::Eq, both, 0);
        require(ty.is_int()).map(|()| self.b.resize(op::Zext, is_empty, ty))
    }

    /// Results after the first come through a buffer, whose address is an added operand. The vectors of Key Locker,
    /// which has up to nine results, also go in that way.
    fn effect_of_target(&mut self, name: &str, ty: Type, mut args: Lanes) -> Result<Value> {
        const STEP: u32 = 16;
        let mut results =
            if ty.as_aggregate().is_some() { self.fields(ty)?.iter().map(|it| it.0).collect() } else { vec![ty] };
        let later = results.split_off(results.len().min(1));
        let (mut buffer, align) = (Value::NONE, Align::of(STEP.into()));
        if !later.is_empty() || name.ends_with("loadiwkey") {
            let vectors: Lanes = args.iter().copied().filter(|&arg| self.type_of(arg).is_vector()).collect();
            require(
                later
                    .iter()
                    .copied()
                    .chain(vectors.iter().map(|&it| self.type_of(it)))
                    .all(|ty| ty.is_data() && ty.bytes() <= STEP),
            )?;
            let slot = self.b.f.add_slot(u64::from(STEP) * later.len().max(vectors.len()) as u64, align);
            buffer = self.b.f.slot_addr(slot, 0);
            // A flag is stored as one byte.
            let zero = self.b.constant(Type::I32, 0);
            self.b.store(buffer, 0, zero, align);
            (0..)
                .zip(&vectors)
                .for_each(|(index, &vector)| _ = self.b.store(buffer, index * i64::from(STEP), vector, align));
            args.retain(|arg| !vectors.contains(arg));
            args.push(buffer);
        }
        let effect = self.named_operation(op::IntrinsicEffect, name, Type::MEM, &args);
        let first = match results[..] {
            [Type::VOID] => return Ok(Value::NONE),
            [first] if first.is_int() || first.is_vector() => self.b.result(effect, 0, first),
            _ => return Err(malformed()),
        };
        let loaded = (0..).zip(later).map(|(index, ty)| self.b.load(ty, buffer, index * i64::from(STEP), align));
        let fields: Lanes = std::iter::once(first).chain(loaded).collect();
        if ty.as_aggregate().is_some() { self.make(ty, &fields) } else { Ok(first) }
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
        // At most one holds, and the CPU can add the second straight from its flag.
        let [first, second] = [first, second].map(|carries| self.b.resize(op::Zext, carries, Type::I8));
        let carries = self.b.binary(op::Add, first, second);
        // The mask shows that this is 0 or 1, so the next step of a chain need not test it.
        let carries = self.b.binary_const(op::And, carries, 1);
        self.make(ty, &[carries, result])
    }

    /// A masked load of a `ty`, or with a third operand a store, by the CPU's own instruction.
    fn by_vector_mask(&mut self, ty: Type, args: &[Value]) -> Option<Value> {
        let (is_store, mask) = (args.len() == 3, self.type_of(args[1]));
        let is_typed =
            ty.is_vector() && matches!(ty.bits(), 128 | 256) && mask == ty.mask() && self.type_of(args[0]).is_ptr();
        let name = self.b.f.target.isa.masked_access(self.b.f, ty.lane(), is_store).filter(|_| is_typed)?;
        let access = self.named_operation(op::IntrinsicEffect, name, Type::MEM, args);
        Some(if is_store { Value::NONE } else { self.b.result(access, 0, ty) })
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
}
