//! The System V calling convention.

use weir_ir::{
    Abi, Align, ArgLoc, Assignment, Builder, CallTraits, Classified, Convention, Function, Param, Passing, Reg, Result,
    Signature, Slot, Type, VaList, Value,
};

use super::{
    conventions, interrupts,
    table::reg::{R8, R9, RAX, RCX, RDI, RDX, RSI, XMM0, XMM1, XMM2, XMM3, XMM4, XMM5, XMM6, XMM7},
    x87,
};
use crate::passing::{self, SaveArea};

const WORD_PARAMS: [Reg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
const FLOAT_PARAMS: [Reg; 8] = [XMM0, XMM1, XMM2, XMM3, XMM4, XMM5, XMM6, XMM7];
/// C uses the first two. Front ends that target LLVM may return a third.
const WORD_RESULTS: [Reg; 3] = [RAX, RDX, RCX];
const FLOAT_RESULTS: [Reg; 2] = [XMM0, XMM1];
/// A vector that is wider than the registers is returned in up to four.
const VECTOR_RESULTS: [Reg; 4] = [XMM0, XMM1, XMM2, XMM3];

/// The register save area of a variadic function holds 8 bytes for each word and then 16 for each float.
const SAVED_FLOATS: usize = 8 * WORD_PARAMS.len();
const SAVE_AREA: usize = SAVED_FLOATS + 16 * FLOAT_PARAMS.len();

pub struct SystemV;

impl Abi for SystemV {
    fn classify(&self, f: &Function, signature: &Signature) -> (Vec<Classified>, Vec<Classified>) {
        let mut free = Free { words: &WORD_RESULTS[..2], floats: &FLOAT_RESULTS, x87: &x87::RESULTS };
        let results: Vec<_> = signature.results.iter().map(|result| free.classify(f, result)).collect();
        let hidden = usize::from(results.contains(&Classified::Memory));
        let mut free = Free { words: &WORD_PARAMS[hidden..], floats: &FLOAT_PARAMS, x87: &[] };
        (signature.params.iter().map(|param| free.classify(f, param)).collect(), results)
    }

    fn assign(&self, signature: &Signature) -> Result<Assignment> {
        let words: &[Reg] = match signature.convention {
            Convention::Windows => return conventions::assign_windows(signature),
            Convention::Interrupt => return interrupts::assign(signature),
            Convention::PreserveNone if signature.fixed_params.is_none() => &conventions::UNPRESERVED_PARAMS,
            _ => &WORD_PARAMS,
        };
        let mut free = Free { words, floats: &FLOAT_PARAMS, x87: &[] };
        let mut assignment = Assignment { extend_to: 32, fills_stack_words: true, ..Assignment::default() };
        // A wide integer goes wholly in registers or wholly on the stack.
        let mut stacked_until = 0;
        for (index, param) in signature.params.iter().enumerate() {
            let mut size = u64::from(param.ty.bytes()).next_power_of_two().max(8);
            let mut align = size;
            match param.passing {
                Passing::ByVal { size: bytes, align: wanted } => {
                    (size, align) = (u64::from(bytes).next_multiple_of(8), wanted.bytes().max(8));
                    stacked_until = index + 1;
                }
                Passing::Split { parts } if usize::from(parts) > free.words.len() => {
                    (align, stacked_until) = (16, index + usize::from(parts));
                }
                Passing::StructReturn => assignment.returned_pointer = Some(RAX),
                _ => {}
            }
            let register = if index < stacked_until { None } else { free.take(param.ty) };
            let place =
                register.map_or_else(|| passing::on_stack(&mut assignment, size, align), |reg| Ok(ArgLoc::Reg(reg)))?;
            assignment.params.push(place);
        }
        assignment.extra = signature.fixed_params.map(|_| (RAX, (FLOAT_PARAMS.len() - free.floats.len()) as i64));
        let are_vectors = signature.results.iter().all(|result| result.ty.is_vector());
        let floats = if are_vectors { &VECTOR_RESULTS[..] } else { &FLOAT_RESULTS };
        let mut free = Free { words: &WORD_RESULTS, floats, x87: &x87::RESULTS };
        let results: Option<_> = signature.results.iter().map(|result| free.take(result.ty)).collect();
        assignment.results = results.ok_or_else(passing::too_many_results)?;
        // An x87 result that nobody takes would stay on that unit's stack.
        assignment.must_take_results = signature.results.iter().any(|result| result.ty == Type::F80);
        assignment.traits.set(CallTraits::KEEPS_NOTHING, signature.convention == Convention::PreserveNone);
        assignment.refused_feature =
            (signature.convention == Convention::PreserveAll).then_some(conventions::UPPER_HALVES);
        if matches!(signature.convention, Convention::PreserveMost | Convention::PreserveAll) {
            assignment.preserved = conventions::preserved(signature.convention, &assignment)?;
        }
        Ok(assignment)
    }

    fn carry(&self, signature: &Signature, ty: Type, _: bool) -> Option<Classified> {
        let is_double = ty.is_vector()
            && ty.bits() == 64
            && ty.lane().bits() >= 8
            && signature.convention == Convention::C
            && ty.lanes() > 1;
        is_double.then(|| Classified::Parts(vec![(Type::F64, 0)]))
    }

    fn va_list(&self) -> Option<&dyn VaList> {
        Some(self)
    }
}

impl VaList for SystemV {
    fn size(&self) -> u32 {
        24
    }

    fn registers(&self, fixed: &Assignment) -> Vec<(Reg, Type)> {
        let words = WORD_PARAMS[used(&WORD_PARAMS, fixed)..].iter().map(|&reg| (reg, Type::I64));
        words
            .chain(FLOAT_PARAMS[used(&FLOAT_PARAMS, fixed)..].iter().map(|&reg| (reg, Type::vector(Type::I64, 2))))
            .collect()
    }

    fn save(&self, builder: &mut Builder, values: &[(Reg, Value)]) -> Slot {
        passing::save_registers(builder, SAVE_AREA as u64, values, |reg| {
            let word = WORD_PARAMS.iter().position(|&known| known == reg);
            word.map_or_else(|| SAVED_FLOATS + 16 * (reg.index() - XMM0.index()), |index| 8 * index) as i64
        })
    }

    fn start(&self, builder: &mut Builder, list: Value, fixed: &Assignment, saved: Slot, incoming: Slot) {
        let next_word = 8 * used(&WORD_PARAMS, fixed);
        let next_float = SAVED_FLOATS + 16 * used(&FLOAT_PARAMS, fixed);
        let fields = [
            (0, builder.constant(Type::I32, next_word as i64)),
            (4, builder.constant(Type::I32, next_float as i64)),
            (8, builder.f.slot_addr(incoming, fixed.stack_size.into())),
            (16, builder.f.slot_addr(saved, 0)),
        ];
        for (offset, value) in fields {
            builder.store(list, offset, value, Align::of(4));
        }
    }

    fn next(&self, b: &mut Builder, list: Value, ty: Type) -> Option<Value> {
        let (counter, limit, step) = match ty {
            Type::F64 => (4, SAVE_AREA, 16),
            _ if ty.is_word() && ty.bits() <= 64 => (0, SAVED_FLOATS, 8),
            _ => return None,
        };
        Some(passing::next_argument(b, list, ty, SaveArea { counter, limit: limit as i64, step, base: 16, stack: 8 }))
    }
}

/// How many of `registers` hold parameters.
fn used(registers: &[Reg], assignment: &Assignment) -> usize {
    registers.iter().filter(|&&reg| assignment.params.contains(&ArgLoc::Reg(reg))).count()
}

/// The registers that are still to be assigned.
#[derive(Clone, Copy)]
struct Free {
    words: &'static [Reg],
    floats: &'static [Reg],
    x87: &'static [Reg],
}

impl Free {
    fn take(&mut self, ty: Type) -> Option<Reg> {
        let free = match ty {
            Type::F80 => &mut self.x87,
            _ if ty.is_word() => &mut self.words,
            _ => &mut self.floats,
        };
        free.split_off_first().copied()
    }

    /// Takes registers for all of `parts`, or for none.
    fn take_all(&mut self, parts: &[(Type, u32)]) -> bool {
        let mut rest = *self;
        parts.iter().all(|&(ty, _)| rest.take(ty).is_some()).then(|| *self = rest).is_some()
    }

    fn classify(&mut self, f: &Function, param: &Param) -> Classified {
        let parts = eightbytes(f, param.ty).filter(|_| !matches!(param.passing, Passing::ByVal { .. }));
        match parts.filter(|parts| self.take_all(parts)) {
            _ if param.ty.as_aggregate().is_none() => Classified::Scalar,
            Some(parts) => Classified::Parts(parts),
            None => Classified::Memory,
        }
    }
}

/// The registers' worth of data that a value of `ty` divides into, unless it belongs in memory.
fn eightbytes(f: &Function, ty: Type) -> Option<Vec<(Type, u32)>> {
    if f.size_of(ty) > 16 {
        return None;
    }
    // For each half, how many of its bytes hold data, and whether any belongs to an integer.
    let mut halves = [(0, false); 2];
    for (ty, offset) in passing::scalars(f, ty) {
        if !offset.is_multiple_of(ty.bytes().next_power_of_two()) {
            return None;
        } else if ty.bytes() > 8 && !ty.is_word() {
            return Some(vec![(ty, 0)]);
        } else {
            for byte in offset..offset + ty.bytes() {
                let (filled, word) = halves.get_mut(byte as usize / 8)?;
                (*filled, *word) = (u32::max(*filled, byte % 8 + 1), *word || ty.is_word());
            }
        }
    }
    let part = |((filled, word), offset): ((u32, bool), u32)| {
        let bits = 8 * filled.next_power_of_two();
        (filled > 0).then(|| (if word { Type::int(bits) } else { Type::float(bits.max(32)) }, offset))
    };
    Some(halves.into_iter().zip([0, 8]).filter_map(part).collect())
}

#[cfg(test)]
mod tests {
    use super::{super::TARGET, *};

    fn aggregate(f: &mut Function, size: u32, fields: &[(Type, u32)]) -> Type {
        Type::aggregate(f.aggregates.push(weir_ir::Aggregate { fields: fields.into(), size, align: Align::of(4) }))
    }

    #[test]
    fn an_aggregate_is_classified_by_eightbytes_and_is_never_divided() {
        let f = &mut Function::new(&TARGET, Signature::default());
        let mixed = aggregate(f, 16, &[(Type::F32, 0), (Type::I8, 4), (Type::F32, 8), (Type::F32, 12)]);
        let pair = aggregate(f, 12, &[(Type::I64, 0), (Type::I32, 8)]);
        let packed = aggregate(f, 5, &[(Type::I8, 0), (Type::I32, 1)]);
        let large = aggregate(f, 24, &[(Type::I64, 0), (Type::I64, 8), (Type::I64, 16)]);
        let signature = Signature::new(&[packed, pair, mixed, Type::I32, pair, mixed], &[large]);
        let parts = |low, high| Classified::Parts(vec![(low, 0), (high, 8)]);
        let (pair, mixed) = (parts(Type::I64, Type::I32), parts(Type::I64, Type::F64));
        // The result's pointer takes a register, which leaves only one for the second pair.
        let params = vec![Classified::Memory, pair, mixed.clone(), Classified::Scalar, Classified::Memory, mixed];
        assert_eq!(SystemV.classify(f, &signature), (params, vec![Classified::Memory]));
    }

    #[test]
    fn a_wide_integer_on_the_stack_is_aligned_and_leaves_the_last_register_free() {
        let mut signature = Signature::new(&[Type::I64; 9], &[]);
        signature.params[5].passing = Passing::ByVal { size: 3, align: Align::BYTE };
        signature.params[6].passing = Passing::Split { parts: 2 };
        let assignment = SystemV.assign(&signature).unwrap();
        assert_eq!(assignment.params[5..], [ArgLoc::Stack(0), ArgLoc::Stack(16), ArgLoc::Stack(24), ArgLoc::Reg(R9)]);
        assert_eq!(assignment.stack_size, 32);
    }
}
