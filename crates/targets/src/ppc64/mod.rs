//! Little-endian POWER8 Linux, with the ELFv2 ABI and the medium code model.

mod abi;
mod encode;
mod isa;
mod language;
mod select;
mod steps;

use object::elf;
use weir_ir::{Align, RegSet, RegisterAbi, Target, Type, Unwind, support};

use self::table::{
    REGISTER_NAMES, ROWS,
    reg::{F1, F2, F3, F4, F5, F6, F7, F8, R0, R3, R4, R5, R6, R7, R8, R9, R10, R11, R12, R30, R31},
    regs,
};
use crate::platform::{DwarfInfo, ElfInfo, Platform, Tools};
use crate::scalar::{Scalar, dwarf_numbers, language::data_relocation};

/// The ops, their fields and the registers, by name.
pub mod table {
    use self::reg::{F0, R6, R7, R13};
    use super::{
        Power,
        encode::{
            compare_and_swap, compare_and_swap_wide, jump_table, rotate, rounding_mode, select, select_float, set,
            test_mask, thread_local, thread_local_by_call,
        },
        isa,
    };
    use crate::scalar::{Cpu, Encoding, encode, instructions::emit};

    include!(concat!(env!("OUT_DIR"), "/ppc64_ops.rs"));
}

pub(crate) struct Power;

/// No variable is in r12, which stands for the first field of the condition register that a callee keeps.
const DWARF_REGISTERS: [u16; 64] = {
    let mut numbers = dwarf_numbers(32, 32);
    numbers[R12.index()] = steps::KEPT_FIELDS[0];
    numbers
};

static FEATURES: support::SupportTable = support::SupportTable::new(&[include_str!("features.txt")]);

pub static TARGET: Target = Target {
    triple: "powerpc64le-unknown-linux-gnu",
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
    // The condition register passes through r12, and the link register through r0.
    callee_saved: RegSet(regs::SAVED.0 | R12.set().0),
    link: R0.set(),
    partly_saved: RegSet::EMPTY,
    tail_call_regs: R11.set(),
    frame_pointer: R31,
    base_pointer: R30,
    stack_align: Align::of(16),
    function_align: Align::of(16),
    symbol_align: Align::BYTE,
    dwarf_registers: &DWARF_REGISTERS,
    dwarf_return_address: 65,
    indexed_unwinding: None,
    table_relocation: elf::R_PPC64_REL32.0,
    probe_runtimes: None,
    abi: &abi::ElfV2,
    register_abi: RegisterAbi {
        words: &[R3, R4, R5, R6, R7, R8, R9, R10],
        floats: &[F1, F2, F3, F4, F5, F6, F7, F8],
        context: R11,
    },
    isa: &Scalar::<Power>::new(".abiversion 2\n.machine power10"),
};

pub static PLATFORM: Platform = Platform {
    target: &TARGET,
    tools: Tools { prefix: "powerpc64le-linux-gnu", emulator: "qemu-ppc64le", debian: "ppc64el" },
    elf: ElfInfo {
        thread_offset_relocation: Some((elf::R_PPC64_DTPREL64.0, 0x8000)),
        flags: 2,
        ..ElfInfo::new(object::Architecture::PowerPc64, |size, is_relative| {
            data_relocation(&language::SYNTAX, size, is_relative)
        })
    },
    dwarf: DwarfInfo {
        code_alignment: 4,
        data_alignment: -8,
        initial: &[Unwind::Cfa(1, 0)],
        converting_registers: 32..64,
    },
    loader: None,
};
