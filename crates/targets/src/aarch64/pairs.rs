//! Makes one instruction of two neighbours: two accesses become a pair, and an access takes over the step of its base.
//!
//! This works on finished instructions, so that spills are paired too and no op needs two free results.
//!
//! ```text
//! ldr x1, [x0];  ldr x2, [x0, 8];  add x0, x0, 16    =>    ldp x1, x2, [x0], 16
//! ```

use weir_ir::{CodeBuffer, Mark, Type};

/// Merges what was appended since `start` into the open instruction before it, or else leaves it open for the next.
pub fn merge(code: &mut CodeBuffer, start: Mark) {
    let (end, follows) = (code.bytes.len(), code.open == Some(start));
    let is_single = end == start.bytes as usize + 4;
    if !is_single || code.references.last().is_some_and(|reference| reference.0.bytes >= start.bytes) {
        return;
    }
    let word = |at: usize| u32::from_le_bytes(code.bytes[at..at + 4].try_into().expect("there are four bytes"));
    if let Some(merged) = follows.then(|| merged(word(end - 8), word(end - 4))).flatten() {
        code.bytes.truncate(end - 8);
        code.bytes.extend(merged.to_le_bytes());
    }
    code.open = Some(code.mark());
}

fn merged(first: u32, second: u32) -> Option<u32> {
    match (Access::decode(first), Access::decode(second)) {
        (Some(first), Some(second)) => first.paired_with(second),
        (Some(access), None) if access.offset == 0 => access.stepping(step(second, access.base)?, false),
        (Some(access), None) => access.stepping(step(second, access.base).filter(|&by| by == access.offset)?, true),
        (None, Some(access)) if access.offset == 0 => access.stepping(step(first, access.base)?, true),
        _ => None,
    }
}

/// What `word` adds to the register `base`, if that is all it does.
fn step(word: u32, base: u32) -> Option<i64> {
    let amount = i64::from(word >> 10 & 0xfff);
    (word & 0xbfc0_03ff == 0x9100_0000 | base << 5 | base).then_some(if word >> 30 & 1 == 1 { -amount } else { amount })
}

/// A load or a store of one register or two, at an offset from a base that it does not change.
#[derive(Clone, Copy)]
struct Access {
    /// Without the offset, the way of addressing and the registers.
    opcode: u32,
    size: i64,
    reg: u32,
    partner: Option<u32>,
    base: u32,
    offset: i64,
}

impl Access {
    fn decode(word: u32) -> Option<Self> {
        let (reg, base, is_float) = (word & 31, word >> 5 & 31, word >> 26 & 1 == 1);
        if word & 0x3b80_0000 == 0x2900_0000 {
            let size = if is_float { 4 << (word >> 30) } else { 4 << (word >> 31) };
            let offset = size * Type::int(7).sext((word >> 15).into());
            return Some(Self { opcode: word & 0xfe40_0000, size, reg, partner: Some(word >> 10 & 31), base, offset });
        }
        let size = if is_float && word >> 23 & 1 == 1 { 16 } else { 1 << (word >> 30) };
        let offset = match () {
            _ if word & 0x3b00_0000 == 0x3900_0000 => size * i64::from(word >> 10 & 0xfff),
            _ if word & 0x3b20_0c00 == 0x3800_0000 => Type::int(9).sext((word >> 12).into()),
            _ => return None,
        };
        Some(Self { opcode: word & 0xfec0_0000, size, reg, partner: None, base, offset })
    }

    fn is_float(self) -> bool {
        self.opcode >> 26 & 1 == 1
    }

    /// `self` comes first.
    fn paired_with(self, next: Self) -> Option<u32> {
        let is_signed = !self.is_float() && self.opcode >> 23 & 1 == 1;
        let is_load = is_signed || self.opcode >> 22 & 1 == 1;
        let (low, high) = if self.offset < next.offset { (self, next) } else { (next, self) };
        let are_alike = (self.opcode, self.base, self.partner) == (next.opcode, next.base, None) && self.size >= 4;
        let interfere = is_load && (self.reg == next.reg || !self.is_float() && self.reg == self.base);
        if !are_alike || interfere || high.offset - low.offset != self.size {
            return None;
        }
        let width =
            if self.is_float() { self.size as u32 / 8 } else { self.size as u32 / 8 * 2 + u32::from(is_signed) };
        let opcode = width << 30 | 0x2800_0000 | self.opcode & 1 << 26 | u32::from(is_load) << 22;
        Self { opcode, partner: Some(high.reg), ..low }.pair(2, low.offset)
    }

    fn pair(self, mode: u32, offset: i64) -> Option<u32> {
        let fields = ((offset / self.size) as u32 & 0x7f) << 15 | self.partner? << 10 | self.base << 5 | self.reg;
        (offset % self.size == 0 && (-64..64).contains(&(offset / self.size)))
            .then_some(self.opcode | mode << 23 | fields)
    }

    /// The access that also adds `step` to its base, before it or after.
    fn stepping(self, step: i64, is_before: bool) -> Option<u32> {
        let mode = if is_before { 3 } else { 1 };
        if !self.is_float() && (self.reg == self.base || self.partner == Some(self.base)) {
            None
        } else if self.partner.is_some() {
            self.pair(mode, step)
        } else {
            let fields = (step as u32 & 0x1ff) << 12 | mode << 10 | self.base << 5 | self.reg;
            (-256..256).contains(&step).then_some(self.opcode | fields)
        }
    }
}
