//! A link of the objects as they are, which shows what the linker makes of the command.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, ReadCache};
use rustc_hash::FxHashSet;
use weir_driver::{Scratch, ir::RelocationModel};

use crate::{fat_objects::Mark, toolchain};

/// Optimization may yet remove a reference to what nothing defines, and debug information would only cost time.
const FLAGS: &str = "-Wl,--trace,--strip-debug,--warn-unresolved-symbols,--no-fatal-warnings";

pub struct Trial {
    /// The objects, archives, libraries and scripts that the linker opened, each once.
    pub files: Vec<PathBuf>,
    /// Those of the objects that it took, in its order.
    pub marks: Vec<Mark>,
    /// What the loader can find in the output.
    pub exports: Vec<String>,
    is_fixed: bool,
}

impl Trial {
    /// There is none if the link fails, or makes no ELF file.
    pub fn run(arguments: &[OsString], scratch: &Scratch) -> Result<Option<Self>> {
        let _span = tracing::info_span!("trial link").entered();
        let (mut clang, output) = (toolchain::clang()?, scratch.path().join("trial"));
        let _response_file = toolchain::add_arguments(&mut clang, arguments)?;
        let ended = clang.args([FLAGS, "-o"]).arg(&output).output().with_context(|| toolchain::cannot_run(&clang))?;
        let mut seen = FxHashSet::default();
        let traced = ended.stdout.split(|&byte| byte == b'\n').flat_map(traced_files);
        let files = traced.filter(|&path| seen.insert(path) && path.is_file()).map(PathBuf::from).collect();
        Ok(ended.status.success().then(|| Self::read(&output, files)).flatten())
    }

    fn read(output: &Path, files: Vec<PathBuf>) -> Option<Self> {
        let data = ReadCache::new(File::open(output).ok()?);
        let file = object::File::parse(&data).ok()?;
        let defined = file.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
        let exports = defined.filter_map(|symbol| Some(symbol.name().ok()?.into())).collect();
        Some(Self { files, marks: marks_in(output)?, exports, is_fixed: file.kind() == ObjectKind::Executable })
    }

    pub fn relocation(&self, is_shared: bool) -> RelocationModel {
        match (is_shared, self.is_fixed) {
            (true, _) => RelocationModel::Pic,
            (false, true) => RelocationModel::Static,
            (false, false) => RelocationModel::Pie,
        }
    }
}

pub fn marks_in(output: &Path) -> Option<Vec<Mark>> {
    let data = ReadCache::new(File::open(output).ok()?);
    let file = object::File::parse(&data).ok()?;
    Some(file.section_by_name(weir_object::MARK_SECTION)?.data().ok()?.as_chunks().0.into())
}

/// What a line of the trace may name. A member of an archive is `archive(member)`, or `(archive)member`.
fn traced_files(line: &[u8]) -> impl Iterator<Item = &Path> {
    let line = line.strip_prefix(b"trace: ").unwrap_or(line);
    let inner = line.strip_prefix(b"(").unwrap_or(line);
    let starts = (0..inner.len()).filter(|&at| matches!(inner[at], b'(' | b')')).map(move |at| &inner[..at]);
    std::iter::once(line).chain(starts).map(|bytes| Path::new(OsStr::from_bytes(bytes)))
}
