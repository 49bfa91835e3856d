//! Makes the results of each `Invoke` and `LandingPad` loads from one slot, where the encoder leaves them.
//!
//! No value is then defined on an edge, so both edges of an `Invoke` can be split and given moves like any others.

use weir_ir::*;

use super::{after_results, results_of};

pub(super) fn receive_through_slot(f: &mut Function, producers: &[Value]) {
    if producers.is_empty() {
        return;
    }
    let count = |&producer: &Value| f[producer].reference.signature().map_or(2, |id| f.signatures[id].results.len());
    let size = u64::from(LANDING_STRIDE) * producers.iter().map(count).fold(2, usize::max) as u64;
    let slot = f.slots.push(SlotData { size, align: f.target.stack_align, kind: SlotKind::Landing });
    let area = f.slot_addr(slot, 0);
    for &producer in producers {
        let results = results_of(f, producer);
        after_results(f, producer, |b| {
            for result in results {
                let ValueData { ty, aux, .. } = b.f[result];
                // Only the lowest bit of an `i1` in a register counts.
                let stored = if ty == Type::BOOL { Type::I8 } else { ty };
                let loaded = b.load(stored, area, aux * i64::from(LANDING_STRIDE), Align::BYTE);
                let loaded = b.resize(op::Zext, loaded, ty);
                b.f.replace(result, loaded);
            }
        });
        // The clauses go into a table, and need no registers.
        let clauses = if f[producer].op == op::LandingPad { f.data_args(producer).len() } else { 0 };
        for index in 0..clauses {
            let ValueData { ty, aux, reference, .. } = f[f.arg(producer, index)];
            f.args_mut(producer)[index] = f.leaf(op::Imm, ty, aux, reference);
        }
    }
}
