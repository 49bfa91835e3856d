//! Why the code is as it is: what was and was not inlined, which checks remain, and what loops keep on the stack.

use std::{
    collections::BTreeMap,
    fmt::{self, Display, Formatter},
};

use serde::Serialize;
use weir_db::{Db, Global, queries};
use weir_ir::{Cond, EntityRef, Function, Name, Note, Pos, Result, Traits, Value, op};
use weir_passes::{
    analysis::{
        checks::passing_value,
        loops::{Loops, ROOT},
    },
    pipeline::Phase,
};

use super::{Place, reloaded_by, source::Sources, spilled_by};
use crate::Inspector;

#[derive(Debug, Serialize)]
pub struct Remarks {
    pub name: Name,
    pub remarks: Vec<Remark>,
}

#[derive(Debug, Serialize)]
pub struct Remark {
    #[serde(flatten)]
    pub event: Event,
    pub reason: &'static str,
    pub place: Option<Place>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Event {
    Inlined {
        callee: Name,
    },
    NotInlined {
        callee: Name,
    },
    /// A branch that ends the program or throws on one side.
    Check {
        /// `nil`, `bounds` or `other`.
        of: &'static str,
        depth: u32,
    },
    /// The function is too large for full treatment, so some of its values stay in memory.
    OverBudget {
        values: usize,
    },
    /// A loop runs this many iterations at once.
    Vectorized {
        lanes: u32,
    },
    NotVectorized,
    /// A loop, not counting those inside it, stores a value to its spill slot or reads it from there.
    Spilled {
        value: String,
        variables: Vec<Name>,
        depth: u32,
        stores: usize,
        loads: usize,
    },
}

/// A remark, with the position that it is about and the value if it is about one.
pub(crate) struct Anchored {
    pub remark: Remark,
    pub pos: Pos,
    pub value: Option<Value>,
}

impl Inspector {
    /// The fate of each direct call in a function, then the checks that remain, then its spills in loops.
    pub fn remarks(&self, function: &str) -> Result<Remarks> {
        self.query(function, |db, f| {
            let mut remarks = decisions(db, f)?;
            let optimized = queries::after_phase(db, f, Phase::Rewrite)?;
            remarks.extend(checks(&optimized, &Sources::new(db, f, &optimized.source)));
            let allocated = queries::allocated(db, f)?;
            remarks.extend(spills(&allocated, &Sources::new(db, f, &allocated.source)));
            Ok(Remarks { name: function.into(), remarks: remarks.into_iter().map(|it| it.remark).collect() })
        })
    }
}

impl Anchored {
    fn new(event: Event, reason: &'static str, pos: Pos, sources: &Sources) -> Self {
        Self { remark: Remark { event, reason, place: sources.place(pos) }, pos, value: None }
    }
}

/// What the inliner decided, and then what other passes noted.
pub(crate) fn decisions(db: &dyn Db, f: Global) -> Result<Vec<Anchored>> {
    let (calls, ids) = queries::inlining(db, f).clone()?;
    let sources = Sources::new(db, f, &ids);
    let remark = |queries::Inlining { callee, call, is_inlined, reason }| {
        let event = if is_inlined { Event::Inlined { callee } } else { Event::NotInlined { callee } };
        Anchored::new(event, reason, call, &sources)
    };
    let mut remarks: Vec<_> = calls.into_iter().map(remark).collect();
    remarks.sort_by(|a, b| a.remark.place.cmp(&b.remark.place));
    let (notes, ids) = queries::notes(db, f).clone()?;
    remarks.extend(noted(notes, &Sources::new(db, f, &ids)));
    Ok(remarks)
}

fn noted(mut notes: Vec<(Pos, Note)>, sources: &Sources) -> Vec<Anchored> {
    // A pass that runs several times notes the same each time, and the last counts.
    notes.reverse();
    notes.dedup_by(
        |a, b| matches!((a.1, b.1), (Note::OverBudget { reason: a, .. }, Note::OverBudget { reason: b, .. }) if a == b),
    );
    let remark = |(pos, note)| {
        let (event, reason) = match note {
            Note::OverBudget { values, reason } => (Event::OverBudget { values }, reason),
            Note::Vectorized { lanes } => (Event::Vectorized { lanes }, "its iterations are independent"),
            Note::NotVectorized { reason } => (Event::NotVectorized, reason),
        };
        Anchored::new(event, reason, pos, sources)
    };
    notes.into_iter().rev().map(remark).collect()
}

/// `f` is optimized.
pub(crate) fn checks(f: &Function, sources: &Sources) -> Vec<Anchored> {
    let loops = Loops::new(f, &f.dominators());
    let remark = |block| {
        let branch = f.terminator(block);
        let condition = f.arg(branch, 0);
        let comparison = (f[condition].op == op::Cmp).then(|| (Cond::from_aux(f[condition].aux), f.arg(condition, 1)));
        let (of, reason) = match comparison {
            Some((_, right)) if f[right].ty.is_ptr() && f.constant(right) == Some(0) => {
                ("nil", "the pointer may be null")
            }
            Some((cond, _)) if !cond.is_equality() => ("bounds", "the number may be out of range"),
            _ => ("other", "the condition may fail"),
        };
        let pos = first_placed(f, sources, [branch, condition]);
        Anchored {
            value: Some(branch),
            ..Anchored::new(Event::Check { of, depth: loops.depth(block) }, reason, pos, sources)
        }
    };
    let mut remarks: Vec<_> = f.blocks().filter(|&block| passing_value(f, block).is_some()).map(remark).collect();
    remarks.sort_by(|a, b| a.remark.place.cmp(&b.remark.place));
    remarks
}

/// The first position of `values` that has a place in the source.
fn first_placed(f: &Function, sources: &Sources, values: impl IntoIterator<Item = Value>) -> Pos {
    values.into_iter().map(|value| f[value].pos).find(|&pos| sources.place(pos).is_some()).unwrap_or(Pos::NONE)
}

/// What one loop does with the slot of one value.
struct Traffic {
    stores: usize,
    loads: usize,
    first: Value,
}

/// `f` is allocated.
pub(crate) fn spills(f: &Function, sources: &Sources) -> Vec<Anchored> {
    let loops = Loops::new(f, &f.dominators());
    let mut makes_calls = vec![false; loops.all.len()];
    let mut traffic = BTreeMap::new();
    for instruction in f.placed_values() {
        let id = loops.of(f[instruction].block());
        makes_calls[id] |= f.is(instruction, Traits::CALL);
        let none = || Traffic { stores: 0, loads: 0, first: instruction };
        if let Some(value) = spilled_by(f, instruction).filter(|_| id != ROOT) {
            traffic.entry((id, value)).or_insert_with(none).stores += 1;
        }
        if let Some(value) = reloaded_by(f, instruction).filter(|_| id != ROOT) {
            traffic.entry((id, value)).or_insert_with(none).loads += 1;
        }
    }
    for id in (1..loops.all.len()).rev() {
        makes_calls[loops.all[id].parent] |= makes_calls[id];
    }

    let variables = sources.variable_names(f);
    let remarks = traffic.into_iter().map(|((id, value), Traffic { stores, loads, first })| {
        let onwards = std::iter::successors(Some(first), |&instruction| f.next(instruction));
        let (variables, depth) = (variables[value.index()].clone(), loops.all[id].depth);
        let event = Event::Spilled { value: f.display_operand(value).to_string(), variables, depth, stores, loads };
        let reason = match makes_calls[id] {
            true => "the loop makes calls, and it got no register that survives them",
            false => "other values took the registers that it can use",
        };
        Anchored {
            value: Some(value),
            ..Anchored::new(event, reason, first_placed(f, sources, onwards.chain([value])), sources)
        }
    });
    remarks.collect()
}

impl Display for Remarks {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for Remark { event, reason, place } in &self.remarks {
            place.iter().try_for_each(|place| write!(out, "{place}: "))?;
            writeln!(out, "in {}: {event}: {reason}", self.name)?;
        }
        Ok(())
    }
}

impl Event {
    /// As in JSON.
    pub fn kind(&self) -> String {
        serde_json::json!(self)["kind"].as_str().unwrap_or_default().into()
    }
}

impl Display for Event {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Inlined { callee } => write!(out, "inlined {callee}"),
            Self::NotInlined { callee } => write!(out, "did not inline {callee}"),
            Self::OverBudget { values } => write!(out, "kept {values} values in memory"),
            Self::Vectorized { lanes } => write!(out, "vectorized a loop with {lanes} lanes"),
            Self::NotVectorized => write!(out, "did not vectorize a loop"),
            Self::Check { of, depth } => {
                write!(out, "kept a {}check", if *of == "other" { String::new() } else { format!("{of} ") })?;
                if *depth == 0 { Ok(()) } else { write!(out, " in a loop of depth {depth}") }
            }
            Self::Spilled { value, variables, depth, stores, loads } => {
                let subject = if variables.is_empty() { value.clone() } else { variables.join(" = ") };
                write!(out, "spilled {subject} in a loop of depth {depth} (stores {stores}, loads {loads})")
            }
        }
    }
}
