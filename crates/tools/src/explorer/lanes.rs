//! What each register and spill slot holds along the code, under the names that a debugger would give it there.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;
use weir_ir::{EntityRef, Function, Loc, Name, Result, Step, Traits, Value, VarLocation, VarLocs};
use weir_passes::codegen::emit::Placement;

use super::{joined, names::value_name};
use crate::answers::{self, Held, source::Sources};

#[derive(Default, Serialize)]
pub struct Lanes {
    /// Each name, and whether it is that of a slot.
    lanes: Vec<(String, bool)>,
    /// The lane, the start, the end, the value, its label, and whether that names variables. Instruction 7 runs from 7 to 8.
    ranges: Vec<(usize, f32, f32, String, String, bool)>,
    /// The lane of a slot, an instruction, the value that it moves, and whether it stores that.
    traffic: Vec<(usize, usize, String, bool)>,
    /// The instructions that are calls.
    calls: Vec<usize>,
}

/// A location as debug information has it: a register's number, and for a slot the offset from that register.
type Spot = (u16, Option<i32>);

/// For each spot, the offsets in the code from which other variables are in it.
struct Occupants(FxHashMap<Spot, Vec<(u32, Vec<Name>)>>);

impl Lanes {
    pub fn new(f: &Function, placement: &Placement, sources: &Sources) -> Result<Self> {
        let spot = |loc: Loc| match loc {
            Loc::Reg(reg) => Some((f.target.dwarf_registers[reg.index()], None)),
            Loc::Slot(slot) => placement.slots[slot.index()]
                .map(|(base, offset)| (f.target.dwarf_registers[base.index()], Some(offset))),
            Loc::None => None,
        };
        // Slots that share their bytes share a lane.
        let rank = |loc: Loc| {
            spot(loc).and_then(|spot| spot.1).map_or((answers::location_rank(loc), 0), |offset| ((u8::MAX, 0), offset))
        };
        let held = answers::live_ranges(f)?;
        let lanes: BTreeMap<_, Loc> = held.iter().map(|range| (rank(range.loc), range.loc)).collect();
        let numbers: FxHashMap<_, usize> = lanes.keys().copied().zip(0..).collect();
        let mut all = Self {
            lanes: lanes.values().map(|&loc| (lane_name(f, placement, loc), loc.reg().is_none())).collect(),
            calls: f.placed_values().filter(|&value| f.is(value, Traits::CALL)).map(Value::index).collect(),
            ..Self::default()
        };

        let occupants = Occupants::new(&weir_passes::debug::var_locs(f, placement), sources);
        let mut offsets = vec![None; f.value_count()];
        placement
            .instructions
            .iter()
            .rev()
            .filter(|it| it.start < it.end)
            .for_each(|it| offsets[it.value.index()] = Some(it.start));
        for of_value in held.chunk_by(|a, b| a.value == b.value) {
            // A debugger is told of one location, but each copy of the value is the variable too.
            let mut names = FxHashMap::<usize, Vec<Name>>::default();
            for (range, instruction) in of_value.iter().flat_map(|range| readers(range).map(move |at| (range, at))) {
                let Some((spot, offset)) = spot(range.loc).zip(offsets[instruction]) else { continue };
                let known = names.entry(instruction).or_default();
                known.extend_from_slice(occupants.at(spot, offset));
                known.sort();
                known.dedup();
            }
            of_value.iter().for_each(|range| all.add_range(f, range, numbers[&rank(range.loc)], &names));
        }
        for instruction in f.placed_values() {
            let store = answers::spilled_by(f, instruction).map(|value| (f.locations.result(instruction), value, true));
            let loads = answers::operands(f, instruction)
                .filter(|(loc, _)| loc.reg().is_none())
                .map(|(loc, value)| (loc, value, false));
            for (loc, value, is_store) in store.into_iter().chain(loads).filter(|access| f.is_placed(access.1)) {
                all.traffic.extend(
                    numbers.get(&rank(loc)).map(|&lane| (lane, instruction.index(), value_name(f, value), is_store)),
                );
            }
        }
        Ok(all)
    }

    /// How many instructions write a spill slot.
    pub fn spills(&self) -> usize {
        self.traffic.iter().filter(|(.., is_store)| *is_store).count()
    }

