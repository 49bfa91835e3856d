//! All that a link must know of a module: everything but the bodies of its functions and its debug information.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weir_db::Header;
use weir_ir::{Data, Definition, Module, Name, Place, SymbolInfo, SymbolRef};

/// The place of a symbol in its outline.
pub type Index = u32;

#[derive(Serialize, Deserialize)]
pub struct Outline {
    pub triple: String,
    pub header: Header,
    pub has_debug_info: bool,
    /// Those of the module in its order, and then a declaration of each that it names and does not list.
    pub symbols: Vec<Sketch>,
    /// The constructors and then the destructors of the header.
    pub initializers: Vec<Index>,
}

#[derive(Serialize, Deserialize)]
pub struct Sketch {
    pub name: Name,
    pub info: SymbolInfo,
    pub kind: Kind,
    /// The symbols that it names: a function's references, the [`places`] of data, or the target of an alias.
    pub links: Vec<Index>,
}

#[derive(Serialize, Deserialize)]
pub enum Kind {
    Declaration { is_function: bool },
    Function { fingerprint: u128, uses: Vec<Use>, privates: Vec<Index> },
    Data(Arc<Data>),
    Alias { offset: i64 },
}

/// How a body refers to one of its links.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Use {
    /// There is none if it does so by name.
    pub slot: Option<u32>,
    pub count: u32,
}

impl Outline {
    pub fn of(module: &Module) -> Self {
        let mut indexes: FxHashMap<Name, Index> = module.symbols.iter().map(|it| it.name.clone()).zip(0..).collect();
        let mut unlisted = Vec::new();
        let mut index = |name: &Name| {
            let next = indexes.len() as Index;
            *indexes.entry(name.clone()).or_insert_with(|| {
                let (name, kind) = (name.clone(), Kind::Declaration { is_function: true });
                unlisted.push(Sketch { name, info: SymbolInfo::default(), kind, links: Vec::new() });
                next
            })
        };
        let sketch = |symbol: &weir_ir::Symbol| {
            let (kind, links) = sketch(&symbol.definition, &mut index);
            Sketch { name: symbol.name.clone(), info: symbol.info.clone(), kind, links }
        };
        let mut symbols: Vec<Sketch> = module.symbols.iter().map(sketch).collect();
        let initializers = module.constructors.iter().chain(&module.destructors).map(|(_, name)| index(name)).collect();
        symbols.append(&mut unlisted);
        let (triple, has_debug_info) = (module.triple.clone(), module.debug_info.is_some());
        Self { triple, header: Header::of(module), has_debug_info, symbols, initializers }
    }

    /// Whether its functions may depend on being in one object with its assembly, or with a local symbol that only
    /// assembly names. C++'s library has a `.globl` in each file, only to make the linker take something.
    pub fn is_sealed(&self) -> bool {
        let is_harmless =
            |line: &str| line.trim().is_empty() || line.trim().starts_with(".globl") && !line.contains(';');
        let is_for_assembly = |it: &Sketch| it.info.used && it.info.linkage.is_local() && it.info.section.is_none();
        !self.header.assembly.lines().all(is_harmless) || self.symbols.iter().any(is_for_assembly)
    }
}

fn sketch(definition: &Definition, index: &mut impl FnMut(&Name) -> Index) -> (Kind, Vec<Index>) {
    match definition {
        Definition::Function(None) => (Kind::Declaration { is_function: true }, Vec::new()),
        Definition::Data(None) => (Kind::Declaration { is_function: false }, Vec::new()),
        Definition::Data(Some(data)) => (Kind::Data(data.clone()), places(data).map(|it| index(&it.symbol)).collect()),
        Definition::Alias { target, offset } => (Kind::Alias { offset: *offset }, vec![index(target)]),
        Definition::Function(Some(body)) => {
            let privates: Vec<Index> = body.privates.iter().map(&mut *index).collect();
            let link = |&(ref symbol, count): &(SymbolRef, u32)| match *symbol {
                SymbolRef::Named(ref name) => (Use { slot: None, count }, index(name)),
                SymbolRef::Private { index, .. } => (Use { slot: Some(index), count }, privates[index as usize]),
                SymbolRef::Own(_) => unreachable!("a body lists no data of its own"),
            };
            let (uses, links) = body.references.iter().map(link).unzip();
            (Kind::Function { fingerprint: body.fingerprint, uses, privates }, links)
        }
    }
}

pub fn places(data: &Data) -> impl Iterator<Item = &Place> {
    data.pointers.iter().flat_map(|pointer| std::iter::once(&pointer.target).chain(&pointer.base))
}

/// `data` with other names in its [`places`], each made from the one that it had.
pub fn with_places(data: &Arc<Data>, mut rename: impl FnMut(&Name) -> Name) -> Arc<Data> {
    let names: Vec<Name> = places(data).map(|place| rename(&place.symbol)).collect();
    if places(data).map(|place| &place.symbol).eq(&names) {
        return data.clone();
    }
    let mut data = Data::clone(data);
    let places =
        data.pointers.iter_mut().flat_map(|pointer| std::iter::once(&mut pointer.target).chain(&mut pointer.base));
    places.zip(names).for_each(|(place, name)| place.symbol = name);
    data.into()
}
