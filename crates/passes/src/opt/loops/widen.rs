//! Gives a narrow counter that is extended in its loop a pointer-wide twin, and takes the narrow one from that.
//!
//! ```text
//! i = Phi 0 (Add +nsw i 1)         w = Phi 0 (Add w 1); i = Trunc w
//! PtrAdd p (Sext i)           =>   PtrAdd p w
//! ```

use rustc_hash::FxHashMap;
use weir_ir::*;

use super::{Counter, LoopId, Nest, ROOT};
use crate::analysis::known_bits::known_bits;

/// A counter's phi and next value, extended.
#[derive(Clone, Copy)]
struct Twin {
    phi: Value,
    next: Value,
}

pub fn widen_counters(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let Some(nest) = Nest::new(f) else { return Ok(()) };
    let word = f.target.word();
    let mut twins = FxHashMap::default();
    let mut widened = Vec::new();
    for &block in nest.dominators.preorder().iter().filter(|&&block| nest.loops.of(block) != ROOT) {
        let mut cursor = f.cursor(block);
        while let Some(value) = cursor.next(f) {
            if matches!(f[value].op, op::Sext | op::Zext)
                && f[value].ty == word
                && let (extend, narrow) = (f[value].op, f.arg(value, 0))
                && let Some((id, counter, base, addend)) = counter_in(f, &nest, narrow, extend)
                && nest.loops.contains(id, block)
                && let Some(exact) = exact_extension(f, &nest, id, counter, extend)
            {
                let twin = *twins.entry((counter.phi, exact)).or_insert_with(|| {
                    let twin = make_twin(f, &nest, id, counter, exact);
                    widened.push((counter, twin));
                    twin
                });
                let mut wide = if base == counter.phi { twin.phi } else { twin.next };
                if let Some(addend) = addend {
                    let b = &mut Builder::before(f, value);
                    let addend = extended(b, extend, addend);
                    wide = b.binary(op::Add, wide, addend);
                }
                f.replace(value, wide);
            }
        }
    }
    for (counter, twin) in widened {
        if f.is_placed(counter.phi) {
            let ty = f[counter.phi].ty;
            f.rewrite(counter.next, ValueData::new(op::Trunc, ty), &[twin.next]);
            let narrow = f.create(ValueData::new(op::Trunc, ty), &[twin.phi]);
            let last_phi = f.phis(f[twin.phi].block()).last().unwrap_or(twin.phi);
            f.insert_after(last_phi, narrow);
            f.replace(counter.phi, narrow);
        }
    }
    f.forward_copies();
    Ok(())
}

fn no_wrap(extend: Op) -> Flags {
    if extend == op::Sext { Flags::NSW } else { Flags::NUW }
}

/// Sees `narrow` as a counter's phi or next value, plus perhaps an invariant whose sum with it does not wrap.
fn counter_in(f: &Function, nest: &Nest, narrow: Value, extend: Op) -> Option<(LoopId, Counter, Value, Option<Value>)> {
    if let Some((id, counter)) = nest.counter(f, narrow) {
        return Some((id, counter, narrow, None));
    }
    let (op::Add, &[a, b]) = (f[narrow].op, f.args(narrow)) else { return None };
    [(a, b), (b, a)].into_iter().filter(|_| f[narrow].flags.contains(no_wrap(extend))).find_map(|(base, addend)| {
        let (id, counter) = nest.counter(f, base)?;
        nest.is_invariant(f, id, addend).then_some((id, counter, base, Some(addend)))
    })
}

/// An extension that commutes with the counter's step, and agrees with `extend` on all its values.
fn exact_extension(f: &Function, nest: &Nest, id: LoopId, counter: Counter, extend: Op) -> Option<Op> {
    let header = nest.header(id);
    if f[counter.phi].ty.bits() < 8 || f[f.after_phis(header)].op == op::LandingPad {
        return None;
    }
    let is_natural = |value| known_bits(f, value).is_non_negative();
    let stays_below = |cond: Cond| {
        let stay = nest.stay_condition(f, id, header);
        f.constant(counter.step) == Some(1)
            && f[counter.next].block() != header
            && stay.is_some_and(|(test, a, b)| (test, a) == (cond, counter.phi) || (test.swapped(), b) == (cond, counter.phi))
    };
    let is_exact = |extend| {
        f[counter.next].flags.contains(no_wrap(extend)) || stays_below(if extend == op::Sext { Cond::Lt } else { Cond::Ltu })
    };
    if is_natural(counter.start) && is_natural(counter.step) && is_exact(op::Sext) {
        Some(op::Sext)
    } else {
        is_exact(extend).then_some(extend)
    }
}

fn make_twin(f: &mut Function, nest: &Nest, id: LoopId, counter: Counter, extend: Op) -> Twin {
    let jump = f.terminator(nest.preheader(f, id));
    let [start, step] = [counter.start, counter.step].map(|value| extended(&mut Builder::before(f, jump), extend, value));
    let phi = f.add_phi(nest.header(id), f.target.word(), &[]);
    let next = Builder::before(f, counter.next).binary(op::Add, phi, step);
    f[next].flags = Flags::NSW;
    for index in 0..f.args(counter.phi).len() {
        f.push_arg(phi, if index == nest.entries[id] { start } else { next });
    }
    Twin { phi, next }
}

fn extended(b: &mut Builder, extend: Op, value: Value) -> Value {
    let (ty, word) = (b.f[value].ty, b.f.target.word());
    match b.f.constant(value) {
        Some(value) => b.constant(word, if extend == op::Sext { value } else { ty.zext(value) as i64 }),
        None => b.op(extend, word, &[value]),
    }
}
