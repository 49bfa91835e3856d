//! The database, and editing its inputs. Salsa's setters do not compare, so every edit here does.

use std::sync::{Arc, Mutex, OnceLock};

use dashmap::DashMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use salsa::{Durability, Setter};
use weir_ir::{Body, Definition, Module, Name, Symbol, SymbolInfo};

use crate::*;

/// What queries see of the database.
#[salsa::db]
pub trait Db: salsa::Database {
    fn unit(&self) -> Unit;

    /// The symbol of that name. The answer is a dependency, also when there is none.
    fn find(&self, name: &str) -> Option<Global>;

    fn log(&self) -> &Log;

    fn store(&self) -> Option<&Store>;
}

/// Each thread works on its own clone. An edit waits until all other clones are dropped.
#[salsa::db]
#[derive(Clone)]
pub struct Database {
    storage: salsa::Storage<Self>,
    shared: Arc<Shared>,
    store: Option<Arc<Store>>,
}

#[derive(Default)]
struct Shared {
    unit: OnceLock<Unit>,
    interner: DashMap<Name, Global, FxBuildHasher>,
    /// Salsa never frees an input, so removed ones are kept here for reuse.
    spare: Mutex<Vec<Global>>,
    log: Log,
}

#[salsa::db]
impl salsa::Database for Database {}

#[salsa::db]
impl Db for Database {
    fn unit(&self) -> Unit {
        *self.shared.unit.get().expect("the constructor makes the unit")
    }

    fn find(&self, name: &str) -> Option<Global> {
        let found = self.shared.interner.get(name).map(|entry| *entry);
        // Read the field that changes when the answer does.
        match found {
            Some(global) => _ = global.name(self),
            None => _ = self.unit().additions(self),
        }
        found
    }

    fn log(&self) -> &Log {
        &self.shared.log
    }

    fn store(&self) -> Option<&Store> {
        self.store.as_deref()
    }
}

/// Sets each named field of an input, unless it already has that value.
macro_rules! update {
    ($db:expr, $input:expr, $($field:ident $setter:ident $value:expr),+) => {$(
        let value = $value;
        if differs(&value, $input.$field($db)) {
            $input.$setter($db).to(value);
        }
    )+};
}

/// A getter returns a copy or a reference.
fn differs<T: PartialEq>(new: &T, old: impl std::borrow::Borrow<T>) -> bool {
    new != old.borrow()
}

impl Database {
    /// A database with an empty module.
    pub fn new(settings: Settings) -> Self {
        let db = Self { storage: Default::default(), shared: Default::default(), store: None };
        db.shared.unit.get_or_init(|| Unit::builder(settings).durability(Durability::HIGH).new(&db));
        db
    }

    /// The store is no input: results never depend on it.
    pub fn set_store(&mut self, store: Option<Store>) {
        self.store = store.map(Arc::new);
    }

    pub fn configure(&mut self, settings: Settings, sectioning: Sectioning) {
        let unit = self.unit();
        update!(self, unit, settings set_settings settings, sectioning set_sectioning sectioning);
    }

    /// Replaces the module. Only what differs from the old one counts as changed.
    pub fn load(&mut self, module: Module) {
        let unit = self.unit();
        let old = unit.symbols(self).clone();
        if !old.is_empty() {
            let kept: FxHashSet<&str> = module.symbols.iter().map(|symbol| &*symbol.name).collect();
            for global in old {
                if !kept.contains(&**global.name(self)) {
                    self.retire(global);
                }
            }
        }
        let known = self.shared.interner.len();
        let symbols: Vec<Global> = module.symbols.into_iter().map(|symbol| self.intern(symbol)).collect();
        if symbols.len() > known {
            self.note_addition();
        }
        let Module { source_name, constructors, destructors, assembly, command_line, debug_info, .. } = module;
        update!(self, unit, debug_info set_debug_info debug_info);
        update!(self, unit, symbols set_symbols symbols, header set_header Header { source_name, constructors, destructors, assembly, command_line });
    }

    /// Replaces the symbol of that name, or adds it at the module's end.
    pub fn set_symbol(&mut self, symbol: Symbol) {
        let is_new = self.find(&symbol.name).is_none();
        let global = self.intern(symbol);
        if is_new {
            self.note_addition();
            self.edit_symbols(|symbols| symbols.push(global));
        }
    }

