//! The one path from a source file to an object, with all that the environment asks of it.

use std::ffi::OsStr;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use weir_db::Counts;
use weir_driver::program::{Flags, Interest, Part, Program, ProgramBuild};
use weir_driver::{Build, Config, Explanation, Scratch, Session, Stats, ir::Module};

use crate::frontend::{FrontEnd, Parsed, PastBuild, Source, Wanted, asks_for_lto};
use crate::progress::Progress;
use crate::trace::Tracer;
use crate::{fallback, jobs, output, store, toolchain, variable};
use crate::{fat_objects::Appendix, linked::Linked, provenance::Provenance};

/// A smaller module is done before more threads would have started.
const BYTES_WORTH_THREADS: usize = 16 << 10;

pub struct Compiler {
    config: Config,
    jobs: Option<NonZeroUsize>,
    bytes_worth_threads: usize,
    tracer: Option<Rc<Tracer>>,
    front_end: FrontEnd,
    /// An object from the store will not do.
    needs_module: bool,
    /// Lives on from one build to the next.
    session: Option<Session>,
    /// Those of earlier modules, which wait to be freed.
    finished: Vec<Session>,
}

pub struct Built {
    pub stats: Stats,
    /// The files that the module's assembly read.
    pub included: Vec<PathBuf>,
}

impl Compiler {
    /// The environment decides what the arguments leave open.
    pub fn new(mut config: Config, jobs: Option<NonZeroUsize>, trace: Option<PathBuf>) -> Result<Self> {
        config.verify |= variable("WEIR_VERIFY").is_some_and(|value| value != "0");
        let limit = variable("WEIR_BISECT").map(|limit| limit.to_string_lossy().parse());
        config.bisect = limit.transpose().context("WEIR_BISECT must be a number")?;
        (config.jobs, config.keep_stages, config.store_limit) = (1, false, store::limit()?);
        let jobs = if jobs.is_some() { jobs } else { jobs::requested()? };
        let (front_end, tracer) = (FrontEnd::new(config.store.clone(), jobs), Tracer::install(trace).map(Rc::new));
        let needs_module = config.bisect.is_some() || variable("WEIR_BISECT_LOG").is_some();
        let bytes_worth_threads = BYTES_WORTH_THREADS;
        Ok(Self {
            config,
            jobs,
            bytes_worth_threads,
            tracer,
            front_end,
            needs_module,
            session: None,
            finished: Vec::new(),
        })
    }

    /// Makes later builds and queries of one module reuse the stages of earlier ones.
    pub fn keep_stages(&mut self) {
        self.config.keep_stages = true;
        self.load_every_module();
    }

    /// Makes each build leave its module in the session, even if the store has the object.
    pub fn load_every_module(&mut self) {
        self.needs_module = true;
    }

    /// Gives even a small module all threads, for other modules to share.
    pub fn use_all_threads(&mut self) {
        self.bytes_worth_threads = 0;
    }

    /// Makes [`headers`](Self::headers) answer from now on.
    pub fn list_headers(&mut self) {
        self.front_end.headers = Some(Vec::new());
    }

    /// Those of the last source file, as far as clang got.
    pub fn headers(&self) -> &[PathBuf] {
        self.front_end.headers.as_deref().unwrap_or(&[])
    }

    /// Goes on with the module and the trace of `earlier`.
    pub fn take_over(&mut self, earlier: &mut Self) {
        self.session = earlier.session.take();
        self.tracer = self.tracer.take().or(earlier.tracer.take());
    }

    pub fn session(&mut self) -> Option<&mut Session> {
        self.session.as_mut()
    }

    /// Says whether later builds optimize.
    pub fn optimize(&mut self, optimize: bool) {
        self.config.optimize = optimize;
    }

    /// Makes builds write assembler text.
    pub fn write_text(&mut self) {
        self.config.assembler_text = true;
    }

    pub fn build(&mut self, source: &Source, object: &Path) -> Result<Built> {
        self.build_as(source, object, object)
    }

