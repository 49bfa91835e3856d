//! Which upper bits of a register are zero after instruction selection, so that extending it changes nothing.
//!
//! A constant of up to 32 bits is made with zeros above those.

use weir_ir::{Function, Type, Value, ValueData, op};

/// The target's answer for the result of a machine op.
pub type Rule = fn(&mut ZeroBits, Value, i64) -> bool;

/// Whether all of the register that holds `value` is zero above its low `bits`.
pub fn is_within(f: &Function, value: Value, bits: i64, rule: Rule) -> bool {
    ZeroBits { f, rule, assumed: Default::default(), fuel: 32 }.is_within(value, bits)
}

pub struct ZeroBits<'a> {
    pub f: &'a Function,
    rule: Rule,
    /// What is being proved of phis, by induction over their loops.
    assumed: smallvec::SmallVec<[(Value, i64); 8]>,
    fuel: u32,
}

impl ZeroBits<'_> {
    pub fn is_within(&mut self, value: Value, bits: i64) -> bool {
        let value = self.f.resolve(value);
        let ValueData { op, ty, aux, .. } = self.f[value];
        let Some(fuel) = self.fuel.checked_sub(1) else { return false };
        self.fuel = fuel;
        let holds = |constant: u64| i64::from(64 - constant.leading_zeros()) <= bits;
        match op {
            op::Const if ty.bits() <= 32 => holds(Type::I32.zext(aux)),
            op::Const | op::Imm => holds(aux as u64),
            op::Phi => self.is_phi_within(value, bits),
            _ => !op.is_generic() && (self.rule)(self, value, bits),
        }
    }

    fn is_phi_within(&mut self, phi: Value, bits: i64) -> bool {
        if self.assumed.iter().any(|&(known, within)| known == phi && within <= bits) {
            return true;
        }
        self.assumed.push((phi, bits));
        let holds = self.f.args(phi).iter().all(|&arg| self.is_within(arg, bits));
        self.assumed.pop();
        holds
    }
}
