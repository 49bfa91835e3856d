//! What a JIT must know of a target to link its objects in memory.

use object::elf::RelocationType;

#[derive(Clone, Copy)]
pub struct Loader {
    /// What a relocation wants of its symbol. There is nothing for one that `apply` does not know.
    pub referent: fn(RelocationType) -> Option<Referent>,
    /// Makes the bytes that start `field`, and that will lie at `place`, refer to `value`. Says whether they reach it.
    pub apply: fn(field: &mut [u8], RelocationType, place: u64, value: u64) -> bool,
    /// Code that jumps to the address in the eight bytes after it, and keeps all registers of arguments.
    pub stub: [u8; 8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Referent {
    Address,
    /// Any code that leads to the function.
    Callee,
    /// A word that holds the address.
    Entry,
}

impl Loader {
    /// Starts `field` with a little-endian number of `size` bytes, if both fit.
    pub fn put(field: &mut [u8], number: i64, size: usize) -> bool {
        let field = field.get_mut(..size).filter(|_| weir_ir::Type::int(8 * size as u32).sext(number) == number);
        field.map(|field| field.copy_from_slice(&number.to_le_bytes()[..size])).is_some()
    }
}
