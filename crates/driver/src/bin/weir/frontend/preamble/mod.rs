//! Parsing a file after its preamble: the leading includes, precompiled.
//!
//! This module decides which preamble to use, and when a new one will pay. It only advises. `job` makes and uses one,
//! and fails wherever the result might differ from that of a whole parse.

mod job;
mod leading;
mod order;
mod renames;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use weir_db::checksum;
use weir_driver::{Config, Session, Way};
use weir_ir::Module;

use self::job::{Job, OtherMessages, Preamble, Precompiled, Rest};
use self::leading::{Cut, Leading, has_includes_or_pragmas};
use self::order::Order;
use super::memo::{History, Memo};
use super::outputs::{Outputs, Said, Translation};
use super::reads::{Hazard, Header, Reads, Survey};

/// Fewer bytes of headers are parsed in about the time that it takes to load them. The usual ones of C have a third of it.
const LEAST_HEADER_BYTES: u64 = 600 << 10;
/// A byte of the file's own code takes as long as this many of headers, most of which are never used.
const WEIGHT_OF_OWN_CODE: u64 = 8;
/// How much of the parse a preamble must save. One that ends before the last include must win back its cost at its first use.
const LEAST_PERCENT_SAVED: u64 = 50;
const LEAST_PERCENT_SAVED_BY_PART: u64 = 70;
/// A longer preamble replaces one that holds if it saves this much more.
const LEAST_PERCENT_MORE: u64 = 25;
/// A precompiled header is about this many times as large as its sources.
const GROWTH: u64 = 4;
/// The most builds to wait before another try.
const LONGEST_WAIT: u32 = 31;

/// The first may be the edit's doing.
const MOST_DISAGREEMENTS: u32 = 2;
const OTHER_ORDER: &str = "with a precompiled header, clang changes the order of what the headers define";

/// What the earlier builds of a command have shown.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Experience {
    /// The checksums of the directives before each cut, as of the last build.
    cuts: Vec<u128>,
    /// The header with a `using` that debug information must describe.
    header_with_using: Option<String>,
    order: Order,
    /// How often a preamble has given another order, since the headers changed.
    disagreements: u32,
    /// The messages would read otherwise after a preamble.
    has_other_messages: bool,
    /// How many builds in a row a preamble would have paid, and none was made.
    waited: u32,
    /// How many to wait. It doubles with each preamble that is made, until one is used again.
    patience: u32,
    /// Why the last try failed.
    failure: Option<String>,
}

pub struct Parse {
    pub way: Way,
    pub translation: Translation,
    /// The text of the dependency file.
    pub rule: Vec<u8>,
    pub reads: Result<Reads>,
}

/// Which preamble a build is to use.
pub struct Plan<'a> {
    memo: &'a Memo,
    leading: Leading<'a>,
    cut: Cut,
    /// There is none if it is yet to be made.
    stored: Option<Precompiled>,
}

impl<'a> Plan<'a> {
    /// Fails with why the whole file must be parsed.
    pub fn new(memo: &'a Memo, history: &mut History, survey: &mut Survey) -> Result<Self> {
        let History { request, reads, experience, .. } = history;
        let leading = Leading::of(&memo.text);
        ensure!(!leading.cuts.is_empty(), "the file does not begin with includes");
        ensure!(bytes(&reads.headers) >= LEAST_HEADER_BYTES, "its headers are too small to gain from one");
        reads.check_tools(survey)?;
        if reads.first_changed_header(survey).is_some() {
            experience.disagreements = 0;
        }
        experience.check()?;

        let stored = longest_stored(memo, &Job::new(memo, request)?, &leading, survey);
        let worth_making = experience.choose(memo, reads, &leading, stored.as_ref().map(|(cut, _)| *cut), survey);
        let (cut, stored) = match (worth_making, stored) {
            (Ok(cut), _) => (cut, None),
            (Err(_), Some((cut, precompiled))) => (cut, Some(precompiled)),
            (Err(reason), None) => return Err(reason),
        };
        Ok(Self { memo, leading, cut, stored })
    }

