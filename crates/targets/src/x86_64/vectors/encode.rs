//! Machine code for the rows of the table, in the legacy encoding or under VEX. `evex.rs` has the third.

use smallvec::SmallVec;
use weir_ir::{Emitter, Function, Loc, Reg, Traits, Type, Value, op as generic};

use super::{
    super::{
        encode::located,
        encoder::{Encoder, Field, Operand, is_upper, number},
        opcodes::ADD,
        table::{
            field,
            reg::{RAX, RCX, RDX},
        },
    },
    table::{Form, Opcode, Row, TABLE},
};

/// The bits of [`CodeBuffer::mode`]. Mixing the two encodings is slow, so a function with AVX has only VEX.
pub const VEX: u8 = 1;
/// The upper halves of the vector registers may be in use.
const WIDE: u8 = 2;
/// EVEX may have fewer than 512 bits.
pub const NARROW_EVEX: u8 = 4;

pub fn mode(f: &Function) -> u8 {
    if !f.attributes.has_feature("avx") {
        return 0;
    }
    let mode = if f.attributes.has_feature("avx512vl") { VEX | NARROW_EVEX } else { VEX };
    let is_wide = |value: Value| f[value].ty.is_vector() && f[value].ty.bits() > 128;
    let is_copied_whole =
        |value: Value| mode == VEX && f.locations.result(value).reg().is_some_and(|reg| is_upper(reg.into()));
    let uses_upper_halves =
        |value: Value| is_wide(value) || is_copied_whole(value) || f.args(value).iter().any(|&arg| is_wide(arg));
    if f.placed_values().any(uses_upper_halves) { mode | WIDE } else { mode }
}

/// Clears the upper halves before other code runs, which they would slow down, unless they hold its arguments.
pub fn before(out: &mut Emitter, value: Value) {
    let f = out.f;
    let leaves = f.is(value, Traits::CALL) || matches!(f[value].op, generic::Return | generic::TailCall);
    if out.code.mode & WIDE != 0 && leaves && f.args(value).iter().all(|&arg| f[arg].ty.bits() <= 128) {
        out.code.bytes.extend([0xc5, 0xf8, 0x77]);
    }
}

/// An op that names a row. Its `Imm` operands together are one constant in memory.
pub fn instruction(out: &mut Emitter, value: Value) {
    let (f, aux) = (out.f, out.f[value].aux);
    let places = (0..f.data_args(value).len()).map(|index| f.locations.arg(value, index));
    let mut args: SmallVec<[Operand; 4]> =
        places.filter(|&place| place != Loc::None).map(|place| located(out, place)).collect();
    if f.args(value).iter().any(|&arg| f[arg].op == generic::Imm) {
        args.push(constant(out, value));
    }
    let row = &TABLE.rows[field::INSN::row(aux) as usize];
    let (size, immediate) = (field::INSN::size(aux) as u8, field::INSN::immediate(aux) as u8);
    Encoder(&mut out.code).row(row, size, f.locations.result(value).reg(), &args, immediate);
}

/// The same with an operand in memory. `leading` has the op's first two operands, of which the address is one.
pub fn with_load(out: &mut Emitter, value: Value, leading: [Operand; 2]) {
    let (f, aux) = (out.f, out.f[value].aux);
    let args: SmallVec<[Operand; 3]> = match (f.is(value, Traits::TIED), f.data_args(value).len(), leading) {
        (false, _, [address, first]) => [first, address][..].into(),
        (true, 3, _) => leading[..].into(),
        (true, _, [sum, address]) => [sum, located(out, f.locations.arg(value, 3)), address].into(),
    };
    let row = &TABLE.rows[field::INSNload::row(aux) as usize];
    let (size, immediate) = (field::INSNload::size(aux) as u8, field::INSNload::immediate(aux) as u8);
    Encoder(&mut out.code).row(row, size, f.locations.result(value).reg(), &args, immediate);
}

