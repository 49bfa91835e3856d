//! Lets a debugger stop at the start of each round, where the program is as at the start of one of its iterations.

use weir_ir::{Binding, Block, Bound, Function, Value, ValueData, op};

use super::{body::Body, stage::Progress};

/// Begins `round` with the first statement of the loop that `blocks` form, and with the values of its counters.
pub fn add(f: &mut Function, body: &Body, blocks: &[Block], round: Block, progress: Progress) {
    // The stop must come before any write.
    let quiet = f.values(blocks[0]).take_while(|&value| f[value].op == op::Phi || f[value].ty.is_data()).count();
    let mut bindings: Vec<_> = f.values(blocks[0]).take(quiet + 1).flat_map(|it| f.bindings_before(it)).collect();
    let Some(stop) = bindings.iter().position(|binding| matches!(binding.bound, Bound::Statement(_))) else { return };
    bindings.truncate(stop + 1);
    let (head, end) = (f.after_phis(round), f.terminator(round));
    for binding in bindings {
        let bound = binding.bound.map(|value| Round { body, blocks, progress }.value_of(f, value));
        f.bind_before(head, Binding { bound, ..binding });
        f.bind_before(end, Binding { bound: Bound::Unknown, ..binding });
    }
}

#[derive(Clone, Copy)]
struct Round<'a> {
    body: &'a Body,
    blocks: &'a [Block],
    progress: Progress,
}

impl Round<'_> {
    /// What a value of the original is in the round's first iteration. It is placed nowhere, and so makes no code.
    fn value_of(self, f: &mut Function, value: Value) -> Option<Value> {
        let value = f.resolve(value);
        let data = f[value];
        match data.op {
            op::Trunc | op::Zext | op::Sext => {
                let operand = self.value_of(f, f.arg(value, 0))?;
                Some(f.create(ValueData::new(data.op, data.ty), &[operand]))
            }
            op::Phi if data.block() == self.blocks[0] => self.counter(f, value),
            _ if f.is_placed(value) => (!self.blocks.contains(&data.block())).then_some(value),
            _ => f.args(value).is_empty().then_some(value),
        }
    }

    fn counter(self, f: &mut Function, original: Value) -> Option<Value> {
        let phi = self.body.carried.iter().find(|it| it.original == original)?.phi;
        let (step, start, ty, word) = (self.body.stride(f, phi)?, f.arg(phi, 0), f[phi].ty, f.target.word());
        let Progress { mut distance, stride } = self.progress;
        for (op, factor) in [(op::Div, stride), (op::Mul, step)] {
            if factor != 1 && stride != step {
                let factor = f.make_const(word, factor);
                distance = f.create(ValueData::new(op, word), &[distance, factor]);
            }
        }
        if ty.bits() < word.bits() {
            distance = f.create(ValueData::new(op::Trunc, ty), &[distance]);
        }
        let sum = ValueData::new(if ty.is_ptr() { op::PtrAdd } else { op::Add }, ty);
        (ty.bits() <= word.bits()).then(|| f.create(sum, &[start, distance]))
    }
}
