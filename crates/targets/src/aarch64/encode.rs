//! Machine code for each op. The op table names an [`Encoding`], with the opcode where several ops share it.

use object::elf;
use weir_ir::{Destination, Emitter, Loc, Op, Reg, Traits, Type, Value, ValueData, op as generic};

use super::table::{
    reg::{X8, X17},
    regs,
};
use super::{
    atomics::{self, Sequence},
    encoder::{
        ADD, Access, Address, CMP, Encoder, FMOV_BITS, FMOV_WORD, ORR, Operand, ZR, float_type, is_float, number, wide,
    },
    frame, hardening,
    jumps::{self, ALWAYS, BLR},
    pairs,
    table::{
        Cc, ENCODINGS, Shift, field, op,
        reg::{SP, V31, X0, X1, X16, X29, X30},
    },
};

/// A symbol plus a larger offset may be out of reach of its relocation.
pub const SYMBOL_REACH: u64 = 1 << 20;

const READ_THREAD_POINTER: u32 = 0xd53b_d040;

#[derive(Clone, Copy)]
pub enum Encoding {
    Arithmetic(u32),
    Logical(u32),
    /// Only registers, in the order of their fields.
    Words(u32),
    Floats(u32),
    FieldDown(u32),
    FieldUp(u32),
    Select(u32),
    Convert(u32),
    Atomic(Sequence),
    ByteSwap,
    PopulationCount,
    Extract,
    CompareTwice,
    FloatCompare,
    FloatSelect,
    VectorSelect,
    FloatResize,
    Branch,
    BranchOnZero,
    BranchOnBit,
    JumpTable,
    Load,
    Store,
    Prefetch,
    Barrier,
    Alloca,
    StackSave,
    StackRestore,
    FrameAddress,
    ReturnAddress,
    StackGuard,
    RoundingMode,
    LocalExec,
    InitialExec,
    Descriptor,
    Row,
    VectorConstant,
}

pub fn encode(out: &mut Emitter, value: Value) {
    let (f, facts, start) = (out.f, out.facts, out.code.mark());
    let op = f[value].op;
    match op {
        generic::Transfer | generic::Copy => transfer(out, value),
        generic::Jump => out.jump(ALWAYS, out.successor(value, 0)),
        generic::Call | generic::IndirectJump => jumps::to_operand(facts, &mut Encoder(&mut out.code), f, value),
        generic::Invoke => {
            jumps::to_operand(facts, &mut Encoder(&mut out.code), f, value);
            jumps::leave_in_slot(out, crate::encoding::results_for_slot(f, value));
            out.jump(ALWAYS, out.successor(value, 0));
        }
        generic::Lookup => lookup(out, value),
        generic::TailCall => frame::epilogue(out, |asm| jumps::to_operand(facts, asm, f, value)),
        generic::Return => {
            let (parameters, scratch) = (regs::WORD_PARAMS | X8.set() | regs::FLOAT_PARAMS, X16.set() | X17.set());
            let cleared = crate::encoding::cleared_registers(out, value, parameters, scratch) - regs::SAVED;
            frame::epilogue(out, |asm| {
                hardening::clear_registers(asm, cleared);
                asm.with(0xd65f_0000, &[X0, X30]);
            });
        }
        generic::Trap => Encoder(&mut out.code).word(0xd420_0020),
        generic::DebugTrap => Encoder(&mut out.code).word(0xd43e_0000),
        _ => machine_op(out, value, ENCODINGS[usize::from(op.0) - Op::FIRST_MACHINE]),
    }
    let may_merge = matches!(op, generic::Transfer | op::ADD | op::LDR | op::FLDR | op::STR | op::FSTR);
    if may_merge && facts.options().optimize && !f.attributes.no_optimize {
        if super::arrange::starts_update(f, value) {
            out.code.open = None;
        }
        pairs::merge(&mut out.code, start);
    }
}

