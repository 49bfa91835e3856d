//! Spill slots, and where each value is stored into its slot.
//!
//! The walk requests a store wherever a live value loses its last register. A store that another one dominates is
//! redundant, since an SSA value never changes. The rest are replaced by one at the definition if that is no more frequent.

use smallvec::SmallVec;
use weir_ir::{Block, EntityRef, Function, Loc, Reg, Slot, Value, op};

use super::{
    bundles::Bundles,
    moves::{new_spill_slot, transfer, unplaced_transfer},
};
use crate::{analysis::dominators::Dominators, codegen::ranges::Sharing};

pub struct Spills<'a> {
    dominators: &'a Dominators,
    bundles: &'a Bundles,
    /// By leader.
    slots: Vec<Slot>,
    /// `None` where no two bundles may share a slot.
    sharing: Option<Sharing<(Slot, u64)>>,
    /// For each value, a block in which it has been stored.
    stored_in: Vec<Block>,
    /// (value, the rank of the store's block, the store)
    stores: Vec<(Value, u32, Value)>,
}

impl<'a> Spills<'a> {
    pub fn new(f: &Function, dominators: &'a Dominators, bundles: &'a Bundles) -> Self {
        Self {
            dominators,
            bundles,
            slots: vec![Slot::NONE; f.value_count()],
            sharing: (!f.calls_returns_twice()).then(Sharing::new),
            stored_in: vec![Block::NONE; f.value_count()],
            stores: Vec::new(),
        }
    }

    /// Where to get a value that is in no register.
    pub fn source(&mut self, f: &mut Function, value: Value) -> Loc {
        if !f.is_placed(value) {
            return Loc::None;
        }
        let leader = self.bundles.leader(value);
        if self.slots[leader.index()].is_none() {
            let size = self.bundles.size(leader);
            let mut new = || (new_spill_slot(f, size), size);
            self.slots[leader.index()] = match &mut self.sharing {
                Some(sharing) => sharing.take(self.bundles.ranges(leader), |slot| slot.1 == size, new).0,
                None => new().0,
            };
        }
        Loc::Slot(self.slots[leader.index()])
    }

    pub fn is_slot_of(&self, loc: Loc, value: Value) -> bool {
        loc == Loc::Slot(self.slots[self.bundles.leader(value).index()])
    }

    /// The slot of a phi whose predecessors put it there.
    pub fn born_in_slot(&mut self, f: &mut Function, phi: Value) -> Loc {
        self.stored_in[phi.index()] = f[phi].block();
        self.source(f, phi)
    }

    /// Makes sure that `value`, which is in `reg` before `point`, is in its slot from there on. Within a block,
    /// requests come in program order.
    pub fn request(&mut self, f: &mut Function, point: Value, value: Value, reg: Reg) {
        let block = f[point].block();
        if self.stored_in[value.index()].some().is_none_or(|stored| !self.dominators.dominates(stored, block)) {
            let slot = self.source(f, value);
            self.stores.push((value, self.dominators.rank(block), transfer(f, point, value, Loc::Reg(reg), slot)));
            self.stored_in[value.index()] = block;
        }
    }

    /// Keeps only the cheapest set of stores for each value. One that is defined before there is a frame can be stored
    /// no earlier than after `prologues`, each of which comes with what the registers hold there.
    pub fn place(
        &mut self,
        f: &mut Function,
        is_frameless: impl Fn(Block) -> bool,
        prologues: &[(Value, &[(Reg, Value)])],
    ) {
        self.stores.sort_unstable();
        for stores in self.stores.chunk_by(|a, b| a.0 == b.0) {
            let (value, _, first) = stores[0];
            let (mut covering, mut cost, mut count) = (Block::NONE, 0, 0);
            for &(_, _, store) in stores {
                let block = f[store].block();
                if !covering.is_none() && self.dominators.dominates(covering, block) {
                    f.remove(store);
                } else {
                    (covering, cost, count) = (block, cost + u64::from(f.frequency(block)), count + 1);
                }
            }
            let mut earliest: SmallVec<[(Value, Loc); 2]> = SmallVec::new();
            if !is_frameless(f[value].block())
                || stores.iter().any(|store| f.is_placed(store.2) && is_frameless(f[store.2].block()))
            {
                earliest.push((end_of_definition(f, value), f.locations.result(value)));
            } else {
                let holder = |contents: &[(Reg, Value)]| {
                    contents.iter().find(|held| held.1 == value).map(|held| Loc::Reg(held.0))
                };
                earliest
                    .extend(prologues.iter().filter_map(|&(prologue, contents)| Some((prologue, holder(contents)?))));
            }
            // Each further store also takes space, so many of them must be much rarer.
            let early_cost: u64 = earliest.iter().map(|&(after, _)| u64::from(f.frequency(f[after].block()))).sum();
            if cost + cost * count.min(16) / 4 >= early_cost {
                stores.iter().for_each(|store| remove_if_placed(f, store.2));
                for (after, from) in earliest {
                    let store = unplaced_transfer(f, value, from, f.locations.result(first));
                    f[store].pos = f[after].pos;
                    f.insert_after(after, store);
                }
            }
        }
    }
}

fn remove_if_placed(f: &mut Function, value: Value) {
    if f.is_placed(value) {
        f.remove(value);
    }
}

/// The last of the phis, parameters or results that come into being together with `value`.
fn end_of_definition(f: &Function, value: Value) -> Value {
    let kind = f[value].op;
    let is_grouped = matches!(kind, op::Phi | op::Param | op::Result);
    let following = std::iter::successors(f.next(value), |&next| f.next(next));
    following.take_while(|&next| is_grouped && f[next].op == kind).last().unwrap_or(value)
}
