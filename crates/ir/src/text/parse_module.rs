//! Reads a module: first an outline of all its items, then their contents, so that any item may name a later one.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    body::without_unreachable_blocks,
    parse_data, parse_debug, parse_function,
    parse_symbol::{Outline, symbol_word},
    parse_types::{Types, type_name},
    scanner::{Parsed, Scanner, fail},
    syntax::{Keyword, VERSION},
};
use crate::{
    Body, Data, Definition, Function, Linkage, Module, Name, Place, Result, Symbol, SymbolInfo, SymbolRef, Target, op,
};

pub(super) fn lone_function(s: &mut Scanner, target: &'static Target) -> Parsed<Function> {
    s.skip_empty_lines();
    if !s.eat_word("func") {
        return s.expected("`func`");
    }
    if s.sees("@") {
        s.symbol_name()?;
    }
    let outline = Outline { allows_privates: true, ..Outline::default() };
    let Some(f) = parse_function::function(s, target, &outline, &mut SymbolInfo::default())? else {
        return s.expected("the function's body");
    };
    if s.is_done() { Ok(without_unreachable_blocks(&f)) } else { s.expected("the end of the text") }
}

pub(super) fn module(
    s: &mut Scanner,
    file_name: &str,
    lookup: &dyn Fn(&str) -> Option<&'static Target>,
) -> Parsed<Module> {
    let mut module = Module { source_name: file_name.into(), ..Module::default() };
    let target = header(s, &mut module, lookup)?;
    let (outline, items) = outline(s, &mut module, target)?;
    let mut data_budget = parse_data::MAX_STORED_BYTES;
    let mut source_ids = FxHashMap::default();
    for Item { kind, name, text, .. } in &items {
        let (s, mut info) = (&mut { *text }, SymbolInfo::default());
        let definition = match *kind {
            "func" => {
                let f = parse_function::function(s, target, &outline, &mut info)?;
                source_ids.extend(f.as_ref().map(|f| (name.clone(), f.source.clone())));
                Definition::Function(f.as_ref().map(Body::from_verified))
            }
            "data" => Definition::Data(parse_data::data(s, target, &mut info, &mut data_budget)?.map(Arc::new)),
            _ => {
                while symbol_word(s, &mut info)? {}
                let ((), target, offset, ()) = (s.expect("=")?, s.symbol_name()?, s.offset()?, s.end_line()?);
                Definition::Alias { target, offset }
            }
        };
        module.symbols.push(Symbol { name: name.clone(), info, definition });
    }
    parse_debug::describe(&mut module, &outline.debug_lines, &source_ids)?;
    let mut checker = Checker::new(&module, target);
    for (symbol, item) in module.symbols.iter().zip(&items) {
        checker.check(symbol).or_else(|message| fail(item.at, message))?;
    }
    Ok(module)
}

fn header(
    s: &mut Scanner,
    module: &mut Module,
    lookup: &dyn Fn(&str) -> Option<&'static Target>,
) -> Parsed<&'static Target> {
    s.skip_empty_lines();
    let mut target_at = s.at;
    loop {
        if s.eat_word("version") {
            let (at, version) = (s.at, s.u32()?);
            if version != VERSION {
                return fail(at, format!("this Weir reads only version {VERSION} of the format"));
            }
        } else if s.eat_word("target") {
            (target_at, module.triple) = (s.at, s.string()?);
        } else if s.eat_word("source") {
            module.source_name = s.string()?;
        } else if s.eat_word("command") {
            module.command_line = s.string()?;
        } else if s.eat_word("relocation") {
            module.relocation = s.keyword()?;
        } else {
            let unknown = || fail(target_at, format!("the target `{}` is not supported", module.triple));
            return lookup(&module.triple).map_or_else(unknown, Ok);
        }
        s.end_line()?;
    }
}

struct Item<'a> {
    kind: &'a str,
    name: Name,
    at: usize,
    /// Just after the name.
    text: Scanner<'a>,
}