    /// Writes the object to `object`, and names other outputs as if it went to `stated`.
    pub fn build_as(&mut self, source: &Source, object: &Path, stated: &Path) -> Result<Built> {
        output::ensure_distinct(&source.path, object)?;
        match self.build_itself(source, object, stated) {
            Err(refusal) if falls_back(&refusal) && source.suits_llvm() => {
                fallback::compile(source.whole_compilation()?, object, &refusal, &self.front_end.messages)?;
                append_stats(&source.path, Stats::default(), None, true)?;
                Ok(Built { stats: Stats::default(), included: Vec::new() })
            }
            built => built,
        }
    }

    fn build_itself(&mut self, source: &Source, object: &Path, stated: &Path) -> Result<Built> {
        let tracer = self.tracer.clone();
        let _recording = tracer.as_ref().map(|tracer| tracer.record(&source.path)).transpose()?;
        let settings =
            weir_db::fingerprint(&format!("{:?}", Config { store: None, store_limit: 0, ..self.config.clone() }));
        let mut parsed =
            self.parse(source, stated, if self.needs_module { Wanted::Module } else { Wanted::Object { settings } })?;
        let (input, front_end) = (store::key(&source.path), parsed.report.clone());
        let folder = self.config.store.clone();
        let record = |parsed: &Parsed, object: &[u8], explanation: Explanation, manifest| {
            parsed.add_to_store(folder.as_deref(), |store| {
                // The session's own explanation lacks the way that the file took.
                if explanation.front_end.is_some() {
                    explanation.record(store, manifest);
                }
                Provenance::note_object(store, object, source, manifest);
            });
        };

        if let Some(PastBuild { stats, manifest, warnings }) = parsed.past_build.take() {
            report(&source.path, &warnings, stats, front_end.as_ref())?;
            output::write(object, &parsed.bytes)?;
            folder.iter().for_each(|folder| store::at(folder).count(Counts::of_build(stats, Duration::ZERO)));
            record(&parsed, &parsed.bytes, Explanation { input, stats, recompiled: Vec::new(), front_end }, manifest);
            return Ok(Built { stats, included: Vec::new() });
        }
        let lists_stack_usage = parsed.request.as_ref().is_some_and(|request| request.has("-stack-usage-file"));
        let remarks = parsed.request.clone().filter(|request| request.find(crate::remarks::OPTIONS).is_some());
        let appendix = self.appendix(source, &parsed, stated);
        let work = |session: &mut Session| {
            let mut built = build(session, &source.path, front_end.as_ref())?;
            // The files that assembly includes would not be found from where the link runs.
            appendix.iter().filter(|_| built.included.is_empty()).for_each(|it| it.append_to(&mut built.object));
            remarks.iter().try_for_each(|request| crate::remarks::print(session, request))?;
            let usage = lists_stack_usage.then(|| session.stack_usage()).transpose()?;
            output::write_beside(stated, "su", usage.as_ref().map(String::as_bytes))?;
            output::write_beside(stated, "dwo", built.split_debug_info.as_deref())?;
            Ok(built)
        };
        let mut coverage_notes = None;
        let edit = |module: &mut Module| {
            appendix.iter().for_each(|it| it.mark(module));
            coverage_notes = module.coverage_notes.take();
        };
        let built = self.load(&source.path, &mut parsed, stated, edit, work);
        parsed.remember(built.as_ref().ok());
        let Build { object: bytes, stats, recompiled, included, manifest, .. } = built?;
        let _span = tracing::info_span!("write output").entered();
        parsed.publish()?;
        output::write_beside(stated, "gcno", coverage_notes.as_deref())?;
        output::write(object, &bytes)?;
        if self.config.bisect.is_none() {
            record(&parsed, &bytes, Explanation { input, stats, recompiled, front_end }, manifest);
        }
        Ok(Built { stats, included })
    }

    /// What `-flto` adds to the object.
    fn appendix(&self, source: &Source, parsed: &Parsed, object: &Path) -> Option<Appendix> {
        let is_wanted =
            asks_for_lto(&source.flags) && !self.config.assembler_text && weir_llvm::is_bitcode(&parsed.bytes);
        let config = parsed.request.as_ref().filter(|_| is_wanted)?.applied_to(self.config.clone(), object);
        Some(Appendix::new(parsed.bytes.clone(), Flags::of(&config)))
    }

