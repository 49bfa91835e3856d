//! The format of unwind opcodes in Arm's exception-handling ABI.

/// The words of an entry in its tables: `start`, how many more words there are, and `opcodes`.
pub fn indexed_words(start: &[u8], opcodes: &[u8]) -> Vec<u8> {
    let mut bytes = [start, &[((start.len() + opcodes.len()) / 4) as u8], opcodes].concat();
    bytes.resize(bytes.len().next_multiple_of(4), UNWIND_FINISH);
    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    bytes
}

/// The opcode that ends a list.
pub const UNWIND_FINISH: u8 = 0xb0;
