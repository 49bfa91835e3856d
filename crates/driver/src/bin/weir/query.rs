//! `weir query`.

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use weir_driver::query::{Kind, Request};

use crate::build::FileOptions;
use crate::output;
use crate::project::ProjectOptions;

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
        None => output::print_answer(&answer, options.json),
    }
}
