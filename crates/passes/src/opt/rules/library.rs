//! Calls of the C library whose work is known.

use smallvec::SmallVec;
use weir_ir::{rewrite::Rewriter, *};

use super::{
    helpers::widest_register,
    memory::{self, MAX_EXPANDED},
    number::Number,
};

/// The most bytes that become a `Move` or a `Zero`, or are searched for the end of a string.
const MAX_BYTES: i64 = 4096;
/// The most bytes that are compared one by one.
const MAX_SEARCHED: i64 = 4;

/// Does the work of the root, a call of `callee`, without calling. Returns the memory after that.
pub fn expand(cx: &mut Rewriter, callee: Ref) -> Option<Value> {
    let (call, symbol) = (cx.root(), &cx.f.symbols[callee.symbol()?]);
    let SymbolRef::Named(name) = symbol else { return None };
    let [int, pointer, float]: [fn(Type) -> bool; 3] = [Type::is_int, Type::is_ptr, Type::is_float];
    let (expander, params, result): (Expander, &[_], _) = match &**name {
        "memcpy" => (memcpy, &[pointer, pointer, int], pointer),
        "memmove" => (memmove, &[pointer, pointer, int], pointer),
        "memset" => (memset, &[pointer, int, int], pointer),
        "memcmp" | "bcmp" => (memcmp, &[pointer, pointer, int], int),
        "strlen" => (strlen, &[pointer], int),
        "memchr" => (memchr, &[pointer, int, int], pointer),
        "pow" | "powf" | "powl" => (math, &[float, float], float),
        _ => (math, &[float], float),
    };
    let signature = cx.f.call_signature(call);
    let is_standard = !signature.traits.contains(CallTraits::NO_BUILTIN)
        && signature.params.len() == params.len()
        && signature.params.iter().zip(params).all(|(param, is_right)| is_right(param.ty))
        && signature.results.len() <= 1
        && signature.results.iter().all(|param| result(param.ty) && param.ty.bits() >= 16);
    let args: SmallVec<[Value; 3]> = cx.f.data_args(call)[1..].into();
    // Calls that the compiler made are marked not to be inlined, and never mean the program's own function.
    let is_own = || !signature.traits.contains(CallTraits::NO_INLINE) && cx.facts.summary(symbol).is_some();
    let is_known = |last: Value| cx.f.is(last, Traits::LEAF) || Number::of(cx.f, last).is_some();
    if !is_standard || !is_known(*args.last()?) || is_own() {
        return None;
    }
    let (returned, memory) = expander(cx, &args)?;
    for result in cx.f.results(call).collect::<SmallVec<[Value; 1]>>() {
        let ty = cx.ty(result);
        let returned = cx.builder().resize(op::Sext, returned, ty);
        cx.replace(result, returned);
    }
    Some(memory)
}

fn math(cx: &mut Rewriter, args: &[Value]) -> Option<(Value, Value)> {
    let (call, ty) = (cx.root(), cx.ty(args[0]));
    let SymbolRef::Named(name) = &cx.f.symbols[cx.f.direct_callee(call)?] else { return None };
    let memory = cx.f.memory_arg(call).filter(|_| cx.f.results(call).all(|result| cx.ty(result) == ty))?;
    let two = if ty == Type::F32 { 2f32.to_bits().into() } else { 2f64.to_bits() as i64 };
    // A call that may write has `errno` to set when the square overflows.
    let is_pure = cx.f.call_signature(call).traits.contains(CallTraits::NO_WRITE);
    if matches!((&**name, ty), ("pow", Type::F64) | ("powf", Type::F32))
        && cx.f.constant(args[1]) == Some(two)
        && is_pure
    {
        return Some((cx.builder().binary(op::FMul, args[0], args[0]), memory));
    }
    let numbers: Option<SmallVec<[Number; 2]>> = args.iter().map(|&arg| Number::of(cx.f, arg)).collect();
    Some((super::math::fold(name, &numbers?)?.float(&mut cx.builder()), memory))
}

/// A search among a few constant bytes, as for a set of separators.
fn memchr(cx: &mut Rewriter, args: &[Value]) -> Option<(Value, Value)> {
    let (size, ValueData { op, reference, aux, ty, .. }) = (constant_size(cx, args[2], MAX_SEARCHED)?, cx.f[args[0]]);
    let bytes = memory::read_only_bytes(cx, Some(reference).filter(|_| op == op::Addr)?, aux, size)?;
    let mut b = cx.builder();
    let (wanted, mut found) = (b.resize(op::Zext, args[1], Type::I8), b.constant(ty, 0));
    for (at, &byte) in (0..bytes.len()).zip(&bytes).rev() {
        let (is_here, here) = (b.cmp_const(Cond::Eq, wanted, byte.into()), b.offset(args[0], at as i64));
        found = b.select(is_here, here, found);
    }
    Some((found, b.memory))
}

