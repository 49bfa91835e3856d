//! Turns stack slots whose address goes nowhere into SSA values.
//!
//! A scan lists each slot's accesses. A slot that is always accessed in one place with one type is *scalar*, and
//! `promote` replaces its loads by the values that were stored. `split` first cuts any other slot into scalar ones.
//! `mirror` lets the same be done to the reads of a watched slot. A slot that is gone keeps its id, with size 0.

mod mirror;
mod promote;
mod split;

use weir_ir::{
    Binding, BindingId, Block, Bound, EntityRef, Facts, Function, Note, Piece, Pos, Result, Slot, SlotData, SlotKind,
    Type, Value, op,
};

use crate::analysis::{alias, groups::Groups};

/// Promoting a pointer to a local can free that local in turn. This bounds the length of such a chain.
const MAX_ROUNDS: usize = 6;

pub fn promote_locals(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    // After a `longjmp`, only memory is sure to hold a local's latest value.
    if f.slots.values().all(|slot| slot.size == 0) || f.calls_returns_twice() {
        return Ok(());
    }
    for _ in 0..MAX_ROUNDS {
        let mut scan = Scan::new(f);
        while f.has_watched_slots() && mirror::add_twins(f, &mut scan) {
            scan = Scan::new(f);
        }
        let mut again = false;
        if scan.shapes.iter().any(|shape| matches!(shape, Shape::Unused | Shape::Scalar { .. })) {
            let promoted = promote::promote(f, &scan);
            again = promoted.stored_address;
            if promoted.over_budget > 0 {
                let reason = "too many variables meet where too many paths do";
                facts.note(Pos::NONE, Note::OverBudget { values: promoted.over_budget, reason });
                break;
            }
        }
        if scan.shapes.contains(&Shape::Composite) {
            again |= split::split(f, &scan);
        }
        if !again {
            break;
        }
    }
    f.forward_copies();
    forget_removed_slots(f);
    Ok(())
}

