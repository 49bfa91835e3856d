//! Writes a module as an ELF object. All definitions are placed first, so that any can then refer to any other.

mod debug;
mod index;
mod relocate;
mod sections;
mod stack_maps;
mod symbols;
mod unwind;

use std::sync::Arc;

use ::object::{
    BinaryFormat, Endianness, SectionKind,
    write::{Object, SectionId, SymbolId},
};
use rustc_hash::FxHashMap;
use weir_db::{Content, Db, Global};
use weir_ir::{Code, Data, Error, Linkage, Name, Result, Target, debug_info::path_bytes};
use weir_passes::queries;

use self::sections::{Class, Fate, Sections};
pub use self::unwind::Relocatable;
use crate::{assembler::Layout, session::in_function};

/// The object is built in memory, so an object's bytes have a limit unless all are zero and writable.
const MAX_DATA_BYTES: u64 = 1 << 31;

/// Padding takes memory too.
const MAX_ALIGN_BYTES: u64 = 1 << 24;

#[salsa::tracked]
pub fn object(db: &dyn Db) -> Result<Arc<Vec<u8>>> {
    write(db, &Layout::default()).map(Arc::new)
}

/// The debug information describes the code as it is in `layout`, where that has it.
pub fn write(db: &dyn Db, layout: &Layout) -> Result<Vec<u8>> {
    let globals = queries::reachable(db);
    let _span = tracing::info_span!("object").entered();
    let mut writer = Writer::new(db);
    let within = |global: Global| {
        move |error| match global.name(db) {
            name if global.is_function(db) => in_function(error, name),
            name => Error::within(error, format_args!("in `{name}`")),
        }
    };
    for step in [Writer::define, Writer::define_alias, Writer::relocate] {
        globals.iter().try_for_each(|&global| step(&mut writer, global).map_err(within(global)))?;
    }
    writer.write_initializers()?;
    writer.write_unwind_tables()?;
    let indexes = writer.write_indexes()?;
    writer.write_stack_maps()?;
    writer.write_debug_sections(layout)?;
    index::link_to_text(writer.finish()?, &indexes)
}

struct Writer<'db> {
    db: &'db dyn Db,
    target: &'static Target,
    object: Object<'static>,
    sections: Sections,
    symbols: FxHashMap<&'db str, SymbolId>,
    places: FxHashMap<Global, Location>,
    /// Where the address of a symbol is kept for tables that must stay read-only.
    cells: FxHashMap<SymbolId, Location>,
    /// In the module's order.
    functions: Vec<PlacedFunction<'db>>,
}

#[derive(Clone, Copy)]
struct Location {
    section: SectionId,
    offset: u64,
}

#[derive(Clone, Copy)]
struct PlacedFunction<'db> {
    global: Global,
    code: &'db Code,
    text: Location,
    constants: Option<Location>,
}

impl<'db> Writer<'db> {
    fn new(db: &'db dyn Db) -> Self {
        let target = db.unit().settings(db).target;
        let endian = if target.big_endian { Endianness::Big } else { Endianness::Little };
        let mut object = Object::new(BinaryFormat::Elf, target.elf.architecture, endian);
        let e_flags = ::object::elf::FileFlags(target.elf.flags);
        object.flags = ::object::FileFlags::Elf { os_abi: Default::default(), abi_version: 0, e_flags };
        let source = db.unit().header(db).source_name.rsplit('/').next().unwrap_or_default();
        if !source.is_empty() && !source.contains('\0') {
            object.add_file_symbol(path_bytes(source));
        }
        let (sections, symbols, places, cells, functions) = Default::default();
        Self { db, target, object, sections, symbols, places, cells, functions }
    }

    fn define(&mut self, global: Global) -> Result<()> {
        if global.info(self.db).align.bytes() > MAX_ALIGN_BYTES {
            return Err(Error::unsupported("an alignment above 16 MiB"));
        }
        match global.content(self.db) {
            Content::Function => self.define_function(global),
            Content::Data(data) => self.define_data(global, data),
            Content::Alias { .. } | Content::Declaration { .. } => Ok(()),
        }
    }

