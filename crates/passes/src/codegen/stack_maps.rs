//! Turns the slots that each `StackMap` lists into offsets from the frame pointer.

use weir_ir::{CallMap, Emitter, Error, Result, Slot, StackMaps, StackObject, Value, op};

/// The maps of the calls that follow `markers`, but for where those end.
pub fn describe(out: &Emitter, markers: impl ExactSizeIterator<Item = Value>) -> Result<StackMaps> {
    let f = out.f;
    if f.attributes.collected && f.placed_values().filter(|&value| f[value].op == op::StackMap).count() > markers.len()
    {
        return Err(Error::new("a stack map must be the last memory op before its call"));
    } else if markers.len() == 0 {
        return Ok(StackMaps::default());
    } else if out.frame.locals.0 != f.target.frame_pointer {
        return Err(Error::unsupported("a call that may collect in a frame that is aligned beyond the stack"));
    }
    let offset = |slot: Slot| out.slot_address(slot).1;
    let object = |(&slot, refs): (&Slot, &std::sync::Arc<[u32]>)| StackObject {
        offset: offset(slot),
        size: f.slots[slot].size as u32,
        refs: refs.to_vec(),
    };
    let mut objects: Vec<_> = f.stack_objects.iter().map(object).collect();
    objects.sort_by_key(|object| object.offset);
    let call = |marker: Value| {
        let mut map = CallMap::default();
        for slot in f.data_args(marker).iter().filter_map(|&operand| f[operand].reference.slot()) {
            if f.stack_objects.contains_key(&slot) { &mut map.objects } else { &mut map.roots }.push(offset(slot));
        }
        map.roots.sort_unstable();
        map.objects.sort_unstable();
        map
    };
    Ok(StackMaps { objects, calls: markers.map(call).collect() })
}
