//! x86-64 Linux, with the System V ABI.

mod abi;
mod conventions;
mod encode;
mod encoder;
mod frame;
mod hardening;
mod interrupts;
mod jumps;
mod language;
mod loader;
mod opcodes;
mod select;
mod system;
#[cfg(test)]
mod tests;
mod vectors;
mod x87;

use iced_x86::Formatter;
use object::elf;
use weir_ir::{
    Align, Arrival, BranchForm, Emitter, Facts, Frame, FrameNeeds, Function, IntrinsicKind, Isa, Label, Op,
    ProbeRuntimes, Protection, RegSet, RegisterAbi, Result, Rmw, Target, Type, Unwind, Value, ValueData, assembly,
    op as generic, support,
};

use self::table::{
    REGISTER_NAMES, ROWS,
    reg::{R8, R9, R10, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP, XMM0, XMM1, XMM2, XMM3, XMM4, XMM5, XMM6, XMM7},
    regs,
};
use crate::platform::{DwarfInfo, ElfInfo, Platform, Tools};

/// The ops, their fields and the registers, by name.
pub mod table {
    use weir_ir::Hint;

    use super::{encode::Encoding, x87::Sequence};

    include!(concat!(env!("OUT_DIR"), "/x86_64_ops.rs"));
}

static FEATURES: support::SupportTable = support::SupportTable::new(&[include_str!("features.txt")]);

pub static TARGET: Target = Target {
    triple: "x86_64-unknown-linux-gnu",
    pointer: Type::ptr(64),
    big_endian: false,
    strict_alignment: false,
    int_widths: &[8, 16, 32, 64],
    float_widths: &[16, 32, 64, 80, 128],
    ops: &ROWS,
    features: &FEATURES,
    register_names: REGISTER_NAMES,
    word_regs: regs::GP,
    float_regs: regs::VEC,
    mask_regs: regs::MASK,
    callee_saved: regs::SAVED,
    link: RegSet::EMPTY,
    partly_saved: RegSet::EMPTY,
    tail_call_regs: regs::TAIL,
    frame_pointer: RBP,
    base_pointer: RBX,
    stack_align: Align::of(16),
    function_align: Align::of(16),
    symbol_align: Align::BYTE,
    dwarf_registers: &DWARF_REGISTERS,
    dwarf_return_address: DWARF_RETURN_ADDRESS,
    indexed_unwinding: None,
    table_relocation: elf::R_X86_64_PC32.0,
    probe_runtimes: Some(ProbeRuntimes { shadow_start: 0x7fff_8000, mcount: "mcount", mcount_takes_caller: false }),
    abi: &abi::SystemV,
    register_abi: RegisterAbi {
        words: &[RAX, RDI, RSI, RDX, RCX, R8, R9],
        floats: &[XMM0, XMM1, XMM2, XMM3, XMM4, XMM5, XMM6, XMM7],
        context: R10,
    },
    isa: &X86,
};

pub static PLATFORM: Platform = Platform {
    target: &TARGET,
    tools: Tools { prefix: "x86_64-linux-gnu", emulator: "qemu-x86_64", debian: "amd64" },
    elf: ElfInfo {
        thread_offset_relocation: Some((elf::R_X86_64_DTPOFF64.0, 0)),
        padding: 0xcc,
        ..ElfInfo::new(object::Architecture::X86_64, data_relocation)
    },
    dwarf: DwarfInfo {
        code_alignment: 1,
        data_alignment: -8,
        initial: &[Unwind::Cfa(DWARF_REGISTERS[RSP.index()], 8), Unwind::Saved(DWARF_RETURN_ADDRESS, -8)],
        converting_registers: 0..0,
    },
    loader: Some(loader::LOADER),
};

const DWARF_RETURN_ADDRESS: u16 = 16;
const DWARF_REGISTERS: [u16; 63] = [
    0, 2, 1, 4, 5, 8, 9, 10, 11, 3, 6, 12, 13, 14, 15, 7, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
    32, 67, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82, 119, 120, 121, 122, 123, 124, 125, 41, 42, 43,
    44, 45, 46, 47, 48,
];

fn data_relocation(size: u8, relative: bool) -> Option<u32> {
    let kind = match (size, relative) {
        (8, false) => elf::R_X86_64_64,
        (4, false) => elf::R_X86_64_32,
        (8, true) => elf::R_X86_64_PC64,
        (4, true) => elf::R_X86_64_PC32,
        _ => return None,
    };
    Some(kind.0)
}

struct X86;

impl Isa for X86 {
    fn supports(&self, f: &Function, op: Op, ty: Type) -> bool {
        match op {
            generic::Popcount => f.attributes.has_feature("popcnt"),
            generic::AtomicCasWide => f.attributes.has_feature("cx16"),
            // Every CPU with AVX loads 16 aligned bytes at once. Without `cx16`, libatomic may be using locks.
            generic::AtomicLoadWide => f.attributes.has_feature("cx16") && f.attributes.has_feature("avx"),
            generic::FToIntU | generic::IntToFU => ty.bits() < 64,
            _ => ty != Type::BOOL,
        }
    }

    fn computes_with(&self, float: Type) -> bool {
        matches!(float, Type::F32 | Type::F64 | Type::F80)
    }

    fn fuses_products(&self, f: &Function) -> bool {
        f.attributes.has_feature("fma") && f.attributes.has_feature("avx")
    }

