//! Answers on the standard output, and files that appear whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;

/// Writes `bytes` to `path`, or to the standard output if that is `-`.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if path == "-" {
        let mut out = io::stdout().lock();
        return out.write_all(bytes).and_then(|()| out.flush()).context("cannot write to the standard output");
    }
    let draft = Draft::new(path)?;
    fs::write(draft.path(), bytes).with_context(|| cannot_write(path))?;
    draft.publish()
}

/// A temporary file beside an output, which takes its place once complete.
pub struct Draft {
    output: PathBuf,
    temporary: Option<TempPath>,
}

impl Draft {
    pub fn new(output: &Path) -> Result<Self> {
        // Renaming over `/dev/null`, or over a link such as `/dev/stdout`, would replace it for everyone.
        let is_system_link = (output.starts_with("/dev") || output.starts_with("/proc")) && output.is_symlink();
        if is_system_link || output.metadata().is_ok_and(|found| !found.is_file()) {
            return Ok(Self::in_place(output));
        }
        let folder = output.parent().unwrap_or(Path::new("."));
        let created =
            tempfile::Builder::new().prefix(".weir-").permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
        // The full error would name the temporary file, which means nothing to the user.
        let file = created.map_err(|error| io::Error::from(error.kind())).with_context(|| cannot_write(output))?;
        Ok(Self { output: output.into(), temporary: Some(file.into_temp_path()) })
    }

    pub fn in_place(output: &Path) -> Self {
        Self { output: output.into(), temporary: None }
    }

    pub fn path(&self) -> &Path {
        self.temporary.as_deref().unwrap_or(&self.output)
    }

    pub fn publish(self) -> Result<()> {
        let Some(temporary) = self.temporary else { return Ok(()) };
        temporary.persist(&self.output).map_err(|failed| failed.error).with_context(|| cannot_write(&self.output))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Prints an answer. A reader such as `head` may stop early, which is no error.
pub fn print(text: &str) -> Result<()> {
    match write(Path::new("-"), text.as_bytes()) {
        Err(error)
            if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            Ok(())
        }
        result => result,
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Guards against a slip such as `-o main.c`.
pub fn ensure_distinct(input: &Path, output: &Path) -> Result<()> {
    let is_same = input.is_file() && input.canonicalize().ok() == output.canonicalize().ok();
    ensure!(!is_same, "{} is both an input and the output", input.display());
    Ok(())
}

/// Where an object goes unless `-o` says otherwise.
pub fn default_object(input: &Path) -> PathBuf {
    Path::new(input.file_name().unwrap_or_default()).with_extension("o")
}
