//! Replaces a counted loop of one block that leaves no value behind: by `memset` or `memcpy` if it fills or copies
//! an array, and by nothing if it has no effect.

use weir_ir::{Builder, CallTraits, EntityRef, Facts, Function, Result, SymbolRef, Traits, Type, Value, op};

use super::{
    ExitTest, LoopId, Nest,
    counted::{countable_test, first_address, stride, trip_count},
};
use crate::{
    analysis::alias::{Aliases, Location, Object, accessed_type},
    opt::clean_cfg,
};

#[derive(Clone, Copy)]
enum Idiom {
    Idle,
    /// Every byte that `store` writes is the low byte of its value.
    Fill {
        store: Value,
    },
    Copy {
        store: Value,
        load: Value,
    },
}

pub fn replace_loop_idioms(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let Some(nest) = Nest::new(f) else { return Ok(()) };
    let aliases = Aliases::new(facts);
    let plan = |id| {
        let (test, step) = countable_test(f, &nest, id)?;
        let idiom = recognize(f, &nest, id, &aliases)?;
        idiom.routine().is_none_or(|routine| may_call(f, facts, routine)).then_some((id, idiom, test, step))
    };
    let mut plans: Vec<_> = nest.ids().filter_map(plan).collect();
    if plans.is_empty() {
        return Ok(());
    }
    let mut leaves_values = vec![false; f.block_count()];
    for user in f.placed_values() {
        for &arg in f.args(user).iter().filter(|&&arg| f.is_placed(arg) && f[arg].ty != Type::MEM) {
            leaves_values[f[arg].block().index()] |= f[arg].block() != f[user].block();
        }
    }
    plans.retain(|(_, _, test, _)| !leaves_values[test.latch.index()]);
    for (id, idiom, test, step) in &plans {
        replace(f, &nest, *id, idiom, test, *step);
    }
    if !plans.is_empty() {
        f.thread_memory();
        clean_cfg(f, facts)?;
    }
    Ok(())
}

fn recognize(f: &Function, nest: &Nest, id: LoopId, aliases: &Aliases) -> Option<Idiom> {
    let mut writes =
        f.values(nest.header(id)).filter(|&value| f.is(value, Traits::WRITES_MEMORY) && f[value].op != op::LoopHint);
    let Some(store) = writes.next() else { return Some(Idiom::Idle) };
    if f[store].op != op::Store || writes.next().is_some() {
        return None;
    }
    let (stored, ty) = (f.arg(store, 1), accessed_type(f, store));
    let is_dense = |access| stride(f, nest, id, f.arg(access, 0)) == Some(ty.bytes().into());
    if !is_dense(store) || ty.bits() % 8 != 0 || ty.is_ref() && f.attributes.write_barriers {
        return None;
    }
    let repeats_byte =
        |bits: i64| ty.bits() <= 64 && ty.sext((bits & 0xff).wrapping_mul(0x0101_0101_0101_0101)) == bits;
    if ty == Type::I8 && nest.is_invariant(f, id, stored)
        || !ty.is_vector() && f.constant(stored).is_some_and(repeats_byte)
    {
        return Some(Idiom::Fill { store });
    }
    let object = |access| Location::whole(Object::of(f, f.arg(access, 0)));
    (f[stored].op == op::Load && is_dense(stored) && !aliases.may_alias(f, &object(store), &object(stored)))
        .then_some(Idiom::Copy { store, load: stored })
}

impl Idiom {
    /// The function of the C library that does the same.
    fn routine(&self) -> Option<&'static str> {
        match self {
            Self::Idle => None,
            Self::Fill { .. } => Some("memset"),
            Self::Copy { .. } => Some("memcpy"),
        }
    }
}

/// In a module that defines the routine, any function may be a part of it, and must not come to call itself.
fn may_call(f: &Function, facts: &dyn Facts, routine: &str) -> bool {
    !f.signature.traits.contains(CallTraits::NO_BUILTIN) && !facts.is_defined_here(&SymbolRef::Named(routine.into()))
}

fn replace(f: &mut Function, nest: &Nest, id: LoopId, idiom: &Idiom, test: &ExitTest, step: i64) {
    let (block, jump) = (test.latch, f.terminator(nest.preheader(f, id)));
    if let (Idiom::Fill { store } | Idiom::Copy { store, .. }, Some(routine)) = (*idiom, idiom.routine()) {
        let b = &mut Builder::before(f, jump);
        b.pos = b.f[store].pos;
        let trips = trip_count(b, nest, id, test, step);
        let size = b.binary_const(op::Mul, trips, accessed_type(b.f, store).bytes().into());
        let to = first_address(b, nest, id, store);
        let from = match *idiom {
            Idiom::Copy { load, .. } => first_address(b, nest, id, load),
            _ => match b.f.constant(b.f.arg(store, 1)) {
                Some(bits) => b.constant(Type::I32, bits & 0xff),
                None => b.op(op::Zext, Type::I32, &[b.f.arg(store, 1)]),
            },
        };
        b.call_library(routine, &[to, from, size], &[]);
    }
    f.keep_only_succ(block, 1 - test.back);
    while let Some(value) = f.prev(f.terminator(block)) {
        f.remove(value);
    }
}
