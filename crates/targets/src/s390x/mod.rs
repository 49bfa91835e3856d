//! s390x Linux, for z196 and later.

mod abi;
mod encode;
mod isa;
mod language;
mod long;
mod select;
mod steps;

use object::elf;
use weir_ir::{Align, RegSet, RegisterAbi, Target, Type, Unwind, support};

use self::table::{
    REGISTER_NAMES, ROWS,
    reg::{F0, F2, F4, F6, R2, R3, R4, R5, R11, R13, R14},
    regs,
};
use crate::platform::{DwarfInfo, ElfInfo, Platform, Tools};
use crate::scalar::{Scalar, language::data_relocation};

/// The ops, their fields and the registers, by name.
pub mod table {
    use self::reg::{R0, R1, R4, R5};
    use super::{
        Z,
        encode::{
            by_blocks, by_memory, by_register, compare, compare_and_branch, jump_table, load_address, step,
            store_number, swapped, test_mask, thread_local, thread_local_by_call,
        },
        isa, long,
    };
    use crate::scalar::{Cpu, Encoding, encode, instructions::emit};

    include!(concat!(env!("OUT_DIR"), "/s390x_ops.rs"));
}

pub(crate) struct Z;

static FEATURES: support::SupportTable = support::SupportTable::new(&[include_str!("features.txt")]);

pub static TARGET: Target = Target {
    triple: "s390x-unknown-linux-gnu",
    pointer: Type::ptr(64),
    big_endian: true,
    strict_alignment: false,
    int_widths: &[8, 16, 32, 64],
    float_widths: &[32, 64],
    ops: &ROWS,
    features: &FEATURES,
    register_names: REGISTER_NAMES,
    word_regs: regs::GP,
    float_regs: regs::FP,
    mask_regs: RegSet::EMPTY,
    callee_saved: regs::SAVED,
    link: R14.set(),
    partly_saved: RegSet::EMPTY,
    tail_call_regs: regs::GP,
    frame_pointer: R11,
    base_pointer: R13,
    stack_align: Align::of(8),
    function_align: Align::of(8),
    symbol_align: Align::of(2),
    dwarf_registers: &[
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 20, 17, 21, 18, 22, 19, 23, 24, 28, 25, 29, 26, 30,
        27, 31,
    ],
    dwarf_return_address: 14,
    indexed_unwinding: None,
    table_relocation: elf::R_390_PC32.0,
    probe_runtimes: None,
    abi: &abi::Elf,
    register_abi: RegisterAbi { words: &[R2, R3, R4], floats: &[F0, F2, F4, F6], context: R5 },
    isa: &Scalar::<Z>::new(".machinemode zarch"),
};

pub static PLATFORM: Platform = Platform {
    target: &TARGET,
    tools: Tools { prefix: "s390x-linux-gnu", emulator: "qemu-s390x", debian: "s390x" },
    elf: ElfInfo {
        thread_offset_relocation: Some((elf::R_390_TLS_LDO64.0, 0)),
        padding: 7,
        ..ElfInfo::new(object::Architecture::S390x, |size, is_relative| {
            data_relocation(&language::SYNTAX, size, is_relative)
        })
    },
    dwarf: DwarfInfo {
        code_alignment: 1,
        data_alignment: -8,
        initial: &[Unwind::Cfa(15, 160)],
        converting_registers: 16..32,
    },
    loader: None,
};
