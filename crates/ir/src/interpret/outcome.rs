//! What can be seen of a run, and comparing two runs.

use std::collections::BTreeMap;

use super::{Datum, Error, Name, Result, Scalar, Stop, Variable, datum::all_refine};

#[derive(Clone, Debug)]
pub struct Outcome {
    pub results: Result<Vec<Datum>, Stop>,
    pub trace: Vec<Event>,
    /// The bytes of the writable objects that other modules can name, at the end.
    pub data: Vec<(Name, Vec<Scalar>)>,
    /// False if an unspecified bit swayed a branch or an address, so that another correct run could differ in any way.
    pub is_determined: bool,
}

/// A call of an external function that may write memory, a volatile access, a fence or a `DebugTrap`.
#[derive(Clone, Debug)]
pub struct Event {
    /// The callee, or the op and its fields.
    pub name: String,
    /// An address on the stack is unspecified here.
    pub args: Vec<Datum>,
    /// At a call, as [`Outcome::data`].
    pub data: Vec<(Name, Vec<Scalar>)>,
    /// At a call, what a debugger would show.
    pub variables: Variables,
}

/// Each byte that is shown, by the function, its variable and the offset. An inlined call counts as a call, and the
/// innermost call of a function hides the others.
pub type Variables = BTreeMap<(Name, Variable, u32), Scalar>;

impl Outcome {
    /// Says how this run did what `original` does not allow, if it did.
    pub fn check_refines(&self, original: &Self) -> Result<()> {
        for (number, (new, old)) in self.trace.iter().zip(&original.trace).enumerate() {
            if new.name != old.name || !all_refine(&new.args, &old.args) {
                let (new, old) = (format!("{}{:?}", new.name, new.args), format!("{}{:?}", old.name, old.args));
                return Err(Error::new(format!("event {number} is {new}, but was {old}")));
            }
            check_data(&new.data, &old.data).map_err(|error| error.within(format!("event {number}")))?;
        }
        let (new, old) = (&self.results, &original.results);
        match (new, old) {
            (_, Err(Stop::Undefined(_))) | (Err(Stop::OutOfFuel), Err(Stop::OutOfFuel)) => return Ok(()),
            (Err(Stop::Trap), Err(Stop::Trap)) => {}
            (Ok(new), Ok(old)) if all_refine(new, old) => check_data(&self.data, &original.data)?,
            _ => return Err(Error::new(format!("the result is {new:?}, but was {old:?}"))),
        }
        match (self.trace.len(), original.trace.len()) {
            (new, old) if new == old => Ok(()),
            (new, old) => Err(Error::new(format!("there are {new} events, but were {old}"))),
        }
    }

    /// Names a variable that shows what it did not hold in `original`, if one does. To show nothing is never wrong.
    pub fn check_variables(&self, original: &Self) -> Result<()> {
        for (number, (new, old)) in self.trace.iter().zip(&original.trace).enumerate() {
            for (key @ (function, variable, offset), byte) in &new.variables {
                // A debugger shows the bits even of poison.
                let (shown, held) = (Scalar { is_poison: false, ..*byte }, old.variables.get(key));
                if !held.is_some_and(|&held| shown.refines(held)) {
                    let place = format!("at event {number}, byte {offset} of {variable} in `{function}`");
                    return Err(Error::new(format!("{place} shows {shown:?}, but held {held:?}")));
                }
            }
        }
        Ok(())
    }
}

fn check_data(new: &[(Name, Vec<Scalar>)], old: &[(Name, Vec<Scalar>)]) -> Result<()> {
    for ((name, new), (_, old)) in new.iter().zip(old) {
        if let Some(at) = new.iter().zip(old).position(|(new, &old)| !new.refines(old)) {
            return Err(Error::new(format!("byte {at} of `{name}` is {:?}, but was {:?}", new[at], old[at])));
        }
    }
    Ok(())
}
