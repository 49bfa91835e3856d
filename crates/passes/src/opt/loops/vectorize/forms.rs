//! Restates the integer ops of a body in the narrowest types that give the same result, and by the vector ops that
//! do several steps at once. A vector op on a scalar type stands for one of its lanes.
//!
//! ```text
//! s = Add (Zext a) (Zext b)
//! Select (s > 255) 255 s        =>    Zext (VAddSatU <i8> (Trunc (Zext a)) (Trunc (Zext b)))
//! ```
//!
//! A `Trunc` costs nothing here, since lanes are computed only as wide as their users need them.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{Block, Builder, Cond, Function, Op, Type, Value, op};

use crate::{
    analysis::intervals::{Interval, is_number},
    opt::lanewise::float_extreme,
};

pub const LANE_WIDTHS: [u32; 4] = [8, 16, 32, 64];
/// How many ops outside the loop are looked through for an interval.
const MAX_OUTER_DEPTH: u32 = 3;

pub struct Forms {
    /// The body's block, which gets the new ops.
    pub(super) block: Block,
    known: FxHashMap<Value, Form>,
}

#[derive(Clone, Copy)]
pub struct Form {
    /// An equal value that needs no more restating.
    pub value: Value,
    /// For an integer: its interval as signed, the width of the lanes that compute all of it without narrowing
    /// an operand, and the width below which every operand would have to be narrowed.
    pub interval: Interval,
    pub width: u32,
    pub floor: u32,
}

/// A type in which some integers can be computed with, and how they are read there.
#[derive(Clone, Copy)]
pub struct Narrow {
    pub ty: Type,
    pub is_signed: bool,
}

impl Forms {
    pub fn new(block: Block) -> Self {
        Self { block, known: FxHashMap::default() }
    }

    pub fn of(&mut self, f: &mut Function, value: Value) -> Form {
        if let Some(&form) = self.known.get(&value) {
            return form;
        }
        let is_inside = f[value].block() == self.block;
        let form = match is_inside.then(|| self.restate(f, value)).flatten() {
            Some(other) => self.of(f, other),
            None => self.measure(f, value),
        };
        *self.known.entry(value).or_insert(form)
    }

    /// The form of a value that was asked about before.
    pub fn known(&self, value: Value) -> Form {
        self.known[&value]
    }

    fn measure(&mut self, f: &mut Function, value: Value) -> Form {
        let (op, ty) = (f[value].op, f[value].ty);
        if !is_number(ty) {
            return Form { value, interval: Interval::of_width(64, true), width: ty.bits(), floor: ty.bits() };
        }
        let is_inside = f[value].block() == self.block;
        if !is_inside || matches!(op, op::Phi | op::Load) {
            let interval =
                if is_inside { Interval::of_width(ty.bits(), true) } else { outer_interval(f, value, MAX_OUTER_DEPTH) };
            let width = if is_inside { ty.bits() } else { least_width(interval) };
            return Form { value, interval, width, floor: if op == op::Load && is_inside { width } else { 0 } };
        }
        let args = SmallVec::<[Value; 3]>::from_slice(f.args(value));
        let operands: SmallVec<[Form; 3]> = args.iter().map(|&arg| self.of(f, arg)).collect();
        let interval = Interval::of(f, value, |arg| self.known[&arg].interval);
        let (mut width, mut floor) = (ty.bits(), ty.bits());
        if keeps_low_bits(f, value) || matches!(op, op::Shr | op::Sar) && f.constant(args[1]).is_some() {
            let numbers = || operands.iter().filter(|it| f[it.value].ty != Type::BOOL);
            width = numbers().map(|it| it.width).fold(least_width(interval), u32::max).min(ty.bits());
            floor = numbers().map(|it| it.floor).filter(|&it| it > 0).min().unwrap_or(0).min(width);
            // Of a choice between constants only the mask varies, and narrowing that would be wasted.
            if op != op::Not && numbers().all(|it| it.floor == 0) {
                width = width.max(self.mask_width(f, args[0])).min(ty.bits());
            }
        }
        Form {
            value,
            interval,
            width,
            floor: if matches!(op, op::Shr | op::Sar) { floor.max(width.min(16)) } else { floor },
        }
    }

