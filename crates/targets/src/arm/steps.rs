//! The steps that shared code is made of.

use object::elf::{R_ARM_CALL, R_ARM_GOT_PREL, R_ARM_JUMP24, R_ARM_REL32};
use weir_ir::{BranchForm, Destination, Emitter, FrameNeeds, Function, Reg, RegSet, Unwind};

use super::{
    Arm,
    encode::{self, When, is_immediate, low_part, rows},
    is_v7, isa, language,
    literals::{self, AHEAD, LOAD},
    merge::merge,
    table::{
        self, Cc, Shift,
        reg::{D0, D7, D8, LR, PC, R0, R1, R11, R12, SP},
        regs,
    },
};
use crate::scalar::{
    Access, Address, Cpu, Encoding, Goal, SaveArea, Syntax,
    encode::{last_word, relocate},
    frame::{has_homes, saved_registers},
    instructions::emit,
};

const HOMES: i32 = 16;

impl Cpu for Arm {
    const ENCODINGS: &[Encoding] = &table::ENCODINGS;
    const SYNTAX: &Syntax = &language::SYNTAX;
    const SP: Reg = SP;
    const SCRATCH: Reg = R12;
    const LANDING: [Reg; 2] = [R0, R1];
    const ONE_STEP: i32 = 0;
    const ALWAYS: u32 = Cc::Al as u32;
    const MERGE: Option<fn(u32, u32) -> Option<u32>> = Some(merge);

    fn copy(out: &mut Emitter, to: Reg, from: Reg) {
        if to < D0 { emit!(out; mov to, from, 0) } else { emit!(out; vmov_f64 to, from) }
    }

    fn constant(out: &mut Emitter, to: Reg, number: i64) {
        let (high, low) = (number >> 16 & 0xffff, number & 0xffff);
        match () {
            _ if is_immediate(number) => emit!(out; mov__i to, number),
            _ if is_immediate(!number) => emit!(out; mvn__i to, !number),
            _ if is_v7(out.f) && high == 0 => emit!(out; movw to, low),
            _ if is_v7(out.f) => emit!(out; movw to, low; movt to, high),
            _ => literals::load(out, to, number, None),
        }
    }

    fn near_address(out: &mut Emitter, to: Reg, of: Destination, offset: i64) {
        literals::load(out, to, offset, Some((R_ARM_REL32, of, true)));
        emit!(out; add to, PC, to, 0);
    }

    fn far_address(out: &mut Emitter, to: Reg, of: Destination) {
        literals::load(out, to, 0, Some((R_ARM_GOT_PREL, of, true)));
        emit!(out; ldr__x to, PC, to, 0);
    }

    /// The stack pointer only moves one way, and no other register changes.
    fn add_offset(out: &mut Emitter, to: Reg, mut from: Reg, offset: i64) {
        let mut rest = offset.abs() & 0xffff_ffff;
        while rest != 0 || from != to {
            let part = if is_immediate(rest) { rest } else { low_part(rest) };
            emit!(out, offset < 0; add__i/sub__i to, from, part);
            (from, rest) = (to, rest - part);
        }
    }

    fn add(out: &mut Emitter, to: Reg, x: Reg, y: Reg) {
        emit!(out; add to, x, y, 0);
    }

    fn shift_left(out: &mut Emitter, to: Reg, from: Reg, count: i64) {
        emit!(out; mov to, from, 4 * count);
    }

    fn clear_low_bits(out: &mut Emitter, reg: Reg, count: i64) {
        (0..count).step_by(8).for_each(|low| emit!(out; bic__i reg, reg, ((1 << count) - 1) & 0xff << low));
    }

    fn extend(out: &mut Emitter, to: Reg, from: Reg, bits: i64, is_signed: bool) {
        let back = if is_signed { Shift::Asr } else { Shift::Lsr };
        match (bits, is_signed) {
            (32, _) => Self::copy(out, to, from),
            (..=8, false) => emit!(out; and__i to, from, (1 << bits) - 1),
            _ if !is_v7(out.f) => emit!(out; mov to, from, 4 * (32 - bits); mov to, to, 4 * (32 - bits) + back as i64),
            (8, true) => emit!(out; sxtb to, from),
            (16, _) => emit!(out, is_signed; uxth/sxth to, from),
            _ => emit!(out; ubfx to, from, 0, bits),
        }
    }

