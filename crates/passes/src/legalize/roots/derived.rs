//! Hides derived `ref`s from the collector. An optimized one may lie outside its object, so one that would be live
//! across a collection is kept as a base and a distance, and is added up again at each use.
//!
//! A base is a `ref` that no `PtrAdd` of this function made. Where derived `ref`s merge, so do their bases.

use weir_ir::{Builder, EntityRef, Function, SecondaryMap, Value, op};

use super::{Safepoint, after_definition};
use crate::analysis::groups::Groups;

pub fn rebuild_at_uses(f: &mut Function, safepoints: &[Safepoint]) {
    let operands = |user| f.args(user).iter().enumerate().map(move |(index, arg)| (arg.as_u32(), (user, index)));
    let uses = f.placed_values().flat_map(operands).filter(|&(arg, _)| f[Value::from_u32(arg)].ty.is_ref());
    let uses = Groups::new(f.value_count(), &uses.collect::<Vec<_>>());
    let mut bases = Bases { is_derived: derived_refs(f, &uses), known: SecondaryMap::new(), unfinished: Vec::new() };

    let mut crossing: Vec<Value> = safepoints.iter().flat_map(|(_, live)| live).copied().collect();
    crossing.retain(|value| bases.is_derived[value.index()]);
    crossing.sort_unstable();
    crossing.dedup();
    let found: Vec<Value> = crossing.iter().map(|&pointer| bases.of(f, pointer)).collect();
    bases.finish(f);

    let distances: Vec<_> =
        crossing.iter().zip(&found).map(|(&pointer, &base)| distance(f, pointer, f.resolve(base))).collect();
    for ((pointer, base), distance) in crossing.into_iter().zip(found).zip(distances) {
        for &(user, index) in uses.get(pointer.index()) {
            let is_phi = f[user].op == op::Phi;
            let point = if is_phi { f.terminator(f.preds(f[user].block())[index].block) } else { user };
            f.args_mut(user)[index] = Builder::before(f, point).binary(op::PtrAdd, base, distance);
        }
    }
    f.forward_copies();
}

fn derived_refs(f: &Function, uses: &Groups<(Value, usize)>) -> Vec<bool> {
    let mut is_derived = vec![false; f.value_count()];
    let mut work: Vec<Value> = f.placed_values().filter(|&it| f[it].op == op::PtrAdd && f[it].ty.is_ref()).collect();
    while let Some(value) = work.pop() {
        if !std::mem::replace(&mut is_derived[value.index()], true) {
            let users = uses.get(value.index()).iter().map(|used| used.0);
            work.extend(users.filter(|&user| matches!(f[user].op, op::Phi | op::Select | op::Copy | op::Freeze)));
        }
    }
    is_derived
}

fn distance(f: &mut Function, pointer: Value, base: Value) -> Value {
    if f[pointer].op == op::PtrAdd && f.arg(pointer, 0) == base {
        return f.arg(pointer, 1);
    }
    after_definition(f, pointer, |b| {
        let [end, start] = [pointer, base].map(|value| b.bitcast(value, b.f.target.word()));
        b.binary(op::Sub, end, start)
    })
}

struct Bases {
    is_derived: Vec<bool>,
    known: SecondaryMap<Value, Value>,
    /// The phis and selects of bases whose operands are still the derived `ref`s.
    unfinished: Vec<Value>,
}

impl Bases {
    fn of(&mut self, f: &mut Function, pointer: Value) -> Value {
        let (mut chain, mut value) = (Vec::new(), pointer);
        while self.is_derived[value.index()] && self.known[value].is_none() {
            if matches!(f[value].op, op::Phi | op::Select) {
                let args = f.args(value).to_vec();
                self.known[value] = match f[value].op {
                    op::Phi => f.add_phi(f[value].block(), f[value].ty, &args),
                    _ => Builder::before(f, value).select(args[0], args[1], args[2]),
                };
                self.unfinished.push(self.known[value]);
            } else {
                chain.push(value);
                value = f.arg(value, 0);
            }
        }
        let base = self.known[value].some().unwrap_or(value);
        chain.into_iter().for_each(|link| self.known[link] = base);
        base
    }

    fn finish(&mut self, f: &mut Function) {
        let mut phis = Vec::new();
        while let Some(merge) = self.unfinished.pop() {
            for index in 0..f.args(merge).len() {
                f.args_mut(merge)[index] = self.of(f, f.arg(merge, index));
            }
            phis.extend((f[merge].op == op::Phi).then_some(merge));
        }
        f.remove_trivial_phis(&mut phis);
    }
}
