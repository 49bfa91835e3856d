//! Frame layout: what a function's frame must hold, and the offset of each slot in it.

use rustc_hash::FxHashSet;
use weir_ir::{
    Align, Arrays, CallTraits, EntityRef, Error, FrameNeeds, Function, Loc, RegSet, Result, SecondaryMap, Slot,
    SlotData, SlotKind, StackProtector, Traits, Value, op,
};

use super::ranges::{Range, Ranges, Sharing};

/// Offsets in a frame must fit 32 bits with room to spare.
const MAX_FRAME_BYTES: u64 = 1 << 30;

/// The offset of a slot that the frame leaves out.
pub const NOWHERE: u32 = u32::MAX;

/// How a function uses its frame, apart from what register allocation adds.
pub struct Usage {
    needs: FrameNeeds,
    used_slots: Vec<bool>,
}

impl Usage {
    pub fn new(f: &Function) -> Self {
        let mut used_slots = vec![false; f.slots.len()];
        let mut traits = Traits::empty();
        for value in f.placed_values().filter(|&value| !is_lifetime_mark(f, value)) {
            traits |= f.row(value).traits;
            let addresses = f.args(value).iter().filter(|&&arg| !f.is_placed(arg));
            for slot in addresses.chain([&value]).filter_map(|&user| f[user].reference.slot()) {
                used_slots[slot.index()] = true;
            }
        }
        let own = f.slots.iter().filter(|(slot, data)| used_slots[slot.index()] && data.kind != SlotKind::Incoming);
        let align = own.map(|(_, data)| data.align).max().unwrap_or_default();
        let (dynamic, is_misaligned) = (traits.contains(Traits::DYNAMIC_STACK), f.attributes.realign_stack);
        let over_aligned = align > f.target.stack_align || is_misaligned;
        let calls = traits.contains(Traits::CALL) || f.attributes.assembly_calls;
        let needs = FrameNeeds {
            align,
            is_misaligned,
            calls,
            dynamic,
            frame_pointer: dynamic
                || over_aligned
                || traits.contains(Traits::FRAME_POINTER)
                || f.attributes.frame_pointer && (calls || !f.attributes.no_leaf_frame),
            base_pointer: dynamic && over_aligned,
            has_stack_maps: f.attributes.collected && traits.contains(Traits::FRAME_POINTER),
            ..FrameNeeds::default()
        };
        Self { needs, used_slots }
    }

    /// The registers that address the frame and so cannot be allocated.
    pub fn reserved(&self, f: &Function) -> RegSet {
        let set = |needed, reg: weir_ir::Reg| if needed { reg.set() } else { RegSet::EMPTY };
        set(self.needs.frame_pointer, f.target.frame_pointer) | set(self.needs.base_pointer, f.target.base_pointer)
    }
}

/// Places the slots of an allocated function.
pub fn lay_out(f: &Function) -> Result<(FrameNeeds, SecondaryMap<Slot, u32>)> {
    let usage = Usage::new(f);
    let mut needs = usage.needs;
    for value in f.placed_values() {
        needs.saved |= f.clobbers(value);
        if f[value].op == op::Asm {
            super::statements::check_registers(f, value, usage.reserved(f))?;
        }
        if let Loc::Reg(reg) = f.locations.result(value) {
            needs.saved |= reg.set();
        }
    }
    if f.attributes.cleared_registers.only_used {
        needs.used = written_registers(f);
    }
    if needs.base_pointer && needs.saved.contains(f.target.base_pointer) {
        return Err(Error::unsupported("destroying the base pointer of a frame that is over-aligned and dynamic"));
    }
    needs.saved &= f.target.needs_saving() - usage.reserved(f);
    if f.signature.traits.contains(CallTraits::KEEPS_NOTHING) {
        needs.saved -= f.target.all_regs() - f.target.frame_pointer.set();
    }

    let mut slots = Vec::new();
    let mut offsets = SecondaryMap::with_capacity(f.slots.len());
    for (slot, data) in f.slots.iter() {
        match data.kind {
            SlotKind::Spill | SlotKind::Buffer | SlotKind::Guard | SlotKind::Landing => slots.push(slot),
            SlotKind::Local if usage.used_slots[slot.index()] => slots.push(slot),
            SlotKind::Outgoing => needs.outgoing = needs.outgoing.max(checked(data.size)?),
            SlotKind::Local => offsets[slot] = NOWHERE,
            SlotKind::Incoming => {}
        }
    }
    // Large slots choose first, so that smaller ones fit inside them.
    slots.sort_by_key(|&slot| std::cmp::Reverse(f.slots[slot].size));
    let hosts = share_by_lifetime(f, &slots);

    // Small slots go first, where offsets are short. A buffer that is overrun reaches only other buffers and the guard.
    slots.reverse();
    if f.attributes.stack_protector != StackProtector::None {
        slots.sort_by_key(|&slot| exposure(f.slots[slot]));
    }
    for &slot in slots.iter().filter(|slot| hosts[slot.index()] == **slot) {
        let data = f.slots[slot];
        offsets[slot] = checked(u64::from(needs.locals).next_multiple_of(data.align.bytes()))?;
        needs.locals = checked(data.size.max(1).saturating_add(offsets[slot].into()))?;
        needs.align = Align::max(needs.align, data.align);
    }
    slots.iter().for_each(|&slot| offsets[slot] = offsets[hosts[slot.index()]]);
    checked(u64::from(needs.locals) + u64::from(needs.outgoing) + needs.align.bytes())?;
    Ok((needs, offsets))
}

