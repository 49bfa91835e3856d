//! The procedure call standard, AAPCS. With hardware floats, those of a function that is not variadic travel in float
//! registers, where a later `f32` fills the gap before an earlier `f64`.

use weir_ir::{
    Abi, ArgLoc, Assignment, Builder, Classified, Function, Packing, Param, Passing, Reg, RegSet, Result, Signature,
    Type, Value,
};

use super::table::{op, reg::D0, regs};
use crate::passing::{self, Words};

pub struct Aapcs {
    pub has_floats: bool,
}

impl Aapcs {
    fn passes_floats(&self, signature: &Signature) -> bool {
        self.has_floats && signature.fixed_params.is_none()
    }
}

impl Abi for Aapcs {
    fn classify(&self, f: &Function, signature: &Signature) -> (Vec<Classified>, Vec<Classified>) {
        let is_held = |member: Type| member.is_float() || member.is_vector() && matches!(member.bits(), 64 | 128);
        passing::classify(signature, |ty, is_result| match passing::homogeneous(f, ty, 4, is_held) {
            Some(members) if self.passes_floats(signature) => Classified::Parts(members),
            _ if f.size_of(ty) <= if is_result { 4 } else { 64 } => passing::parts(Type::I32, f.size_of(ty)),
            _ => Classified::Memory,
        })
    }

    fn carry(&self, signature: &Signature, ty: Type, _: bool) -> Option<Classified> {
        let part = match (ty.bits(), self.passes_floats(signature)) {
            _ if !ty.is_vector() && !ty.is_float() => return None,
            (16, true) if ty.is_float() => Type::F32,
            (64 | 128, true) if ty.is_vector() => Type::F64,
            (_, true) if ty.is_float() => return None,
            (..=32, _) => Type::I32,
            (64, false) => Type::I64,
            (128, false) if ty.is_vector() => Type::I64,
            _ => return ty.is_vector().then_some(Classified::Memory),
        };
        Some(passing::parts(part, ty.bytes()))
    }

    fn assign(&self, signature: &Signature) -> Result<Assignment> {
        let (mut assignment, mut words) =
            (passing::plain_convention(signature, 32)?, Words::new(regs::WORD_PARAMS, 4, false));
        let (mut free, mut singles) = (regs::WORD_PARAMS.iter(), Singles(u16::MAX));
        for (_, group) in passing::groups(&signature.results) {
            for result in group {
                let reg = if result.ty.is_word() {
                    free.next()
                } else {
                    singles.take(&[*result]).and_then(|mut regs| regs.next())
                };
                assignment.results.push(reg.ok_or_else(passing::too_many_results)?);
            }
        }
        singles = Singles(u16::MAX);
        for (_, group) in passing::groups(&signature.params) {
            let is_alike = group.iter().all(|part| part.ty.is_word() == group[0].ty.is_word());
            for parts in group.chunks(if is_alike { group.len() } else { 1 }) {
                place(&mut assignment.params, parts, &mut words, &mut singles)?;
            }
        }
        Ok(words.finish(signature, assignment))
    }

    fn most_alignment(&self, _: Type) -> u64 {
        8
    }

    fn has_groups(&self) -> bool {
        true
    }

    fn packing(&self) -> Option<&dyn Packing> {
        Some(self)
    }
}

fn place(places: &mut Vec<ArgLoc>, parts: &[Param], words: &mut Words, singles: &mut Singles) -> Result<()> {
    let Param { ty, passing, .. } = parts[0];
    let (size, is_aligned) = match passing {
        Passing::ByVal { size, align } => (size, align.bytes() > 4),
        Passing::Group { align, .. } => (4 * parts.len() as u32, align.bytes() > 4),
        _ => (4 * parts.len() as u32, parts.len() > 1 || ty == Type::F64),
    };
    if ty.is_float() {
        match singles.take(parts) {
            Some(regs) => places.extend(regs.map(ArgLoc::Reg)),
            None => {
                words.stack = words.stack.next_multiple_of(if is_aligned { 8 } else { 4 });
                for part in parts {
                    places.push(ArgLoc::Stack(words.stack));
                    words.stack += part.ty.bytes();
                }
            }
        }
        return Ok(());
    }
    // Words go on into the stack only at its start.
    let usable = words.free.len() as u32 & if is_aligned { !1 } else { !0 };
    if words.stack > 0 && size > 4 * usable {
        words.free = RegSet::EMPTY;
    }
    if is_aligned {
        words.align();
    }
    match passing {
        Passing::ByVal { size, align } => places.push(words.take_by_value(size, align)?),
        _ => places.extend(parts.iter().map(|_| words.take())),
    }
    Ok(())
}

/// The free halves of the registers for floats.
struct Singles(u16);

impl Singles {
    /// The first run that `parts` fit in. If there is none, later floats get no register either.
    fn take(&mut self, parts: &[Param]) -> Option<impl Iterator<Item = Reg> + use<>> {
        let width = parts[0].ty.bytes() as usize / 4;
        let (count, step) =
            (width * parts.len(), if matches!(parts[0].passing, Passing::Lanes { .. }) { 4 } else { width });
        let run = |first: usize| ((1u64 << count.min(17)) - 1) << first;
        let first = (0..16).step_by(step).find(|&first| run(first) & !u64::from(self.0) == 0);
        self.0 &= first.map_or(0, |first| !run(first) as u16);
        first.map(|first| (first..first + count).step_by(width).map(|single| Reg(D0.0 + single as u8 / 2)))
    }
}

impl Packing for Aapcs {
    fn join(&self, b: &mut Builder, _: Reg, halves: [Value; 2]) -> Option<Value> {
        Some(b.op(op::JOIN, Type::F64, &halves))
    }

    fn part(&self, b: &mut Builder, _: Reg, whole: Option<Value>) -> [Value; 2] {
        [op::LOWER, op::UPPER].map(|half| b.op(half, Type::F32, whole.as_slice()))
    }
}
