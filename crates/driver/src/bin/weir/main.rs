//! The `weir` command.

mod allocator;
mod build;
mod cargo;
mod cc;
mod compile_commands;
mod compiler;
mod explore;
mod frontend;
mod jobs;
mod output;
mod profile;
mod progress;
mod query;
mod serve;
mod store;
mod toolchain;
mod trace;
mod watch;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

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
    /// Write a web page that follows one function through all its passes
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
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
struct Verbatim {
    /// The arguments of the program that this stands in for
    arguments: Vec<OsString>,
}

const ENVIRONMENT: &str = "\
Environment:
  WEIR_CACHE_DIR  The store's folder
  WEIR_CLANG      The clang that parses source files
  WEIR_JOBS       How many threads to use
  WEIR_VERIFY=1   Verify the IR after each pass, and check each register allocation
  WEIR_TRACE      A folder that gets a Chrome trace of each compiled module
  WEIR_LOG        A filter for the log of spans, such as `info`; by default RUST_LOG
  WEIR_STATS      A file that gets a line of JSON for each compiled module";

fn main() -> ExitCode {
    jobs::adopt_jobserver();
    match cargo::stand_in().unwrap_or_else(|| run(parse())) {
        Ok(status) => status,
        Err(error) => {
            report(&error);
            ExitCode::FAILURE
        }
    }
}

/// What follows `cc` is not clap's to read, not even `--help` or `--`.
fn parse() -> Command {
    let mut words = std::env::args_os().skip(1);
    match words.next() {
        Some(name) if name == "cc" => Command::Cc(Verbatim { arguments: words.collect() }),
        Some(name) if name == "c++" => Command::Cxx(Verbatim { arguments: words.collect() }),
        Some(name) if name == "cargo" => Command::Cargo(Verbatim { arguments: words.collect() }),
        _ => Command::parse(),
    }
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Cc(line) => cc::run(line.arguments)?,
        Command::Cxx(line) => cc::run([vec!["--driver-mode=g++".into()], line.arguments].concat())?,
        Command::Cargo(line) => return cargo::run(line.arguments),
        Command::Build(options) => build::build(&options)?,
        Command::Run(options) => return build::run(&options),
        Command::Explain(options) => store::explain(&options)?,
        Command::Query(options) => query::run(&options)?,
        Command::Explore(options) => explore::run(&options)?,
        Command::Serve => serve::run()?,
        Command::Profile(options) => profile::run(options)?,
        Command::Cache(command) => store::run(&command)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "weir", &mut script);
            output::print(&String::from_utf8(script)?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn report(error: &anyhow::Error) {
    if !error.is::<toolchain::Reported>() {
        eprintln!("weir: error: {error:#}");
    }
}

/// An environment variable. An empty one counts as unset.
fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
