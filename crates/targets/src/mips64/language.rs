//! Encoder text, and the constraints and operands of inline assembly.

use object::elf::{
    R_MIPS_32, R_MIPS_64, R_MIPS_CALL16, R_MIPS_GOT_DISP, R_MIPS_GOT_OFST, R_MIPS_GOT_PAGE, R_MIPS_TLS_DTPREL64,
    R_MIPS_TLS_GD, R_MIPS_TLS_GOTTPREL, RelocationType,
};
use weir_ir::{
    RegSet,
    assembly::{Choice, Operand},
};

use super::{
    isa,
    relocations::TO_TABLE,
    table::{
        reg::{AT, F0, RA, T8, TABLE, ZERO},
        regs,
    },
};
use crate::scalar::{
    Syntax,
    language::{PartialDistance, fetch_word, immediate, numbered},
    select::fits,
};

/// glibc's headers call it `R_MIPS_PC32`.
pub const RELATIVE_WORD: RelocationType = RelocationType(248);

pub const SYNTAX: Syntax = Syntax {
    instructions: isa::ALL,
    fetch: fetch_word,
    literals: |_| Vec::new(),
    partial_distance,
    relocations: &[
        (TO_TABLE[0], "%hi(%neg(%gp_rel($)))"),
        (TO_TABLE[1], "%lo(%neg(%gp_rel($)))"),
        (R_MIPS_GOT_PAGE, "%got_page($)"),
        (R_MIPS_GOT_OFST, "%got_ofst($)"),
        (R_MIPS_GOT_DISP, "%got_disp($)"),
        (R_MIPS_CALL16, "%call16($)"),
        (R_MIPS_TLS_GD, "%tlsgd($)"),
        (R_MIPS_TLS_GOTTPREL, "%gottprel($)"),
    ],
    data: &[
        (R_MIPS_32, 4, "", false),
        (R_MIPS_64, 8, "", false),
        (RELATIVE_WORD, 4, "", true),
        (R_MIPS_TLS_DTPREL64, 8, ".dtpreldword", false),
    ],
    around_statement: [".set push\n.set reorder\n.set macro\n.set at\n\t", "\n.set pop"],
    type_mark: '@',
    has_relative_handlers: false,
    allocated: RegSet(regs::GP.0 | regs::FP.0),
    scratch: RegSet(AT.set().0 | T8.set().0),
    copy: "move ${}, ${}",
    choice,
    register: |name| numbered(name, "$", ZERO, 32).or_else(|| numbered(name, "$f", F0, 32)),
    clobbered,
    operand,
    pair: |_| None,
    set_and_jump: ("li ${}, {}", "b"),
};

/// A long branch adds both halves of its distance to the address that a `bal` leaves.
fn partial_distance(code: &[u8], offset: usize) -> Option<PartialDistance> {
    [(4, "%hi($-.-4)"), (8, "%lo($-.)")].into_iter().find_map(|(back, pattern)| {
        let start = offset.checked_sub(back)?;
        let word = |index: usize| Some(u32::from_le_bytes(*code.get(start + 4 * index..)?.first_chunk()?));
        let ([8], [_, high], [_, _, low]) =
            (isa::bal.operands(word(0)?)?, isa::lui.operands(word(1)?)?, isa::daddiu.operands(word(2)?)?)
        else {
            return None;
        };
        Some((pattern, start as i64 + 8 + (i64::from(high as i16) << 16) + low))
    })
}

fn choice(code: &str) -> Option<Choice> {
    Some(match code {
        "r" | "d" | "y" => Choice::Registers(regs::GP),
        "f" => Choice::Registers(regs::FP),
        "R" | "^ZC" => Choice::Memory,
        "I" => Choice::Integer(|number, _| fits(number, 16)),
        "J" => Choice::Integer(|number, _| number == 0),
        "K" => Choice::Integer(|_, bits| bits >> 16 == 0),
        "L" => Choice::Integer(|number, _| number & 0xffff == 0 && fits(number, 32)),
        "N" => Choice::Integer(|number, _| (-0xffff..0).contains(&number)),
        "O" => Choice::Integer(|number, _| fits(number, 15)),
        "P" => Choice::Integer(|number, _| (1..=0xffff).contains(&number)),
        _ => return None,
    })
}

/// Without t9, a function needs the other register that leads to the GOT.
fn clobbered(name: &str) -> Option<RegSet> {
    match name {
        "$25" => Some(TABLE.set()),
        "$31" => Some(RA.set()),
        _ => (["hi", "lo"].contains(&name) || name.starts_with("$fcc")).then_some(RegSet::EMPTY),
    }
}

fn operand(operand: Operand, modifier: Option<char>) -> Option<String> {
    match (operand, modifier) {
        (Operand::Register(reg, _), None | Some('z')) => {
            Some(if reg < F0 { format!("${}", reg.0) } else { format!("$f{}", reg.0 - F0.0) })
        }
        (Operand::Register(reg, _), Some('a')) => Some(format!("0(${})", reg.0)),
        (Operand::Memory(Some(base), offset), None) => Some(format!("{offset}(${})", base.0)),
        (Operand::Integer(0), Some('z')) => Some("$0".into()),
        (Operand::Integer(number), Some('z' | 'd')) => Some(number.to_string()),
        (Operand::Integer(number), Some('m')) => Some(number.wrapping_sub(1).to_string()),
        (Operand::Integer(number), Some('x')) => Some(format!("{:#x}", number & 0xffff)),
        (Operand::Integer(number), Some('X')) => Some(format!("{number:#x}")),
        _ => immediate(operand, modifier),
    }
}
