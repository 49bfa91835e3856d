//! Turns debug metadata into Weir's debug model.
//!
//! The file keeps a node that only one function uses in that function's block. So each function numbers its own
//! files and nodes after the module's, on its own thread, and [`finish`] moves them apart into one table. Nodes are
//! converted one by one, in the file's order, and refer to each other by number: no cycle or depth needs a walk.

mod function;
mod nodes;
mod records;
mod statements;

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use weir_ir::debug_info::{
    CompileUnit, DebugInfo, DwLang, FileId, FunctionSource, GlobalVariable, Node, NodeFlags, NodeId, Parent, SourceFile,
};
use weir_ir::{Body, Definition, EntityRef, Name, Symbol};

pub use self::function::{Location, Trace};
use self::nodes::{Converter, Numbering};
pub use self::records::Values;
use crate::codes::{dwarf_op, metadata_code as code, metadata_kind};
use crate::error::{Result, corrupt};
use crate::file::File;
use crate::globals::GlobalKind;
use crate::metadata::{DebugRecord, Index};

/// What is known of a module's debug information before its functions are read.
pub struct Shared {
    units: Vec<DebugRecord>,
    numbering: Numbering,
}

/// A function's source, with the files and nodes that only it uses.
pub struct Imported {
    pub source: FunctionSource,
    files: Vec<SourceFile>,
    nodes: Vec<Node>,
    retained: Vec<NodeId>,
    /// The function's id for each of its scopes and variables that the module's nodes can name.
    owned: Vec<(u64, u32)>,
}

const NO_DEBUG: u64 = 0;
const FULL_DEBUG: u64 = 1;
const EMISSION_KIND: usize = 8;

impl Shared {
    /// Nothing if the module has no debug information.
    pub fn read(file: &File) -> Result<Option<Self>> {
        let no_nodes = Index::default();
        let metadata = file.metadata(&no_nodes, file.constants());
        let units = file.metadata.named("llvm.dbg.cu").iter();
        let units = units.map(|&unit| metadata.debug_record(unit.wrapping_add(1), code::COMPILE_UNIT));
        let mut units: Vec<_> = units.collect::<Result<_>>()?;
        if units.iter().any(|unit| unit.get(EMISSION_KIND) != NO_DEBUG) {
            units.retain(|unit| unit.get(EMISSION_KIND) != NO_DEBUG);
        }
        Ok((!units.is_empty()).then(|| Self { units, numbering: Numbering::new(&file.metadata, None) }))
    }
}

/// Gives each function its source, and returns the description of the module.
pub fn finish(file: &File, shared: &Shared, functions: Vec<(&mut Symbol, Box<Imported>)>) -> Result<DebugInfo> {
    let _span = tracing::info_span!("read debug info").entered();
    let mut owners = FxHashMap::default();
    for (symbol, imported) in &functions {
        owners.extend(imported.owned.iter().map(|&(operand, id)| (operand, (symbol.name.clone(), id))));
    }
    let (no_nodes, no_numbers) = (Index::default(), Numbering::default());
    let converter = Converter {
        metadata: file.metadata(&no_nodes, file.constants()),
        module: &shared.numbering,
        local: &no_numbers,
        owner: &|operand| owners.get(&operand).cloned(),
    };
    let nodes: Vec<_> = shared.numbering.nodes.par_iter().map(|&node| converter.table_node(node)).collect();
    let mut info = DebugInfo {
        unit: unit(file, &converter, &shared.units[0])?,
        files: shared.numbering.files.iter().map(|&file| converter.source_file(file)).collect::<Result<_>>()?,
        nodes: nodes.into_iter().collect::<Result<_>>()?,
        ..DebugInfo::default()
    };
    add_roots(file, shared, &converter, &mut info)?;
    info.nodes.reserve_exact(functions.iter().map(|(_, imported)| imported.nodes.len()).sum());
    for (symbol, imported) in functions {
        let source = imported.move_into(&mut info, &shared.numbering);
        if let Definition::Function(Some(Body { source: place, .. })) = &mut symbol.definition {
            *place = Some(Arc::new(source));
        }
    }
    Ok(info)
}

/// A module that was linked from several units is described as the first.
fn unit(file: &File, converter: &Converter, record: &DebugRecord) -> Result<CompileUnit> {
    let [_, language, main_file, producer, is_optimized, command] = record.first();
    let (producer, command) = (converter.string(producer)?, converter.string(command)?);
    let stated_version = crate::flags::integer(file, "Dwarf Version").map_or(4, |version| version as u16);
    Ok(CompileUnit {
        producer: if command.is_empty() { producer } else { format!("{producer} {command}") },
        language: DwLang(language as u16),
        file: converter.file(main_file)?.some().ok_or_else(|| corrupt("a compile unit has no file"))?,
        dwarf_version: if record.get(EMISSION_KIND) == NO_DEBUG { 0 } else { stated_version },
        is_optimized: is_optimized != 0,
        line_tables_only: record.get(EMISSION_KIND) != FULL_DEBUG,
    })
}

