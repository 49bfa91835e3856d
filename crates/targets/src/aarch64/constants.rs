//! Making constants in registers.

use weir_ir::{Function, Reg, Type, Value, ValueData, op};

use super::{
    encoder::{Access, Address, Encoder, FMOV_WORD, ORR, Operand, ZR, float_type, wide},
    table::reg::X16,
};

const MOVN: u32 = 0x1280_0000;
const MOVZ: u32 = 0x5280_0000;
const MOVK: u32 = 0x7280_0000;

/// The fields for a value of `size` bytes that repeats a rotated run of ones.
pub fn logical_immediate(value: u64, size: u32) -> Option<u32> {
    let value = if size == 8 { value } else { (value & 0xffff_ffff) * 0x1_0000_0001 };
    if value == 0 || value == u64::MAX {
        return None;
    }
    // Rotate so that a run starts at bit 0. The run and the zeros at the top then make up one period.
    let rotation = (value & value.wrapping_add(1)).trailing_zeros() & 63;
    let turned = value.rotate_right(rotation);
    let (ones, period) = (turned.trailing_ones(), turned.trailing_ones() + turned.leading_zeros());
    (period.is_power_of_two() && value.rotate_right(period) == value).then(|| {
        let length = (!(2 * period - 1) | (ones - 1)) & 63;
        (period / 64) << 22 | (rotation.wrapping_neg() & (period - 1)) << 16 | length << 10
    })
}

/// The quarters of `value` that differ from `filler`, with their numbers.
fn quarters(value: u64, size: u32, filler: u16) -> impl Iterator<Item = (u32, u16)> {
    (0..size / 2).map(move |index| (index, (value >> (16 * index)) as u16)).filter(move |quarter| quarter.1 != filler)
}

/// How many instructions `load_immediate` takes.
pub fn cost(value: u64, size: u32) -> usize {
    let moves = quarters(value, size, 0).count().min(quarters(value, size, 0xffff).count());
    let low_half = if size == 8 && value >> 32 == 0 { cost(value, 4) } else { moves };
    if moves > 1 && logical_immediate(value, size).is_some() { 1 } else { moves.min(low_half).max(1) }
}

pub fn leaf_cost(f: &Function, leaf: Value) -> u32 {
    let ValueData { op, ty, aux, .. } = f[leaf];
    let is_simple = match op {
        op::Const if ty.is_word() => {
            return cost(if ty.bits() <= 32 { Type::I32.zext(aux) } else { aux as u64 }, 8) as u32;
        }
        op::Const if ty.is_vector() => vector_immediate(repeated(ty, aux)).is_some(),
        op::Const => aux == 0 || matches!(ty.bytes(), 4 | 8) && float_immediate(ty.zext(aux), ty.bytes()).is_some(),
        _ => op == op::StackAddr,
    };
    if is_simple { 1 } else { 2 }
}

/// The eight bits from which `fmov` makes a float of `size` bytes.
fn float_immediate(bits: u64, size: u32) -> Option<u32> {
    let (fraction, copies) = if size == 8 { (48, 8) } else { (19, 5) };
    let (low, exponent) = (bits >> fraction & 63, bits >> (fraction + 6) & ((2 << copies) - 1));
    let fits = bits.trailing_zeros() >= fraction && (exponent == 1 << copies || exponent == (1 << copies) - 1);
    fits.then_some(((bits >> (8 * size - 1) & 1) << 7 | (exponent & 1) << 6 | low) as u32)
}

/// The `movi`, `mvni` or `fmov` that repeats `pattern` in a vector.
pub fn vector_immediate(pattern: u64) -> Option<u32> {
    let with = |op: u32, mode: u32, byte: u64| {
        0x4f00_0400 | op << 29 | (byte as u32 >> 5 & 7) << 16 | mode << 12 | (byte as u32 & 31) << 5
    };
    let bytes = pattern.to_le_bytes();
    if bytes.iter().all(|&byte| byte == 0 || byte == 0xff) {
        return Some(with(1, 0b1110, bytes.iter().rev().fold(0, |bits, &byte| bits << 1 | u64::from(byte & 1))));
    } else if pattern.rotate_left(8) == pattern {
        return Some(with(0, 0b1110, pattern));
    } else if pattern.rotate_left(32) != pattern {
        return float_immediate(pattern, 8).map(|byte| with(1, 0b1111, byte.into()));
    }
    let (mask, mode) = if pattern.rotate_left(16) == pattern { (0xffff, 0b1000) } else { (0xffff_ffff, 0) };
    let shifted = [(0, pattern & mask), (1, !pattern & mask)].into_iter().find_map(|(op, lane)| {
        let byte = lane.trailing_zeros() / 8;
        (lane >> (8 * byte) < 256).then(|| with(op, mode | byte << 1, lane >> (8 * byte)))
    });
    shifted.or_else(|| float_immediate(pattern & 0xffff_ffff, 4).map(|byte| with(0, 0b1111, byte.into())))
}

/// The low half of a vector that has `lane` in each lane.
pub fn repeated(ty: Type, lane: i64) -> u64 {
    ty.lane().zext(lane) * (u64::MAX / ty.lane().zext(-1))
}

impl Encoder<'_> {
    /// With a `size` of 4, the upper half becomes zero.
    pub fn load_immediate(&mut self, to: Reg, value: u64, size: u32) {
        let size = if value >> 32 == 0 { 4 } else { size };
        let [zeros, ones] = [0, 0xffff].map(|filler| quarters(value, size, filler).count());
        if zeros.min(ones) > 1 {
            let fitting = [size, 8].into_iter().find(|&size| logical_immediate(value, size).is_some());
            if let Some(size) = fitting.filter(|&fitting| fitting == size || value >> 32 == 0) {
                return self.logical(ORR, size, to, ZR, Operand::Imm(value as i64));
            }
        }
        let (first, filler) = if ones < zeros { (MOVN, 0xffff) } else { (MOVZ, 0) };
        let mut rest = quarters(value, size, filler);
        let (index, bits) = rest.next().unwrap_or((0, filler));
        self.with(first | wide(size) | index << 21 | u32::from(bits ^ filler) << 5, &[to]);
        rest.for_each(|(index, bits)| self.with(MOVK | wide(size) | index << 21 | u32::from(bits) << 5, &[to]));
    }

    /// A constant of a float or a vector type.
    pub fn load_float(&mut self, to: Reg, ty: Type, bits: i64) {
        let (size, own) = (ty.bytes().max(4), ty.zext(bits));
        if ty.is_vector() || bits == 0 {
            self.load_vector(to, [repeated(ty, bits); 2]);
        } else if size == 16 {
            self.load_vector(to, [bits, bits >> 63].map(|half| half as u64));
        } else if let Some(byte) = float_immediate(own, size) {
            self.with(0x1e20_1000 | float_type(size) << 22 | byte << 13, &[to]);
        } else if cost(own, size) == 1 {
            self.load_immediate(X16, own, size);
            self.convert(FMOV_WORD, size, size, to, X16);
        } else {
            self.load_literal(to, &own.to_le_bytes()[..size as usize]);
        }
    }

    pub fn load_vector(&mut self, to: Reg, [low, high]: [u64; 2]) {
        match vector_immediate(low).filter(|_| low == high) {
            Some(opcode) => self.with(opcode, &[to]),
            None => self.load_literal(to, [low, high].map(u64::to_le_bytes).as_flattened()),
        }
    }

    fn load_literal(&mut self, to: Reg, bytes: &[u8]) {
        let literal = self.0.constant(bytes);
        self.access(Access::load(bytes.len() as u32, to), to, Address::Near(literal, 0));
    }
}
