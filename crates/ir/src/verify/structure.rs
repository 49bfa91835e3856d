//! The side tables, the edges, and the order of values within a block.

use super::{
    Check,
    types::{check_signature, is_valid_type},
    values::check_value,
};
use crate::{Binding, Block, Bound, Edge, EntityRef, Function, Piece, SlotKind, Stage, Traits, Value, op};

/// After this check a function can be walked, and its memory threaded, without a panic.
pub(crate) fn check_structure(f: &Function) -> Check {
    require!(f.block_count() > 0, Value::NONE, "the function has no blocks");
    check_tables(f)?;
    // Generic ops stay from the expansion of calls until instructions are selected.
    let is_selected = f.stage == Stage::Allocated
        || f.placed_values().any(|value| !f[value].op.is_generic() && !f.is(value, Traits::PORTABLE));
    let mut indirect_jumps = 0;
    for block in f.reverse_postorder() {
        require!(f.first(block).is_some(), Value::NONE, "{block} is reachable but empty");
        check_edges(f, block)?;
        check_order(f, block)?;
        for value in f.values(block) {
            check_value(f, value, f.stage == Stage::Generic)?;
            check_placed(f, value, is_selected)?;
            check_bindings(f, value)?;
            indirect_jumps += usize::from(f[value].op == op::IndirectJump);
            require!(indirect_jumps <= 1, value, "a function may have only one IndirectJump");
        }
    }
    f.recomputed_values().into_iter().try_for_each(|value| check_value(f, value, f.stage == Stage::Generic))
}

fn check_tables(f: &Function) -> Check {
    for (id, aggregate) in f.aggregates.iter() {
        let mut end = 0;
        for &(ty, offset) in &aggregate.fields {
            let is_earlier = ty.as_aggregate().is_none_or(|inner| inner < id);
            require!(ty.is_data() && is_valid_type(f, ty) && is_earlier, Value::NONE, "{id} cannot hold {ty}");
            require!(u64::from(offset) >= end, Value::NONE, "the fields of {id} overlap or are out of order");
            end = u64::from(offset) + u64::from(f.size_of(ty));
        }
        require!(end <= aggregate.size.into(), Value::NONE, "the fields of {id} do not fit in its size");
    }
    for (&slot, refs) in &f.stack_objects {
        let (data, word) = (f.slots.get(slot).filter(|_| f.attributes.collected), u64::from(f.target.pointer.bytes()));
        let Some(data) = data.filter(|data| data.kind == SlotKind::Local || data.kind == SlotKind::Buffer) else {
            return Err(super::Fault {
                value: Value::NONE,
                message: "only a local of a `collected` function can list refs".into(),
            });
        };
        let fits = |&at: &u32| u64::from(at) % word == 0 && u64::from(at) + word <= data.size;
        let are_valid = data.align.bytes() >= word && refs.is_sorted_by(|a, b| a < b) && refs.iter().all(fits);
        require!(
            are_valid || data.size == 0,
            Value::NONE,
            "the refs of {slot} must be aligned, ascending and inside it"
        );
    }
    require!(f.attributes.collected || !f.attributes.write_barriers, Value::NONE, "`write_barriers` needs `collected`");
    let inlined = &f.source.inlined;
    require!(inlined.is_sorted_by_key(|call| call.first_pos), Value::NONE, "the inlined calls are out of order");
    for call in inlined {
        let fits = call.first_pos <= f.source.positions && call.first_variable <= f.source.variables;
        let is_outer = call.call.some().is_none_or(|pos| pos.as_u32() < call.first_pos);
        require!(fits && is_outer, Value::NONE, "the ids of an inlined call are out of range");
    }
    check_signature(f, &f.signature, Value::NONE)
}

fn check_edges(f: &Function, block: Block) -> Check {
    let last = f.terminator(block);
    for (index, succ) in (0..).zip(f.succs(block)) {
        require!(succ.block != Block::ENTRY, last, "no edge may lead to the entry block");
        let back = f.preds(succ.block).get(succ.index as usize);
        require!(back == Some(&Edge { block, index }), last, "successor {index} does not lead back");
    }
    for (index, pred) in (0..).zip(f.preds(block)) {
        let back = f.succs(pred.block).get(pred.index as usize);
        require!(back == Some(&Edge { block, index }), last, "predecessor {index} does not lead here");
    }
    require!(f.is(last, Traits::TERMINATOR), last, "the block does not end with a terminator");
    let count = f.succs(block).len();
    let expected = match f[last].op {
        op::Jump => 1,
        op::If | op::Invoke => 2,
        op::Switch => f.args(last).len(),
        op::IndirectJump => f.args(last).len().saturating_sub(1),
        op::JumpTable => count.max(1),
        op if op.is_generic() => 0,
        _ => count,
    };
    require!(count == expected, last, "expected {expected} successors, found {count}");
    Ok(())
}

