//! Prints an image: its sections and symbols here, and their contents in `code` and `data`.

use object::elf;
use weir_ir::{Error, Result};

use super::PLACES;
use super::image::{Address, Image, Section, Symbol};

/// Appends a line to a printer's text.
macro_rules! put {
    ($printer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $printer.text.extend([line.as_str(), "\n"]);
    }};
}
pub(super) use put;

pub struct Printer<'a> {
    pub(super) image: &'a Image<'a>,
    pub text: String,
    /// Label every instruction, and list where each is.
    pub(super) is_measuring: bool,
    /// The offsets in each function that were labelled for that.
    pub places: Vec<(usize, Vec<u32>)>,
    // How many of each were printed, which numbers their labels.
    pub(super) statements: usize,
    pub(super) functions: usize,
    pub(super) place_count: usize,
    /// The label of each symbol's address, for tables of landing pads.
    pub(super) cells: rustc_hash::FxHashMap<String, String>,
}

impl<'a> Printer<'a> {
    pub fn print(image: &'a Image<'a>, is_measuring: bool) -> Result<Self> {
        let mut printer = Self {
            image,
            text: String::new(),
            is_measuring,
            places: Vec::new(),
            statements: 0,
            functions: 0,
            place_count: 0,
            cells: Default::default(),
        };
        let header = &image.module.header;
        if let Some(source) =
            header.source_name.rsplit('/').next().filter(|name| !name.is_empty() && !name.contains('\0'))
        {
            put!(printer, "\t.file\t{}", quoted(&weir_ir::debug_info::path_bytes(source)));
        }
        put!(printer, "\t{}", image.language.dialect(0));
        if printer.is_indexed() {
            put!(printer, "\t.cfi_sections{}", if image.module.debug_info.is_some() { " .debug_frame" } else { "" });
        }
        let is_wanted = |section: &Section| !(section.name.is_empty() || is_measuring && section.is_debug());
        let sections = || image.sections.iter().enumerate().filter(|(_, section)| is_wanted(section));
        if image.module.debug_info.is_some() {
            for (index, section) in sections().filter(|(_, section)| !section.functions.is_empty()) {
                printer.enter(section)?;
                put!(printer, "{}:", section_start(index));
            }
        }
        if !header.assembly.is_empty() {
            let [before, after] = image.language.around_statement();
            let assembly = super::dialect::for_gnu(&header.assembly);
            put!(printer, "\t.text\n{before}{assembly}{after}\n\t{}", image.language.dialect(0));
        }
        for (index, section) in sections() {
            printer.text.push('\n');
            printer.enter(section)?;
            if section.functions.is_empty() {
                printer.data(index, 0..section.size)?;
            } else {
                printer.code(index)?;
            }
        }
        for symbol in &image.unplaced {
            if symbol.is_common {
                let directive = if symbol.kind == elf::STT_TLS { "tls_common" } else { "comm" };
                put!(printer, "\t.{directive}\t{}, {}, {}", name(symbol.name)?, symbol.size, symbol.value);
            }
            // Assembly in the module may define it, and then says whether it is global.
            printer.describe(symbol, header.references.iter().any(|name| **name == *symbol.name))?;
        }
        if is_measuring {
            put!(printer, "\t.section\t{PLACES}");
            let mut places = 0..;
            let functions = image
                .sections
                .iter()
                .enumerate()
                .flat_map(|(index, section)| section.functions.iter().map(move |_| index));
            for (section, count) in functions.zip(printer.places.iter().map(|places| places.1.len())) {
                places
                    .by_ref()
                    .take(count)
                    .for_each(|place: usize| put!(printer, "\t.long\t.LWp{place} - {}", section_start(section)));
            }
        }
        Ok(printer)
    }

    /// Whether exceptions use the tables of Arm's EHABI.
    pub(super) fn is_indexed(&self) -> bool {
        self.image.module.target.indexed_unwinding.is_some()
    }

