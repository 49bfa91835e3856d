//! An object that Weir wrote, read back and joined with what only the database knows.

use std::collections::{BTreeMap, BTreeSet};

use object::{
    Object, ObjectComdat, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SymbolKind, elf,
    read::elf::{ElfFile, FileHeader, SectionHeader, Sym},
};
use rustc_hash::FxHashMap;
use weir_ir::assembly::{Instruction, Language, Reference};
use weir_ir::{Code, Error, Linkage, Place, Result};

use super::unreadable;
use crate::{Content, Contents, in_function};

pub struct Image<'a> {
    pub module: &'a Contents,
    pub language: &'static dyn Language,
    /// By their index in the object. Those that the assembler makes by itself have no name.
    pub sections: Vec<Section<'a>>,
    /// Those that no section holds.
    pub unplaced: Vec<Symbol<'a>>,
}

#[derive(Default)]
pub struct Section<'a> {
    pub name: &'a str,
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub entry_size: u64,
    pub group: Option<&'a str>,
    pub align: u64,
    pub size: u64,
    /// Empty if all are zero.
    pub bytes: &'a [u8],
    /// By offset, as are the rest.
    pub symbols: Vec<Symbol<'a>>,
    pub functions: Vec<Function<'a>>,
    pub relocations: BTreeMap<u64, Relocation<'a>>,
    /// The fields that hold one address less another, with their sizes.
    pub differences: BTreeMap<u64, (u8, Address, Address, i64)>,
    /// The offsets that something refers to without a symbol.
    pub labels: BTreeSet<u64>,
}

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub name: &'a str,
    pub kind: elf::SymbolType,
    pub binding: elf::SymbolBind,
    pub visibility: elf::SymbolVisibility,
    pub value: u64,
    pub size: u64,
    pub is_common: bool,
}

pub struct Function<'a> {
    pub global: &'a crate::Global,
    pub name: &'a str,
    pub start: u64,
    pub code: &'a Code,
    pub instructions: Vec<Instruction>,
}

#[derive(Clone, Copy)]
pub struct Relocation<'a> {
    pub kind: u32,
    pub base: Base<'a>,
    pub addend: i64,
}

#[derive(Clone, Copy)]
pub enum Base<'a> {
    Symbol(&'a str),
    Section(usize),
}

/// A section and an offset in it.
pub type Address = (usize, u64);

impl<'a> Image<'a> {
    pub fn read(module: &'a Contents, bytes: &'a [u8]) -> Result<Self> {
        let language = module.target.isa.language();
        let language = language.ok_or_else(|| Error::unsupported("assembler text for this target"))?;
        let mut image = Self { module, language, sections: vec![Section::default()], unplaced: Vec::new() };
        let defined = match module.target.pointer.bits() {
            32 => image.read_tables::<elf::FileHeader32<object::Endianness>>(bytes),
            _ => image.read_tables::<elf::FileHeader64<object::Endianness>>(bytes),
        };
        let defined = defined.map_err(unreadable)?;
        for global in module.emitted() {
            let Some((&name, &at)) = defined.get_key_value(&*symbol_name(module, &global.name)) else { continue };
            match &global.content {
                Content::Function => image.add_function(global, name, at).map_err(|error| in_function(error, name))?,
                Content::Data(data) => {
                    for pointer in &data.pointers {
                        let locate = |place: &Place| locate(module, &defined, place);
                        let Some((base, target)) = pointer.base.as_ref().and_then(locate).zip(locate(&pointer.target))
                        else {
                            continue;
                        };
                        image.sections[at.0]
                            .differences
                            .insert(at.1 + pointer.offset, (pointer.size, target, base, pointer.addend));
                        [base, target].into_iter().for_each(|address| image.label(address));
                    }
                }
                _ => {}
            }
        }
        image.resolve_data_references();
        Ok(image)
    }

