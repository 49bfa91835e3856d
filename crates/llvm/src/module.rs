//! Turns a file into a module: symbols with their data, and function bodies that are scanned but not built.

use std::collections::hash_map::Entry;
use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use weir_ir::{Body, Decoder, Definition, Error, Function, Linkage, Module, Name, Place, Symbol, Target};

use crate::attributes::{FunctionAttributes, Reports};
use crate::constants::Form;
use crate::coroutines::{self, Part};
use crate::data::{self, Sum};
use crate::digest::{digest, digest_with};
use crate::error::{Result, corrupt, unsupported};
use crate::file::File;
use crate::globals::{Global, GlobalKind};
use crate::listing::DebugEvents;
use crate::parse::Findings;
use crate::{Instrumentation, debug, features, flags, instrument, parse, placement, translate};

pub fn build(mut file: File, asked: &Instrumentation) -> weir_ir::Result<Module> {
    let flags = flags::read(&file)?;
    (file.flags, file.instrumentation) = (flags, asked.clone().completed(&file));
    // As attributes, they are part of each function's fingerprint.
    let mut completed = FxHashMap::default();
    for list in &mut file.attributes {
        let FunctionAttributes { code, cpu, .. } = &mut list.function;
        let complete = |(cpu, listed): &(String, Arc<str>)| features::complete(&file.triple, cpu, listed);
        let key = (std::mem::take(cpu), code.features.clone());
        code.features = completed.entry(key).or_insert_with_key(complete).clone()?;
        code.no_plt = flags.no_plt;
        code.mark_branch_targets |= flags.tracks_branches;
        list.function.shadows_stack |= flags.shadows_stack;
    }
    for Global { info, kind, .. } in &mut file.globals {
        info.interposable = flags.interposes && info.linkage == Linkage::External && !info.dso_local;
        if let GlobalKind::Function { attributes, .. } = *kind {
            let reports = file.attributes.get(attributes as usize).map(|list| list.reports.clone()).unwrap_or_default();
            Reports { call_error: info.call_error, call_warning: info.call_warning, frame_limit: info.frame_limit } =
                reports;
        }
    }
    let file = Arc::new(file);
    let mut module = Module {
        source_name: file.source_name.clone(),
        triple: file.triple.clone(),
        assembly: file.assembly.clone(),
        command_line: flags::command_line(&file)?,
        relocation: flags.relocation,
        ..Module::default()
    };
    let mut kept = FxHashMap::default();
    for global in file.globals.iter().filter(|global| global.reserved) {
        read_reserved(&file, global, &mut module, &mut kept).map_err(|fault| within(fault, global))?;
    }

    let symbols = file.globals.par_iter().enumerate().filter(|(_, global)| !global.reserved);
    let symbols = symbols.map_init(Vec::new, |buffer, (id, global)| {
        let mut findings = Findings::default();
        let definition = define(&file, id, buffer, &mut findings).map_err(|fault| within(fault, global))?;
        let keeper = kept.get(&global.name);
        let mut info = weir_ir::SymbolInfo {
            used: keeper.is_some(),
            retain: keeper == Some(&KeptBy::Linker),
            ..global.info.clone()
        };
        placement::apply(&file, flags, global, &definition, &mut info)?;
        Ok((Symbol { name: global.name.clone(), info, definition }, findings))
    });
    // Gathered first, so that the error reported is the first in the file and not the first found.
    let symbols: Vec<weir_ir::Result<_>> = symbols.collect();
    let (mut symbols, findings): (Vec<_>, Vec<Findings>) = symbols.into_iter().collect::<weir_ir::Result<_>>()?;
    let (mut sources, needs): (Vec<_>, Vec<_>) = findings.into_iter().map(|it| (it.source, it.needs)).unzip();
    for (symbol, source) in coroutine_parts(&file)? {
        symbols.push(symbol);
        sources.push(source);
    }
    if let Some(shared) = &file.debug {
        let functions = symbols.iter_mut().zip(sources).filter_map(|(symbol, source)| Some((symbol, source?)));
        module.debug_info = Some(debug::finish(&file, shared, functions.collect())?.into());
    }
    symbols.extend(flags.property_note());
    if file.globals.iter().any(|global| &*global.name == "llvm.coro.noop") {
        symbols.extend(coroutines::idle_symbols((file.layout.pointer_bits / 8) as u8));
    }
    module.symbols = symbols;
    instrument::finish(&file, &mut module, needs)?;
    module.symbols = merge_namesakes(module.symbols)?;
    Ok(module)
}

/// The functions that resume and destroy each coroutine, with their sources.
fn coroutine_parts(file: &Arc<File>) -> weir_ir::Result<Vec<(Symbol, Option<Box<debug::Imported>>)>> {
    let is_coroutine = |global: &Global| match global.kind {
        GlobalKind::Function { body: Some(_), attributes, .. } => {
            file.attributes(attributes).is_ok_and(|it| it.function.is_coroutine)
        }
        _ => false,
    };
    let mut parts = Vec::new();
    for (id, global) in file.globals.iter().enumerate().filter(|(_, global)| is_coroutine(global)) {
        for part in Part::IN_FRAME {
            let (name, mut findings) = (part.symbol(&global.name), Findings::default());
            let body = scan(file, id, part, &mut Vec::new(), &mut findings).map_err(|fault| within(fault, global))?;
            let mut source = findings.source;
            source.iter_mut().for_each(|source| source.rename(&name));
            let info = coroutines::local_info(global.info.section.clone());
            parts.push((Symbol { name, info, definition: Definition::Function(Some(body)) }, source));
        }
    }
    Ok(parts)
}

