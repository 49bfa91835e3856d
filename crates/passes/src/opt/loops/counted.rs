//! Loops of one block whose number of iterations is known when they start, and the values that grow evenly in them.

use weir_ir::{Builder, Cond, Function, Type, Value, op};

use super::{ExitTest, LoopId, Nest};

/// How deep the expression of an address may be.
const MAX_DEPTH: u32 = 5;

/// The exit test of such a loop, and its counter's step.
pub fn countable_test(f: &Function, nest: &Nest, id: LoopId) -> Option<(ExitTest, i64)> {
    let test = nest.exit_test(f, id).filter(|test| test.latch == nest.header(id))?;
    let step = f.constant(test.counter.step).filter(|&step| is_countable(f, &test, step))?;
    Some((test, step))
}

/// Whether the loop surely ends, after a number of iterations that `trip_count` can compute.
fn is_countable(f: &Function, test: &ExitTest, step: i64) -> bool {
    let ty = f[test.tested].ty;
    (8..=f.target.pointer.bits()).contains(&ty.bits())
        && match test.cond {
            // A pointer that missed its bound would leave its object.
            Cond::Ne if ty.is_ptr() => step.unsigned_abs().is_power_of_two(),
            Cond::Ne => step == 1 || step == -1,
            Cond::Lt | Cond::Ltu => step == 1,
            Cond::Gt | Cond::Gtu => step == -1,
            _ => false,
        }
}

/// By how much a pointer or a pointer-wide integer grows in each iteration.
pub fn stride(f: &Function, nest: &Nest, id: LoopId, value: Value) -> Option<i64> {
    stride_within(f, nest, id, value, MAX_DEPTH)
}

fn stride_within(f: &Function, nest: &Nest, id: LoopId, value: Value, depth: u32) -> Option<i64> {
    if nest.is_invariant(f, id, value) {
        return Some(0);
    }
    let of = |index| stride_within(f, nest, id, f.arg(value, index), depth.checked_sub(1)?);
    match f[value].op {
        op::Phi => f.constant(nest.counter(f, value)?.1.step),
        op::Add | op::PtrAdd => of(0)?.checked_add(of(1)?),
        op::Sub => of(0)?.checked_sub(of(1)?),
        op::Mul => of(0)?.checked_mul(f.constant(f.arg(value, 1))?),
        op::Shl => of(0)?.checked_mul(1 << f.constant(f.arg(value, 1)).filter(|count| (0..8).contains(count))?),
        _ => None,
    }
}

pub fn trip_count(b: &mut Builder, nest: &Nest, id: LoopId, test: &ExitTest, step: i64) -> Value {
    let first = first_value(b, nest, id, test.tested);
    let [first, bound] = [first, test.bound].map(|value| b.bitcast(value, Type::int(b.f[value].ty.bits())));
    let distance = if step > 0 { b.binary(op::Sub, bound, first) } else { b.binary(op::Sub, first, bound) };
    let (goes_on, none) = (b.cmp(test.cond, first, bound), b.constant(b.f[first].ty, 0));
    let more = if test.cond == Cond::Ne { distance } else { b.select(goes_on, distance, none) };
    let more = b.binary_const(op::Shr, more, step.trailing_zeros().into());
    let more = b.resize(op::Zext, more, b.f.target.word());
    b.binary_const(op::Add, more, 1)
}

pub fn first_address(b: &mut Builder, nest: &Nest, id: LoopId, access: Value) -> Value {
    let pointer = first_value(b, nest, id, b.f.arg(access, 0));
    b.offset(pointer, b.f[access].aux)
}

/// What a value with a stride is in the first iteration.
fn first_value(b: &mut Builder, nest: &Nest, id: LoopId, value: Value) -> Value {
    if nest.is_invariant(b.f, id, value) {
        value
    } else if b.f[value].op == op::Phi {
        b.f.arg(value, nest.entries[id])
    } else {
        let args = [0, 1].map(|index| first_value(b, nest, id, b.f.arg(value, index)));
        b.add(b.f[value], &args)
    }
}
