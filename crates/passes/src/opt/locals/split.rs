//! Cuts a slot that is accessed in several places or types into *cells*, each a scalar slot of its own.
//!
//! The ends of stores and copies are cuts, and so are the ends of loads that do not fall inside a store. An access
//! that is not exactly one cell is put together from cells, or taken apart into them, with shifts.
//!
//! ```text
//! Store [0] s a:i32                Store s0 a
//! Store [4] s b:i32         =>     Store s1 b
//! Load <i64> s                     Or (Zext (Load s0)) (Shl (Zext (Load s1)) 32)
//! Move [8] p s                     Store [0] p (Load s0); Store [4] p (Load s1)
//! ```

use std::ops::Range;

use weir_ir::{Align, Binding, Bound, Builder, EntityRef, Function, Lanes, Slot, SlotData, Type, Value, ValueData, op};

use super::{Access, Scan, Shape, home, part_of, slot_address};
use crate::analysis::alias::accessed_type;

/// A slot stays whole if a copy would become more loads and stores than this.
const MAX_CELLS_IN_COPY: usize = 24;
/// The same for the bytes that are only ever copied.
const MAX_COPIED_BYTES: i64 = 64;
/// The same for the markers that would start the lifetimes of the cells.
const MAX_MARKERS: usize = 4096;

#[derive(Clone, Copy)]
struct Cell {
    offset: i64,
    ty: Type,
    slot: Slot,
}

impl Cell {
    fn bytes(&self) -> Range<i64> {
        self.offset..self.offset + i64::from(self.ty.bytes())
    }
}

/// An op on some bytes of the slot. Copies have no type.
#[derive(Clone)]
struct Use {
    value: Value,
    bytes: Range<i64>,
    ty: Option<Type>,
    writes: bool,
}

/// Says whether any slot was split.
pub(super) fn split(f: &mut Function, scan: &Scan) -> bool {
    let count = scan.shapes.len();
    let ops = |slot: usize| {
        scan.accesses.get(slot).iter().filter_map(|access| if let Access::Op(op) = access { Some(*op) } else { None })
    };
    // A slot that is only copied waits until it has learnt its cells from the slots at the other ends.
    let (mut work, mut only_copied): (Vec<usize>, Vec<usize>) = (0..count)
        .filter(|&slot| scan.shapes[slot] == Shape::Composite)
        .partition(|&slot| ops(slot).any(|op| matches!(f[op].op, op::Load | op::Store)));
    let mut added = vec![Vec::new(); count];
    let mut cells_of: Vec<Option<Vec<Cell>>> = vec![None; count];
    let mut done = vec![false; count];
    while let Some(index) = work.pop().or_else(|| only_copied.pop()) {
        if std::mem::replace(&mut done[index], true) {
            continue;
        }
        let slot = Slot::new(index);
        let ops = ops(index).chain(std::mem::take(&mut added[index])).filter(|&op| f.is_placed(op));
        let (markers, ops): (Vec<Value>, Vec<Value>) = ops.partition(|&op| f[op].reference.slot().is_some());
        let uses: Vec<Use> = ops.into_iter().map(|op| describe(f, op, slot)).collect();
        let Some(mut cells) = plan_with_refs(f, slot, &uses).filter(|cells| cells.len() * markers.len() <= MAX_MARKERS)
        else {
            continue;
        };
        for cell in &mut cells {
            cell.slot = f.add_slot(cell.ty.bytes().into(), Align::of(cell.ty.bytes().into()));
            f.stack_objects
                .extend((cell.ty.is_ref() && f.stack_objects.contains_key(&slot)).then(|| (cell.slot, [0].into())));
        }
        for used in &uses {
            rewrite_use(f, used, overlapping(&cells, &used.bytes), &mut |other, op| {
                if scan.shapes.get(other.index()) == Some(&Shape::Composite) {
                    added[other.index()].push(op);
                    work.push(other.index());
                }
            });
        }
        for marker in markers {
            let data = f[marker];
            let mut builder = Builder::before(f, marker);
            for cell in &cells {
                builder.add(data.with_ref(cell.slot), &[]);
            }
            let memory = builder.memory;
            f.replace(marker, memory);
        }
        f.slots[slot] = SlotData { size: 0, align: Align::BYTE, ..f.slots[slot] };
        cells_of[index] = Some(cells);
    }
    let changed = cells_of.iter().any(Option::is_some);
    if changed && f.has_bindings() {
        split_homes(f, &cells_of);
    }
    changed
}

