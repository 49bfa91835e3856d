//! The steps that shared code is made of. All code is position-independent: every call leaves its target in t9.

use object::elf::{R_MIPS_CALL16, R_MIPS_GOT_DISP, R_MIPS_GOT_OFST, R_MIPS_GOT_PAGE};
use weir_ir::{BranchForm, Destination, Emitter, FrameNeeds, Function, Label, Reg, Unwind, op as generic};

use super::{
    Mips,
    delay::Filler,
    encode::{self, load_entry, table},
    isa, language,
    relocations::TO_TABLE,
    table::{
        self, op,
        reg::{A0, A1, AT, F0, RA, S8, SP, T8, T9, TABLE, ZERO},
    },
};
use crate::scalar::{
    Access, Address, Cpu, Encoding, Goal, Put, SaveArea, Syntax,
    encode::{halves, names_addresses, relocate},
    frame::{has_homes, saved_registers},
    instructions::{Instruction, emit},
    select::fits,
};

const HOMES: i32 = 64;

/// The bytes that jump anywhere, without the delay slot.
const LONG_JUMP: u8 = 28;

impl Cpu for Mips {
    const ENCODINGS: &[Encoding] = &table::ENCODINGS;
    const SYNTAX: &Syntax = &language::SYNTAX;
    const SP: Reg = SP;
    const SCRATCH: Reg = T8;
    const CALLEE: Option<Reg> = Some(T9);
    const TABLE: Option<Reg> = Some(TABLE);
    const LANDING: [Reg; 2] = [A0, A1];
    const ONE_STEP: i32 = 32000;
    const ALWAYS: u32 = isa::beq.opcode as u32;

    fn copy(out: &mut Emitter, to: Reg, from: Reg) {
        if to < F0 { emit!(out; or to, from, ZERO) } else { emit!(out; mov_d to, from) }
    }

    fn constant(out: &mut Emitter, to: Reg, number: i64) {
        encode::constant(out, to, number);
    }

    fn near_address(out: &mut Emitter, to: Reg, of: Destination, offset: i64) {
        page(out, to, of, offset);
        emit!(out; daddiu to, to, 0);
    }

    fn far_address(out: &mut Emitter, to: Reg, of: Destination) {
        load_entry(out, to, R_MIPS_GOT_DISP, of, 0);
    }

    fn add_offset(out: &mut Emitter, to: Reg, from: Reg, offset: i64) {
        if fits(offset, 16) {
            emit!(out; daddiu to, from, offset);
        } else {
            encode::constant(out, AT, offset);
            emit!(out; daddu to, from, AT);
        }
    }

    fn add(out: &mut Emitter, to: Reg, x: Reg, y: Reg) {
        emit!(out; daddu to, x, y);
    }

    fn shift_left(out: &mut Emitter, to: Reg, from: Reg, count: i64) {
        emit!(out; dsll to, from, count);
    }

    fn clear_low_bits(out: &mut Emitter, reg: Reg, count: i64) {
        encode::constant(out, AT, -1 << count);
        emit!(out; and reg, reg, AT);
    }

    fn extend(out: &mut Emitter, to: Reg, from: Reg, bits: i64, is_signed: bool) {
        match bits {
            _ if !is_signed => encode::extract(out, to, from, 0, bits),
            32 => emit!(out; sll to, from, 0),
            _ => emit!(out, bits == 16; seb/seh to, from),
        }
    }

    fn access(out: &mut Emitter, access: Access, reg: Reg, address: Address) {
        let (offset, base) = match address {
            Address::Offset(base, offset) if fits(offset, 16) => (offset, base),
            Address::Offset(base, offset) => {
                Self::add_offset(out, AT, base, halves(offset).0 << 16);
                (halves(offset).1, AT)
            }
            Address::Indexed { base, index, .. } => {
                emit!(out; daddu AT, base, index);
                (0, AT)
            }
            Address::Near(to, offset) => {
                page(out, AT, to, offset);
                (0, AT)
            }
        };
        out.put(row(access), &[reg.0.into(), offset, base.0.into()]);
    }

    fn call(out: &mut Emitter, goal: Goal) {
        let filler = Filler::take(out, &[]);
        if let Goal::Symbol { to, is_local } = goal {
            load_entry(out, T9, if is_local { R_MIPS_GOT_DISP } else { R_MIPS_CALL16 }, to, 0);
        }
        emit!(out; jalr T9);
        filler.place(out);
    }

    fn jump(out: &mut Emitter, goal: Goal) {
        let Goal::Register(reg) = goal else { unreachable!("the table is gone after an epilogue") };
        let filler = Filler::take(out, &[reg]);
        emit!(out; jr reg);
        filler.place(out);
    }

