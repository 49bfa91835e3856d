//! Linking in memory.

use object::elf::{self, RelocationType};

use crate::{Loader, Referent};

/// The stub is `jmp *2(%rip)` and padding.
pub const LOADER: Loader = Loader { referent, apply, stub: [0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc] };

fn referent(kind: RelocationType) -> Option<Referent> {
    match kind {
        elf::R_X86_64_PLT32 => Some(Referent::Callee),
        elf::R_X86_64_64 | elf::R_X86_64_PC32 | elf::R_X86_64_PC64 => Some(Referent::Address),
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => Some(Referent::Entry),
        _ => None,
    }
}

fn apply(field: &mut [u8], kind: RelocationType, place: u64, value: u64) -> bool {
    match kind {
        elf::R_X86_64_64 => Loader::put(field, value as i64, 8),
        elf::R_X86_64_PC64 => Loader::put(field, value.wrapping_sub(place) as i64, 8),
        _ => Loader::put(field, value.wrapping_sub(place) as i64, 4),
    }
}
