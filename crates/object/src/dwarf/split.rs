//! Split DWARF: the object keeps a skeleton, the lines and the addresses, and all else needs no relocation.
//!
//! The unit is first written as usual. Then each address, and each offset into another section, becomes an index of a
//! table. An index is padded to the size of what it replaces, so no entry moves and no reference changes.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use gimli::write::{Address, EndianVec, Relocation, RelocationTarget, Sections, Writer};
use gimli::{RunTimeEndian, SectionId, read::Attribute};
use rustc_hash::FxHashMap;
use weir_ir::debug_info::dw;

use super::written::{self, Entry, Result};
use super::{Input, Named, c_string};
use crate::relocatable::Relocatable;

/// An attribute of the unit's own entry. It keeps room for the id, by which the header of a split unit is longer.
pub const PLACEHOLDER: dw::DwAt = dw::DW_AT_GNU_dwo_id;

const VERSION: u16 = 5;
/// That of a unit without an id, and that of a section of lists.
const HEADER_BYTES: usize = 12;
const ID_BYTES: usize = 8;
const ADDRESSES_START: usize = 8;

/// Numbers what is added to it.
struct Table<T> {
    entries: Vec<T>,
    indexes: FxHashMap<T, usize>,
}

impl<T: Copy + Eq + std::hash::Hash> Table<T> {
    fn new() -> Self {
        Self { entries: Vec::new(), indexes: FxHashMap::default() }
    }

    fn index(&mut self, entry: T) -> usize {
        *self.indexes.entry(entry).or_insert_with(|| {
            self.entries.push(entry);
            self.entries.len() - 1
        })
    }
}

struct Splitter<'a> {
    input: &'a Input<'a>,
    endian: RunTimeEndian,
    /// Each a symbol and an addend.
    addresses: Table<(usize, i64)>,
    thread_locals: rustc_hash::FxHashSet<usize>,
    strings: Table<u64>,
    locations: Table<u64>,
    ranges: Table<u64>,
    /// By their codes.
    abbreviations: BTreeMap<u64, Vec<u8>>,
}

/// Takes from `sections` all that moves to `file`, and returns the sections that stand in its place.
pub fn divide(
    input: &Input,
    file: &str,
    is_one_section: bool,
    sections: &mut Sections<Relocatable>,
    endian: RunTimeEndian,
) -> Result<Named> {
    let thread_locals = input.globals.iter().flatten().filter(|it| it.is_thread_local).map(|it| it.symbol).collect();
    let [strings, locations, ranges] = [(); 3].map(|()| Table::new());
    let (addresses, abbreviations) = (Table::new(), BTreeMap::new());
    let mut splitter = Splitter { input, endian, addresses, thread_locals, strings, locations, ranges, abbreviations };
    let take = |section: &mut Relocatable| std::mem::replace(section, Relocatable::new(endian));

    let mut unit = splitter.unit(&take(&mut sections.debug_info), take(&mut sections.debug_abbrev).bytes.slice())?;
    let strings = take(&mut sections.debug_str).bytes.into_vec();
    let id = BuildHasherDefault::<DefaultHasher>::default().hash_one((file, &unit, &strings));
    unit[HEADER_BYTES..][..ID_BYTES].copy_from_slice(&id.to_ne_bytes());
    let [locations, ranges] = [
        splitter.lists(&take(&mut sections.debug_loclists), SectionId::DebugLocLists)?,
        splitter.lists(&take(&mut sections.debug_rnglists), SectionId::DebugRngLists)?,
    ];
    let moved = [
        (".debug_info.dwo", unit),
        (".debug_abbrev.dwo", splitter.abbreviations.values().flatten().copied().chain([0]).collect()),
        (".debug_str.dwo", strings),
        (".debug_str_offsets.dwo", splitter.string_offsets()?),
        (".debug_loclists.dwo", locations),
        (".debug_rnglists.dwo", ranges),
    ];
    splitter.skeleton(sections, file, id, is_one_section)?;
    let mut named = vec![(".debug_addr", splitter.address_table()?)];
    for (name, bytes) in moved {
        let mut section = Relocatable::new(endian);
        section.write(&bytes)?;
        named.push((name, section));
    }
    Ok(named)
}

