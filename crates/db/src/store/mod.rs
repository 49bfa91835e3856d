//! The store: checksummed entries in an SQLite file that processes share.
//!
//! A key has several entries, told apart by their variants. Rows are numbered as they are written, and eviction
//! takes the lowest numbers. Reads and writes come in batches, each one short transaction. No fault of the store
//! reaches a build: a damaged entry is dropped, a damaged file is deleted, and anything else counts as a miss.
//!
//! A build does not wait long for another that holds the file. It reads without a lock, which the checksums make safe, and
//! leaves what it writes in the `spool`.

mod counts;
mod entry;
mod files;
mod spool;

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use dashmap::DashMap;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior, ffi};
use rustc_hash::FxBuildHasher;
use rustix::process::{Resource, getrlimit};
use serde::Serialize;
use weir_ir::{Error, Result};
use xxhash_rust::xxh3::xxh3_128;

use self::spool::Spool;
pub use self::{counts::Counts, entry::Entry, files::Files};
use crate::lock;

const VARIANTS_PER_KEY: i64 = 32;
/// One part in this many of the limit is for [`Files`].
const SHARE_OF_FILES: u64 = 4;
const PAGE_BYTES: u64 = 4096;
/// The size of a store without entries, with room to spare.
const EMPTY_BYTES: u64 = 4 * PAGE_BYTES;
/// How long another process may hold the file before a build goes on without its lock.
const PATIENCE: Duration = Duration::from_millis(50);

/// Checksums stand in for syncing: a file that a power cut damages is found out and replaced. Without spills, a
/// writer keeps readers out only while it commits.
const SETUP: &str = "
    PRAGMA synchronous = OFF;
    PRAGMA cache_spill = OFF;
    CREATE TABLE IF NOT EXISTS entries (id INTEGER PRIMARY KEY, key INTEGER, variant INTEGER, data BLOB);
    CREATE UNIQUE INDEX IF NOT EXISTS by_key ON entries (key, variant);";

pub struct Store {
    path: PathBuf,
    limit: u64,
    file: Mutex<File>,
    /// What was read since the last flush.
    fetched: DashMap<u128, Arc<[Entry]>, FxBuildHasher>,
    /// How many functions of the build have a key, where that is several. Each may need entries of its own.
    sharers: DashMap<u128, i64, FxBuildHasher>,
    pending: Mutex<Vec<Entry>>,
    /// The rows that failed their check, for the next write to drop.
    damaged: Mutex<Vec<i64>>,
    /// Read once between two flushes.
    spool: Mutex<Option<Arc<Spool>>>,
}

#[derive(Default)]
enum File {
    #[default]
    Closed,
    Open(Connection),
    /// Not to be tried again before the next flush is over.
    Unavailable,
    /// The same, because another process held it.
    Busy,
}

#[derive(Clone, Debug, Serialize)]
pub struct StoreStats {
    pub path: PathBuf,
    pub entries: u64,
    pub bytes: u64,
    pub limit: u64,
    /// Counts of functions whose code was reused, and was generated.
    pub hits: u64,
    pub misses: u64,
    /// An estimate.
    pub seconds_saved: f64,
}

impl Store {
    pub const DEFAULT_LIMIT: u64 = 1 << 30;