    /// Compiles the members of a link together.
    pub fn build_program(
        &mut self,
        name: &str,
        program: &Program,
        interest: &dyn Fn(&str) -> Interest,
    ) -> Result<ProgramBuild> {
        let tracer = self.tracer.clone();
        let _recording = tracer.as_ref().map(|tracer| tracer.record(Path::new(name))).transpose()?;
        let allowance = jobs::claim(self.jobs);
        let session = self.session.insert(Session::new(Config { jobs: allowance.threads, ..self.config.clone() })?);
        let progress = Progress::show(session, name);
        let start = Instant::now();
        let built = session.build_program(name, program, interest)?;
        session.count(built.stats, start.elapsed());
        drop(progress);
        append_bisection_steps(session)?;
        tracing::info!(name: "program", members = program.members.len(), read = built.members_read);
        for (share, _) in
            built.explanations.iter().zip(&built.parts).filter(|(_, part)| matches!(part, Part::Written(_)))
        {
            report(Path::new(&share.input), &[""; 0], share.stats, None)?;
        }
        Ok(built)
    }

    /// The object of `bitcode`, which exports only the symbols that are needed.
    pub fn build_needed(
        &mut self,
        input: &Path,
        bitcode: Vec<u8>,
        is_needed: impl Fn(&str) -> bool,
    ) -> Result<Arc<Vec<u8>>> {
        // A link may compile hundreds of modules. But the last large one need not be freed piece by piece.
        if bitcode.len() >= BYTES_WORTH_THREADS || self.finished.len() > 1 {
            self.finished.clear();
        }
        let tracer = self.tracer.clone();
        let _recording = tracer.as_ref().map(|tracer| tracer.record(input)).transpose()?;
        let copy = fallback::is_on().then(|| bitcode.clone());
        let (mut parsed, keep_needed) =
            (Parsed::module(bitcode, None), |module: &mut Module| module.keep_exports(is_needed));
        let built = self.load(input, &mut parsed, input, keep_needed, |session| build(session, input, None));
        self.set_module_aside();
        match (built, copy) {
            (Err(refusal), Some(bitcode)) if falls_back(&refusal) => self.crate_by_llvm(input, &bitcode, &refusal),
            (built, _) => Ok(built?.object),
        }
    }

    fn crate_by_llvm(&self, input: &Path, bitcode: &[u8], refusal: &anyhow::Error) -> Result<Arc<Vec<u8>>> {
        let scratch = Scratch::new()?;
        let [module, object] = ["crate.bc", "crate.o"].map(|name| scratch.path().join(name));
        std::fs::write(&module, bitcode)?;
        let mut clang = toolchain::clang()?;
        clang.args([
            if self.config.optimize { "-O2" } else { "-O0" },
            if self.config.assembler_text { "-S" } else { "-c" },
        ]);
        clang.args(["-w", "-fPIC", "-ffunction-sections", "-fdata-sections"]).arg(&module);
        clang.arg(format!("--target={}", weir_llvm::triple(bitcode.into())?));
        fallback::compile(clang, &object, refusal, &[])?;
        append_stats(input, Stats::default(), None, true)?;
        Ok(std::fs::read(object)?.into())
    }

    /// Loads `source` in place of the last module, and hands it to `work`.
    pub fn with_module<T>(&mut self, source: &Source, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let tracer = self.tracer.clone();
        let _recording = tracer.as_ref().map(|tracer| tracer.record(&source.path)).transpose()?;
        if let Some(linked) = (!source.is_code()).then(|| Linked::find(&source.path)).flatten() {
            let session = self
                .session
                .insert(Session::new(Config { jobs: jobs::claim(self.jobs).threads, ..self.config.clone() })?);
            linked.load(session).with_context(|| source.path.display().to_string())?;
            return work(session);
        }
        let object = output::default_object(&source.path);
        let mut parsed = self.parse(source, &object, Wanted::Module)?;
        let answer = self.load(&source.path, &mut parsed, &object, |_| {}, work);
        parsed.remember(None);
        answer
    }

    fn parse(&mut self, source: &Source, object: &Path, wanted: Wanted) -> Result<Parsed> {
        let span = tracing::info_span!("front end", way = tracing::field::Empty).entered();
        // The database and the store open while clang runs. If that fails, `load` tries again and reports it.
        let mut open = || self.session = self.session.take().or_else(|| Session::new(self.config.clone()).ok());
        let parsed = self.front_end.run(source, object, wanted, &mut open)?;
        span.record("way", parsed.report.as_ref().map(|report| tracing::field::display(report.way)));
        Ok(parsed)
    }

