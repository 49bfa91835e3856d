//! Machine code for the ops that are more than a list of instructions.

use object::elf::{R_390_GOTPCDBL, R_390_PLT32DBL, R_390_TLS_GD64, R_390_TLS_GDCALL, R_390_TLS_IEENT, RelocationType};
use weir_ir::{Destination, Emitter, Reg};

use super::{
    Z, isa,
    table::{
        Operation, field, op,
        reg::{R0, R1, R2, R12, R14},
    },
};
use crate::scalar::{
    Address, Cpu, Put, Site, encode,
    instructions::{Instruction, emit},
    select::{UNORDERED, fits},
};

/// With a register, and then with a number. Each has the unsigned forms first.
pub const COMPARING_BRANCHES: [Instruction; 8] =
    [isa::clrj, isa::clgrj, isa::crj, isa::cgrj, isa::clij, isa::clgij, isa::cij, isa::cgij];

/// Appends `row` with a register and the distance to `to`.
pub fn relative(out: &mut Emitter, row: &Instruction, first: Reg, kind: RelocationType, to: Destination, offset: i64) {
    let mut field = out.code.mark();
    field.bytes += 2;
    out.code.references.push((field, kind.0, to, offset + 2));
    out.put(row, &[first.0.into(), 0]);
}

pub fn load_address(out: &mut Emitter, to: Reg, offset: i64, [index, base]: [Reg; 2]) {
    emit!(out, !isa::D2_4.holds(offset); la/lay to, offset, index, base);
}

/// The offset, the index and the base that reach `address`. The offset passes `is_near`.
pub fn parts(out: &mut Emitter, address: Address, is_near: impl Fn(i64) -> bool) -> [i64; 3] {
    let (offset, index, base) = match address {
        Address::Offset(base, offset) => (offset, R0, base),
        Address::Indexed { base, index, offset, .. } => (offset, index, base),
        Address::Near(to, offset) => {
            Z::near_address(out, R1, to, offset & !1);
            (offset & 1, R0, R1)
        }
    };
    if is_near(offset) {
        return [offset, index.0.into(), base.0.into()];
    }
    Z::add_offset(out, R1, base, offset);
    [0, index.0.into(), R1.0.into()]
}

pub fn access(out: &mut Emitter, row: &Instruction, reg: Reg, address: Address) {
    let [offset, index, base] = parts(out, address, |offset| row.fields[1].holds(offset));
    out.put(row, &[reg.0.into(), offset, index, base]);
}

pub fn by_register(out: &mut Emitter, &Site { aux, regs: [to, _, y, ..], .. }: &Site) {
    let is_wide = field::BYLOAD::size(aux) == 8;
    match field::BYLOAD::operation(aux) {
        Operation::Add => emit!(out, is_wide; ark/agrk to, to, y),
        Operation::Sub => emit!(out, is_wide; srk/sgrk to, to, y),
        Operation::And => emit!(out, is_wide; nrk/ngrk to, to, y),
        Operation::Or => emit!(out, is_wide; ork/ogrk to, to, y),
        Operation::Xor => emit!(out, is_wide; xrk/xgrk to, to, y),
        _ => emit!(out, is_wide; msr/msgr to, y),
    }
}

pub fn by_memory(out: &mut Emitter, site: &Site) {
    use isa::{adb, aeb, ag, ay, ddb, deb, mdb, meeb, msg, msy, ng, ny, og, oy, sdb, seb, sg, sy, xg, xy};
    const ROWS: [[Instruction; 2]; 10] =
        [[ay, ag], [sy, sg], [ny, ng], [oy, og], [xy, xg], [msy, msg], [aeb, adb], [seb, sdb], [meeb, mdb], [deb, ddb]];
    let row = &ROWS[field::BYMEMORY::operation(site.aux) as usize][usize::from(is_wide(site))];
    access(out, row, site.regs[0], site.address(out, 1));
}

pub fn swapped(out: &mut Emitter, site: &Site) {
    let is_load = out.f[site.value].op == op::LOADswapped;
    let (rows, reg) =
        if is_load { ([isa::lrv, isa::lrvg], site.regs[0]) } else { ([isa::strv, isa::strvg], site.regs[3]) };
    access(out, &rows[usize::from(is_wide(site))], reg, site.address(out, 0));
}

