//! What pragmas ask for a loop. A `LoopHint` in its body says so until the loop passes are over.

use weir_ir::{Block, Facts, Function, Result, field, op};

#[derive(Clone, Copy, Default)]
pub struct Hint {
    /// One lane forbids vectors.
    pub lanes: Option<u32>,
    /// How many vectors a round has.
    pub copies: Option<u32>,
    /// Vectors are wanted whatever they cost.
    pub is_forced: bool,
    /// How many copies of its body the loop may be unrolled to.
    pub unrolling: Option<u32>,
}

impl Hint {
    /// That of the loop which has `blocks` to itself.
    pub fn of(f: &Function, blocks: &[Block]) -> Self {
        let values = blocks.iter().flat_map(|&block| f.values(block));
        let Some(aux) = values.filter(|&value| f[value].op == op::LoopHint).map(|hint| f[hint].aux).last() else {
            return Self::default();
        };
        let given = |number: i64| (number > 0).then_some(number as u32);
        let power = |number: i64| given(number).filter(|it| it.is_power_of_two());
        Self {
            lanes: power(field::LoopHint::lanes(aux)),
            copies: power(field::LoopHint::copies(aux)),
            is_forced: field::LoopHint::forced(aux) != 0,
            unrolling: given(field::LoopHint::unrolling(aux)),
        }
    }
}

pub fn drop_loop_hints(f: &mut Function, _: &dyn Facts) -> Result<()> {
    if f.value_ids().any(|value| f[value].op == op::LoopHint) {
        drop_hints_in(f, &f.blocks().collect::<Vec<_>>());
    }
    Ok(())
}

pub fn drop_hints_in(f: &mut Function, blocks: &[Block]) {
    let hints: Vec<_> =
        blocks.iter().flat_map(|&block| f.values(block)).filter(|&it| f[it].op == op::LoopHint).collect();
    hints.iter().for_each(|&hint| f.replace(hint, f.arg(hint, 0)));
    if !hints.is_empty() {
        f.forward_copies();
    }
}
