//! `weir explore`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::build::FileOptions;
use crate::output;
use crate::query::ProjectOptions;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    file: FileOptions,
    /// The function to show
    #[arg(long, value_name = "NAME")]
    func: String,
    /// The page to write [default: the function's name, with .html]
    #[arg(short, value_name = "PAGE.html")]
    output: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectOptions,
}

pub fn run(options: &Options) -> Result<()> {
    let (mut compiler, source) = options.project.prepare(&options.file, true)?;
    let path = options.output.clone().unwrap_or_else(|| format!("{}.html", options.func.replace('/', "_")).into());
    output::ensure_distinct(&source.path, &path)?;
    let name = || source.path.display().to_string();
    let page = compiler.with_module(&source, |session| session.explore(&options.func).with_context(name))?;
    output::write(&path, page.as_bytes())
}
