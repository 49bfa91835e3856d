//! Runs the system's assembler, unless the store has its answer.

use std::{fs, io, path::Path, process::Command};

use weir_db::{Db, fingerprint};
use weir_ir::{Error, Result};

/// How many of the assembler's errors are shown.
const MAX_ERRORS: usize = 10;

pub fn assemble(db: &dyn Db, text: &str) -> Result<Vec<u8>> {
    let _span = tracing::info_span!("assemble").entered();
    let target = db.unit().settings(db).target;
    let [name, package] = match weir_targets::is_host(target) {
        true => ["as".into(), "binutils".into()],
        false => [format!("{}-as", target.tools.prefix), target.tools.packages().join(" ")],
    };
    let program = which::which(&name).map_err(|_| {
        Error::new(format!(
            "this needs an assembler, and no `{name}` is on PATH; install one (on Debian: apt-get install {package})"
        ))
    })?;
    let version = fs::metadata(&program).and_then(|file| Ok((file.len(), file.modified()?))).ok();
    let key = fingerprint(&(program.as_os_str(), version, text));
    let reads_files = [".incbin", ".include"].map(|directive| text.to_ascii_lowercase().contains(directive));
    let store = db.store().filter(|_| !reads_files.contains(&true));
    if let Some(store) = store
        && let Some(entry) = store.entries(key).first()
    {
        store.touch(entry);
        return Ok(entry.payload().into());
    }
    let object =
        run(&program, text).map_err(|error| Error::new(format!("cannot run {}: {error}", program.display())))??;
    store.inspect(|store| store.insert(key, 0, &object));
    Ok(object)
}

fn run(program: &Path, text: &str) -> io::Result<Result<Vec<u8>>> {
    let folder = tempfile::tempdir()?;
    let (input, output) = (folder.path().join("module.s"), folder.path().join("module.o"));
    fs::write(&input, text)?;
    let finished = Command::new(program).arg("-o").arg(&output).stdin(fs::File::open(input)?).output()?;
    if finished.status.success() {
        return fs::read(output).map(Ok);
    }
    let messages = String::from_utf8_lossy(&finished.stderr);
    let errors = messages.lines().filter(|line| !line.ends_with("Assembler messages:")).take(MAX_ERRORS);
    let errors: String = errors.map(|line| format!("\n  {}", explain(line, text).unwrap_or(line.into()))).collect();
    Ok(Err(Error::new(format!("the assembler failed ({}):{errors}", finished.status))))
}

/// Replaces the number of a line in the text, which the user never sees, by that line and its function.
fn explain(message: &str, text: &str) -> Option<String> {
    let (place, complaint) = message.split_once(": ")?;
    let before: Vec<_> = text.lines().take(place.rsplit_once(':')?.1.parse().ok()?).collect();
    let opened = before
        .iter()
        .rfind(|line| line.starts_with("\t.size") || line.starts_with("\t.type") && line.ends_with("function"));
    let function = opened.and_then(|line| line.strip_prefix("\t.type\t")?.rsplit_once(", ")).map(|parts| parts.0);
    let function = function.map(|name| format!("in function `{name}`: ")).unwrap_or_default();
    Some(format!("{function}`{}`: {complaint}", before.last()?.trim()))
}
