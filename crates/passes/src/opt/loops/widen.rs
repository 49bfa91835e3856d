//! Gives a narrow counter that is extended in its loop a pointer-wide twin, which takes over the addresses and the
//! exit test. An extension reaches the counter through arithmetic that does not wrap.
//!
//! ```text
//! i = Phi 0 (Add +nsw i 1)                 w = Phi 0 (Add w 1); i = Trunc w
//! PtrAdd p (Sext (Add +nsw i row))    =>   PtrAdd p (Add w (Sext row))
//! ```

use rustc_hash::FxHashMap;
use weir_ir::{Builder, Facts, Flags, Function, Op, Result, Value, ValueData, op};

use super::{Counter, ExitTest, LoopId, Nest, ROOT};
use crate::analysis::known_bits::known_bits;

/// How many ops may lie between an extension and a counter.
const MAX_DEPTH: u32 = 3;

/// A counter's phi and next value, extended.
#[derive(Clone, Copy)]
struct Twin {
    phi: Value,
    next: Value,
}

pub fn widen_counters(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let Some(nest) = Nest::new(f) else { return Ok(()) };
    let mut widener = Widener { nest: &nest, twins: FxHashMap::default(), widened: Vec::new() };
    for &block in nest.dominators.preorder().iter().filter(|&&block| nest.loops.of(block) != ROOT) {
        let id = nest.loops.of(block);
        let mut cursor = f.cursor(block);
        while let Some(value) = cursor.next(f) {
            if !matches!(f[value].op, op::Sext | op::Zext) || f[value].ty != f.target.word() {
                continue;
            }
            let (asked, narrow) = (f[value].op, f.arg(value, 0));
            // Both extensions of a natural number are the same.
            let other = (asked == op::Zext && is_natural(f, narrow)).then_some(op::Sext);
            let mut extensions = [asked].into_iter().chain(other).filter(|_| !nest.is_invariant(f, id, narrow));
            if let Some(extend) = extensions.find(|&extend| widener.can_widen(f, id, narrow, extend, MAX_DEPTH)) {
                let wide = widener.widen(f, id, narrow, extend, value);
                f.replace(value, wide);
            }
        }
    }
    for (id, counter, twin, extend) in widener.widened {
        if f.is_placed(counter.phi) {
            nest.exit_test(f, id)
                .filter(|test| test.counter.phi == counter.phi)
                .inspect(|test| widen_test(f, &nest, id, test, twin, extend));
            take_from_twin(f, counter, twin);
        }
    }
    f.forward_copies();
    Ok(())
}

struct Widener<'a> {
    nest: &'a Nest,
    twins: FxHashMap<(Value, Op), Twin>,
    widened: Vec<(LoopId, Counter, Twin, Op)>,
}

impl Widener<'_> {
    /// Whether `narrow` is made of invariants and counters of the loop by ops that commute with `extend`.
    fn can_widen(&self, f: &Function, id: LoopId, narrow: Value, extend: Op, depth: u32) -> bool {
        if self.nest.is_invariant(f, id, narrow) {
            return true;
        }
        if let Some((_, counter)) = self.nest.counter(f, narrow).filter(|found| found.0 == id) {
            return exact_extension(f, self.nest, id, counter, extend).is_some();
        }
        let commutes = match f[narrow].op {
            op::Add | op::Sub | op::Mul => true,
            op::Shl => {
                f.constant(f.arg(narrow, 1)).is_some_and(|count| (0..f[narrow].ty.bits().into()).contains(&count))
            }
            _ => false,
        };
        commutes
            && depth > 0
            && f[narrow].flags.contains(no_wrap(extend))
            && f.args(narrow).iter().all(|&arg| self.can_widen(f, id, arg, extend, depth - 1))
    }

    /// Builds the extension of `narrow` before `point`.
    fn widen(&mut self, f: &mut Function, id: LoopId, narrow: Value, extend: Op, point: Value) -> Value {
        let nest = self.nest;
        if nest.is_invariant(f, id, narrow) {
            return extended_before_loop(f, nest, id, extend, narrow);
        }
        if let Some((_, counter)) = nest.counter(f, narrow).filter(|found| found.0 == id)
            && let Some(exact) = exact_extension(f, nest, id, counter, extend)
        {
            let twin = *self.twins.entry((counter.phi, exact)).or_insert_with(|| {
                let twin = make_twin(f, nest, id, counter, exact);
                self.widened.push((id, counter, twin, exact));
                twin
            });
            return if narrow == counter.phi { twin.phi } else { twin.next };
        }
        let operation = f[narrow].op;
        let [left, right] = [0, 1].map(|index| self.widen(f, id, f.arg(narrow, index), extend, point));
        Builder::before(f, point).binary(operation, left, right)
    }
}

