//! Where the register allocator put each value.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;
use serde::Serialize;
use weir_db::queries;
use weir_ir::{EntityRef, Function, Loc, Name, Result, SlotKind, Value, op};
use weir_passes::codegen::regalloc::holdings;

use super::source::Sources;
use crate::Inspector;

/// Values have the names that `ssa` prints after `regalloc`, where they are numbered in the order of the code.
#[derive(Debug, Serialize)]
pub struct Allocation {
    pub name: Name,
    pub spill_slots: usize,
    /// Counts of instructions that write a spill slot, that read one, and that copy a register to another.
    pub spills: usize,
    pub reloads: usize,
    pub moves: usize,
    pub values: Vec<AllocatedValue>,
}

#[derive(Debug, Serialize)]
pub struct AllocatedValue {
    pub value: String,
    /// The source variables that it is the value of.
    pub variables: Vec<Name>,
    pub ranges: Vec<LiveRange>,
}

/// A register or slot holds a value from the instruction numbered `start` to that numbered `end`.
#[derive(Debug, Serialize)]
pub struct LiveRange {
    pub location: String,
    pub start: usize,
    pub end: usize,
}

impl Inspector {
    /// The live ranges of a function's values, with their registers and spill slots.
    pub fn allocation(&self, function: &str) -> Result<Allocation> {
        self.query(function, |db, global| {
            let mut f = Function::clone(&*queries::allocated(db, global)?);
            super::name_symbols(db, global, &mut f);
            let variables = Sources::new(db, global, &f.source).variable_names(&f);
            let held = live_ranges(&f)?;
            let values = held.chunk_by(|a, b| a.value == b.value).map(|ranges| {
                let range = |it: &Held| LiveRange { location: location_name(&f, it.loc), start: it.start, end: it.end };
                AllocatedValue {
                    value: f.display_operand(ranges[0].value).to_string(),
                    variables: variables[ranges[0].value.index()].clone(),
                    ranges: ranges.iter().map(range).collect(),
                }
            });
            let is_move = |value| {
                f[value].op == op::Transfer
                    && f.locations.result(value).reg().and(f.locations.arg(value, 0).reg()).is_some()
            };
            Ok(Allocation {
                name: function.into(),
                spill_slots: f.slots.values().filter(|slot| slot.kind == SlotKind::Spill).count(),
                spills: f.placed_values().filter_map(|value| spilled_by(&f, value)).count(),
                reloads: f.placed_values().filter_map(|value| reloaded_by(&f, value)).count(),
                moves: f.placed_values().filter(|&value| is_move(value)).count(),
                values: values.collect(),
            })
        })
    }
}

/// The value that `instruction` stores in a slot.
pub(crate) fn spilled_by(f: &Function, instruction: Value) -> Option<Value> {
    let is_store = f[instruction].op == op::Transfer && matches!(f.locations.result(instruction), Loc::Slot(_));
    is_store.then(|| f.arg(instruction, 0))
}

/// The value that `instruction` reads from a slot.
pub(crate) fn reloaded_by(f: &Function, instruction: Value) -> Option<Value> {
    operands(f, instruction).find(|(loc, _)| matches!(loc, Loc::Slot(_))).map(|(_, value)| value)
}

pub(crate) fn operands(f: &Function, instruction: Value) -> impl Iterator<Item = (Loc, Value)> {
    let args = if f[instruction].op == op::Phi { &[] } else { f.args(instruction) };
    let located = args.iter().enumerate().map(move |(index, &arg)| (f.locations.arg(instruction, index), arg));
    located.filter(|(loc, _)| *loc != Loc::None)
}

pub(crate) struct Held {
    pub value: Value,
    pub loc: Loc,
    pub start: usize,
    pub end: usize,
    /// It is there before `start` runs, and is still needed after `end` has.
    pub is_live_in: bool,
    pub is_live_out: bool,
}

/// Sorted by value and then by start. Each block is walked backwards from what its successors need.
pub(crate) fn live_ranges(f: &Function) -> Result<Vec<Held>> {
    let mut at_ends: Vec<_> = holdings(f)?.into_iter().collect();
    at_ends.sort_by_key(|(block, _)| *block);
    let mut at_ends = at_ends.into_iter().peekable();
    let (mut ranges, mut open) = (Vec::new(), FxHashMap::<Loc, (Value, usize, bool)>::default());
    for block in f.blocks() {
        while let Some((_, (loc, value))) = at_ends.next_if(|(found, _)| *found == block) {
            open.insert(loc, (value, f.terminator(block).index(), true));
        }
        let mut start = 0;
        for instruction in f.values_rev(block) {
            start = instruction.index();
            // All phis have their values from the start of the block.
            let loc = if f[instruction].op == op::Phi { Loc::None } else { f.locations.result(instruction) };
            ranges.extend(open.remove(&loc).map(|(value, end, is_live_out)| Held {
                value,
                loc,
                start,
                end,
                is_live_in: false,
                is_live_out,
            }));
            operands(f, instruction).for_each(|(loc, value)| _ = open.entry(loc).or_insert((value, start, false)));
        }
        ranges.extend(open.drain().map(|(loc, (value, end, is_live_out))| Held {
            value,
            loc,
            start,
            end,
            is_live_in: true,
            is_live_out,
        }));
    }
    ranges.sort_by_key(|it| (it.value, location_rank(it.loc), it.start));
    ranges.dedup_by(|next, last| {
        let continues = (next.value, next.loc) == (last.value, last.loc) && next.start <= last.end + 1;
        if continues {
            (last.end, last.is_live_out) = (next.end, next.is_live_out);
        }
        continues
    });
    ranges.sort_by_key(|it| (it.value, it.start));
    Ok(ranges)
}

/// Registers come before slots.
pub(crate) fn location_rank(loc: Loc) -> (u8, usize) {
    match loc {
        Loc::None => (0, 0),
        Loc::Reg(reg) => (1, reg.index()),
        Loc::Slot(slot) => (2, slot.index()),
    }
}

pub(crate) fn location_name(f: &Function, loc: Loc) -> String {
    match loc {
        Loc::None => String::new(),
        Loc::Reg(reg) => f.target.register_names[reg.index()].into(),
        Loc::Slot(slot) => slot.to_string(),
    }
}

impl Display for Allocation {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self { name, spill_slots, spills, reloads, moves, values } = self;
        writeln!(out, "{name}: spill slots {spill_slots}, spills {spills}, reloads {reloads}, moves {moves}")?;
        for AllocatedValue { value, variables, ranges } in values {
            let label =
                if variables.is_empty() { value.clone() } else { format!("{value} ({})", variables.join(", ")) };
            let ranges: Vec<_> = ranges.iter().map(|it| format!("{} {}-{}", it.location, it.start, it.end)).collect();
            writeln!(out, "  {label:<16} {}", ranges.join(", "))?;
        }
        Ok(())
    }
}
