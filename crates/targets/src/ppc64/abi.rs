//! The calling convention of ELFv2. Every argument counts words, even where it travels in another kind of register.

use weir_ir::{
    Abi, ArgLoc, Assignment, Builder, Classified, Function, Packing, Param, Passing, Reg, Result, Signature, Type,
    Value, op as generic,
};

use super::table::{
    field, op,
    reg::{F0, F1, F2, F3, F4, F5, F6, F7, F8, R3, R4, R5, R6},
    regs,
};
use crate::passing::{self, Words};

/// Those of v2 to v13. They are never allocated.
const VECTOR_PARAMS: std::ops::Range<u8> = 66..78;
const RESULT_REGISTERS: usize = 8;

pub struct ElfV2;

impl Abi for ElfV2 {
    fn arguments_above_frame_address(&self) -> i64 {
        <super::Power as crate::scalar::Cpu>::LINKAGE.into()
    }

    fn classify(&self, f: &Function, signature: &Signature) -> (Vec<Classified>, Vec<Classified>) {
        passing::classify(signature, |ty, is_result| {
            match passing::homogeneous(f, ty, RESULT_REGISTERS, |member| {
                member.is_float() || member.is_vector() && member.bits() == 128
            }) {
                Some(members) if members[0].0 != Type::F64_PAIR || members.len() <= 4 => Classified::Parts(members),
                _ if f.size_of(ty) <= if is_result { 16 } else { 64 } => passing::parts(Type::I64, f.size_of(ty)),
                _ => Classified::Memory,
            }
        })
    }

    fn carry(&self, _: &Signature, ty: Type, is_result: bool) -> Option<Classified> {
        match ty.bits() {
            _ if ty == Type::F64_PAIR => Some(passing::parts(Type::F64, 16)),
            _ if !ty.is_vector() => None,
            64 | 128 => Some(passing::parts(Type::I64, ty.bytes())),
            _ => Some(passing::indirect(is_result)),
        }
    }

    fn assign(&self, signature: &Signature) -> Result<Assignment> {
        let mut assignment =
            Assignment { results: results(&signature.results)?, ..passing::plain_convention(signature, 64)? };
        let (mut words, mut floats, mut vectors) =
            (Words::new(regs::WORD_PARAMS, 8, true), regs::FLOAT_PARAMS.iter(), VECTOR_PARAMS);
        for (first, group) in passing::groups(&signature.params) {
            let is_fixed = signature.fixed_params.is_none_or(|fixed| first < fixed as usize);
            match group[0].passing {
                Passing::ByVal { size, align } => assignment.params.push(words.take_by_value(size, align)?),
                Passing::Lanes { .. } => {
                    words.align();
                    for _ in group.chunks(2) {
                        let (places, vector) = ([words.take(), words.take()], vectors.next().filter(|_| is_fixed));
                        assignment.params.extend(vector.map_or(places, |number| [ArgLoc::Reg(Reg(number)); 2]));
                    }
                }
                passing => {
                    if matches!(passing, Passing::Group { align, .. } if align.bytes() > 8 && group[0].ty.is_word()) {
                        words.align();
                    }
                    place(&mut assignment, group, &mut words, &mut floats, signature.fixed_params.is_some());
                }
            }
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

/// Two `f32`s of an aggregate share a word. A variadic callee may look for a float in its word too.
fn place(
    assignment: &mut Assignment,
    group: &[Param],
    words: &mut Words,
    floats: &mut impl Iterator<Item = Reg>,
    is_variadic: bool,
) {
    let is_packed = group.iter().all(|part| part.ty == Type::F32);
    for parts in group.chunks(if is_packed { 2 } else { 1 }) {
        let (word, first) = (words.take(), assignment.params.len());
        let own = [0, 1].map(|half| parts.get(half).filter(|part| part.ty.is_float()).and_then(|_| floats.next()));
        let needs_word = is_variadic || own[parts.len() - 1].is_none();
        for (half, own) in own.into_iter().enumerate().take(parts.len()) {
            let in_word = if let ArgLoc::Stack(offset) = word { ArgLoc::Stack(offset + 4 * half as u32) } else { word };
            assignment.params.push(own.map_or(in_word, ArgLoc::Reg));
            assignment.copies.extend(own.filter(|_| needs_word).map(|_| (first + half, in_word)));
        }
    }
}

fn results(results: &[Param]) -> Result<Vec<Reg>> {
    match results.first().map(|first| first.passing) {
        Some(Passing::Lanes { parts })
            if usize::from(parts) == results.len() && results.len() <= 2 * RESULT_REGISTERS =>
        {
            Ok(VECTOR_PARAMS.flat_map(|number| [Reg(number); 2]).take(results.len()).collect())
        }
        _ => passing::results_in(results, &[R3, R4, R5, R6], &[F1, F2, F3, F4, F5, F6, F7, F8]),
    }
}

impl Packing for ElfV2 {
    fn join(&self, b: &mut Builder, reg: Reg, halves: [Value; 2]) -> Option<Value> {
        if VECTOR_PARAMS.contains(&reg.0) {
            b.op_with(op::SETVECTOR, Type::MEM, (reg.0 - F0.0).into(), &halves);
            return None;
        }
        let halves = halves.map(|half| b.bitcast(half, Type::I32));
        Some(b.op(generic::Concat, Type::I64, &halves))
    }

    fn part(&self, b: &mut Builder, reg: Reg, whole: Option<Value>) -> [Value; 2] {
        [0, 1].map(|half| match whole {
            Some(whole) => {
                let shifted = b.binary_const(generic::Shr, whole, 32 * half);
                b.op(generic::Trunc, Type::I32, &[shifted])
            }
            None => {
                let read =
                    b.op_with(op::GETVECTOR, Type::MEM, field::GETVECTOR::pack((reg.0 - F0.0).into(), half), &[]);
                b.result(read, 0, Type::I64)
            }
        })
    }
}
