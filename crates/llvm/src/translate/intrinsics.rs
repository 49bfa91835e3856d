//! Calls of intrinsics, by name.

use weir_ir::{Align, CallTraits, Op, Type, Value, op};

use super::memory::Bulk;
use super::{Translator, require};
use crate::attributes::Parameters;
use crate::error::{Result, unsupported};
use crate::types::{self, Kind};

/// From which probability a value counts as expected.
const LIKELY: f64 = 0.9;

impl<'a> Translator<'a> {
    pub(super) fn intrinsic(&mut self, full_name: &str, ty: &'a types::Type, parameters: &Parameters) -> Result<Value> {
        let (name, result) = (base_name(full_name), &ty.function()?.result);
        let unknown = || unsupported(format!("the intrinsic {full_name}"));
        let (family, own_name) = full_name.trim_start_matches("llvm.").split_once('.').unwrap_or_default();
        if let Some(name) = name.strip_prefix("coro.") {
            return self.coroutine_intrinsic(name, result)?.ok_or_else(unknown);
        }
        let is_vector = |ty: &types::Type| matches!(ty.kind, Kind::Vector { .. });
        if matches!(family, "x86" | "aarch64")
            || name != "fake.use" && ty.function()?.parameters.iter().any(|ty| is_vector(ty))
        {
            let ty = if let Kind::Void = result.kind { Type::VOID } else { self.ty(result)? };
            let value = match family {
                "x86" => self.x86_intrinsic(full_name, own_name, ty)?,
                "aarch64" => self.aarch64_intrinsic(full_name, own_name, ty)?,
                _ => self.vector_intrinsic(full_name, name, ty)?,
            };
            return require(value.some().map_or(Type::VOID, |value| self.type_of(value)) == ty).map(|()| value);
        }
        if let Kind::Void = result.kind {
            return if self.effect(name, parameters)? { Ok(Value::NONE) } else { Err(unknown()) };
        }
        let ty = self.ty(result)?;
        if let Some(name) = name.strip_prefix("experimental.constrained.") {
            let value = self.strictly(name, ty)?.ok_or_else(unknown)?;
            return require(self.type_of(value) == ty).map(|()| value);
        }
        let families = [Self::integer_intrinsic, Self::float_intrinsic, Self::other_intrinsic];
        let value =
            families.into_iter().find_map(|family| family(self, name, ty).transpose()).ok_or_else(unknown)??;
        require(self.type_of(value) == ty).map(|()| value)
    }

    /// A variable in a slot is watched there. A value that an optimizer has taken out of its slot gets one of its own.
    fn keep_until_here(&mut self) -> Result<()> {
        let is_watched = |local: usize| self.listing.debug.watched.binary_search(&(local as u32)).is_ok();
        if self.operands.first().and_then(|used| used.index().ok()).is_some_and(is_watched) {
            let value = self.operand(0)?;
            let size = u64::from(self.b.f.size_of(self.type_of(value)));
            let slot = self.b.f.add_slot(size, Align::BYTE);
            self.b.f.slots[slot].is_watched = true;
            let address = self.b.f.slot_addr(slot, 0);
            self.b.store(address, 0, value, Align::BYTE);
        }
        Ok(())
    }

    /// Translates an intrinsic that has no result, if it is known.
    fn effect(&mut self, name: &str, parameters: &Parameters) -> Result<bool> {
        match name {
            "lifetime.start" => self.lifetime(op::LifetimeStart)?,
            "lifetime.end" => self.lifetime(op::LifetimeEnd)?,
            "memcpy" => self.bulk(Bulk::Copy, false, parameters)?,
            "memmove" => self.bulk(Bulk::Move, false, parameters)?,
            "memset" => self.bulk(Bulk::Set, false, parameters)?,
            "memcpy.inline" => self.bulk(Bulk::Copy, true, parameters)?,
            "memset.inline" => self.bulk(Bulk::Set, true, parameters)?,
            "prefetch" => self.prefetch()?,
            "trap" | "ubsantrap" => self.trap(),
            "debugtrap" => _ = self.b.op(op::DebugTrap, Type::MEM, &[]),
            "stackrestore" => self.on_pointer(op::StackRestore)?,
            "eh.sjlj.longjmp" => self.nonlocal_jump(op::LongJump)?,
            "eh.unwind.init" => self.save_all_registers(),
            "va_start" => {
                require(self.b.f.signature.fixed_params.is_some())?;
                self.on_pointer(op::VaStart)?;
            }
            "va_copy" => {
                let lists: [Value; 2] = self.alike(Type::is_ptr)?;
                let copy = self.b.op_with(op::Move, Type::MEM, self.b.f.target.va_list_size().into(), &lists);
                self.b.f[copy].align = Align::of(self.pointer.bytes().into());
            }
            "clear_cache" => {
                let range: [Value; 2] = self.alike(Type::is_ptr)?;
                self.call_library("__clear_cache", &range, &[], CallTraits::empty());
            }
            // These make no code.
            "va_end" | "assume" | "donothing" | "sideeffect" | "invariant.end" => {}
            "fake.use" => self.keep_until_here()?,
            "experimental.noalias.scope.decl" | "var.annotation" => {}
            _ => return name.strip_prefix("instrprof.").map_or(Ok(false), |name| self.profile_intrinsic(name)),
        }
        Ok(true)
    }

    fn nonlocal_jump(&mut self, op: Op) -> Result<()> {
        if self.listing.attributes.shadows_stack || self.b.f.attributes.mark_branch_targets {
            return Err(unsupported(
                "__builtin_setjmp or __builtin_longjmp with -fcf-protection or -mbranch-protection",
            ));
        }
        self.on_pointer(op)
    }