fn check_order(f: &Function, block: Block) -> Check {
    let mut prev = Value::NONE;
    // What the next Param or Result must belong to, and the indices that it has yielded.
    let mut producer = match f.preds(block) {
        [only] if only.index == 0 => f.terminator(only.block),
        _ => Value::NONE,
    };
    let mut yielded = rustc_hash::FxHashSet::default();
    for value in f.values(block) {
        let data = &f[value];
        require!(data.block == block && data.prev == prev, value, "the list of the block's values is broken");
        require!(!f.is(value, Traits::LEAF), value, "a leaf belongs to no block");
        require!(!f.is(value, Traits::TERMINATOR) || data.next.is_none(), value, "a terminator must end its block");
        let is_start = block == Block::ENTRY && prev.is_none();
        require!((data.op == op::Entry) == is_start, value, "Entry comes first in the function, and only there");
        match data.op {
            op::Phi => require!(prev.is_none() || f[prev].op == op::Phi, value, "phis come first in their block"),
            op::Param => {
                require!(f.first(Block::ENTRY) == Some(producer), value, "a Param must directly follow Entry");
                require!(yielded.insert(data.aux), value, "the parameter is taken twice");
            }
            op::Result => {
                require!(f.args(value) == [producer], value, "a Result must directly follow its producer");
                require!(yielded.insert(data.aux), value, "the result is taken twice");
            }
            _ => {
                producer = value;
                if !yielded.is_empty() {
                    yielded = Default::default();
                }
            }
        }
        prev = value;
    }
    require!(prev == f.terminator(block), prev, "the list of the block's values is broken");
    Ok(())
}

/// What a removed value, which only bindings refer to, need not satisfy.
fn check_placed(f: &Function, value: Value, is_selected: bool) -> Check {
    let data = &f[value];
    let suits_stage = match f.stage {
        Stage::Generic => data.op.is_generic(),
        _ => !is_selected || !data.op.is_generic() || f.is(value, Traits::PORTABLE),
    };
    let suits_stage = suits_stage && (data.op != op::Transfer || f.stage == Stage::Allocated);
    let suits_stage = suits_stage && (data.op != op::StackMap || f.stage != Stage::Generic);
    require!(suits_stage, value, "{} cannot appear at the stage {:?}", f.row(value).name, f.stage);
    let is_known = data.pos.some().is_none_or(|pos| pos.as_u32() < f.source.positions);
    require!(is_known, value, "the function has only {} positions", f.source.positions);
    if data.op == op::Phi {
        let (preds, args) = (f.preds(data.block).len(), f.args(value).len());
        require!(preds == args, value, "the block has {preds} predecessors, but the phi has {args} operands");
    }
    Ok(())
}

fn check_bindings(f: &Function, point: Value) -> Check {
    for Binding { piece, bound } in f.bindings_before(point) {
        let variable = piece.variable;
        let is_point = !matches!(f[point].op, op::Phi | op::Param | op::Result);
        require!(is_point, point, "a binding of {variable} cannot precede a Phi, Param or Result");
        if let Bound::Statement(pos) = bound {
            require!(pos.as_u32() < f.source.positions, point, "the function has no position {pos}");
            continue;
        }
        let exists = piece == Piece::TRUTH || variable.as_u32() < f.source.variables;
        require!(exists, point, "the function has no variable {variable}");
        require!(piece.offset.checked_add(piece.size).is_some(), point, "the piece of {variable} ends too far");
        let Some(value) = bound.value() else { continue };
        require!(value.index() < f.value_count(), point, "{variable} is bound to no value");
        let value = f.resolve(value);
        if f.is(value, Traits::LEAF) {
            check_value(f, value, false).map_err(|fault| super::Fault { value: point, ..fault })?;
        }
        let ty = f[value].ty;
        let suits = if matches!(bound, Bound::At(_)) { ty.is_word() } else { ty.is_data() };
        require!(suits || f.stage > Stage::Generic, point, "{variable} cannot be bound to a value of type {ty}");
    }
    Ok(())
}
