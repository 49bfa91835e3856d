//! `weir query`.

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use serde::Serialize;
use serde_json::json;
use weir_driver::Session;

use crate::build::FileOptions;
use crate::output;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    file: FileOptions,
    /// What to show
    query: Query,
    /// Show only this function
    #[arg(long, value_name = "NAME")]
    func: Option<String>,
    /// Show the SSA as this pass leaves it
    #[arg(long, value_name = "PASS")]
    after: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Query {
    /// The functions that the file defines
    Functions,
    /// The passes, in order
    Passes,
    /// SSA text
    Ssa,
    /// Machine code, disassembled
    Asm,
}

#[derive(Serialize)]
struct Function {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

pub fn run(options: &Options) -> Result<()> {
    if options.after.is_some() && options.query != Query::Ssa {
        clap::Error::raw(ErrorKind::ArgumentConflict, "--after goes only with the query `ssa`\n").exit();
    }
    let (mut compiler, source) = options.file.prepare()?;
    if options.query == Query::Passes {
        let passes: Vec<_> = weir_driver::pass_names().collect();
        return if options.json { output::print_json(&json!({ "passes": passes })) } else { output::print(&(passes.join("\n") + "\n")) };
    }
    if options.query == Query::Ssa && options.func.is_none() && !options.json {
        let print = |session: &mut Session| {
            session.module_ssa(options.after.as_deref()).with_context(|| source.path.display().to_string())
        };
        return output::print(&compiler.with_module(&source, print)?);
    }
    let functions = compiler.with_module(&source, |session| ask(session, options).with_context(|| source.path.display().to_string()))?;
    if options.json {
        return output::print_json(&json!({ "functions": functions }));
    }
    let shown = functions.into_iter().map(|function| function.text.unwrap_or(function.name) + "\n");
    output::print(&shown.collect::<String>())
}

fn ask(session: &mut Session, options: &Options) -> Result<Vec<Function>> {
    let mut names: Vec<_> = session.functions().iter().map(|name| name.to_string()).collect();
    if let Some(wanted) = &options.func {
        names.retain(|name| name == wanted);
        anyhow::ensure!(!names.is_empty(), "no function `{wanted}` is defined; the query `functions` lists them");
    }
    let describe = |name: String| {
        let text = match options.query {
            Query::Ssa => Some(session.ssa(&name, options.after.as_deref())?),
            Query::Asm => Some(session.asm(&name)?),
            Query::Functions | Query::Passes => None,
        };
        Ok(Function { name, text })
    };
    names.into_iter().map(describe).collect()
}
