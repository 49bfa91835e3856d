//! The steps that shared code is made of.
//!
//! A caller reserves 32 bytes at its stack pointer: a pointer to its own caller's, and room for the return address and
//! for r2, which leads to the module's addresses.

use object::elf::{
    R_PPC64_GOT16_HA, R_PPC64_GOT16_LO_DS, R_PPC64_REL16_HA, R_PPC64_REL16_LO, R_PPC64_REL24, R_PPC64_TOC16_HA,
    R_PPC64_TOC16_LO, R_PPC64_TOC16_LO_DS,
};
use weir_ir::{BranchForm, Destination, Emitter, FrameNeeds, Function, Reg, Unwind, op as generic};

use super::{
    Power,
    encode::{self, branch_if, high_part},
    isa, language,
    table::{
        self, op,
        reg::{F0, R0, R1, R2, R3, R4, R12, R31},
    },
};
use crate::scalar::{
    Access, Address, Cpu, Encoding, Goal, Put, SaveArea, Syntax,
    encode::{halves, names_addresses, relocate},
    frame::saved_registers,
    instructions::{Instruction, emit},
    select::{ANY_OUTCOME, GREATER, fits},
};

/// The DWARF numbers of the fields of the condition register that a callee keeps.
pub const KEPT_FIELDS: [u16; 3] = [70, 71, 72];
const CONDITIONS: i32 = 8;
const RETURN_ADDRESS: i32 = 16;
const SAVED_TABLE: i64 = 24;

impl Cpu for Power {
    const ENCODINGS: &[Encoding] = &table::ENCODINGS;
    const SYNTAX: &Syntax = &language::SYNTAX;
    const SP: Reg = R1;
    const SCRATCH: Reg = R12;
    const CALLEE: Option<Reg> = Some(R12);
    const TABLE: Option<Reg> = Some(R2);
    const LANDING: [Reg; 2] = [R3, R4];
    const LINKAGE: i32 = 32;
    const ONE_STEP: i32 = 32000;
    const ALWAYS: u32 = ANY_OUTCOME as u32;
    const MERGE: Option<fn(u32, u32) -> Option<u32>> = Some(encode::merge);

    fn copy(out: &mut Emitter, to: Reg, from: Reg) {
        if to < F0 { emit!(out; or to, from, from) } else { emit!(out; fmr to, from) }
    }

    fn constant(out: &mut Emitter, to: Reg, number: i64) {
        encode::constant(out, to, number);
    }

    fn near_address(out: &mut Emitter, to: Reg, of: Destination, offset: i64) {
        high_part(out, [to, R2], [R_PPC64_TOC16_HA, R_PPC64_TOC16_LO], of, offset);
        emit!(out; addi to, to, 0);
    }

    fn far_address(out: &mut Emitter, to: Reg, of: Destination) {
        high_part(out, [to, R2], [R_PPC64_GOT16_HA, R_PPC64_GOT16_LO_DS], of, 0);
        emit!(out; ld to, 0, to);
    }

    fn add_offset(out: &mut Emitter, to: Reg, from: Reg, offset: i64) {
        match halves(offset) {
            (0, low) => emit!(out; addi to, from, low),
            (high, 0) if fits(high, 16) => emit!(out; addis to, from, high),
            (high, low) if fits(high, 16) => emit!(out; addis R12, from, high; addi to, R12, low),
            _ => {
                encode::constant(out, R0, offset);
                emit!(out; add to, from, R0);
            }
        }
    }

    fn add(out: &mut Emitter, to: Reg, x: Reg, y: Reg) {
        emit!(out; add to, x, y);
    }

    fn shift_left(out: &mut Emitter, to: Reg, from: Reg, count: i64) {
        emit!(out; rldicr to, from, count, 63 - count);
    }

    fn clear_low_bits(out: &mut Emitter, reg: Reg, count: i64) {
        emit!(out; rldicr reg, reg, 0, 63 - count);
    }

