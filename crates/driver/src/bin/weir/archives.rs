//! Writes static libraries.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::{output::Draft, toolchain};

/// Makes `library` an archive of `objects`.
pub fn write(library: &Path, objects: Vec<Vec<u8>>) -> Result<()> {
    let (scratch, draft) = (weir_driver::Scratch::new()?, Draft::new(library)?);
    let mut ar = Command::new("ar");
    // A stated format keeps plugins from reading the bitcode that the standard library embeds in its objects.
    ar.current_dir(scratch.path()).args(["--target=default", "qcsD", "library.a"]);
    for (index, object) in objects.into_iter().enumerate() {
        let name = format!("{index}.o");
        fs::write(scratch.path().join(&name), object)?;
        ar.arg(name);
    }
    toolchain::run(&mut ar)?;
    fs::copy(scratch.path().join("library.a"), draft.path())?;
    draft.publish()
}
