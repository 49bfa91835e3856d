//! The stack frame. From high addresses to low it holds the incoming arguments, the saved registers, the locals,
//! whatever `Alloca` adds, the outgoing arguments, and the bytes that belong to a callee.
//!
//! A frame pointer points to a record among the saved registers: the caller's frame pointer and the return address.

use smallvec::SmallVec;
use weir_ir::{CallTraits, Emitter, Frame, FrameNeeds, Function, Reg, RegSet, Target, Type, Unwind};

use super::{Access, Address, Cpu};

/// The least size of the gap below a stack, and how much of the stack a function may leave untouched.
const PAGE: i64 = 4096;
const MAX_UNPROBED: i64 = 1024;

/// Offsets count from the stack pointer at the entry.
#[derive(Default)]
pub struct SaveArea {
    pub places: SmallVec<[(Reg, i32); 16]>,
    /// How far below that it reaches.
    pub depth: i32,
    pub record: i32,
}

impl SaveArea {
    /// Gives each of `regs` `size` more bytes, from the top down.
    pub fn push(&mut self, regs: impl IntoIterator<Item = Reg>, size: i32) {
        for reg in regs {
            self.depth += size;
            self.places.push((reg, -self.depth));
        }
    }

    pub fn saves(&self, reg: Reg) -> bool {
        self.places.iter().any(|place| place.0 == reg)
    }

    /// Stores or loads each of `places` by itself, while the stack pointer is `step` lower.
    pub fn transfer<C: Cpu>(out: &mut Emitter, places: &[(Reg, i32)], access: fn(Type) -> Access, step: i32) {
        for &(reg, offset) in places {
            let ty = if out.f.target.float_regs.contains(reg) { Type::F64 } else { out.f.target.pointer };
            C::access(out, access(ty), reg, Address::Offset(C::SP, (offset + step).into()));
        }
    }
}

/// The registers that a function must save, the return address among them.
pub fn saved_registers(target: &Target, needs: FrameNeeds) -> RegSet {
    let when = |is_needed, regs| if is_needed { regs } else { RegSet::EMPTY };
    needs.saved
        | when(needs.frame_pointer, target.frame_pointer.set())
        | when(needs.base_pointer, target.base_pointer.set())
        | when(needs.frame_pointer || needs.calls, target.link)
}

/// Whether the function keeps its argument registers just below its stack arguments.
pub fn has_homes(f: &Function) -> bool {
    f.signature.traits.contains(CallTraits::HAS_HOMES)
}

pub fn lay_out<C: Cpu>(f: &Function, needs: FrameNeeds) -> Frame {
    let (target, area, bottom) = (f.target, C::save_area(f, needs), bottom::<C>(f.target, needs));
    let is_empty = area.depth == 0 && needs.locals + needs.outgoing == 0 && !needs.calls;
    let size = if is_empty {
        0
    } else {
        (area.depth as u32 + needs.locals + bottom as u32).next_multiple_of(target.stack_align.bytes() as u32)
    };
    let locals = match () {
        _ if needs.base_pointer => (target.base_pointer, bottom),
        _ if needs.dynamic || needs.has_stack_maps && needs.align <= target.stack_align => {
            (target.frame_pointer, bottom - size as i32 - area.record)
        }
        _ => (C::SP, bottom),
    };
    let incoming = if needs.frame_pointer {
        (target.frame_pointer, C::LINKAGE - area.record)
    } else {
        (C::SP, C::LINKAGE + size as i32)
    };
    Frame { needs, locals, incoming, outgoing: (C::SP, C::LINKAGE), size }
}

pub fn prologue<C: Cpu>(out: &mut Emitter) {
    let (Frame { needs, size, .. }, target) = (out.frame, out.f.target);
    let (area, step) = first_step::<C>(out);
    if size == 0 && area.places.is_empty() {
        return;
    }
    C::save(out, &area, step);
    for &(reg, offset) in &area.places {
        out.code.unwind(Unwind::Saved(dwarf(target, reg), offset - C::FRAME_ADDRESS));
    }
    if needs.frame_pointer {
        C::add_offset(out, target.frame_pointer, C::SP, (step + area.record).into());
        out.code.unwind(Unwind::Cfa(dwarf(target, target.frame_pointer), C::FRAME_ADDRESS - area.record));
    }
    let reckon_from = |out: &mut Emitter, reg| {
        if !needs.frame_pointer {
            out.code.unwind(Unwind::Cfa(dwarf(target, reg), C::FRAME_ADDRESS + size as i32));
        }
    };
    let (rest, probes) = (i64::from(size) - i64::from(step), probes(out));
    if probes || needs.align > target.stack_align {
        C::add_offset(out, C::SCRATCH, C::SP, -rest);
        C::clear_low_bits(out, C::SCRATCH, needs.align.max(target.stack_align).bytes().ilog2().into());
        reckon_from(out, C::SCRATCH);
        descend::<C>(out, C::SCRATCH, probes);
        reckon_from(out, C::SP);
    } else if rest > 0 {
        C::lower_stack(out, rest);
        reckon_from(out, C::SP);
    }
    if needs.base_pointer {
        C::copy(out, target.base_pointer, C::SP);
    }
    out.code.open = None;
}

