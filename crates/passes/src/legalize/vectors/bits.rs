//! A vector as bits: casts, loads and stores.

use smallvec::smallvec;
use weir_ir::{Builder, Lanes, Type, Value, op};

use super::{
    super::{
        bits::Fold,
        parts::{Access, Parts, Scheme},
    },
    registers::{Registers, Source, scalar},
};

/// The parts of a `to` with the bits of a `from`. One of them may be a scalar.
pub fn bitcast(b: &mut Builder, registers: Registers, from: Type, parts: &[Value], to: Type) -> Parts {
    // A scalar that could be a lane is the first lane of a register.
    let fits = |ty: Type| registers.holds_lanes(if ty.lanes() == 1 { ty.with_lanes(2) } else { ty });
    if !fits(from) || !fits(to) || from.lanes() == 1 && to.lanes() == 1 {
        let lanes = registers.sources(b.f, from, parts);
        let lanes: Lanes = lanes.into_iter().map(|lane| scalar(b, from.lane(), lane)).collect();
        let lanes: Lanes<_> = repack(b, &lanes, to.lane(), to.lanes()).into_iter().map(Source::Scalar).collect();
        return registers.assemble(b, to, &lanes);
    }
    let parts = match from.lanes() {
        1 => smallvec![with_first_lane(b, registers.layout(to)[0].0, parts[0])],
        _ => Parts::from_slice(parts),
    };
    let parts: Parts = parts.iter().map(|&part| view(b, part, to.lane())).collect();
    if to.lanes() == 1 { smallvec![scalar(b, to.lane(), Source::Lane(parts[0], 0))] } else { parts }
}

fn view(b: &mut Builder, vector: Value, lane: Type) -> Value {
    let ty = b.f[vector].ty.viewed_as(lane);
    if b.f.constant(vector) == Some(0) { b.constant(ty, 0) } else { b.bitcast(vector, ty) }
}

fn with_first_lane(b: &mut Builder, register: Type, lane: Value) -> Value {
    let ty = b.f[lane].ty;
    let lane = if ty.bits() < 32 { b.bitcast(lane, Type::int(ty.bits())) } else { lane };
    let zero = b.constant(register.viewed_as(b.f[lane].ty), 0);
    b.insert(zero, 0, lane)
}

/// The bits of `lanes`, as `count` scalars of the type `to`. The first has the lowest bits, or on a big-endian
/// target the highest.
fn repack(b: &mut Builder, lanes: &[Value], to: Type, count: u32) -> Lanes {
    let (from_bits, whole, big_endian) = (b.f[lanes[0]].ty.bits(), Type::int(to.bits()), b.f.target.big_endian);
    let place = |index: u32, count: u32| if big_endian { count - 1 - index } else { index };
    let one = |index: u32| {
        let (start, mut gathered) = (place(index, count) * to.bits(), b.constant(whole, 0));
        for at in start / from_bits..(start + to.bits()).div_ceil(from_bits).min(lanes.len() as u32) {
            let shift = i64::from(at * from_bits) - i64::from(start);
            let bits = b.bitcast(lanes[place(at, lanes.len() as u32) as usize], Type::int(from_bits));
            let bits = b.calc_const(op::Shr, bits, (-shift).max(0));
            let bits = b.fit(op::Zext, bits, whole);
            let bits = b.calc_const(op::Shl, bits, shift.max(0));
            gathered = b.calc(op::Or, gathered, bits);
        }
        b.bitcast(gathered, to)
    };
    (0..count).map(one).collect()
}

/// The pieces, each a power of two, in which the first `bytes` of a register are accessed, with their offsets.
fn pieces(bytes: u32) -> impl Iterator<Item = (Type, u32)> {
    let piece = move |at: u32| (at < bytes).then(|| (Type::int(8 << (bytes - at).ilog2().min(3)), at));
    std::iter::successors(piece(0), move |&(ty, at)| piece(at + ty.bytes()))
}

/// Lanes of these widths are packed across bytes.
fn is_packed(ty: Type) -> bool {
    !ty.lane().bits().is_multiple_of(8)
}

pub fn load(b: &mut Builder, registers: Registers, access: &Access, ty: Type) -> Parts {
    if is_packed(ty) {
        let bytes: Lanes = (0..ty.bytes()).map(|at| access.load(b, Type::I8, at)).collect();
        return repack(b, &bytes, ty.lane(), ty.lanes()).into_iter().collect();
    }
    let part = |(part, start): (Type, u32)| {
        if start + part.bytes() <= ty.bytes() {
            return access.load(b, part, start);
        }
        let mut vector = b.constant(part, 0);
        for (piece, at) in pieces(ty.bytes() - start) {
            let (lanes, loaded) = (view(b, vector, piece), access.load(b, piece, start + at));
            vector = b.insert(lanes, at / piece.bytes(), loaded);
        }
        b.bitcast(vector, part)
    };
    registers.layout(ty).into_iter().map(part).collect()
}

pub fn store(b: &mut Builder, registers: Registers, access: &Access, ty: Type, parts: &[Value]) {
    if is_packed(ty) {
        return (0..).zip(repack(b, parts, Type::I8, ty.bytes())).for_each(|(at, byte)| access.store(b, at, byte));
    }
    for ((part_ty, start), &part) in registers.layout(ty).into_iter().zip(parts) {
        if start + part_ty.bytes() <= ty.bytes() {
            access.store(b, start, part);
            continue;
        }
        for (piece, at) in pieces(ty.bytes() - start) {
            let lanes = view(b, part, piece);
            let bits = b.extract(lanes, at / piece.bytes());
            access.store(b, start + at, bits);
        }
    }
}
