//! Machine code under EVEX, and for the mask registers.

use smallvec::SmallVec;
use weir_ir::{Emitter, Loc, Reg, Traits, Value, op as generic};

use super::{
    super::{
        encode::located,
        encoder::{Encoder, Field, Operand, is_upper, number},
        table::{Unmasked, field, regs},
    },
    encode::{NARROW_EVEX, constant, places, prefix_bits},
    table::{Form, Opcode, Row, TABLE},
};

/// What the prefix says besides the registers of the operands.
#[derive(Clone, Copy, Default)]
pub struct Prefix {
    pub size: u8,
    pub mask: Option<Reg>,
    pub zeroes: bool,
    /// A mode that suppresses exceptions as the intrinsics number it, or else 0.
    pub rounding: u8,
    /// The bytes of the operand in memory, which are the unit of a short offset.
    pub accessed: u8,
}

/// An op that names a row. Its `Imm` operands together are one constant in memory.
pub fn instruction(out: &mut Emitter, value: Value) {
    let (f, count) = (out.f, out.f.data_args(value).len());
    let mut args = registers(out, value, 0..count - 1);
    if f.args(value).iter().any(|&arg| f[arg].op == generic::Imm) {
        args.push(constant(out, value));
    }
    finish(out, value, f[value].aux, args, count - 1, 1);
}

/// The same with an operand in memory. `leading` has the op's first two operands, of which the address is one.
pub fn with_load(out: &mut Emitter, value: Value, leading: [Operand; 2]) {
    let (f, count) = (out.f, out.f.data_args(value).len());
    let tied = usize::from(f.is(value, Traits::TIED));
    let mut args = registers(out, value, (0..tied).chain(tied + 2..count - 2));
    args.push(leading[tied]);
    finish(out, value, f[f.arg(value, count - 1)].aux, args, count - 2, field::VLOAD::size(f[value].aux) as u8);
}

fn registers(out: &Emitter, value: Value, indexes: impl Iterator<Item = usize>) -> SmallVec<[Operand; 4]> {
    let places = indexes.map(|index| out.f.locations.arg(value, index));
    places.filter(|&place| place != Loc::None).map(|place| located(out, place)).collect()
}

/// `fields` are those of the op `EVEX`.
fn finish(out: &mut Emitter, value: Value, fields: i64, args: SmallVec<[Operand; 4]>, mask_at: usize, accessed: u8) {
    let (f, row) = (out.f, &TABLE.rows[field::EVEX::row(fields) as usize]);
    // Any other tied operand only has the lanes to keep.
    let args = &args[usize::from(f.is(value, Traits::TIED) && row.form != Form::Fused)..];
    let (result, unmasked) = (f.locations.result(value).reg(), field::EVEX::unmasked(fields));
    let (size, immediate) = (field::EVEX::size(fields) as u8, field::EVEX::immediate(fields) as u8);
    let mut asm = Encoder(&mut out.code);
    if unmasked == Unmasked::Vex && !args.iter().copied().chain(result.map(Operand::from)).any(is_upper) {
        return asm.row(row, size, result, args, immediate);
    }
    let (mask, rounding) = (f.locations.arg(value, mask_at).reg(), field::EVEX::rounding(fields) as u8);
    let prefix = Prefix { size, mask, zeroes: unmasked == Unmasked::Zero, rounding, accessed };
    asm.evex_row(row, prefix, result, args, immediate);
}

