//! The reference interpreter: the meaning of generic ops, as plainly as it can be written.
//!
//! A run records all that the outside could see of it. [`Outcome::check_refines`] then says whether a changed program
//! did only what the original allows: where the original has poison or unspecified bits, anything will do.

mod arithmetic;
mod datum;
mod floats;
mod library;
mod machine;
mod memory;
mod outcome;
mod variables;
mod vectors;

use rustc_hash::FxHashMap;

pub use self::{arithmetic::evaluate, datum::*, memory::Memory, outcome::*};
use crate::{
    Align, Binding, Body, Bound, CallTraits, Cond, DataPointer, Definition, EntityRef, Error, Flags, Function,
    InlinedCall, Linkage, Module, Name, Op, Order, Param, Passing, Place, Pos, Result, Rmw, Signature, SlotKind,
    Symbol, SymbolRef, Target, Traits, Type, Value, ValueData, Variable, dominators::Dominators, field, op, verify,
};

/// Answers a call of a function that neither the module nor the runtime library defines.
pub type Externals<'a> = dyn FnMut(&str, &[Datum], &mut Memory) -> Result<Vec<Datum>, Stop> + 'a;

/// A module with its functions at one stage before instruction selection.
pub struct Program<'a> {
    module: &'a Module,
    target: &'static Target,
    functions: FxHashMap<Name, Prepared>,
}

struct Prepared {
    name: Name,
    f: Function,
    dominators: Dominators,
}

impl<'a> Program<'a> {
    /// `function` supplies each definition: `|_, body| body.decoder.decode(target)` gives the input.
    pub fn new(
        module: &'a Module,
        target: &'static Target,
        mut function: impl FnMut(&Name, &Body) -> Result<Function>,
    ) -> Result<Self> {
        let (privates, mut functions) = (module.privates(), FxHashMap::default());
        for (name, body) in module.bodies() {
            let f = function(name, body)?;
            verify(&f).map_err(|error| error.within(name))?;
            if f.placed_values().any(|value| f[value].ty.is_int() && f[value].ty.bits() > Type::MAX_WHOLE_BITS) {
                return Err(Error::unsupported("interpreting an integer of more than 128 bits").within(name));
            }
            // Within a block, ids then tell which value runs first.
            let mut f = f.compacted();
            privates.name_all(&mut f, name);
            functions.insert(name.clone(), Prepared { name: name.clone(), dominators: Dominators::new(&f), f });
        }
        Ok(Self { module, target, functions })
    }

    /// Calls `name` in a fresh copy of the module's data. Each value that runs, and each byte that is reserved or
    /// copied, takes one unit of `fuel`.
    pub fn run(&self, name: &str, args: &[Datum], fuel: u64, externals: &mut Externals) -> Outcome {
        machine::run(self, name, args, fuel, externals)
    }
}

/// Why a run ended before its function returned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Trap,
    /// The program did something that has no meaning.
    Undefined(String),
    /// The meaning depends on the target, as that of assembly does.
    Unsupported(String),
    OutOfFuel,
}

fn undefined<T>(what: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::Undefined(what.into()))
}
