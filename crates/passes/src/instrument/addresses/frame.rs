//! The locals that a checked access may reach become one frame, with forbidden bytes around each.
//!
//! ```text
//! mark, description, function | local | gap | local | gap
//! ```
//!
//! The frame is on the stack, or else the runtime lends one that stays forbidden after the return. The shadow of the
//! stack is clear outside such frames, so only the bytes that differ from that are written.

use std::{fmt::Write, ops::Range};

use rustc_hash::FxHashMap;
use weir_ir::{
    Align, Block, Builder, Cond, EntitySet, Function, Hint, Passing, Probes, Slot, SlotKind, SymbolRef, Type, Value,
    ValueData, op,
};

use super::{GRANULE, LEAST_GAP, Sanitizer};
use crate::instrument::{address_of, exits, insert_ahead, insert_before, own_address_with, start_of, when, word_align};

// What the shadow holds.
const BEFORE_LOCALS: u8 = 0xf1;
const BETWEEN_LOCALS: u8 = 0xf2;
const AFTER_LOCALS: u8 = 0xf3;
const RETURNED: u8 = 0xf5;
const OUT_OF_SCOPE: u8 = 0xf8;

// What the first word of a frame holds.
const IN_USE: i64 = 0x41b5_8ab3;
const RETIRED: i64 = 0x45e0_360e;

/// That of the header, and of the gaps around what `Alloca` reserves.
const HEADER_BYTES: u64 = 32;
/// The runtime lends frames of this size times a power of two, up to the last class.
const LEAST_LENT_BYTES: u64 = 64;
const LAST_CLASS: u32 = 10;
/// The runtime takes back frames of a greater class itself.
const LAST_INLINE_CLASS: u32 = 4;
/// The runtime writes a longer run of equal shadow.
const MAX_INLINE_RUN: usize = 64;

struct Layout {
    offsets: FxHashMap<Slot, u64>,
    size: u64,
    align: Align,
    /// While every local is alive.
    shadow: Vec<u8>,
    description: String,
}

impl Layout {
    fn new(f: &Function, slots: &[Slot]) -> Self {
        let align = slots.iter().map(|&slot| f.slots[slot].align).fold(Align::of(LEAST_GAP), Align::max);
        let (mut offsets, mut shadow, mut description) = (FxHashMap::default(), Vec::new(), slots.len().to_string());
        let (mut end, mut filler) = (HEADER_BYTES, BEFORE_LOCALS);
        for &slot in slots {
            let (size, start) =
                (f.slots[slot].size.max(1), end.next_multiple_of(f.slots[slot].align.bytes().max(LEAST_GAP)));
            shadow.resize((start / GRANULE) as usize, std::mem::replace(&mut filler, BETWEEN_LOCALS));
            shadow.resize(((start + size) / GRANULE) as usize, 0);
            shadow.extend(Some((size % GRANULE) as u8).filter(|&rest| rest != 0));
            let name = f.slot_names.get(&slot).map_or("", |name| name);
            _ = write!(description, " {start} {size} {} {name}", name.len());
            offsets.insert(slot, start);
            end = start + size + gap_after(size);
        }
        let size = end.next_multiple_of(HEADER_BYTES);
        shadow.resize((size / GRANULE) as usize, AFTER_LOCALS);
        Self { offsets, size, align, shadow, description }
    }

    fn granules(&self, f: &Function, slot: Slot) -> Range<usize> {
        let start = self.offsets[&slot];
        (start / GRANULE) as usize..(start + f.slots[slot].size.max(1)).div_ceil(GRANULE) as usize
    }

    fn class(&self) -> u32 {
        (self.size.next_power_of_two().max(LEAST_LENT_BYTES) / LEAST_LENT_BYTES).ilog2()
    }
}

/// A larger object is likely to be missed by more.
fn gap_after(size: u64) -> u64 {
    match size {
        ..=16 => LEAST_GAP,
        17..=128 => 32,
        129..=512 => 64,
        513..=4096 => 128,
        _ => 256,
    }
}

