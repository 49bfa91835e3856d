//! The objects of a crate's code generation units, which outlast an edit in a folder beside the crate's product.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;

pub struct Units {
    folder: PathBuf,
    used: FxHashSet<PathBuf>,
}

impl Units {
    /// Links of both kinds may run at once, and so each has its own folder.
    pub fn new(product: &Path, is_shared: bool) -> Result<Self> {
        let folder = product.with_added_extension(if is_shared { "shared-units" } else { "units" });
        fs::create_dir_all(&folder).with_context(|| format!("cannot write {}", folder.display()))?;
        Ok(Self { folder, used: FxHashSet::default() })
    }

    /// Where the object with this key is, or is to be written.
    pub fn object(&mut self, key: u128) -> PathBuf {
        let path = self.folder.join(format!("{key:032x}.o"));
        self.used.insert(path.clone());
        path
    }

    /// Removes the objects of the units that the crate no longer has.
    pub fn drop_unused(self) {
        let paths = self.folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        for path in paths.filter(|path| path.extension() == Some("o".as_ref()) && !self.used.contains(path)) {
            _ = fs::remove_file(path);
        }
    }
}
