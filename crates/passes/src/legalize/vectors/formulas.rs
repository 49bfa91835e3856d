//! The vector ops that a target lacks, in terms of others. The formulas assume that vector registers can add,
//! subtract, do bitwise ops, shift lanes of 16 bits and more, and compare those of up to 32 bits with `eq` and `gt`.
//! Where they cannot, those ops in turn are done lane by lane.

use weir_ir::{Builder, Cond, FloatCond, Function, Lanes, Type, Value, ValueData, op};

use super::registers::Registers;

/// Whether [`formula`] has an answer for an op whose first operand is a `from`, and is no splat.
pub fn has_formula(f: &Function, registers: Registers, data: &ValueData, from: Type) -> bool {
    let (bits, from_bits) = (data.ty.lane().bits(), from.lane().bits());
    let is_native = |op, ty, from| registers.native_lanes(f, &ValueData::new(op, ty), from).is_some();
    let words = Type::vector(Type::I32, from.lanes());
    let is_held = registers.holds_lanes(from) && (data.op == op::VSignBits || registers.holds_lanes(data.ty));
    is_held
        && !f.target.big_endian
        && (!data.op.is_vector_conversion() || data.ty.lanes() == from.lanes())
        && match data.op {
            op::VMin | op::VMax | op::VMinU | op::VMaxU | op::VAbs | op::VSelect => true,
            op::VFLesser | op::VFGreater => true,
            op::VAddSat | op::VSubSat | op::VAddSatU | op::VSubSatU | op::VTrunc | op::VZext | op::VSext => true,
            op::VMul => bits == 8,
            op::VShlBy | op::VShrBy => bits == 8,
            op::VSarBy => bits == 8 || bits == 64,
            op::VSar => is_native(op::VShr, from, from),
            op::VCmp => bits == 64 || !matches!(Cond::from_aux(data.aux), Cond::Eq | Cond::Gt),
            op::VFCmp => matches!(FloatCond::from_aux(data.aux), FloatCond::One | FloatCond::Ueq),
            op::VSignBits => from_bits == 16,
            op::VIntToF | op::VIntToFU => from_bits < 32 && is_native(op::VIntToF, data.ty, words),
            op::VFToInt | op::VFToIntU => bits < 32 && is_native(op::VFToInt, words, from),
            _ => false,
        }
}

