//! Reads a function's block into a listing. Both the scan and decoding go through here.
//!
//! Types of values are not tracked, which keeps the scan cheap: translation checks them.

mod instructions;
mod operands;
mod probes;
mod watched;

use std::borrow::Cow;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use weir_ir::{Name, Probes};

pub use self::watched::{FAKE_USE, Watch, Watched};
use crate::bitstream::{Entry, Record, Span};
use crate::codes::{block_id, metadata_kind};
use crate::constants::{self, Constant, Constants};
use crate::coroutines::Part;
use crate::error::{Result, corrupt};
use crate::file::File;
use crate::globals::GlobalKind;
use crate::instrument::{Instrumentation, Needs};
use crate::listing::{Action, DebugEvents, Listing, Operand};
use crate::{annotations, debug, metadata};

/// A guess at the room to reserve for a block's instructions.
const BITS_PER_INSTRUCTION: usize = 64;

struct Parser<'a> {
    file: &'a File,
    /// The function's own value number.
    id: usize,
    listing: Listing<'a>,
    privates: Vec<Name>,
    constants: Vec<Constant>,
    own_metadata: OwnMetadata,
    // Values are numbered in this order: the module's, parameters, the function's constants, results.
    first_parameter: u32,
    first_constant: u32,
    first_result: u32,
    next_value: u32,
    /// The operand for each constant or global that was used so far.
    interned: FxHashMap<u32, Operand>,
    block_count: u64,
    /// The file's indices of the calls that only carry debug information, and that the listing leaves out.
    dropped: Vec<usize>,
    /// How many instructions came before the last of those.
    dropped_after: usize,
    is_scan: bool,
    reads_debug_info: bool,
    trace: debug::Trace,
    has_bundle: bool,
    counts: probes::Counts,
    needs: Needs,
}

/// The nodes in the function's block. Most describe the source, so decoding seldom needs their index.
#[derive(Default)]
struct OwnMetadata {
    span: Option<Span>,
    index: OnceLock<metadata::Index>,
}

impl OwnMetadata {
    fn index(&self, file: &File) -> Result<&metadata::Index> {
        if let (Some(span), None) = (self.span, self.index.get()) {
            _ = self.index.set(metadata::Index::read(&file.bytes, &file.info, span)?);
        }
        Ok(self.index.get_or_init(Default::default))
    }
}

/// The listing of the function with value number `id`, given the events that its scan found.
pub fn function<'a>(file: &'a File, id: usize, part: Part, events: &'a DebugEvents) -> Result<Listing<'a>> {
    Ok(Listing { debug: Cow::Borrowed(events), ..parse(file, id, part, false)?.listing })
}

/// What a scan finds that stays out of the listing.
#[derive(Default)]
pub struct Findings {
    pub source: Option<Box<debug::Imported>>,
    pub needs: Needs,
}

/// The same, with the names behind its private symbols.
pub fn scan(file: &File, id: usize, part: Part) -> Result<(Listing<'_>, Vec<Name>, Findings)> {
    let mut parser = parse(file, id, part, true)?;
    let Parser { first_parameter, first_constant, first_result, .. } = parser;
    let constants = Constants { local: &parser.constants, first_local: first_constant as usize, ..file.constants() };
    let values = debug::Values { first_parameter, first_constant, first_result };
    let metadata = file.metadata(parser.own_metadata.index(file)?, constants);
    let draft = parser.trace.finish(&metadata, values, &mut parser.listing)?;
    let source = draft.zip(file.debug.as_ref());
    let source = source
        .map(|(draft, shared)| draft.import(&part.symbol(&file.globals[id].name), metadata, shared))
        .transpose()?;
    let Instrumentation { watch, probes, .. } = &file.instrumentation;
    watch.choose(&mut parser.listing, source.as_ref().map(|it| &it.source), |id| {
        source.as_ref()?.file(id, file, file.debug.as_ref()?)
    });
    if !probes.contains(Probes::ADDRESSES) {
        parser.listing.slot_names.clear();
    }
    Ok((parser.listing, parser.privates, Findings { source: source.map(Box::new), needs: parser.needs }))
}