    fn define_function(&mut self, global: Global) -> Result<()> {
        let code = &queries::machine_code(self.db, global)?.code;
        let align = code.text.align.max(global.info(self.db).align).bytes();
        let section = self.section_for(global, Class::Text)?;
        let end = self.object.section(section).data().len() as u64;
        let padding = vec![self.target.elf.padding; (end.next_multiple_of(align) - end) as usize];
        self.object.append_section_data(section, &padding, 1);
        let text = self.append(section, &code.text.bytes, align);
        let mut constants = None;
        if !code.constants.bytes.is_empty() {
            let section = self.section_for(global, Class::Constants)?;
            constants = Some(self.append(section, &code.constants.bytes, code.constants.align.bytes()));
        }
        for (offset, name) in self.target.elf.mapping_symbols.iter().flat_map(|list| list(&code.text.bytes)) {
            self.add_marker(name, text.plus(offset.into()));
        }
        self.functions.push(PlacedFunction { global, code, text, constants });
        self.define_symbol(global, global, text, code.text.bytes.len() as u64)
    }

    fn define_data(&mut self, global: Global, data: &Data) -> Result<()> {
        let info = global.info(self.db);
        if info.linkage == Linkage::Common {
            return self.define_common(global, data.size);
        }
        let section = self.section_for(global, Class::of(self.db, info, data))?;
        let align = info.align.max(self.target.elf.symbol_align).bytes();
        let location = if self.object.section(section).is_bss() {
            if !sections::is_zero(data) {
                return Err(Error::new("its section can hold only zeros"));
            }
            Location { section, offset: self.object.append_section_bss(section, data.size, align) }
        } else if data.size > MAX_DATA_BYTES {
            return Err(Error::unsupported("an initialized object of more than 2 GiB"));
        } else {
            let location = self.append(section, &data.bytes, align);
            self.append(section, &vec![0; (data.size as usize).saturating_sub(data.bytes.len())], 1);
            location
        };
        self.define_symbol(global, global, location, data.size)
    }

    fn append(&mut self, section: SectionId, bytes: &[u8], align: u64) -> Location {
        Location { section, offset: self.object.append_section_data(section, bytes, align) }
    }

    fn write_initializers(&mut self) -> Result<()> {
        let header = self.db.unit().header(self.db);
        let size = self.target.pointer.bytes() as u8;
        for (base, functions) in [(".init_array", &header.constructors), (".fini_array", &header.destructors)] {
            for (priority, function) in functions {
                // The linker sorts by the suffix. The default priority has none, and comes last.
                let name: Name = if *priority == 65535 { base.into() } else { format!("{base}.{priority:05}").into() };
                // The entry must go if the linker drops the function's comdat.
                let fate = self.db.find(function).map(|function| Fate::of(function.info(self.db)));
                let section = self.section(name, fate.unwrap_or_default(), Class::Data)?;
                let at = self.append(section, &vec![0; size.into()], size.into());
                let symbol = self.symbol(function)?;
                self.add_pointer(at, size, false, symbol, 0)?;
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<u8>> {
        self.write_groups();
        if let Some((name, kind, bytes)) = self.target.elf.attributes {
            let id = self.object.add_section(Vec::new(), name.into(), SectionKind::Other);
            let section = self.object.section_mut(id);
            section.flags =
                ::object::SectionFlags::Elf { sh_type: ::object::elf::SectionType(kind), sh_flags: Default::default() };
            section.set_data(bytes, 1);
        }
        let command = &self.db.unit().header(self.db).command_line;
        if !command.is_empty() {
            let section = self.object.add_section(Vec::new(), ".GCC.command.line".into(), SectionKind::OtherString);
            self.append(section, &[&[0], &*path_bytes(command), &[0]].concat(), 1);
        }
        // Says that the stack need not be executable.
        self.object.add_section(Vec::new(), ".note.GNU-stack".into(), SectionKind::Other);
        self.object.write().map_err(format_error)
    }
}

fn format_error(error: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot write the object: {error}"))
}
