//! Where the store is, and the commands that read it: `weir cache` and `weir explain`.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::HumanBytes;
use weir_driver::{Explanation, FrontEnd, Store, StoreStats};

use crate::output;

#[derive(clap::Subcommand)]
pub enum CacheCommand {
    /// Show where the store is, how much it holds and what it has saved
    Stats {
        /// Print one JSON document
        #[arg(long)]
        json: bool,
        /// Then count hits and misses from zero
        #[arg(long)]
        reset: bool,
    },
    /// Remove every entry
    Clear,
}

#[derive(clap::Args)]
pub struct ExplainOptions {
    /// The file that was compiled [default: the latest of any]
    file: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

/// `None` for a user without a home folder, whose builds then keep nothing.
pub fn folder() -> Option<PathBuf> {
    crate::variable("WEIR_CACHE_DIR").map(PathBuf::from).or_else(private_folder)
}

/// The store holds the code of all that its user compiles, so the default folder is closed to others.
fn private_folder() -> Option<PathBuf> {
    const OWNER_ONLY: u32 = 0o700;
    const OTHERS: u32 = 0o077;
    let folder = dirs::cache_dir()?.join("weir");
    // A folder that cannot be made or closed is reported by whatever uses it.
    match folder.metadata() {
        Ok(found) if found.permissions().mode() & OTHERS == 0 => {}
        Ok(_) => _ = fs::set_permissions(&folder, Permissions::from_mode(OWNER_ONLY)),
        Err(_) => _ = DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(&folder),
    }
    Some(folder)
}

pub fn at(folder: impl AsRef<Path>) -> Store {
    Store::new(folder).with_limit(limit().unwrap_or(Store::DEFAULT_LIMIT))
}

/// A command that compiles reports a bad value first.
pub fn limit() -> Result<u64> {
    let Some(text) = crate::variable("WEIR_CACHE_LIMIT") else { return Ok(Store::DEFAULT_LIMIT) };
    let bytes = parse_size::Config::new().with_binary().parse_size(text.as_encoded_bytes());
    bytes
        .ok()
        .with_context(|| format!("WEIR_CACHE_LIMIT must be a size such as 500M or 5G, and is `{}`", text.display()))
}

pub fn required_folder() -> Result<PathBuf> {
    folder().context("there is no cache folder for the store; set WEIR_CACHE_DIR")
}

/// The name under which the store remembers a file's last build, however the path is spelled.
pub fn key(file: &Path) -> String {
    file.canonicalize().or_else(|_| std::path::absolute(file)).as_deref().unwrap_or(file).display().to_string()
}

/// The same, or for a program that was optimized as a whole, the name that it was linked under.
pub fn name_of_build(file: &Path) -> String {
    crate::linked::Linked::find(file).map_or_else(|| key(file), |linked| linked.name)
}

pub fn run(command: &CacheCommand) -> Result<()> {
    let store = at(required_folder()?);
    match command {
        CacheCommand::Stats { json, reset } => {
            limit()?;
            let stats = store.stats()?;
            if *json {
                output::print_json(&stats)?
            } else {
                output::print(&describe_store(&stats))?
            }
            Ok(reset.then(|| store.reset_counts()).unwrap_or(Ok(()))?)
        }
        CacheCommand::Clear => Ok(store.clear()?),
    }
}

fn describe_store(StoreStats { path, entries, bytes, limit, hits, misses, seconds_saved }: &StoreStats) -> String {
    let (path, size, limit) = (path.display(), HumanBytes(*bytes), HumanBytes(*limit));
    format!(
        "store    {path}\nentries  {entries}\nsize     {size} of {limit}\n\
         hits     {hits} functions\nmisses   {misses} functions\nsaved    about {seconds_saved:.1} s\n"
    )
}

pub fn explain(options: &ExplainOptions) -> Result<()> {
    let (folder, key) = (required_folder()?, options.file.as_deref().map(name_of_build));
    let explanation = weir_driver::explain(&folder, key.as_deref()).with_context(|| {
        format!("the store in {} remembers no build of {}", folder.display(), key.as_deref().unwrap_or("any file"))
    })?;
    if options.json { output::print_json(&explanation) } else { output::print(&describe(&explanation)) }
}

fn describe(Explanation { input, stats, recompiled, front_end }: &Explanation) -> String {
    let mut text =
        format!("{input}: compiled {} of {} functions, reused {}\n", stats.compiled, stats.functions, stats.reused);
    text.extend(recompiled.iter().map(|entry| format!("  {}: {}\n", entry.function, entry.cause)));
    text = weir_driver::demangle_all(&text);
    if let Some(FrontEnd { way, why_not_stored, why_no_preamble }) = front_end {
        text += &format!("the source was {way}\n");
        text.extend(why_not_stored.iter().map(|reason| format!("  not from the store: {reason}\n")));
        text.extend(why_no_preamble.iter().map(|reason| format!("  no preamble: {reason}\n")));
    }
    text
}
