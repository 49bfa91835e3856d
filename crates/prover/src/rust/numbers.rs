//! Rust's integers.

use syn::BinOp;
use weir_ir::Cond;

use super::{Item, Machine, unknown};
use crate::{case::Step, meaning::compare, term::Term};

#[derive(Clone)]
pub struct Number {
    pub term: Term,
    signed: bool,
    /// A literal without a suffix is an `i64` until it meets another number.
    adapts: bool,
}

impl Number {
    pub fn new(term: Term, signed: bool) -> Self {
        Self { term, signed, adapts: false }
    }

    pub fn literal(number: u128) -> Self {
        Self { term: Term::number(64, number), signed: true, adapts: true }
    }

    /// The bits after an `as`.
    pub fn converted(&self, width: u32) -> Term {
        self.term.resized(width, self.signed)
    }

    /// There is none unless `ty` names an integer type.
    pub fn cast(&self, ty: &str) -> Option<Self> {
        let signed = ty.starts_with('i');
        let size = ty.strip_prefix(['i', 'u'])?;
        let width = if size == "size" { 64 } else { size.parse().ok()? };
        Some(Self::new(self.converted(width), signed))
    }

    pub fn with(&self, term: Term) -> Item {
        Item::Number(Self { term, ..*self })
    }

    /// Gives both one type. Rust has checked the code, so they differ only after an `into` or for a literal.
    fn unified(&self, other: &Self) -> [Self; 2] {
        let leads = other.adapts || !self.adapts && self.term.width >= other.term.width;
        let model = if leads { self } else { other };
        [self, other].map(|it| Self { term: it.converted(model.term.width), ..*model })
    }
}

impl Machine<'_> {
    pub(super) fn arithmetic(&mut self, operator: &BinOp, a: &Number, b: &Number) -> Step<Item> {
        if let BinOp::Shl(_) | BinOp::Shr(_) = operator {
            let count = &b.converted(a.term.width) & &a.term.like(a.term.width - 1);
            let goes_left = matches!(operator, BinOp::Shl(_));
            let term = if goes_left { a.term.shifted_left(&count) } else { a.term.shifted_right(&count, a.signed) };
            return Ok(Item::Number(Number { term, signed: a.signed, adapts: a.adapts && b.adapts }));
        }
        let [a, b] = a.unified(b);
        let (x, y) = (&a.term, &b.term);
        let test = |signed, unsigned| Ok(Item::unsigned(compare(if a.signed { signed } else { unsigned }, x, y)));
        Ok(a.with(match operator {
            BinOp::Add(_) => x + y,
            BinOp::Sub(_) => x - y,
            BinOp::Mul(_) => x * y,
            BinOp::BitAnd(_) => x & y,
            BinOp::BitOr(_) => x | y,
            BinOp::BitXor(_) => x ^ y,
            BinOp::Rem(_) if y.known_signed().is_some_and(|divisor| divisor > 0) => {
                x.apply(if a.signed { "bvsrem" } else { "bvurem" }, y)
            }
            BinOp::Eq(_) => return test(Cond::Eq, Cond::Eq),
            BinOp::Lt(_) => return test(Cond::Lt, Cond::Ltu),
            BinOp::Le(_) => return test(Cond::Le, Cond::Leu),
            BinOp::Gt(_) => return test(Cond::Gt, Cond::Gtu),
            BinOp::Ge(_) => return test(Cond::Ge, Cond::Geu),
            _ => return unknown("an operator"),
        }))
    }

    pub(super) fn number_method(&mut self, name: &str, a: &Number, args: &[Item]) -> Step<Item> {
        let [a, b] = match args {
            [Item::Number(b)] if name != "then_some" => a.unified(b),
            _ => [a.clone(), a.clone()],
        };
        let (x, y) = (&a.term, &b.term);
        Ok(match (name, args) {
            ("into", []) => a.with(x.clone()),
            ("wrapping_add", _) => a.with(x + y),
            ("wrapping_sub", _) => a.with(x - y),
            ("wrapping_mul", _) => a.with(x * y),
            ("wrapping_neg", _) => a.with(-x),
            ("min", _) => a.with(x.is_below(y, a.signed).select(x, y)),
            ("unsigned_abs", _) => Item::unsigned(x.sign().select(&-x, x)),
            ("trailing_zeros", _) => Item::unsigned(x.trailing_zeros().resized(32, false)),
            ("is_multiple_of", _) => Item::unsigned(match x.known.zip(y.known) {
                Some((x, y)) => Term::truth(x.is_multiple_of(y)),
                None => x.apply("bvurem", y).is(0u8),
            }),
            ("is_power_of_two", _) => {
                let powers: Vec<_> = (0..x.width).map(|bit| x.is(1u128 << bit)).collect();
                self.case.splits.push(powers);
                Item::unsigned(&!&x.is(0u8) & &(x & &(x - &x.like(1u8))).is(0u8))
            }
            ("checked_add", _) => {
                let exact = &a.converted(x.width + 1) + &b.converted(x.width + 1);
                Item::option(self.case.decide(&exact.fits(x.width, a.signed))?.then(|| a.with(x + y)))
            }
            ("then_some", [content]) => Item::option(self.case.decide(x)?.then(|| content.clone())),
            ("then", [closure]) => Item::option(self.case.decide(x)?.then(|| self.apply(closure, &[])).transpose()?),
            _ => return unknown(name),
        })
    }

    /// Tries each number of `candidates`, where a number must be known.
    pub(super) fn settle(&mut self, number: &Number, candidates: impl Iterator<Item = u32>) -> Step<u32> {
        if let Some(known) = number.term.known {
            return Ok(known as u32);
        }
        let candidates: Vec<_> = candidates.collect();
        self.case.require(&Term::any(candidates.iter().map(|&it| number.term.is(it))), "a width is out of range")?;
        let chosen = self.case.choose(&candidates)?;
        self.case.assume(&number.term.is(chosen))?;
        Ok(chosen)
    }
}
