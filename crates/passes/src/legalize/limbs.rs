//! Cuts integers of more than 128 bits into words, which are called limbs here, before the optimizer sees them.
//!
//! Code grows linearly with the width. Sums, comparisons and bitwise ops run along the limbs; a shift by a variable
//! reads them from memory at an offset; products and quotients are loops. The top limb has just the bits that are left.
//!
//! ```text
//! Xor <i130> a b    =>    Xor <i64> a0 b0;  Xor <i64> a1 b1;  Trunc <i2> (Xor <i64> (Zext a2) (Zext b2))
//! ```

use weir_ir::{Align, Builder, Cond, Facts, Function, Op, Result, Type, Value, ValueData, op};

use super::{
    bits::Fold,
    expand::expand_all,
    limb_formulas::{has_formula, is_beyond_runtime, long_formula},
    parts::{Layout, Parts, Scheme, replace_by_parts},
    refusal,
};

pub fn cut_into_limbs(f: &mut Function, _: &dyn Facts) -> Result<()> {
    if !f.has_type(|ty| is_long(ty) || is_beyond_runtime(f.target, ty)) {
        return Ok(());
    }
    expand_all(f, has_formula, |b, value| long_formula(b, value).ok_or_else(|| refusal(b.f, value)))?;
    replace_by_parts(f, &Limbs { word: f.target.word(), big_endian: f.target.big_endian })
}

/// For a pass that may have made divisions or conversions which are beyond the runtime of a 32-bit target.
pub(super) fn cut_again(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    if is_beyond_runtime(f.target, Type::I128) { cut_into_limbs(f, facts) } else { Ok(()) }
}

#[inline]
pub(super) fn is_long(ty: Type) -> bool {
    ty.is_int() && ty.bits() > Type::MAX_WHOLE_BITS
}

struct Limbs {
    word: Type,
    big_endian: bool,
}

impl Scheme for Limbs {
    const JOIN: Option<Op> = None;

    fn is_illegal(&self, ty: Type) -> bool {
        is_long(ty)
    }

    fn layout(&self, ty: Type) -> Layout {
        let limb = |start: u32| {
            let limb = Type::int(self.word.bits().min(ty.bits() - start));
            (limb, if self.big_endian { ty.bytes() - start / 8 - limb.bytes() } else { start / 8 })
        };
        (0..ty.bits()).step_by(self.word.bits() as usize).map(limb).collect()
    }

    fn expand(&self, b: &mut Builder, value: Value, operands: &[Parts]) -> Option<Parts> {
        if !matches!(b.f[value].op, op::Mul | op::DivU | op::RemU) {
            return self.compute(b, value, operands);
        }
        let (block, rest) = (b.f[value].block(), b.f.split_block(value));
        b.switch_to(block);
        let parts = self.compute(b, value, operands);
        b.jump(rest);
        parts
    }
}

impl Limbs {
    fn compute(&self, b: &mut Builder, value: Value, operands: &[Parts]) -> Option<Parts> {
        let ValueData { op, ty, aux, .. } = b.f[value];
        let from = b.f[*b.f.args(value).first()?].ty;
        if op == op::IsConstant {
            return Some([b.constant(Type::BOOL, 0)][..].into());
        } else if !from.is_int() || !ty.is_int() {
            return None;
        }
        let is_signed = matches!(op, op::Sext | op::Sar) || op == op::Cmp && Cond::from_aux(aux).is_signed();
        let extend = if is_signed { op::Sext } else { op::Zext };
        let (x, y) = (self.words(b, extend, &operands[0]), self.words(b, extend, operands.last()?));
        let (zero, width) = (b.constant(self.word, 0), i64::from(self.word.bits()));
        let fill = if is_signed { b.calc_const(op::Sar, x[x.len() - 1], width - 1) } else { zero };
        let padding = x.len() as i64 * width - i64::from(from.bits());
        let words = match op {
            op::Zext | op::Sext | op::Trunc | op::Bitcast | op::Expect => x,
            op::And | op::Or | op::Xor => x.iter().zip(&y).map(|(&x, &y)| b.calc(op, x, y)).collect(),
            op::Not => x.iter().map(|&x| b.calc_const(op::Xor, x, -1)).collect(),
            op::Add | op::Sub => self.sum(b, op, &x, &y).0,
            op::Mul => self.product(b, &x, &y),
            op::DivU => self.divide(b, &x, &y).0,
            op::RemU => self.divide(b, &x, &y).1,
            op::Shl | op::Shr | op::Sar => self.shift(b, op == op::Shl, &x, y[0], fill),
            op::Cmp => return Some([compare(b, Cond::from_aux(aux), &x, &y)][..].into()),
            op::Bswap => {
                let swapped: Vec<_> = x.iter().rev().map(|&x| b.op(op, self.word, &[x])).collect();
                let padding = b.constant(self.word, padding);
                self.shift(b, false, &swapped, padding, zero)
            }
            op::Popcount => vec![x.iter().fold(zero, |total, &x| {
                let ones = b.op(op, self.word, &[x]);
                b.calc(op::Add, total, ones)
            })],
            op::Clz | op::Ctz => {
                // From the far end, so that the nearest limb with a bit has the last word.
                let (mut count, last) = (b.constant(self.word, from.bits().into()), x.len() - 1);
                for passed in (0..=last).rev() {
                    let (limb, excess) = if op == op::Clz { (x[last - passed], padding) } else { (x[passed], 0) };
                    let (zeros, is_empty) = (b.op(op, self.word, &[limb]), b.cmp(Cond::Eq, limb, zero));
                    let zeros = b.calc_const(op::Add, zeros, passed as i64 * width - excess);
                    count = b.select(is_empty, count, zeros);
                }
                vec![count]
            }
            _ => return None,
        };
        Some(self.parts(b, ty, words.into_iter().chain(std::iter::repeat(fill))))
    }

