//! Reduces vectors of any shape to those that fill a register of the target, or to scalars.
//!
//! First, each op that the target lacks becomes a formula of other vector ops, or else scalar ops on each lane, at
//! its own shape. Then each vector is divided into registers. The last one may have spare lanes, which hold anything.
//!
//! ```text
//! VAdd <i32x6> a b    =>    VAdd <i32x4> a.0 b.0;  VAdd <i32x4> a.1 b.1
//! ```

mod bits;
mod cost;
mod formulas;
mod registers;

use weir_ir::{Builder, Error, Facts, Function, Lanes, Result, Signature, Type, Value, op};

pub use self::cost::{chosen_bits, instruction_cost, is_native};
use self::registers::Registers;
use super::{
    boundary::convert_signatures,
    expand::expand_all,
    parts::{Scheme, replace_by_parts},
    refusal,
};

pub fn legalize_vectors(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let has_vector = |it: &Signature| it.params.iter().chain(&it.results).any(|param| param.ty.is_vector());
    let is_passed = f.signatures.values().chain([&f.signature]).any(|it| has_vector(it));
    if !is_passed && !f.has_type(Type::is_vector) {
        return Ok(());
    }
    let registers = Registers::of(f);
    let is_missing = |f: &Function, value: Value| {
        let (data, from) = (&f[value], || f[f.arg(value, 0)].ty);
        match data.op {
            op::VFromBits => registers.is_illegal(data.ty) || !f.target.isa.supports_vector(f, data, from()),
            op => (op.is_lanewise() || op == op::VSignBits) && registers.native_lanes(f, data, from()).is_none(),
        }
    };
    expand_all(f, is_missing, |b, value| {
        let replacement = formulas::formula(b, registers, value).or_else(|| formulas::lane_by_lane(b, value));
        replacement.ok_or_else(|| refusal(b.f, value))
    })?;
    check_passing(f, registers)?;
    let parts = |ty| Some(registers.layout(ty).to_vec());
    convert_signatures(f, |f, signature| {
        super::classify_each(f.target, signature, |ty| registers.is_illegal(ty), parts)
    })?;
    replace_by_parts(f, &registers)
}

/// A vector must not be divided where the ABI passes it whole.
fn check_passing(f: &Function, registers: Registers) -> Result<()> {
    let called = f.placed_values().filter_map(|value| f[value].reference.signature()).map(|id| &f.signatures[id]);
    let mut passed = called.chain([&f.signature]).flat_map(|it| it.params.iter().chain(&it.results));
    let is_divided = |ty: Type| {
        ty.is_vector()
            && registers.layout(ty).len() > 1
            && (registers.holds_lanes(ty) || f.target.isa.vector_bits(f) == 0)
    };
    match passed.find(|param| is_divided(param.ty) && f.target.abi.has_wider_vectors(f)) {
        Some(param) => Err(Error::unsupported(format_args!("passing {} in one register", param.ty))),
        None => Ok(()),
    }
}

/// Part `index` of `vector` in a signature. All parts but the last have `first_type`.
pub(super) fn part_of(b: &mut Builder, vector: Value, ty: Type, index: usize, first_type: Type) -> Value {
    let (first, count) = (index as u32 * first_type.lanes(), b.f[vector].ty.lanes());
    if ty.is_vector() {
        b.shuffle(vector, vector, (first..first + ty.lanes()).map(|lane| (lane < count).then_some(lane)))
    } else {
        b.extract(vector, first)
    }
}

/// The vector of type `ty` that `parts` of a signature make up.
pub(super) fn from_parts(b: &mut Builder, ty: Type, parts: &[Value]) -> Value {
    if b.f[parts[0]].ty.bits() == ty.bits() {
        return b.bitcast(parts[0], ty);
    }
    let each = b.f[parts[0]].ty.lanes();
    let lanes = (0..ty.lanes()).map(|lane| match parts[(lane / each) as usize] {
        part if b.f[part].ty.is_vector() => b.extract(part, lane % each),
        scalar => scalar,
    });
    let lanes: Lanes = lanes.collect();
    b.make_vector(&lanes)
}
