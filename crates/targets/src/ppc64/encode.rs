//! Machine code for the ops that are more than a list of instructions.

use object::elf::{
    R_PPC64_GOT_TLSGD16_HA, R_PPC64_GOT_TLSGD16_LO, R_PPC64_GOT_TPREL16_HA, R_PPC64_GOT_TPREL16_LO_DS, R_PPC64_REL24,
    R_PPC64_TLS, R_PPC64_TLSGD, R_PPC64_TPREL16_HA, R_PPC64_TPREL16_LO, RelocationType,
};
use weir_ir::{Destination, Emitter, Reg, TlsModel};

use super::{
    Power, isa,
    table::{
        field,
        reg::{F0, R0, R2, R3, R4, R6, R7, R8, R9, R12, R13},
    },
};
use crate::{
    lowering::run,
    scalar::{
        Cpu, Put, Site,
        encode::{ROUNDINGS, relocate},
        instructions::{Instruction, emit},
        rotations::{Rotation, rotation},
        select::{ANY_OUTCOME, EQUAL, GREATER, LESS, fits},
    },
};

pub fn constant(out: &mut impl Put, to: Reg, number: i64) {
    let zeros = i64::from(number.trailing_zeros());
    if fits(number, 16) {
        return emit!(out; li to, number);
    } else if fits(number, 32) {
        emit!(out; lis to, number >> 16);
    } else if let Some((low, width)) = run(number as u64) {
        return emit!(out; li to, -1; rldic to, to, low, 64 - low - width);
    } else if number >> 32 == 0 {
        constant(out, to, (number as i32).into());
        return emit!(out; rldicl to, to, 0, 32);
    } else if fits(number >> zeros, 32) {
        constant(out, to, number >> zeros);
        return emit!(out; rldicr to, to, zeros, 63 - zeros);
    } else {
        constant(out, to, number >> 32);
        emit!(out; rldicr to, to, 32, 31; oris to, to, number >> 16 & 0xffff);
    }
    if number & 0xffff != 0 {
        emit!(out; ori to, to, number & 0xffff);
    }
}

/// The instruction, and its operands after the registers.
pub fn rotation_form((amount, low, width): Rotation) -> Option<(&'static Instruction, [i64; 3])> {
    let (top, source) = (low + width, (low - amount) & 63);
    match () {
        _ if low == 0 => Some((&isa::rldicl, [amount, 64 - top, 0])),
        _ if top == 64 => Some((&isa::rldicr, [amount, 63 - low, 0])),
        _ if low == amount => Some((&isa::rldic, [amount, 64 - top, 0])),
        _ if top <= 32 && source + width <= 32 => Some((&isa::rlwinm, [amount & 31, 32 - top, 31 - low])),
        _ => None,
    }
}

pub fn rotate(out: &mut Emitter, &Site { aux, regs: [to, x, ..], .. }: &Site) {
    let (row, [amount, first, last]) = rotation_form(rotation(aux)).expect("selection has checked the rotation");
    out.put(row, &[to.0.into(), x.0.into(), amount, first, last][..row.fields.len()]);
}

pub fn test_mask(out: &mut Emitter, &Site { aux: mask, regs: [_, x, ..], .. }: &Site) {
    match run(mask as u64) {
        Some((low, width)) => emit!(out; rldicl_ R0, x, -low & 63, 64 - width),
        None => emit!(out; andi_ R0, x, mask),
    }
}

/// The bit of the condition register that decides `cc`, and whether it must be set.
pub fn flag(cc: i64) -> (i64, bool) {
    let is_set = cc.count_ones() == 1;
    let bit = match if is_set { cc } else { cc ^ ANY_OUTCOME } {
        LESS => 0,
        GREATER => 1,
        EQUAL => 2,
        _ => 3,
    };
    (bit, is_set)
}

pub fn branch_if(out: &mut impl Put, cc: i64, distance: i64) {
    let (bit, is_set) = flag(cc);
    emit!(out, is_set; bf/bt bit, distance);
}

pub fn set(out: &mut Emitter, &Site { aux, regs: [to, ..], .. }: &Site) {
    match flag(aux) {
        (bit, true) => emit!(out; mfocrf to; rlwinm to, to, bit + 1, 31, 31),
        (bit, false) => emit!(out; li to, 1; isel to, 0, to, bit),
    }
}

/// Register 0 reads as zero only in the first place.
pub fn select(out: &mut Emitter, &Site { aux, regs: [to, no, yes, ..], .. }: &Site) {
    let (bit, is_set) = flag(aux);
    let (first, second) = if is_set { (yes, no) } else { (no, yes) };
    if second == R0 {
        emit!(out; li R0, 0);
    }
    emit!(out; isel to, first, second, bit);
}

