//! An index of a metadata block. Nodes stay in the file and are read when asked for, since most describe the source
//! and matter only to debug information.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::bitstream::{BlockInfo, Bookmark, Cursor, Record, Span};
use crate::codes::metadata_code as code;
use crate::constants::{Constants, Form};
use crate::error::{Result, corrupt};

/// A guess at the room to reserve for a block's items.
const BITS_PER_ITEM: usize = 256;

/// A shorter tuple is quicker to read again than to keep.
const LONG_TUPLE: usize = 64;

#[derive(Default)]
pub struct Index {
    items: Vec<Item>,
    block: Bookmark,
    /// Named lists of nodes, such as the module's flags.
    named: Vec<(String, Vec<u64>)>,
    /// The value number of a variable or a declared function, a kind of attachment, and a node.
    pub attachments: Vec<(u64, u64, u64)>,
    /// See [`Metadata::kept_tuple`].
    long_tuples: Mutex<FxHashMap<u64, Arc<[u64]>>>,
}

enum Item {
    Text(Range<usize>),
    /// A constant or a function's value, by its number.
    Value(u64),
    Record {
        code: u64,
        position: usize,
    },
}

/// The fields of a node of debug information.
pub struct DebugRecord {
    pub operand: u64,
    pub code: u64,
    fields: Vec<u64>,
}

impl DebugRecord {
    /// Older writers leave out the later fields, which are then zero.
    pub fn get(&self, index: usize) -> u64 {
        self.fields.get(index).copied().unwrap_or(0)
    }

    pub fn first<const N: usize>(&self) -> [u64; N] {
        std::array::from_fn(|index| self.get(index))
    }
}

enum Node<'a> {
    Text(&'a [u8]),
    Value,
    Record(Record),
}

impl Index {
    pub fn read(bytes: &[u8], info: &BlockInfo, span: Span) -> Result<Self> {
        let wanted = [code::STRINGS, code::VALUE, code::NAME, code::NAMED_NODE, code::GLOBAL_ATTACHMENT];
        let skipped_codes = wanted.iter().fold(!0, |codes, code| codes & !(1 << code));
        let record = &mut Record { skipped_codes, ..Self::room_for_a_node() };
        let mut index = Self { items: Vec::with_capacity(span.bits() / BITS_PER_ITEM), ..Self::default() };
        let mut block = info.open(bytes, span);
        let mut name = String::new();
        while block.next_record(record)? {
            match record.code {
                code::STRINGS => index.add_strings(bytes, record)?,
                code::VALUE => index.items.push(Item::Value(record.optional(1))),
                code::NAME => name = record.text(),
                code::NAMED_NODE => index.named.push((std::mem::take(&mut name), record.fields.clone())),
                code::GLOBAL_ATTACHMENT => {
                    let (value, pairs) = record.fields.as_rchunks::<2>();
                    let value = *value.first().ok_or_else(|| corrupt("metadata is attached to no symbol"))?;
                    index.attachments.extend(pairs.iter().map(|&[kind, node]| (value, kind, node)));
                }
                code::KIND | code::INDEX_OFFSET | code::INDEX => {}
                code => {
                    crate::tables::NODES.check(code)?;
                    index.items.push(Item::Record { code, position: record.position });
                }
            }
        }
        index.block = block.bookmark(span);
        Ok(index)
    }

    fn room_for_a_node() -> Record {
        Record { fields: Vec::with_capacity(24), ..Record::default() }
    }

    /// The blob holds all the lengths, and then all the characters.
    fn add_strings(&mut self, bytes: &[u8], record: &Record) -> Result<()> {
        let bad = || corrupt("metadata strings are malformed");
        let mut fields = record.reader();
        let (count, offset) = (fields.next()?, fields.next()? as usize);
        let mut lengths =
            Cursor::new(bytes.get(record.blob.clone()).and_then(|blob| blob.get(..offset)).ok_or_else(bad)?);
        let mut start = record.blob.start + offset;
        for _ in 0..count {
            let end = start.checked_add(lengths.variable(6) as usize).filter(|&end| end <= record.blob.end);
            let end = end.ok_or_else(bad)?;
            lengths.check()?;
            self.items.push(Item::Text(start..end));
            start = end;
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// The code of each item's record.
    pub fn codes(&self) -> impl Iterator<Item = u64> {
        self.items.iter().map(Item::code)
    }

    /// The names of the lists that are not empty.
    pub fn used_names(&self) -> impl Iterator<Item = &str> {
        self.named.iter().filter(|(_, nodes)| !nodes.is_empty()).map(|(name, _)| &**name)
    }

    pub fn named(&self, name: &str) -> &[u64] {
        self.named.iter().find(|(other, _)| other == name).map_or(&[], |(_, nodes)| nodes)
    }
}

impl Item {
    fn code(&self) -> u64 {
        match *self {
            Self::Text(_) => code::STRINGS,
            Self::Value(_) => code::VALUE,
            Self::Record { code, .. } => code,
        }
    }
}

/// The nodes that a function sees: the module's, and then its own.
#[derive(Clone, Copy)]
pub struct Metadata<'a> {
    pub bytes: &'a [u8],
    pub info: &'a BlockInfo,
    pub module: &'a Index,
    pub local: &'a Index,
    pub constants: Constants<'a>,
}

impl<'a> Metadata<'a> {
    fn item(&self, id: u64) -> Option<(&'a Index, &'a Item)> {
        let (index, id) = match (id as usize).checked_sub(self.module.len()) {
            Some(id) => (self.local, id),
            None => (self.module, id as usize),
        };
        Some((index, index.items.get(id)?))
    }

