//! A function's debug information, split in two: the bindings and statement marks, which go into its listing, and the
//! lines, names and types, which stay out of it.
//!
//! Code that was inlined before Weir saw it has scopes and variables of its own for each call.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use weir_ir::debug_info::{FileId, FunctionSource, InlinedScope, LocalVariable, Position, ScopeId, SourceLabel};
use weir_ir::{Name, Pos, PrimaryMap, Variable};

use super::nodes::{self, Converter, Numbering};
use super::records::{Record, Values};
use super::{Imported, Shared, statements};
use crate::codes::{function_code, metadata_code as code};
use crate::error::{Result, corrupt};
use crate::listing::{DebugEvents, Listing};
use crate::metadata::{DebugRecord, Metadata};

/// What the parser notes on its way through a function.
#[derive(Default)]
pub struct Trace {
    /// For each instruction up to the last that has one.
    pub locations: Vec<Location>,
    /// The latest, which the file need not repeat.
    pub location: Location,
    records: Vec<Record>,
    /// The operand of the function's subprogram, or zero.
    pub subprogram: u64,
}

/// The scope and the call are operands. Without a scope, it is no location.
#[derive(Clone, Copy, Default)]
pub struct Location {
    pub line: u32,
    pub column: u32,
    pub scope: u32,
    pub inlined_at: u32,
}

/// A function's source before its names and types are read. All that is keyed or numbered here is an operand.
pub struct Draft {
    subprogram: DebugRecord,
    locations: Vec<Location>,
    variables: PrimaryMap<Variable, Instance>,
    variable_ids: FxHashMap<Instance, Variable>,
    labels: Vec<(u64, Pos)>,
    imports: Vec<u64>,
}

/// A scope or a variable, and the location of the inlined call that it is in, or zero.
type Instance = (u64, u32);

/// Inlining nests no deeper than this, so that a cycle is soon found.
const MAX_INLINING: usize = 4096;

impl Trace {
    /// Notes a record that runs before `instruction`. A relative value in it counts back from `next_value`.
    pub fn add_record(&mut self, code: u64, fields: &[u64], instruction: u32, next_value: u32) {
        let fields = std::array::from_fn(|index| fields.get(index).copied().unwrap_or(0));
        self.records.push(Record { code, fields, instruction, next_value });
    }

    /// Adds the bindings and statement marks to `listing`.
    pub fn finish(self, metadata: &Metadata, values: Values, listing: &mut Listing) -> Result<Option<Draft>> {
        if self.subprogram == 0 {
            return Ok(None);
        }
        let mut draft = Draft {
            subprogram: metadata.debug_record(self.subprogram, code::SUBPROGRAM)?,
            locations: self.locations,
            variables: PrimaryMap::with_capacity(self.records.len()),
            variable_ids: FxHashMap::with_capacity_and_hasher(self.records.len(), Default::default()),
            labels: Vec::new(),
            imports: Vec::new(),
        };
        draft.locations.resize(listing.instructions.len(), Location::default());
        let statements = statements::find(listing, &draft.locations);

        let mut subjects = Vec::with_capacity(self.records.len());
        for record in &self.records {
            let [location, subject, ..] = record.fields.map(|id| id.wrapping_add(1));
            let call = read_location(metadata, location)?.inlined_at;
            if record.code != function_code::DEBUG_LABEL {
                subjects.push((record, (subject, call)));
            } else if call == 0 {
                let next = statements.get(statements.partition_point(|&start| start < record.instruction));
                draft.labels.push((subject, next.map_or(Pos::NONE, |&start| Pos::from_u32(start))));
            }
        }
        subjects.iter().filter(|(_, (_, call))| *call == 0).for_each(|&(_, own)| _ = draft.variable(own));
        for retained in metadata.list(draft.subprogram.get(15))? {
            match metadata.code(retained) {
                Some(code::LOCAL_VARIABLE) => _ = draft.variable((retained, 0)),
                Some(code::IMPORT) => draft.imports.push(retained),
                _ => {}
            }
        }
        let bind =
            |(record, variable): (&Record, _)| record.binding(draft.variable(variable), metadata, &values, listing);
        let bindings = subjects.into_iter().map(bind).collect::<Result<_>>()?;
        listing.debug = Cow::Owned(DebugEvents {
            statements,
            bindings,
            variable_count: draft.variables.len() as u32,
            ..Default::default()
        });
        Ok(Some(draft))
    }
}

fn read_location(metadata: &Metadata, operand: u64) -> Result<Location> {
    let [_, line, column, scope, inlined_at] =
        metadata.debug_record(operand, code::LOCATION)?.first().map(|field| field as u32);
    Ok(Location { line, column, scope: scope.wrapping_add(1), inlined_at })
}

impl Draft {
    fn variable(&mut self, variable: Instance) -> Variable {
        *self.variable_ids.entry(variable).or_insert_with(|| self.variables.push(variable))
    }

