//! The entries of a unit that has been written, read back for what gimli cannot write itself.

use std::ops::Range;

use gimli::read::{Abbreviation, Attribute, DebugAbbrev, DebugInfo};
use gimli::write::{RelocationTarget, Writer};
use gimli::{EndianSlice, RunTimeEndian};

use crate::relocatable::Relocatable;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub struct Entry<'a, 'bytes> {
    pub offset: usize,
    pub depth: isize,
    pub abbreviation: &'a Abbreviation,
    /// Each with where its value is.
    pub attributes: &'a [(Range<usize>, Attribute<EndianSlice<'bytes, RunTimeEndian>>)],
}

/// The bytes of `section`, with its offsets into other sections filled in.
pub fn with_offsets(section: &Relocatable) -> Result<Vec<u8>> {
    let mut bytes = section.bytes.clone();
    for relocation in section.relocations.iter().filter(|it| matches!(it.target, RelocationTarget::Section(_))) {
        bytes.write_udata_at(relocation.offset, relocation.addend as u64, relocation.size)?;
    }
    Ok(bytes.into_vec())
}

pub fn for_each_entry(
    info: &[u8],
    abbreviations: &[u8],
    endian: RunTimeEndian,
    mut visit: impl FnMut(Entry) -> Result<()>,
) -> Result<()> {
    let unit = DebugInfo::new(info, endian).units().next()?.ok_or("the unit is missing")?;
    let abbreviations = unit.abbreviations(&DebugAbbrev::new(abbreviations, endian))?;
    let (mut entries, mut attributes) = (unit.entries_raw(&abbreviations, None)?, Vec::new());
    while !entries.is_empty() {
        let (offset, depth) = (entries.next_offset().0, entries.next_depth());
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        attributes.clear();
        for &specification in abbreviation.attributes() {
            let (start, attribute) = (entries.next_offset().0, entries.read_attribute(specification)?);
            attributes.push((start..entries.next_offset().0, attribute));
        }
        visit(Entry { offset, depth, abbreviation, attributes: &attributes })?;
    }
    Ok(())
}
