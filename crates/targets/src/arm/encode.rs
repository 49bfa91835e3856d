//! Machine code for the ops that are more than a list of instructions.

use object::elf::{R_ARM_TLS_GD32, R_ARM_TLS_IE32, R_ARM_TLS_LE32};
use weir_ir::{Destination, Emitter, Reg, TlsModel};

use super::{
    Arm, is_v7, isa, literals,
    table::{
        Cc, Operation, field,
        reg::{PC, R0, R1, R2, R3, R4, R5, R12},
    },
};
use crate::scalar::{
    Access, Cpu, Goal, Put, Site,
    instructions::{Instruction, emit},
};

/// Appends instructions with a condition.
pub struct When<'a, P>(pub &'a mut P, pub Cc);

impl<P: Put> Put for When<'_, P> {
    fn put(&mut self, instruction: &Instruction, operands: &[i64]) {
        self.0.put(&instruction.with((Cc::Al as i64 ^ self.1 as i64) << 28), operands);
    }
}

/// The bit that has an instruction set the flags.
pub const SETS_FLAGS: i64 = 1 << 20;

pub fn is_immediate(number: i64) -> bool {
    isa::IMMEDIATE.holds(number)
}

/// The lowest bits of `number` that an instruction holds.
pub fn low_part(number: i64) -> i64 {
    number & 0xff << (number.trailing_zeros().min(31) & !1) & 0xffff_ffff
}

/// Two immediates that make up a number that is none.
pub fn two_parts(number: i64) -> Option<(i64, i64)> {
    let (low, rest) = (low_part(number), number - low_part(number));
    (!is_immediate(number) && is_immediate(rest)).then_some((low, rest))
}

/// The operands of `ALU` are those of `site` from its register `first` on.
pub fn compute(out: &mut Emitter, site: &Site, first: usize, cc: Cc) {
    let (operation, shift) = (field::ALU::operation(site.aux) as i64, field::ALU::shift(site.aux) as i64);
    let bits = operation << 21
        | if (Operation::Tst as i64..=Operation::Cmn as i64).contains(&operation) { SETS_FLAGS } else { 0 };
    let [to, x, y, count] = [0, first, first + 1, first + 2].map(|index| i64::from(site.regs[index].0));
    let (number, has_count) =
        (site.immediate(out.f, first), out.f.locations.arg(site.value, first + 1).reg().is_some());
    let out = &mut When(out, cc);
    match number {
        Some(number) => out.put(&isa::and__i.with(bits), &[to, x, number]),
        None if has_count => out.put(&isa::and__r.with(bits), &[to, x, y, shift, count]),
        None => out.put(&isa::and.with(bits), &[to, x, y, 4 * field::ALU::amount(site.aux) + shift]),
    }
}

pub fn compare_wide(
    out: &mut Emitter,
    site @ &Site { regs: [_, x_low, x_high, y_low, y_high], .. }: &Site,
    is_equality: bool,
) {
    match site.immediate(out.f, 2) {
        Some(number) => emit!(out; cmp__i x_low, number),
        None => emit!(out; cmp x_low, y_low, 0),
    }
    match (site.immediate(out.f, 3), is_equality) {
        (Some(number), true) => emit!(&mut When(out, Cc::Eq); cmp__i x_high, number),
        (None, true) => emit!(&mut When(out, Cc::Eq); cmp x_high, y_high, 0),
        (Some(number), false) => emit!(out; sbcs__i R12, x_high, number),
        (None, false) => emit!(out; sbcs R12, x_high, y_high, 0),
    }
}

/// Before version 6, the result must not be in the register of the first factor.
pub fn multiply(out: &mut Emitter, row: &Instruction, &Site { regs: [to, mut x, mut y, addend, _], .. }: &Site) {
    if x == to {
        (x, y) = (y, x);
    }
    if x == to && !is_v7(out.f) {
        emit!(out; mov R12, x, 0);
        x = R12;
    }
    out.put(row, &[to, x, y, addend].map(|reg| i64::from(reg.0))[..row.fields.len()]);
}

pub fn compare_floats(out: &mut Emitter, &Site { aux, regs: [_, x, y, ..], .. }: &Site) {
    emit!(out, field::FCMP::size(aux) == 8; vcmp_f32/vcmp_f64 x, y; vmrs__flags);
    if field::FCMP::either(aux) != 0 {
        emit!(&mut When(out, Cc::Vs); cmp R0, R0, 0);
    }
}

pub fn set(out: &mut Emitter, &Site { aux, regs: [to, ..], .. }: &Site) {
    emit!(out; mov__i to, 0);
    emit!(&mut When(out, Cc::from_aux(aux)); mov__i to, 1);
}