    /// The whole words of a value that has these parts.
    fn words(&self, b: &mut Builder, extend: Op, parts: &[Value]) -> Vec<Value> {
        let mut words = Vec::with_capacity(parts.len());
        for &part in parts {
            for start in (0..b.f[part].ty.bits()).step_by(self.word.bits() as usize) {
                let shifted = b.calc_const(if extend == op::Sext { op::Sar } else { op::Shr }, part, start.into());
                words.push(b.fit(extend, shifted, self.word));
            }
        }
        words
    }

    /// The parts of a value of type `ty` that starts with `words`.
    fn parts(&self, b: &mut Builder, ty: Type, words: impl Iterator<Item = Value>) -> Parts {
        if is_long(ty) {
            return self.layout(ty).into_iter().zip(words).map(|((ty, _), word)| b.fit(op::Zext, word, ty)).collect();
        }
        let mut whole = b.constant(ty, 0);
        for (start, word) in (0..ty.bits()).step_by(self.word.bits() as usize).zip(words) {
            let word = b.fit(op::Zext, word, ty);
            let word = b.calc_const(op::Shl, word, start.into());
            whole = b.calc(op::Or, whole, word);
        }
        [whole][..].into()
    }

    /// A sum or a difference, and the carry or borrow out of it as a word.
    fn sum(&self, b: &mut Builder, op: Op, x: &[Value], y: &[Value]) -> (Vec<Value>, Value) {
        let step = |b: &mut Builder, x, y| {
            let result = b.calc(op, x, y);
            (result, if op == op::Add { b.cmp(Cond::Ltu, result, y) } else { b.cmp(Cond::Ltu, x, y) })
        };
        let (mut limbs, mut carry) = (Vec::with_capacity(x.len()), b.constant(self.word, 0));
        for (&x, &y) in x.iter().zip(y) {
            let (partial, first) = step(b, x, y);
            let (limb, second) = step(b, partial, carry);
            let either = b.binary(op::Or, first, second);
            carry = b.op(op::Zext, self.word, &[either]);
            limbs.push(limb);
        }
        (limbs, carry)
    }

    fn shift(&self, b: &mut Builder, leftward: bool, x: &[Value], count: Value, fill: Value) -> Vec<Value> {
        let (n, width) = (x.len(), i64::from(self.word.bits()));
        let mut padded = [x, &vec![fill; n + 1]].concat();
        padded.rotate_left(if leftward { n } else { 0 });
        let (whole, bits) =
            (b.calc_const(op::Shr, count, width.ilog2().into()), b.calc_const(op::And, count, width - 1));
        // The `n + 1` limbs that the result's bits come from. Too large a count must not reach outside.
        let window = if let Some(whole) = b.f.constant(whole) {
            let whole = (whole as usize).min(n);
            padded[if leftward { n - whole } else { whole }..][..=n].to_vec()
        } else {
            let (array, limit) = (self.spill(b, &padded), b.constant(self.word, n as i64));
            let is_within = b.cmp(Cond::Ltu, whole, limit);
            let whole = b.select(is_within, whole, limit);
            let start = if leftward { b.binary(op::Sub, limit, whole) } else { whole };
            let start = self.element(b, array, start);
            self.reload(b, start, n + 1)
        };
        let rest = b.calc_const(op::Xor, bits, width - 1);
        let (towards, away) = if leftward { (op::Shl, op::Shr) } else { (op::Shr, op::Shl) };
        let limb = |pair: &[Value]| {
            let (kept, crossing) = (pair[usize::from(leftward)], pair[usize::from(!leftward)]);
            // In two steps, since `bits` may be 0.
            let (kept, crossing) = (b.calc(towards, kept, bits), b.calc_const(away, crossing, 1));
            let crossing = b.calc(away, crossing, rest);
            b.calc(op::Or, kept, crossing)
        };
        window.windows(2).map(limb).collect()
    }

