//! Write barriers. They come after the optimizer, so that a store which it removes needs none.
//!
//! ```text
//! Store p x    =>    if p - range.start <u range.size { weir_write_barrier(p, x) }; Store p x
//! ```

use weir_ir::{Align, Builder, CallTraits, Cond, Facts, Function, Result, Signature, SymbolRef, Value, ValueData, op};

use crate::analysis::alias::Object;

/// Two words: the start and the size of the addresses at which stores are reported.
const RANGE: &str = "weir_barrier_range";
const BARRIER: &str = "weir_write_barrier";

pub fn add_write_barriers(f: &mut Function, _: &dyn Facts) -> Result<()> {
    if !f.attributes.write_barriers {
        return Ok(());
    }
    let stored = |f: &Function, write: Value| f.data_args(write).last().copied().expect("a write has operands");
    let needs_barrier = |value: Value| {
        matches!(f[value].op, op::Store | op::StoreOrdered | op::AtomicRmw | op::AtomicCas)
            && f.is_placed(value)
            && f[stored(f, value)].ty.is_ref()
            && !matches!(Object::of(f, f.arg(value, 0)), Object::Slot(_))
    };
    let writes: Vec<Value> = f.placed_values().filter(|&value| needs_barrier(value)).collect();
    if writes.is_empty() {
        return Ok(());
    }
    let [range, barrier] = [RANGE, BARRIER].map(|name| f.add_symbol(SymbolRef::Named(name.into())));
    let [range, barrier] = [range, barrier].map(|symbol| f.symbol_addr(symbol, 0));
    let (word, traits) = (f.target.word(), CallTraits::COLD | CallTraits::NO_COLLECT | CallTraits::NO_UNWIND);
    let signature = f.add_signature(Signature { traits, ..Signature::new(&[word, f.target.reference()], &[]) });
    // Last write first, so that splitting a block moves each of its values once.
    for &write in writes.iter().rev() {
        let (ValueData { op, aux, pos, .. }, pointer, value) = (f[write], f.arg(write, 0), stored(f, write));
        let (block, rest, report) = (f[write].block(), f.split_block(write), f.add_block());
        let mut b = Builder::at_end(f, block);
        b.pos = pos;
        let base = b.bitcast(pointer, word);
        let address = if op == op::Store && aux != 0 { b.binary_const(op::Add, base, aux) } else { base };
        let [start, size] = [0, word.bytes()].map(|at| b.load(word, range, at.into(), Align::of(word.bytes().into())));
        let distance = b.binary(op::Sub, address, start);
        let is_watched = b.cmp(Cond::Ltu, distance, size);
        b.branch(is_watched, report, rest);
        b.switch_to(report);
        b.call(signature, barrier, &[address, value]);
        b.jump(rest);
    }
    f.thread_memory();
    Ok(())
}
