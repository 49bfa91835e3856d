//! A module: what a reader produces and one object file is made from.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::debug_info::{DebugInfo, FunctionSource};
use crate::{Align, Function, OwnData, Result, Target};

/// A symbol's name in the object file.
pub type Name = Arc<str>;

/// How a function's body names a symbol. No form shifts when something else in the module is edited.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum SymbolRef {
    Named(Name),
    /// Entry `index` of the [`Body::privates`] of `owner`, or of the function itself if there is no owner. Two such
    /// references with different owners may be one symbol.
    Private {
        owner: Option<Name>,
        index: u32,
    },
    Own(Arc<OwnData>),
}

impl SymbolRef {
    /// `privates` gives the private symbols of the function of that name, or without one those of the function whose
    /// body holds this.
    pub fn name<'a>(&'a self, privates: impl FnOnce(Option<&str>) -> Option<&'a Arc<[Name]>>) -> Option<&'a Name> {
        match self {
            Self::Named(name) => Some(name),
            Self::Private { owner, index } => privates(owner.as_deref())?.get(*index as usize),
            Self::Own(_) => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub source_name: String,
    /// Empty for the default target.
    pub triple: String,
    pub relocation: RelocationModel,
    /// In the order of the input. Names are unique.
    pub symbols: Vec<Symbol>,
    /// Functions to run at start, each with its priority.
    pub constructors: Vec<(u32, Name)>,
    pub destructors: Vec<(u32, Name)>,
    /// Assembly outside functions.
    pub assembly: String,
    /// The compiler's command, if the object is to record it.
    pub command_line: String,
    pub debug_info: Option<Arc<DebugInfo>>,
    /// The contents of the `.gcno` file, if one was asked for.
    pub coverage_notes: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RelocationModel {
    /// For an executable at a fixed address.
    Static,
    Pie,
    /// For any link, shared libraries too.
    #[default]
    Pic,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: Name,
    pub info: SymbolInfo,
    pub definition: Definition,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SymbolInfo {
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// Resolves inside the executable or library that this module is linked into.
    pub dso_local: bool,
    /// Its address does not matter, so that equal constants may merge.
    pub unnamed_addr: bool,
    /// Emitted even if nothing refers to it.
    pub used: bool,
    /// Kept by a linker that drops what nothing refers to.
    pub retain: bool,
    /// The loader may put a definition that behaves differently in its place.
    pub interposable: bool,
    /// An alias whose target is a function that chooses the real one when the program is loaded.
    pub indirect: bool,
    /// It may be further from code than an instruction can reach.
    pub far: bool,
    /// Its `section` holds only zeros, and takes no room in the file.
    pub zero_filled: bool,
    /// The most general model that accesses may need.
    pub tls: Option<TlsModel>,
    pub align: Align,
    /// How many zeros follow the object without being part of it.
    pub padding: u32,
    pub section: Option<Name>,
    pub comdat: Option<Name>,
    /// A call that optimization leaves is an error with this message.
    pub call_error: Option<Name>,
    pub call_warning: Option<Name>,
    /// A frame of more bytes gets a warning.
    pub frame_limit: Option<u32>,
}

impl Data {
    pub fn is_zero(&self) -> bool {
        self.pointers.is_empty() && self.bytes.iter().all(|&byte| byte == 0)
    }
}

impl SymbolInfo {
    pub fn make_local(&mut self) {
        (self.linkage, self.visibility) = (Linkage::Internal, Visibility::Default);
        (self.dso_local, self.interposable) = (true, false);
    }

    /// Whether the linker or the loader may choose a definition that behaves differently.
    pub fn is_replaceable(&self) -> bool {
        self.interposable || matches!(self.linkage, Linkage::Weak | Linkage::LinkOnce | Linkage::Common)
    }

    /// Whether the program uses this very definition. Another copy of an inline function means the same, but may have
    /// been compiled to have effects that this one has lost.
    pub fn is_exact(&self) -> bool {
        !self.interposable && matches!(self.linkage, Linkage::External | Linkage::Internal | Linkage::Private)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Linkage {
    #[default]
    External,
    Internal,
    /// Internal, and without a name in the object file.
    Private,
    /// Another definition may replace it. A weak declaration may be null.
    Weak,
    /// Another definition may replace it, but only an equivalent one.
    WeakOdr,
    /// Weak, and dropped if nothing refers to it.
    LinkOnce,
    LinkOnceOdr,
    Common,
    /// Defined elsewhere; this definition serves only for inlining and folding.
    AvailableExternally,
}

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }

    /// Whether the definition is dropped when nothing refers to it.
    pub fn is_discardable(self) -> bool {
        self.is_local() || matches!(self, Self::LinkOnce | Self::LinkOnceOdr | Self::AvailableExternally)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TlsModel {
    GeneralDynamic,
    LocalDynamic,
    InitialExec,
    LocalExec,
}

#[derive(Clone, Debug)]
pub enum Definition {
    /// `None` declares a function.
    Function(Option<Body>),
    /// `None` declares an object.
    Data(Option<Arc<Data>>),
    Alias {
        target: Name,
        offset: i64,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Data {
    pub size: u64,
    /// The first bytes of the object; the rest are zero.
    pub bytes: Vec<u8>,
    /// Sorted by offset.
    pub pointers: Vec<DataPointer>,
    pub read_only: bool,
    /// The width of a character, if this is a string whose only terminator is at its end.
    pub string_unit: Option<u8>,
}

/// `size` bytes at `offset` that hold `target + addend`, less `base` if there is one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DataPointer {
    pub offset: u64,
    pub size: u8,
    pub target: Place,
    pub base: Option<Place>,
    pub addend: i64,
}

/// A symbol's address, or that of a `LabelAddr` label in the function of that name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub symbol: Name,
    pub label: Option<u32>,
}

/// A function's definition: what a build must know of every function, and a way to get the rest.
#[derive(Clone, Debug)]
pub struct Body {
    /// Bodies with equal fingerprints decode to equal functions.
    pub fingerprint: u128,
    /// Each symbol that the body names, in order of first use, with how often it does.
    pub references: Arc<[(SymbolRef, u32)]>,
    /// The symbols that [`SymbolRef::Private`] stands for.
    pub privates: Arc<[Name]>,
    pub decoder: Arc<dyn Decoder>,
    /// No part of the fingerprint. It refers to [`Module::debug_info`].
    pub source: Option<Arc<FunctionSource>>,
}

/// Builds a function's IR on demand.
pub trait Decoder: Send + Sync + std::fmt::Debug {
    /// The result has only reachable blocks, and its memory is threaded.
    fn decode(&self, target: &'static Target) -> Result<Function>;
}

impl Decoder for Function {
    fn decode(&self, _: &'static Target) -> Result<Function> {
        Ok(self.compacted())
    }
}

/// The [`Body::privates`] of each function of a module.
pub struct Privates<'a>(rustc_hash::FxHashMap<&'a Name, &'a [Name]>);

impl Module {
    /// The functions that are defined here.
    pub fn bodies(&self) -> impl Iterator<Item = (&Name, &Body)> {
        self.symbols.iter().filter_map(|symbol| match &symbol.definition {
            Definition::Function(Some(body)) => Some((&symbol.name, body)),
            _ => None,
        })
    }

    /// Makes local the definitions that no other module needs, so that they may be dropped.
    pub fn keep_exports(&mut self, is_needed: impl Fn(&str) -> bool) {
        for Symbol { name, info, definition } in &mut self.symbols {
            let is_defined = !matches!(definition, Definition::Function(None) | Definition::Data(None));
            if is_defined && info.linkage == Linkage::External && !is_needed(name) {
                info.make_local();
            }
        }
    }

    pub fn privates(&self) -> Privates<'_> {
        Privates(self.bodies().map(|(name, body)| (name, &*body.privates)).collect())
    }
}

impl Privates<'_> {
    /// Makes `f`, which is the function `name`, call each private symbol by its name.
    pub fn name_all(&self, f: &mut Function, name: &Name) {
        for used in f.symbols.values_mut().chain(f.source.inlined.iter_mut().map(|call| &mut call.callee)) {
            if let SymbolRef::Private { owner, index } = used
                && let Some(names) = self.0.get(owner.as_ref().unwrap_or(name))
                && let Some(name) = names.get(*index as usize)
            {
                *used = SymbolRef::Named(name.clone());
            }
        }
    }
}