pub fn load_constant(out: &mut Emitter, value: Value) {
    let (from, to) = (constant(out, value), located(out, out.f.locations.result(value)));
    Encoder(&mut out.code).load(out.f[value].ty.bytes() as u8, to.reg(), from);
}

pub(super) fn constant(out: &mut Emitter, value: Value) -> Operand {
    let words = out.f.args(value).iter().map(|&arg| &out.f[arg]).filter(|arg| arg.op == generic::Imm);
    let bytes: SmallVec<[u8; 64]> = words.flat_map(|word| word.aux.to_le_bytes()).collect();
    Operand::relative(out.code.constant(&bytes), 0)
}

const FIRST_XOP_MAP: u8 = 8;

/// The `pp` field that stands for a mandatory prefix.
pub(super) fn prefix_bits(prefix: u8) -> u8 {
    [0, 0x66, 0xf3, 0xf2].iter().position(|&known| known == prefix).unwrap_or(0) as u8
}

/// What goes into ModRM's `reg`, into `vvvv` and into ModRM's `rm`. `scale` is that of a vector of indexes.
pub(super) fn places(row: &Row, result: Option<Reg>, args: &[Operand], scale: u8) -> (Field, Option<Reg>, Operand) {
    let (result, reg) = (|| result.expect("the result is in a register"), |index: usize| args[index].reg());
    let digit = Field::digit(row.opcode.digit);
    match row.form {
        Form::Rm | Form::Rr | Form::Km => (result().into(), None, args[0]),
        Form::Mr => (reg(0).into(), None, result().into()),
        Form::Vr => (digit, Some(result()), args[0]),
        Form::Rvm | Form::Rvr | Form::Rvmr | Form::Kvm | Form::Intersect => (result().into(), Some(reg(0)), args[1]),
        Form::Rmv => (result().into(), Some(reg(1)), args[0]),
        Form::Fused => (result().into(), Some(reg(1)), args[2]),
        Form::Test | Form::String | Form::Update => (reg(0).into(), None, args[1]),
        Form::Load => (result().into(), None, Operand::at(reg(0), 0)),
        Form::Store => (reg(0).into(), None, Operand::at(reg(1), 0)),
        Form::MaskedLoad => (result().into(), Some(reg(1)), Operand::at(reg(0), 0)),
        Form::MaskedStore => (reg(2).into(), Some(reg(1)), Operand::at(reg(0), 0)),
        Form::Gather => (result().into(), None, Operand::indexed(reg(0), reg(1), scale, 0)),
        Form::Scatter => (reg(0).into(), None, Operand::indexed(reg(1), reg(2), scale, 0)),
        Form::M | Form::Random | Form::Bytes | Form::Counter => (digit, None, Operand::at(reg(0), 0)),
    }
}

