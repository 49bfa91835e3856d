//! The meaning of each generic op on scalars, as `docs/ssa.md` defines it. The tests compare it with the interpreter.

mod floats;
mod integers;
mod memory;
#[cfg(test)]
mod tests;

use weir_ir::{Type, Value, op};

pub use self::{floats::is_nan, integers::compare, memory::Memory};
use crate::{
    case::{Case, Data, Step, Stop},
    term::Term,
};

/// The width of a terminator's meaning, which is the number of the successor that it takes.
pub const SUCCESSOR_BITS: u32 = 64;

#[derive(Clone)]
pub enum Meaning {
    Scalar(Scalar),
    Memory(Memory),
}

#[derive(Clone)]
pub struct Scalar {
    pub bits: Term,
    pub poison: Term,
    /// The same as one of SMT-LIB's floats, if an op on floats made it.
    float: Option<String>,
    freedom: Freedom,
}

/// What a correct run could give instead.
#[derive(Clone, Copy, PartialEq)]
enum Freedom {
    None,
    AnotherNan,
    AnyBits,
}

impl Scalar {
    pub fn new(bits: Term, poison: Term) -> Self {
        Self { bits, poison, float: None, freedom: Freedom::None }
    }

    pub fn exactly(bits: Term) -> Self {
        Self::new(bits, Term::truth(false))
    }

    /// Whether a program that gave `original` may give this instead.
    pub fn refines(&self, original: &Self) -> Term {
        let agrees = match original.freedom {
            Freedom::None => self.bits.equals(&original.bits),
            Freedom::AnotherNan => Term::test(format!("(= {} {})", self.as_float(), original.as_float())),
            Freedom::AnyBits => Term::truth(true),
        };
        &original.poison | &(&!&self.poison & &agrees)
    }
}

impl Case {
    pub fn any_meaning(&mut self, name: &str, ty: Type) -> Step<Meaning> {
        Ok(match ty {
            Type::MEM => Meaning::Memory(self.any_memory()?),
            _ => {
                let (bits, poison) = (self.unknown(name, ty.bits()), self.unknown(&format!("{name}.poison"), 1));
                Meaning::Scalar(Scalar::new(bits, poison))
            }
        })
    }

    pub fn scalar(&self, value: Value) -> Scalar {
        let Meaning::Scalar(scalar) = self.meaning(value) else { panic!("the verifier lets no memory be a number") };
        scalar.clone()
    }

    /// Whether `new` may stand for `old`. Two memories are compared at an address of the solver's choosing.
    pub fn refines(&mut self, new: Value, old: Value) -> Term {
        match (self.meaning(new).clone(), self.meaning(old).clone()) {
            (Meaning::Memory(new), Meaning::Memory(old)) => {
                let address = self.unknown("address", self.f.target.pointer.bits());
                new.byte(&address).refines(&old.byte(&address))
            }
            _ => self.scalar(new).refines(&self.scalar(old)),
        }
    }

    pub(crate) fn meaning_of_op(&mut self, data: &Data, args: &[Value]) -> Step<Meaning> {
        let scalar = match data.plain.op {
            op::Store | op::Move | op::Zero => return self.write(data, args).map(Meaning::Memory),
            op::Load => self.load(data, args)?,
            _ => self.compute(data, args)?,
        };
        Ok(Meaning::Scalar(Scalar { bits: self.named(scalar.bits), poison: self.named(scalar.poison), ..scalar }))
    }

    fn compute(&mut self, data: &Data, args: &[Value]) -> Step<Scalar> {
        let (op, width) = (data.plain.op, data.plain.ty.bits());
        let operands: Vec<_> = args.iter().map(|&arg| self.scalar(arg)).collect();
        Ok(match (op, &operands[..]) {
            (op::Const, _) => Scalar::exactly(data.aux.resized(width, true)),
            (op::Addr | op::StackAddr, _) if let Some(object) = &data.object => {
                Scalar::exactly(object + &data.aux.resized(width, true))
            }
            (op::Expect | op::Bitcast | op::RefCast, [x]) => Scalar::new(x.bits.clone(), x.poison.clone()),
            (op::NonNull, [x]) => Scalar::new(x.bits.clone(), &x.poison | &x.bits.is(0u8)),
            (op::Freeze, [x]) => Scalar::exactly(x.poison.select(&self.unknown("frozen", width), &x.bits)),
            (op::Select, [test, yes, no]) => {
                let poison = &test.poison | &test.bits.select(&yes.poison, &no.poison);
                Scalar::new(test.bits.select(&yes.bits, &no.bits), poison)
            }
            (op::IsConstant, _) => {
                let freedom = if self.f[args[0]].op == op::Const { Freedom::AnyBits } else { Freedom::None };
                Scalar { freedom, ..Scalar::exactly(Term::truth(false)) }
            }
            // Only the answer that is always true is known here.
            (op::ObjectSize | op::DynamicObjectSize, _) => Scalar::exactly(data.aux.is(0u8).resized(width, true)),
            (op::If, [test]) => {
                self.undefined.push(test.poison.clone());
                Scalar::exactly((!&test.bits).resized(SUCCESSOR_BITS, false))
            }
            (op::Switch, [x, cases @ ..]) => {
                self.undefined.push(x.poison.clone());
                let successor = |number| Term::number(SUCCESSOR_BITS, number);
                let step = |others, (case, number): (&Scalar, _)| {
                    x.bits.equals(&case.bits).select(&successor(number), &others)
                };
                Scalar::exactly(cases.iter().zip(1..).fold(successor(0), step))
            }
            (_, [a, rest @ ..]) => {
                let b = rest.first().unwrap_or(a);
                let result = self.integer(data, a, b).or_else(|| floats::compute(data, a, b));
                let result = result.ok_or_else(|| self.unknown_op(op))?;
                Scalar { poison: Term::any([result.poison.clone(), a.poison.clone(), b.poison.clone()]), ..result }
            }
            _ => return Err(self.unknown_op(op)),
        })
    }

    pub fn unknown_op(&self, op: weir_ir::Op) -> Stop {
        Stop::Unknown(self.f.target.row(op).name.into())
    }
}
