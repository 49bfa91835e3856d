//! Computes a square root inline, and calls the library's `sqrt` only for a negative number, where it sets `errno`.

use weir_ir::{
    Builder, CallTraits, Facts, FloatCond, Function, Hint, Result, Signature, SymbolRef, Type, Value, ValueData, op,
};

pub fn inline_square_roots(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let is_named = |symbol: &SymbolRef| matches!(symbol, SymbolRef::Named(name) if matches!(&**name, "sqrt" | "sqrtf"));
    if !f.symbols.values().any(is_named) {
        return Ok(());
    }
    let is_root = |&call: &Value| {
        f[call].op == op::Call
            && f.direct_callee(call)
                .is_some_and(|callee| is_named(&f.symbols[callee]) && facts.summary(&f.symbols[callee]).is_none())
            && is_standard(f, f.call_signature(call))
    };
    let calls: Vec<Value> = f.placed_values().filter(is_root).collect();
    // Last call first, so that splitting a block moves each of its values once.
    calls.iter().rev().for_each(|&call| guard(f, call));
    if !calls.is_empty() {
        f.thread_memory();
    }
    Ok(())
}

fn is_standard(f: &Function, signature: &Signature) -> bool {
    let ([param], [result]) = (&signature.params[..], &signature.results[..]) else { return false };
    param.ty == result.ty
        && matches!(param.ty, Type::F32 | Type::F64)
        && !signature.traits.contains(CallTraits::NO_BUILTIN)
        && f.target.float_widths.contains(&param.ty.bits())
        && f.target.isa.supports(f, op::FSqrt, param.ty)
}

fn guard(f: &mut Function, call: Value) {
    let Some(result) = f.results(call).next() else { return };
    let (head, operand, ty) = (f[call].block(), f.arg(call, 1), f[result].ty);
    let b = &mut Builder::before(f, call);
    let zero = b.constant(ty, 0);
    let root = b.op(op::FSqrt, ty, &[operand]);
    let is_negative = b.op_with(op::FCmp, Type::BOOL, FloatCond::Olt as i64, &[operand, zero]);
    let rest = f.split_block(f.after(result));
    let slow = f.split_block(call);
    Builder::at_end(f, head).terminate(
        ValueData::new(op::If, Type::VOID).with_aux(Hint::Unlikely as i64),
        &[is_negative],
        &[slow, rest],
    );
    // Only the side effect is wanted: both give a NaN.
    f.replace(result, root);
    Builder::at_end(f, slow).jump(rest);
}