fn describe(f: &Function, value: Value, slot: Slot) -> Use {
    let offset = |index| slot_address(f, f.arg(value, index)).filter(|address| address.0 == slot).map(|at| at.1);
    let (start, aux) = (offset(0).or_else(|| offset(1)).unwrap_or_default(), f[value].aux);
    match f[value].op {
        op::Move | op::Zero => Use { value, bytes: start..start + aux, ty: None, writes: offset(0).is_some() },
        op => {
            let (start, ty) = (start.wrapping_add(aux), accessed_type(f, value));
            Use { value, bytes: start..start + i64::from(f.size_of(ty)), ty: Some(ty), writes: op == op::Store }
        }
    }
}

/// Each `ref` of the slot gets a cell of that type, even if it is only ever copied.
fn plan_with_refs(f: &Function, slot: Slot, uses: &[Use]) -> Option<Vec<Cell>> {
    let Some(refs) = f.stack_objects.get(&slot) else { return plan(f, slot, uses) };
    let ty = f.target.reference();
    let store =
        |&at: &u32| Use { value: Value::NONE, bytes: at.into()..(at + ty.bytes()).into(), ty: Some(ty), writes: true };
    let cells = plan(f, slot, &uses.iter().cloned().chain(refs.iter().map(store)).collect::<Vec<_>>())?;
    refs.iter().all(|at| matches!(overlapping(&cells, &store(at).bytes), [cell] if cell.ty == ty)).then_some(cells)
}

/// The cells, in order, unless the slot should stay whole.
fn plan(f: &Function, slot: Slot, uses: &[Use]) -> Option<Vec<Cell>> {
    let covered = |keep: fn(&Use) -> bool| union(uses.iter().filter(|used| keep(used)).map(|used| used.bytes.clone()));
    let stored = covered(|used| used.writes && used.ty.is_some());
    let typed = covered(|used| used.ty.is_some());
    let (read, written) = (covered(|used| !used.writes), covered(|used| used.writes));

    let mut cuts = Vec::new();
    for used in uses {
        let is_load = used.ty.is_some() && !used.writes;
        let ends = [used.bytes.start, used.bytes.end].into_iter();
        cuts.extend(ends.filter(|&end| !is_load || range_at(&stored, end).is_none_or(|store| store.start == end)));
    }
    cuts.sort_unstable();
    cuts.dedup();

    let (mut cells, mut copied) = (Vec::new(), 0);
    let cell = |offset, size: i64| Cell { offset, ty: Type::int(8 * size as u32), slot: Slot::NONE };
    for (&(mut start), &end) in cuts.iter().zip(cuts.iter().skip(1)) {
        if range_at(&typed, start).is_some() {
            cells.push(cell(start, end - start));
        } else if range_at(&read, start).is_some() && range_at(&written, start).is_some() {
            // Rust hands vectors from one layer to the next as bytes, and only their alignment tells.
            let vector = f.slots[slot].align.bytes().min(64) as i64;
            let is_for_vectors = vector >= 16 && f.target.isa.vector_bits(f) > 0;
            while is_for_vectors && start % vector == 0 && end - start >= vector && copied <= MAX_COPIED_BYTES {
                cells.push(Cell { ty: Type::vector(Type::I64, vector as u32 / 8), ..cell(start, 8) });
                (start, copied) = (start + vector, copied + 8);
            }
            copied += end - start;
            while start < end && copied <= MAX_COPIED_BYTES {
                let size = Align::of(f.target.pointer.bytes().into()).at_offset(start).bytes() as i64;
                let size = size.min(1 << (end - start).ilog2());
                cells.push(cell(start, size));
                start += size;
            }
        }
    }
    // Pointers and floats win over the integers that front ends copy them as.
    for (used, ty) in uses.iter().filter_map(|used| Some((used, used.ty.filter(|ty| !ty.is_int())?))) {
        let index = cells.partition_point(|cell| cell.offset < used.bytes.start);
        if let Some(cell) = cells.get_mut(index).filter(|cell| cell.bytes() == used.bytes) {
            cell.ty = ty;
        }
    }
    let converts =
        |ty: Type| ty.is_word() || ty == Type::F32 || ty == Type::F64 || ty.is_vector() && matches!(ty.bits(), 32 | 64);
    let fits = |used: &Use| match (used.ty, overlapping(&cells, &used.bytes)) {
        (None, cells) => cells.len() <= MAX_CELLS_IN_COPY,
        (Some(ty), [cell])
            if (cell.ty == ty || ty.is_vector() && cell.ty.bits() == ty.bits()) && cell.bytes() == used.bytes =>
        {
            true
        }
        (Some(ty), cells) if are_lanes(ty, &used.bytes, cells) || is_lane(ty, used, cells) => true,
        (Some(ty), cells) => converts(ty) && cells.iter().all(|cell| converts(cell.ty)),
    };
    (copied <= MAX_COPIED_BYTES && uses.iter().all(fits)).then_some(cells)
}

