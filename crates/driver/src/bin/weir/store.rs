//! Where the store is, and the commands that read it: `weir cache` and `weir explain`.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::HumanBytes;
use weir_driver::{Explanation, FrontEnd, Store};

use crate::output;

#[derive(clap::Subcommand)]
pub enum CacheCommand {
    /// Show where the store is and how much it holds
    Stats {
        /// Print one JSON document
        #[arg(long)]
        json: bool,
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
    let store = Store::new(required_folder()?);
    match command {
        CacheCommand::Stats { json: true } => output::print_json(&store.stats()?),
        CacheCommand::Stats { json: false } => {
            let stats = store.stats()?;
            let (path, size, limit) = (stats.path.display(), HumanBytes(stats.bytes), HumanBytes(stats.limit));
            output::print(&format!("store    {path}\nentries  {}\nsize     {size} of {limit}\n", stats.entries))
        }
        CacheCommand::Clear => Ok(store.clear()?),
    }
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
