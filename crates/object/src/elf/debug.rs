//! The debug sections: tells the DWARF writer where everything is, and relocates what it writes.

use gimli::write::{Relocation, RelocationTarget};
use object::{SectionKind, elf, write::SymbolId};
use rustc_hash::FxHashMap;
use weir_ir::{Result, debug_info::dw};

use super::{Location, PlacedFunction, Writer, format_error};
use crate::{DebugForm, Global, dwarf, layout::Layout};

/// Numbers the symbols that the DWARF refers to, and says of each whether it is thread-local.
#[derive(Default)]
struct Numbering {
    symbols: Vec<(SymbolId, bool)>,
    numbers: FxHashMap<SymbolId, usize>,
}

impl Numbering {
    fn number(&mut self, symbol: SymbolId, is_thread_local: bool) -> usize {
        *self.numbers.entry(symbol).or_insert_with(|| {
            self.symbols.push((symbol, is_thread_local));
            self.symbols.len() - 1
        })
    }
}

impl<'a> Writer<'a> {
    pub(super) fn write_debug_sections(&mut self, form: &DebugForm, layout: &'a Layout) -> Result<()> {
        let Some(info) = &self.module.debug_info else { return Ok(()) };
        let mut numbering = Numbering::default();
        let mut functions = Vec::new();
        for function in self.functions.clone() {
            functions.extend(self.debug_function(function, layout, &mut numbering)?);
        }
        let symbols = info.globals.iter().map(|global| global.symbol.as_ref());
        let globals = symbols.map(|name| self.storage(name?, &mut numbering)).collect();
        let input = dwarf::Input { target: self.target, info, form, functions, globals };
        let written = dwarf::write(&input, self.endian()).map_err(format_error)?;

        let mut sections = Vec::new();
        for (name, mut contents) in written.into_iter().filter(|(_, contents)| !contents.bytes.slice().is_empty()) {
            let is_strings = matches!(name, ".debug_str" | ".debug_line_str");
            let kind = if is_strings { SectionKind::DebugString } else { SectionKind::Debug };
            let id = self.object.add_section(Vec::new(), name.into(), kind);
            let section = self.object.section_mut(id);
            section.set_data(contents.bytes.take(), 1);
            if name.ends_with(".dwo") {
                section.flags = object::SectionFlags::Elf { sh_type: elf::SHT_PROGBITS, sh_flags: elf::SHF_EXCLUDE };
            }
            sections.push((name, Location { section: id, offset: 0 }, contents.relocations));
        }
        let starts: Vec<_> = sections.iter().map(|&(name, start, _)| (name, self.address(start).0)).collect();
        for (name, start, relocations) in sections {
            for Relocation { offset, size, target, addend, .. } in relocations {
                let (symbol, is_thread_local) = match target {
                    RelocationTarget::Symbol(number) => numbering.symbols[number],
                    RelocationTarget::Section(id) => match starts.iter().find(|start| start.0 == id.name()) {
                        Some(start) => (start.1, false),
                        None => continue,
                    },
                };
                match start.plus(offset as u64) {
                    at if is_thread_local => {
                        if name != ".debug_addr" {
                            self.make_constant(at, size);
                        }
                        self.add_thread_offset(at, symbol)?;
                    }
                    at => self.add_pointer(at, size, false, symbol, addend)?,
                }
            }
        }
        Ok(())
    }

    fn debug_function(
        &mut self,
        placed: PlacedFunction<'a>,
        layout: &'a Layout,
        numbering: &mut Numbering,
    ) -> Result<Option<dwarf::Function<'a>>> {
        let (module, PlacedFunction { global, code, text, .. }) = (self.module, placed);
        let source_of = |f: &'a Global| Some(dwarf::Source { symbol: &f.name, source: f.source.as_deref()? });
        let (moved, size) = (layout.get(&global.number), code.text.bytes.len() as u32);
        let (start, size) = moved.map_or((text.offset, size), |moved| (moved.start, moved.offset(size)));
        let Some(own) = source_of(global).filter(|_| size > 0) else { return Ok(None) };
        let var_locs = moved.map_or(&*global.compiled().var_locs, |moved| &moved.var_locs);
        let inlined = var_locs
            .source
            .inlined
            .iter()
            .map(|call| source_of(module.find(module.name_in(global, &call.callee)?)?))
            .collect();
        let section = numbering.number(self.address(text).0, false);
        let names = var_locs.symbols.iter().map(|symbol| module.name_in(global, symbol).map_or("", |name| name));
        let mut number = |name| self.storage(name, numbering).filter(|at| !at.is_thread_local).map(|at| at.symbol);
        let symbols = names.map(|name| (name, number(name))).collect();
        Ok(Some(dwarf::Function { own, section, start, size, var_locs, inlined, symbols }))
    }

    /// Debug information must not make the link need a symbol, so it names only those that are defined here.
    fn storage(&self, name: &str, numbering: &mut Numbering) -> Option<dwarf::Storage> {
        let id = *self.symbols.get(name)?;
        let symbol = self.object.symbol(id);
        let is_thread_local =
            matches!(symbol.flags, object::SymbolFlags::Elf { st_info, .. } if st_info.st_type() == elf::STT_TLS);
        (!symbol.is_undefined() && (!is_thread_local || self.platform.elf.thread_offset_relocation.is_some()))
            .then(|| dwarf::Storage { symbol: numbering.number(id, is_thread_local), is_thread_local })
    }

    /// gimli relocates only addresses. The operation before this one becomes a constant of the same size, which a
    /// debugger does not shift by the load address.
    fn make_constant(&mut self, at: Location, size: u8) {
        let constant = if size == 8 { dw::DW_OP_const8u } else { dw::DW_OP_const4u };
        self.object.section_mut(at.section).data_mut()[at.offset as usize - 1] = constant.0;
    }

    fn add_thread_offset(&mut self, at: Location, symbol: SymbolId) -> Result<()> {
        self.platform
            .elf
            .thread_offset_relocation
            .map_or(Ok(()), |(kind, addend)| self.add_relocation(at, kind, symbol, addend))
    }
}
