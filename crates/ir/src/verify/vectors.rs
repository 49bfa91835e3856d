//! The types that vector ops demand of their lanes.

use crate::{Function, Value, ValueData, op};

/// Whether `value` is well formed, and what its op demands. The rows have been checked.
pub(super) fn demand(f: &Function, value: Value) -> (bool, &'static str) {
    let (ValueData { op, ty, .. }, args) = (f[value], f.args(value));
    let Some(from) = args.first().map(|&arg| f[arg].ty) else { return (false, "needs operands") };
    let (to_lane, from_lane) = (ty.lane(), from.lane());
    let last = f[args[args.len() - 1]].ty;
    let are_integers = to_lane.is_int() && from_lane.is_int();
    match op {
        op::VFAdd | op::VFSub | op::VFMul | op::VFDiv | op::VFSqrt | op::VFLesser | op::VFGreater => {
            (to_lane.is_float(), "needs float lanes")
        }
        op::VShlBy | op::VShrBy | op::VSarBy => (are_integers && last == to_lane, "needs a count of its lanes' type"),
        op::VCmp => (from_lane.is_word() && ty == from.mask(), "gives a mask for integer or pointer lanes"),
        op::VFCmp => (from_lane.is_float() && ty == from.mask(), "gives a mask for float lanes"),
        op::VSelect => (from == ty.mask(), "needs a mask with lanes as wide as the others"),
        op::VTrunc => (are_integers && to_lane.bits() < from_lane.bits(), "must narrow integer lanes"),
        op::VZext | op::VSext => (are_integers && to_lane.bits() > from_lane.bits(), "must widen integer lanes"),
        op::VFConvert => (to_lane.is_float() && from_lane.is_float() && to_lane != from_lane, "must resize floats"),
        op::VFToInt | op::VFToIntU => (to_lane.is_int() && from_lane.is_float(), "turns floats into integers"),
        op::VIntToF | op::VIntToFU => (to_lane.is_float() && from_lane.is_int(), "turns integers into floats"),
        op::VMulHalves | op::VByteDistance => {
            (are_integers && to_lane.bits().is_multiple_of(16), "needs integer lanes of an even number of bytes")
        }
        op::VSplat => (from == to_lane, "needs an operand of its lanes' type"),
        op::VMake => {
            let are_lanes = args.iter().all(|&arg| f[arg].ty == to_lane);
            (are_lanes && args.len() == ty.lanes() as usize, "needs one operand for each lane")
        }
        op::VExtract => (ty == from_lane, "must have the type of a lane"),
        op::VInsert => (last == to_lane, "needs a value of its lanes' type"),
        op::VShuffle => {
            let is_pick =
                |&arg: &Value| f.constant(arg).is_some_and(|at| (-1..2 * i64::from(from.lanes())).contains(&at));
            let fits = to_lane == from_lane && args.len() == 2 + ty.lanes() as usize;
            (fits && args[2..].iter().all(is_pick), "needs -1 or a lane's number for each lane, as constants")
        }
        op::VFromBits => (are_integers && from.bits() >= ty.lanes(), "needs a bit for each integer lane"),
        op::VSignBits => (from_lane.is_int() && ty.bits() >= from.lanes(), "needs a bit for each integer lane"),
        _ => (are_integers, "needs integer lanes"),
    }
}
