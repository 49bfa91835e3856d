//! Addresses, accesses, atomics, the stack, and operations on blocks of bytes.

use weir_ir::{Align, CallTraits, Cond, Flags, Op, Order, Rmw, Type, Value, ValueData, field, op};

use super::math::{Nan, Side, Zeros};
use super::values::Local;
use super::{Translator, require};
use crate::attributes::Parameters;
use crate::error::{Result, unsupported};
use crate::listing::Access;
use crate::types;

/// Up to this many bytes, a `memmove` or `memset` becomes loads and stores.
const MAX_UNROLLED: i64 = 32;
/// The same for the forms that must not call the library.
const MAX_INLINE: i64 = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Bulk {
    Copy,
    Move,
    Set,
}

impl<'a> Translator<'a> {
    #[inline]
    pub(super) fn address(&mut self, offset: i64, in_bounds: bool) -> Result<Local> {
        let (Ok(base), own_offset) = (self.place(0), offset) else { return self.addresses(offset).map(Local::from) };
        let (mut value, offset) = (base.value, offset.wrapping_add(base.offset.into()));
        let flags = if in_bounds { Flags::NSW } else { Flags::empty() };
        for (index, &stride) in self.numbers.iter().enumerate() {
            let Ok(count) = self.such_that(index + 1, Type::is_int) else {
                return self.addresses(own_offset).map(Local::from);
            };
            let mut bytes = self.b.resize(op::Sext, count, self.word);
            if stride != 1 {
                let is_shift = stride.is_power_of_two() && stride.ilog2() < self.word.bits() - 1;
                let (op, by) = if is_shift { (op::Shl, stride.ilog2().into()) } else { (op::Mul, stride as i64) };
                let by = self.b.constant(self.word, by);
                bytes = self.b.add(ValueData::new(op, self.word).with_flags(flags), &[bytes, by]);
            }
            value = self.b.binary(op::PtrAdd, value, bytes);
        }
        Ok(match i32::try_from(offset) {
            Ok(offset) if !matches!(self.b.f[value].op, op::Addr | op::StackAddr) => Local { value, offset },
            _ => self.b.offset(value, offset).into(),
        })
    }

    #[inline]
    pub(super) fn load(&mut self, ty: &'a types::Type, access: Access) -> Result<Value> {
        let (ty, place) = (self.ty(ty)?, self.place(0)?);
        require(!matches!(access.order, Some(Order::Release | Order::AcqRel)))?;
        Ok(self.load_at(ty, place, access))
    }

    #[inline]
    fn load_at(&mut self, ty: Type, Local { value, offset }: Local, access: Access) -> Value {
        if access.order.is_some() {
            let pointer = self.b.offset(value, offset.into());
            let load = self.ordered(op::LoadOrdered, access, &[pointer]);
            return self.b.result(load, 0, ty);
        }
        self.b.add(ValueData::new(op::Load, ty).with_aux(offset.into()).with_access(access.align, access.tag), &[value])
    }

    #[inline]
    pub(super) fn store(&mut self, access: Access) -> Result<()> {
        let (place, stored) = (self.place(0)?, self.operand(1)?);
        require(!matches!(access.order, Some(Order::Acquire | Order::AcqRel)))?;
        let stored = self.marked(stored);
        self.store_at(place, stored, access);
        Ok(())
    }

    #[inline]
    fn store_at(&mut self, Local { value, offset }: Local, stored: Value, access: Access) {
        if access.order.is_some() {
            let pointer = self.b.offset(value, offset.into());
            self.ordered(op::StoreOrdered, access, &[pointer, stored]);
        } else {
            let store = ValueData::new(op::Store, Type::MEM).with_aux(offset.into());
            self.b.add(store.with_access(access.align, access.tag), &[value, stored]);
        }
    }

    fn ordered(&mut self, op: Op, access: Access, args: &[Value]) -> Value {
        let order = access.order.unwrap_or(Order::Volatile);
        self.b.add(ValueData::new(op, Type::MEM).with_aux(order as i64).with_access(access.align, 0), args)
    }

    pub(super) fn compare_exchange(&mut self, access: Access) -> Result<Value> {
        let (pointer, expected) = (self.typed(0, self.pointer)?, self.such_that(1, Type::is_word)?);
        let new = self.typed(2, self.type_of(expected))?;
        let (old, succeeded) = self.exchange_if_equal(access, pointer, expected, new);
        Ok(self.with_flag(old, succeeded))
    }

