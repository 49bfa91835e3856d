//! Why the code is as it is: what was and was not inlined, which checks remain, and what loops keep on the stack.

use std::{
    collections::BTreeMap,
    fmt::{self, Display, Formatter},
};

use serde::Serialize;
use weir_db::queries;
use weir_ir::{Cond, EntityRef, Function, Name, Note, Pos, Result, Traits, op};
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

impl Inspector {
    /// The fate of each direct call in a function, then the checks that remain, then its spills in loops.
    pub fn remarks(&self, function: &str) -> Result<Remarks> {
        self.query(function, |db, f| {
            let (calls, ids) = queries::inlining(db, f)?;
            let sources = Sources::new(db, f, &ids);
            let remark = |queries::Inlining { callee, call, is_inlined, reason }| {
                let event = if is_inlined { Event::Inlined { callee } } else { Event::NotInlined { callee } };
                Remark { event, reason, place: sources.place(call) }
            };
            let mut remarks: Vec<_> = calls.into_iter().map(remark).collect();
            remarks.sort_by(|a, b| a.place.cmp(&b.place));
            let (notes, ids) = queries::notes(db, f)?;
            remarks.extend(noted(notes, &Sources::new(db, f, &ids)));
            let optimized = queries::after_phase(db, f, Phase::Rewrite)?;
            remarks.extend(checks(&optimized, &Sources::new(db, f, &optimized.source)));
            let allocated = queries::allocated(db, f)?;
            remarks.extend(spills(&allocated, &Sources::new(db, f, &allocated.source)));
            Ok(Remarks { name: function.into(), remarks })
        })
    }
}

fn noted(mut notes: Vec<(Pos, Note)>, sources: &Sources) -> Vec<Remark> {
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
        Remark { event, reason, place: sources.place(pos) }
    };
    notes.into_iter().rev().map(remark).collect()
}

fn checks(f: &Function, sources: &Sources) -> Vec<Remark> {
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
        let place = sources.place(f[branch].pos).or_else(|| sources.place(f[condition].pos));
        Remark { event: Event::Check { of, depth: loops.depth(block) }, reason, place }
    };
    let mut remarks: Vec<_> = f.blocks().filter(|&block| passing_value(f, block).is_some()).map(remark).collect();
    remarks.sort_by(|a, b| a.place.cmp(&b.place));
    remarks
}

fn spills(f: &Function, sources: &Sources) -> Vec<Remark> {
    let loops = Loops::new(f, &f.dominators());
    let mut makes_calls = vec![false; loops.all.len()];
    // By loop and value: the stores, the loads, and the first of either.
    let mut traffic = BTreeMap::new();
    for instruction in f.placed_values() {
        let id = loops.of(f[instruction].block());
        makes_calls[id] |= f.is(instruction, Traits::CALL);
        for (direction, value) in [spilled_by(f, instruction), reloaded_by(f, instruction)].into_iter().enumerate() {
            if let Some(value) = value.filter(|_| id != ROOT) {
                traffic.entry((id, value)).or_insert(([0; 2], instruction)).0[direction] += 1;
            }
        }
    }
    for id in (1..loops.all.len()).rev() {
        makes_calls[loops.all[id].parent] |= makes_calls[id];
    }

    let variables = sources.variable_names(f);
    let remarks = traffic.into_iter().map(|((id, value), ([stores, loads], first))| {
        let onwards = std::iter::successors(Some(first), |&instruction| f.next(instruction));
        let (variables, depth) = (variables[value.index()].clone(), loops.all[id].depth);
        Remark {
            event: Event::Spilled { value: f.display_operand(value).to_string(), variables, depth, stores, loads },
            reason: match makes_calls[id] {
                true => "the loop makes calls, and it got no register that survives them",
                false => "other values took the registers that it can use",
            },
            place: onwards.chain([value]).find_map(|instruction| sources.place(f[instruction].pos)),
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
