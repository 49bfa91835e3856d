//! Branches, calls and landing pads. The kind of a branch is its instruction, without the distance.

use object::elf;
use weir_ir::{Arrival, BranchForm, CallTraits, Emitter, Facts, Function, Label, Reg, Traits, Type, Value, op};

use super::{
    encoder::{ADD, Access, Address, Encoder, number, wide},
    hardening,
    table::{
        Cc, Shift,
        reg::{X0, X1, X16, X17},
    },
};

use crate::encoding::{self, Callee};

pub const ALWAYS: u32 = 0x1400_0000;
const LINK: u32 = 1 << 31;
pub const BR: u32 = 0xd61f_0000;
pub const BLR: u32 = 0xd63f_0000;

pub fn conditional(cc: Cc) -> u32 {
    0x5400_0000 | cc as u32
}

/// `cbz` for `Cc::Eq`, and `cbnz` for `Cc::Ne`.
pub fn on_zero(cc: Cc, size: u32, reg: Reg) -> u32 {
    0x3400_0000 | wide(size) | (cc as u32) << 24 | number(reg)
}

pub fn on_bit(cc: Cc, bit: u32, reg: Reg) -> u32 {
    0x3600_0000 | (bit / 32) << 31 | (cc as u32) << 24 | (bit % 32) << 19 | number(reg)
}

/// The shift and the width of the field that holds the distance, if `word` is a branch within a function.
fn distance_field(word: u32) -> Option<(u32, u32)> {
    match () {
        _ if word & 0xfc00_0000 == ALWAYS => Some((0, 26)),
        _ if word & 0x7e00_0000 == 0x3600_0000 => Some((5, 14)),
        _ if word & 0x7e00_0000 == 0x3400_0000 || word >> 24 == 0x54 => Some((5, 19)),
        _ => None,
    }
}

pub fn displaced(kind: u32, distance: i64) -> u32 {
    let (shift, width) = distance_field(kind).expect("it is a branch");
    kind | (Type::int(width).zext(distance / 4) as u32) << shift
}

pub fn distance(word: u32) -> Option<i64> {
    distance_field(word).map(|(shift, width)| 4 * Type::int(width).sext((word >> shift).into()))
}

fn opposite(kind: u32) -> u32 {
    kind ^ if kind >> 24 == 0x54 { 1 } else { 1 << 24 }
}

/// A conditional branch that does not reach becomes its opposite, around one that does.
pub fn branch_forms(kind: u32) -> &'static [BranchForm] {
    const fn form(size: u8, width: u32) -> BranchForm {
        BranchForm { size, reach: size as i64 - 4 - (2 << width)..=size as i64 - 8 + (2 << width) }
    }
    match distance_field(kind) {
        Some((_, 14)) => const { &[form(4, 14), form(8, 26)] },
        Some((_, 19)) => const { &[form(4, 19), form(8, 26)] },
        _ => const { &[form(4, 26)] },
    }
}

pub fn encode_branch(code: &mut Vec<u8>, kind: u32, form: usize, distance: i64) {
    if form == 0 {
        code.extend(displaced(kind, distance).to_le_bytes());
    } else {
        code.extend(
            [displaced(opposite(kind), 8), displaced(ALWAYS, distance - 4)].map(u32::to_le_bytes).as_flattened(),
        );
    }
}

/// To the first successor of `terminator` if the branch `kind` is taken, and else to the second.
pub fn branch(out: &mut Emitter, terminator: Value, kind: u32) {
    let [yes, no] = [0, 1].map(|index| out.successor(terminator, index));
    let (kind, yes, no) = if out.fallthrough == Some(yes) { (opposite(kind), no, yes) } else { (kind, yes, no) };
    out.code.branch(kind, yes);
    out.jump(ALWAYS, no);
}

pub fn through_table(out: &mut Emitter, terminator: Value, index: Reg) {
    let (table, asm) = (out.jump_table(terminator), &mut Encoder(&mut out.code));
    asm.near_address(X16, table, 0);
    asm.access(Access::load_signed(4, 8), X17, Address::Indexed(X16, index, Shift::Lsl, true));
    asm.arithmetic(ADD, 8, X16, X16, X17.into());
    asm.with(BR, &[X0, X16]);
}

/// Calls or jumps to the first argument, which is a symbol or is in a register.
pub fn to_operand(facts: &dyn Facts, asm: &mut Encoder, f: &Function, value: Value) {
    let (direct, kind, indirect) = match f.is(value, Traits::CALL) {
        true => (ALWAYS | LINK, elf::R_AARCH64_CALL26, BLR),
        false => (ALWAYS, elf::R_AARCH64_JUMP26, BR),
    };
    match encoding::callee(f, facts, value) {
        // The mark of a function lets a jump arrive only from this register.
        Callee::Register(reg) if f[value].op == op::TailCall && f.attributes.mark_branch_targets => {
            asm.copy(X16, reg);
            asm.with(indirect, &[X0, X16]);
        }
        Callee::Register(reg) => asm.with(indirect, &[X0, reg]),
        Callee::Direct(to) => asm.relocated(kind, to, 0).word(direct),
        Callee::InTable(to) => {
            asm.far_address(X16, to);
            asm.with(indirect, &[X0, X16]);
        }
    }
    let returns_twice =
        || f.is(value, Traits::CALL) && f.call_signature(value).traits.contains(CallTraits::RETURNS_TWICE);
    if f.attributes.mark_branch_targets && returns_twice() {
        hardening::mark_branch_target(asm, f, Arrival::Jump);
    }
}

/// The unwinder hands over the exception and the number of its type.
pub fn landing(out: &mut Emitter, pad: Label) {
    hardening::mark_branch_target(&mut Encoder(&mut out.code), out.f, Arrival::Jump);
    leave_in_slot(out, [(X0, Type::I64), (X1, Type::I64)].into_iter());
    out.code.branch(ALWAYS, pad);
}

pub fn leave_in_slot(out: &mut Emitter, values: impl Iterator<Item = (Reg, Type)>) {
    for (reg, ty, base, offset) in encoding::landing_places(out, values) {
        let size = ty.bytes().next_power_of_two().max(4);
        Encoder(&mut out.code).store(size, reg, base, offset.into());
    }
}
