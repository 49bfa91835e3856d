//! Finds integers that are put together byte by byte, as in `p[0] << 8 | p[1]`.
//!
//! Each byte of an expression of shifts, masks and extensions is traced to zero, to a byte of some value or to a byte
//! of memory. If the low bytes are one value's in reverse, or neighbours in memory, a `Bswap` or one load does it all.

use weir_ir::{rewrite::Rewriter, *};

use super::helpers::{is_scalar, once, register_type};

/// Enough for a chain of eight bytes, each shifted, masked and extended.
const MAX_DEPTH: u32 = 12;

#[derive(Clone, Copy, PartialEq)]
enum Byte {
    Zero,
    /// Counted from the least significant.
    Of(Value, i64),
    /// At an offset from a pointer.
    At(Value, i64),
}

/// Least significant first.
type Bytes = [Byte; 8];

/// A shorter way to compute `root`, an `Or` or `Add`.
pub fn join(cx: &mut Rewriter, root: Value) -> Option<Value> {
    let is_piece = |&arg: &Value| {
        matches!(cx.op(arg), op::Or | op::Add | op::Shl | op::Shr | op::And | op::Zext | op::Rotl) && once(cx, arg)
    };
    if !cx.f.args(root).iter().all(is_piece) || !is_scalar(cx.ty(root)) {
        return None;
    }
    let bytes = combine(cx, root, MAX_DEPTH)?;
    let count = bytes.iter().rposition(|&byte| byte != Byte::Zero)? + 1;
    let (ty, last) = (register_type(cx, 8 * count as i64).filter(|_| count > 1)?, count as i64 - 1);
    let all_are = |wanted: &dyn Fn(i64) -> Byte| (0..).zip(&bytes[..count]).all(|(index, &byte)| byte == wanted(index));
    let (root_type, target) = (cx.ty(root), cx.f.target);
    let (whole, is_reversed) = match bytes[0] {
        Byte::Of(value, _) if all_are(&|index| Byte::Of(value, last - index)) => {
            (cx.builder().resize(op::Zext, value, ty), true)
        }
        Byte::At(pointer, first) if !target.strict_alignment => {
            let ascends = all_are(&|index| Byte::At(pointer, first + index));
            if !ascends && !all_are(&|index| Byte::At(pointer, first - index)) {
                return None;
            }
            let data = ValueData::new(op::Load, ty).with_aux(if ascends { first } else { first - last });
            let memory = memory_before(cx, root)?;
            (cx.make(data, &[pointer, memory]), ascends == target.big_endian)
        }
        _ => return None,
    };
    let mut builder = cx.builder();
    let whole = if is_reversed { builder.op(op::Bswap, ty, &[whole]) } else { whole };
    Some(builder.resize(op::Zext, whole, root_type))
}

/// The memory of the nearest load before `root`. Every traced load can fold into the root, so it is theirs too.
fn memory_before(cx: &Rewriter, root: Value) -> Option<Value> {
    std::iter::successors(cx.f.prev(root), |&value| cx.f.prev(value)).find_map(|value| cx.f.memory_arg(value))
}

fn trace(cx: &Rewriter, value: Value, depth: u32) -> Bytes {
    let size = cx.ty(value).bytes() as usize;
    let traced = (depth > 0 && once(cx, value)).then(|| combine(cx, value, depth - 1)).flatten();
    traced.unwrap_or_else(|| low_bytes(size, |index| Byte::Of(value, index as i64)))
}

/// The bytes of `value` in terms of those of its operands.
fn combine(cx: &Rewriter, value: Value, depth: u32) -> Option<Bytes> {
    let (op, size, args) = (cx.op(value), cx.ty(value).bytes() as usize, cx.f.args(value));
    let operand = |index: usize| is_scalar(cx.ty(args[index])).then(|| trace(cx, args[index], depth));
    Some(match op {
        op::Or | op::Add => {
            let (a, b) = (operand(0)?, operand(1)?);
            if a.iter().zip(&b).any(|(&a, &b)| a != Byte::Zero && b != Byte::Zero) {
                return None;
            }
            low_bytes(size, |index| if a[index] == Byte::Zero { b[index] } else { a[index] })
        }
        op::Shl | op::Shr | op::Rotl => {
            let bits = cx.f.constant(args[1]).filter(|bits| bits % 8 == 0 && (0..8 * size as i64).contains(bits))?;
            let (by, source) = (bits as usize / 8, operand(0)?);
            low_bytes(size, |index| match op {
                op::Shr => source.get(index + by).copied().unwrap_or(Byte::Zero),
                op::Shl if index < by => Byte::Zero,
                _ => source[(index + size - by) % size],
            })
        }
        op::And => {
            let mask = cx.f.constant(args[1])?.to_le_bytes();
            let source = mask.iter().all(|byte| matches!(byte, 0 | 0xff)).then(|| operand(0))??;
            low_bytes(size, |index| if mask[index] == 0 { Byte::Zero } else { source[index] })
        }
        op::Zext | op::Trunc | op::Bswap => {
            let source = operand(0)?;
            low_bytes(size, |index| source[if op == op::Bswap { size - 1 - index } else { index }])
        }
        op::Load if cx.can_fold(value) && i32::try_from(cx.f[value].aux).is_ok() => low_bytes(size, |index| {
            let place = if cx.f.target.big_endian { size - 1 - index } else { index };
            Byte::At(args[0], cx.f[value].aux + place as i64)
        }),
        _ => return None,
    })
}

fn low_bytes(size: usize, byte: impl Fn(usize) -> Byte) -> Bytes {
    std::array::from_fn(|index| if index < size { byte(index) } else { Byte::Zero })
}
