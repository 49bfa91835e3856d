//! The container of bitcode: nested blocks of records, each a code and a list of integers.
//!
//! A block states its length, so walking one steps over its children and only reports where they lie. Any thread can
//! open such a [`Span`] later, which is how function bodies are read in parallel and on demand. Fields are cut from
//! whole 64-bit loads and bounds are checked once a record, because every rebuild reads every record.

use std::ops::Range;

use crate::error::{Result, corrupt};

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;
const SET_BLOCK_ID: u64 = 1;

/// Where the contents of a block lie, in bits.
#[derive(Clone, Copy)]
pub struct Span {
    pub id: u64,
    width: u8,
    start: usize,
    end: usize,
}

impl Span {
    pub fn bits(self) -> usize {
        self.end - self.start
    }
}

pub enum Entry {
    /// The record is in the buffer that the caller passed.
    Record,
    Block(Span),
    End,
}

#[derive(Clone, Default)]
pub struct Record {
    pub code: u64,
    pub fields: Vec<u64>,
    /// The codes of the records that are only an array of bytes. Those go into `text` where they can, as `fields`
    /// would take eight times the memory.
    pub text_codes: &'static [u64],
    pub text: Vec<u8>,
    /// A bit for each code whose fields are not wanted. They may then be left out.
    pub skipped_codes: u64,
    /// The bytes of the file that the record carries unpacked.
    pub blob: Range<usize>,
    /// Where the record starts, for [`Block::record_at`].
    pub position: usize,
}

/// The abbreviations that all blocks of a kind start with.
#[derive(Default)]
pub struct BlockInfo(Vec<(u64, Vec<Abbreviation>)>);

/// A walk over one block.
pub struct Block<'a> {
    cursor: Cursor<'a>,
    width: u8,
    inherited: &'a [Abbreviation],
    own: Vec<Abbreviation>,
}

/// What is needed to read a block's records again in any order.
#[derive(Default)]
pub struct Bookmark {
    id: u64,
    width: u8,
    end: usize,
    own: Vec<Abbreviation>,
}

struct Abbreviation {
    code: Encoding,
    scalars: Box<[Encoding]>,
    tail: Tail,
}

/// How a field is stored. One formula reads literals, fixed fields and the first chunk of variable ones, because a
/// branch on the kind is hard to predict.
#[derive(Clone, Copy, Default)]
struct Encoding {
    literal: u64,
    mask: u32,
    /// The bit that says that another chunk follows, or zero.
    more: u32,
    width: u8,
    is_char6: bool,
}

impl Encoding {
    fn literal(literal: u64) -> Self {
        Self { literal, ..Self::default() }
    }

    fn fixed(width: u8) -> Self {
        Self { width, mask: u32::MAX >> (32 - width), ..Self::default() }
    }

    fn variable(width: u8) -> Self {
        Self { more: 1 << (width - 1), ..Self::fixed(width) }
    }
}

#[derive(Clone, Copy)]
enum Tail {
    None,
    Array(Encoding),
    Blob,
}

/// The blocks at the top of a file, which follow its four magic bytes.
pub fn top_level(bytes: &[u8]) -> Result<Vec<Span>> {
    let mut cursor = Cursor { bytes, bit: 32, end: bytes.len() * 8 };
    let mut spans = Vec::new();
    // Archivers may pad a file, but by less than the smallest block.
    while cursor.bit + 64 < cursor.end {
        if cursor.fixed(2) != ENTER_BLOCK {
            return Err(corrupt("a block was expected"));
        }
        spans.push(cursor.step_over_block()?);
    }
    Ok(spans)
}