fn is_lane_type(ty: Type) -> bool {
    (ty.is_int() || ty.is_float()) && matches!(ty.bits(), 8 | 16 | 32 | 64)
}

/// Whether `cells` have one type and fill the `bytes` of a vector.
fn are_lanes(ty: Type, bytes: &Range<i64>, cells: &[Cell]) -> bool {
    let [first, _, ..] = cells else { return false };
    let is_in_place = |(index, cell): (i64, &Cell)| {
        cell.ty == first.ty && cell.offset == bytes.start + index * i64::from(cell.ty.bytes())
    };
    ty.is_vector()
        && is_lane_type(first.ty)
        && cells.len() as u32 * first.ty.bits() == ty.bits()
        && cells.len() <= 64
        && (0..).zip(cells).all(is_in_place)
}

/// Whether a use loads a `ty` that could be a lane of the vector in its only cell.
fn is_lane(ty: Type, used: &Use, cells: &[Cell]) -> bool {
    let [cell] = cells else { return false };
    let (within, whole) = (used.bytes.start - cell.offset, cell.ty.bits());
    let is_inside = within >= 0 && used.bytes.end <= cell.bytes().end;
    let divides = || {
        whole.is_multiple_of(ty.bits()) && whole / ty.bits() <= Type::MAX_LANES && within % i64::from(ty.bytes()) == 0
    };
    !used.writes && cell.ty.is_vector() && is_lane_type(ty) && is_inside && divides()
}

/// Does a use for which `are_lanes` or `is_lane` holds, and gives its replacement.
fn in_lanes(b: &mut Builder, used: &Use, cells: &[Cell]) -> Option<Value> {
    let (ty, place) =
        (used.ty?, |b: &mut Builder, cell: &Cell| (b.f.slot_addr(cell.slot, 0), b.f.slots[cell.slot].align));
    let load = |b: &mut Builder, cell: &Cell| {
        let (address, align) = place(b, cell);
        b.load(cell.ty, address, 0, align)
    };
    if is_lane(ty, used, cells) {
        let whole = load(b, &cells[0]);
        let lanes = b.bitcast(whole, cells[0].ty.viewed_as(ty));
        return Some(b.extract(lanes, (used.bytes.start - cells[0].offset) as u32 / ty.bytes()));
    }
    are_lanes(ty, &used.bytes, cells).then_some(())?;
    if !used.writes {
        let lanes: Lanes = cells.iter().map(|cell| load(b, cell)).collect();
        let vector = b.make_vector(&lanes);
        return Some(b.bitcast(vector, ty));
    }
    let lanes = b.bitcast(b.f.arg(used.value, 1), ty.viewed_as(cells[0].ty));
    for (index, cell) in (0..).zip(cells) {
        let ((address, align), lane) = (place(b, cell), b.extract(lanes, index));
        b.store(address, 0, lane, align);
    }
    Some(b.memory)
}

/// Sorts `ranges` and merges those that overlap.
fn union(ranges: impl Iterator<Item = Range<i64>>) -> Vec<Range<i64>> {
    let mut ranges: Vec<_> = ranges.filter(|range| !range.is_empty()).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    ranges
}

fn range_at(ranges: &[Range<i64>], byte: i64) -> Option<&Range<i64>> {
    ranges.get(ranges.partition_point(|range| range.end <= byte)).filter(|range| range.contains(&byte))
}

fn overlapping<'a>(cells: &'a [Cell], bytes: &Range<i64>) -> &'a [Cell] {
    let cells = &cells[cells.partition_point(|cell| cell.bytes().end <= bytes.start)..];
    &cells[..cells.partition_point(|cell| cell.offset < bytes.end)]
}

