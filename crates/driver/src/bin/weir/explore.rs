//! `weir explore`.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use weir_driver::query::overview_page;

use crate::build::FileOptions;
use crate::output;
use crate::project::{Loaded, ProjectOptions, Wants};

/// The name of a template's instance may be longer than a file's can be.
const LONGEST_NAME: usize = 100;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    file: FileOptions,
    /// The function to show [default: list all, with their pages in a folder beside the list]
    #[arg(long, value_name = "NAME")]
    func: Option<String>,
    /// The page to write [default: the name of the function or the file, with .html]
    #[arg(short, value_name = "PAGE.html")]
    output: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectOptions,
}

pub fn run(options: &Options) -> Result<()> {
    let input = &options.file.file;
    let stem =
        options.func.clone().unwrap_or_else(|| input.file_name().unwrap_or("functions".as_ref()).display().to_string());
    let default = || format!("{}.html", stem[..stem.floor_char_boundary(LONGEST_NAME)].replace('/', "_")).into();
    let path = options.output.clone().unwrap_or_else(default);
    output::ensure_distinct(input, &path)?;
    let wants = Wants { source: true, stages: false };
    let page = options.project.with_modules(&options.file.compile, std::slice::from_ref(input), wants, |modules| {
        match &options.func {
            Some(function) => explore_one(modules, function),
            None => explore_all(modules, input, &path),
        }
    })?;
    output::write(&path, page.as_bytes())
}

fn explore_one(modules: &[Loaded], function: &str) -> Result<String> {
    let defining = modules.iter().find(|(_, session)| session.function_info(function).is_ok());
    let Some((name, session)) = defining.or(modules.first().filter(|_| modules.len() == 1)) else {
        bail!("no module defines one function `{function}`; without `--func`, the page lists them all");
    };
    session.explore(function).with_context(|| name.to_string())
}

/// Writes the page of each function into a folder beside `overview`, and returns the list of them.
fn explore_all(modules: &[Loaded], input: &Path, overview: &Path) -> Result<String> {
    ensure!(
        overview != "-" && !output::is_special(overview),
        "the pages of all functions need a plain file to lie beside"
    );
    let folder = overview.with_added_extension("functions");
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot write {}", folder.display()))?;
    let [back, forth] = [overview, &folder]
        .map(|path| percent_encode(path.file_name().unwrap_or_default().as_bytes(), NON_ALPHANUMERIC));
    let (back, forth, mut functions) = (format!("../{back}"), forth.to_string(), Vec::new());
    for (name, session) in modules {
        let keep = |symbol: &str, page: String| {
            let file = format!("{:016x}.html", weir_db::fingerprint(&(name, symbol)) as u64);
            output::write(&folder.join(&file), page.as_bytes())
                .map_err(|error| weir_ir::Error::new(format!("{error:#}")))?;
            Ok(format!("{forth}/{file}"))
        };
        functions.extend(session.explore_all(&back, &keep).with_context(|| name.to_string())?);
    }
    Ok(overview_page(&input.display().to_string(), &functions))
}
