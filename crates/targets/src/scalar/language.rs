//! The GNU assembler's language: machine code as text from the table of instructions, and inline assembly.

use object::elf::RelocationType;
use weir_ir::assembly::{self, Choice, Language, Operand, Reference, SYMBOL_MARK};
use weir_ir::{Error, Reg, RegSet, Result};

use super::{
    Cpu, Scalar,
    instructions::{Instruction, Kind},
};
use crate::encoding::braced;

pub type PartialDistance = (&'static str, i64);

pub struct Syntax {
    pub instructions: &'static [Instruction],
    /// The bits of the instruction that starts the bytes as its row has them, its size, and a suffix of its mnemonic.
    pub fetch: fn(&[u8]) -> (u64, usize, &'static str),
    /// The offset of each word of data among the instructions, and how far it is from the place that it counts from.
    pub literals: fn(&[u8]) -> Vec<(usize, i64)>,
    /// For an instruction at an offset that holds a part of a distance: the text of that, and where the distance ends.
    pub partial_distance: fn(&[u8], usize) -> Option<PartialDistance>,
    /// The text of an operand with a relocation, in which `$` is the symbol. A directive is for data among the
    /// instructions, and has `{}` for that distance.
    pub relocations: &'static [(RelocationType, &'static str)],
    /// The relocations in data, as for [`Language::data_reference`]. A suffix that starts with a dot is a directive.
    pub data: &'static [(RelocationType, u8, &'static str, bool)],
    pub around_statement: [&'static str; 2],
    pub type_mark: char,
    pub has_relative_handlers: bool,
    pub allocated: RegSet,
    /// The registers that belong to the encoder, and so hold nothing from one op to the next.
    pub scratch: RegSet,
    /// With `{}` for the number of each word register.
    pub copy: &'static str,
    /// A code of a constraint that names no single register.
    pub choice: fn(&str) -> Option<Choice>,
    pub register: fn(&str) -> Option<Reg>,
    /// The registers that a clobber destroys, if they are not just the allocated one that it names.
    pub clobbered: fn(&str) -> Option<RegSet>,
    pub operand: fn(Operand, Option<char>) -> Option<String>,
    pub pair: fn(Reg) -> Option<(Reg, Reg)>,
    /// The text that sets a register to a small number, with `{}` for each, and that of a jump.
    pub set_and_jump: (&'static str, &'static str),
}

/// A [`Syntax::fetch`] for little-endian words.
pub fn fetch_word(code: &[u8]) -> (u64, usize, &'static str) {
    (code.first_chunk().map_or(0, |&word| u32::from_le_bytes(word)).into(), 4, "")
}

/// The register that `name` is, if it has `prefix` and a number below `count`.
pub fn numbered(name: &str, prefix: &str, first: Reg, count: u8) -> Option<Reg> {
    name.strip_prefix(prefix)?.parse().ok().filter(|&number: &u8| number < count).map(|number| Reg(first.0 + number))
}

/// The text of a number or a symbol, under the modifiers that all CPUs have.
pub fn immediate(operand: Operand, modifier: Option<char>) -> Option<String> {
    match (operand, modifier) {
        (Operand::Integer(value), Some('n')) => Some(value.wrapping_neg().to_string()),
        (Operand::Integer(value), None | Some('c')) => Some(value.to_string()),
        (Operand::Symbol(0), None | Some('c')) => Some(SYMBOL_MARK.into()),
        (Operand::Symbol(offset), None | Some('c')) => Some(format!("{SYMBOL_MARK}{offset:+}")),
        _ => None,
    }
}

impl<C: Cpu> Language for Scalar<C> {
    fn choice(&self, code: &str) -> Option<Choice> {
        let Some(name) = braced(code) else { return (C::SYNTAX.choice)(code) };
        match (C::SYNTAX.register)(name)? {
            reg if C::SYNTAX.allocated.contains(reg) => Some(Choice::Registers(reg.set())),
            // The frame would have to make up for its loss.
            _ if (C::SYNTAX.clobbered)(name).is_some_and(|regs| !regs.is_empty()) => None,
            _ => (C::SYNTAX.choice)("r"),
        }
    }

    fn clobbered(&self, code: &str) -> Option<RegSet> {
        let name = braced(code)?;
        let is_expendable = |&reg: &Reg| (C::SYNTAX.allocated | C::SYNTAX.scratch).contains(reg);
        let named = || (C::SYNTAX.register)(name).filter(is_expendable).map(|reg| reg.set() & C::SYNTAX.allocated);
        (C::SYNTAX.clobbered)(name).or_else(named).or(["memory", "cc"].contains(&name).then_some(RegSet::EMPTY))
    }

    fn operand(&self, operand: Operand, modifier: Option<char>, _: usize) -> Option<String> {
        (C::SYNTAX.operand)(operand, modifier)
    }

    fn unallocated(&self, code: &str) -> Option<(Reg, bool)> {
        let reg = (C::SYNTAX.register)(braced(code)?).filter(|&reg| !C::SYNTAX.allocated.contains(reg))?;
        Some((reg, C::SYNTAX.scratch.contains(reg)))
    }

    fn copy(&self, to: Reg, from: Reg, _: u32) -> String {
        filled(C::SYNTAX.copy, to, from.index())
    }

    fn pair(&self, reg: Reg) -> Option<(Reg, Reg)> {
        (C::SYNTAX.pair)(reg)
    }

    fn around_statement(&self) -> [&'static str; 2] {
        C::SYNTAX.around_statement
    }