/// The program counter reads as the address of the first branch.
pub fn jump_table(out: &mut Emitter, &Site { value, regs: [_, index, ..], .. }: &Site) {
    emit!(out; add PC, PC, index, 4 * 2; udf);
    for edge in 0..out.f.succs(out.f[value].block()).len() {
        out.code.branch(Arm::ALWAYS, out.successor(value, edge));
    }
    Arm::place_literals(out, Some(0), false);
}

pub fn compare_and_swap(out: &mut Emitter, &Site { aux, regs: [to, address, old, new, _], .. }: &Site) {
    let rows = [[isa::ldrexb, isa::strexb], [isa::ldrexh, isa::strexh], [isa::ldrex, isa::strex]];
    let [load, store] = &rows[field::CAS::size(aux).ilog2() as usize];
    out.put(load, &[to.0.into(), address.0.into()]);
    emit!(out; cmp to, old, 0);
    emit!(&mut When(out, Cc::Ne); b 16);
    out.put(store, &[R12.0.into(), new.0.into(), address.0.into()]);
    emit!(out; cmp__i R12, 0);
    emit!(&mut When(out, Cc::Ne); b -20);
}

/// The load of two words is one access only if a store succeeds, so a failure stores what it has found.
pub fn compare_and_swap_wide(out: &mut Emitter, _: &Site) {
    emit!(out; dmb; ldr R4, R1, 0; ldr R5, R1, 4; ldrexd R2, R0; cmp R2, R4, 0);
    emit!(&mut When(out, Cc::Eq); cmp R3, R5, 0; ldr R4, R1, 8; ldr R5, R1, 12);
    emit!(&mut When(out, Cc::Ne); mov R4, R2, 0; mov R5, R3, 0);
    emit!(out; strexd R12, R4, R0; cmp__i R12, 0);
    emit!(&mut When(out, Cc::Ne); b -44);
    emit!(out; dmb; str R2, R1, 0; str R3, R1, 4);
}

pub fn rounding_mode(out: &mut Emitter, &Site { regs: [to, ..], .. }: &Site) {
    if is_v7(out.f) {
        emit!(out; vmrs to; add__i to, to, 1 << 22; ubfx to, to, 22, 2)
    } else {
        emit!(out; mov__i to, 1)
    }
}

pub fn thread_local(out: &mut Emitter, site: &Site) {
    let (to, symbol) = (site.regs[0], site.symbol(out.f));
    if is_v7(out.f) {
        emit!(out; mrc to);
    } else {
        Arm::call(out, Goal::Symbol { to: Destination::Runtime("__aeabi_read_tp"), is_local: false });
    }
    if site.tls_model(out) == Some(TlsModel::LocalExec) {
        literals::load(out, R12, 0, Some((R_ARM_TLS_LE32, symbol, false)));
    } else {
        literals::load(out, R12, 0, Some((R_ARM_TLS_IE32, symbol, true)));
        emit!(out; ldr__x R12, PC, R12, 0);
    }
    emit!(out; add to, to, R12, 0);
}

pub fn thread_local_by_call(out: &mut Emitter, site: &Site) {
    literals::load(out, R0, 0, Some((R_ARM_TLS_GD32, site.symbol(out.f), true)));
    emit!(out; add R0, PC, R0, 0);
    Arm::call(out, Goal::Symbol { to: Destination::Runtime("__tls_get_addr"), is_local: false });
}

/// The instructions with an offset and with an index. Floats have only the first.
pub fn rows(Access { size, is_store, is_float, is_signed }: Access) -> [&'static Instruction; 2] {
    use isa::{
        ldr, ldr__x, ldrb, ldrb__x, ldrh, ldrh__x, ldrsb, ldrsb__x, ldrsh, ldrsh__x, str, str__x, strb, strb__x, strh,
        strh__x, vldr, vldr__s, vstr, vstr__s,
    };
    match (is_store, size, is_signed) {
        _ if is_float => [[[&vldr__s, &vldr], [&vstr__s, &vstr]][usize::from(is_store)][size as usize / 8]; 2],
        (false, 1, false) => [&ldrb, &ldrb__x],
        (false, 1, true) => [&ldrsb, &ldrsb__x],
        (false, 2, false) => [&ldrh, &ldrh__x],
        (false, 2, true) => [&ldrsh, &ldrsh__x],
        (false, ..) => [&ldr, &ldr__x],
        (true, 1, _) => [&strb, &strb__x],
        (true, 2, _) => [&strh, &strh__x],
        (true, ..) => [&str, &str__x],
    }
}

pub fn access(out: &mut Emitter, row: &Instruction, [reg, base]: [Reg; 2], last: &[i64]) {
    let operands: smallvec::SmallVec<[i64; 4]> = [reg.0.into(), base.0.into()].iter().chain(last).copied().collect();
    out.put(row, &operands[..row.fields.len()]);
}
