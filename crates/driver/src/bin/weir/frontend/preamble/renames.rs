//! A precompiled header makes the names of its headers absolute: `./a.h` comes back as `/work/a.h`. That would show in
//! debug information, in `__builtin_FILE()` and in the names of lambdas, so prefix maps turn each name back.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::frontend::request::{Request, path_of};

#[derive(Serialize, Deserialize)]
pub struct Renames {
    /// The shortest name first, since it may be a prefix of another and the last map counts.
    all: Vec<Rename>,
    /// The search path can also lead to one of the absolute names.
    pub are_ambiguous: bool,
}

#[derive(Serialize, Deserialize)]
struct Rename {
    stored: String,
    spelled: String,
}

impl Renames {
    /// `headers` are as clang spelled them. It keeps the first name of each.
    pub fn new(headers: &[PathBuf], request: &Request) -> Result<Self> {
        let (folder, mut seen) = (std::env::current_dir()?, FxHashSet::default());
        let (mut all, mut kept) = (Vec::new(), Vec::new());
        for header in headers {
            let stored: PathBuf = folder.join(header).components().collect();
            let is_usable = |name: &&str| !name.contains('=');
            let [stored, spelled] = [&stored, header].map(|name| name.to_str().filter(is_usable).map(String::from));
            let (stored, spelled) =
                stored.zip(spelled).with_context(|| format!("`{}` has an odd name", header.display()))?;
            if !seen.insert(stored.clone()) {
                continue;
            }
            if stored == spelled { kept.push(stored) } else { all.push(Rename { stored, spelled }) }
        }
        all.sort_by_key(|rename| rename.stored.len());
        let leads_to_one = |folder: &str| all.iter().any(|rename| rename.stored.starts_with(folder));
        let renames = Self { are_ambiguous: request.search_folders().any(leads_to_one), all };
        kept.iter().try_for_each(|name| renames.check_spares(Path::new(name)))?;
        Ok(renames)
    }

    /// For `clang -cc1`, after the user's own maps.
    pub fn options(&self, request: &Request, main: &Path) -> Result<Vec<OsString>> {
        self.check_spares(main)?;
        let mut options = Vec::new();
        for Rename { stored, spelled } in &self.all {
            options.push(format!("-fdebug-prefix-map={stored}={}", request.debug_name(spelled)));
            options.push(format!("-fmacro-prefix-map={stored}={}", request.macro_name(spelled)));
        }
        // Any map for macros also takes `./` out of all names, unless this says not to.
        if request.find(&["-fmacro-prefix-map=*", "-ffile-reproducible", "-ffile-compilation-dir=*"]).is_none() {
            options.push("-fno-file-reproducible".into());
        }
        Ok(options.iter().map(|option| path_of(option).into()).collect())
    }

    /// Messages are not mapped.
    pub fn show_in(&self, messages: &str) -> bool {
        self.all.iter().any(|rename| messages.contains(&rename.stored))
    }

    fn check_spares(&self, other: &Path) -> Result<()> {
        let is_prefix = |rename: &Rename| other.as_os_str().as_encoded_bytes().starts_with(rename.stored.as_bytes());
        ensure!(!self.all.iter().any(is_prefix), "`{}` begins with the whole name of a header", other.display());
        Ok(())
    }
}
