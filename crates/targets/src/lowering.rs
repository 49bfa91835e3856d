//! The parts of instruction selection that are the same for every CPU.

use weir_ir::{
    Builder, Cond, Error, Facts, Function, Op, Order, Ref, Result, SymbolFacts, Traits, Type, TypeKind, Value,
    ValueData, op, rewrite, rewrite::Rewriter,
};

/// An offset below this still fits in 32 bits with a frame offset added.
const NEAR: u64 = 1 << 30;

/// `Move` and `Zero` of more bytes than this are not unrolled.
pub const MAX_UNROLLED: i64 = 1024;

/// Applies a target's `rules`, and names any op or type that they do not cover.
pub fn select(f: &mut Function, facts: &dyn Facts, rules: fn(&mut Rewriter, Value) -> bool) -> Result<()> {
    f.forward_copies();
    if f.has_type(|ty| !is_legal(f, ty)) {
        for value in f.placed_values() {
            let mut types = [value].into_iter().chain(f.args(value).iter().copied()).map(|it| f[it].ty);
            if let Some(ty) = types.find(|&ty| !is_legal(f, ty)) {
                return Err(unsupported(f, value, ty));
            }
        }
    }
    let is_far = |data: &ValueData| !is_near(data.aux) && matches!(data.op, op::Addr | op::StackAddr);
    if f.value_ids().any(|value| is_far(&f[value])) {
        for value in f.placed_values().collect::<Vec<_>>() {
            for index in 0..f.args(value).len() {
                if is_far(&f[f.arg(value, index)]) {
                    split_offset(f, value, index);
                }
            }
        }
    }
    rewrite::backward(f, facts, rules);
    match f.placed_values().find(|&value| f[value].op.is_generic() && !f.is(value, Traits::PORTABLE)) {
        Some(value) => Err(unsupported(f, value, f[value].ty)),
        None => Ok(()),
    }
}

/// Where two ops near each other give the two results of one instruction, such as a quotient and its remainder, has
/// that instruction give both. Each entry names the two in the order of the results, and then the op for both.
pub fn join_halves(f: &mut Function, joined: &[([Op; 2], Op)]) {
    const WINDOW: usize = 12;
    for second in f.value_ids() {
        let Some(&([other, _], both)) = joined.iter().find(|entry| entry.0[1] == f[second].op && f.is_placed(second))
        else {
            continue;
        };
        let (aux, x, y) = (f[second].aux, f.arg(second, 0), f.arg(second, 1));
        let is_other_half = |&value: &Value| {
            let has_operands =
                || f.args(value) == [x, y] || f.is(value, Traits::COMMUTATIVE) && f.args(value) == [y, x];
            (f[value].op, f[value].aux) == (other, aux) && has_operands()
        };
        let before = std::iter::successors(f.prev(second), |&value| f.prev(value)).take(WINDOW).find(is_other_half);
        let after = std::iter::successors(f.next(second), |&value| f.next(value)).take(WINDOW).find(is_other_half);
        let Some(first) = before.or(after) else { continue };
        let producer = Builder::before(f, before.unwrap_or(second)).op_with(both, Type::VOID, aux, &[x, y]);
        for (index, half) in [(1, second), (0, first)] {
            f.remove(half);
            f.rewrite(half, ValueData::new(op::Result, f[half].ty).with_aux(index), &[producer]);
            f.insert_after(producer, half);
        }
    }
}

/// Rules take their operand size from the type, so they must see only those that fit a register.
fn is_legal(f: &Function, ty: Type) -> bool {
    match ty.kind() {
        TypeKind::Int => ty == Type::BOOL || f.target.int_widths.contains(&ty.bits()),
        TypeKind::Float => f.target.float_widths.contains(&ty.bits()),
        TypeKind::Vector => ty.bits().is_power_of_two() && (128..=f.target.isa.vector_bits(f)).contains(&ty.bits()),
        kind => kind != TypeKind::Aggregate,
    }
}

