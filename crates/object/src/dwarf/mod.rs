//! DWARF from the source model and the variable locations of each function.
//!
//! What needs only one function is worked out in parallel: its scopes with their ranges, and its location lists. The
//! entries are then added in the module's order, and types last, starting from those that were used.

mod functions;
mod lines;
mod locations;
mod names;
mod nodes;
mod scopes;
mod split;
mod written;

use gimli::{
    Encoding, Format, RunTimeEndian,
    write::{self, Address, AttributeValue, DwarfUnit, Range, RangeList, Sections, UnitEntryId},
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use weir_ir::{
    Target, VarLocs,
    debug_info::{DebugInfo, FileId, FunctionSource, NodeId, dw},
};

use self::{
    functions::Home,
    lines::Files,
    locations::{Encoder, FloatTypes},
    nodes::NodeEntries,
    scopes::Scopes,
};
use crate::{DebugForm, relocatable::Relocatable};

/// Each with its name.
type Named = Vec<(&'static str, Relocatable)>;

/// What the object holds. The `symbol` of an address is the caller's own number for it.
pub struct Input<'a> {
    pub target: &'static Target,
    pub info: &'a DebugInfo,
    pub form: &'a DebugForm,
    pub functions: Vec<Function<'a>>,
    /// Where each of the model's globals is, if the object has it.
    pub globals: Vec<Option<Storage>>,
}

#[derive(Clone, Copy)]
pub struct Storage {
    pub symbol: usize,
    pub is_thread_local: bool,
}

pub struct Function<'a> {
    pub own: Source<'a>,
    pub section: usize,
    pub start: u64,
    pub size: u32,
    pub var_locs: &'a VarLocs,
    /// The callee of each inlined call.
    pub inlined: Vec<Option<Source<'a>>>,
    /// The name of each of the symbols of `var_locs`, and its number if the object defines it.
    pub symbols: Vec<(&'a str, Option<usize>)>,
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub symbol: &'a str,
    pub source: &'a FunctionSource,
}

impl Function<'_> {
    fn address(&self, offset: u32) -> Address {
        Address::Symbol { symbol: self.section, addend: (self.start + u64::from(offset)) as i64 }
    }
}

pub fn write(input: &Input, endian: RunTimeEndian) -> Result<Named, Box<dyn std::error::Error>> {
    let _span = tracing::info_span!("dwarf").entered();
    let Input { target, info, form, functions, .. } = input;
    let version = if form.split_file.is_some() { 5 } else { info.unit.dwarf_version.clamp(4, 5) };
    let encoding = Encoding { address_size: target.pointer.bytes() as u8, format: Format::Dwarf32, version };
    // Ranges count from the unit's start if all code is in one section, which saves a relocation for each list.
    let unit_start = functions.first().filter(|first| functions.iter().all(|f| f.section == first.section));
    let is_one_section = unit_start.is_some();
    let is_split = form.split_file.is_some();
    let unit_start = unit_start.map(|first| first.start).filter(|_| !is_split);
    let statics = nodes::scopes_with_statics(info);
    let mut dwarf = DwarfUnit::new(encoding);
    let needs_floats = functions.iter().any(|f| f.var_locs.steps.iter().any(|step| step.makes_float()));
    let floats = needs_floats.then(|| {
        let [single, double] = [("float", 4), ("double", 8)].map(|(name, size)| add_float(&mut dwarf.unit, name, size));
        FloatTypes { single, double }
    });
    let prepare = |function| {
        let encoder = Encoder {
            function,
            unit_start,
            is_split,
            converting: &weir_targets::platform(target).dwarf.converting_registers,
            floats,
        };
        let scopes = Scopes::new(function, &statics);
        let locations = encoder.variables(info, &scopes);
        (encoder, scopes, locations)
    };
    let (described, locations): (Vec<_>, Vec<_>) =
        functions.par_iter().map(prepare).map(|(encoder, scopes, locations)| ((encoder, scopes), locations)).unzip();

    let mut files = Files::new(info, encoding, &mut dwarf.line_strings);
    described.iter().for_each(|(at, scopes)| files.number_rows(at.function, scopes, &mut dwarf.line_strings));
    let mut program = files.begin();
    let mut writer = Writer {
        info,
        dwarf,
        files: files.clone(),
        homes: FxHashMap::default(),
        callees: FxHashMap::default(),
        early_origins: FxHashMap::default(),
        nodes: NodeEntries::new(info),
    };
    let add_rows = || described.iter().for_each(|(at, scopes)| lines::add(&mut program, &files, at.function, scopes));
    let add_entries = || {
        let _span = tracing::debug_span!("entries").entered();
        writer.describe_unit(form, functions, is_one_section);
        writer.add_functions(&described, locations);
        writer.add_nodes(&input.globals);
    };
    rayon::join(add_entries, add_rows);

    let _span = tracing::debug_span!("encode").entered();
    let mut dwarf = writer.dwarf;
    writer.files.complete(&mut program, &mut dwarf.line_strings);
    dwarf.unit.line_program = program;
    let mut sections = Sections::new(Relocatable::new(endian));
    dwarf.write(&mut sections)?;
    // Freeing the many small lists takes about as long as encoding them.
    rayon::spawn(move || drop(dwarf));
    let mut named = if form.lists_names { names::list(&sections, form, endian)? } else { Vec::new() };
    if let Some(file) = &form.split_file {
        named.extend(split::divide(input, file, is_one_section, &mut sections, endian)?);
    }
    sections.for_each_mut(|id, section| {
        named.push((id.name(), std::mem::replace(section, Relocatable::new(endian))));
        Ok::<_, write::Error>(())
    })?;
    Ok(named)
}

