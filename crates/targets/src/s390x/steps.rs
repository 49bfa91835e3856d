//! The steps that shared code is made of.
//!
//! A caller reserves 160 bytes at its stack pointer, in which each word register has its place.

use object::elf::{R_390_GOTENT, R_390_PC32DBL, R_390_PLT32DBL};
use weir_ir::{BranchForm, Destination, Emitter, FrameNeeds, Function, Reg, Unwind};

use super::{
    Z,
    encode::{self, COMPARING_BRANCHES, load_address, relative},
    isa, language,
    table::{
        self,
        reg::{F0, R0, R1, R6, R7, R11, R14, R15},
        regs,
    },
};
use crate::scalar::{
    Access, Address, Cpu, Encoding, Goal, Put, SaveArea, Syntax,
    frame::saved_registers,
    instructions::{Instruction, emit},
    select::{ANY_OUTCOME, GREATER, UNORDERED, fits},
};

const NEAR: std::ops::RangeInclusive<i64> = -(1 << 16)..=(1 << 16) - 2;
const FAR: std::ops::RangeInclusive<i64> = -(1 << 31)..=1 << 31;

impl Cpu for Z {
    const ENCODINGS: &[Encoding] = &table::ENCODINGS;
    const SYNTAX: &Syntax = &language::SYNTAX;
    const SP: Reg = R15;
    const SCRATCH: Reg = R1;
    const LANDING: [Reg; 2] = [R6, R7];
    const LINKAGE: i32 = 160;
    const FRAME_ADDRESS: i32 = 160;
    const ONE_STEP: i32 = 500_000;
    const ALWAYS: u32 = ANY_OUTCOME as u32;

    fn copy(out: &mut Emitter, to: Reg, from: Reg) {
        emit!(out, to >= F0; lgr/ldr to, from);
    }

    fn constant(out: &mut Emitter, to: Reg, number: i64) {
        match (number >> 32 & 0xffff_ffff, number & 0xffff_ffff) {
            _ if fits(number, 32) => emit!(out, !fits(number, 16); lghi/lgfi to, number),
            (0, low) => emit!(out; llilf to, low),
            (high, 0) => emit!(out; llihf to, high),
            (high, low) => emit!(out; llihf to, high; iilf to, low),
        }
    }

    fn near_address(out: &mut Emitter, to: Reg, of: Destination, offset: i64) {
        relative(out, &isa::larl, to, R_390_PC32DBL, of, offset & !1);
        if offset & 1 == 1 {
            emit!(out; la to, 1, 0, to);
        }
    }

    fn far_address(out: &mut Emitter, to: Reg, of: Destination) {
        relative(out, &isa::lgrl, to, R_390_GOTENT, of, 0);
    }

    fn add_offset(out: &mut Emitter, to: Reg, from: Reg, offset: i64) {
        if fits(offset, 20) {
            load_address(out, to, offset, [R0, from]);
        } else if (to, from) == (R15, R15) {
            // A tail call may have its callee in r1.
            emit!(out; agfi to, offset);
        } else {
            Self::constant(out, R1, offset);
            emit!(out; la to, 0, R1, from);
        }
    }

    fn add(out: &mut Emitter, to: Reg, x: Reg, y: Reg) {
        emit!(out; la to, 0, x, y);
    }

    fn shift_left(out: &mut Emitter, to: Reg, from: Reg, count: i64) {
        emit!(out; sllg to, from, count, 0);
    }

    fn clear_low_bits(out: &mut Emitter, reg: Reg, count: i64) {
        emit!(out; risbg reg, reg, 0, 128 + 63 - count, 0);
    }

    fn extend(out: &mut Emitter, to: Reg, from: Reg, bits: i64, is_signed: bool) {
        match bits {
            8 => emit!(out, is_signed; llgcr/lgbr to, from),
            16 => emit!(out, is_signed; llghr/lghr to, from),
            32 => emit!(out, is_signed; llgfr/lgfr to, from),
            _ => emit!(out; risbg to, from, 64 - bits, 128 + 63, 0),
        }
    }

    fn access(out: &mut Emitter, access: Access, reg: Reg, address: Address) {
        match (address, rows(access)) {
            (Address::Near(to, offset), (_, Some(row))) => relative(out, row, reg, R_390_PC32DBL, to, offset),
            (Address::Offset(_, 0..4096) | Address::Indexed { offset: 0..4096, .. }, _)
                if access.is_store && !access.is_float && access.size < 8 =>
            {
                encode::access(out, &[isa::stc, isa::sth, isa::st][access.size.ilog2() as usize], reg, address);
            }
            (_, (row, _)) => encode::access(out, row, reg, address),
        }
    }

    fn call(out: &mut Emitter, goal: Goal) {
        match goal {
            Goal::Register(reg) => emit!(out; basr R14, reg),
            Goal::Symbol { to, .. } => relative(out, &isa::brasl, R14, R_390_PLT32DBL, to, 0),
        }
    }

    fn jump(out: &mut Emitter, goal: Goal) {
        match goal {
            Goal::Register(reg) => emit!(out; bcr ANY_OUTCOME, reg),
            Goal::Symbol { to, .. } => relative(out, &isa::brcl, Reg(ANY_OUTCOME as u8), R_390_PLT32DBL, to, 0),
        }
    }