#[cold]
fn unsupported(f: &Function, value: Value, ty: Type) -> Error {
    let on_type = if ty.is_data() { format!(" with type {ty}") } else { String::new() };
    let name = intrinsic_name(f, value).unwrap_or(f.row(value).name);
    f.blame(value, Error::unsupported(format_args!("`{name}`{on_type} on {}", f.target.triple)))
}

/// Adds the offset of an address leaf with an op of its own.
fn split_offset(f: &mut Function, user: Value, index: usize) {
    let ValueData { op, ty, aux, reference, .. } = f[f.arg(user, index)];
    let (start, offset) = (f.leaf(op, ty, 0, reference), f.make_const(f.target.word(), aux));
    let place = if f[user].op == op::Phi { f.terminator(f.preds(f[user].block())[index].block) } else { user };
    f.args_mut(user)[index] = Builder::before(f, place).binary(op::PtrAdd, start, offset);
}

#[inline]
pub fn is_near(offset: i64) -> bool {
    offset.unsigned_abs() < NEAR
}

/// `offset + amount * scale`, if that is near.
#[inline]
pub fn displaced(offset: i64, amount: i64, scale: i64) -> Option<i64> {
    Some(offset.wrapping_add(amount.wrapping_mul(scale))).filter(|&sum| is_near(sum))
}

/// An integer extended to `ty` by `Zext` or `Sext`, unless it is as wide already.
pub fn extended(cx: &mut Rewriter, extend: Op, value: Value, ty: Type) -> Value {
    let from = cx.ty(value);
    match cx.f.constant(value) {
        _ if from.bits() >= ty.bits() => value,
        Some(bits) if extend == op::Zext => cx.f.make_const(ty, from.zext(bits) as i64),
        Some(bits) => cx.f.make_const(ty, from.sext(bits)),
        None => cx.builder().op(extend, ty, &[value]),
    }
}

/// Whether the root should redo the work of `value`, which keeps its operands in registers until then.
#[inline]
pub fn absorbs(cx: &Rewriter, value: Value) -> bool {
    cx.uses(value) == 1 || cx.f[value].block() == cx.f[cx.root()].block()
}

/// Whether `next` is the next value of the loop variable `current`. Using the old value after the step costs a copy.
#[inline]
pub fn is_step(cx: &Rewriter, next: Value, current: Value) -> bool {
    cx.op(current) == op::Phi && cx.f.args(current).iter().take(4).any(|&arg| arg == next)
}

/// A `Move`, or without `from` a `Zero`, as the widest accesses that its alignment allows. Where any does, the last
/// may overlap the one before.
pub fn unrolled(cx: &mut Rewriter, size: i64, to: Value, from: Option<Value>, at_once: usize) -> Value {
    let (align, isa) = (cx.f[cx.root()].align, cx.f.target.isa);
    let needed = |width: i64| isa.least_alignment().map_or(1, |least| least(cx.f, Type::int(8 * width as u32)));
    let widths =
        [16, 8, 4, 2].into_iter().filter(|&width| width <= bytes(cx.f.target.pointer) || isa.vector_bits(cx.f) > 0);
    let widest = widths.into_iter().find(|&width| u64::from(needed(width)) <= align.bytes()).unwrap_or(1);
    let (overlaps, halves) = (needed(2) == 1, u64::from(needed(2)) <= align.bytes());
    let (mut builder, mut loaded) = (cx.builder(), smallvec::SmallVec::<[_; 4]>::new());
    let mut done = 0;
    while done < size {
        let rest = size - done;
        let width = if overlaps {
            ((rest as u64).next_power_of_two() as i64).min(1 << size.ilog2())
        } else {
            1 << rest.ilog2()
        };
        let width = if width == 2 && !halves { 1 } else { width.min(widest) };
        let offset = done.min(size - width);
        let ty = if width == 16 { Type::vector(Type::I64, 2) } else { Type::int(8 * width as u32) };
        let piece = match from {
            Some(from) => builder.load(ty, from, offset, align.at_offset(offset)),
            None => builder.constant(ty, 0),
        };
        loaded.push((offset, piece));
        done += width;
        if loaded.len() == at_once || done >= size {
            loaded.drain(..).for_each(|(offset, piece)| _ = builder.store(to, offset, piece, align.at_offset(offset)));
        }
    }
    builder.memory
}

