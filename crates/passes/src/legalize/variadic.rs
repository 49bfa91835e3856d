//! The arguments that match a `...`. Either they join those on the stack, where one pointer can walk them all, or the
//! target keeps them in a `va_list` of its own design.

use weir_ir::{Align, Assignment, Builder, Function, Reg, Slot, Type, Value};

/// The registers in which they may arrive.
pub fn registers(f: &Function, fixed: &Assignment) -> Vec<(Reg, Type)> {
    let (target, missing) = (f.target, f.target.isa.missing_registers(f));
    match (&fixed.variadic_homes, target.abi.va_list()) {
        (None, Some(own)) => own.registers(fixed).into_iter().filter(|&(reg, _)| !missing.contains(reg)).collect(),
        (homes, _) => homes.iter().flat_map(|homes| &homes.1).map(|&reg| (reg, target.word())).collect(),
    }
}

/// Stores what those registers hold, and returns the slot.
pub fn save(b: &mut Builder, fixed: &Assignment, values: &[(Reg, Value)], incoming: Slot) -> Slot {
    let target = b.f.target;
    let Some((first, _)) = fixed.variadic_homes else {
        return target.abi.va_list().map_or(incoming, |own| own.save(b, values));
    };
    let (homes, size) = (b.f.slot_addr(incoming, 0), target.word().bytes());
    for (index, &(_, value)) in (0..).zip(values) {
        b.store(homes, (first + index * size as i32).into(), value, Align::of(size.into()));
    }
    incoming
}

pub fn start(b: &mut Builder, list: Value, fixed: &Assignment, saved: Slot, incoming: Slot) {
    let target = b.f.target;
    let Some((first, _)) = fixed.variadic_homes else {
        return target.abi.va_list().into_iter().for_each(|own| own.start(b, list, fixed, saved, incoming));
    };
    let next = b.f.slot_addr(incoming, first.into());
    b.store(list, 0, next, Align::of(target.pointer.bytes().into()));
}
