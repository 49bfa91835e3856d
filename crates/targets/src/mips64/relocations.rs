//! The composed relocations of the n64 ABI.

use object::elf::{R_MIPS_GPREL16, R_MIPS_HI16, R_MIPS_LO16, R_MIPS_SUB, RelocationType};

/// The halves of the distance from a symbol to the GOT. Each is three relocations in one.
pub const TO_TABLE: [RelocationType; 2] = [to_table(R_MIPS_HI16), to_table(R_MIPS_LO16)];

const fn to_table(half: RelocationType) -> RelocationType {
    RelocationType(R_MIPS_GPREL16.0 | R_MIPS_SUB.0 << 8 | half.0 << 16)
}