fn parse(file: &File, id: usize, part: Part, is_scan: bool) -> Result<Parser<'_>> {
    let reads_debug_info = is_scan && file.debug.is_some();
    let global = &file.globals[id];
    let GlobalKind::Function { body: Some(span), attributes, convention, .. } = global.kind else {
        return Err(corrupt("a function's body is missing"));
    };
    let convention = instructions::convention(convention, Some(global))?;
    let (ty, attributes) = (file.types.get(global.ty)?, file.attributes(attributes)?);
    let first_parameter = (file.globals.len() + file.constants.len()) as u32;
    let local_count = ty.function()?.parameters.len() as u32;
    let expected = span.bits() / BITS_PER_INSTRUCTION;
    let mut parser = Parser {
        file,
        id,
        listing: Listing {
            pointer_bits: file.layout.pointer_bits,
            has_segments: file.types.has_segments,
            big_endian: file.layout.big_endian,
            ty,
            convention,
            part,
            attributes: &attributes.function,
            parameters: &attributes.parameters,
            local_count,
            block_ends: Vec::with_capacity(expected / 4),
            instructions: Vec::with_capacity(expected),
            operands: Vec::with_capacity(expected * 2),
            numbers: Vec::with_capacity(expected / 2),
            constants: Vec::with_capacity(16),
            alias_tags: Vec::new(),
            loop_hints: Vec::new(),
            assembly: Vec::new(),
            debug: Default::default(),
            probes: Probes::empty(),
            type_mark: 0,
            heat: Default::default(),
            case_weights: Vec::new(),
            slot_names: Vec::new(),
            later_references: Vec::new(),
            hooked_as: None,
            arc_counters: None,
            counts_atomically: false,
        },
        privates: Vec::new(),
        constants: Vec::new(),
        own_metadata: OwnMetadata::default(),
        first_parameter,
        first_constant: first_parameter + local_count,
        first_result: first_parameter + local_count,
        next_value: first_parameter + local_count,
        interned: FxHashMap::with_capacity_and_hasher(24, Default::default()),
        block_count: 0,
        dropped: Vec::new(),
        dropped_after: 0,
        is_scan,
        reads_debug_info,
        trace: debug::Trace::default(),
        has_bundle: false,
        counts: Default::default(),
        needs: Needs::default(),
    };
    parser.trace.locations.reserve(if reads_debug_info { expected } else { 0 });
    parser.body(span)?;
    parser.add_probes();
    Ok(parser)
}

