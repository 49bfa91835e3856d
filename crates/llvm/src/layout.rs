//! The data layout string, which gives the byte order and the size and alignment of scalars.

use crate::error::{Result, corrupt, unsupported};

/// Alignments are in bytes; tables are keyed and sorted by width in bits.
pub struct Layout {
    pub big_endian: bool,
    pub pointer_bits: u32,
    pub pointer_align: u64,
    pub aggregate_align: u64,
    integers: Vec<(u64, u64)>,
    floats: Vec<(u64, u64)>,
    vectors: Vec<(u64, u64)>,
}

impl Layout {
    pub fn parse(text: &str) -> Result<Self> {
        let mut layout = Self {
            big_endian: false,
            pointer_bits: 64,
            pointer_align: 8,
            aggregate_align: 1,
            integers: vec![(1, 1), (8, 1), (16, 2), (32, 4), (64, 4)],
            floats: Vec::new(),
            vectors: Vec::new(),
        };
        for entry in text.split('-') {
            // Stacks, code and data in other address spaces.
            if matches!(entry.as_bytes(), [b'A' | b'G' | b'P', b'1'..=b'9', ..]) {
                return Err(unsupported(format!("the entry `{entry}` of the data layout")));
            }
            layout.apply(entry).ok_or_else(|| corrupt("the data layout is malformed"))?;
        }
        Ok(layout)
    }

    fn apply(&mut self, entry: &str) -> Option<()> {
        let mut parts = entry.split(':');
        let head = parts.next()?;
        let bytes =
            |bits: &str| Some((u64::from(bits.parse::<u16>().ok()?) / 8).max(1)).filter(|n| n.is_power_of_two());
        let table = match head.split_at_checked(1) {
            Some(("e" | "E", "")) => {
                self.big_endian = head == "E";
                return Some(());
            }
            Some(("p", "" | "0")) => {
                self.pointer_bits = parts.next()?.parse().ok().filter(|bits| matches!(bits, 32 | 64))?;
                self.pointer_align = bytes(parts.next()?)?;
                return Some(());
            }
            Some(("a", _)) => {
                self.aggregate_align = bytes(parts.next()?)?;
                return Some(());
            }
            Some(("i", _)) => &mut self.integers,
            Some(("f", _)) => &mut self.floats,
            Some(("v", _)) => &mut self.vectors,
            _ => return Some(()),
        };
        let bits = head[1..].parse().ok()?;
        table.retain(|&(other, _)| other != bits);
        table.push((bits, bytes(parts.next()?)?));
        table.sort_unstable();
        Some(())
    }

    /// That of the next wider listed integer, or else of the widest.
    pub fn integer_align(&self, bits: u64) -> u64 {
        self.integers.iter().find(|&&(listed, _)| listed >= bits).or(self.integers.last()).map_or(1, |entry| entry.1)
    }

    pub fn float_align(&self, bits: u64) -> u64 {
        listed_or_natural(&self.floats, bits)
    }

    pub fn vector_align(&self, bits: u64) -> u64 {
        listed_or_natural(&self.vectors, bits)
    }

    /// Writes `value` into all of `bytes` in the target's order.
    pub fn store(&self, bytes: &mut [u8], value: u128) {
        bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
        if self.big_endian {
            bytes.reverse();
        }
    }
}

fn listed_or_natural(table: &[(u64, u64)], bits: u64) -> u64 {
    table.iter().find(|entry| entry.0 == bits).map_or(bits.div_ceil(8).next_power_of_two(), |entry| entry.1)
}
