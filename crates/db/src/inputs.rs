//! The salsa inputs. Each field is a dependency of its own.

use std::sync::{Arc, Mutex};

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;
use weir_ir::debug_info::{DebugInfo, FunctionSource};
use weir_ir::{Decoder, Error, Function, Name, Options, Result, SymbolInfo, SymbolRef, Target};

use crate::{Content, Db, Header, Sectioning, lock};

/// A module, and how it is compiled. A database holds any number.
#[salsa::input]
pub struct Unit {
    #[returns(copy)]
    pub settings: Settings,
    #[default]
    #[returns(copy)]
    pub sectioning: Sectioning,
    #[default]
    pub header: Header,
    /// Only the object depends on it.
    #[default]
    pub debug_info: Option<Arc<DebugInfo>>,
    /// In the order of the input.
    #[default]
    pub symbols: Vec<Global>,
    /// Changes when a name is added. A query that looks for a name in vain depends on it.
    #[default]
    #[returns(copy)]
    pub additions: u64,
    /// Edited without telling salsa. [`Unit::find`] reads the fields that change along with it.
    #[default]
    pub(crate) names: Names,
}

#[derive(Default)]
pub struct Names {
    pub known: DashMap<Name, Global, FxBuildHasher>,
    /// Salsa never frees an input, so removed ones are kept here for reuse.
    pub spare: Mutex<Vec<Global>>,
}

/// Everything but a function's body and the facts that it reads that decides what becomes of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    pub target: &'static Target,
    pub options: Options,
    pub verify: bool,
    /// Keep each stage's result after the next stage has used it. This changes no result.
    pub keep_stages: bool,
    /// Run only the optimizing passes whose number for a function is below this.
    pub bisect: Option<u64>,
    /// Identifies the build of the compiler.
    pub compiler: u128,
}

/// A symbol of a module. Once removed, its input is emptied and waits to serve another name.
#[salsa::input]
pub struct Global {
    #[returns(copy)]
    pub unit: Unit,
    pub name: Name,
    pub info: SymbolInfo,
    pub content: Content,
    /// The fingerprint of a function's body.
    #[returns(copy)]
    pub fingerprint: u128,
    pub references: Arc<[(SymbolRef, u32)]>,
    pub privates: Arc<[Name]>,
    /// Only the object depends on it, so that moving a line compiles nothing.
    pub source: Option<Arc<FunctionSource>>,
    /// Replaced without telling salsa: equal fingerprints decode alike, and an old decoder would keep the whole of
    /// its input file in memory.
    pub decoder: Mutex<Option<Arc<dyn Decoder>>>,
    #[default]
    #[returns(copy)]
    pub origin: Origin,
}

/// What a symbol keeps of its own module, once that is merged with others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// These take the place of the unit's.
    pub options: Option<Options>,
    /// Tells its module from the others.
    pub module: usize,
    pub travel: Travel,
    /// How many bytes the merge has added to its name.
    pub suffix: usize,
}

/// Whether a function may be inlined into another module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Travel {
    #[default]
    Free,
    /// Assembly would send all of the caller's object through the assembler, which is slow.
    WithoutAssembly,
    /// It may depend on its module's assembly.
    Never,
}

impl Unit {
    /// The symbol of that name. The answer is a dependency, also when there is none.
    pub fn find(self, db: &dyn Db, name: &str) -> Option<Global> {
        let found = self.names(db).known.get(name).map(|entry| *entry);
        // Read the field that changes when the answer does.
        match found {
            Some(global) => _ = global.name(db),
            None => _ = self.additions(db),
        }
        found
    }

    /// The functions that it defines, in its order.
    pub fn functions(self, db: &dyn Db) -> impl Iterator<Item = Global> {
        self.symbols(db).iter().copied().filter(move |global| global.is_function(db))
    }
}

impl Global {
    pub fn settings(self, db: &dyn Db) -> Settings {
        let settings = self.unit(db).settings(db);
        Settings { options: self.origin(db).options.unwrap_or(settings.options), ..settings }
    }

    /// The name that it had in its own module.
    pub fn original_name(self, db: &dyn Db) -> &str {
        let name = self.name(db);
        &name[..name.len().saturating_sub(self.origin(db).suffix)]
    }

    pub fn is_declaration(self, db: &dyn Db) -> bool {
        matches!(self.content(db), Content::Declaration { .. })
    }

    /// Whether it is the definition of a function.
    pub fn is_function(self, db: &dyn Db) -> bool {
        matches!(self.content(db), Content::Function)
    }

    /// Builds a function's IR.
    pub fn decode(self, db: &dyn Db) -> Result<Function> {
        // The fingerprint stands for the body as a dependency.
        self.fingerprint(db);
        let decoder = lock(self.decoder(db)).clone().ok_or_else(|| Error::new("it has no body"))?;
        decoder.decode(self.settings(db).target)
    }

    /// The name of the symbol that this function's body calls `symbol`.
    pub fn name_of<'a>(self, db: &'a dyn Db, symbol: &'a SymbolRef) -> Option<&'a Name> {
        symbol.name(|owner| Some(owner.map_or(Some(self), |owner| self.unit(db).find(db, owner))?.privates(db)))
    }

    /// The symbol that this function's body calls `symbol`, if the module lists it.
    pub fn resolve(self, db: &dyn Db, symbol: &SymbolRef) -> Option<Global> {
        self.unit(db).find(db, self.name_of(db, symbol)?)
    }
}