/// A parameter that lies in its caller's frame has no gaps, so the function works on a copy.
pub fn copy_parameters(f: &mut Function) {
    for param in f.results(f.entry()).collect::<Vec<_>>() {
        let Passing::ByVal { size, align } = f.signature.params[f[param].aux as usize].passing else { continue };
        // A tail call may be given it, when the frame is gone.
        if f.blocks().any(|block| f[f.terminator(block)].op == op::TailCall) {
            return;
        }
        let slot = f.add_slot(size.into(), align);
        let (copy, twin) = (f.slot_addr(slot, 0), f.create(f[param], &[]));
        f.insert_after(param, twin);
        f.replace(param, copy);
        f.forward_copies();
        let start = start_of(f, Block::ENTRY);
        insert_ahead(f, start, |b| {
            b.add(ValueData::new(op::Move, Type::MEM).with_aux(size.into()).with_access(align, 0), &[copy, twin])
        });
    }
}

impl Sanitizer {
    pub(super) fn guard_slots(&mut self, f: &mut Function, exposed: &EntitySet<Slot>) {
        let slots: Vec<Slot> = exposed.iter().filter(|&slot| f.slots[slot].kind == SlotKind::Local).collect();
        if slots.is_empty() {
            return;
        }
        let layout = Layout::new(f, &slots);
        let slot_of =
            |f: &Function, value: Value| f[value].reference.slot().filter(|slot| layout.offsets.contains_key(slot));
        let marks: Vec<(Value, Slot)> =
            f.placed_values().filter_map(|value| Some((value, slot_of(f, value)?))).collect();
        let (mut is_scoped, mut at_entry) = (EntitySet::new(), layout.shadow.clone());
        for &(_, slot) in
            marks.iter().filter(|it| f[it.0].op == op::LifetimeStart && self.probes.contains(Probes::SCOPES))
        {
            is_scoped.insert(slot);
            at_entry[layout.granules(f, slot)].fill(OUT_OF_SCOPE);
        }

        let (start, leaving) = (start_of(f, Block::ENTRY), exits(f));
        let (base, lent) = insert_ahead(f, start, |b| self.enter(b, &layout, &at_entry));
        for (mark, slot) in marks {
            if is_scoped.contains(slot) {
                let shadow = if f[mark].op == op::LifetimeStart { &layout.shadow } else { &at_entry };
                let granules = layout.granules(f, slot);
                self.write_shadow(&mut Builder::before(f, mark), base, granules.start, &shadow[granules], |_| true);
            }
            f.replace(mark, f.arg(mark, 0));
        }
        f.forward_copies();
        for exit in leaving {
            insert_before(f, exit, |b| self.leave(b, &layout, &at_entry, base, lent));
        }
        move_into_frame(f, base, |f, address| Some(layout.offsets[&slot_of(f, address)?] as i64 + f[address].aux));
        slots.into_iter().for_each(|slot| f.slots[slot].size = 0);
    }

    /// Gives the frame's address, and if it may be lent, that of the lent frame or null.
    fn enter(&mut self, b: &mut Builder, layout: &Layout, shadow: &[u8]) -> (Value, Option<Value>) {
        let slot = b.f.add_slot(layout.size, layout.align);
        let (on_stack, align) = (b.f.slot_addr(slot, 0), word_align(b.f));
        // A second return would find the frame given back.
        let can_borrow =
            layout.class() <= LAST_CLASS && layout.align.bytes() <= HEADER_BYTES && !b.f.calls_returns_twice();
        let lent = (can_borrow && self.probes.intersects(Probes::RETURNS | Probes::ALL_RETURNS))
            .then(|| self.borrow(b, layout));
        let base = match lent {
            None => b.op(op::Freeze, b.f.target.pointer, &[on_stack]),
            Some(lent) => {
                let has_none = b.cmp_const(Cond::Eq, lent, 0);
                b.select(has_none, on_stack, lent)
            }
        };
        let [function, description] = own_address_with(b, &[layout.description.as_bytes(), &[0]].concat());
        for (index, word) in (0..).zip([b.constant(b.f.target.word(), IN_USE), description, function]) {
            b.store(base, index * align.bytes() as i64, word, align);
        }
        self.write_shadow(b, base, 0, shadow, |index| shadow[index] != 0);
        (base, lent)
    }