    fn extend(out: &mut Emitter, to: Reg, from: Reg, bits: i64, is_signed: bool) {
        match bits {
            _ if !is_signed => emit!(out; rldicl to, from, 0, 64 - bits),
            8 => emit!(out; extsb to, from),
            _ => emit!(out, bits == 32; extsh/extsw to, from),
        }
    }

    fn access(out: &mut Emitter, access: Access, reg: Reg, address: Address) {
        let ([by_offset, by_index], number) = (rows(access), |reg: Reg| i64::from(reg.0));
        let (row, operands) = match address {
            Address::Indexed { base, index, .. } => (by_index, [number(base), number(index)]),
            Address::Near(to, offset) => {
                let low = if by_offset.fields[1].scale == 4 { R_PPC64_TOC16_LO_DS } else { R_PPC64_TOC16_LO };
                high_part(out, [R12, R2], [R_PPC64_TOC16_HA, low], to, offset);
                (by_offset, [0, number(R12)])
            }
            Address::Offset(base, offset) => match halves(offset) {
                (0, low) if by_offset.fields[1].holds(low) => (by_offset, [low, number(base)]),
                (high, low) if by_offset.fields[1].holds(low) && fits(high, 16) => {
                    emit!(out; addis R12, base, high);
                    (by_offset, [low, number(R12)])
                }
                _ => {
                    encode::constant(out, R12, offset);
                    (by_index, [number(base), number(R12)])
                }
            },
        };
        out.put(row, &[number(reg), operands[0], operands[1]]);
    }

    fn call(out: &mut Emitter, goal: Goal) {
        if let Goal::Symbol { to, .. } = goal {
            relocate(out, R_PPC64_REL24, to, 0);
            emit!(out; bl 0);
        } else {
            emit!(out; std R2, SAVED_TABLE, R1; mtctr R12; bctrl);
        }
        out.code.returns_to = Some(out.code.mark());
        match goal {
            Goal::Register(_) => emit!(out; ld R2, SAVED_TABLE, R1),
            // The linker restores r2 there.
            Goal::Symbol { is_local: false, .. } => emit!(out; nop),
            Goal::Symbol { .. } => {}
        }
    }

    fn jump(out: &mut Emitter, goal: Goal) {
        match goal {
            Goal::Register(reg) => emit!(out; mtctr reg; bctr),
            Goal::Symbol { to, .. } => {
                relocate(out, R_PPC64_REL24, to, 0);
                emit!(out; b 0);
            }
        }
    }

    fn ret(out: &mut Emitter) {
        emit!(out; blr);
    }

    fn trap(out: &mut Emitter) {
        emit!(out; trap);
    }

    fn opposite(kind: u32) -> u32 {
        kind ^ Self::ALWAYS
    }