    /// The store in `folder`. Nothing is opened or created before it is needed.
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self {
            path: folder.as_ref().join("store.sqlite"),
            limit: Self::DEFAULT_LIMIT,
            file: Default::default(),
            fetched: Default::default(),
            sharers: Default::default(),
            pending: Default::default(),
            damaged: Default::default(),
            spool: Default::default(),
        }
    }

    /// Sets the size in bytes above which old entries are evicted.
    pub fn with_limit(self, limit: u64) -> Self {
        Self { limit, ..self }
    }

    pub fn files(&self) -> Files {
        Files { folder: self.path.with_file_name("files"), limit: self.limit / SHARE_OF_FILES }
    }

    fn limit_of_entries(&self) -> u64 {
        self.limit - self.limit / SHARE_OF_FILES
    }

    /// Opens the file ahead of the first read, which is free while a front end is still running.
    pub fn open_early(&self) {
        _ = self.transact(TransactionBehavior::Deferred, |_| Ok(()));
    }

    /// The sound entries of `key`, newest first.
    pub fn entries(&self, key: u128) -> Arc<[Entry]> {
        let fetched = || self.fetched.get(&key).map(|entries| entries.clone());
        fetched().unwrap_or_else(|| {
            self.prefetch(vec![key]);
            fetched().unwrap_or_default()
        })
    }

    /// Reads the entries of many keys at once, for [`entries`](Self::entries) to return.
    pub fn prefetch(&self, mut keys: Vec<u128>) {
        let _span = tracing::info_span!("store read", keys = keys.len()).entered();
        keys.sort_unstable_by_key(|&key| file_order(key));
        for same in keys.chunk_by(PartialEq::eq).filter(|same| same.len() > 1) {
            self.sharers.insert(same[0], same.len() as i64);
        }
        keys.dedup();
        let found = self.transact(TransactionBehavior::Deferred, |file| self.read(file, &keys, &self.damaged));
        let peek = || self.read(&self.without_lock()?, &keys, &Mutex::default()).ok();
        let mut found = found.ok().or_else(peek).unwrap_or_default().into_iter();
        let spool = self.spool();
        for key in keys {
            self.fetched.insert(key, spool.entries(key).cloned().chain(found.next().unwrap_or_default()).collect());
        }
    }

    /// The file, if another process holds it. What that tears meanwhile is no damage.
    fn without_lock(&self) -> Option<Connection> {
        let path = self.is_busy().then(|| std::path::absolute(&self.path).ok())??;
        let uri = format!("file:{}?immutable=1", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC));
        Connection::open_with_flags(uri, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI).ok()
    }

    fn is_busy(&self) -> bool {
        matches!(*lock(&self.file), File::Busy)
    }

    fn spool(&self) -> Arc<Spool> {
        lock(&self.spool).get_or_insert_with(|| Spool::read(self.path.with_file_name("spool")).into()).clone()
    }

    /// The bytes that are queued.
    pub fn unsaved_bytes(&self) -> usize {
        lock(&self.pending).iter().map(|entry| entry.data.len()).sum()
    }

    /// Queues an entry for the next flush. It replaces one of the same key and variant.
    pub fn insert(&self, key: u128, variant: u64, payload: &[u8]) {
        lock(&self.pending).push(Entry::new(key, variant, payload));
    }

    /// What was last given to [`set_note`](Self::set_note) with this key.
    pub fn note<T: serde::de::DeserializeOwned>(&self, key: &impl Serialize) -> Option<T> {
        let entries = self.entries(fingerprint(key));
        let entry = entries.first()?;
        self.touch(entry);
        Some(decode(entry.payload())?.0)
    }

    /// Keeps a value that depends on its key alone.
    pub fn set_note(&self, key: &impl Serialize, value: &impl Serialize) {
        self.insert(fingerprint(key), 0, &encode(value));
    }

    /// The same, but it reads first, and saves a write if the value is there already.
    pub fn update_note(&self, key: &impl Serialize, value: &impl Serialize) {
        let (key, payload) = (fingerprint(key), encode(value));
        let is_queued = lock(&self.pending).iter().any(|entry| entry.key() == key);
        match self.entries(key).first() {
            Some(entry) if entry.payload() == payload && !is_queued => self.touch(entry),
            _ => self.insert(key, 0, &payload),
        }
    }

    /// Notes that an entry was of use, which saves it from eviction.
    pub fn touch(&self, entry: &Entry) {
        if entry.is_old {
            lock(&self.pending).push(entry.clone());
        }
    }

    /// Writes the queued entries.
    pub fn save(&self) {
        let (spool, own) = (self.spool(), std::mem::take(&mut *lock(&self.pending)));
        let mut all: Vec<&Entry> = spool.all().chain(&own).collect();
        all.sort_by_cached_key(|entry| file_order(entry.key()));
        let _span = tracing::info_span!("store write", entries = all.len()).entered();
        let damaged = std::mem::take(&mut *lock(&self.damaged));
        if all.is_empty() && damaged.is_empty() || !self.may_grow_by(&all) {
            return;
        }
        let write = |file: &Transaction| mend(file, &damaged).and_then(|()| self.write(file, &all));
        match self.transact(TransactionBehavior::Immediate, write) {
            Ok(()) => spool.remove(),
            Err(_) if self.is_busy() && !own.is_empty() => _ = spool.add(&own),
            Err(_) => {}
        }
        *lock(&self.spool) = None;
    }

    /// Writing past the limit of `ulimit -f` would not fail, but kill the process.
    fn may_grow_by(&self, entries: &[&Entry]) -> bool {
        // An entry may leave a page nearly empty in the table, and split one of the index.
        let needed: u64 = entries.iter().map(|entry| entry.data.len() as u64 + 3 * PAGE_BYTES).sum();
        let size = fs::metadata(&self.path).map_or(0, |file| file.len());
        // The journal holds each page at most once, with a few bytes more.
        let largest = (size + needed + EMPTY_BYTES) / 8 * 9;
        getrlimit(Resource::Fsize).current.is_none_or(|limit| largest <= limit)
    }

    /// Saves, forgets what was read, and closes the file, which another process may replace.
    pub fn flush(&self) {
        self.save();
        self.fetched.clear();
        self.sharers.clear();
        *lock(&self.spool) = None;
        *lock(&self.file) = File::Closed;
    }

    pub fn stats(&self) -> Result<StoreStats> {
        let count_in =
            |file: &Connection| file.query_row("SELECT count(*) FROM entries", [], |row| row.get::<_, i64>(0));
        let count = |file: &Transaction| count_in(file);
        let entries = if self.path.exists() { self.transact(TransactionBehavior::Deferred, count) } else { Ok(0) };
        let entries =
            entries.or_else(|error| self.without_lock().and_then(|file| count_in(&file).ok()).ok_or(error))?;
        let bytes = fs::metadata(&self.path).map_or(0, |file| file.len()) + self.files().bytes();
        let counts = Counts::total(&self.counts_folder());
        let (hits, misses, seconds_saved) = (counts.hits, counts.misses, counts.saved().as_secs_f64());
        Ok(StoreStats {
            path: self.path.clone(),
            entries: entries as u64,
            bytes,
            limit: self.limit,
            hits,
            misses,
            seconds_saved,
        })
    }

    /// Adds to what [`stats`](Self::stats) reports.
    pub fn count(&self, counts: Counts) {
        _ = counts.add_to(&self.counts_folder());
    }

    pub fn reset_counts(&self) -> Result<()> {
        Counts::reset(&self.counts_folder()).map_err(|error| self.fault(error))
    }

    fn counts_folder(&self) -> PathBuf {
        self.path.with_file_name("counts")
    }

    pub fn clear(&self) -> Result<()> {
        *lock(&self.file) = File::Closed;
        self.fetched.clear();
        self.spool().remove();
        *lock(&self.spool) = None;
        self.delete().and_then(|()| self.files().clear()).map_err(|error| self.fault(error))?;
        self.reset_counts()
    }

    fn read(&self, file: &Connection, keys: &[u128], damaged: &Mutex<Vec<i64>>) -> rusqlite::Result<Vec<Vec<Entry>>> {
        // Until the store is half full nothing is near eviction, and a hit costs no write.
        let old_below =
            if used_bytes(file)? > self.limit_of_entries() / 2 { id_at_fraction(file, 4)? } else { i64::MIN };
        let mut select = file.prepare("SELECT id, data FROM entries WHERE key = ?")?;
        let read_key = |&key: &u128| {
            let mut rows = select.query([key as i64])?;
            let mut found = Vec::new();
            while let Some(row) = rows.next()? {
                let id: i64 = row.get(0)?;
                let entry =
                    Entry { data: row.get_ref(1)?.as_blob().unwrap_or_default().into(), is_old: id < old_below };
                if !entry.is_sound() || entry.key() as i64 != key as i64 {
                    lock(damaged).push(id);
                } else if entry.key() == key {
                    found.push((id, entry));
                }
            }
            found.sort_unstable_by_key(|&(id, _)| std::cmp::Reverse(id));
            Ok(found.into_iter().map(|(_, entry)| entry).collect())
        };
        keys.iter().map(read_key).collect()
    }

    fn write(&self, file: &Transaction, entries: &[&Entry]) -> rusqlite::Result<()> {
        let mut insert = file.prepare("REPLACE INTO entries (key, variant, data) VALUES (?, ?, ?)")?;
        for entry in entries {
            let key = entry.key();
            insert.execute((key as i64, entry.variant() as i64, &entry.data))?;
            let most = VARIANTS_PER_KEY + self.sharers.get(&key).map_or(0, |count| 2 * *count);
            if self.fetched.get(&key).is_some_and(|known| known.len() as i64 >= most) {
                let surplus = "SELECT id FROM entries WHERE key = ? ORDER BY id DESC LIMIT -1 OFFSET ?";
                file.execute(&format!("DELETE FROM entries WHERE id IN ({surplus})"), (key as i64, most))?;
            }
        }
        while used_bytes(file)? > self.limit_of_entries() {
            if file.execute("DELETE FROM entries WHERE id <= ?", [id_at_fraction(file, 16)?])? == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Runs `work` in a transaction. If that shows the file to be damaged, runs it again on a new one.
    fn transact<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl Fn(&Transaction) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let mut file = lock(&self.file);
        let attempt = |state: File| {
            let mut connection = if let File::Open(connection) = state { connection } else { self.open()? };
            let transaction = connection.transaction_with_behavior(behavior)?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok((connection, result))
        };
        let outcome = match std::mem::replace(&mut *file, File::Unavailable) {
            state @ (File::Unavailable | File::Busy) => {
                *file = state;
                return Err(self.fault("the store is unavailable"));
            }
            state => attempt(state),
        };
        let (connection, result) = outcome
            .or_else(|error| {
                let retry = was_replaced(&error) || is_damage(&error) && self.delete().is_ok();
                if retry { attempt(File::Closed) } else { Err(error) }
            })
            .map_err(|error| {
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) {
                    *file = File::Busy;
                }
                self.fault(error)
            })?;
        *file = File::Open(connection);
        Ok(result)
    }

    fn open(&self) -> rusqlite::Result<Connection> {
        if !self.path.exists() {
            if !self.may_grow_by(&[]) {
                return Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_FULL), None));
            }
            // SQLite would let only the owner write, whatever the umask says. If these fail, opening reports it.
            _ = self.path.parent().map(fs::create_dir_all);
            _ = fs::File::create_new(&self.path);
        }
        // SQLite would take a relative path that starts with `file:` for a URI.
        let connection = Connection::open(Path::new(".").join(&self.path))?;
        connection.busy_timeout(PATIENCE)?;
        connection.execute_batch(SETUP)?;
        Ok(connection)
    }

    fn delete(&self) -> io::Result<()> {
        [self.path.clone(), self.path.with_extension("sqlite-journal")].into_iter().try_for_each(|path| {
            fs::remove_file(path)
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
        })
    }

    fn fault(&self, cause: impl std::fmt::Display) -> Error {
        tracing::warn!("{}: {cause}", self.path.display());
        Error::new(cause.to_string()).within(self.path.display())
    }
}

