//! `weir profile`: where a build's time went, from its trace.

mod sums;

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use self::sums::{Sums, Tally};
use crate::build::FileOptions;
use crate::output;
use crate::project::ProjectOptions;

pub const EXAMPLES: &str = "\
FILE may also be a trace, or a folder of traces to add up.

Examples:
  weir profile parse.c --no-cache --flame flame.svg
  WEIR_TRACE=$PWD/traces make CC='weir cc' && weir profile traces";

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    file: FileOptions,
    /// Also draw a flame graph
    #[arg(long, value_name = "FILE.svg")]
    flame: Option<PathBuf>,
    /// How many functions and rules to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectOptions,
}

/// Times are in milliseconds. Those in the lists are summed over all threads.
#[derive(Serialize)]
struct Profile {
    modules: usize,
    wall_ms: f64,
    covered_ms: f64,
    compiled: u64,
    reused: u64,
    peak_bytes: u64,
    passes: Vec<Timed>,
    steps: Vec<Timed>,
    functions: Vec<Function>,
    rules: Vec<Rule>,
}

#[derive(Serialize)]
struct Timed {
    name: String,
    ms: f64,
    runs: u64,
}

#[derive(Serialize)]
struct Function {
    name: String,
    input: String,
    ms: f64,
}

#[derive(Serialize)]
struct Rule {
    rule: String,
    count: u64,
}

pub fn run(mut options: Options) -> Result<()> {
    let (scratch, path) = (weir_driver::Scratch::new()?, options.file.file.clone());
    let is_trace = |path: &PathBuf| path.extension().is_some_and(|found| found == "json");
    let traces = if path.is_dir() {
        let listed = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut traces: Vec<PathBuf> = listed.with_context(|| format!("cannot read {}", path.display()))?;
        traces.retain(is_trace);
        traces.sort();
        ensure!(!traces.is_empty(), "{} holds no traces; set WEIR_TRACE to it and build", path.display());
        traces
    } else if is_trace(&path) {
        vec![path.clone()]
    } else {
        let trace = options.file.compile.trace.get_or_insert(scratch.path().join("trace.json")).clone();
        let (mut compiler, source) = options.project.prepare(&options.file, false)?;
        compiler.load_every_module();
        compiler.build(&source, &scratch.path().join("out.o"))?;
        vec![trace]
    };

    let mut sums = Sums::default();
    traces.iter().try_for_each(|trace| sums.add_file(trace))?;
    if let Some(flame) = &options.flame {
        output::ensure_distinct(&path, flame)?;
        output::write(flame, &flame_graph(&sums, &path)?)?;
    }
    let profile = Profile::new(sums, options.top);
    if options.json {
        output::print_json(&profile)
    } else {
        output::print(&weir_driver::demangle_all(&profile.to_string()))
    }
}

fn flame_graph(sums: &Sums, input: &Path) -> Result<Vec<u8>> {
    let lines: Vec<_> = sums
        .stacks
        .iter()
        .map(|(stack, time)| format!("{} {}", weir_driver::demangle_all(stack), time.ceil() as u64))
        .collect();
    let mut style = inferno::flamegraph::Options::default();
    (style.title, style.count_name, style.deterministic) = (input.display().to_string(), "µs".into(), true);
    let mut image = Vec::new();
    inferno::flamegraph::from_lines(&mut style, lines.iter().map(String::as_str), &mut image)
        .context("cannot draw a flame graph")?;
    Ok(image)
}

impl Profile {
    fn new(sums: Sums, top: usize) -> Self {
        let milliseconds = |microseconds: f64| microseconds.round() / 1000.0;
        let timed = |table: BTreeMap<String, Tally>| {
            let rows =
                table.into_iter().map(|(name, Tally { time, runs })| Timed { name, ms: milliseconds(time), runs });
            greatest(rows, usize::MAX, |row| row.ms)
        };
        let functions =
            sums.functions.into_iter().map(|((input, name), time)| Function { name, input, ms: milliseconds(time) });
        Self {
            modules: sums.modules,
            wall_ms: milliseconds(sums.wall),
            covered_ms: milliseconds(sums.covered),
            compiled: sums.compiled,
            reused: sums.reused,
            peak_bytes: sums.peak_bytes,
            passes: timed(sums.passes),
            steps: timed(sums.steps),
            functions: greatest(functions, top, |function| function.ms),
            rules: greatest(sums.rules.into_iter().map(|(rule, count)| Rule { rule, count }), top, |rule| {
                rule.count as f64
            }),
        }
    }
}

fn greatest<T>(rows: impl Iterator<Item = T>, count: usize, key: impl Fn(&T) -> f64) -> Vec<T> {
    let mut rows: Vec<T> = rows.collect();
    rows.sort_by(|a, b| key(b).total_cmp(&key(a)));
    rows.truncate(count);
    rows
}

impl Display for Profile {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let percent = |part: f64, whole: f64| 100.0 * part / whole.max(f64::MIN_POSITIVE);
        let work: f64 = self.passes.iter().chain(&self.steps).map(|row| row.ms).sum();
        let covered = percent(self.covered_ms, self.wall_ms);
        writeln!(out, "Modules      {}", self.modules)?;
        writeln!(out, "Wall time    {:.1} ms, {covered:.1}% of it in spans", self.wall_ms)?;
        writeln!(out, "Thread time  {work:.1} ms")?;
        writeln!(out, "Functions    {} compiled, {} from the store", self.compiled, self.reused)?;
        writeln!(out, "Peak memory  {:.0} MB", self.peak_bytes as f64 / 1e6)?;
        for (title, rows) in [("Pass", &self.passes), ("Other work", &self.steps)].iter().filter(|it| !it.1.is_empty())
        {
            writeln!(out, "\n{:>10} {:>6} {:>8}  {title}", "ms", "%", "Runs")?;
            for Timed { name, ms, runs } in *rows {
                writeln!(out, "{ms:10.2} {:6.1} {runs:8}  {name}", percent(*ms, work))?;
            }
        }
        if self.passes.is_empty() && self.reused > 0 {
            return writeln!(out, "\nNo pass ran. To see the passes, build with --no-cache.");
        }
        writeln!(out, "\n{:>10} {:>6}  Slowest functions", "ms", "%")?;
        for Function { name, input, ms } in &self.functions {
            let within = if self.modules > 1 { format!(" in {input}") } else { String::new() };
            writeln!(out, "{ms:10.2} {:6.1}  {name}{within}", percent(*ms, work))?;
        }
        writeln!(out, "\n{:>10}  Busiest rules", "Fired")?;
        self.rules.iter().try_for_each(|Rule { rule, count }| writeln!(out, "{count:10}  {rule}"))
    }
}
