//! A bitcode file with its module-level tables parsed. Function bodies are only located.

use std::ops::{Range, RangeInclusive};
use std::sync::OnceLock;

use weir_ir::AliasTag;

use crate::attributes::{self, Attributes};
use crate::bitstream::{self, BlockInfo, Entry, Record, Span};
use crate::codes::{block_id, module_code};
use crate::constants::{self, Constant, Constants};
use crate::error::{Result, corrupt, unsupported};
use crate::globals::{self, Global};
use crate::layout::Layout;
use crate::metadata::{self, Metadata};
use crate::tables::{self, METADATA};
use crate::types::Types;

const VERSIONS: RangeInclusive<u32> = 19..=22;

pub struct File {
    pub bytes: Vec<u8>,
    pub info: BlockInfo,
    pub source_name: String,
    pub triple: String,
    pub assembly: String,
    pub layout: Layout,
    pub types: Types,
    pub attributes: Vec<Attributes>,
    pub globals: Vec<Global>,
    pub constants: Vec<Constant>,
    pub metadata: metadata::Index,
    /// The name of each kind of attachment that is refused, by its number.
    refused_kinds: Vec<Option<String>>,
    /// The alias tag of each metadata node that was asked for.
    pub alias_tags: Vec<OnceLock<Option<AliasTag>>>,
    pub debug: Option<crate::debug::Shared>,
    /// Without any, the metadata of loops need not be read.
    pub has_loop_pragmas: bool,
    /// Both are filled in when the module is built.
    pub flags: crate::flags::Flags,
    pub instrumentation: crate::Instrumentation,
}

impl File {
    pub fn read(bytes: Vec<u8>) -> weir_ir::Result<Self> {
        let top = bitstream::top_level(&bytes)?;
        check_version(&bytes, &top)?;
        let mut file = Self::read_module(bytes, &top)?;
        file.metadata.attachments.iter().try_for_each(|&(_, kind, _)| file.check_attachment(kind))?;
        file.debug = crate::debug::Shared::read(&file)?;
        Ok(file)
    }

    fn read_module(bytes: Vec<u8>, top: &[Span]) -> Result<Self> {
        let module = only(top, block_id::MODULE)?.ok_or_else(|| corrupt("it holds no module"))?;
        let (records, blocks) = contents(&bytes, module)?;
        let text = |code| records.iter().find(|record| record.code == code).map(Record::text).unwrap_or_default();
        if text(module_code::VERSION) != "\x02" {
            return Err(corrupt("the module has an unknown version"));
        }
        records.iter().try_for_each(|record| tables::MODULE_RECORDS.check(record.code))?;
        blocks.iter().try_for_each(|block| tables::BLOCKS.check(block.id))?;
        let assembly = records.iter().find(|record| record.code == module_code::ASSEMBLY);
        let assembly = constants::assembly_text(assembly.map_or(&[], |record| &record.fields))?;
        let info =
            only(&blocks, block_id::INFO)?.map(|span| BlockInfo::read(&bytes, span)).transpose()?.unwrap_or_default();
        let open = |id| only(&blocks, id).map(|span| span.map(|span| info.open(&bytes, span)));

        let layout = Layout::parse(&text(module_code::DATA_LAYOUT))?;
        let mut types = Types::default();
        if let Some(block) = open(block_id::TYPES)? {
            types.read(block, &layout)?;
        }
        let attributes =
            attributes::read(open(block_id::ATTRIBUTE_GROUPS)?.zip(open(block_id::ATTRIBUTE_LISTS)?), &types)?;
        let bodies = blocks.iter().copied().filter(|span| span.id == block_id::FUNCTION);
        let globals = globals::read(&records, bodies, &bytes[string_table(&bytes, top)?], &types)?;
        let (mut record, mut constants) = (Record::default(), Vec::new());
        if let Some(block) = open(block_id::CONSTANTS)? {
            constants::read(block, &types, &mut record, &mut constants)?;
        }
        let metadata = match only(&blocks, block_id::METADATA)? {
            Some(span) => metadata::Index::read(&bytes, &info, span)?,
            None => metadata::Index::default(),
        };
        metadata.used_names().try_for_each(|name| tables::require(METADATA.get(name), "the metadata", name))?;
        let refused_kinds = open(block_id::METADATA_KINDS)?.map(refused_kinds).transpose()?.unwrap_or_default();
        let (source_name, triple) = (text(module_code::SOURCE_NAME), text(module_code::TRIPLE));
        let alias_tags = vec![OnceLock::new(); metadata.len()];
        Ok(Self {
            has_loop_pragmas: crate::annotations::mentions_loop_pragma(&bytes),
            bytes,
            info,
            source_name,
            triple,
            assembly,
            layout,
            types,
            attributes,
            globals,
            constants,
            metadata,
            refused_kinds,
            alias_tags,
            debug: None,
            flags: Default::default(),
            instrumentation: Default::default(),
        })
    }

