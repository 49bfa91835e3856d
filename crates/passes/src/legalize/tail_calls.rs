//! Turns a call whose results are returned unchanged into a jump, where the callee cannot miss this frame.

use smallvec::SmallVec;
use weir_ir::{
    Block, CallTraits, Edge, EntityRef, Error, Facts, Function, Param, Passing, Result, Signature, Traits, Type, Value,
    op,
};

use super::calls::{assign, keeps_promises, passes_in_saved, returns_alike};

/// How many jumps may lie between a call and the `Return`.
const MAX_JUMPS: usize = 4;

pub fn make_tail_calls(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    let last_calls = f.blocks().filter_map(|block| last_call(f, block));
    let calls: Vec<_> =
        last_calls.filter(|&call| is_returned(f, call) && may_jump(f, facts, call) && !passes_on(f, call)).collect();
    if calls.is_empty() || needs_frame(f) || f.attributes.realign_stack {
        return Ok(());
    }
    for call in calls {
        let block = f[call].block();
        let mut next = f.succs(block).first().map(|succ| succ.block);
        f.clear_succs(block);
        while f.terminator(block) != call {
            f.remove(f.terminator(block));
        }
        (f[call].op, f[call].ty) = (op::TailCall, Type::VOID);
        while let Some(unreached) = next.filter(|&next| f.preds(next).is_empty()) {
            next = f.succs(unreached).first().map(|succ| succ.block);
            f.remove_block(unreached);
        }
    }
    Ok(())
}

/// Whether `call`, as a `TailCall`, hands the callee the variadic arguments that this function got.
fn passes_on(f: &Function, call: Value) -> bool {
    f.signature.fixed_params.is_some() && f.call_signature(call).fixed_params.is_some()
}

/// Makes parameters of the registers that may hold variadic arguments, for the tail calls that pass them on. The
/// arguments on the stack stay where they are.
pub(super) fn pass_on_variadic(f: &mut Function) -> Result<()> {
    let lasts = f.signature.fixed_params.iter().flat_map(|_| f.blocks()).map(|block| f.terminator(block));
    let calls: Vec<_> = lasts.filter(|&last| f[last].op == op::TailCall && passes_on(f, last)).collect();
    if calls.is_empty() {
        return Ok(());
    }
    let own = f.signature.clone();
    if calls
        .iter()
        .any(|&call| f.call_signature(call).params.iter().map(|it| it.ty).ne(own.params.iter().map(|it| it.ty)))
        || f.placed_values().any(|value| f[value].op == op::VaStart)
    {
        return Err(Error::unsupported("passing on variadic arguments after `va_start`, or with other parameters"));
    }
    let registers = super::variadic::registers(f, &assign(f.target, &own)?);
    let extended = |signature: &Signature| {
        let params = signature.params.iter().copied().chain(registers.iter().map(|&(_, ty)| ty.into())).collect();
        Signature { params, ..signature.clone() }
    };
    let values: Vec<_> = super::after_results(f, f.entry(), |b| {
        (own.params.len() as i64..)
            .zip(&registers)
            .map(|(index, &(_, ty))| b.op_with(op::Param, ty, index, &[]))
            .collect()
    });
    f.signature = extended(&own).into();
    for call in calls {
        f[call].reference = f.add_signature(extended(f.call_signature(call))).into();
        f.set_args(call, &[f.data_args(call), &values, f.memory_arg(call).as_slice()].concat());
    }
    Ok(())
}

/// The last value of `block` that makes code, besides the `Jump` or `Return` that must end it.
fn last_work(f: &Function, block: Block) -> Option<Value> {
    f.values_rev(block).skip(1).find(|&value| !matches!(f[value].op, op::Result | op::LifetimeEnd))
}

fn last_call(f: &Function, block: Block) -> Option<Value> {
    let leaves = matches!(f[f.terminator(block)].op, op::Jump | op::Return);
    leaves.then(|| last_work(f, block)).flatten().filter(|&value| f[value].op == op::Call)
}

