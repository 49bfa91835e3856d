//! The salsa inputs. Each field is a dependency of its own.

use std::sync::{Arc, Mutex};

use weir_ir::debug_info::{DebugInfo, FunctionSource};
use weir_ir::{Data, Decoder, Error, Function, Name, Options, Result, SymbolInfo, SymbolRef, Target};

use crate::{Db, lock};

/// The module that a database compiles, and how.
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

/// Which symbols get a section of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sectioning {
    pub functions: bool,
    pub data: bool,
}

/// What a module holds besides its symbols.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub source_name: String,
    pub constructors: Vec<(u32, Name)>,
    pub destructors: Vec<(u32, Name)>,
    pub assembly: String,
    pub command_line: String,
}

/// A symbol of the module. Once removed, its input is emptied and waits to serve another name.
#[salsa::input(debug)]
pub struct Global {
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
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Declaration { is_function: bool },
    Function,
    Data(Arc<Data>),
    Alias { target: Name, offset: i64 },
}

impl Global {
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
        decoder.decode(db.unit().settings(db).target)
    }

    /// The name of the symbol that this function's body calls `symbol`.
    pub fn name_of<'a>(self, db: &'a dyn Db, symbol: &'a SymbolRef) -> Option<&'a Name> {
        match symbol {
            SymbolRef::Named(name) => Some(name),
            SymbolRef::Private { owner: None, index } => self.privates(db).get(*index as usize),
            SymbolRef::Private { owner: Some(owner), index } => db.find(owner)?.privates(db).get(*index as usize),
        }
    }

    /// The symbol that this function's body calls `symbol`, if the module lists it.
    pub fn resolve(self, db: &dyn Db, symbol: &SymbolRef) -> Option<Global> {
        db.find(self.name_of(db, symbol)?)
    }
}
