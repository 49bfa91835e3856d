//! Turns a code buffer into [`Code`]: gives each branch its shortest form, then resolves what refers to the text.

use weir_ir::{
    Align, Code, CodeBuffer, Destination, EntityRef, Error, Function, Gap, Isa, Label, Mark, Reloc, RelocTarget,
    Result, Section, SymbolRef,
};

/// Enough for the instructions of every target.
const SMALL_FUNCTION_ALIGN: Align = Align::of(4);
const LOOP_ALIGNMENT: u32 = 16;
const CACHE_LINE: u32 = 64;
/// The CPU fetches a line at a time, so a loop up to this size is slowed by each line more that it touches.
const MAX_SHORT_LOOP: u32 = 64;

/// `labels` are those of `LabelAddr`, sorted. The assembler may add `room` bytes between a branch and its label.
pub fn relax(f: &Function, mut buffer: CodeBuffer, labels: &[(u32, Label)], room: i64) -> Result<(Code, GapSizes)> {
    let isa = f.target.isa;
    let sizes = GapSizes::settle(isa, &buffer, room)?;
    let mut code = Code {
        text: sizes.fill(isa, &buffer),
        labels: labels.iter().map(|&(name, label)| (name, sizes.label(&buffer, label))).collect(),
        unwind: buffer.unwind.iter().map(|&(mark, rule)| (sizes.offset(mark), rule)).collect(),
        unwind_opcodes: std::mem::take(&mut buffer.unwind_opcodes),
        local_entry: buffer.local_entry,
        ..Code::default()
    };
    for &(index, anchor) in &buffer.anchors {
        let (mark, .., addend) = &mut buffer.references[index];
        *addend += i64::from(sizes.offset(*mark)) - i64::from(sizes.offset(anchor));
    }
    let least_align = if f.attributes.optimize_size { SMALL_FUNCTION_ALIGN } else { f.target.function_align };
    code.text.align = code.text.align.max(least_align);

    let mut symbol_numbers = vec![None; f.symbols.len()];
    for &(mark, kind, destination, addend) in &buffer.references {
        let offset = sizes.offset(mark);
        let mut list = |symbol| {
            code.symbols.push(symbol);
            RelocTarget::Symbol(code.symbols.len() as u32 - 1)
        };
        let (target, addend) = match destination {
            Destination::Symbol(id) => {
                (*symbol_numbers[id.index()].get_or_insert_with(|| list(f.symbols[id].clone())), addend)
            }
            Destination::Runtime(name) => (list(SymbolRef::Named(name.into())), addend),
            Destination::Constant(at) => (RelocTarget::Constants, addend + i64::from(at)),
            Destination::Label(label) => (RelocTarget::Text, addend + i64::from(sizes.label(&buffer, label))),
            Destination::Address(name) => {
                let at =
                    code.labels.binary_search_by_key(&name, |label| label.0).map_or(0, |index| code.labels[index].1);
                if isa.patch(&mut code.text.bytes, offset as usize, kind, i64::from(at) + addend) {
                    continue;
                }
                (RelocTarget::Text, i64::from(at) + addend)
            }
        };
        code.text.relocs.push(Reloc { offset, kind, target, addend });
    }

    let mut relocs = Vec::new();
    for (start, entries) in &buffer.jump_tables {
        let kind = f.target.table_relocation;
        relocs.extend((0..).step_by(4).zip(entries).map(|(within, &label)| {
            let addend = i64::from(sizes.label(&buffer, label) + within);
            Reloc { offset: start + within, kind, target: RelocTarget::Text, addend }
        }));
    }
    code.constants = Section { relocs, ..buffer.constants };
    Ok((code, sizes))
}

fn loop_padding(start: u32, size: u32) -> u32 {
    let aligned = start.next_multiple_of(LOOP_ALIGNMENT);
    let straddles = |start: u32| start % CACHE_LINE + size > size.next_multiple_of(CACHE_LINE);
    match size {
        ..=MAX_SHORT_LOOP if straddles(start) => start.next_multiple_of(CACHE_LINE) - start,
        ..=MAX_SHORT_LOOP => 0,
        _ => aligned - start,
    }
}

pub struct GapSizes {
    /// For each branch, which of its forms it has.
    forms: Vec<u8>,
    /// The bytes that the first `n` gaps take.
    totals: Vec<u32>,
}

