//! Instruction selection: what the CPU has, and the helpers of its rules.

#![allow(clippy::wildcard_imports, reason = "the rules name what they like")]

use weir_ir::{op as generic, rewrite::Rewriter, *};

use super::{
    Arm as Cpu,
    conditions::{condition, conditional, wide_order, with_borrow, with_carry},
    encode::{is_immediate, rows, two_parts},
    is_v7,
    table::{Cc, Operation, Shift, field, op},
};
use crate::{
    lowering::*,
    scalar::{Access, Extent, Selection, select::*},
};

include!(concat!(env!("OUT_DIR"), "/arm_rules.rs"));

/// A second operand: how it is shifted, by how much, the value or its `Imm`, and a count or `Nothing`.
pub type Shifted = (Shift, i64, Value, Value);

impl Selection for Cpu {
    const RULES: [fn(&mut Rewriter, Value) -> bool; 2] = [select, combine];
    const FENCING: Fencing = Fencing::Trailing;
    const LEAST_ALIGNMENT: Option<fn(&Function, Type) -> u32> =
        Some(
            |f, ty| {
                if ty.is_word() && is_v7(f) && !f.attributes.has_feature("strict-align") {
                    1
                } else {
                    ty.bytes().min(4)
                }
            },
        );

    fn supports(f: &Function, op: Op, ty: Type) -> bool {
        match op {
            generic::Div | generic::DivU | generic::Rem | generic::RemU | generic::Popcount => false,
            generic::MulHi | generic::MulHiU | generic::Rotl | generic::Clz => ty == Type::I32,
            generic::Ctz => ty == Type::I32 && is_v7(f),
            generic::Bswap => ty.bits() >= 16 && is_v7(f),
            generic::AtomicCas | generic::AtomicCasWide | generic::AtomicLoadWide | generic::Fence | generic::FSqrt => {
                is_v7(f)
            }
            _ => true,
        }
    }

    fn routine(_: &Function, name: &str) -> Routine {
        match name {
            "__extendhfsf2" => Routine::OnIntegers(Some("__gnu_h2f_ieee")),
            "__truncsfhf2" => Routine::OnIntegers(Some("__gnu_f2h_ieee")),
            "__truncdfhf2" => Routine::OnIntegers(Some("__gnu_d2h_ieee")),
            _ if ["hf", "tf", "ti"].iter().any(|mode| name.contains(mode)) && !name.starts_with("__floatun") => {
                Routine::Missing
            }
            _ => Routine::OnIntegers(None),
        }
    }

    fn reaches(access: Access, offset: i64) -> bool {
        rows(access)[0].fields[2].holds(offset)
    }

    /// A load may come to extend its sign, which takes no shift.
    fn indexes(access: Access, offset: i64) -> Option<i64> {
        (offset == 0 && !access.is_float).then_some(if access.size == 4 { 31 } else { 0 })
    }

    fn extent(f: &Function, value: Value) -> Extent {
        let ValueData { op, aux, .. } = f[value];
        let (amount, is_plain) = (field::ALU::amount(aux), || f[f.arg(value, 2)].op == generic::Nothing);
        match op {
            op::ALU => match (field::ALU::operation(aux), field::ALU::shift(aux)) {
                (Operation::Mov, Shift::Lsr) if is_plain() => Extent::below(32 - amount),
                (Operation::Mov, Shift::Asr) if is_plain() => Extent::Signs { bits: 32 - amount, read: 32 },
                (Operation::And, _) if amount == 0 && is_plain() => Extent::Either,
                (Operation::Orr | Operation::Eor, _) if amount == 0 && is_plain() => Extent::Both,
                _ => Extent::Unknown,
            },
            op::UBFX => Extent::below(field::UBFX::width(aux)),
            op::SBFX => Extent::Signs { bits: field::SBFX::width(aux), read: 32 },
            op::SELECT => Extent::Both,
            op::SET => Extent::below(1),
            op::CLZ => Extent::below(6),
            _ => Extent::Unknown,
        }
    }

    fn cost(f: &Function, number: i64) -> u32 {
        if is_immediate(number) || is_immediate(!number) || is_v7(f) && number >> 16 == 0 { 1 } else { 2 }
    }
}

fn is_product(cx: &Rewriter, product: Value) -> bool {
    let is_by_shifts = |factor: i64| [factor, factor - 1, factor + 1].into_iter().any(|near| exponent(near).is_some());
    cx.uses(product) == 1 && !cx.f.constant(cx.f.arg(product, 1)).is_some_and(is_by_shifts)
}

/// What the shift or rotation `value` is as a second operand.
fn shift_of(cx: &mut Rewriter, value: Value) -> Shifted {
    let ([x, count], ty) = (cx.operands(value), cx.ty(value));
    let (shift, x) = match cx.op(value) {
        generic::Shl => (Shift::Lsl, x),
        generic::Shr => (Shift::Lsr, zext(cx, x)),
        generic::Sar => (Shift::Asr, sext(cx, x)),
        _ => (Shift::Ror, x),
    };
    match cx.f.constant(count).map(|count| within(ty, if shift == Shift::Ror { count.wrapping_neg() } else { count })) {
        Some(0) => (Shift::Lsl, 0, x, nothing(cx)),
        Some(amount) => (shift, amount, x, nothing(cx)),
        None if shift != Shift::Ror => (shift, 0, x, count),
        None => {
            (shift, 0, x, negated_count(cx, count, 4).unwrap_or_else(|| cx.builder().op(generic::Neg, ty, &[count])))
        }
    }
}

fn is_shift(cx: &Rewriter, value: Value) -> bool {
    let is_whole = cx.op(value) == generic::Shl
        || matches!(cx.op(value), generic::Shr | generic::Sar | generic::Rotl) && cx.ty(value) == Type::I32;
    is_whole && absorbs(cx, value) && (cx.uses(value) == 1 || cx.op(cx.f.arg(value, 1)) == generic::Const)
}

pub fn shifted(cx: &mut Rewriter, value: Value) -> Shifted {
    let number =
        cx.f.constant(value)
            .and_then(|number| [number, cx.ty(value).zext(number) as i64].into_iter().find(|&it| is_immediate(it)));
    match number {
        Some(number) => (Shift::Lsl, 0, make_imm(cx, number), nothing(cx)),
        None if is_shift(cx, value) => shift_of(cx, value),
        None => (Shift::Lsl, 0, value, nothing(cx)),
    }
}

/// The fields and the operands of an op that takes `x` and `y` in this order or, with the second operation, swapped.
pub fn operands(cx: &mut Rewriter, operations: [Operation; 2], x: Value, y: Value) -> (i64, [Value; 3]) {
    let is_second = |value| cx.op(value) == generic::Const || is_shift(cx, value);
    let (operation, x, y) = if is_second(x) && !is_second(y) { (operations[1], y, x) } else { (operations[0], x, y) };
    let (shift, amount, y, count) = shifted(cx, y);
    (field::ALU::pack(operation, shift, amount), [x, y, count])
}

fn binary(cx: &mut Rewriter, operations: [Operation; 2], x: Value, y: Value) -> Value {
    let (aux, args) = operands(cx, operations, x, y);
    remake(cx, op::ALU, aux, &args)
}
