//! Runs two functions of one block without effects on the same inputs.

use fastrand::Rng;
use smallvec::SmallVec;
use weir_ir::{interpret::*, *};

const RANDOM_INPUTS: u128 = 48;

/// Up to how many bits of input every value is tried.
#[derive(Clone, Copy)]
pub enum Effort {
    Byte = 8,
    TwoBytes = 16,
}

fn input_bits(f: &Function) -> u32 {
    f.signature.params.iter().map(|param| param.ty.bits()).sum()
}

pub fn check_refines(old: &Function, new: &Function, effort: Effort, rng: &mut Rng) -> Result<(), String> {
    let is_exhaustive = input_bits(old) <= effort as u32;
    let constants: Vec<i64> = old.value_ids().filter_map(|value| old.constant(value)).collect();
    let mut values = vec![Datum::new(Type::BOOL, 0); old.value_count().max(new.value_count())];
    let exhaustive = if is_exhaustive { 1 << input_bits(old) } else { 0 };
    for round in 0..exhaustive + if input_bits(old) > 0 { RANDOM_INPUTS } else { 0 } {
        let mut digits = round;
        // The first random rounds make each set of the first inputs poison.
        let poisoned = Some(round.wrapping_sub(exhaustive)).filter(|&set| set < 8).unwrap_or(0);
        let input = |(index, &Param { ty, .. }): (usize, &Param)| {
            if round < exhaustive {
                let bits = digits;
                digits >>= ty.bits();
                return Scalar::new(ty, bits);
            }
            let is_poison = poisoned >> index & 1 == 1 || rng.u8(..32) == 0;
            Scalar { is_poison, ..Scalar::new(ty, edge_value(ty, &constants, rng)) }
        };
        let inputs: SmallVec<[Scalar; 4]> = old.signature.params.iter().enumerate().map(input).collect();
        match (run(old, &inputs, &mut values), run(new, &inputs, &mut values)) {
            (Err(Stop::Undefined(_)), _) => {}
            (Ok(was), Ok(is)) if is.refines(&was) => {}
            (was, is) => return Err(format!("{inputs:?} gave {was:?}, but now gives {is:?}")),
        }
    }
    Ok(())
}

/// A number at an edge of its type, or near something that `constants` suggest.
pub fn edge_value(ty: Type, constants: &[i64], rng: &mut Rng) -> u128 {
    if ty.is_float() && rng.bool() {
        let floats = [0.0, -0.0, 1.0, -1.5, 4.0, 0.1, 255.5, 1e-40, 3e9, 1e19, f64::MAX, f64::INFINITY, f64::NAN];
        let float = floats[rng.usize(..floats.len())];
        return if ty == Type::F32 { (float as f32).to_bits().into() } else { float.to_bits().into() };
    }
    let (known, width) = (i128::from(rng.choice(constants).copied().unwrap_or(0)), i128::from(ty.bits()));
    let number = match rng.u8(..12) {
        0 | 1 => 0,
        2 => known,
        3 => -known,
        4 => width - known,
        5 => 1 << rng.u32(..ty.bits()),
        6 => 1 << (ty.bits() - 1),
        7 => rng.i128(..=width).rem_euclid(width + 1),
        8 => width,
        9 => (rng.i128(..) >> (128 - ty.bits())).checked_div(known).map_or(0, |quotient| quotient * known),
        _ => rng.i128(..) >> rng.u32(128 - ty.bits()..128),
    };
    number.wrapping_add([0, 0, 0, 1, -1][rng.usize(..5)]) as u128
}

fn run(f: &Function, inputs: &[Scalar], values: &mut [Datum]) -> Result<Datum, Stop> {
    let mut args = Vec::new();
    for value in f.values(Block::ENTRY).skip(1) {
        args.clear();
        for &arg in f.data_args(value) {
            args.push(if f.is_placed(arg) { values[arg.index()].clone() } else { evaluate(f, arg, &[])? });
        }
        values[value.index()] = match f[value].op {
            op::Param => inputs[f[value].aux as usize].into(),
            op::Return => break,
            _ => evaluate(f, value, &args)?,
        };
    }
    Ok(args.swap_remove(0))
}
