//! Gives each block its estimated frequency.

use weir_ir::{ENTRY_FREQUENCY, EntityRef, Facts, Function, Result};

use crate::analysis::frequency;

pub fn run(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let frequencies = frequency::estimate(f);
    for block in f.reverse_postorder() {
        f.set_frequency(block, ((frequencies[block.index()] * ENTRY_FREQUENCY as f32) as u32).max(1));
    }
    Ok(())
}
