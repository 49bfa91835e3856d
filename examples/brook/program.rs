//! Turns a program and the runtime into a module.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::{Context, Result, anyhow, ensure};
use weir_driver::ir::{debug_info::FileId, *};

use crate::{
    debug::Debugging,
    parse::parse,
    statements, syntax,
    types::{Ty, Types},
};

const RUNTIME: &str = include_str!("runtime.brook");

/// The file that a function is in. Each has its own functions and globals.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Program,
    Runtime,
}

#[derive(Clone)]
pub struct Item {
    pub symbol: String,
    pub ty: Ty,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Global,
    Function,
    /// A function with C's convention.
    Extern {
        is_variadic: bool,
    },
}

pub struct Program {
    pub target: &'static Target,
    pub types: Types,
    pub items: BTreeMap<(Origin, String), Item>,
    pub debugging: Debugging,
    symbols: BTreeMap<Name, Symbol>,
}

pub fn compile(path: &Path, text: &str, target: &'static Target) -> Result<Module> {
    let debugging = Debugging::new(path, target);
    let mut program =
        Program { target, types: Types::default(), items: BTreeMap::new(), debugging, symbols: BTreeMap::new() };
    let in_file = |origin, error| match origin {
        Origin::Program => anyhow!("{}:{error:#}", path.display()),
        Origin::Runtime => anyhow!("runtime.brook:{error:#}"),
    };
    let mut files = Vec::new();
    for (origin, text) in [(Origin::Runtime, RUNTIME), (Origin::Program, text)] {
        let file = parse(text).map_err(|error| in_file(origin, error))?;
        program.declare(origin, &file).with_context(|| path.display().to_string())?;
        files.push((origin, file));
    }
    let main = program.item(Origin::Program, "main").map(|main| main.ty.clone());
    ensure!(
        main == Some(Ty::Function(Vec::new(), Ty::default().into())),
        "{}: there is no `fn main()`",
        path.display()
    );
    for (origin, file) in &files {
        for function in file.functions.iter().filter(|function| function.body.is_some()) {
            let symbol = program.items[&(*origin, function.name.clone())].symbol.clone();
            statements::define(&mut program, *origin, &symbol, function, None)
                .map_err(|error| in_file(*origin, error))?;
        }
    }
    Ok(Module {
        source_name: path.display().to_string(),
        symbols: program.symbols.into_values().collect(),
        debug_info: Some(program.debugging.info.into()),
        ..Module::default()
    })
}

impl Origin {
    pub fn file(self) -> FileId {
        FileId::from_u32(self as u32)
    }
}

impl Program {
    pub fn word_size(&self) -> u8 {
        (self.target.pointer.bits() / 8) as u8
    }

    pub fn item(&self, origin: Origin, name: &str) -> Option<&Item> {
        self.items.get(&(origin, name.into()))
    }

    fn declare(&mut self, origin: Origin, file: &syntax::File) -> Result<()> {
        for (name, members) in file.structs.iter().chain(&file.interfaces) {
            let Types { structs, interfaces } = &mut self.types;
            ensure!(!structs.contains_key(name) && !interfaces.contains_key(name), "the type `{name}` exists already");
            if file.structs.iter().any(|it| it.0 == *name) { structs } else { interfaces }
                .insert(name.clone(), members.clone());
        }
        for global in &file.globals {
            let (symbol, ty) =
                (self.add_item(origin, &global.name, global.is_extern, global.ty.clone(), Kind::Global)?, &global.ty);
            let mut scratch = Function::new(self.target, Signature::default());
            let ty = self.types.lower(&mut scratch, ty)?;
            ensure!(scratch.ref_offsets(ty).is_empty(), "the global `{}` cannot point to the heap", global.name);
            let data = Data { size: scratch.size_of(ty).into(), ..Data::default() };
            self.add_symbol(&symbol, Definition::Data(Some(data.into())), global.is_extern);
        }
        for function @ syntax::Function { name, modifier, is_variadic, .. } in &file.functions {
            let is_extern = modifier == "extern";
            ensure!(
                is_extern || function.body.is_some() && !is_variadic,
                "`{name}` needs a body and all its parameters"
            );
            let kind = if is_extern { Kind::Extern { is_variadic: *is_variadic } } else { Kind::Function };
            self.add_item(origin, name, is_extern, function.ty(), kind)?;
            if modifier == "pub" {
                self.items.insert((Origin::Program, name.clone()), self.items[&(origin, name.clone())].clone());
            }
        }
        Ok(())
    }

    /// Returns the item's symbol.
    fn add_item(&mut self, origin: Origin, name: &str, is_extern: bool, ty: Ty, kind: Kind) -> Result<String> {
        ensure!(!is_extern || origin == Origin::Runtime, "only the runtime can use `extern`");
        let prefix = if is_extern { "" } else { ["brook.", "runtime."][origin as usize] };
        let item = Item { symbol: format!("{prefix}{name}"), ty, kind };
        ensure!(self.items.insert((origin, name.into()), item.clone()).is_none(), "`{name}` exists already");
        Ok(item.symbol)
    }

    pub fn add_symbol(&mut self, name: &str, definition: Definition, is_exported: bool) {
        let linkage = if is_exported { Linkage::External } else { Linkage::Internal };
        let info = SymbolInfo { linkage, dso_local: true, align: Align::of(8), ..SymbolInfo::default() };
        self.symbols.insert(name.into(), Symbol { name: name.into(), info, definition });
    }

    fn add_constant(&mut self, name: String, data: Data) -> String {
        self.add_symbol(&name, Definition::Data(Some(Arc::new(Data { read_only: true, ..data }))), false);
        name
    }

    /// The symbol of a string's bytes. A zero follows them, for C.
    pub fn string(&mut self, text: &str) -> String {
        let name = format!("string.{}", text.as_bytes().escape_ascii());
        self.add_constant(name, Data { size: text.len() as u64 + 1, bytes: text.into(), ..Data::default() })
    }

    /// The symbol of the table through which a pointer to the struct `name` serves as `interface`.
    pub fn method_table(&mut self, name: &str, interface: &Ty) -> Result<String> {
        let (mut data, receiver) = (Data::default(), Ty::Pointer(Ty::Named(name.into()).into()));
        for (method, wanted) in self.types.methods(interface).unwrap_or_default() {
            let Ty::Function(params, result) = wanted else { continue };
            let wanted = Ty::Function([&receiver].into_iter().chain(params).cloned().collect(), result.clone());
            let found = self.item(Origin::Program, &format!("{name}.{method}")).filter(|item| item.ty == wanted);
            let found = found.with_context(|| format!("`{name}` has no method `{method}` of the type `{wanted}`"))?;
            let target = Place { symbol: found.symbol.as_str().into(), label: None };
            data.pointers.push(DataPointer {
                offset: data.size,
                size: self.word_size(),
                target,
                base: None,
                addend: 0,
            });
            data.size += u64::from(self.word_size());
        }
        Ok(self.add_constant(format!("table.{name}.{interface}"), data))
    }
}

impl syntax::Function {
    pub fn param_types(&self) -> Vec<Ty> {
        self.params.iter().map(|param| param.1.clone()).collect()
    }

    pub fn ty(&self) -> Ty {
        Ty::Function(self.param_types(), self.result.clone().into())
    }
}
