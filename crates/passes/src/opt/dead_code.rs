//! Removes the values that no effect depends on, cycles of phis included.

use weir_ir::{CallTraits, EntityRef, Facts, Function, Result, Traits, Type, Value, op};

pub fn remove_dead_code(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let mut live = vec![false; f.value_count()];
    let mut work = Vec::new();
    let mut unmarked = Vec::with_capacity(f.value_count());
    // Backwards, most values are known to be live by the time that they are reached.
    for value in f.block_ids().rev().flat_map(|block| f.values_rev(block)) {
        if live[value.index()] {
            continue;
        }
        if !is_root(f, value) {
            unmarked.push(value);
            continue;
        }
        live[value.index()] = true;
        work.push(value);
        while let Some(user) = work.pop() {
            // Taking a call's memory does not need the call; taking its result does.
            let args = f.args(user).iter().filter(|&&arg| f[arg].ty != Type::MEM || f[user].op == op::Result);
            work.extend(args.filter(|arg| !std::mem::replace(&mut live[arg.index()], true)));
        }
    }
    for value in unmarked.into_iter().filter(|value| !live[value.index()]) {
        match f.memory_arg(value) {
            Some(memory) if f[value].ty == Type::MEM => f.replace(value, memory),
            _ => f.remove(value),
        }
    }
    f.forward_copies();
    Ok(())
}

fn is_root(f: &Function, value: Value) -> bool {
    match f[value].op {
        // An unused one makes no code, and a debugger can still show it.
        op::Param => true,
        op::Call | op::Asm => !has_no_effect(f.promises(value)),
        // Only its result says how wide an ordered load is.
        op::Result if f[f.arg(value, 0)].op == op::Asm => is_root(f, f.arg(value, 0)),
        op::Result => !f.is(f.arg(value, 0), Traits::CALL),
        _ => matches!(f[value].ty, Type::MEM | Type::VOID),
    }
}

pub(super) fn has_no_effect(traits: CallTraits) -> bool {
    traits.contains(CallTraits::NO_WRITE | CallTraits::WILL_RETURN | CallTraits::NO_UNWIND)
        && !traits.intersects(CallTraits::NO_RETURN | CallTraits::RETURNS_TWICE)
}