fn lookup(out: &mut Emitter, value: Value) {
    let [to, index] = [out.f.locations.result(value), out.f.locations.arg(value, 0)].map(|loc| loc.reg().unwrap_or(ZR));
    let (size, table) = (out.f[value].ty.bytes(), out.code.lookup_table(out.f, value));
    let mut asm = Encoder(&mut out.code);
    asm.near_address(X16, table, 0);
    asm.access(Access::load(size, to), to, Address::Indexed(X16, index, Shift::Lsl, size > 1));
}

fn machine_op(out: &mut Emitter, value: Value, encoding: Encoding) {
    let f = out.f;
    let (ValueData { op, aux, reference, .. }, args) = (f[value], f.args(value));
    let to = f.locations.result(value).reg().unwrap_or(ZR);
    let reg = |index: usize| if index < args.len() { f.locations.arg(value, index).reg().unwrap_or(ZR) } else { X0 };
    let [x, y, z] = [0, 1, 2].map(reg);
    let [size, second, third, fourth] = (aux as u32).to_le_bytes().map(u32::from);
    let immediate = |index: usize| (f[args[index]].op == generic::Imm).then(|| f[args[index]].aux);
    let shifted = || immediate(1).map_or(Operand::Shifted(y, field::ADD::shift(aux), third), Operand::Imm);
    let symbol = || Destination::Symbol(reference.symbol().expect("the op names a symbol"));
    let floats = |opcode: u32| opcode | float_type(size) << 22;
    let asm = &mut Encoder(&mut out.code);
    match encoding {
        Encoding::Arithmetic(opcode) => asm.arithmetic(opcode, size, to, x, shifted()),
        Encoding::Logical(opcode) => asm.logical(opcode, size, to, x, shifted()),
        Encoding::Words(opcode) => asm.with(opcode | wide(size), &[to, x, y, z]),
        Encoding::Floats(opcode) => asm.with(floats(opcode), &[to, x, y, z]),
        Encoding::FieldDown(_) if op == op::UBFX && (second, third) == (0, 32) => asm.logical(ORR, 4, to, ZR, x.into()),
        Encoding::FieldDown(opcode) => {
            bit_field(asm, opcode, size, [to, reg(args.len() - 1)], second, second + third - 1)
        }
        Encoding::FieldUp(opcode) => {
            bit_field(asm, opcode, size, [to, reg(args.len() - 1)], second.wrapping_neg() % (8 * size), third - 1);
        }
        Encoding::Extract => asm.with(0x1380_0000 | wide(size) | (size / 8) << 22 | second << 10, &[to, x, y]),
        Encoding::ByteSwap => asm.with(0x5ac0_0800 | wide(size) | (size / 8) << 10, &[to, x]),
        Encoding::PopulationCount => {
            asm.convert(FMOV_WORD, size, size, V31, x);
            // `cnt` and `addv` on eight bytes.
            [0x0e20_5800, 0x0e31_b800].into_iter().for_each(|opcode| asm.with(opcode, &[V31, V31]));
            asm.convert(FMOV_BITS, 4, 4, to, V31);
        }
        Encoding::CompareTwice => {
            asm.arithmetic(CMP, size, ZR, x, immediate(1).map_or(y.into(), Operand::Imm));
            let operand = immediate(3).map_or(1 << 30 | number(reg(3)) << 16, |small| {
                u32::from(small >= 0) << 30 | (small.unsigned_abs() as u32) << 16 | 1 << 11
            });
            asm.word(0x3a40_0000 | wide(third) | operand | second << 12 | number(z) << 5 | fourth);
        }
        Encoding::FloatCompare if y == ZR => asm.with(floats(0x1e20_2008), &[X0, x]),
        Encoding::FloatCompare => {
            asm.with(floats(0x1e20_2000), &[X0, x, y]);
            if op == op::FCMPloose {
                // `fccmp`, which leaves only the zero flag if they were unordered.
                asm.with(floats(0x1e20_0404) | (Cc::Vc as u32) << 12, &[X0, x, y]);
            }
        }
        Encoding::Select(opcode) => asm.with(opcode | wide(size) | second << 12, &[to, x, y]),
        Encoding::FloatSelect => asm.with(floats(0x1e20_0c00) | second << 12, &[to, x, y]),
        Encoding::VectorSelect => {
            asm.word(jumps::displaced(jumps::conditional(field::VCSEL::cc(aux)), 8));
            asm.copy(to, y);
        }
        Encoding::FloatResize => asm.with(floats(0x1e22_4000) | float_type(second) << 15, &[to, x]),
        Encoding::Convert(opcode) => asm.convert(opcode, size, second, to, x),
        Encoding::Branch => jumps::branch(out, value, jumps::conditional(field::BCC::cc(aux))),
        Encoding::BranchOnZero => jumps::branch(out, value, jumps::on_zero(field::CBZ::cc(aux), size, x)),
        Encoding::BranchOnBit => jumps::branch(out, value, jumps::on_bit(field::TBZ::cc(aux), size, x)),
        Encoding::JumpTable => jumps::through_table(out, value, x),
        Encoding::Load | Encoding::Store | Encoding::Prefetch => {
            let (size, extra) = (field::LDR::size(aux) as u32, field::LDR::to(aux) as u32);
            let (access, reg) = match encoding {
                Encoding::Store => (Access::store(size, z), z),
                Encoding::Prefetch => (Access::load_signed(8, 8), Reg(extra as u8)),
                _ if extra > 0 => (Access::load_signed(size, extra), to),
                _ => (Access::load(size, to), to),
            };
            let address = address(out, value, x, y);
            Encoder(&mut out.code).access(access, reg, address);
        }
        Encoding::Atomic(sequence) => atomics::encode(asm, f, aux, sequence, to, [x, y, z]),
        Encoding::Barrier => asm.word(0xd503_30bf | size << 8),
        Encoding::Alloca => frame::alloca(out, to, x, aux),
        Encoding::StackSave => asm.add_offset(to, SP, 0),
        Encoding::StackRestore => asm.add_offset(SP, x, 0),
        Encoding::FrameAddress => asm.copy(to, X29),
        Encoding::ReturnAddress => hardening::load_return_address(asm, to),
        Encoding::StackGuard => {
            asm.far_address(to, Destination::Runtime(weir_ir::STACK_GUARD));
            asm.load(8, to, to, 0);
        }
        Encoding::RoundingMode => {
            // C numbers the modes one higher than the control register does.
            asm.with(0xd53b_4400, &[to]);
            asm.add_offset(to, to, 1 << 22);
            bit_field(asm, 0x5300_0000, 4, [to, to], 22, 23);
        }
        Encoding::LocalExec => {
            asm.with(READ_THREAD_POINTER, &[to]);
            asm.relocated(elf::R_AARCH64_TLSLE_ADD_TPREL_HI12, symbol(), 0).with(0x9140_0000, &[to, to]);
            asm.relocated(elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC, symbol(), 0).add_offset(to, to, 0);
        }
        Encoding::InitialExec => {
            let kinds = [elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21, elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC];
            asm.load_entry(to, symbol(), kinds);
            add_thread_pointer(asm, to);
        }
        Encoding::Descriptor => {
            // The linker may replace these four, and relies on their registers.
            asm.relocated(elf::R_AARCH64_TLSDESC_ADR_PAGE21, symbol(), 0).page(X0);
            asm.relocated(elf::R_AARCH64_TLSDESC_LD64_LO12, symbol(), 0).load(8, X1, X0, 0);
            asm.relocated(elf::R_AARCH64_TLSDESC_ADD_LO12, symbol(), 0).add_offset(X0, X0, 0);
            asm.relocated(elf::R_AARCH64_TLSDESC_CALL, symbol(), 0).with(BLR, &[X0, X1]);
            add_thread_pointer(asm, X0);
        }
        Encoding::Row if op == op::INSNeffect => asm.word(aux as u32),
        Encoding::Row if f.is(value, Traits::TIED) => asm.with(aux as u32, &[to, y, z]),
        Encoding::Row => asm.with(aux as u32, &[to, x, y, z]),
        Encoding::VectorConstant => asm.load_vector(to, [0, 1].map(|half| f[args[half]].aux as u64)),
    }
}

