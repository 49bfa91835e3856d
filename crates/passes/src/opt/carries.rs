//! Narrows a phi of double words whose high half is always zero, as is the carry of long arithmetic.
//!
//! ```text
//! c = Phi 0 (Shr sum 64)    =>    c = Zext (Phi 0 (Trunc (Shr sum 64)))
//! ```

use weir_ir::{Builder, Edge, Facts, Function, Result, Type, Value, op};

pub fn narrow_carries(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let wide = Type::int(2 * f.target.word().bits());
    let phis = f.block_ids().flat_map(|block| f.phis(block)).filter(|&phi| f[phi].ty == wide);
    for phi in phis.filter(|&phi| has_empty_high_half(f, phi)).collect::<Vec<_>>() {
        let extended = low_half_extended(f, phi);
        f.replace(phi, extended);
    }
    f.forward_copies();
    Ok(())
}

fn has_empty_high_half(f: &Function, phi: Value) -> bool {
    let word = f.target.word();
    let is_low = |&arg: &Value| match f[arg].op {
        op::Const => f[arg].aux == 0,
        op::Zext => f[f.arg(arg, 0)].ty.bits() <= word.bits(),
        op::Shr => f.constant(f.arg(arg, 1)).is_some_and(|count| count >= word.bits().into()),
        _ => false,
    };
    let is_quiet = |pred: &Edge| matches!(f[f.terminator(pred.block)].op, op::Jump | op::If);
    f.args(phi).iter().all(is_low) && f.preds(f[phi].block()).iter().all(is_quiet)
}

fn low_half_extended(f: &mut Function, phi: Value) -> Value {
    let (block, ty, word) = (f[phi].block(), f[phi].ty, f.target.word());
    let low = f.add_phi(block, word, &[]);
    for index in 0..f.args(phi).len() {
        let (arg, end) = (f.arg(phi, index), f.terminator(f.preds(block)[index].block));
        let narrow = Builder::before(f, end).resize(op::Zext, arg, word);
        f.push_arg(low, narrow);
    }
    let point = f.after_phis(block);
    Builder::before(f, point).resize(op::Zext, low, ty)
}
