//! The references in code and in data.

use crate::{Content, Global};
use object::{
    RelocationFlags, elf,
    write::{Relocation, SymbolId},
};
use weir_ir::{DataPointer, Error, Handlers, OwnData, Place, RelocTarget, Result, SymbolRef};

use super::{Location, PlacedFunction, Writer, format_error, sections::Class};

impl<'a> Writer<'a> {
    pub(super) fn relocate(&mut self, global: &'a Global) -> Result<()> {
        match (&global.content, self.places.get(&global.number).copied()) {
            (Content::Data(data), Some(start)) => {
                data.pointers.iter().try_for_each(|pointer| self.relocate_pointer(start.plus(pointer.offset), pointer))
            }
            _ => self.placed_function(global).map_or(Ok(()), |function| self.relocate_code(function)),
        }
    }

    fn placed_function(&self, global: &'a Global) -> Option<PlacedFunction<'a>> {
        let index = self.functions.binary_search_by_key(&global.number, |placed| placed.global.number);
        Some(self.functions[index.ok()?])
    }

    fn relocate_code(&mut self, PlacedFunction { global, code, text, constants }: PlacedFunction<'a>) -> Result<()> {
        let bind = |symbol: &'a SymbolRef| {
            if let SymbolRef::Own(data) = symbol {
                return self.define_own(global, text, data).map(|start| self.address(start));
            }
            let name = self.module.name_in(global, symbol);
            Ok((self.symbol(name.ok_or_else(|| Error::new("it names a private symbol that does not exist"))?)?, 0))
        };
        let symbols = code.symbols.iter().map(bind).collect::<Result<Vec<_>>>()?;
        let constants = constants.unwrap_or(text);
        for (start, section) in [(text, &code.text), (constants, &code.constants)] {
            for reloc in &section.relocs {
                let (symbol, offset) = match reloc.target {
                    RelocTarget::Symbol(index) => symbols[index as usize],
                    RelocTarget::Text => self.address(text),
                    RelocTarget::Constants => self.address(constants),
                };
                self.add_relocation(start.plus(reloc.offset.into()), reloc.kind, symbol, offset + reloc.addend)?;
            }
        }
        if let Some(Handlers { types, types_end, filters, .. }) = &code.handlers {
            let first = u64::from(*types_end) - 4 * types.len() as u64;
            for (offset, ty) in (first..).step_by(4).zip(types.iter().chain(filters)) {
                let at = constants.plus(offset);
                ty.map_or(Ok(()), |ty| self.point_to_cell(at, symbols[ty as usize].0))?;
            }
        }
        Ok(())
    }

    /// Writes data of `owner`, whose code is at `text`.
    fn define_own(&mut self, owner: &Global, text: Location, data: &OwnData) -> Result<Location> {
        let (section, mut bytes) = (self.section_for_own(owner, data)?, data.bytes.clone());
        bytes.resize(data.size as usize, 0);
        let start = self.append(section, &bytes, data.align.max(self.target.symbol_align).bytes());
        for &(offset, place) in &data.places {
            let (symbol, addend) = self.address(text.plus(place.into()));
            self.add_pointer(start.plus(offset.into()), self.target.pointer.bytes() as u8, false, symbol, addend)?;
        }
        Ok(start)
    }

    /// Makes four bytes hold the distance to a cell with the address of `symbol`.
    pub(super) fn point_to_cell(&mut self, at: Location, symbol: SymbolId) -> Result<()> {
        if !self.cells.contains_key(&symbol) {
            let size = self.target.pointer.bytes() as u8;
            let section = self.section(".data.rel.ro".into(), Default::default(), Class::Relocated)?;
            let cell = self.append(section, &vec![0; size.into()], size.into());
            self.add_pointer(cell, size, false, symbol, 0)?;
            self.cells.insert(symbol, cell);
        }
        let (section, offset) = self.address(self.cells[&symbol]);
        self.add_pointer(at, 4, true, section, offset)
    }

    fn relocate_pointer(&mut self, at: Location, pointer: &'a DataPointer) -> Result<()> {
        let target = self.locate(&pointer.target);
        let mut addend = pointer.addend;
        if let Some(base) = &pointer.base {
            match (self.locate(base), target) {
                (Some(base), Some(target)) if base.section == target.section => {
                    let distance = target.offset.wrapping_sub(base.offset).wrapping_add_signed(addend);
                    return self.write_integer(at, pointer.size, distance);
                }
                (Some(base), _) if base.section == at.section => {
                    addend = addend.wrapping_add(at.offset.wrapping_sub(base.offset) as i64);
                }
                _ => return Err(Error::unsupported("a difference of addresses in unrelated sections")),
            }
        }
        let (symbol, offset) = match (pointer.target.label, target) {
            (None, _) => (self.symbol(&pointer.target.symbol)?, 0),
            (Some(_), Some(label)) => self.address(label),
            (Some(_), None) => return Err(Error::new("it holds a label of a function that is not defined here")),
        };
        self.add_pointer(at, pointer.size, pointer.base.is_some(), symbol, addend.wrapping_add(offset))
    }

    /// Where a place is, if the object fixes that.
    fn locate(&self, place: &Place) -> Option<Location> {
        let global = self.module.find(&place.symbol)?;
        let Some(label) = place.label else { return self.places.get(&global.number).copied() };
        let PlacedFunction { code, text, .. } = self.placed_function(global)?;
        let index = code.labels.binary_search_by_key(&label, |entry| entry.0);
        Some(text.plus(index.map_or(0, |index| code.labels[index].1.into())))
    }

    /// A location as a symbol and an addend.
    pub(super) fn address(&mut self, at: Location) -> (SymbolId, i64) {
        (self.object.section_symbol(at.section), at.offset as i64)
    }

    /// Makes `size` bytes hold an address, less their own if `relative`.
    pub(super) fn add_pointer(
        &mut self,
        at: Location,
        size: u8,
        relative: bool,
        to: SymbolId,
        addend: i64,
    ) -> Result<()> {
        let kind = (self.platform.elf.data_relocation)(size, relative);
        let kind = kind.ok_or_else(|| Error::unsupported(format_args!("an address in {size} bytes")))?;
        self.add_relocation(at, kind, to, addend)
    }

    pub(super) fn add_relocation(&mut self, at: Location, kind: u32, symbol: SymbolId, mut addend: i64) -> Result<()> {
        if self.platform.elf.has_implicit_addends && addend != 0 {
            self.write_integer(at, 4, std::mem::take(&mut addend) as u64)?;
        }
        let flags = RelocationFlags::Elf { r_type: elf::RelocationType(kind) };
        self.object
            .add_relocation(at.section, Relocation { offset: at.offset, symbol, addend, flags })
            .map_err(format_error)
    }

    fn write_integer(&mut self, at: Location, size: u8, value: u64) -> Result<()> {
        let field = self.object.section_mut(at.section).data_mut().get_mut(at.offset as usize..);
        let field = field.and_then(|rest| rest.get_mut(..size.into())).filter(|_| size <= 8);
        let field = field.ok_or_else(|| Error::new("a difference of addresses does not fit its place"))?;
        field.copy_from_slice(&value.to_le_bytes()[..size.into()]);
        if self.target.big_endian {
            field.reverse();
        }
        Ok(())
    }
}

impl Location {
    pub(super) fn plus(self, distance: u64) -> Self {
        Self { offset: self.offset + distance, ..self }
    }
}
