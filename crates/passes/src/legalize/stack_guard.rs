//! The stack protector. A secret word lies between a function's buffers and its return address, and the function
//! checks it before it leaves, by returning or by throwing.

use weir_ir::{
    Align, Arrays, Builder, CallTraits, Cond, Facts, Function, Hint, Order, Result, Slot, SlotData, SlotKind,
    StackProtector, Type, Value, ValueData, op,
};

pub fn guard_stack(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let level = f.attributes.stack_protector;
    if level == StackProtector::None {
        return Ok(());
    }
    let buffers = buffers(f);
    let counts = |&slot: &Slot| level == StackProtector::Strong || f.slots[slot].size >= Arrays::LARGE_BYTES;
    let is_at_risk = buffers.iter().any(counts) || f.placed_values().any(|value| f[value].op == op::Alloca);
    if !is_at_risk && level != StackProtector::All {
        return Ok(());
    }
    buffers.into_iter().for_each(|slot| f.slots[slot].kind = SlotKind::Buffer);
    super::drop_unreachable(f);
    let (ty, align) = (f.target.pointer, Align::of(f.target.pointer.bytes().into()));
    let slot = f.slots.push(SlotData::new(align.bytes(), align, SlotKind::Guard));
    let copy = f.slot_addr(slot, 0);
    let volatile = |op| ValueData::new(op, Type::MEM).with_aux(Order::Volatile as i64).with_access(align, 0);
    // It is read afresh for each check, since a copy in a spill slot could be overwritten too.
    let secret = |b: &mut Builder| {
        let read = b.op(op::StackGuard, Type::MEM, &[]);
        b.result(read, 0, ty)
    };
    super::after_results(f, f.entry(), |b| {
        let secret = secret(b);
        b.add(volatile(op::StoreOrdered), &[copy, secret]);
    });

    let mut smashed = None;
    for exit in super::find(f, |value| is_exit(f, value)) {
        let (block, mut b) = (f[exit].block(), Builder::before(f, exit));
        let load = b.add(volatile(op::LoadOrdered), &[copy]);
        let (found, expected) = (b.result(load, 0, ty), secret(&mut b));
        let is_intact = b.cmp(Cond::Eq, found, expected);
        let successors = [b.f.split_block(exit), *smashed.get_or_insert_with(|| b.f.add_block())];
        b.switch_to(block);
        b.terminate(ValueData::new(op::If, Type::VOID).with_aux(Hint::Likely as i64), &[is_intact], &successors);
    }
    if let Some(block) = smashed {
        let mut b = Builder::at_end(f, block);
        b.call_library("__stack_chk_fail", &[], &[]);
        b.terminate(ValueData::new(op::Unreachable, Type::VOID), &[], &[]);
    }
    f.thread_memory();
    Ok(())
}

/// An unwinder trusts the saved registers and the return address just as a return does.
fn is_exit(f: &Function, value: Value) -> bool {
    let always_throws =
        |traits: CallTraits| traits.contains(CallTraits::NO_RETURN) && !traits.contains(CallTraits::NO_UNWIND);
    match f[value].op {
        op::Call | op::Invoke => always_throws(f.call_signature(value).traits),
        op => matches!(op, op::Return | op::TailCall | op::Resume),
    }
}

/// The slots that are used in any way but by an access at a constant offset.
fn buffers(f: &Function) -> Vec<Slot> {
    let exposed = f.placed_values().flat_map(|value| {
        let is_access = matches!(f[value].op, op::Load | op::Store | op::LoadOrdered | op::StoreOrdered);
        &f.args(value)[usize::from(is_access)..]
    });
    let slots = exposed.filter(|&&arg| f[arg].op == op::StackAddr).filter_map(|&arg| f[arg].reference.slot());
    slots.filter(|&slot| f.slots[slot].kind == SlotKind::Local).collect()
}
