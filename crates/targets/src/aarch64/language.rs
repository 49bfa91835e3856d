//! The GNU assembler's language: constraints, operands, and machine code as text.

use capstone::{Capstone, arch::BuildsCapstone, arch::arm64::ArchMode};
use object::elf;
use weir_ir::assembly::{Choice, Instruction, Language, Operand, Reference, SYMBOL_MARK};
use weir_ir::{Error, Reg, RegSet, Result};

use super::{
    constants::{cost, logical_immediate},
    encoder::{arithmetic_immediate, is_float, number},
    jumps,
    table::{
        Cc,
        reg::{SP, V0, X16, X17, X29, X30},
        regs,
    },
};
use crate::encoding::{braced, condition};

pub struct Gnu;

impl Language for Gnu {
    fn choice(&self, code: &str) -> Option<Choice> {
        Some(match code {
            "w" => Choice::Registers(regs::FP),
            "x" => Choice::Registers(regs::FLOAT_PARAMS | regs::SAVED_FLOATS),
            "y" => Choice::Registers(regs::FLOAT_PARAMS),
            "Q" => Choice::Memory,
            "S" => Choice::Symbol,
            "I" => Choice::Integer(|_, bits| arithmetic_immediate(bits).is_some()),
            "J" => Choice::Integer(|value, _| value <= 0 && arithmetic_immediate(value.unsigned_abs()).is_some()),
            "K" => Choice::Integer(|_, bits| bits >> 32 == 0 && logical_immediate(bits, 4).is_some()),
            "L" => Choice::Integer(|_, bits| logical_immediate(bits, 8).is_some()),
            "M" => Choice::Integer(|_, bits| bits >> 32 == 0 && cost(bits, 4) == 1),
            "N" => Choice::Integer(|_, bits| cost(bits, 8) == 1),
            "Z" | "z" => Choice::Integer(|value, _| value == 0),
            _ => match condition(code) {
                Some(name) => {
                    (Cc::NAMES.contains(&name) || ["cs", "cc"].contains(&name)).then_some(Choice::Condition)?
                }
                None => {
                    Choice::Registers(named(braced(code)?).filter(|&reg| (regs::GP | regs::FP).contains(reg))?.set())
                }
            },
        })
    }

    fn clobbered(&self, code: &str) -> Option<RegSet> {
        let name = braced(code)?;
        // Compiled code keeps nothing in these from one statement to the next.
        let is_unused = ["memory", "cc", "nzcv", "fpcr", "fpsr", "ffr"].contains(&name)
            || name.strip_prefix('p').is_some_and(|number| number.parse::<u8>().is_ok());
        named(name).map(|reg| reg.set() - X16.set() - X17.set() - SP.set()).or(is_unused.then_some(RegSet::EMPTY))
    }

    fn operand(&self, operand: Operand, modifier: Option<char>, _: usize) -> Option<String> {
        Some(match (operand, modifier) {
            (Operand::Register(reg, _), None) => format!("{}{}", if is_float(reg) { 'v' } else { 'x' }, number(reg)),
            (Operand::Register(reg, _), Some('a')) | (Operand::Memory(Some(reg), 0), None | Some('a')) => {
                format!("[x{}]", number(reg))
            }
            (Operand::Register(reg, _), Some(letter)) => if is_float(reg) { "bhsdqz" } else { "wx" }
                .contains(letter)
                .then(|| format!("{letter}{}", number(reg)))?,
            (Operand::Integer(0), Some(letter @ ('w' | 'x'))) => format!("{letter}zr"),
            (Operand::Integer(value), Some('n')) => value.wrapping_neg().to_string(),
            (Operand::Integer(value), None | Some('c' | 'w' | 'x')) => value.to_string(),
            (Operand::Symbol(0), None | Some('c' | 'A')) => SYMBOL_MARK.into(),
            (Operand::Symbol(offset), None | Some('c' | 'A')) => format!("{SYMBOL_MARK}{offset:+}"),
            _ => return None,
        })
    }

