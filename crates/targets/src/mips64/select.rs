//! Instruction selection: what the CPU has, and the helpers of its rules.

#![allow(clippy::wildcard_imports, reason = "the rules name what they like")]

use weir_ir::{op as generic, rewrite::Rewriter, *};

use super::{
    Mips as Cpu, encode,
    table::{field, op},
};
use crate::{
    lowering::*,
    scalar::{Access, Extent, Selection, select::*},
};

include!(concat!(env!("OUT_DIR"), "/mips64_rules.rs"));

impl Selection for Cpu {
    const RULES: [fn(&mut Rewriter, Value) -> bool; 2] = [select, combine];
    const FENCING: Fencing = Fencing::Trailing;
    const LEAST_ALIGNMENT: Option<fn(&Function, Type) -> u32> =
        Some(|_, ty| if ty.is_word() && ty.bits() >= 32 { 1 } else { ty.bytes() });
    const MARKS_SIGNALLING_NANS: bool = true;
    const SIGNS_WORDS: bool = true;

    fn supports(_: &Function, op: Op, ty: Type) -> bool {
        match op {
            generic::Ctz | generic::Popcount | generic::FToIntU | generic::IntToFU => false,
            generic::AtomicCasWide | generic::AtomicLoadWide => false,
            generic::MulHi | generic::MulHiU | generic::Rotl | generic::Clz | generic::AtomicCas => ty.bits() >= 32,
            generic::Bswap => ty.bits() >= 16,
            _ => true,
        }
    }

    fn reaches(_: Access, offset: i64) -> bool {
        fits(offset, 16)
    }

    fn indexes(_: Access, _: i64) -> Option<i64> {
        None
    }

    fn extent(f: &Function, value: Value) -> Extent {
        let ValueData { op, aux, .. } = f[value];
        let (bits, count) = (8 * field::SHRi::size(aux), field::SHRi::count(aux));
        match op {
            op::ANDi => Extent::masked(aux as u64),
            op::AND => Extent::Either,
            op::OR | op::XOR | op::MOVZ | op::MOVN => Extent::Both,
            op::SLT | op::FSET => Extent::below(1),
            op::XORi if aux == 1 && f[f.arg(value, 0)].op == op::SLT => Extent::below(1),
            op::CLZ => Extent::below(7),
            op::EXTRACT => Extent::below(field::EXTRACT::width(aux)),
            op::SHRi if count > 0 => Extent::below(bits - count),
            op::SARi => Extent::Signs { bits: bits - count, read: 64 },
            _ => Extent::Unknown,
        }
    }

    fn cost(_: &Function, number: i64) -> u32 {
        let mut count = 0;
        encode::constant(&mut count, Reg(0), number);
        count
    }
}

fn is_misaligned(cx: &Rewriter, ty: Type) -> bool {
    ty.is_word() && ty.bits() >= 32 && cx.f[cx.root()].align.bytes() < ty.bytes().into()
}

/// The forms that a test takes in registers.
enum Form {
    Equal(Value, Value),
    /// With the fields of `SLT`.
    Less(i64, Value, Value),
    /// With those of `FSET`.
    Floats(i64, Value, Value),
}

/// The form of `truth`, and whether that is negated.
fn form(cx: &mut Rewriter, truth: Value) -> (Form, bool) {
    let test = test(cx, truth, |mask| mask == 1);
    match test {
        Test::Floats(_, x, y) => (Form::Floats(field::FSET::pack(bytes(cx.ty(x)), test.outcomes()), x, y), false),
        Test::Mask(cond, x, _) => {
            let bit = make(cx, op::EXTEND, Type::I32, field::EXTEND::pack(1, 0, 64), &[x]);
            (Form::Equal(bit, cx.f.make_const(Type::I32, 0)), cond == Cond::Ne)
        }
        Test::Compare(cond, x, y) if cond.is_equality() => (Form::Equal(x, y), cond == Cond::Ne),
        Test::Compare(cond, x, y) => {
            let (is_reversed, is_strict) = (
                cond.accepts(std::cmp::Ordering::Greater) != cond.accepts(std::cmp::Ordering::Equal),
                !cond.accepts(std::cmp::Ordering::Equal),
            );
            let limit = cx.f.constant(y).and_then(|number| number.checked_add(is_reversed.into()));
            let signed = cond.is_signed().into();
            match limit.filter(|&limit| fits(limit, 16) && (limit != 0 || cond.is_signed() || !is_reversed)) {
                Some(limit) => (Form::Less(signed, x, make_imm(cx, limit)), is_reversed == is_strict),
                None if is_reversed => (Form::Less(signed, y, x), !is_strict),
                None => (Form::Less(signed, x, y), !is_strict),
            }
        }
    }
}