    fn exchange_if_equal(&mut self, access: Access, pointer: Value, expected: Value, new: Value) -> (Value, Value) {
        let exchange = self.ordered(op::AtomicCas, access, &[pointer, expected, new]);
        let old = self.b.result(exchange, 0, self.type_of(expected));
        (old, self.b.cmp(Cond::Eq, old, expected))
    }

    pub(super) fn atomic_update(&mut self, operator: u8, access: Access) -> Result<Value> {
        use Rmw::*;
        let (pointer, operand) = (self.typed(0, self.pointer)?, self.such_that(1, |ty| ty.is_word() || ty.is_float())?);
        let ty = self.type_of(operand);
        let Some(&rmw) = [Swap, Add, Sub, And, Nand, Or, Xor, Max, Min, Maxu, Minu].get(usize::from(operator)) else {
            return self.atomic_float_update(operator, access, pointer, operand);
        };
        require(ty.is_int() || rmw == Swap)?;
        let word = if ty.is_float() { self.b.bitcast(operand, Type::int(ty.bits())) } else { operand };
        let fields = field::AtomicRmw::pack(access.order.unwrap_or(Order::SeqCst), rmw);
        let update = ValueData::new(op::AtomicRmw, Type::MEM).with_aux(fields).with_access(access.align, 0);
        let update = self.b.add(update, &[pointer, word]);
        let old = self.b.result(update, 0, self.type_of(word));
        Ok(self.b.bitcast(old, ty))
    }

    /// Retries a compare-and-exchange of the float's bits until no other thread comes between.
    fn atomic_float_update(&mut self, operator: u8, access: Access, pointer: Value, operand: Value) -> Result<Value> {
        const ADD: u8 = 11;
        const SUB: u8 = 12;
        const MAX: u8 = 13;
        const MIN: u8 = 14;
        let ty = self.type_of(operand);
        if operator > MIN || !ty.is_float() {
            return Err(unsupported("this operator of atomicrmw"));
        }
        let bits = Type::int(ty.bits());
        let first = self.load_at(bits, pointer.into(), Access { order: Some(Order::Relaxed), ..access });
        let (retry, done) = (self.extra_block(), self.extra_block());
        self.b.jump(retry);
        self.b.switch_to(retry);
        let expected = self.b.op(op::Phi, bits, &[first]);
        let old = self.b.bitcast(expected, ty);
        let new = match operator {
            ADD => self.b.binary(op::FAdd, old, operand),
            SUB => self.b.binary(op::FSub, old, operand),
            MAX => self.extreme_of("fmax", [old, operand], Side::Greatest, Nan::Loses, Zeros::Either),
            _ => self.extreme_of("fmin", [old, operand], Side::Least, Nan::Loses, Zeros::Either),
        };
        let new = self.b.bitcast(new, bits);
        let (seen, succeeded) = self.exchange_if_equal(access, pointer, expected, new);
        self.b.branch(succeeded, done, retry);
        self.b.f.push_arg(expected, seen);
        self.b.switch_to(done);
        Ok(old)
    }

    pub(super) fn alloca(&mut self, element_size: u64, align: Align) -> Result<Value> {
        let count = self.such_that(0, Type::is_int)?;
        let mut size = self.b.resize(op::Zext, count, self.word);
        if element_size != 1 {
            size = self.b.binary_const(op::Mul, size, element_size as i64);
        }
        let alloca = self.b.op_with(op::Alloca, Type::MEM, align.bytes() as i64, &[size]);
        Ok(self.b.result(alloca, 0, self.pointer))
    }

    /// Before LLVM 22, a size precedes the pointer.
    pub(super) fn lifetime(&mut self, op: Op) -> Result<()> {
        let place = self.place(self.operands.len().wrapping_sub(1))?;
        let pointer = self.b.f[place.value];
        let is_lasting =
            |slot| self.b.f.slots[slot].is_watched && !self.listing.probes.contains(weir_ir::Probes::SCOPES);
        match pointer.op {
            // A debugger shows a variable at the end of its block too.
            op::StackAddr if pointer.reference.slot().is_some_and(is_lasting) => {}
            op::StackAddr if pointer.aux == 0 => {
                self.b.add(ValueData::new(op, Type::MEM).with_ref(pointer.reference), &[]);
            }
            op::Const | op::Param => {}
            op::Result if self.b.f[self.b.f.arg(place.value, 0)].op == op::Alloca => {}
            _ => self.has_vague_lifetime = true,
        }
        Ok(())
    }

