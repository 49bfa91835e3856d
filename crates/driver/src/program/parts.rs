//! Divides the compiled module into an object for each member.
//!
//! A symbol that was not local in its member, or that another part names, is hidden. Other local symbols stay local,
//! and get their own names back.

use std::{collections::BTreeSet, sync::Arc};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use weir_db::{Content, Db, Header, Sectioning, Store, Unit, fingerprint, queries};
use weir_ir::{Linkage, Name, Result, SymbolInfo, SymbolRef, Visibility, assembly::Word, debug_info::DebugInfo};
use weir_object::{Contents, Global};

use super::{
    Part,
    member::Opened,
    merge::Merged,
    outline::{Kind, Sketch, places, with_places},
    resolve::identifiers,
    sources::{Importer, rename_functions, source_of},
};
use crate::{COMPILER, output::Output};

/// Symbols go by their numbers in the whole.
pub struct Parts<'a> {
    whole: &'a Contents,
    merged: &'a Merged,
    members: &'a [Arc<Opened>],
    /// Each identifies a function's code.
    variants: Vec<Option<queries::Variants>>,
    /// For each member, all the symbols that its object defines or names.
    listed: Vec<BTreeSet<usize>>,
    /// Each member with each function that its code inlines.
    inlined: FxHashSet<(usize, usize)>,
    /// Each member with each name that its code has and the whole does not list, such as a routine of the C library.
    routines: FxHashSet<(usize, &'a Name)>,
    /// The object of another member needs the symbol's address.
    is_shared: Vec<bool>,
    /// The names that code has, and whose definitions optimization did not know that it needs.
    unlisted: FxHashSet<Name>,
}

impl<'a> Parts<'a> {
    pub fn new(db: &dyn Db, unit: Unit, whole: &'a Contents, merged: &'a Merged, members: &'a [Arc<Opened>]) -> Self {
        let _span = tracing::info_span!("divide").entered();
        let variant =
            |(symbol, &global): (&Global, _)| symbol.compiled.as_ref().and_then(|_| queries::variants(db, global));
        let variants = whole.symbols.iter().zip(unit.symbols(db)).map(variant).collect();
        let (listed, is_shared) = (vec![BTreeSet::new(); members.len()], vec![false; whole.symbols.len()]);
        let (inlined, routines, unlisted) = Default::default();
        let mut parts = Self { whole, merged, members, variants, listed, inlined, routines, is_shared, unlisted };
        whole.symbols.iter().filter(|symbol| symbol.is_emitted).for_each(|symbol| parts.list(symbol));
        for (member, lists) in merged.initializers.iter().enumerate() {
            lists.iter().flatten().for_each(|(_, name)| parts.need(member, name));
        }
        parts
    }

    pub fn unlisted_names(&self) -> impl Iterator<Item = Name> {
        self.unlisted.iter().cloned()
    }

    fn list(&mut self, symbol: &'a Global) {
        let (whole, member) = (self.whole, self.merged.homes[symbol.number].0);
        self.listed[member].insert(symbol.number);
        match &symbol.content {
            Content::Data(data) => places(data).for_each(|place| self.need(member, &place.symbol)),
            Content::Alias { target, .. } => self.need(member, target),
            Content::Function | Content::Declaration { .. } => {}
        }
        let Some(compiled) = &symbol.compiled else { return };
        let (code, var_locs) = (&compiled.code, &compiled.var_locs);
        code.symbols.iter().filter_map(|it| whole.name_in(symbol, it)).for_each(|name| self.need(member, name));
        for word in code.fragments.iter().flat_map(|fragment| &fragment.words) {
            if let Word::Text(text) = word {
                self.unlisted.extend(identifiers(text).map(Name::from));
            }
        }
        let callees =
            var_locs.source.inlined.iter().filter_map(|call| whole.find(whole.name_in(symbol, &call.callee)?));
        self.inlined.extend(callees.map(|callee| (member, callee.number)));
        let described = var_locs.symbols.iter().chain(var_locs.source.inlined.iter().map(|call| &call.callee));
        let owner = |it: &'a SymbolRef| if let SymbolRef::Private { owner, .. } = it { owner.as_ref() } else { None };
        let owners = described.clone().chain(&code.symbols).filter_map(owner);
        let names = described.filter_map(|it| whole.name_in(symbol, it)).chain(owners);
        self.listed[member].extend(names.filter_map(|name| whole.numbers.get(name)));
    }