    fn branch_forms(kind: u32) -> &'static [BranchForm] {
        const FAR: BranchForm = BranchForm { size: 4, reach: -(1 << 25)..=(1 << 25) - 4 };
        const CONDITIONAL: [BranchForm; 2] = [
            BranchForm { size: 4, reach: -(1 << 15)..=(1 << 15) - 4 },
            BranchForm { size: 8, reach: 4 - (1 << 25)..=1 << 25 },
        ];
        if kind == Self::ALWAYS { &[FAR] } else { &CONDITIONAL }
    }

    fn encode_branch(code: &mut Vec<u8>, kind: u32, form: usize, distance: i64) {
        if kind == Self::ALWAYS {
            emit!(code; b distance);
        } else if form == 0 {
            branch_if(code, kind.into(), distance);
        } else {
            branch_if(code, Self::opposite(kind).into(), 8);
            emit!(code; b distance - 4);
        }
    }

    fn repeat_while_above(out: &mut Emitter, limit: Reg, start: usize) {
        emit!(out; cmpld R1, limit);
        branch_if(out, GREATER, start as i64 - out.code.bytes.len() as i64);
    }

    fn nop(code: &mut Vec<u8>) {
        emit!(code; nop);
    }

    /// Callers from other modules enter here, with this address in r12.
    fn entry(out: &mut Emitter) {
        if names_addresses(out.f, &[op::JUMPtable, generic::Asm]) {
            relocate(out, R_PPC64_REL16_HA, Destination::Runtime(".TOC."), 0);
            emit!(out; addis R2, R12, 0);
            relocate(out, R_PPC64_REL16_LO, Destination::Runtime(".TOC."), 4);
            emit!(out; addi R2, R2, 0);
            out.code.local_entry = 8;
        }
    }

    fn save_area(f: &Function, needs: FrameNeeds) -> SaveArea {
        let (mut area, saved) = (SaveArea::default(), saved_registers(f.target, needs));
        area.places
            .extend([(R0, RETURN_ADDRESS), (R12, CONDITIONS)].into_iter().filter(|place| saved.contains(place.0)));
        if needs.frame_pointer {
            (area.depth, area.record) = (8, -16);
        }
        area.push((saved & R31.set()).iter().chain((saved - R31.set() - R0.set() - R12.set()).iter()), 8);
        area
    }

    fn save(out: &mut Emitter, area: &SaveArea, step: i32) {
        if area.saves(R0) {
            emit!(out; mflr R0);
        }
        if area.saves(R12) {
            emit!(out; mfcr R12);
        }
        if step > 0 {
            emit!(out; stdu R1, -i64::from(step), R1);
            out.code.unwind(Unwind::CfaOffset(step));
        }
        SaveArea::transfer::<Self>(out, &area.places, Access::store, step);
        if area.saves(R12) {
            KEPT_FIELDS[1..].iter().for_each(|&field| out.code.unwind(Unwind::Saved(field, CONDITIONS)));
        }
        if out.frame.needs.frame_pointer {
            emit!(out; std R0, i64::from(step - 8), R1);
        }
    }

    fn restore(out: &mut Emitter, area: &SaveArea, step: i32) {
        SaveArea::transfer::<Self>(out, &area.places, Access::load, step);
        if area.saves(R0) {
            emit!(out; mtlr R0);
        }
        if area.saves(R12) {
            emit!(out; mtcrf R12);
        }
        emit!(out; addi R1, R1, i64::from(step));
        out.code.unwind(Unwind::CfaOffset(0));
    }

    fn lower_stack(out: &mut Emitter, bytes: i64) {
        emit!(out; ld R0, 0, R1);
        if fits(-bytes, 16) {
            emit!(out; stdu R0, -bytes, R1);
        } else {
            encode::constant(out, R12, -bytes);
            emit!(out; stdux R0, R1, R12);
        }
    }

    fn set_stack(out: &mut Emitter, to: Reg) {
        emit!(out; ld R0, 0, R1; or R1, to, to; std R0, 0, R1);
    }
}

/// The instructions with an offset and with an index.
fn rows(Access { size, is_store, is_float, is_signed }: Access) -> [&'static Instruction; 2] {
    use isa::{
        lbz, lbzx, ld, ldx, lfd, lfdx, lfs, lfsx, lha, lhax, lhz, lhzx, lwa, lwax, lwz, lwzx, stb, stbx, std, stdx,
        stfd, stfdx, stfs, stfsx, sth, sthx, stw, stwx,
    };
    match (is_store, is_float, size) {
        (false, false, 1) => [&lbz, &lbzx],
        (false, false, 2) => {
            if is_signed {
                [&lha, &lhax]
            } else {
                [&lhz, &lhzx]
            }
        }
        (false, false, 4) => {
            if is_signed {
                [&lwa, &lwax]
            } else {
                [&lwz, &lwzx]
            }
        }
        (false, false, _) => [&ld, &ldx],
        (false, true, _) => {
            if size == 4 {
                [&lfs, &lfsx]
            } else {
                [&lfd, &lfdx]
            }
        }
        (true, false, 1) => [&stb, &stbx],
        (true, false, 2) => [&sth, &sthx],
        (true, false, 4) => [&stw, &stwx],
        (true, false, _) => [&std, &stdx],
        (true, true, _) => {
            if size == 4 {
                [&stfs, &stfsx]
            } else {
                [&stfd, &stfdx]
            }
        }
    }
}
