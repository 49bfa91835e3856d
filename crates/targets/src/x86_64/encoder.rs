//! The instruction format: prefixes, opcode, ModRM, SIB, displacement and immediate.

use object::elf;
use weir_ir::{CodeBuffer, Destination, Reg};

use super::{opcodes::ADD, table::regs};

/// The CPU's number for each register.
const NUMBERS: [u8; 64] = [
    0, 1, 2, 6, 7, 8, 9, 10, 11, 3, 5, 12, 13, 14, 15, 4, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17,
    18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7, 0,
];

#[inline]
pub fn number(reg: Reg) -> u8 {
    NUMBERS[reg.index()]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Reg(Reg),
    Memory {
        base: Option<Reg>,
        index: Option<Reg>,
        scale: u8,
        offset: i32,
    },
    /// Memory at a distance from the instruction, which a relocation of type `kind` fills in.
    Relative {
        kind: u32,
        to: Destination,
        offset: i32,
    },
    Imm(i64),
}

impl Operand {
    pub fn at(base: Reg, offset: i32) -> Self {
        Self::Memory { base: Some(base), index: None, scale: 1, offset }
    }

    pub fn indexed(base: Reg, index: Reg, scale: u8, offset: i32) -> Self {
        Self::Memory { base: Some(base), index: Some(index), scale, offset }
    }

    pub fn relative(to: Destination, offset: i32) -> Self {
        Self::Relative { kind: elf::R_X86_64_PC32.0, to, offset }
    }

    /// The memory `distance` bytes further on.
    pub fn plus(mut self, distance: i32) -> Self {
        if let Self::Memory { offset, .. } | Self::Relative { offset, .. } = &mut self {
            *offset += distance;
        }
        self
    }

    pub fn reg(self) -> Reg {
        let Self::Reg(reg) = self else { panic!("expected a register, found {self:?}") };
        reg
    }

    /// The X and B bits of a REX, VEX or EVEX prefix.
    pub fn high_bits(self) -> u8 {
        let high = |reg: Option<Reg>| reg.map_or(0, |reg| number(reg) >> 3);
        match self {
            Self::Reg(reg) => high(Some(reg)),
            Self::Memory { base, index, .. } => (high(index) & 1) << 1 | high(base),
            _ => 0,
        }
    }
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

/// The `reg` field of a ModRM byte, with the prefix's extra bits.
#[derive(Clone, Copy)]
pub struct Field(pub u8);

impl Field {
    /// Set when the field names no byte register, whatever the operand size.
    const WHOLE: u8 = 0x20;

    /// An extension of the opcode.
    pub fn digit(digit: u8) -> Self {
        Self(digit | Self::WHOLE)
    }

    /// A destination that is wider than its source.
    fn whole(reg: Reg) -> Self {
        Self::digit(number(reg))
    }
}

impl From<Reg> for Field {
    fn from(reg: Reg) -> Self {
        Self(number(reg))
    }
}

/// An opcode is written as up to three bytes: a mandatory prefix, the `0f` escape and the opcode proper.
pub struct Encoder<'a>(pub &'a mut CodeBuffer);