fn within(fault: crate::error::Fault, global: &Global) -> Error {
    Error::from(fault).within(format_args!("in `{}`", global.name))
}

fn define(file: &Arc<File>, id: usize, buffer: &mut Vec<u8>, findings: &mut Findings) -> Result<Definition> {
    let global = &file.globals[id];
    Ok(match global.kind {
        GlobalKind::Function { body: None, .. } => Definition::Function(None),
        GlobalKind::Function { .. } => Definition::Function(Some(scan(file, id, Part::Start, buffer, findings)?)),
        GlobalKind::Variable { initializer: None, .. } => Definition::Data(None),
        GlobalKind::Variable { initializer: Some(initializer), read_only } => {
            Definition::Data(Some(data::initializer(file, initializer, file.types.get(global.ty)?, read_only)?.into()))
        }
        GlobalKind::Alias { target } => {
            let (target, offset) = address(file, target)?;
            Definition::Alias { target, offset }
        }
    })
}

fn scan(file: &Arc<File>, id: usize, part: Part, buffer: &mut Vec<u8>, findings: &mut Findings) -> Result<Body> {
    let decoder = |events| Arc::new(BodyDecoder { file: file.clone(), id, part, events });
    match parse::scan(file, id, part) {
        Ok((listing, privates, found)) => {
            *findings = found;
            let (fingerprint, references) = (digest_with(buffer, &listing), listing.references().collect());
            let decoder = decoder(listing.debug.into_owned());
            Ok(Body { fingerprint, references, privates: privates.into(), decoder, source: None })
        }
        Err(fault) if fault.is_corruption() => Err(fault),
        // Decoding meets the same fault, if the function is ever needed.
        Err(fault) => {
            let decoder = decoder(DebugEvents::default());
            Ok(Body { fingerprint: digest(&fault), references: [].into(), privates: [].into(), decoder, source: None })
        }
    }
}

struct BodyDecoder {
    file: Arc<File>,
    id: usize,
    part: Part,
    events: DebugEvents,
}

impl Decoder for BodyDecoder {
    fn decode(&self, target: &'static Target) -> weir_ir::Result<Function> {
        let _span = tracing::debug_span!("decode").entered();
        Ok(translate::function(&parse::function(&self.file, self.id, self.part, &self.events)?, target)?)
    }
}

impl fmt::Debug for BodyDecoder {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the bitcode of {}", self.file.globals[self.id].name)
    }
}

/// Who must keep a symbol that nothing refers to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum KeptBy {
    Compiler,
    /// And the compiler too.
    Linker,
}

/// Reads the lists by which a front end names constructors, destructors and symbols that must be kept.
fn read_reserved(file: &File, global: &Global, module: &mut Module, kept: &mut FxHashMap<Name, KeptBy>) -> Result<()> {
    let GlobalKind::Variable { initializer: Some(list), .. } = global.kind else { return Ok(()) };
    let members = |id| match &file.constants().get(id)?.form {
        Form::Aggregate(members) => Ok(&members[..]),
        Form::Zero => Ok(&[][..]),
        _ => Err(corrupt("a list was expected")),
    };
    let functions = match &*global.name {
        "llvm.global_ctors" => &mut module.constructors,
        "llvm.global_dtors" => &mut module.destructors,
        "llvm.used" | "llvm.compiler.used" => {
            let keeper = if &*global.name == "llvm.used" { KeptBy::Linker } else { KeptBy::Compiler };
            for &member in members(list)? {
                let known = kept.entry(address(file, member)?.0).or_insert(keeper);
                *known = keeper.max(*known);
            }
            return Ok(());
        }
        _ if global.info.section.as_deref() == Some("llvm.metadata") => return Ok(()),
        _ => return Err(unsupported("this reserved variable")),
    };
    for &entry in members(list)? {
        if let [priority, function, ..] = *members(entry)? {
            let priority = file.constants().integer(priority).ok_or_else(|| corrupt("a priority is no integer"))?;
            functions.push((priority as u32, address(file, function)?.0));
        }
    }
    Ok(())
}

fn address(file: &File, id: u64) -> Result<(Name, i64)> {
    match data::evaluate(file, id)? {
        Sum { plus: Some(Place { symbol, label: None }), minus: None, number } => Ok((symbol, number as i64)),
        _ => Err(data::unlinkable()),
    }
}

/// An assembler label can give a declaration the name of another symbol, which is then the same symbol.
fn merge_namesakes(symbols: Vec<Symbol>) -> weir_ir::Result<Vec<Symbol>> {
    let is_declaration =
        |symbol: &Symbol| matches!(symbol.definition, Definition::Function(None) | Definition::Data(None));
    let mut merged: Vec<Symbol> = Vec::with_capacity(symbols.len());
    let mut places = FxHashMap::with_capacity_and_hasher(symbols.len(), Default::default());
    for symbol in symbols {
        match places.entry(symbol.name.clone()) {
            Entry::Vacant(place) => {
                place.insert(merged.len());
                merged.push(symbol);
            }
            Entry::Occupied(_) if is_declaration(&symbol) => {}
            Entry::Occupied(place) if is_declaration(&merged[*place.get()]) => merged[*place.get()] = symbol,
            Entry::Occupied(_) => return Err(Error::new(format!("`{}` is defined twice", symbol.name))),
        }
    }
    Ok(merged)
}