/// The name is a debugger's hint to the format.
fn add_float(unit: &mut write::Unit, name: &str, size: u8) -> UnitEntryId {
    let id = unit.add(unit.root(), dw::DW_TAG_base_type);
    let entry = unit.get_mut(id);
    entry.set(dw::DW_AT_name, AttributeValue::String(name.into()));
    entry.set(dw::DW_AT_encoding, AttributeValue::Encoding(dw::DW_ATE_float));
    entry.set(dw::DW_AT_byte_size, AttributeValue::Data1(size));
    id
}

struct Writer<'a> {
    info: &'a DebugInfo,
    dwarf: DwarfUnit,
    files: Files<'a>,
    /// By symbol: the entries that name a function's scopes and variables.
    homes: FxHashMap<&'a str, Home>,
    /// By symbol: the entry that a call site refers to.
    callees: FxHashMap<&'a str, UnitEntryId>,
    early_origins: FxHashMap<NodeId, UnitEntryId>,
    nodes: NodeEntries,
}

/// A string up to this long takes less room in its entry than a relocated reference to it.
const MAX_INLINE_STRING: usize = 8;

impl Writer<'_> {
    fn describe_unit(&mut self, form: &DebugForm, functions: &[Function], is_one_section: bool) {
        let (root, unit) = (self.dwarf.unit.root(), &self.info.unit);
        self.set_string(root, dw::DW_AT_producer, &unit.producer);
        self.set(root, dw::DW_AT_language, AttributeValue::Language(unit.language));
        let file = self.info.files.get(unit.file);
        self.set_string(root, dw::DW_AT_name, file.map_or("", |file| &file.name));
        if form.split_file.is_some() {
            // The skeleton has the rest.
            return self.set(root, split::PLACEHOLDER, AttributeValue::Data8(0));
        }
        self.set_string(root, dw::DW_AT_comp_dir, file.map_or("", |file| &file.directory));
        if form.lists_names {
            self.set_flag(root, dw::DW_AT_GNU_pubnames);
        }
        let (Some(first), Some(last)) = (functions.first(), functions.last()) else { return };
        if is_one_section {
            self.set(root, dw::DW_AT_low_pc, AttributeValue::Address(first.address(0)));
            self.set_number(root, dw::DW_AT_high_pc, last.start + u64::from(last.size) - first.start);
        } else {
            let range = |f: &Function| Range::StartLength { begin: f.address(0), length: f.size.into() };
            self.set(root, dw::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
            self.set_ranges(root, RangeList(functions.iter().map(range).collect()));
        }
    }

    fn add(&mut self, parent: UnitEntryId, tag: dw::DwTag) -> UnitEntryId {
        self.dwarf.unit.add(parent, tag)
    }

    fn set(&mut self, entry: UnitEntryId, name: dw::DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }

    fn set_flag(&mut self, entry: UnitEntryId, name: dw::DwAt) {
        self.set(entry, name, AttributeValue::FlagPresent);
    }

    fn set_number(&mut self, entry: UnitEntryId, name: dw::DwAt, number: impl Into<u64>) {
        self.set(entry, name, AttributeValue::Udata(number.into()));
    }

    fn set_reference(&mut self, entry: UnitEntryId, name: dw::DwAt, to: UnitEntryId) {
        self.set(entry, name, AttributeValue::UnitRef(to));
    }

    fn set_string(&mut self, entry: UnitEntryId, name: dw::DwAt, text: &str) {
        let value = match &*c_string(text) {
            [] => return,
            bytes if bytes.len() <= MAX_INLINE_STRING => AttributeValue::String(bytes.into()),
            bytes => AttributeValue::StringRef(self.dwarf.strings.add(bytes)),
        };
        self.set(entry, name, value);
    }

    fn set_ranges(&mut self, entry: UnitEntryId, ranges: RangeList) {
        let list = self.dwarf.unit.ranges.add(ranges);
        self.set(entry, dw::DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    fn set_file(&mut self, entry: UnitEntryId, name: dw::DwAt, file: FileId) {
        if let Some(file) = self.files.number(file, &mut self.dwarf.line_strings) {
            self.set(entry, name, AttributeValue::FileIndex(Some(file)));
        }
    }

    fn set_declared_at(&mut self, entry: UnitEntryId, file: FileId, line: u32) {
        if line != 0 {
            self.set_file(entry, dw::DW_AT_decl_file, file);
            self.set_number(entry, dw::DW_AT_decl_line, line);
        }
    }

    fn set_type(&mut self, entry: UnitEntryId, ty: NodeId) {
        self.nodes.refer(entry, dw::DW_AT_type, ty);
    }
}

/// DWARF's strings end at a zero byte.
fn c_string(text: &str) -> std::borrow::Cow<'_, [u8]> {
    let text = text.split('\0').next().unwrap_or_default();
    if text.is_ascii() { text.as_bytes().into() } else { weir_ir::debug_info::path_bytes(text).into() }
}
