//! Gives a coroutine its frame, and makes one of its parts.
//!
//! ```text
//! resume | destroy | promise | where it is suspended | residents and saved slots
//! ```
//!
//! 1. Each value that is used outside its block gets a slot, so only slots live across a suspension. Passes undo this.
//! 2. A local that may be alive at a suspension becomes a resident of the frame.
//! 3. The front end's temporaries stay on the stack, and are saved at each suspension where they are live. The start
//!    may still read them after that, when the frame may be gone.
//! 4. The other two parts get a new entry, which switches on where the coroutine is suspended.
//!
//! Each part takes the same steps on the same paths, and so comes to the same layout.

use rustc_hash::FxHashMap;
use weir_ir::{Align, Binding, Block, Bound, Builder, Function, Piece, SecondaryMap, Slot, Type, Value, ValueData, op};

use super::crossings::{Walk, uses_of_slots};
use super::malformed;
use crate::coroutines::Part;
use crate::error::{Result, unsupported};

/// The number of the final suspension, at which a coroutine also is once an exception has left it.
const FINISHED: i64 = 0;
const STATE_TYPE: Type = Type::I32;

/// What translation has found. Each mark is a value that has only a place so far.
#[derive(Default)]
pub struct Coroutine {
    pub frame: Value,
    /// The first block in which the frame exists.
    pub begun: Block,
    pub promise: Option<Slot>,
    /// In bytes, of what the usual allocator returns. Zero stands for two pointers.
    pub allocated_align: i64,
    pub outside_frame: Vec<Slot>,
    pub suspensions: Vec<Suspension>,
    /// The marks of the frame's size, of its alignment, and of where an exception leaves the coroutine.
    pub sizes: Vec<Value>,
    pub aligns: Vec<Value>,
    pub failures: Vec<Value>,
    /// The blocks that the start does not have.
    pub exits: Vec<Block>,
}

pub struct Suspension {
    /// From this mark on, another thread may resume or destroy the coroutine.
    pub save: Value,
    /// The phi that says how the code after it was reached.
    pub outcome: Value,
    pub is_final: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Home {
    #[default]
    Stack,
    Resident {
        offset: i64,
    },
    Saved {
        offset: i64,
    },
}

struct Layout {
    homes: SecondaryMap<Slot, Home>,
    /// For each suspension, the slots that it saves.
    saved: Vec<Vec<Slot>>,
    state: i64,
    size: u64,
    align: Align,
}

impl Coroutine {
    pub fn split(&self, f: &mut Function, part: Part) -> Result<()> {
        self.frame.some().ok_or_else(malformed)?;
        if f.placed_values().any(|value| f[value].op == op::Alloca) {
            return Err(unsupported("`alloca` or an array of variable length in a coroutine"));
        }
        pass_through_slots(f, |user, value| !self.exits.contains(&user) && value != self.frame);
        let (layout, homes) = (self.lay_out(f)?, f.homes());
        self.sizes.iter().for_each(|&mark| replace_by_number(f, mark, layout.size));
        self.aligns.iter().for_each(|&mark| replace_by_number(f, mark, layout.align.bytes()));
        let addresses = &mut Addresses { frame: self.frame, by_offset: FxHashMap::default() };
        self.move_residents(f, &layout, addresses);
        for (index, suspension) in self.suspensions.iter().enumerate() {
            let b = &mut Builder::before(f, suspension.save);
            layout.saved[index].iter().for_each(|&slot| self.copy(b, &layout, slot, Direction::ToFrame));
            self.set_state(b, &layout, self.state_of(index));
        }
        self.failures.iter().for_each(|&mark| self.set_state(&mut Builder::before(f, mark), &layout, FINISHED));

        let frame = match part {
            Part::Start => f.arg(self.frame, 0),
            _ => self.enter_at_suspensions(f, &layout, part, &homes, addresses),
        };
        f.replace(self.frame, frame);
        f.forward_copies();
        self.exits.iter().for_each(|&exit| f.keep_only_succ(f.preds(exit)[0].block, 0));
        f.unreachable_blocks(&f.reverse_postorder()).into_iter().for_each(|block| f.remove_block(block));
        Ok(())
    }

    fn state_of(&self, index: usize) -> i64 {
        if self.suspensions[index].is_final { FINISHED } else { FINISHED + 1 + index as i64 }
    }

    fn set_state(&self, b: &mut Builder, layout: &Layout, state: i64) {
        let (number, pointer) = (b.constant(STATE_TYPE, state), b.f.target.pointer);
        b.store(self.frame, layout.state, number, natural_align(STATE_TYPE.bytes()));
        if state == FINISHED {
            let null = b.constant(pointer, 0);
            b.store(self.frame, Part::Resume.offset(b.f.target), null, natural_align(pointer.bytes()));
        }
    }

