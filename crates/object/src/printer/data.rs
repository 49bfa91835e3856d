//! Prints a stretch of data, which keeps its layout.

use std::ops::Range;

use weir_ir::{Error, Result};

use super::image::{Base, Relocation};
use super::sections::{Printer, label, name, put, quoted, section_start, sum};

const BYTES_PER_LINE: usize = 16;
const LETTERS_PER_LINE: usize = 80;

impl Printer<'_> {
    pub(super) fn data(&mut self, index: usize, Range { start, end }: Range<u64>) -> Result<()> {
        let section = &self.image.sections[index];
        // What lies past the section's end is defined from there.
        let limit = if end == section.size && section.functions.is_empty() { u64::MAX } else { end - 1 };
        let symbols = &section.symbols[section.symbols.partition_point(|symbol| symbol.value < start)..];
        let mut symbols = symbols.iter().take_while(|symbol| symbol.value <= limit).peekable();
        let mut labels = section.labels.range(start..=limit).copied().peekable();
        let align = section.align.trailing_zeros().min(start.trailing_zeros());
        if align > 0 {
            put!(self, "\t.p2align\t{align}");
        }
        let mut at = start;
        loop {
            let is_due = |offset: u64| offset <= at || at >= end;
            while let Some(symbol) = symbols.next_if(|symbol| is_due(symbol.value)) {
                self.define(symbol, symbol.value.wrapping_sub(at) as i64)?;
                put!(self, "\t.size\t{}, {}", name(symbol.name)?, symbol.size);
            }
            while let Some(offset) = labels.next_if(|&offset| is_due(offset)) {
                self.mark(&label((index, offset)), offset.wrapping_sub(at) as i64);
            }
            if at >= end {
                return Ok(());
            }
            let (size, value) = match (section.differences.get(&at), section.relocations.get(&at)) {
                (Some(&(size, target, base, addend)), _) => {
                    (size, sum(&format!("{} - {}", label(target), label(base)), "", addend))
                }
                (None, Some(relocation)) => self.pointer(relocation, section.is_debug())?,
                (None, None) => {
                    let fields = [
                        section.differences.range(at..).next().map(|next| *next.0),
                        section.relocations.range(at..).next().map(|next| *next.0),
                    ];
                    let names = [symbols.peek().map(|symbol| symbol.value), labels.peek().copied()];
                    let next = fields.into_iter().chain(names).flatten().fold(end, u64::min);
                    match section.bytes.get(at as usize..next as usize) {
                        Some(bytes) => self.bytes(bytes),
                        None => put!(self, "\t.zero\t{}", next - at),
                    }
                    at = next;
                    continue;
                }
            };
            // MIPS aligns the usual ones, but only those take a suffix.
            let directives = if (at | section.align).is_multiple_of(size.into()) || value.contains(['@', '(']) {
                ["byte", "short", "long", "quad"]
            } else {
                ["byte", "2byte", "4byte", "8byte"]
            };
            let own =
                section.relocations.get(&at).and_then(|relocation| self.image.language.data_directive(relocation.kind));
            put!(self, "\t.{}\t{value}", own.unwrap_or(directives[size.ilog2().min(3) as usize]));
            at += u64::from(size);
        }
    }

    fn pointer(&self, &Relocation { kind, base, addend }: &Relocation, is_debug: bool) -> Result<(u8, String)> {
        let unknown = || Error::unsupported(format_args!("assembler text for a relocation of type {kind}"));
        let (size, suffix, is_relative) = self.image.language.data_reference(kind).ok_or_else(unknown)?;
        let address = match base {
            Base::Symbol(symbol) => sum(&name(symbol)?, suffix, addend),
            // Debug information already has the offsets that the assembler will give the code.
            Base::Section(to) if is_debug && !self.image.sections[to].functions.is_empty() => {
                sum(&section_start(to), suffix, addend)
            }
            Base::Section(to) => sum(&label((to, addend as u64)), suffix, 0),
        };
        Ok((size, if is_relative { format!("{address} - .") } else { address }))
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        let (bytes, zeros) = bytes.split_at(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        if bytes.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()) {
            bytes.chunks(LETTERS_PER_LINE).for_each(|letters| put!(self, "\t.ascii\t{}", quoted(letters)));
        } else {
            for line in bytes.chunks(BYTES_PER_LINE) {
                put!(self, "\t.byte\t{}", line.iter().map(u8::to_string).collect::<Vec<_>>().join(", "));
            }
        }
        if !zeros.is_empty() {
            put!(self, "\t.zero\t{}", zeros.len());
        }
    }
}
