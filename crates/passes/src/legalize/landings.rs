//! The part of call expansion that concerns exceptions.
//!
//! The results of a `LandingPad` become loads from one slot, where the encoder leaves them. No value is then defined on
//! the edge into a pad, so that can be split and given moves like any other. The results of an `Invoke` go the same
//! way, unless they are words, which stay in their registers.

use rustc_hash::{FxHashMap, FxHashSet};
use weir_ir::{
    Align, Block, Builder, CallTraits, Function, LANDING_STRIDE, Signature, SignatureId, SlotData, SlotKind, SymbolRef,
    Type, Value, ValueData, clause, op,
};

use super::{after_results, results_of};

/// `values` are all that are an `Invoke`, a `LandingPad` or a `CatchNumber`, and `resumes` are the calls that were made
/// of a `Resume`.
pub(super) fn lower(f: &mut Function, mut values: Vec<Value>, resumes: &[Value]) {
    if values.is_empty() {
        return;
    }
    number_types(f, &values);
    let mut marked = FxHashMap::default();
    for &value in &values {
        if f[value].op == op::Invoke {
            keep_results(f, value, &mut marked);
        }
    }
    values.retain(|&value| f.is_placed(value) && (f[value].op == op::LandingPad || goes_through_slot(f, value)));
    let slot = f.slots.push(SlotData::new(0, f.target.stack_align, SlotKind::Landing));
    let area = f.slot_addr(slot, 0);
    for &call in resumes {
        if f.data_args(call).len() > 1 && is_still_in_slot(f, f.arg(call, 1), f[call].block()) {
            let pointer = f.target.pointer;
            f.args_mut(call)[1] = Builder::before(f, call).load(pointer, area, 0, Align::of(pointer.bytes().into()));
        }
    }
    remove_unused_results(f);
    let word = u64::from(f.target.pointer.bytes());
    let size = |&producer: &Value| match f[producer].reference.signature() {
        Some(id) => u64::from(LANDING_STRIDE) * f.signatures[id].results.len() as u64,
        None => results_of(f, producer)
            .iter()
            .map(|&it| u64::from(LANDING_STRIDE) * f[it].aux as u64 + word)
            .max()
            .unwrap_or(0),
    };
    f.slots[slot].size = values.iter().map(size).fold(word, u64::max);
    if f.slots[slot].size == word {
        f.slots[slot].align = Align::of(word);
    }
    values.iter().for_each(|&producer| receive_through_slot(f, producer, area));
}

/// Marks an `Invoke` whose results can stay in their registers.
fn keep_results(f: &mut Function, invoke: Value, marked: &mut FxHashMap<SignatureId, SignatureId>) {
    let signature = f.call_signature(invoke).clone();
    let is_plain = |result: &weir_ir::Param| result.ty.is_word() && result.ty.bits() <= f.target.pointer.bits();
    if !signature.results.is_empty() && signature.results.iter().all(is_plain) && !f.attributes.collected {
        let traits = signature.traits | CallTraits::RESULTS_STAY;
        let id = *marked
            .entry(f.signature_id(invoke))
            .or_insert_with(|| f.add_signature(Signature { traits, ..(*signature).clone() }));
        f[invoke].reference = id.into();
    }
}

fn goes_through_slot(f: &Function, invoke: Value) -> bool {
    let signature = f.call_signature(invoke);
    !signature.results.is_empty() && !signature.traits.contains(CallTraits::RESULTS_STAY)
}

/// Whether `exception` is what the slot holds at the end of `block`: nothing has been left there since its pad.
fn is_still_in_slot(f: &Function, exception: Value, block: Block) -> bool {
    let (mut work, mut seen) = (vec![(exception, block)], FxHashSet::default());
    while let Some((value, block)) = work.pop() {
        let (value, first) = (f.resolve(value), f.after_phis(block));
        if f[first].op == op::LandingPad {
            if (f[value].op, f[value].aux) != (op::Result, 0) || f.arg(value, 0) != first {
                return false;
            }
            continue;
        }
        let is_here = f[value].block() == block;
        if block == Block::ENTRY || is_here && f[value].op != op::Phi {
            return false;
        }
        for (index, pred) in f.preds(block).iter().enumerate() {
            let last = f.terminator(pred.block);
            if f[last].op == op::Invoke && (pred.index != 0 || goes_through_slot(f, last)) {
                return false;
            }
            let earlier = (if is_here { f.arg(value, index) } else { value }, pred.block);
            work.extend(seen.insert(earlier).then_some(earlier));
        }
    }
    true
}