fn bit_field(asm: &mut Encoder, opcode: u32, size: u32, regs: [Reg; 2], rotation: u32, top: u32) {
    asm.with(opcode | wide(size) | (size / 8) << 22 | rotation << 16 | top << 10, &regs);
}

fn add_thread_pointer(asm: &mut Encoder, to: Reg) {
    asm.with(READ_THREAD_POINTER, &[X16]);
    asm.arithmetic(ADD, 8, to, X16, to.into());
}

fn address(out: &Emitter, access: Value, base: Reg, index: Reg) -> Address {
    let ValueData { aux, reference, .. } = out.f[access];
    let offset = field::LDR::offset(aux);
    if let Some(symbol) = reference.symbol() {
        Address::Near(Destination::Symbol(symbol), offset)
    } else if let Some((base, start)) = reference.slot().map(|slot| out.slot_address(slot)) {
        Address::Offset(base, i64::from(start) + offset)
    } else if index == ZR {
        Address::Offset(base, offset)
    } else {
        Address::Indexed(base, index, field::LDR::shift(aux), field::LDR::amount(aux) > 0)
    }
}

fn transfer(out: &mut Emitter, value: Value) {
    let (f, source) = (out.f, &out.f[out.f.arg(value, 0)]);
    // A word keeps its upper bits, of which selection may know.
    let size = if source.ty.is_word() { 8 } else { source.ty.bytes().max(4) };
    match (f.locations.result(value), f.locations.arg(value, 0)) {
        (Loc::Reg(to), Loc::None) => materialize(out, to, source),
        (Loc::Reg(to), Loc::Reg(from)) if to == from => {}
        (Loc::Reg(to), Loc::Reg(from)) => Encoder(&mut out.code).copy(to, from),
        (Loc::Reg(to), Loc::Slot(slot)) => {
            let (base, offset) = out.slot_address(slot);
            Encoder(&mut out.code).load(size, to, base, offset.into());
        }
        (Loc::Slot(slot), Loc::Reg(from)) => {
            let (base, offset) = out.slot_address(slot);
            Encoder(&mut out.code).store(size, from, base, offset.into());
        }
        _ => panic!("a transfer has no register"),
    }
}

fn materialize(out: &mut Emitter, to: Reg, &ValueData { op, ty, aux, reference, .. }: &ValueData) {
    let (slot, asm) = (reference.slot().map(|slot| out.slot_address(slot)), &mut Encoder(&mut out.code));
    match (slot, reference.symbol()) {
        (Some((base, start)), _) => asm.add_offset(to, base, i64::from(start) + aux),
        (_, Some(id)) => {
            let (symbol, is_local) = (Destination::Symbol(id), out.facts.symbol(&out.f.symbols[id]).local);
            let within = if is_local && aux.unsigned_abs() < SYMBOL_REACH { aux } else { 0 };
            if is_local {
                asm.near_address(to, symbol, within)
            } else {
                asm.far_address(to, symbol)
            }
            if aux != within {
                asm.add_offset(to, to, aux);
            }
        }
        _ if op == generic::LabelAddr => asm.near_address(to, Destination::Address(aux as u32), 0),
        _ if is_float(to) => asm.load_float(to, ty, aux),
        _ if ty.bits() <= 32 => asm.load_immediate(to, Type::I32.zext(aux), 4),
        _ => asm.load_immediate(to, aux as u64, 8),
    }
}
