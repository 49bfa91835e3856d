//! Which section each definition goes into.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::{Contents, Global};
use object::{
    ComdatKind, SectionFlags, SectionKind, elf,
    write::{Comdat, SectionId},
};
use rustc_hash::FxHashMap;
use weir_ir::{Align, Data, Error, Heat, Linkage, Name, OwnData, RelocationModel, Result, SymbolInfo};

use super::Writer;

pub const INDEX: &str = ".ARM.exidx";
/// Only tools read these.
const UNLOADED: [&str; 3] = [crate::MARK_SECTION, "__llvm_covfun", "__llvm_covmap"];
pub const SHF_X86_64_LARGE: elf::SectionFlags = elf::SectionFlags(0x1000_0000);

#[derive(Default)]
pub struct Sections {
    ids: FxHashMap<(Name, Fate), SectionId>,
    groups: BTreeMap<Name, Vec<SectionId>>,
}

/// What decides whether the linker keeps a section. Sections of one name stay apart if it differs.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Fate {
    comdat: Option<Name>,
    is_retained: bool,
}

impl Fate {
    pub fn of(info: &SymbolInfo) -> Self {
        Self { comdat: info.comdat.clone(), is_retained: info.retain }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Text,
    /// A function's own constants and jump tables.
    Constants,
    ReadOnly,
    /// Strings that the linker may merge.
    Strings,
    /// Read-only once the dynamic linker has filled in its pointers.
    Relocated,
    Data,
    Zeros,
    ThreadData,
    ThreadZeros,
}

impl Class {
    pub fn of(module: &Contents, info: &SymbolInfo, data: &Data) -> Self {
        let is_fixed = module.relocation == RelocationModel::Static;
        // In a section that the source names, zeros take room like any other bytes.
        let is_zero = (info.section.is_none() || info.zero_filled) && data.is_zero();
        let may_merge = info.unnamed_addr && info.linkage == Linkage::Private && info.section.is_none() && !info.retain;
        let least_align = module.target.symbol_align;
        match (info.tls, data.read_only) {
            (Some(_), _) if is_zero => Self::ThreadZeros,
            (Some(_), _) => Self::ThreadData,
            (None, false) if is_zero => Self::Zeros,
            (None, false) => Self::Data,
            _ if !is_fixed && data.pointers.iter().any(|pointer| pointer.base.is_none()) => Self::Relocated,
            _ if may_merge && data.string_unit == Some(1) && info.align.max(least_align) == Align::BYTE => {
                Self::Strings
            }
            _ => Self::ReadOnly,
        }
    }

    /// The usual name, the kind and the flags besides `SHF_ALLOC`.
    fn row(self) -> (&'static str, SectionKind, elf::SectionFlags) {
        match self {
            Self::Text => (".text", SectionKind::Text, elf::SHF_EXECINSTR),
            Self::Constants | Self::ReadOnly => (".rodata", SectionKind::ReadOnlyData, elf::SHF_ALLOC),
            Self::Strings => (".rodata.str1.1", SectionKind::ReadOnlyString, elf::SHF_MERGE | elf::SHF_STRINGS),
            Self::Relocated => (".data.rel.ro", SectionKind::Data, elf::SHF_WRITE),
            Self::Data => (".data", SectionKind::Data, elf::SHF_WRITE),
            Self::Zeros => (".bss", SectionKind::UninitializedData, elf::SHF_WRITE),
            Self::ThreadData => (".tdata", SectionKind::Tls, elf::SHF_WRITE | elf::SHF_TLS),
            Self::ThreadZeros => (".tbss", SectionKind::UninitializedTls, elf::SHF_WRITE | elf::SHF_TLS),
        }
    }
}

impl Writer<'_> {
    pub(super) fn section_for(&mut self, global: &Global, class: Class) -> Result<SectionId> {
        let (info, sectioning) = (&global.info, self.module.sectioning);
        let stands_alone = match class {
            Class::Text | Class::Constants => sectioning.functions,
            Class::Strings => false,
            _ => sectioning.data,
        };
        // The linker of x86-64 puts sections such as `.ldata` beyond all others, which then stay within reach of code.
        let is_data = matches!(class, Class::ReadOnly | Class::Relocated | Class::Data | Class::Zeros);
        let is_large = info.far && is_data && self.platform.elf.architecture == object::Architecture::X86_64;
        let usual = match (class, global.compiled.as_ref().map(|compiled| compiled.code.heat)) {
            _ if is_large => Cow::Owned(class.row().0.replacen('.', ".l", 1)),
            (Class::Text, Some(Heat::Hot)) => ".text.hot".into(),
            (Class::Text, Some(Heat::Cold)) => ".text.unlikely".into(),
            _ => class.row().0.into(),
        };
        let name = match &info.section {
            Some(name) if class != Class::Constants => name.clone(),
            _ if stands_alone || info.comdat.is_some() || info.retain => format!("{usual}.{}", &global.name).into(),
            _ => usual.into(),
        };
        let id = self.section(name, Fate::of(info), class)?;
        if is_large && info.section.is_none() {
            self.add_flags(id, SHF_X86_64_LARGE);
        }
        Ok(id)
    }