    fn type_mark(&self) -> char {
        C::SYNTAX.type_mark
    }

    fn has_relative_handlers(&self) -> bool {
        C::SYNTAX.has_relative_handlers
    }

    fn dialect(&self, _: usize) -> &'static str {
        self.header
    }

    fn set_and_jump(&self, to: Reg, value: usize) -> (String, &'static str) {
        let (set, jump) = C::SYNTAX.set_and_jump;
        (filled(set, to, value), jump)
    }

    fn instructions(&self, code: &[u8], relocations: &[(u32, u32)]) -> Result<Vec<assembly::Instruction>> {
        read(C::SYNTAX, code, relocations)
            .map_err(|offset| Error::unsupported(format_args!("assembler text for the code at offset {offset}")))
    }

    fn data_reference(&self, kind: u32) -> Option<(u8, &'static str, bool)> {
        let &(_, size, suffix, is_relative) = C::SYNTAX.data.iter().find(|row| row.0.0 == kind)?;
        Some((size, if suffix.starts_with('.') { "" } else { suffix }, is_relative))
    }

    fn data_directive(&self, kind: u32) -> Option<&'static str> {
        C::SYNTAX.data.iter().find(|row| row.0.0 == kind)?.2.strip_prefix('.')
    }
}

fn filled(pattern: &str, first: Reg, second: usize) -> String {
    pattern.replacen("{}", &first.0.to_string(), 1).replace("{}", &second.to_string())
}

pub fn disassemble(syntax: &Syntax, code: &[u8]) -> Vec<(usize, String)> {
    let line = |assembly::Instruction { offset, text, reference }| match reference {
        Some(Reference::Local(target)) => (offset as usize, text.replace(SYMBOL_MARK, &format!("{target:#x}"))),
        _ => (offset as usize, text),
    };
    read(syntax, code, &[]).unwrap_or_default().into_iter().map(line).collect()
}

/// The error is the offset of a relocation that has no text.
fn read(syntax: &Syntax, code: &[u8], relocations: &[(u32, u32)]) -> Result<Vec<assembly::Instruction>, usize> {
    let (literals, mut relocations) = ((syntax.literals)(code), relocations.iter().enumerate().peekable());
    let (mut instructions, mut offset) = (Vec::new(), 0);
    while offset < code.len() {
        let (word, mut size, suffix) = (syntax.fetch)(&code[offset..]);
        // The text of the first implies any others.
        let within = std::iter::from_fn(|| relocations.next_if(|relocation| (relocation.1.0 as usize) < offset + size));
        let relocation = within.min_by_key(|relocation| relocation.1.0);
        let pattern = |&(_, kind): &(u32, u32)| syntax.relocations.iter().find(|row| row.0.0 == kind).ok_or(offset);
        let pattern =
            relocation.map(|it| pattern(it.1)).transpose()?.map(|row| row.1.replace('$', &SYMBOL_MARK.to_string()));
        let literal = literals.binary_search_by_key(&offset, |literal| literal.0).ok().map(|index| literals[index].1);
        // The addend of a relocation within an instruction makes up for its place there.
        let is_data = |kind: u32| syntax.data.iter().any(|row| row.0.0 == kind);
        let bias =
            |&(at, kind): &(u32, u32)| -literal.filter(|_| is_data(kind)).unwrap_or(i64::from(at) - offset as i64);
        let mut reference = relocation.map(|(index, relocation)| Reference::Relocation(index, "", bias(relocation)));
        let row = syntax.instructions.iter().find(|row| row.size == size && row.matches(word));
        let text = match (row.filter(|_| literal.is_none()), pattern) {
            (_, Some(directive)) if directive.starts_with('.') => {
                size = if directive.starts_with(".quad") { 8 } else { 4 };
                directive.replace("{}", &literal.unwrap_or(0).to_string())
            }
            (None, _) => {
                format!(".byte {}", code[offset..].iter().take(size).map(u8::to_string).collect::<Vec<_>>().join(", "))
            }
            (Some(row), pattern) => {
                let mut operands: Vec<_> = row.fields.iter().map(|field| field.show(field.of(word))).collect();
                let is_number = |kind| matches!(kind, Kind::Signed | Kind::Unsigned | Kind::Relative);
                let number = row.fields.iter().rposition(|field| is_number(field.kind));
                if let Some(pattern) = pattern {
                    operands[number.unwrap_or(row.fields.len() - 1)] = pattern;
                } else if let Some((index, (pattern, target))) = number.zip((syntax.partial_distance)(code, offset)) {
                    operands[index] = pattern.replace('$', &SYMBOL_MARK.to_string());
                    reference = Some(Reference::Local(target as u32));
                } else if let Some(index) = number.filter(|&index| matches!(row.fields[index].kind, Kind::Relative)) {
                    operands[index] = SYMBOL_MARK.into();
                    reference = Some(Reference::Local((offset as i64 + row.fields[index].of(word)) as u32));
                }
                row.text(suffix, &operands)
            }
        };
        instructions.push(assembly::Instruction { offset: offset as u32, text, reference });
        offset += size;
    }
    Ok(instructions)
}

/// The relocation for `size` bytes that hold an address, or an address less their own.
pub fn data_relocation(syntax: &Syntax, size: u8, is_relative: bool) -> Option<u32> {
    syntax.data.iter().find(|row| (row.1, row.2, row.3) == (size, "", is_relative)).map(|row| row.0.0)
}
