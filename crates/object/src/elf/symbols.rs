//! The symbol table.

use crate::{Content, Global};
use object::{
    SymbolFlags, SymbolKind, SymbolScope, elf,
    write::{SectionId, Symbol, SymbolId, SymbolSection},
};
use weir_ir::{Error, Linkage, Result, SymbolInfo, Visibility};

use super::{Location, Writer};

/// How many aliases may lie between an alias and a definition.
const MAX_ALIAS_CHAIN: usize = 100;

impl<'a> Writer<'a> {
    /// Defines `global` at `at`, as the same kind of thing as `base`.
    pub(super) fn define_symbol(
        &mut self,
        global: &'a Global,
        base: &'a Global,
        at: Location,
        size: u64,
    ) -> Result<()> {
        let kind = match base.info.tls {
            Some(_) => elf::STT_TLS,
            None if global.info.indirect && !self.platform.elf.has_indirect_functions => {
                return Err(Error::unsupported("on this target, an indirect function"));
            }
            None if global.info.indirect => elf::STT_GNU_IFUNC,
            None if base.is_function() => elf::STT_FUNC,
            None => elf::STT_OBJECT,
        };
        self.places.insert(global.number, at);
        let placed = (SymbolSection::Section(at.section), at.offset, size);
        let symbol = self.add_symbol(&global.name, &global.info, kind, placed)?;
        if base.is_function()
            && let Some(log) = base.compiled().code.local_entry.checked_ilog2()
            && let SymbolFlags::Elf { st_other, .. } = &mut self.object.symbol_mut(symbol).flags
        {
            st_other.0 |= (log as u8) << elf::STO_PPC64_LOCAL_BIT;
        }
        Ok(())
    }

    pub(super) fn define_common(&mut self, global: &'a Global, size: u64) -> Result<()> {
        let info = &global.info;
        let kind = if info.tls.is_some() { elf::STT_TLS } else { elf::STT_OBJECT };
        self.add_symbol(&global.name, info, kind, (SymbolSection::Common, info.align.bytes(), size)).map(drop)
    }

    pub(super) fn define_alias(&mut self, alias: &'a Global) -> Result<()> {
        let (mut base, mut distance) = (alias, 0i64);
        for _ in 0..MAX_ALIAS_CHAIN {
            let Content::Alias { target, offset } = &base.content else { break };
            base = self.module.find(target).ok_or_else(|| Error::new(format!("there is no symbol `{target}`")))?;
            distance = distance.wrapping_add(*offset);
        }
        if !matches!(&alias.content, Content::Alias { .. }) {
            return Ok(());
        }
        let at = *self.places.get(&base.number).ok_or_else(|| Error::new("an alias must lead to a definition"))?;
        let size = self.object.symbol(self.symbols[&*base.name]).size.saturating_sub(distance as u64);
        self.define_symbol(alias, base, Location { offset: at.offset.wrapping_add_signed(distance), ..at }, size)
    }

    /// The symbol of that name. Once all definitions are placed, any other is undefined.
    pub(super) fn symbol(&mut self, name: &'a str) -> Result<SymbolId> {
        if let Some(&symbol) = self.symbols.get(name) {
            return Ok(symbol);
        }
        let mut info = self.module.find(name).map(|global| global.info.clone()).unwrap_or_default();
        if info.linkage != Linkage::Weak {
            info.linkage = Linkage::External;
        }
        let kind = if info.tls.is_some() { elf::STT_TLS } else { elf::STT_NOTYPE };
        self.add_symbol(name, &info, kind, (SymbolSection::Undefined, 0, 0))
    }

    /// The symbol that gives a comdat its name.
    pub(super) fn group_signature(&mut self, name: &str, section: SectionId) -> SymbolId {
        let named = self.symbols.get(name).copied().filter(|&id| self.object.symbol(id).name == name.as_bytes());
        named.unwrap_or_else(|| self.add_marker(name, Location { section, offset: 0 }))
    }

    /// A local symbol that nothing refers to.
    pub(super) fn add_marker(&mut self, name: &str, at: Location) -> SymbolId {
        self.object.add_symbol(Symbol {
            name: name.into(),
            value: at.offset,
            size: 0,
            kind: SymbolKind::Label,
            scope: SymbolScope::Compilation,
            weak: false,
            section: SymbolSection::Section(at.section),
            flags: SymbolFlags::None,
        })
    }

    fn add_symbol(
        &mut self,
        name: &'a str,
        info: &SymbolInfo,
        kind: elf::SymbolType,
        (section, value, size): (SymbolSection, u64, u64),
    ) -> Result<SymbolId> {
        if name.contains('\0') {
            return Err(Error::new("the name of a symbol holds a zero byte"));
        }
        let (scope, binding) = match info.linkage {
            Linkage::Internal | Linkage::Private => (SymbolScope::Compilation, elf::STB_LOCAL),
            Linkage::External | Linkage::Common | Linkage::AvailableExternally => {
                (SymbolScope::Dynamic, elf::STB_GLOBAL)
            }
            _ => (SymbolScope::Dynamic, elf::STB_WEAK),
        };
        let visibility = match info.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        // A reference into merged strings needs a symbol of its own. Tools know `.L` as a name to leave out.
        let prefix = if info.linkage == Linkage::Private { ".L" } else { "" };
        let symbol = self.object.add_symbol(Symbol {
            name: [prefix, name].concat().into(),
            value,
            size,
            kind: SymbolKind::Label,
            scope,
            weak: binding == elf::STB_WEAK,
            section,
            flags: SymbolFlags::Elf { st_info: binding | kind, st_other: visibility.into() },
        });
        self.symbols.insert(name, symbol);
        Ok(symbol)
    }
}