    fn lay_out(&self, f: &Function) -> Result<Layout> {
        let pointer = f.target.pointer.bytes();
        let (mut size, mut align) = (2 * u64::from(pointer), natural_align(pointer));
        let mut place = |bytes: u64, wanted: Align| {
            let offset = size.next_multiple_of(wanted.bytes());
            (size, align) = (offset + bytes, align.max(wanted));
            offset as i64
        };
        let mut homes = SecondaryMap::new();
        if let Some(promise) = self.promise {
            homes[promise] = Home::Resident { offset: place(f.slots[promise].size, f.slots[promise].align) };
        }
        let state = place(STATE_TYPE.bytes().into(), natural_align(STATE_TYPE.bytes()));

        let (uses, mut saved) = (uses_of_slots(f), vec![Vec::new(); self.suspensions.len()]);
        let mut walk = Walk::new(f, self.suspensions.iter().map(|suspension| f[suspension.outcome].block()));
        for (slot, data) in
            f.slots.iter().filter(|&(slot, _)| Some(slot) != self.promise && !self.outside_frame.contains(&slot))
        {
            let uses = &uses[slot];
            if uses.escapes || uses.has_lifetime {
                if walk.may_be_alive_when_suspended(uses) {
                    homes[slot] = Home::Resident { offset: place(data.size, data.align) };
                }
            } else if let live @ [_, ..] = &walk.suspensions_before_a_read(uses, data.size)[..] {
                homes[slot] = Home::Saved { offset: place(data.size, data.align) };
                live.iter().for_each(|&index| saved[index].push(slot));
            }
        }
        let allocated = if self.allocated_align == 0 { 2 * u64::from(pointer) } else { self.allocated_align as u64 };
        if align.bytes() > allocated && self.aligns.is_empty() {
            return Err(unsupported("without -fcoro-aligned-allocation, an over-aligned variable in a coroutine"));
        }
        Ok(Layout { homes, saved, state, size: size.next_multiple_of(align.bytes()), align })
    }

    /// Before the frame exists, a resident is still on the stack.
    fn move_residents(&self, f: &mut Function, layout: &Layout, addresses: &mut Addresses) {
        let dominators = f.dominators();
        let has_frame = |f: &Function, place: Value| dominators.dominates(self.begun, f[place].block());
        let offset_in_frame = |f: &Function, address: Value| match layout.homes[f[address].reference.slot()?] {
            Home::Resident { offset } => Some(offset + f[address].aux),
            _ => None,
        };
        let mut used_early = Vec::new();
        for user in f.placed_values().collect::<Vec<_>>() {
            for id in f.binding_ids_before(user).filter(|_| has_frame(f, user)).collect::<Vec<_>>() {
                let bound = f.binding(id).bound;
                if let Some(offset) = bound.value().and_then(|address| offset_in_frame(f, address)) {
                    let address = addresses.at(f, offset);
                    f.binding_mut(id).bound = bound.map(|_| Some(address));
                }
            }
            if matches!(f[user].op, op::LifetimeStart | op::LifetimeEnd) && offset_in_frame(f, user).is_some() {
                f.remove(user);
                continue;
            }
            for index in 0..f.args(user).len() {
                let (address, place) = (f.arg(user, index), place_of_use(f, user, index));
                match offset_in_frame(f, address).filter(|_| f[address].op == op::StackAddr) {
                    Some(offset) if has_frame(f, place) => {
                        f.args_mut(user)[index] = Builder::before(f, place).offset(self.frame, offset)
                    }
                    Some(_) => used_early.extend(f[address].reference.slot()),
                    None => {}
                }
            }
        }
        used_early.sort_unstable();
        used_early.dedup();
        let b = &mut Builder::before(f, f.head(self.begun));
        used_early.into_iter().for_each(|slot| self.copy(b, layout, slot, Direction::ToFrame));
    }