    /// The width of the lanes in which `condition` is compared, or 0.
    fn mask_width(&self, f: &Function, condition: Value) -> u32 {
        let restated = self.known[&condition].value;
        if matches!(f[restated].op, op::Cmp | op::FCmp) { f[f.arg(restated, 0)].ty.bits() } else { 0 }
    }

    fn restate(&mut self, f: &mut Function, value: Value) -> Option<Value> {
        match f[value].op {
            op::Cmp => self.comparison(f, value),
            op::Select if let Some((op, operands)) = float_extreme(f, value) => {
                Some(Builder::at_end(f, self.block).binary(op, operands[0], operands[1]))
            }
            _ if !is_number(f[value].ty) || f[value].ty == Type::BOOL => None,
            op::Select => self.choice(f, value),
            op::Shr | op::Sar | op::MulHiU => self.high_product(f, value).or_else(|| self.average(f, value)),
            _ => None,
        }
    }

    /// Whether the low `bits` of `value` give all of it, when they are extended with or without their sign.
    pub fn fits(&mut self, f: &mut Function, value: Value, bits: u32, is_signed: bool) -> bool {
        let form = self.of(f, value);
        form.width <= bits && form.interval.fits(bits, is_signed)
    }

    /// The narrowest type that keeps the order of `values`, which are read as signed or not in their own.
    pub fn narrowest(&mut self, f: &mut Function, values: [Value; 2], is_signed: bool) -> Narrow {
        let ty = f[values[0]].ty;
        let narrower = LANE_WIDTHS.into_iter().filter(|&bits| bits < ty.bits());
        // Of the oldest vector instructions, those on bytes are unsigned and the others are signed.
        let mut options = narrower.flat_map(|bits| [(bits, bits > 8), (bits, bits == 8)]);
        let found = options.find(|&(bits, as_signed)| {
            let keeps_order =
                |value| self.fits(f, value, bits, as_signed) && (is_signed || self.of(f, value).interval.least >= 0);
            values.into_iter().all(keeps_order)
        });
        found.map_or(Narrow { ty, is_signed }, |(bits, is_signed)| Narrow { ty: Type::int(bits), is_signed })
    }

    /// Does `op` on the low bits of `operands`, and extends the result to `ty`.
    pub fn in_narrow(&self, f: &mut Function, op: Op, narrow: Narrow, operands: &[Value], ty: Type) -> Value {
        let b = &mut Builder::at_end(f, self.block);
        let operands: SmallVec<[Value; 2]> = operands.iter().map(|&it| truncated(b, it, narrow.ty)).collect();
        let result = b.op(op, narrow.ty, &operands);
        b.resize(if narrow.is_signed { op::Sext } else { op::Zext }, result, ty)
    }

    fn comparison(&mut self, f: &mut Function, value: Value) -> Option<Value> {
        let (cond, operands) = (Cond::from_aux(f[value].aux), [f.arg(value, 0), f.arg(value, 1)]);
        let ty = Some(f[operands[0]].ty).filter(|&ty| is_number(ty))?;
        if ty == Type::BOOL {
            let b = &mut Builder::at_end(f, self.block);
            let differs = cond.is_equality().then(|| b.binary(op::Xor, operands[0], operands[1]))?;
            return Some(if cond == Cond::Ne { differs } else { b.op(op::Not, ty, &[differs]) });
        }
        let narrow = self.narrowest(f, operands, cond.is_signed() || cond.is_equality());
        let narrow =
            self.for_range_test(f, cond, operands).filter(|it| it.ty.bits() < narrow.ty.bits()).unwrap_or(narrow);
        let b = &mut Builder::at_end(f, self.block);
        let [x, y] = Some(operands).filter(|_| narrow.ty != ty)?.map(|it| truncated(b, it, narrow.ty));
        let restated = b.cmp(with_signedness(cond, narrow.is_signed), x, y);
        let form = self.measure(f, restated);
        self.known.insert(restated, form);
        Some(restated)
    }

