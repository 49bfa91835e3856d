//! Adds up Chrome traces. Each moment of a thread counts for the innermost span that is open on it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

/// Times are in microseconds.
#[derive(Default)]
pub struct Sums {
    pub modules: usize,
    pub wall: f64,
    /// The part of `wall` in which some thread was at work inside a span.
    pub covered: f64,
    pub passes: BTreeMap<String, Tally>,
    /// Queries without their passes, and all other spans.
    pub steps: BTreeMap<String, Tally>,
    /// By input and name.
    pub functions: BTreeMap<(String, String), f64>,
    pub rules: BTreeMap<String, u64>,
    /// By the names of the open spans, joined by `;`.
    pub stacks: BTreeMap<String, f64>,
    pub compiled: u64,
    pub reused: u64,
    pub peak_bytes: u64,
}

#[derive(Default)]
pub struct Tally {
    pub time: f64,
    pub runs: u64,
}

#[derive(Deserialize)]
struct Event<'a> {
    ph: char,
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow, default)]
    cat: Cow<'a, str>,
    tid: u64,
    #[serde(default)]
    ts: f64,
    #[serde(default)]
    args: BTreeMap<String, String>,
}

struct Open<'a> {
    begin: &'a Event<'a>,
    function: Option<&'a String>,
    stack: String,
    in_children: f64,
}

impl Sums {
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        let text = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let events: Vec<Event> = serde_json::from_slice(&text)
            .with_context(|| format!("{} is not a complete trace of Weir's", path.display()))?;
        let input = events.iter().find_map(|event| event.args.get("input")).cloned().unwrap_or_default();
        let mut threads: BTreeMap<u64, Vec<Open>> = BTreeMap::new();
        let mut busy = Vec::new();
        for event in &events {
            let open = threads.entry(event.tid).or_default();
            match event.ph {
                'B' => open.push(Open::new(event, open.last())),
                'E' => {
                    let Some(span) = open.pop() else { continue };
                    open.last_mut().into_iter().for_each(|parent| parent.in_children += event.ts - span.begin.ts);
                    if span.begin.cat != "wait" {
                        busy.push((span.begin.ts, event.ts));
                        self.add_span(span, event.ts, &input);
                    }
                }
                'i' => self.add_count(event),
                _ => {}
            }
        }
        busy.sort_by(|a, b| a.0.total_cmp(&b.0));
        let first = busy.first().map_or(0.0, |span| span.0);
        let mut reached = first;
        for (start, end) in busy {
            self.covered += end.max(reached) - start.max(reached);
            reached = reached.max(end);
        }
        self.wall += reached - first;
        self.modules += 1;
        Ok(())
    }

    fn add_span(&mut self, span: Open, end: f64, input: &str) {
        let time = end - span.begin.ts - span.in_children;
        let table = if span.begin.cat == "pass" { &mut self.passes } else { &mut self.steps };
        let tally = table.entry(span.begin.name.to_string()).or_default();
        (tally.time, tally.runs) = (tally.time + time, tally.runs + 1);
        if let Some(function) = span.function {
            *self.functions.entry((input.into(), function.clone())).or_default() += time;
        }
        *self.stacks.entry(span.stack).or_default() += time;
    }

    fn add_count(&mut self, event: &Event) {
        let number = |name: &str| event.args.get(name).and_then(|text| text.parse::<u32>().ok()).map_or(0, u64::from);
        self.compiled += number("compiled");
        self.reused += number("reused");
        let peak = event.args.get("peak_bytes").and_then(|text| text.parse().ok());
        self.peak_bytes = self.peak_bytes.max(peak.unwrap_or(0));
        if let Some(rule) = event.args.get("rule") {
            *self.rules.entry(rule.clone()).or_default() += number("count");
        }
    }
}

impl<'a> Open<'a> {
    fn new(begin: &'a Event, parent: Option<&Self>) -> Self {
        let own = begin.args.get("function");
        // Which query first demands another is chance, so each starts a stack of its own.
        let stack = match parent.filter(|parent| own.is_none() && parent.begin.cat != "wait") {
            Some(parent) => format!("{};{}", parent.stack, begin.name),
            None => begin.name.to_string(),
        };
        Self { begin, function: own.or(parent.and_then(|parent| parent.function)), stack, in_children: 0.0 }
    }
}
