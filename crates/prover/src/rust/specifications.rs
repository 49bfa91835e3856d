//! What the helpers promise that search the function or loop.
//!
//! `tests/specifications.rs`, beside the rules, holds the same promises against the real helpers on every input of 8 bits.

use weir_ir::{Type, Value, op};

use super::{Item, Machine, Scope};
use crate::{
    case::{Data, Step, extended},
    meaning::{Meaning, SUCCESSOR_BITS, Scalar},
    term::Term,
};

impl Machine<'_> {
    /// There is nothing for a helper without a specification.
    pub(super) fn specified(&mut self, name: &str, args: &[Item]) -> Step<Option<Item>> {
        use Item::{Number, Value};
        Ok(Some(match (name, args.get(1..).unwrap_or_default()) {
            // These only say whether a rule pays.
            ("once" | "narrows", _) => Item::truth(self.case.either()?),

            ("known_bits", &[Value(x)]) => self.known_bits(x)?,
            ("same_in_bits", [Value(x), Number(bits)]) => {
                self.perhaps(|it| it.same_in_bits(*x, &bits.converted(64)))?
            }
            ("is_negated_count", &[Value(negated), Value(count)]) => {
                Item::truth(self.is_negated_count(negated, count)?)
            }
            ("frozen", &[Value(x), Value(condition)]) => Value(self.frozen(x, condition)?),

            ("fold", &[Value(x)]) => self.perhaps(|_| Ok(x))?,
            ("ranges::simplify", [Item::Cond(cond), Value(x), Number(constant)]) => self.perhaps(|it| {
                let constant = it.case.constant(it.case.ty(*x), constant.converted(64))?;
                it.case.add(
                    Data { aux: Term::number(64, *cond as u128), ..Data::new(op::Cmp, Type::BOOL) },
                    &[*x, constant],
                )
            })?,
            (
                "divide::unsigned" | "divide::signed" | "divide::exact" | "divide::low_remainder",
                [Value(x), Number(number)],
            ) => Value(self.divide(name, *x, number.converted(64))?),

            ("jump_to", [Number(successor)]) => Value(
                self.case.opaque(Type::VOID, Meaning::Scalar(Scalar::exactly(successor.converted(SUCCESSOR_BITS)))),
            ),
            ("usize::from", []) => args[0].clone(),
            ("case_of", &[Value(x)]) => {
                let operands = [&[x], &self.case.f.args(self.root)[1..]].concat();
                let switch = self.case.add(Data::new(op::Switch, Type::VOID), &operands)?;
                Item::unsigned(self.case.scalar(switch).bits)
            }

            ("memory::is_one_access", [Number(size)]) => {
                let is_one = self.case.either()?;
                self.case.assume(&Term::any(
                    [1u8, 2, 4, 8].map(|it| size.term.is(it)).into_iter().chain([Term::truth(!is_one)]),
                ))?;
                Item::truth(is_one)
            }
            ("memory::copy", [Value(to), Value(from), Number(size)]) => {
                let memory = *self.case.f.args(self.root).last().expect("the root touches memory");
                Value(
                    self.case.add(
                        Data { aux: size.converted(64), ..Data::new(op::Move, Type::MEM) },
                        &[*to, *from, memory],
                    )?,
                )
            }
            ("memory::part_of", [Value(stored), Number(offset), Item::Type(ty)]) => {
                self.perhaps(|it| it.part_of(*stored, &offset.converted(64), *ty))?
            }
            ("memory::lies_within", [Item::List(place), Item::Type(ty), Value(start), Number(size)])
                if let [Value(pointer), Number(offset)] = &place[..] =>
            {
                Item::truth(self.lies_within((*pointer, &offset.term), *ty, *start, &size.term)?)
            }
            _ => return Ok(None),
        }))
    }

    /// For a helper that is free to give `None`.
    fn perhaps(&mut self, answer: impl FnOnce(&mut Self) -> Step<Value>) -> Step<Item> {
        Ok(Item::option(self.case.either()?.then(|| answer(self).map(Item::Value)).transpose()?))
    }

    /// Unless `x` is poison, it has only bits that are `possible`, and all the `ones`.
    fn known_bits(&mut self, x: Value) -> Step<Item> {
        let (ty, scalar) = (self.case.ty(x), self.case.scalar(x));
        let (mut possible, mut ones) = (extended(ty, &Term::number(64, u128::MAX), false), Term::number(64, 0));
        if ty.is_int() && ty.bits() <= 64 {
            (possible, ones) = (self.case.unknown("possible", ty.bits()), self.case.unknown("ones", ty.bits()));
            let wrong = &(&scalar.bits & &!&possible) | &(&ones & &!&scalar.bits);
            self.case.assume(&(&scalar.poison | &wrong.is(0u8)))?;
        }
        let mut fields = Scope::default();
        fields.bind("ty", Item::Type(ty));
        fields.bind("possible", Item::unsigned(possible.resized(64, false)));
        fields.bind("ones", Item::unsigned(ones.resized(64, false)));
        Ok(Item::Struct(fields))
    }

    /// Unless `x` is poison, the answer is not, and agrees with it in `bits`.
    fn same_in_bits(&mut self, x: Value, bits: &Term) -> Step<Value> {
        let ty = self.case.ty(x);
        self.case.require(&Term::truth(ty.bits() <= 64), "`same_in_bits` is asked about a wide integer")?;
        let same = self.case.input("same", ty)?;
        let (old, new) = (self.case.scalar(x), self.case.scalar(same));
        let masked = |it: Scalar| Scalar::new(&it.bits & &bits.resized(ty.bits(), false), it.poison);
        self.case.assume(&masked(new).refines(&masked(old)))?;
        Ok(same)
    }

    /// If so, and neither is poison, their sum is a multiple of the root's width.
    fn is_negated_count(&mut self, negated: Value, count: Value) -> Step<bool> {
        let (width, a, b) = (self.case.ty(self.root).bits(), self.case.scalar(negated), self.case.scalar(count));
        self.case.require(&Term::truth(width.is_power_of_two()), "`is_negated_count` needs a power of two")?;
        let is_negated = self.case.either()?;
        let cancels = (&(&a.bits + &b.bits) & &a.bits.like(width - 1)).is(0u8);
        self.case.assume(&Term::any([Term::truth(!is_negated), a.poison, b.poison, cancels]))?;
        Ok(is_negated)
    }

    /// The answer refines `x`, and is poison only if `condition` is.
    fn frozen(&mut self, x: Value, condition: Value) -> Step<Value> {
        let answer = self.case.input("frozen", Type::BOOL)?;
        let new = self.case.scalar(answer);
        self.case.assume(&new.refines(&self.case.scalar(x)))?;
        self.case.assume(&(&!&new.poison | &self.case.scalar(condition).poison))?;
        Ok(answer)
    }

    /// Each gives what the plain op gives, for the constants that it accepts.
    fn divide(&mut self, name: &str, x: Value, number: Term) -> Step<Value> {
        let (ty, one) = (self.case.ty(x), number.like(1u8));
        let is_signed = number.fits(ty.bits(), true);
        let (op, accepts, divisor) = match name {
            "divide::unsigned" => {
                let is_no_power = !&(&number & &(&number - &one)).is(0u8);
                (op::DivU, &(&is_signed & &!&number.sign()) & &is_no_power, number)
            }
            "divide::signed" => (op::Div, &is_signed & &!&(&number + &one).is_below(&number.like(3u8), false), number),
            "divide::exact" => (self.case.f[self.root].op, !&extended(ty, &number, false).is(0u8), number),
            _ => (op::Rem, (&number - &one).is_below(&number.like(ty.bits() - 1), false), one.shifted_left(&number)),
        };
        self.case.require(&accepts, &format!("`{name}` does not take this constant"))?;
        let divisor = self.case.constant(ty, divisor)?;
        let flags = if name == "divide::exact" { weir_ir::Flags::EXACT } else { weir_ir::Flags::empty() };
        self.case.add(Data { flags: Term::number(8, flags.bits().into()), ..Data::new(op, ty) }, &[x, divisor])
    }

    /// The answer is what a load at `offset` reads of `stored`, and there is one only if that is all that it reads.
    fn part_of(&mut self, stored: Value, offset: &Term, ty: Type) -> Step<Value> {
        let (whole, scalar) = (self.case.ty(stored), self.case.scalar(stored));
        let is_plain = |ty: Type| ty.bits().is_multiple_of(8) && ty.bits() <= 64;
        self.case.assume(&Term::truth(is_plain(ty) && is_plain(whole) && ty.bits() <= whole.bits()))?;
        let spare = whole.bytes() - ty.bytes();
        let at = self.case.choose(&(0..=spare).collect::<Vec<_>>())?;
        self.case.assume(&offset.is(at))?;
        let below = if self.case.target()?.big_endian { spare - at } else { at };
        Ok(self.case.opaque(ty, Meaning::Scalar(Scalar::new(scalar.bits.part(8 * below, ty.bits()), scalar.poison))))
    }

    /// If so, the `ty` at an offset from a pointer lies within the `size` bytes at `start`.
    fn lies_within(&mut self, (pointer, offset): (Value, &Term), ty: Type, start: Value, size: &Term) -> Step<bool> {
        let is_within = self.case.either()?;
        if is_within {
            let (pointer, start) = (self.case.scalar(pointer).bits, self.case.scalar(start).bits);
            let distance = &(&pointer + &offset.resized(pointer.width, true)) - &start;
            let end = &distance.resized(65, false) + &Term::number(65, ty.bytes().into());
            self.case.assume(&!&size.resized(65, false).is_below(&end, false))?;
        }
        Ok(is_within)
    }
}
