//! Computing removed floats. Their operands must be in registers, as LLVM's tools cannot read DWARF's typed loads.

use weir_ir::{Op, Step, Type, Value, op};

use super::{Describer, MAX_STEPS, Program};
use crate::debug::state::State;

impl Describer<'_> {
    /// Whether `value` is a removed computation of a float with `size` bytes.
    pub(super) fn is_float_result(&self, value: Value, size: u32) -> bool {
        let data = &self.f[value];
        let computes = step_of(data.op).is_some() || matches!(data.op, op::FConvert | op::IntToF);
        computes && data.ty.bytes() == size && !self.f.is_placed(value)
    }

    /// Appends steps that push the float `value`.
    pub(super) fn compute_float(&mut self, state: &State, value: Value, program: &mut Program) -> Option<()> {
        let (f, data) = (self.f, &self.f[value]);
        let size = data.ty.bytes() as u8;
        (matches!(data.ty, Type::F32 | Type::F64) && program.len() <= MAX_STEPS).then_some(())?;
        match data.op {
            _ if f.is_placed(value) => {
                let reg = (state.find(value).0 - f.target.word_regs).first()?;
                self.reads.regs |= reg.set();
                program.push(Step::FloatReg(self.dwarf(reg), size));
            }
            op::Const => {
                let number =
                    if size == 4 { f32::from_bits(data.aux as u32).into() } else { f64::from_bits(data.aux as u64) };
                let (numerator, denominator) = as_fraction(number, f.target.pointer.bits())?;
                program.extend([Step::Const(numerator), Step::ToFloat(size)]);
                if denominator > 1 {
                    program.extend([Step::Const(denominator), Step::ToFloat(size), Step::Div]);
                }
            }
            op::FConvert => {
                self.compute_float(state, f.arg(value, 0), program)?;
                program.push(Step::ToFloat(size));
            }
            op::IntToF => {
                self.extended(state, f.arg(value, 0), None, true, program)?;
                program.push(Step::ToFloat(size));
            }
            operation => {
                let step = step_of(operation).filter(|_| f.args(value).iter().all(|&it| f[it].ty == data.ty))?;
                f.args(value).iter().try_for_each(|&arg| self.compute_float(state, arg, program))?;
                program.push(step);
            }
        }
        Some(())
    }
}

/// A debugger rounds these as the CPU does.
fn step_of(operation: Op) -> Option<Step> {
    Some(match operation {
        op::FAdd => Step::Add,
        op::FSub => Step::Sub,
        op::FMul => Step::Mul,
        op::FDiv => Step::Div,
        _ => return None,
    })
}

/// Two signed words of `bits` whose quotient is exactly `number`. The second is a power of two.
fn as_fraction(number: f64, bits: u32) -> Option<(i64, i64)> {
    let mut fractions = (0..bits - 1).map(|log| 1i64 << log).map(|scale| ((number * scale as f64) as i64, scale));
    fractions.find(|&(numerator, scale)| {
        numerator.unsigned_abs() < 1 << (bits - 2) && (numerator as f64 / scale as f64).to_bits() == number.to_bits()
    })
}