/// Replaces a use by accesses to its `cells`, and reports each new access to another slot.
fn rewrite_use(f: &mut Function, used: &Use, cells: &[Cell], report: &mut dyn FnMut(Slot, Value)) {
    let ValueData { op, align, .. } = f[used.value];
    let (first, second) = (f.arg(used.value, 0), f.arg(used.value, 1));
    let b = &mut Builder::before(f, used.value);
    if let Some(replacement) = in_lanes(b, used, cells) {
        return f.replace(used.value, replacement);
    }
    let mut loaded = None;
    for cell in cells {
        let (address, cell_align) = (b.f.slot_addr(cell.slot, 0), b.f.slots[cell.slot].align);
        let within = cell.offset - used.bytes.start;
        let mut report = |f: &Function, pointer, access| {
            slot_address(f, pointer).into_iter().for_each(|(slot, _)| report(slot, access));
        };
        let stored = match (op, used.ty) {
            (op::Load, Some(ty)) => {
                let value = b.load(cell.ty, address, 0, cell_align);
                let to = if cells.len() == 1 { ty } else { as_integer(ty) };
                let part = reposition(b, value, &cell.bytes(), &used.bytes, to);
                loaded = Some(loaded.map_or(part, |others| b.binary(op::Or, others, part)));
                continue;
            }
            (op::Store, _) => reposition(b, second, &used.bytes, &cell.bytes(), cell.ty),
            (op::Zero, _) => b.constant(cell.ty, 0),
            _ if used.writes => {
                let load = b.load(cell.ty, second, within, align.at_offset(within));
                report(b.f, second, load);
                load
            }
            _ => {
                let value = b.load(cell.ty, address, 0, cell_align);
                let store = b.store(first, within, value, align.at_offset(within));
                report(b.f, first, store);
                continue;
            }
        };
        b.store(address, 0, stored, cell_align);
    }
    let replacement = loaded.zip(used.ty).map_or(b.memory, |(value, ty)| convert(b, value, ty));
    f.replace(used.value, replacement);
}

fn as_integer(ty: Type) -> Type {
    Type::int(8 * ty.bytes())
}

/// Given that `value` is the bytes `from`, makes the bytes `to` as a `ty`. Those outside `from` are zero.
fn reposition(b: &mut Builder, value: Value, from: &Range<i64>, to: &Range<i64>, ty: Type) -> Value {
    if from == to {
        return convert(b, value, ty);
    }
    let wide = Type::int(8 * (from.end - from.start).max(to.end - to.start) as u32);
    let value = convert(b, value, wide);
    let left = 8 * if b.f.target.big_endian { to.end - from.end } else { from.start - to.start };
    let value =
        if left == 0 { value } else { b.binary_const(if left > 0 { op::Shl } else { op::Shr }, value, left.abs()) };
    convert(b, value, ty)
}

/// The low bits of `value`, padded with zeros, as a `ty`.
fn convert(b: &mut Builder, value: Value, ty: Type) -> Value {
    if b.f[value].ty == ty || ty.is_vector() && b.f[value].ty.bits() == ty.bits() {
        return b.bitcast(value, ty);
    }
    let bits = b.bitcast(value, Type::int(b.f[value].ty.bits()));
    let bits = b.resize(op::Zext, bits, Type::int(ty.bits()));
    b.bitcast(bits, ty)
}

/// Moves the pieces that lived in split slots to their cells.
fn split_homes(f: &mut Function, cells_of: &[Option<Vec<Cell>>]) {
    let cells_at = |f: &Function, binding| {
        home(f, binding).and_then(|(slot, offset)| Some((cells_of.get(slot.index())?.as_deref()?, offset)))
    };
    for point in f.value_ids() {
        if !f.bindings_before(point).any(|binding| cells_at(f, binding).is_some()) {
            continue;
        }
        for binding in f.take_bindings(point) {
            let Some((cells, home)) = cells_at(f, binding) else {
                f.bind_before(point, binding);
                continue;
            };
            f.bind_before(point, Binding { bound: Bound::Unknown, ..binding });
            for cell in cells {
                if let Some(piece) = part_of(binding.piece, home, cell.offset, cell.ty.bytes()) {
                    let bound = Bound::At(f.slot_addr(cell.slot, 0));
                    f.bind_before(point, Binding { piece, bound });
                }
            }
        }
    }
}