pub fn formula(b: &mut Builder, registers: Registers, value: Value) -> Option<Value> {
    let (data, args) = (b.f[value], Lanes::from_slice(b.f.args(value)));
    let (x, y, ty, from) = (args[0], args[args.len() - 1], data.ty, b.f[args[0]].ty);
    if data.op == op::VFromBits {
        return Some(from_bits(b, registers, x, ty));
    }
    if let Some(shift) = data.op.by_one_count()
        && matches!(b.f[y].op, op::Const | op::VSplat)
    {
        let count = b.extract(y, 0);
        return Some(b.binary(shift, x, count));
    }
    if !has_formula(b.f, registers, &data, from) {
        return None;
    }
    let (lane, top) = (ty.lane(), ty.lane().bits() - 1);
    let lanes_of = |lane: Type| Type::vector(lane, from.lanes());
    Some(match data.op {
        op::VMin | op::VMax | op::VMinU | op::VMaxU => {
            let is_first = b.vector_cmp(data.op.choice()?, x, y);
            b.op(op::VSelect, ty, &[is_first, x, y])
        }
        op::VFLesser | op::VFGreater => {
            let is_first = b.op_with(op::VFCmp, ty.mask(), data.op.float_choice()? as i64, &[x, y]);
            b.op(op::VSelect, ty, &[is_first, x, y])
        }
        op::VAbs => {
            let sign = signs(b, x);
            flip_and_subtract(b, x, sign)
        }
        op::VSelect => {
            let [yes, no] = [args[1], y].map(|arm| b.bitcast(arm, from));
            let other = not(b, x);
            let (yes, no) = (b.binary(op::VAnd, x, yes), b.binary(op::VAnd, other, no));
            let chosen = b.binary(op::VOr, yes, no);
            b.bitcast(chosen, ty)
        }
        op::VAddSatU => {
            let room = not(b, x);
            let added = b.binary(op::VMinU, y, room);
            b.binary(op::VAdd, x, added)
        }
        op::VSubSatU => {
            let larger = b.binary(op::VMaxU, x, y);
            b.binary(op::VSub, larger, y)
        }
        op::VAddSat | op::VSubSat => {
            // Without overflow, the result is below `x` exactly if a negative number was added.
            let is_sum = data.op == op::VAddSat;
            let (wrapped, zero) = (b.binary(if is_sum { op::VAdd } else { op::VSub }, x, y), b.constant(ty, 0));
            let (fell, should) =
                (b.vector_cmp(Cond::Lt, wrapped, x), b.vector_cmp(if is_sum { Cond::Lt } else { Cond::Gt }, y, zero));
            let (overflows, sign) = (b.binary(op::VXor, fell, should), signs(b, x));
            let limit = b.binary_const(op::VXor, sign, !(-1 << top));
            b.op(op::VSelect, ty, &[overflows, limit, wrapped])
        }
        op::VMul => {
            let [x, y] = [x, y].map(|factor| b.op(op::VZext, lanes_of(Type::I16), &[factor]));
            let product = b.binary(op::VMul, x, y);
            b.op(op::VTrunc, ty, &[product])
        }
        op::VShlBy | op::VShrBy => {
            use super::super::bits::Fold;
            // Shift pairs of bytes, and clear the bits that crossed over.
            let even =
                b.shuffle(x, x, (0..ty.lanes().next_multiple_of(2).max(4)).map(|at| Some(at.min(ty.lanes() - 1))));
            let (pairs, count) = (b.bitcast(even, b.f[even].ty.viewed_as(Type::I16)), b.fit(op::Zext, y, Type::I16));
            let shifted = b.binary(data.op, pairs, count);
            let shifted = b.bitcast(shifted, b.f[even].ty);
            let (shifted, ones) = (b.shuffle(shifted, shifted, (0..ty.lanes()).map(Some)), b.constant(lane, -1));
            let kept = b.calc(data.op.on_lanes()?, ones, y);
            let kept = b.splat(kept, ty.lanes());
            b.binary(op::VAnd, shifted, kept)
        }
        op::VSarBy | op::VSar => {
            let (shift, sign) = (if data.op == op::VSar { op::VShr } else { op::VShrBy }, b.constant(ty, -1 << top));
            let sign = match b.f.constant(y) {
                Some(count) => b.constant(ty, 1 << (top - (count as u32 & top))),
                None => b.binary(shift, sign, y),
            };
            let shifted = b.binary(shift, x, y);
            flip_and_subtract(b, shifted, sign)
        }
        op::VCmp => compare(b, Cond::from_aux(data.aux), x, y),
        op::VFCmp => {
            let [below, above] =
                [FloatCond::Olt, FloatCond::Ogt].map(|cond| b.op_with(op::VFCmp, ty, cond as i64, &[x, y]));
            let differ = b.binary(op::VOr, below, above);
            if FloatCond::from_aux(data.aux) == FloatCond::One { differ } else { not(b, differ) }
        }
        op::VSignBits => {
            let high = b.shift_lanes(op::VShrBy, x, 8);
            let bytes = b.op(op::VTrunc, lanes_of(Type::I8), &[high]);
            b.op(op::VSignBits, ty, &[bytes])
        }
        op::VTrunc => {
            let halves = b.bitcast(x, from.viewed_as(Type::int(from.lane().bits() / 2)));
            let low = b.shuffle(halves, halves, (0..from.lanes()).map(|at| Some(2 * at)));
            b.resize_lanes(op::VTrunc, low, ty)
        }
        op::VZext | op::VSext => {
            let high = match data.op {
                op::VZext => b.constant(from, 0),
                _ if matches!(b.f[x].op, op::VCmp | op::VFCmp) => x,
                _ => signs(b, x),
            };
            let mixed = b.shuffle(x, high, (0..2 * from.lanes()).map(|at| Some(at / 2 + at % 2 * from.lanes())));
            let doubled = b.bitcast(mixed, lanes_of(Type::int(2 * from.lane().bits())));
            b.resize_lanes(data.op, doubled, ty)
        }
        op::VIntToF | op::VIntToFU => {
            let words = b.op(if data.op == op::VIntToF { op::VSext } else { op::VZext }, lanes_of(Type::I32), &[x]);
            b.op(op::VIntToF, ty, &[words])
        }
        _ => {
            let words = b.op(op::VFToInt, lanes_of(Type::I32), &[x]);
            b.op(op::VTrunc, ty, &[words])
        }
    })
}