    /// Adds a bar for each stretch of `range` with the same variables. `names_before` knows those of an instruction that has code.
    fn add_range(&mut self, f: &Function, range: &Held, lane: usize, names_before: &FxHashMap<usize, Vec<Name>>) {
        // A constant has no line of its own, so the instruction that loads it stands for it.
        let is_leaf = !f.is_placed(range.value);
        let id = value_name(f, if is_leaf { Value::new(range.start) } else { range.value });
        let mut add = |start: f32, end: f32, names: &[Name]| {
            let label = match names {
                [] if is_leaf => f.display_operand(range.value).to_string(),
                [] => id.clone(),
                names => joined(names),
            };
            self.ranges.push((lane, start, end, id.clone(), label, !names.is_empty()));
        };
        // An instruction reads in its first half and writes in its second.
        let mut start = range.start as f32 + if range.is_live_in { 0.0 } else { 0.5 };
        let mut last: Option<(usize, &[Name])> = None;
        for instruction in readers(range) {
            let Some(names) = names_before.get(&instruction).map(Vec::as_slice) else { continue };
            if let Some((before, earlier)) = last.filter(|(_, earlier)| *earlier != names) {
                let end = before as f32 + 0.5;
                add(std::mem::replace(&mut start, end), end, earlier);
            }
            last = Some((instruction, names));
        }
        add(start, range.end as f32 + if range.is_live_out { 1.0 } else { 0.5 }, last.map_or(&[], |(_, names)| names));
    }
}

/// The instructions that find the value in place.
fn readers(range: &Held) -> std::ops::RangeInclusive<usize> {
    range.start + usize::from(!range.is_live_in)..=range.end
}

/// A slot is named by its address, as the assembly writes it.
fn lane_name(f: &Function, placement: &Placement, loc: Loc) -> String {
    let address = if let Loc::Slot(slot) = loc { placement.slots[slot.index()] } else { None };
    let Some((base, offset)) = address else { return answers::location_name(f, loc) };
    let (base, sign) = (f.target.register_names[base.index()], if offset < 0 { '-' } else { '+' });
    match offset.unsigned_abs() {
        0 => format!("[{base}]"),
        digit @ ..10 => format!("[{base}{sign}{digit}]"),
        distance => format!("[{base}{sign}{distance:#x}]"),
    }
}

impl Occupants {
    fn new(var_locs: &VarLocs, sources: &Sources) -> Self {
        // At each offset, the variables that come and those that go.
        let mut events: BTreeMap<(Spot, u32), Vec<(&Name, bool)>> = BTreeMap::new();
        for range in &var_locs.ranges {
            let name = sources.variable(range.piece.variable).and_then(|variable| variable.name.as_ref());
            if let Some((spot, name)) = spot_of(var_locs, range.location, range.piece.size).zip(name) {
                events.entry((spot, range.start)).or_default().push((name, true));
                events.entry((spot, range.end)).or_default().push((name, false));
            }
        }
        let (mut occupants, mut present) = (FxHashMap::<Spot, Vec<_>>::default(), BTreeMap::<&Name, i32>::new());
        for ((spot, offset), changes) in events {
            changes
                .into_iter()
                .for_each(|(name, comes)| *present.entry(name).or_default() += if comes { 1 } else { -1 });
            present.retain(|_, count| *count != 0);
            occupants.entry(spot).or_default().push((offset, present.keys().copied().cloned().collect()));
        }
        Self(occupants)
    }

    fn at(&self, spot: Spot, offset: u32) -> &[Name] {
        let changes = self.0.get(&spot).map_or(&[][..], Vec::as_slice);
        changes[..changes.partition_point(|change| change.0 <= offset)].last().map_or(&[], |change| &change.1)
    }
}

/// Where a variable of `size` bytes is, if some location has it as it is. A counter that was widened is the low bytes of one.
fn spot_of(var_locs: &VarLocs, location: VarLocation, size: u32) -> Option<Spot> {
    let (steps, is_address) = match location {
        VarLocation::Reg(number) => return Some((number, None)),
        VarLocation::At(steps) => (var_locs.steps(steps), true),
        VarLocation::Value(steps) => (var_locs.steps(steps), false),
    };
    let steps = match steps {
        [rest @ .., Step::Const(mask), Step::And] if mask.trailing_ones() >= 8 * size => rest,
        _ => steps,
    };
    match (steps, is_address) {
        (&[Step::Reg(base, offset)], true) | (&[Step::Reg(base, offset), Step::Load], false) => {
            Some((base, Some(offset)))
        }
        (&[Step::Reg(number, 0)], false) => Some((number, None)),
        _ => None,
    }
}