    fn borrow(&mut self, b: &mut Builder, layout: &Layout) -> Value {
        let (pointer, size) = (b.f.target.pointer, b.constant(b.f.target.word(), layout.size as i64));
        if self.probes.contains(Probes::ALL_RETURNS) {
            return self.runtime.ask(b, &format!("__asan_stack_malloc_always_{}", layout.class()), &[size], pointer);
        }
        let option = address_of(b.f, SymbolRef::Named("__asan_option_detect_stack_use_after_return".into()));
        let setting = b.load(Type::I32, option, 0, Align::of(4));
        let (is_on, mut frames) = (b.cmp_const(Cond::Ne, setting, 0), [b.constant(pointer, 0); 2]);
        when(b, is_on, Hint::None, |b| {
            frames[1] = self.runtime.ask(b, &format!("__asan_stack_malloc_{}", layout.class()), &[size], pointer);
        });
        b.op(op::Phi, pointer, &frames)
    }

    fn leave(&mut self, b: &mut Builder, layout: &Layout, at_entry: &[u8], base: Value, lent: Option<Value>) {
        let (retired, align) = (b.constant(b.f.target.word(), RETIRED), word_align(b.f));
        b.store(base, 0, retired, align);
        let [on_stack, borrowed, done] = [(); 3].map(|()| lent.map(|_| b.f.add_block()).unwrap_or_default());
        if let Some(lent) = lent {
            let has_none = b.cmp_const(Cond::Eq, lent, 0);
            b.branch(has_none, on_stack, borrowed);
            b.switch_to(borrowed);
            self.give_back(b, layout, base);
            b.jump(done);
            b.switch_to(on_stack);
        }
        self.write_shadow(b, base, 0, &vec![0; at_entry.len()], |index| at_entry[index] != 0);
        if lent.is_some() {
            b.jump(done);
            b.switch_to(done);
        }
    }

    fn give_back(&mut self, b: &mut Builder, layout: &Layout, frame: Value) {
        if layout.class() > LAST_INLINE_CLASS {
            let size = b.constant(b.f.target.word(), layout.size as i64);
            return self.runtime.call(b, &format!("__asan_stack_free_{}", layout.class()), &[frame, size]);
        }
        // The last word points to the byte by which the runtime knows that the frame is in use.
        let (size, align) = (LEAST_LENT_BYTES << layout.class(), word_align(b.f));
        self.write_shadow(b, frame, 0, &vec![RETURNED; layout.shadow.len()], |_| true);
        let (flag, zero) =
            (b.load(b.f.target.pointer, frame, (size - align.bytes()) as i64, align), b.constant(Type::I8, 0));
        b.store(flag, 0, zero, Align::BYTE);
    }

    /// Makes `bytes` the shadow of the frame from the granule `first` on. Only those that `differ` need be written.
    fn write_shadow(
        &mut self,
        b: &mut Builder,
        base: Value,
        first: usize,
        bytes: &[u8],
        differs: impl Fn(usize) -> bool,
    ) {
        let (shadow, mut index) = (self.shadow_of(b, base), 0);
        while let Some(start) = (index..bytes.len()).find(|&index| differs(index)) {
            let run = (start..bytes.len()).take_while(|&index| bytes[index] == bytes[start] && differs(index)).count();
            if run > MAX_INLINE_RUN {
                let args = [b.offset(shadow, (first + start) as i64), b.constant(b.f.target.word(), run as i64)];
                self.runtime.call(b, &format!("__asan_set_shadow_{:02x}", bytes[start]), &args);
                index = start + run;
                continue;
            }
            let piece = &bytes[start..][..1 << (bytes.len() - start).min(size_of::<u64>()).ilog2()];
            let bits = piece.iter().rev().fold(0, |bits, &byte| bits << u8::BITS | i64::from(byte));
            let value = b.constant(Type::int(u8::BITS * piece.len() as u32), bits);
            b.store(shadow, (first + start) as i64, value, Align::BYTE);
            index = start + piece.len();
        }
    }

