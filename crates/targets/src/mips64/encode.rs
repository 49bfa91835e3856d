//! Machine code for the ops that are more than a list of instructions.

use object::elf::{R_MIPS_TLS_GD, R_MIPS_TLS_GOTTPREL, RelocationType};
use weir_ir::{Destination, Emitter, Reg, Value};

use super::{
    Mips,
    delay::Filler,
    isa,
    table::{
        field,
        reg::{A0, AT, T8, T9, TABLE, V1, ZERO},
    },
};
use crate::scalar::{
    Cpu, Goal, Put, Site,
    encode::{arms, jump, relocate},
    instructions::{Instruction, emit},
    select::{ANY_OUTCOME, EQUAL, GREATER, LESS, UNORDERED, fits},
};

pub fn constant(out: &mut impl Put, to: Reg, number: i64) {
    let (zeros, low) = (i64::from(number.trailing_zeros()), number & 0xffff);
    if fits(number, 16) {
        return emit!(out; daddiu to, ZERO, number);
    } else if number == low {
        return emit!(out; ori to, ZERO, number);
    } else if fits(number, 32) {
        emit!(out; lui to, number >> 16 & 0xffff);
    } else if number >> 32 == 0 {
        constant(out, to, (number as i32).into());
        return extract(out, to, to, 0, 32);
    } else if zeros >= 16 || fits(number >> zeros, 32) {
        constant(out, to, number >> zeros);
        return emit!(out, zeros >= 32; dsll/dsll32 to, to, zeros & 31);
    } else if number.wrapping_add(1).count_ones() == 1 {
        emit!(out; daddiu to, ZERO, -1);
        return extract(out, to, to, 0, number.count_ones().into());
    } else {
        constant(out, to, number - low);
    }
    if low != 0 {
        emit!(out; ori to, to, low);
    }
}

pub fn extract(out: &mut impl Put, to: Reg, from: Reg, low: i64, width: i64) {
    match (low, width) {
        (0, ..=16) => emit!(out; andi to, from, (1 << width) - 1),
        (32.., _) => emit!(out; dextu to, from, low, width),
        _ => emit!(out, width > 32; dext/dextm to, from, low, width),
    }
}

/// `rows` are for 32 bits, and for 64 bits by a small count and by a large one.
pub fn shift(out: &mut Emitter, rows: [Instruction; 3], &Site { aux, regs: [to, x, ..], .. }: &Site) {
    let count = field::SHLi::count(aux);
    out.put(&rows[(field::SHLi::size(aux) / 8 + count / 32) as usize], &[to.0.into(), x.0.into(), count & 31]);
}

pub fn set_less(out: &mut Emitter, to: Reg, site @ &Site { aux, regs: [_, x, y, ..], .. }: &Site) {
    let is_signed = field::SLT::signed(aux) != 0;
    match site.immediate(out.f, 1) {
        Some(number) => emit!(out, is_signed; sltiu/slti to, x, number),
        None => emit!(out, is_signed; sltu/slt to, x, y),
    }
}

/// Returns what the flag of floats is if the test holds. No comparison sets it for "greater".
fn compare_floats(out: &mut Emitter, &Site { aux, regs: [_, x, y, ..], .. }: &Site) -> bool {
    let is_set = field::FSET::cc(aux) & GREATER == 0;
    let cc = field::FSET::cc(aux) ^ if is_set { 0 } else { ANY_OUTCOME };
    let row = if field::FSET::size(aux) == 8 { isa::c_f_d } else { isa::c_f_s };
    out.put(&row.with(cc & (LESS | UNORDERED) | (cc & EQUAL) >> 2), &[x.0.into(), y.0.into()]);
    is_set
}

pub fn set_by_floats(out: &mut Emitter, site: &Site) {
    let (to, is_set) = (site.regs[0], compare_floats(out, site));
    emit!(out, is_set; daddiu to, ZERO, 1; movt/movf to, ZERO);
}

/// The kind of a branch is its instruction without the distance.
fn branch(out: &mut Emitter, terminator: Value, filler: Filler, row: Instruction, operands: &[Reg]) {
    let operands: smallvec::SmallVec<[i64; 3]> = operands.iter().map(|reg| reg.0.into()).chain([4]).collect();
    let (kind, [taken, otherwise]) = arms::<Mips>(out, terminator, row.word(&operands) as u32);
    out.code.branch(kind, taken);
    filler.place(out);
    jump::<Mips>(out, otherwise);
}

pub fn branch_if_equal(out: &mut Emitter, &Site { value, aux: negated, regs: [_, x, y, ..] }: &Site) {
    let filler = Filler::take(out, &[x, y]);
    branch(out, value, filler, if negated == 0 { isa::beq } else { isa::bne }, &[x, y]);
}

pub fn branch_if_less(out: &mut Emitter, site: &Site) {
    let filler = Filler::take(out, &site.regs[1..3]);
    set_less(out, AT, site);
    branch(out, site.value, filler, if field::BLT::negated(site.aux) == 0 { isa::bne } else { isa::beq }, &[AT, ZERO]);
}

pub fn branch_by_sign(out: &mut Emitter, &Site { value, aux: cc, regs: [_, x, ..] }: &Site) {
    let row =
        [[isa::bgtz, isa::bgez], [isa::bltz, isa::blez]][usize::from(cc & LESS != 0)][usize::from(cc & EQUAL != 0)];
    let filler = Filler::take(out, &[x]);
    branch(out, value, filler, row, &[x]);
}

pub fn branch_by_floats(out: &mut Emitter, site: &Site) {
    let filler = Filler::take(out, &[]);
    let row = if compare_floats(out, site) { isa::bc1t } else { isa::bc1f };
    branch(out, site.value, filler, row, &[]);
}

pub fn jump_table(out: &mut Emitter, &Site { value, regs: [_, offset, ..], .. }: &Site) {
    let (filler, table) = (Filler::take(out, &[offset]), out.jump_table(value));
    Mips::near_address(out, AT, table, 0);
    emit!(out; daddu T8, AT, offset; lw T8, 0, T8; daddu AT, AT, T8; jr AT);
    filler.place(out);
}

/// The register that leads to the GOT. Until a call, that is the one in which the function's address arrived.
pub fn table(out: &Emitter) -> Reg {
    if out.frame.needs.calls || out.frame.needs.saved.contains(TABLE) { TABLE } else { T9 }
}

pub fn load_entry(out: &mut Emitter, to: Reg, kind: RelocationType, of: Destination, offset: i64) {
    relocate(out, kind, of, offset);
    emit!(out; ld to, 0, table(out));
}

pub fn thread_local(out: &mut Emitter, site: &Site) {
    load_entry(out, AT, R_MIPS_TLS_GOTTPREL, site.symbol(out.f), 0);
    emit!(out; rdhwr V1; daddu V1, V1, AT);
}

pub fn thread_local_by_call(out: &mut Emitter, site: &Site) {
    relocate(out, R_MIPS_TLS_GD, site.symbol(out.f), 0);
    emit!(out; daddiu A0, TABLE, 0);
    Mips::call(out, Goal::Symbol { to: Destination::Runtime("__tls_get_addr"), is_local: false });
}
