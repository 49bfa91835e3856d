//! Reads the `debug` lines of a module, once its symbols are known. Any line may name what a later one defines.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    debug_syntax::{Constants, ENCODINGS, LANGUAGES, NONE, TAGS, unit_switches},
    parse_function::{MAX_SOURCE_IDS, Names},
    scanner::{Parsed, Scanner, fail},
};
use crate::{
    Definition, EntityRef, Module, Name, Pos, SourceIds, Type, Variable,
    debug_info::{
        CompileUnit, Count, DebugInfo, DwAte, DwLang, DwTag, FileId, FunctionSource, GlobalVariable, LocalVariable,
        Node, NodeFlags, NodeId, Parent, Position, ScopeId, SourceFile, SourceLabel, dw,
    },
};

struct Parser<'a, 'm> {
    info: DebugInfo,
    files: Names<'a, FileId>,
    nodes: Names<'a, NodeId>,
    /// How many positions and variables each function has.
    functions: &'m FxHashMap<Name, SourceIds>,
    sources: FxHashMap<Name, FunctionSource>,
    mentions: Vec<Mention>,
    position_count: usize,
}

/// A scope or a variable that a node names, perhaps before its function is described.
struct Mention {
    at: usize,
    function: Name,
    index: usize,
    /// How many of its kind a function has.
    count: fn(&FunctionSource) -> usize,
}

/// Each of `lines` starts just after its `debug`.
pub(super) fn describe(module: &mut Module, lines: &[Scanner], functions: &FxHashMap<Name, SourceIds>) -> Parsed<()> {
    let Some((&(mut first), lines)) = lines.split_first() else { return Ok(()) };
    let (info, sources, mentions) = Default::default();
    let (files, nodes) = (Names::new("file"), Names::new("debug node"));
    let mut p = Parser { info, files, nodes, functions, sources, mentions, position_count: 0 };
    for &(mut s) in lines {
        match s.name_before("=") {
            Some(name) if name.text == NONE => return fail(name.at, "this name is reserved"),
            Some(name) if s.eat_word("file") => p.files.define(name, FileId::new(p.files.known.len()))?,
            Some(name) => p.nodes.define(name, NodeId::new(p.nodes.known.len()))?,
            None => {}
        }
    }
    p.unit(&mut first)?;
    for &(mut s) in lines {
        p.line(&mut s)?;
        s.end_line()?;
    }
    for Mention { at, function, index, count } in &p.mentions {
        if p.sources.get(function).is_none_or(|source| *index >= count(source)) {
            return fail(*at, format!("`debug func` does not give `{function}` this scope or variable"));
        }
    }
    for symbol in &mut module.symbols {
        if let Definition::Function(Some(body)) = &mut symbol.definition {
            body.source = p.sources.remove(&symbol.name).map(Arc::new);
        }
    }
    module.debug_info = Some(p.info.into());
    Ok(())
}

impl Parser<'_, '_> {
    fn unit(&mut self, s: &mut Scanner) -> Parsed<()> {
        let (at, mut unit) = (s.at, CompileUnit::default());
        if !s.eat_word("unit") {
            return s.expected("`unit` in the first `debug` line");
        }
        loop {
            if s.eat_key("file") {
                unit.file = self.file(s)?;
            } else if s.eat_key("language") {
                unit.language = DwLang(constant(s, &LANGUAGES)?);
            } else if s.eat_key("version") {
                unit.dwarf_version = s.integer_in(0, 5)? as u16;
            } else if s.eat_key("producer") {
                unit.producer = s.string()?;
            } else if !s.eat_switch(unit_switches(&mut unit)) {
                break;
            }
        }
        s.end_line()?;
        self.info.unit = unit;
        if self.info.unit.file.is_none() { fail(at, "the unit needs a `file=`") } else { Ok(()) }
    }

    fn line(&mut self, s: &mut Scanner) -> Parsed<()> {
        if s.name_before("=").is_some() {
            if s.eat_word("file") {
                self.info.files.push(source_file(s)?);
            } else {
                let mut node = Node::new(DwTag(constant(s, &TAGS)?));
                while self.attribute(s, &mut node)? {}
                self.info.nodes.push(node);
            }
        } else if s.eat_word("retain") {
            self.info.retained.push(self.some_node(s)?);
        } else if s.eat_word("global") {
            let (node, symbol) = (self.some_node(s)?, s.sees("@").then(|| s.symbol_name()).transpose()?);
            self.info.globals.push(GlobalVariable { node, symbol });
        } else if s.eat_word("declare") {
            let (node, name) = (self.some_node(s)?, s.symbol_name()?);
            self.info.declarations.push((name, node));
        } else if s.eat_word("func") {
            self.function(s)?;
        } else {
            return s.expected("`func`, `global`, `retain`, `declare`, or a name and `=`");
        }
        Ok(())
    }

