//! Divides the loads and stores that are less aligned than the CPU needs.
//!
//! ```text
//! Load <i32> p align=2    =>    Or (Zext (Load <i16> p)) (Shl (Zext (Load <i16> [2] p)) 16)
//! ```

use weir_ir::{Builder, Facts, Function, Order, Result, Type, Value, op};

use super::{
    bits::{Span, gather},
    expand::expand_all,
    parts::Access,
    refusal,
    split::widest,
};

/// Beyond this, the library copies or fills in less code.
const MAX_PIECES: i64 = 16;

pub fn align_accesses(f: &mut Function, facts: &dyn Facts) -> Result<()> {
    if f.target.isa.least_alignment().is_none() {
        return Ok(());
    }
    for value in super::find(f, |value| accessed(f, value).is_some_and(|ty| f[value].align.bytes() < ty.bytes().into()))
    {
        let base = f[f.arg(value, 0)];
        let known = match (base.op, base.reference.slot(), base.reference.symbol()) {
            (op::StackAddr, Some(slot), _) => f.slots[slot].align,
            (op::Addr, _, Some(symbol)) => facts.symbol(&f.symbols[symbol]).align,
            _ => continue,
        };
        let offset = if matches!(f[value].op, op::Load | op::Store) { f[value].aux } else { 0 };
        f[value].align = f[value].align.max(known.at_offset(base.aux.wrapping_add(offset)));
    }
    let is_misaligned = |f: &Function, value| accessed(f, value).is_some_and(|ty| !is_aligned(f, value, ty));
    expand_all(f, is_misaligned, |b, value| divide(b, value).ok_or_else(|| refusal(b.f, value)))
}

/// Whether a `Move` or a `Zero` is too long for its alignment.
pub fn takes_many_pieces(f: &Function, value: Value) -> bool {
    f.target.isa.least_alignment().is_some()
        && f[value].aux > MAX_PIECES * i64::from(piece(f, value, widest(f.target)).bytes())
}

/// The type of an access that may be divided.
fn accessed(f: &Function, value: Value) -> Option<Type> {
    let data = match f[value].op {
        op::LoadOrdered | op::StoreOrdered if Order::from_aux(f[value].aux) != Order::Volatile => return None,
        op::Load => value,
        op::LoadOrdered => f.results(value).next()?,
        op::Store | op::StoreOrdered => f.arg(value, 1),
        _ => return None,
    };
    Some(f[data].ty)
}

fn is_aligned(f: &Function, access: Value, ty: Type) -> bool {
    let is_volatile = matches!(f[access].op, op::LoadOrdered | op::StoreOrdered);
    let needed = match f.target.isa.least_alignment() {
        _ if f[access].align.bytes() >= ty.bytes().into() => return true,
        // Where a misaligned word takes two instructions, a volatile one has no such form.
        Some(least) if is_volatile && least(f, Type::I16) > 1 => ty.bytes().min(widest(f.target).bytes()),
        least => least.map_or(1, |least| least(f, ty)),
    };
    f[access].align.bytes() >= needed.into()
}

/// The widest integer within `ty` that suits the alignment of `access`.
fn piece(f: &Function, access: Value, ty: Type) -> Type {
    let mut widths = f.target.int_widths.iter().rev().map(|&bits| Type::int(bits));
    widths.find(|&piece| piece.bits() <= ty.bits() && is_aligned(f, access, piece)).unwrap_or(Type::I8)
}

fn divide(b: &mut Builder, value: Value) -> Option<Value> {
    let (access, ty) = (Access::of(b.f, value)?, accessed(b.f, value)?);
    let (piece, whole) = (piece(b.f, value, ty), Span::of(ty, 0));
    let offsets = (0..ty.bytes()).step_by(piece.bytes() as usize);
    if matches!(b.f[value].op, op::Store | op::StoreOrdered) {
        for offset in offsets {
            let part = gather(b, &[(b.f.arg(value, 1), whole)], piece, Span::of(piece, offset));
            access.store(b, offset, part);
        }
        return Some(b.memory);
    }
    let pieces: Vec<_> = offsets.map(|offset| (access.load(b, piece, offset), Span::of(piece, offset))).collect();
    let loaded = gather(b, &pieces, ty, whole);
    if b.f[value].op == op::Load {
        return Some(loaded);
    }
    let result = b.f.results(value).next()?;
    b.f.replace(result, loaded);
    Some(b.memory)
}
