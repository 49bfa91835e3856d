//! 32-bit Arm Linux, in the instruction set A32: version 7 with VFPv3-D16, and version 5TE without floats.

mod abi;
mod conditions;
pub mod ehabi;
mod encode;
mod isa;
mod language;
mod literals;
mod merge;
mod select;
mod steps;

use object::elf;
use weir_ir::{Align, Function, RegSet, RegisterAbi, Target, Type, Unwind, support};

use self::table::{
    REGISTER_NAMES, ROWS,
    reg::{D0, D1, D2, D3, D4, D5, D6, D7, LR, R0, R1, R2, R3, R6, R11},
    regs,
};
use crate::platform::{DwarfInfo, ElfInfo, Platform, Tools};
use crate::scalar::{Scalar, dwarf_numbers, language::data_relocation};

/// The ops, their fields and the registers, by name.
pub mod table {
    use self::reg::{R2, R3, R12};
    use super::{
        Arm,
        encode::{
            When, compare_and_swap, compare_and_swap_wide, compare_floats, compare_wide, compute, jump_table, multiply,
            rounding_mode, set, thread_local, thread_local_by_call,
        },
        isa,
    };
    use crate::scalar::{Encoding, encode, instructions::emit};

    include!(concat!(env!("OUT_DIR"), "/arm_ops.rs"));
}

pub(crate) struct Arm;

static FEATURES: support::SupportTable = support::SupportTable::new(&[include_str!("features.txt")]);
static FEATURES_WITH_FLOATS: support::SupportTable =
    support::SupportTable::new(&[include_str!("features.txt"), include_str!("features_with_floats.txt")]);

pub static HARD_FLOAT: Target = Target {
    triple: "arm-unknown-linux-gnueabihf",
    strict_alignment: false,
    features: &FEATURES_WITH_FLOATS,
    float_widths: &[32, 64],
    float_regs: regs::FP,
    callee_saved: regs::SAVED,
    abi: &abi::Aapcs { has_floats: true },
    register_abi: RegisterAbi { floats: &[D0, D1, D2, D3, D4, D5, D6, D7], ..SOFT.register_abi },
    isa: &Scalar::<Arm>::new(
        ".syntax unified\n.arm\n.arch armv8-a\n.arch_extension crc\n.object_arch armv7-a\n.fpu crypto-neon-fp-armv8\n.eabi_attribute 10, 4\n.eabi_attribute 12, 0\n.eabi_attribute 24, 1\n.eabi_attribute 25, 1\n.eabi_attribute 28, 1",
    ),
    ..SOFT
};

pub static SOFT_FLOAT: Target = SOFT;

const SOFT: Target = Target {
    triple: "arm-unknown-linux-gnueabi",
    pointer: Type::ptr(32),
    big_endian: false,
    strict_alignment: true,
    int_widths: &[8, 16, 32],
    float_widths: &[],
    ops: &ROWS,
    features: &FEATURES,
    register_names: REGISTER_NAMES,
    word_regs: regs::GP,
    float_regs: RegSet::EMPTY,
    mask_regs: RegSet::EMPTY,
    callee_saved: regs::SAVED_WORDS,
    link: LR.set(),
    partly_saved: RegSet::EMPTY,
    tail_call_regs: regs::GP,
    frame_pointer: R11,
    base_pointer: R6,
    stack_align: Align::of(8),
    function_align: Align::of(4),
    symbol_align: Align::BYTE,
    dwarf_registers: &dwarf_numbers::<32>(16, 256),
    dwarf_return_address: 14,
    indexed_unwinding: Some(|opcodes| ehabi::indexed_words(&[], opcodes)),
    table_relocation: elf::R_ARM_REL32.0,
    probe_runtimes: None,
    abi: &abi::Aapcs { has_floats: false },
    register_abi: RegisterAbi { words: &[R0, R1, R2], floats: &[], context: R3 },
    isa: &Scalar::<Arm>::new(".syntax unified\n.arm\n.eabi_attribute 24, 1\n.eabi_attribute 25, 1"),
};

pub static HARD_FLOAT_PLATFORM: Platform = Platform {
    target: &HARD_FLOAT,
    tools: Tools { prefix: "arm-linux-gnueabihf", emulator: "qemu-arm", debian: "armhf" },
    // The architecture, its profile, its floats, and that arguments travel in their registers.
    elf: elf_info(
        b"A\x21\0\0\0aeabi\0\x01\x17\0\0\0\x06\x0a\x07A\x08\x01\x0a\x04\x14\x01\x17\x03\x18\x01\x19\x01\x1c\x01",
    ),
    dwarf: DWARF,
    loader: None,
};

pub static SOFT_FLOAT_PLATFORM: Platform = Platform {
    target: &SOFT_FLOAT,
    tools: Tools { prefix: "arm-linux-gnueabi", emulator: "qemu-arm", debian: "armel" },
    // The architecture, its instruction set, floats as in IEEE 754, and a stack that is aligned to eight bytes.
    elf: elf_info(b"A\x1b\0\0\0aeabi\0\x01\x11\0\0\0\x06\x04\x08\x01\x14\x01\x17\x03\x18\x01\x19\x01"),
    dwarf: DWARF,
    loader: None,
};

const DWARF: DwarfInfo =
    DwarfInfo { code_alignment: 2, data_alignment: -4, initial: &[Unwind::Cfa(13, 0)], converting_registers: 0..0 };

const fn elf_info(attributes: &'static [u8]) -> ElfInfo {
    ElfInfo {
        thread_offset_relocation: Some((elf::R_ARM_TLS_LDO32.0, 0)),
        // Version 5 of the EABI.
        flags: 5 << 24,
        has_implicit_addends: true,
        attributes: Some((".ARM.attributes", elf::SHT_ARM_ATTRIBUTES.0, attributes)),
        mapping_symbols: Some(literals::mapping_symbols),
        ..ElfInfo::new(object::Architecture::Arm, |size, is_relative| {
            data_relocation(&language::SYNTAX, size, is_relative)
        })
    }
}

/// Debian's port with hardware floats starts there.
fn is_v7(f: &Function) -> bool {
    !f.target.float_widths.is_empty()
}
