//! arm64 Linux, with the AAPCS64 calling convention and the small code model.

mod abi;
mod arrange;
mod atomics;
mod conditions;
mod constants;
mod encode;
mod encoder;
mod frame;
mod hardening;
mod jumps;
mod language;
mod loader;
mod neon;
mod pairs;
mod select;
#[cfg(test)]
mod tests;
mod vectors;

use object::elf;
use weir_ir::{
    Align, Arrival, BranchForm, Emitter, Facts, Frame, FrameNeeds, Function, IntrinsicKind, Isa, Label, Op,
    ProbeRuntimes, Protection, RegSet, RegisterAbi, Result, Rmw, Target, Type, Unwind, Value, ValueData, assembly,
    op as generic, support,
};

use self::table::{
    REGISTER_NAMES, ROWS,
    reg::{SP, V0, V1, V2, V3, V4, V5, V6, V7, X0, X1, X2, X3, X4, X5, X6, X7, X15, X19, X29, X30},
    regs,
};
use crate::platform::{DwarfInfo, ElfInfo, Platform, Tools};

/// The ops, their fields and the registers, by name.
pub mod table {
    use weir_ir::{Order, Rmw};

    use super::{atomics::Sequence, encode::Encoding};

    include!(concat!(env!("OUT_DIR"), "/aarch64_ops.rs"));
}

static FEATURES: support::SupportTable = support::SupportTable::new(&[include_str!("features.txt")]);

pub static TARGET: Target = Target {
    triple: "aarch64-unknown-linux-gnu",
    pointer: Type::ptr(64),
    big_endian: false,
    strict_alignment: false,
    int_widths: &[8, 16, 32, 64],
    float_widths: &[16, 32, 64, 128],
    ops: &ROWS,
    features: &FEATURES,
    register_names: REGISTER_NAMES,
    word_regs: regs::GP,
    float_regs: regs::FP,
    mask_regs: RegSet::EMPTY,
    callee_saved: regs::SAVED,
    link: RegSet::EMPTY,
    partly_saved: regs::SAVED_FLOATS,
    tail_call_regs: regs::TAIL,
    frame_pointer: X29,
    base_pointer: X19,
    stack_align: Align::of(16),
    function_align: Align::of(4),
    symbol_align: Align::BYTE,
    dwarf_registers: &DWARF_REGISTERS,
    dwarf_return_address: DWARF_REGISTERS[X30.index()],
    indexed_unwinding: None,
    table_relocation: elf::R_AARCH64_PREL32.0,
    probe_runtimes: Some(ProbeRuntimes { shadow_start: 1 << 36, mcount: "_mcount", mcount_takes_caller: true }),
    abi: &abi::Aapcs,
    register_abi: RegisterAbi {
        words: &[X0, X1, X2, X3, X4, X5, X6, X7],
        floats: &[V0, V1, V2, V3, V4, V5, V6, V7],
        context: X15,
    },
    isa: &Arm64,
};

pub static PLATFORM: Platform = Platform {
    target: &TARGET,
    tools: Tools { prefix: "aarch64-linux-gnu", emulator: "qemu-aarch64", debian: "arm64" },
    elf: ElfInfo::new(object::Architecture::Aarch64, data_relocation),
    dwarf: DwarfInfo {
        code_alignment: 4,
        data_alignment: -8,
        initial: &[Unwind::Cfa(DWARF_REGISTERS[SP.index()], 0)],
        converting_registers: 0..0,
    },
    loader: Some(loader::LOADER),
};

/// The vector registers start at 64.
const DWARF_REGISTERS: [u16; 64] = {
    let (mut numbers, mut index) = ([0; 64], 0);
    while index < 64 {
        numbers[index] = (index + (index & 32)) as u16;
        index += 1;
    }
    numbers
};

fn data_relocation(size: u8, relative: bool) -> Option<u32> {
    let kinds = if relative {
        [elf::R_AARCH64_PREL32, elf::R_AARCH64_PREL64]
    } else {
        [elf::R_AARCH64_ABS32, elf::R_AARCH64_ABS64]
    };
    matches!(size, 4 | 8).then(|| kinds[usize::from(size / 8)].0)
}

struct Arm64;