/// What a callee leaves in registers is that function's to clear.
fn written_registers(f: &Function) -> RegSet {
    let written = |value: Value| {
        let clobbers = if f.is(value, Traits::CALL) { RegSet::EMPTY } else { f.clobbers(value) };
        f.locations.result(value).reg().map_or(clobbers, |reg| clobbers | reg.set())
    };
    f.placed_values().map(written).fold(RegSet::EMPTY, |all, more| all | more)
}

/// No less than the bytes between the caller's stack pointer and the last that `f` uses, without any `Alloca`.
pub fn depth(f: &Function, needs: FrameNeeds) -> u32 {
    // In a frame that the stack pointer addresses, the incoming arguments show the distance.
    let saved = needs.saved | Usage { needs, used_slots: Vec::new() }.reserved(f);
    let (align, calls) = (needs.align.min(f.target.stack_align), needs.calls || needs.frame_pointer);
    let plain =
        FrameNeeds { locals: needs.locals, outgoing: needs.outgoing, align, saved, calls, ..Default::default() };
    let frame = f.target.isa.lay_out_frame(f, plain);
    let is_realigned = needs.align > align || needs.is_misaligned;
    let slack = if is_realigned { 2 * needs.align.max(f.target.stack_align).bytes() as u32 } else { 0 };
    frame.incoming.1.abs_diff(frame.locals.1.min(0)) + slack
}

/// How near to the guard a slot belongs. An overrun runs towards the guard, so the likeliest source of one lies last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Exposure {
    Safe,
    Buffer(Arrays),
    Guard,
}

fn exposure(slot: SlotData) -> Exposure {
    match slot.kind {
        SlotKind::Guard => Exposure::Guard,
        SlotKind::Buffer => Exposure::Buffer(slot.arrays),
        _ => Exposure::Safe,
    }
}

fn checked(bytes: u64) -> Result<u32> {
    if bytes <= MAX_FRAME_BYTES { Ok(bytes as u32) } else { Err(Error::unsupported("a stack frame above 1 GiB")) }
}

fn is_lifetime_mark(f: &Function, value: Value) -> bool {
    matches!(f[value].op, op::LifetimeStart | op::LifetimeEnd)
}

/// For each of `slots`, the slot whose bytes it uses: its own, or those of one that is never alive with it.
fn share_by_lifetime(f: &Function, slots: &[Slot]) -> Vec<Slot> {
    let mut hosts: Vec<Slot> = f.slots.keys().collect();
    if f.calls_returns_twice() {
        return hosts;
    }
    let marks = f.placed_values().filter(|&value| is_lifetime_mark(f, value));
    let mut marks: Vec<(Slot, Value)> = marks.filter_map(|mark| Some((f[mark].reference.slot()?, mark))).collect();
    marks.sort_unstable();
    // Many long lifetimes would take quadratic time. Slots past the budget keep their own bytes.
    // The number of values is no measure for it, since debug information adds some.
    let mut budget = 64 * (f.block_ids().count() + marks.len());
    let mut sharing = Sharing::new();
    for &slot in slots {
        let marks = &marks[marks.partition_point(|mark| mark.0 < slot)..marks.partition_point(|mark| mark.0 <= slot)];
        if let Some(lifetime) = lifetime(f, marks, &mut budget) {
            let (guest, class) = (f.slots[slot], |data: SlotData| (data.kind, data.arrays));
            let suits = |host: Slot| f.slots[host].align >= guest.align && class(f.slots[host]) == class(guest);
            hosts[slot.index()] = sharing.take(&lifetime, suits, || slot);
        }
    }
    hosts
}

/// The positions that a start among `marks` reaches without passing an end.
fn lifetime(f: &Function, marks: &[(Slot, Value)], budget: &mut usize) -> Option<Ranges> {
    let is_start = |mark: &Value| f[*mark].op == op::LifetimeStart;
    let mut work: Vec<Value> = marks.iter().map(|mark| mark.1).filter(is_start).collect();
    let mut seen = FxHashSet::default();
    let mut ranges = Vec::new();
    while let Some(start) = work.pop() {
        *budget = budget.checked_sub(1)?;
        let block = f[start].block();
        let later = marks[marks.partition_point(|mark| mark.1 < start)..].iter().map(|mark| mark.1);
        let end = later.take_while(|&mark| f[mark].block() == block).find(|mark| !is_start(mark));
        ranges.push(Range { start: start.as_u32(), end: end.unwrap_or(f.terminator(block)).as_u32() + 1 });
        let succs = f.succs(block).iter().filter(|succ| end.is_none() && seen.insert(succ.block));
        work.extend(succs.filter_map(|succ| f.first(succ.block)));
    }
    ranges.sort_unstable();
    let mut lifetime = Ranges::default();
    ranges.iter().for_each(|&range| lifetime.push(range));
    (!ranges.is_empty()).then_some(lifetime)
}
