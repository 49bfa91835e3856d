//! `weir query`, and how every command that inspects a file finds its compiler flags.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use weir_driver::query::{Kind, Request};

use crate::build::FileOptions;
use crate::compiler::Compiler;
use crate::frontend::Source;
use crate::{compile_commands, output};

pub const EXAMPLES: &str = "\
Examples:
  weir query parse.c asm --func next_token
  weir query parse.c ssa --func next_token --after inline
  weir query parse.c remarks -- -std=c11 -Iinclude
  weir query parse.c cfg --func next_token --dot | dot -Tsvg > cfg.svg";

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    file: FileOptions,
    /// What to show
    query: Kind,
    /// Ask about this function only
    #[arg(long, value_name = "NAME")]
    func: Option<String>,
    /// Look at the code as this pass leaves it (ssa, cfg, dom, loops, liveness)
    #[arg(long, value_name = "PASS")]
    after: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Print a graph for Graphviz (cfg, dom, loops, callgraph, reachable)
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    #[command(flatten)]
    project: ProjectOptions,
}

#[derive(clap::Args)]
pub struct ProjectOptions {
    /// Take the file's flags from this compile_commands.json, or this folder's [default: the nearest]
    #[arg(short = 'p', long, value_name = "PATH", help_heading = "For C files")]
    compile_commands: Option<PathBuf>,
    /// Read no compile_commands.json
    #[arg(long, conflicts_with = "compile_commands", help_heading = "For C files")]
    no_compile_commands: bool,
    /// Flags of `weir cc`
    #[arg(last = true, value_name = "FLAGS")]
    compiler_flags: Vec<OsString>,
}

pub fn run(options: &Options) -> Result<()> {
    let refuse = |message: &str| clap::Error::raw(ErrorKind::ArgumentConflict, format!("{message}\n")).exit();
    if options.after.is_some() && !options.query.takes_pass() {
        refuse("--after goes only with `ssa`, `cfg`, `dom`, `loops` and `liveness`");
    }
    if options.dot && !options.query.is_graph() {
        refuse("--dot goes only with `cfg`, `dom`, `loops`, `callgraph` and `reachable`");
    }
    let (mut compiler, source) = options.project.prepare(&options.file, options.query.needs_source())?;
    compiler.keep_stages();
    let request = Request { query: options.query, func: options.func.clone(), after: options.after.clone() };
    let name = || source.path.display().to_string();
    let answer = compiler.with_module(&source, |session| session.ask(&request).with_context(name))?;
    match options.dot.then(|| answer.dot()).flatten() {
        Some(graph) => output::print(&graph),
        None if options.json => output::print_json(&answer),
        None => output::print(&answer.to_string()),
    }
}

impl ProjectOptions {
    /// With `wants_source`, a source file is compiled with debug information.
    pub fn prepare(&self, file: &FileOptions, wants_source: bool) -> Result<(Compiler, Source)> {
        let is_source = crate::cc::is_code(&file.file)
            && file.file.extension().is_some_and(|found| !["bc", "ll", "ssa"].iter().any(|ir| found == *ir));
        let mut flags = Vec::new();
        if is_source && !self.no_compile_commands {
            flags = compile_commands::flags(&file.file, self.compile_commands.as_deref())?;
        }
        flags.extend((is_source && wants_source).then(|| "-g".into()));
        file.prepare_with(flags, &self.compiler_flags)
    }
}