    fn enter(&mut self, section: &Section) -> Result<()> {
        let letters = [
            (elf::SHF_ALLOC, 'a'),
            (elf::SHF_WRITE, 'w'),
            (elf::SHF_EXECINSTR, 'x'),
            (elf::SHF_MERGE, 'M'),
            (elf::SHF_STRINGS, 'S'),
            (elf::SHF_GROUP, 'G'),
            (elf::SHF_TLS, 'T'),
            (elf::SHF_GNU_RETAIN, 'R'),
            (elf::SHF_EXCLUDE, 'e'),
            (crate::elf::SHF_X86_64_LARGE, 'l'),
        ];
        let flags: String =
            letters.iter().filter(|letter| section.flags.contains(letter.0)).map(|letter| letter.1).collect();
        let kind = match section.kind {
            elf::SHT_PROGBITS => "progbits",
            elf::SHT_NOBITS => "nobits",
            elf::SHT_NOTE => "note",
            elf::SHT_INIT_ARRAY => "init_array",
            elf::SHT_FINI_ARRAY => "fini_array",
            elf::SHT_PREINIT_ARRAY => "preinit_array",
            _ => return Err(Error::unsupported(format_args!("assembler text for the section `{}`", section.name))),
        };
        let entry_size = if flags.contains('M') { format!(", {}", section.entry_size.max(1)) } else { String::new() };
        let group = section.group.map(name).transpose()?.map(|group| format!(", {group}, comdat")).unwrap_or_default();
        put!(
            self,
            "\t.section\t{}, \"{flags}\", {}{kind}{entry_size}{group}",
            name(section.name)?,
            self.image.language.type_mark()
        );
        Ok(())
    }

    /// Defines `symbol` as `distance` bytes from here.
    pub(super) fn define(&mut self, symbol: &Symbol, distance: i64) -> Result<()> {
        self.describe(symbol, symbol.binding == elf::STB_GLOBAL)?;
        let kind = match symbol.kind {
            elf::STT_FUNC => "function",
            elf::STT_GNU_IFUNC => "gnu_indirect_function",
            elf::STT_TLS => "tls_object",
            _ => "object",
        };
        put!(self, "\t.type\t{}, {}{kind}", name(symbol.name)?, self.image.language.type_mark());
        self.mark(&name(symbol.name)?, distance);
        Ok(())
    }

    pub(super) fn mark(&mut self, label: &str, distance: i64) {
        if distance == 0 { put!(self, "{label}:") } else { put!(self, "\t.set\t{label}, .{distance:+}") }
    }

    fn describe(&mut self, symbol: &Symbol, is_global: bool) -> Result<()> {
        let directives = [
            ("globl", is_global),
            ("weak", symbol.binding == elf::STB_WEAK),
            ("hidden", symbol.visibility == elf::STV_HIDDEN),
            ("protected", symbol.visibility == elf::STV_PROTECTED),
        ];
        for (directive, _) in directives.iter().filter(|directive| directive.1) {
            put!(self, "\t.{directive}\t{}", name(symbol.name)?);
        }
        Ok(())
    }
}

pub fn label((section, offset): Address) -> String {
    format!(".LW{section}_{offset:x}")
}

/// The label that comes before all else in a section, the module's own assembly too.
pub fn section_start(section: usize) -> String {
    format!(".LWs{section}")
}

/// A symbol's or a section's name, quoted if it must be.
pub fn name(name: &str) -> Result<String> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_.$".contains(letter);
    match name {
        _ if name.contains(char::is_control) => {
            Err(Error::unsupported(format_args!("assembler text for the name {name:?}")))
        }
        _ if name.chars().all(is_plain)
            && name != "."
            && name.starts_with(|letter: char| letter != '$' && !letter.is_ascii_digit()) =>
        {
            Ok(name.into())
        }
        _ => Ok(format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))),
    }
}

/// A symbol plus a constant, with the `suffix` that picks the kind of relocation.
pub fn sum(symbol: &str, suffix: &str, addend: i64) -> String {
    if addend == 0 { format!("{symbol}{suffix}") } else { format!("{symbol}{suffix}{addend:+}") }
}

pub fn quoted(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' | b'\n' | b'\t' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}
