//! Links one object after another for one range of addresses. It only computes bytes, and works for any target.
//!
//! ```text
//! | stubs, which stay | code, constants, tables and the GOT, placed afresh each time | data, which stays |
//! ```

use std::collections::BTreeMap;

use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionFlags, SymbolFlags,
    SymbolKind, SymbolSection, elf,
    read::{File, Section, Symbol},
};
use rustc_hash::FxHashMap;
use weir_db::fingerprint;
use weir_ir::{Error, RelocationModel, Result, STACK_MAP_SECTION, Target};
use weir_targets::{Loader, Referent};

use crate::Config;

const STUB_BYTES: u64 = 16;
const CODE_START: u64 = 16 << 20;
/// Every target's direct call reaches this far.
pub const DATA_START: u64 = 112 << 20;
pub const END: u64 = 1 << 30;

/// What one object changes in memory.
#[derive(Default)]
pub struct Image {
    /// Bytes, each with its offset from the base. What was never written must be zero.
    pub writes: Vec<(u64, Vec<u8>)>,
    /// The offset of the unwind tables, which end with a zero.
    pub unwind_tables: Option<u64>,
}

/// The JIT's linker. By itself it serves to load code into another process.
#[derive(Clone)]
pub struct Linker {
    target: &'static Target,
    base: u64,
    /// The number of each function's stub.
    stubs: FxHashMap<String, u64>,
    /// By a hash of the definition: the offset of an object, and the bytes that it got if it holds addresses.
    data: FxHashMap<u128, (u64, Vec<u8>)>,
    data_end: u64,
    exports: FxHashMap<String, u64>,
}

type Import<'a> = dyn Fn(&str) -> Option<u64> + 'a;

impl Linker {
    /// `base` is the start of 1 GiB of addresses, and is aligned to a page.
    pub fn new(target: &'static Target, base: u64) -> Self {
        let (stubs, data, exports) = Default::default();
        Self { target, base, stubs, data, data_end: DATA_START, exports }
    }

    /// `config`, changed so that a session builds objects for [`link`](Self::link).
    pub fn config(config: Config, target: &Target) -> Config {
        let (target, relocation) = (Some(target.triple.into()), Some(RelocationModel::Pie));
        Config { target, relocation, function_sections: false, data_sections: true, assembler_text: false, ..config }
    }

    /// Where an exported symbol of the last object is.
    pub fn address(&self, name: &str) -> Option<u64> {
        self.exports.get(name).copied()
    }

    /// Replaces the last object. `import` gives the address of a symbol that this one does not define.
    pub fn link(&mut self, object: &[u8], import: &Import) -> Result<Image> {
        let file = File::parse(object).map_err(malformed)?;
        let mut job = Job { linker: self, file: &file, import, state: State::default() };
        job.place_sections()?;
        job.place_symbols()?;
        job.relocate()
    }

    /// Adds `bytes` to the area of the code, and returns their offset from the base.
    fn append(&self, code: &mut Vec<u8>, bytes: &[u8], align: u64) -> u64 {
        let offset = (self.base + CODE_START + code.len() as u64).next_multiple_of(align.max(1)) - self.base;
        code.resize((offset - CODE_START) as usize, 0);
        code.extend(bytes);
        offset
    }

    fn reserve_data(&mut self, size: u64, align: u64) -> Result<u64> {
        let offset = (self.base + self.data_end).next_multiple_of(align.max(1)) - self.base;
        self.data_end = offset.saturating_add(size.max(1));
        if self.data_end <= END { Ok(offset) } else { Err(Error::unsupported("more than 900 MiB of data in a JIT")) }
    }
}

struct Job<'a> {
    linker: &'a mut Linker,
    file: &'a File<'a>,
    import: &'a Import<'a>,
    state: State<'a>,
}

#[derive(Default)]
struct State<'a> {
    /// Each section that is loaded, with its offset and, for data, its key.
    sections: Vec<(Section<'a, 'a>, u64, Option<u128>)>,
    offsets: FxHashMap<object::SectionIndex, u64>,
    /// By symbol: where calls go, and its address.
    addresses: FxHashMap<object::SymbolIndex, (u64, u64)>,
    /// The offset of each stub that is in use, and where it leads.
    stubs: Vec<(u64, u64)>,
    code: Vec<u8>,
    /// The address of the GOT's entry for each address.
    entries: FxHashMap<u64, u64>,
    old_data: FxHashMap<u128, (u64, Vec<u8>)>,
    image: Image,
}

