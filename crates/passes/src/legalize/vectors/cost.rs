//! About how many instructions an op becomes, for the passes that choose between scalars and vectors.

use weir_ir::{Function, Lanes, Op, Type, Value, ValueData, op};

use super::{formulas::has_formula, registers::Registers};

/// For each register of an op that the target builds from other vector ops.
const COMPOSED: u32 = 3;
/// For each lane that moves between a vector and a scalar.
const LANE_MOVE: u32 = 2;
/// For each lane of an op that is done one lane at a time.
const BY_LANE: u32 = 5;
/// A division or a root takes about as long as this many other instructions.
const SLOW: u32 = 6;
/// In a register this wide, most shuffles work on each half by itself.
const HALVED_BITS: u32 = 256;
/// Wider registers slow the clock of some CPUs, so only programs that ask for them get them.
const MAX_CHOSEN_BITS: u32 = 256;

/// The width of the registers into which scalars are gathered, or 0.
pub fn chosen_bits(f: &Function) -> u32 {
    f.target.isa.vector_bits(f).min(MAX_CHOSEN_BITS)
}

/// Whether the target does `op` on lanes of this type by one instruction.
pub fn is_native(f: &Function, op: Op, lane: Type) -> bool {
    let ty = Type::vector(lane, 128 / lane.bits());
    Registers::of(f).native_lanes(f, &ValueData::new(op, ty), ty).is_some()
}

pub fn instruction_cost(f: &Function, value: Value) -> u32 {
    let (data, args) = (&f[value], f.args(value));
    let from = args.first().map_or(data.ty, |&arg| f[arg].ty);
    match data.op {
        op::Phi | op::Copy | op::Result | op::Freeze | op::Jump | op::PtrAdd | op::Bitcast => 0,
        op::Trunc | op::Zext | op::Sext => 0,
        op::Load => registers_of(f, data.ty),
        op::Store => registers_of(f, f[args[1]].ty),
        op::FDiv | op::FSqrt => SLOW,
        op::IntrinsicEffect => COMPOSED,
        op::VSplat | op::VExtract | op::VInsert => LANE_MOVE,
        op::VMake => args.iter().filter(|&&lane| f.constant(lane).is_none()).count() as u32 * LANE_MOVE / 2 + 1,
        op::VShuffle => shuffle_cost(f, value),
        op if op.is_lanewise() => lanewise_cost(f, data, from),
        _ => registers_of(f, data.ty),
    }
}

fn registers_of(f: &Function, ty: Type) -> u32 {
    if ty.is_vector() { ty.bits().div_ceil(f.target.isa.vector_bits(f)) } else { 1 }
}

fn lanewise_cost(f: &Function, data: &ValueData, from: Type) -> u32 {
    let (registers, parts) = (Registers::of(f), registers_of(f, data.ty).max(registers_of(f, from)));
    match registers.native_lanes(f, data, from) {
        Some(step) => {
            let each = match data.op {
                op::VFDiv | op::VFSqrt => SLOW,
                // Each part but one must be moved into place first, or after.
                op if op.is_vector_conversion() && data.ty.bits() != from.bits() => 2,
                op => f.target.isa.vector_cost(f, op, data.ty),
            };
            data.ty.lanes().div_ceil(step) * each
        }
        None if has_formula(f, registers, data, from) => {
            parts * if data.op.is_vector_conversion() { 2 } else { COMPOSED }
        }
        None => data.ty.lanes() * BY_LANE,
    }
}

/// Each register of the result is made from those that its lanes come from.
fn shuffle_cost(f: &Function, shuffle: Value) -> u32 {
    let (lane, count) = (f[shuffle].ty.lane(), f[f.arg(shuffle, 0)].ty.lanes());
    let each = f.target.isa.vector_bits(f) / lane.bits();
    let has_halves = each * lane.bits() == HALVED_BITS;
    let register_cost = |picks: &[Option<u32>]| {
        let picks: Lanes<u32> = picks.iter().flatten().copied().collect();
        let mut sources: Lanes<u32> = picks.iter().map(|pick| pick / count * count + pick % count / each).collect();
        sources.sort_unstable();
        sources.dedup();
        let has_step = |gap: usize, step: u32| picks.iter().zip(picks.iter().skip(gap)).all(|(a, b)| a + step == *b);
        let is_half = |run: &[u32]| run[0].is_multiple_of(each / 2) && run.is_sorted_by(|a, b| a + 1 == *b);
        if has_step(1, 1) && sources.len() <= 1 {
            0
        } else if has_halves && picks.len() == each as usize && picks.chunks(picks.len() / 2).all(is_half) {
            1
        } else if has_step(1, 1) || has_step(2, 1) {
            // Most instructions work within each 128 bits.
            if f[shuffle].ty.bits() > 128 && f.target.isa.vector_bits(f) > 128 { 3 } else { 1 }
        } else if has_step(1, 2) {
            2
        } else {
            sources.len() as u32 * f.target.isa.vector_cost(f, op::VShuffle, f[shuffle].ty)
        }
    };
    let picks = f.shuffle_picks(shuffle);
    let is_one_register = f[shuffle].ty == f[f.arg(shuffle, 0)].ty && each == count;
    if has_halves && is_one_register && keeps_halves(&picks) {
        let half_cost = f.target.isa.vector_cost(f, op::VShuffle, f[shuffle].ty.with_lanes(count / 2));
        return if half_cost > 1 { COMPOSED } else { 1 };
    }
    picks.chunks(each as usize).map(register_cost).sum()
}

/// Whether each half of the result takes the same lanes from its own half of the operands.
fn keeps_halves(picks: &[Option<u32>]) -> bool {
    let (low, high) = picks.split_at(picks.len() / 2);
    let half = low.len() as u32;
    low.iter().zip(high).all(|(low, high)| low.is_none_or(|pick| pick & half == 0) && low.map(|it| it + half) == *high)
}
