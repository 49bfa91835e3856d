//! The parts of calling conventions that several CPUs have in common.

use weir_ir::*;

/// Places `size` more bytes among the stack arguments.
pub fn on_stack(assignment: &mut Assignment, size: u64, align: u64) -> Result<ArgLoc> {
    let offset = u64::from(assignment.stack_size).next_multiple_of(align);
    if offset + size > 1 << 30 {
        return Err(Error::unsupported("passing more than 1 GiB on the stack"));
    }
    assignment.stack_size = (offset + size) as u32;
    Ok(ArgLoc::Stack(offset as u32))
}

pub fn too_many_results() -> Error {
    Error::unsupported("returning more values than fit in registers")
}

/// The scalars that a value of type `ty` consists of, in order and with their offsets.
pub fn scalars(f: &Function, ty: Type) -> impl Iterator<Item = (Type, u32)> {
    let mut pending = vec![(ty, 0)];
    std::iter::from_fn(move || {
        loop {
            let (ty, offset) = pending.pop()?;
            let Some(aggregate) = ty.as_aggregate().map(|id| &f.aggregates[id]) else { return Some((ty, offset)) };
            let fields = aggregate.fields.iter().rev().filter(|_| aggregate.size > 0);
            pending.extend(fields.map(|&(ty, at)| (ty, offset + at)));
        }
    })
}

/// Stores the registers that may hold variadic arguments into a new slot of `size` bytes.
pub fn save_registers(b: &mut Builder, size: u64, values: &[(Reg, Value)], offset: impl Fn(Reg) -> i64) -> Slot {
    let slot = b.f.add_slot(size, Align::of(16));
    let area = b.f.slot_addr(slot, 0);
    values.iter().for_each(|&(reg, value)| _ = b.store(area, offset(reg), value, Align::of(8)));
    slot
}

/// How a `va_list` leads to the saved registers of one kind.
pub struct SaveArea {
    /// The field that counts bytes from the pointer in the field `base`. The registers are used up at `limit`.
    pub counter: i64,
    pub base: i64,
    pub limit: i64,
    pub step: i64,
    /// The field that points to the next argument on the stack, where each takes eight bytes.
    pub stack: i64,
}

/// `va_arg`, for a value that takes one register.
pub fn next_argument(b: &mut Builder, list: Value, ty: Type, area: SaveArea) -> Value {
    let (pointer, align) = (b.f.target.pointer, Align::of(4));
    let used = b.load(Type::I32, list, area.counter, align);
    let [stack, saved] = [area.stack, area.base].map(|offset| b.load(pointer, list, offset, align));
    let (is_saved, distance) = (b.cmp_const(Cond::Lt, used, area.limit), b.resize(op::Sext, used, b.f.target.word()));
    let (saved, more, rest) =
        (b.binary(op::PtrAdd, saved, distance), b.binary_const(op::Add, used, area.step), b.offset(stack, 8));
    for (offset, if_saved, otherwise) in [(area.counter, more, used), (area.stack, stack, rest)] {
        let next = b.select(is_saved, if_saved, otherwise);
        b.store(list, offset, next, align);
    }
    let address = b.select(is_saved, saved, stack);
    b.load(ty, address, 0, align)
}
