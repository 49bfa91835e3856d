//! Linking in memory.

use object::elf::{self, RelocationType};

use crate::{Loader, Referent};

/// The stub is `ldr x16, .+8` and `br x16`.
pub const LOADER: Loader = Loader { referent, apply, stub: 0xd61f_0200_5800_0050_u64.to_le_bytes() };

fn referent(kind: RelocationType) -> Option<Referent> {
    match kind {
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => Some(Referent::Callee),
        elf::R_AARCH64_ADR_GOT_PAGE | elf::R_AARCH64_LD64_GOT_LO12_NC => Some(Referent::Entry),
        elf::R_AARCH64_ABS64 | elf::R_AARCH64_PREL32 | elf::R_AARCH64_PREL64 | elf::R_AARCH64_ADR_PREL_PG_HI21 => {
            Some(Referent::Address)
        }
        _ => scale(kind).map(|_| Referent::Address),
    }
}

/// For the low 12 bits of an address, by how many the instruction shifts them.
fn scale(kind: RelocationType) -> Option<u32> {
    match kind {
        elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => Some(0),
        elf::R_AARCH64_LDST16_ABS_LO12_NC => Some(1),
        elf::R_AARCH64_LDST32_ABS_LO12_NC => Some(2),
        elf::R_AARCH64_LDST64_ABS_LO12_NC | elf::R_AARCH64_LD64_GOT_LO12_NC => Some(3),
        elf::R_AARCH64_LDST128_ABS_LO12_NC => Some(4),
        _ => None,
    }
}

fn apply(field: &mut [u8], kind: RelocationType, place: u64, value: u64) -> bool {
    let (distance, pages) = (value.wrapping_sub(place) as i64, (value >> 12) as i64 - (place >> 12) as i64);
    let (bits, fits) = match (kind, scale(kind)) {
        (_, Some(scale)) => ((value as u32 & 0xfff) >> scale << 10, value.trailing_zeros() >= scale),
        (elf::R_AARCH64_ABS64, _) => return Loader::put(field, value as i64, 8),
        (elf::R_AARCH64_PREL64, _) => return Loader::put(field, distance, 8),
        (elf::R_AARCH64_PREL32, _) => return Loader::put(field, distance, 4),
        (elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26, _) => {
            ((distance >> 2) as u32 & 0x03ff_ffff, (-1 << 27..1 << 27).contains(&distance))
        }
        _ => ((pages as u32 & 3) << 29 | (pages as u32 >> 2 & 0x7_ffff) << 5, (-1 << 20..1 << 20).contains(&pages)),
    };
    field.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, more)| *byte |= more);
    fits
}
