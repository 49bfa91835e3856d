//! Keeps removed values computable across instruction selection.
//!
//! Selection replaces a truncation by its operand. A removed `Zext` of it, which only bindings still refer to, would
//! then extend from the wrong width, so it gets a removed truncation of its own.

use weir_ir::{Function, Type, Value, ValueData, op};

/// The values whose meaning depends on their operands' type, with that type.
pub struct OperandWidths(Vec<(Value, Type)>);

impl OperandWidths {
    pub fn note(f: &Function) -> Self {
        let values = f.value_ids().take_while(|_| f.has_bindings()).filter(|&value| depends_on_width(f, value));
        Self(values.map(|value| (value, f[f.arg(value, 0)].ty)).collect())
    }

    pub fn restore(self, f: &mut Function) {
        for (value, ty) in self.0 {
            for index in 0..if depends_on_width(f, value) { f.args(value).len() } else { 0 } {
                let arg = f.resolve(f.arg(value, index));
                if f[arg].ty.bits() != ty.bits() && !f.is_placed(value) {
                    f.args_mut(value)[index] = f.create(ValueData::new(op::Trunc, ty), &[arg]);
                }
            }
        }
    }
}

fn depends_on_width(f: &Function, value: Value) -> bool {
    matches!(f[value].op, op::Zext | op::Sext | op::Cmp | op::IntToF)
}
