//! Answers on the standard output, and files that appear whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use weir_driver::Scratch;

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

/// Writes `bytes`, if there are any, to a file that is named after `object`.
pub fn write_beside(object: &Path, extension: &str, bytes: Option<&[u8]>) -> Result<()> {
    let is_file = || object != "-" && !is_special(object);
    bytes.filter(|_| is_file()).map_or(Ok(()), |bytes| write(&object.with_extension(extension), bytes))
}

/// A temporary folder beside an output, in which the output has its own name. So a program that writes it there derives
/// the right names from it. All that is in the folder moves out once it is complete.
pub struct Draft {
    output: PathBuf,
    path: PathBuf,
    folder: Option<Scratch>,
}

impl Draft {
    pub fn new(output: &Path) -> Result<Self> {
        let Some(name) = output.file_name().filter(|_| !is_special(output)) else {
            return Ok(Self { output: output.into(), path: output.into(), folder: None });
        };
        // The full error would name the temporary folder, which means nothing to the user.
        let folder = Scratch::within(&output.with_file_name("")).map_err(|error| io::Error::from(error.kind()));
        let folder = folder.with_context(|| cannot_write(output))?;
        Ok(Self { output: output.into(), path: folder.path().join(name), folder: Some(folder) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn publish(self) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let move_out = || {
            let names: io::Result<Vec<_>> = folder.path().read_dir()?.map(|entry| Ok(entry?.file_name())).collect();
            names?.iter().try_for_each(|name| fs::rename(folder.path().join(name), self.output.with_file_name(name)))
        };
        move_out().with_context(|| cannot_write(&self.output))
    }

    /// Has `write` make the output under its real name, and puts the earlier one back if that fails.
    pub fn in_place(self, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let has_backup = self.folder.is_some() && fs::rename(&self.output, &self.path).is_ok();
        let written = write(&self.output);
        if written.is_err() && has_backup {
            self.publish()?;
        }
        written
    }
}

/// Renaming over `/dev/null`, or over a link such as `/dev/stdout`, would replace it for everyone.
pub fn is_special(output: &Path) -> bool {
    let is_system_link = (output.starts_with("/dev") || output.starts_with("/proc")) && output.is_symlink();
    is_system_link || output.metadata().is_ok_and(|found| !found.is_file())
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

pub fn print(text: &str) -> Result<()> {
    ignoring_early_end(write(Path::new("-"), text.as_bytes()))
}

/// A reader such as `head` may stop before the end of an answer, which is no error.
pub fn ignoring_early_end(printed: Result<()>) -> Result<()> {
    let is_early_end = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    printed.or_else(|error| if error.downcast_ref().is_some_and(is_early_end) { Ok(()) } else { Err(error) })
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

pub fn print_answer(answer: &(impl serde::Serialize + std::fmt::Display), as_json: bool) -> Result<()> {
    if as_json { print_json(answer) } else { print(&answer.to_string()) }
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