pub fn store_number(out: &mut Emitter, site: &Site) {
    let (size, number) = (field::STOREi::size(site.aux), site.immediate(out.f, 2).unwrap_or(0));
    let [offset, _, base] = parts(out, site.address(out, 0), |offset| isa::D2_4.holds(offset));
    match size {
        1 => emit!(out; mvi offset, base, number & 0xff),
        2 => emit!(out; mvhhi offset, base, number),
        _ => emit!(out, size == 8; mvhi/mvghi offset, base, number),
    }
}

pub fn step(out: &mut Emitter, site: &Site) {
    let [offset, _, base] = parts(out, site.address(out, 0), |offset| fits(offset, 20));
    emit!(out, is_wide(site); asi/agsi offset, base, site.immediate(out.f, 2).unwrap_or(0));
}

fn is_wide(site: &Site) -> bool {
    field::LOAD::size(site.aux) == 8
}

pub fn by_blocks(out: &mut Emitter, row: &Instruction, size: i64, to: Reg, from: Reg) {
    (0..size)
        .step_by(256)
        .for_each(|done| out.put(row, &[done, (size - done).min(256), to.0.into(), done, from.0.into()]));
}

pub fn compare(out: &mut Emitter, site @ &Site { aux, regs: [_, x, y, ..], .. }: &Site) {
    let is_wide = field::CMP::size(aux) == 8;
    match (site.immediate(out.f, 1), field::CMP::signed(aux) != 0) {
        (None, true) => emit!(out, is_wide; cr/cgr x, y),
        (None, false) => emit!(out, is_wide; clr/clgr x, y),
        (Some(number), true) if fits(number, 16) => emit!(out, is_wide; chi/cghi x, number),
        (Some(number), true) => emit!(out, is_wide; cfi/cgfi x, number),
        (Some(number), false) => emit!(out, is_wide; clfi/clgfi x, number),
    }
}

pub fn test_mask(out: &mut Emitter, &Site { aux: mask, regs: [_, x, ..], .. }: &Site) {
    let quarter = mask.trailing_zeros() / 16;
    out.put(
        &[isa::tmll, isa::tmlh, isa::tmhl, isa::tmhh][quarter as usize],
        &[x.0.into(), mask >> (16 * quarter) & 0xffff],
    );
}

/// The bytes of such a kind of branch are its outcomes, one more than the number of its row, and its operands.
pub fn compare_and_branch(out: &mut Emitter, site @ &Site { aux, regs: [_, x, y, ..], .. }: &Site) {
    let number = site.immediate(out.f, 1);
    let row = 4 * i64::from(number.is_some()) + 2 * field::CMPBRANCH::signed(aux) + field::CMPBRANCH::size(aux) / 8;
    let kind =
        [(field::CMPBRANCH::cc(aux) & !UNORDERED) as u8, row as u8 + 1, x.0, number.map_or(y.0, |number| number as u8)];
    encode::branch::<Z>(out, site.value, u32::from_le_bytes(kind));
}

pub fn jump_table(out: &mut Emitter, &Site { value, regs: [_, offset, ..], .. }: &Site) {
    let table = out.jump_table(value);
    Z::near_address(out, R1, table, 0);
    emit!(out; agf R1, 0, offset, R1; bcr 15, R1);
}

fn thread_pointer(out: &mut Emitter, to: Reg) {
    emit!(out; ear to, 0; sllg to, to, 32, 0; ear to, 1);
}

pub fn thread_local(out: &mut Emitter, site: &Site) {
    let to = site.regs[0];
    thread_pointer(out, to);
    relative(out, &isa::lgrl, R1, R_390_TLS_IEENT, site.symbol(out.f), 0);
    emit!(out; la to, 0, R1, to);
}

pub fn thread_local_by_call(out: &mut Emitter, site: &Site) {
    let symbol = site.symbol(out.f);
    emit!(out; bras R1, 12);
    encode::relocate(out, R_390_TLS_GD64, symbol, 0);
    out.code.bytes.extend([0; 8]);
    emit!(out; lg R2, 0, 0, R1);
    relative(out, &isa::larl, R12, R_390_GOTPCDBL, Destination::Runtime("_GLOBAL_OFFSET_TABLE_"), 0);
    // The linker may replace the call, after it has filled in the distance.
    let call = out.code.mark();
    relative(out, &isa::brasl, R14, R_390_PLT32DBL, Destination::Runtime("__tls_get_offset"), 0);
    out.code.references.push((call, R_390_TLS_GDCALL.0, symbol, 0));
    thread_pointer(out, R1);
    emit!(out; la R2, 0, R1, R2);
}
