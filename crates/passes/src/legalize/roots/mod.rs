//! Keeps each `ref` in a frame slot during the calls that may collect, and lists those slots.
//!
//! Until here a `ref` names an object, wherever that lies. From here on it is a plain address, and none is live
//! across such a call: each is stored before and loaded afresh after. So no later pass, the register allocator
//! included, needs to know of collection.
//!
//! ```text
//! q = PtrAdd p i                Store &root p
//! Call f                  =>    StackMap {root}; Call f
//! Load q                        Load (PtrAdd (Load &root) i)
//! ```

mod bindings;
mod derived;
mod objects;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use weir_ir::{Align, Block, Builder, EntityRef, Error, Facts, Function, Result, SecondaryMap, Slot, Type, Value, op};

use self::objects::Objects;
use super::{after_results, find};
use crate::{
    analysis::{groups::Groups, liveness::Liveness},
    codegen::{
        predict,
        ranges::{Sharing, live_ranges},
    },
    opt::ssa::SsaUpdater,
};

/// A call that may collect, and the `ref`s that are live across it, ascending.
type Safepoint = (Value, Vec<Value>);

pub fn save_roots(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    if !f.attributes.collected {
        return Ok(());
    }
    let calls = find(f, |value| may_collect(f, value));
    if calls.iter().any(|&call| f[call].op == op::Invoke) || !calls.is_empty() && f.calls_returns_twice() {
        return Err(Error::unsupported("catching an exception or returning twice around a call that may collect"));
    } else if calls.iter().any(|&call| f.call_signature(call).results.iter().any(|result| result.ty == Type::F80)) {
        return Err(Error::unsupported("an f80 as the result of a call that may collect"));
    } else if !calls.is_empty() {
        predict::run(f, facts)?;
        let (_, crossed) = find_safepoints(f);
        derived::rebuild_at_uses(f, &crossed);
        save(f);
        debug_assert!(find_safepoints(&mut f.clone()).1.iter().all(|(_, live)| live.is_empty()));
    }
    for cast in find(f, |value| f[value].op == op::RefCast) {
        f[cast].op = op::Bitcast;
    }
    Ok(())
}

fn may_collect(f: &Function, value: Value) -> bool {
    matches!(f[value].op, op::Call | op::Invoke) && f.call_signature(value).may_collect()
}

/// Renumbers the function. The calls are ascending.
fn find_safepoints(f: &mut Function) -> (Liveness, Vec<Safepoint>) {
    *f = f.compacted();
    let (liveness, mut safepoints) = (Liveness::new(f), Vec::new());
    let is_ref = |&value: &Value| f[value].ty.is_ref() && f.is_placed(value);
    for block in f.blocks().rev() {
        let mut live = BTreeSet::new();
        liveness.for_each_live_out(f, block, |value| live.extend(Some(value).filter(is_ref)));
        for value in f.values_rev(block).take_while(|&value| f[value].op != op::Phi) {
            live.remove(&value);
            if may_collect(f, value) {
                safepoints.push((value, live.iter().copied().collect()));
            }
            live.extend(f.args(value).iter().copied().filter(is_ref));
        }
    }
    safepoints.reverse();
    (liveness, safepoints)
}

/// Where the roots are kept.
#[derive(Default)]
struct Roots {
    slots: SecondaryMap<Value, Slot>,
    /// The root that each store saves, or that each load gets back.
    accesses: FxHashMap<Value, Value>,
}

fn save(f: &mut Function) {
    objects::add_tokens(f);
    let (liveness, mut safepoints) = find_safepoints(f);
    let ranges = live_ranges(f, &liveness);
    let objects = Objects::remove_tokens(f);
    let live_objects: Vec<_> = safepoints.iter_mut().map(|(_, live)| objects.take_live(live)).collect();

    let pairs = safepoints.iter().flat_map(|(call, live)| live.iter().map(|root| (root.as_u32(), *call)));
    let crossings = Groups::new(ranges.len(), &pairs.collect::<Vec<_>>());
    let (mut roots, mut sharing, word) = (Roots::default(), Sharing::new(), u64::from(f.target.pointer.bytes()));
    for root in (0..ranges.len()).map(Value::new).filter(|root| !crossings.get(root.index()).is_empty()) {
        roots.slots[root] = sharing.take(&ranges[root.index()], |_| true, || f.add_slot(word, Align::of(word)));
        roots.store(f, root, crossings.get(root.index()));
    }
    for ((call, live), objects) in safepoints.iter().zip(live_objects) {
        let slots = live.iter().map(|&root| roots.slots[root]).chain(objects);
        let slots: Vec<_> = slots.map(|slot| f.leaf(op::Imm, f.target.pointer, 0, slot)).collect();
        Builder::before(f, *call).op(op::StackMap, Type::MEM, &slots);
    }
    roots.reload(f, &safepoints);
    f.thread_memory();
    if f.has_bindings() {
        bindings::follow_moves(f, &roots, &safepoints);
    }
}

