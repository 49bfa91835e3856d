//! Which accesses need a check. One that stays within a live local or a variable of this module does not, nor one
//! whose bytes have been checked since anything last could free them.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{Block, CallTraits, EntityRef, EntitySet, Facts, Function, Order, Probes, Slot, Value, op};

use crate::analysis::{
    alias::{Aliases, Base, Location, Object},
    known_bits::upper_bound,
};
use crate::instrument::access::Access;

/// How many earlier checks of one address an access is compared with.
const MAX_EARLIER: usize = 4;

/// The size and the block of each check of one address.
type Checks = SmallVec<[(u64, Block); 1]>;

/// The accesses to check, in the order of each block, and the slots that checked accesses may reach.
pub fn find(f: &Function, facts: &dyn Facts, probes: Probes) -> (Vec<Access>, EntitySet<Slot>) {
    let (aliases, dominators, lifetimes) = (Aliases::new(facts), f.dominators(), Lifetimes::new(f, probes));
    let (mut needed, mut exposed) = (Vec::new(), EntitySet::new());
    let mut checked: FxHashMap<(Value, Base, i64), Checks> = FxHashMap::default();
    let states = states_at_start(f, &lifetimes);
    for &block in dominators.preorder() {
        let mut state = states[block.index()].expect("the block is reachable");
        for value in f.values(block) {
            let mut safe_operands = SmallVec::<[usize; 2]>::new();
            for access in Access::of(f, value).into_iter().filter(|access| access.size > 0 && !access.is_of_probe(f)) {
                let location = access.location(f);
                let is_inside = |it: &Location| aliases.is_within_object(f, it) && lifetimes.is_alive(state, it.object);
                if reach(f, location).as_ref().is_some_and(is_inside) {
                    safe_operands.push(access.operand);
                    continue;
                }
                let earlier = checked.entry((state.epoch, location.base, location.offset)).or_default();
                let covers = |&(size, at): &(u64, Block)| size >= access.size && dominators.dominates(at, block);
                if !earlier.iter().rev().take(MAX_EARLIER).any(covers) {
                    earlier.push((access.size, block));
                    needed.push(access);
                }
            }
            let others = f.args(value).iter().enumerate().filter(|(index, _)| !safe_operands.contains(index));
            others
                .filter(|(_, arg)| f[**arg].op == op::StackAddr)
                .filter_map(|(_, &arg)| f[arg].reference.slot())
                .for_each(|slot| _ = exposed.insert(slot));
            state = lifetimes.after(f, value, state);
        }
    }
    (needed, exposed)
}

/// All the bytes that `location` may be, counted from the start of its object. That is known for `table[byte]`.
fn reach(f: &Function, location: Location) -> Option<Location> {
    let Base::Pointer(pointer) = location.base else { return Some(location) };
    let (op::PtrAdd, &[start, bytes]) = (f[pointer].op, f.args(pointer)) else { return None };
    let farthest = match (f[bytes].op, f.args(bytes)) {
        (op::Shl, &[index, count]) => {
            upper_bound(f, index)?.checked_mul(1u128.checked_shl(f.constant(count)? as u32)?)?
        }
        _ => upper_bound(f, bytes)?,
    };
    Some(Location::new(f, start, location.offset, u64::try_from(farthest).ok()?.checked_add(location.size)?, 0))
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct State {
    /// The last value that may have changed what can be touched, or the first of a block where several such meet.
    epoch: Value,
    /// A bit for each slot with a lifetime that has surely started and not ended.
    alive: u128,
}

/// For each slot that has a lifetime, its bit. Those beyond the last bit have none, and are never surely alive.
struct Lifetimes(FxHashMap<Slot, u128>);

impl Lifetimes {
    fn new(f: &Function, probes: Probes) -> Self {
        let mut bits = FxHashMap::default();
        let starts =
            f.placed_values().filter(|&value| f[value].op == op::LifetimeStart && probes.contains(Probes::SCOPES));
        for slot in starts.filter_map(|start| f[start].reference.slot()) {
            let next = 1u128.unbounded_shl(bits.len() as u32);
            bits.entry(slot).or_insert(next);
        }
        Self(bits)
    }

    fn is_alive(&self, state: State, object: Object) -> bool {
        let Object::Slot(slot) = object else { return true };
        self.0.get(&slot).is_none_or(|bit| state.alive & bit != 0)
    }

    fn after(&self, f: &Function, value: Value, state: State) -> State {
        let bit = || f[value].reference.slot().and_then(|slot| self.0.get(&slot)).copied().unwrap_or(0);
        match f[value].op {
            op::LifetimeStart => State { alive: state.alive | bit(), ..state },
            op::LifetimeEnd => State { epoch: value, alive: state.alive & !bit() },
            op::Call | op::Invoke | op::Asm if f.promises(value).contains(CallTraits::NO_WRITE) => state,
            op::LoadOrdered | op::StoreOrdered if Order::from_aux(f[value].aux) == Order::Volatile => state,
            op::Store | op::Move | op::Zero | op::Prefetch | op::Landmark | op::Phi => state,
            _ if f.is(value, weir_ir::Traits::WRITES_MEMORY) => State { epoch: value, ..state },
            _ => state,
        }
    }
}

fn states_at_start(f: &Function, lifetimes: &Lifetimes) -> Vec<Option<State>> {
    let (order, mut has_changed) = (f.reverse_postorder(), true);
    let (mut at_start, mut at_end) = (vec![None::<State>; f.block_count()], vec![None::<State>; f.block_count()]);
    while std::mem::take(&mut has_changed) {
        for &block in &order {
            let meet = |a: State, b: State| State {
                epoch: if a.epoch == b.epoch { a.epoch } else { f.head(block) },
                alive: a.alive & b.alive,
            };
            let incoming = f.preds(block).iter().filter_map(|pred| at_end[pred.block.index()]);
            // A block where two epochs have met keeps its own, so that the walks end.
            let settled = at_start[block.index()].filter(|state| state.epoch == f.head(block));
            let state = incoming.chain(settled).reduce(meet).unwrap_or(State { epoch: f.entry(), alive: 0 });
            if at_start[block.index()].replace(state) != Some(state) {
                at_end[block.index()] =
                    Some(f.values(block).fold(state, |state, value| lifetimes.after(f, value, state)));
                has_changed = true;
            }
        }
    }
    at_start
}
