//! Turns an input file into a module, by the fastest way that gives what clang would give for the whole file:
//!
//! 1. Nothing that the last parse read has changed. The result comes from the store (`memo`, `reads`), and no clang runs.
//! 2. The file's leading includes are as they were. Clang parses only the rest (`preamble`).
//! 3. Clang parses it all (`source`).

mod debug_info;
mod instrumentation;
mod memo;
mod outputs;
mod preamble;
mod reads;
mod request;
mod source;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use weir_db::{Counts, checksum};
use weir_driver::{Build, FrontEnd as Report, Store, Way, make::Rule};
use weir_ir::Module;

use self::memo::{History, Memo, Record, check_recordable, rule_path, users_rule_path};
pub use self::memo::{PastBuild, Wanted};
use self::outputs::{List, Outputs, Said, Translation};
use self::preamble::{Experience, Plan};
use self::reads::{Moment, Reads, Run, Survey};
use self::request::path_of;
pub use self::request::{Request, matches};
pub use self::source::{LTO, MODULE_EXTENSIONS, Source, WITHOUT_LTO, asks_for_lto};
use crate::{jobs, output};

pub struct FrontEnd {
    /// The folder of the store.
    store: Option<PathBuf>,
    jobs: Option<NonZeroUsize>,
    /// If it is asked for: the headers of the last file, as far as clang got.
    pub headers: Option<Vec<PathBuf>>,
    /// What clang said of the last file.
    pub messages: Vec<u8>,
}

/// A module, or the object that an earlier build made of it. Its messages and its dependency file have been written.
#[derive(Default)]
pub struct Parsed {
    /// Bitcode, SSA text or the object.
    pub bytes: Vec<u8>,
    /// There is one if `bytes` is the object.
    pub past_build: Option<PastBuild>,
    /// There is none for a module that came without flags.
    pub request: Option<Request>,
    /// There is none for a file that was a module already.
    pub report: Option<Report>,
    outputs: Option<Outputs>,
    memo: Option<Memo>,
    lesson: Option<Lesson>,
}

/// What a parse adds to the store, once its product is known.
struct Lesson {
    wanted: Wanted,
    history: History,
    said: Said,
    rule: Vec<u8>,
    parse_time: Duration,
}

enum Attempt<'a> {
    Parsed(Box<preamble::Parse>),
    MakeBeside(Box<Plan<'a>>, jobs::Allowance),
}

impl FrontEnd {
    pub fn new(store: Option<PathBuf>, jobs: Option<NonZeroUsize>) -> Self {
        Self { store, jobs, headers: None, messages: Vec::new() }
    }

