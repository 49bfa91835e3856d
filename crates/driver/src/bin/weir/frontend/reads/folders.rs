//! The files that clang looked for in vain. It lists none of them, so they are inferred.
//!
//! Clang joins a name to one root after another: a folder of the search path, or that of the including file. A file that
//! it found gives away the names that may have led there:
//!
//! ```text
//! /usr/include/sys/stat.h     under /usr/include: sys/stat.h     under /usr/include/sys: stat.h
//! ```
//!
//! So each root is listed, and each `sys` in a root, and all entries named `sys` or `stat.h` are noted. While those stay
//! the same, every search ends where it did.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::survey::{Moment, Status, Survey};
use crate::frontend::outputs::without_dot;

#[derive(Clone, Serialize, Deserialize)]
pub struct Folders {
    /// The parts of all names that were looked for.
    parts: Vec<OsString>,
    listed: Vec<Folder>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Folder {
    path: OsString,
    /// There is none if it does not exist, or was changing.
    stamp: Option<u128>,
    entries: Vec<Entry>,
}

/// An entry whose name is one of the parts.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Entry {
    name: OsString,
    is_folder: bool,
}

/// What clang searched, and when.
pub struct Search<'a> {
    pub roots: Vec<PathBuf>,
    pub found: &'a [PathBuf],
    pub probes: Vec<&'a Path>,
    /// The file that is compiled. Its folder is a root too.
    pub main: &'a Path,
    pub start: Moment,
}

impl Folders {
    pub fn gather(search: &Search, survey: &mut Survey) -> Result<Self> {
        let parents: FxHashSet<&Path> = search.found.iter().filter_map(|file| file.parent()).collect();
        let parents: BTreeSet<&Path> = parents.into_iter().map(without_dot).collect();
        let mut roots: BTreeSet<&Path> = search.roots.iter().map(|root| without_dot(root)).collect();
        roots.extend(parents.iter().copied().chain(search.main.parent().map(without_dot)));

        let under_roots =
            parents.iter().flat_map(|parent| roots.iter().filter_map(|root| parent.strip_prefix(root).ok()));
        let of_probes = search.probes.iter().filter_map(|probe| probe.parent()).map(without_dot);
        let (absolute, relative): (Vec<_>, Vec<_>) = under_roots.chain(of_probes).partition(|path| path.is_absolute());
        // In this order, a folder comes before those in it.
        let subfolders: BTreeSet<&Path> =
            relative.into_iter().flat_map(Path::ancestors).chain([Path::new("")]).collect();
        roots.extend(absolute);

        let on_the_way: FxHashSet<&OsStr> =
            roots.iter().flat_map(|root| root.ancestors()).map(Path::as_os_str).collect();
        Vec::from_iter(on_the_way).into_iter().try_for_each(|folder| check_was_there(folder.as_ref(), search.start))?;

        let files = search.found.iter().map(PathBuf::as_path).chain(search.probes.iter().copied());
        let parts: FxHashSet<&OsStr> = files.chain(subfolders.iter().copied()).filter_map(Path::file_name).collect();
        let (mut listed, mut places) = (Vec::<Folder>::new(), FxHashMap::<OsString, usize>::default());
        for root in roots {
            let mut reached = FxHashMap::<&OsStr, usize>::default();
            for &subfolder in &subfolders {
                let has_it = |&outer: &usize| subfolder.file_name().is_none_or(|name| listed[outer].has_folder(name));
                if subfolder.parent().is_some_and(|outer| !reached.get(outer.as_os_str()).is_some_and(has_it)) {
                    continue;
                }
                let path = root.join(subfolder).components().as_path().as_os_str().to_owned();
                let place = *places.entry(path.clone()).or_insert(listed.len());
                if place == listed.len() {
                    listed.push(Folder::gather(path, &parts, search, survey)?);
                }
                reached.insert(subfolder.as_os_str(), place);
            }
        }
        Ok(Self { parts: parts.into_iter().map(Into::into).collect(), listed })
    }

    /// Fails with the first file that has come or gone.
    pub fn check(&self, survey: &mut Survey) -> Result<()> {
        let parts = std::cell::LazyCell::new(|| self.parts.iter().map(OsString::as_os_str).collect());
        for folder in &self.listed {
            let stamp = survey.stamp(or_dot(&folder.path));
            if stamp.is_some() && stamp == folder.stamp || stamp.is_none() && folder.entries.is_empty() {
                continue;
            }
            let entries = list(&folder.path, &parts)?;
            for (these, others, what) in [(&entries, &folder.entries, "is new"), (&folder.entries, &entries, "is gone")]
            {
                if let Some(entry) = these.iter().find(|entry| others.binary_search(entry).is_err()) {
                    anyhow::bail!("`{}` {what}", Path::new(&folder.path).join(&entry.name).display());
                }
            }
        }
        Ok(())
    }
}

impl Folder {
    fn gather(path: OsString, parts: &FxHashSet<&OsStr>, search: &Search, survey: &mut Survey) -> Result<Self> {
        let entries = list(&path, parts)?;
        let status = survey.status(or_dot(&path));
        // A file in the search path is a map from names to headers.
        let is_map = status.is_some_and(|status| status.is_file);
        ensure!(!is_map, "the search path has the file `{}`", path.display());
        let stamp = status.filter(|status| status.is_settled(search.start)).map(|status| status.stamp);
        if stamp.is_none() {
            let mut others = entries.iter().filter(|entry| Some(&*entry.name) != search.main.file_name());
            others.try_for_each(|entry| check_was_there(&Path::new(&path).join(&entry.name), search.start))?;
        }
        Ok(Self { path, stamp, entries })
    }

    fn has_folder(&self, name: &OsStr) -> bool {
        self.entries.iter().any(|entry| entry.is_folder && entry.name == name)
    }
}

/// Fails if `path` may have got its name since `start`. A folder may get entries meanwhile, as when objects are written.
fn check_was_there(path: &Path, start: Moment) -> Result<()> {
    let Ok(status) = path.symlink_metadata().as_ref().map(Status::of) else { return Ok(()) };
    let only_got_entries = status.is_folder && status.changed == status.modified;
    ensure!(status.is_settled(start) || only_got_entries, "`{}` changed during the build", path.display());
    Ok(())
}

/// The entries of `folder` that are named as one of `parts`, sorted.
fn list(folder: &OsStr, parts: &FxHashSet<&OsStr>) -> Result<Vec<Entry>> {
    let cannot_list = || format!("`{}` cannot be listed", or_dot(folder).display());
    let all = match fs::read_dir(or_dot(folder)) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(vec![]);
        }
        all => all.with_context(cannot_list)?,
    };
    let mut entries = Vec::new();
    for entry in all {
        let entry = entry.with_context(cannot_list)?;
        let name = entry.file_name();
        if parts.contains(&*name) {
            let mut kind = entry.file_type()?;
            // The target of a broken link could appear with no change to this folder.
            if kind.is_symlink() {
                let broken = || format!("`{}` is a broken link", entry.path().display());
                kind = entry.path().metadata().with_context(broken)?.file_type();
            }
            entries.push(Entry { name, is_folder: kind.is_dir() });
        }
    }
    entries.sort_unstable();
    Ok(entries)
}

fn or_dot(folder: &OsStr) -> &OsStr {
    if folder.is_empty() { ".".as_ref() } else { folder }
}
