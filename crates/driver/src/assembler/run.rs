//! Runs the system's assembler, unless the store has its answer.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use weir_db::{Db, decode, encode, file_stamp, fingerprint};
use weir_ir::{Error, Result};

use super::Assembled;

/// How many of the assembler's errors or warnings are shown.
const MAX_MESSAGES: usize = 10;

pub fn assemble(db: &dyn Db, text: &str, includes: &[PathBuf]) -> Result<Assembled> {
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
    // The assembler lists the name after `.file` as if it had read that, so the key must cover a file of that name.
    let source = Path::new(db.unit().header(db).source_name.rsplit('/').next().unwrap_or_default());
    let compiler = db.unit().settings(db).compiler;
    let key = fingerprint(&(compiler, file_stamp(&program).ok(), text, fs::read(source).ok()));
    if let Some(store) = db.store()
        && let Some(entry) = store.entries(key).first()
        && let Some((assembled, _)) = decode(entry.payload())
    {
        store.touch(entry);
        return Ok(assembled);
    }
    let cannot_run = |error| Error::new(format!("cannot run {}: {error}", program.display()));
    let mut assembled = run(&program, text, includes).map_err(cannot_run)??;
    assembled.included.retain(|path| path != source);
    if let Some(store) = db.store().filter(|_| assembled.included.is_empty()) {
        store.insert(key, 0, &encode(&assembled));
    }
    Ok(assembled)
}

fn run(program: &Path, text: &str, includes: &[PathBuf]) -> io::Result<Result<Assembled>> {
    let folder = crate::scratch::Scratch::new()?;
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
            included: prerequisites(&fs::read(list)?),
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

/// The files after the colon of a rule for make.
fn prerequisites(rule: &[u8]) -> Vec<PathBuf> {
    let rule = String::from_utf8_lossy(rule).replace("\\\n", " ").replace("\\ ", "\0").replace("$$", "$");
    let files = rule.split_once(": ").map_or("", |(_, files)| files);
    files.split_whitespace().map(|file| file.replace('\0', " ").into()).collect()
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
