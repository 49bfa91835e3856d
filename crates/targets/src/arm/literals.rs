//! Literal pools: the words that no instruction holds lie among the code, within reach of their loads.

use object::elf::RelocationType;
use weir_ir::{Destination, Emitter, Literal, Mark, Reg};

use super::{Arm, isa, table::reg::PC};
use crate::scalar::Cpu;

/// The kind of "branch" that loads a literal, plus its register.
pub const LOAD: u32 = 16;

/// The program counter reads as this much after its instruction.
pub const AHEAD: i64 = 8;

/// A pool is placed within this many bytes, which leaves room for the longest op. Where the code needs no jump over
/// it, half as many are enough.
const REACH: usize = 3700;

/// With a `reference`, says whether it counts from the program counter in the next instruction.
pub fn load(out: &mut Emitter, to: Reg, value: i64, reference: Option<(RelocationType, Destination, bool)>) {
    let (wanted, code) = (out.code.mark(), &mut out.code);
    let anchor = Mark { bytes: wanted.bytes + AHEAD as u32, gaps: wanted.gaps + 1 };
    let reference = reference.map(|(kind, of, is_relative)| (kind.0, of, is_relative.then_some(anchor)));
    let known = code
        .literals
        .iter()
        .find(|literal| (literal.value, literal.reference) == (value, reference))
        .map(|it| it.label);
    let label = known.unwrap_or_else(|| {
        let label = code.new_label();
        code.literals.push(Literal { label, wanted, value, reference });
        label
    });
    code.branch(LOAD + u32::from(to.0), label);
}

pub fn place(out: &mut Emitter, bytes: Option<usize>, is_reached: bool) {
    let code = &mut out.code;
    // Every gap is one instruction.
    let offset = |mark: Mark| (mark.bytes + 4 * mark.gaps) as usize;
    let Some(distance) = code.literals.first().map(|first| offset(code.mark()) - offset(first.wanted)) else { return };
    if bytes.is_some_and(|bytes| distance + bytes < if is_reached { REACH } else { REACH / 2 }) {
        return;
    }
    let after = code.new_label();
    if is_reached {
        code.branch(Arm::ALWAYS, after);
    }
    for Literal { label, value, reference, .. } in std::mem::take(&mut code.literals) {
        code.bind(label);
        if let Some((kind, of, anchor)) = reference {
            code.anchors.extend(anchor.map(|anchor| (code.references.len(), anchor)));
            code.reference(kind, of, value);
        }
        code.bytes.extend(if reference.is_some() { 0 } else { value as u32 }.to_le_bytes());
    }
    code.bind(after);
}

/// The offset of each literal in a function, and its distance from the program counter after its first load.
pub fn find(code: &[u8]) -> Vec<(usize, i64)> {
    let mut found = std::collections::BTreeMap::new();
    for (offset, word) in (0..).step_by(4).zip(code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word))) {
        if let Some([_, _, distance]) =
            isa::ldr.operands(word).filter(|it| it[1] == i64::from(PC.0) && !found.contains_key(&offset))
        {
            found.entry((offset as i64 + AHEAD + distance) as usize).or_insert(distance - 4);
        }
    }
    found.into_iter().collect()
}

/// Where instructions start, and where data does.
pub fn mapping_symbols(code: &[u8]) -> Vec<(u32, &'static str)> {
    let mut symbols = vec![(0, "$a")];
    for (offset, _) in find(code) {
        if symbols.pop_if(|last| last.0 == offset as u32).is_none() {
            symbols.push((offset as u32, "$d"));
        }
        symbols.extend((offset + 4 < code.len()).then_some((offset as u32 + 4, "$a")));
    }
    symbols
}
