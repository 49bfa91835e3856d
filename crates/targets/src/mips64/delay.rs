//! Delay slots. The instruction after a jump runs before the jump's target, so the one before the jump moves there if
//! the jump does not depend on it:
//!
//! ```text
//! daddiu $2, $4, 1            jr $31
//! jr $31               ->     daddiu $2, $4, 1
//! nop
//! ```

use weir_ir::{Emitter, Mark, Reg};

use super::{
    isa,
    table::reg::{AT, RA, T8, T9, TABLE},
};
use crate::scalar::{
    encode::last_word,
    instructions::{Field, Instruction, emit},
};

/// The long form of a branch destroys these before its slot.
const SCRATCH: [Reg; 3] = [AT, T8, T9];
/// A call or a return sets or reads these, besides the registers that decide it.
const OF_CALLS: [Reg; 2] = [TABLE, RA];

/// The instructions that may move, apart from stores. Each writes only the word register that is its first operand.
/// Jumps, traps and barriers must stay, and so must what touches the flag of floats or the halves of a product.
#[rustfmt::skip]
static COMPUTATIONS: &[Instruction] = {
    use isa::{ld, daddiu, daddu, or, addiu, addu, lw, lwu, lh, lhu, lb, lbu, subu, dsubu, and, xor, nor, slt, sltu, movz, movn, mul, slti, sltiu, andi, ori, xori, lui, sll, srl, sra, rotr, dsll, dsrl, dsra, drotr, dsll32, dsrl32, dsra32, drotr32, sllv, srlv, srav, rotrv, dsllv, dsrlv, dsrav, drotrv, ext, dext, dextm, dextu, seb, seh, wsbh, dsbh, dshd, clz, dclz};
    &[
        ld, daddiu, daddu, or, addiu, addu, lw, lwu, lh, lhu, lb, lbu, subu, dsubu, and, xor, nor, slt, sltu, movz, movn,
        mul, slti, sltiu, andi, ori, xori, lui, sll, srl, sra, rotr, dsll, dsrl, dsra, drotr, dsll32, dsrl32, dsra32,
        drotr32, sllv, srlv, srav, rotrv, dsllv, dsrlv, dsrav, drotrv, ext, dext, dextm, dextu, seb, seh, wsbh, dsbh,
        dshd, clz, dclz,
    ]
};
static STORES: &[Instruction] = &[isa::sd, isa::sw, isa::sh, isa::sb, isa::sdc1, isa::swc1];

/// What goes into the slot of the next jump.
pub struct Filler(Option<Moved>);

/// An instruction that has been taken back from the code.
struct Moved {
    word: u32,
    /// Where it ended.
    end: Mark,
}

impl Filler {
    /// Takes back the last instruction if it may move. `deciding` are the registers that the jump reads.
    pub fn take(out: &mut Emitter, deciding: &[Reg]) -> Self {
        let is_optimized = out.facts.options().optimize && !out.f.attributes.no_optimize;
        let Some(word) = last_word(&out.code).filter(|&word| is_optimized && may_follow_jump(word, deciding)) else {
            return Self(None);
        };
        let end = out.code.mark();
        out.code.bytes.truncate(out.code.bytes.len() - size_of_val(&word));
        Self(Some(Moved { word, end }))
    }

    /// Fills the slot of the jump that was just appended.
    pub fn place(self, out: &mut Emitter) {
        match self.0 {
            Some(Moved { word, end }) => {
                out.code.delayed = Some((end, out.code.mark()));
                out.code.bytes.extend(word.to_le_bytes());
            }
            None => emit!(out; nop),
        }
        out.code.open = None;
    }
}

fn may_follow_jump(word: u32, deciding: &[Reg]) -> bool {
    let register = |field: &Field| Reg(field.of(word.into()) as u8);
    let find = |rows: &'static [Instruction]| rows.iter().find(|row| row.matches(word.into()));
    if [isa::RS, isa::RT].iter().any(|field| SCRATCH.contains(&register(field))) {
        return false;
    }
    match find(COMPUTATIONS).map(|row| register(&row.fields[0])) {
        Some(written) => !deciding.iter().chain(&SCRATCH).chain(&OF_CALLS).any(|&needed| needed == written),
        None => find(STORES).is_some(),
    }
}