    fn ret(out: &mut Emitter) {
        Self::jump(out, Goal::Register(RA));
    }

    fn trap(out: &mut Emitter) {
        emit!(out; break__trap);
    }

    fn branch(out: &mut Emitter, kind: u32, to: Label) {
        let filler = Filler::take(out, &[]);
        out.code.branch(kind, to);
        filler.place(out);
    }

    fn opposite(kind: u32) -> u32 {
        kind ^ if matches!(kind >> 26, 4..8) { 1 << 26 } else { 1 << 16 }
    }

    fn branch_forms(kind: u32) -> &'static [BranchForm] {
        const fn forms(size: u8) -> [BranchForm; 2] {
            [BranchForm { size: 4, reach: 4 - (1 << 17)..=1 << 17 }, BranchForm { size, reach: -(1 << 30)..=1 << 30 }]
        }
        if kind == Self::ALWAYS { const { &forms(LONG_JUMP) } } else { const { &forms(LONG_JUMP + 8) } }
    }

    /// The delay slot comes after these bytes, and each form runs it once.
    fn encode_branch(code: &mut Vec<u8>, kind: u32, form: usize, mut distance: i64) {
        if form == 0 {
            return code.put(&Instruction { opcode: kind.into(), ..isa::bal }, &[distance]);
        } else if kind != Self::ALWAYS {
            Self::encode_branch(code, Self::opposite(kind), 0, i64::from(LONG_JUMP) + 8);
            emit!(code; nop);
            distance -= 8;
        }
        let (high, low) = halves(distance - 12);
        emit!(code; or T8, RA, ZERO; bal 8; lui AT, high & 0xffff; daddiu AT, AT, low; daddu AT, AT, RA; or RA, T8, ZERO; jr AT);
    }

    fn repeat_while_above(out: &mut Emitter, limit: Reg, start: usize) {
        emit!(out; sltu AT, limit, SP; bne AT, ZERO, start as i64 - out.code.bytes.len() as i64; nop);
    }

    fn nop(code: &mut Vec<u8>) {
        emit!(code; nop);
    }

    fn entry(out: &mut Emitter) {
        if names_addresses(out.f, &[op::JUMPtable, op::GETGUARD, generic::Asm]) {
            let start = Destination::Label(out.code.start());
            relocate(out, TO_TABLE[0], start, 0);
            emit!(out; lui AT, 0; daddu T9, T9, AT);
            relocate(out, TO_TABLE[1], start, 0);
            emit!(out; daddiu T9, T9, 0);
        }
    }

    fn save_area(f: &Function, needs: FrameNeeds) -> SaveArea {
        let mut area = SaveArea { depth: if has_homes(f) { HOMES } else { 0 }, ..SaveArea::default() };
        let (saved, record) = (saved_registers(f.target, needs), RA.set() | S8.set());
        area.push([RA, S8].into_iter().filter(|&reg| saved.contains(reg)), 8);
        area.record = -area.depth;
        area.push((saved - record).iter().chain((needs.calls && !saved.contains(TABLE)).then_some(TABLE)), 8);
        area
    }

    fn save(out: &mut Emitter, area: &SaveArea, step: i32) {
        emit!(out; daddiu SP, SP, -i64::from(step));
        out.code.unwind(Unwind::CfaOffset(step));
        SaveArea::transfer::<Self>(out, &area.places, Access::store, step);
        if table(out) == TABLE {
            emit!(out; or TABLE, T9, ZERO);
        }
    }

    fn restore(out: &mut Emitter, area: &SaveArea, step: i32) {
        SaveArea::transfer::<Self>(out, &area.places, Access::load, step);
        emit!(out; daddiu SP, SP, i64::from(step));
        out.code.unwind(Unwind::CfaOffset(0));
    }
}

/// Loads an address near `of`, and leaves the rest of the way for the next instruction to name.
fn page(out: &mut Emitter, to: Reg, of: Destination, offset: i64) {
    load_entry(out, to, R_MIPS_GOT_PAGE, of, offset);
    relocate(out, R_MIPS_GOT_OFST, of, offset);
}

fn row(Access { size, is_store, is_float, is_signed }: Access) -> &'static Instruction {
    use isa::{lb, lbu, ld, ldc1, lh, lhu, lw, lwc1, lwu, sb, sd, sdc1, sh, sw, swc1};
    let rows = match (is_store, is_float) {
        (false, false) if is_signed => [&lb, &lh, &lw, &ld],
        (false, false) => [&lbu, &lhu, &lwu, &ld],
        (true, false) => [&sb, &sh, &sw, &sd],
        (_, true) => return [[&lwc1, &ldc1], [&swc1, &sdc1]][usize::from(is_store)][size as usize / 8],
    };
    rows[size.ilog2() as usize]
}
