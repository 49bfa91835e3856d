//! Checks of pointers that go by the source's own arithmetic, and so come before the optimizer adds any.

use weir_ir::{Builder, Cond, Facts, Function, Hint, Order, Probes, Result, Type, Value, ValueData, op};

use super::{Runtime, access::Access, finish, insert_before, take_probes, when};
use crate::analysis::alias::Aliases;
use crate::opt::{bound_objects, object_size::is_traceable};

/// AddressSanitizer reports two pointers into different objects that are ordered or subtracted.
pub fn check_pairs(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let kind = Probes::POINTER_COMPARISONS | Probes::POINTER_DIFFERENCES;
    let Some((probes, _)) = take_probes(f, kind, "AddressSanitizer")? else { return Ok(()) };
    let mut runtime = Runtime::default();
    for value in f.placed_values().collect::<Vec<_>>() {
        let pointer_in = |number: Value| (f[number].op == op::Bitcast).then(|| f.arg(number, 0));
        let (name, pair) = match (f[value].op, f.args(value)) {
            (op::Cmp, _) if Cond::from_aux(f[value].aux).is_equality() => continue,
            (op::Cmp, &[a, b]) if probes.contains(Probes::POINTER_COMPARISONS) => ("__sanitizer_ptr_cmp", Some((a, b))),
            (op::Sub, &[a, b]) if probes.contains(Probes::POINTER_DIFFERENCES) => {
                ("__sanitizer_ptr_sub", pointer_in(a).zip(pointer_in(b)))
            }
            _ => continue,
        };
        if let Some((a, b)) = pair.filter(|&(a, b)| f[a].ty.is_ptr() && f[b].ty.is_ptr()) {
            runtime.call(&mut Builder::before(f, value), name, &[a, b]);
        }
    }
    finish(f)
}

/// An access traps if it leaves an object whose size the function can know.
pub fn check_bounds(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    if !f.attributes.probes.contains(Probes::BOUNDS) {
        return Ok(());
    }
    f.attributes.probes -= Probes::BOUNDS;
    *f = f.compacted();
    let (aliases, all) = (Aliases::new(facts), f.placed_values().flat_map(|value| Access::of(f, value)));
    let may_leave =
        |it: &Access| !aliases.is_within_object(f, &it.location(f)) && is_traceable(f, facts, it.pointer(f));
    // As with clang, a volatile access may go anywhere.
    let all = all.filter(|it| it.order != Some(Order::Volatile));
    for access in all.filter(may_leave).collect::<Vec<_>>().into_iter().rev() {
        insert_before(f, access.user, |b| {
            let address = access.address(b, 0);
            let left = b.op(op::DynamicObjectSize, b.f.target.word(), &[address]);
            let is_short = b.cmp_const(Cond::Ltu, left, access.size as i64);
            when(b, is_short, Hint::Unlikely, |b| _ = b.terminate(ValueData::new(op::Trap, Type::VOID), &[], &[]));
        });
    }
    finish(f)?;
    bound_objects(f, facts)
}
