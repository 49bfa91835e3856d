//! Encoder text, and the constraints and operands of inline assembly.

use object::elf::{
    R_PPC64_ADDR32, R_PPC64_ADDR64, R_PPC64_DTPREL64, R_PPC64_GOT_TLSGD16_HA, R_PPC64_GOT_TLSGD16_LO,
    R_PPC64_GOT_TPREL16_HA, R_PPC64_GOT_TPREL16_LO_DS, R_PPC64_GOT16_HA, R_PPC64_GOT16_LO_DS, R_PPC64_REL16_HA,
    R_PPC64_REL16_LO, R_PPC64_REL24, R_PPC64_REL32, R_PPC64_REL64, R_PPC64_TLS, R_PPC64_TLSGD, R_PPC64_TOC16_HA,
    R_PPC64_TOC16_LO, R_PPC64_TOC16_LO_DS, R_PPC64_TPREL16_HA, R_PPC64_TPREL16_LO,
};
use weir_ir::{
    Reg, RegSet,
    assembly::{Choice, Operand},
};

use super::{
    isa,
    table::{
        reg::{F0, R0, R12},
        regs,
    },
};
use crate::scalar::{
    Syntax,
    language::{fetch_word, immediate, numbered},
    select::fits,
};

pub const SYNTAX: Syntax = Syntax {
    instructions: isa::ALL,
    fetch: fetch_word,
    literals: |_| Vec::new(),
    partial_distance: |_, _| None,
    relocations: &[
        (R_PPC64_REL24, "$"),
        (R_PPC64_REL16_HA, "$-.@ha"),
        (R_PPC64_REL16_LO, "$-.@l"),
        (R_PPC64_TOC16_HA, "$@toc@ha"),
        (R_PPC64_TOC16_LO, "$@toc@l"),
        (R_PPC64_TOC16_LO_DS, "$@toc@l"),
        (R_PPC64_GOT16_HA, "$@got@ha"),
        (R_PPC64_GOT16_LO_DS, "$@got@l"),
        (R_PPC64_TPREL16_HA, "$@tprel@ha"),
        (R_PPC64_TPREL16_LO, "$@tprel@l"),
        (R_PPC64_GOT_TPREL16_HA, "$@got@tprel@ha"),
        (R_PPC64_GOT_TPREL16_LO_DS, "$@got@tprel@l"),
        (R_PPC64_TLS, "$@tls"),
        (R_PPC64_GOT_TLSGD16_HA, "$@got@tlsgd@ha"),
        (R_PPC64_GOT_TLSGD16_LO, "$@got@tlsgd@l"),
        (R_PPC64_TLSGD, "__tls_get_addr($@tlsgd)"),
    ],
    data: &[
        (R_PPC64_ADDR32, 4, "", false),
        (R_PPC64_ADDR64, 8, "", false),
        (R_PPC64_REL32, 4, "", true),
        (R_PPC64_REL64, 8, "", true),
        (R_PPC64_DTPREL64, 8, "@dtprel", false),
    ],
    around_statement: [""; 2],
    type_mark: '@',
    has_relative_handlers: true,
    allocated: RegSet(regs::GP.0 | regs::FP.0),
    scratch: RegSet(R0.set().0 | R12.set().0),
    copy: "mr {}, {}",
    choice,
    register,
    clobbered,
    operand,
    pair: |_| None,
    set_and_jump: ("li {}, {}", "b"),
};

fn choice(code: &str) -> Option<Choice> {
    Some(match code {
        "r" | "b" => Choice::Registers(regs::GP),
        "f" | "d" | "^wa" | "^ws" | "^ww" => Choice::Registers(regs::FP),
        "Z" | "Q" | "Y" | "^es" | "^Zy" => Choice::Memory,
        "I" => Choice::Integer(|number, _| fits(number, 16)),
        "J" => Choice::Integer(|_, bits| bits & !0xffff_0000 == 0),
        "K" => Choice::Integer(|_, bits| bits >> 16 == 0),
        "L" => Choice::Integer(|number, _| number & 0xffff == 0 && fits(number, 32)),
        "M" => Choice::Integer(|number, _| number > 31),
        "N" => Choice::Integer(|number, bits| number > 0 && bits.is_power_of_two()),
        "O" => Choice::Integer(|number, _| number == 0),
        "P" => Choice::Integer(|number, _| fits(number.wrapping_neg(), 16)),
        _ => return None,
    })
}

fn register(name: &str) -> Option<Reg> {
    numbered(name, "r", R0, 32)
        .or_else(|| ["f", "vs"].iter().find_map(|prefix| numbered(name, prefix, F0, 32)).filter(|&reg| reg != F0))
}

/// The vector registers that a callee must keep have no place in a frame.
fn clobbered(name: &str) -> Option<RegSet> {
    let is_volatile = ["cr0", "cr1", "cr5", "cr6", "cr7", "ctr", "xer", "ca"].contains(&name)
        || numbered(name, "v", R0, 20).or(numbered(name, "vs", R0, 52).filter(|reg| reg.0 >= 32)).is_some()
        || ["f0", "vs0"].contains(&name);
    match name {
        "lr" => Some(R0.set()),
        "cr2" | "cr3" | "cr4" => Some(R12.set()),
        _ => is_volatile.then_some(RegSet::EMPTY),
    }
}

fn operand(operand: Operand, modifier: Option<char>) -> Option<String> {
    match (operand, modifier) {
        (Operand::Integer(_), Some('I')) => Some("i".into()),
        (_, Some('I' | 'U' | 'X')) => Some(String::new()),
        (Operand::Register(reg, _), None | Some('x')) => Some((reg.0 % 32).to_string()),
        (Operand::Register(reg, _), Some('a')) => Some(format!("0({})", reg.0)),
        (Operand::Memory(Some(base), offset), None) => Some(format!("{offset}({})", base.0)),
        (Operand::Memory(Some(base), 0), Some('y')) => Some(format!("0, {}", base.0)),
        _ => immediate(operand, modifier),
    }
}