    /// Notes that the object of `member` holds the address of a symbol.
    fn need(&mut self, member: usize, name: &'a Name) {
        let symbol = self.whole.find(name);
        if symbol.is_none_or(|symbol| !symbol.is_emitted) {
            self.unlisted.insert(name.clone());
        }
        let Some(&Global { number, .. }) = symbol else {
            self.routines.insert((member, name));
            return;
        };
        self.listed[member].insert(number);
        self.is_shared[number] |= self.merged.homes[number].0 != member;
    }

    /// The first object also has `references`.
    pub fn write(&self, references: &[Name], store: Option<&Store>) -> Result<Vec<Part>> {
        let _span = tracing::info_span!("parts", waits = true).entered();
        let part = |member: usize| {
            let references = if member == 0 { references } else { &[] };
            let key = ("part", self.key(member, references));
            if let Some(path) = store.and_then(|store| store.files().get(store.note(&key)?)) {
                return Ok(Part::Stored(path));
            }
            let (config, contents) = (self.members[member].member.flags.config(), self.contents(member, references)?);
            let output = Output::new(&contents, None, store, &config)
                .map_err(|it| it.within(&self.members[member].member.name))?;
            let is_self_contained = output.assembled.included.is_empty();
            store
                .filter(|_| is_self_contained)
                .inspect(|store| store.set_note(&key, &weir_db::checksum(&output.assembled.object)));
            Ok(Part::Written(output.assembled.object))
        };
        let parts: Vec<_> = (0..self.members.len()).into_par_iter().with_max_len(1).map(part).collect();
        parts.into_iter().collect()
    }

    /// Covers all that the object of `member` is made from.
    fn key(&self, member: usize, references: &[Name]) -> u128 {
        let Opened { member: own, outline, .. } = &*self.members[member];
        let describe = |&number: &usize| {
            let (symbol, home) = (&self.whole.symbols[number], self.merged.homes[number].0);
            let is_own = home == member;
            let is_described = outline.has_debug_info && self.inlined.contains(&(member, number));
            let source = is_described.then_some(self.members[home].member.checksum);
            let code = is_own.then_some((symbol.is_emitted, self.variants[number]));
            (&symbol.name, self.info(member, number), &symbol.privates, code, source)
        };
        let symbols: Vec<_> = self.listed[member].iter().map(describe).collect();
        let variables = outline.symbols.iter().filter(|it| outline.has_debug_info && matches!(it.kind, Kind::Data(_)));
        let kept: Vec<bool> = variables.map(|it| self.is_emitted(&it.name)).collect();
        let initializers = &self.merged.initializers[member];
        fingerprint(&(
            COMPILER,
            own.checksum,
            &own.flags,
            self.whole.relocation,
            references,
            initializers,
            symbols,
            kept,
        ))
    }

    fn is_emitted(&self, name: &str) -> bool {
        self.whole.find(name).is_some_and(|symbol| symbol.is_emitted)
    }

