//! Expands the generic ops that the target does not lower into ones that it does.

use weir_ir::{Builder, Cond, EntityRef, Facts, Function, Order, Result, Rmw, Type, Value, ValueData, field, op};

use super::{
    MAX_INLINE_BYTES, alignment, atomics,
    bits::Fold,
    find,
    formulas::{formula, library_call},
    refusal,
    split::widest,
    widen::{Extension, operand_type, promote},
};

/// With `-Os`, a longer copy takes more code than a call.
const MAX_SMALL_INLINE_BYTES: i64 = 48;

pub fn expand_ops(f: &mut Function, _: &dyn Facts) -> Result<()> {
    expand_all(f, is_unsupported, |b, value| expand(b, value).ok_or_else(|| refusal(b.f, value)))
}

/// Replaces each value that `needs` it by what `expand` builds, and then does the same to that.
pub(super) fn expand_all(
    f: &mut Function,
    needs: impl Fn(&Function, Value) -> bool,
    expand: impl Fn(&mut Builder, Value) -> Result<Value>,
) -> Result<()> {
    let (mut pending, mut writes_memory) = (find(f, |value| needs(f, value)), false);
    // Last first, so that splitting a block moves no value twice.
    while let Some(value) = pending.pop() {
        let first_new = f.value_count();
        f.resolve_args(value);
        let replacement = expand(&mut Builder::before(f, value), value)?;
        f.replace(value, replacement);
        for new in (first_new..f.value_count()).map(Value::new).filter(|&new| f.is_placed(new)) {
            writes_memory |= f[new].ty == Type::MEM;
            pending.extend(needs(f, new).then_some(new));
        }
    }
    f.forward_copies();
    if writes_memory {
        super::drop_unreachable(f);
        f.thread_memory();
    }
    Ok(())
}

fn is_unsupported(f: &Function, value: Value) -> bool {
    let (data, isa) = (&f[value], f.target.isa);
    match data.op {
        op::Freeze | op::Concat => true,
        op::Move | op::Zero if f.attributes.optimize_size && data.aux > MAX_SMALL_INLINE_BYTES => true,
        op::Move | op::Zero => data.aux > MAX_INLINE_BYTES || alignment::takes_many_pieces(f, value),
        op::LoadOrdered | op::StoreOrdered | op::AtomicCas | op::Fence => atomics::needs_help(f, value),
        op::AtomicRmw => !isa.supports_rmw(f, field::AtomicRmw::rmw(data.aux), f[f.arg(value, 1)].ty),
        // Every target has logic on truth values.
        op::And | op::Or | op::Xor | op::Not | op::Cmp if f[f.arg(value, 0)].ty == Type::BOOL => false,
        op => operand_type(f, value).is_some_and(|ty| !isa.supports(f, op, ty)),
    }
}

fn expand(b: &mut Builder, value: Value) -> Option<Value> {
    let (data, first) = (b.f[value], b.f.arg(value, 0));
    match data.op {
        op::Freeze => Some(first),
        op::LoadOrdered | op::StoreOrdered | op::AtomicCas | op::Fence => atomics::expand(b, value),
        op::Move | op::Zero => {
            let (name, source) =
                if data.op == op::Move { ("memcpy", b.f.arg(value, 1)) } else { ("memset", b.constant(Type::I32, 0)) };
            let args = [first, source, b.constant(b.f.target.word(), data.aux)];
            b.call_library(name, &args, &[]);
            Some(b.memory)
        }
        op::AtomicRmw => Some(compare_and_swap_loop(b.f, value)),
        op::Rem | op::RemU if !b.f.target.isa.supports(b.f, op::Div, data.ty) => {
            in_wider_type(b, value).or_else(|| library_call(b, value))
        }
        _ => in_wider_type(b, value).or_else(|| formula(b, value)).or_else(|| library_call(b, value)),
    }
}

/// Targets have most ops only from 32 bits up, and a signed conversion can stand in for a narrower unsigned one.
fn in_wider_type(b: &mut Builder, value: Value) -> Option<Value> {
    let (ty, narrow) = (b.f[value].ty, operand_type(b.f, value)?);
    let is_conversion = matches!(b.f[value].op, op::FToIntU | op::IntToFU);
    let wide = if is_conversion { widest(b.f.target) } else { Type::I32 };
    if narrow.bits() >= wide.bits() {
        return None;
    }
    let operand = |b: &mut Builder, index, extension: Extension| b.fit(extension.op(), b.f.arg(value, index), wide);
    let result = promote(b, value, narrow, wide, operand)?;
    Some(if ty.is_int() { b.fit(op::Zext, result, ty) } else { result })
}

/// Returns the memory after the loop.
pub(super) fn compare_and_swap_loop(f: &mut Function, rmw: Value) -> Value {
    let (data, pointer, operand) = (f[rmw], f.arg(rmw, 0), f.arg(rmw, 1));
    let (ty, results) = (f[operand].ty, f.results(rmw).collect::<Vec<_>>());
    let access =
        |op, order: Order| ValueData::new(op, Type::MEM).with_aux(order as i64).with_access(data.align, data.tag);
    let mut b = Builder::before(f, rmw);
    // The first guess may be torn.
    let load = b.add(
        access(op::LoadOrdered, if ty.bits() > widest(b.f.target).bits() { Order::Volatile } else { Order::Relaxed }),
        &[pointer],
    );
    let initial = b.result(load, 0, ty);
    let (done, retry) = (b.f.split_block(rmw), b.f.add_block());
    b.switch_to(data.block());
    b.jump(retry);

    b.switch_to(retry);
    let expected = b.op(op::Phi, ty, &[initial]);
    let [old, operand] = [expected, operand].map(|word| b.bitcast(word, Type::int(ty.bits())));
    let new = modified(&mut b, field::AtomicRmw::rmw(data.aux), old, operand);
    let new = b.bitcast(new, ty);
    let swap = b.add(access(op::AtomicCas, field::AtomicRmw::order(data.aux)), &[pointer, expected, new]);
    let found = b.result(swap, 0, ty);
    let succeeded = b.cmp(Cond::Eq, found, expected);
    b.branch(succeeded, done, retry);
    f.push_arg(expected, found);
    results.into_iter().for_each(|result| f.replace(result, found));
    swap
}

fn modified(b: &mut Builder, rmw: Rmw, old: Value, operand: Value) -> Value {
    let keep_if = |b: &mut Builder, cond| {
        let keep = b.cmp(cond, old, operand);
        b.select(keep, old, operand)
    };
    match rmw {
        Rmw::Swap => operand,
        Rmw::Add => b.calc(op::Add, old, operand),
        Rmw::Sub => b.calc(op::Sub, old, operand),
        Rmw::And => b.calc(op::And, old, operand),
        Rmw::Or => b.calc(op::Or, old, operand),
        Rmw::Xor => b.calc(op::Xor, old, operand),
        Rmw::Nand => {
            let both = b.calc(op::And, old, operand);
            b.op(op::Not, b.f[old].ty, &[both])
        }
        Rmw::Max => keep_if(b, Cond::Gt),
        Rmw::Min => keep_if(b, Cond::Lt),
        Rmw::Maxu => keep_if(b, Cond::Gtu),
        Rmw::Minu => keep_if(b, Cond::Ltu),
    }
}