impl<'a> Job<'a> {
    fn place_sections(&mut self) -> Result<()> {
        let (linker, state) = (&mut *self.linker, &mut self.state);
        state.old_data = std::mem::take(&mut linker.data);
        // The parts of one name must be adjacent.
        let mut by_name: BTreeMap<&str, Vec<Section>> = BTreeMap::new();
        for section in self.file.sections().filter(|section| has_flag(section, elf::SHF_ALLOC)) {
            by_name.entry(section.name().map_err(malformed)?).or_default().push(section);
        }
        for (name, sections) in by_name {
            if name.starts_with(".init_array") || name.starts_with(".fini_array") {
                return Err(Error::unsupported("a constructor or a destructor in a JIT"));
            }
            for (part, section) in sections.into_iter().enumerate() {
                let (bytes, mut key) = (section.data().map_err(malformed)?, None);
                let is_table = [".rodata", ".eh_frame", STACK_MAP_SECTION].contains(&name);
                let offset = if has_flag(&section, elf::SHF_TLS) {
                    return Err(Error::unsupported("thread-local storage in a JIT"));
                } else if is_table || has_flag(&section, elf::SHF_EXECINSTR) {
                    linker.append(&mut state.code, bytes, section.align())
                } else {
                    let key = *key.insert(fingerprint(&(name, part, section.size(), section.align(), bytes)));
                    let known = state.old_data.get(&key).map(|known| Ok(known.0));
                    known.unwrap_or_else(|| linker.reserve_data(section.size(), section.align()))?
                };
                state.image.unwind_tables = state.image.unwind_tables.or((name == ".eh_frame").then_some(offset));
                state.offsets.insert(section.index(), offset);
                state.sections.push((section, offset, key));
            }
            state.code.extend([0; 4]);
        }
        Ok(())
    }

    fn place_symbols(&mut self) -> Result<()> {
        self.linker.exports.clear();
        // An alias has the address of its function.
        let mut stub_at = FxHashMap::default();
        for symbol in self.file.symbols() {
            let name = symbol.name().map_err(malformed)?;
            let Some(place) = self.place_of(&symbol, name)? else { continue };
            let addresses = match symbol.kind() {
                _ if symbol.is_undefined() => (self.stub(name, place)?, place),
                SymbolKind::Text => {
                    let stub = self.stub(name, place)?;
                    (place, *stub_at.entry(place).or_insert(stub))
                }
                _ => (place, place),
            };
            if symbol.is_global() && !symbol.is_undefined() {
                self.linker.exports.insert(name.into(), addresses.1);
            }
            self.state.addresses.insert(symbol.index(), addresses);
        }
        Ok(())
    }

    fn place_of(&mut self, symbol: &Symbol, name: &str) -> Result<Option<u64>> {
        let (linker, state) = (&mut *self.linker, &mut self.state);
        Ok(match symbol.section() {
            _ if matches!(symbol.flags(), SymbolFlags::Elf { st_info, .. } if st_info.st_type() == elf::STT_GNU_IFUNC) =>
            {
                return Err(Error::unsupported(format_args!("the indirect function `{name}` in a JIT")));
            }
            SymbolSection::Section(index) => {
                state.offsets.get(&index).map(|start| linker.base + start + symbol.address())
            }
            SymbolSection::Common => {
                let (key, size) = (fingerprint(&(name, symbol.size())), symbol.size());
                let known = state.old_data.get(&key).map(|known| Ok(known.0));
                let offset = known.unwrap_or_else(|| linker.reserve_data(size, symbol.address()))?;
                linker.data.insert(key, (offset, Vec::new()));
                Some(linker.base + offset)
            }
            SymbolSection::Undefined => {
                let named = |prefix| {
                    let wanted = name.strip_prefix(prefix);
                    state.sections.iter().filter(move |placed| wanted.is_some() && placed.0.name().ok() == wanted)
                };
                let start = named("__start_").next().map(|placed| placed.1);
                let bound = start.or(named("__stop_").next_back().map(|placed| placed.1 + placed.0.size()));
                let address = bound.map(|offset| linker.base + offset).or_else(|| (self.import)(name));
                let address = address.or(symbol.is_weak().then_some(0));
                Some(
                    address
                        .ok_or_else(|| Error::new(format!("neither the module nor the process defines `{name}`")))?,
                )
            }
            _ => None,
        })
    }