fn add_roots(file: &File, shared: &Shared, converter: &Converter, info: &mut DebugInfo) -> Result<()> {
    let mut holders = FxHashMap::default();
    for &(value, _, id) in file.metadata.attachments.iter().filter(|found| found.1 == metadata_kind::DEBUG) {
        let global = file.globals.get(value as usize).ok_or_else(|| corrupt("metadata is attached to no symbol"))?;
        match global.kind {
            GlobalKind::Function { .. } => {
                info.declarations.extend(converter.node(id.wrapping_add(1))?.some().map(|id| (global.name.clone(), id)))
            }
            _ => _ = holders.insert(id.wrapping_add(1), &global.name),
        }
    }
    for unit in &shared.units {
        let [.., enumerations, types, _, globals, imports] = unit.first::<14>();
        for list in [enumerations, types, imports] {
            info.retained.extend(converter.nodes(list)?);
        }
        for entry in converter.metadata.list(globals)? {
            add_global(converter, entry, holders.get(&entry).copied(), info)?;
        }
    }
    Ok(())
}

fn add_global(converter: &Converter, entry: u64, holder: Option<&Name>, info: &mut DebugInfo) -> Result<()> {
    let [_, variable, expression] = converter.metadata.debug_record(entry, code::GLOBAL_EXPRESSION)?.first();
    let [_, scope] = converter.metadata.debug_record(variable, code::GLOBAL_VARIABLE)?.first();
    let id = converter.node(variable)?;
    let node = &mut info.nodes[id];
    // Nobody can ask for a string literal, or for a variable of a scope that is gone.
    if node.name.is_none() || node.parent == Parent::Unit && converter.is_local_scope(scope) {
        return Ok(());
    }
    let operations = converter.metadata.expression(expression)?;
    match operations[..] {
        [dwarf_op::CONST_UNSIGNED | dwarf_op::CONST_SIGNED, value, dwarf_op::STACK_VALUE] => {
            node.value = Some((value as i64).into())
        }
        [] => {}
        _ => return Ok(()),
    }
    info.globals.push(GlobalVariable { node: id, symbol: holder.filter(|_| operations.is_empty()).cloned() });
    Ok(())
}

impl Imported {
    /// One of the files that the function names.
    pub fn file(&self, id: weir_ir::debug_info::FileId, file: &File, shared: &Shared) -> Option<SourceFile> {
        let (id, no_nodes, module) = (id.some()?.index(), Index::default(), &shared.numbering);
        let Some(&operand) = module.files.get(id) else { return self.files.get(id - module.files.len()).cloned() };
        let metadata = file.metadata(&no_nodes, file.constants());
        Converter { metadata, module, local: &Numbering::default(), owner: &|_| None }.source_file(operand).ok()
    }

    /// Makes it the source of another symbol that has the same code.
    pub fn rename(&mut self, symbol: &Name) {
        self.source.subprogram.linkage_name = Some(symbol.clone());
        self.source.subprogram.flags -= NodeFlags::EXTERNAL;
    }

    fn move_into(self, info: &mut DebugInfo, module: &Numbering) -> FunctionSource {
        fn shift<Id: EntityRef + Default>(first_own: usize, start: usize) -> impl Fn(&mut Id) {
            move |id| {
                if *id != Id::default() && id.index() >= first_own {
                    *id = Id::new(id.index() - first_own + start);
                }
            }
        }
        let Self { mut source, files, mut nodes, mut retained, .. } = self;
        let shift_file = shift::<FileId>(module.files.len(), info.files.len());
        let shift_node = shift::<NodeId>(module.nodes.len(), info.nodes.len());
        for node in nodes.iter_mut().chain([&mut source.subprogram]) {
            shift_file(&mut node.file);
            node.children.iter_mut().chain([&mut node.base, &mut node.related]).for_each(&shift_node);
            if let Parent::Node(parent) = &mut node.parent {
                shift_node(parent);
            }
        }
        source.nodes_mut().chain(&mut retained).for_each(shift_node);
        if !files.is_empty() {
            source.files_mut().for_each(shift_file);
        }
        files.into_iter().for_each(|file| _ = info.files.push(file));
        nodes.into_iter().for_each(|node| _ = info.nodes.push(node));
        info.retained.append(&mut retained);
        source
    }
}