    pub fn needs_making(&self) -> bool {
        self.stored.is_none()
    }

    /// Makes the preamble and stores it.
    pub fn make(&self, history: &mut History) -> Result<Precompiled> {
        let made = Job::new(self.memo, &history.request)?.make(self.directives(), &history.reads);
        history.experience.failure = made.as_ref().err().map(ToString::to_string);
        made
    }

    /// Fails with why the whole file must be parsed after all.
    pub fn parse(mut self, history: &mut History, outputs: &Outputs, meanwhile: &mut dyn FnMut()) -> Result<Parse> {
        let way = if self.needs_making() { Way::NewPreamble } else { Way::Preamble };
        let mut precompiled = self.stored.take().map_or_else(|| self.make(history), Ok)?;
        let (History { request, reads, experience, .. }, preamble) = (history, &precompiled.preamble);
        check_rest(self.memo, preamble, self.cut)?;
        let is_comparable = || experience.has_seen(self.directives()) && reads.has_all_headers_of(&preamble.reads);
        ensure!(preamble.is_trusted || is_comparable(), "the stored one has not been compared with a whole parse yet");

        let job = Job::new(self.memo, request)?;
        let rest = job.finish(&precompiled, self.directives(), self.cut.end, outputs, meanwhile);
        experience.has_other_messages = rest.as_ref().is_err_and(|error| error.is::<OtherMessages>());
        let Rest { translation, rule, reads } = rest?;
        if !preamble.is_trusted {
            experience.check_order(&translation.bitcode)?;
            precompiled.preamble.is_trusted = true;
            job.keep(self.directives(), &precompiled.preamble);
        }
        if way == Way::Preamble {
            experience.patience = 0;
        }
        Ok(Parse { way, translation, rule: rule.text(), reads })
    }

    fn directives(&self) -> &[u8] {
        self.leading.directives(self.cut)
    }
}

fn bytes(headers: &[Header]) -> u64 {
    headers.iter().map(|header| header.bytes).sum()
}

fn longest_stored(memo: &Memo, job: &Job, leading: &Leading, survey: &mut Survey) -> Option<(Cut, Precompiled)> {
    let _span = tracing::info_span!("find preamble").entered();
    let key = |cut: Cut| job.key(leading.directives(cut));
    memo.store.prefetch(leading.cuts.iter().copied().map(key).collect());
    leading.cuts.iter().rev().find_map(|&cut| {
        let mut file = None;
        let preamble = memo.variant(key(cut), |preamble: &Preamble| {
            let is_usable = preamble.holds(survey) && check_rest(memo, preamble, cut).is_ok();
            file = is_usable.then(|| memo.store.files().get(preamble.file)).flatten();
            file.is_some()
        })?;
        Some((cut, Precompiled { preamble, file: file? }))
    })
}

fn check_rest(memo: &Memo, preamble: &Preamble, cut: Cut) -> Result<()> {
    preamble
        .check_allows_directives()
        .or_else(|error| if has_includes_or_pragmas(&memo.text[cut.end..]) { Err(error) } else { Ok(()) })
}

impl Experience {
    /// Learns from a parse of `text`.
    pub fn update(&mut self, text: &[u8], said: &Said) {
        let leading = Leading::of(text);
        self.cuts = leading.cuts.iter().map(|&cut| checksum(leading.directives(cut))).collect();
        let has_include_stack = memchr::memmem::find(&said.messages, b"included from").is_some();
        self.has_other_messages =
            has_include_stack || said.is_coloured() || self.has_other_messages && !said.is_empty();
    }

    /// Learns from the module of that parse.
    pub fn inspect(&mut self, module: &Module, header_with_using: Option<String>) {
        self.order = Order::of(module);
        self.header_with_using = header_with_using;
    }

    fn has_seen(&self, directives: &[u8]) -> bool {
        self.cuts.contains(&checksum(directives))
    }

