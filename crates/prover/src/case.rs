//! One way for a rule to fire: a choice of types, conditions and target, and a path through the rule's Rust.
//!
//! The code that builds a case asks [`Case::choose`] wherever there are several possibilities. [`all_cases`] runs that
//! code once for each sequence of answers.

use std::fmt::Write;

use weir_ir::{Function, Signature, Target, Type, Value, ValueData, op, verify_value};

use crate::{meaning::Meaning, term::Term};

/// Why a case is not built to its end.
pub enum Stop {
    /// These choices do not fit together, or the rule does not fire.
    Impossible,
    /// The rule is wrong if it can get here.
    Fault(String),
    /// Names something whose meaning the prover does not know.
    Unknown(String),
}

pub type Step<T> = Result<T, Stop>;

/// A value's op and type, with the parts that may be unknown numbers.
#[derive(Clone)]
pub struct Data {
    pub plain: ValueData,
    pub aux: Term,
    pub flags: Term,
    /// The address of the symbol or slot.
    pub object: Option<Term>,
}

impl Data {
    pub fn new(op: weir_ir::Op, ty: Type) -> Self {
        Self { plain: ValueData::new(op, ty), aux: Term::number(64, 0), flags: Term::number(8, 0), object: None }
    }
}

#[derive(Clone, Copy)]
struct Choice {
    taken: usize,
    count: usize,
}

pub struct Case {
    /// Holds the ops, types and operands, so that the verifier can judge them.
    pub f: Function,
    values: Vec<(Value, Data, Meaning)>,
    choices: Vec<Choice>,
    choices_made: usize,
    has_target: bool,
    /// Declarations and assumptions in SMT-LIB.
    pub script: String,
    names: usize,
    /// The unknowns that a counterexample shows.
    pub shown: Vec<String>,
    /// When the values so far have undefined behaviour.
    pub undefined: Vec<Term>,
    /// The address and the size of each access so far.
    pub accesses: Vec<(Term, Term)>,
    /// Sets of simpler cases, for when the solver cannot do the whole.
    pub splits: Vec<Vec<Term>>,
}

/// What `build` gives for each sequence of choices.
pub fn all_cases<T>(mut build: impl FnMut(&mut Case) -> T) -> impl Iterator<Item = T> {
    let mut next = Some(Vec::new());
    std::iter::from_fn(move || {
        let mut case = Case::new(next.take()?);
        let built = build(&mut case);
        let mut choices = case.choices;
        while choices.pop_if(|last| last.taken + 1 == last.count).is_some() {}
        if let Some(last) = choices.last_mut() {
            last.taken += 1;
            next = Some(choices);
        }
        Some(built)
    })
}

impl Case {
    fn new(choices: Vec<Choice>) -> Self {
        let mut f = Function::new(weir_targets::host(), Signature::new(&[], &[]));
        f.attributes.collected = true;
        Self {
            f,
            values: Vec::new(),
            choices,
            choices_made: 0,
            has_target: false,
            script: String::new(),
            names: 0,
            shown: Vec::new(),
            undefined: Vec::new(),
            accesses: Vec::new(),
            splits: Vec::new(),
        }
    }

    pub fn choose<T: Clone>(&mut self, options: &[T]) -> Step<T> {
        if options.is_empty() {
            return Err(Stop::Impossible);
        }
        if self.choices_made == self.choices.len() {
            self.choices.push(Choice { taken: 0, count: options.len() });
        }
        self.choices_made += 1;
        Ok(options[self.choices[self.choices_made - 1].taken].clone())
    }

    /// For a question that either answer may be given to.
    pub fn either(&mut self) -> Step<bool> {
        self.choose(&[true, false])
    }

    /// Takes each way of a branch that may be taken.
    pub fn decide(&mut self, test: &Term) -> Step<bool> {
        let holds = test.known.map_or_else(|| self.either(), |known| Ok(known == 1))?;
        self.assume(&if holds { test.clone() } else { !test })?;
        Ok(holds)
    }

