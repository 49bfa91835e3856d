//! Prints the `debug` lines of a module.

use std::fmt::{Display, Formatter, Result, from_fn};

use super::{
    debug_syntax::{Constants, ENCODINGS, LANGUAGES, NONE, TAGS, unit_switches},
    print::{self, quoted, symbol_name},
};
use crate::{
    EntityRef,
    debug_info::{
        CompileUnit, Count, DebugInfo, FileId, FunctionSource, GlobalVariable, Node, NodeFlags, NodeId, Parent,
        Position, SourceFile,
    },
};

pub(super) fn module(out: &mut Formatter, info: &DebugInfo) -> Result {
    let CompileUnit { producer, language, file, dwarf_version, .. } = &info.unit;
    write!(out, "\ndebug unit file={file} language={} version={dwarf_version}", constant(&LANGUAGES, language.0))?;
    string(out, "producer", Some(producer.as_str()).filter(|text| !text.is_empty()))?;
    print::switches(out, unit_switches(&mut info.unit.clone()))?;
    for (id, SourceFile { name, directory, md5 }) in &info.files {
        write!(out, "\ndebug {id} = file {}", quoted(name.as_bytes()))?;
        string(out, "directory", Some(directory.as_str()).filter(|text| !text.is_empty()))?;
        md5.iter().try_for_each(|&md5| write!(out, " md5=\"{:032x}\"", u128::from_be_bytes(md5)))?;
    }
    for (id, it) in &info.nodes {
        write!(out, "\ndebug {id} = {}", constant(&TAGS, it.tag.0))?;
        node(out, it, FileId::NONE)?;
    }
    info.retained.iter().try_for_each(|id| write!(out, "\ndebug retain {id}"))?;
    for GlobalVariable { node, symbol } in &info.globals {
        write!(out, "\ndebug global {node}")?;
        symbol.iter().try_for_each(|name| write!(out, " {}", symbol_name(name)))?;
    }
    info.declarations.iter().try_for_each(|(name, id)| write!(out, "\ndebug declare {id} {}", symbol_name(name)))?;
    writeln!(out)
}

pub(super) fn function(out: &mut Formatter, name: &str, source: &FunctionSource, unit: &CompileUnit) -> Result {
    let file = source.subprogram.file;
    write!(out, "\ndebug func {}", symbol_name(name))?;
    node(out, &source.subprogram, unit.file)?;
    write!(out, " body_line={} {{", source.body_line)?;
    for (scope, parent) in source.scopes.iter().skip(1) {
        write!(out, "\n    scope {} in={}", scope.index(), parent.index())?;
        if let Some(inlined) = source.inlined_as(scope) {
            write!(out, " inlines={}", id(inlined.callee))?;
            place(out, Position { scope: crate::debug_info::ScopeId::FUNCTION, ..inlined.call }, file)?;
        }
    }
    for (id, it) in &source.variables {
        write!(out, "\n    {id}")?;
        string(out, "name", it.name.as_deref())?;
        reference(out, "type", it.ty, NodeId::NONE)?;
        number(out, "argument", it.argument.into())?;
        place(out, Position { file: it.file, line: it.line, column: 0, scope: it.scope }, file)?;
        flags(out, it.flags)?;
    }
    for it in &source.labels {
        write!(out, "\n    label {}", quoted(it.name.as_bytes()))?;
        it.pos.some().iter().try_for_each(|pos| write!(out, " !{}", pos.index()))?;
        place(out, Position { file: it.file, line: it.line, column: 0, scope: it.scope }, file)?;
    }
    for (pos, position) in source.positions.keys().filter_map(|pos| Some((pos, source.position(pos)?))) {
        write!(out, "\n    !{}", pos.index())?;
        place(out, position, file)?;
    }
    writeln!(out, "\n}}")
}

fn node(out: &mut Formatter, node: &Node, usual_file: FileId) -> Result {
    string(out, "name", node.name.as_deref())?;
    string(out, "linkage_name", node.linkage_name.as_deref())?;
    match &node.parent {
        Parent::Unit => {}
        Parent::Node(parent) => write!(out, " parent={parent}")?,
        Parent::Function(name, scope) => write!(out, " parent={}[{}]", symbol_name(name), scope.index())?,
    }
    reference(out, "file", node.file, usual_file)?;
    let numbers =
        [("line", node.line.into()), ("bits", node.size), ("offset", node.offset), ("align", node.align.into())];
    numbers.into_iter().try_for_each(|(key, value)| number(out, key, value))?;
    reference(out, "type", node.base, NodeId::NONE)?;
    reference(out, "related", node.related, NodeId::NONE)?;
    if !node.children.is_empty() {
        let children: Vec<_> = node.children.iter().map(|&child| id(child).to_string()).collect();
        write!(out, " children=({})", children.join(", "))?;
    }
    if node.encoding.0 != 0 {
        write!(out, " encoding={}", constant(&ENCODINGS, node.encoding.0.into()))?;
    }
    node.value.iter().try_for_each(|value| write!(out, " value={value}"))?;
    match &node.count {
        Count::Unknown => {}
        Count::Fixed(count) => write!(out, " count={count}")?,
        Count::Variable(name, variable) => write!(out, " count={}[{}]", symbol_name(name), variable.index())?,
    }
    flags(out, node.flags)
}

fn place(out: &mut Formatter, Position { file, line, column, scope }: Position, usual_file: FileId) -> Result {
    reference(out, "file", file, usual_file)?;
    [("line", line), ("column", column), ("scope", scope.as_u32())]
        .into_iter()
        .try_for_each(|(key, value)| number(out, key, value.into()))
}

fn flags(out: &mut Formatter, flags: NodeFlags) -> Result {
    flags.iter_names().try_for_each(|(name, _)| write!(out, " {}", name.to_lowercase()))
}

fn string(out: &mut Formatter, key: &str, text: Option<&str>) -> Result {
    text.iter().try_for_each(|text| write!(out, " {key}={}", quoted(text.as_bytes())))
}

fn number(out: &mut Formatter, key: &str, value: u64) -> Result {
    if value == 0 { Ok(()) } else { write!(out, " {key}={value}") }
}

fn reference<Id: Display + Default + PartialEq>(out: &mut Formatter, key: &str, it: Id, usual: Id) -> Result {
    if it == usual { Ok(()) } else { write!(out, " {key}={}", id(it)) }
}

fn id<Id: Display + Default + PartialEq>(id: Id) -> impl Display {
    from_fn(move |out| if id == Id::default() { out.write_str(NONE) } else { id.fmt(out) })
}

fn constant(list: &Constants, number: u16) -> String {
    list.name(number).map_or_else(|| number.to_string(), Into::into)
}