    /// Takes one attribute of a node, if one is next.
    fn attribute(&mut self, s: &mut Scanner, node: &mut Node) -> Parsed<bool> {
        let Some(key) = s.name_before("=") else { return Ok(flag(s, &mut node.flags)) };
        let large = |s: &mut Scanner| s.integer_in(0, u64::MAX.into()).map(|number| number as u64);
        match key.text {
            "name" => node.name = Some(s.string()?.into()),
            "linkage_name" => node.linkage_name = Some(s.string()?.into()),
            "parent" if s.sees("@") => {
                let (function, scope) = self.mention(s, |source| source.scopes.len())?;
                node.parent = Parent::Function(function, ScopeId::new(scope));
            }
            "parent" => node.parent = Parent::Node(self.some_node(s)?),
            "file" => node.file = self.file(s)?,
            "line" => node.line = s.u32()?,
            "bits" => node.size = large(s)?,
            "offset" => node.offset = large(s)?,
            "align" => node.align = s.align()?.bytes() as u32,
            "type" => node.base = self.node(s)?,
            "related" => node.related = self.node(s)?,
            "children" => {
                s.expect("(")?;
                s.list(")", |s| self.node(s).map(|child| node.children.push(child)))?;
            }
            "encoding" => node.encoding = DwAte(constant(s, &ENCODINGS)? as u8),
            "value" => {
                node.value = Some(s.try_number().map_or_else(|| s.expected("a number"), |it| it.bits(Type::I128))?)
            }
            "count" if s.sees("@") => {
                let (function, variable) = self.mention(s, |source| source.variables.len())?;
                node.count = Count::Variable(function, Variable::new(variable));
            }
            "count" => node.count = Count::Fixed(large(s)?),
            _ => return fail(key.at, "a debug node has no such attribute"),
        }
        Ok(true)
    }

    /// `@function[2]`
    fn mention(&mut self, s: &mut Scanner, count: fn(&FunctionSource) -> usize) -> Parsed<(Name, usize)> {
        let (at, function, ()) = (s.at, s.symbol_name()?, s.expect("[")?);
        let (index, ()) = (s.integer_in(0, MAX_SOURCE_IDS.into())? as usize, s.expect("]")?);
        self.mentions.push(Mention { at, function: function.clone(), index, count });
        Ok((function, index))
    }

    fn function(&mut self, s: &mut Scanner) -> Parsed<()> {
        let (at, name) = (s.at, s.symbol_name()?);
        let Some(ids) = self.functions.get(&name).filter(|_| !self.sources.contains_key(&name)) else {
            return fail(at, "expected a function that is defined here and not yet described");
        };
        let (mut subprogram, mut body_line) = (Node::new(dw::DW_TAG_subprogram), None);
        subprogram.file = self.info.unit.file;
        loop {
            if s.eat_key("body_line") {
                body_line = Some(s.u32()?);
            } else if !self.attribute(s, &mut subprogram)? {
                break;
            }
        }
        let mut source = FunctionSource::new(subprogram);
        source.body_line = body_line.unwrap_or(source.body_line);
        s.expect("{")?;
        s.end_line()?;
        while !s.eat("}") {
            self.function_line(s, &mut source, ids)?;
            s.end_line()?;
        }
        self.sources.insert(name, source);
        Ok(())
    }