impl Isa for Arm64 {
    fn supports(&self, f: &Function, op: Op, ty: Type) -> bool {
        match op {
            generic::AtomicLoadWide => f.attributes.has_feature("lse2") || f.attributes.has_feature("v8.4a"),
            generic::Rem | generic::RemU | generic::MulOverflows | generic::MulOverflowsU => false,
            generic::MulHi
            | generic::MulHiU
            | generic::Rotl
            | generic::Clz
            | generic::Ctz
            | generic::AddOverflows
            | generic::SubOverflows => ty.bits() >= 32,
            generic::Popcount => ty.bits() >= 32 && self.has_float_registers(f),
            generic::Bswap => ty.bits() >= 16,
            _ => ty != Type::BOOL,
        }
    }

    fn computes_with(&self, float: Type) -> bool {
        matches!(float, Type::F32 | Type::F64)
    }

    fn converts_halves(&self) -> bool {
        true
    }

    fn fuses_products(&self, f: &Function) -> bool {
        self.intrinsic(f, "llvm.fma.f64").is_some()
    }

    fn supports_rmw(&self, _: &Function, rmw: Rmw, _: Type) -> bool {
        !matches!(rmw, Rmw::Max | Rmw::Min | Rmw::Maxu | Rmw::Minu)
    }

    fn has_float_registers(&self, f: &Function) -> bool {
        !f.attributes.lacks_feature("neon") && !f.attributes.lacks_feature("fp-armv8")
    }

    /// The CPU itself refuses a stack pointer that is not aligned.
    fn heeds(&self, _: Protection) -> bool {
        true
    }

    fn missing_registers(&self, f: &Function) -> RegSet {
        let floats = if self.has_float_registers(f) { RegSet::EMPTY } else { regs::FP };
        let reserved = f.attributes.features.split(',').filter_map(|feature| feature.strip_prefix("+reserve-"));
        let named = reserved.filter_map(|name| regs::GP.iter().find(|reg| REGISTER_NAMES[reg.index()] == name));
        named.fold(floats, |all, reg| all | reg.set())
    }

    fn is_tracked_jump(&self, terminator: Op) -> bool {
        terminator == table::op::BRtable
    }

    fn mark_branch_target(&self, out: &mut Emitter, arrival: Arrival) {
        hardening::mark_branch_target(&mut encoder::Encoder(&mut out.code), out.f, arrival);
    }

    fn vector_bits(&self, f: &Function) -> u32 {
        if self.has_float_registers(f) { 128 } else { 0 }
    }

    fn supports_vector(&self, f: &Function, data: &ValueData, from: Type) -> bool {
        vectors::supports(f, data, from)
    }

    fn intrinsic(&self, f: &Function, name: &str) -> Option<IntrinsicKind> {
        neon::intrinsic_kind(f, name)
    }

    fn lower(&self, f: &mut Function, facts: &dyn Facts) -> Result<()> {
        select::lower(f, facts)
    }

    fn accesses_vector_pairs(&self) -> bool {
        true
    }

    fn leaf_cost(&self) -> Option<fn(&Function, Value) -> u32> {
        Some(constants::leaf_cost)
    }

    fn arrange(&self, f: &mut Function) {
        arrange::run(f);
    }

    fn prologue(&self, out: &mut Emitter) {
        frame::prologue(out);
    }

    fn encode(&self, out: &mut Emitter, value: Value) {
        encode::encode(out, value);
    }

    fn encode_landing(&self, out: &mut Emitter, pad: Label) -> Result<()> {
        jumps::landing(out, pad);
        Ok(())
    }

    fn lay_out_frame(&self, _: &Function, needs: FrameNeeds) -> Frame {
        frame::lay_out(needs)
    }

    fn encode_branch(&self, code: &mut Vec<u8>, kind: u32, form: usize, distance: i64) {
        jumps::encode_branch(code, kind, form, distance);
    }

    fn branch_forms(&self, kind: u32) -> &'static [BranchForm] {
        jumps::branch_forms(kind)
    }

    fn language(&self) -> Option<&dyn assembly::Language> {
        Some(&language::Gnu)
    }

    fn pad(&self, code: &mut Vec<u8>, size: usize) {
        (0..size.div_ceil(4)).for_each(|_| code.extend(encoder::NOP.to_le_bytes()));
    }

    fn disassemble(&self, code: &[u8]) -> Vec<(usize, String)> {
        language::disassemble(code)
    }
}