    fn sketch(&self, number: usize) -> &'a Sketch {
        let (member, index) = self.merged.homes[number];
        &self.members[member].outline.symbols[index as usize]
    }

    /// What the object of `member` says of a symbol.
    fn info(&self, member: usize, number: usize) -> SymbolInfo {
        let (symbol, original) = (&self.whole.symbols[number], self.sketch(number));
        let mut info = symbol.info.clone();
        let was_global = !original.info.linkage.is_local() && original.name == symbol.name;
        let is_foreign = self.merged.homes[number].0 != member;
        if info.linkage.is_local() && (was_global || is_foreign || self.is_shared[number]) {
            (info.linkage, info.visibility) = (Linkage::External, Visibility::Hidden);
        }
        info
    }

    fn contents(&self, member: usize, references: &[Name]) -> Result<Contents> {
        let (opened, listed) = (&self.members[member], &self.listed[member]);
        let mut numbers: FxHashMap<Name, usize> =
            listed.iter().map(|&number| self.whole.symbols[number].name.clone()).zip(0..).collect();
        let global = |(place, &number): (usize, &usize)| {
            let (symbol, info, original) =
                (&self.whole.symbols[number], self.info(member, number), &self.sketch(number).name);
            let is_taken = numbers.contains_key(original) || self.routines.contains(&(member, original));
            let is_restored = info.linkage.is_local() && !is_taken;
            let name = if is_restored { original } else { &symbol.name }.clone();
            numbers.insert(name.clone(), place);
            let is_emitted = symbol.is_emitted && self.merged.homes[number].0 == member;
            let compiled = symbol.compiled.clone().filter(|_| is_emitted);
            let (content, privates) = (symbol.content.clone(), symbol.privates.clone());
            Global { number: place, name, info, content, privates, source: None, is_emitted, compiled }
        };
        let mut symbols: Vec<Global> = listed.iter().enumerate().map(global).collect();
        let names: Vec<Name> = symbols.iter().map(|symbol| symbol.name.clone()).collect();
        let written = |name: &Name| numbers.get(name).map_or(name, |&place| &names[place]).clone();
        for symbol in symbols.iter_mut().filter(|symbol| symbol.is_emitted) {
            match &mut symbol.content {
                Content::Data(data) => *data = with_places(data, written),
                Content::Alias { target, .. } => *target = written(target),
                Content::Function | Content::Declaration { .. } => {}
            }
        }
        let [constructors, destructors] = self.merged.initializers[member]
            .each_ref()
            .map(|list| list.iter().map(|(priority, name)| (*priority, written(name))).collect());
        let header =
            Header { constructors, destructors, references: references.into(), ..opened.outline.header.clone() };
        let debug_info = self.describe(member, &mut symbols)?.map(Arc::new);
        let config = opened.member.flags.config();
        let sectioning = Sectioning { functions: config.function_sections, data: config.data_sections };
        let Contents { target, relocation, .. } = *self.whole;
        Ok(Contents { target, relocation, sectioning, header, debug_info, symbols, numbers: numbers.into() })
    }

    /// The member's debug information, with that of the functions which it inlines. It gives `symbols` their sources.
    fn describe(&self, member: usize, symbols: &mut [Global]) -> Result<Option<DebugInfo>> {
        let opened = &self.members[member];
        let own = opened.outline.has_debug_info.then(|| opened.module()).transpose()?;
        let Some(own) = own.and_then(|it| it.debug_info.as_deref()).filter(|it| it.unit.dwarf_version != 0) else {
            return Ok(None);
        };
        let homes = self.inlined.iter().filter(|it| it.0 == member).map(|&(_, callee)| self.merged.homes[callee].0);
        let others: BTreeSet<usize> = homes.filter(|&home| self.members[home].outline.has_debug_info).collect();
        others.into_par_iter().try_for_each(|other| self.members[other].module().map(drop))?;
        let listed = || self.listed[member].iter().copied();
        let original = |number: usize| (self.merged.homes[number].0, &self.sketch(number).name);
        let names: FxHashMap<_, _> = listed().map(original).zip(symbols.iter().map(|it| it.name.clone())).collect();
        let rename = |member: usize, name: &Name| names.get(&(member, name)).cloned();
        let mut info = own.clone();
        info.nodes.values_mut().for_each(|node| rename_functions(node, |name| rename(member, name)));
        // Each member with a copy of a variable describes it, and a debugger might take a description without a location.
        let is_elsewhere = |name: &Name| rename(member, name).is_none() && self.is_emitted(name);
        info.globals.retain(|global| !global.symbol.as_ref().is_some_and(is_elsewhere));
        info.globals
            .iter_mut()
            .for_each(|global| global.symbol = global.symbol.as_ref().and_then(|it| rename(member, it)));
        let mut importer = Importer::new(self.members, info);
        for (symbol, number) in symbols.iter_mut().zip(listed()) {
            symbol.source = match self.merged.homes[number] {
                home if home.0 == member => source_of(self.members, home)?.cloned(),
                home if self.inlined.contains(&(member, number)) => importer.function(home)?,
                _ => None,
            };
        }
        Ok(Some(importer.finish(rename)))
    }
}
