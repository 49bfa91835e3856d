//! A function's machine code, and the buffer that all targets write it into.

use serde::{Deserialize, Serialize};

use crate::{
    Align, Block, Facts, Frame, Function, Reg, SecondaryMap, Slot, SlotKind, StackMaps, SymbolId, SymbolRef, Value,
    assembly,
};

/// The variable that holds the stack protector's value, where that is not in the thread's block.
pub const STACK_GUARD: &str = "__stack_chk_guard";

/// The machine code of one function. Nothing in it depends on where the function or any symbol ends up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code {
    pub text: Section,
    /// Constants and jump tables, for a read-only section.
    pub constants: Section,
    /// What [`RelocTarget::Symbol`] indexes. Only symbols that are referred to are listed.
    pub symbols: Vec<SymbolRef>,
    /// The offset of each `LabelAddr` label, sorted by label. A label that is not listed stands for the start.
    pub labels: Vec<(u32, u32)>,
    pub unwind: Vec<(u32, Unwind)>,
    /// What undoes the prologue, under [`Target::indexed_unwinding`].
    pub unwind_opcodes: Vec<u8>,
    /// The offset at which callers in the same module enter.
    pub local_entry: u8,
    /// The bytes of stack that it takes, besides those of an `Alloca`.
    pub frame_size: u32,
    /// No less than all that it takes of the stack, from its caller's stack pointer, again without `Alloca`.
    pub stack_depth: u32,
    pub has_dynamic_stack: bool,
    /// The code that comes before the function's address.
    pub prefix: Vec<u8>,
    /// The bytes between those and the function's address.
    pub type_mark: Option<[u8; 8]>,
    pub heat: crate::Heat,
    /// The offset of the instructions that a tracer may overwrite. It is negative if they start in the prefix.
    pub patch_site: Option<i32>,
    /// The statements that need the assembler, ascending.
    pub fragments: Vec<assembly::Fragment>,
    pub handlers: Option<Handlers>,
    pub stack_maps: StackMaps,
}

/// How an unwinder finds a function's landing pads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handlers {
    /// The routine that reads the table, as an index of [`Code::symbols`].
    pub personality: u32,
    /// The offset of the table in the constants.
    pub table: u32,
    /// The offsets there of its actions, and of the end of its types.
    pub actions: u32,
    pub types_end: u32,
    /// The types before that end, as indices of [`Code::symbols`]. Each has four bytes, for the object to fill with
    /// the distance to a cell that holds its address.
    pub types: Vec<Option<u32>>,
    /// Under [`Target::indexed_unwinding`], the words of the filters after that end, each a type in the same way or zero.
    pub filters: Vec<Option<u32>>,
    pub ranges: Vec<HandledRange>,
}

/// A range of code that a table of [`Handlers`] lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HandledRange {
    pub start: u32,
    pub end: u32,
    /// The offset of its landing pad, or 0 if exceptions pass through.
    pub landing: u32,
    /// One more than the offset of its first action, or 0 if it only cleans up.
    pub action: u32,
}

impl Code {
    /// All that comes before the function's address.
    pub fn leading_bytes(&self) -> Vec<u8> {
        self.prefix.iter().chain(self.type_mark.iter().flatten()).copied().collect()
    }
}

impl HandledRange {
    pub fn without_handler(start: u32, end: u32) -> Self {
        Self { start, end, landing: 0, action: 0 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    pub bytes: Vec<u8>,
    pub align: Align,
    pub relocs: Vec<Reloc>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reloc {
    pub offset: u32,
    /// The ELF relocation type.
    pub kind: u32,
    pub target: RelocTarget,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RelocTarget {
    Symbol(u32),
    /// The start of the function's own text.
    Text,
    /// The start of the function's own constants.
    Constants,
}

/// A change to the unwind rules, with DWARF register numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unwind {
    /// The canonical frame address is a register plus an offset.
    Cfa(u16, i32),
    CfaOffset(i32),
    /// A register is saved at an offset from the canonical frame address.
    Saved(u16, i32),
    /// A register holds its caller's value again.
    Reloaded(u16),
    /// The return address has gained its signature, or lost it.
    ToggleSignature,
    Remember,
    Restore,
}

/// A place in the text, known once branches have their sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// A place in the text while it is written: the bytes so far, and the gaps so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    pub bytes: u32,
    pub gaps: u32,
}

/// A part of the text whose size depends on the layout.
#[derive(Clone, Copy, Debug)]
pub enum Gap {
    Branch {
        kind: u32,
        to: Label,
    },
    /// Padding to `align`, unless that takes more than `max` bytes.
    Align {
        align: Align,
        max: u8,
    },
    /// Padding before a hot loop, which ends at the label. How much depends on the loop's size.
    Loop {
        end: Label,
    },
}

/// What an instruction refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    Symbol(SymbolId),
    /// A library function that the IR does not name, such as `__tls_get_addr`.
    Runtime(&'static str),
    /// An offset in the function's constants.
    Constant(u32),
    /// The label of a `LabelAddr`.
    Address(u32),
    Label(Label),
}

/// A word of data that instructions load from a pool nearby.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Literal {
    pub label: Label,
    /// No later than its first load.
    pub wanted: Mark,
    /// The word itself, or the addend of a relocation.
    pub value: i64,
    /// With its type, and the place that it counts from instead of its own.
    pub reference: Option<(u32, Destination, Option<Mark>)>,
}

/// Machine code in the making. Shared code sizes the gaps and turns it into [`Code`].
#[derive(Default)]
pub struct CodeBuffer {
    /// Encoders append to this. It leaves out the gaps.
    pub bytes: Vec<u8>,
    /// The target's choice among its encodings, for the whole function.
    pub mode: u8,
    pub gaps: Vec<(u32, Gap)>,
    pub labels: Vec<Option<Mark>>,
    /// The end of an instruction that the encoder may still merge with the next, since no label follows it.
    pub open: Option<Mark>,
    /// Where, the relocation type, what, and the addend.
    pub references: Vec<(Mark, u32, Destination, i64)>,
    /// The references, by index, that count from another place than their own.
    pub anchors: Vec<(usize, Mark)>,
    /// An instruction that ended at the first place has moved to the second, into the delay slot of a later one.
    pub delayed: Option<(Mark, Mark)>,
    /// Where the last call returns to, if more of its instructions follow there.
    pub returns_to: Option<Mark>,
    /// Those that have no place yet.
    pub literals: Vec<Literal>,
    pub unwind: Vec<(Mark, Unwind)>,
    pub unwind_opcodes: Vec<u8>,
    pub local_entry: u8,
    pub constants: Section,
    /// Each table's offset in the constants, and its entries.
    pub jump_tables: Vec<(u32, Vec<Label>)>,
    constant_offsets: rustc_hash::FxHashMap<smallvec::SmallVec<[u8; 16]>, u32>,
}

impl CodeBuffer {
    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { bytes: self.bytes.len() as u32, gaps: self.gaps.len() as u32 }
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = Some(self.mark());
        self.open = None;
    }