    /// Each function was checked against its own features, so the assembler need not.
    fn dialect(&self, _: usize) -> &'static str {
        ".arch armv8.6-a+crypto+sha3+sm4+fp16+fp16fml+rng+memtag+sve2"
    }

    fn read_condition(&self, code: &str, to: Reg) -> Option<String> {
        Some(format!("cset w{}, {}", number(to), condition(code).unwrap_or_default()))
    }

    fn set_and_jump(&self, to: Reg, value: usize) -> (String, &'static str) {
        (format!("mov w{}, {value}", number(to)), "b")
    }

    fn instructions(&self, code: &[u8], relocations: &[(u32, u32)]) -> Result<Vec<Instruction>> {
        let mut relocations = relocations.iter().enumerate().peekable();
        let instruction = |((offset, mut text), &word): ((usize, String), &[u8; 4])| {
            let offset = offset as u32;
            let reference = if let Some((index, &(_, kind))) = relocations.next_if(|it| it.1.0 == offset) {
                let inexpressible =
                    || Error::unsupported(format_args!("assembler text for the code at offset {offset}"));
                text = with_symbol(&text, elf::RelocationType(kind)).ok_or_else(inexpressible)?;
                Some(Reference::Relocation(index, "", 0))
            } else if let Some(distance) = jumps::distance(u32::from_le_bytes(word)) {
                text.replace_range(text.rfind('#').unwrap_or(0).., &SYMBOL_MARK.to_string());
                Some(Reference::Local(offset.wrapping_add(distance as u32)))
            } else {
                None
            };
            Ok(Instruction { offset, text, reference })
        };
        disassemble(code).into_iter().zip(code.as_chunks().0).map(instruction).collect()
    }

    fn data_reference(&self, kind: u32) -> Option<(u8, &'static str, bool)> {
        let forms = [(4, "", false), (8, "", false), (4, "", true), (8, "", true)];
        forms.into_iter().find(|&(size, _, is_relative)| super::data_relocation(size, is_relative) == Some(kind))
    }
}

pub fn disassemble(code: &[u8]) -> Vec<(usize, String)> {
    let decoder = Capstone::new().arm64().mode(ArchMode::Arm).build().expect("capstone was built with arm64");
    let line = |(offset, word): (usize, &[u8; 4])| {
        let decoded = decoder.disasm_all(word, offset as u64).ok();
        let text = decoded.as_ref().and_then(|all| all.first()).and_then(|it| it.mnemonic().zip(it.op_str()));
        let raw = || format!(".inst {:#010x}", u32::from_le_bytes(*word));
        (offset, text.map_or_else(raw, |(mnemonic, operands)| format!("{mnemonic} {operands}").trim_end().into()))
    };
    (0..).step_by(4).zip(code.as_chunks().0).map(line).collect()
}

/// Puts the mark of a symbol in the place of the zero that `text` has for a relocation.
fn with_symbol(text: &str, kind: elf::RelocationType) -> Option<String> {
    let operator = match kind {
        elf::R_AARCH64_TLSDESC_CALL => return Some(format!(".tlsdesccall {SYMBOL_MARK}\n\t{text}")),
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 | elf::R_AARCH64_ADR_PREL_PG_HI21 => "",
        elf::R_AARCH64_ADD_ABS_LO12_NC
        | elf::R_AARCH64_LDST8_ABS_LO12_NC
        | elf::R_AARCH64_LDST16_ABS_LO12_NC
        | elf::R_AARCH64_LDST32_ABS_LO12_NC
        | elf::R_AARCH64_LDST64_ABS_LO12_NC
        | elf::R_AARCH64_LDST128_ABS_LO12_NC => ":lo12:",
        elf::R_AARCH64_ADR_GOT_PAGE => ":got:",
        elf::R_AARCH64_LD64_GOT_LO12_NC => ":got_lo12:",
        elf::R_AARCH64_TLSLE_ADD_TPREL_HI12 => ":tprel_hi12:",
        elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC => ":tprel_lo12_nc:",
        elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21 => ":gottprel:",
        elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC => ":gottprel_lo12:",
        elf::R_AARCH64_TLSDESC_ADR_PAGE21 => ":tlsdesc:",
        elf::R_AARCH64_TLSDESC_LD64_LO12 | elf::R_AARCH64_TLSDESC_ADD_LO12 => ":tlsdesc_lo12:",
        _ => return None,
    };
    Some(match text.strip_suffix(']') {
        Some(access) => format!("{access}, {operator}{SYMBOL_MARK}]"),
        None => format!("{}{operator}{SYMBOL_MARK}", text.split_once('#')?.0),
    })
}

/// The register of which `name` names a part.
fn named(name: &str) -> Option<Reg> {
    let (letter, digits) = name.split_at_checked(1)?;
    match (name, digits.parse::<u8>()) {
        ("fp", _) => Some(X29),
        ("lr", _) => Some(X30),
        ("sp", _) => Some(SP),
        (_, Ok(number @ ..31)) if "xwr".contains(letter) => Some(Reg(number)),
        (_, Ok(number @ ..32)) if "vqdshbz".contains(letter) => Some(Reg(V0.0 + number)),
        _ => None,
    }
}