    /// Long multiplication, a row for each limb of `x`.
    fn product(&self, b: &mut Builder, x: &[Value], y: &[Value]) -> Vec<Value> {
        let (n, zero, double) = (x.len(), b.constant(self.word, 0), Type::int(2 * self.word.bits()));
        let [x, y, result] = [x, y, &vec![zero; n]].map(|limbs| self.spill(b, limbs));
        let (rows, align) = (b.constant(self.word, n as i64), Align::of(self.word.bytes().into()));
        repeat(b, rows, &[], |b, row, _| {
            let (factor, start) = (self.element(b, x, row), self.element(b, result, row));
            let (factor, columns) = (b.load(self.word, factor, 0, align), b.binary(op::Sub, rows, row));
            repeat(b, columns, &[zero], |b, column, carry| {
                let places = [y, start].map(|array| self.element(b, array, column));
                let [limb, earlier] = places.map(|place| b.load(self.word, place, 0, align));
                let [factor, limb, earlier, carry] =
                    [factor, limb, earlier, carry[0]].map(|word| b.op(op::Zext, double, &[word]));
                let product = b.binary(op::Mul, factor, limb);
                let total = [earlier, carry].into_iter().fold(product, |total, word| b.binary(op::Add, total, word));
                let words = self.words(b, op::Zext, &[total]);
                b.store(places[1], 0, words[0], align);
                vec![words[1]]
            });
            Vec::new()
        });
        self.reload(b, result, n)
    }

    /// The quotient and the remainder, a bit at a time. The dividend shifts into the remainder, and the quotient into it.
    fn divide(&self, b: &mut Builder, x: &[Value], y: &[Value]) -> (Vec<Value>, Vec<Value>) {
        let (n, [zero, one]) = (x.len(), [0, 1].map(|word| b.constant(self.word, word)));
        let steps = b.constant(self.word, n as i64 * i64::from(self.word.bits()));
        let mut quotient = repeat(b, steps, &[x, &vec![zero; n]].concat(), |b, _, both| {
            let mut both = self.shift(b, true, both, one, zero);
            let (reduced, borrow) = self.sum(b, op::Sub, &both[n..], y);
            let (goes, bit) = (b.cmp(Cond::Eq, borrow, zero), b.binary(op::Xor, borrow, one));
            both[0] = b.binary(op::Or, both[0], bit);
            both[n..].iter_mut().zip(reduced).for_each(|(limb, reduced)| *limb = b.select(goes, reduced, *limb));
            both
        });
        let remainder = quotient.split_off(n);
        (quotient, remainder)
    }

    fn spill(&self, b: &mut Builder, words: &[Value]) -> Value {
        let (size, align) = (self.word.bytes() as usize, Align::of(self.word.bytes().into()));
        let slot = b.f.add_slot((size * words.len()) as u64, align);
        let array = b.f.slot_addr(slot, 0);
        (0..).step_by(size).zip(words).for_each(|(offset, &word)| _ = b.store(array, offset, word, align));
        array
    }

    fn reload(&self, b: &mut Builder, array: Value, count: usize) -> Vec<Value> {
        let (size, align) = (self.word.bytes() as usize, Align::of(self.word.bytes().into()));
        (0..).step_by(size).take(count).map(|offset| b.load(self.word, array, offset, align)).collect()
    }

    fn element(&self, b: &mut Builder, array: Value, index: Value) -> Value {
        let offset = b.calc_const(op::Shl, index, self.word.bytes().ilog2().into());
        b.binary(op::PtrAdd, array, offset)
    }
}

/// The highest limbs that differ decide. Only the top one has a sign.
fn compare(b: &mut Builder, cond: Cond, x: &[Value], y: &[Value]) -> Value {
    let unsigned = match cond {
        Cond::Lt => Cond::Ltu,
        Cond::Le => Cond::Leu,
        Cond::Gt => Cond::Gtu,
        Cond::Ge => Cond::Geu,
        cond => cond,
    };
    (1..x.len()).fold(b.cmp(unsigned, x[0], y[0]), |below, at| {
        let here = b.cmp(if at + 1 == x.len() { cond } else { unsigned }, x[at], y[at]);
        let is_tie = b.cmp(Cond::Eq, x[at], y[at]);
        b.select(is_tie, below, here)
    })
}

/// Appends a loop that runs `body` on each index below `count`, which is not 0, and returns the last `state`.
fn repeat(
    b: &mut Builder,
    count: Value,
    state: &[Value],
    body: impl FnOnce(&mut Builder, Value, &[Value]) -> Vec<Value>,
) -> Vec<Value> {
    let (top, first) = (b.f.add_block(), b.constant(b.f[count].ty, 0));
    b.jump(top);
    b.switch_to(top);
    let phis: Vec<_> = [first].iter().chain(state).map(|&initial| b.op(op::Phi, b.f[initial].ty, &[initial])).collect();
    let state = body(b, phis[0], &phis[1..]);
    let next = b.binary_const(op::Add, phis[0], 1);
    let (goes_on, done) = (b.cmp(Cond::Ltu, next, count), b.f.add_block());
    b.branch(goes_on, top, done);
    phis.iter().zip([next].iter().chain(&state)).for_each(|(&phi, &next)| b.f.push_arg(phi, next));
    b.switch_to(done);
    state
}
