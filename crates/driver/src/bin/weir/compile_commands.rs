//! A source file's flags, from the compilation database that CMake, Meson or Bear wrote.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::cc::{self, Argument, CommandLine};
use crate::frontend::Source;

const FILE_NAME: &str = "compile_commands.json";

/// Flags whose value is a path, which may be joined to them.
const TAKE_A_PATH: [&str; 8] =
    ["-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-isysroot", "--sysroot="];

#[derive(serde::Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// The flags from the database `given`, which must list the file, or else from the nearest one if it does.
pub fn flags(source: &Path, given: Option<&Path>) -> Result<Vec<OsString>> {
    // The caller reports a source file that is missing.
    let Ok(real) = source.canonicalize() else { return Ok(Vec::new()) };
    let named = given.map(|path| if path.is_dir() { path.join(FILE_NAME) } else { path.into() });
    let candidates = real.ancestors().flat_map(|folder| [folder.join(FILE_NAME), folder.join("build").join(FILE_NAME)]);
    let Some(database) = named.or_else(|| { candidates }.find(|path| path.is_file())) else { return Ok(Vec::new()) };
    let found = look_up(&database, &real).with_context(|| format!("cannot read {}", database.display()))?;
    ensure!(found.is_some() || given.is_none(), "{} has no entry for {}", database.display(), source.display());
    Ok(found.unwrap_or_default())
}

/// Whether `path` is named like a database, or is a folder that has one.
pub fn is_database(path: &Path) -> bool {
    path.extension().is_some_and(|found| found == "json") || path.join(FILE_NAME).is_file()
}

/// Each file that a database has Weir compile, with the flags of its first entry.
pub fn sources(path: &Path) -> Result<Vec<Source>> {
    let database = if path.is_dir() { path.join(FILE_NAME) } else { path.into() };
    let mut seen = rustc_hash::FxHashSet::default();
    let mut list = || {
        let entries =
            read(&database)?.into_iter().filter(|entry| cc::is_code(&entry.file) && seen.insert(entry.file.clone()));
        entries
            .map(|entry| Ok(Source { path: entry.file.clone(), language: None, flags: entry.flags()? }))
            .collect::<Result<_>>()
    };
    list().with_context(|| format!("cannot read {}", database.display()))
}

fn look_up(database: &Path, source: &Path) -> Result<Option<Vec<OsString>>> {
    let is_wanted = |entry: &Entry| entry.file.canonicalize().is_ok_and(|file| file == source);
    read(database)?.into_iter().find(is_wanted).map(Entry::flags).transpose()
}

/// The entries, with their folders and files as seen from here.
fn read(database: &Path) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> =
        serde_json::from_str(std::fs::read_to_string(database)?.trim_start_matches('\u{feff}'))?;
    for entry in &mut entries {
        entry.directory = database.with_file_name("").join(&entry.directory);
        entry.file = entry.directory.join(&entry.file);
    }
    Ok(entries)
}

impl Entry {
    fn flags(self) -> Result<Vec<OsString>> {
        let words = self.arguments.or_else(|| shlex::split(&self.command?)).context("an entry has no valid command")?;
        // The compiler may come after a launcher, and may be a cross gcc.
        let triples = words
            .iter()
            .take(2)
            .filter_map(|program| Some(Path::new(program).file_name()?.to_str()?.rsplit_once("-g")?.0));
        let targets =
            triples.filter(|triple| weir_targets::lookup(triple).is_some()).map(|triple| format!("--target={triple}"));
        rebased(&self.directory, targets.chain(words.iter().cloned()).map(Into::into).collect())
    }
}

/// The flags among the words of a command that ran in `folder`, as they must be given here to ask a question.
pub fn rebased(folder: &Path, words: Vec<OsString>) -> Result<Vec<OsString>> {
    let rebased = |word: &OsString| match word.to_str().and_then(|word| word.strip_prefix('@')) {
        Some(path) => joined("@", &folder.join(path)),
        None => word.into(),
    };
    // The compiler and its launcher pass for inputs. A command without a level does not optimize.
    let mut flags = vec!["-O0".into()];
    for argument in CommandLine::parse(words.iter().map(rebased).collect())?.arguments {
        let Argument::Flag { name, value } = &argument else { continue };
        let text = name.to_string_lossy();
        // Asking a question must not overwrite the build's dependency files.
        if text == "-c" || text == "--" || text.starts_with("-M") || text.starts_with("-Wp,-M") {
            continue;
        }
        // A header that is not in the command's folder is searched for as it is written.
        let beside = |path: &Path| Some(folder.join(path)).filter(|path| path.exists()).unwrap_or_else(|| path.into());
        match (TAKE_A_PATH.iter().find_map(|flag| Some((flag, text.strip_prefix(flag)?))), value) {
            (Some((_, "")), Some(path)) => flags.extend([name.clone(), beside(path.as_ref()).into()]),
            (Some((flag, path)), None) => flags.push(joined(flag, &beside(path.as_ref()))),
            _ => flags.extend(argument.words()),
        }
    }
    // The flags may be meant for another compiler, whose warnings differ.
    flags.extend(["-Wno-error".into(), "-Wno-unknown-warning-option".into()]);
    Ok(flags)
}

fn joined(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].into_iter().collect()
}
