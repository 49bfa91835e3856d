//! Replaces structs and arrays by their scalars, in values and in signatures.

use weir_ir::{
    AggregateId, Builder, Classified, Convention, Error, Facts, Function, Op, Param, PrimaryMap, Result, Signature,
    Type, TypeKind, Value, op,
};

use super::{
    boundary::{Classes, convert_signatures},
    overflows_registers,
    parts::{Layout, Parts, Scheme, replace_by_parts},
};

/// The most fields, nested ones included, that an aggregate value may have.
const MAX_FIELDS: usize = 4096;
const MAX_DEPTH: usize = 256;

pub fn decompose(f: &mut Function, _: &dyn Facts) -> Result<()> {
    let scalars = Scalars::of(f)?;
    convert_signatures(f, |f, signature| scalars.classify(f, signature))?;
    if f.aggregates.is_empty() { Ok(()) } else { replace_by_parts(f, &scalars) }
}

/// For each aggregate, its scalars in order.
struct Scalars(PrimaryMap<AggregateId, Flattened>);

#[derive(Default)]
struct Flattened {
    layout: Layout,
    /// Where each field's scalars start in `layout`.
    starts: Vec<usize>,
    fields: usize,
    depth: usize,
}

impl Scalars {
    fn of(f: &Function) -> Result<Self> {
        let mut all = Self(PrimaryMap::new());
        for aggregate in f.aggregates.values() {
            let mut flat = Flattened { fields: aggregate.fields.len(), ..Flattened::default() };
            for &(ty, offset) in &aggregate.fields {
                if let Some(inner) = ty.as_aggregate().map(|id| &all.0[id]) {
                    (flat.fields, flat.depth) = (flat.fields + inner.fields, flat.depth.max(inner.depth + 1));
                }
                if flat.fields > MAX_FIELDS || flat.depth >= MAX_DEPTH {
                    let limits = format!("over {MAX_FIELDS} fields or {MAX_DEPTH} levels");
                    return Err(Error::unsupported(format_args!("an aggregate value of {limits}")));
                }
                flat.starts.push(flat.layout.len());
                flat.layout.extend(all.layout(ty).into_iter().map(|(ty, at)| (ty, offset + at)));
            }
            all.0.push(flat);
        }
        Ok(all)
    }

    fn classify(&self, f: &Function, signature: &Signature) -> Option<Classes> {
        let has_aggregate = signature.params.iter().chain(&signature.results).any(|param| self.is_illegal(param.ty));
        let returned: smallvec::SmallVec<[Type; 2]> = signature.results.iter().map(|result| result.ty).collect();
        let overflows = overflows_registers(f.target, signature.convention, &returned);
        if !has_aggregate && !overflows {
            return None;
        }
        let one_by_one = |params: &[Param]| {
            let class =
                |ty| if self.is_illegal(ty) { Classified::Parts(self.layout(ty).to_vec()) } else { Classified::Scalar };
            params.iter().map(|param| class(param.ty)).collect()
        };
        let classify = |signature: &Signature| match signature.convention {
            Convention::C => f.target.abi.classify(f, signature),
            _ => (one_by_one(&signature.params), one_by_one(&signature.results)),
        };
        let (params, results) = classify(signature);
        let in_registers = signature.results.iter().zip(&results).flat_map(|(result, class)| match class {
            Classified::Parts(parts) => parts.iter().map(|part| part.0).collect(),
            _ => vec![result.ty],
        });
        if results.contains(&Classified::Memory)
            || !overflows_registers(f.target, signature.convention, &in_registers.collect::<Vec<_>>())
        {
            return Some((params, results));
        }
        // The hidden pointer takes a register from the parameters.
        let params = [f.target.pointer.into()].iter().chain(&signature.params).copied().collect();
        let fixed_params = signature.fixed_params.map(|fixed| fixed + 1);
        let (params, _) = classify(&Signature { params, results: Vec::new(), fixed_params, ..*signature });
        Some((params[1..].to_vec(), vec![Classified::Memory; results.len()]))
    }
}

impl Scheme for Scalars {
    const JOIN: Option<Op> = None;

    fn is_illegal(&self, ty: Type) -> bool {
        ty.kind() == TypeKind::Aggregate
    }

    fn layout(&self, ty: Type) -> Layout {
        ty.as_aggregate().map_or_else(|| [(ty, 0)][..].into(), |id| self.0[id].layout.clone())
    }

    fn expand(&self, b: &mut Builder, value: Value, operands: &[Parts]) -> Option<Parts> {
        match b.f[value].op {
            op::Make => Some(operands.iter().flatten().copied().collect()),
            op::Field => {
                let starts = &self.0[b.f[b.f.arg(value, 0)].ty.as_aggregate()?].starts[b.f[value].aux as usize..];
                Some(operands[0][starts[0]..starts.get(1).copied().unwrap_or(operands[0].len())].into())
            }
            op::IsConstant => Some([b.constant(Type::BOOL, 0)][..].into()),
            _ => None,
        }
    }
}
