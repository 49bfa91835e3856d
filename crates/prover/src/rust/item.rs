//! What a Rust expression gives.

use std::{cmp::Ordering, rc::Rc};

use weir_ir::{Cond, FloatCond, Hint, Op, Type, Value};

use super::{numbers::Number, unknown};
use crate::{
    case::{Data, Step},
    term::Term,
};

#[derive(Clone)]
pub enum Item {
    /// An integer, a `bool` or `Flags`.
    Number(Number),
    /// The bits of an `f32` or an `f64`.
    Float(Term),
    Option(Option<Rc<Item>>),
    /// An array, a slice or a tuple.
    List(Vec<Item>),
    Struct(Scope),
    Closure(Rc<syn::ExprClosure>),
    Ordering(Ordering),
    Cond(Cond),
    FloatCond(FloatCond),
    Hint(Hint),
    Op(Op),
    /// The op of a value that the pattern does not look into.
    OpOf(Value),
    Type(Type),
    Value(Value),
    Data(Data),
    /// A symbol or a slot, by its address.
    Object(Term),
    /// `cx`, or its function, target or builder.
    Context,
    /// Something that the meaning does not depend on, such as an alias tag.
    Irrelevant,
}

impl Item {
    pub const UNIT: Self = Self::List(Vec::new());

    pub fn signed(term: Term) -> Self {
        Self::Number(Number::new(term, true))
    }

    pub fn unsigned(term: Term) -> Self {
        Self::Number(Number::new(term, false))
    }

    pub fn truth(holds: bool) -> Self {
        Self::unsigned(Term::truth(holds))
    }

    pub fn option(content: Option<Self>) -> Self {
        Self::Option(content.map(Rc::new))
    }

    /// An enum gives its discriminant.
    pub fn number(&self) -> Step<Number> {
        let discriminant = match *self {
            Self::Number(ref number) => return Ok(number.clone()),
            Self::Cond(cond) => cond as u16,
            Self::FloatCond(cond) => cond as u16,
            Self::Hint(hint) => hint as u16,
            Self::Op(op) => op.0,
            _ => return unknown("arithmetic on what is no number"),
        };
        Ok(Number::new(Term::number(16, discriminant.into()), false))
    }
}

/// Variables, of which a later hides an earlier.
#[derive(Clone, Default)]
pub struct Scope(Vec<(String, Item)>);

impl Scope {
    pub fn bind(&mut self, name: &str, item: Item) {
        if name != "_" {
            self.0.push((name.into(), item));
        }
    }

    pub fn get(&self, name: &str) -> Option<&Item> {
        self.0.iter().rfind(|(known, _)| known == name).map(|(_, item)| item)
    }

    pub(super) fn depth(&self) -> usize {
        self.0.len()
    }

    pub(super) fn leave(&mut self, depth: usize) {
        self.0.truncate(depth);
    }
}