    fn function_line(&mut self, s: &mut Scanner, source: &mut FunctionSource, ids: &SourceIds) -> Parsed<()> {
        let (at, next_variable) = (s.at, source.variables.next_key());
        let mut place = Position { file: source.subprogram.file, scope: ScopeId::FUNCTION, ..Position::default() };
        if let Some(pos) = position(s, ids)?.some() {
            while self.place(s, &mut place, source)? {}
            self.position_count += (pos.index() + 1).saturating_sub(source.positions.len());
            if self.position_count > MAX_SOURCE_IDS as usize {
                return fail(at, format!("a module can describe at most {MAX_SOURCE_IDS} positions"));
            }
            while !source.positions.is_valid(pos) {
                source.positions.push(Position::default());
            }
            source.positions[pos] = place;
        } else if s.eat_word("scope") {
            if s.u32()? as usize != source.scopes.len() || !s.eat_key("in") {
                return fail(at, format!("expected `scope {} in=`", source.scopes.len()));
            }
            let parent = scope(s, source)?;
            let scope = source.scopes.push(parent);
            if s.eat_key("inlines") {
                let callee = self.node(s)?;
                while self.place(s, &mut place, source)? {}
                source.inlined.push(crate::debug_info::InlinedScope {
                    scope,
                    callee,
                    call: Position { scope: parent, ..place },
                });
            }
        } else if s.eat_word("label") {
            let (name, pos) = (s.string()?.into(), position(s, ids)?);
            while self.place(s, &mut place, source)? {}
            source.labels.push(SourceLabel { name, scope: place.scope, file: place.file, line: place.line, pos });
        } else if s.eat_word(&next_variable.to_string()) {
            if next_variable.as_u32() >= ids.variables {
                return fail(at, "the function has no such variable: bind it, or count it in `source variables=`");
            }
            let variable = self.variable(s, place, source)?;
            source.variables.push(variable);
        } else {
            return s.expected(&format!("a position, `scope`, `{next_variable}`, `label` or `}}`"));
        }
        Ok(())
    }

    fn variable(&self, s: &mut Scanner, mut place: Position, source: &FunctionSource) -> Parsed<LocalVariable> {
        let mut variable = LocalVariable::default();
        loop {
            if s.eat_key("name") {
                variable.name = Some(s.string()?.into());
            } else if s.eat_key("type") {
                variable.ty = self.node(s)?;
            } else if s.eat_key("argument") {
                variable.argument = s.u32()?;
            } else if !self.place(s, &mut place, source)? && !flag(s, &mut variable.flags) {
                return Ok(LocalVariable { scope: place.scope, file: place.file, line: place.line, ..variable });
            }
        }
    }

    /// Takes one attribute of a place in the source, if one is next.
    fn place(&self, s: &mut Scanner, place: &mut Position, source: &FunctionSource) -> Parsed<bool> {
        if s.eat_key("file") {
            place.file = self.file(s)?;
        } else if s.eat_key("line") {
            place.line = s.u32()?;
        } else if s.eat_key("column") {
            place.column = s.u32()?;
        } else if s.eat_key("scope") {
            place.scope = scope(s, source)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn file(&self, s: &mut Scanner) -> Parsed<FileId> {
        if s.eat_word(NONE) { Ok(FileId::NONE) } else { self.files.find(s.name("a file")?) }
    }

    fn node(&self, s: &mut Scanner) -> Parsed<NodeId> {
        if s.eat_word(NONE) { Ok(NodeId::NONE) } else { self.some_node(s) }
    }

    fn some_node(&self, s: &mut Scanner) -> Parsed<NodeId> {
        self.nodes.find(s.name("a debug node")?)
    }
}

fn source_file(s: &mut Scanner) -> Parsed<SourceFile> {
    let mut file = SourceFile { name: s.string()?, ..SourceFile::default() };
    loop {
        if s.eat_key("directory") {
            file.directory = s.string()?;
        } else if s.eat_key("md5") {
            let (at, digits) = (s.at, s.string()?);
            match u128::from_str_radix(&digits, 16) {
                Ok(md5) if digits.len() == 32 => file.md5 = Some(md5.to_be_bytes()),
                _ => return fail(at, "expected 32 hexadecimal digits"),
            }
        } else {
            return Ok(file);
        }
    }
}

/// `!3`, or `NONE` if no position is next.
fn position(s: &mut Scanner, ids: &SourceIds) -> Parsed<Pos> {
    let at = s.at;
    match s.eat("!").then(|| s.u32()).transpose()? {
        Some(number) if number >= ids.positions => fail(at, "the function has no such position"),
        number => Ok(number.map_or(Pos::NONE, Pos::from_u32)),
    }
}

fn scope(s: &mut Scanner, source: &FunctionSource) -> Parsed<ScopeId> {
    let (at, number) = (s.at, s.u32()? as usize);
    if number < source.scopes.len() { Ok(ScopeId::new(number)) } else { fail(at, "no earlier line defines this scope") }
}

fn flag(s: &mut Scanner, flags: &mut NodeFlags) -> bool {
    s.word(|word| NodeFlags::from_name(&word.to_uppercase())).inspect(|&flag| *flags |= flag).is_some()
}

fn constant(s: &mut Scanner, list: &Constants) -> Parsed<u16> {
    match s.try_name() {
        Some(name) => {
            list.number(name.text).map_or_else(|| fail(name.at, format!("DWARF has no such {}", list.kind)), Ok)
        }
        None => Ok(s.integer_in(1, list.most.into())? as u16),
    }
}