/// Makes the bindings that point into a slot which is gone unknown.
pub(super) fn forget_removed_slots(f: &mut Function) {
    for id in f.binding_ids() {
        if let Some(value) = f.binding(id).bound.value()
            && let Some((slot, _)) = slot_address(f, alias::origin(f, value))
            && f.slots[slot].size == 0
        {
            f.binding_mut(id).bound = Bound::Unknown;
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Unused,
    Scalar {
        offset: i64,
        ty: Type,
    },
    Composite,
    /// Its address escapes, or it is gone already.
    Fixed,
}

#[derive(Clone, Copy)]
enum Access {
    /// A `Load`, `Store`, `Move`, `Zero` or lifetime marker.
    Op(Value),
    /// A binding in this block that places a piece in the slot.
    Home(Block, BindingId),
}

struct Scan {
    shapes: Vec<Shape>,
    /// By slot. Those of one block are together and in order.
    accesses: Groups<Access>,
    /// Of the phis that the function has already.
    phi_arguments: usize,
}

impl Scan {
    fn new(f: &mut Function) -> Self {
        let is_candidate = |slot: &SlotData| slot.kind == SlotKind::Local && slot.size != 0;
        let shapes = f.slots.values().map(|slot| if is_candidate(slot) { Shape::Unused } else { Shape::Fixed });
        let mut shapes: Vec<Shape> = shapes.collect();
        let mut accesses = Vec::with_capacity(f.value_count() / 2);
        let mut homes = Vec::new();
        // In this order an address is folded before its uses are seen, except for those of phis.
        let mut phis = Vec::new();
        for block in f.reverse_postorder() {
            let mut cursor = f.cursor(block);
            while let Some(value) = cursor.next(f) {
                f.resolve_args(value);
                if f[value].op == op::Phi {
                    phis.push(value);
                    continue;
                }
                if fold_address(f, value) {
                    continue;
                }
                if f.has_bindings() {
                    homes.extend(f.binding_ids_before(value).filter_map(|id| Some((home(f, f.binding(id))?.0, id))));
                    accesses.extend(homes.drain(..).map(|(slot, id)| (slot.as_u32(), Access::Home(block, id))));
                }
                if let Some(slot) = f[value].reference.slot() {
                    accesses.push((slot.as_u32(), Access::Op(value)));
                }
                for (index, &arg) in f.args(value).iter().enumerate() {
                    if let Some((slot, offset)) = slot_address(f, arg) {
                        let shape = &mut shapes[slot.index()];
                        *shape = shape.merged(shape_of_use(f, value, index, slot, offset));
                        accesses.push((slot.as_u32(), Access::Op(value)));
                    }
                }
            }
        }
        for (slot, _) in phis.iter().flat_map(|&phi| f.args(phi)).filter_map(|&arg| slot_address(f, f.resolve(arg))) {
            shapes[slot.index()] = Shape::Fixed;
        }
        let phi_arguments = phis.iter().map(|&phi| f.args(phi).len()).sum();
        Self { accesses: Groups::new(shapes.len(), &accesses), shapes, phi_arguments }
    }
}

impl Shape {
    fn merged(self, other: Self) -> Self {
        match (self, other) {
            (Self::Fixed, _) | (_, Self::Fixed) => Self::Fixed,
            _ if self == Self::Unused || self == other => other,
            _ => Self::Composite,
        }
    }
}

/// What it says about `slot` that argument `index` of `user` points `offset` bytes into it.
fn shape_of_use(f: &Function, user: Value, index: usize, slot: Slot, offset: i64) -> Shape {
    let (offset, size, shape) = match (f[user].op, index) {
        (op::Load | op::Store, 0) => {
            let (offset, ty) = (offset.wrapping_add(f[user].aux), alias::accessed_type(f, user));
            (offset, u64::from(f.size_of(ty)), Shape::Scalar { offset, ty })
        }
        (op::Move, _) if f[f.arg(user, 1 - index)].reference.slot() == Some(slot) => return Shape::Fixed,
        (op::Move | op::Zero, _) => (offset, f[user].aux as u64, Shape::Composite),
        _ => return Shape::Fixed,
    };
    let is_inside = offset >= 0 && (offset as u64).saturating_add(size) <= f.slots[slot].size;
    if is_inside && !hides_ref(f, slot, shape) { shape } else { Shape::Fixed }
}

/// Whether an access takes a `ref` of the slot as another type, in which no collector would find it.
fn hides_ref(f: &Function, slot: Slot, access: Shape) -> bool {
    let (Some(refs), Shape::Scalar { offset, ty }) = (f.stack_objects.get(&slot), access) else { return false };
    let first = refs.partition_point(|&at| i64::from(at + f.target.pointer.bytes()) <= offset);
    let overlapped = refs.get(first).map(|&at| i64::from(at)).filter(|&at| at < offset + i64::from(f.size_of(ty)));
    overlapped.is_some_and(|at| at != offset || !ty.is_ref())
}

/// Replaces a constant offset from a slot's address by a leaf.
fn fold_address(f: &mut Function, value: Value) -> bool {
    if f[value].op == op::PtrAdd
        && let Some((slot, offset)) = slot_address(f, f.arg(value, 0))
        && let Some(more) = f.constant(f.arg(value, 1))
    {
        let address = f.slot_addr(slot, offset.wrapping_add(more));
        f.replace(value, address);
        return true;
    }
    false
}

#[inline]
fn slot_address(f: &Function, value: Value) -> Option<(Slot, i64)> {
    let data = &f[value];
    if data.op == op::StackAddr { Some((data.reference.slot()?, data.aux)) } else { None }
}

/// The slot and offset at which `binding` places its piece.
fn home(f: &Function, binding: Binding) -> Option<(Slot, i64)> {
    match binding.bound {
        Bound::At(address) => slot_address(f, f.resolve(address)),
        _ => None,
    }
}

/// The part of `piece`, which lives at offset `home` of a slot, that is `size` bytes at `offset` of that slot.
fn part_of(piece: Piece, home: i64, offset: i64, size: u32) -> Option<Piece> {
    let start = u32::try_from(offset.checked_sub(home)?).ok()?;
    (start.checked_add(size)? <= piece.size).then(|| Piece { offset: piece.offset + start, size, ..piece })
}