/// A pad whose results nothing needs has no code.
fn remove_unused_results(f: &mut Function) {
    let is_passive = |value: Value| match f[value].op {
        op::Phi => f[value].ty.is_data(),
        op => op == op::Result && f[f.arg(value, 0)].op == op::LandingPad,
    };
    let (passive, others): (Vec<Value>, Vec<Value>) = f.placed_values().partition(|&value| is_passive(value));
    let (mut work, mut used) = (others, FxHashSet::default());
    while let Some(user) = work.pop() {
        work.extend(f.args(user).iter().map(|&arg| f.resolve(arg)).filter(|&arg| is_passive(arg) && used.insert(arg)));
    }
    passive.into_iter().filter(|value| !used.contains(value)).for_each(|value| f.remove(value));
}

/// Returns the call.
pub(super) fn resume_by_call(f: &mut Function, resume: Value) -> Value {
    // On Arm, C++'s personality keeps the exception during a cleanup, and wants to hear of its end.
    let is_cxx = |symbol: &SymbolRef| matches!(symbol, SymbolRef::Named(name) if &**name == "__gxx_personality_v0");
    let ends_cleanup = f.target.indexed_unwinding.is_some() && f.symbols.values().any(is_cxx);
    let (name, args) =
        if ends_cleanup { ("__cxa_end_cleanup", vec![]) } else { ("_Unwind_Resume", vec![f.arg(resume, 0)]) };
    let signature = f.add_signature(Signature {
        traits: CallTraits::NO_RETURN,
        ..Signature::new(&[f.target.pointer][..args.len()], &[])
    });
    let symbol = f.add_symbol(SymbolRef::Named(name.into()));
    let callee = f.symbol_addr(symbol, 0);
    let mut b = Builder::before(f, resume);
    b.call(signature, callee, &args);
    let call = b.memory;
    f.rewrite(resume, ValueData::new(op::Unreachable, Type::VOID), &[]);
    call
}

/// Numbers count within a function, so they wait until inlining is over. The clauses go into a table, and become
/// operands that need no registers.
fn number_types(f: &mut Function, values: &[Value]) {
    let mut numbers = FxHashMap::default();
    let mut number = |f: &Function, ty: Value| {
        let next = numbers.len() as i64 + 1;
        *numbers.entry(f[ty].reference.symbol().map(|symbol| f.symbols[symbol].clone())).or_insert(next)
    };
    for &value in values {
        if f[value].op == op::CatchNumber {
            let number = f.make_const(f[value].ty, number(f, f.arg(value, 0)));
            f.replace(value, number);
        } else if f[value].op == op::LandingPad {
            for index in 0..f.data_args(value).len() {
                let ValueData { ty, aux, reference, .. } = f[f.arg(value, index)];
                let aux = match clause::Kind::of(aux) {
                    clause::Kind::Catch => number(f, f.arg(value, index - 1)),
                    clause::Kind::Allow => -1 - number(f, f.arg(value, index - 1)),
                    _ => aux,
                };
                f.args_mut(value)[index] = f.leaf(op::Imm, ty, aux, reference);
            }
        }
    }
    f.forward_copies();
}

fn receive_through_slot(f: &mut Function, producer: Value, area: Value) {
    let results = results_of(f, producer);
    let align = f[area].reference.slot().map_or(Align::BYTE, |slot| f.slots[slot].align);
    after_results(f, producer, |b| {
        for result in results {
            let ValueData { ty, aux, .. } = b.f[result];
            // Only the lowest bit of an `i1` in a register counts.
            let stored = if ty == Type::BOOL { Type::I8 } else { ty };
            let loaded = b.load(stored, area, aux * i64::from(LANDING_STRIDE), align);
            let loaded = b.resize(op::Zext, loaded, ty);
            b.f.replace(result, loaded);
        }
    });
}
