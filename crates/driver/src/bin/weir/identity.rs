//! Tells compiler caches and build farms which Weir, and which clang behind it, makes an object.
//!
//! They know a compiler by the file that they start, which says nothing of clang. But they also have it preprocess the
//! source. So for them the preprocessed text ends with a line marker that names the toolchain:
//!
//! - A cache hashes the marker. Since no such file exists, it also stops trusting its lists of headers.
//! - A worker that gets the text refuses it if its own toolchain is another, and the client then compiles it itself.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use weir_db::{checksum, fingerprint};
use weir_driver::COMPILER;

use crate::{output, toolchain, variable};

const CALLERS: [&str; 4] = ["ccache", "sccache", "distcc", "icecc"];
/// A script or two may stand between such a tool and Weir.
const MAX_ANCESTORS: usize = 3;
const MARKER_START: &str = "# 1 \"weir-toolchain-";
const MARKER_BYTES: u64 = 64;

/// The version, and a hash of the sources.
pub fn of_weir() -> String {
    format!("{} ({:016x})", env!("CARGO_PKG_VERSION"), COMPILER as u64)
}

/// It is the same on any machine that has the same Weir and the same package of clang.
pub fn of_toolchain() -> Result<String> {
    let clang = toolchain::find_clang()?;
    let program = fs::read(&clang).with_context(|| format!("cannot read {}", clang.display()))?;
    Ok(format!("{:032x}", fingerprint(&(of_weir(), toolchain::version_line(&clang), checksum(&program)))))
}

/// Whether a cache or a farm is waiting for preprocessed text.
pub fn is_marker_wanted() -> bool {
    let parent = |process: &String| crate::status_of_process(process, "PPid");
    let ancestors = std::iter::successors(parent(&"self".into()), parent).take(MAX_ANCESTORS);
    let mut programs = ancestors.filter_map(|process| fs::read_link(format!("/proc/{process}/exe")).ok());
    let known = |program: &Path| {
        CALLERS.into_iter().find(|name| program.file_name().is_some_and(|it| it.to_string_lossy().starts_with(name)))
    };
    // The text of `--version` names both, so a ccache that goes by it can keep its direct mode.
    let asks_version =
        || variable("CCACHE_COMPILERCHECK").is_some_and(|check| check.to_string_lossy().contains("--version"));
    programs.find_map(|program| known(&program)).is_some_and(|caller| caller != "ccache" || !asks_version())
}

/// Appends the marker to `preprocessed`, or else to the standard output.
pub fn append_marker(preprocessed: Option<&Path>, toolchain: &str) -> Result<()> {
    let marker = format!("\n{MARKER_START}{toolchain}\"\n");
    let Some(path) = preprocessed.filter(|path| *path != "-") else { return output::print(&marker) };
    let appended = File::options().append(true).open(path).and_then(|mut file| file.write_all(marker.as_bytes()));
    appended.with_context(|| format!("cannot write {}", path.display()))
}

/// Fails if `source` ends with the marker of another toolchain.
pub fn check_marker(source: &Path) -> Result<()> {
    let Some(theirs) = marker_of(source) else { return Ok(()) };
    ensure!(
        theirs == of_toolchain()?,
        "{} was preprocessed for another Weir or clang than this machine has; install the same on the client and the workers",
        source.display()
    );
    Ok(())
}

fn marker_of(source: &Path) -> Option<String> {
    let start = source.metadata().ok().filter(|found| found.is_file())?.len().saturating_sub(MARKER_BYTES);
    let mut end = [0; MARKER_BYTES as usize];
    let length = File::open(source).ok()?.read_at(&mut end, start).ok()?;
    Some(String::from_utf8_lossy(&end[..length]).rsplit_once(MARKER_START)?.1.strip_suffix("\"\n")?.into())
}
