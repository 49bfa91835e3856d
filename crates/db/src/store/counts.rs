//! How much the store has spared. The sums lie in several small files, and a build adds to one that is free.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{checksum, decode, encode};
use crate::Stats;

const FILES: usize = 32;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    pub(super) hits: u64,
    pub(super) misses: u64,
    /// The misses and the time of the builds that compiled most of their functions. They tell what a function costs.
    cold_misses: u64,
    cold_time: Duration,
    parsing_saved: Duration,
}

impl Counts {
    pub fn of_build(stats: Stats, time: Duration) -> Self {
        let (hits, misses) = (stats.reused as u64, stats.compiled as u64);
        let (cold_misses, cold_time) = if misses > hits { (misses, time) } else { Default::default() };
        Self { hits, misses, cold_misses, cold_time, ..Self::default() }
    }

    /// A parse that once took `time` was not needed.
    pub fn of_spared_parse(time: Duration) -> Self {
        Self { parsing_saved: time, ..Self::default() }
    }

    pub(super) fn saved(&self) -> Duration {
        self.parsing_saved + self.cold_time.mul_f64(self.hits as f64 / self.cold_misses.max(1) as f64)
    }

    pub(super) fn total(folder: &Path) -> Self {
        files(folder).filter_map(|path| Self::decode(&fs::read(path).ok()?)).fold(Self::default(), Self::plus)
    }

    pub(super) fn add_to(self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        for path in files(folder) {
            let mut file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
            if file.try_lock().is_ok() {
                let mut bytes = Vec::new();
                file.read_to_end(&mut bytes)?;
                let sum = Self::decode(&bytes).unwrap_or_default().plus(self);
                return file.write_all_at(&encode(&(sum, checksum(&encode(&sum)))), 0);
            }
        }
        Ok(())
    }

    /// What a function costs stays known.
    pub(super) fn reset(folder: &Path) -> io::Result<()> {
        let Self { cold_misses, cold_time, .. } = Self::total(folder);
        files(folder).filter(|path| path.exists()).try_for_each(fs::remove_file)?;
        if cold_misses == 0 { Ok(()) } else { Self { cold_misses, cold_time, ..Self::default() }.add_to(folder) }
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let ((counts, sum), _) = decode::<(Self, u128)>(bytes)?;
        (checksum(&encode(&counts)) == sum).then_some(counts)
    }

    fn plus(self, other: Self) -> Self {
        Self {
            hits: self.hits + other.hits,
            misses: self.misses + other.misses,
            cold_misses: self.cold_misses + other.cold_misses,
            cold_time: self.cold_time + other.cold_time,
            parsing_saved: self.parsing_saved + other.parsing_saved,
        }
    }
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    (0..FILES).map(|number| folder.join(format!("{number}.sums")))
}