    pub fn assume(&mut self, test: &Term) -> Step<()> {
        match test.known {
            Some(0) => return Err(Stop::Impossible),
            Some(_) => {}
            None => _ = writeln!(self.script, "(assert {})", test.formula()),
        }
        Ok(())
    }

    /// Goes on if `test` holds, and makes it the rule's fault if it may not.
    pub fn require(&mut self, test: &Term, otherwise: &str) -> Step<()> {
        if self.decide(test)? { Ok(()) } else { Err(Stop::Fault(otherwise.into())) }
    }

    /// Chosen only when it is first asked for, since most rules are the same for all.
    pub fn target(&mut self) -> Step<&'static Target> {
        if !self.has_target {
            let traits = |target: &Target| (target.pointer.bits(), target.int_widths, target.big_endian);
            let mut different: Vec<_> = weir_targets::all().collect();
            different.sort_by_key(|target| traits(target));
            different.dedup_by_key(|target| traits(target));
            (self.f.target, self.has_target) = (self.choose(&different)?, true);
        }
        Ok(self.f.target)
    }

    /// A name that nothing else in the script has.
    pub fn new_name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}!{}", self.names)
    }

    /// A number of the solver's choosing.
    pub fn unknown(&mut self, stem: &str, width: u32) -> Term {
        let name = self.new_name(stem);
        _ = writeln!(self.script, "(declare-const {name} (_ BitVec {width}))");
        self.shown.push(name.clone());
        Term::new(width, name)
    }

    pub fn named(&mut self, term: Term) -> Term {
        if term.known.is_some() {
            return term;
        }
        let name = self.new_name("t");
        _ = writeln!(self.script, "(define-fun {name} () (_ BitVec {}) {term})", term.width);
        Term::new(term.width, name)
    }

    /// A value that could have been computed in any way.
    pub fn input(&mut self, name: &str, ty: Type) -> Step<Value> {
        let meaning = self.any_meaning(name, ty)?;
        Ok(self.opaque(ty, meaning))
    }

    /// A value of which only the meaning is known.
    pub fn opaque(&mut self, ty: Type, meaning: Meaning) -> Value {
        let data = Data::new(op::Param, ty);
        let value = self.f.create(data.plain, &[]);
        self.values.push((value, data, meaning));
        value
    }

    /// It is a fault if the verifier refuses the value.
    pub fn add(&mut self, mut data: Data, args: &[Value]) -> Step<Value> {
        let ValueData { op, ty, .. } = data.plain;
        match op {
            op::Const => data.aux = normalized(ty, &data.aux),
            op::Addr => data.plain.reference = self.f.add_symbol(weir_ir::SymbolRef::Named("object".into())).into(),
            op::StackAddr => data.plain.reference = self.f.add_slot(0, weir_ir::Align::default()).into(),
            _ => {}
        }
        // The verifier compares the cases of a `Switch`.
        data.plain.aux = data.aux.known_signed().unwrap_or_default() as i64;
        let value = self.f.create(data.plain, args);
        verify_value(&self.f, value).map_err(|error| Stop::Fault(format!("the result is malformed: {error}")))?;
        let meaning = self.meaning_of_op(&data, args)?;
        self.values.push((value, data, meaning));
        Ok(value)
    }

    pub fn constant(&mut self, ty: Type, aux: Term) -> Step<Value> {
        self.add(Data { aux, ..Data::new(op::Const, ty) }, &[])
    }

    pub fn ty(&self, value: Value) -> Type {
        self.f[value].ty
    }

    pub fn data(&self, value: Value) -> &Data {
        &self.values.iter().find(|known| known.0 == value).expect("the case made the value").1
    }

    pub fn meaning(&self, value: Value) -> &Meaning {
        &self.values.iter().find(|known| known.0 == value).expect("the case made the value").2
    }
}

/// What [`Type::sext`] and [`Type::zext`] compute.
pub fn extended(ty: Type, number: &Term, signed: bool) -> Term {
    number.resized(ty.bits().clamp(1, 64), signed).resized(64, signed)
}

/// What [`Type::normalize`] computes.
pub fn normalized(ty: Type, number: &Term) -> Term {
    extended(ty, number, ty != Type::BOOL)
}
