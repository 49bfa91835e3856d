//! Instruction selection: what the CPU has, and the helpers of its rules.

#![allow(clippy::wildcard_imports, reason = "the rules name what they like")]

use weir_ir::{op as generic, rewrite::Rewriter, *};

use super::{
    Power as Cpu, encode,
    table::{field, op},
};
use crate::{
    lowering::*,
    scalar::{
        Access, Extent, Selection,
        rotations::{self, Rotation, as_rotation, composed},
        select::*,
    },
};

include!(concat!(env!("OUT_DIR"), "/ppc64_rules.rs"));

impl Selection for Cpu {
    const RULES: [fn(&mut Rewriter, Value) -> bool; 2] = [select, combine];
    const MATH: &[&str] = &["floor", "ceil", "trunc", "round", "fma"];
    const FENCING: Fencing = Fencing::Leading;
    const FUSES_PRODUCTS: bool = true;
    /// The caller's table pointer is restored only after a call.
    const JUMPS_ANYWHERE: bool = false;

    fn supports(_: &Function, op: Op, ty: Type) -> bool {
        match op {
            generic::Rem | generic::RemU => false,
            generic::MulHi | generic::MulHiU | generic::Rotl | generic::Clz | generic::Ctz | generic::Popcount => {
                ty.bits() >= 32
            }
            generic::Bswap => ty.bits() >= 16,
            _ => true,
        }
    }

    fn reaches(access: Access, offset: i64) -> bool {
        fits(offset, 16) && (offset % 4 == 0 || access.size < 8 || access.is_float)
    }

    fn indexes(_: Access, offset: i64) -> Option<i64> {
        (offset == 0).then_some(0)
    }

    fn loads_signed(size: i64) -> bool {
        size > 1
    }

    fn extent(f: &Function, value: Value) -> Extent {
        let ValueData { op, aux, .. } = f[value];
        let is_word = field::SHL::size(aux) == 4;
        match op {
            op::ROTATE => rotations::extent(aux),
            op::ROTATEw if field::ROTATEw::first(aux) <= field::ROTATEw::last(aux) => Extent::below(32),
            op::ANDi => Extent::masked(aux as u64),
            op::AND => Extent::Either,
            op::OR | op::XOR | op::SELECT => Extent::Both,
            op::SET => Extent::below(1),
            op::CLZ => Extent::below(7),
            op::ANDis | op::BSWAP => Extent::below(32),
            op::SHL | op::SHR | op::ROTL | op::LOADswapped if is_word => Extent::below(32),
            op::SAR | op::SARi if is_word => Extent::Signs { bits: 32, read: 64 },
            _ => Extent::Unknown,
        }
    }

    fn cost(_: &Function, number: i64) -> u32 {
        let mut count = 0;
        encode::constant(&mut count, Reg(0), number);
        count
    }
}

fn rotates(rotation: Rotation) -> bool {
    encode::rotation_form(rotation).is_some()
}

/// For the `Or` of `x` and `y`: the run that `y` fills, the value whose other bits stay, and the one to insert.
fn insertion(cx: &Rewriter, x: Value, y: Value) -> Option<(i64, i64, Value, Value)> {
    let inserted @ (amount, low, width) = as_rotation(cx, y, op::ROTATE).filter(|_| cx.uses(y) == 1)?;
    let kept = match cx.op(x) {
        op::LOAD if field::LOAD::signed(cx.f[x].aux) == 0 => {
            rotations::mask((0, 0, 8 * field::LOAD::size(cx.f[x].aux)))
        }
        _ => rotations::mask(as_rotation(cx, x, op::ROTATE)?),
    };
    (amount == low && cx.uses(x) == 1 && kept & rotations::mask(inserted) == 0).then(|| (low, width, x, cx.f.arg(y, 0)))
}

fn displace(cx: &mut Rewriter, pointer: Value, offset: i64) -> Value {
    cx.builder().offset(pointer, offset)
}

fn condition(cx: &mut Rewriter, truth: Value) -> (i64, Value) {
    let test = test(cx, truth, |mask| mask >> 16 == 0 || run(mask).is_some());
    let (outcomes, mut cc) = (test.outcomes(), test.outcomes());
    let flags = match test {
        Test::Mask(_, x, mask) => make(cx, op::TEST, Type::FLAGS, mask as i64, &[x]),
        Test::Compare(cond, x, y) => {
            let (size, (y, is_signed)) = (size(cx.ty(x)), comparand(cx, cond, y, [16, 16]));
            let [by_register, by_number] = if is_signed { [op::CMP, op::CMPi] } else { [op::CMPU, op::CMPUi] };
            match is_imm(cx, y).then(|| cx.f[y].aux) {
                Some(number) => make(cx, by_number, Type::FLAGS, field::CMPi::pack(size, number), &[x]),
                None => make(cx, by_register, Type::FLAGS, size, &[x, y]),
            }
        }
        Test::Floats(_, x, y) if outcomes.count_ones() == 2 => {
            let [first, second] =
                [outcomes & -outcomes, outcomes & (outcomes - 1)].map(|outcome| encode::flag(outcome).0);
            cc = EQUAL;
            make(cx, op::FCMPeither, Type::FLAGS, field::FCMPeither::pack(first, second), &[x, y])
        }
        Test::Floats(_, x, y) => make(cx, op::FCMP, Type::FLAGS, 0, &[x, y]),
    };
    (cc, flags)
}