impl BlockInfo {
    pub fn read(bytes: &[u8], span: Span) -> Result<Self> {
        let mut cursor = Cursor { bytes, bit: span.start, end: span.end };
        let mut kinds: Vec<(u64, Vec<Abbreviation>)> = Vec::new();
        let mut record = Record::default();
        loop {
            match cursor.fixed(span.width) {
                END_BLOCK => return Ok(Self(kinds)),
                DEFINE_ABBREVIATION => {
                    let (_, list) = kinds.last_mut().ok_or_else(|| corrupt("an abbreviation belongs to no block"))?;
                    list.push(cursor.abbreviation()?);
                }
                id => {
                    cursor.record(id, &[], &[], &mut record)?;
                    if record.code == SET_BLOCK_ID {
                        kinds.push((record.reader().next()?, Vec::new()));
                    }
                }
            }
        }
    }

    pub fn open<'a>(&'a self, bytes: &'a [u8], span: Span) -> Block<'a> {
        let cursor = Cursor { bytes, bit: span.start, end: span.end };
        Block { cursor, width: span.width, inherited: self.abbreviations(span.id), own: Vec::new() }
    }

    /// Reads again the record that was found at `position`.
    pub fn record_at(&self, bytes: &[u8], block: &Bookmark, position: usize, record: &mut Record) -> Result<()> {
        let mut cursor = Cursor { bytes, bit: position, end: block.end };
        let id = cursor.fixed(block.width);
        cursor.record(id, self.abbreviations(block.id), &block.own, record)
    }

    fn abbreviations(&self, id: u64) -> &[Abbreviation] {
        self.0.iter().find(|(kind, _)| *kind == id).map_or(&[], |(_, list)| list)
    }
}

impl Block<'_> {
    #[inline]
    pub fn next(&mut self, record: &mut Record) -> Result<Entry> {
        loop {
            record.position = self.cursor.bit;
            match self.cursor.fixed(self.width) {
                END_BLOCK if self.cursor.bit.next_multiple_of(32) == self.cursor.end => return Ok(Entry::End),
                END_BLOCK => return Err(corrupt("a block is not as long as it says")),
                ENTER_BLOCK => return self.cursor.step_over_block().map(Entry::Block),
                DEFINE_ABBREVIATION => self.own.push(self.cursor.abbreviation()?),
                id => return self.cursor.record(id, self.inherited, &self.own, record).map(|()| Entry::Record),
            }
        }
    }

    /// Reads the next record, passing over inner blocks. Returns false at the end.
    pub fn next_record(&mut self, record: &mut Record) -> Result<bool> {
        loop {
            match self.next(record)? {
                Entry::Record => return Ok(true),
                Entry::Block(_) => {}
                Entry::End => return Ok(false),
            }
        }
    }

    pub fn bookmark(self, span: Span) -> Bookmark {
        Bookmark { id: span.id, width: self.width, end: span.end, own: self.own }
    }
}

