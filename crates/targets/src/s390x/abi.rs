//! The calling convention of s390x ELF, without vector registers.

use weir_ir::{
    Abi, Align, ArgLoc, Assignment, Builder, Classified, Function, Passing, Reg, Result, Signature, Slot, Type, VaList,
    Value, op,
};

use super::table::{
    reg::{F0, F2, F4, F6, R2, R3, R4, R5},
    regs,
};
use crate::passing;

/// In the register save area, a word register is at eight times its number, and the floats follow those.
const FIRST_WORD: i64 = 16;
const FIRST_FLOAT: i64 = 128;
const SAVE_AREA: u64 = 160;

/// The fields of a `va_list`: how many registers of each kind are used, the next stack argument and the save area.
const WORDS_USED: i64 = 0;
const FLOATS_USED: i64 = 8;
const STACK: i64 = 16;
const SAVED: i64 = 24;

pub struct Elf;

impl Abi for Elf {
    fn classify(&self, f: &Function, signature: &Signature) -> (Vec<Classified>, Vec<Classified>) {
        passing::classify(signature, |ty, is_result| match f.size_of(ty) {
            size @ (1 | 2 | 4 | 8) if !is_result => match passing::homogeneous(f, ty, 1, Type::is_float) {
                Some(float) if size >= 4 => Classified::Parts(float),
                _ => passing::parts(Type::int(8 * size), size),
            },
            _ => passing::indirect(is_result),
        })
    }

    fn carry(&self, _: &Signature, ty: Type, is_result: bool) -> Option<Classified> {
        (ty.is_vector() || ty.bits() > 64).then(|| passing::indirect(is_result))
    }

    fn assign(&self, signature: &Signature) -> Result<Assignment> {
        let mut assignment = passing::plain_convention(signature, 64)?;
        assignment.results = passing::results_in(&signature.results, &[R2, R3, R4, R5], &[F0, F2, F4, F6])?;
        assignment.unused = regs::WORD_PARAMS | regs::FLOAT_PARAMS;
        for param in &signature.params {
            let free = assignment.unused & if param.ty.is_word() { regs::GP } else { regs::FP };
            let place = match (param.passing, free.first()) {
                (Passing::ByVal { size, .. }, _) => {
                    passing::on_stack(&mut assignment, u64::from(size).next_multiple_of(8), 8)?
                }
                (_, Some(reg)) => {
                    assignment.unused -= reg.set();
                    ArgLoc::Reg(reg)
                }
                // A value is at the end of its word.
                (passing, None) => {
                    let size =
                        if matches!(passing, Passing::SignExtend | Passing::ZeroExtend) { 8 } else { param.ty.bytes() };
                    assignment.stack_size += 8 - size;
                    passing::on_stack(&mut assignment, size.into(), 1)?
                }
            };
            assignment.params.push(place);
        }
        Ok(assignment)
    }

    fn most_alignment(&self, ty: Type) -> u64 {
        if ty.is_vector() { u64::MAX } else { 8 }
    }

    fn has_wider_vectors(&self, f: &Function) -> bool {
        f.attributes.has_feature("vector")
    }

    fn va_list(&self) -> Option<&dyn VaList> {
        Some(self)
    }
}

impl VaList for Elf {
    fn size(&self) -> u32 {
        32
    }

    fn registers(&self, fixed: &Assignment) -> Vec<(Reg, Type)> {
        fixed.unused.iter().map(|reg| (reg, if reg < F0 { Type::I64 } else { Type::F64 })).collect()
    }

    fn save(&self, b: &mut Builder, values: &[(Reg, Value)]) -> Slot {
        let offset = |reg: Reg| if reg < F0 { 8 * i64::from(reg.0) } else { FIRST_FLOAT + 4 * i64::from(reg.0 - F0.0) };
        passing::save_registers(b, SAVE_AREA, values, offset)
    }

    fn start(&self, b: &mut Builder, list: Value, fixed: &Assignment, saved: Slot, incoming: Slot) {
        let [words, floats] = [regs::WORD_PARAMS, regs::FLOAT_PARAMS]
            .map(|bank| b.constant(Type::I64, (bank - fixed.unused).len() as i64));
        let (stack, saved) = (b.f.slot_addr(incoming, fixed.stack_size.into()), b.f.slot_addr(saved, 0));
        for (offset, value) in [(WORDS_USED, words), (FLOATS_USED, floats), (STACK, stack), (SAVED, saved)] {
            b.store(list, offset, value, Align::of(8));
        }
    }

    fn next(&self, b: &mut Builder, list: Value, ty: Type) -> Option<Value> {
        let (counter, first, bank) = match ty {
            Type::F64 => (FLOATS_USED, FIRST_FLOAT, regs::FLOAT_PARAMS),
            _ if ty.is_word() && ty.bits() <= 64 => (WORDS_USED, FIRST_WORD, regs::WORD_PARAMS),
            _ => return None,
        };
        // The lower half of the count is enough.
        let area =
            passing::SaveArea { counter: counter + 4, base: SAVED, limit: bank.len() as i64, step: 1, stack: STACK };
        let word = passing::next_place(b, list, area, |b, used| {
            let bytes = b.binary_const(op::Shl, used, 3);
            b.binary_const(op::Add, bytes, first)
        });
        Some(b.load(ty, word, 8 - i64::from(ty.bytes()), Align::of(ty.bytes().into())))
    }
}