/// Each lane gets the piece of `bits` that has its bit, and tests that.
fn from_bits(b: &mut Builder, registers: Registers, bits: Value, ty: Type) -> Value {
    let (lane, width) = (ty.lane(), ty.lane().bits());
    let piece = |b: &mut Builder, first: u32, ty: Type| {
        let shifted = b.binary_const(op::Shr, bits, first.into());
        b.resize(op::Zext, shifted, ty)
    };
    if !registers.holds_lanes(ty) {
        let truths: Lanes = (0..ty.lanes()).map(|at| piece(b, at, Type::BOOL)).collect();
        let lanes: Lanes = truths.into_iter().map(|truth| b.resize(op::Sext, truth, lane)).collect();
        return b.make_vector(&lanes);
    }
    let pieces: Lanes = (0..ty.lanes()).step_by(width as usize).map(|first| piece(b, first, lane)).collect();
    let all = match pieces[..] {
        [only] => b.splat(only, ty.lanes()),
        _ => {
            let pieces = b.make_vector(&pieces);
            b.shuffle(pieces, pieces, (0..ty.lanes()).map(|at| Some(at / width)))
        }
    };
    let own = b.vector_constant(ty, |at| 1 << (at % width));
    let kept = b.binary(op::VAnd, all, own);
    b.vector_cmp(Cond::Eq, kept, own)
}

fn not(b: &mut Builder, x: Value) -> Value {
    b.binary_const(op::VXor, x, -1)
}

/// The mask of the negative lanes.
fn signs(b: &mut Builder, x: Value) -> Value {
    let zero = b.constant(b.f[x].ty, 0);
    b.vector_cmp(Cond::Gt, zero, x)
}

fn flip_and_subtract(b: &mut Builder, x: Value, bits: Value) -> Value {
    let flipped = b.binary(op::VXor, x, bits);
    b.binary(op::VSub, flipped, bits)
}

fn compare(b: &mut Builder, cond: Cond, x: Value, y: Value) -> Value {
    let ty = b.f[x].ty;
    match cond {
        Cond::Lt | Cond::Ltu => b.vector_cmp(cond.swapped(), y, x),
        Cond::Gtu => {
            let sign = -1 << (ty.lane().bits() - 1);
            let [x, y] = [x, y].map(|it| match b.f.constant(it) {
                Some(bits) => b.constant(ty, bits ^ sign),
                None => b.binary_const(op::VXor, it, sign),
            });
            b.vector_cmp(Cond::Gt, x, y)
        }
        // Lanes of 64 bits, by their halves.
        Cond::Eq | Cond::Gt => {
            let halves = ty.viewed_as(Type::I32);
            let [x, y] = [x, y].map(|it| {
                let it = if cond == Cond::Gt { b.binary_const(op::VXor, it, 1 << 31) } else { it };
                b.bitcast(it, halves)
            });
            let (equal, wanted) = (b.vector_cmp(Cond::Eq, x, y), (cond == Cond::Gt).then(|| b.vector_cmp(cond, x, y)));
            let spread =
                |b: &mut Builder, mask, half| b.shuffle(mask, mask, (0..halves.lanes()).map(|at| Some(at & !1 | half)));
            let (high_equal, low) = (spread(b, equal, 1), spread(b, wanted.unwrap_or(equal), 0));
            let mut holds = b.binary(op::VAnd, high_equal, low);
            if let Some(greater) = wanted {
                let high = spread(b, greater, 1);
                holds = b.binary(op::VOr, holds, high);
            }
            b.bitcast(holds, ty)
        }
        _ => {
            let opposite = b.vector_cmp(cond.negated(), x, y);
            not(b, opposite)
        }
    }
}

