//! Little-endian MIPS64 Linux, for release 2, with the ABI n64.

mod abi;
mod delay;
mod encode;
mod isa;
mod language;
mod relocations;
mod select;
mod steps;

use object::elf;
use weir_ir::{Align, RegSet, RegisterAbi, Target, Type, Unwind, support};

use self::table::{
    REGISTER_NAMES, ROWS,
    reg::{A0, A1, A2, A3, A4, A5, A6, A7, F12, F13, F14, F15, F16, F17, F18, F19, RA, S7, S8, T3, TABLE},
    regs,
};
use crate::platform::{DwarfInfo, ElfInfo, Platform, Tools};
use crate::scalar::{Scalar, dwarf_numbers, language::data_relocation};

/// The ops, their fields and the registers, by name.
pub mod table {
    use self::reg::{AT, ZERO};
    use super::{
        Mips,
        encode::{
            branch_by_floats, branch_by_sign, branch_if_equal, branch_if_less, extract, jump_table, set_by_floats,
            set_less, shift, thread_local, thread_local_by_call,
        },
        isa,
    };
    use crate::scalar::{Encoding, encode, instructions::emit};

    include!(concat!(env!("OUT_DIR"), "/mips64_ops.rs"));
}

pub(crate) struct Mips;

static FEATURES: support::SupportTable = support::SupportTable::new(&[include_str!("features.txt")]);

pub static TARGET: Target = Target {
    triple: "mips64el-unknown-linux-gnuabi64",
    pointer: Type::ptr(64),
    big_endian: false,
    strict_alignment: false,
    int_widths: &[8, 16, 32, 64],
    float_widths: &[32, 64],
    ops: &ROWS,
    features: &FEATURES,
    register_names: REGISTER_NAMES,
    word_regs: regs::GP,
    float_regs: regs::FP,
    mask_regs: RegSet::EMPTY,
    callee_saved: RegSet(regs::SAVED.0 | TABLE.set().0),
    link: RA.set(),
    partly_saved: RegSet::EMPTY,
    tail_call_regs: regs::GP,
    frame_pointer: S8,
    base_pointer: S7,
    stack_align: Align::of(16),
    function_align: Align::of(8),
    symbol_align: Align::BYTE,
    dwarf_registers: &dwarf_numbers::<64>(32, 32),
    dwarf_return_address: 31,
    indexed_unwinding: None,
    table_relocation: language::RELATIVE_WORD.0,
    probe_runtimes: None,
    abi: &abi::N64,
    register_abi: RegisterAbi {
        words: &[A0, A1, A2, A3, A4, A5, A6, A7],
        floats: &[F12, F13, F14, F15, F16, F17, F18, F19],
        context: T3,
    },
    isa: &Scalar::<Mips>::new(".set mips64r2\n.abicalls\n.set noreorder\n.set noat"),
};

pub static PLATFORM: Platform = Platform {
    target: &TARGET,
    tools: Tools { prefix: "mips64el-linux-gnuabi64", emulator: "qemu-mips64el", debian: "mips64el" },
    elf: ElfInfo {
        thread_offset_relocation: Some((elf::R_MIPS_TLS_DTPREL64.0, 0x8000)),
        // Release 2 of MIPS64, position-independent, with its delay slots filled.
        flags: 0x8000_0007,
        has_indirect_functions: false,
        ..ElfInfo::new(object::Architecture::Mips64, |size, is_relative| {
            data_relocation(&language::SYNTAX, size, is_relative)
        })
    },
    dwarf: DwarfInfo {
        code_alignment: 1,
        data_alignment: -8,
        initial: &[Unwind::Cfa(29, 0)],
        converting_registers: 0..0,
    },
    loader: None,
};