    /// Says whether there was a symbol of that name.
    pub fn remove_symbol(&mut self, name: &str) -> bool {
        let Some(global) = self.find(name) else { return false };
        self.retire(global);
        self.edit_symbols(|symbols| symbols.retain(|&other| other != global));
        true
    }

    /// The module as it now stands.
    pub fn module(&self) -> Module {
        let symbol = |global: &Global| {
            let definition = match global.content(self).clone() {
                Content::Declaration { is_function: false } => Definition::Data(None),
                Content::Data(data) => Definition::Data(Some(data)),
                Content::Alias { target, offset } => Definition::Alias { target, offset },
                Content::Declaration { is_function: true } | Content::Function => {
                    Definition::Function(lock(global.decoder(self)).clone().map(|decoder| Body {
                        fingerprint: global.fingerprint(self),
                        references: global.references(self).clone(),
                        privates: global.privates(self).clone(),
                        source: global.source(self).clone(),
                        decoder,
                    }))
                }
            };
            Symbol { name: global.name(self).clone(), info: global.info(self).clone(), definition }
        };
        let Header { source_name, constructors, destructors, assembly, command_line } =
            self.unit().header(self).clone();
        let Settings { target, options, .. } = self.unit().settings(self);
        let symbols = self.unit().symbols(self).iter().map(symbol).collect();
        Module {
            source_name,
            triple: target.triple.into(),
            relocation: options.relocation,
            symbols,
            constructors,
            destructors,
            assembly,
            command_line,
            debug_info: self.unit().debug_info(self).clone(),
        }
    }

    fn edit_symbols(&mut self, edit: impl FnOnce(&mut Vec<Global>)) {
        let mut symbols = self.unit().symbols(self).clone();
        edit(&mut symbols);
        self.unit().set_symbols(self).to(symbols);
    }

    fn note_addition(&mut self) {
        let additions = self.unit().additions(self);
        self.unit().set_additions(self).to(additions + 1);
    }

    fn intern(&mut self, symbol: Symbol) -> Global {
        let name = symbol.name.clone();
        if let Some(known) = self.find(&name) {
            return self.assign(Some(known), symbol);
        }
        let spare = lock(&self.shared.spare).pop();
        let global = self.assign(spare, symbol);
        self.shared.interner.insert(name, global);
        global
    }

    fn retire(&mut self, global: Global) {
        let name = global.name(self).clone();
        let nothing = Symbol { name: "".into(), info: SymbolInfo::default(), definition: Definition::Data(None) };
        self.assign(Some(global), nothing);
        self.shared.interner.remove(&name);
        lock(&self.shared.spare).push(global);
    }

    /// Makes `input`, or else a new input, hold `symbol`.
    fn assign(&mut self, input: Option<Global>, symbol: Symbol) -> Global {
        let Symbol { name, info, definition } = symbol;
        let (content, body) = match definition {
            Definition::Function(None) => (Content::Declaration { is_function: true }, None),
            Definition::Data(None) => (Content::Declaration { is_function: false }, None),
            Definition::Function(body) => (Content::Function, body),
            Definition::Data(Some(data)) => (Content::Data(data), None),
            Definition::Alias { target, offset } => (Content::Alias { target, offset }, None),
        };
        let source = body.as_ref().and_then(|body| body.source.clone());
        let (fingerprint, references, privates, decoder) =
            body.map(|body| (body.fingerprint, body.references, body.privates, Some(body.decoder))).unwrap_or_default();
        let Some(global) = input else {
            // Most edits change only fingerprints. What reads none, such as the call graph, then needs no checking.
            let decoder = Mutex::new(decoder);
            let new = Global::builder(name, info, content, fingerprint, references, privates, source, decoder);
            return new.durability(Durability::HIGH).fingerprint_durability(Durability::LOW).new(self);
        };
        update!(self, global, name set_name name, info set_info info, content set_content content);
        update!(self, global, fingerprint set_fingerprint fingerprint, references set_references references);
        update!(self, global, privates set_privates privates, source set_source source);
        *lock(global.decoder(self)) = decoder;
        global
    }
}