impl GapSizes {
    /// Starts with the shortest forms and lengthens those that do not reach. Forms only grow, so this ends.
    fn settle(isa: &dyn Isa, buffer: &CodeBuffer, room: i64) -> Result<Self> {
        let mut sizes = Self { forms: vec![0; buffer.gaps.len()], totals: vec![0; buffer.gaps.len() + 1] };
        loop {
            for (index, &(at, gap)) in buffer.gaps.iter().enumerate() {
                let start = at + sizes.totals[index];
                let size = match gap {
                    Gap::Branch { kind, .. } => isa.branch_forms(kind)[usize::from(sizes.forms[index])].size.into(),
                    Gap::Align { align, max } => Some(start.next_multiple_of(align.bytes() as u32) - start)
                        .filter(|&pad| pad <= max.into())
                        .unwrap_or(0),
                    Gap::Loop { end } => loop_padding(start, sizes.loop_size(isa, buffer, index, end)),
                };
                sizes.totals[index + 1] = sizes.totals[index] + size;
            }
            let mut grew = false;
            for (index, &(at, gap)) in buffer.gaps.iter().enumerate() {
                let Gap::Branch { kind, to } = gap else { continue };
                let (forms, distance) = (isa.branch_forms(kind), sizes.distance(buffer, index, at, to));
                let form = usize::from(sizes.forms[index]);
                let distance = if form + 1 < forms.len() { distance + room * distance.signum() } else { distance };
                if !forms[form].reach.contains(&distance) {
                    sizes.forms[index] += 1;
                    grew = true;
                    if usize::from(sizes.forms[index]) == forms.len() {
                        return Err(Error::unsupported("a function too large for the target's branches"));
                    }
                }
            }
            if !grew {
                return Ok(sizes);
            }
        }
    }

    /// The bytes from the gap `index` to `end`, without padding. A loop that is not short counts as very long.
    fn loop_size(&self, isa: &dyn Isa, buffer: &CodeBuffer, index: usize, end: Label) -> u32 {
        let end = buffer.labels[end.0 as usize].expect("every label is bound");
        let bytes = end.bytes - buffer.gaps[index].0;
        let branch_size = |index: usize| match buffer.gaps[index].1 {
            Gap::Branch { kind, .. } => isa.branch_forms(kind)[usize::from(self.forms[index])].size.into(),
            _ => 0,
        };
        if bytes > MAX_SHORT_LOOP { u32::MAX } else { bytes + (index..end.gaps as usize).map(branch_size).sum::<u32>() }
    }

    fn fill(&self, isa: &dyn Isa, buffer: &CodeBuffer) -> Section {
        let mut text = Section::default();
        text.bytes.reserve_exact(self.offset(buffer.mark()) as usize);
        let mut copied = 0;
        for (index, &(at, gap)) in buffer.gaps.iter().enumerate() {
            text.bytes.extend_from_slice(&buffer.bytes[copied..at as usize]);
            copied = at as usize;
            let pad = |text: &mut Section, align: Align| {
                text.align = text.align.max(align);
                isa.pad(&mut text.bytes, (self.totals[index + 1] - self.totals[index]) as usize);
            };
            match gap {
                Gap::Branch { kind, to } => {
                    isa.encode_branch(
                        &mut text.bytes,
                        kind,
                        self.forms[index].into(),
                        self.distance(buffer, index, at, to),
                    );
                }
                Gap::Align { align, .. } => pad(&mut text, align),
                Gap::Loop { end } => {
                    let is_short = self.loop_size(isa, buffer, index, end) <= MAX_SHORT_LOOP;
                    pad(&mut text, Align::of(if is_short { CACHE_LINE } else { LOOP_ALIGNMENT }.into()));
                }
            }
        }
        text.bytes.extend_from_slice(&buffer.bytes[copied..]);
        text
    }

    pub fn offset(&self, mark: Mark) -> u32 {
        mark.bytes + self.totals[mark.gaps as usize]
    }

    fn label(&self, buffer: &CodeBuffer, label: Label) -> u32 {
        self.offset(buffer.labels[label.0 as usize].expect("every label is bound"))
    }

    fn distance(&self, buffer: &CodeBuffer, gap: usize, at: u32, to: Label) -> i64 {
        i64::from(self.label(buffer, to)) - i64::from(at + self.totals[gap])
    }
}
