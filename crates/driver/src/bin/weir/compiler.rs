//! The one path from a source file to an object, with all that the environment asks of it.

use std::ffi::OsStr;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use weir_driver::{Build, Config, Session, Stats, ir::Module};

use crate::frontend::{Outputs, Parsed, Pending, Source};
use crate::progress::Progress;
use crate::trace::Tracer;
use crate::{jobs, output, store, variable};

/// A smaller module is done before more threads would have started.
const BYTES_WORTH_THREADS: usize = 16 << 10;

pub struct Compiler {
    config: Config,
    jobs: Option<NonZeroUsize>,
    tracer: Option<Tracer>,
    /// Lives on from one build to the next.
    session: Option<Session>,
    /// Those of earlier modules, which wait to be freed.
    finished: Vec<Session>,
}

impl Compiler {
    /// The environment decides what the arguments leave open.
    pub fn new(mut config: Config, jobs: Option<NonZeroUsize>, trace: Option<PathBuf>) -> Result<Self> {
        config.verify |= variable("WEIR_VERIFY").is_some_and(|value| value != "0");
        let limit = variable("WEIR_BISECT").map(|limit| limit.to_string_lossy().parse());
        config.bisect = limit.transpose().context("WEIR_BISECT must be a number")?;
        (config.jobs, config.keep_stages) = (1, false);
        let jobs = if jobs.is_some() { jobs } else { jobs::requested()? };
        Ok(Self { config, jobs, tracer: Tracer::install(trace), session: None, finished: Vec::new() })
    }

    /// Makes later builds and queries of one module reuse the stages of earlier ones.
    pub fn keep_stages(&mut self) {
        self.config.keep_stages = true;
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

    pub fn build(&mut self, source: &Source, object: &Path) -> Result<Build> {
        self.build_as(source, object, object)
    }

    /// Writes the object to `object`, and names other outputs as if it went to `stated`.
    pub fn build_as(&mut self, source: &Source, object: &Path, stated: &Path) -> Result<Build> {
        output::ensure_distinct(&source.path, object)?;
        let work = |session: &mut Session, outputs: Option<Outputs>| {
            let build = build(session, &source.path)?;
            let _span = tracing::info_span!("write output").entered();
            outputs.map_or(Ok(()), Outputs::publish)?;
            output::write(object, &build.object).map(|()| build)
        };
        self.with_input(&source.path, || source.start(stated), |_| {}, work)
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
        let read = || Ok(Pending::Ready(Parsed { bytes: bitcode, request: None, outputs: None }));
        let object = self
            .with_input(input, read, |module| module.keep_exports(is_needed), |session, _| build(session, input))?
            .object;
        self.finished.extend(self.session.take());
        Ok(object)
    }

    /// Loads `source` in place of the last module, and hands it to `work`.
    pub fn with_module<T>(&mut self, source: &Source, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        self.with_input(
            &source.path,
            || source.start(&output::default_object(&source.path)),
            |_| {},
            |session, _| work(session),
        )
    }

    fn with_input<'a, T>(
        &mut self,
        path: &Path,
        start: impl FnOnce() -> Result<Pending<'a>>,
        edit: impl FnOnce(&mut Module),
        work: impl FnOnce(&mut Session, Option<Outputs>) -> Result<T>,
    ) -> Result<T> {
        let _recording = self.tracer.as_ref().map(|tracer| tracer.record(path)).transpose()?;
        let front_end = tracing::info_span!("front end").entered();
        let pending = start()?;
        // The database and the store open while clang runs.
        let opened = self.session.take().map_or_else(|| Session::new(self.config.clone()), Ok);
        let parsed = pending.finish();
        let (session, Parsed { bytes, request, outputs }) = (self.session.insert(opened?), parsed?);
        drop(front_end);

        let allowance = jobs::claim(if bytes.len() < BYTES_WORTH_THREADS { NonZeroUsize::new(1) } else { self.jobs });
        let config = Config { jobs: allowance.threads, ..self.config.clone() };
        session.configure(request.iter().fold(config, |config, request| request.applied_to(config)))?;
        let (input, named) = (store::key(path), || path.display().to_string());
        let mut module = session.read(&input, bytes).with_context(named)?;
        outputs.iter().for_each(|outputs| outputs.restore_command(&mut module));
        edit(&mut module);
        session.load_module(&input, module).with_context(named)?;
        work(session, outputs)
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

fn build(session: &mut Session, input: &Path) -> Result<Build> {
    let name = input.display().to_string();
    append_bisection_steps(session)?;
    let progress = Progress::show(session, &name);
    let build = session.build().with_context(|| name.clone())?;
    drop(progress);
    build.warnings.iter().for_each(|warning| eprintln!("{name}: {warning}"));
    tracing::info!(name: "module", input = %name, compiled = build.stats.compiled, reused = build.stats.reused);
    append_stats(&name, &build.stats)?;
    Ok(build)
}

fn append_stats(input: &str, stats: &Stats) -> Result<()> {
    #[derive(serde::Serialize)]
    struct Line<'a> {
        input: &'a str,
        #[serde(flatten)]
        stats: &'a Stats,
    }
    let Some(path) = variable("WEIR_STATS") else { return Ok(()) };
    append("WEIR_STATS", &path, &(serde_json::to_string(&Line { input, stats })? + "\n"))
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
