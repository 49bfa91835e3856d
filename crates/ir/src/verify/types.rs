//! Which types and signatures a function may have.

use super::Check;
use crate::{Convention, Function, Param, Passing, Signature, Type, TypeKind, Value, op};

pub(super) fn check_signature(f: &Function, signature: &Signature, at: Value) -> Check {
    let is_expanded = signature.convention == Convention::Registers;
    let is_counted = signature.fixed_params.is_none_or(|fixed| fixed as usize <= signature.params.len());
    require!(is_counted || is_expanded, at, "the signature has more fixed parameters than parameters");
    let is_weir = signature.convention == Convention::Weir;
    require!(!is_weir || signature.fixed_params.is_none(), at, "the convention `weir` has no variadic functions");
    for (list, are_params) in [(&signature.params, true), (&signature.results, false)] {
        for (index, &Param { ty, passing, reg, .. }) in list.iter().enumerate() {
            require!(ty.is_data() && is_valid_type(f, ty), at, "a signature cannot pass {ty}");
            // Assembly has some operands in its text.
            let is_in_text = are_params && reg.is_none() && at.some().is_some_and(|at| f[at].op == op::Asm);
            require!(
                reg.is_some() == is_expanded || is_in_text,
                at,
                "a signature names registers exactly if it is `registers`"
            );
            let suits = match passing {
                Passing::Plain => true,
                Passing::Context => is_weir && ty.is_ptr() && are_params && index + 1 == list.len(),
                Passing::SignExtend | Passing::ZeroExtend => ty.is_int(),
                Passing::ByVal { .. } | Passing::StructReturn => ty == f.target.pointer && are_params,
                Passing::Split { parts } | Passing::Group { parts, .. } | Passing::Lanes { parts } => {
                    parts > 0 && index + usize::from(parts) <= list.len()
                }
            };
            require!(suits || is_expanded, at, "{ty} cannot be passed as {passing:?} here");
        }
    }
    Ok(())
}

pub(super) fn is_valid_type(f: &Function, ty: Type) -> bool {
    match ty.kind() {
        TypeKind::Ptr => ty == f.target.pointer || ty == f.target.reference(),
        TypeKind::Aggregate => (ty.bits() as usize) < f.aggregates.len(),
        _ => ty.has_valid_width(),
    }
}
