//! The instruction formats. An opcode is the whole word, with zeros in the fields that are filled in here.

use object::elf::{self, RelocationType};
use weir_ir::{CodeBuffer, Destination, Reg};

use super::{
    constants::logical_immediate,
    table::{
        Shift,
        reg::{SP, V0, X0, X16, X17},
    },
};

/// The zero register has the number of the stack pointer. The instruction decides which it is.
pub const ZR: Reg = SP;

pub const ADD: u32 = 0x0b00_0000;
pub const SUB: u32 = 0x4b00_0000;
pub const CMP: u32 = 0x6b00_0000;
pub const AND: u32 = 0x0a00_0000;
pub const ORR: u32 = 0x2a00_0000;
pub const EOR: u32 = 0x4a00_0000;
/// Inverts the second operand of a logical instruction.
pub const INVERTED: u32 = 1 << 21;
pub const FMOV_BITS: u32 = 0x1e26_0000;
pub const FMOV_WORD: u32 = 0x1e27_0000;
pub const NOP: u32 = 0xd503_201f;

/// The second operand of an arithmetic or logical instruction.
#[derive(Clone, Copy)]
pub enum Operand {
    Shifted(Reg, Shift, u32),
    Imm(i64),
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Self {
        Self::Shifted(reg, Shift::Lsl, 0)
    }
}

#[derive(Clone, Copy)]
pub enum Address {
    Offset(Reg, i64),
    /// With the index's extension, and whether the size of the access scales it.
    Indexed(Reg, Reg, Shift, bool),
    /// It must be aligned to the size of the access.
    Near(Destination, i64),
}

/// The bits that make an instruction a load or a store of some size.
#[derive(Clone, Copy)]
pub struct Access {
    pub opcode: u32,
    pub size: u32,
}

impl Access {
    pub fn store(size: u32, reg: Reg) -> Self {
        let bank = u32::from(is_float(reg)) << 26;
        Self { opcode: (size.ilog2() & 3) << 30 | 0x3800_0000 | bank | (size / 16) << 23, size }
    }

    /// Extends with zeros.
    pub fn load(size: u32, reg: Reg) -> Self {
        Self { opcode: Self::store(size, reg).opcode | 1 << 22, size }
    }

    pub fn load_signed(size: u32, to: u32) -> Self {
        Self { opcode: Self::store(size, X0).opcode | if to == 8 { 2 << 22 } else { 3 << 22 }, size }
    }
}

pub fn is_float(reg: Reg) -> bool {
    reg >= V0
}

pub fn number(reg: Reg) -> u32 {
    u32::from(reg.0 & 31)
}

/// The bit that makes an instruction work on 64 bits.
pub fn wide(size: u32) -> u32 {
    u32::from(size == 8) << 31
}

/// The field that says how wide floats are.
pub fn float_type(size: u32) -> u32 {
    [3, 0, 1][size as usize / 4]
}

/// Twelve bits that may be shifted by twelve, as the fields of an instruction.
pub fn arithmetic_immediate(value: u64) -> Option<u32> {
    match value {
        ..0x1000 => Some((value as u32) << 10),
        _ => (value & !0xff_f000 == 0).then_some(1 << 22 | (value >> 2) as u32),
    }
}

/// Whether one instruction accesses `size` bytes at `offset` from a register.
pub fn is_near_offset(offset: i64, size: i64) -> bool {
    (-256..256).contains(&offset) || offset % size == 0 && (0..4096).contains(&(offset / size))
}

pub struct Encoder<'a>(pub &'a mut CodeBuffer);

