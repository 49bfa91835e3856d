//! Arithmetic on `f128`, which the CPU does in pairs of registers, so that the compiler's runtime leaves it out.

use weir_ir::{Emitter, Op, Reg};

use super::{
    isa::{self, axbr, cgxbr, clgxbr, cxbr, cxgbr, cxlgbr, dxbr, ldxbr, lexbr, lxdbr, lxebr, mxbr, sxbr},
    table::{
        op,
        reg::{F0, F1, F2, R0},
    },
};
use crate::scalar::{
    Put, Site,
    instructions::{Instruction, emit},
    select::{GREATER, LESS, UNORDERED},
};

const ROUTINES: [(&str, Op, Instruction); 19] = [
    ("__addtf3", op::LONG, axbr),
    ("__subtf3", op::LONG, sxbr),
    ("__multf3", op::LONG, mxbr),
    ("__divtf3", op::LONG, dxbr),
    ("__extendsftf2", op::LONGoffloat, lxebr),
    ("__extenddftf2", op::LONGoffloat, lxdbr),
    ("__floatditf", op::LONGofword, cxgbr),
    ("__floatunditf", op::LONGofword, cxlgbr),
    ("__trunctfsf2", op::LONGtofloat, lexbr),
    ("__trunctfdf2", op::LONGtofloat, ldxbr),
    ("__fixtfdi", op::LONGtoword, cgxbr),
    ("__fixunstfdi", op::LONGtoword, clgxbr),
    ("__eqtf2", op::LONGorder, cxbr),
    ("__netf2", op::LONGorder, cxbr),
    ("__lttf2", op::LONGorder, cxbr),
    ("__letf2", op::LONGorder, cxbr),
    ("__gttf2", op::LONGorder, cxbr),
    ("__getf2", op::LONGorder, cxbr),
    ("__unordtf2", op::LONGorder, cxbr),
];

/// The number and the op of a routine.
pub fn find(name: &str) -> Option<(i64, Op)> {
    (0..).zip(&ROUTINES).find(|(_, routine)| routine.0 == name).map(|(number, routine)| (number, routine.1))
}

pub fn compute(out: &mut Emitter, &Site { aux, regs: [_, result, x, y, _], .. }: &Site) {
    load(out, &[(F0, x), (F1, y)]);
    apply(out, aux, F0, F1);
    store(out, result);
}

pub fn widen(out: &mut Emitter, &Site { aux, regs: [_, result, x, ..], .. }: &Site) {
    apply(out, aux, F0, x);
    store(out, result);
}

pub fn narrow(out: &mut Emitter, &Site { aux, regs: [to, x, ..], .. }: &Site) {
    load(out, &[(F0, x)]);
    apply(out, aux, to, F0);
}

pub fn compare(out: &mut Emitter, &Site { aux, regs: [to, x, y, ..], .. }: &Site) {
    let (positive, negative) = match ROUTINES[aux as usize].0 {
        "__unordtf2" => (UNORDERED, 0),
        "__gttf2" | "__getf2" => (GREATER, LESS | UNORDERED),
        _ => (GREATER | UNORDERED, LESS),
    };
    load(out, &[(F0, x), (F1, y)]);
    apply(out, aux, F0, F1);
    emit!(out; lghi to, 0; lghi R0, 1; locgr to, R0, positive; lghi R0, -1; locgr to, R0, negative);
}

fn apply(out: &mut Emitter, routine: i64, first: Reg, second: Reg) {
    out.put(&ROUTINES[routine as usize].2, &[first.0.into(), second.0.into()]);
}

fn load(out: &mut Emitter, pairs: &[(Reg, Reg)]) {
    pairs.iter().for_each(|&(pair, address)| emit!(out; ldy pair, 0, 0, address; ldy Reg(pair.0 + 2), 8, 0, address));
}

fn store(out: &mut Emitter, address: Reg) {
    emit!(out; stdy F0, 0, 0, address; stdy F2, 8, 0, address);
}
