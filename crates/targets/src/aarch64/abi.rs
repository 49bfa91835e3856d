//! The procedure call standard, AAPCS64.

use weir_ir::{
    Abi, Align, ArgLoc, Assignment, Builder, CallTraits, Classified, Convention, Error, Function, Param, Passing, Reg,
    RegSet, Result, Signature, Slot, Type, VaList, Value,
};

use super::table::{
    reg::{V0, X8, X19, X29},
    regs,
};
use crate::passing::{self, SaveArea};

/// The register save area of a variadic function holds 8 bytes for each word, and then 16 for each float.
const WORDS_END: i64 = 8 * 8;
const FLOATS_END: i64 = WORDS_END + 8 * 16;

pub struct Aapcs;

impl Abi for Aapcs {
    fn classify(&self, f: &Function, signature: &Signature) -> (Vec<Classified>, Vec<Classified>) {
        passing::classify(signature, |ty, is_result| classify(f, ty, is_result))
    }

    fn assign(&self, signature: &Signature) -> Result<Assignment> {
        let mut assignment = Assignment { extend_to: 32, extends_bools: true, ..Assignment::default() };
        let mut free = regs::WORD_PARAMS | regs::FLOAT_PARAMS;
        let results: Option<_> = signature.results.iter().map(|result| take(&mut free, result.ty)).collect();
        assignment.results = results.ok_or_else(passing::too_many_results)?;
        match signature.convention {
            Convention::C | Convention::Llvm => {}
            Convention::PreserveMost => assignment.preserved = regs::TAIL.iter().map(|reg| (reg, Type::I64)).collect(),
            Convention::PreserveNone if signature.fixed_params.is_none() => {
                return assign_unpreserved(signature, assignment);
            }
            other => return Err(Error::unsupported(format_args!("the calling convention {other:?} on arm64"))),
        }
        assignment.unused = regs::WORD_PARAMS | regs::FLOAT_PARAMS;
        let mut rest = &signature.params[..];
        while let Some(first) = rest.first() {
            let (count, align) = match first.passing {
                Passing::Split { parts } => (parts.into(), 16),
                Passing::Group { parts, align } => (parts.into(), align.bytes().clamp(8, 16)),
                _ => (1, first.ty.bytes().clamp(8, 16).into()),
            };
            let is_alike = |param: &&Param| bank(param.ty) == bank(first.ty) && param.ty.bytes() == first.ty.bytes();
            let together;
            (together, rest) = rest.split_at(rest.iter().take(count).take_while(is_alike).count());
            place(&mut assignment, together, align)?;
        }
        Ok(assignment)
    }

    fn has_groups(&self) -> bool {
        true
    }

    fn carry(&self, _: &Signature, ty: Type, _: bool) -> Option<Classified> {
        let is_double = ty.is_vector() && ty.bits() == 64 && ty.lane().bits() >= 8 && !ty.lane().is_ptr();
        is_double.then(|| Classified::Parts(vec![(Type::F64, 0)]))
    }

    fn va_list(&self) -> Option<&dyn VaList> {
        Some(self)
    }
}

impl VaList for Aapcs {
    fn size(&self) -> u32 {
        32
    }

    fn registers(&self, fixed: &Assignment) -> Vec<(Reg, Type)> {
        let whole = |reg| (reg, if regs::GP.contains(reg) { Type::I64 } else { Type::vector(Type::I64, 2) });
        fixed.unused.iter().map(whole).collect()
    }

    fn save(&self, builder: &mut Builder, values: &[(Reg, Value)]) -> Slot {
        let offset = |reg: Reg| if reg < V0 { 8 * i64::from(reg.0) } else { WORDS_END + 16 * i64::from(reg.0 - V0.0) };
        passing::save_registers(builder, FLOATS_END as u64, values, offset)
    }