    /// A jump whose `kind`, such as a condition code, means something to the target alone.
    #[inline]
    pub fn branch(&mut self, kind: u32, to: Label) {
        self.gaps.push((self.bytes.len() as u32, Gap::Branch { kind, to }));
    }

    /// The label of the function's first byte.
    pub fn start(&mut self) -> Label {
        self.labels.push(Some(Mark::default()));
        Label(self.labels.len() as u32 - 1)
    }

    /// Says that the next bytes hold a relocation of ELF type `kind`.
    #[inline]
    pub fn reference(&mut self, kind: u32, to: Destination, addend: i64) {
        self.references.push((self.mark(), kind, to, addend));
    }

    /// Says that `rule` holds from here on.
    pub fn unwind(&mut self, rule: Unwind) {
        self.unwind.push((self.mark(), rule));
    }

    /// A read-only copy of `bytes`, aligned to their size.
    pub fn constant(&mut self, bytes: &[u8]) -> Destination {
        let offset = self.constant_offsets.entry(bytes.into());
        Destination::Constant(*offset.or_insert_with(|| self.constants.append(bytes, Align::of(bytes.len() as u64))))
    }

    /// The entries of a `Lookup`, as an array.
    pub fn lookup_table(&mut self, f: &Function, lookup: Value) -> Destination {
        let size = f[lookup].ty.bytes() as usize;
        let mut bytes = Vec::new();
        for &entry in &f.args(lookup)[1..] {
            match f.target.big_endian {
                true => bytes.extend(&f[entry].aux.to_be_bytes()[8 - size..]),
                false => bytes.extend(&f[entry].aux.to_le_bytes()[..size]),
            }
        }
        Destination::Constant(self.constants.append(&bytes, Align::of(size as u64).max(f.target.symbol_align)))
    }

    /// A table of 32-bit distances from the table's start to each of `entries`.
    pub fn jump_table(&mut self, entries: Vec<Label>) -> Destination {
        let offset = self.constants.append(&vec![0; 4 * entries.len()], Align::of(4));
        self.jump_tables.push((offset, entries));
        Destination::Constant(offset)
    }
}

impl Section {
    fn append(&mut self, bytes: &[u8], align: Align) -> u32 {
        let offset = self.bytes.len().next_multiple_of(align.bytes() as usize);
        self.align = self.align.max(align);
        self.bytes.resize(offset, 0);
        self.bytes.extend_from_slice(bytes);
        offset as u32
    }
}

/// What an encoder works with.
pub struct Emitter<'a> {
    pub f: &'a Function,
    pub facts: &'a dyn Facts,
    pub frame: Frame,
    /// Each slot's offset in its part of the frame.
    pub slot_offsets: &'a SecondaryMap<Slot, u32>,
    /// Where a jump to each block goes. Blocks that only jump share their target's label.
    pub block_labels: &'a SecondaryMap<Block, Label>,
    /// The label of the code that follows the current block, which needs no jump.
    pub fallthrough: Option<Label>,
    /// A later instruction reads the flags as they are now, so a `Transfer` must keep them.
    pub flags_live: bool,
    pub code: CodeBuffer,
}

impl Emitter<'_> {
    /// The address of `slot`, as a register and an offset.
    #[inline]
    pub fn slot_address(&self, slot: Slot) -> (Reg, i32) {
        let (base, start) = match self.f.slots[slot].kind {
            SlotKind::Incoming => self.frame.incoming,
            SlotKind::Outgoing => self.frame.outgoing,
            _ => self.frame.locals,
        };
        (base, start + self.slot_offsets[slot] as i32)
    }

    /// Appends a branch of `kind`, unless `to` comes next.
    pub fn jump(&mut self, kind: u32, to: Label) {
        if self.fallthrough != Some(to) {
            self.code.branch(kind, to);
        }
    }

    /// A table of where each successor of `terminator` leads.
    pub fn jump_table(&mut self, terminator: Value) -> Destination {
        let edges = self.f.succs(self.f[terminator].block());
        self.code.jump_table(edges.iter().map(|edge| self.block_labels[edge.block]).collect())
    }

    /// Where successor `index` of `terminator` leads.
    #[inline]
    pub fn successor(&self, terminator: Value, index: usize) -> Label {
        self.block_labels[self.f.succs(self.f[terminator].block())[index].block]
    }
}