    /// Fails if metadata of this kind asks for something that Weir does not do.
    #[inline]
    pub fn check_attachment(&self, kind: u64) -> Result<()> {
        match self.refused_kinds.get(kind as usize) {
            Some(None) => Ok(()),
            Some(Some(name)) => tables::require(METADATA.get(name), "the metadata", name),
            None => Err(corrupt("a kind of metadata has no name")),
        }
    }

    pub fn attributes(&self, id: u64) -> Result<&Attributes> {
        self.attributes.get(id as usize).ok_or_else(|| corrupt("an attribute list is missing"))
    }

    pub fn constants(&self) -> Constants<'_> {
        Constants {
            types: &self.types,
            global_count: self.globals.len(),
            module: &self.constants,
            local: &[],
            first_local: 0,
        }
    }

    pub fn metadata<'a>(&'a self, local: &'a metadata::Index, constants: Constants<'a>) -> Metadata<'a> {
        Metadata { bytes: &self.bytes, info: &self.info, module: &self.metadata, local, constants }
    }
}

fn refused_kinds(mut block: bitstream::Block) -> Result<Vec<Option<String>>> {
    let (mut kinds, mut record) = (Vec::new(), Record::default());
    while block.next_record(&mut record)? {
        if record.fields.first() != Some(&(kinds.len() as u64)) {
            return Err(corrupt("the kinds of metadata are out of order"));
        }
        let name = bitstream::text(&record.fields[1..]);
        kinds.push((!METADATA.get(&name).is_accepted()).then_some(name));
    }
    Ok(kinds)
}

fn check_version(bytes: &[u8], top: &[Span]) -> weir_ir::Result<()> {
    let producer = match top.iter().find(|span| span.id == block_id::IDENTIFICATION) {
        Some(&span) => contents(bytes, span)?.0.first().map(Record::text).unwrap_or_default(),
        None => return Err(corrupt("it does not say what wrote it").into()),
    };
    let major = producer.strip_prefix("LLVM").and_then(|version| version.split('.').next()?.parse().ok());
    if major.is_some_and(|major| VERSIONS.contains(&major)) {
        return Ok(());
    }
    let (oldest, newest) = VERSIONS.into_inner();
    Err(weir_ir::Error::new(format!(
        "the bitcode was written by {producer:?}, and Weir reads that of LLVM {oldest} to {newest}; \
         make it again with a front end of one of those versions, such as clang-{newest}"
    )))
}

fn only(spans: &[Span], id: u64) -> Result<Option<Span>> {
    let mut found = spans.iter().copied().filter(|span| span.id == id);
    match (found.next(), found.next()) {
        (first, None) => Ok(first),
        _ if id == block_id::MODULE => Err(unsupported("a file with several modules")),
        _ => Err(corrupt("a block appears twice")),
    }
}

/// The records and the children of a block that uses no shared abbreviations.
fn contents(bytes: &[u8], span: Span) -> Result<(Vec<Record>, Vec<Span>)> {
    let info = BlockInfo::default();
    let mut block = info.open(bytes, span);
    let (mut records, mut blocks, mut record) = (Vec::new(), Vec::new(), Record::default());
    loop {
        match block.next(&mut record)? {
            Entry::Record => records.push(record.clone()),
            Entry::Block(span) => blocks.push(span),
            Entry::End => return Ok((records, blocks)),
        }
    }
}

fn string_table(bytes: &[u8], top: &[Span]) -> Result<Range<usize>> {
    let span = only(top, block_id::STRING_TABLE)?.ok_or_else(|| corrupt("it ends before its table of names"))?;
    Ok(contents(bytes, span)?.0.pop().unwrap_or_default().blob)
}
