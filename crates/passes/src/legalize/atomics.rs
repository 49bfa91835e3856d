//! Atomic accesses for a CPU that has only relaxed ones, and that may lack a compare-and-swap for some widths.
//!
//! ```text
//! StoreOrdered [seq_cst] p x    =>    Fence [release];  StoreOrdered [relaxed] p x;  Fence [seq_cst]
//! ```

use weir_ir::{Align, Builder, Cond, Fencing, Function, Op, Order, Type, Value, ValueData, op};

use super::bits::Fold;

pub fn needs_help(f: &Function, value: Value) -> bool {
    let (isa, is_ordered) = (f.target.isa, !matches!(Order::from_aux(f[value].aux), Order::Volatile | Order::Relaxed));
    isa.fencing().is_some()
        && match f[value].op {
            op::Fence => is_ordered && !isa.supports(f, op::Fence, Type::I32),
            op::AtomicCas => is_ordered || !isa.supports(f, op::AtomicCas, f[f.arg(value, 1)].ty),
            _ => is_ordered,
        }
}

/// Returns the memory afterwards.
pub fn expand(b: &mut Builder, value: Value) -> Option<Value> {
    let (data, args, result) = (b.f[value], b.f.data_args(value).to_vec(), b.f.results(value).next());
    let found = match (data.op, Order::from_aux(data.aux)) {
        (op::Fence, _) => b.call_library("__sync_synchronize", &[], &[]).pop(),
        (op::AtomicCas, Order::Volatile | Order::Relaxed) if b.f.target.isa.supports(b.f, op::AtomicCas, Type::I32) => {
            Some(swap_within_word(b, value, &args))
        }
        (op::AtomicCas, _) if !b.f.target.isa.supports(b.f, op::AtomicCas, Type::I32) => {
            Some(swap_by_library(b, args[0], args[1], args[2]))
        }
        (op, order) => {
            let [before, after] = fences(b.f.target.isa.fencing()?, op, order);
            before.inspect(|&order| _ = b.op_with(op::Fence, Type::MEM, order as i64, &[]));
            let access = b.add(data.with_aux(Order::Relaxed as i64), &args);
            let found = result.map(|result| b.result(access, 0, b.f[result].ty));
            after.inspect(|&order| _ = b.op_with(op::Fence, Type::MEM, order as i64, &[]));
            found
        }
    };
    result.zip(found).into_iter().for_each(|(result, found)| b.f.replace(result, found));
    Some(b.memory)
}

/// The fences before and after an access.
fn fences(fencing: Fencing, op: Op, order: Order) -> [Option<Order>; 2] {
    let (reads, writes, is_full) = (op != op::StoreOrdered, op != op::LoadOrdered, order == Order::SeqCst);
    let before = (writes && order != Order::Acquire).then_some(Order::Release);
    let after = (reads && order != Order::Release).then_some(Order::Acquire);
    match fencing {
        Fencing::Leading if is_full => [Some(order), after],
        Fencing::Trailing if is_full && writes => [before, Some(order)],
        _ => [before, after],
    }
}

/// It is a full fence too.
pub fn swap_by_library(b: &mut Builder, pointer: Value, expected: Value, new: Value) -> Value {
    let ty = b.f[new].ty;
    // The narrow ones take signed numbers.
    let whole = if ty.bits() < 32 { Type::I32 } else { ty };
    let [expected, new] = [expected, new].map(|operand| b.resize(op::Sext, operand, whole));
    b.call_library(&format!("__sync_val_compare_and_swap_{}", ty.bytes()), &[pointer, expected, new], &[ty])[0]
}

/// Swaps the word around a narrow value, and tries again for as long as only the rest of that word differs.
fn swap_within_word(b: &mut Builder, swap: Value, args: &[Value]) -> Value {
    let (ty, target, block) = (b.f[args[1]].ty, b.f.target, b.f[swap].block());
    let access = |op| ValueData::new(op, Type::MEM).with_aux(Order::Relaxed as i64).with_access(Align::of(4), 0);
    let address = b.bitcast(args[0], target.word());
    let skipped = b.binary_const(op::And, address, 3);
    let back = b.op(op::Neg, target.word(), &[skipped]);
    let (pointer, skipped) = (b.binary(op::PtrAdd, args[0], back), b.resize(op::Zext, skipped, Type::I32));
    let below = b.calc_const(op::Xor, skipped, if target.big_endian { (4 - ty.bytes()).into() } else { 0 });
    let (shift, ones) = (b.binary_const(op::Shl, below, 3), b.constant(ty, -1));
    let [mask, expected, new] = [ones, args[1], args[2]].map(|narrow| {
        let word = b.fit(op::Zext, narrow, Type::I32);
        b.binary(op::Shl, word, shift)
    });
    let (others, load) = (b.op(op::Not, Type::I32, &[mask]), b.add(access(op::LoadOrdered), &[pointer]));
    let initial = b.result(load, 0, Type::I32);
    let initial = b.binary(op::And, initial, others);
    let (done, retry) = (b.f.split_block(swap), b.f.add_block());
    b.switch_to(block);
    b.jump(retry);
    b.switch_to(retry);
    let rest = b.op(op::Phi, Type::I32, &[initial]);
    let [expected, new] = [expected, new].map(|field| b.binary(op::Or, rest, field));
    let whole = b.add(access(op::AtomicCas), &[pointer, expected, new]);
    let found = b.result(whole, 0, Type::I32);
    let (found_rest, field) = (b.binary(op::And, found, others), b.binary(op::Shr, found, shift));
    let (field, is_settled) = (b.op(op::Trunc, ty, &[field]), b.cmp(Cond::Eq, found_rest, rest));
    b.branch(is_settled, done, retry);
    b.f.push_arg(rest, found_rest);
    field
}
