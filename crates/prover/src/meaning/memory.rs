//! Memory is a function from an address to nine bits: a byte, and above it whether that is poison.

use std::fmt::Write;

use weir_ir::{Type, Value, op};

use super::{Meaning, Scalar};
use crate::{
    case::{Case, Data, Step, Stop},
    term::Term,
};

/// The name of the function.
#[derive(Clone)]
pub struct Memory(String);

impl Memory {
    fn cell(&self, address: &Term) -> Term {
        Term::new(9, format!("({} {address})", self.0))
    }

    pub(super) fn byte(&self, address: &Term) -> Scalar {
        Scalar::new(self.cell(address).part(0, 8), self.cell(address).sign())
    }
}

impl Case {
    pub(super) fn any_memory(&mut self) -> Step<Memory> {
        let (name, width) = (self.new_name("memory"), self.target()?.pointer.bits());
        _ = writeln!(self.script, "(declare-fun {name} ((_ BitVec {width})) (_ BitVec 9))");
        Ok(Memory(name))
    }

    fn memory(&self, args: &[Value]) -> Memory {
        match args.last().map(|&last| self.meaning(last)) {
            Some(Meaning::Memory(memory)) => memory.clone(),
            _ => panic!("the verifier wants memory last"),
        }
    }

    /// Notes that `size` bytes at an offset from `pointer` are touched, and gives their address.
    fn access(&mut self, pointer: Value, offset: &Term, size: &Term) -> Term {
        let Scalar { bits, poison, .. } = self.scalar(pointer);
        let address = &bits + &offset.resized(bits.width, true);
        self.undefined.push(&poison & &!&size.is(0u8));
        // No object is as large as half of all addresses.
        self.undefined.push(!&size.fits(bits.width - 1, false));
        self.accesses.push((address.clone(), size.resized(bits.width, false)));
        address
    }

    /// The offset of each byte of a `ty` in memory, the least significant first.
    fn byte_offsets(&mut self, ty: Type) -> Step<Vec<u32>> {
        // The spare bits of other widths are arbitrary, which a question without quantifiers cannot say.
        if ty != Type::BOOL && !ty.bits().is_multiple_of(8) {
            return Err(Stop::Impossible);
        }
        Ok(if self.target()?.big_endian { (0..ty.bytes()).rev().collect() } else { (0..ty.bytes()).collect() })
    }

    pub(super) fn load(&mut self, data: &Data, args: &[Value]) -> Step<Scalar> {
        let (ty, memory) = (data.plain.ty, self.memory(args));
        let address = self.access(args[0], &data.aux, &data.aux.like(ty.bytes()));
        let offsets = self.byte_offsets(ty)?;
        let bytes = || offsets.iter().rev().map(|&offset| memory.byte(&(&address + &address.like(offset))));
        let whole = Term::joined(bytes().map(|byte| byte.bits));
        let poison = Term::any(bytes().map(|byte| byte.poison).chain([!&whole.fits(ty.bits(), false)]));
        Ok(Scalar::new(whole.resized(ty.bits(), false), poison))
    }

    pub(super) fn write(&mut self, data: &Data, args: &[Value]) -> Step<Memory> {
        let (old, width, zero) = (self.memory(args), self.ty(args[0]).bits(), Term::number(64, 0));
        let address = Term::new(width, "address".into());
        let cell = if data.plain.op == op::Store {
            let (ty, stored) = (self.ty(args[1]), self.scalar(args[1]));
            let start = self.access(args[0], &data.aux, &zero.like(ty.bytes()));
            let bits = stored.bits.resized(8 * ty.bytes(), false);
            self.byte_offsets(ty)?.into_iter().zip(0..).fold(old.cell(&address), |others, (offset, index)| {
                (&address - &start)
                    .is(offset)
                    .select(&Term::joined([stored.poison.clone(), bits.part(8 * index, 8)]), &others)
            })
        } else {
            let (start, size) = (self.access(args[0], &zero, &data.aux), data.aux.resized(width, false));
            let offset = &address - &start;
            let written = if data.plain.op == op::Move {
                let source = self.access(args[1], &zero, &data.aux);
                let overlap = &(&start - &source).is_below(&size, false) | &(&source - &start).is_below(&size, false);
                self.undefined.push(&overlap & &!&start.equals(&source));
                old.cell(&(&source + &offset))
            } else {
                Term::number(9, 0)
            };
            offset.is_below(&size, false).select(&written, &old.cell(&address))
        };
        let name = self.new_name("memory");
        _ = writeln!(self.script, "(define-fun {name} ((address (_ BitVec {width}))) (_ BitVec 9) {cell})");
        Ok(Memory(name))
    }
}
