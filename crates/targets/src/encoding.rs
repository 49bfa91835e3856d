//! The parts of encoding and of assembler text that are the same for every CPU.

use weir_ir::{Destination, Emitter, Facts, Function, LANDING_STRIDE, Reg, RegSet, SlotKind, Type, Value};

/// How a call or a jump reaches its first argument.
pub enum Callee {
    Register(Reg),
    /// Through the PLT, if the symbol needs it.
    Direct(Destination),
    /// Through the symbol's entry in the GOT.
    InTable(Destination),
}

pub fn callee(f: &Function, facts: &dyn Facts, call: Value) -> Callee {
    if let Some(reg) = f.locations.arg(call, 0).reg() {
        return Callee::Register(reg);
    }
    let symbol = f.direct_callee(call).expect("a callee is a symbol or is in a register");
    let known = facts.symbol(&f.symbols[symbol]);
    let avoids_plt = known.far || f.attributes.no_plt && !known.local;
    if avoids_plt { Callee::InTable(Destination::Symbol(symbol)) } else { Callee::Direct(Destination::Symbol(symbol)) }
}

/// The registers that must be zero when `exit` has returned. The encoder itself may have written `scratch`.
pub fn cleared_registers(out: &Emitter, exit: Value, parameters: RegSet, scratch: RegSet) -> RegSet {
    let (f, wanted) = (out.f, out.f.attributes.cleared_registers);
    if !wanted.any {
        return RegSet::EMPTY;
    }
    let limits = [
        (wanted.only_used, out.frame.needs.used | scratch),
        (wanted.only_words, f.target.word_regs | scratch),
        (wanted.only_parameters, parameters),
    ];
    let free = (f.target.all_regs() | scratch) - f.target.callee_saved - f.target.isa.missing_registers(f);
    let chosen = limits.iter().filter(|(applies, _)| *applies).fold(free, |all, &(_, limit)| all & limit);
    let results = (0..f.data_args(exit).len()).filter_map(|index| f.locations.arg(exit, index).reg());
    results.fold(chosen, |all, result| all - result.set())
}

/// Where those results of an `Invoke` arrive that go on to the `Landing` slot.
pub fn results_for_slot(f: &Function, invoke: Value) -> impl Iterator<Item = (Reg, Type)> {
    let signature = f.call_signature(invoke);
    let results = signature.results.iter().filter(|_| !signature.traits.contains(weir_ir::CallTraits::RESULTS_STAY));
    results.filter_map(|result| Some((result.reg?, result.ty)))
}

/// Each of `values` that the `Landing` slot has room for, with its address there.
pub fn landing_places<I: Iterator<Item = (Reg, Type)>>(
    out: &Emitter,
    values: I,
) -> impl Iterator<Item = (Reg, Type, Reg, i32)> + use<I> {
    let slot = out.f.slots.iter().rfind(|(_, data)| data.kind == SlotKind::Landing);
    let (slot, data) = slot.expect("a function with an Invoke has a slot for its results");
    let (base, start) = out.slot_address(slot);
    let places = values.zip((start..start + data.size as i32).step_by(LANDING_STRIDE as usize));
    places.map(move |((reg, ty), offset)| (reg, ty, base, offset))
}

/// The name in a constraint's `{name}`.
pub fn braced(code: &str) -> Option<&str> {
    code.strip_prefix('{')?.strip_suffix('}')
}

/// The condition in a constraint's `{@ccname}`.
pub fn condition(code: &str) -> Option<&str> {
    braced(code)?.strip_prefix("@cc")
}