/// The type of the root's `Result`.
pub fn result_type(cx: &Rewriter) -> Option<Type> {
    cx.f.results(cx.root()).next().map(|result| cx.ty(result))
}

pub fn symbol_facts(cx: &Rewriter, reference: Ref) -> SymbolFacts {
    reference.symbol().map(|symbol| cx.facts.symbol(&cx.f.symbols[symbol])).unwrap_or_default()
}

#[inline]
pub fn bytes(ty: Type) -> i64 {
    ty.bytes().into()
}

/// The operand size for arithmetic on `ty`: narrow values take the 32-bit form.
#[inline]
pub fn size(ty: Type) -> i64 {
    bytes(ty).max(4)
}

#[inline]
pub fn has(cx: &Rewriter, feature: &str) -> bool {
    cx.f.attributes.has_feature(feature)
}

#[inline]
pub fn zext(cx: &mut Rewriter, value: Value) -> Value {
    extended(cx, op::Zext, value, Type::I32)
}

#[inline]
pub fn sext(cx: &mut Rewriter, value: Value) -> Value {
    extended(cx, op::Sext, value, Type::I32)
}

#[inline]
pub fn make_imm(cx: &mut Rewriter, bits: i64) -> Value {
    cx.f.leaf(op::Imm, Type::I64, bits, Ref::NONE)
}

#[inline]
pub fn is_imm(cx: &Rewriter, value: Value) -> bool {
    cx.op(value) == op::Imm
}

#[inline]
pub fn as_word(cx: &mut Rewriter, value: Value) -> Value {
    let ty = cx.ty(value);
    let value = cx.builder().bitcast(value, Type::int(ty.bits()));
    extended(cx, op::Zext, value, Type::I8)
}

/// The count operand for an instruction that takes it modulo `size` bytes.
#[inline]
pub fn count(cx: &mut Rewriter, count: Value, size: i64) -> Value {
    let count = modulo(cx, count, size);
    cx.f.constant(count).map_or(count, |bits| make_imm(cx, bits & (8 * size - 1)))
}

/// `count` without the ops that do not change it modulo the bits in `size` bytes.
#[inline]
pub fn modulo(cx: &Rewriter, mut count: Value, size: i64) -> Value {
    loop {
        count = match (cx.op(count), cx.f.args(count)) {
            (op::Zext | op::Sext | op::Trunc, &[x]) if cx.ty(x).bits() >= 8 => x,
            (op::And, &[x, mask]) if cx.f.constant(mask).is_some_and(|mask| !mask & (8 * size - 1) == 0) => x,
            _ => return count,
        };
    }
}

/// The value of which `count` is the negative, modulo the bits in `size` bytes.
#[inline]
pub fn negated_count(cx: &Rewriter, count: Value, size: i64) -> Option<Value> {
    let count = modulo(cx, count, size);
    match (cx.op(count), cx.f.args(count)) {
        (op::Neg, &[x]) => Some(x),
        (op::Sub, &[width, x]) if cx.f.constant(width)? % (8 * size) == 0 => Some(x),
        _ => None,
    }
}

/// What `truth` is without the negations around it, and whether it is the opposite of that.
pub fn unnegated(cx: &Rewriter, mut truth: Value) -> (Value, bool) {
    let mut negated = false;
    while matches!(cx.op(truth), op::Not | op::Freeze) {
        negated ^= cx.op(truth) == op::Not;
        truth = cx.f.arg(truth, 0);
    }
    (truth, negated)
}

