//! Does a scalar op in each lane of vectors, for the passes that gather scalars.

use weir_ir::{Builder, Flags, FloatCond, Function, Op, Type, Value, ValueData, op};

/// `operands` are the vectors of the operands of `scalar`, and `ty` is that of the result.
pub fn on_lanes(b: &mut Builder, scalar: &ValueData, ty: Type, operands: &[Value]) -> Option<Value> {
    let (x, bits) = (operands[0], ty.lane().bits());
    let with_sign_bit = |b: &mut Builder, op: Op, mask: i64| {
        let integers = b.bitcast(x, ty.mask());
        let changed = b.binary_const(op, integers, mask);
        b.bitcast(changed, ty)
    };
    Some(match scalar.op {
        op::Freeze => b.op(op::Freeze, ty, operands),
        op::Bitcast => b.bitcast(x, ty),
        op::PtrAdd => b.op(op::VAdd, ty, operands),
        op::Not => b.binary_const(op::VXor, x, -1),
        op::Neg => {
            let zero = b.constant(ty, 0);
            b.binary(op::VSub, zero, x)
        }
        op::FNeg => with_sign_bit(b, op::VXor, -1 << (bits - 1)),
        op::FAbs => with_sign_bit(b, op::VAnd, !(-1 << (bits - 1))),
        op::Rotl => match b.f.constant(operands[1])? as u32 % bits {
            0 => x,
            count => {
                let (high, low) = (b.shift_lanes(op::VShlBy, x, count), b.shift_lanes(op::VShrBy, x, bits - count));
                b.binary(op::VOr, high, low)
            }
        },
        op::Bswap => {
            let (bytes, last) = (b.bitcast(x, ty.viewed_as(Type::I8)), bits / 8 - 1);
            let swapped = b.shuffle(bytes, bytes, (0..ty.bytes()).map(|at| Some(at ^ last)));
            b.bitcast(swapped, ty)
        }
        op::Shl | op::Shr | op::Sar if matches!(b.f[operands[1]].op, op::Const | op::VSplat) => {
            let count = b.extract(operands[1], 0);
            b.binary(scalar.op.on_vectors()?.by_one_count()?, x, count)
        }
        op::Cmp | op::FCmp => return None,
        op if op.is_lanewise() => b.op(op, ty, operands),
        op => b.add(ValueData::new(op.on_vectors()?, ty).with_flags(scalar.flags & Flags::FUSES), operands),
    })
}

/// Sees a `Select` of floats as `VFLesser` or `VFGreater`, with the operands in that op's order.
pub fn float_extreme(f: &Function, select: Value) -> Option<(Op, [Value; 2])> {
    let (op::Select, &[condition, yes, no]) = (f[select].op, f.args(select)) else { return None };
    let (op::FCmp, &[left, right]) = (f[condition].op, f.args(condition)) else { return None };
    let (is_less, arms) = match FloatCond::from_aux(f[condition].aux) {
        FloatCond::Olt => (true, [yes, no]),
        FloatCond::Ogt => (false, [yes, no]),
        FloatCond::Uge => (true, [no, yes]),
        FloatCond::Ule => (false, [no, yes]),
        _ => return None,
    };
    let is_lesser = [[left, right], [right, left]].iter().position(|&sides| sides == arms)? == usize::from(!is_less);
    Some((if is_lesser { op::VFLesser } else { op::VFGreater }, arms))
}

/// Pointers are in lanes as integers.
pub fn is_lane(ty: Type) -> bool {
    matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::F32 | Type::F64) || ty.is_ptr() && !ty.is_ref()
}
