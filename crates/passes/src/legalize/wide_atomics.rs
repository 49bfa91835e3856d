//! Atomic accesses of two words. All come down to a compare-and-swap, by the CPU if it has one and else by libatomic.

use weir_ir::*;

use super::{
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
        op::AtomicCas => compare_and_swap(b, pointer, b.f.arg(value, 1), b.f.arg(value, 2)),
        // What libgcc finds is whole only if the swap succeeds.
        _ if is_in_libgcc(b.f, ty) => {
            let (keep, zero) = (field::AtomicRmw::pack(Order::SeqCst, Rmw::Or), b.constant(ty, 0));
            let access = b.add(
                ValueData::new(op::AtomicRmw, Type::MEM).with_aux(keep).with_access(data.align, 0),
                &[pointer, zero],
            );
            b.result(access, 0, ty)
        }
        _ if b.f.target.isa.supports(b.f, op::AtomicCasWide, ty) => {
            let zero = b.constant(ty, 0);
            compare_and_swap(b, pointer, zero, zero)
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

fn compare_and_swap(b: &mut Builder, pointer: Value, expected: Value, new: Value) -> Value {
    let ty = b.f[new].ty;
    if is_in_libgcc(b.f, ty) {
        return super::atomics::swap_by_library(b, pointer, expected, new);
    }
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
