//! Which bits of an integer are the same whenever it is not poison. The search is bounded, and keeps no state.

use weir_ir::{Flags, Function, Type, Value, ValueData, op};

const MAX_DEPTH: u32 = 4;
const MAX_PHI_ARGS: usize = 3;

/// The bits of a type of at most 64.
#[inline]
pub fn mask(ty: Type) -> u64 {
    ty.zext(-1)
}

/// Nothing is known of a value wider than 64 bits, and only [`KnownBits::is_non_negative`] may be asked about it.
#[derive(Clone, Copy, Debug)]
pub struct KnownBits {
    ty: Type,
    /// The bits that may be set.
    possible: u64,
    /// The bits that are.
    ones: u64,
}

pub fn known_bits(f: &Function, value: Value) -> KnownBits {
    search(f, value, MAX_DEPTH)
}

/// An operand of `value` that agrees with it in all of `bits`.
pub fn same_in_bits(f: &Function, value: Value, bits: i64) -> Option<Value> {
    let (&[a, b], op) = (f.args(value), f[value].op) else { return None };
    let is_neutral = |operand| match op {
        op::And => f.constant(operand).is_some_and(|kept| f[value].ty.zext(bits & !kept) == 0),
        op::Or | op::Xor => known_bits(f, operand).are_zeros(bits),
        _ => false,
    };
    [(a, b), (b, a)].into_iter().find(|&(_, other)| is_neutral(other)).map(|(same, _)| same)
}

impl KnownBits {
    /// The least value, read as unsigned.
    pub fn min(self) -> u64 {
        self.ones
    }

    pub fn max(self) -> u64 {
        self.possible
    }

    pub fn constant(self) -> Option<i64> {
        (self.ones == self.possible).then_some(self.ones as i64)
    }

    pub fn are_zeros(self, bits: i64) -> bool {
        self.possible & bits as u64 == 0
    }

    pub fn could_be(self, constant: i64) -> bool {
        self.ty.zext(constant) & !self.possible == 0 && self.ones & !constant as u64 == 0
    }

    pub fn is_non_negative(self) -> bool {
        self.ty.sext(self.possible as i64) >= 0
    }

    pub fn is_unknown(self) -> bool {
        self.ones == 0 && self.possible == mask(self.ty)
    }

    fn low_zeros(self) -> u32 {
        self.possible.trailing_zeros()
    }
}

fn search(f: &Function, value: Value, depth: u32) -> KnownBits {
    let value = f.resolve(value);
    let ValueData { op, ty, aux, .. } = f[value];
    let (possible, ones) = match op {
        _ if !ty.is_int() || ty.bits() > 64 => UNKNOWN,
        op::Const => (aux as u64, aux as u64),
        _ if depth == 0 => UNKNOWN,
        _ => from_operands(f, value, depth - 1),
    };
    KnownBits { ty, possible: possible & mask(ty), ones: ones & mask(ty) }
}

const UNKNOWN: (u64, u64) = (u64::MAX, 0);