impl Parser<'_> {
    fn body(&mut self, span: Span) -> Result<()> {
        let File { bytes, info, types, .. } = self.file;
        let mut block = info.open(bytes, span);
        let mut record = Record { fields: Vec::with_capacity(32), ..Record::default() };
        loop {
            match block.next(&mut record)? {
                Entry::Record => self.record(record.code, record.reader())?,
                Entry::Block(span) => match span.id {
                    block_id::CONSTANTS if self.listing.instructions.is_empty() => {
                        constants::read(info.open(bytes, span), types, &mut record, &mut self.constants)?;
                        self.first_result = self.first_constant + self.constants.len() as u32;
                        self.next_value = self.first_result;
                    }
                    block_id::METADATA => self.own_metadata.span = Some(span),
                    block_id::ATTACHMENTS => self.attachments(span, &mut record)?,
                    block_id::VALUE_NAMES if self.needs_slot_names() => self.name_slots(span, &mut record)?,
                    id => crate::tables::BLOCKS.check(id)?,
                },
                Entry::End => break,
            }
        }
        let ends = &self.listing.block_ends;
        if ends.len() as u64 != self.block_count || ends.last() != Some(&(self.listing.instructions.len() as u32)) {
            return Err(corrupt("a function does not have the blocks that it declares"));
        }
        Ok(())
    }

    fn needs_slot_names(&self) -> bool {
        let Instrumentation { probes, watch, .. } = &self.file.instrumentation;
        probes.contains(Probes::ADDRESSES) || self.is_scan && watch.variables == Watched::All
    }

    fn attachments(&mut self, span: Span, record: &mut Record) -> Result<()> {
        let constants =
            Constants { local: &self.constants, first_local: self.first_constant as usize, ..self.file.constants() };
        let (file, no_nodes) = (self.file, metadata::Index::default());
        // The module's nodes name none of the function's.
        let metadata_for = |node: u64| -> Result<_> {
            let is_shared = node < file.metadata.len() as u64;
            Ok(file.metadata(if is_shared { &no_nodes } else { self.own_metadata.index(file)? }, constants))
        };
        let Listing { instructions, alias_tags, loop_hints, case_weights, type_mark, .. } = &mut self.listing;
        let mut tag_numbers = FxHashMap::with_capacity_and_hasher(12, Default::default());
        let mut number_tag = |node: u64| {
            let metadata = metadata_for(node).ok()?;
            let tag = match self.file.alias_tags.get(node as usize) {
                Some(shared) => shared.get_or_init(|| annotations::alias_tag(&metadata, node)).clone(),
                None => annotations::alias_tag(&metadata, node),
            };
            let number = u16::try_from(alias_tags.len() + 1).ok()?;
            alias_tags.push(tag?);
            Some(number)
        };
        let mut block = self.file.info.open(&self.file.bytes, span);
        while block.next_record(record)? {
            // Pairs of a kind and a node follow the instruction's index. The function's own have no index.
            let (index, pairs) = record.fields.as_rchunks::<2>();
            pairs.iter().try_for_each(|&[kind, _]| file.check_attachment(kind))?;
            let &[index] = index else {
                let subprogram = pairs.iter().find(|pair| pair[0] == metadata_kind::DEBUG && self.file.debug.is_some());
                self.trace.subprogram = subprogram.map_or(0, |pair| pair[1].wrapping_add(1));
                for &[kind, node] in pairs {
                    match kind {
                        metadata_kind::PROFILE => {
                            self.counts.calls = annotations::entry_count(&metadata_for(node)?, node)
                        }
                        metadata_kind::FUNCTION_TYPE => {
                            *type_mark =
                                annotations::type_mark(&metadata_for(node)?, node, file.layout.big_endian).unwrap_or(0);
                        }
                        _ => {}
                    }
                }
                continue;
            };
            let Err(dropped_before) = self.dropped.binary_search(&(index as usize)) else { continue };
            let instruction = instructions.get_mut(index as usize - dropped_before);
            let action = &mut instruction.ok_or_else(|| corrupt("metadata is attached to no instruction"))?.action;
            for &[kind, node] in pairs {
                match (kind, &mut *action) {
                    (metadata_kind::TBAA, Action::Load(_, access) | Action::Store(access)) => {
                        access.tag = *tag_numbers.entry(node).or_insert_with(|| number_tag(node).unwrap_or(0));
                    }
                    (metadata_kind::NON_NULL, Action::Load(_, access)) => access.non_null = true,
                    (metadata_kind::OUTSIDE_FRAME, Action::Slot { outside_frame, .. }) => *outside_frame = true,
                    (metadata_kind::LOOP, Action::Jump | Action::Branch(_)) if file.has_loop_pragmas => {
                        let hint = annotations::loop_hint(&metadata_for(node)?, node);
                        loop_hints.extend(hint.map(|fields| (index as usize - dropped_before, fields)));
                    }
                    (metadata_kind::PROFILE, action @ (Action::Branch(_) | Action::Switch)) => {
                        let weights = annotations::branch_weights(&metadata_for(node)?, node).unwrap_or_default();
                        // The function's own attachments come first.
                        let is_measured = self.counts.calls.is_some();
                        self.counts.highest =
                            weights.iter().fold(self.counts.highest, |most, it| most.max(it.saturating_sub(1)));
                        match action {
                            Action::Branch(hint) if is_measured => *hint = probes::measured_hint(&weights),
                            Action::Branch(hint) => *hint = annotations::stated_hint(&weights),
                            _ if is_measured => {
                                case_weights.push((index as usize - dropped_before, probes::coarse_weights(&weights)))
                            }
                            _ => {}
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn constants(&self) -> Constants<'_> {
        Constants { local: &self.constants, first_local: self.first_constant as usize, ..self.file.constants() }
    }
}
