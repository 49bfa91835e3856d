//! ThreadSanitizer. Its runtime hears of each access that another thread could see, carries out atomic accesses, and
//! keeps a stack of the functions that are running.

use rustc_hash::FxHashMap;
use weir_ir::{
    Block, Builder, CallTraits, Facts, Function, Order, Probes, Result, Rmw, SymbolRef, Traits, Type, Value, ValueData,
    clause, field, op,
};

use super::{Runtime, access::Access, address_of, exits, finish, insert_ahead, start_of, take_probes};
use crate::analysis::alias::{Aliases, Base, Object};
use crate::opt::unwinding;

pub fn watch_threads(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let Some((probes, _)) = take_probes(f, Probes::OF_THREAD_SANITIZER, "ThreadSanitizer")? else { return Ok(()) };
    let mut runtime = Runtime::default();
    if probes.contains(Probes::RACES) {
        shared_accesses(f, facts).iter().for_each(|access| announce(f, &mut runtime, access));
    }
    if probes.contains(Probes::ATOMICS) {
        f.placed_values().collect::<Vec<_>>().into_iter().for_each(|value| _ = hand_over(f, &mut runtime, value));
        f.forward_copies();
    }
    if probes.contains(Probes::CALL_STACK) && f.placed_values().any(|value| f.is(value, Traits::CALL)) {
        catch_unwinding(f);
        for exit in exits(f) {
            runtime.call(&mut Builder::before(f, exit), "__tsan_func_exit", &[]);
        }
        let start = start_of(f, Block::ENTRY);
        insert_ahead(f, start, |b| {
            let caller = b.op(op::ReturnAddr, b.f.target.pointer, &[]);
            runtime.call(b, "__tsan_func_entry", &[caller]);
        });
    }
    finish(f)
}

/// A read is left out if a write of the same bytes follows before anything could synchronize.
fn shared_accesses(f: &Function, facts: &dyn Facts) -> Vec<Access> {
    let (aliases, mut shared) = (Aliases::new(facts), Vec::new());
    let is_shared = |access: &Access| match access.location(f).object {
        Object::Symbol(id) if !access.is_write => facts.constant(&f.symbols[id], 0, 1).is_none(),
        object @ Object::Slot(_) => !aliases.is_private(f, object),
        _ => true,
    };
    let mut written: FxHashMap<(Base, i64), u64> = FxHashMap::default();
    for value in f.blocks().flat_map(|block| f.values_rev(block)) {
        let mut accesses = Access::of(f, value);
        accesses.retain(|access| access.order.is_none_or(|order| order == Order::Volatile));
        if accesses.is_empty() && f.is(value, Traits::WRITES_MEMORY | Traits::TERMINATOR) && !written.is_empty() {
            written = FxHashMap::default();
        }
        for access in accesses.into_iter().filter(|access| !access.is_of_probe(f) && is_shared(access)) {
            let location = access.location(f);
            if access.is_write {
                written.insert((location.base, location.offset), access.size);
            } else if written.get(&(location.base, location.offset)).is_some_and(|&size| size >= access.size) {
                continue;
            }
            shared.push(access);
        }
    }
    shared
}

fn announce(f: &mut Function, runtime: &mut Runtime, access: &Access) {
    let is_of_table = f.alias_tag(access.user).is_some_and(|tag| tag.is_of("vtable pointer"));
    let (b, kind, size) =
        (&mut Builder::before(f, access.user), if access.is_write { "write" } else { "read" }, access.size);
    let address = access.address(b, 0);
    if is_of_table && size == b.f.target.pointer.bytes().into() {
        // A destructor stores the pointer that is there already, which is no race.
        let stored = access.is_write.then(|| b.f.arg(access.user, 1));
        let name = if access.is_write { "__tsan_vptr_update" } else { "__tsan_vptr_read" };
        runtime.call(b, name, &Vec::from_iter([address].into_iter().chain(stored)));
    } else if access.is_of_usual_size() {
        let form = if access.is_aligned() { "" } else { "unaligned_" };
        runtime.call(b, &format!("__tsan_{form}{kind}{size}"), &[address]);
    } else {
        let length = b.constant(b.f.target.word(), size as i64);
        runtime.call(b, &format!("__tsan_{kind}_range"), &[address, length]);
    }
}

