//! Makes debug information the same, whether or not the headers were precompiled.

use std::path::Path;

use weir_ir::SecondaryMap;
use weir_ir::debug_info::{DebugInfo, FileId, Node, NodeFlags, NodeId, Parent, SourceFile, dw};

use super::request::Request;

pub fn normalize(info: &mut DebugInfo, request: &Request) {
    if request.language() == "c++" {
        drop_unused_of_system(info, request);
    }
    let is_class = |tag| matches!(tag, dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type);
    let classes: Vec<_> = info.nodes.iter().filter(|(_, node)| is_class(node.tag)).map(|(id, _)| id).collect();
    for class in classes {
        let mut children = std::mem::take(&mut info.nodes[class].children);
        // Clang loads the fields of a precompiled class before its static members.
        children.sort_by_key(|&child| info.nodes.get(child).map(Part::of));
        // A type that is only declared gets the place of whichever declaration clang has seen by then.
        if info.nodes[class].flags.contains(NodeFlags::DECLARATION) {
            forget_place(info, class);
            info.nodes[class].align = 0;
        }
        // The fields of this built-in type get the place of its first use.
        if info.nodes[class].name.as_ref().is_some_and(|name| name.starts_with("__va_list")) {
            children.iter().for_each(|&field| forget_place(info, field));
        }
        info.nodes[class].children = children;
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    BaseOrField,
    StaticMember,
    Other,
}

impl Part {
    fn of(child: &Node) -> Self {
        match child.tag {
            dw::DW_TAG_member | dw::DW_TAG_variable if child.flags.contains(NodeFlags::STATIC) => Self::StaticMember,
            dw::DW_TAG_member | dw::DW_TAG_inheritance => Self::BaseOrField,
            _ => Self::Other,
        }
    }
}

fn forget_place(info: &mut DebugInfo, node: NodeId) {
    if let Some(node) = info.nodes.get_mut(node) {
        (node.file, node.line) = (FileId::NONE, 0);
    }
}

/// Leaves of system headers only what the code, or the main file, refers to.
///
/// While it parses a header, clang describes each `using` in it, with all that this names. For the standard library
/// those are hundreds of functions and types that the program never uses. It does not when the header is precompiled.
fn drop_unused_of_system(info: &mut DebugInfo, request: &Request) {
    let folders: Vec<_> = request.system_folders().map(|folder| request.debug_name(folder)).collect();
    let mut origins = SecondaryMap::<FileId, Origin>::new();
    for (id, file) in info.files.iter() {
        let is_in = |folder: &String| Path::new(&file.name).starts_with(folder) || path(file).starts_with(folder);
        let of_header = if folders.iter().any(is_in) { Origin::System } else { Origin::Header };
        origins[id] = if is_main(info, id) { Origin::Main } else { of_header };
    }
    let nodes = &info.nodes;
    let names_system = |node: &Node| {
        let is_of_system = |named: &Node| named.tag != dw::DW_TAG_namespace && origins[named.file] == Origin::System;
        node.tag == dw::DW_TAG_imported_declaration && nodes.get(node.base).is_some_and(is_of_system)
    };
    let stays = |node: &Node| match origins[node.file] {
        _ if matches!(node.parent, Parent::Function(..)) => true,
        Origin::Main => true,
        Origin::Header => !names_system(node),
        Origin::System => false,
    };
    info.retained.retain(|&node| nodes.get(node).is_none_or(stays));
    info.globals.retain(|global| global.symbol.is_some() || stays(&nodes[global.node]));
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Origin {
    #[default]
    Main,
    Header,
    System,
}

/// A header with a `using` that a precompiled header would lose.
pub fn header_with_using(info: &DebugInfo) -> Option<&str> {
    let is_using = |node: &&Node| matches!(node.tag, dw::DW_TAG_imported_declaration | dw::DW_TAG_imported_module);
    let mut usings = info.retained.iter().filter_map(|&node| info.nodes.get(node)).filter(is_using);
    let lost = usings.find(|node| !is_main(info, node.file) && !matches!(node.parent, Parent::Function(..)))?;
    Some(info.files.get(lost.file).map_or("a header", |file| &file.name))
}

fn is_main(info: &DebugInfo, file: FileId) -> bool {
    info.files.get(file).map(path) == info.files.get(info.unit.file).map(path)
}

fn path(file: &SourceFile) -> std::path::PathBuf {
    Path::new(&file.directory).join(&file.name)
}
