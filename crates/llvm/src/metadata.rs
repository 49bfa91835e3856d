//! An index of a metadata block. Nodes stay in the file and are read when asked for, since most describe the source
//! and matter only to debug information.

use std::ops::Range;

use crate::bitstream::{BlockInfo, Bookmark, Cursor, Record, Span};
use crate::codes::metadata_code as code;
use crate::constants::Constants;
use crate::error::{Result, corrupt};

#[derive(Default)]
pub struct Index {
    items: Vec<Item>,
    block: Bookmark,
    /// Named lists of nodes, such as the module's flags.
    named: Vec<(String, Vec<u64>)>,
}

enum Item {
    Text(Range<usize>),
    Value(u64),
    Record { position: usize },
}

enum Node<'a> {
    Text(&'a [u8]),
    /// A constant or a function's value, by its number.
    Value(u64),
    /// Each operand is a node's number plus one, or zero for none.
    Tuple(Vec<u64>),
    /// A node of debug information.
    Debug,
}

impl Index {
    pub fn read(bytes: &[u8], info: &BlockInfo, span: Span, record: &mut Record) -> Result<Self> {
        let mut index = Self::default();
        let mut block = info.open(bytes, span);
        let mut name = String::new();
        while block.next_record(record)? {
            match record.code {
                code::STRINGS => index.add_strings(bytes, record)?,
                code::VALUE => index.items.push(Item::Value(record.optional(1))),
                code::NAME => name = record.text(),
                code::NAMED_NODE => index.named.push((std::mem::take(&mut name), record.fields.clone())),
                code::KIND | code::GLOBAL_ATTACHMENT | code::INDEX_OFFSET | code::INDEX => {}
                _ => index.items.push(Item::Record { position: record.position }),
            }
        }
        index.block = block.bookmark(span);
        Ok(index)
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

    pub fn named(&self, name: &str) -> &[u64] {
        self.named.iter().find(|(other, _)| other == name).map_or(&[], |(_, nodes)| nodes)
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
    fn node(&self, id: u64) -> Result<Node<'a>> {
        let (index, id) = match (id as usize).checked_sub(self.module.len()) {
            Some(id) => (self.local, id),
            None => (self.module, id as usize),
        };
        let position = match index.items.get(id).ok_or_else(|| corrupt("a metadata number is out of range"))? {
            Item::Text(range) => return Ok(Node::Text(&self.bytes[range.clone()])),
            Item::Value(value) => return Ok(Node::Value(*value)),
            Item::Record { position } => *position,
        };
        let mut record = Record::default();
        self.info.record_at(self.bytes, &index.block, position, &mut record)?;
        Ok(match record.code {
            code::NODE | code::DISTINCT_NODE => Node::Tuple(record.fields),
            _ => Node::Debug,
        })
    }

    /// The node that a tuple's operand names.
    fn operand(&self, operand: u64) -> Result<Node<'a>> {
        self.node(operand.wrapping_sub(1))
    }

    pub fn text(&self, operand: u64) -> Option<&'a [u8]> {
        if let Ok(Node::Text(text)) = self.operand(operand) { Some(text) } else { None }
    }

    pub fn integer(&self, operand: u64) -> Option<i64> {
        if let Ok(Node::Value(id)) = self.operand(operand) { self.constants.integer(id) } else { None }
    }

    pub fn tuple(&self, id: u64) -> Result<Vec<u64>> {
        match self.node(id)? {
            Node::Tuple(operands) => Ok(operands),
            _ => Err(corrupt("a metadata tuple was expected")),
        }
    }
}
