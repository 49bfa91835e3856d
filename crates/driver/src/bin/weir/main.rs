//! The `weir` command.

#![warn(clippy::wildcard_imports)]

mod archives;
mod build;
mod cargo;
mod cc;
mod compile_commands;
mod compiler;
mod diff;
mod doctor;
mod explore;
mod fallback;
mod fat_objects;
mod frontend;
mod identity;
mod jobs;
mod linked;
mod names;
mod output;
mod profile;
mod progress;
mod project;
mod provenance;
mod query;
mod remarks;
mod serve;
mod signals;
mod sql;
mod store;
mod toolchain;
mod trace;
mod watch;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

/// What the process ends with.
type Status = i32;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An optimizing compiler back end that recompiles only what an edit changed.
#[derive(Parser)]
#[command(name = "weir", version, after_help = ENVIRONMENT)]
enum Command {
    /// Stand in for cc: clang parses, Weir compiles, the system links
    Cc(Verbatim),
    /// Stand in for c++
    #[command(name = "c++")]
    Cxx(Verbatim),
    /// Run cargo, with Weir making the machine code
    Cargo(Verbatim),
    /// Compile a .c, .bc, .ll or .ssa file to an object
    Build(build::BuildOptions),
    /// Build, link and run a file
    Run(build::RunOptions),
    /// Say what the last build compiled again, and why
    Explain(store::ExplainOptions),
    /// Ask about a file: its SSA at any pass, graphs, registers, machine code and remarks
    #[command(after_help = query::EXAMPLES)]
    Query(query::Options),
    /// Ask in SQL about files, a project or a program
    #[command(after_help = sql::EXAMPLES)]
    Sql(sql::Options),
    /// List the functions whose code differs between two builds
    #[command(after_help = diff::EXAMPLES)]
    Diff(diff::Options),
    /// Write a web page that follows a function through its passes, or pages for all functions
    Explore(explore::Options),
    /// Keep a file loaded, and take queries and edits as JSON-RPC on the standard input
    #[command(after_help = serve::METHODS)]
    Serve,
    /// Show where a build's time goes: by pass, function and rule
    #[command(after_help = profile::EXAMPLES)]
    Profile(profile::Options),
    /// Inspect or empty the store
    #[command(subcommand)]
    Cache(store::CacheCommand),
    /// Say which clang, assembler, linker, rustc and store Weir would use, and what is missing
    Doctor(doctor::Options),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    #[command(hide = true)]
    Manual { folder: std::path::PathBuf },
}

#[derive(clap::Args)]
struct Verbatim {
    /// The arguments of the program that this stands in for
    arguments: Vec<OsString>,
}

const ENVIRONMENT: &str = "\
Environment:
  WEIR_CACHE_DIR    The store's folder
  WEIR_CACHE_LIMIT  The store's size, such as 5G
  WEIR_CLANG        The clang that parses source files
  WEIR_FALLBACK=1   Let LLVM compile a file or a crate that Weir refuses
  WEIR_JOBS         How many threads to use
  WEIR_VERIFY=1     Verify the IR after each pass, and check each register allocation
  WEIR_TRACE        A folder that gets a Chrome trace of each compiled module
  WEIR_LOG          A filter for the log of spans, such as `info`; by default RUST_LOG
  WEIR_STATS        A file that gets a line of JSON for each compiled module";

fn main() -> ExitCode {
    jobs::adopt_jobserver();
    if let Err(error) = start() {
        report(&error);
    }
    ExitCode::FAILURE
}

/// The command runs on a thread that ends the process, while this one waits for signals.
fn start() -> Result<()> {
    /// As Rust ends a process whose main thread panics.
    const PANICKED: Status = 101;

    let signals = signals::catch()?;
    weir_driver::spawn_worker(|| {
        let command = || cargo::stand_in().unwrap_or_else(|| run(parse())).inspect_err(report).unwrap_or(1);
        std::process::exit(std::panic::catch_unwind(command).unwrap_or(PANICKED));
    })?;
    Ok(signals::end_on_next(signals)?)
}

/// What follows `cc` is not clap's to read, not even `--help` or `--`.
fn parse() -> Command {
    let mut words = std::env::args_os();
    if let Some(name) = words.next().and_then(|program| names::CompilerName::of(program.as_ref())) {
        let target = name.prefix.filter(|triple| weir_targets::lookup(triple).is_some());
        let line = Verbatim {
            arguments: target.map(|triple| format!("--target={triple}").into()).into_iter().chain(words).collect(),
        };
        return if name.is_cxx { Command::Cxx(line) } else { Command::Cc(line) };
    }
    match words.next() {
        Some(name) if name == "cc" => Command::Cc(Verbatim { arguments: words.collect() }),
        Some(name) if name == "c++" => Command::Cxx(Verbatim { arguments: words.collect() }),
        Some(name) if name == "cargo" => Command::Cargo(Verbatim { arguments: words.collect() }),
        _ => Command::parse(),
    }
}

fn run(command: Command) -> Result<Status> {
    match command {
        Command::Cc(line) => cc::run(line.arguments)?,
        Command::Cxx(line) => cc::run([vec!["--driver-mode=g++".into()], line.arguments].concat())?,
        Command::Cargo(line) => return cargo::run(line.arguments),
        Command::Build(options) => build::build(&options)?,
        Command::Run(options) => return build::run(&options),
        Command::Explain(options) => store::explain(&options)?,
        Command::Query(options) => query::run(&options)?,
        Command::Sql(options) => sql::run(&options)?,
        Command::Diff(options) => diff::run(&options)?,
        Command::Explore(options) => explore::run(&options)?,
        Command::Serve => serve::run()?,
        Command::Profile(options) => profile::run(options)?,
        Command::Cache(command) => store::run(&command)?,
        Command::Doctor(options) => doctor::run(&options)?,
        Command::Manual { folder } => clap_mangen::generate_to(Command::command(), folder)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "weir", &mut script);
            output::print(&String::from_utf8(script)?)?;
        }
    }
    Ok(0)
}

fn report(error: &anyhow::Error) {
    if !error.is::<toolchain::Reported>() {
        eprintln!("weir: error: {}", fallback::describe(error));
    }
    if fallback::is_refusal(error) && !fallback::is_on() {
        eprintln!("weir: note: {}", fallback::HINT);
    }
}

/// An environment variable. An empty one counts as unset.
fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// The first word of a field of the kernel's report on this process.
fn process_status(field: &str) -> Option<String> {
    status_of_process("self", field)
}

fn status_of_process(process: &str, field: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.split_whitespace().next()?.into()))
}