pub fn select_float(out: &mut Emitter, &Site { aux, regs: [to, _, yes, ..], .. }: &Site) {
    branch_if(out, aux ^ ANY_OUTCOME, 8);
    emit!(out; fmr to, yes);
}

pub fn jump_table(out: &mut Emitter, &Site { value, regs: [_, offset, ..], .. }: &Site) {
    let table = out.jump_table(value);
    Power::near_address(out, R12, table, 0);
    emit!(out; lwax R0, R12, offset; add R0, R0, R12; mtctr R0; bctr);
}

pub fn compare_and_swap(out: &mut Emitter, &Site { aux, regs: [to, address, old, new, _], .. }: &Site) {
    let size = field::CAS::size(aux);
    let rows =
        [[isa::lbarx, isa::stbcx_], [isa::lharx, isa::sthcx_], [isa::lwarx, isa::stwcx_], [isa::ldarx, isa::stdcx_]];
    let [load, store] = &rows[size.ilog2() as usize];
    out.put(load, &[to.0.into(), 0, address.0.into()]);
    emit!(out, size == 8; cmpw/cmpd to, old; bf 2, 12);
    out.put(store, &[new.0.into(), 0, address.0.into()]);
    emit!(out; bf 2, -16);
}

/// The even register of a pair has the upper half.
pub fn compare_and_swap_wide(out: &mut Emitter, _: &Site) {
    emit!(out; ld R9, 16, R4; ld R8, 24, R4; sync);
    emit!(out; lqarx R6, 0, R3; ld R0, 0, R4; ld R12, 8, R4; xor R0, R0, R7; xor R12, R12, R6; or_ R0, R0, R12);
    emit!(out; bf 2, 12; stqcx_ R8, 0, R3; bf 2, -32; lwsync; std R7, 0, R4; std R6, 8, R4);
}

pub fn rounding_mode(out: &mut Emitter, &Site { regs: [to, ..], .. }: &Site) {
    emit!(out; mffs F0; mfvsrd to, 0; rlwinm to, to, 1, 29, 30; li R0, ROUNDINGS; srw to, R0, to; rldicl to, to, 0, 62);
}

/// Adds the upper half of an offset to `base`, and leaves the lower half for the next instruction to name.
pub fn high_part(
    out: &mut Emitter,
    [to, base]: [Reg; 2],
    [high, low]: [RelocationType; 2],
    of: Destination,
    offset: i64,
) {
    relocate(out, high, of, offset);
    emit!(out; addis to, base, 0);
    relocate(out, low, of, offset);
}

pub fn thread_local(out: &mut Emitter, site: &Site) {
    let (to, symbol) = (site.regs[0], site.symbol(out.f));
    if site.tls_model(out) == Some(TlsModel::LocalExec) {
        high_part(out, [to, R13], [R_PPC64_TPREL16_HA, R_PPC64_TPREL16_LO], symbol, 0);
        emit!(out; addi to, to, 0);
    } else {
        high_part(out, [to, R2], [R_PPC64_GOT_TPREL16_HA, R_PPC64_GOT_TPREL16_LO_DS], symbol, 0);
        emit!(out; ld to, 0, to);
        relocate(out, R_PPC64_TLS, symbol, 0);
        emit!(out; add to, to, R13);
    }
}

pub fn thread_local_by_call(out: &mut Emitter, site: &Site) {
    let symbol = site.symbol(out.f);
    high_part(out, [R3, R2], [R_PPC64_GOT_TLSGD16_HA, R_PPC64_GOT_TLSGD16_LO], symbol, 0);
    emit!(out; addi R3, R3, 0);
    relocate(out, R_PPC64_TLSGD, symbol, 0);
    relocate(out, R_PPC64_REL24, Destination::Runtime("__tls_get_addr"), 0);
    emit!(out; bl 0; nop);
}

/// An access and a step of its base, as an access that updates the base.
pub fn merge(first: u32, second: u32) -> Option<u32> {
    let (step, access) = if isa::addi.matches(first.into()) { (first, second) } else { (second, first) };
    let [to, base, amount] = isa::addi.operands(step).filter(|&[to, base, _]| to == base && base > 2)?;
    let (updating, offset) = match (access >> 26, access & 3) {
        (32 | 34 | 36 | 38 | 40 | 42 | 44 | 48 | 50 | 52 | 54, _) => (access & !0xffff | 1 << 26, isa::SI),
        (58 | 62, 0) => (access & !0xffff | 1, isa::DS),
        _ => return None,
    };
    let [reg, accessed, distance] = [isa::RT, isa::RA, offset].map(|field| field.of(access.into()));
    let is_at_new_base = distance == if step == first { 0 } else { amount };
    (accessed == base && reg != to && is_at_new_base && offset.holds(amount))
        .then_some(updating | u32::from(amount as u16))
}