/// The bits that may be set, and those that are.
fn from_operands(f: &Function, value: Value, depth: u32) -> (u64, u64) {
    let (ValueData { op, ty, flags, .. }, args) = (f[value], f.args(value));
    let known = |index: usize| search(f, args[index], depth);
    let count = || f.constant(args[1]).filter(|count| (0..ty.bits().into()).contains(count));
    match op {
        op::And | op::Or | op::Xor => {
            let (a, b) = (known(0), known(1));
            match op {
                op::And => (a.possible & b.possible, a.ones & b.ones),
                op::Or => (a.possible | b.possible, a.ones | b.ones),
                _ => ((a.possible | b.possible) & !(a.ones & b.ones), a.ones & !b.possible | b.ones & !a.possible),
            }
        }
        op::Add | op::Mul => {
            let a = known(0);
            if op == op::Add && a.is_unknown() {
                return UNKNOWN;
            }
            let b = known(1);
            let (max, low_zeros) = match op {
                op::Add => (a.possible.checked_add(b.possible), a.low_zeros().min(b.low_zeros())),
                _ => (a.possible.checked_mul(b.possible), a.low_zeros() + b.low_zeros()),
            };
            let stays_positive = flags.contains(Flags::NSW) && a.is_non_negative() && b.is_non_negative();
            let high = max.map_or(u64::MAX, up_to) & mask(ty) >> u32::from(stays_positive);
            (high & u64::MAX.unbounded_shl(low_zeros), 0)
        }
        op::Shl | op::Shr | op::Sar => {
            let a = known(0);
            match (op, count()) {
                (op::Shl, Some(count)) => (a.possible << count, a.ones << count),
                (op::Shr, Some(count)) => (a.possible >> count, a.ones >> count),
                (op::Sar, Some(count)) => {
                    ((ty.sext(a.possible as i64) >> count) as u64, (ty.sext(a.ones as i64) >> count) as u64)
                }
                (op::Shl, None) => (u64::MAX.unbounded_shl(a.low_zeros()), 0),
                _ => (up_to(a.possible), 0),
            }
        }
        op::DivU => (up_to(known(0).possible / known(1).ones.max(1)), 0),
        op::RemU => (up_to(known(0).possible.min(known(1).possible.saturating_sub(1))), 0),
        op::Clz | op::Ctz | op::Popcount => (up_to(ty.bits().into()), 0),
        op::Zext | op::Trunc | op::Expect => {
            let a = known(0);
            (a.possible, a.ones)
        }
        op::Sext => {
            let a = known(0);
            (a.ty.sext(a.possible as i64) as u64, a.ty.sext(a.ones as i64) as u64)
        }
        op::Bitcast if let Some(slot) = f[args[0]].reference.slot().filter(|_| f[args[0]].op == op::StackAddr) => {
            (!(f.slots[slot].align.at_offset(f[args[0]].aux).bytes() - 1), 0)
        }
        op::Select => either(f, &args[1..], depth),
        op::Phi if counts_up(f, value) => (mask(ty) >> 1, 0),
        op::Phi if (1..=MAX_PHI_ARGS).contains(&args.len()) => either(f, args, depth.min(1)),
        _ => UNKNOWN,
    }
}

fn either(f: &Function, values: &[Value], depth: u32) -> (u64, u64) {
    let known = values.iter().map(|&value| search(f, value, depth));
    known.fold((0, u64::MAX), |(possible, ones), known| (possible | known.possible, ones & known.ones))
}

/// Whether `phi` starts at a constant that is not negative, and grows without signed overflow.
fn counts_up(f: &Function, phi: Value) -> bool {
    let is_natural = |value| f.constant(f.resolve(value)).is_some_and(|number| f[phi].ty.sext(number) >= 0);
    let is_step = |step: Value| {
        f[step].op == op::Add
            && f[step].flags.contains(Flags::NSW)
            && f.resolve(f.arg(step, 0)) == phi
            && is_natural(f.arg(step, 1))
    };
    let &[a, b] = f.args(phi) else { return false };
    [(a, b), (b, a)].iter().any(|&(start, step)| is_natural(start) && is_step(f.resolve(step)))
}

/// The bits that numbers up to `max` may have.
fn up_to(max: u64) -> u64 {
    u64::MAX.unbounded_shr(max.leading_zeros())
}

/// An unsigned bound that shows in how `value` is computed.
pub fn upper_bound(f: &Function, value: Value) -> Option<u128> {
    let all_ones = |value: Value| u128::MAX >> (128 - f[value].ty.bits());
    let constant = |arg: Value| f.constant(arg).map(|bits| bits as u128 & all_ones(arg));
    let masked = |value: Value| f.args(value).iter().find_map(|&arg| constant(arg)).filter(|_| f[value].op == op::And);
    match (f[value].op, f.args(value)) {
        (op::And, _) => masked(value),
        (op::Zext, &[narrow]) => masked(narrow).or(Some(all_ones(narrow))),
        (op::Shr, &[_, count]) => all_ones(value).checked_shr(constant(count)?.try_into().ok()?),
        (op::RemU, &[_, divisor]) => constant(divisor)?.checked_sub(1),
        _ => None,
    }
}
