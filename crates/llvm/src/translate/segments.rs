//! Accesses through `__seg_fs` and `__seg_gs`.
//!
//! Such a pointer is an ordinary one in the IR. Each access is a copy between the segment and ordinary memory, by
//! statements of assembly.

use weir_ir::{Align, Order, Type, Value, op};

use super::intrinsics::base_name;
use super::{Translator, malformed};
use crate::error::{Result, unsupported};
use crate::listing::{Action, Constant, Operand};
use crate::types::{self, Kind, Segment};

/// The largest `memcpy` or `memset`, each word of which is a statement.
const MAX_BYTES: i64 = 4096;

#[derive(Clone, Copy)]
struct Address {
    segment: Option<Segment>,
    pointer: Value,
}

impl<'a> Translator<'a> {
    /// Translates the current instruction, if it accesses a segment.
    pub(super) fn in_segment(&mut self, action: Action<'a>) -> Result<Option<Value>> {
        let pointers = match action {
            Action::Load(..)
            | Action::Store(_)
            | Action::Update { .. }
            | Action::CompareExchange(_)
            | Action::VaArg(_) => 1,
            Action::Intrinsic { .. } => self.operands.len(),
            _ => 0,
        };
        if self.operands.iter().take(pointers).all(|&operand| self.segment_of(operand).is_none()) {
            return Ok(None);
        }
        Ok(Some(match action {
            Action::Load(ty, _) => {
                let (ty, from) = (self.ty(ty)?, self.address_in(0)?);
                let (buffer, size) = self.buffer_for(ty);
                self.copy_words(buffer, from, size);
                self.b.load(ty, buffer.pointer, 0, Align::BYTE)
            }
            Action::Store(access) => {
                let (to, value) = (self.address_in(0)?, self.operand(1)?);
                let (buffer, size) = self.buffer_for(self.type_of(value));
                self.b.store(buffer.pointer, 0, value, Align::BYTE);
                self.copy_words(to, buffer, size);
                if access.order == Some(Order::SeqCst) {
                    self.b.op_with(op::Fence, Type::MEM, Order::SeqCst as i64, &[]);
                }
                Value::NONE
            }
            Action::Intrinsic { name, .. } => self.bulk_in_segment(name).map(|()| Value::NONE)?,
            _ => return Err(unsupported("an atomic update through `__seg_fs` or `__seg_gs`")),
        }))
    }

    fn bulk_in_segment(&mut self, name: &str) -> Result<()> {
        let refusal = || unsupported(format!("this {name} through `__seg_fs` or `__seg_gs`"));
        let is_set = base_name(name).starts_with("memset");
        if !is_set && !base_name(name).starts_with("memcpy") {
            return Err(refusal());
        }
        let (to, size) = (self.address_in(0)?, self.operand(2)?);
        let size = self.b.f.constant(size).filter(|size| (0..=MAX_BYTES).contains(size)).ok_or_else(refusal)?;
        if !is_set {
            let from = self.address_in(1)?;
            self.copy_words(to, from, size);
            return Ok(());
        }
        let byte = self.typed(1, Type::I8)?;
        let wide = self.b.resize(op::Zext, byte, Type::I64);
        let repeated = self.b.binary_const(op::Mul, wide, i64::from_le_bytes([1; 8]));
        for (offset, ty) in words(size) {
            let word = self.b.resize(op::Zext, repeated, ty);
            self.put(to, offset, word);
        }
        Ok(())
    }

    fn address_in(&mut self, index: usize) -> Result<Address> {
        let operand = *self.operands.get(index).ok_or_else(malformed)?;
        Ok(Address { segment: self.segment_of(operand), pointer: self.typed(index, self.pointer)? })
    }

    fn buffer_for(&mut self, ty: Type) -> (Address, i64) {
        let size = self.b.f.size_of(ty);
        let slot = self.b.f.add_slot(size.into(), Align::of(8));
        (Address { segment: None, pointer: self.b.f.slot_addr(slot, 0) }, size.into())
    }

