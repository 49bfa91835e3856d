//! The calling convention n64. Each of the first eight words travels in its word register or in its float register.

use weir_ir::{
    Abi, ArgLoc, Assignment, Builder, Classified, Function, Packing, Passing, Reg, Result, Signature, Type, Value,
};

use super::table::{
    reg::{A0, F0, F1, F2, F12, V0, V1},
    regs,
};
use crate::passing::{self, Words};

pub struct N64;

impl Abi for N64 {
    fn classify(&self, f: &Function, signature: &Signature) -> (Vec<Classified>, Vec<Classified>) {
        passing::classify(signature, |ty, is_result| {
            let (size, fields) = (f.size_of(ty), ty.as_aggregate().map_or(&[][..], |id| &f.aggregates[id].fields));
            let word = |offset| {
                (if !is_result && fields.contains(&(Type::F64, offset)) { Type::F64 } else { Type::I64 }, offset)
            };
            match fields {
                _ if is_result && size > 16 => Classified::Memory,
                [_] | [_, _] if is_result && fields.iter().all(|field| field.0.is_float()) => {
                    Classified::Parts(fields.into())
                }
                _ if size > 64 && !fields.iter().any(|field| field.0 == Type::F64 && field.1 < 64) => {
                    Classified::Memory
                }
                _ => Classified::Parts((0..size).step_by(8).map(word).collect()),
            }
        })
    }

    fn carry(&self, _: &Signature, ty: Type, _: bool) -> Option<Classified> {
        match ty.bits() {
            _ if ty == Type::F128 => Some(passing::parts(Type::F64, 16)),
            _ if !ty.is_vector() => None,
            129.. => Some(Classified::Memory),
            _ => Some(passing::parts(Type::I64, ty.bytes())),
        }
    }

    fn assign(&self, signature: &Signature) -> Result<Assignment> {
        let (mut assignment, mut words) =
            (passing::plain_convention(signature, 64)?, Words::new(regs::WORD_PARAMS, 8, false));
        let is_wrapped_long = signature
            .results
            .first()
            .is_some_and(|first| matches!(first.passing, Passing::Group { align, .. } if align.bytes() > 8));
        assignment.results =
            passing::results_in(&signature.results, &[V0, V1], if is_wrapped_long { &[F0, F1] } else { &[F0, F2] })?;
        for (index, param) in signature.params.iter().enumerate() {
            if let Passing::ByVal { size, align } = param.passing {
                assignment.params.push(words.take_by_value(size, align)?);
                continue;
            } else if matches!(param.passing, Passing::Split { .. } | Passing::Lanes { .. })
                || matches!(param.passing, Passing::Group { align, .. } if align.bytes() > 8)
            {
                words.align();
            }
            let takes_float = param.ty.is_float() && signature.fixed_params.is_none_or(|fixed| index < fixed as usize);
            assignment.params.push(match words.take() {
                ArgLoc::Reg(reg) if takes_float => ArgLoc::Reg(Reg(F12.0 + reg.0 - A0.0)),
                place => place,
            });
        }
        Ok(words.finish(signature, assignment))
    }

    fn has_groups(&self) -> bool {
        true
    }

    fn packing(&self) -> Option<&dyn Packing> {
        Some(self)
    }
}

/// A float may be in a word register, but no two values share one.
impl Packing for N64 {
    fn join(&self, _: &mut Builder, _: Reg, _: [Value; 2]) -> Option<Value> {
        unreachable!("each value has a register of its own")
    }

    fn part(&self, _: &mut Builder, _: Reg, _: Option<Value>) -> [Value; 2] {
        unreachable!("each value has a register of its own")
    }
}