fn live_across(safepoints: &[Safepoint], call: Value) -> Option<&[Value]> {
    safepoints.binary_search_by_key(&call, |safepoint| safepoint.0).ok().map(|index| &safepoints[index].1[..])
}

/// Builds directly after `value`, and after the phis or results that come with it.
fn after_definition<T>(f: &mut Function, value: Value, build: impl FnOnce(&mut Builder) -> T) -> T {
    let following = std::iter::successors(f.next(value), |&next| f.next(next));
    let last = following.take_while(|&next| matches!(f[next].op, op::Phi | op::Param | op::Result)).last();
    after_results(f, last.unwrap_or(value), build)
}

impl Roots {
    /// Stores `root` where it is defined, or before the first `calls` on each path if that is no more frequent.
    /// The collector keeps the slot current from then on.
    fn store(&mut self, f: &mut Function, root: Value, calls: &[Value]) {
        let (dominators, mut first) = (f.dominators(), calls.to_vec());
        first.sort_unstable_by_key(|&call| (dominators.rank(f[call].block()), call));
        first.dedup_by(|later, earlier| dominators.dominates(f[*earlier].block(), f[*later].block()));
        let frequency = |value: &Value| u64::from(f.frequency(f[*value].block()));
        let is_early = first.iter().map(frequency).sum::<u64>() > frequency(&root);
        let (address, align) = (f.slot_addr(self.slots[root], 0), f.slots[self.slots[root]].align);
        let mut store = |b: &mut Builder| _ = self.accesses.insert(b.store(address, 0, root, align), root);
        match is_early {
            true => after_definition(f, root, store),
            false => first.into_iter().for_each(|call| store(&mut Builder::before(f, call))),
        }
    }

    /// Treats each root as a variable that each call assigns, by a load. Selection drops the loads that go unused.
    fn reload(&mut self, f: &mut Function, safepoints: &[Safepoint]) {
        let count = f.value_count();
        // For each root, the block that last assigned it, and the value there: a call if its load is yet to be made.
        let mut latest = vec![(Block::NONE, Value::NONE); count];
        let (mut definitions, mut uses, mut assigned) = (Vec::new(), Vec::new(), Vec::new());
        for block in f.block_ids() {
            let mut cursor = f.cursor(block);
            while let Some(value) = cursor.next(f) {
                for index in 0..f.args(value).len() {
                    let root = f.arg(value, index);
                    if self.slots[root].is_none() {
                    } else if f[value].op == op::Phi || latest[root.index()].0 != block {
                        uses.push((root.as_u32(), (value, index)));
                    } else {
                        f.args_mut(value)[index] = self.current(f, root, &mut latest[root.index()].1);
                    }
                }
                let own = (!self.slots[value].is_none()).then_some(value);
                for &root in live_across(safepoints, value).unwrap_or(own.as_slice()) {
                    let (earlier, _) = std::mem::replace(&mut latest[root.index()], (block, value));
                    assigned.extend((earlier != block).then_some(root));
                }
            }
            for root in assigned.drain(..) {
                definitions.push((root.as_u32(), (block, self.current(f, root, &mut latest[root.index()].1))));
            }
        }
        let (definitions, uses) = (Groups::new(count, &definitions), Groups::new(count, &uses));
        let dominators = f.dominators();
        let (mut ssa, mut phis) = (SsaUpdater::new(f, &dominators), Vec::new());
        for root in (0..count).filter(|&root| !uses.get(root).is_empty()) {
            ssa.start(f.target.reference());
            definitions.get(root).iter().for_each(|&(block, value)| ssa.define(block, value));
            for &(user, index) in uses.get(root) {
                f.args_mut(user)[index] = ssa.at_use(f, user, index);
            }
            phis.extend(ssa.finish(f));
        }
        f.remove_trivial_phis(&mut phis);
    }

    fn current(&mut self, f: &mut Function, root: Value, latest: &mut Value) -> Value {
        if f[*latest].op == op::Call {
            let (address, align) = (f.slot_addr(self.slots[root], 0), f.slots[self.slots[root]].align);
            *latest = after_results(f, *latest, |b| b.load(b.f[root].ty, address, 0, align));
            self.accesses.insert(*latest, root);
        }
        *latest
    }
}