    /// Returns the address of each symbol that has one.
    fn read_tables<Elf: FileHeader>(&mut self, bytes: &'a [u8]) -> object::Result<FxHashMap<&'a str, Address>> {
        let file = ElfFile::<Elf>::parse(bytes)?;
        for section in file.sections() {
            let (header, endian) = (section.elf_section_header(), file.endian());
            let kind = header.sh_type(endian);
            let is_table = matches!(
                kind,
                elf::SHT_REL
                    | elf::SHT_RELA
                    | elf::SHT_SYMTAB
                    | elf::SHT_SYMTAB_SHNDX
                    | elf::SHT_STRTAB
                    | elf::SHT_GROUP
            );
            let name = section.name()?;
            if is_table || [".eh_frame", ".debug_frame"].contains(&name) || name.starts_with(".ARM.") {
                self.sections.push(Section::default());
                continue;
            }
            let mut relocations = BTreeMap::new();
            for (offset, relocation) in section.relocations() {
                if let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(symbol)) =
                    (relocation.flags(), relocation.target())
                    // It is in a table of handlers, of which the text has a copy of its own.
                    && (file.architecture(), r_type) != (object::Architecture::Arm, elf::R_ARM_PREL31)
                {
                    let symbol = file.symbol_by_index(symbol)?;
                    let home = symbol.section_index().filter(|_| symbol.kind() == SymbolKind::Section);
                    let base = home.map_or(Base::Symbol(symbol.name()?), |index| Base::Section(index.0));
                    // Only a word of data has an addend of its own.
                    let word = section.data()?.get(offset as usize..).and_then(<[u8]>::first_chunk);
                    let word = word.filter(|_| {
                        relocation.has_implicit_addend() && self.language.data_reference(r_type.0).is_some()
                    });
                    let addend = word.map_or(relocation.addend(), |&word| i32::from_le_bytes(word).into());
                    // The text of the first at one place implies the others.
                    relocations.entry(offset).or_insert(Relocation { kind: r_type.0, base, addend });
                }
            }
            let (flags, entry_size) = (header.sh_flags(endian), header.sh_entsize(endian).into());
            let (align, size, bytes) = (section.align().max(1), section.size(), section.data()?);
            self.sections.push(Section {
                name,
                kind,
                flags,
                entry_size,
                align,
                size,
                bytes,
                relocations,
                ..Section::default()
            });
        }
        for comdat in file.comdats() {
            let name = comdat.name()?;
            comdat.sections().for_each(|index| self.sections[index.0].group = Some(name));
        }
        let mut defined = FxHashMap::default();
        for symbol in file.symbols().filter(|symbol| !matches!(symbol.kind(), SymbolKind::Section | SymbolKind::File)) {
            let (name, entry) = (symbol.name()?, symbol.elf_symbol());
            let read = Symbol {
                name,
                kind: entry.st_type(),
                binding: entry.st_bind(),
                visibility: entry.st_visibility(),
                value: entry.st_value(file.endian()).into(),
                size: symbol.size(),
                is_common: symbol.is_common(),
            };
            match symbol.section_index() {
                // It only names a group, or marks code or data.
                Some(_) if entry.st_type() == elf::STT_NOTYPE => {}
                Some(index) => {
                    defined.insert(name, (index.0, read.value));
                    self.sections[index.0].symbols.push(read);
                }
                None => self.unplaced.push(read),
            }
        }
        self.sections.iter_mut().for_each(|section| section.symbols.sort_by_key(|symbol| symbol.value));
        Ok(defined)
    }

    fn add_function(&mut self, global: &'a crate::Global, name: &'a str, (index, start): Address) -> Result<()> {
        let code = &global.compiled().code;
        let relocations = self.sections[index].relocations.range(start..start + code.text.bytes.len() as u64);
        let (kinds, relocations): (Vec<_>, Vec<Relocation>) =
            relocations.map(|(offset, relocation)| (((offset - start) as u32, relocation.kind), relocation)).unzip();
        let instructions = self.language.instructions(&code.text.bytes, &kinds)?;
        for reference in instructions.iter().filter_map(|instruction| instruction.reference) {
            if let Reference::Relocation(number, _, bias) = reference
                && let Relocation { base: Base::Section(section), addend, .. } = relocations[number]
            {
                self.label((section, (addend + bias) as u64));
            }
        }
        self.sections[index].functions.push(Function { global, name, start, code, instructions });
        Ok(())
    }

    /// Labels what data refers to. An entry of a jump table counts from the table's start, which code refers to.
    fn resolve_data_references(&mut self) {
        let mut labels = Vec::new();
        let is_code: Vec<bool> = self.sections.iter().map(|section| !section.functions.is_empty()).collect();
        for (index, section) in self.sections.iter_mut().enumerate() {
            for (&offset, relocation) in &section.relocations {
                let Base::Section(to) = relocation.base else { continue };
                let Some((size, _, is_relative)) = self.language.data_reference(relocation.kind) else { continue };
                if section.differences.contains_key(&offset)
                    || section.function_at(offset).is_some()
                    || is_code[to] && section.is_debug()
                {
                    continue;
                }
                let table = section.labels.range(..=offset).next_back().filter(|_| is_relative && is_code[to]);
                let target = (to, (relocation.addend as u64).wrapping_sub(table.map_or(0, |table| offset - table)));
                section.differences.extend(table.map(|&table| (offset, (size, target, (index, table), 0))));
                labels.push(target);
            }
        }
        labels.into_iter().for_each(|address| self.label(address));
    }

    fn label(&mut self, (section, offset): Address) {
        self.sections[section].labels.insert(offset);
    }
}

impl Section<'_> {
    pub fn is_debug(&self) -> bool {
        self.name.starts_with(".debug_") && !self.flags.contains(elf::SHF_ALLOC)
    }

    fn function_at(&self, offset: u64) -> Option<&Function<'_>> {
        let before = &self.functions[..self.functions.partition_point(|function| function.start <= offset)];
        before.last().filter(|function| offset < function.end())
    }
}

impl Function<'_> {
    /// That of its prefix.
    pub fn first_byte(&self) -> u64 {
        self.start - self.code.leading_bytes().len() as u64
    }

    pub fn end(&self) -> u64 {
        self.start + self.code.text.bytes.len() as u64
    }
}

/// The name that a symbol of the module has in the object.
pub fn symbol_name(module: &Contents, name: &str) -> String {
    let is_private =
        module.find(name).is_some_and(|global| global.info.linkage == Linkage::Private && !global.is_declaration());
    format!("{}{name}", if is_private { ".L" } else { "" })
}

fn locate(module: &Contents, defined: &FxHashMap<&str, Address>, place: &Place) -> Option<Address> {
    let (section, start) = *defined.get(&*symbol_name(module, &place.symbol))?;
    let Some(label) = place.label else { return Some((section, start)) };
    let labels = &module.find(&place.symbol)?.compiled.as_ref()?.code.labels;
    let offset = labels.binary_search_by_key(&label, |entry| entry.0).map_or(0, |index| labels[index].1);
    Some((section, start + u64::from(offset)))
}
