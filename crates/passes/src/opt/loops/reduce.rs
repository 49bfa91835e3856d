//! Takes arithmetic out of the addresses in a loop: a product of a counter becomes a counter of its own, and the
//! invariant part of an index joins the base.
//!
//! ```text
//! PtrAdd p (Shl (Add (Mul k n) j) 3)    =>    q = PtrAdd p (Shl j 3), before the loop
//!                                             m = Phi 0 (Add m n); PtrAdd q (Shl m 3)
//! ```

use weir_ir::{Builder, Facts, Function, Result, Value, ValueData, op};

use super::{LoopId, Nest, ROOT};

/// Each new counter takes a register.
const MAX_NEW_COUNTERS: u8 = 4;

pub fn reduce_strength(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let Some(nest) = Nest::new(f) else { return Ok(()) };
    let mut new_counters = vec![0; nest.loops.all.len()];
    let is_innermost = |id: LoopId| id != ROOT && nest.loops.all[id].nested == 0;
    for &block in nest.dominators.preorder().iter().filter(|&&block| is_innermost(nest.loops.of(block))) {
        let id = nest.loops.of(block);
        let mut cursor = f.cursor(block);
        while let Some(value) = cursor.next(f) {
            f.resolve_args(value);
            match f[value].op {
                op::Mul if new_counters[id] < MAX_NEW_COUNTERS => {
                    new_counters[id] += u8::from(count_product(f, &nest, id, value).is_some())
                }
                op::PtrAdd => _ = split_index(f, &nest, id, value),
                _ => {}
            }
        }
    }
    f.forward_copies();
    Ok(())
}

fn count_product(f: &mut Function, nest: &Nest, id: LoopId, product: Value) -> Option<()> {
    let (header, ty) = (nest.header(id), f[product].ty);
    let [a, b] = [f.arg(product, 0), f.arg(product, 1)];
    let (counted, factor) = if nest.is_invariant(f, id, b) { (a, b) } else { (b, a) };
    let (counted, lead) = match (f[counted].op, f.args(counted)) {
        (op::Add, &[a, b]) if nest.counter(f, counted).is_none() && nest.is_invariant(f, id, b) => {
            (f.resolve(a), Some(b))
        }
        (op::Add, &[a, b]) if nest.counter(f, counted).is_none() && nest.is_invariant(f, id, a) => {
            (f.resolve(b), Some(a))
        }
        _ => (counted, None),
    };
    let (_, counter) = nest.counter(f, counted).filter(|found| found.0 == id && nest.is_invariant(f, id, factor))?;
    let latch = f.preds(header).get(usize::from(nest.entries[id] == 0)).filter(|_| f.preds(header).len() == 2)?.block;
    // A shift or an address computation multiplies by these for nothing.
    let is_cheap = f.constant(factor).is_some_and(|factor| matches!(factor, 3 | 5 | 9) || factor.count_ones() == 1);
    if is_cheap || ty.bits() > f.target.pointer.bits() || !nest.dominators.dominates(f[product].block(), latch) {
        return None;
    }
    let b = &mut Builder::before(f, f.terminator(nest.preheader(f, id)));
    let first = lead.map_or(counter.start, |lead| b.binary(op::Add, counter.start, lead));
    let (mut start, step) = (b.binary(op::Mul, first, factor), b.binary(op::Mul, counter.step, factor));
    if counted == counter.next {
        start = b.binary(op::Add, start, step);
    }
    let phi = f.add_phi(header, ty, &[start, start]);
    let next = Builder::before(f, f.terminator(latch)).binary(op::Add, phi, step);
    f.args_mut(phi)[usize::from(nest.entries[id] == 0)] = next;
    f.replace(product, phi);
    Some(())
}

fn split_index(f: &mut Function, nest: &Nest, id: LoopId, address: Value) -> Option<()> {
    let (base, offset) = (f.arg(address, 0), f.arg(address, 1));
    let scale = (f[offset].op == op::Shl).then(|| f.arg(offset, 1)).filter(|&count| f.constant(count).is_some());
    let sum = if scale.is_some() { f.resolve(f.arg(offset, 0)) } else { offset };
    let (op::Add, &[a, b]) = (f[sum].op, f.args(sum)) else { return None };
    let (varying, fixed) = if nest.is_invariant(f, id, b) { (a, b) } else { (b, a) };
    let is_counted = nest.counter(f, varying).is_some_and(|found| found.0 == id);
    if !is_counted || !nest.is_invariant(f, id, base) || !nest.is_invariant(f, id, fixed) || f.constant(fixed).is_some()
    {
        return None;
    }
    let scaled = |b: &mut Builder, index: Value| scale.map_or(index, |count| b.binary(op::Shl, index, count));
    let b = &mut Builder::before(f, f.terminator(nest.preheader(f, id)));
    let fixed = scaled(b, fixed);
    let base = b.binary(op::PtrAdd, base, fixed);
    let varying = scaled(&mut Builder::before(f, address), varying);
    f.rewrite(address, ValueData::new(op::PtrAdd, f[address].ty), &[base, varying]);
    Some(())
}