impl Encoder<'_> {
    pub(super) fn evex_row(&mut self, row: &Row, prefix: Prefix, result: Option<Reg>, args: &[Operand], immediate: u8) {
        let (field, other, rm) = places(row, result, args, immediate);
        self.evex(row.opcode, prefix, field, other, rm, row.has_immediate.then_some(immediate));
    }

    fn evex(
        &mut self,
        opcode: Opcode,
        prefix: Prefix,
        field: Field,
        other: Option<Reg>,
        rm: Operand,
        last: Option<u8>,
    ) {
        let other = match rm {
            // The fifth bit of a vector of indexes takes the place of that of `vvvv`.
            Operand::Memory { index: Some(index), .. } if regs::VEC.contains(index) => number(index) & 16,
            _ => other.map_or(0, number),
        };
        let (w, rounds) = (opcode.w || opcode.vex_w || opcode.evex_w, prefix.rounding != 0);
        let length = if rounds { prefix.rounding & 3 } else { prefix.size / 32 };
        let high_bits = (field.0 & 8) << 4 | rm.high_bits() << 5 | field.0 & 16;
        let masking = u8::from(prefix.zeroes) << 7 | prefix.mask.map_or(0, number);
        self.bytes(&[
            0x62,
            !high_bits & 0xf0 | opcode.map,
            u8::from(w) << 7 | (!other & 15) << 3 | 4 | prefix_bits(opcode.prefix),
            masking | length << 5 | u8::from(rounds) << 4 | (!other & 16) >> 1,
            opcode.byte,
        ]);
        self.scaled_mod_rm(field, rm, last.is_some().into(), prefix.accessed.max(1).ilog2());
        self.0.bytes.extend(last);
    }

    /// The narrowest that a function can work on a whole register for a value of `size` bytes.
    fn whole_size(&self, size: u8) -> u8 {
        if self.0.mode & NARROW_EVEX != 0 { size.max(16) } else { 64 }
    }

    pub(in super::super) fn evex_load(&mut self, size: u8, to: Reg, from: Operand) {
        let (opcode, length) = match (from, self.whole_size(size)) {
            (Operand::Reg(_), whole) => (opcode(0, 1, 0x28, false), whole),
            (_, whole) if size < 16 || size == whole => (unaligned_move(size, 0x10), size),
            // `vbroadcastf32x4` and `vbroadcastf64x4`.
            (_, whole) => (opcode(0x66, 2, 0x1a + size / 32, size == 32), whole),
        };
        self.evex(opcode, Prefix { size: length, accessed: size, ..Prefix::default() }, to.into(), None, from, None);
    }

    pub(in super::super) fn evex_store(&mut self, size: u8, to: Operand, from: Reg) {
        let (opcode, length, part) = match self.whole_size(size) {
            whole if size < 16 || size == whole => (unaligned_move(size, 0x11), size, None),
            // `vextractf32x4` and `vextractf64x4`.
            whole => (opcode(0x66, 3, 0x19 + size / 32 * 2, size == 32), whole, Some(0)),
        };
        self.evex(opcode, Prefix { size: length, accessed: size, ..Prefix::default() }, from.into(), None, to, part);
    }

    pub(in super::super) fn evex_clear(&mut self, reg: Reg) {
        let prefix = Prefix { size: self.whole_size(16), ..Prefix::default() };
        self.evex(opcode(0x66, 1, 0xef, false), prefix, reg.into(), Some(reg), reg.into(), None);
    }

    /// `kmov` of `size` bytes. One side is a mask register.
    pub(in super::super) fn move_mask(&mut self, size: u8, to: Operand, from: Operand) {
        let is_word = |operand| matches!(operand, Operand::Reg(reg) if regs::GP.contains(reg));
        let with_word = |byte| opcode(if size == 2 { 0 } else { 0xf2 }, 1, byte, size == 8);
        let (opcode, field, rm) = match to {
            _ if is_word(from) => (with_word(0x92), to, from),
            _ if is_word(to) => (with_word(0x93), to, from),
            Operand::Reg(_) => (on_masks(0x90, size), to, from),
            _ => (on_masks(0x91, size), from, to),
        };
        self.general(opcode, Some((16, 0)), field.reg().into(), rm, None);
    }

    pub(in super::super) fn combine_masks(&mut self, byte: u8, size: u8, to: Reg, first: Reg, second: Operand) {
        self.general(on_masks(byte, size), Some((32, number(first))), to.into(), second, None);
    }
}

/// The length of a recent row under EVEX, which has only registers or the address in one.
pub fn length_of_recent(code: &[u8]) -> Option<usize> {
    const MAP_WITH_IMMEDIATES: u8 = 3;
    let &[0x62, first, _, _, _, mod_rm, ..] = code else { return None };
    let has_more = mod_rm >> 6 == 1 || mod_rm & 0xc7 == 4;
    Some(6 + usize::from(has_more) + usize::from(first & 7 == MAP_WITH_IMMEDIATES))
}

fn opcode(prefix: u8, map: u8, byte: u8, w: bool) -> Opcode {
    Opcode { prefix, map, byte, w, ..Opcode::default() }
}

/// `vmovss`, `vmovsd` or `vmovups`.
fn unaligned_move(size: u8, byte: u8) -> Opcode {
    match size {
        4 => opcode(0xf3, 1, byte, false),
        8 => opcode(0xf2, 1, byte, true),
        _ => opcode(0, 1, byte, false),
    }
}

fn on_masks(byte: u8, size: u8) -> Opcode {
    opcode(if size == 4 { 0x66 } else { 0 }, 1, byte, size > 2)
}