    fn check_order(&mut self, bitcode: &[u8]) -> Result<()> {
        let module = Session::new(Config { jobs: 1, ..Config::default() })?.read("", bitcode.into())?;
        let agrees = Order::of(&module).agrees_with(&self.order);
        self.disagreements = if agrees { 0 } else { self.disagreements + 1 };
        ensure!(agrees, OTHER_ORDER);
        Ok(())
    }

    /// Fails if a parse after a preamble would have to be done again.
    fn check(&self) -> Result<()> {
        ensure!(self.disagreements < MOST_DISAGREEMENTS, OTHER_ORDER);
        ensure!(!self.has_other_messages, OtherMessages);
        let refuse = |header| bail!("the debug information describes a `using` in `{header}`");
        self.header_with_using.as_ref().map_or(Ok(()), refuse)
    }

    /// Where a preamble should end that is worth making now. `reads` are those of the last build.
    fn choose(
        &mut self,
        memo: &Memo,
        reads: &Reads,
        leading: &Leading,
        stored: Option<Cut>,
        survey: &mut Survey,
    ) -> Result<Cut> {
        let waited = std::mem::take(&mut self.waited);
        ensure!(stored.as_ref() != leading.cuts.last(), "the longest is stored");
        let (headers, changed) = (&*reads.headers, reads.first_changed_header(survey));
        let is_steady = |&&cut: &&Cut| {
            let is_old = self.has_seen(leading.directives(cut));
            is_old && changed.is_none_or(|changed| changed >= headers_before(cut, leading, headers))
        };
        let unsteady = || match changed {
            Some(changed) => format!("`{}` has just changed", headers[changed].path.display()),
            None => "its includes have just changed".into(),
        };
        let cut = *leading.cuts.iter().rfind(is_steady).with_context(unsteady)?;
        let is_part = Some(&cut) != leading.cuts.last();

        let saved_by = |cut| bytes(&headers[..headers_before(cut, leading, headers)]);
        let work = bytes(headers) + WEIGHT_OF_OWN_CODE * memo.text.len() as u64;
        let least = if is_part { LEAST_PERCENT_SAVED_BY_PART } else { LEAST_PERCENT_SAVED };
        if 100 * saved_by(cut) < least * work {
            bail!(if is_part { unsteady() } else { "most of the work is in the file's own code".into() });
        }
        let is_better = |stored| 100 * saved_by(cut) >= (100 + LEAST_PERCENT_MORE) * saved_by(stored);
        ensure!(stored.is_none_or(is_better), "one nearly as long is stored");
        let mut hazards = vec![Hazard::Clock, Hazard::ComputedProbe, Hazard::Unprecompilable];
        hazards.extend(has_includes_or_pragmas(&memo.text[cut.end..]).then_some(Hazard::OpenPush));
        hazards.into_iter().try_for_each(|hazard| reads.exclude_from_headers(hazard))?;

        // A header's edit reaches many files at once, whose preambles must not push each other out.
        let room = memo.store.files().room().context("the store cannot be written")?;
        ensure!(!is_part || room > GROWTH * saved_by(cut), unsteady());
        // One edit of a header says little of the next.
        if waited < self.patience + u32::from(is_part) {
            self.waited = waited + 1;
            let wasted = || if is_part { unsteady() } else { "the last one was never used".into() };
            bail!(self.failure.clone().unwrap_or_else(wasted));
        }
        self.patience = (2 * self.patience + 1).min(LONGEST_WAIT);
        Ok(cut)
    }
}

/// About how many of `headers`, which are in the order of reading, the directives before `cut` bring in.
fn headers_before(cut: Cut, leading: &Leading, headers: &[Header]) -> usize {
    let place = |name: &&Path| headers.iter().position(|header| Path::new(&header.path).ends_with(name));
    let (earlier, later) = leading.includes.split_at(cut.includes);
    let last = earlier.iter().filter_map(place).max();
    later.iter().filter_map(place).filter(|&place| Some(place) > last).min().unwrap_or(headers.len())
}