/// Whether the function does nothing after `call` but return its results.
fn is_returned(f: &Function, call: Value) -> bool {
    let (mut block, mut path) = (f[call].block(), SmallVec::<[Edge; MAX_JUMPS]>::new());
    while f[f.terminator(block)].op == op::Jump && path.len() < MAX_JUMPS {
        path.push(f.succs(block)[0]);
        block = f.succs(block)[0].block;
        if last_work(f, block).is_some_and(|value| f[value].op != op::Phi) {
            return false;
        }
    }
    let source = |returned: Value| {
        let is_phi_of = |value: Value, block| f[value].op == op::Phi && f[value].block() == block;
        let through =
            |value, edge: &Edge| if is_phi_of(value, edge.block) { f.arg(value, edge.index as usize) } else { value };
        path.iter().rev().fold(returned, through)
    };
    let is_result = |value: Value, index| f[value].op == op::Result && f.arg(value, 0) == call && f[value].aux == index;
    let exit = f.terminator(block);
    f[exit].op == op::Return && (0..).zip(f.data_args(exit)).all(|(index, &value)| is_result(source(value), index))
}

/// Whether the conventions let the callee return straight to this function's caller.
fn may_jump(f: &Function, facts: &dyn Facts, call: Value) -> bool {
    let (own, callee) = (&f.signature, f.call_signature(call));
    let extends_alike = |(own, callee): (&Param, &Param)| {
        !matches!(own.passing, Passing::SignExtend | Passing::ZeroExtend) || own.passing == callee.passing
    };
    // The caller may expect its pointer back, and only a callee that is given the same one hands it back.
    let hidden =
        |signature: &Signature| signature.params.iter().position(|param| param.passing == Passing::StructReturn);
    let passes_on = |own: usize| {
        let arg = hidden(callee).map(|index| &f[f.arg(call, index + 1)]);
        arg.is_some_and(|arg| arg.op == op::Param && arg.aux == own as i64)
    };
    !callee.traits.intersects(CallTraits::NO_TAIL | CallTraits::NO_RETURN)
        && own.results.iter().zip(&callee.results).all(extends_alike)
        && hidden(own).is_none_or(passes_on)
        && keeps_promises(own, callee)
        && assign(f.target, callee).is_ok_and(|assignment| {
            assignment.stack_size == 0
                && !passes_in_saved(f.target, &assignment)
                && (own.results.is_empty() || assign(f.target, own).is_ok_and(|own| returns_alike(&own, &assignment)))
                && (own.results.len() == callee.results.len() || !assignment.must_take_results)
        })
        && f.target.isa.may_jump(f, facts, call)
}

/// Whether a callee could reach something in this function's frame.
fn needs_frame(f: &Function) -> bool {
    let pins_frame = |value| f.is(value, Traits::DYNAMIC_STACK | Traits::FRAME_POINTER) || f[value].op == op::VaStart;
    f.calls_returns_twice()
        || f.signature.params.iter().any(|param| matches!(param.passing, Passing::ByVal { .. }))
        || f.placed_values().any(pins_frame)
        || slot_escapes(f)
}

fn slot_escapes(f: &Function) -> bool {
    if !f.value_ids().any(|value| f[value].op == op::StackAddr) {
        return false;
    }
    let mut in_slot: Vec<_> = f.value_ids().map(|value| f[value].op == op::StackAddr).collect();
    for value in f.reverse_postorder().into_iter().flat_map(|block| f.values(block)) {
        in_slot[value.index()] = f[value].op == op::PtrAdd && in_slot[f.arg(value, 0).index()];
    }
    f.placed_values().any(|value| {
        let addresses = match f[value].op {
            op::Load | op::Store | op::Zero | op::PtrAdd | op::LoadOrdered | op::StoreOrdered => 1,
            op::Move | op::Cmp => 2,
            _ => 0,
        };
        f.args(value)[addresses..].iter().any(|arg| in_slot[arg.index()])
    })
}