/// Replaces an atomic access or a fence by a call.
fn hand_over(f: &mut Function, runtime: &mut Runtime, value: Value) -> Option<()> {
    if f[value].op == op::Fence {
        let order = Some(Order::from_aux(f[value].aux)).filter(|&order| order != Order::Volatile)?;
        let b = &mut Builder::before(f, value);
        let order = order_number(b, order);
        runtime.call(b, "__tsan_atomic_thread_fence", &[order]);
        b.f.replace(value, b.memory);
        return Some(());
    }
    let access = Access::of(f, value).pop().filter(|access| access.is_of_usual_size() && !access.is_of_probe(f))?;
    let order = access.order.filter(|&order| order != Order::Volatile)?;
    let (action, on_failure) = match (f[value].op, order) {
        (op::LoadOrdered, _) => ("load", None),
        (op::StoreOrdered, _) => ("store", None),
        (op::AtomicRmw, _) => (update_name(field::AtomicRmw::rmw(f[value].aux))?, None),
        (_, Order::Release) => ("compare_exchange_val", Some(Order::Relaxed)),
        (_, Order::AcqRel) => ("compare_exchange_val", Some(Order::Acquire)),
        _ => ("compare_exchange_val", Some(order)),
    };
    let (ty, operands, result) =
        (Type::int(u8::BITS * access.size as u32), f.data_args(value).to_vec(), f.results(value).next());
    let b = &mut Builder::before(f, value);
    let mut args = vec![operands[0]];
    args.extend(operands[1..].iter().map(|&operand| b.bitcast(operand, ty)));
    args.extend([order].into_iter().chain(on_failure).map(|order| order_number(b, order)));
    let name = format!("__tsan_atomic{}_{action}", ty.bits());
    let old = runtime.call_with(b, &name, &args, &[ty][..usize::from(action != "store")], CallTraits::empty());
    if let Some(result) = result {
        let old = b.bitcast(old[0], b.f[result].ty);
        b.f.replace(result, old);
    }
    b.f.replace(value, b.memory);
    Some(())
}

/// The runtime has no routine for a minimum or a maximum.
fn update_name(update: Rmw) -> Option<&'static str> {
    Some(match update {
        Rmw::Swap => "exchange",
        Rmw::Add => "fetch_add",
        Rmw::Sub => "fetch_sub",
        Rmw::And => "fetch_and",
        Rmw::Nand => "fetch_nand",
        Rmw::Or => "fetch_or",
        Rmw::Xor => "fetch_xor",
        Rmw::Max | Rmw::Min | Rmw::Maxu | Rmw::Minu => return None,
    })
}

/// As in C's `memory_order`.
fn order_number(b: &mut Builder, order: Order) -> Value {
    let number = match order {
        Order::Volatile | Order::Relaxed => 0,
        Order::Acquire => 2,
        Order::Release => 3,
        Order::AcqRel => 4,
        Order::SeqCst => 5,
    };
    b.constant(Type::I32, number)
}

/// Makes each exception leave by a `Resume`.
fn catch_unwinding(f: &mut Function) {
    let unwinds = |&value: &Value| f[value].op == op::Call && !f.promises(value).contains(CallTraits::NO_UNWIND);
    let calls: Vec<Value> = f.blocks().flat_map(|block| f.values_rev(block)).filter(unwinds).collect();
    if calls.is_empty() || f.signature.traits.contains(CallTraits::NO_UNWIND) {
        return;
    }
    let personality = unwinding::personality(f).cloned().unwrap_or(SymbolRef::Named("__gcc_personality_v0".into()));
    let (personality, pointer, block) = (address_of(f, personality), f.target.pointer, f.add_block());
    let b = &mut Builder::at_end(f, block);
    let clause = [personality, b.constant(pointer, 0), b.constant(Type::I32, clause::Kind::Cleanup.number())];
    let pad = b.op(op::LandingPad, Type::MEM, &clause);
    let exception = [b.result(pad, 0, pointer), b.result(pad, 1, Type::I32)];
    b.terminate(ValueData::new(op::Resume, Type::VOID), &exception, &[]);
    calls.into_iter().for_each(|call| unwinding::make_invoke(f, call, block));
}