    fn start(&self, builder: &mut Builder, list: Value, fixed: &Assignment, saved: Slot, incoming: Slot) {
        let [words, floats] = [regs::GP, regs::FP].map(|bank| (fixed.unused & bank).len() as i64);
        let fields = [
            (0, builder.f.slot_addr(incoming, fixed.stack_size.into())),
            (8, builder.f.slot_addr(saved, WORDS_END)),
            (16, builder.f.slot_addr(saved, FLOATS_END)),
            (24, builder.constant(Type::I64, (-16 * floats) << 32 | (-8 * words) & 0xffff_ffff)),
        ];
        fields.into_iter().for_each(|(offset, value)| _ = builder.store(list, offset, value, Align::of(8)));
    }

    fn next(&self, builder: &mut Builder, list: Value, ty: Type) -> Option<Value> {
        let (base, counter, step) = match ty {
            Type::F64 => (16, 28, 16),
            _ if ty.is_word() && ty.bits() <= 64 => (8, 24, 8),
            _ => return None,
        };
        Some(passing::next_argument(builder, list, ty, SaveArea { counter, base, limit: 0, step, stack: 0 }))
    }
}

/// Under [`Convention::PreserveNone`], words go first into the registers that a usual callee keeps.
fn assign_unpreserved(signature: &Signature, assignment: Assignment) -> Result<Assignment> {
    let mut words = (regs::SAVED_WORDS - X19.set() - X29.set()).iter().chain(regs::WORD_PARAMS.iter());
    let mut floats = regs::FLOAT_PARAMS.iter();
    let params = signature.params.iter().map(|param| match param.passing {
        Passing::StructReturn => Some(X8),
        Passing::ByVal { .. } | Passing::Split { .. } | Passing::Group { .. } => None,
        _ if param.ty.is_word() => words.next(),
        _ => floats.next(),
    });
    let params: Option<_> = params.map(|reg| reg.map(ArgLoc::Reg)).collect();
    let params = params.ok_or_else(|| Error::unsupported("these parameters under preserve_none"))?;
    Ok(Assignment { params, traits: CallTraits::KEEPS_NOTHING, ..assignment })
}

fn bank(ty: Type) -> RegSet {
    if ty.is_word() { regs::GP } else { regs::FP }
}

fn take(free: &mut RegSet, ty: Type) -> Option<Reg> {
    (*free & bank(ty)).first().inspect(|reg| *free -= reg.set())
}

/// Parts that belong together go into consecutive registers. Or else they go on the stack, packed, and close the
/// registers of their kind to later parameters.
fn place(assignment: &mut Assignment, parts: &[Param], align: u64) -> Result<()> {
    let (Param { ty, passing, .. }, count) = (parts[0], parts.len());
    if let Passing::ByVal { size, align } = passing {
        let place = passing::on_stack(assignment, u64::from(size).next_multiple_of(8), align.bytes().max(8))?;
        assignment.params.push(place);
        return Ok(());
    } else if passing == Passing::StructReturn {
        assignment.params.push(ArgLoc::Reg(X8));
        return Ok(());
    }
    let free = &mut assignment.unused;
    if ty.is_word() && align == 16 && (*free & regs::GP).len() % 2 == 1 {
        take(free, ty);
    }
    if (*free & bank(ty)).len() >= count {
        assignment.params.extend(parts.iter().filter_map(|_| take(free, ty)).map(ArgLoc::Reg));
        return Ok(());
    }
    *free -= bank(ty);
    for index in 0..count {
        let place = passing::on_stack(assignment, ty.bytes().into(), if index == 0 { align } else { 1 })?;
        assignment.params.push(place);
    }
    assignment.stack_size = assignment.stack_size.next_multiple_of(8);
    Ok(())
}

/// Up to four floats or short vectors of one size take a register each, and any other small aggregate takes words.
fn classify(f: &Function, ty: Type, is_result: bool) -> Classified {
    let is_held = |member: Type| member.is_float() || member.is_vector() && matches!(member.bits(), 64 | 128);
    match passing::homogeneous(f, ty, 4, is_held) {
        Some(members) => Classified::Parts(members),
        None if f.size_of(ty) <= 16 => passing::parts(Type::I64, f.size_of(ty)),
        None => passing::indirect(is_result),
    }
}
