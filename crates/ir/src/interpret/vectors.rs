//! Vector ops. A vector's datum is the aggregate of its lanes.

use super::{
    arithmetic::{compute, signed, tainted},
    datum::{Datum, Scalar, low_bits},
};
use crate::{Function, Result, Target, Type, Value, ValueData, op};

/// A vector op, or a `Bitcast` to or from a vector.
pub(super) fn evaluate(f: &Function, value: Value, args: &[Datum]) -> Datum {
    let (data, from) = (&f[value], f[f.arg(value, 0)].ty);
    let (ty, lane_ty) = (data.ty, data.ty.lane());
    let lane = |arg: usize, index: usize| match args.get(arg) {
        Some(Datum::Aggregate(lanes)) => lanes.get(index).map_or(Scalar::arbitrary(from.lane()), Datum::scalar),
        Some(Datum::Scalar(scalar)) => *scalar,
        None => Scalar::default(),
    };
    let each =
        |make: &dyn Fn(usize) -> Scalar| Datum::Aggregate((0..ty.lanes() as usize).map(|at| make(at).into()).collect());
    let by_index = |result: Scalar| tainted(lane_ty, result, &[lane(1, 0)], lane(1, 0).bits >= from.lanes().into());
    match data.op {
        op::Bitcast => repack(f.target, from, &args[0], ty),
        op::VSplat => each(&|_| lane(0, 0)),
        op::VMake => each(&|at| lane(at, 0)),
        op::VExtract => by_index(lane(0, lane(1, 0).bits as usize)).into(),
        op::VInsert => each(&|at| by_index(lane(if lane(1, 0).bits == at as u128 { 2 } else { 0 }, at))),
        op::VShuffle => {
            let (picks, count) = (f.shuffle_picks(value), from.lanes() as usize);
            each(&|at| {
                picks[at].map_or(Scalar::arbitrary(lane_ty), |pick| lane(pick as usize / count, pick as usize % count))
            })
        }
        op::VFromBits => each(&|at| lane(0, 0).map(|bits| (bits >> at & 1).wrapping_neg()).truncated(lane_ty.bits())),
        op::VSignBits => {
            let sign = |at: usize| lane(0, at).map(|bits| bits >> (from.lane().bits() - 1) << at);
            (0..from.lanes() as usize).map(sign).fold(Scalar::default(), Scalar::join).into()
        }
        op::VSelect => each(&|at| {
            let mask = lane(0, at);
            let is_mixed = mask.bits != 0 && mask.bits != low_bits(lane_ty.bits());
            tainted(lane_ty, lane(if mask.bits != 0 { 1 } else { 2 }, at), &[mask], is_mixed && mask.unspecified == 0)
        }),
        _ => each(&|at| match at < from.lanes() as usize {
            true => in_lane(data, from.lane(), lane(0, at), lane(1, at)),
            false => Scalar::arbitrary(lane_ty),
        }),
    }
}

fn in_lane(data: &ValueData, from: Type, a: Scalar, b: Scalar) -> Scalar {
    let ty = data.ty.lane();
    if let Some(op) = data.op.on_lanes() {
        let is_test = matches!(op, op::Cmp | op::FCmp);
        let scalar = ValueData::new(op, if is_test { Type::BOOL } else { ty }).with_aux(data.aux);
        let result = compute(&scalar, from, a, b).and_then(Result::ok).expect("no lane op traps");
        return if is_test { result.map(u128::wrapping_neg).truncated(ty.bits()) } else { result };
    }
    if let Some(cond) = data.op.float_choice() {
        let is_first = in_lane(&ValueData::new(op::VFCmp, data.ty.mask()).with_aux(cond as i64), from, a, b);
        return tainted(ty, if is_first.bits != 0 { a } else { b }, &[is_first], false);
    }
    let (sa, sb, ones) = (signed(ty, a.bits), signed(ty, b.bits), low_bits(ty.bits()));
    let clamped = |exact: i128| exact.clamp(!((ones >> 1) as i128), (ones >> 1) as i128) as u128;
    let bits = match data.op {
        op::VMin => sa.min(sb) as u128,
        op::VMax => sa.max(sb) as u128,
        op::VMinU => a.bits.min(b.bits),
        op::VMaxU => a.bits.max(b.bits),
        op::VAddSat => clamped(sa.saturating_add(sb)),
        op::VSubSat => clamped(sa.saturating_sub(sb)),
        op::VAddSatU => a.bits.saturating_add(b.bits).min(ones),
        op::VSubSatU => a.bits.saturating_sub(b.bits),
        op::VAverageU => (a.bits | b.bits) - ((a.bits ^ b.bits) >> 1),
        op::VMulHalves => {
            let half = Type::int(ty.bits() / 2);
            let part = |bits: u128, shift: u32| signed(half, bits >> shift & low_bits(half.bits()));
            let product = |shift: u32| part(a.bits, shift).wrapping_mul(part(b.bits, shift));
            product(0).wrapping_add(product(half.bits())) as u128
        }
        op::VByteDistance => {
            a.bits.to_le_bytes().into_iter().zip(b.bits.to_le_bytes()).map(|(x, y)| u128::from(x.abs_diff(y))).sum()
        }
        _ => sa.unsigned_abs(),
    };
    tainted(ty, Scalar::new(ty, bits), &[a, b], false)
}

/// The same bits in the lanes of `to`. A scalar counts as one lane.
pub(super) fn repack(target: &Target, from: Type, datum: &Datum, to: Type) -> Datum {
    let lanes = if from.is_vector() { datum.fields() } else { std::slice::from_ref(datum) };
    // The first lane has the lowest bits, or the highest if the target is big-endian.
    let place = |ty: Type, index: u32| if target.big_endian { ty.lanes() - 1 - index } else { index };
    let (from_bits, to_bits) = (from.lane().bits(), to.lane().bits());
    let bit = |at: u32| match at < from.bits() {
        true => lanes[place(from, at / from_bits) as usize].scalar().map(|bits| bits >> (at % from_bits) & 1),
        false => Scalar::arbitrary(Type::BOOL),
    };
    let lane = |index: u32| {
        let bits = (0..to_bits).map(|at| bit(place(to, index) * to_bits + at).map(|bits| bits << at));
        bits.fold(Scalar::default(), Scalar::join).into()
    };
    if to.is_vector() { Datum::Aggregate((0..to.lanes()).map(lane).collect()) } else { lane(0) }
}