    /// Reads the rest of the source of the function `name`.
    pub fn import(self, name: &Name, metadata: Metadata, shared: &Shared) -> Result<Imported> {
        let (module, local) = (&shared.numbering, &Numbering::new(metadata.local, Some(&shared.numbering)));
        let converter = Converter { metadata, module, local, owner: &|_| None };
        let mut source = FunctionSource::new(converter.convert(&self.subprogram)?);
        source.body_line = self.subprogram.get(7) as u32;
        let mut scopes = Scopes {
            converter: &converter,
            parents: &mut source.scopes,
            inlined: &mut source.inlined,
            known: FxHashMap::default(),
        };
        scopes.known.insert((self.subprogram.operand, 0), (ScopeId::FUNCTION, source.subprogram.file));

        let mut positions = Vec::with_capacity(self.locations.len());
        for run in self.locations.chunk_by(|a, b| (a.scope, a.inlined_at) == (b.scope, b.inlined_at)) {
            let (scope, file) = if run[0].scope == 0 {
                Default::default()
            } else {
                scopes.get((run[0].scope.into(), run[0].inlined_at), 0)?
            };
            positions.extend(run.iter().map(|&Location { line, column, .. }| Position { file, line, column, scope }));
        }
        positions.truncate(positions.iter().rposition(|position| !position.scope.is_none()).map_or(0, |last| last + 1));
        source.positions = positions.into();
        source.variables.reserve(self.variables.len());
        for &(variable, call) in self.variables.values() {
            let [_, scope, name, file, line, ty, argument, flags] =
                metadata.debug_record(variable, code::LOCAL_VARIABLE)?.first();
            source.variables.push(LocalVariable {
                name: converter.name(name)?,
                ty: converter.node(ty)?,
                scope: scopes.get((scope, call), 0)?.0,
                file: converter.file(file)?,
                line: line as u32,
                argument: argument as u32,
                flags: nodes::flags(flags),
            });
        }
        for &(label, pos) in &self.labels {
            let [_, scope, name, file, line] = metadata.debug_record(label, code::LABEL)?.first();
            let (name, scope) = (converter.string(name)?.into(), scopes.get((scope, 0), 0)?.0);
            source.labels.push(SourceLabel { name, scope, file: converter.file(file)?, line: line as u32, pos });
        }

        let scopes = scopes.known;
        let id_of = |operand| match scopes.get(&(operand, 0)) {
            Some((scope, _)) => Some(scope.as_u32()),
            None => self.variable_ids.get(&(operand, 0)).map(|variable| variable.as_u32()),
        };
        let is_shared = |&operand: &u64| operand <= metadata.module.len() as u64;
        let owned =
            scopes.keys().chain(self.variables.values()).filter(|it| it.1 == 0).map(|it| it.0).filter(is_shared);
        let converter = Converter { owner: &|operand| Some((name.clone(), id_of(operand)?)), ..converter };
        Ok(Imported {
            source,
            files: local.files.iter().map(|&file| converter.source_file(file)).collect::<Result<_>>()?,
            nodes: local.nodes.iter().map(|&node| converter.table_node(node)).collect::<Result<_>>()?,
            retained: self.imports.iter().map(|&import| converter.node(import)).collect::<Result<_>>()?,
            owned: owned.filter_map(|operand| Some((operand, id_of(operand)?))).collect(),
        })
    }
}

struct Scopes<'a> {
    converter: &'a Converter<'a>,
    parents: &'a mut PrimaryMap<ScopeId, ScopeId>,
    inlined: &'a mut Vec<InlinedScope>,
    /// A block that only changes the file has the id of its parent.
    known: FxHashMap<Instance, (ScopeId, FileId)>,
}

impl Scopes<'_> {
    /// Numbers a scope, and before it those around it. `depth` counts the inlined calls that have led here.
    fn get(&mut self, (mut operand, call): Instance, depth: usize) -> Result<(ScopeId, FileId)> {
        let metadata = &self.converter.metadata;
        let mut unknown = Vec::new();
        let mut found = loop {
            if let Some(&found) = self.known.get(&(operand, call)) {
                break found;
            }
            let block = metadata.any_record(operand)?;
            if block.code == code::SUBPROGRAM && call != 0 {
                break self.add_inlined(&block, call, depth)?;
            }
            let is_cycle = unknown.len() > metadata.module.len() + metadata.local.len();
            if is_cycle || !matches!(block.code, code::LEXICAL_BLOCK | code::LEXICAL_BLOCK_FILE) {
                return Err(corrupt("a scope lies outside its function"));
            }
            unknown.push((operand, block.code, block.get(2)));
            operand = block.get(1);
        };
        for (operand, kind, file) in unknown.into_iter().rev() {
            let scope = if kind == code::LEXICAL_BLOCK { self.parents.push(found.0) } else { found.0 };
            found = (scope, self.converter.file(file)?.some().unwrap_or(found.1));
            self.known.insert((operand, call), found);
        }
        Ok(found)
    }

    fn add_inlined(&mut self, callee: &DebugRecord, call: u32, depth: usize) -> Result<(ScopeId, FileId)> {
        const FILE: usize = 4;
        if depth == MAX_INLINING {
            return Err(corrupt("inlined calls nest without end"));
        }
        let Location { line, column, scope, inlined_at } = read_location(&self.converter.metadata, call.into())?;
        let (parent, file) = self.get((scope.into(), inlined_at), depth + 1)?;
        let (scope, place) = (self.parents.push(parent), Position { file, line, column, scope: parent });
        self.inlined.push(InlinedScope { scope, callee: self.converter.node(callee.operand)?, call: place });
        let found = (scope, self.converter.file(callee.get(FILE))?);
        self.known.insert((callee.operand, call), found);
        Ok(found)
    }
}
