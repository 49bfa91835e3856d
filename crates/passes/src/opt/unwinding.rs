//! What the optimizer knows of landing pads.

use smallvec::SmallVec;
use weir_ir::{Block, Function, SymbolRef, Traits, Type, Value, clause, clause::Clause, op};

use crate::analysis::{conditions::successor_for, reachability::blocks_reached_by};

/// How many blocks the walk from a landing pad to its `Resume` may visit.
const MAX_CLEANUP_BLOCKS: usize = 12;

/// The `LandingPad` that opens the block which `invoke` unwinds to.
pub(super) fn pad_of(f: &Function, invoke: Value) -> Option<Value> {
    Some(f.after_phis(f.succs(f[invoke].block())[1].block)).filter(|&pad| f[pad].op == op::LandingPad)
}

/// The routine that reads the function's landing pads, if it has any.
pub fn personality(f: &Function) -> Option<&SymbolRef> {
    let pad = f.blocks().map(|block| f.after_phis(block)).find(|&first| f[first].op == op::LandingPad)?;
    Some(&f.symbols[f[f.arg(pad, 0)].reference.symbol()?])
}

/// Whether no exception gets past `pad`.
pub(super) fn stops_everything(f: &Function, pad: Value) -> bool {
    let mut lists_types = false;
    clause::of(f, pad).any(|clause| match clause {
        Clause::Catch(ty) => ty.is_none(),
        Clause::Allow(_) => {
            lists_types = true;
            false
        }
        Clause::Stop => !std::mem::take(&mut lists_types),
        Clause::Cleanup => false,
    })
}

/// Which blocks run only after an exception. A function without an `Invoke` gives an empty list.
pub(super) fn exceptional_blocks(f: &Function) -> Vec<bool> {
    let invokes = |block: Block| f[f.terminator(block)].op == op::Invoke;
    if !f.blocks().any(invokes) {
        return Vec::new();
    }
    let usual_exits = |block: Block| if invokes(block) { &f.succs(block)[..1] } else { f.succs(block) };
    blocks_reached_by(f, usual_exits).into_iter().map(|is_usual| !is_usual).collect()
}

/// Whether an exception from `invoke` would be passed on with nothing done. Phis are read along the way, because
/// front ends share a cleanup among calls and guard its parts with flags.
pub(super) fn only_passes_on(f: &Function, invoke: Value) -> bool {
    let Some(pad) = pad_of(f, invoke).filter(|&pad| clause::of(f, pad).all(|clause| clause == Clause::Cleanup)) else {
        return false;
    };
    let mut known: SmallVec<[(Value, Value); 16]> = SmallVec::new();
    let mut edge = f.succs(f[invoke].block())[1];
    for _ in 0..MAX_CLEANUP_BLOCKS {
        let before = known.len();
        for phi in f.phis(edge.block).filter(|&phi| f[phi].ty != Type::MEM) {
            known.push((phi, meaning(f, &known[..before], f.arg(phi, edge.index as usize))));
        }
        let last = f.terminator(edge.block);
        let is_idle = |value: Value| {
            [last, pad].contains(&value) || f[value].op == op::LifetimeEnd || !f.is(value, Traits::EFFECT)
        };
        if !f.values(edge.block).all(is_idle) {
            return false;
        }
        let operand = || meaning(f, &known, f.arg(last, 0));
        let succ = match f[last].op {
            op::Jump => Some(0),
            op::If | op::Switch => successor_for(f, last, operand()),
            op::Resume => return f[operand()].op == op::Result && f.resolve(f.arg(operand(), 0)) == pad,
            op => return op == op::Unreachable,
        };
        let Some(succ) = succ else { return false };
        edge = f.succs(edge.block)[succ];
    }
    false
}

/// What `value` is on a path that gave some phis `known` values. A flag that is narrowed stays the same constant.
fn meaning(f: &Function, known: &[(Value, Value)], value: Value) -> Value {
    let on_path = |value: Value| known.iter().rfind(|pair| pair.0 == value).map_or(value, |pair| pair.1);
    let value = f.resolve(value);
    if f[value].op == op::Trunc && f[value].ty == Type::BOOL {
        let flag = on_path(f.resolve(f.arg(value, 0)));
        return if matches!(f.constant(flag), Some(0 | 1)) { flag } else { value };
    }
    on_path(value)
}

/// Makes a `Call` unwind to `pad`. The caller pushes an argument onto each phi there.
pub fn make_invoke(f: &mut Function, call: Value, pad: Block) {
    let (block, rest) = (f[call].block(), f.split_block(f.after(call)));
    f[call].op = op::Invoke;
    f.add_edge(block, rest);
    f.add_edge(block, pad);
}
