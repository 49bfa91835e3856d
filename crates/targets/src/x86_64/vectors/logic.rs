//! Bitwise ops on vectors. With AVX-512, several become one instruction.

use weir_ir::{Op, Type, Value, op as generic};

use super::{Selector, lanes::suffix};
use crate::lowering::{complemented, uncast};

/// The truth table of each operand of `vpternlog` by itself.
const OPERAND_TABLES: [u8; 3] = [0xf0, 0xcc, 0xaa];

impl Selector<'_, '_> {
    /// `VAnd`, `VOr` or `VXor`.
    pub(super) fn bitwise(&mut self, op: Op, ty: Type, [x, y]: [Value; 2]) -> Value {
        if let Some(row) = self.row("vpternlogd", ty.bytes()) {
            let funnel =
                [[x, y], [y, x]].into_iter().filter(|_| op != generic::VAnd).find_map(|it| self.funnel(ty, it));
            if let Some(shifted) = funnel {
                return shifted;
            } else if let Some((table, [a, b, c])) = self.of_three(op, [x, y]) {
                return self.emit(row, ty, &[b, c, a], table);
            }
        }
        let inverse = [(x, y), (y, x)].into_iter().find_map(|(a, b)| Some((complemented(self.cx.f, a)?, b)));
        match (op, inverse) {
            (generic::VAnd, Some((inverted, other))) => self.binary("pandn", inverted, other),
            (generic::VAnd, None) => self.binary("pand", x, y),
            (generic::VOr, _) => self.binary("por", x, y),
            _ => self.binary("pxor", x, y),
        }
    }

    /// Two shifts whose bits meet: a rotation, or a shift of one vector into another.
    fn funnel(&mut self, ty: Type, [high, low]: [Value; 2]) -> Option<Value> {
        let f = &*self.cx.f;
        let shifted = |value: Value, op| {
            let value = uncast(f, value);
            (f[value].op == op)
                .then(|| Some((uncast(f, f.arg(value, 0)), f[value].ty, f.constant(f.arg(value, 1))?)))?
        };
        let ((high, shape, left), (low, other, right)) =
            (shifted(high, generic::VShlBy)?, shifted(low, generic::VShrBy)?);
        let bits = i64::from(shape.lane().bits());
        if shape != other || !(1..bits).contains(&left) || left + right != bits {
            return None;
        }
        let (stem, operands) = if high == low { ("vprol", &[high][..]) } else { ("vpshld", &[high, low][..]) };
        let row = self.row(&format!("{stem}{}", suffix(shape.lane())), ty.bytes()).filter(|_| bits >= 32)?;
        Some(self.emit(row, ty, operands, left as u8))
    }

    /// The truth table and the operands of an op that takes in another.
    fn of_three(&self, op: Op, [x, y]: [Value; 2]) -> Option<(u8, [Value; 3])> {
        let f = &*self.cx.f;
        let is_absorbed = |value: Value| {
            let inner = uncast(f, value);
            let is_shift = |arg: &Value| matches!(f[uncast(f, *arg)].op, generic::VShlBy | generic::VShrBy);
            matches!(f[inner].op, generic::VAnd | generic::VOr | generic::VXor)
                && !f.args(inner).iter().all(is_shift)
                && self.is_only_for_root(value)
                && self.is_only_for_root(inner)
        };
        let [inner, other] = [[x, y], [y, x]].into_iter().find(|&[inner, _]| is_absorbed(inner))?;
        let inner = uncast(f, inner);
        // `pandn` does as well, and overwrites no operand.
        if op == generic::VAnd && complemented(f, inner).is_some() {
            return None;
        }
        let [first, second, third] = OPERAND_TABLES;
        Some((apply(op, apply(f[inner].op, first, second), third), [f.arg(inner, 0), f.arg(inner, 1), other]))
    }
}

fn apply(op: Op, x: u8, y: u8) -> u8 {
    match op {
        generic::VAnd => x & y,
        generic::VOr => x | y,
        _ => x ^ y,
    }
}
