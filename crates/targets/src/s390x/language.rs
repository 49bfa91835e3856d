//! Encoder text, and the constraints and operands of inline assembly.

use object::elf::{
    R_390_32, R_390_64, R_390_GOTENT, R_390_GOTPCDBL, R_390_PC32, R_390_PC32DBL, R_390_PC64, R_390_PLT32DBL,
    R_390_TLS_GD64, R_390_TLS_GDCALL, R_390_TLS_IEENT, R_390_TLS_LDO64,
};
use weir_ir::{
    Reg, RegSet,
    assembly::{Choice, Operand},
};

use super::{
    isa,
    table::{
        REGISTER_NAMES,
        reg::{F0, R0, R1},
        regs,
    },
};
use crate::scalar::{
    Syntax,
    language::{immediate, numbered},
    select::fits,
};

pub const SYNTAX: Syntax = Syntax {
    instructions: isa::ALL,
    fetch,
    literals: |_| Vec::new(),
    partial_distance: |_, _| None,
    relocations: &[
        (R_390_PC32DBL, "$"),
        (R_390_GOTPCDBL, "$"),
        (R_390_PLT32DBL, "$@PLT"),
        (R_390_GOTENT, "$@GOTENT"),
        (R_390_TLS_IEENT, "$@INDNTPOFF"),
        (R_390_TLS_GD64, ".quad $@TLSGD"),
        (R_390_TLS_GDCALL, "__tls_get_offset@PLT:tls_gdcall:$"),
    ],
    data: &[
        (R_390_32, 4, "", false),
        (R_390_64, 8, "", false),
        (R_390_PC32, 4, "", true),
        (R_390_PC64, 8, "", true),
        (R_390_TLS_LDO64, 8, "@DTPOFF", false),
    ],
    around_statement: [""; 2],
    type_mark: '@',
    has_relative_handlers: true,
    allocated: RegSet(regs::GP.0 | regs::FP.0),
    scratch: RegSet(R0.set().0 | R1.set().0),
    copy: "lgr %r{}, %r{}",
    choice,
    register: |name| {
        numbered(name, "r", R0, 16).or_else(|| ["f", "v"].iter().find_map(|prefix| numbered(name, prefix, F0, 16)))
    },
    clobbered: |name| numbered(name, "v", R0, 32).filter(|reg| reg.0 >= 16).map(|_| RegSet::EMPTY),
    operand,
    pair: |reg| (reg < F0 && reg.0 % 2 == 0).then_some((Reg(reg.0 + 1), reg)),
    set_and_jump: ("lghi %r{}, {}", "jg"),
};

/// The first two bits say how long an instruction is.
fn fetch(code: &[u8]) -> (u64, usize, &'static str) {
    let size = [2, 4, 4, 6][usize::from(code[0] >> 6)];
    (code.iter().take(size).fold(0, |word, &byte| word << 8 | u64::from(byte)), size, "")
}

fn choice(code: &str) -> Option<Choice> {
    Some(match code {
        "r" | "d" | "a" => Choice::Registers(regs::GP),
        "f" => Choice::Registers(regs::FP),
        "Q" | "R" | "S" | "T" => Choice::Memory,
        "I" => Choice::Integer(|_, bits| bits >> 8 == 0),
        "J" => Choice::Integer(|_, bits| bits >> 12 == 0),
        "K" => Choice::Integer(|number, _| fits(number, 16)),
        "L" => Choice::Integer(|number, _| fits(number, 20)),
        "M" => Choice::Integer(|_, bits| bits == 0x7fff_ffff),
        _ => return None,
    })
}

fn operand(operand: Operand, modifier: Option<char>) -> Option<String> {
    let name = |reg: Reg| format!("%{}", REGISTER_NAMES[reg.index()]);
    match (operand, modifier) {
        (Operand::Register(low, 16), None) => Some(name(Reg(low.0 - 1))),
        (Operand::Register(reg, _), None | Some('N')) | (Operand::Memory(Some(reg), _), Some('R')) => Some(name(reg)),
        (Operand::Register(reg, _), Some('a')) => Some(format!("0({})", name(reg))),
        (Operand::Memory(Some(base), offset), None | Some('S')) => Some(format!("{offset}({})", name(base))),
        (Operand::Memory(Some(_), offset), Some('O')) => Some(offset.to_string()),
        _ => immediate(operand, modifier),
    }
}