impl Splitter<'_> {
    fn address_size(&self) -> u8 {
        self.input.target.pointer.bytes() as u8
    }

    fn unit(&mut self, section: &Relocatable, abbreviations: &[u8]) -> Result<Vec<u8>> {
        let old = written::with_offsets(section)?;
        let mut new = old.clone();
        let mut addresses: FxHashMap<_, _> = section.relocations.iter().map(|it| (it.offset, it)).collect();
        written::for_each_entry(&old, abbreviations, self.endian, |entry| {
            self.abbreviate(&entry)?;
            for (place, attribute) in entry.attributes.iter().filter(|(_, it)| stays(it)) {
                let Some(relocation) = addresses.remove(&place.start) else { continue };
                let (field, offset) = (&mut new[place.clone()], relocation.addend as u64);
                match indexed_form(attribute.name(), attribute.form()) {
                    dw::DW_FORM_addrx => write_padded(field, self.address_index(relocation)),
                    dw::DW_FORM_rnglistx => write_padded(field, self.ranges.index(offset)),
                    dw::DW_FORM_loclistx => write_padded(field, self.locations.index(offset)),
                    _ => gimli::Endianity::write_u32(self.endian, field, self.strings.index(offset) as u32),
                }
            }
            if entry.depth == 0 {
                make_room_for_id(&mut new, &entry);
            }
            Ok(())
        })?;
        new[6] = dw::DW_UT_split_compile.0;
        // The others are inside expressions.
        let rest = section.relocations.iter().filter(|it| addresses.contains_key(&it.offset));
        self.index_operands(&mut new, rest, SectionId::DebugInfo)?;
        Ok(new)
    }

    fn abbreviate(&mut self, Entry { abbreviation, .. }: &Entry) -> Result<()> {
        if self.abbreviations.contains_key(&abbreviation.code()) {
            return Ok(());
        }
        let mut out = EndianVec::new(self.endian);
        out.write_uleb128(abbreviation.code())?;
        out.write_uleb128(abbreviation.tag().0.into())?;
        out.write_u8(abbreviation.has_children().into())?;
        for attribute in abbreviation.attributes().iter().filter(|it| !OF_SKELETON.contains(&it.name())) {
            out.write_uleb128(attribute.name().0.into())?;
            out.write_uleb128(indexed_form(attribute.name(), attribute.form()).0.into())?;
            attribute.implicit_const_value().map_or(Ok(()), |value| out.write_sleb128(value))?;
        }
        out.write(&[0, 0])?;
        self.abbreviations.insert(abbreviation.code(), out.into_vec());
        Ok(())
    }

    fn address_index(&mut self, relocation: &Relocation) -> usize {
        self.addresses.index((symbol_of(relocation).unwrap_or_default(), relocation.addend))
    }

    /// Each of these addresses follows a byte that says what it is.
    fn index_operands<'r>(
        &mut self,
        bytes: &mut [u8],
        relocations: impl Iterator<Item = &'r Relocation>,
        section: SectionId,
    ) -> Result<()> {
        for (relocation, symbol) in relocations.filter_map(|it| Some((it, symbol_of(it)?))) {
            let kind = &mut bytes[relocation.offset - 1];
            *kind = match section {
                _ if self.thread_locals.contains(&symbol) => dw::DW_OP_GNU_const_index.0,
                SectionId::DebugRngLists if *kind == dw::DW_RLE_base_address.0 => dw::DW_RLE_base_addressx.0,
                SectionId::DebugLocLists if *kind == dw::DW_LLE_start_length.0 => dw::DW_LLE_startx_length.0,
                _ if *kind == dw::DW_OP_addr.0 => dw::DW_OP_addrx.0,
                _ => return Err("an address has no indexed form".into()),
            };
            write_padded(&mut bytes[relocation.offset..][..relocation.size.into()], self.address_index(relocation));
        }
        Ok(())
    }

    /// Adds the table of the lists' offsets after the header.
    fn lists(&mut self, section: &Relocatable, id: SectionId) -> Result<Vec<u8>> {
        let mut bytes = written::with_offsets(section)?;
        self.index_operands(&mut bytes, section.relocations.iter(), id)?;
        let offsets = if id == SectionId::DebugRngLists { &self.ranges.entries } else { &self.locations.entries };
        let Some(lists) = bytes.get(HEADER_BYTES..) else { return Ok(Vec::new()) };
        let mut out = self.header()?;
        out.write_u32(offsets.len() as u32)?;
        offsets.iter().try_for_each(|&old| out.write_u32((old as usize - HEADER_BYTES + 4 * offsets.len()) as u32))?;
        out.write(lists)?;
        Ok(finish(out)?.bytes.into_vec())
    }

    /// That of a table of addresses or lists, without its length.
    fn header(&self) -> Result<Relocatable> {
        let mut out = Relocatable::new(self.endian);
        out.write_u32(0)?;
        out.write_u16(VERSION)?;
        out.write(&[self.address_size(), 0])?;
        Ok(out)
    }

    fn string_offsets(&self) -> Result<Vec<u8>> {
        let mut out = Relocatable::new(self.endian);
        out.write_u32(0)?;
        [VERSION, 0].into_iter().try_for_each(|half| out.write_u16(half))?;
        self.strings.entries.iter().try_for_each(|&offset| out.write_u32(offset as u32))?;
        Ok(finish(out)?.bytes.into_vec())
    }

    fn address_table(&self) -> Result<Relocatable> {
        let mut out = self.header()?;
        for &(symbol, addend) in &self.addresses.entries {
            out.write_address(Address::Symbol { symbol, addend }, self.address_size())?;
        }
        finish(out)
    }

    fn skeleton(&self, sections: &mut Sections<Relocatable>, file: &str, id: u64, is_one_section: bool) -> Result<()> {
        let (Input { info, functions, form, .. }, size) = (self.input, self.address_size());
        let (mut out, mut forms) = (Relocatable::new(self.endian), Vec::new());
        out.write_u32(0)?;
        out.write_u16(VERSION)?;
        out.write(&[dw::DW_UT_skeleton.0, size])?;
        out.write_offset(0, SectionId::DebugAbbrev, 4)?;
        out.write(&id.to_ne_bytes())?;
        out.write_u8(1)?;
        let folder = info.files.get(info.unit.file).map_or("", |it| &it.directory);
        for (name, text) in [(dw::DW_AT_comp_dir, folder), (dw::DW_AT_dwo_name, file)] {
            forms.push((name, dw::DW_FORM_string));
            out.write(&[&*c_string(text), &[0]].concat())?;
        }
        forms.extend(form.lists_names.then_some((dw::DW_AT_GNU_pubnames, dw::DW_FORM_flag_present)));
        let has_lines = !sections.debug_line.bytes.slice().is_empty();
        let offsets = [
            Some((dw::DW_AT_addr_base, SectionId::DebugAddr, ADDRESSES_START)),
            has_lines.then_some((dw::DW_AT_stmt_list, SectionId::DebugLine, 0)),
            (!is_one_section && !functions.is_empty()).then_some((
                dw::DW_AT_ranges,
                SectionId::DebugRngLists,
                HEADER_BYTES,
            )),
        ];
        for (name, section, offset) in offsets.into_iter().flatten() {
            forms.push((name, dw::DW_FORM_sec_offset));
            out.write_offset(offset, section, 4)?;
        }
        if let (Some(first), Some(last)) = (functions.first(), functions.last()) {
            forms.push((dw::DW_AT_low_pc, dw::DW_FORM_addr));
            out.write_address(if is_one_section { first.address(0) } else { Address::Constant(0) }, size)?;
            if is_one_section {
                forms.push((dw::DW_AT_high_pc, dw::DW_FORM_udata));
                out.write_uleb128(last.start + u64::from(last.size) - first.start)?;
            } else {
                *sections.debug_rnglists = self.function_ranges()?;
            }
        }
        *sections.debug_info = finish(out)?;
        let abbreviation = [1, dw::DW_TAG_skeleton_unit.0, 0].into_iter();
        let numbers = abbreviation.chain(forms.iter().flat_map(|(name, form)| [name.0, form.0])).chain([0; 3]);
        Ok(numbers.into_iter().try_for_each(|number| sections.debug_abbrev.write_uleb128(number.into()))?)
    }

    fn function_ranges(&self) -> Result<Relocatable> {
        let mut out = self.header()?;
        out.write_u32(0)?;
        for function in &self.input.functions {
            out.write_u8(dw::DW_RLE_start_length.0)?;
            out.write_address(function.address(0), self.address_size())?;
            out.write_uleb128(function.size.into())?;
        }
        out.write_u8(dw::DW_RLE_end_of_list.0)?;
        finish(out)
    }
}

