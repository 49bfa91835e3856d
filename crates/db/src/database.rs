//! The database, and editing its inputs. Salsa's setters do not compare, so every edit here does.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashSet;
use salsa::{Durability, Setter};
use weir_ir::{Body, Definition, Module, Symbol, SymbolInfo};

use crate::{Content, Global, Header, Log, Origin, Sectioning, Settings, Store, Unit, lock};

/// What queries see of the database.
#[salsa::db]
pub trait Db: salsa::Database {
    fn log(&self) -> &Log;

    fn store(&self) -> Option<&Store>;
}

/// Each thread works on its own clone. An edit waits until all other clones are dropped.
#[salsa::db]
#[derive(Clone, Default)]
pub struct Database {
    storage: salsa::Storage<Self>,
    log: Arc<Log>,
    store: Option<Arc<Store>>,
}

#[salsa::db]
impl salsa::Database for Database {}

#[salsa::db]
impl Db for Database {
    fn log(&self) -> &Log {
        &self.log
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
    /// Adds an empty module.
    pub fn add_unit(&self, settings: Settings) -> Unit {
        Unit::builder(settings).durability(Durability::HIGH).new(self)
    }

    /// Does `work`, unless another clone wants to edit, first or meanwhile.
    pub fn unless_cancelled<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let run = || {
            self.unwind_if_cancelled();
            work()
        };
        salsa::Cancelled::catch(std::panic::AssertUnwindSafe(run)).ok()
    }

    /// Leaves for the nearest [`unless_cancelled`](Self::unless_cancelled), if another clone wants to edit.
    pub fn unwind_if_cancelled(&self) {
        salsa::Database::unwind_if_revision_cancelled(self);
    }

    /// The store is no input: results never depend on it.
    pub fn set_store(&mut self, store: Option<Store>) {
        self.store = store.map(Arc::new);
    }

    pub fn configure(&mut self, unit: Unit, settings: Settings, sectioning: Sectioning) {
        update!(self, unit, settings set_settings settings, sectioning set_sectioning sectioning);
    }

    /// Replaces the module. Only what differs from the old one counts as changed.
    pub fn load(&mut self, unit: Unit, module: Module) {
        let old = unit.symbols(self).clone();
        if !old.is_empty() {
            let kept: FxHashSet<&str> = module.symbols.iter().map(|symbol| &*symbol.name).collect();
            for global in old {
                if !kept.contains(&**global.name(self)) {
                    self.retire(global);
                }
            }
        }
        if module.symbols.len() > unit.names(self).known.len() {
            self.note_addition(unit);
        }
        let (header, debug_info) = (Header::of(&module), module.debug_info);
        let symbols: Vec<Global> = module.symbols.into_iter().map(|symbol| self.intern(unit, symbol)).collect();
        update!(self, unit, debug_info set_debug_info debug_info, symbols set_symbols symbols, header set_header header);
    }

    /// Replaces the symbol of that name, or adds it at the module's end.
    pub fn set_symbol(&mut self, unit: Unit, symbol: Symbol) {
        let is_new = unit.find(self, &symbol.name).is_none();
        if is_new {
            self.note_addition(unit);
        }
        let global = self.intern(unit, symbol);
        if is_new {
            self.edit_symbols(unit, |symbols| symbols.push(global));
        }
    }

    pub fn set_origin(&mut self, global: Global, origin: Origin) {
        update!(self, global, origin set_origin origin);
    }

    /// Says whether there was a symbol of that name.
    pub fn remove_symbol(&mut self, unit: Unit, name: &str) -> bool {
        let Some(global) = unit.find(self, name) else { return false };
        self.retire(global);
        self.edit_symbols(unit, |symbols| symbols.retain(|&other| other != global));
        true
    }

    /// The module as it now stands.
    pub fn module(&self, unit: Unit) -> Module {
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
        let Header { source_name, constructors, destructors, assembly, command_line, .. } = unit.header(self).clone();
        let Settings { target, options, .. } = unit.settings(self);
        let symbols = unit.symbols(self).iter().map(symbol).collect();
        Module {
            source_name,
            triple: target.triple.into(),
            relocation: options.relocation,
            symbols,
            constructors,
            destructors,
            assembly,
            command_line,
            debug_info: unit.debug_info(self).clone(),
            coverage_notes: None,
        }
    }

    fn edit_symbols(&mut self, unit: Unit, edit: impl FnOnce(&mut Vec<Global>)) {
        let mut symbols = unit.symbols(self).clone();
        edit(&mut symbols);
        unit.set_symbols(self).to(symbols);
    }

    /// This must come before the new input is made. Making one starts no revision, so its fields would be as old as the
    /// last build, and salsa would take an answer that comes from them for unchanged.
    fn note_addition(&mut self, unit: Unit) {
        let additions = unit.additions(self);
        unit.set_additions(self).to(additions + 1);
    }

    fn intern(&mut self, unit: Unit, symbol: Symbol) -> Global {
        let name = symbol.name.clone();
        if let Some(known) = unit.find(self, &name) {
            return self.assign(unit, Some(known), symbol);
        }
        let spare = lock(&unit.names(self).spare).pop();
        let global = self.assign(unit, spare, symbol);
        unit.names(self).known.insert(name, global);
        global
    }

    fn retire(&mut self, global: Global) {
        let (unit, name) = (global.unit(self), global.name(self).clone());
        let nothing = Symbol { name: "".into(), info: SymbolInfo::default(), definition: Definition::Data(None) };
        self.assign(unit, Some(global), nothing);
        self.set_origin(global, Origin::default());
        unit.names(self).known.remove(&name);
        lock(&unit.names(self).spare).push(global);
    }

    /// Makes `input`, or else a new input, hold `symbol`.
    fn assign(&mut self, unit: Unit, input: Option<Global>, symbol: Symbol) -> Global {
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
            let new = Global::builder(unit, name, info, content, fingerprint, references, privates, source, decoder);
            return new.durability(Durability::HIGH).fingerprint_durability(Durability::LOW).new(self);
        };
        update!(self, global, name set_name name, info set_info info, content set_content content);
        update!(self, global, fingerprint set_fingerprint fingerprint, references set_references references);
        update!(self, global, privates set_privates privates, source set_source source);
        *lock(global.decoder(self)) = decoder;
        global
    }
}