/// Reads past `end` give arbitrary bits; [`Cursor::check`] reports them afterwards.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    bytes: &'a [u8],
    bit: usize,
    end: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, bit: 0, end: bytes.len() * 8 }
    }

    /// At least the next 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let byte = self.bit / 8;
        let word = match self.bytes.get(byte..byte + 8).and_then(|word| word.try_into().ok()) {
            Some(word) => u64::from_le_bytes(word),
            None => last_word(self.bytes, byte),
        };
        word >> (self.bit % 8)
    }

    #[inline(always)]
    fn fixed(&mut self, width: u8) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.bit += usize::from(width);
        value
    }

    /// An integer in chunks of `width` bits, whose top bit says that another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u8) -> u64 {
        let more = 1 << (width - 1);
        let mut chunk = self.fixed(width);
        let mut value = chunk & (more - 1);
        let mut shift = width - 1;
        while chunk & more != 0 && shift < 64 {
            chunk = self.fixed(width);
            value |= (chunk & (more - 1)) << shift;
            shift += width - 1;
        }
        value
    }

    #[inline(always)]
    fn scalar(&mut self, encoding: Encoding) -> u64 {
        const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        let chunk = self.peek() as u32 & encoding.mask;
        if chunk & encoding.more != 0 {
            return self.variable(encoding.width);
        }
        self.bit += usize::from(encoding.width);
        if encoding.is_char6 { CHAR6[chunk as usize % 64].into() } else { u64::from(chunk) | encoding.literal }
    }

    /// The same as `variable(6)`, without a branch on the length of numbers of up to four chunks.
    #[inline(always)]
    fn variable6(&mut self) -> u64 {
        let word = self.peek();
        let last_chunks = !word & 0o40_40_40_40;
        if last_chunks == 0 {
            return self.variable(6);
        }
        self.bit += last_chunks.trailing_zeros() as usize + 1;
        let chunks = word & (last_chunks ^ (last_chunks - 1));
        chunks & 31 | chunks >> 1 & 31 << 5 | chunks >> 2 & 31 << 10 | chunks >> 3 & 31 << 15
    }

    /// Passes over `count` numbers by counting their last chunks, nine chunks at a time.
    #[inline(always)]
    fn skip_variable6(&mut self, mut count: usize) {
        while count > 0 && self.bit <= self.end {
            let mut last_chunks = !self.peek() & 0o40_40_40_40_40_40_40_40_40;
            let found = last_chunks.count_ones() as usize;
            if found >= count {
                (1..count).for_each(|_| last_chunks &= last_chunks - 1);
                self.bit += last_chunks.trailing_zeros() as usize + 1;
                return;
            }
            (self.bit, count) = (self.bit + 9 * 6, count - found);
        }
    }

    #[inline(always)]
    pub fn check(&self) -> Result<()> {
        if self.bit <= self.end { Ok(()) } else { Err(corrupt("a record runs past the end of its block")) }
    }

    /// A number of items that take at least a bit each, so that it is safe to allocate for.
    #[inline(always)]
    fn count(&mut self, width: u8) -> Result<usize> {
        let count = self.variable(width);
        if count > self.end.saturating_sub(self.bit) as u64 {
            return Err(corrupt("a record is longer than its block"));
        }
        Ok(count as usize)
    }

    fn step_over_block(&mut self) -> Result<Span> {
        let id = self.variable(8);
        let width = self.variable(4);
        self.bit = self.bit.next_multiple_of(32);
        let bits = self.fixed(32) * 32;
        if self.bit as u64 + bits > self.end as u64 {
            return Err(corrupt("it ends in the middle of a block"));
        }
        if !(2..=32).contains(&width) {
            return Err(corrupt("a block has a bad header"));
        }
        let start = self.bit;
        self.bit += bits as usize;
        Ok(Span { id, width: width as u8, start, end: self.bit })
    }

    #[inline(always)]
    fn record(&mut self, id: u64, inherited: &[Abbreviation], own: &[Abbreviation], out: &mut Record) -> Result<()> {
        // A copy stays in registers while the fields are stored.
        let mut cursor = *self;
        out.fields.clear();
        if id == UNABBREVIATED {
            out.code = cursor.variable6();
            let count = cursor.count(6)?;
            if out.code < 64 && out.skipped_codes >> out.code & 1 != 0 {
                cursor.skip_variable6(count);
            } else {
                for _ in 0..count {
                    out.fields.push(cursor.variable6());
                }
            }
        } else {
            let index = (id as usize).wrapping_sub(4);
            let abbreviation = inherited.get(index).or_else(|| own.get(index - inherited.len()));
            let abbreviation = abbreviation.ok_or_else(|| corrupt("a record has an unknown abbreviation"))?;
            out.code = cursor.scalar(abbreviation.code);
            for &encoding in &abbreviation.scalars {
                out.fields.push(cursor.scalar(encoding));
            }
            match abbreviation.tail {
                Tail::None => {}
                Tail::Array(element) if out.text_codes.contains(&out.code) && out.fields.is_empty() => {
                    out.text = (0..cursor.count(6)?).map(|_| cursor.scalar(element) as u8).collect();
                }
                Tail::Array(element) => {
                    let count = cursor.count(6)?;
                    for _ in 0..count {
                        out.fields.push(cursor.scalar(element));
                    }
                }
                Tail::Blob => {
                    let length = cursor.count(6)?;
                    let start = cursor.bit.next_multiple_of(32) / 8;
                    out.blob = start..start + length;
                    cursor.bit = (out.blob.end * 8).next_multiple_of(32);
                }
            }
        }
        self.bit = cursor.bit;
        self.check()
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        let bad = || corrupt("an abbreviation is malformed");
        let mut scalars = Vec::new();
        let mut tail = Tail::None;
        let mut left = self.count(5)?;
        while left > 0 {
            left -= 1;
            match self.operand()? {
                Operand::Scalar(encoding) => scalars.push(encoding),
                Operand::Blob if left == 0 => tail = Tail::Blob,
                Operand::Array if left == 1 => {
                    let Operand::Scalar(element) = self.operand()? else { return Err(bad()) };
                    (tail, left) = (Tail::Array(element), 0);
                }
                _ => return Err(bad()),
            }
        }
        self.check()?;
        let (&code, scalars) = scalars.split_first().ok_or_else(bad)?;
        Ok(Abbreviation { code, scalars: scalars.into(), tail })
    }

    fn operand(&mut self) -> Result<Operand> {
        if self.fixed(1) == 1 {
            return Ok(Operand::Scalar(Encoding::literal(self.variable(8))));
        }
        let kind = self.fixed(3);
        let width = if matches!(kind, 1 | 2) { self.variable(5) } else { 0 };
        Ok(match (kind, width) {
            (1 | 2, 0) => Operand::Scalar(Encoding::literal(0)),
            (1, 1..=32) => Operand::Scalar(Encoding::fixed(width as u8)),
            (2, 2..=32) => Operand::Scalar(Encoding::variable(width as u8)),
            (3, _) => Operand::Array,
            (4, _) => Operand::Scalar(Encoding { is_char6: true, ..Encoding::fixed(6) }),
            (5, _) => Operand::Blob,
            _ => return Err(corrupt("an abbreviation has an unknown encoding")),
        })
    }
}