impl Encoder<'_> {
    #[inline]
    pub fn word(&mut self, word: u32) {
        self.0.bytes.extend_from_slice(&word.to_le_bytes());
    }

    /// Fills the fields `Rd`, `Rn`, `Rm` and `Ra`, as far as there are registers.
    #[inline]
    pub fn with(&mut self, opcode: u32, regs: &[Reg]) {
        self.word(regs.iter().zip([0, 5, 16, 10]).fold(opcode, |word, (&reg, shift)| word | number(reg) << shift));
    }

    /// Says that the next instruction has a relocation.
    pub fn relocated(&mut self, kind: RelocationType, to: Destination, addend: i64) -> &mut Self {
        self.0.reference(kind.0, to, addend);
        self
    }

    /// An immediate's magnitude must fit. With an immediate or an extension, register 31 is the stack pointer.
    pub fn arithmetic(&mut self, opcode: u32, size: u32, to: Reg, first: Reg, second: Operand) {
        let opcode = opcode | wide(size);
        match second {
            Operand::Imm(value) => {
                let fields = arithmetic_immediate(value.unsigned_abs()).expect("the immediate fits");
                self.with(opcode & 0xe000_0000 ^ u32::from(value < 0) << 30 | 0x1100_0000 | fields, &[to, first]);
            }
            Operand::Shifted(reg, shift, amount) => {
                let mode = (shift as u32).checked_sub(Shift::Uxtb as u32);
                let mode = mode.map_or((shift as u32) << 22, |extension| 1 << 21 | extension << 13);
                self.with(opcode | mode | amount << 10, &[to, first, reg]);
            }
        }
    }

    pub fn logical(&mut self, opcode: u32, size: u32, to: Reg, first: Reg, second: Operand) {
        match second {
            Operand::Imm(value) => {
                let fields = logical_immediate(value as u64, size).expect("the immediate is a pattern");
                self.with(opcode & 0x6000_0000 | wide(size) | 0x1200_0000 | fields, &[to, first]);
            }
            Operand::Shifted(reg, shift, amount) => {
                self.with(opcode | wide(size) | (shift as u32) << 22 | amount << 10, &[to, first, reg]);
            }
        }
    }

    /// Adds any offset to a register or the stack pointer, which changes in one step. It may destroy `x17`.
    pub fn add_offset(&mut self, to: Reg, from: Reg, offset: i64) {
        let low = offset % 0x1000;
        if arithmetic_immediate(offset.unsigned_abs()).is_some() {
            self.arithmetic(ADD, 8, to, from, Operand::Imm(offset));
        } else if to != SP && offset.unsigned_abs() < 1 << 24 {
            self.arithmetic(ADD, 8, to, from, Operand::Imm(offset - low));
            self.arithmetic(ADD, 8, to, to, Operand::Imm(low));
        } else {
            self.load_immediate(X17, offset as u64, 8);
            self.arithmetic(ADD, 8, to, from, Operand::Shifted(X17, Shift::Uxtx, 0));
        }
    }

    /// Copies all of a register to another of its kind.
    pub fn copy(&mut self, to: Reg, from: Reg) {
        if is_float(to) { self.with(0x4ea0_1c00, &[to, from, from]) } else { self.logical(ORR, 8, to, ZR, from.into()) }
    }

    /// Between a word of `size` bytes and a float of `float` bytes.
    pub fn convert(&mut self, opcode: u32, size: u32, float: u32, to: Reg, from: Reg) {
        self.with(opcode | wide(size) | float_type(float) << 22, &[to, from]);
    }

    /// `reg` is not `x16` or `x17`, which a far address takes.
    pub fn access(&mut self, access: Access, reg: Reg, address: Address) {
        const SCALED: u32 = 1 << 24;
        let (opcode, size) = (access.opcode, i64::from(access.size));
        match address {
            Address::Offset(base, offset) if !is_near_offset(offset, size) => {
                let low = Some(offset & 0xfff).filter(|&low| is_near_offset(low, size)).unwrap_or(0);
                self.add_offset(X16, base, offset - low);
                self.access(access, reg, Address::Offset(X16, low));
            }
            Address::Offset(base, offset) if offset >= 0 && offset % size == 0 => {
                self.with(opcode | SCALED | ((offset / size) as u32) << 10, &[reg, base]);
            }
            Address::Offset(base, offset) => self.with(opcode | (offset as u32 & 0x1ff) << 12, &[reg, base]),
            Address::Indexed(base, index, shift, is_scaled) => {
                let extension = if shift == Shift::Lsl { Shift::Uxtx } else { shift } as u32 - Shift::Uxtb as u32;
                self.with(opcode | 0x0020_0800 | extension << 13 | u32::from(is_scaled) << 12, &[reg, base, index]);
            }
            Address::Near(to, offset) => {
                let kind = [
                    elf::R_AARCH64_LDST8_ABS_LO12_NC,
                    elf::R_AARCH64_LDST16_ABS_LO12_NC,
                    elf::R_AARCH64_LDST32_ABS_LO12_NC,
                    elf::R_AARCH64_LDST64_ABS_LO12_NC,
                    elf::R_AARCH64_LDST128_ABS_LO12_NC,
                ];
                self.relocated(elf::R_AARCH64_ADR_PREL_PG_HI21, to, offset).page(X16);
                self.relocated(kind[size.ilog2() as usize], to, offset).with(opcode | SCALED, &[reg, X16]);
            }
        }
    }

    pub fn load(&mut self, size: u32, to: Reg, base: Reg, offset: i64) {
        self.access(Access::load(size, to), to, Address::Offset(base, offset));
    }

    pub fn store(&mut self, size: u32, from: Reg, base: Reg, offset: i64) {
        self.access(Access::store(size, from), from, Address::Offset(base, offset));
    }

    /// `adrp`.
    pub fn page(&mut self, to: Reg) {
        self.with(0x9000_0000, &[to]);
    }

    /// The address of something in this executable or library.
    pub fn near_address(&mut self, to: Reg, of: Destination, offset: i64) {
        self.relocated(elf::R_AARCH64_ADR_PREL_PG_HI21, of, offset).page(to);
        self.relocated(elf::R_AARCH64_ADD_ABS_LO12_NC, of, offset).add_offset(to, to, 0);
    }

    /// Loads the entry of the GOT that two relocations name.
    pub fn load_entry(&mut self, to: Reg, of: Destination, [page, within]: [RelocationType; 2]) {
        self.relocated(page, of, 0).page(to);
        self.relocated(within, of, 0).load(8, to, to, 0);
    }

    /// The address of a symbol that may be anywhere.
    pub fn far_address(&mut self, to: Reg, of: Destination) {
        self.load_entry(to, of, [elf::R_AARCH64_ADR_GOT_PAGE, elf::R_AARCH64_LD64_GOT_LO12_NC]);
    }
}
