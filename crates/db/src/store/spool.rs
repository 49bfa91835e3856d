//! Batches of entries whose writers found the store busy. Readers look here too, and the next writer takes them in.

use std::path::PathBuf;
use std::{fs, io};

use super::{Entry, checksum, decode, encode};

/// A store that stays locked must not fill the disk.
const MAX_BYTES: usize = 64 << 20;
const EXTENSION: &str = "batch";

pub struct Spool {
    folder: PathBuf,
    batches: Vec<PathBuf>,
    /// Sorted by key, and the newest last.
    entries: Vec<Entry>,
}

impl Spool {
    pub fn read(folder: PathBuf) -> Self {
        let paths = folder.read_dir().into_iter().flatten().flatten().map(|file| file.path());
        let mut batches: Vec<PathBuf> =
            paths.filter(|path| path.extension().is_some_and(|it| it == EXTENSION)).collect();
        batches.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
        let mut entries = Vec::new();
        for bytes in batches.iter().filter_map(|path| fs::read(path).ok()) {
            let batch = decode::<Vec<&[u8]>>(&bytes).into_iter().flat_map(|(batch, _)| batch);
            entries.extend(batch.map(|data| Entry { data: data.into(), is_old: false }).filter(Entry::is_sound));
        }
        entries.sort_by_key(Entry::key);
        Self { folder, batches, entries }
    }

    pub fn all(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }

    /// The newest first.
    pub fn entries(&self, key: u128) -> impl Iterator<Item = &Entry> {
        let up_to = &self.entries[..self.entries.partition_point(|entry| entry.key() <= key)];
        up_to.iter().rev().take_while(move |entry| entry.key() == key)
    }

    pub fn add(&self, entries: &[Entry]) -> io::Result<()> {
        let bytes = encode(&Vec::from_iter(entries.iter().map(|entry| &entry.data[..])));
        if bytes.len() + self.all().map(|entry| entry.data.len()).sum::<usize>() > MAX_BYTES {
            return Err(io::ErrorKind::StorageFull.into());
        }
        fs::create_dir_all(&self.folder)?;
        let batch = self.folder.join(format!("{:032x}.{EXTENSION}", checksum(&bytes)));
        super::files::write_whole(&batch, &bytes)
    }

    /// Call it once the entries are in the store.
    pub fn remove(&self) {
        self.batches.iter().for_each(|batch| _ = fs::remove_file(batch));
    }
}
