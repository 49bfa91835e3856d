//! Makes the debug information of C++ the same, whether or not the headers were precompiled.
//!
//! While it parses a header, clang describes each `using` in it, with all that this names. For the standard library
//! those are hundreds of functions and types that the program never uses. It does not when the header is precompiled.

use std::path::Path;

use weir_ir::SecondaryMap;
use weir_ir::debug_info::{DebugInfo, FileId, Node, NodeFlags, Parent, SourceFile, dw};

use super::request::Request;

/// Leaves of system headers only what the code, or something outside them, refers to.
pub fn drop_unused_of_system(info: &mut DebugInfo, request: &Request) {
    let folders: Vec<_> = request.system_folders().map(|folder| request.debug_name(folder)).collect();
    let mut is_of_system = SecondaryMap::<FileId, bool>::new();
    for (id, file) in info.files.iter().filter(|&(id, _)| !is_main(info, id)) {
        let is_in = |folder: &String| Path::new(&file.name).starts_with(folder) || path(file).starts_with(folder);
        is_of_system[id] = folders.iter().any(is_in);
    }
    let nodes = &mut info.nodes;
    let stays = |node: &Node| !is_of_system[node.file] || matches!(node.parent, Parent::Function(..));
    info.retained.retain(|&node| nodes.get(node).is_none_or(stays));
    info.globals.retain(|global| global.symbol.is_some() || stays(&nodes[global.node]));

    // Clang places a type that it only declares at whichever declaration it has seen by then.
    let is_class = |tag| matches!(tag, dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type);
    for node in nodes.values_mut().filter(|node| is_class(node.tag) && node.flags.contains(NodeFlags::DECLARATION)) {
        (node.file, node.line, node.align) = (FileId::NONE, 0, 0);
    }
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
