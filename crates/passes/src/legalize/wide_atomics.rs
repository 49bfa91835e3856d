//! Atomic accesses of two words. All but loads come down to a compare-and-swap, by the CPU if it has one and else by
//! a library.

use weir_ir::{Align, Builder, Cond, Facts, Function, Order, Result, Rmw, Type, Value, ValueData, field, op};

use super::{
    atomics::swap_by_library,
    expand::{compare_and_swap_loop, expand_all},
    refusal,
    split::{is_wide, widest},
};

/// `__ATOMIC_SEQ_CST`.
const STRONGEST_ORDER: i64 = 5;

pub(super) fn expand_wide_atomics(f: &mut Function) -> Result<()> {
    let is_wide_atomic = |f: &Function, value| accessed(f, value).is_some_and(|ty| is_wide(f.target, ty));
    expand_all(f, is_wide_atomic, |b, value| expand(b, value).ok_or_else(|| refusal(b.f, value)))
}

/// A CPU may move a float or a vector that is wider than a word in two steps, so it is moved as an integer.
pub fn access_as_integers(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let may_tear = |f: &Function, ty: Type| !ty.is_word() && ty.bits() > widest(f.target).bits();
    let is_concerned = |f: &Function, value| accessed(f, value).is_some_and(|ty| may_tear(f, ty));
    expand_all(f, is_concerned, |b, value| {
        let ty = accessed(b.f, value).ok_or_else(|| refusal(b.f, value))?;
        let (bits, mut args, result) = (Type::int(ty.bits()), b.f.data_args(value).to_vec(), b.f.results(value).next());
        args[1..].iter_mut().for_each(|stored| *stored = b.bitcast(*stored, bits));
        let access = b.add(b.f[value], &args);
        if let Some(result) = result {
            let loaded = b.result(access, 0, bits);
            let loaded = b.bitcast(loaded, ty);
            b.f.replace(result, loaded);
        }
        Ok(access)
    })
}

fn accessed(f: &Function, value: Value) -> Option<Type> {
    let data = match f[value].op {
        op::LoadOrdered | op::StoreOrdered if Order::from_aux(f[value].aux) == Order::Volatile => return None,
        op::LoadOrdered => f.results(value).next()?,
        op::StoreOrdered | op::AtomicRmw | op::AtomicCas => f.arg(value, 1),
        _ => return None,
    };
    Some(f[data].ty)
}

/// Returns the memory afterwards.
fn expand(b: &mut Builder, value: Value) -> Option<Value> {
    let ty = accessed(b.f, value).filter(|ty| ty.bits() == 2 * widest(b.f.target).bits())?;
    let (data, pointer, result) = (b.f[value], b.f.arg(value, 0), b.f.results(value).next());
    let old = match data.op {
        op::AtomicRmw => return Some(compare_and_swap_loop(b.f, value)),
        op::StoreOrdered => {
            let swap =
                ValueData::new(op::AtomicRmw, Type::MEM).with_aux(field::AtomicRmw::pack(Order::SeqCst, Rmw::Swap));
            return Some(b.add(swap.with_access(data.align, 0), &[pointer, b.f.arg(value, 1)]));
        }
        op::AtomicCas if is_in_libgcc(b.f, ty) => swap_with_whole_result(b, value),
        op::AtomicCas => compare_and_swap(b, pointer, b.f.arg(value, 1), b.f.arg(value, 2)),
        // Unlike a swap, it works on memory that cannot be written.
        _ if b.f.target.isa.supports(b.f, op::AtomicLoadWide, ty) => {
            let align = Align::of(ty.bytes().into());
            let slot = b.f.add_slot(ty.bytes().into(), align);
            let copy = b.f.slot_addr(slot, 0);
            b.op(op::AtomicLoadWide, Type::MEM, &[pointer, copy]);
            b.load(ty, copy, 0, align)
        }
        _ if is_in_libgcc(b.f, ty) || b.f.target.isa.supports(b.f, op::AtomicCasWide, ty) => {
            let zero = b.constant(ty, 0);
            let swap = ValueData::new(op::AtomicCas, Type::MEM).with_aux(Order::SeqCst as i64);
            let swap = b.add(swap.with_access(data.align, 0), &[pointer, zero, zero]);
            b.result(swap, 0, ty)
        }
        _ => {
            let order = b.constant(Type::I32, STRONGEST_ORDER);
            b.call_library(&format!("__atomic_load_{}", ty.bytes()), &[pointer, order], &[ty])[0]
        }
    };
    result.into_iter().for_each(|result| b.f.replace(result, old));
    Some(b.memory)
}

/// A CPU without any compare-and-swap gets them all from there.
fn is_in_libgcc(f: &Function, ty: Type) -> bool {
    ty == Type::I64 && f.target.isa.fencing().is_some() && !f.target.isa.supports(f, op::AtomicCas, Type::I32)
}

/// When libgcc's swap fails, it reports what a plain load saw, which may be half of one store and half of another. So a
/// failure counts only once a second swap has found that very value.
fn swap_with_whole_result(b: &mut Builder, swap: Value) -> Value {
    let ([pointer, expected, new], block) = ([0, 1, 2].map(|index| b.f.arg(swap, index)), b.f[swap].block());
    let (done, attempt, confirm) = (b.f.split_block(swap), b.f.add_block(), b.f.add_block());
    b.switch_to(block);
    b.jump(attempt);
    b.switch_to(attempt);
    let found = swap_by_library(b, pointer, expected, new);
    let succeeded = b.cmp(Cond::Eq, found, expected);
    b.branch(succeeded, done, confirm);
    b.switch_to(confirm);
    let again = swap_by_library(b, pointer, found, found);
    let is_whole = b.cmp(Cond::Eq, again, found);
    b.branch(is_whole, done, attempt);
    found
}

fn compare_and_swap(b: &mut Builder, pointer: Value, expected: Value, new: Value) -> Value {
    let ty = b.f[new].ty;
    let (size, align) = (ty.bytes(), Align::of(ty.bytes().into()));
    let slot = b.f.add_slot((2 * size).into(), align);
    let pair = b.f.slot_addr(slot, 0);
    b.store(pair, 0, expected, align);
    if b.f.target.isa.supports(b.f, op::AtomicCasWide, ty) {
        b.store(pair, size.into(), new, align);
        b.op(op::AtomicCasWide, Type::MEM, &[pointer, pair]);
    } else {
        let order = b.constant(Type::I32, STRONGEST_ORDER);
        b.call_library(&format!("__atomic_compare_exchange_{size}"), &[pointer, pair, new, order, order], &[]);
    }
    b.load(ty, pair, 0, align)
}
