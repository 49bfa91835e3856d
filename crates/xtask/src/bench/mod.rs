//! `cargo xtask bench`: Weir beside LLVM in one run, as Markdown tables.

mod cold;
mod contests;
mod cxx_edits;
mod debugger;
mod links;
mod modules;
mod projects;
mod queries;
mod rebuild;
mod run_time;
mod safe_languages;
mod scaling;
mod targets;

use anyhow::Result;

use crate::compiler::WeirChoice;
use crate::corpus::Selection;
use crate::machine::Machine;
use crate::process::Usage;
use crate::tools::{self, CLANG, LLC};

#[derive(clap::Args)]
pub struct Options {
    /// The parts to measure
    #[arg(default_values = ["cold", "run", "rebuild", "small", "debugger", "queries"])]
    parts: Vec<Part>,
    #[command(flatten)]
    weir: WeirChoice,
    #[command(flatten)]
    selection: Selection,
    /// The kinds of programs that `run` and `instructions` take instead
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    groups: Vec<contests::Group>,
    /// How they are built
    #[arg(long, default_value = "usual")]
    level: contests::Level,
    /// The targets of `instructions` and `targets`, besides this machine's [default: all]
    #[arg(long, value_delimiter = ',', value_name = "TRIPLES", value_parser = Machine::parse)]
    target: Vec<Machine>,
    /// The programs of `debugger`, or of `links`: ripgrep, weir, cpython or cryptopp [default: all]
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    only: Vec<String>,
    /// Have `debugger` use lldb in the place of gdb
    #[arg(long)]
    lldb: bool,
    /// Skip timing the peers' compiles, and take fewer samples
    #[arg(long)]
    quick: bool,
    /// How many functions to edit [default: 50, or 5 with --quick]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    edits: Option<u32>,
    /// Another build of Weir, which `edits` times too
    #[arg(long, value_name = "PATH")]
    baseline: Option<std::path::PathBuf>,
    /// A binary built with the feature `tracing/max_level_off` [default: build one, unless --quick]
    #[arg(long, value_name = "PATH")]
    untraced: Option<std::path::PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// Compile time and memory with an empty store
    Cold,
    /// Speed and size of the generated code
    Run,
    /// SQLite after an edit to one function
    Rebuild,
    /// Files of six C++ projects, from source to object: cold, unchanged and after edits
    Edits,
    /// SQLite with ASan: cold, and after an edit
    Sanitized,
    /// A ten-line file
    Small,
    /// How many variables a debugger shows, and whether it shows them right
    Debugger,
    /// Inputs of ten times the size
    Scaling,
    /// The instructions that the code for other targets runs under QEMU
    Instructions,
    /// Compile and rebuild time for each target
    Targets,
    /// One query, an edit through the server, and the reach and cost of tracing
    Queries,
    /// A C++ project: cold build, rebuild and run time
    Ninja,
    /// The same for a Rust project
    Ripgrep,
    /// From an edit to the linked program, against link-time optimization and Rust's dev profile
    Links,
    /// A link with `-flto` of ten times the modules, up to a million lines
    Modules,
    /// Kernels in the example language, against Go
    Brook,
    /// The JIT, against Cranelift's
    Jit,
}

pub fn run(options: &Options) -> Result<()> {
    tools::require(&[CLANG, LLC, tools::LLD, tools::RUNTIMES])?;
    // Not every part needs the command, which takes minutes to build.
    let weir = || options.weir.get();
    for part in &options.parts {
        match part {
            Part::Cold => cold::measure(&weir()?, options)?,
            Part::Run => run_time::measure(&weir()?, options)?,
            Part::Rebuild => rebuild::measure_edits(&weir()?, options)?,
            Part::Edits => cxx_edits::measure(&weir()?, options)?,
            Part::Debugger => debugger::measure(&weir()?, options)?,
            Part::Queries => queries::measure(&weir()?, options)?,
            Part::Ninja => projects::measure_ninja(&weir()?, options)?,
            Part::Ripgrep => projects::measure_ripgrep(&weir()?, options)?,
            Part::Links => links::measure(&weir()?, options)?,
            Part::Modules => modules::measure(&weir()?, options)?,
            Part::Brook => safe_languages::measure_brook(options)?,
            Part::Jit => safe_languages::measure_jit()?,
            Part::Instructions => run_time::count_instructions(&weir()?, options)?,
            Part::Targets => targets::compare_compile_times(&weir()?, options)?,
            Part::Scaling => scaling::measure(&weir()?, options)?,
            Part::Sanitized => rebuild::measure_sanitized(&weir()?, options)?,
            Part::Small => rebuild::measure_small_file(&weir()?, options)?,
        }
    }
    Ok(())
}

impl Options {
    fn other_machines(&self) -> Vec<Machine> {
        let chosen = if self.target.is_empty() { Machine::all().collect() } else { self.target.clone() };
        chosen.into_iter().filter(|machine| !machine.is_host()).collect()
    }

    fn samples(&self) -> usize {
        if self.quick { 3 } else { 5 }
    }
}

fn print_header(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len() - 1));
}

fn print_row(cells: &[String]) {
    println!("| {} |", cells.join(" | "));
}

/// A dash stands for a peer that was not timed.
fn ratio(numerator: Option<f64>, denominator: f64) -> String {
    numerator.map_or("-".into(), |numerator| format!("{:.2}x", numerator / denominator))
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

fn median_usage(samples: &[Usage]) -> Usage {
    Usage {
        wall_seconds: median(samples.iter().map(|usage| usage.wall_seconds)),
        cpu_seconds: median(samples.iter().map(|usage| usage.cpu_seconds)),
        peak_bytes: samples.iter().map(|usage| usage.peak_bytes).max().unwrap_or(0),
    }
}

/// Measures each of `cases` in turn, `samples` times over, so that a slow spell of the machine falls on all alike.
fn interleaved<T>(cases: &[T], samples: usize, measure: impl Fn(&T) -> Result<Usage>) -> Result<Vec<Usage>> {
    let mut taken = vec![Vec::new(); cases.len()];
    for _ in 0..samples {
        for (case, taken) in cases.iter().zip(&mut taken) {
            taken.push(measure(case)?);
        }
    }
    Ok(taken.iter().map(|samples| median_usage(samples)).collect())
}