    /// `object` is what clang would have been told to write. `meanwhile` is called whenever clang has been started.
    pub fn run(
        &mut self,
        source: &Source,
        object: &Path,
        wanted: Wanted,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Parsed> {
        self.headers.iter_mut().for_each(Vec::clear);
        self.messages.clear();
        source.check_driver_flags()?;
        if let Some(request) = source.request_of_module()? {
            return Ok(Parsed::module(source.read()?, Some(request)));
        }
        let memo = match Memo::open(self.store.as_deref(), source) {
            Ok(memo) => memo,
            Err(reason) => {
                let outputs = Outputs::new(object)?;
                let Translation { bitcode, request, .. } = self.parse_whole(source, &outputs, &[], meanwhile)?;
                let report =
                    Report { way: Way::Whole, why_not_stored: Some(reason.to_string()), why_no_preamble: None };
                return Ok(Parsed {
                    report: Some(report),
                    outputs: Some(outputs),
                    ..Parsed::module(bitcode, Some(request))
                });
            }
        };
        let mut survey = Survey::default();
        match memo.find(wanted, &mut survey) {
            Some((record, product)) => self.replay(memo, record, product),
            None => self.parse(memo, source, object, wanted, survey, meanwhile),
        }
    }

    fn replay(&mut self, memo: Memo, record: Record, bytes: Vec<u8>) -> Result<Parsed> {
        let Record { reads, request, said, rule, build, parse_time, .. } = record;
        memo.store.count(Counts::of_spared_parse(parse_time));
        self.note_headers(reads.paths());
        self.write_outputs(&said, &request, rule.as_deref())?;
        let report = Report { way: Way::Stored, why_not_stored: None, why_no_preamble: None };
        Ok(Parsed { past_build: build, report: Some(report), memo: Some(memo), ..Parsed::module(bytes, Some(request)) })
    }

    fn parse(
        &mut self,
        memo: Memo,
        source: &Source,
        object: &Path,
        wanted: Wanted,
        mut survey: Survey,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Parsed> {
        let (start, mut history) = (Instant::now(), memo.history());
        let why_not_stored = match &history {
            Ok(history) => history.difference(memo.text_checksum, &mut survey),
            Err(reason) => reason.to_string(),
        };
        let mut report = Report { way: Way::Whole, why_not_stored: Some(why_not_stored), why_no_preamble: None };
        let mut outputs = Outputs::new(object)?;
        let attempt = history.as_mut().ok().map(|history| {
            // An object holds its bitcode then, whose bytes would show how it was parsed.
            ensure!(!asks_for_lto(&source.flags), "the flag `-flto` asks for the bitcode of a whole parse");
            ensure!(!history.request.records_places(), "its checks or counters name places in headers");
            self.try_preamble(&memo, history, &outputs, &mut survey, meanwhile)
        });

        let (translation, recorded) = if let Some(Ok(Attempt::Parsed(parse))) = attempt {
            let preamble::Parse { way, translation, rule, reads } = *parse;
            report.way = way;
            self.write_outputs(&translation.said, &translation.request, Some(&rule))?;
            (translation, reads.map(|reads| (reads, rule)))
        } else {
            let translation = std::thread::scope(|scope| {
                match (attempt, &mut history) {
                    (Some(Ok(Attempt::MakeBeside(plan, core))), Ok(history)) => {
                        report.why_no_preamble = Some("one was made for the next build".into());
                        scope.spawn(move || drop((plan.make(history), core)));
                    }
                    // The attempt may have left files behind.
                    (Some(Err(reason)), _) => {
                        (report.why_no_preamble, outputs) = (Some(reason.to_string()), Outputs::new(object)?)
                    }
                    _ => {}
                }
                self.parse_whole(source, &outputs, source.lists_of_reads(), meanwhile)
            })?;
            let earlier = history.as_ref().ok().map(|history| &history.reads);
            let recorded = record_whole(&memo, &translation.request, &outputs, earlier);
            (translation, recorded)
        };

        let Translation { bitcode, request, said } = translation;
        let lesson = recorded.inspect_err(|excuse| memo.set_excuse(excuse)).ok().map(|(reads, rule)| {
            self.note_headers(reads.paths());
            let mut experience = history.map_or_else(|_| Experience::default(), |history| history.experience);
            experience.update(&memo.text, &said);
            let history = History { text: memo.text_checksum, request: request.clone(), reads, experience };
            Lesson { wanted, history, said, rule, parse_time: start.elapsed() }
        });
        let (report, outputs, memo) = (Some(report), Some(outputs), Some(memo));
        Ok(Parsed { report, outputs, memo, lesson, ..Parsed::module(bitcode, Some(request)) })
    }

    /// Making a preamble takes as long as a whole parse, so with a core to spare the two run side by side.
    fn try_preamble<'a>(
        &self,
        memo: &'a Memo,
        history: &mut History,
        outputs: &Outputs,
        survey: &mut Survey,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Attempt<'a>> {
        let plan = Plan::new(memo, history, survey)?;
        match plan.needs_making().then(|| jobs::claim_second(self.jobs)).flatten() {
            Some(core) => Ok(Attempt::MakeBeside(Box::new(plan), core)),
            None => Ok(Attempt::Parsed(Box::new(plan.parse(history, outputs, meanwhile)?))),
        }
    }

    fn parse_whole(
        &mut self,
        source: &Source,
        outputs: &Outputs,
        lists: &[List],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Translation> {
        let lists: Vec<_> = lists.iter().copied().chain(self.headers.is_some().then_some(List::Entered)).collect();
        let translation = source.parse(outputs, &lists, meanwhile);
        self.note_headers(std::iter::once_with(|| outputs.entered()).flatten());
        translation.inspect(|translation| self.messages.clone_from(&translation.said.messages))
    }

    /// What clang would have written besides the module.
    fn write_outputs(&mut self, said: &Said, request: &Request, rule: Option<&[u8]>) -> Result<()> {
        said.show()?;
        self.messages.clone_from(&said.messages);
        users_rule_path(request).zip(rule).map_or(Ok(()), |(path, rule)| output::write(&path, rule))
    }

    fn note_headers(&mut self, found: impl Iterator<Item = PathBuf>) {
        if let Some(headers) = &mut self.headers {
            headers.extend(found);
        }
    }
}

/// What a whole parse read, and the text of its dependency file.
fn record_whole(
    memo: &Memo,
    request: &Request,
    outputs: &Outputs,
    earlier: Option<&Reads>,
) -> Result<(Reads, Vec<u8>)> {
    check_recordable(request, outputs)?;
    memo.check_text()?;
    let (main, rule) = request
        .single_job()
        .zip(rule_path(request))
        .map(|((_, main), rule)| (path_of(main), rule))
        .context("clang lists no files")?;
    let text = std::fs::read(rule)?;
    let headers = outputs.headers(request, &main, &Rule::parse(&text).context("clang lists no files")?.files)?;
    let start = Moment::of(&outputs.jobs())?;
    let reads =
        Reads::gather(&Run { clang: &memo.clang, request, main: &main, text: &memo.text, headers, start, earlier })?;
    Ok((reads, text))
}

impl Parsed {
    pub fn module(bytes: Vec<u8>, request: Option<Request>) -> Self {
        Self { bytes, request, ..Self::default() }
    }

    /// Takes from `module` the traces of how it was parsed. `object` is what the user asked for.
    pub fn normalize(&mut self, module: &mut Module, object: &Path) {
        let Some(request) = self.request.as_ref().filter(|_| self.report.is_some()) else { return };
        source::restore_command(module, object);
        let using = module.debug_info.as_mut().and_then(|info| debug_info::normalize(Arc::make_mut(info), request));
        if let Some(lesson) = &mut self.lesson {
            lesson.history.experience.inspect(module, using);
        }
    }

    /// Puts what clang wrote besides the module beside the object.
    pub fn publish(&self) -> Result<()> {
        self.outputs.as_ref().map_or(Ok(()), Outputs::publish)
    }

    /// Stores the parse, with the object of `build` if that was wanted.
    pub fn remember(&mut self, build: Option<&Build>) {
        let (Some(memo), Some(outputs), Some(lesson)) = (&self.memo, &self.outputs, self.lesson.take()) else { return };
        let _span = tracing::info_span!("remember").entered();
        memo.set_history(&lesson.history);
        let Lesson { wanted, history: History { request, reads, .. }, said, rule, parse_time } = lesson;
        if reads.check_complete(&request).is_err() {
            return;
        }
        // The assembler has inputs of its own, and these options hold the object's name or ask for other output.
        const BEYOND_THE_OBJECT: &[&str] = &[
            "-record-command-line",
            "-dwarf-debug-flags",
            "-split-dwarf-file",
            "-stack-usage-file",
            "-Rpass*",
            "-coverage-*",
        ];
        let is_self_contained = |build: &&Build| !build.is_assembled && request.find(BEYOND_THE_OBJECT).is_none();
        let build = build.filter(|_| matches!(wanted, Wanted::Object { .. })).filter(is_self_contained);
        let Ok(product) =
            build.map_or_else(|| std::fs::read(outputs.bitcode()).map(Arc::new), |it| Ok(it.object.clone()))
        else {
            return;
        };
        let rule = users_rule_path(&request).map(|_| rule);
        let record = Record {
            reads,
            request,
            said,
            rule,
            product: checksum(&product),
            build: build.map(PastBuild::of),
            parse_time,
        };
        memo.keep(wanted, &record, &product);
    }

    /// Lets `write` add to the store in `folder`, along with what the parse adds.
    pub fn add_to_store(&self, folder: Option<&Path>, write: impl FnOnce(&Store)) {
        match (&self.memo, folder) {
            (Some(memo), _) => write(&memo.store),
            (None, Some(folder)) => {
                let store = crate::store::at(folder);
                write(&store);
                store.flush();
            }
            (None, None) => {}
        }
    }
}
