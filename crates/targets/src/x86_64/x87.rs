//! The x87 unit, which computes with `f80`.
//!
//! Such a value rests in the low ten bytes of a float register, so the allocator treats it like any other. Each op
//! passes its operands to the unit through memory, takes the result back, and leaves the unit's stack empty.

use weir_ir::{Align, Emitter, Function, Ref, Reg, Signature, SlotData, SlotKind, Type, Value, rewrite::Rewriter};

use super::{
    encoder::{Encoder, Field, Operand},
    opcodes::AND,
    table::{
        field,
        reg::{RAX, RCX, RSP, XMM4, XMM5},
    },
};

/// They stand for `st0` and `st1` in signatures.
pub const RESULTS: [Reg; 2] = [XMM4, XMM5];

const SIZE: u8 = 10;
const SLOT: SlotData = SlotData::new(16, Align::of(16), SlotKind::Spill);

#[derive(Clone, Copy)]
pub enum Sequence {
    /// The byte after `de`.
    Arithmetic(u8),
    /// The byte after `d9`.
    Unary(u8),
    Compare,
    Convert,
    FromInteger,
    ToInteger,
    Top,
    RoundingMode,
}

/// The slot that all of a function's sequences share. Until registers are allocated, no other slot is a spill.
pub fn slot(cx: &mut Rewriter) -> Ref {
    let known = cx.f.slots.iter().next_back().filter(|(_, data)| **data == SLOT).map(|(slot, _)| slot);
    known.unwrap_or_else(|| cx.f.slots.push(SLOT)).into()
}

/// `value`, or the narrower float that it is extended from, with the size that an arithmetic op gives for it.
pub fn operand(cx: &Rewriter, value: Value) -> (Value, i64) {
    let narrow = (cx.op(value) == weir_ir::op::FConvert).then(|| cx.f.arg(value, 0));
    narrow
        .filter(|&it| matches!(cx.ty(it), Type::F32 | Type::F64))
        .map_or((value, 0), |it| (it, cx.ty(it).bytes().into()))
}

pub fn encode(out: &mut Emitter, value: Value, sequence: Sequence, [first, second]: [Operand; 2]) {
    let f = out.f;
    let (base, offset) = f[value].reference.slot().map_or((RSP, 0), |slot| out.slot_address(slot));
    let (memory, asm) = (Operand::at(base, offset), &mut Encoder(&mut out.code));
    let result = || f.locations.result(value).reg().expect("the result is in a register");
    match sequence {
        Sequence::Arithmetic(opcode) => {
            let sizes =
                [field::X87ADD::first, field::X87ADD::second, field::X87ADD::to].map(|size| size(f[value].aux) as u8);
            let [first_size, second_size, to] = sizes.map(|size| if size == 0 { SIZE } else { size });
            push(asm, first_size, first, memory);
            push(asm, second_size, second, memory);
            asm.bytes(&[0xde, opcode]);
            pop(asm, to, result(), memory);
        }
        Sequence::Unary(opcode) => {
            push(asm, SIZE, first, memory);
            asm.bytes(&[0xd9, opcode]);
            pop(asm, SIZE, result(), memory);
        }
        Sequence::Compare => {
            [second, first].into_iter().for_each(|operand| push(asm, SIZE, operand, memory));
            // `fucomip` sets the flags as `ucomisd` does, and `fstp st0` drops the other operand.
            asm.bytes(&[0xdf, 0xe9, 0xdd, 0xd8]);
        }
        Sequence::Convert => {
            push(asm, field::X87CVT::size(f[value].aux) as u8, first, memory);
            pop(asm, field::X87CVT::to(f[value].aux) as u8, result(), memory);
        }
        Sequence::FromInteger => {
            asm.store(8, memory, first);
            asm.instruction(0xdf, 4, Field::digit(5), memory);
            pop(asm, SIZE, result(), memory);
        }
        Sequence::ToInteger => {
            push(asm, SIZE, first, memory);
            // The unit rounds as its control word says, so that is set to truncate for one instruction.
            let [usual, truncating] = [8, 10].map(|offset| memory.plus(offset));
            [usual, truncating].into_iter().for_each(|word| asm.instruction(0xd9, 4, Field::digit(7), word));
            asm.alu(1, 2, truncating, Operand::Imm(0xc00));
            asm.instruction(0xd9, 4, Field::digit(5), truncating);
            asm.instruction(0xdf, 4, Field::digit(7), memory);
            asm.instruction(0xd9, 4, Field::digit(5), usual);
            asm.load(8, result(), memory);
        }
        Sequence::RoundingMode => {
            // Two bits of the control word pick among C's numbers for the modes, which are packed into a constant.
            asm.instruction(0xd9, 4, Field::digit(7), memory);
            asm.load(2, RCX, memory);
            asm.with_immediate(0xc1, 4, Field::digit(5), RCX.into(), 9, 1);
            asm.alu(AND, 4, RCX.into(), Operand::Imm(6));
            asm.load_immediate(RAX, 0b00_10_11_01);
            asm.instruction(0xd3, 4, Field::digit(5), RAX);
            asm.alu(AND, 4, RAX.into(), Operand::Imm(3));
        }
        Sequence::Top => asm.with_immediate(0x660fc5, 4, result().into(), first, 4, 1),
    }
}

/// After a call, takes its results off the unit's stack, whether or not they are used.
pub fn receive_results(asm: &mut Encoder, f: &Function, signature: &Signature) {
    for reg in results(signature) {
        below_stack(asm, f, |asm, memory| pop(asm, SIZE, reg, memory));
    }
}

/// After the epilogue, puts the function's results on the unit's stack.
pub fn send_results(asm: &mut Encoder, f: &Function) {
    for reg in results(&f.signature).rev() {
        below_stack(asm, f, |asm, memory| push(asm, SIZE, reg.into(), memory));
    }
}

fn results(signature: &Signature) -> impl DoubleEndedIterator<Item = Reg> {
    signature.results.iter().filter(|result| result.ty == Type::F80).filter_map(|result| result.reg)
}

/// Lends 16 bytes below the stack pointer, where a function keeps nothing across a call or a return.
fn below_stack(asm: &mut Encoder, f: &Function, using: impl FnOnce(&mut Encoder, Operand)) {
    if !f.attributes.no_red_zone {
        return using(asm, Operand::at(RSP, -16));
    }
    asm.lea(RSP, Operand::at(RSP, -16));
    using(asm, Operand::at(RSP, 0));
    asm.lea(RSP, Operand::at(RSP, 16));
}

/// `fld` of a float of `size` bytes.
fn push(asm: &mut Encoder, size: u8, mut from: Operand, memory: Operand) {
    if let Operand::Reg(_) = from {
        asm.store(size.next_power_of_two(), memory, from);
        from = memory;
    }
    let (opcode, digit, _) = opcodes(size);
    asm.instruction(opcode, 4, Field::digit(digit), from);
}

/// `fstp` of a float of `size` bytes.
fn pop(asm: &mut Encoder, size: u8, to: Reg, memory: Operand) {
    let (opcode, _, digit) = opcodes(size);
    asm.instruction(opcode, 4, Field::digit(digit), memory);
    asm.load(size, to, memory);
}

/// The opcode, and its extensions for `fld` and `fstp`.
fn opcodes(size: u8) -> (u32, u8, u8) {
    match size {
        4 => (0xd9, 0, 3),
        8 => (0xdd, 0, 3),
        _ => (0xdb, 5, 7),
    }
}
