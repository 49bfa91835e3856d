//! Machine code for each op. The op table names an [`Encoding`]; the operands' locations pick among its forms.

use object::elf;
use weir_ir::{
    Destination, Emitter, Function, Label, Loc, Op, RefClass, Reg, Traits, Type, Value, ValueData, op as generic,
};

use super::{
    encoder::{Encoder, Field, Operand, float_opcode, is_float},
    frame, hardening, interrupts, jumps,
    opcodes::{ADD, ALWAYS, CMP},
    table::{
        Cc, ENCODINGS, field, op,
        reg::{R8, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP},
        regs,
    },
    x87::{self, Sequence},
};
use crate::encoding::cleared_registers;

/// A symbol plus a larger offset may be out of reach of a 32-bit distance.
pub const SYMBOL_REACH: u64 = 1 << 24;

/// A `u32` is an opcode as [`Encoder`] takes it. A `u8` is the opcode's extension in ModRM, or its last byte for a
/// float op.
#[derive(Clone, Copy)]
pub enum Encoding {
    /// `op first, second`, in any form.
    Alu(u8),
    /// `op result, first`.
    Unary(u32),
    /// `op result, second`.
    Binary(u32),
    /// `op last`.
    Group(u32, u8),
    Divide(u8),
    Shift(u8),
    /// With this `pp` field.
    VexShift(u8),
    /// `lock op first, second`.
    Atomic(u32),
    Float(u8),
    FloatUnary(u8),
    FloatMask(u8),
    Convert(u8),
    Bytes(&'static [u8]),
    Add,
    MultiplyImmediate,
    DoubleShift,
    VexRotate,
    AndNot,
    ByteSwap,
    ZeroExtend,
    SignExtend,
    Test,
    TestZero,
    TestCarry,
    BitTest,
    FloatCompare,
    FloatBits,
    FloatLoad,
    Store,
    Set,
    Select,
    FloatSelect,
    Branch,
    JumpTable,
    Prefetch,
    Alloca,
    StackSave,
    StackRestore,
    FrameAddress,
    ReturnAddress,
    LocalExec,
    InitialExec,
    GeneralDynamic,
    X87(Sequence),
    /// By a row of the table of vector instructions.
    Row,
    RowLoad,
    Evex,
    EvexLoad,
    MaskMove,
    MaskLogic(u8),
    System,
    VectorConstant,
    WideExchange,
    WideLoad,
    StackGuard,
    SetJump,
    LongJump,
}

pub fn encode(out: &mut Emitter, value: Value) {
    let f = out.f;
    if out.code.mode != 0 {
        super::vectors::encode::before(out, value);
    }
    match f[value].op {
        generic::Transfer | generic::Copy => transfer(out, value),
        generic::Jump => out.jump(ALWAYS, out.successor(value, 0)),
        generic::Call => jumps::call(out, value),
        generic::Invoke => {
            jumps::invoke(out, value);
            out.jump(ALWAYS, out.successor(value, 0));
        }
        generic::Lookup => lookup(out, value),
        generic::IndirectJump => {
            let depth = frame::depth(out);
            jumps::branch_to_operand(out.facts, &mut Encoder(&mut out.code), f, value, depth);
        }
        generic::TailCall => {
            let facts = out.facts;
            frame::epilogue(out, |asm| jumps::branch_to_operand(facts, asm, f, value, Some(8)));
        }
        generic::Return if interrupts::depth(f) > 0 => frame::epilogue(out, |asm| interrupts::leave(asm, f)),
        generic::Return => {
            let cleared = cleared_registers(out, value, regs::PARAMS, weir_ir::RegSet::EMPTY);
            frame::epilogue(out, |asm| {
                x87::send_results(asm, f);
                hardening::clear_registers(asm, f, cleared);
                asm.bytes(&[0xc3]);
            });
        }
        generic::Trap => out.code.bytes.extend([0x0f, 0x0b]),
        generic::DebugTrap => out.code.bytes.push(0xcc),
        op => machine_op(out, value, ENCODINGS[usize::from(op.0) - Op::FIRST_MACHINE]),
    }
}

fn lookup(out: &mut Emitter, value: Value) {
    let [result, index] =
        [out.f.locations.result(value), out.f.locations.arg(value, 0)].map(|loc| loc.reg().expect("it is allocated"));
    let (size, table) = (out.f[value].ty.bytes() as u8, out.code.lookup_table(out.f, value));
    let mut asm = Encoder(&mut out.code);
    asm.lea(result, Operand::relative(table, 0));
    asm.load(size, result, Operand::indexed(result, index, size, 0));
}

fn machine_op(out: &mut Emitter, value: Value, encoding: Encoding) {
    let f = out.f;
    let ValueData { aux, reference, .. } = f[value];
    let (size, extra, [first, second]) = operands(out, value, encoding);
    let result = || f.locations.result(value).reg().expect("the result is in a register");
    let symbol = || Destination::Symbol(reference.symbol().expect("the op names a symbol"));
    let asm = &mut Encoder(&mut out.code);
    match encoding {
        Encoding::Alu(CMP) if second == Operand::Imm(0) && matches!(first, Operand::Reg(_)) => {
            asm.sized(0x85, size, first.reg(), first);
        }
        Encoding::Alu(digit) => asm.alu(digit, size, first, second),
        Encoding::Unary(opcode) => asm.instruction(opcode, size, result(), first),
        Encoding::Binary(opcode) => asm.instruction(opcode, size, result(), second),
        Encoding::Group(opcode, digit) => {
            asm.sized(opcode, size, Field::digit(digit), if f.args(value).len() == 1 { first } else { second });
        }
        Encoding::Divide(digit) => {
            match (digit, size) {
                (6, _) => asm.clear(RDX),
                (_, 4) => asm.bytes(&[0x99]),
                _ => asm.bytes(&[0x48, 0x99]),
            }
            asm.instruction(0xf7, size, Field::digit(digit), second);
        }
        Encoding::Shift(digit) => match second {
            Operand::Imm(1) => asm.sized(0xd1, size, Field::digit(digit), first),
            Operand::Imm(count) => {
                asm.with_immediate(0xc0 | u32::from(size > 1), size, Field::digit(digit), first, count, 1);
            }
            _ => asm.sized(0xd3, size, Field::digit(digit), first),
        },
        Encoding::VexShift(prefix) => asm.vex(prefix, 0xf7, size, result(), first, second.reg()),
        Encoding::VexRotate => asm.rotate_right(size, result(), first, f[f.arg(value, 1)].aux as u8),
        Encoding::AndNot => asm.vex(0, 0xf2, size, result(), second, first.reg()),
        Encoding::Atomic(opcode) => {
            // An exchange with memory is locked anyway.
            asm.bytes(if f[value].op == op::XCHG { &[] } else { &[0xf0] });
            asm.sized(opcode, size, second.reg(), first);
        }
        Encoding::Float(opcode) => {
            let second = in_memory(asm, second, size);
            asm.instruction(float_opcode(opcode, size), 4, result(), second);
        }
        Encoding::FloatMask(opcode) => {
            let mask = in_memory(asm, second, 16);
            asm.instruction(0x0f00 | u32::from(opcode), 4, result(), mask);
        }
        Encoding::FloatCompare => {
            let second = in_memory(asm, second, size);
            asm.instruction(if size == 8 { 0x660f2e } else { 0x0f2e }, 4, first.reg(), second);
        }
        Encoding::FloatUnary(opcode) => merging(asm, float_opcode(opcode, size), 4, result(), first),
        Encoding::Convert(opcode) => merging(asm, float_opcode(opcode, extra), size, result(), first),
        Encoding::Bytes(bytes) => asm.bytes(bytes),
        Encoding::Row => super::vectors::encode::instruction(out, value),
        Encoding::RowLoad => super::vectors::encode::with_load(out, value, [first, second]),
        Encoding::Evex => super::vectors::evex::instruction(out, value),
        Encoding::EvexLoad => super::vectors::evex::with_load(out, value, [first, second]),
        Encoding::MaskMove => asm.move_mask(size, result().into(), first),
        Encoding::MaskLogic(opcode) => asm.combine_masks(opcode, size, result(), first.reg(), second),
        Encoding::System => super::system::encode(out, aux),
        Encoding::VectorConstant => super::vectors::encode::load_constant(out, value),
        Encoding::X87(sequence) => x87::encode(out, value, sequence, [first, second]),
        Encoding::Add if is_tested_for_carry(f, value) && ![first, second].contains(&result().into()) => {
            asm.load(size, result(), first);
            asm.alu(ADD, size, result().into(), second);
        }
        Encoding::Add => add(asm, size, result(), first.reg(), second),
        Encoding::MultiplyImmediate => {
            asm.shortest_immediate(0x69, size, result().into(), first, f[f.arg(value, 1)].aux)
        }
        Encoding::DoubleShift => {
            asm.with_immediate(0x0fa4, size, second.reg().into(), first, f[f.arg(value, 2)].aux, 1)
        }
        Encoding::ByteSwap => asm.with_register(0x0fc8, size, result()),
        Encoding::ZeroExtend | Encoding::FloatLoad | Encoding::FloatBits => asm.load(size, result(), first),
        Encoding::SignExtend => asm.sign_extend(size, extra, result(), first),
        Encoding::Store => asm.store(size, first, second),
        Encoding::Test => match second {
            Operand::Imm(mask) => asm.sized_with_immediate(0xf7, size, Field::digit(0), first, mask),
            _ => asm.sized(0x85, size, second.reg(), first),
        },
        Encoding::TestZero | Encoding::TestCarry if follows_arithmetic(f, value) => {}
        Encoding::TestCarry => asm.alu(CMP, size, first, second),
        Encoding::TestZero => asm.sized(0x85, size, first.reg(), first),
        Encoding::BitTest => match second {
            Operand::Imm(bit) => asm.with_immediate(0x0fba, size, Field::digit(4), first, bit, 1),
            _ => asm.instruction(0x0fa3, size, second.reg(), first),
        },
        Encoding::Set => {
            // This keeps the flags, and frees the byte from the register's old contents.
            asm.load_immediate(result(), 0);
            asm.instruction(0x0f90 | field::SET::cc(aux) as u32, 1, Field::digit(0), result());
        }
        Encoding::Select => {
            for cc in any_of(field::CMOV::cc(aux)) {
                asm.instruction(0x0f40 | cc as u32, size, result(), second);
            }
        }
        Encoding::FloatSelect => {
            for cc in any_of(field::FCMOV::cc(aux)) {
                asm.bytes(&[0x70 | cc.negated() as u8, 0]);
                let start = asm.0.bytes.len();
                asm.load(size, result(), second);
                asm.0.bytes[start - 1] = (asm.0.bytes.len() - start) as u8;
            }
        }
        Encoding::Branch => branch(out, field::JCC::cc(aux), out.successor(value, 0), out.successor(value, 1)),
        Encoding::JumpTable => {
            let (table, depth) = (out.jump_table(value), frame::depth(out));
            let asm = &mut Encoder(&mut out.code);
            asm.lea(RCX, Operand::relative(table, 0));
            asm.sign_extend(4, 8, RAX, Operand::indexed(RCX, RAX, 4, 0));
            asm.alu(ADD, 8, RAX.into(), RCX.into());
            jumps::indirect(asm, f, jumps::Indirect { target: RAX.into(), is_call: false, is_untracked: true, depth });
        }
        Encoding::Prefetch => asm.instruction(0x0f18, 4, Field::digit(extra), first),
        Encoding::WideLoad => {
            const VMOVDQA_XMM15_FROM_RDI: [u8; 4] = [0xc5, 0x79, 0x6f, 0x3f];
            const VMOVDQU_XMM15_TO_RSI: [u8; 4] = [0xc5, 0x7a, 0x7f, 0x3e];
            asm.bytes([VMOVDQA_XMM15_FROM_RDI, VMOVDQU_XMM15_TO_RSI].as_flattened());
        }
        Encoding::WideExchange => {
            // `rbx` may be the base pointer, so it is only borrowed.
            asm.load(8, R8, RBX.into());
            [RAX, RDX, RBX, RCX]
                .into_iter()
                .zip(0..)
                .for_each(|(reg, word)| asm.load(8, reg, Operand::at(RSI, 8 * word)));
            asm.bytes(&[0xf0]);
            asm.instruction(0x0fc7, 8, Field::digit(1), Operand::at(RDI, 0));
            asm.load(8, RBX, R8.into());
            [RAX, RDX]
                .into_iter()
                .zip(0..)
                .for_each(|(reg, word)| asm.store(8, Operand::at(RSI, 8 * word), reg.into()));
        }
        Encoding::StackGuard => hardening::load_guard(asm, result()),
        Encoding::SetJump => jumps::set_jump(asm),
        Encoding::LongJump => jumps::long_jump(asm, f),
        Encoding::Alloca => frame::alloca(out, aux),
        Encoding::StackSave => asm.load(8, result(), RSP.into()),
        Encoding::StackRestore => asm.load(8, RSP, first),
        Encoding::FrameAddress => asm.load(8, result(), RBP.into()),
        Encoding::ReturnAddress => asm.load(8, result(), Operand::at(RBP, 8)),
        Encoding::LocalExec => {
            with_thread_pointer(asm, 0x8b, result());
            asm.instruction(0x8d, 8, result(), Operand::at(result(), i32::MAX));
            asm.0.bytes.truncate(asm.0.bytes.len() - 4);
            asm.relocated(elf::R_X86_64_TPOFF32.0, symbol(), 0);
        }
        Encoding::InitialExec => {
            asm.load(8, result(), Operand::Relative { kind: elf::R_X86_64_GOTTPOFF.0, to: symbol(), offset: 0 });
            with_thread_pointer(asm, 0x03, result());
        }
        Encoding::GeneralDynamic if out.facts.options().tls_descriptors => {
            // The linker may replace these two, and relies on their register.
            asm.lea(RAX, Operand::Relative { kind: elf::R_X86_64_GOTPC32_TLSDESC.0, to: symbol(), offset: 0 });
            asm.0.reference(elf::R_X86_64_TLSDESC_CALL.0, symbol(), 0);
            asm.instruction(0xff, 4, Field::digit(2), Operand::at(RAX, 0));
            with_thread_pointer(asm, 0x03, RAX);
        }
        Encoding::GeneralDynamic => {
            // The linker looks for exactly these 16 bytes, idle prefixes included.
            asm.bytes(&[0x66]);
            asm.lea(RDI, Operand::Relative { kind: elf::R_X86_64_TLSGD.0, to: symbol(), offset: 0 });
            let (call, kind) = match f.attributes.no_plt && !hardening::has_retpolines(f) {
                true => ([0x66, 0x48, 0xff, 0x15], elf::R_X86_64_GOTPCRELX),
                false => ([0x66, 0x66, 0x48, 0xe8], elf::R_X86_64_PLT32),
            };
            asm.bytes(&call);
            asm.relocated(kind.0, Destination::Runtime("__tls_get_addr"), -4);
        }
    }
}

/// The `size` field, the field after it, and the first two operands, of which an address is one.
fn operands(out: &Emitter, value: Value, encoding: Encoding) -> (u8, u8, [Operand; 2]) {
    let f = out.f;
    let ValueData { op, aux, reference, .. } = f[value];
    let operand = |index: usize| match f.args(value).get(index).map(|&arg| (arg, f.locations.arg(value, index))) {
        Some((arg, Loc::None)) => Operand::Imm(f[arg].aux),
        Some((_, place)) => located(out, place),
        None => Operand::Imm(0),
    };
    let row = f.row(value);
    if row.reference != RefClass::Any {
        return (aux as u8, (aux >> 8) as u8, [operand(0), operand(1)]);
    }
    let address = |at: usize| {
        let [base, index] = [at, at + 1].map(|index| f.locations.arg(value, index).reg());
        let (offset, scale) = (field::LEA::offset(aux) as i32, field::LEA::scale(aux) as u8);
        if let Some(symbol) = reference.symbol() {
            return Operand::relative(Destination::Symbol(symbol), offset);
        }
        let slot = reference.slot().map(|slot| out.slot_address(slot));
        let (base, start) = slot.map_or((base, 0), |(base, start)| (Some(base), start));
        Operand::Memory { base, index, scale, offset: start + offset }
    };
    let address_is_second = row.is(Traits::TIED) || op == op::CMPload || matches!(encoding, Encoding::FloatCompare);
    let operands = if address_is_second { [operand(0), address(1)] } else { [address(0), operand(2)] };
    (field::LEA::size(aux) as u8, field::LOADSX::to(aux) as u8, operands)
}

pub fn located(out: &Emitter, place: Loc) -> Operand {
    match place {
        Loc::Reg(reg) => reg.into(),
        Loc::Slot(slot) => {
            let (base, offset) = out.slot_address(slot);
            Operand::at(base, offset)
        }
        Loc::None => panic!("an operand has no location"),
    }
}

/// Moves an immediate into the constants, as `size` bytes.
fn in_memory(asm: &mut Encoder, operand: Operand, size: u8) -> Operand {
    let Operand::Imm(bits) = operand else { return operand };
    Operand::relative(asm.0.constant(&i128::from(bits).to_le_bytes()[..size.into()]), 0)
}

/// An instruction that keeps the rest of a float register, and so would wait for its old contents.
fn merging(asm: &mut Encoder, opcode: u32, size: u8, to: Reg, from: Operand) {
    if is_float(to) && from != to.into() {
        asm.clear(to);
    }
    asm.instruction(opcode, size, to, from);
}

fn add(asm: &mut Encoder, size: u8, to: Reg, first: Reg, second: Operand) {
    match second {
        _ if to == first => asm.alu(ADD, size, to.into(), second),
        Operand::Reg(second) if to == second => asm.alu(ADD, size, to.into(), first.into()),
        Operand::Reg(second) => asm.instruction(0x8d, size, to, Operand::indexed(first, second, 1, 0)),
        Operand::Imm(offset) => asm.instruction(0x8d, size, to, Operand::at(first, offset as i32)),
        _ => {
            asm.load(size, to, second);
            asm.alu(ADD, size, to.into(), first.into());
        }
    }
}

/// Whether the instruction before `test` computes its operand, and sets the flags by it.
fn follows_arithmetic(f: &Function, test: Value) -> bool {
    let operand = f.arg(test, 0);
    // A sum in another register is a `lea`.
    let is_in_place = || (0..2).any(|index| f.locations.result(operand) == f.locations.arg(operand, index));
    let mut earlier = std::iter::successors(f.prev(test), |&value| f.prev(value));
    earlier.find(|&value| f[value].op != op::STORE) == Some(operand)
        && matches!(f[operand].op, op::ADD | op::SUB | op::AND | op::OR | op::XOR)
        && f[operand].aux == f[test].aux
        && (is_in_place() || f[test].op == op::CMPcarry)
}

fn is_tested_for_carry(f: &Function, sum: Value) -> bool {
    let mut later = std::iter::successors(f.next(sum), |&value| f.next(value));
    later
        .find(|&value| f[value].op != op::STORE)
        .is_some_and(|test| f[test].op == op::CMPcarry && f.arg(test, 0) == sum)
}

/// `opcode reg, fs:[0]`.
fn with_thread_pointer(asm: &mut Encoder, opcode: u32, reg: Reg) {
    asm.bytes(&[0x64]);
    asm.instruction(opcode, 8, reg, Operand::Memory { base: None, index: None, scale: 1, offset: 0 });
}

/// The CPU's conditions of which one holds exactly when `cc`, which is not `Feq`, does.
fn any_of(cc: Cc) -> impl Iterator<Item = Cc> {
    if cc == Cc::Fne { [Some(Cc::Ne), Some(Cc::P)] } else { [Some(cc), None] }.into_iter().flatten()
}

impl Cc {
    pub fn negated(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }
}

fn branch(out: &mut Emitter, cc: Cc, yes: Label, no: Label) {
    let inverted = cc == Cc::Feq || cc != Cc::Fne && out.fallthrough == Some(yes);
    let (cc, yes, no) = if inverted { (cc.negated(), no, yes) } else { (cc, yes, no) };
    any_of(cc).for_each(|cc| out.code.branch(cc as u32, yes));
    out.jump(ALWAYS, no);
}

fn transfer(out: &mut Emitter, value: Value) {
    let f = out.f;
    let source = &f[f.arg(value, 0)];
    let (to, size) = (located(out, f.locations.result(value)), source.ty.bytes().next_power_of_two().max(4) as u8);
    let from = match f.locations.arg(value, 0) {
        Loc::None => return materialize(out, to.reg(), source),
        place => located(out, place),
    };
    let mut asm = Encoder(&mut out.code);
    match to {
        _ if source.ty.is_vector() && source.ty.lane() == Type::BOOL => {
            asm.move_mask(source.ty.bytes() as u8, to, from)
        }
        Operand::Reg(reg) if from != to => asm.load(size, reg, from),
        Operand::Reg(_) => {}
        // An op may read a narrow value's slot as a whole word if it knows that the upper bits are zero.
        _ => asm.store(if is_float(from.reg()) { size } else { 8 }, to, from),
    }
}

fn materialize(out: &mut Emitter, to: Reg, leaf: &ValueData) {
    let ValueData { op, ty, aux, reference, .. } = *leaf;
    let slot = reference.slot().map(|slot| out.slot_address(slot));
    let asm = &mut Encoder(&mut out.code);
    if let Some((base, start)) = slot {
        asm.lea(to, Operand::at(base, start + aux as i32));
    } else if let Some(id) = reference.symbol() {
        let symbol = Destination::Symbol(id);
        let known = out.facts.symbol(&out.f.symbols[id]);
        if known.far {
            // A linker would turn a plain load of the entry into a `lea` that does not reach.
            asm.lea(to, Operand::Relative { kind: elf::R_X86_64_GOTPCREL.0, to: symbol, offset: 0 });
            asm.load(8, to, Operand::at(to, 0));
        } else if !known.local {
            asm.load(8, to, Operand::Relative { kind: elf::R_X86_64_REX_GOTPCRELX.0, to: symbol, offset: 0 });
        } else if aux.unsigned_abs() < SYMBOL_REACH {
            return asm.lea(to, Operand::relative(symbol, aux as i32));
        } else {
            asm.lea(to, Operand::relative(symbol, 0));
        }
        if aux != 0 {
            asm.lea(to, Operand::at(to, aux as i32));
        }
    } else if op == generic::LabelAddr {
        asm.lea(to, Operand::relative(Destination::Address(aux as u32), 0));
    } else if aux == 0 && (is_float(to) || !out.flags_live) {
        asm.clear(to);
    } else if ty.is_vector() {
        asm.splat(to, ty, aux);
    } else if is_float(to) {
        let size = ty.bytes().next_power_of_two().max(4) as u8;
        let constant = in_memory(asm, Operand::Imm(aux), size);
        asm.load(size, to, constant);
    } else {
        asm.load_immediate(to, if ty.bits() <= 32 { aux & 0xffff_ffff } else { aux });
    }
}
