//! Turns a load from a chosen address into a choice between loads, where that frees a local or reuses loaded values.
//! C++ has these wherever a function such as `std::max` returns a reference.
//!
//! ```text
//! p = Phi &a &b; x = Load p    =>    x = Phi (Load &a) (Load &b)
//! ```

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{Block, Builder, Facts, Function, Result, Type, Value, op};

use super::promote_locals;
use crate::analysis::alias::{Aliases, Location};

/// How many choices may be nested, and how many ways each may have.
const MAX_DEPTH: u32 = 3;
const MAX_WAYS: usize = 4;
const MAX_LOADS_EACH: usize = 8;

pub fn load_before_choosing(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let is_chosen = |&load: &Value| f[load].op == op::Load && f.is_placed(load) && !ways(f, f.arg(load, 0)).is_empty();
    let mut work: Vec<Value> = f.value_ids().filter(is_chosen).filter(|&load| gains(f, f.arg(load, 0))).collect();
    if work.is_empty() {
        return Ok(());
    }
    let loads = f.placed_values().filter(|&value| f[value].op == op::Load);
    let mut splitter =
        Splitter { aliases: Aliases::new(facts), loaded: FxHashMap::default(), chosen: FxHashMap::default() };
    loads.for_each(|load| splitter.loaded.entry(Cell::of(f, load)).or_default().push(f[load].block()));
    work.reverse();
    let mut has_changed = false;
    // Shared choices could make the loads multiply.
    for _ in 0..MAX_LOADS_EACH * work.len() {
        let Some(load) = work.pop() else { break };
        if let Some(chosen) = splitter.split(f, load, &mut work) {
            f.replace(load, chosen);
            has_changed = true;
        }
    }
    if !has_changed {
        return Ok(());
    }
    // The choices of addresses would keep their locals in memory.
    f.forward_copies();
    super::remove_dead_code(f, facts)?;
    promote_locals(f, facts)
}

/// The addresses between which `pointer` chooses.
fn ways(f: &Function, pointer: Value) -> &[Value] {
    match f[pointer].op {
        _ if f[pointer].ty.is_ref() => &[],
        op::Select => &f.args(pointer)[1..],
        op::Phi if f.args(pointer).len() <= MAX_WAYS => f.args(pointer),
        _ => &[],
    }
}

/// Whether `pointer` may be a local's address, or is carried around a loop which sometimes keeps it, as the best so far.
fn gains(f: &Function, pointer: Value) -> bool {
    let is_kept = |&way: &Value| f[way].op == op::Select && ways(f, way).contains(&pointer);
    may_be_local(f, pointer, MAX_DEPTH) || ways(f, pointer).iter().any(is_kept)
}

fn may_be_local(f: &Function, pointer: Value, depth: u32) -> bool {
    // A pointer that walks through an array keeps that in memory anyway.
    let walks = |&way: &Value| f[way].op == op::PtrAdd && f.arg(way, 0) == pointer;
    let is_local = |&way: &Value| f[way].op == op::StackAddr || depth > 1 && may_be_local(f, way, depth - 1);
    !ways(f, pointer).iter().any(walks) && ways(f, pointer).iter().any(is_local)
}

/// What a load reads.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Cell {
    pointer: Value,
    offset: i64,
    ty: Type,
    memory: Value,
}

impl Cell {
    fn of(f: &Function, load: Value) -> Self {
        Self { pointer: f.resolve(f.arg(load, 0)), offset: f[load].aux, ty: f[load].ty, memory: f.arg(load, 1) }
    }
}

struct Splitter<'a> {
    aliases: Aliases<'a>,
    /// The blocks in which the function loaded each cell at first.
    loaded: FxHashMap<Cell, SmallVec<[Block; 1]>>,
    /// The phi that holds each cell whose pointer is a phi.
    chosen: FxHashMap<Cell, Value>,
}

impl Splitter<'_> {
    /// Returns the choice between new loads, and adds those to `work`.
    fn split(&mut self, f: &mut Function, load: Value, work: &mut Vec<Value>) -> Option<Value> {
        let (cell, data) = (Cell::of(f, load), f[load]);
        if let Some(&phi) = self.chosen.get(&cell) {
            return Some(phi);
        }
        let (pointer, block) = (cell.pointer, f[cell.pointer].block());
        let ways = SmallVec::<[Value; MAX_WAYS]>::from_slice(ways(f, pointer));
        let mut load_before = |f: &mut Function, point: Value, pointer: Value, memory: Value| {
            let new = f.create(data, &[pointer, memory]);
            f.insert_before(point, new);
            work.extend((f[pointer].op == op::Select || gains(f, pointer)).then_some(new));
            new
        };
        if f[pointer].op == op::Select {
            ways.iter().all(|&pointer| self.is_readable(f, Cell { pointer, ..cell }, data.block())).then_some(())?;
            let [yes, no] = [ways[0], ways[1]].map(|way| load_before(f, load, way, cell.memory));
            let condition = f.arg(pointer, 0);
            return Some(Builder::before(f, load).select(condition, yes, no));
        }
        // The loads move to where the phi's block is entered, so that must have the same memory and be as sure to load.
        let is_merged = f[cell.memory].op == op::Phi && f[cell.memory].block() == block;
        let is_earlier = f[cell.memory].block() != block && f.dominators().dominates(f[cell.memory].block(), block);
        let is_sure = data.block() == block || self.loaded.get(&cell).is_some_and(|blocks| blocks.contains(&block));
        let is_quiet = |pred: &weir_ir::Edge| matches!(f[f.terminator(pred.block)].op, op::Jump | op::If);
        if !(is_merged || is_earlier) || !f.preds(block).iter().all(is_quiet) {
            return None;
        }
        let memories = (0..ways.len()).map(|index| if is_merged { f.arg(cell.memory, index) } else { cell.memory });
        let cells: SmallVec<[Cell; MAX_WAYS]> =
            ways.iter().zip(memories).map(|(&pointer, memory)| Cell { pointer, memory, ..cell }).collect();
        let is_safe = |(&cell, pred): (&Cell, &weir_ir::Edge)| {
            is_sure && f.succs(pred.block).len() == 1 || self.is_readable(f, cell, pred.block)
        };
        cells.iter().zip(f.preds(block)).all(is_safe).then_some(())?;
        let phi = f.add_phi(block, cell.ty, &[]);
        self.chosen.insert(cell, phi);
        for (index, way) in cells.into_iter().enumerate() {
            let new = load_before(f, f.terminator(f.preds(block)[index].block), way.pointer, way.memory);
            f.push_arg(phi, new);
        }
        Some(phi)
    }

    /// Whether loading `cell` in `block` cannot trap: it is a local's, or it is loaded anyway.
    fn is_readable(&self, f: &Function, cell: Cell, block: Block) -> bool {
        let is_loaded = |blocks: &SmallVec<[Block; 1]>| blocks.iter().any(|&it| f.dominators().dominates(it, block));
        let is_local = |pointer: Value| {
            self.aliases.is_always_readable(f, &Location::new(f, pointer, cell.offset, f.size_of(cell.ty).into(), 0))
        };
        let ways = ways(f, cell.pointer);
        is_local(cell.pointer)
            || self.loaded.get(&cell).is_some_and(is_loaded)
            || !ways.is_empty() && ways.iter().all(|&way| is_local(way))
            || f[cell.pointer].op == op::Select
                && ways.iter().all(|&pointer| {
                    is_local(pointer) || self.loaded.get(&Cell { pointer, ..cell }).is_some_and(is_loaded)
                })
    }
}
