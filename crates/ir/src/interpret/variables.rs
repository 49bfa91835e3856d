//! Follows bindings as an ideal debugger would, which can find every value that has run.

use std::collections::BTreeMap;

use super::{
    Binding, Bound, Datum, EntityRef, InlinedCall, Pos, Prepared, Result, Scalar, Stop, SymbolRef, Type, Value,
    Variable, Variables,
    machine::{Frame, Machine},
    memory::encode,
};

/// For each byte of each variable of one frame.
pub(super) type Held = BTreeMap<(Variable, u32), Holding>;

#[derive(Clone, Copy)]
pub(super) enum Holding {
    Byte(Scalar),
    Home(u64),
}

/// More than any chain of removed values that compaction keeps is likely to need.
const MAX_RECOMPUTED: u32 = 256;

impl Machine<'_, '_> {
    /// Runs the bindings before `point` in the innermost frame.
    pub(super) fn bind(&mut self, frame: &mut Frame, point: Value) -> Result<(), Stop> {
        let f = &frame.code.f;
        for Binding { piece, bound } in f.bindings_before(point) {
            self.memory.burn(piece.size.into())?;
            let datum = bound.value().and_then(|value| self.recall(frame, value, point, &mut { MAX_RECOMPUTED }));
            let bytes: Vec<Holding> = match (bound, datum) {
                (Bound::Value(value), Some(datum)) => {
                    let datum = self.memory.observed(f, f[value].ty, &datum);
                    encode(f, f[value].ty, &datum).into_iter().map(Holding::Byte).collect()
                }
                (Bound::At(_), Some(home)) => (0..piece.size)
                    .map(|at| Holding::Home((home.scalar().bits as u64).wrapping_add(at.into())))
                    .collect(),
                _ => Vec::new(),
            };
            // A value that is wider than its piece holds it in its low bytes.
            let skipped = if f.target.big_endian { bytes.len().saturating_sub(piece.size as usize) } else { 0 };
            for at in 0..piece.size {
                let key = (piece.variable, piece.offset + at);
                match bytes.get(skipped + at as usize) {
                    Some(&holding) => frame.held.insert(key, holding),
                    None => frame.held.remove(&key),
                };
            }
        }
        Ok(())
    }

    /// What `value` is at `point`, if it has run on every path there or can be computed from such values.
    fn recall(&mut self, frame: &Frame, value: Value, point: Value, budget: &mut u32) -> Option<Datum> {
        let Prepared { f, dominators, .. } = frame.code;
        if f.is_placed(value) {
            let (block, here) = (f[value].block(), f[point].block());
            let has_run = if block == here { value < point } else { dominators.dominates(block, here) };
            return has_run.then(|| frame.values[value.index()].clone());
        }
        *budget = budget.checked_sub(1)?;
        let args =
            f.args(value).iter().map(|&arg| self.recall(frame, arg, point, budget)).collect::<Option<Vec<_>>>()?;
        self.compute(frame, value, &args).ok()
    }

    /// Adds the variables that are in scope at the frame's current value.
    pub(super) fn show(&self, frame: &Frame, shown: &mut Variables) {
        let Prepared { name, f, .. } = frame.code;
        let inlined = &f.source.inlined;
        let instance_at =
            |pos: Pos| pos.some().map_or(0, |pos| inlined.partition_point(|it| it.first_pos <= pos.as_u32()));
        let outer = |&instance: &usize| instance.checked_sub(1).map(|index| instance_at(inlined[index].call));
        let instances: Vec<usize> = std::iter::successors(Some(instance_at(f[frame.at].pos)), outer).collect();
        for &instance in instances.iter().rev() {
            let (name, first) = match instance.checked_sub(1).map(|index| &inlined[index]) {
                Some(InlinedCall { callee: SymbolRef::Named(callee), first_variable, .. }) => (callee, *first_variable),
                Some(_) => continue,
                None => (name, 0),
            };
            let end = inlined.get(instance).map_or(f.source.variables, |next| next.first_variable).max(first);
            shown.retain(|key, _| key.0 != *name);
            for (&(variable, offset), &holding) in
                frame.held.range((Variable::from_u32(first), 0)..(Variable::from_u32(end), 0))
            {
                let byte = match holding {
                    Holding::Byte(byte) => Some(byte),
                    Holding::Home(address) => self.memory.load(self.memory.pointer(address), Type::I8).ok(),
                };
                shown.extend(
                    byte.map(|byte| ((name.clone(), Variable::from_u32(variable.as_u32() - first), offset), byte)),
                );
            }
        }
    }
}
