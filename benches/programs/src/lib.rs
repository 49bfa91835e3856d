//! Deterministic inputs for the workloads.

/// Under an emulator, a workload does only a part of its work.
pub fn scaled(work: usize) -> usize {
    work / option_env!("WORK_DIVISOR").map_or(1, |divisor| divisor.parse().expect("the divisor is a number"))
}

pub fn digest(bytes: &[u8]) -> u32 {
    bytes.iter().fold(2166136261, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(16777619))
}

#[derive(Default)]
pub struct Samples(u64);

impl Samples {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    /// Low numbers are the most frequent words, and a word's letters follow from its number.
    pub fn word(&mut self) -> String {
        const LETTERS: &[u8] = b"eeettaaooiinnsshrdlcumwfgypb";
        let limit = self.below(6000) + 1;
        let number = self.below(limit);
        let mut letters = Self(number as u64);
        (0..2 + number % 7).map(|_| char::from(LETTERS[letters.below(LETTERS.len())])).collect()
    }

    pub fn prose(&mut self, words: usize) -> String {
        (0..words).map(|_| self.word() + if self.below(12) == 0 { "\n" } else { " " }).collect()
    }

    /// Red, green and blue: grainy gradients between patches of flat colour.
    pub fn picture(&mut self, width: usize, height: usize) -> Vec<u8> {
        let level = |at: usize| {
            let (x, y, channel) = (at / 3 % width, at / 3 / width, at % 3);
            let is_flat = (x / 50 + y / 40) % 3 == 0;
            (if is_flat { channel * 90 } else { (x * (channel + 1) + y * 2) / 11 + self.below(5) }) as u8
        };
        (0..3 * width * height).map(level).collect()
    }
}
