//! Writes a module as an ELF object. All definitions are placed first, so that any can then refer to any other.

mod debug;
mod index;
mod relocate;
mod sections;
mod stack_maps;
mod symbols;
mod unwind;

use ::object::{
    BinaryFormat, Endianness, SectionKind,
    write::{Object, SectionId, SymbolId},
};
use rustc_hash::FxHashMap;
use weir_ir::{Code, Data, Error, Linkage, Name, Result, Target, debug_info::path_bytes};
use weir_targets::Platform;

pub use self::sections::SHF_X86_64_LARGE;
use self::sections::{Class, Fate, Sections};
use crate::{Content, Contents, DebugForm, Global, in_function, layout::Layout};

/// The object is built in memory, so an object's bytes have a limit unless all are zero and writable.
const MAX_DATA_BYTES: u64 = 1 << 31;

/// That of a constructor or destructor which states none.
const DEFAULT_PRIORITY: u32 = 65535;

/// Padding takes memory too.
const MAX_ALIGN_BYTES: u64 = 1 << 24;

/// The debug information describes the code as it is in `layout`, where that has it.
pub fn write(module: &Contents, form: &DebugForm, layout: &Layout) -> Result<Vec<u8>> {
    let _span = tracing::info_span!("object").entered();
    let mut writer = Writer::new(module);
    let within = |error: Error, global: &Global| match global.is_function() {
        true => in_function(error, &global.name),
        false => error.within(format_args!("in `{}`", global.name)),
    };
    for step in [Writer::define, Writer::define_alias, Writer::relocate] {
        module.emitted().try_for_each(|global| step(&mut writer, global).map_err(|error| within(error, global)))?;
    }
    writer.write_initializers()?;
    module.header.references.iter().try_for_each(|name| writer.symbol(name).map(drop))?;
    writer.write_unwind_tables()?;
    let indexes = writer.write_indexes()?;
    writer.write_stack_maps()?;
    writer.list_patch_sites()?;
    writer.write_debug_sections(form, layout)?;
    index::link_to_text(writer.finish()?, &indexes)
}

struct Writer<'a> {
    module: &'a Contents,
    platform: &'static Platform,
    target: &'static Target,
    object: Object<'static>,
    sections: Sections,
    symbols: FxHashMap<&'a str, SymbolId>,
    /// By the number of each definition.
    places: FxHashMap<usize, Location>,
    /// Where the address of a symbol is kept for tables that must stay read-only.
    cells: FxHashMap<SymbolId, Location>,
    /// In the module's order.
    functions: Vec<PlacedFunction<'a>>,
}

#[derive(Clone, Copy)]
struct Location {
    section: SectionId,
    offset: u64,
}

#[derive(Clone, Copy)]
struct PlacedFunction<'a> {
    global: &'a Global,
    code: &'a Code,
    text: Location,
    constants: Option<Location>,
}

impl<'a> Writer<'a> {
    fn new(module: &'a Contents) -> Self {
        let (target, platform) = (module.target, weir_targets::platform(module.target));
        let endian = if target.big_endian { Endianness::Big } else { Endianness::Little };
        let mut object = Object::new(BinaryFormat::Elf, platform.elf.architecture, endian);
        let e_flags = ::object::elf::FileFlags(platform.elf.flags);
        object.flags = ::object::FileFlags::Elf { os_abi: Default::default(), abi_version: 0, e_flags };
        let source = module.header.file_name();
        if !source.is_empty() && !source.contains('\0') {
            object.add_file_symbol(path_bytes(source));
        }
        let (sections, symbols, places, cells, functions) = Default::default();
        Self { module, platform, target, object, sections, symbols, places, cells, functions }
    }

    fn define(&mut self, global: &'a Global) -> Result<()> {
        if global.info.align.bytes() > MAX_ALIGN_BYTES {
            return Err(Error::unsupported("an alignment above 16 MiB"));
        }
        match &global.content {
            Content::Function => self.define_function(global),
            Content::Data(data) => self.define_data(global, data),
            Content::Alias { .. } | Content::Declaration { .. } => Ok(()),
        }
    }