/// A value that is not zero exactly if `form` holds, unless it says that it is zero then.
fn measure(cx: &mut Rewriter, form: Form) -> (Value, bool) {
    match form {
        Form::Less(aux, x, y) => (make(cx, op::SLT, Type::I32, aux, &[x, y]), false),
        Form::Floats(aux, x, y) => (make(cx, op::FSET, Type::I32, aux, &[x, y]), false),
        Form::Equal(x, y) => {
            let ty = Type::int(cx.ty(x).bits());
            let difference = match cx.f.constant(y) {
                Some(0) => x,
                Some(number @ -0x7fff..0) => make(cx, op::ADDi, ty, field::ADDi::pack(size(ty), -number), &[x]),
                Some(number @ 1..=0xffff) => make(cx, op::XORi, ty, number, &[x]),
                _ => make(cx, op::XOR, ty, 0, &[x, y]),
            };
            (difference, true)
        }
    }
}

/// A value that is zero exactly if `truth` holds, or exactly if it does not, and which of those.
fn decider(cx: &mut Rewriter, truth: Value) -> (Value, bool) {
    let (form, is_negated) = form(cx, truth);
    let (value, is_zero) = measure(cx, form);
    (value, is_zero != is_negated)
}

fn truth(cx: &mut Rewriter, truth: Value) -> Value {
    let (form, is_negated) = form(cx, truth);
    let (op, aux, args) = match (form, is_negated) {
        (Form::Less(aux, x, y), false) => (op::SLT, aux, vec![x, y]),
        (Form::Floats(aux, x, y), _) => (op::FSET, aux, vec![x, y]),
        (form, _) => match (measure(cx, form), is_negated) {
            ((less, false), _) => (op::XORi, 1, vec![less]),
            ((difference, true), false) => (op::SLT, 0, vec![difference, make_imm(cx, 1)]),
            ((difference, true), true) => (op::SLT, 0, vec![nothing(cx), difference]),
        },
    };
    remake(cx, op, aux, &args)
}

fn choose(cx: &mut Rewriter, decider: Value, mut is_zero: bool, [mut no, mut yes]: [Value; 2]) -> Value {
    if cx.f.constant(no) == Some(0) {
        (no, yes, is_zero) = (yes, no, !is_zero);
    }
    let yes = or_zero(cx, yes);
    remake(cx, if is_zero { op::MOVZ } else { op::MOVN }, 0, &[no, yes, decider])
}

fn choose_float(cx: &mut Rewriter, decider: Value, is_zero: bool, [no, yes]: [Value; 2]) -> Value {
    remake(cx, if is_zero { op::FMOVZ } else { op::FMOVN }, 0, &[no, yes, decider])
}

fn branch(cx: &mut Rewriter, truth: Value) -> Value {
    let (form, is_negated) = form(cx, truth);
    let (op, aux, args) = match form {
        Form::Floats(aux, x, y) => (op::FBRANCH, aux, vec![x, y]),
        Form::Equal(x, y) => (op::BEQ, is_negated.into(), vec![x, or_zero(cx, y)]),
        Form::Less(1, x, y) if is_imm(cx, y) && matches!(cx.f[y].aux, 0 | 1) => {
            (op::BZERO, (LESS | (EQUAL * cx.f[y].aux)) ^ (ANY_OUTCOME * i64::from(is_negated)), vec![x])
        }
        Form::Less(signed, x, y) => (op::BLT, field::BLT::pack(signed, is_negated.into()), vec![x, y]),
    };
    remake(cx, op, aux, &args)
}