    /// Loads the module of the file `path` in place of the last one, after `edit`, and hands it to `work`.
    fn load<T>(
        &mut self,
        path: &Path,
        parsed: &mut Parsed,
        object: &Path,
        edit: impl FnOnce(&mut Module),
        work: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        let session = self.session.take().map_or_else(|| Session::new(self.config.clone()), Ok)?;
        let (session, bytes) = (self.session.insert(session), std::mem::take(&mut parsed.bytes));
        let allowance =
            jobs::claim(if bytes.len() < self.bytes_worth_threads { NonZeroUsize::new(1) } else { self.jobs });
        let config = Config { jobs: allowance.threads, ..self.config.clone() };
        session.configure(parsed.request.iter().fold(config, |config, request| request.applied_to(config, object)))?;
        let (input, named) = (store::key(path), || path.display().to_string());
        let mut module = session.read(&input, bytes).with_context(named)?;
        parsed.normalize(&mut module, object);
        edit(&mut module);
        session.load_module(&input, module).with_context(named)?;
        work(session)
    }

    /// Makes the next build start afresh, without the wait for freeing the last module.
    pub fn set_module_aside(&mut self) {
        self.finished.extend(self.session.take());
    }

    pub fn take_session(&mut self) -> Option<Session> {
        self.session.take()
    }

    /// Frees the database, when the next module has nothing to do with the last.
    pub fn forget_module(&mut self) {
        self.session = None;
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        // The process is about to end, and freeing a large database piece by piece would only delay that.
        std::mem::forget((self.session.take(), std::mem::take(&mut self.finished)));
    }
}

fn falls_back(error: &anyhow::Error) -> bool {
    fallback::is_on() && fallback::is_refusal(error)
}

fn build(session: &mut Session, input: &Path, front_end: Option<&weir_driver::FrontEnd>) -> Result<Build> {
    let name = input.display().to_string();
    append_bisection_steps(session)?;
    let progress = Progress::show(session, &name);
    let start = Instant::now();
    let build = session.build().context(name)?;
    session.count(build.stats, start.elapsed());
    drop(progress);
    report(input, &build.warnings, build.stats, front_end)?;
    Ok(build)
}

/// Tells the user, the trace and `WEIR_STATS` of a build that succeeded.
fn report(
    input: &Path,
    warnings: &[impl std::fmt::Display],
    stats: Stats,
    front_end: Option<&weir_driver::FrontEnd>,
) -> Result<()> {
    let name = input.display();
    warnings.iter().for_each(|warning| eprintln!("{name}: {warning}"));
    tracing::info!(name: "module", input = %name, compiled = stats.compiled, reused = stats.reused);
    append_stats(input, stats, front_end, false)
}

fn append_stats(input: &Path, stats: Stats, front_end: Option<&weir_driver::FrontEnd>, fallback: bool) -> Result<()> {
    #[derive(serde::Serialize)]
    struct Line<'a> {
        input: String,
        #[serde(flatten)]
        stats: Stats,
        #[serde(skip_serializing_if = "Option::is_none")]
        front_end: Option<&'a weir_driver::FrontEnd>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        fallback: bool,
    }
    let Some(path) = variable("WEIR_STATS") else { return Ok(()) };
    let line = Line { input: input.display().to_string(), stats, front_end, fallback };
    append("WEIR_STATS", &path, &(serde_json::to_string(&line)? + "\n"))
}

fn append_bisection_steps(session: &Session) -> Result<()> {
    let Some(path) = variable("WEIR_BISECT_LOG") else { return Ok(()) };
    let lines = |name| {
        weir_driver::bisection_steps(name)
            .map(move |(step, pass)| format!("{step} the pass `{}` on `{name}`\n", pass.name))
    };
    append(
        "WEIR_BISECT_LOG",
        &path,
        &session.functions().iter().map(|name| &**name).flat_map(lines).collect::<String>(),
    )
}

/// A single write keeps the lines of concurrent builds apart.
fn append(variable: &str, path: &OsStr, lines: &str) -> Result<()> {
    let file = std::fs::File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(lines.as_bytes()))
        .with_context(|| format!("cannot write {variable} to {}", path.display()))
}