    fn copy_words(&mut self, to: Address, from: Address, size: i64) {
        for (offset, ty) in words(size) {
            let word = match from.segment {
                None => self.b.load(ty, from.pointer, offset, Align::BYTE),
                Some(segment) => {
                    let text = format!("mov %{}:{offset}($1), $0", register(segment));
                    self.own_statement(&text, "=r,r", &[from.pointer], Some(ty))
                }
            };
            self.put(to, offset, word);
        }
    }

    fn put(&mut self, to: Address, offset: i64, word: Value) {
        match to.segment {
            None => self.b.store(to.pointer, offset, word, Align::BYTE),
            Some(segment) => {
                let text = format!("mov $0, %{}:{offset}($1)", register(segment));
                self.own_statement(&text, "r,r", &[word, to.pointer], None)
            }
        };
    }

    fn segment_of(&self, operand: Operand) -> Option<Segment> {
        match self.stated_type(operand)?.kind {
            Kind::Pointer(segment) => segment,
            _ => None,
        }
    }

    /// The type that the file gives to a pointer. Most instructions leave it to that of an operand.
    fn stated_type(&self, mut operand: Operand) -> Option<&'a types::Type> {
        let (listing, mut members) = (self.listing, Vec::new());
        let parameters = &listing.ty.function().ok()?.parameters;
        // A damaged file may define a value by itself.
        for _ in 0..=listing.instructions.len() + listing.constants.len() {
            let whole = match operand.index() {
                Err(constant) => match listing.constants[constant].0 {
                    Constant::Offset(base, _) => {
                        operand = base;
                        continue;
                    }
                    Constant::Zero(ty)
                    | Constant::Bits(ty, _)
                    | Constant::Aggregate(ty, _)
                    | Constant::Cast { to: ty, .. } => ty,
                    _ => return None,
                },
                Ok(local) if local < parameters.len() => &*parameters[local],
                Ok(local) => {
                    let index = listing.instructions.partition_point(|it| it.local as usize <= local).checked_sub(1)?;
                    let (operands, numbers) = listing.inputs(index);
                    let source = match listing.instructions[index].action {
                        Action::Load(ty, _) | Action::Cast { to: ty, .. } | Action::Phi(ty) | Action::VaArg(ty) => {
                            Ok(ty)
                        }
                        Action::Call(call) | Action::Invoke(call) | Action::Assembly(_, call) => {
                            Ok(&*call.ty.function().ok()?.result)
                        }
                        Action::Intrinsic { ty, .. } => Ok(&*ty.function().ok()?.result),
                        Action::Address { .. } | Action::Freeze | Action::Insert => Err(0),
                        Action::Select | Action::Update { .. } => Err(1),
                        Action::CompareExchange(_) => members.pop().map(|_| Err(1))?,
                        Action::Extract => {
                            members.extend(numbers.iter().rev());
                            Err(0)
                        }
                        _ => return None,
                    };
                    match source {
                        Ok(ty) => ty,
                        Err(place) => {
                            operand = *operands.get(place)?;
                            continue;
                        }
                    }
                }
            };
            return members.iter().rev().try_fold(whole, |ty, &index| Some(ty.member(index).ok()?.1));
        }
        None
    }
}

fn register(segment: Segment) -> &'static str {
    if segment == Segment::Fs { "fs" } else { "gs" }
}

/// The offsets and types of the fewest words that cover `size` bytes.
fn words(size: i64) -> impl Iterator<Item = (i64, Type)> {
    let width = move |offset: i64| 1 << (size - offset).clamp(1, 8).ilog2();
    let offsets = std::iter::successors(Some(0), move |&offset| Some(offset + width(offset)));
    offsets.take_while(move |&offset| offset < size).map(move |offset| (offset, Type::int(8 * width(offset) as u32)))
}
