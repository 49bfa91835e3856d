//! Addresses and integers as sums of multiples, so that two of them can be seen to differ by a constant.
//!
//! ```text
//! PtrAdd p (Shl (Add i 1) 2)    is    p + 4 i + 4
//! ```

use smallvec::SmallVec;
use weir_ir::{Flags, Function, Op, Ref, Value, ValueData, op};

use super::known_bits::known_bits;

/// How many ops are looked through.
const MAX_DEPTH: u32 = 7;

/// The sum wraps as the type of the value does.
#[derive(Clone, Debug, Default)]
pub struct Linear {
    terms: SmallVec<[(Atom, i64); 4]>,
    pub constant: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Atom {
    Value(Value),
    /// The start of a slot or a symbol.
    Start(Ref),
    /// Two extensions of one value are the same, although they may be two values.
    Extended(Op, Value),
}

impl Linear {
    pub fn of(f: &Function, value: Value) -> Self {
        let mut sum = Self::default();
        sum.add(f, value, 1, MAX_DEPTH);
        sum.constant = f[value].ty.sext(sum.constant);
        sum
    }

    /// The address of a `Load` or a `Store`.
    pub fn accessed(f: &Function, access: Value) -> Self {
        let mut sum = Self::of(f, f.arg(access, 0));
        sum.constant = sum.constant.wrapping_add(f[access].aux);
        sum
    }

    /// How far this is above `other`, if that is a constant.
    pub fn above(&self, other: &Self) -> Option<i64> {
        let is_alike = self.terms.len() == other.terms.len() && self.terms.iter().all(|it| other.terms.contains(it));
        is_alike.then(|| self.constant.wrapping_sub(other.constant))
    }

    fn add(&mut self, f: &Function, value: Value, factor: i64, depth: u32) {
        let value = f.resolve(value);
        let ValueData { op, aux, reference, ty, .. } = f[value];
        if let op::Const | op::Addr | op::StackAddr = op {
            self.constant = self.constant.wrapping_add(factor.wrapping_mul(aux));
            if op != op::Const {
                self.add_term(Atom::Start(reference), factor);
            }
        } else if let Some(parts) = weighted_operands(f, value).filter(|_| depth > 0 && ty.bits() <= 64) {
            parts.into_iter().for_each(|(part, weight)| self.add(f, part, factor.wrapping_mul(weight), depth - 1));
        } else if let op::Sext | op::Zext = op {
            let (narrow, added) = without_constant(f, op, f.resolve(f.arg(value, 0)));
            self.constant = self.constant.wrapping_add(factor.wrapping_mul(added));
            self.add_term(Atom::Extended(op, narrow), factor);
        } else {
            self.add_term(Atom::Value(value), factor);
        }
    }

    fn add_term(&mut self, atom: Atom, factor: i64) {
        match self.terms.iter_mut().find(|term| term.0 == atom) {
            Some(term) => term.1 = term.1.wrapping_add(factor),
            None => self.terms.push((atom, factor)),
        }
        self.terms.retain(|term| term.1 != 0);
    }
}

/// If `value` is a sum of multiples of its operands and a constant that is one of them, each with its factor.
pub fn weighted_operands(f: &Function, value: Value) -> Option<SmallVec<[(Value, i64); 2]>> {
    let (ty, args) = (f[value].ty, f.args(value));
    let constant = || f.constant(f.resolve(args[1]));
    let weights: &[i64] = match f[value].op {
        op::Add | op::PtrAdd => &[1, 1],
        op::Sub => &[1, -1],
        op::Neg => &[-1],
        op::Or if known_bits(f, args[0]).are_zeros(constant()?) => &[1, 1],
        op::Mul => &[constant()?],
        op::Shl => &[1 << constant().filter(|&count| (0..ty.bits().min(64).into()).contains(&count))?],
        op::Bitcast if ty.is_word() && f[args[0]].ty.is_word() => &[1],
        _ => return None,
    };
    Some(args.iter().copied().zip(weights.iter().copied()).collect())
}

/// A value and a constant whose extensions add up to that of `narrow`.
fn without_constant(f: &Function, extend: Op, narrow: Value) -> (Value, i64) {
    let (no_wrap, ty) = (if extend == op::Sext { Flags::NSW } else { Flags::NUW }, f[narrow].ty);
    match (f[narrow].op, f.args(narrow)) {
        (op::Add, &[rest, added])
            if let Some(added) = f.constant(added)
                && f[narrow].flags.contains(no_wrap) =>
        {
            (f.resolve(rest), if extend == op::Sext { added } else { ty.zext(added) as i64 })
        }
        _ => (narrow, 0),
    }
}
