//! Temporary folders that a program can remove when a signal ends it, at which time no destructor runs.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::{fs, io};

use weir_db::lock;

static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Dropping it removes the folder with all that is in it.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> io::Result<Self> {
        Self::within(&std::env::temp_dir())
    }

    pub fn within(parent: &Path) -> io::Result<Self> {
        let mut live = lock(&LIVE);
        let folder = tempfile::Builder::new().prefix(".weir-").tempdir_in(parent)?.keep();
        live.push(folder.clone());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Removes those of all threads. No thread can make or drop one for as long as the result is kept.
    pub fn remove_all() -> MutexGuard<'static, impl Sized> {
        let mut live = lock(&LIVE);
        live.drain(..).for_each(|folder| _ = fs::remove_dir_all(folder));
        live
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut live = lock(&LIVE);
        _ = fs::remove_dir_all(&self.0);
        live.retain(|folder| *folder != self.0);
    }
}