/// Gives what the function returns, and the memory after it.
type Expander = fn(&mut Rewriter, &[Value]) -> Option<(Value, Value)>;

fn constant_size(cx: &Rewriter, size: Value, limit: i64) -> Option<i64> {
    cx.f.constant(size).filter(|size| (0..=limit).contains(size))
}

fn memcpy(cx: &mut Rewriter, args: &[Value]) -> Option<(Value, Value)> {
    let size = constant_size(cx, args[2], MAX_BYTES)?;
    Some((args[0], cx.builder().op_with(op::Move, Type::MEM, size, &args[..2])))
}

fn memmove(cx: &mut Rewriter, args: &[Value]) -> Option<(Value, Value)> {
    let size = constant_size(cx, args[2], 2 * MAX_EXPANDED)?;
    let vector = Type::vector(Type::I8, 16);
    let (step, has_vectors) = (i64::from(vector.bytes()), cx.f.target.isa.vector_bits(cx.f) > 0);
    if size < step || !has_vectors || cx.f.target.strict_alignment {
        return (size <= MAX_EXPANDED).then(|| (args[0], memory::copy(cx, args[0], args[1], size)));
    }
    // The last may overlap the one before it.
    let (places, mut b) = ((0..size).step_by(step as usize).map(|at| at.min(size - step)), cx.builder());
    let loaded: Vec<_> = places.map(|at| (at, b.load(vector, args[1], at, Align::BYTE))).collect();
    loaded.into_iter().for_each(|(at, part)| _ = b.store(args[0], at, part, Align::BYTE));
    Some((args[0], b.memory))
}

fn memset(cx: &mut Rewriter, args: &[Value]) -> Option<(Value, Value)> {
    if cx.f.constant(args[1]) == Some(0) {
        let size = constant_size(cx, args[2], MAX_BYTES)?;
        return Some((args[0], cx.builder().op_with(op::Zero, Type::MEM, size, &args[..1])));
    }
    let (pieces, widest) = (memory::pieces(cx, constant_size(cx, args[2], MAX_EXPANDED)?), widest_register(cx));
    let mut b = cx.builder();
    let byte = b.resize(op::Zext, args[1], Type::I8);
    let byte = b.resize(op::Zext, byte, widest);
    let repeated = b.binary_const(op::Mul, byte, i64::from_ne_bytes([1; 8]));
    for (at, ty) in pieces {
        let piece = b.resize(op::Zext, repeated, ty);
        b.store(args[0], at, piece, Align::BYTE);
    }
    Some((args[0], b.memory))
}

/// Compares the bytes as two big-endian numbers. Where only equality matters, the rules drop the swaps again.
fn memcmp(cx: &mut Rewriter, args: &[Value]) -> Option<(Value, Value)> {
    let size = constant_size(cx, args[2], widest_register(cx).bytes().into())?;
    let (pieces, whole) = (memory::pieces(cx, size), Type::int(8 * (size as u32).next_power_of_two()));
    let mut b = cx.builder();
    let [x, y] = [args[0], args[1]].map(|pointer| {
        let mut bytes = b.constant(whole, 0);
        for &(at, ty) in &pieces {
            let piece = b.load(ty, pointer, at, Align::BYTE);
            let piece = b.resize(op::Zext, piece, whole);
            let below = if b.f.target.big_endian { size - at - i64::from(ty.bytes()) } else { at };
            let piece = b.binary_const(op::Shl, piece, 8 * below);
            bytes = b.binary(op::Or, bytes, piece);
        }
        if b.f.target.big_endian || size <= 1 { bytes } else { b.op(op::Bswap, whole, &[bytes]) }
    });
    // Programs rely on the difference of two single bytes, although only its sign is promised.
    let sides = if size == 1 { [x, y] } else { [Cond::Gtu, Cond::Ltu].map(|cond| b.cmp(cond, x, y)) };
    let [above, below] = sides.map(|side| b.resize(op::Zext, side, Type::I32));
    Some((b.binary(op::Sub, above, below), b.memory))
}

fn strlen(cx: &mut Rewriter, args: &[Value]) -> Option<(Value, Value)> {
    let size = memory::bytes_left(cx, args[0])?.min(MAX_BYTES as u64);
    let bytes = memory::read_only_bytes(cx, cx.f[args[0]].reference, cx.f[args[0]].aux, size as i64)?;
    let length = bytes.iter().position(|&byte| byte == 0)?;
    Some((cx.f.make_const(Type::I64, length as i64), cx.f.memory_arg(cx.root())?))
}