    /// Gives each `Alloca` gaps on both sides, and clears their shadow where it is freed.
    pub(super) fn guard_allocations(&mut self, f: &mut Function) {
        let of_kind = |f: &Function, op| f.placed_values().filter(|&value| f[value].op == op).collect::<Vec<_>>();
        let (allocations, restores) = (of_kind(f, op::Alloca), of_kind(f, op::StackRestore));
        if allocations.is_empty() {
            return;
        }
        for alloca in allocations {
            let (size, lead) = (f.arg(alloca, 0), f[alloca].aux.max(HEADER_BYTES as i64));
            let b = &mut Builder::before(f, alloca);
            let padded = b.binary_const(op::Add, size, lead + 2 * HEADER_BYTES as i64 - 1);
            let room = b.binary_const(op::And, padded, -(HEADER_BYTES as i64));
            let start = reserve(b, room, lead);
            let object = b.offset(start, lead);
            self.runtime.call(b, "__asan_alloca_poison", &[object, size]);
            f.results(alloca).collect::<Vec<_>>().into_iter().for_each(|result| f.replace(result, object));
            f.replace(alloca, f.arg(alloca, 1));
        }
        f.forward_copies();
        let start = start_of(f, Block::ENTRY);
        let at_entry = insert_ahead(f, start, boundary);
        for exit in exits(f) {
            let b = &mut Builder::before(f, exit);
            let lowest = boundary(b);
            self.runtime.call(b, "__asan_allocas_unpoison", &[lowest, at_entry]);
        }
        for restore in restores {
            let (lowest, next) = (boundary(&mut Builder::before(f, restore)), f.after(restore));
            let b = &mut Builder::before(f, next);
            let restored = boundary(b);
            self.runtime.call(b, "__asan_allocas_unpoison", &[lowest, restored]);
        }
    }
}

fn reserve(b: &mut Builder, size: Value, align: i64) -> Value {
    let alloca = b.op_with(op::Alloca, Type::MEM, align, &[size]);
    b.result(alloca, 0, b.f.target.pointer)
}

/// The address below which the next `Alloca` would reserve.
fn boundary(b: &mut Builder) -> Value {
    let nothing = b.constant(b.f.target.word(), 0);
    reserve(b, nothing, GRANULE as i64)
}

/// Makes each address that has an offset in the frame count from `base`.
fn move_into_frame(f: &mut Function, base: Value, offset_of: impl Fn(&Function, Value) -> Option<i64>) {
    let offset_of = |f: &Function, value: Value| offset_of(f, value).filter(|_| f[value].op == op::StackAddr);
    for user in f.placed_values().collect::<Vec<_>>() {
        for index in 0..f.args(user).len() {
            let Some(offset) = offset_of(f, f.arg(user, index)) else { continue };
            f.args_mut(user)[index] = match (f[user].op, index) {
                (op::Load | op::Store, 0) => {
                    f[user].aux = f[user].aux.wrapping_add(offset);
                    base
                }
                (op::Phi, _) => {
                    let end = f.terminator(f.preds(f[user].block())[index].block);
                    Builder::before(f, end).offset(base, offset)
                }
                _ => Builder::before(f, user).offset(base, offset),
            };
        }
    }
    // What is left names them only for a debugger.
    for address in f.value_ids() {
        if let Some(offset) = offset_of(f, address) {
            let bytes = f.make_const(f.target.word(), offset);
            let described = f.create(ValueData::new(op::PtrAdd, f.target.pointer), &[base, bytes]);
            f.replace(address, described);
        }
    }
}
