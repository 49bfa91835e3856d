//! Removes writes whose bytes nothing reads: those to slots that are never read, and those that the same block
//! overwrites, or whose slot it ends, before anything could read them.

use weir_ir::{Binding, Bound, EntityRef, Facts, Function, Piece, Result, Slot, SlotData, Traits, Value, op};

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
    // What will be overwritten or gone before it is read.
    let mut doomed: Vec<Location> = Vec::new();
    for block in f.block_ids() {
        doomed.clear();
        for value in f.values_rev(block).filter(|&value| f.is(value, Traits::READS_MEMORY)) {
            let slot = f[value].reference.slot().map(Object::Slot);
            match f[value].op {
                op::Store | op::Move | op::Zero => {
                    let written = Location::of(f, value);
                    let is_dead = is_unread(written.object) || doomed.iter().any(|later| later.covers(&written));
                    if is_dead && may_go(written.object) {
                        dead.push(value);
                        continue;
                    }
                    if doomed.len() == MAX_PENDING {
                        doomed.remove(0);
                    }
                    doomed.push(written.untagged());
                }
                op::LifetimeStart | op::LifetimeEnd if slot.is_some_and(is_unread) => dead.push(value),
                op::LifetimeEnd if doomed.len() < MAX_PENDING => doomed.extend(slot.map(Location::whole)),
                op::Return => {
                    let slots = f.slots.iter().take(16 * MAX_PENDING).filter(|(_, slot)| slot.size != 0);
                    doomed.extend(slots.take(MAX_PENDING).map(|(slot, _)| Location::whole(Object::Slot(slot))));
                    continue;
                }
                _ => {}
            }
            doomed.retain(|later| !aliases.may_read(f, value, later));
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

/// The variables whose homes the writes may have changed become unknown.
fn remove_writes(f: &mut Function, aliases: &Aliases, writes: &[Value]) {
    let homes = if writes.is_empty() { Vec::new() } else { homes(f) };
    for &write in writes {
        if f[write].reference.is_none() {
            let written = Location::of(f, write);
            let hit: Vec<_> = homes.iter().copied().filter(|(home, _)| aliases.may_alias(f, &written, home)).collect();
            for (_, piece) in hit {
                f.bind_before(write, Binding { piece, bound: Bound::Unknown });
            }
        }
        f.remove_store(write, &[]);
    }
}

/// Besides slots, a home may be the memory for a result, or a part of a coroutine's frame.
fn homes(f: &Function) -> Vec<(Location, Piece)> {
    let home = |Binding { piece, bound }| {
        let Bound::At(address) = bound else { return None };
        let in_slot = f[f.resolve(address)].reference.slot().map(|slot| Location::whole(Object::Slot(slot)));
        Some((in_slot.unwrap_or_else(|| Location::new(f, address, 0, piece.size.into(), 0)), piece))
    };
    f.binding_ids().map(|id| f.binding(id)).filter_map(home).collect()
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
