//! Prints a module.

use std::fmt::{self, Display, Formatter, from_fn};

use super::{
    print::{self, offset, quoted, symbol_name},
    print_debug,
    syntax::{Keyword, VERSION, symbol_switches},
};
use crate::{
    Align, Body, Data, Definition, Function, Linkage, Module, Name, Place, RelocationModel, Result, SymbolInfo,
    Visibility,
};

/// The text of `module`. `function` supplies each definition at the stage to show: `|_, body|
/// body.decoder.decode(target)` gives the input. Private symbols are printed by name.
pub fn print_module(module: &Module, mut function: impl FnMut(&Name, &Body) -> Result<Function>) -> Result<String> {
    let privates = module.privates();
    let mut text = from_fn(|out| header(out, module)).to_string();
    for symbol in &module.symbols {
        let (name, info) = (symbol_name(&symbol.name), from_fn(|out| info(out, &symbol.info)));
        text += &match &symbol.definition {
            Definition::Function(None) => format!("\nfunc {name}{info}\n"),
            Definition::Data(None) => format!("\ndata {name}{info}\n"),
            Definition::Data(Some(it)) => format!("\ndata {name}{info}{}", from_fn(|out| data(out, it))),
            Definition::Alias { target, offset: bytes } => {
                format!("\nalias {name}{info} = {}{}\n", symbol_name(target), offset(*bytes))
            }
            Definition::Function(Some(body)) => {
                let mut f = function(&symbol.name, body)?;
                privates.name_all(&mut f, &symbol.name);
                format!("\n{}", from_fn(|out| print::function(out, &f, &name, &info)))
            }
        };
    }
    if let Some(info) = &module.debug_info {
        text += &from_fn(|out| print_debug::module(out, info)).to_string();
        for (name, source) in module.bodies().filter_map(|(name, body)| Some((name, body.source.as_ref()?))) {
            text += &from_fn(|out| print_debug::function(out, name, source, &info.unit)).to_string();
        }
    }
    Ok(text)
}

fn header(out: &mut Formatter, module: &Module) -> fmt::Result {
    writeln!(out, "version {VERSION}")?;
    for (word, text) in [("target", &module.triple), ("source", &module.source_name), ("command", &module.command_line)]
    {
        if !text.is_empty() {
            writeln!(out, "{word} {}", quoted(text.as_bytes()))?;
        }
    }
    if module.relocation != RelocationModel::default() {
        writeln!(out, "relocation {}", module.relocation.word())?;
    }
    module.assembly.split_terminator('\n').try_for_each(|line| writeln!(out, "asm {}", quoted(line.as_bytes())))?;
    for (word, list) in [("constructor", &module.constructors), ("destructor", &module.destructors)] {
        list.iter()
            .try_for_each(|(priority, name)| writeln!(out, "{word} {} priority={priority}", symbol_name(name)))?;
    }
    Ok(())
}

fn info(out: &mut Formatter, info: &SymbolInfo) -> fmt::Result {
    if info.linkage != Linkage::default() {
        write!(out, " {}", info.linkage.word())?;
    }
    if info.visibility != Visibility::default() {
        write!(out, " {}", info.visibility.word())?;
    }
    print::switches(out, symbol_switches(&mut info.clone()))?;
    if let Some(model) = info.tls {
        write!(out, " tls={}", model.word())?;
    }
    if info.align != Align::BYTE {
        write!(out, " align={}", info.align.bytes())?;
    }
    if info.padding != 0 {
        write!(out, " padding={}", info.padding)?;
    }
    info.frame_limit.iter().try_for_each(|limit| write!(out, " frame_limit={limit}"))?;
    let messages = [("call_error", &info.call_error), ("call_warning", &info.call_warning)];
    for (word, name) in [("section", &info.section), ("comdat", &info.comdat)].into_iter().chain(messages) {
        name.iter().try_for_each(|name| write!(out, " {word}={}", quoted(name.as_bytes())))?;
    }
    Ok(())
}

fn data(out: &mut Formatter, data: &Data) -> fmt::Result {
    if data.read_only {
        write!(out, " read_only")?;
    }
    if let Some(unit) = data.string_unit {
        write!(out, " string={unit}")?;
    }
    writeln!(out, " {{")?;
    let mut at = 0;
    for pointer in &data.pointers {
        bytes(out, data, at, pointer.offset)?;
        write!(out, "    i{} {}", u32::from(pointer.size) * 8, place(&pointer.target))?;
        write!(out, "{}", offset(pointer.addend))?;
        pointer.base.iter().try_for_each(|base| write!(out, " - {}", place(base)))?;
        writeln!(out)?;
        at = pointer.offset + u64::from(pointer.size);
    }
    bytes(out, data, at, data.size)?;
    writeln!(out, "}}")
}

fn bytes(out: &mut Formatter, data: &Data, start: u64, end: u64) -> fmt::Result {
    let stored = data.bytes.get(start as usize..data.bytes.len().min(end as usize)).unwrap_or_default();
    let stored = &stored[..stored.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    stored.chunks(64).try_for_each(|line| writeln!(out, "    {}", quoted(line)))?;
    match end.saturating_sub(start + stored.len() as u64) {
        0 => Ok(()),
        count => writeln!(out, "    zero {count}"),
    }
}

fn place(Place { symbol, label }: &Place) -> impl Display {
    from_fn(move |out| {
        symbol_name(symbol).fmt(out)?;
        label.iter().try_for_each(|label| write!(out, "[{label}]"))
    })
}