    /// A frame pointer points at the caller's, and the return address comes after that.
    fn frame_address(&mut self) -> Result<Value> {
        let (own, depth) = (self.b.op(op::FrameAddr, self.pointer, &[]), self.immediate(0)?);
        require((0..=0xffff).contains(&depth))?;
        Ok((0..depth).fold(own, |frame, _| self.b.load(self.pointer, frame, 0, Align::BYTE)))
    }

    fn on_pointer(&mut self, op: Op) -> Result<()> {
        let pointer = self.typed(0, self.pointer)?;
        self.b.op(op, Type::MEM, &[pointer]);
        Ok(())
    }

    fn other_intrinsic(&mut self, name: &str, ty: Type) -> Result<Option<Value>> {
        Ok(Some(match name {
            "expect" | "expect.with.probability" => {
                let [value, expected] = self.alike(Type::is_int)?;
                let is_likely = name == "expect" || {
                    let probability = self.typed(2, Type::F64)?;
                    self.b.f.constant(probability).is_some_and(|bits| f64::from_bits(bits as u64) >= LIKELY)
                };
                match self.b.f.constant(expected) {
                    Some(expected) if is_likely => self.b.op_with(op::Expect, self.type_of(value), expected, &[value]),
                    _ => value,
                }
            }
            "is.constant" => {
                let value = self.operand(0)?;
                self.b.op(op::IsConstant, Type::BOOL, &[value])
            }
            "objectsize" if ty.is_int() => {
                let (pointer, minimum) = (self.typed(0, self.pointer)?, self.immediate(1)?);
                let op = if self.immediate(3)? == 0 { op::ObjectSize } else { op::DynamicObjectSize };
                self.b.op_with(op, ty, minimum, &[pointer])
            }
            "threadlocal.address" => {
                // Computed again here, so that only the paths that need the address pay for it.
                let global = self.typed(0, self.pointer)?;
                if self.b.f[global].op == op::TlsAddr { self.b.add(self.b.f[global], &[]) } else { global }
            }
            "launder.invariant.group" | "strip.invariant.group" => self.typed(0, self.pointer)?,
            "annotation" | "ptr.annotation" => self.operand(0)?,
            "invariant.start" => self.b.constant(self.pointer, 0),
            "ptrmask" => {
                // An offset from the pointer, so that the result stays in its object.
                let (pointer, mask) = (self.typed(0, self.pointer)?, self.typed(1, self.word)?);
                let address = self.b.bitcast(pointer, self.word);
                let masked = self.b.binary(op::And, address, mask);
                let distance = self.b.binary(op::Sub, masked, address);
                self.b.binary(op::PtrAdd, pointer, distance)
            }
            "load.relative" => {
                let (table, offset) = (self.typed(0, self.pointer)?, self.such_that(1, Type::is_int)?);
                let offset = self.b.resize(op::Sext, offset, self.word);
                let entry = self.b.binary(op::PtrAdd, table, offset);
                let distance = self.b.load(Type::I32, entry, 0, Align::of(4));
                // As integers, because the result is in another object.
                let (distance, base) = (self.b.resize(op::Sext, distance, self.word), self.b.bitcast(table, self.word));
                let address = self.b.binary(op::Add, base, distance);
                self.b.bitcast(address, self.pointer)
            }
            "stacksave" => {
                let save = self.b.op(op::StackSave, Type::MEM, &[]);
                self.b.result(save, 0, self.pointer)
            }
            "frameaddress" => self.frame_address()?,
            "returnaddress" if self.immediate(0)? == 0 => self.b.op(op::ReturnAddr, self.pointer, &[]),
            "returnaddress" => {
                let frame = self.frame_address()?;
                let address = self.b.load(self.pointer, frame, self.pointer.bytes().into(), Align::BYTE);
                if !self.b.f.target.triple.starts_with("aarch64") {
                    return Ok(Some(address));
                }
                // The caller may have signed it, and this is `xpaclri`.
                self.own_statement("mov x30, $1; hint #7; mov $0, x30", "=r,r,~{x30}", &[address], Some(self.pointer))
            }
            "eh.dwarf.cfa" => {
                let (stack, offset) = (self.b.op(op::CallerStack, self.pointer, &[]), self.immediate(0)?);
                self.b.offset(stack, offset)
            }
            "readcyclecounter" if self.b.f.target.triple.starts_with("x86_64") => {
                self.x86_intrinsic("llvm.x86.rdtsc", "rdtsc", ty)?
            }
            "eh.typeid.for" => self.catch_number()?,
            "eh.sjlj.setjmp" => {
                self.b.f.attributes.sets_jump = true;
                self.nonlocal_jump(op::SetJump)?;
                self.b.result(self.b.memory, 0, Type::I32)
            }
            "get.rounding" => {
                let read = self.b.op(op::RoundingMode, Type::MEM, &[]);
                self.b.result(read, 0, Type::I32)
            }
            _ => return Ok(None),
        }))
    }
}

/// `memcpy` for `llvm.memcpy.p0.p0.i64`.
pub(super) fn base_name(name: &str) -> &str {
    let mut name = name.strip_prefix("llvm.").unwrap_or(name);
    while let Some((rest, suffix)) = name.rsplit_once('.')
        && let [b'p' | b'i' | b'f' | b'v', b'0'..=b'9', ..] | b"ppcf128" | b"bf16" = suffix.as_bytes()
    {
        name = rest;
    }
    name
}
