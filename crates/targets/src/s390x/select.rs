//! Instruction selection: what the CPU has, and the helpers of its rules.

#![allow(clippy::wildcard_imports, reason = "the rules name what they like")]

use weir_ir::{op as generic, rewrite::Rewriter, *};

use super::{
    Z as Cpu, long,
    table::{Operation, field, op},
};
use crate::{
    lowering::*,
    scalar::{
        Access, Extent, Selection,
        rotations::{self, Rotation, as_rotation, composed},
        select::*,
    },
};

include!(concat!(env!("OUT_DIR"), "/s390x_rules.rs"));

impl Selection for Cpu {
    const RULES: [fn(&mut Rewriter, Value) -> bool; 2] = [select, combine];
    const MATH: &[&str] = &["floor", "ceil", "trunc", "round", "roundeven", "rint", "nearbyint", "fma"];
    const FENCING: Fencing = Fencing::Trailing;
    const FUSES_PRODUCTS: bool = true;

    fn supports(_: &Function, op: Op, ty: Type) -> bool {
        match op {
            generic::Ctz => false,
            generic::MulHi => ty == Type::I32,
            generic::MulHiU | generic::Rotl | generic::Clz | generic::AtomicCas => ty.bits() >= 32,
            generic::Bswap => ty.bits() >= 16,
            _ => true,
        }
    }

    fn routine(_: &Function, name: &str) -> Routine {
        match long::find(name) {
            Some(_) => Routine::Inline,
            None if name.contains("hf") => Routine::Missing,
            None => Routine::Usual,
        }
    }

    fn reaches(_: Access, offset: i64) -> bool {
        fits(offset, 20)
    }

    fn indexes(_: Access, offset: i64) -> Option<i64> {
        fits(offset, 20).then_some(0)
    }

    fn extent(f: &Function, value: Value) -> Extent {
        match f[value].op {
            op::ROTATE => rotations::extent(f[value].aux),
            op::ANDi => Extent::Zeros {
                bits: (32 - (field::ANDi::value(f[value].aux) as u32).leading_zeros()).into(),
                read: 32,
            },
            op::AND => Extent::Either,
            op::OR | op::XOR | op::SELECT => Extent::Both,
            op::SET => Extent::below(1),
            op::CLZ => Extent::below(7),
            _ => Extent::Unknown,
        }
    }

    fn cost(_: &Function, number: i64) -> u32 {
        if fits(number, 32) || number >> 32 == 0 || number as u32 == 0 { 1 } else { 2 }
    }
}

fn rotates(_: Rotation) -> bool {
    true
}

fn widened(cx: &mut Rewriter, extension: Op, value: Value) -> Value {
    extended(cx, extension, value, Type::I64)
}

/// Whether a sum has no better form than with `value` in a register.
fn is_plain(cx: &Rewriter, value: Value) -> bool {
    !matches!(cx.op(value), generic::Const | generic::Load)
}

fn folds(cx: &Rewriter, load: Value) -> bool {
    cx.can_fold(load) && cx.f[load].reference.symbol().is_none()
}

fn operation(cx: &Rewriter, value: Value) -> Operation {
    let ops = [
        generic::Add,
        generic::Sub,
        generic::And,
        generic::Or,
        generic::Xor,
        generic::Mul,
        op::FADD,
        op::FSUB,
        op::FMUL,
        op::FDIV,
    ];
    Operation::ALL[ops.iter().position(|&op| op == cx.op(value)).expect("the rule names these ops")]
}

fn long_routine(cx: &mut Rewriter, name: Ref) -> Option<Value> {
    let SymbolRef::Named(name) = &cx.f.symbols[name.symbol()?] else { return None };
    let ((number, op), args) = (long::find(name.as_ref())?, cx.f.args(cx.root()).to_vec());
    Some(remake(cx, op, number, &args))
}

fn is_testable(mask: u64) -> bool {
    mask != 0 && mask >> (mask.trailing_zeros() & !15) >> 16 == 0
}

fn condition(cx: &mut Rewriter, truth: Value) -> (i64, Value) {
    let test = test(cx, truth, is_testable);
    let flags = match test {
        Test::Mask(_, x, mask) => make(cx, op::TEST, Type::FLAGS, mask as i64, &[x]),
        Test::Floats(_, x, y) => make(cx, op::FCMP, Type::FLAGS, bytes(cx.ty(x)), &[x, y]),
        Test::Compare(cond, x, y) => {
            let (y, is_signed) = comparand(cx, cond, y, [32, 32]);
            make(cx, op::CMP, Type::FLAGS, field::CMP::pack(size(cx.ty(x)), is_signed.into()), &[x, y])
        }
    };
    (test.outcomes(), flags)
}

/// The fields and the operands of a `CMPBRANCH`. A large constant takes an instruction either way.
fn branching_comparison(cx: &mut Rewriter, truth: Value) -> Option<((i64, bool, i64), Value, Value)> {
    let test @ Test::Compare(cond, x, y) = test(cx, truth, is_testable) else { return None };
    let (y, is_signed) = comparand(cx, cond, y, [8, 8]);
    Some(((size(cx.ty(x)), is_signed, test.outcomes()), x, y))
}
