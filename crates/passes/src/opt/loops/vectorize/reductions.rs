//! Phis into which each iteration folds a term, in an order that does not matter.
//!
//! ```text
//! next = Select c (Sub sum x) sum    is    sum + term, with term = Select c (Neg x) 0
//! ```

use rustc_hash::FxHashSet;
use weir_ir::{Builder, Flags, Function, Op, Type, Value, op};

use super::{
    body::{Body, Carried},
    forms::extreme,
};
use crate::opt::lanewise::is_lane;

#[derive(Clone, Copy)]
pub struct Reduction {
    pub carried: Carried,
    /// The vector op that combines terms.
    pub op: Op,
    pub term: Value,
}

/// The copies that are computed from `phi` within an iteration, and itself.
pub fn dependents(f: &Function, body: &Body, phi: Value) -> FxHashSet<Value> {
    let mut found = FxHashSet::from_iter([phi]);
    for value in f.values(body.block) {
        if f.args(value).iter().any(|arg| found.contains(arg)) {
            found.insert(value);
        }
    }
    found
}

impl Reduction {
    /// `partial` are the dependents of the phi. None of them has a vector, so nothing else may need one.
    pub fn new(f: &mut Function, body: &Body, carried: Carried, partial: &FxHashSet<Value>) -> Option<Self> {
        let ty = Some(f[carried.phi].ty).filter(|&ty| is_lane(ty) && !ty.is_ptr())?;
        let op = f.values(body.block).filter(|value| partial.contains(value)).find_map(|value| step(f, value))?.0;
        let none = f.make_const(ty, neutral(op, ty));
        let mut terms = Terms { b: Builder::at_end(f, body.block), op, phi: carried.phi, none, partial, steps: 0 };
        Some(Self { carried, op, term: terms.folded_into(carried.next)? })
    }
}

/// The bits of the term that changes nothing.
pub fn neutral(op: Op, ty: Type) -> i64 {
    let sign = -1 << (ty.bits() - 1);
    match op {
        op::VMul => 1,
        op::VAnd | op::VMinU => -1,
        op::VMin => !sign,
        op::VMax | op::VFAdd => sign,
        op::VFMul if ty == Type::F32 => 1f32.to_bits().into(),
        op::VFMul => 1f64.to_bits() as i64,
        _ => 0,
    }
}

/// If `value` combines two operands in a way that may be reordered, the vector op that does so, and the operands.
fn step(f: &Function, value: Value) -> Option<(Op, [Value; 2])> {
    let op = match f[value].op {
        op::Select => return extreme(f, value),
        op::Sub => op::Add,
        op::FAdd | op::FSub | op::FMul if !f[value].flags.contains(Flags::REORDERS) => return None,
        op::FSub => op::FAdd,
        op @ (op::Add | op::Mul | op::And | op::Or | op::Xor | op::FAdd | op::FMul) => op,
        _ => return None,
    };
    Some((op.on_vectors()?, [f.arg(value, 0), f.arg(value, 1)]))
}

/// Selects that share their arms could make the search take exponential time.
const MAX_STEPS: u32 = 200;

struct Terms<'a> {
    b: Builder<'a>,
    op: Op,
    phi: Value,
    none: Value,
    partial: &'a FxHashSet<Value>,
    steps: u32,
}

impl Terms<'_> {
    /// The term that gives `value` when it is combined with the phi.
    fn folded_into(&mut self, value: Value) -> Option<Value> {
        self.steps += 1;
        let (f, is_partial) = (&*self.b.f, |value: Value| self.partial.contains(&value));
        let subtracts = matches!(f[value].op, op::Sub | op::FSub);
        match (step(f, value), f.args(value)) {
            _ if value == self.phi => Some(self.none),
            _ if self.steps > MAX_STEPS => None,
            (Some((op, [a, b])), _) if op == self.op && is_partial(a) != is_partial(b) => {
                let (chain, operand) = if is_partial(a) { (a, b) } else { Some((b, a)).filter(|_| !subtracts)? };
                let (earlier, ty) = (self.folded_into(chain)?, self.b.f[value].ty);
                Some(match (earlier == self.none, subtracts) {
                    (true, false) => operand,
                    (true, true) => self.b.op(if ty.is_float() { op::FNeg } else { op::Neg }, ty, &[operand]),
                    (false, true) => self.b.binary(self.b.f[value].op, earlier, operand),
                    (false, false) => self.b.binary(op.on_lanes().unwrap_or(op), earlier, operand),
                })
            }
            (_, &[condition, yes, no]) if f[value].op == op::Select && !is_partial(condition) => {
                let (yes, no) = (self.folded_into(yes)?, self.folded_into(no)?);
                Some(self.b.select(condition, yes, no))
            }
            _ => None,
        }
    }
}
