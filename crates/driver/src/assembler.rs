//! Runs the system's assembler, unless the store has its answer.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use weir_db::{Store, file_stamp, fingerprint};
use weir_ir::{Error, Result};
use weir_object::Contents;

use crate::{config::COMPILER, make::Rule, scratch::Scratch};

/// How many of the assembler's errors or warnings are shown.
const MAX_MESSAGES: usize = 10;

pub struct Assembler<'a> {
    pub contents: &'a Contents,
    pub store: Option<&'a Store>,
    /// The folders in which `.include` and `.incbin` look.
    pub includes: &'a [PathBuf],
}

#[derive(Default, Serialize, Deserialize)]
pub struct Assembled {
    pub object: Arc<Vec<u8>>,
    pub warnings: Vec<String>,
    /// The files that the assembly read.
    pub included: Vec<PathBuf>,
}

impl Assembler<'_> {
    pub fn run(&self, text: &str) -> Result<Assembled> {
        let _span = tracing::info_span!("assemble").entered();
        let program = crate::binutils::find(self.contents.target, "as", "an assembler")?;
        // The assembler lists the name after `.file` as if it had read that, so the key must cover a file of that name.
        let source = Path::new(self.contents.header.file_name());
        let key =
            fingerprint(&(COMPILER, program.metadata().ok().as_ref().map(file_stamp), text, fs::read(source).ok()));
        if let Some(assembled) = self.store.and_then(|store| store.note(&key)) {
            return Ok(assembled);
        }
        let cannot_run = |error| Error::new(format!("cannot run {}: {error}", program.display()));
        let mut assembled = run(&program, text, self.includes).map_err(cannot_run)??;
        assembled.included.retain(|path| path != source);
        if let Some(store) = self.store.filter(|_| assembled.included.is_empty()) {
            store.set_note(&key, &assembled);
        }
        Ok(assembled)
    }
}

fn run(program: &Path, text: &str, includes: &[PathBuf]) -> io::Result<Result<Assembled>> {
    let folder = Scratch::new()?;
    let [input, output, list] = ["module.s", "module.o", "module.d"].map(|name| folder.path().join(name));
    fs::write(&input, text)?;
    let mut assembler = Command::new(program);
    assembler.args(includes.iter().flat_map(|folder| [Path::new("-I"), folder]));
    let finished = assembler.arg("--MD").arg(&list).arg("-o").arg(&output).stdin(fs::File::open(input)?).output()?;
    let messages = String::from_utf8_lossy(&finished.stderr);
    let messages = messages.lines().filter(|line| !line.ends_with("Assembler messages:"));
    let explained = |line: &str| explain(line, text).unwrap_or(line.into());
    if finished.status.success() {
        let warnings = messages.filter(|line| is_of_the_user(line, text)).take(MAX_MESSAGES);
        let warnings = warnings.map(|line| explained(line).replacen("Warning: ", "", 1)).collect();
        return Ok(Ok(Assembled {
            object: fs::read(output)?.into(),
            warnings,
            included: Rule::parse(&fs::read(list)?).map_or_else(Vec::new, |rule| rule.files),
        }));
    }
    let errors: String = messages.take(MAX_MESSAGES).map(|line| format!("\n  {}", explained(line))).collect();
    Ok(Err(Error::new(format!("the assembler failed ({}):{errors}", finished.status))))
}

/// GNU's assembler warns of much that LLVM's takes silently. Only what `.warning` says is a message of the program's.
fn is_of_the_user(message: &str, text: &str) -> bool {
    let is_request = |line: &str| {
        line.split_once(".warning").is_some_and(|(_, said)| {
            said.split('"').nth(1).is_none_or(|said| said.contains('\\') || message.ends_with(said))
        })
    };
    message.contains("Warning: ") && text.lines().any(is_request)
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
