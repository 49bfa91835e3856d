//! Calls of the compiler's runtime library, in the way that the target reaches each function.

use weir_ir::{Builder, Routine, SymbolRef, Type, Value, ValueData, op};

use super::is_missing_float;

/// `name` is GCC's. There is no result if the target lacks the function.
pub fn call(b: &mut Builder, name: &str, args: &[Value], ty: Type) -> Option<Value> {
    match b.f.target.isa.routine(b.f, name) {
        Routine::Usual => Some(b.call_library(name, args, &[ty])[0]),
        Routine::OnIntegers(own) => {
            let args: Vec<_> = args.iter().map(|&arg| b.bitcast(arg, Type::int(b.f[arg].ty.bits()))).collect();
            let bits = b.call_library(own.unwrap_or(name), &args, &[Type::int(ty.bits())])[0];
            Some(b.bitcast(bits, ty))
        }
        Routine::Inline => Some(inline(b, name, args, ty)),
        Routine::Missing => None,
    }
}

fn inline(b: &mut Builder, name: &str, args: &[Value], ty: Type) -> Value {
    let align = b.f.target.stack_align;
    let temporary = |b: &mut Builder, ty: Type| {
        let slot = is_missing_float(b.f.target, ty).then(|| b.f.add_slot(ty.bytes().into(), align))?;
        Some(b.f.slot_addr(slot, 0))
    };
    let result = temporary(b, ty);
    let mut operands = Vec::from_iter(result);
    for &arg in args {
        let copy = temporary(b, b.f[arg].ty).inspect(|&copy| _ = b.store(copy, 0, arg, align));
        operands.push(copy.unwrap_or(arg));
    }
    let symbol = b.f.add_symbol(SymbolRef::Named(name.into()));
    let effect = b.add(ValueData::new(op::IntrinsicEffect, Type::MEM).with_ref(symbol), &operands);
    match result {
        Some(result) => b.load(ty, result, 0, align),
        None => b.result(effect, 0, ty),
    }
}