/// The attributes that the split unit's own entry loses.
const OF_SKELETON: [dw::DwAt; 2] = [PLACEHOLDER, dw::DW_AT_stmt_list];

fn stays<R: gimli::Reader>(attribute: &Attribute<R>) -> bool {
    !OF_SKELETON.contains(&attribute.name())
}

/// Writes what stays of the unit's own entry after the id. It must end where it did, so its language is padded.
fn make_room_for_id(unit: &mut [u8], root: &Entry) {
    let dropped: usize = root.attributes.iter().filter(|(_, it)| !stays(it)).map(|(place, _)| place.len()).sum();
    let mut entry = unit[HEADER_BYTES..root.attributes.first().map_or(HEADER_BYTES, |(place, _)| place.start)].to_vec();
    for (place, attribute) in root.attributes.iter().filter(|(_, it)| stays(it)) {
        let mut value = unit[place.clone()].to_vec();
        if let gimli::read::AttributeValue::Language(language) = attribute.value() {
            value.resize(value.len() + dropped - ID_BYTES, 0);
            write_padded(&mut value, language.0.into());
        }
        entry.extend(value);
    }
    unit[HEADER_BYTES + ID_BYTES..][..entry.len()].copy_from_slice(&entry);
}

fn indexed_form(name: dw::DwAt, form: dw::DwForm) -> dw::DwForm {
    match form {
        dw::DW_FORM_addr => dw::DW_FORM_addrx,
        dw::DW_FORM_strp => dw::DW_FORM_strx4,
        dw::DW_FORM_sec_offset if name == dw::DW_AT_ranges => dw::DW_FORM_rnglistx,
        dw::DW_FORM_sec_offset => dw::DW_FORM_loclistx,
        other => other,
    }
}

fn symbol_of(relocation: &Relocation) -> Option<usize> {
    if let RelocationTarget::Symbol(symbol) = relocation.target { Some(symbol) } else { None }
}

/// Writes a LEB128 number that fills `field`.
fn write_padded(field: &mut [u8], number: usize) {
    let last = field.len() - 1;
    for (index, byte) in field.iter_mut().enumerate() {
        *byte = (number >> (7 * index)) as u8 & 0x7f | u8::from(index < last) << 7;
    }
}

/// Fills in the length at the start.
fn finish(mut section: Relocatable) -> Result<Relocatable> {
    section.write_u32_at(0, section.len() as u32 - 4)?;
    Ok(section)
}
