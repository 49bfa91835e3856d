//! What an object is made from.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weir_ir::debug_info::{DebugInfo, FunctionSource};
use weir_ir::{Code, Data, Module, Name, RelocationModel, SymbolInfo, SymbolRef, Target, VarLocs};

pub struct Contents {
    pub target: &'static Target,
    pub relocation: RelocationModel,
    pub sectioning: Sectioning,
    pub header: Header,
    pub debug_info: Option<Arc<DebugInfo>>,
    /// All that the module lists, in its order.
    pub symbols: Vec<Global>,
    /// The place of each in `symbols`, also by the name that code knows it by if that is not its own.
    pub numbers: Arc<FxHashMap<Name, usize>>,
}

pub struct Global {
    /// Its place in the module.
    pub number: usize,
    pub name: Name,
    pub info: SymbolInfo,
    pub content: Content,
    /// The names of the private symbols that a function's body knows by their slots.
    pub privates: Arc<[Name]>,
    pub source: Option<Arc<FunctionSource>>,
    /// Whether the object defines it.
    pub is_emitted: bool,
    /// Each emitted function has it.
    pub compiled: Option<Arc<Compiled>>,
}

/// Which symbols get a section of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sectioning {
    pub functions: bool,
    pub data: bool,
}

/// How debug information is written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DebugForm {
    /// The file in which a debugger is to look for most of it. That part gets sections whose names end with `.dwo`.
    pub split_file: Option<String>,
    /// Add the lists of names from which a linker makes an index for gdb.
    pub lists_names: bool,
}

/// What a module holds besides its symbols.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub source_name: String,
    pub constructors: Vec<(u32, Name)>,
    pub destructors: Vec<(u32, Name)>,
    pub assembly: String,
    pub command_line: String,
    /// Symbols that the object leaves undefined though nothing in it refers to them.
    pub references: Vec<Name>,
}

/// A section of this name is in the linker's output, and is not loaded with the program.
pub const MARK_SECTION: &str = ".weir.members";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Declaration { is_function: bool },
    Function,
    Data(Arc<Data>),
    Alias { target: Name, offset: i64 },
}

/// What an object needs of a function.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiled {
    pub code: Code,
    pub var_locs: Arc<VarLocs>,
    pub references: Vec<Reference>,
}

/// A symbol that an optimized function names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    pub symbol: SymbolRef,
    pub is_called: bool,
}

impl Contents {
    pub fn holds_assembly(&self) -> bool {
        let mut functions = self.symbols.iter().filter_map(|symbol| symbol.compiled.as_ref());
        !self.header.assembly.is_empty() || functions.any(|compiled| !compiled.code.fragments.is_empty())
    }

    pub(crate) fn emitted(&self) -> impl Iterator<Item = &Global> {
        self.symbols.iter().filter(|symbol| symbol.is_emitted)
    }

    pub fn find(&self, name: &str) -> Option<&Global> {
        self.numbers.get(name).map(|&number| &self.symbols[number])
    }

    /// The name of what the body of `function` calls `symbol`.
    pub fn name_in<'a>(&'a self, function: &'a Global, symbol: &'a SymbolRef) -> Option<&'a Name> {
        let name = symbol.name(|owner| Some(&owner.map_or(Some(function), |owner| self.find(owner))?.privates))?;
        Some(if self.numbers.len() > self.symbols.len() { self.find(name).map_or(name, |it| &it.name) } else { name })
    }
}

impl Header {
    pub fn of(module: &Module) -> Self {
        let Module { source_name, constructors, destructors, assembly, command_line, .. } = module;
        Self {
            source_name: source_name.clone(),
            constructors: constructors.clone(),
            destructors: destructors.clone(),
            assembly: assembly.clone(),
            command_line: command_line.clone(),
            references: Vec::new(),
        }
    }

    /// The name of the source file, without its folder.
    pub fn file_name(&self) -> &str {
        self.source_name.rsplit_once('/').map_or(&self.source_name, |(_, name)| name)
    }
}

impl Global {
    pub(crate) fn is_function(&self) -> bool {
        matches!(self.content, Content::Function)
    }

    pub(crate) fn is_declaration(&self) -> bool {
        matches!(self.content, Content::Declaration { .. })
    }

    pub(crate) fn compiled(&self) -> &Compiled {
        self.compiled.as_ref().expect("each emitted function is compiled")
    }
}
