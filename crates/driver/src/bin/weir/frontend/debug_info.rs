//! Makes debug information the same, whether or not the headers were precompiled.

use std::path::Path;

use weir_ir::SecondaryMap;
use weir_ir::debug_info::{DebugInfo, FileId, Node, NodeFlags, NodeId, Parent, SourceFile, dw};

use super::request::Request;

/// Returns the name of a header that would still make a difference, by a `using`.
pub fn normalize(info: &mut DebugInfo, request: &Request) -> Option<String> {
    let dropped = if request.language() == "c++" { drop_unused_of_system(info, request) } else { Vec::new() };
    normalize_classes(info);
    header_with_using(info, &dropped)
}

fn normalize_classes(info: &mut DebugInfo) {
    let classes: Vec<_> = info.nodes.iter().filter(|(_, node)| is_class(node)).map(|(id, _)| id).collect();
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

/// Leaves of system headers only what the rest refers to. Returns what it has taken from the roots.
///
/// While it parses a header, clang describes each `using` in it, with all that this names. For the standard library
/// those are hundreds of functions and types that the program never uses. It does not when the header is precompiled.
fn drop_unused_of_system(info: &mut DebugInfo, request: &Request) -> Vec<NodeId> {
    let folders: Vec<_> = request.system_folders().map(|folder| request.debug_name(folder)).collect();
    let mut is_of_system = SecondaryMap::<FileId, bool>::new();
    for (id, file) in info.files.iter().filter(|&(id, _)| !is_main(info, id)) {
        let is_in = |folder: &String| Path::new(&file.name).starts_with(folder) || path(file).starts_with(folder);
        is_of_system[id] = folders.iter().any(is_in);
    }
    let goes = |node: NodeId| info.nodes.get(node).is_some_and(|node| is_of_system[node.file] && !is_local(node));
    info.globals.retain(|global| global.symbol.is_some() || !goes(global.node));
    info.retained.extract_if(.., |node| goes(*node)).collect()
}

/// A header with a `using` whose absence would show: in itself, or because it leads to an instance of a template. Clang
/// puts a template's plain typedefs into whichever instance it has described last.
fn header_with_using(info: &DebugInfo, dropped: &[NodeId]) -> Option<String> {
    let is_in_header = |id: &&NodeId| {
        let is_using = |tag| matches!(tag, dw::DW_TAG_imported_declaration | dw::DW_TAG_imported_module);
        info.nodes.get(**id).is_some_and(|node| is_using(node.tag) && !is_local(node) && !is_main(info, node.file))
    };
    let mut seen = SecondaryMap::new();
    let using = info.retained.iter().find(is_in_header);
    let using = using
        .or_else(|| dropped.iter().filter(is_in_header).find(|&&using| leads_to_template(info, using, &mut seen)))?;
    Some(info.files.get(info.nodes[*using].file).map_or("a header", |file| &file.name).into())
}

/// The nodes in `seen` are known not to.
fn leads_to_template(info: &DebugInfo, start: NodeId, seen: &mut SecondaryMap<NodeId, bool>) -> bool {
    let mut waiting = vec![start];
    while let Some(id) = waiting.pop() {
        let Some(node) = info.nodes.get(id).filter(|_| !std::mem::replace(&mut seen[id], true)) else { continue };
        let is_instance = node.name.as_ref().is_some_and(|name| name.contains('<'));
        if is_instance && is_class(node) && !node.flags.contains(NodeFlags::DECLARATION) {
            return true;
        }
        waiting.extend(node.children.iter().chain([&node.base]));
        waiting.extend(if let Parent::Node(parent) = node.parent { Some(parent) } else { None });
    }
    false
}

fn is_local(node: &Node) -> bool {
    matches!(node.parent, Parent::Function(..))
}

fn is_class(node: &Node) -> bool {
    matches!(node.tag, dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type)
}

fn is_main(info: &DebugInfo, file: FileId) -> bool {
    info.files.get(file).map(path) == info.files.get(info.unit.file).map(path)
}

fn path(file: &SourceFile) -> std::path::PathBuf {
    Path::new(&file.directory).join(&file.name)
}
