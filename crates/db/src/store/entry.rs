//! One value in the store, with the checksum that shows damage.

use xxhash_rust::xxh3::xxh3_128;

#[derive(Clone)]
pub struct Entry {
    /// A checksum of all that follows it, the key, the variant and the payload.
    pub(super) data: Vec<u8>,
    /// Eviction may take it soon.
    pub(super) is_old: bool,
}

impl Entry {
    const KEY: usize = 16;
    const VARIANT: usize = 32;
    const PAYLOAD: usize = 40;

    pub(super) fn new(key: u128, variant: u64, payload: &[u8]) -> Self {
        let mut data = [&[0; Self::KEY][..], &key.to_le_bytes(), &variant.to_le_bytes(), payload].concat();
        let checksum = xxh3_128(&data[Self::KEY..]);
        data[..Self::KEY].copy_from_slice(&checksum.to_le_bytes());
        Self { data, is_old: false }
    }

    pub(super) fn is_sound(&self) -> bool {
        self.data.len() >= Self::PAYLOAD && xxh3_128(&self.data[Self::KEY..]).to_le_bytes() == self.field(0)
    }

    fn field<const N: usize>(&self, at: usize) -> [u8; N] {
        std::array::from_fn(|index| self.data[at + index])
    }

    pub(super) fn key(&self) -> u128 {
        u128::from_le_bytes(self.field(Self::KEY))
    }

    pub fn variant(&self) -> u64 {
        u64::from_le_bytes(self.field(Self::VARIANT))
    }

    pub fn payload(&self) -> &[u8] {
        &self.data[Self::PAYLOAD..]
    }
}