    fn define_function(&mut self, global: &'a Global) -> Result<()> {
        let code = &global.compiled().code;
        let align = code.text.align.max(global.info.align).bytes();
        let section = self.section_for(global, Class::Text)?;
        let end = self.object.section(section).data().len() as u64;
        let padding = vec![self.platform.elf.padding; (end.next_multiple_of(align) - end) as usize];
        self.object.append_section_data(section, &padding, 1);
        // It is the prefix that is aligned, if there is one.
        self.append(section, &code.leading_bytes(), align);
        let text = self.append(section, &code.text.bytes, 1);
        let mut constants = None;
        if !code.constants.bytes.is_empty() {
            let section = self.section_for(global, Class::Constants)?;
            constants = Some(self.append(section, &code.constants.bytes, code.constants.align.bytes()));
        }
        for (offset, name) in self.platform.elf.mapping_symbols.iter().flat_map(|list| list(&code.text.bytes)) {
            self.add_marker(name, text.plus(offset.into()));
        }
        self.functions.push(PlacedFunction { global, code, text, constants });
        self.define_symbol(global, global, text, code.text.bytes.len() as u64)
    }

    fn define_data(&mut self, global: &'a Global, data: &Data) -> Result<()> {
        let info = &global.info;
        if info.linkage == Linkage::Common {
            return self.define_common(global, data.size);
        }
        let section = self.section_for(global, Class::of(self.module, info, data))?;
        let align = info.align.max(self.target.symbol_align).bytes();
        let room = data.size + u64::from(info.padding);
        let location = if self.object.section(section).is_bss() {
            if !data.is_zero() {
                return Err(Error::new("its section can hold only zeros"));
            }
            Location { section, offset: self.object.append_section_bss(section, room, align) }
        } else if data.size > MAX_DATA_BYTES {
            return Err(Error::unsupported("an initialized object of more than 2 GiB"));
        } else {
            let location = self.append(section, &data.bytes, align);
            self.append(section, &vec![0; (room as usize).saturating_sub(data.bytes.len())], 1);
            location
        };
        self.define_symbol(global, global, location, data.size)
    }

    fn append(&mut self, section: SectionId, bytes: &[u8], align: u64) -> Location {
        Location { section, offset: self.object.append_section_data(section, bytes, align) }
    }

    fn write_initializers(&mut self) -> Result<()> {
        let header = &self.module.header;
        let size = self.target.pointer.bytes() as u8;
        for (base, functions) in [(".init_array", &header.constructors), (".fini_array", &header.destructors)] {
            for (priority, function) in functions {
                // The linker sorts by the suffix. The default priority has none, and comes last.
                let name: Name =
                    if *priority == DEFAULT_PRIORITY { base.into() } else { format!("{base}.{priority:05}").into() };
                // The entry must go if the linker drops the function's comdat.
                let fate = self.module.find(function).map(|function| Fate::of(&function.info));
                let section = self.section(name, fate.unwrap_or_default(), Class::Data)?;
                let at = self.append(section, &vec![0; size.into()], size.into());
                let symbol = self.symbol(function)?;
                self.add_pointer(at, size, false, symbol, 0)?;
            }
        }
        Ok(())
    }

    fn list_patch_sites(&mut self) -> Result<()> {
        let size = self.target.pointer.bytes() as u8;
        for index in 0..self.functions.len() {
            let PlacedFunction { global, code, text, .. } = self.functions[index];
            let Some(site) = code.patch_site else { continue };
            let section = self.section("__patchable_function_entries".into(), Fate::of(&global.info), Class::Data)?;
            let (entry, (symbol, start)) =
                (self.append(section, &vec![0; size.into()], size.into()), self.address(text));
            self.add_pointer(entry, size, false, symbol, start + i64::from(site))?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<u8>> {
        self.write_groups();
        if let Some((name, kind, bytes)) = self.platform.elf.attributes {
            let id = self.object.add_section(Vec::new(), name.into(), SectionKind::Other);
            let section = self.object.section_mut(id);
            section.flags =
                ::object::SectionFlags::Elf { sh_type: ::object::elf::SectionType(kind), sh_flags: Default::default() };
            section.set_data(bytes, 1);
        }
        let command = &self.module.header.command_line;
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
