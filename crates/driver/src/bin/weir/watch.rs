//! `weir build --watch`: one live database, rebuilt after each change.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use notify::{Event, EventKind, RecursiveMode, Watcher};

use crate::compiler::Compiler;
use crate::frontend::Source;
use crate::output;

/// An editor saves in several steps, and a checkout changes several files.
const SETTLE: Duration = Duration::from_millis(30);

pub fn run(compiler: &mut Compiler, source: &Source, object: &Path) -> Result<()> {
    output::ensure_distinct(&source.path, object)?;
    compiler.keep_stages();
    compiler.list_headers();
    let (sender, events) = channel();
    let mut watcher = notify::recommended_watcher(sender).context("cannot watch files")?;
    let mut files = BTreeSet::new();
    loop {
        // A folder that was made anew needs a new watch, before the build reads it.
        watch_folders(&mut watcher, &files)?;
        let (started, timer) = (SystemTime::now(), Instant::now());
        let (result, mut inputs) = (compiler.build(source, object), compiler.headers().to_vec());
        let milliseconds = timer.elapsed().as_millis();
        inputs.extend(result.iter().flat_map(|build| build.included.clone()));
        let used: BTreeSet<_> = inputs.iter().chain([&source.path]).flat_map(|path| locations(path)).collect();
        let added: BTreeSet<_> = used.difference(&files).cloned().collect();
        // A failed build may have stopped short of some headers.
        if result.is_ok() {
            files = used
        } else {
            files.extend(used)
        }
        watch_folders(&mut watcher, &added)?;

        let name = source.path.display();
        match &result {
            Ok(build) => eprintln!(
                "{name}: compiled {} of {} functions in {milliseconds} ms",
                build.stats.compiled, build.stats.functions
            ),
            Err(error) => {
                crate::report(error);
                eprintln!("{name}: failed; waiting for a change");
            }
        }
        if !added.iter().any(|file| changed_since(file, started)) {
            // The cause of a failure may be a header that does not exist yet.
            let may_be_missing = |path: &Path| result.is_err() && path.extension().is_some_and(|found| found == "h");
            wait(&events, |path| files.iter().any(|file| file.starts_with(path)) || may_be_missing(path))?;
        }
    }
}

/// Editors replace files by renaming, and version control replaces whole folders. So all folders above are watched.
fn watch_folders(watcher: &mut impl Watcher, files: &BTreeSet<PathBuf>) -> Result<()> {
    let parents: BTreeSet<_> = files.iter().filter_map(|file| file.parent()).collect();
    for folder in parents.iter().flat_map(|parent| parent.ancestors()).collect::<BTreeSet<_>>() {
        let watched = watcher.watch(folder, RecursiveMode::NonRecursive);
        // A folder further up may be closed to this user.
        if parents.contains(folder) && folder.exists() {
            watched.with_context(|| format!("cannot watch {}", folder.display()))?;
        }
    }
    Ok(())
}

/// By the time of its last change, which a copy that keeps the time of modification moves too.
fn changed_since(file: &Path, start: SystemTime) -> bool {
    let changed =
        |found: std::fs::Metadata| UNIX_EPOCH + Duration::new(found.ctime() as u64, found.ctime_nsec() as u32);
    file.metadata().map(changed).is_ok_and(|time| (start..SystemTime::now()).contains(&time))
}

fn wait(events: &Receiver<notify::Result<Event>>, matters: impl Fn(&Path) -> bool) -> Result<()> {
    let is_change = |event: &Event| {
        event.need_rescan()
            || !matches!(event.kind, EventKind::Access(_)) && event.paths.iter().any(|path| matters(path))
    };
    while !is_change(&events.recv()?.context("cannot watch files")?) {}
    std::thread::sleep(SETTLE);
    events.try_iter().for_each(drop);
    Ok(())
}

/// A file's name in its real folder and, if that is a link, its target. Either may be what changes.
fn locations(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let named = || Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
    named().into_iter().chain(path.canonicalize().ok())
}
