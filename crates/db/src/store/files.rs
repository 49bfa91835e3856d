//! Results too large to be rows, such as precompiled headers. Each is a file that is named by its checksum.
//!
//! They have a share of the store's limit to themselves, so they never push out an entry.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use rustix::fs::{Access, access};
use xxhash_rust::xxh3::xxh3_128;

pub struct Files {
    pub(super) folder: PathBuf,
    pub(super) limit: u64,
}

struct Listed {
    last_used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

impl Files {
    /// How many more bytes fit without evicting a file. There is no answer if nothing can be written.
    pub fn room(&self) -> Option<u64> {
        fs::create_dir_all(&self.folder).ok()?;
        access(&self.folder, Access::WRITE_OK).ok()?;
        Some(self.limit.saturating_sub(self.bytes()))
    }

    /// Keeps `contents`, at the cost of the files that were used longest ago, and returns its checksum and its path.
    pub fn insert(&self, contents: &[u8]) -> io::Result<(u128, PathBuf)> {
        self.make_room(contents.len() as u64)?;
        self.write(contents)
    }

    /// The same for several files, which all stay or all do not.
    pub fn insert_all(&self, all: &[&[u8]]) -> io::Result<Vec<PathBuf>> {
        self.make_room(all.iter().map(|contents| contents.len() as u64).sum())?;
        all.iter().map(|contents| Ok(self.write(contents)?.1)).collect()
    }

    fn make_room(&self, bytes: u64) -> io::Result<()> {
        let room_for_others = self.limit.checked_sub(bytes).ok_or(io::ErrorKind::FileTooLarge)?;
        let mut others = self.list();
        others.sort_by_key(|file| std::cmp::Reverse(file.last_used));
        let mut kept = 0;
        for file in others {
            kept += file.bytes;
            if kept > room_for_others {
                _ = fs::remove_file(file.path);
            }
        }
        fs::create_dir_all(&self.folder)
    }

    fn write(&self, contents: &[u8]) -> io::Result<(u128, PathBuf)> {
        let checksum = xxh3_128(contents);
        write_whole(&self.path(checksum), contents).map(|()| (checksum, self.path(checksum)))
    }

    /// The file with this checksum, if it is there and sound.
    pub fn get(&self, checksum: u128) -> Option<PathBuf> {
        let path = self.path(checksum);
        let (mut file, mut hasher) = (fs::File::open(&path).ok()?, xxhash_rust::xxh3::Xxh3Default::new());
        io::copy(&mut io::BufReader::with_capacity(READ_BYTES, &mut file), &mut hasher).ok()?;
        _ = file.set_modified(SystemTime::now());
        (hasher.digest128() == checksum).then_some(path)
    }

    pub(super) fn bytes(&self) -> u64 {
        self.list().iter().map(|file| file.bytes).sum()
    }

    pub(super) fn clear(&self) -> io::Result<()> {
        self.list().iter().try_for_each(|file| fs::remove_file(&file.path))
    }

    fn path(&self, checksum: u128) -> PathBuf {
        self.folder.join(format!("{checksum:0NAME_LENGTH$x}"))
    }

    /// The store's folder may be one that has other uses, so only names that it gives count.
    fn list(&self) -> Vec<Listed> {
        let describe = |entry: fs::DirEntry| {
            let (path, found) = (entry.path(), entry.metadata().ok()?);
            let name = path.file_stem()?.as_encoded_bytes();
            let is_own = name.len() == NAME_LENGTH && name.iter().all(u8::is_ascii_hexdigit);
            is_own.then_some(Listed { last_used: found.modified().ok()?, bytes: found.len(), path })
        };
        self.folder.read_dir().into_iter().flatten().flatten().filter_map(describe).collect()
    }
}

/// Another process may be reading a file of this name, so it must not be written in place.
pub(super) fn write_whole(path: &Path, contents: &[u8]) -> io::Result<()> {
    let draft = path.with_extension(std::process::id().to_string());
    fs::write(&draft, contents).and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
}

const NAME_LENGTH: usize = 32;
/// A buffer of this size stays in the CPU's cache.
const READ_BYTES: usize = 128 << 10;
