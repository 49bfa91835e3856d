//! Removes writes whose bytes nothing reads: those to slots that are never read, and those that the same block
//! overwrites, or whose slot it ends, before anything could read them.

use rustc_hash::{FxHashMap, FxHashSet};
use weir_ir::{Binding, Bound, EntityRef, Facts, Function, Result, Slot, SlotData, Traits, Value, op};

use super::locals::forget_removed_slots;
use crate::analysis::alias::{Aliases, Location, Object};

/// How many later writes each access is compared with.
const MAX_PENDING: usize = 16;

pub fn remove_dead_stores(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let aliases = Aliases::new(facts);
    let unread = unread_slots(f, &aliases);
    let is_unread = |object| matches!(object, Object::Slot(slot) if unread[slot.index()]);
    // A debugger also follows the pointers in watched slots.
    let is_debugged = f.has_watched_slots();
    let may_go = |object| !is_debugged || matches!(object, Object::Slot(slot) if !f.slots[slot].is_watched);
    let mut dead = Vec::new();
    // What will be overwritten, and by which write, or gone before it is read.
    let mut doomed: Vec<(Location, Option<Value>)> = Vec::new();
    let gone = |object| (Location::whole(object), None);
    for block in f.block_ids() {
        doomed.clear();
        for value in f.values_rev(block).filter(|&value| f.is(value, Traits::READS_MEMORY)) {
            let slot = f[value].reference.slot().map(Object::Slot);
            match f[value].op {
                op::Store | op::Move | op::Zero => {
                    let written = Location::of(f, value);
                    let cover = doomed.iter().rev().find(|later| later.0.covers(&written)).map(|later| later.1);
                    if (is_unread(written.object) || cover.is_some()) && may_go(written.object) {
                        dead.push(Dead { write: value, cover: cover.flatten() });
                        continue;
                    }
                    if doomed.len() == MAX_PENDING {
                        doomed.remove(0);
                    }
                    doomed.push((written.untagged(), Some(value)));
                }
                op::LifetimeStart | op::LifetimeEnd if slot.is_some_and(is_unread) => {
                    dead.push(Dead { write: value, cover: None })
                }
                op::LifetimeEnd if doomed.len() < MAX_PENDING => doomed.extend(slot.map(gone)),
                op::Return => {
                    let slots = f.slots.iter().take(16 * MAX_PENDING).filter(|(_, slot)| slot.size != 0);
                    doomed.extend(slots.take(MAX_PENDING).map(|(slot, _)| gone(Object::Slot(slot))));
                    continue;
                }
                _ => {}
            }
            doomed.retain(|later| !aliases.may_read(f, value, &later.0));
        }
    }
    remove_writes(f, &aliases, &dead);
    if unread.contains(&true) {
        f.slots.values_mut().zip(unread).filter(|(_, unread)| *unread).for_each(|(slot, _)| slot.size = 0);
        forget_removed_slots(f);
    }
    f.forward_copies();
    Ok(())
}

struct Dead {
    write: Value,
    /// The later write of its block that replaces its bytes.
    cover: Option<Value>,
}

/// The variables whose homes the writes may have changed are unknown until those bytes are written again.
fn remove_writes(f: &mut Function, aliases: &Aliases, dead: &[Dead]) {
    let homes = if dead.is_empty() { Vec::new() } else { homes(f) };
    let blocks: Vec<_> = dead.chunk_by(|a, b| f[a.write].block() == f[b.write].block()).collect();
    for of_block in blocks {
        let block = f[of_block[0].write].block();
        // The homes that are hit, by the write that they wait for, and those that wait no longer or in vain.
        let (mut awaiting, mut settled) = (FxHashMap::<Value, Vec<usize>>::default(), FxHashSet::default());
        for &Dead { write, cover } in of_block {
            let written = f[write].reference.is_none().then(|| Location::of(f, write));
            for (index, home) in homes.iter().enumerate() {
                if written.is_some_and(|written| aliases.may_alias(f, &written, &home.location)) {
                    f.bind_before(write, Binding { bound: Bound::Unknown, ..home.binding });
                    match cover.filter(|_| home.is_only) {
                        Some(cover) => awaiting.entry(cover).or_default().push(index),
                        None => _ = settled.insert(index),
                    }
                }
            }
            f.remove_store(write, &[]);
        }
        let covers: Vec<_> = f.values_rev(block).filter_map(|value| Some((value, awaiting.remove(&value)?))).collect();
        for (cover, hit) in covers {
            let point = f.next(cover).expect("the terminator follows");
            let whole = hit.into_iter().filter(|&index| settled.insert(index)).map(|index| homes[index].binding);
            whole.chain(f.take_bindings(point)).for_each(|binding| f.bind_before(point, binding));
        }
    }
}

/// Besides slots, a home may be the memory for a result, or a part of a coroutine's frame.
struct Home {
    location: Location,
    binding: Binding,
    /// It is a slot, and nothing else is said of its variable.
    is_only: bool,
}

fn homes(f: &Function) -> Vec<Home> {
    let mut bindings: Vec<Binding> = f.binding_ids().map(|id| f.binding(id)).collect();
    bindings.retain(|binding| !binding.piece.variable.is_none());
    bindings.sort_by_key(|binding| binding.piece.variable);
    bindings.dedup();
    let mut homes = Vec::new();
    for of_variable in bindings.chunk_by(|a, b| a.piece.variable == b.piece.variable) {
        for &binding in of_variable {
            let Bound::At(address) = binding.bound else { continue };
            let in_slot = f[f.resolve(address)].reference.slot().map(|slot| Location::whole(Object::Slot(slot)));
            let location = in_slot.unwrap_or_else(|| Location::new(f, address, 0, binding.piece.size.into(), 0));
            homes.push(Home { location, binding, is_only: in_slot.is_some() && of_variable.len() == 1 });
        }
    }
    homes
}

fn unread_slots(f: &Function, aliases: &Aliases) -> Vec<bool> {
    let is_candidate = |(slot, data): (Slot, &SlotData)| {
        data.size != 0 && !data.is_watched && aliases.is_private(f, Object::Slot(slot))
    };
    let mut unread: Vec<bool> = f.slots.iter().map(is_candidate).collect();
    if !unread.contains(&true) {
        return unread;
    }
    for value in f.placed_values() {
        let pointers = match f[value].op {
            op::Load => &f.args(value)[..1],
            op::Move => &f.args(value)[1..2],
            // A slot that shrank to nothing might share its address.
            op::Cmp => f.args(value),
            _ => continue,
        };
        for &pointer in pointers {
            if let Object::Slot(slot) = Object::of(f, pointer) {
                unread[slot.index()] = false;
            }
        }
    }
    unread
}