    fn access(out: &mut Emitter, access: Access, reg: Reg, address: Address) {
        let [by_offset, by_index] = rows(access);
        match address {
            Address::Indexed { base, index, scale, .. } => {
                encode::access(out, by_index, [reg, base], &[index.0.into(), 4 * scale])
            }
            Address::Offset(base, offset) if by_offset.fields[2].holds(offset) => {
                encode::access(out, by_offset, [reg, base], &[offset])
            }
            Address::Offset(base, offset) => {
                let near = [4096, 1024, 256]
                    .map(|reach| offset % reach)
                    .into_iter()
                    .find(|&near| by_offset.fields[2].holds(near))
                    .unwrap_or(0);
                Self::add_offset(out, R12, base, offset - near);
                encode::access(out, by_offset, [reg, R12], &[near]);
            }
            Address::Near(of, offset) if !access.is_store && !access.is_float => {
                literals::load(out, R12, offset, Some((R_ARM_REL32, of, true)));
                encode::access(out, by_index, [reg, PC], &[R12.0.into(), 0]);
            }
            Address::Near(of, offset) => {
                Self::near_address(out, R12, of, offset);
                encode::access(out, by_offset, [reg, R12], &[0]);
            }
        }
    }

    fn call(out: &mut Emitter, goal: Goal) {
        match goal {
            Goal::Register(reg) => emit!(out; blx reg),
            Goal::Symbol { to, .. } => {
                relocate(out, R_ARM_CALL, to, 0);
                emit!(out; bl 0);
            }
        }
    }

    fn jump(out: &mut Emitter, goal: Goal) {
        match goal {
            Goal::Register(reg) => emit!(out; bx reg),
            Goal::Symbol { to, .. } => {
                relocate(out, R_ARM_JUMP24, to, 0);
                emit!(out; b 0);
            }
        }
    }

    fn ret(out: &mut Emitter) {
        match last_word(&out.code).and_then(|word| isa::ldmia.operands(word)).filter(|[list]| list >> LR.0 == 1) {
            Some([list]) => {
                out.code.bytes.truncate(out.code.bytes.len() - 4);
                emit!(out; ldmia list ^ (LR.set() | PC.set()).0 as i64);
            }
            None => emit!(out; bx LR),
        }
    }

    fn trap(out: &mut Emitter) {
        emit!(out; udf);
    }

    fn opposite(kind: u32) -> u32 {
        kind ^ 1
    }

