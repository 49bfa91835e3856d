//! Copies the description of functions from the debug information of their members into another's.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use weir_ir::{
    Definition, EntityRef, Name, Result,
    debug_info::{Count, DebugInfo, FileId, FunctionSource, GlobalVariable, Node, NodeFlags, NodeId, Parent, ScopeId},
};

use super::{member::Opened, resolve::Home};

pub struct Importer<'a> {
    members: &'a [Arc<Opened>],
    info: DebugInfo,
    /// The copies, by the member and the id of the original.
    files: FxHashMap<(usize, FileId), FileId>,
    nodes: FxHashMap<(usize, NodeId), NodeId>,
    /// Copies that still hold the ids of their member.
    pending: Vec<(usize, NodeId)>,
    /// The names of the variables that the first information has outside functions.
    own_variables: FxHashSet<Name>,
    /// For each member, those of its variables that are inside a function or have one of these names.
    statics: FxHashMap<usize, Vec<NodeId>>,
}

impl<'a> Importer<'a> {
    pub fn new(members: &'a [Arc<Opened>], info: DebugInfo) -> Self {
        let variables = info.globals.iter().map(|global| &info.nodes[global.node]);
        let own_variables = variables.filter(|it| it.parent == Parent::Unit).filter_map(|it| it.name.clone()).collect();
        let (files, nodes, pending, statics) = Default::default();
        Self { members, info, files, nodes, pending, own_variables, statics }
    }

    pub fn function(&mut self, home: Home) -> Result<Option<Arc<FunctionSource>>> {
        let Some(original) = source_of(self.members, home)? else { return Ok(None) };
        let (member, mut source) = (home.0, FunctionSource::clone(original));
        self.relink(member, &mut source.subprogram);
        source.nodes_mut().for_each(|id| *id = self.node(member, *id));
        source.files_mut().for_each(|id| *id = self.file(member, *id));
        self.mask_namesakes(home, &source);
        Ok(Some(source.into()))
    }

    /// In inlined code a debugger looks for `count` in the unit of the caller, and would show that file's own. So the
    /// function gets a variable of that name which has no location.
    fn mask_namesakes(&mut self, (member, index): Home, source: &FunctionSource) {
        let (theirs, function) = (self.info_of(member), &self.members[member].outline.symbols[index as usize].name);
        let has_namesake = |&id: &NodeId| {
            let node = &theirs.nodes[id];
            !node.flags.contains(NodeFlags::EXTERNAL)
                && node.name.as_ref().is_some_and(|it| self.own_variables.contains(it))
        };
        let find = || theirs.globals.iter().map(|global| global.node).filter(has_namesake).collect();
        for id in self.statics.entry(member).or_insert_with(find).clone() {
            let variable = &theirs.nodes[id];
            let scope = match &variable.parent {
                Parent::Function(owner, scope) if owner == function => *scope,
                Parent::Unit if source.variables.values().all(|local| local.name != variable.name) => ScopeId::FUNCTION,
                _ => continue,
            };
            let node =
                self.info.nodes.push(Node { parent: Parent::Function(function.clone(), scope), ..variable.clone() });
            self.info.globals.push(GlobalVariable { node, symbol: None });
            self.pending.push((member, node));
        }
    }

    /// `rename` gives the new name of a member's function, if the result describes that.
    pub fn finish(mut self, rename: impl Fn(usize, &Name) -> Option<Name>) -> DebugInfo {
        while let Some((member, id)) = self.pending.pop() {
            let mut node = std::mem::replace(&mut self.info.nodes[id], Node::new(weir_ir::debug_info::DwTag(0)));
            self.relink(member, &mut node);
            rename_functions(&mut node, |name| rename(member, name));
            self.info.nodes[id] = node;
        }
        self.info
    }

    fn relink(&mut self, member: usize, node: &mut Node) {
        node.file = self.file(member, node.file);
        let parent = if let Parent::Node(parent) = &mut node.parent { Some(parent) } else { None };
        for id in node.children.iter_mut().chain([&mut node.base, &mut node.related]).chain(parent) {
            *id = self.node(member, *id);
        }
    }

    fn info_of(&self, member: usize) -> &'a DebugInfo {
        let module = self.members[member].module().ok();
        module.and_then(|module| module.debug_info.as_deref()).expect("a function of it has a source")
    }

    fn node(&mut self, member: usize, id: NodeId) -> NodeId {
        let Some(original) = self.info_of(member).nodes.get(id) else { return NodeId::NONE };
        *self.nodes.entry((member, id)).or_insert_with(|| {
            self.pending.push((member, NodeId::new(self.info.nodes.len())));
            self.info.nodes.push(original.clone())
        })
    }

    fn file(&mut self, member: usize, id: FileId) -> FileId {
        let theirs = self.info_of(member);
        let Some(original) = theirs.files.get(id) else { return FileId::NONE };
        *self.files.entry((member, id)).or_insert_with(|| {
            // A relative folder starts at that of its own unit.
            let mut file = original.clone();
            if !file.name.starts_with('/') && file.directory.is_empty() {
                file.directory.clone_from(&theirs.files[theirs.unit.file].directory);
            }
            self.info.files.push(file)
        })
    }
}

pub fn source_of(members: &[Arc<Opened>], (member, index): Home) -> Result<Option<&Arc<FunctionSource>>> {
    if !members[member].outline.has_debug_info {
        return Ok(None);
    }
    Ok(match members[member].module()?.symbols.get(index as usize).map(|symbol| &symbol.definition) {
        Some(Definition::Function(Some(body))) => body.source.as_ref(),
        _ => None,
    })
}

/// Makes `node` call each function by its new name. One that has none gets a name that no function has.
pub fn rename_functions(node: &mut Node, rename: impl Fn(&Name) -> Option<Name>) {
    let parent = if let Parent::Function(name, _) = &mut node.parent { Some(name) } else { None };
    let holder = if let Count::Variable(name, _) = &mut node.count { Some(name) } else { None };
    parent.into_iter().chain(holder).for_each(|name| *name = rename(name).unwrap_or_default());
}
