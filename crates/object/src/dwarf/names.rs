//! The lists of names from which a linker makes an index for gdb.

use std::collections::BTreeMap;

use gimli::read::{AttributeValue, DebugStr};
use gimli::write::{Sections, Writer};
use gimli::{RunTimeEndian, SectionId};
use rustc_hash::FxHashMap;
use weir_ir::debug_info::dw;

use super::Named;
use super::written::{self, Result};
use crate::{DebugForm, relocatable::Relocatable};

// What a name stands for, as gdb's index has it.
const TYPE: u8 = 1 << 4;
const VARIABLE: u8 = 2 << 4;
const FUNCTION: u8 = 3 << 4;
const STATIC: u8 = 1 << 7;

/// How many entries may stand between a definition and its name: an abstract instance, and a declaration.
const MAX_LINKS: usize = 3;

#[derive(Default)]
struct Described {
    /// With those of the scopes around it.
    name: Option<Vec<u8>>,
    is_external: bool,
    /// The entry that it completes.
    origin: Option<usize>,
}

pub fn list(sections: &Sections<Relocatable>, form: &DebugForm, endian: RunTimeEndian) -> Result<Named> {
    let (info, strings) =
        (written::with_offsets(&sections.debug_info)?, DebugStr::new(sections.debug_str.bytes.slice(), endian));
    let (mut described, mut listed) = (FxHashMap::default(), Vec::new());
    // For each depth, what goes before a name there. Those inside a function are not listed.
    let mut prefixes: Vec<Option<Vec<u8>>> = vec![Some(Vec::new())];
    written::for_each_entry(&info, sections.debug_abbrev.bytes.slice(), endian, |entry| {
        prefixes.truncate(entry.depth as usize + 1);
        let (tag, prefix) = (entry.abbreviation.tag(), prefixes.last().cloned().flatten());
        let value = |name| entry.attributes.iter().find_map(|(_, it)| (it.name() == name).then(|| it.value()));
        let own_name = value(dw::DW_AT_name).and_then(|name| name.string_value(&strings)).map(|name| name.slice());
        let own_name = own_name.or((tag == dw::DW_TAG_namespace).then_some(b"(anonymous namespace)"));
        let name = prefix.as_deref().zip(own_name).map(|(prefix, own)| [prefix, own].concat());
        let is_type = [dw::DW_TAG_structure_type, dw::DW_TAG_class_type, dw::DW_TAG_union_type].contains(&tag);
        let is_scope = is_type || tag == dw::DW_TAG_namespace || value(dw::DW_AT_enum_class).is_some();
        prefixes.push(match tag {
            _ if is_scope => name.as_ref().map(|name| [name, &b"::"[..]].concat()),
            dw::DW_TAG_compile_unit | dw::DW_TAG_enumeration_type => prefix.clone(),
            _ => None,
        });
        let kind = match tag {
            dw::DW_TAG_subprogram => FUNCTION,
            dw::DW_TAG_variable | dw::DW_TAG_enumerator => VARIABLE,
            dw::DW_TAG_typedef | dw::DW_TAG_base_type | dw::DW_TAG_enumeration_type => TYPE,
            _ if is_scope => TYPE,
            dw::DW_TAG_member => 0,
            _ => return Ok(()),
        };
        let origin = match value(dw::DW_AT_specification).or(value(dw::DW_AT_abstract_origin)) {
            Some(AttributeValue::UnitRef(origin)) => Some(origin.0),
            _ => None,
        };
        described.insert(entry.offset, Described { name, is_external: value(dw::DW_AT_external).is_some(), origin });
        if kind != 0 && prefix.is_some() && value(dw::DW_AT_declaration).is_none() {
            listed.push((entry.offset, kind));
        }
        Ok(())
    })?;

    let (mut names, mut types) = (BTreeMap::new(), BTreeMap::new());
    for (offset, kind) in listed {
        let chain = std::iter::successors(described.get(&offset), |it| described.get(&it.origin?)).take(MAX_LINKS);
        let is_external = chain.clone().any(|it| it.is_external);
        let Some(name) = chain.filter_map(|it| it.name.as_deref()).last() else { continue };
        let list = if kind == TYPE { &mut types } else { &mut names };
        list.entry(name).or_insert((offset, if is_external { kind } else { kind | STATIC }));
    }
    // The lists of a split unit name its skeleton, but count from the unit itself.
    let length = if form.split_file.is_some() { 0 } else { info.len() };
    Ok(vec![
        (".debug_gnu_pubnames", encode(&names, length, endian)?),
        (".debug_gnu_pubtypes", encode(&types, length, endian)?),
    ])
}

fn encode(list: &BTreeMap<&[u8], (usize, u8)>, unit_length: usize, endian: RunTimeEndian) -> Result<Relocatable> {
    const VERSION: u16 = 2;
    let mut out = Relocatable::new(endian);
    out.write_u32(0)?;
    out.write_u16(VERSION)?;
    out.write_offset(0, SectionId::DebugInfo, 4)?;
    out.write_u32(unit_length as u32)?;
    for (name, &(offset, kind)) in list {
        out.write_u32(offset as u32)?;
        out.write(&[&[kind], *name, &[0]].concat())?;
    }
    out.write_u32(0)?;
    out.write_u32_at(0, out.len() as u32 - 4)?;
    Ok(out)
}