    fn branch_forms(kind: u32) -> &'static [BranchForm] {
        const fn within(reach: i64) -> [BranchForm; 1] {
            [BranchForm { size: 4, reach: AHEAD - reach..=AHEAD + reach - 4 }]
        }
        if kind >= LOAD { const { &within(4092) } } else { const { &within(1 << 25) } }
    }

    fn encode_branch(code: &mut Vec<u8>, kind: u32, _: usize, distance: i64) {
        match kind.checked_sub(LOAD) {
            Some(reg) => emit!(code; ldr i64::from(reg), PC, distance - AHEAD),
            None => emit!(&mut When(code, Cc::from_aux(kind.into())); b distance),
        }
    }

    fn repeat_while_above(out: &mut Emitter, limit: Reg, start: usize) {
        emit!(out; cmp SP, limit, 0);
        let distance = start as i64 - out.code.bytes.len() as i64;
        emit!(&mut When(out, Cc::Hi); b distance);
    }

    fn nop(code: &mut Vec<u8>) {
        emit!(code; mov R0, R0, 0);
    }

    fn place_literals(out: &mut Emitter, bytes: Option<usize>, is_reached: bool) {
        literals::place(out, bytes, is_reached);
    }

    /// One instruction saves the words, and one the floats from d8 on. A spare register keeps the stack aligned.
    fn save_area(f: &Function, needs: FrameNeeds) -> SaveArea {
        let mut area = SaveArea { depth: if has_homes(f) { HOMES } else { 0 }, ..SaveArea::default() };
        let saved = saved_registers(f.target, needs);
        let (mut words, floats) = (saved - regs::FP, (saved & regs::FP).iter().last().map_or(D7.0, |last| last.0));
        if words.len() % 2 == 1 && needs.locals + needs.outgoing == 0 {
            words |=
                (regs::SAVED_WORDS | LR.set()).iter().find(|&reg| !words.contains(reg)).map_or(RegSet::EMPTY, Reg::set);
        }
        area.record = -area.depth - 8;
        area.push((0..D0.0).rev().map(Reg).filter(|&reg| words.contains(reg)), 4);
        area.push((D8.0..=floats).rev().map(Reg), 8);
        area
    }

    fn save(out: &mut Emitter, area: &SaveArea, _: i32) {
        let ([words, floats], mut depth) = (lists(area), if has_homes(out.f) { HOMES } else { 0 });
        out.code.unwind_opcodes = unwind_opcodes(out, area, depth);
        let mut lowered = |out: &mut Emitter, bytes: i64| {
            depth += bytes as i32;
            out.code.unwind(Unwind::CfaOffset(depth));
        };
        if has_homes(out.f) {
            emit!(out; sub__i SP, SP, i64::from(HOMES));
            lowered(out, 0);
        }
        if words != 0 {
            emit!(out; stmdb words);
            lowered(out, 4 * i64::from(words.count_ones()));
        }
        if floats != 0 {
            emit!(out; vpush floats);
            lowered(out, 8 * floats);
        }
    }

    fn restore(out: &mut Emitter, area: &SaveArea, step: i32) {
        let [words, floats] = lists(area);
        if floats != 0 {
            emit!(out; vpop floats);
            out.code.unwind(Unwind::CfaOffset(step - 8 * floats as i32));
        }
        if words != 0 {
            emit!(out; ldmia words);
        }
        if has_homes(out.f) {
            out.code.unwind(Unwind::CfaOffset(HOMES));
            emit!(out; add__i SP, SP, i64::from(HOMES));
        }
        out.code.unwind(Unwind::CfaOffset(0));
    }
}

/// The set of saved words, and how many floats there are.
fn lists(area: &SaveArea) -> [i64; 2] {
    let saved = area.places.iter().fold(RegSet::EMPTY, |saved, place| saved | place.0.set());
    [(saved - regs::FP).0 as i64, (saved & regs::FP).len() as i64]
}

/// What undoes the prologue, in the language of the EHABI.
fn unwind_opcodes(out: &Emitter, area: &SaveArea, homes: i32) -> Vec<u8> {
    let ([words, floats], mut opcodes) = (lists(area), Vec::new());
    let raise = |opcodes: &mut Vec<u8>, bytes: i32| match bytes {
        0 => {}
        ..0 => opcodes.push(0x40 | (-bytes / 4 - 1) as u8),
        1..=0x100 => opcodes.push((bytes / 4 - 1) as u8),
        0x101..=0x200 => opcodes.extend([0x3f, (bytes / 4 - 0x41) as u8]),
        _ => {
            opcodes.push(0xb2);
            gimli::leb128::write::unsigned(opcodes, (bytes - 0x204) as u64 / 4).expect("a vector takes any bytes");
        }
    };
    if out.frame.needs.frame_pointer {
        opcodes.push(0x90 | R11.0);
        raise(&mut opcodes, -area.depth - area.record);
    } else {
        raise(&mut opcodes, out.frame.size as i32 - area.depth);
    }
    if floats != 0 {
        opcodes.extend([0xc9, 0x80 | (floats - 1) as u8]);
    }
    if words != 0 {
        opcodes.extend([0x80 | (words >> 12) as u8, (words >> 4) as u8]);
    }
    raise(&mut opcodes, homes);
    opcodes
}
