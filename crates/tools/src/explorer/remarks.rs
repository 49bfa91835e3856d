//! Ties each remark to the call, the loop or the value that it is about, by the names that last through the passes.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use serde::Serialize;
use weir_db::{Db, Global, queries};
use weir_ir::{Function, Name, Pos, Result, Traits};
use weir_object::demangle::demangle_all;
use weir_passes::analysis::loops::{Loops, ROOT};
use weir_passes::pipeline::Phase;

use super::names::{block_name, value_name};
use super::source_text::SourceText;
use crate::answers::{self, Anchored, Event, source::Sources};

#[derive(Serialize)]
pub struct PageRemark {
    kind: String,
    text: String,
    /// The value or block, if any.
    id: String,
    place: usize,
}

#[derive(Default)]
pub struct Anchors {
    /// The calls of the input, in order, by callee and position.
    calls: FxHashMap<(Name, Pos), VecDeque<String>>,
    /// By position, the header of the innermost loop around it, as the vectorizer found it.
    loops: FxHashMap<Pos, String>,
    checks: Vec<(Anchored, String)>,
}

impl Anchors {
    /// Takes what it needs from `body`, as the pass `name` leaves it.
    pub fn look(&mut self, db: &dyn Db, f: Global, name: &str, body: &Function) {
        let next = queries::pass_names().skip_while(|known| *known != name).nth(1);
        if next == Some("inline") {
            for call in body.placed_values().filter(|&value| body.is(value, Traits::CALL)) {
                let Some(callee) = body.direct_callee(call).and_then(|id| f.name_of(db, &body.symbols[id])) else {
                    continue;
                };
                self.calls.entry((callee.clone(), body[call].pos)).or_default().push_back(value_name(body, call));
            }
        } else if next == Some("vectorize") {
            let loops = Loops::new(body, &body.dominators());
            for block in body.blocks().filter(|&block| loops.of(block) != ROOT) {
                let header = block_name(body, loops.all[loops.of(block)].header);
                self.loops
                    .extend(body.values(block).filter_map(|value| Some((body[value].pos.some()?, header.clone()))));
            }
        } else if name == queries::last_pass(Phase::Rewrite) {
            let found = answers::checks(body, &Sources::new(db, f, &body.source));
            self.checks = found.into_iter().map(|check| with_id(body, check)).collect();
        }
    }

    pub fn remarks(
        mut self,
        db: &dyn Db,
        f: Global,
        allocated: &Function,
        sources: &Sources,
        text: &mut SourceText,
    ) -> Result<Vec<PageRemark>> {
        let mut all = Vec::new();
        for decision in answers::decisions(db, f)? {
            let id = match &decision.remark.event {
                Event::Inlined { callee } | Event::NotInlined { callee } => {
                    self.calls.get_mut(&(callee.clone(), decision.pos)).and_then(VecDeque::pop_front)
                }
                _ => self.loops.get(&decision.pos).cloned(),
            };
            all.push((decision, id.unwrap_or_default()));
        }
        all.extend(self.checks);
        all.extend(answers::spills(allocated, sources).into_iter().map(|spill| with_id(allocated, spill)));
        let describe = |(Anchored { remark, pos, .. }, id)| PageRemark {
            kind: remark.event.kind(),
            text: demangle_all(&format!("{}: {}", remark.event, remark.reason)),
            id,
            place: text.place(sources, pos),
        };
        Ok(all.into_iter().map(describe).collect())
    }
}

fn with_id(f: &Function, mut anchored: Anchored) -> (Anchored, String) {
    let id = anchored.value.filter(|&value| f.is_placed(value)).map(|value| value_name(f, value));
    if let (Event::Spilled { value, .. }, Some(id)) = (&mut anchored.remark.event, &id) {
        value.clone_from(id);
    }
    (anchored, id.unwrap_or_default())
}
