//! Delay slots. The instruction after a jump runs before the jump's target, so an earlier one moves there if it can.

use weir_ir::{Emitter, Mark, Reg};

use super::{isa, table::reg::*};
use crate::scalar::{encode::last_word, instructions::emit};

/// An instruction that has been taken back, and where it ended.
pub struct Filler(Option<(u32, Mark)>);

impl Filler {
    /// `read` are the registers that decide the jump.
    pub fn take(out: &mut Emitter, read: &[Reg]) -> Self {
        let is_optimized = out.facts.options().optimize && !out.f.attributes.no_optimize;
        let is_free = |&word: &u32| {
            // The long form of a branch destroys the scratch registers before its slot.
            let names_scratch =
                [isa::RS, isa::RT].iter().any(|field| [AT, T8, T9].contains(&Reg(field.of(word.into()) as u8)));
            written(word)
                .is_some_and(|reg| reg == ZERO || !read.contains(&reg) && ![AT, T8, T9, TABLE, RA].contains(&reg))
                && !names_scratch
        };
        let filler =
            last_word(&out.code).filter(|word| is_optimized && is_free(word)).map(|word| (word, out.code.mark()));
        if filler.is_some() {
            out.code.bytes.truncate(out.code.bytes.len() - 4);
        }
        Self(filler)
    }

    /// Fills the slot of the jump that was just appended.
    pub fn place(self, out: &mut Emitter) {
        match self.0 {
            Some((word, end)) => {
                out.code.delayed = Some((end, out.code.mark()));
                out.code.bytes.extend(word.to_le_bytes());
            }
            None => emit!(out; nop),
        }
        out.code.open = None;
    }
}

/// The word register that an instruction writes, or the zero register. There is none if it must stay in its place.
fn written(word: u32) -> Option<Reg> {
    let field = match (word >> 26, word & 0x3f) {
        // Jumps, traps and barriers, and what has the flag of floats or the halves of a product.
        (0x00, 0x01 | 0x08 | 0x09 | 0x0c..=0x13 | 0x18..=0x1f | 0x30..=0x37) => return None,
        (0x00 | 0x1c, _) | (0x1f, 0x20 | 0x24) => isa::RD,
        (0x09..=0x0f | 0x19 | 0x20 | 0x21 | 0x23..=0x25 | 0x27 | 0x37, _) | (0x1f, 0..8) => isa::RT,
        (0x28 | 0x29 | 0x2b | 0x3f | 0x39 | 0x3d, _) => return Some(ZERO),
        _ => return None,
    };
    Some(Reg(field.of(word.into()) as u8))
}