    fn node(&self, id: u64) -> Result<Node<'a>> {
        let (index, item) = self.item(id).ok_or_else(|| corrupt("a metadata number is out of range"))?;
        let position = match item {
            Item::Text(range) => return Ok(Node::Text(&self.bytes[range.clone()])),
            Item::Value(_) => return Ok(Node::Value),
            Item::Record { position, .. } => *position,
        };
        let mut record = Index::room_for_a_node();
        self.info.record_at(self.bytes, &index.block, position, &mut record)?;
        Ok(Node::Record(record))
    }

    /// The node that a tuple's operand names.
    fn operand(&self, operand: u64) -> Result<Node<'a>> {
        self.node(operand.wrapping_sub(1))
    }

    pub fn text(&self, operand: u64) -> Option<&'a [u8]> {
        if let Ok(Node::Text(text)) = self.operand(operand) { Some(text) } else { None }
    }

    pub fn integer(&self, operand: u64) -> Option<i64> {
        self.constants.integer(self.value(operand)?)
    }

    /// An integer, sign-extended, or the bits of a float.
    pub fn number(&self, operand: u64) -> Option<i128> {
        match (self.integer(operand), &self.constants.get(self.value(operand)?).ok()?.form) {
            (Some(integer), _) => Some(integer.into()),
            (None, &Form::Bits(bits)) => Some(bits as i128),
            (None, Form::Zero) => Some(0),
            _ => None,
        }
    }

    /// The number of the constant or the function's value that an operand names.
    pub fn value(&self, operand: u64) -> Option<u64> {
        if let (_, &Item::Value(id)) = self.item(operand.wrapping_sub(1))? { Some(id) } else { None }
    }

    pub fn code(&self, operand: u64) -> Option<u64> {
        Some(self.item(operand.wrapping_sub(1))?.1.code())
    }

    pub fn any_record(&self, operand: u64) -> Result<DebugRecord> {
        match self.operand(operand)? {
            Node::Record(Record { code, fields, .. }) => Ok(DebugRecord { operand, code, fields }),
            _ => Err(corrupt("a node of debug information was expected")),
        }
    }

    pub fn debug_record(&self, operand: u64, code: u64) -> Result<DebugRecord> {
        let record = self.any_record(operand)?;
        if record.code == code { Ok(record) } else { Err(corrupt("a node of debug information is of the wrong kind")) }
    }

    /// The operations of a debug expression.
    pub fn expression(&self, operand: u64) -> Result<Vec<u64>> {
        Ok(self.debug_record(operand, code::EXPRESSION)?.fields.get(1..).unwrap_or_default().to_vec())
    }

    /// The tuple that an operand names, if it names one.
    pub fn list(&self, operand: u64) -> Result<Vec<u64>> {
        operand.checked_sub(1).map_or(Ok(Vec::new()), |id| self.tuple(id))
    }

    /// For a tuple that may be asked for as often as it has operands, as a struct is by the alias tag of each member.
    pub fn kept_tuple(&self, id: u64) -> Result<Arc<[u64]>> {
        let index = self.item(id).map_or(self.local, |(index, _)| index);
        let kept = || index.long_tuples.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(tuple) = kept().get(&id) {
            return Ok(tuple.clone());
        }
        let tuple: Arc<[u64]> = self.tuple(id)?.into();
        if tuple.len() >= LONG_TUPLE {
            kept().insert(id, tuple.clone());
        }
        Ok(tuple)
    }

    /// Each operand is a node's number plus one, or zero for none.
    pub fn tuple(&self, id: u64) -> Result<Vec<u64>> {
        match self.node(id)? {
            Node::Record(Record { code: code::NODE | code::DISTINCT_NODE, fields, .. }) => Ok(fields),
            _ => Err(corrupt("a metadata tuple was expected")),
        }
    }
}