    /// It shares the fate of the function that owns `data`.
    pub(super) fn section_for_own(&mut self, owner: &Global, data: &OwnData) -> Result<SectionId> {
        let is_fixed = data.places.is_empty() || self.module.relocation == RelocationModel::Static;
        let class = match data.read_only {
            true if is_fixed => Class::ReadOnly,
            true => Class::Relocated,
            false => Class::Data,
        };
        let name = data.section.clone().unwrap_or_else(|| format!("{}.{}", class.row().0, owner.name).into());
        self.section(name, Fate { is_retained: data.section.is_some(), ..Fate::of(&owner.info) }, class)
    }

    /// The section of that name, with flags that allow for `class` besides what it already holds.
    pub(super) fn section(&mut self, name: Name, fate: Fate, class: Class) -> Result<SectionId> {
        if name.contains('\0') || fate.comdat.as_ref().is_some_and(|comdat| comdat.contains('\0')) {
            return Err(Error::new("the name of a section or a comdat holds a zero byte"));
        }
        let is_under =
            |base: &str| name.strip_prefix(base).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let (sh_type, class) = match () {
            _ if is_under(".bss") || class == Class::Zeros => (elf::SHT_NOBITS, Class::Zeros),
            _ if is_under(".tbss") => (elf::SHT_NOBITS, Class::ThreadZeros),
            _ if is_under(".init_array") => (elf::SHT_INIT_ARRAY, Class::Data),
            _ if is_under(".fini_array") => (elf::SHT_FINI_ARRAY, Class::Data),
            _ if is_under(".preinit_array") => (elf::SHT_PREINIT_ARRAY, Class::Data),
            _ if is_under(INDEX) => (elf::SHT_ARM_EXIDX, class),
            _ if is_under(".note") => (elf::SHT_NOTE, class),
            _ => (elf::SHT_PROGBITS, class),
        };
        let (_, kind, mut flags) = class.row();
        if sh_type == elf::SHT_ARM_EXIDX {
            flags |= elf::SHF_LINK_ORDER;
        }
        flags = if UNLOADED.contains(&&*name) { elf::SectionFlags(0) } else { flags | elf::SHF_ALLOC };
        if fate.comdat.is_some() {
            flags |= elf::SHF_GROUP;
        }
        if fate.is_retained {
            flags |= elf::SHF_GNU_RETAIN;
            // GNU ld heeds the flag only in an object that claims its extensions.
            if let object::FileFlags::Elf { os_abi, .. } = &mut self.object.flags {
                *os_abi = elf::ELFOSABI_GNU;
            }
        }
        let id = *self.sections.ids.entry((name, fate)).or_insert_with_key(|(name, Fate { comdat, .. })| {
            let id = self.object.add_section(Vec::new(), name.as_bytes().into(), kind);
            self.object.section_mut(id).flags = SectionFlags::Elf { sh_type, sh_flags: elf::SectionFlags(0) };
            if let Some(comdat) = comdat {
                self.sections.groups.entry(comdat.clone()).or_default().push(id);
            }
            id
        });
        self.add_flags(id, flags);
        Ok(id)
    }

    fn add_flags(&mut self, id: SectionId, flags: elf::SectionFlags) {
        if let SectionFlags::Elf { sh_flags, .. } = &mut self.object.section_mut(id).flags {
            *sh_flags |= flags;
        }
    }

    pub(super) fn write_groups(&mut self) {
        for (name, sections) in std::mem::take(&mut self.sections.groups) {
            let symbol = self.group_signature(&name, sections[0]);
            self.object.add_comdat(Comdat { kind: ComdatKind::Any, symbol, sections });
        }
    }
}