/// Does the work of `value` with scalar ops.
pub fn lane_by_lane(b: &mut Builder, value: Value) -> Option<Value> {
    let (data, args) = (b.f[value], Lanes::from_slice(b.f.args(value)));
    let count = b.f[args[0]].ty.lanes();
    let operands = |b: &mut Builder, at| -> Lanes {
        args.iter().map(|&arg| if b.f[arg].ty.is_vector() { b.extract(arg, at) } else { arg }).collect()
    };
    if data.op == op::VSignBits {
        let bit = |b: &mut Builder, at| {
            let lane = b.extract(args[0], at);
            let is_negative = b.cmp_const(Cond::Lt, lane, 0);
            let bit = b.resize(op::Zext, is_negative, data.ty);
            b.binary_const(op::Shl, bit, at.into())
        };
        let bits: Lanes = (0..count).map(|at| bit(b, at)).collect();
        return bits.into_iter().reduce(|all, bit| b.binary(op::Or, all, bit));
    }
    let lane = |at: u32| {
        let operands = operands(b, at.min(count - 1));
        in_lane(b, &data, &operands)
    };
    let lanes: Lanes = (0..data.ty.lanes()).map(lane).collect::<Option<_>>()?;
    Some(b.make_vector(&lanes))
}

fn in_lane(b: &mut Builder, data: &ValueData, args: &[Value]) -> Option<Value> {
    let (ty, x, y) = (data.ty.lane(), args[0], args[args.len() - 1]);
    Some(match (data.op, data.op.on_lanes()) {
        (_, Some(test @ (op::Cmp | op::FCmp))) => {
            let holds = b.op_with(test, Type::BOOL, data.aux, args);
            b.resize(op::Sext, holds, ty)
        }
        (_, Some(op)) => b.op(op, ty, args),
        (op::VSelect, _) => {
            let is_set = b.resize(op::Zext, x, Type::BOOL);
            b.select(is_set, args[1], y)
        }
        (op::VAbs, _) => {
            let (is_negative, negated) = (b.cmp_const(Cond::Lt, x, 0), b.op(op::Neg, ty, &[x]));
            b.select(is_negative, negated, x)
        }
        (op::VAddSat | op::VSubSat, _) => {
            let (op, test) =
                if data.op == op::VAddSat { (op::Add, op::AddOverflows) } else { (op::Sub, op::SubOverflows) };
            let (wrapped, overflows) = (b.binary(op, x, y), b.op(test, Type::BOOL, args));
            let sign = b.binary_const(op::Sar, x, i64::from(ty.bits()) - 1);
            let largest = b.wide_constant(ty, i128::MAX >> (128 - ty.bits()));
            let limit = b.binary(op::Xor, sign, largest);
            b.select(overflows, limit, wrapped)
        }
        (op::VAddSatU, _) => {
            let sum = b.binary(op::Add, x, y);
            let (carries, ones) = (b.cmp(Cond::Ltu, sum, x), b.constant(ty, -1));
            b.select(carries, ones, sum)
        }
        (op::VFLesser | op::VFGreater, _) => {
            let is_first = b.op_with(op::FCmp, Type::BOOL, data.op.float_choice()? as i64, args);
            b.select(is_first, x, y)
        }
        (op::VAverageU, _) => {
            let (either, differing) = (b.binary(op::Or, x, y), b.binary(op::Xor, x, y));
            let half = b.binary_const(op::Shr, differing, 1);
            b.binary(op::Sub, either, half)
        }
        (op::VMulHalves, _) => {
            let half = i64::from(ty.bits() / 2);
            let [low, high] = [half, 0].map(|raise| {
                let [x, y] = [x, y].map(|factor| {
                    let raised = b.binary_const(op::Shl, factor, raise);
                    b.binary_const(op::Sar, raised, half)
                });
                b.binary(op::Mul, x, y)
            });
            b.binary(op::Add, low, high)
        }
        (op::VByteDistance, _) => (0..i64::from(ty.bits())).step_by(8).fold(b.constant(ty, 0), |sum, shift| {
            let [x, y] = [x, y].map(|bytes| {
                let lowered = b.binary_const(op::Shr, bytes, shift);
                b.binary_const(op::And, lowered, 0xff)
            });
            let (is_less, up, down) = (b.cmp(Cond::Ltu, x, y), b.binary(op::Sub, y, x), b.binary(op::Sub, x, y));
            let distance = b.select(is_less, up, down);
            b.binary(op::Add, sum, distance)
        }),
        (op::VSubSatU, _) => {
            let (borrows, difference, zero) = (b.cmp(Cond::Ltu, x, y), b.binary(op::Sub, x, y), b.constant(ty, 0));
            b.select(borrows, zero, difference)
        }
        (op, _) => {
            let is_first = b.cmp(op.choice()?, x, y);
            b.select(is_first, x, y)
        }
    })
}