enum Operand {
    Scalar(Encoding),
    Array,
    Blob,
}

#[cold]
fn last_word(bytes: &[u8], from: usize) -> u64 {
    bytes.iter().skip(from).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

impl Record {
    pub fn reader(&self) -> Fields<'_> {
        Fields(&self.fields)
    }

    /// A field that older writers, or abbreviations, leave out when it is zero.
    pub fn optional(&self, index: usize) -> u64 {
        self.fields.get(index).copied().unwrap_or(0)
    }

    pub fn text(&self) -> String {
        text(&self.fields)
    }
}

/// The fields of a record that are still to be read.
pub struct Fields<'a>(pub &'a [u64]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn next(&mut self) -> Result<u64> {
        self.0.split_off_first().copied().ok_or_else(too_short)
    }

    pub fn next_or_zero(&mut self) -> u64 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn take(&mut self, count: u64) -> Result<&'a [u64]> {
        self.0.split_off(..count as usize).ok_or_else(too_short)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<&'a [u64; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(too_short)?;
        self.0 = rest;
        Ok(array)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn text_to_nul(&mut self) -> Result<String> {
        let length = self.0.iter().position(|&character| character == 0).ok_or_else(too_short)?;
        Ok(text(&self.take(length as u64 + 1)?[..length]))
    }

    /// Passes over the two bounds of a range of `bits`-wide integers.
    pub fn skip_range(&mut self, bits: u64) -> Result<()> {
        let words = if bits > 64 { self.next().map(|both| (both & 0xffff_ffff) + (both >> 32))? } else { 2 };
        self.take(words).map(drop)
    }
}

fn too_short() -> crate::error::Fault {
    corrupt("a record is too short")
}

pub fn text(characters: &[u64]) -> String {
    weir_ir::debug_info::path_text(&characters.iter().map(|&byte| byte as u8).collect::<Vec<_>>())
}

/// Undoes the encoding that keeps the sign in the lowest bit.
pub fn signed(field: u64) -> i64 {
    match (field >> 1, field & 1) {
        (magnitude, 0) => magnitude as i64,
        (0, _) => i64::MIN,
        (magnitude, _) => -(magnitude as i64),
    }
}
