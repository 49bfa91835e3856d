//! Frees the reads of a watched slot, whose writes must stay. A twin takes each write too, and all the reads.
//!
//! ```text
//! Store s x                Store t x; Store s x
//! y = Load s        =>     y = Load t
//! ```
//!
//! The twin then becomes values like any other slot.

use smallvec::SmallVec;
use weir_ir::{EntityRef, Function, SecondaryMap, Slot, SlotData, Value, op};

use super::{Access, Scan, Shape, slot_address};

/// A larger slot may have to stay whole, and then its twin would only double the writes.
const MAX_BYTES: u64 = 64;

/// Makes each watched slot `Fixed`, and says whether any got a twin.
pub(super) fn add_twins(f: &mut Function, scan: &mut Scan) -> bool {
    let mut twins = SecondaryMap::<Slot, Slot>::new();
    let mut users = Vec::new();
    for slot in f.slots.keys().filter(|&slot| f.slots[slot].is_watched).collect::<Vec<_>>() {
        let shape = std::mem::replace(&mut scan.shapes[slot.index()], Shape::Fixed);
        let ops = scan
            .accesses
            .get(slot.index())
            .iter()
            .filter_map(|access| if let Access::Op(op) = access { Some(*op) } else { None });
        let reads = |op: Value| {
            source_of(f, op).is_some_and(|index| slot_address(f, f.arg(op, index)).is_some_and(|it| it.0 == slot))
        };
        if shape != Shape::Fixed && f.slots[slot].size <= MAX_BYTES && !f.attributes.collected && ops.clone().any(reads)
        {
            twins[slot] = f.slots.push(SlotData { is_watched: false, ..f.slots[slot] });
            users.extend(ops);
        }
    }
    users.sort_unstable();
    users.dedup();
    users.iter().for_each(|&user| share(f, user, &twins));
    !users.is_empty()
}

/// Which argument of `access` is the address that it reads.
fn source_of(f: &Function, access: Value) -> Option<usize> {
    match f[access].op {
        op::Load => Some(0),
        op::Move => Some(1),
        _ => None,
    }
}

fn share(f: &mut Function, access: Value, twins: &SecondaryMap<Slot, Slot>) {
    let in_twin = |f: &mut Function, index: usize| {
        let (slot, offset) = slot_address(f, f.arg(access, index))?;
        Some(f.slot_addr(twins[slot].some()?, offset))
    };
    if let Some(index) = source_of(f, access)
        && let Some(address) = in_twin(f, index)
    {
        f.args_mut(access)[index] = address;
    }
    let (mut data, mut args) = (f[access], SmallVec::<[Value; 3]>::from(f.args(access)));
    match (data.op, data.reference.slot()) {
        (op::Load, _) => return,
        (_, Some(marked)) => data = data.with_ref(twins[marked]),
        (_, None) => {
            let Some(address) = in_twin(f, 0) else { return };
            args[0] = address;
        }
    }
    let write = f.create(data, &args);
    f.insert_before(access, write);
    f.args_mut(access)[args.len() - 1] = write;
}
