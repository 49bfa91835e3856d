//! The one path from a source file to an object, with all that the environment asks of it.

use std::ffi::OsStr;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use weir_driver::{Build, Config, Session, Stats};

use crate::frontend::Source;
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
}

impl Compiler {
    /// The environment decides what the arguments leave open.
    pub fn new(mut config: Config, jobs: Option<NonZeroUsize>, trace: Option<PathBuf>) -> Result<Self> {
        config.verify |= variable("WEIR_VERIFY").is_some_and(|value| value != "0");
        let limit = variable("WEIR_BISECT").map(|limit| limit.to_string_lossy().parse());
        config.bisect = limit.transpose().context("WEIR_BISECT must be a number")?;
        (config.jobs, config.keep_stages) = (1, false);
        let jobs = if jobs.is_some() { jobs } else { jobs::requested()? };
        Ok(Self { config, jobs, tracer: Tracer::install(trace), session: None })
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

    /// Makes builds write assembler text.
    pub fn write_text(&mut self) {
        self.config.assembler_text = true;
    }

    pub fn build(&mut self, source: &Source, object: &Path) -> Result<Build> {
        output::ensure_distinct(&source.path, object)?;
        let name = source.path.display().to_string();
        self.with_module(source, |session| {
            append_bisection_steps(session)?;
            let progress = Progress::show(session, &name);
            let build = session.build().with_context(|| name.clone())?;
            drop(progress);
            tracing::info_span!("write output").in_scope(|| output::write(object, &build.object))?;
            tracing::info!(name: "module", input = %name, compiled = build.stats.compiled, reused = build.stats.reused);
            append_stats(&name, &build.stats)?;
            Ok(build)
        })
    }

    /// Loads `source` in place of the last module, and hands it to `work`.
    pub fn with_module<T>(&mut self, source: &Source, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let _recording = self.tracer.as_ref().map(|tracer| tracer.record(&source.path)).transpose()?;
        let front_end = tracing::info_span!("front end").entered();
        let pending = source.start()?;
        // The database and the store open while clang runs.
        let opened = self.session.take().map_or_else(|| Session::new(self.config.clone()), Ok);
        let bytes = pending.finish();
        let (session, bytes) = (self.session.insert(opened?), bytes?);
        drop(front_end);

        let allowance = jobs::claim(if bytes.len() < BYTES_WORTH_THREADS { NonZeroUsize::new(1) } else { self.jobs });
        session.configure(Config { jobs: allowance.threads, ..self.config.clone() })?;
        session.load(&store::key(&source.path), bytes).with_context(|| source.path.display().to_string())?;
        work(session)
    }

    /// Frees the database, when the next module has nothing to do with the last.
    pub fn forget_module(&mut self) {
        self.session = None;
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        // The process is about to end, and freeing a large database piece by piece would only delay that.
        std::mem::forget(self.session.take());
    }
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