    pub(super) fn remove_lifetimes(&mut self) {
        for value in self.b.f.value_ids() {
            if matches!(self.b.f[value].op, op::LifetimeStart | op::LifetimeEnd) {
                self.b.f.remove(value);
            }
        }
    }

    /// The operands are the destination, the source or the byte, the size, and whether the accesses are volatile.
    pub(super) fn bulk(&mut self, kind: Bulk, inline: bool, parameters: &Parameters) -> Result<()> {
        let to = self.typed(0, self.pointer)?;
        let source = self.typed(1, if kind == Bulk::Set { Type::I8 } else { self.pointer })?;
        let (size, volatile) = (self.such_that(2, Type::is_int)?, self.immediate(3)? != 0);
        let stated = |place| parameters.at(place).align.unwrap_or_default();
        let align = if kind == Bulk::Set { stated(1) } else { stated(1).min(stated(2)) };
        let whole = |op, size| ValueData::new(op, Type::MEM).with_aux(size).with_access(align, 0);
        match (kind, self.b.f.constant(size).filter(|&size| size >= 0)) {
            (_, Some(0)) => {}
            (Bulk::Copy, Some(size)) if !volatile && !inline => _ = self.b.add(whole(op::Move, size), &[to, source]),
            (Bulk::Set, Some(size)) if !volatile && !inline && self.b.f.constant(source) == Some(0) => {
                self.b.add(whole(op::Zero, size), &[to]);
            }
            (_, Some(size)) if size <= if inline { MAX_INLINE } else { MAX_UNROLLED } => {
                let access = Access { align, order: volatile.then_some(Order::Volatile), tag: 0, non_null: false };
                self.unrolled(kind, access, [to, source], size as i32);
            }
            _ if inline => {
                return Err(unsupported(format!("an inline memcpy or memset of more than {MAX_INLINE} bytes")));
            }
            _ => {
                let (name, source) = match kind {
                    Bulk::Copy => ("memcpy", source),
                    Bulk::Move => ("memmove", source),
                    Bulk::Set => ("memset", self.b.resize(op::Zext, source, Type::I32)),
                };
                let size = self.b.resize(op::Zext, size, self.word);
                let traits = if volatile { CallTraits::NO_BUILTIN } else { CallTraits::ARG_MEMORY };
                self.call_library(name, &[to, source, size], &[self.pointer], traits);
            }
        }
        Ok(())
    }

    /// Reads everything before it writes anything, so the two ranges may overlap.
    fn unrolled(&mut self, kind: Bulk, access: Access, [to, source]: [Value; 2], size: i32) {
        let widest = if self.b.f.target.strict_alignment { access.align.bytes() } else { u64::MAX };
        let widest = widest.min(self.word.bytes().into()) as i32;
        let (mut pieces, mut offset) = (Vec::new(), 0);
        while offset < size {
            let ty = Type::int(8 << widest.min(size - offset).ilog2());
            let access = Access { align: access.align.at_offset(offset.into()), ..access };
            let piece = if kind == Bulk::Set {
                let byte = self.b.resize(op::Zext, source, ty);
                self.b.binary_const(op::Mul, byte, 0x0101_0101_0101_0101)
            } else {
                self.load_at(ty, Local { value: source, offset }, access)
            };
            pieces.push((offset, piece, access));
            offset += ty.bytes() as i32;
        }
        for (offset, piece, access) in pieces {
            self.store_at(Local { value: to, offset }, piece, access);
        }
    }

    pub(super) fn prefetch(&mut self) -> Result<()> {
        let (pointer, write, locality) = (self.typed(0, self.pointer)?, self.immediate(1)?, self.immediate(2)?);
        require((0..=1).contains(&write) && (0..=3).contains(&locality))?;
        let is_of_data = self.immediate(3)? != 0;
        if is_of_data {
            self.b.op_with(op::Prefetch, Type::MEM, field::Prefetch::pack(write as _, locality as _), &[pointer]);
        }
        Ok(())
    }
}