fn no_wrap(extend: Op) -> Flags {
    if extend == op::Sext { Flags::NSW } else { Flags::NUW }
}

fn is_natural(f: &Function, value: Value) -> bool {
    known_bits(f, value).is_non_negative()
}

/// Whether the counter starts at zero or above and only grows.
fn counts_up(f: &Function, counter: Counter) -> bool {
    is_natural(f, counter.start) && is_natural(f, counter.step) && f[counter.next].flags.contains(Flags::NSW)
}

/// An extension that commutes with the counter's step, and agrees with `extend` on all its values.
fn exact_extension(f: &Function, nest: &Nest, id: LoopId, counter: Counter, extend: Op) -> Option<Op> {
    if f[counter.phi].ty.bits() < 8 || f[f.after_phis(nest.header(id))].op == op::LandingPad {
        return None;
    }
    if counts_up(f, counter) {
        Some(op::Sext)
    } else {
        f[counter.next].flags.contains(no_wrap(extend)).then_some(extend)
    }
}

fn make_twin(f: &mut Function, nest: &Nest, id: LoopId, counter: Counter, extend: Op) -> Twin {
    let [start, step] = [counter.start, counter.step].map(|value| extended_before_loop(f, nest, id, extend, value));
    let phi = f.add_phi(nest.header(id), f.target.word(), &[]);
    let next = Builder::before(f, counter.next).binary(op::Add, phi, step);
    f[next].flags = Flags::NSW;
    for index in 0..f.args(counter.phi).len() {
        f.push_arg(phi, if index == nest.entries[id] { start } else { next });
    }
    Twin { phi, next }
}

fn widen_test(f: &mut Function, nest: &Nest, id: LoopId, test: &ExitTest, twin: Twin, extend: Op) {
    let needed = match test.cond {
        cond if cond.is_equality() => extend,
        cond if cond.is_signed() => op::Sext,
        _ => op::Zext,
    };
    if needed == extend || counts_up(f, test.counter) {
        let (branch, bound) = (f.terminator(test.latch), extended_before_loop(f, nest, id, needed, test.bound));
        let tested = if test.tested == test.counter.phi { twin.phi } else { twin.next };
        let cond = if test.back == 0 { test.cond } else { test.cond.negated() };
        f.args_mut(branch)[0] = Builder::before(f, branch).cmp(cond, tested, bound);
    }
}

fn take_from_twin(f: &mut Function, counter: Counter, twin: Twin) {
    let ty = f[counter.phi].ty;
    f.rewrite(counter.next, ValueData::new(op::Trunc, ty), &[twin.next]);
    let narrow = f.create(ValueData::new(op::Trunc, ty), &[twin.phi]);
    let last_phi = f.phis(f[twin.phi].block()).last().unwrap_or(twin.phi);
    f.insert_after(last_phi, narrow);
    f.replace(counter.phi, narrow);
}

fn extended_before_loop(f: &mut Function, nest: &Nest, id: LoopId, extend: Op, value: Value) -> Value {
    let (ty, word, jump) = (f[value].ty, f.target.word(), f.terminator(nest.preheader(f, id)));
    match f.constant(value) {
        Some(value) => f.make_const(word, if extend == op::Sext { value } else { ty.zext(value) as i64 }),
        None => Builder::before(f, jump).op(extend, word, &[value]),
    }
}