/// Takes the frame down, and then `leave` appends the instruction that leaves the function.
pub fn epilogue<C: Cpu>(out: &mut Emitter, leave: impl FnOnce(&mut Emitter)) {
    let (Frame { needs, size, .. }, target) = (out.frame, out.f.target);
    let (area, step) = first_step::<C>(out);
    if size == 0 && area.places.is_empty() {
        return leave(out);
    }
    out.code.unwind(Unwind::Remember);
    if needs.dynamic || needs.align > target.stack_align {
        C::add_offset(out, C::SP, target.frame_pointer, (-area.record - step).into());
    } else if size as i32 > step {
        C::add_offset(out, C::SP, C::SP, (size as i32 - step).into());
    }
    if needs.frame_pointer || size as i32 > step {
        out.code.unwind(Unwind::Cfa(dwarf(target, C::SP), C::FRAME_ADDRESS + step));
    }
    C::restore(out, &area, step);
    area.places.iter().for_each(|&(reg, _)| out.code.unwind(Unwind::Reloaded(dwarf(target, reg))));
    leave(out);
    out.code.unwind(Unwind::Restore);
}

/// Sets `to` to the address of new bytes, and moves the outgoing arguments below them.
pub fn alloca<C: Cpu>(out: &mut Emitter, to: Reg, negated_size: Reg, align: i64) {
    let (needs, target) = (out.frame.needs, out.f.target);
    let bottom = i64::from(bottom::<C>(target, needs));
    C::add(out, to, C::SP, negated_size);
    C::add_offset(out, to, to, bottom);
    C::clear_low_bits(out, to, (align as u64).max(needs.align.max(target.stack_align).bytes()).ilog2().into());
    C::add_offset(out, C::SCRATCH, to, -bottom);
    descend::<C>(out, C::SCRATCH, out.f.attributes.probe_stack);
}

/// Moves the stack pointer to `limit`. With `probes`, it touches every page from the old top to the new.
fn descend<C: Cpu>(out: &mut Emitter, limit: Reg, probes: bool) {
    let touch = |out: &mut Emitter| C::access(out, Access::store(Type::I8), limit, Address::Offset(C::SP, -1));
    if probes {
        let start = out.code.bytes.len();
        touch(out);
        C::lower_stack(out, PAGE);
        C::repeat_while_above(out, limit, start);
    }
    C::set_stack(out, limit);
    if probes {
        touch(out);
    }
}

fn probes(out: &Emitter) -> bool {
    out.f.attributes.probe_stack && i64::from(out.frame.size) + out.frame.needs.align.bytes() as i64 > MAX_UNPROBED
}

/// The saved registers, and how far the stack pointer moves with them.
fn first_step<C: Cpu>(out: &Emitter) -> (SaveArea, i32) {
    let (area, size) = (C::save_area(out.f, out.frame.needs), out.frame.size as i32);
    let least = (area.depth as u32).next_multiple_of(out.f.target.stack_align.bytes() as u32) as i32 + C::LINKAGE;
    let step = match size {
        _ if C::ONE_STEP == 0 => area.depth,
        _ if size <= C::ONE_STEP && !probes(out) => size,
        _ => least.min(size),
    };
    (area, step)
}

/// The bytes below the locals.
fn bottom<C: Cpu>(target: &Target, needs: FrameNeeds) -> i32 {
    (C::LINKAGE as u32 + needs.outgoing).next_multiple_of(needs.align.max(target.stack_align).bytes() as u32) as i32
}

/// The saved link register is the return address.
fn dwarf(target: &Target, reg: Reg) -> u16 {
    if target.link == reg.set() { target.dwarf_return_address } else { target.dwarf_registers[reg.index()] }
}