    fn ret(out: &mut Emitter) {
        emit!(out; bcr ANY_OUTCOME, R14);
    }

    /// Its second half is no instruction.
    fn trap(out: &mut Emitter) {
        emit!(out; brc ANY_OUTCOME, 2);
    }

    fn opposite(kind: u32) -> u32 {
        kind ^ if kind <= Self::ALWAYS { ANY_OUTCOME } else { ANY_OUTCOME & !UNORDERED } as u32
    }

    fn branch_forms(kind: u32) -> &'static [BranchForm] {
        const BY_FLAGS: [BranchForm; 2] = [BranchForm { size: 4, reach: NEAR }, BranchForm { size: 6, reach: FAR }];
        const COMPARING: [BranchForm; 2] = [BranchForm { size: 6, reach: NEAR }, BranchForm { size: 12, reach: FAR }];
        if kind <= Self::ALWAYS { &BY_FLAGS } else { &COMPARING }
    }

    fn encode_branch(code: &mut Vec<u8>, kind: u32, form: usize, distance: i64) {
        let [outcomes, row, x, y] = kind.to_le_bytes().map(i64::from);
        if row == 0 {
            emit!(code, form == 1; brc/brcl outcomes, distance);
        } else if form == 0 {
            let row = &COMPARING_BRANCHES[row as usize - 1];
            code.put(row, &[x, row.fields[1].unpack(y as u64), outcomes, distance]);
        } else {
            Self::encode_branch(code, Self::opposite(kind), 0, 12);
            emit!(code; brcl ANY_OUTCOME, distance - 6);
        }
    }

    fn repeat_while_above(out: &mut Emitter, limit: Reg, start: usize) {
        emit!(out; clgrj R15, limit, GREATER, start as i64 - out.code.bytes.len() as i64);
    }

    fn nop(code: &mut Vec<u8>) {
        emit!(code; bcr 0, R7);
    }

    /// An unwinder needs the stack pointer saved, since that is not the canonical frame address.
    fn save_area(f: &Function, needs: FrameNeeds) -> SaveArea {
        let (mut area, mut saved) = (SaveArea::default(), saved_registers(f.target, needs));
        if needs.calls || needs.frame_pointer || needs.locals + needs.outgoing > 0 || !(saved & regs::FP).is_empty() {
            saved |= R15.set();
        }
        area.places.extend((saved - regs::FP).iter().map(|reg| (reg, 8 * i32::from(reg.0))));
        if needs.frame_pointer {
            (area.depth, area.record) = (16, -16);
        }
        area.push((saved & regs::FP).iter(), 8);
        area
    }

    fn save(out: &mut Emitter, area: &SaveArea, step: i32) {
        let floats = transfer_words(out, area, &isa::stmg, 0);
        if step > 0 {
            Self::add_offset(out, R15, R15, (-step).into());
            out.code.unwind(Unwind::CfaOffset(Self::FRAME_ADDRESS + step));
        }
        SaveArea::transfer::<Self>(out, floats, Access::store, step);
        if out.frame.needs.frame_pointer {
            SaveArea::transfer::<Self>(out, &[(R11, -16), (R14, -8)], Access::store, step);
        }
    }

    fn restore(out: &mut Emitter, area: &SaveArea, step: i32) {
        SaveArea::transfer::<Self>(
            out,
            &area.places[area.places.partition_point(|place| place.0 < F0)..],
            Access::load,
            step,
        );
        transfer_words(out, area, &isa::lmg, step);
        out.code.unwind(Unwind::CfaOffset(Self::FRAME_ADDRESS));
    }
}

/// Takes along the registers between the saved ones. Returns the other places.
fn transfer_words<'a>(out: &mut Emitter, area: &'a SaveArea, row: &Instruction, step: i32) -> &'a [(Reg, i32)] {
    let (words, floats) = area.places.split_at(area.places.partition_point(|place| place.0 < F0));
    let ((first, offset), (last, _)) = (words[0], words[words.len() - 1]);
    out.put(row, &[first.0.into(), last.0.into(), (offset + step).into(), R15.0.into()]);
    floats
}

/// The instruction, and any that reaches a symbol by itself.
fn rows(
    Access { size, is_store, is_float, is_signed }: Access,
) -> (&'static Instruction, Option<&'static Instruction>) {
    use isa::{
        ldy, ley, lg, lgb, lgf, lgfrl, lgh, lghrl, lgrl, llgc, llgf, llgfrl, llgh, llghrl, stcy, stdy, stey, stg,
        stgrl, sthrl, sthy, strl, sty,
    };
    match (is_store, size, is_signed) {
        _ if is_float => ([[&ley, &ldy], [&stey, &stdy]][usize::from(is_store)][size as usize / 8], None),
        (false, 1, _) => (if is_signed { &lgb } else { &llgc }, None),
        (false, 2, false) => (&llgh, Some(&llghrl)),
        (false, 2, true) => (&lgh, Some(&lghrl)),
        (false, 4, false) => (&llgf, Some(&llgfrl)),
        (false, 4, true) => (&lgf, Some(&lgfrl)),
        (false, ..) => (&lg, Some(&lgrl)),
        (true, 1, _) => (&stcy, None),
        (true, 2, _) => (&sthy, Some(&sthrl)),
        (true, 4, _) => (&sty, Some(&strl)),
        (true, ..) => (&stg, Some(&stgrl)),
    }
}