fn outline<'a>(
    s: &mut Scanner<'a>,
    module: &mut Module,
    target: &'static Target,
) -> Parsed<(Outline<'a>, Vec<Item<'a>>)> {
    let (mut outline, mut items, mut types) = (Outline::default(), Vec::new(), Vec::new());
    let mut names = rustc_hash::FxHashSet::default();
    while !s.is_done() {
        let Some(word) = s.try_name() else { return s.expected(ITEMS) };
        match word.text {
            "type" => {
                let name = type_name(s, target)?;
                if outline.types.insert(name.text, *s).is_some() {
                    return fail(name.at, "the type is defined twice");
                }
                types.push(*s);
            }
            "debug" => outline.debug_lines.push(*s),
            "asm" => {
                module.assembly.extend([&s.string()?, "\n"]);
                s.end_line()?;
                continue;
            }
            "constructor" | "destructor" => {
                let name = s.symbol_name()?;
                let priority = if s.eat_key("priority") { s.integer_in(0, 65535)? as u32 } else { 65535 };
                let list = if word.text == "constructor" { &mut module.constructors } else { &mut module.destructors };
                list.push((priority, name));
                s.end_line()?;
                continue;
            }
            kind @ ("func" | "data" | "alias") => {
                let (at, name) = (s.at, s.symbol_name()?);
                if !names.insert(name.clone()) {
                    return fail(at, "the symbol is listed twice");
                }
                if kind == "func" && s.sees("(") {
                    outline.signatures.insert(name.clone(), *s);
                }
                items.push(Item { kind, name, at, text: *s });
            }
            _ => return fail(word.at, format!("expected {ITEMS}")),
        }
        if !s.skip_item() {
            break;
        }
    }
    let mut checked = Types::new(target, &outline.types);
    for text in &mut types {
        checked.parse(text)?;
        text.end_line()?;
    }
    Ok((outline, items))
}

const ITEMS: &str = "`func`, `data`, `alias`, `type`, `debug`, `asm`, `constructor` or `destructor`";

/// Checks what one symbol says of others.
struct Checker<'m> {
    target: &'static Target,
    symbols: FxHashMap<&'m Name, &'m Symbol>,
    /// For each alias that was followed, the alias where that walk began.
    followed: FxHashMap<&'m Name, &'m Name>,
}

impl<'m> Checker<'m> {
    fn new(module: &'m Module, target: &'static Target) -> Self {
        let symbols = module.symbols.iter().map(|symbol| (&symbol.name, symbol)).collect();
        Self { target, symbols, followed: FxHashMap::default() }
    }

    fn definition(&self, name: &Name) -> &'m Definition {
        self.symbols.get(name).map_or(&Definition::Function(None), |symbol| &symbol.definition)
    }

    fn check(&mut self, symbol: &'m Symbol) -> Result<(), String> {
        let SymbolInfo { linkage, tls, .. } = symbol.info;
        let is_zero = |data: &Data| data.pointers.is_empty() && data.bytes.iter().all(|&byte| byte == 0);
        match &symbol.definition {
            Definition::Function(None) | Definition::Data(None)
                if !matches!(linkage, Linkage::External | Linkage::Weak) =>
            {
                Err(format!("a symbol that is `{}` needs a definition", linkage.word()))
            }
            Definition::Function(_) if tls.is_some() => Err("a function cannot be thread-local".into()),
            other if linkage == Linkage::Common && !matches!(other, Definition::Data(Some(data)) if is_zero(data)) => {
                Err("only data that is all zero can be `common`".into())
            }
            Definition::Function(Some(body)) => self.check_addresses(body),
            Definition::Data(Some(data)) => {
                let mut places = data.pointers.iter().flat_map(|pointer| pointer.base.iter().chain([&pointer.target]));
                places.try_for_each(|Place { symbol, label }| match self.definition(symbol) {
                    Definition::Function(Some(_)) => Ok(()),
                    _ if label.is_some() => {
                        Err(format!("`{symbol}` is not a function defined here, so it has no labels"))
                    }
                    _ => self.check_address(symbol, false),
                })
            }
            Definition::Alias { .. } => self.check_alias(&symbol.name),
            _ => Ok(()),
        }
    }

    fn check_addresses(&self, body: &Body) -> Result<(), String> {
        let f = body.decoder.decode(self.target).map_err(|error| error.to_string())?;
        f.values.values().try_for_each(|data| match (data.op, data.reference.symbol().map(|id| &f.symbols[id])) {
            (op::Addr | op::TlsAddr, Some(SymbolRef::Named(name))) => self.check_address(name, data.op == op::TlsAddr),
            _ => Ok(()),
        })
    }

    fn check_address(&self, name: &Name, wants_tls: bool) -> Result<(), String> {
        match (self.symbols.get(name).is_some_and(|symbol| symbol.info.tls.is_some()), wants_tls) {
            (true, false) => Err(format!("`{name}` is thread-local, so only TlsAddr can take its address")),
            (false, true) => Err(format!("TlsAddr needs `{name}` to be listed as data with `tls=`")),
            _ => Ok(()),
        }
    }

    fn check_alias(&mut self, start: &'m Name) -> Result<(), String> {
        let mut name = start;
        loop {
            match (self.definition(name), self.followed.insert(name, start)) {
                (Definition::Function(None) | Definition::Data(None), _) => {
                    return Err(format!("an alias needs `{name}` to be defined here"));
                }
                (_, Some(walk)) if walk == start => return Err("the alias leads back to itself".into()),
                (Definition::Alias { target, .. }, None) => name = target,
                _ => return Ok(()),
            }
        }
    }
}
