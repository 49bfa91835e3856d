//! The file system as one check sees it. Each file is asked about once, however many records name it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use rustc_hash::FxHashMap;
use weir_db::{checksum, file_stamp};

#[derive(Default)]
pub struct Survey {
    statuses: FxHashMap<OsString, Option<Status>>,
    contents: FxHashMap<OsString, Option<u128>>,
}

#[derive(Clone, Copy)]
pub struct Status {
    pub stamp: u128,
    /// Two names of one file have the same.
    pub identity: (u64, u64),
    /// Of its contents, its name or its rights. It cannot be set back.
    pub changed: Moment,
    pub modified: Moment,
    pub is_folder: bool,
    pub is_file: bool,
}

/// A time by the clock of the file system, which moves in ticks and lags behind the system's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    seconds: i64,
    nanoseconds: i64,
}

impl Survey {
    /// It follows links.
    pub fn status(&mut self, path: &OsStr) -> Option<Status> {
        remembered(&mut self.statuses, path, || fs::metadata(path).ok().as_ref().map(Status::of))
    }

    pub fn stamp(&mut self, path: &OsStr) -> Option<u128> {
        self.status(path).map(|status| status.stamp)
    }

    pub fn contents(&mut self, path: &OsStr) -> Option<u128> {
        self.status(path).filter(|status| status.is_file)?;
        remembered(&mut self.contents, path, || Some(checksum(&fs::read(path).ok()?)))
    }
}

fn remembered<T: Copy>(known: &mut FxHashMap<OsString, T>, path: &OsStr, find: impl FnOnce() -> T) -> T {
    known.get(path).copied().unwrap_or_else(|| *known.entry(path.into()).or_insert(find()))
}

impl Status {
    pub fn of(file: &Metadata) -> Self {
        Self {
            stamp: file_stamp(file),
            identity: (file.dev(), file.ino()),
            changed: Moment { seconds: file.ctime(), nanoseconds: file.ctime_nsec() },
            modified: Moment { seconds: file.mtime(), nanoseconds: file.mtime_nsec() },
            is_folder: file.is_dir(),
            is_file: file.is_file(),
        }
    }

    /// Whether it has been as it is since before `start`. Only then does a later change give it another stamp.
    pub fn is_settled(&self, start: Moment) -> bool {
        /// The longest tick of a file system that keeps no fractions.
        const COARSE_SECONDS: i64 = 2;
        let slack = if self.changed.nanoseconds == 0 { COARSE_SECONDS } else { 0 };
        Moment { seconds: self.changed.seconds + slack, ..self.changed } < start
    }
}

impl Moment {
    /// When `file` was written.
    pub fn of(file: &Path) -> Result<Self> {
        Ok(Status::of(&file.metadata()?).changed)
    }
}
