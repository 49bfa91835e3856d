//! Helpers for the rules about addresses and memory.

use smallvec::SmallVec;
use weir_ir::{rewrite::Rewriter, *};

use super::helpers::{is_scalar, widest_register};

/// The most bytes that become separate loads and stores.
pub const MAX_EXPANDED: i64 = 32;

/// The bytes from `pointer` to the end of its object.
pub fn bytes_left(cx: &Rewriter, pointer: Value) -> Option<u64> {
    let ValueData { op, aux, reference, .. } = cx.f[pointer];
    let size = match op {
        op::Addr => cx.facts.object_size(&cx.f.symbols[reference.symbol()?])?,
        op::StackAddr => Some(cx.f.slots[reference.slot()?]).filter(|slot| slot.kind == SlotKind::Local)?.size,
        _ => return None,
    };
    Some(size.saturating_sub(aux as u64))
}

/// Whether the address `leaf` is surely not `other`.
pub fn addresses_differ(cx: &Rewriter, leaf: Value, other: Value) -> bool {
    let symbol = |value: Value| cx.f[value].reference.symbol().map(|symbol| &cx.f.symbols[symbol]);
    // One past an object's end may be the next object.
    let is_inside = |value| bytes_left(cx, value).is_some_and(|left| left > 0);
    // The linker may merge a private constant with an equal one, or with the end of a longer string.
    let may_merge = |symbol: &SymbolRef| matches!(symbol, SymbolRef::Private { .. });
    let may_overlap = |(a, b)| may_merge(a) || may_merge(b) || cx.facts.may_be_same(a, b);
    let (a, b) = (&cx.f[leaf], &cx.f[other]);
    match b.op {
        op::Const => b.aux == 0 && a.aux >= 0 && symbol(leaf).is_none_or(|symbol| !cx.facts.symbol(symbol).may_be_null),
        op::Addr | op::StackAddr if a.reference == b.reference => a.ty.zext(a.aux) != a.ty.zext(b.aux),
        op::Addr | op::StackAddr => {
            !symbol(leaf).zip(symbol(other)).is_some_and(may_overlap) && is_inside(leaf) && is_inside(other)
        }
        _ => false,
    }
}

/// Whether a `ty` at an offset from a pointer lies within the `size` bytes at `start`.
pub fn lies_within(cx: &Rewriter, (pointer, offset): (Value, i64), ty: Type, start: Value, size: i64) -> bool {
    let (a, b) = (&cx.f[pointer], &cx.f[start]);
    let start_offset = match b.op {
        _ if pointer == start => Some(0),
        op::Addr | op::StackAddr if a.op == b.op && a.reference == b.reference => b.aux.checked_sub(a.aux),
        op::PtrAdd if cx.f.arg(start, 0) == pointer => cx.f.constant(cx.f.arg(start, 1)),
        _ => None,
    };
    start_offset.and_then(|start| offset.checked_sub(start)).is_some_and(|at| holds_at(size, at, ty))
}

/// What a load of `ty` reads `offset` bytes into where `stored` was stored.
pub fn part_of(cx: &mut Rewriter, stored: Value, offset: i64, ty: Type) -> Option<Value> {
    let whole = cx.ty(stored);
    if !is_scalar(ty) || !is_scalar(whole) || !holds_at(whole.bytes().into(), offset, ty) {
        return None;
    }
    let below = if cx.f.target.big_endian { i64::from(whole.bytes() - ty.bytes()) - offset } else { offset };
    let mut b = cx.builder();
    let bits = b.bitcast(stored, Type::int(whole.bits()));
    let shifted = b.binary_const(op::Shr, bits, 8 * below);
    let part = b.resize(op::Zext, shifted, Type::int(ty.bits()));
    Some(b.bitcast(part, ty))
}

fn holds_at(size: i64, offset: i64, ty: Type) -> bool {
    offset >= 0 && offset <= size.saturating_sub(ty.bytes().into())
}

/// The `ty` at `offset` in a read-only object.
pub fn read_only_value(cx: &mut Rewriter, object: Ref, offset: i64, ty: Type) -> Option<Value> {
    if !is_scalar(ty) && ty != Type::BOOL {
        return None;
    }
    match read_only(cx, object, offset, ty.bytes().into())? {
        Constant::Bytes(bytes) => Some(cx.f.make_const(ty, number(cx.f.target, &bytes))),
        Constant::Pointer(name, offset) => {
            let symbol = cx.f.add_symbol(SymbolRef::Named(name));
            let address = cx.f.symbol_addr(symbol, offset);
            (ty.bits() == cx.ty(address).bits()).then(|| cx.builder().bitcast(address, ty))
        }
    }
}

pub fn read_only_bytes(cx: &Rewriter, object: Ref, offset: i64, size: i64) -> Option<Vec<u8>> {
    match read_only(cx, object, offset, size)? {
        Constant::Bytes(bytes) => Some(bytes),
        Constant::Pointer(..) => None,
    }
}

fn read_only(cx: &Rewriter, object: Ref, offset: i64, size: i64) -> Option<Constant> {
    cx.facts.constant(&cx.f.symbols[object.symbol()?], offset.try_into().ok()?, size.try_into().ok()?)
}

fn number(target: &Target, bytes: &[u8]) -> i64 {
    let append = |number: i64, &byte: &u8| number << 8 | i64::from(byte);
    if target.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
}

/// Stores the bytes that the root, a small `Move`, takes from a read-only object. Returns the memory after that.
pub fn copy_read_only(cx: &mut Rewriter, to: Value, object: Ref, offset: i64, size: i64) -> Option<Value> {
    let bytes = (size <= MAX_EXPANDED).then(|| read_only_bytes(cx, object, offset, size))??;
    let (pieces, align) = (pieces(cx, size), cx.f[cx.root()].align);
    let mut b = cx.builder();
    for (at, ty) in pieces {
        let piece = b.constant(ty, number(b.f.target, &bytes[at as usize..][..ty.bytes() as usize]));
        b.store(to, at, piece, align.at_offset(at));
    }
    Some(b.memory)
}

/// Whether the root can touch `size` bytes as one integer.
pub fn is_one_access(cx: &Rewriter, size: i64) -> bool {
    (1..=8).contains(&size) && pieces(cx, size).len() == 1
}

/// Loads all `size` bytes and then stores them, so that they may overlap. Returns the memory after that.
pub fn copy(cx: &mut Rewriter, to: Value, from: Value, size: i64) -> Value {
    let (pieces, align) = (pieces(cx, size), cx.f[cx.root()].align);
    let mut b = cx.builder();
    let loaded: SmallVec<[Value; 8]> =
        pieces.iter().map(|&(at, ty)| b.load(ty, from, at, align.at_offset(at))).collect();
    for (&(at, _), piece) in pieces.iter().zip(loaded) {
        b.store(to, at, piece, align.at_offset(at));
    }
    b.memory
}

/// Divides the `size` bytes that the root touches into the widest integers that it can access, each after its offset.
pub fn pieces(cx: &Rewriter, size: i64) -> SmallVec<[(i64, Type); 8]> {
    let mut widest = i64::from(widest_register(cx).bytes());
    if cx.f.target.strict_alignment {
        widest = widest.min(cx.f[cx.root()].align.bytes() as i64);
    }
    let (mut pieces, mut at) = (SmallVec::new(), 0);
    while at < size {
        let ty = Type::int(8 << widest.min(size - at).ilog2());
        pieces.push((at, ty));
        at += i64::from(ty.bytes());
    }
    pieces
}
