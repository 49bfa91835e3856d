//! Spells the ops of safe languages as plain comparisons, so that one set of passes removes their checks and C's.

use weir_ir::{Builder, Cond, Facts, Function, Op, Result, Type, Value, ValueData, op};

pub fn expand_checks(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let is_wanted = |op| {
        matches!(op, op::NilCheck | op::IsInBounds | op::IsSliceInBounds | op::ShlFull | op::ShrFull | op::SarFull)
    };
    let values = super::find(f, |value| is_wanted(f[value].op));
    // Last value first, so that splitting a block moves each of its values once.
    for &value in values.iter().rev() {
        let (first, second) = (f.arg(value, 0), f.arg(value, 1));
        let b = &mut Builder::before(f, value);
        let replacement = match b.f[value].op {
            op::NilCheck => {
                trap_if_null(f, value);
                continue;
            }
            op::IsInBounds => b.cmp(Cond::Ltu, first, second),
            op::IsSliceInBounds => b.cmp(Cond::Leu, first, second),
            op::ShlFull => shift(b, op::Shl, first, second),
            op::ShrFull => shift(b, op::Shr, first, second),
            _ => shift(b, op::Sar, first, second),
        };
        f.replace(value, replacement);
    }
    f.forward_copies();
    Ok(())
}

fn trap_if_null(f: &mut Function, check: Value) {
    let (block, pos, pointer, memory) = (f[check].block(), f[check].pos, f.arg(check, 0), f.arg(check, 1));
    let (rest, failure) = (f.split_block(f.after(check)), f.add_block());
    let mut b = Builder::at_end(f, block);
    (b.pos, b.memory) = (pos, memory);
    let is_object = b.cmp_const(Cond::Ne, pointer, 0);
    b.branch(is_object, rest, failure);
    b.switch_to(failure);
    b.terminate(ValueData::new(op::Trap, Type::VOID), &[], &[]);
    f.replace(check, memory);
}

fn shift(b: &mut Builder, op: Op, value: Value, count: Value) -> Value {
    let (ty, count_bits) = (b.f[value].ty, b.f[count].ty.bits());
    let narrowed = b.resize(op::Zext, count, ty);
    if count_bits <= ty.bits().ilog2() {
        return b.binary(op, value, narrowed);
    }
    let fits = b.cmp_const(Cond::Ltu, count, ty.bits().into());
    if op == op::Sar {
        let last = b.constant(ty, i64::from(ty.bits()) - 1);
        let count = b.select(fits, narrowed, last);
        return b.binary(op, value, count);
    }
    let (shifted, zero) = (b.binary(op, value, narrowed), b.constant(ty, 0));
    b.select(fits, shifted, zero)
}
