//! The constants that folding computes with.

use weir_ir::*;

/// A constant of any type. The bits above the type's width mean nothing.
#[derive(Clone, Copy)]
pub struct Number {
    pub ty: Type,
    pub bits: u128,
}

/// Most constants of such a type are no `Const`, but the cast of an integer.
pub fn is_long_float(ty: Type) -> bool {
    matches!(ty, Type::F80 | Type::F128)
}

impl Number {
    pub fn of(f: &Function, value: Value) -> Option<Self> {
        let ty = f[value].ty;
        let bits = match (f[value].op, f.args(value)) {
            (op::Const, _) if ty.is_word() || ty.is_float() => f[value].aux as u128,
            (op::Concat, &[low, high]) => {
                u128::from(f[low].ty.zext(f.constant(low)?)) | (f.constant(high)? as u128) << f[low].ty.bits()
            }
            (op::Bitcast, &[bits]) if is_long_float(ty) && f[bits].ty.is_int() => Self::of(f, bits)?.bits,
            (op::Trunc, &[whole]) if ty.bits() == 80 => Self::of(f, whole)?.bits,
            _ => return None,
        };
        Some(Self { ty, bits })
    }

    /// Builds it, if it is a float.
    pub fn float(self, b: &mut Builder) -> Value {
        if let Ok(bits) = i64::try_from(self.signed()) {
            return b.constant(self.ty, bits);
        }
        let bits = b.wide_constant(Type::int(self.ty.bits()), self.signed());
        b.bitcast(bits, self.ty)
    }

    pub fn unsigned(self) -> u128 {
        self.bits << (128 - self.ty.bits()) >> (128 - self.ty.bits())
    }

    pub fn signed(self) -> i128 {
        (self.bits as i128) << (128 - self.ty.bits()) >> (128 - self.ty.bits())
    }
}
