//! Tracks what memory holds, to remove loads of known values and stores that change nothing.
//!
//! A load looks up the nearest dominating access to the same bytes, and then walks the memory chain back to it along
//! all paths. A write that may alias ends the attempt. A store to exactly those bytes supplies the value for its
//! path, and the memory phis on the way get twins that merge the values.
//!
//! ```text
//! b0: x = Load p; If b1 b2
//! b1: Store p y; Jump b2          =>    b2: z = Phi x y
//! b2: z = Load p
//! ```

use rustc_hash::FxHashMap;
use weir_ir::{Block, Builder, EntityRef, Facts, Function, Type, Value, op};

use crate::analysis::{
    alias::{Aliases, Base, Location, accessed_type},
    dominators::Dominators,
};

/// How many memories one walk may visit.
const MAX_STEPS: usize = 96;
/// How many phis one load may be traded for.
const MAX_PHIS: usize = 8;

pub(super) struct Contents<'a> {
    aliases: Aliases<'a>,
    dominators: &'a Dominators,
    /// The newest of `known` for each (base, offset, size).
    newest: FxHashMap<(Base, i64, u64), Option<u32>>,
    known: Vec<Known>,
    /// For each memory, the last load or store whose walk saw it, and the value in the location if it is at hand.
    seen: Vec<(Value, Value)>,
    work: Vec<Value>,
    memory_phis: Vec<Value>,
    new_phis: Vec<Value>,
}

/// In the blocks that `block` dominates, a location of `memory` holds `value`.
#[derive(Clone, Copy)]
struct Known {
    value: Value,
    memory: Value,
    block: Block,
    tag: u16,
    older: Option<u32>,
}

/// What happens to a location between two memories.
#[derive(PartialEq)]
enum Fate {
    Unchanged,
    /// Some paths store to exactly its bytes.
    Stored,
    Unknown,
}

impl<'a> Contents<'a> {
    pub fn new(f: &Function, facts: &'a dyn Facts, dominators: &'a Dominators) -> Self {
        let (known, seen, work, memory_phis, new_phis) = Default::default();
        let newest = FxHashMap::with_capacity_and_hasher(f.value_count() / 8, Default::default());
        Self { aliases: Aliases::new(facts), dominators, newest, known, seen, work, memory_phis, new_phis }
    }

    /// Returns the value that `load` reads, if it is known.
    pub fn load(&mut self, f: &mut Function, load: Value) -> Option<Value> {
        let (location, memory, ty) = (Location::of(f, load), f.arg(load, 1), f[load].ty);
        let earlier = self.exchange(f, load, &location, load, memory)?;
        let same = match self.walk(f, load, &location, earlier) {
            Fate::Unchanged if f[earlier.value].ty == ty => earlier.value,
            Fate::Unchanged if is_reinterpretable(f[earlier.value].ty, ty) => {
                Builder::before(f, load).bitcast(earlier.value, ty)
            }
            Fate::Stored if f[earlier.value].ty == ty && self.memory_phis.len() <= MAX_PHIS => self.merge(f, load),
            _ => return None,
        };
        Some(same)
    }

    /// Returns the memory before `store` if it holds the stored value already, and as the same type: a store with
    /// another tag changes which later loads may see it.
    pub fn store(&mut self, f: &Function, store: Value) -> Option<Value> {
        let (location, value) = (Location::of(f, store).untagged(), f.arg(store, 1));
        let earlier = self.exchange(f, store, &location, value, store)?;
        (earlier.value == value
            && earlier.tag == f[store].tag
            && self.walk(f, store, &location, earlier) == Fate::Unchanged)
            .then(|| f.arg(store, 2))
    }

    pub fn finish(mut self, f: &mut Function) {
        f.remove_trivial_phis(&mut self.new_phis);
    }

    /// Records what `access` shows of `location`, and returns what the nearest dominating access showed.
    fn exchange(&mut self, f: &Function, access: Value, at: &Location, value: Value, memory: Value) -> Option<Known> {
        let block = f[access].block();
        let newest = self.newest.entry((at.base, at.offset, at.size)).or_default();
        let mut older = newest.replace(self.known.len() as u32);
        while let Some(known) = older.map(|index| &self.known[index as usize])
            && !self.dominators.dominates(known.block, block)
        {
            older = known.older;
        }
        self.known.push(Known { value, memory, block, tag: f[access].tag, older });
        let known = self.known[older? as usize];
        Some(Known { value: f.resolve(known.value), memory: f.resolve(known.memory), ..known })
    }

    /// Follows all paths from the memory that `access` takes back to that of `earlier`.
    fn walk(&mut self, f: &Function, access: Value, location: &Location, earlier: Known) -> Fate {
        self.seen.resize(f.value_count(), Default::default());
        self.seen[earlier.memory.index()] = (access, earlier.value);
        self.memory_phis.clear();
        self.work.clear();
        self.work.extend(f.memory_arg(access));
        let (mut fate, mut steps) = (Fate::Unchanged, 0);
        while let Some(memory) = self.work.pop().map(|memory| f.resolve(memory)) {
            let seen = &mut self.seen[memory.index()];
            if seen.0 == access {
                continue;
            }
            *seen = (access, Value::NONE);
            steps += if f[memory].op == op::Phi { f.args(memory).len() } else { 1 };
            match f[memory].op {
                _ if steps > MAX_STEPS => return Fate::Unknown,
                op::Entry => return Fate::Unknown,
                op::Phi => {
                    self.memory_phis.push(memory);
                    self.work.extend(f.args(memory));
                }
                _ if !self.aliases.may_write(f, memory, location) => self.work.extend(f.args(memory).last()),
                op::Store
                    if accessed_type(f, memory) == accessed_type(f, access)
                        && Location::of(f, memory).is_same(location) =>
                {
                    (seen.1, fate) = (f.arg(memory, 1), Fate::Stored);
                }
                _ => return Fate::Unknown,
            }
        }
        fate
    }

    /// Builds the value that `load` reads from those that its walk found.
    fn merge(&mut self, f: &mut Function, load: Value) -> Value {
        for &memory in &self.memory_phis {
            self.seen[memory.index()].1 = f.add_phi(f[memory].block(), f[load].ty, &[]);
        }
        for &memory in &self.memory_phis {
            let phi = self.seen[memory.index()].1;
            for index in 0..f.args(memory).len() {
                f.push_arg(phi, self.value_in(f, f.arg(memory, index)));
            }
            self.new_phis.push(phi);
        }
        self.value_in(f, f.arg(load, 1))
    }

    fn value_in(&self, f: &Function, mut memory: Value) -> Value {
        loop {
            memory = f.resolve(memory);
            match self.seen[memory.index()].1.some() {
                Some(value) => return value,
                None => memory = f.arg(memory, f.args(memory).len() - 1),
            }
        }
    }
}

fn is_reinterpretable(from: Type, to: Type) -> bool {
    from.bits() == to.bits() && (matches!(from.bits(), 32 | 64) || from.is_vector() && to.is_vector())
}