    /// Makes the stub of `name` jump to `place`, and returns its address.
    fn stub(&mut self, name: &str, place: u64) -> Result<u64> {
        let Linker { base, stubs, .. } = self.linker;
        let (count, known) = (stubs.len() as u64, stubs.get(name).copied());
        let offset = STUB_BYTES * known.unwrap_or_else(|| *stubs.entry(name.into()).or_insert(count));
        if offset >= CODE_START {
            return Err(Error::unsupported("more than a million functions in a JIT"));
        }
        self.state.stubs.push((offset, place));
        Ok(*base + offset)
    }

    fn relocate(mut self) -> Result<Image> {
        for (section, offset, key) in std::mem::take(&mut self.state.sections) {
            let mut bytes = section.data().map_err(malformed)?.to_vec();
            let mut fields = Vec::new();
            for (at, relocation) in section.relocations() {
                let field = bytes.get_mut(at as usize..).unwrap_or_default();
                self.apply(field, self.linker.base + offset + at, &relocation)?;
                fields.push(at as usize..bytes.len().min(at as usize + 8));
            }
            let (Some(key), writes) = (key, &mut self.state.image.writes) else {
                self.state.code[(offset - CODE_START) as usize..][..bytes.len()].copy_from_slice(&bytes);
                continue;
            };
            let pointers = if fields.is_empty() { Vec::new() } else { bytes.clone() };
            match self.state.old_data.get(&key) {
                Some((_, old)) => {
                    let changed = fields.into_iter().filter(|field| old.get(field.clone()) != bytes.get(field.clone()));
                    writes.extend(changed.map(|field| (offset + field.start as u64, bytes[field].to_vec())));
                }
                None => writes.push((offset, bytes)),
            }
            self.linker.data.insert(key, (offset, pointers));
        }
        let State { mut image, stubs: destinations, code, .. } = self.state;
        if CODE_START + code.len() as u64 > DATA_START {
            return Err(Error::unsupported("more than 96 MiB of code in a JIT"));
        }
        // The stub of a function that is gone leads to null.
        let mut stubs = [loader(self.linker.target)?.stub, [0; 8]].concat().repeat(self.linker.stubs.len());
        for (offset, place) in destinations {
            stubs[offset as usize + 8..][..8].copy_from_slice(&word(self.file, place));
        }
        image.writes.extend([(0, stubs), (CODE_START, code)]);
        Ok(image)
    }

    fn apply(&mut self, field: &mut [u8], place: u64, relocation: &object::Relocation) -> Result<()> {
        let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(index)) =
            (relocation.flags(), relocation.target())
        else {
            return Err(Error::unsupported("a relocation without a symbol in a JIT"));
        };
        let name = || self.file.symbol_by_index(index).and_then(|symbol| symbol.name()).unwrap_or_default();
        let loader = loader(self.linker.target)?;
        let value = match (loader.referent)(r_type).zip(self.state.addresses.get(&index).copied()) {
            Some((Referent::Callee, (callee, _))) => callee,
            Some((Referent::Address, (_, address))) => address,
            Some((Referent::Entry, (_, address))) => *self.state.entries.entry(address).or_insert_with(|| {
                self.linker.base + self.linker.append(&mut self.state.code, &word(self.file, address), 8)
            }),
            None => return Err(Error::unsupported(format_args!("relocation {} of `{}` in a JIT", r_type.0, name()))),
        };
        let fits = (loader.apply)(field, r_type, place, value.wrapping_add_signed(relocation.addend()));
        if fits { Ok(()) } else { Err(Error::new(format!("`{}` is too far away; do not declare it local", name()))) }
    }
}

fn loader(target: &Target) -> Result<Loader> {
    weir_targets::platform(target).loader.ok_or_else(|| Error::unsupported(format_args!("a JIT for {}", target.triple)))
}

fn has_flag(section: &Section, flag: elf::SectionFlags) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.0 & flag.0 != 0)
}

fn word(file: &File, value: u64) -> [u8; 8] {
    if file.endianness() == Endianness::Big { value.to_be_bytes() } else { value.to_le_bytes() }
}

fn malformed(error: object::Error) -> Error {
    Error::new(format!("cannot read the object: {error}"))
}
