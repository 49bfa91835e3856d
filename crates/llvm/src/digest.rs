//! 128-bit hashes of anything that implements [`Hash`].

use std::hash::{Hash, Hasher};

/// The hash of `value`. Its bytes are gathered first, since XXH3 is many times faster on one long input.
pub fn digest(value: &impl Hash) -> u128 {
    digest_with(&mut Vec::with_capacity(256), value)
}

pub fn digest_with(buffer: &mut Vec<u8>, value: &impl Hash) -> u128 {
    let mut gather = Gather(std::mem::take(buffer));
    gather.0.clear();
    value.hash(&mut gather);
    *buffer = gather.0;
    xxhash_rust::xxh3::xxh3_128(buffer)
}

struct Gather(Vec<u8>);

impl Hasher for Gather {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Derived implementations pass the variant of an enum here, and no enum has more than a byte's worth.
    #[inline(always)]
    fn write_isize(&mut self, variant: isize) {
        self.0.push(variant as u8);
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.0)
    }
}
