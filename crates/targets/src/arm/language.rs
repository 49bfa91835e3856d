//! Encoder text, and the constraints and operands of inline assembly.

use object::elf::{
    R_ARM_ABS32, R_ARM_CALL, R_ARM_GOT_PREL, R_ARM_JUMP24, R_ARM_REL32, R_ARM_TLS_GD32, R_ARM_TLS_IE32,
    R_ARM_TLS_LDO32, R_ARM_TLS_LE32,
};
use weir_ir::{
    Reg, RegSet,
    assembly::{Choice, Operand},
};

use super::{
    encode::is_immediate,
    isa, literals,
    table::{
        Cc, REGISTER_NAMES,
        reg::{D0, R0, R10, R12},
        regs,
    },
};
use crate::scalar::{
    Syntax,
    language::{fetch_word, immediate, numbered},
};

pub const SYNTAX: Syntax = Syntax {
    instructions: isa::ALL,
    fetch,
    literals: literals::find,
    partial_distance: |_, _| None,
    relocations: &[
        (R_ARM_CALL, "$"),
        (R_ARM_JUMP24, "$"),
        (R_ARM_REL32, ".long $-.+{}"),
        (R_ARM_GOT_PREL, ".long $(GOT_PREL)+{}"),
        (R_ARM_TLS_GD32, ".long $(tlsgd)+{}"),
        (R_ARM_TLS_IE32, ".long $(gottpoff)+{}"),
        (R_ARM_TLS_LE32, ".long $(tpoff)"),
    ],
    data: &[(R_ARM_ABS32, 4, "", false), (R_ARM_REL32, 4, "", true), (R_ARM_TLS_LDO32, 4, "(tlsldo)", false)],
    around_statement: [""; 2],
    type_mark: '%',
    has_relative_handlers: true,
    allocated: RegSet(regs::GP.0 | regs::FP.0),
    scratch: R12.set(),
    copy: "mov r{}, r{}",
    choice,
    register,
    clobbered,
    operand,
    pair: |reg| (reg.0 % 2 == 0 && reg < R10).then_some((reg, Reg(reg.0 + 1))),
    set_and_jump: ("mov r{}, #{}", "b"),
};

/// The table has each instruction without its condition.
fn fetch(code: &[u8]) -> (u64, usize, &'static str) {
    let (word, size, _) = fetch_word(code);
    match Cc::NAMES[..Cc::Al as usize].get(word as usize >> 28) {
        Some(suffix) => (word & 0xfff_ffff | (Cc::Al as u64) << 28, size, suffix),
        None => (word, size, ""),
    }
}

fn choice(code: &str) -> Option<Choice> {
    Some(match code {
        "r" | "l" => Choice::Registers(regs::GP),
        "w" | "t" => Choice::Registers(regs::FP),
        "x" => Choice::Registers(regs::FP - regs::SAVED_FLOATS),
        "Q" | "^Uv" | "^Uy" | "^Uq" => Choice::Memory,
        "I" => Choice::Integer(|number, _| is_immediate(number)),
        "J" => Choice::Integer(|number, _| number.unsigned_abs() < 4096),
        "K" => Choice::Integer(|number, _| is_immediate(!number)),
        "L" => Choice::Integer(|number, _| is_immediate(number.wrapping_neg())),
        "M" => Choice::Integer(|_, bits| bits <= 32 || bits.is_power_of_two()),
        "j" => Choice::Integer(|_, bits| bits >> 16 == 0),
        _ => return None,
    })
}

fn register(name: &str) -> Option<Reg> {
    let by_role =
        ["sl", "fp", "ip", "sp", "lr"].iter().position(|&role| role == name).map(|index| Reg(R10.0 + index as u8));
    let lower_half =
        || numbered(name, "s", R0, 32).filter(|single| single.0 % 2 == 0).map(|single| Reg(D0.0 + single.0 / 2));
    by_role.or_else(|| numbered(name, "r", R0, 15)).or_else(|| numbered(name, "d", D0, 16)).or_else(lower_half)
}

/// The bytes of each kind of float register say which doubles it covers.
fn clobbered(name: &str) -> Option<RegSet> {
    [("s", 4), ("d", 8), ("q", 16)].into_iter().find_map(|(prefix, size): (_, u32)| {
        let first = u32::from(numbered(name, prefix, R0, 32)?.0) * size / 8;
        Some(RegSet(((1 << size.div_ceil(8)) - 1) << first.min(32) << D0.0) & regs::FP)
    })
}

fn operand(operand: Operand, modifier: Option<char>) -> Option<String> {
    let name = |reg: Reg| REGISTER_NAMES[reg.index()];
    match (operand, modifier) {
        (Operand::Register(reg, ..=4), None) if reg >= D0 => Some(format!("s{}", 2 * (reg.0 - D0.0))),
        (Operand::Register(reg, _), None | Some('Q' | 'P')) => Some(name(reg).into()),
        (Operand::Register(reg, 8), Some('R' | 'H')) if reg < D0 => Some(name(Reg(reg.0 + 1)).into()),
        (Operand::Register(base, _), Some('a')) | (Operand::Memory(Some(base), 0), None) => {
            Some(format!("[{}]", name(base)))
        }
        (Operand::Memory(Some(base), 0), Some('m')) => Some(name(base).into()),
        (Operand::Integer(number), None) => Some(format!("#{number}")),
        (Operand::Integer(number), Some('B')) => Some((!number).to_string()),
        (Operand::Integer(number), Some('L')) => Some((number & 0xffff).to_string()),
        _ => immediate(operand, modifier),
    }
}