    /// Returns the frame, which is the parameter. `homes` are the variables that were bound to slots.
    fn enter_at_suspensions(
        &self,
        f: &mut Function,
        layout: &Layout,
        part: Part,
        homes: &[(Slot, Piece)],
        addresses: &mut Addresses,
    ) -> Value {
        let frame = f.after(f.entry());
        f.split_block(f.after(frame));
        let nowhere = f.add_block();
        Builder::at_end(f, nowhere).terminate(ValueData::new(op::Unreachable, Type::VOID), &[], &[]);
        let state =
            Builder::at_end(f, Block::ENTRY).load(STATE_TYPE, frame, layout.state, natural_align(STATE_TYPE.bytes()));
        // A parameter has two homes, of which the one in the frame counts.
        homes.iter().for_each(|&(_, piece)| f.bind_before(state, Binding { piece, bound: Bound::Unknown }));
        for &(slot, piece) in homes {
            if let Home::Resident { offset } = layout.homes[slot] {
                let bound = Bound::At(addresses.at(f, offset + i64::from(piece.offset)));
                f.bind_before(state, Binding { piece, bound });
            }
        }
        let (mut cases, mut entries) = (vec![state], vec![nowhere]);

        let may_go_on = |(_, suspension): &(usize, &Suspension)| part == Part::Destroy || !suspension.is_final;
        for (index, suspension) in self.suspensions.iter().enumerate().filter(may_go_on) {
            let (entry, after) = (f.add_block(), f[suspension.outcome].block());
            let b = &mut Builder::at_end(f, entry);
            b.pos = b.f[suspension.outcome].pos;
            layout.saved[index].iter().for_each(|&slot| self.copy(b, layout, slot, Direction::ToStack));
            b.jump(after);
            let outcome = f.make_const(Type::I8, (part == Part::Destroy).into());
            f.push_arg(suspension.outcome, outcome);
            for &(slot, piece) in homes.iter().filter(|(slot, _)| layout.saved[index].contains(slot)) {
                let bound = Bound::At(f.slot_addr(slot, piece.offset.into()));
                f.bind_before(f.terminator(entry), Binding { piece, bound });
            }
            cases.push(f.make_const(STATE_TYPE, self.state_of(index)));
            entries.push(entry);
        }
        let b = &mut Builder::at_end(f, Block::ENTRY);
        if cases.len() == 1 {
            b.jump(nowhere)
        } else {
            _ = b.terminate(ValueData::new(op::Switch, Type::VOID), &cases, &entries)
        }
        frame
    }

    fn copy(&self, b: &mut Builder, layout: &Layout, slot: Slot, direction: Direction) {
        let (Home::Resident { offset } | Home::Saved { offset }) = layout.homes[slot] else { return };
        let (on_stack, in_frame) = (b.f.slot_addr(slot, 0), b.offset(self.frame, offset));
        let copy = ValueData::new(op::Move, Type::MEM)
            .with_aux(b.f.slots[slot].size as i64)
            .with_access(b.f.slots[slot].align, 0);
        b.add(copy, &if direction == Direction::ToFrame { [in_frame, on_stack] } else { [on_stack, in_frame] });
    }
}

/// The addresses in the frame that variables are bound to, as sums that stand in no block. Paths that join must agree
/// on the value, so there is one for each offset.
struct Addresses {
    frame: Value,
    by_offset: FxHashMap<i64, Value>,
}

impl Addresses {
    fn at(&mut self, f: &mut Function, offset: i64) -> Value {
        *self.by_offset.entry(offset).or_insert_with(|| {
            let offset = f.make_const(f.target.word(), offset);
            f.create(ValueData::new(op::PtrAdd, f.target.pointer), &[self.frame, offset])
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    ToFrame,
    ToStack,
}

fn natural_align(bytes: u32) -> Align {
    Align::of(bytes.next_power_of_two().into())
}

fn replace_by_number(f: &mut Function, mark: Value, number: u64) {
    let number = f.make_const(f[mark].ty, number as i64);
    f.replace(mark, number);
}

/// A phi uses its argument at the end of the predecessor.
fn place_of_use(f: &Function, user: Value, index: usize) -> Value {
    if f[user].op == op::Phi { f.terminator(f.preds(f[user].block())[index].block) } else { user }
}

/// Makes each value that another block uses go through a slot, if `is_concerned` with that block and the value.
pub fn pass_through_slots(f: &mut Function, is_concerned: impl Fn(Block, Value) -> bool) {
    let mut distant = Vec::new();
    for user in f.placed_values() {
        for (index, &arg) in f.args(user).iter().enumerate() {
            let is_data = f.is_placed(arg) && f[arg].ty.is_data() && is_concerned(f[user].block(), arg);
            let place = place_of_use(f, user, index);
            distant.extend((is_data && f[arg].block() != f[place].block()).then_some((arg, user, index)));
        }
    }
    distant.sort_unstable();
    for uses in distant.chunk_by(|(value, ..), (next, ..)| value == next) {
        let (value, ..) = uses[0];
        let (ty, size) = (f[value].ty, f.size_of(f[value].ty));
        let align = natural_align(size).min(natural_align(f.target.pointer.bytes()));
        let slot = f.add_slot(size.into(), align);
        let address = f.slot_addr(slot, 0);
        let is_own_step = |&next: &Value| !matches!(f[next].op, op::Phi | op::Result | op::Param);
        let next = std::iter::successors(f.next(value), |&next| f.next(next)).find(is_own_step);
        Builder::before(f, next.expect("a terminator ends the block")).store(address, 0, value, align);
        for &(_, user, index) in uses {
            f.args_mut(user)[index] = Builder::before(f, place_of_use(f, user, index)).load(ty, address, 0, align);
        }
    }
}
