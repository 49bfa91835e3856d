//! For a CPU with an instruction that rotates a whole register and keeps a run of its bits.

use weir_ir::{Op, Value, ValueData, rewrite::Rewriter};

use super::{
    Extent,
    shared::{field, op::EXTEND},
};
use crate::lowering::{absorbs, run};

/// How far to the left, and then the lowest bit and the width of the run. These are the fields of `ROTATE`.
pub type Rotation = (i64, i64, i64);

pub fn rotation(aux: i64) -> Rotation {
    (aux & 0xff, aux >> 8 & 0xff, aux >> 16 & 0xff)
}

pub fn extent(aux: i64) -> Extent {
    Extent::masked(mask(rotation(aux)))
}

pub fn mask((_, low, width): Rotation) -> u64 {
    u64::MAX >> (64 - width) << low
}

/// What `value` does to its operand, if it is a `rotate` or extends with zeros.
pub fn as_rotation(cx: &Rewriter, value: Value, rotate: Op) -> Option<Rotation> {
    let ValueData { op, aux, .. } = cx.f[value];
    match op {
        EXTEND => (field::EXTEND::signed(aux) == 0).then(|| (0, 0, field::EXTEND::bits(aux))),
        _ => (op == rotate).then(|| rotation(aux)),
    }
}

/// One rotation that does the work of the root and of its operand, and the operand of that.
pub fn composed(cx: &Rewriter, rotate: Op) -> Option<(Rotation, Value)> {
    let inner = cx.f.arg(cx.root(), 0);
    let (second, first) = (as_rotation(cx, cx.root(), rotate)?, as_rotation(cx, inner, rotate)?);
    let (low, width) = run(mask(first).rotate_left(second.0 as u32) & mask(second))?;
    absorbs(cx, inner).then(|| (((first.0 + second.0) & 63, low, width), cx.f.arg(inner, 0)))
}
