//! The tables by which exceptions walk the stack under Arm's EHABI.
//!
//! Each section of code has an index, with two words for a function: its address, and up to three opcodes that undo its
//! prologue or else the address of a longer entry. The entry of a function with handlers is among its constants.

use object::{
    Endianness, Object, ObjectSection, elf,
    read::elf::{ElfFile32, FileHeader},
    write::SymbolId,
};
use weir_ir::{Error, Name, Result};
use weir_targets::arm::ehabi::{UNWIND_FINISH, indexed_words};

use super::{
    Location, PlacedFunction, Writer, format_error,
    sections::{Class, Fate, INDEX},
};

/// The first bytes of the entries that need no personality of their own.
const SHORT: u8 = 0x80;
const LONG: u8 = 0x81;

impl<'a> Writer<'a> {
    /// Returns the name of each section of code that got one. Those of one name are in the order of their indexes.
    pub(super) fn write_indexes(&mut self) -> Result<Vec<Name>> {
        let (mut names, mut indexes) = (Vec::new(), rustc_hash::FxHashMap::default());
        let functions = if self.target.indexed_unwinding.is_some() { self.functions.clone() } else { Vec::new() };
        for function in functions.into_iter().filter(|function| !function.code.text.bytes.is_empty()) {
            let (text, fate) = (function.text.section, Fate::of(&function.global.info));
            if let std::collections::hash_map::Entry::Vacant(index) = indexes.entry(text) {
                let name: Name = self.object.section(text).name().unwrap_or_default().into();
                index.insert(self.section(format!("{INDEX}.{name}").into(), fate, Class::ReadOnly)?);
                names.push(name);
            }
            let opcodes = &function.code.unwind_opcodes;
            let [first, second, third] = [0, 1, 2].map(|index| opcodes.get(index).copied().unwrap_or(UNWIND_FINISH));
            let entry = self.long_entry(function)?;
            let word = if entry.is_some() { [0; 4] } else { [third, second, first, SHORT] };
            let row = self.append(indexes[&text], [[0; 4], word].as_flattened(), 4);
            for (at, to) in [(row, Some(function.text)), (row.plus(4), entry)] {
                let Some((symbol, offset)) = to.map(|to| self.address(to)) else { continue };
                self.add_distance(at, symbol, offset)?;
            }
        }
        Ok(names)
    }

    fn long_entry(
        &mut self,
        PlacedFunction { global, code, constants, .. }: PlacedFunction<'a>,
    ) -> Result<Option<Location>> {
        if let Some((handlers, constants)) = code.handlers.as_ref().zip(constants) {
            let start =
                constants.plus(u64::from(handlers.table) - 4 - indexed_words(&[], &code.unwind_opcodes).len() as u64);
            let name = self.module.name_in(global, &code.symbols[handlers.personality as usize]);
            let symbol = self.symbol(name.ok_or_else(|| Error::new("a personality routine does not exist"))?)?;
            return self.add_distance(start, symbol, 0).map(|()| Some(start));
        } else if code.unwind_opcodes.len() <= 3 {
            return Ok(None);
        }
        // A zero ends the list of scopes.
        let bytes = [indexed_words(&[LONG], &code.unwind_opcodes), vec![0; 4]].concat();
        let section = self.section_for(global, Class::Constants)?;
        Ok(Some(self.append(section, &bytes, 4)))
    }

    fn add_distance(&mut self, at: Location, to: SymbolId, offset: i64) -> Result<()> {
        self.add_relocation(at, elf::R_ARM_PREL31.0, to, offset)
    }
}

/// Makes the header of each index name its code, which the library that wrote `bytes` cannot.
pub fn link_to_text(mut bytes: Vec<u8>, names: &[Name]) -> Result<Vec<u8>> {
    if names.is_empty() {
        return Ok(bytes);
    }
    let file = ElfFile32::<Endianness>::parse(&*bytes).map_err(format_error)?;
    let mut by_name = rustc_hash::FxHashMap::<_, std::collections::VecDeque<usize>>::default();
    file.sections().for_each(|section| {
        by_name.entry(section.name().unwrap_or_default()).or_default().push_back(section.index().0)
    });
    let mut take = |name: &str| by_name.get_mut(name)?.pop_front();
    let links: Vec<_> = names.iter().filter_map(|name| take(&format!("{INDEX}.{name}")).zip(take(name))).collect();
    let headers = file.elf_header().e_shoff(file.endian()) as usize;
    for (index, text) in links {
        type Header = elf::SectionHeader32<Endianness>;
        let link = headers + index * size_of::<Header>() + std::mem::offset_of!(Header, sh_link);
        bytes[link..link + 4].copy_from_slice(&(text as u32).to_le_bytes());
    }
    Ok(bytes)
}