/// Drops damaged rows. The index may have led to them wrongly, and may hide others for good, so it is made afresh.
fn mend(file: &Transaction, damaged: &[i64]) -> rusqlite::Result<()> {
    if !damaged.is_empty() {
        file.execute_batch("REINDEX entries")?;
    }
    damaged.iter().try_for_each(|id| file.execute("DELETE FROM entries WHERE id = ?", [id]).map(drop))
}

/// That of the index. A batch is written and read in this order, so that it meets each page once.
fn file_order(key: u128) -> (i64, u128) {
    (key as i64, key)
}

fn used_bytes(file: &Connection) -> rusqlite::Result<u64> {
    let pragma = |name| file.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    Ok(((pragma("page_count")? - pragma("freelist_count")?) * pragma("page_size")?) as u64)
}

/// The id that lies one `parts`th of the way from the oldest row to the newest.
fn id_at_fraction(file: &Connection, parts: i64) -> rusqlite::Result<i64> {
    let bounds = "SELECT ifnull((SELECT min(id) FROM entries), 0), ifnull((SELECT max(id) FROM entries), 0)";
    let (first, last): (i64, i64) = file.query_row(bounds, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
    Ok(first.saturating_add(last.saturating_sub(first) / parts))
}

/// Whether the fault lies in the file's contents, and not in its surroundings.
fn is_damage(error: &rusqlite::Error) -> bool {
    use ErrorCode::*;
    match error.sqlite_error_code() {
        // `Unknown` is for a statement that does not fit the tables.
        Some(code) => {
            matches!(code, DatabaseCorrupt | NotADatabase | ConstraintViolation | TypeMismatch | TooBig | Unknown)
        }
        // A row does not have the types of its columns.
        None => true,
    }
}

/// Whether another process cleared or mended the store while this one had it open.
fn was_replaced(error: &rusqlite::Error) -> bool {
    error.sqlite_error().is_some_and(|error| error.extended_code.get() == ffi::SQLITE_READONLY_DBMOVED)
}

/// The bytes that the store keeps of `value`.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("derived serializers do not fail")
}

/// A value from the start of `bytes`, and the rest of them.
pub fn decode<'a, T: serde::Deserialize<'a>>(bytes: &'a [u8]) -> Option<(T, &'a [u8])> {
    postcard::take_from_bytes(bytes).ok()
}

pub fn fingerprint(value: &impl Serialize) -> u128 {
    xxh3_128(&encode(value))
}

/// Tells a file from any other, and from itself once it is written. Unlike its time of modification, the time of its last
/// change cannot be set back.
pub fn file_stamp(file: &fs::Metadata) -> u128 {
    use std::os::unix::fs::MetadataExt;
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    fingerprint(&(file.dev(), file.ino(), file.len(), times))
}

/// The same as a [`fingerprint`], for bytes that need no encoding.
pub fn checksum(bytes: &[u8]) -> u128 {
    xxh3_128(bytes)
}
