//! The part of call expansion that concerns exceptions.
//!
//! The results of each `Invoke` and `LandingPad` become loads from one slot, where the encoder leaves them. No value
//! is then defined on an edge, so both edges of an `Invoke` can be split and given moves like any others.

use rustc_hash::FxHashMap;
use weir_ir::{
    Builder, CallTraits, Function, LANDING_STRIDE, Signature, SlotData, SlotKind, SymbolRef, Type, Value, ValueData,
    clause, op,
};

use super::{after_results, results_of};

/// `values` are all that are an `Invoke`, a `LandingPad` or a `CatchNumber`.
pub(super) fn lower(f: &mut Function, mut values: Vec<Value>) {
    if !values.is_empty() {
        number_types(f, &values);
        values.retain(|&value| f.is_placed(value));
        receive_through_slot(f, &values);
    }
}

/// A word that nothing reads need not go through the slot.
pub(super) fn drop_unused_result(f: &mut Function, invoke: Value) {
    let signature = f.call_signature(invoke);
    if matches!(&signature.results[..], [only] if only.ty.is_word()) && results_of(f, invoke).is_empty() {
        let without = Signature { results: Default::default(), ..(**signature).clone() };
        f[invoke].reference = f.add_signature(without).into();
    }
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

fn receive_through_slot(f: &mut Function, producers: &[Value]) {
    let count = |&producer: &Value| f[producer].reference.signature().map_or(2, |id| f.signatures[id].results.len());
    let size = u64::from(LANDING_STRIDE) * producers.iter().map(count).fold(2, usize::max) as u64;
    let slot = f.slots.push(SlotData::new(size, f.target.stack_align, SlotKind::Landing));
    let area = f.slot_addr(slot, 0);
    for &producer in producers {
        let results = results_of(f, producer);
        after_results(f, producer, |b| {
            for result in results {
                let ValueData { ty, aux, .. } = b.f[result];
                // Only the lowest bit of an `i1` in a register counts.
                let stored = if ty == Type::BOOL { Type::I8 } else { ty };
                let loaded = b.load(stored, area, aux * i64::from(LANDING_STRIDE), b.f.target.stack_align);
                let loaded = b.resize(op::Zext, loaded, ty);
                b.f.replace(result, loaded);
            }
        });
    }
}
