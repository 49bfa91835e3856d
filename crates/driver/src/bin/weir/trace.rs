//! What becomes of `tracing`'s spans and events: a Chrome trace file for each compiled module, and a log.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::fs::File;
use std::io::{IsTerminal, sink};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber, span};
use tracing_chrome::{ChromeLayerBuilder, EventOrSpan, FlushGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{EnvFilter, Layer, layer, prelude::*};
use weir_db::lock;
use weir_ir::rewrite::RULE_EVENTS;

/// How often each rule has fired since the last trace was completed. An event for each would swamp the trace.
static RULE_COUNTS: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());

/// A process has at most one, because it is the global subscriber.
pub struct Tracer {
    destination: Destination,
    writer: FlushGuard,
}

enum Destination {
    File(PathBuf),
    Folder(PathBuf),
}

/// Dropping it completes the file.
pub struct Recording<'a>(&'a FlushGuard);

impl Tracer {
    /// Traces into `file`, or else into the folder `WEIR_TRACE`, or else not at all. Starts the log if there is a
    /// filter for it. Only a process's first call has any effect.
    pub fn install(file: Option<PathBuf>) -> Option<Self> {
        let folder = || crate::variable("WEIR_TRACE").map(|folder| Destination::Folder(folder.into()));
        let destination = file.map(Destination::File).or_else(folder);
        let log =
            ["WEIR_LOG", EnvFilter::DEFAULT_ENV].into_iter().find(|name| crate::variable(name).is_some()).map(|name| {
                let lines =
                    tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_span_events(FmtSpan::CLOSE);
                lines.with_ansi(std::io::stderr().is_terminal()).with_filter(EnvFilter::from_env(name))
            });
        let Some(destination) = destination else {
            _ = log.map(|log| tracing_subscriber::registry().with(log).try_init());
            return None;
        };
        let chrome = ChromeLayerBuilder::new().writer(sink()).include_args(true).include_locations(false);
        let (chrome, writer) = chrome.name_fn(Box::new(name)).category_fn(Box::new(category)).build();
        let weir = Targets::new().with_target("weir", Level::DEBUG);
        let notes = Notes.with_filter(weir.clone().with_target(RULE_EVENTS, LevelFilter::TRACE));
        tracing_subscriber::registry().with(log).with(notes).with(chrome.with_filter(weir)).try_init().ok()?;
        Some(Self { destination, writer })
    }

    pub fn record(&self, input: &Path) -> Result<Recording<'_>> {
        let (Destination::File(path) | Destination::Folder(path)) = &self.destination;
        let file = match &self.destination {
            Destination::File(path) => {
                Ok(crate::output::ensure_distinct(input, path)?).and_then(|()| File::create(path))
            }
            Destination::Folder(folder) => create_in(folder, input),
        };
        let file = file.with_context(|| format!("cannot write a trace to {}", path.display()))?;
        self.writer.start_new(Some(Box::new(file)));
        Ok(Recording(&self.writer))
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        let counts = std::mem::take(&mut *lock(&RULE_COUNTS));
        counts.into_iter().for_each(|(rule, count)| tracing::debug!(name: "rule", %rule, count));
        tracing::debug!(name: "memory", peak_bytes = peak_memory());
        self.0.start_new(Some(Box::new(sink())));
    }
}

/// Files of one name in different folders, and later builds of one file, each get a trace of their own.
fn create_in(folder: &Path, input: &Path) -> std::io::Result<File> {
    std::fs::create_dir_all(folder)?;
    let prefix = format!("{}-", input.file_name().unwrap_or_default().display());
    Ok(tempfile::Builder::new().prefix(&prefix).suffix(".json").tempfile_in(folder)?.keep()?.0)
}

fn peak_memory() -> Option<u64> {
    let kibibytes = crate::process_status("VmHWM")?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

/// All passes share one span, but each has its own name in a trace.
fn name<S: Subscriber + for<'a> LookupSpan<'a> + Send + Sync>(item: &EventOrSpan<S>) -> String {
    match item {
        EventOrSpan::Event(event) => event.metadata().name().into(),
        EventOrSpan::Span(span) => span.extensions().get::<PassName>().map_or(span.name(), |name| &name.0).into(),
    }
}

fn category<S: Subscriber + for<'a> LookupSpan<'a> + Send + Sync>(item: &EventOrSpan<S>) -> String {
    match item {
        EventOrSpan::Event(_) => "count",
        EventOrSpan::Span(span) if span.name() == "pass" => "pass",
        EventOrSpan::Span(span) if span.fields().field("function").is_some() => "query",
        EventOrSpan::Span(span) if span.fields().field("waits").is_some() => "wait",
        EventOrSpan::Span(_) => "step",
    }
    .into()
}

/// Keeps the names of passes, and counts rules.
struct Notes;

struct PassName(String);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Notes {
    fn on_new_span(&self, fields: &span::Attributes, id: &span::Id, context: layer::Context<S>) {
        if let Some(span) = context.span(id).filter(|span| span.name() == "pass") {
            fields
                .record(&mut |_: &Field, name: &dyn Debug| span.extensions_mut().insert(PassName(format!("{name:?}"))));
        }
    }

    fn on_event(&self, event: &Event, _: layer::Context<S>) {
        if event.metadata().target() == RULE_EVENTS {
            event.record(&mut Notes);
        }
    }
}

impl Visit for Notes {
    fn record_str(&mut self, _: &Field, rule: &str) {
        *lock(&RULE_COUNTS).entry(rule.into()).or_default() += 1;
    }

    fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
}
