//! The `weir` command.

mod build;
mod cc;
mod compiler;
mod frontend;
mod jobs;
mod output;
mod progress;
mod query;
mod store;
mod toolchain;
mod trace;
mod watch;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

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
    /// Compile a .c, .bc, .ll or .ssa file to an object
    Build(build::BuildOptions),
    /// Build, link and run a file
    Run(build::RunOptions),
    /// Say what the last build compiled again, and why
    Explain(store::ExplainOptions),
    /// Show a file's functions, their SSA at any pass, or their machine code
    Query(query::Options),
    /// Inspect or empty the store
    #[command(subcommand)]
    Cache(store::CacheCommand),
}

#[derive(clap::Args)]
struct Verbatim {
    /// A C compiler's flags and files
    arguments: Vec<OsString>,
}

const ENVIRONMENT: &str = "\
Environment:
  WEIR_CACHE_DIR  The store's folder
  WEIR_CLANG      The clang that parses source files
  WEIR_JOBS       How many threads to use
  WEIR_VERIFY=1   Verify the IR after each pass, and check each register allocation
  WEIR_TRACE      A folder that gets a Chrome trace of each compiled module
  WEIR_STATS      A file that gets a line of JSON for each compiled module";

fn main() -> ExitCode {
    jobs::adopt_jobserver();
    match run(parse()) {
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
        _ => Command::parse(),
    }
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Cc(line) => cc::run(line.arguments)?,
        Command::Cxx(line) => cc::run([vec!["--driver-mode=g++".into()], line.arguments].concat())?,
        Command::Build(options) => build::build(&options)?,
        Command::Run(options) => return build::run(&options),
        Command::Explain(options) => store::explain(&options)?,
        Command::Query(options) => query::run(&options)?,
        Command::Cache(command) => store::run(&command)?,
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