impl Encoder<'_> {
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.0.bytes.extend_from_slice(bytes);
    }

    #[inline]
    pub fn instruction(&mut self, opcode: u32, size: u8, field: impl Into<Field>, rm: impl Into<Operand>) {
        self.with_immediate(opcode, size, field.into(), rm.into(), 0, 0);
    }

    /// An instruction whose opcode for bytes has its lowest bit clear.
    #[inline]
    pub fn sized(&mut self, opcode: u32, size: u8, field: impl Into<Field>, rm: impl Into<Operand>) {
        self.instruction(opcode - u32::from(size == 1), size, field, rm);
    }

    /// Like `sized`, with an immediate of the operand size or else of 32 bits.
    pub fn sized_with_immediate(&mut self, opcode: u32, size: u8, field: Field, rm: Operand, value: i64) {
        self.with_immediate(opcode - u32::from(size == 1), size, field, rm, value, size.min(4));
    }

    /// Like `sized_with_immediate`, where the opcode plus two takes a sign-extended byte.
    pub fn shortest_immediate(&mut self, opcode: u32, size: u8, field: Field, rm: Operand, value: i64) {
        if size > 1 && i8::try_from(value).is_ok() {
            self.with_immediate(opcode + 2, size, field, rm, value, 1);
        } else {
            self.sized_with_immediate(opcode, size, field, rm, value);
        }
    }

    pub fn with_immediate(&mut self, opcode: u32, size: u8, field: Field, rm: Operand, value: i64, length: u8) {
        if self.0.mode != 0 && self.as_vex(opcode, size, field, rm, (length > 0).then_some(value as u8)) {
            return;
        }
        let [_, prefix, escape, opcode] = opcode.to_be_bytes();
        let rex = u8::from(size == 8) << 3 | (field.0 & 8) >> 1 | rm.high_bits();
        // Without REX, these numbers would mean ah, ch, dh and bh.
        let ambiguous = |number: u8| (4..8).contains(&number);
        let low_byte = size == 1 && (ambiguous(field.0) || matches!(rm, Operand::Reg(reg) if ambiguous(number(reg))));
        self.push_if(size == 2, 0x66);
        self.push_if(prefix != 0, prefix);
        self.push_if(rex != 0 || low_byte, 0x40 | rex);
        self.push_if(escape != 0, escape);
        self.0.bytes.push(opcode);
        self.mod_rm(field, rm, length);
        self.bytes(&value.to_le_bytes()[..length.into()]);
    }

    /// An instruction of the map `0f38` under a VEX prefix, whose `pp` field is `prefix`.
    pub fn vex(&mut self, prefix: u8, opcode: u8, size: u8, to: Reg, rm: Operand, other: Reg) {
        const MAP_0F38: u8 = 2;
        self.vex_prefix(MAP_0F38, prefix, size, (to, rm), number(other));
        self.bytes(&[opcode]);
        self.mod_rm(to.into(), rm, 0);
    }

    pub fn rotate_right(&mut self, size: u8, to: Reg, from: Operand, count: u8) {
        const MAP_0F3A: u8 = 3;
        const PREFIX_F2: u8 = 3;
        self.vex_prefix(MAP_0F3A, PREFIX_F2, size, (to, from), 0);
        self.bytes(&[0xf0]);
        self.mod_rm(to.into(), from, 1);
        self.bytes(&[count]);
    }

    fn vex_prefix(&mut self, map: u8, prefix: u8, size: u8, (to, rm): (Reg, Operand), other: u8) {
        let high = (number(to) & 8) >> 1 | rm.high_bits();
        self.bytes(&[0xc4, !high << 5 | map, u8::from(size == 8) << 7 | (!other & 15) << 3 | prefix]);
    }

    /// An instruction with its register in the opcode's low bits.
    pub fn with_register(&mut self, opcode: u32, size: u8, reg: Reg) {
        let rex = u8::from(size == 8) << 3 | number(reg) >> 3;
        self.push_if(rex != 0, 0x40 | rex);
        self.push_if(opcode > 0xff, 0x0f);
        self.0.bytes.push(opcode as u8 | number(reg) & 7);
    }

    /// Four bytes for a relocation to fill in.
    pub fn relocated(&mut self, kind: u32, to: Destination, addend: i64) {
        self.0.reference(kind, to, addend);
        self.bytes(&[0; 4]);
    }

    #[inline]
    fn push_if(&mut self, needed: bool, byte: u8) {
        if needed {
            self.0.bytes.push(byte);
        }
    }

    /// `trailing` bytes of the instruction come after these.
    #[inline]
    pub fn mod_rm(&mut self, field: Field, rm: Operand, trailing: u8) {
        self.scaled_mod_rm(field, rm, trailing, 0);
    }

    /// The same, where an offset of one byte counts in units of two to the power of `unit_log`.
    pub fn scaled_mod_rm(&mut self, field: Field, rm: Operand, trailing: u8, unit_log: u32) {
        const SIB: u8 = 4;
        const NO_INDEX: u8 = 4;
        const NO_BASE: u8 = 5;
        let field = (field.0 & 7) << 3;
        let low = |reg| number(reg) & 7;
        match rm {
            Operand::Reg(reg) => self.0.bytes.push(0xc0 | field | low(reg)),
            Operand::Relative { kind, to, offset } => {
                self.0.bytes.push(field | NO_BASE);
                self.relocated(kind, to, i64::from(offset) - 4 - i64::from(trailing));
            }
            Operand::Memory { base, index, scale, offset } => {
                let units = offset >> unit_log;
                let (mode, offset, length) = match base.map(low) {
                    None => (0, offset, 4),
                    Some(base) if offset == 0 && base != NO_BASE => (0, 0, 0),
                    _ if i8::try_from(units).is_ok() && units << unit_log == offset => (0x40, units, 1),
                    _ => (0x80, offset, 4),
                };
                match (base.map(low), index.map(low)) {
                    (Some(base), None) if base != SIB => self.0.bytes.push(mode | field | base),
                    (base, index) => {
                        let index = index.map_or(NO_INDEX << 3, |index| (scale.ilog2() as u8) << 6 | index << 3);
                        self.bytes(&[mode | field | SIB, index | base.unwrap_or(NO_BASE)]);
                    }
                }
                self.bytes(&offset.to_le_bytes()[..length]);
            }
            Operand::Imm(_) => panic!("an immediate stands where the instruction has no such form"),
        }
    }

    /// One of add, or, adc, sbb, and, sub, xor and cmp, by its `digit`.
    pub fn alu(&mut self, digit: u8, size: u8, to: Operand, from: Operand) {
        let opcode = u32::from(digit) << 3;
        match from {
            // `inc` and `dec` keep the carry flag, which nothing reads after a sum.
            Operand::Imm(step @ (1 | -1)) if digit == ADD => {
                self.sized(0xff, size, Field::digit(u8::from(step < 0)), to)
            }
            Operand::Imm(value) => self.shortest_immediate(0x81, size, Field::digit(digit), to, value),
            Operand::Reg(from) => self.sized(opcode | 1, size, from, to),
            _ => self.sized(opcode | 3, size, to.reg(), from),
        }
    }

    pub fn lea(&mut self, to: Reg, address: Operand) {
        self.instruction(0x8d, 8, to, address);
    }

    /// Copies `size` bytes into a register of either kind. A word register's other bytes become zero.
    pub fn load(&mut self, size: u8, to: Reg, from: Operand) {
        match (is_float(to), from) {
            (true, _) if size == 64 || is_upper(to.into()) || is_upper(from) => self.evex_load(size, to, from),
            (true, Operand::Reg(from)) if is_float(from) => self.instruction(0x0f28, vector_size(size), to, from),
            (true, Operand::Reg(from)) => self.instruction(0x660f6e, size.max(4), to, from),
            // `pinsrw` fills in the odd two bytes.
            (true, _) if size == 2 => self.with_immediate(0x660fc4, 4, to.into(), from, 0, 1),
            (true, _) if size == 10 => {
                self.load(8, to, from);
                self.with_immediate(0x660fc4, 4, to.into(), from.plus(8), 4, 1);
            }
            (true, _) => self.instruction(float_opcode(0x10, size), vector_size(size), to, from),
            (false, Operand::Reg(from)) if is_float(from) => self.instruction(0x660f7e, size.max(4), from, to),
            _ if size == 1 => self.instruction(0x0fb6, 1, Field::whole(to), from),
            _ if size == 2 => self.instruction(0x0fb7, 4, to, from),
            _ => self.instruction(0x8b, size, to, from),
        }
    }

    pub fn sign_extend(&mut self, size: u8, to_size: u8, to: Reg, from: Operand) {
        match (size, to_size) {
            (1, 4) => self.instruction(0x0fbe, 1, Field::whole(to), from),
            (1, _) => self.instruction(0x0fbe, 8, to, from),
            (2, _) => self.instruction(0x0fbf, to_size, to, from),
            _ => self.instruction(0x63, 8, to, from),
        }
    }

    pub fn store(&mut self, size: u8, to: Operand, from: Operand) {
        match from {
            Operand::Imm(value) => self.sized_with_immediate(0xc7, size, Field::digit(0), to, value),
            _ if size == 64 || is_upper(from) => self.evex_store(size, to, from.reg()),
            _ if is_float(from.reg()) => self.instruction(float_opcode(0x11, size), vector_size(size), from.reg(), to),
            _ => self.sized(0x89, size, from.reg(), to),
        }
    }

    /// Sets all of a word register, and keeps the flags.
    pub fn load_immediate(&mut self, to: Reg, value: i64) {
        if let Ok(value) = u32::try_from(value) {
            self.with_register(0xb8, 4, to);
            self.bytes(&value.to_le_bytes());
        } else if i32::try_from(value).is_ok() {
            self.store(8, to.into(), Operand::Imm(value));
        } else {
            self.with_register(0xb8, 8, to);
            self.bytes(&value.to_le_bytes());
        }
    }

    /// Zeroes a register with no dependence on its contents. For a word register, it changes the flags.
    pub fn clear(&mut self, reg: Reg) {
        if is_upper(reg.into()) {
            return self.evex_clear(reg);
        }
        self.instruction(if is_float(reg) { 0x0f57 } else { 0x31 }, 4, reg, reg);
    }
}

#[inline]
pub fn is_float(reg: Reg) -> bool {
    regs::VEC.contains(reg)
}

/// Whether it is a register that only EVEX reaches.
#[inline]
pub fn is_upper(operand: Operand) -> bool {
    matches!(operand, Operand::Reg(reg) if regs::UPPER.contains(reg))
}

/// The operand size that makes a move between vector registers or to memory cover `size` bytes.
fn vector_size(size: u8) -> u8 {
    if size == 32 { 32 } else { 4 }
}

/// The SSE instruction on one float of `size` bytes, or on a whole register.
pub fn float_opcode(opcode: u8, size: u8) -> u32 {
    u32::from(opcode)
        | match size {
            4 => 0xf30f00,
            8 => 0xf20f00,
            _ => 0x0f00,
        }
}