    /// In `x - 'a' <u 26`, a byte's difference needs nine bits. The negative ones are above the bound in eight too.
    fn for_range_test(&mut self, f: &mut Function, cond: Cond, [x, bound]: [Value; 2]) -> Option<Narrow> {
        let bound = f.constant(bound).filter(|&it| it >= 0 && !cond.is_signed() && !cond.is_equality())?;
        let Form { interval, floor, .. } = self.of(f, x);
        let holds = |&bits: &u32| {
            let size = 1 << bits;
            bits >= floor && interval.most < size && interval.least.min(0) + size > bound.into()
        };
        LANE_WIDTHS.into_iter().find(holds).map(|bits| Narrow { ty: Type::int(bits), is_signed: false })
    }
}

/// Whether the low bits of `value` follow from those of its integer operands.
pub fn keeps_low_bits(f: &Function, value: Value) -> bool {
    match f[value].op {
        op::Add | op::Sub | op::Mul | op::And | op::Or | op::Xor | op::Neg | op::Not | op::Select | op::Freeze => true,
        op::Trunc | op::Zext | op::Sext => is_number(f[f.arg(value, 0)].ty),
        op::Shl => f.constant(f.arg(value, 1)).is_some(),
        _ => false,
    }
}

/// Sees a `Select` of integers as a minimum or a maximum of two operands.
pub fn extreme(f: &Function, select: Value) -> Option<(Op, [Value; 2])> {
    let (op::Select, &[condition, yes, no]) = (f[select].op, f.args(select)) else { return None };
    let (op::Cmp, &[left, right]) = (f[condition].op, f.args(condition)) else { return None };
    let cond = Cond::from_aux(f[condition].aux);
    let yes_to_no = match [left, right] {
        pair if pair == [yes, no] => cond,
        pair if pair == [no, yes] => cond.swapped(),
        _ => return None,
    };
    let op = match yes_to_no {
        Cond::Lt | Cond::Le => op::VMin,
        Cond::Gt | Cond::Ge => op::VMax,
        Cond::Ltu | Cond::Leu => op::VMinU,
        Cond::Gtu | Cond::Geu => op::VMaxU,
        Cond::Eq | Cond::Ne => return None,
    };
    (f[select].ty.is_int() && f[select].ty != Type::BOOL).then_some((op, [yes, no]))
}

pub fn truncated(b: &mut Builder, value: Value, ty: Type) -> Value {
    match b.f.constant(value) {
        Some(bits) => b.constant(ty, bits),
        None => b.resize(op::Zext, value, ty),
    }
}

fn with_signedness(cond: Cond, is_signed: bool) -> Cond {
    const PAIRS: [[Cond; 2]; 4] =
        [[Cond::Ltu, Cond::Lt], [Cond::Leu, Cond::Le], [Cond::Gtu, Cond::Gt], [Cond::Geu, Cond::Ge]];
    PAIRS.iter().find(|pair| pair.contains(&cond)).map_or(cond, |pair| pair[usize::from(is_signed)])
}

fn least_width(interval: Interval) -> u32 {
    LANE_WIDTHS.into_iter().find(|&bits| interval.fits(bits, true) || interval.fits(bits, false)).unwrap_or(64)
}

fn outer_interval(f: &Function, value: Value, depth: u32) -> Interval {
    // A frozen poison can be any number.
    if depth == 0 && f[value].op != op::Const || f[value].op == op::Freeze {
        return Interval::of_width(f[value].ty.bits(), true);
    }
    Interval::of(f, value, |arg| outer_interval(f, arg, depth - 1))
}
