//! Debian's source packages. Apt keeps its lists for them in a folder of ours, so the system's setup stays as it is.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::Run;
use crate::tools::{self, DPKG_SOURCE};
use crate::{keep, kept_folder};

/// The unpacked and patched source of `package`. Copy it before building in it.
pub fn source(package: &str) -> Result<PathBuf> {
    keep(kept_folder("debian")?.join(package), |draft| {
        tools::require(&[DPKG_SOURCE])?;
        eprintln!("Downloading the source of {package}");
        let (lists, scratch) = (source_lists()?, tempfile::tempdir_in(kept_folder("debian")?)?);
        apt_get(&lists).args(["source", package]).current_dir(&scratch).run()?;
        let unpacked = scratch.path().read_dir()?.flatten().map(|entry| entry.path()).find(|path| path.is_dir());
        Ok(fs::rename(unpacked.context("apt-get unpacked nothing")?, draft)?)
    })
}

/// Fetches the source index of each archive from which the system takes its packages.
fn source_lists() -> Result<PathBuf> {
    keep(kept_folder("debian")?.join("lists"), |draft| {
        let format = "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)";
        let sources =
            Command::new("apt-get").args(["indextargets", "--format", format, "Identifier: Packages"]).run()?;
        fs::create_dir_all(draft.join("fetched/partial"))?;
        fs::create_dir(draft.join("sources"))?;
        fs::write(draft.join("sources/sources.list"), sources)?;
        apt_get(draft).arg("update").run().map(drop)
    })
}

fn apt_get(lists: &Path) -> Command {
    let mut command = Command::new("apt-get");
    for (option, place) in [("Dir::State::Lists", "fetched"), ("Dir::Etc::SourceParts", "sources")] {
        command.arg("-o").arg(format!("{option}={}", lists.join(place).display()));
    }
    command.args([
        "-qq",
        "-o",
        "Dir::Etc::SourceList=/dev/null",
        "-o",
        "Dir::Cache::pkgcache=",
        "-o",
        "Dir::Cache::srcpkgcache=",
    ]);
    command
}