    fn supports_rmw(&self, _: &Function, rmw: Rmw, _: Type) -> bool {
        matches!(rmw, Rmw::Swap | Rmw::Add | Rmw::Sub)
    }

    fn vector_bits(&self, f: &Function) -> u32 {
        if self.has_float_registers(f) { vectors::register_bits(f) } else { 0 }
    }

    fn supports_vector(&self, f: &Function, data: &ValueData, from: Type) -> bool {
        vectors::supports(f, data, from)
    }

    fn vector_cost(&self, f: &Function, op: Op, vector: Type) -> u32 {
        vectors::cost(f, op, vector)
    }

    fn masked_access(&self, f: &Function, lane: Type, is_store: bool) -> Option<&'static str> {
        let names = match lane.bits() {
            32 => ["llvm.x86.avx.maskload.ps", "llvm.x86.avx.maskstore.ps"],
            64 => ["llvm.x86.avx.maskload.pd", "llvm.x86.avx.maskstore.pd"],
            _ => return None,
        };
        f.attributes.has_feature("avx").then_some(names[usize::from(is_store)])
    }

    fn intrinsic(&self, f: &Function, name: &str) -> Option<IntrinsicKind> {
        system::find(f, name).map(|_| IntrinsicKind::Effect).or_else(|| vectors::intrinsic_kind(f, name))
    }

    fn has_float_registers(&self, f: &Function) -> bool {
        !f.attributes.lacks_feature("sse") && !f.attributes.lacks_feature("sse2")
    }

    fn heeds(&self, protection: Protection) -> bool {
        protection != Protection::SignedReturn
    }

    fn missing_registers(&self, f: &Function) -> RegSet {
        match () {
            _ if f.attributes.has_feature("avx512f") => RegSet::EMPTY,
            _ if self.has_float_registers(f) => regs::UPPER | regs::MASK,
            _ => regs::VEC | regs::MASK,
        }
    }

    fn encoding_mode(&self, f: &Function) -> u8 {
        vectors::encode::mode(f)
    }

    fn lower(&self, f: &mut Function, facts: &dyn Facts) -> Result<()> {
        select::lower(f, facts)
    }

    fn leaf_cost(&self) -> Option<fn(&Function, Value) -> u32> {
        // Scalars are immediates, or as cheap to make as to move.
        Some(|f, leaf| f[leaf].ty.is_vector().into())
    }

    fn prologue(&self, out: &mut Emitter) {
        frame::prologue(out);
    }

    fn encode(&self, out: &mut Emitter, value: Value) {
        encode::encode(out, value);
    }

    fn mark_branch_target(&self, out: &mut Emitter, _: Arrival) {
        hardening::mark_branch_target(out);
    }

    fn encode_landing(&self, out: &mut Emitter, pad: Label) -> Result<()> {
        jumps::landing(out, pad);
        Ok(())
    }

    fn lay_out_frame(&self, f: &Function, needs: FrameNeeds) -> Frame {
        frame::lay_out(f, needs)
    }

    fn encode_branch(&self, code: &mut Vec<u8>, kind: u32, form: usize, distance: i64) {
        let distance = distance - i64::from(self.branch_forms(kind)[form].size);
        match (kind, form) {
            (opcodes::ALWAYS, 0) => code.push(0xeb),
            (opcodes::ALWAYS, _) => code.push(0xe9),
            (_, 0) => code.push(0x70 | kind as u8),
            _ => code.extend([0x0f, 0x80 | kind as u8]),
        }
        code.extend(&distance.to_le_bytes()[..[1, 4][form]]);
    }

    fn branch_forms(&self, kind: u32) -> &'static [BranchForm] {
        const SHORT: BranchForm = BranchForm { size: 2, reach: -126..=129 };
        const fn near(size: u8) -> BranchForm {
            BranchForm { size, reach: i32::MIN as i64 + size as i64..=i32::MAX as i64 }
        }
        if kind == opcodes::ALWAYS { const { &[SHORT, near(5)] } } else { const { &[SHORT, near(6)] } }
    }

    fn language(&self) -> Option<&dyn assembly::Language> {
        Some(&language::Gnu)
    }

    fn pad(&self, code: &mut Vec<u8>, size: usize) {
        const NOPS: [&[u8]; 10] = [
            &[],
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0],
            &[0x0f, 0x1f, 0x40, 0],
            &[0x0f, 0x1f, 0x44, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
            &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        ];
        (0..size / 9).for_each(|_| code.extend(NOPS[9]));
        code.extend(NOPS[size % 9]);
    }

    fn patch(&self, code: &mut [u8], offset: usize, _: u32, target: i64) -> bool {
        code[offset..][..4].copy_from_slice(&((target - offset as i64) as i32).to_le_bytes());
        true
    }

    fn disassemble(&self, code: &[u8]) -> Vec<(usize, String)> {
        let mut formatter = iced_x86::IntelFormatter::new();
        let options = formatter.options_mut();
        options.set_space_after_operand_separator(true);
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_show_branch_size(false);
        options.set_rip_relative_addresses(true);
        let line = |instruction: iced_x86::Instruction| {
            let mut text = String::new();
            formatter.format(&instruction, &mut text);
            (instruction.ip() as usize, text)
        };
        iced_x86::Decoder::new(64, code, iced_x86::DecoderOptions::NONE).into_iter().map(line).collect()
    }
}