impl Encoder<'_> {
    /// A vector with the same bits in each lane.
    pub fn splat(&mut self, to: Reg, ty: Type, bits: i64) {
        if bits == -1 && ty.bytes() == 16 && !is_upper(to.into()) {
            return self.instruction(0x660f76, 4, to, to);
        }
        let lane = bits.to_le_bytes().into_iter().take(ty.lane().bytes() as usize);
        let bytes: SmallVec<[u8; 64]> = lane.cycle().take(ty.bytes() as usize).collect();
        let from = Operand::relative(self.0.constant(&bytes), 0);
        self.load(ty.bytes() as u8, to, from);
    }

    /// Writes an SSE instruction of the map `0f` under VEX, with the same operands. It declines any other.
    pub(in super::super) fn as_vex(
        &mut self,
        opcode: u32,
        size: u8,
        field: Field,
        rm: Operand,
        immediate: Option<u8>,
    ) -> bool {
        let [_, prefix, escape, byte] = opcode.to_be_bytes();
        let is_scalar = prefix >= 0xf2;
        let keeps_first = match byte {
            _ if escape != 0x0f => return false,
            0x51 | 0x5a => is_scalar,
            0x10 | 0x11 if is_scalar && matches!(rm, Operand::Reg(_)) => return false,
            0x10 | 0x11 | 0x28 | 0x29 | 0x2c..=0x2f | 0x6e | 0x6f | 0x7e | 0x7f | 0xc5 | 0xd6 => false,
            0x2a | 0x54..=0x59 | 0x5c..=0x5f | 0x76 | 0xc2 | 0xc4 => true,
            _ => return false,
        };
        let opcode = Opcode { prefix, map: 1, byte, w: size == 8, ..Opcode::default() };
        self.general(opcode, Some((size, if keeps_first { field.0 & 15 } else { 0 })), field, rm, immediate);
        true
    }

    pub(super) fn row(&mut self, row: &Row, size: u8, result: Option<Reg>, args: &[Operand], immediate: u8) {
        let (opcode, digit) = (row.opcode, Field::digit(row.opcode.digit));
        let is_vex = opcode.is_vex || self.0.mode & VEX != 0 && !opcode.is_legacy;
        let mut immediate = row.has_immediate.then_some(immediate);
        match row.form {
            Form::Rvmr => immediate = is_vex.then(|| number(args[2].reg()) << 4),
            Form::Random => {
                self.general(opcode, None, digit, RAX.into(), None);
                return self.instruction(0x0f92, 4, Field::digit(0), Operand::at(args[0].reg(), 0));
            }
            Form::Bytes | Form::Counter => {
                let escapes = [opcode.prefix, opcode.map * 0x0f].into_iter().filter(|&byte| byte != 0);
                self.0.bytes.extend(escapes.chain([opcode.byte]).chain(opcode.extra));
                if row.form == Form::Counter {
                    self.with_immediate(0xc1, 8, Field::digit(4), RDX.into(), 32, 1);
                    self.alu(ADD, 8, RAX.into(), RDX.into());
                    args.iter()
                        .filter(|arg| arg.reg() != RCX)
                        .for_each(|arg| self.store(4, Operand::at(arg.reg(), 0), RCX.into()));
                }
                return;
            }
            _ => {}
        }
        let (field, other, rm) = places(row, result, args, 0);
        self.general(opcode, is_vex.then(|| (size, other.map_or(0, number))), field, rm, immediate);
    }

    /// `vex` has the operand size and the number of the register in `vvvv`.
    pub(super) fn general(
        &mut self,
        opcode: Opcode,
        vex: Option<(u8, u8)>,
        field: Field,
        rm: Operand,
        immediate: Option<u8>,
    ) {
        let Opcode { prefix, map, byte, .. } = opcode;
        let high = (field.0 & 8) >> 1 | rm.high_bits();
        if let Some((size, other)) = vex {
            let pp = prefix_bits(prefix);
            let (w, last) = (u8::from(opcode.w || opcode.vex_w), (!other & 15) << 3 | u8::from(size == 32) << 2 | pp);
            match (map, w, high & 3) {
                (1, 0, 0) => self.bytes(&[0xc5, !high >> 2 << 7 | last]),
                (FIRST_XOP_MAP.., ..) => self.bytes(&[0x8f, !high << 5 | map, w << 7 | last]),
                _ => self.bytes(&[0xc4, !high << 5 | map, w << 7 | last]),
            }
        } else {
            let rex = u8::from(opcode.w) << 3 | high;
            // `crc32` of a byte. Without REX, some numbers would mean ah, ch, dh and bh.
            let needs_rex = rex != 0 || (map, byte) == (2, 0xf0);
            self.0.bytes.extend(opcode.o16.then_some(0x66).into_iter().chain((prefix != 0).then_some(prefix)));
            self.0.bytes.extend(needs_rex.then_some(0x40 | rex));
            self.bytes([&[0x0f][..], &[0x0f, 0x38], &[0x0f, 0x3a]][usize::from(map) - 1]);
        }
        self.0.bytes.push(byte);
        self.mod_rm(field, rm, immediate.is_some().into());
        self.0.bytes.extend(immediate);
    }
}
