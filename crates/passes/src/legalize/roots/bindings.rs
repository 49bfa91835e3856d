//! Keeps variables true when objects move. A variable that holds a `ref` lives in that root's slot during a call that
//! may collect, and shows nothing if the collector does not update it.

use std::collections::{BTreeMap, BTreeSet};

use weir_ir::{Binding, Block, Bound, Edge, EntityRef, Function, Piece, Slot, Traits, Value, op};

use super::{Roots, Safepoint, live_across};
use crate::analysis::dataflow::{self, Forward};

/// What holds on every path to a point.
#[derive(Clone, Default, PartialEq)]
struct State {
    /// The pieces that the source binds to a `ref`, with that binding, or `Unknown` where paths disagree.
    pieces: BTreeMap<Piece, Bound>,
    /// The bound `ref`s that no collection has passed, and those that their slots hold.
    fresh: BTreeSet<Value>,
    saved: BTreeSet<Value>,
}

struct Walk<'a> {
    roots: &'a Roots,
    safepoints: &'a [Safepoint],
    is_bound: Vec<bool>,
    is_used: Vec<bool>,
}

pub fn follow_moves(f: &mut Function, roots: &Roots, safepoints: &[Safepoint]) {
    let mut walk =
        Walk { roots, safepoints, is_bound: vec![false; f.value_count()], is_used: vec![false; f.value_count()] };
    for value in f.placed_values() {
        f.args(value).iter().for_each(|arg| walk.is_used[arg.index()] = true);
        f.bindings_before(value).filter_map(|it| moving(f, it.bound)).for_each(|it| walk.is_bound[it.index()] = true);
    }
    let at_start = dataflow::solve(f, &f.reverse_postorder(), &mut Flow { f, walk: &walk, at_end: State::default() });
    let mut lists = Vec::new();
    for (block, state) in f.block_ids().zip(at_start) {
        walk.block(f, block, state.unwrap_or_default(), &mut |point, bindings| lists.push((point, bindings)));
    }
    for (point, bindings) in lists {
        f.take_bindings(point);
        for (Binding { piece, bound }, slot) in bindings {
            let bound = slot.some().map_or(bound, |slot| Bound::At(f.slot_addr(slot, 0)));
            f.bind_before(point, Binding { piece, bound });
        }
    }
}

/// The `ref` that a binding names, unless that is a constant.
fn moving(f: &Function, bound: Bound) -> Option<Value> {
    bound.value().filter(|&value| f[value].ty.is_ref() && !f.is(value, Traits::LEAF))
}

impl State {
    fn merged(&self, other: &Self) -> Self {
        let common = |piece: &Piece| match (self.pieces.get(piece), other.pieces.get(piece)) {
            (Some(&a), Some(&b)) if a == b => (*piece, a),
            _ => (*piece, Bound::Unknown),
        };
        let pieces = self.pieces.keys().chain(other.pieces.keys()).map(common).collect();
        Self { pieces, fresh: &self.fresh & &other.fresh, saved: &self.saved & &other.saved }
    }
}

struct Flow<'a> {
    f: &'a Function,
    walk: &'a Walk<'a>,
    at_end: State,
}

impl Forward for Flow<'_> {
    type State = State;

    fn walk(&mut self, block: Block, start: &State) {
        self.at_end = self.walk.block(self.f, block, start.clone(), &mut |_, _| {});
    }

    fn along(&mut self, _: Edge) -> &State {
        &self.at_end
    }

    fn meet(known: &mut State, arriving: &State) -> bool {
        let merged = known.merged(arriving);
        std::mem::replace(known, merged) != *known
    }
}

/// A binding, or the slot in which its piece lives instead.
type Shown = (Binding, Slot);

impl Walk<'_> {
    /// Reports what the bindings before each value become.
    fn block(&self, f: &Function, block: Block, mut state: State, report: &mut impl FnMut(Value, Vec<Shown>)) -> State {
        let mut shown = Vec::new();
        for value in f.values(block) {
            for binding @ Binding { piece, bound } in f.bindings_before(value) {
                let is_apart = |other: &Piece| {
                    piece.offset + piece.size <= other.offset || other.offset + other.size <= piece.offset
                };
                state.pieces.retain(|other, _| other.variable != piece.variable || is_apart(other));
                if moving(f, bound).is_some() {
                    state.pieces.insert(piece, bound);
                    shown.push(self.show(&state, piece, bound));
                } else {
                    shown.push((binding, Slot::NONE));
                }
            }
            let root = self.roots.accesses.get(&value).copied();
            if let Some(live) = live_across(self.safepoints, value) {
                state.fresh.clear();
                state.saved = live.iter().copied().filter(|root| self.is_bound[root.index()]).collect();
                shown.extend(state.pieces.iter().map(|(&piece, &bound)| self.show(&state, piece, bound)));
            } else if let Some(root) = root.filter(|_| f[value].op == op::Store) {
                let is_displaced = |other: Value| other != root && self.roots.slots[other] == self.roots.slots[root];
                state.saved.retain(|&other| !is_displaced(other));
                let lost = state.pieces.iter().filter(|(_, bound)| bound.value().is_none_or(is_displaced));
                shown.extend(lost.map(|(&piece, &bound)| self.show(&state, piece, bound)));
            }
            if !shown.is_empty() && !matches!(f[value].op, op::Phi | op::Param | op::Result) {
                report(value, std::mem::take(&mut shown));
            }
            if self.is_bound[value.index()] {
                // In a loop, this is another object than the one that was bound.
                state.pieces.values_mut().filter(|it| it.value() == Some(value)).for_each(|it| *it = Bound::Unknown);
                state.saved.remove(&value);
                state.fresh.insert(value);
            } else if let Some(root) = root.filter(|_| f[value].op == op::Load && self.is_used[value.index()]) {
                // Other paths into the next join may have the root only in a register.
                let holders = state.pieces.iter().filter(|(_, bound)| bound.value() == Some(root));
                shown.extend(
                    holders.map(|(&piece, bound)| (Binding { piece, bound: bound.map(|_| Some(value)) }, Slot::NONE)),
                );
            }
        }
        state
    }

    fn show(&self, state: &State, piece: Piece, bound: Bound) -> Shown {
        match bound {
            Bound::Value(root) | Bound::At(root) if state.fresh.contains(&root) => {
                (Binding { piece, bound }, Slot::NONE)
            }
            Bound::Value(root) if state.saved.contains(&root) => (Binding { piece, bound }, self.roots.slots[root]),
            _ => (Binding { piece, bound: Bound::Unknown }, Slot::NONE),
        }
    }
}