/// The condition and the operands of a `Cmp`, with a constant on the right.
pub fn comparison(cx: &Rewriter, cmp: Value) -> (Cond, Value, Value) {
    let (cond, [x, y]) = (Cond::from_aux(cx.f[cmp].aux), cx.operands(cmp));
    if cx.op(x) == op::Const { (cond.swapped(), y, x) } else { (cond, x, y) }
}

/// Of a `Cmp` that is unsigned and strict, the operand that is below the other when it holds, and that other.
pub fn borrowing(cx: &Rewriter, cmp: Value) -> Option<(Value, Value)> {
    let [x, y] = cx.operands(cmp);
    match Cond::from_aux(cx.f[cmp].aux) {
        Cond::Ltu => Some((x, y)),
        Cond::Gtu => Some((y, x)),
        _ => None,
    }
    .filter(|pair| cx.op(pair.0) != op::Const)
}

/// Has a load do the sign `extension` that any of its users asks for. The others read only the loaded bits, since
/// nothing relies on zero upper bits yet. `signed` gives the load's new op and fields, from those of the extension.
pub fn extend_at_loads(f: &mut Function, extension: Op, signed: fn(i64, &ValueData) -> Option<(Op, i64)>) {
    for value in f.value_ids() {
        if f[value].op == extension
            && f.is_placed(value)
            && let load = f.arg(value, 0)
            && let Some(signed) = signed(f[value].aux, &f[load])
        {
            (f[load].op, f[load].aux) = signed;
            if f[load].ty.bits() < f[value].ty.bits() {
                f[load].ty = f[value].ty;
            }
            f.replace(value, load);
        }
    }
}

#[inline]
pub fn is_vector_or_intrinsic(op: Op) -> bool {
    (op::VAdd.0..=op::IntrinsicEffect.0).contains(&op.0)
}

pub fn intrinsic_name(f: &Function, value: Value) -> Option<&str> {
    match &f.symbols[f[value].reference.symbol()?] {
        weir_ir::SymbolRef::Named(name) => Some(name),
        _ => None,
    }
}

/// The vector that `value` only views with other lanes.
pub fn uncast(f: &Function, mut value: Value) -> Value {
    while f[value].op == op::Bitcast && f[f.arg(value, 0)].ty.is_vector() {
        value = f.arg(value, 0);
    }
    value
}

/// The vector of which `value` is the complement.
pub fn complemented(f: &Function, value: Value) -> Option<Value> {
    let value = uncast(f, value);
    let (op::VXor, &[x, ones]) = (f[value].op, f.args(value)) else { return None };
    f.constant_lanes(uncast(f, ones))?.iter().all(|&lane| lane == -1).then_some(x)
}

/// Where each byte of a `VShuffle` comes from, counting through both operands.
pub fn byte_picks(f: &Function, shuffle: Value) -> smallvec::SmallVec<[Option<u8>; 64]> {
    let size = f[shuffle].ty.lane().bytes();
    let bytes = |pick: Option<u32>| (0..size).map(move |byte| pick.map(|lane| (lane * size + byte) as u8));
    f.shuffle_picks(shuffle).into_iter().flat_map(bytes).collect()
}

pub fn exponent(value: i64) -> Option<i64> {
    (value > 1 && value & (value - 1) == 0).then(|| value.ilog2().into())
}

/// The lowest bit and the width of the ones in `mask`, if they are all in a row.
pub fn run(mask: u64) -> Option<(i64, i64)> {
    let (low, width) = (mask.trailing_zeros(), mask.count_ones());
    (mask != 0 && low + width + mask.leading_zeros() == 64).then_some((low.into(), width.into()))
}

pub fn nothing(cx: &mut Rewriter) -> Value {
    cx.f.leaf(op::Nothing, Type::I64, 0, Ref::NONE)
}

/// The zero register, if `value` is zero.
pub fn or_zero(cx: &mut Rewriter, value: Value) -> Value {
    if cx.f.constant(value) == Some(0) { nothing(cx) } else { value }
}

pub fn is_unordered(order: Order) -> bool {
    matches!(order, Order::Volatile | Order::Relaxed)
}
