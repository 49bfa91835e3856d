//! `weir diff`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use weir_driver::{COMPILER, ManifestId, diff::Comparison};

use crate::build::CompileOptions;
use crate::project::{ProjectOptions, Wants};
use crate::{output, provenance::Provenance, store};

pub const EXAMPLES: &str = "\
Examples:
  weir diff parse.c                    # its last two builds
  weir diff old/parse.c parse.c
  weir diff old-program program --func next_token";

#[derive(clap::Args)]
pub struct Options {
    /// A file to compile, a compile_commands.json, or an object or program that Weir made
    old: PathBuf,
    /// The same for the other build [default: compare the last two builds of the first]
    new: Option<PathBuf>,
    /// Show this function's assembly side by side
    #[arg(long, value_name = "NAME")]
    func: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    compile: CompileOptions,
    #[command(flatten)]
    project: ProjectOptions,
}

pub fn run(options: &Options) -> Result<()> {
    ensure!(!options.compile.no_cache, "cannot honour `--no-cache`: builds are compared in the store");
    let store = store::at(store::required_folder()?);
    let (old, new) = match &options.new {
        Some(new) => (options.build(&options.old)?, options.build(new)?),
        None => match ManifestId::last(&store, &store::name_of_build(&options.old))[..] {
            [old, new] => (vec![old], vec![new]),
            _ => bail!("the store remembers no two builds of {} that differ; name two inputs", options.old.display()),
        },
    };
    let comparison = Comparison::new(&store, COMPILER, &old, &new)?;
    match &options.func {
        Some(function) => output::print_answer(&comparison.side_by_side(function)?, options.json),
        None => output::print_answer(&comparison.differences()?, options.json),
    }
}

impl Options {
    fn build(&self, input: &Path) -> Result<Vec<ManifestId>> {
        if let Some(made) = Provenance::of(input) {
            return made.manifests(input);
        }
        self.project.with_modules(&self.compile, &[input.into()], Wants { source: false, stages: false }, |modules| {
            modules.iter().map(|(name, session)| session.store_code().with_context(|| name.to_string())).collect()
        })
    }
}
