//! What the store keeps of the front end.
//!
//! A command is a source file's path and flags, with the working folder, the clang and the variables that clang reads.
//! For each text of the file, the store has some [`Record`]s, and one of them serves if all that it read is unchanged.
//! The command's [`History`] tells of its last parse.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use weir_db::{checksum, decode, encode, fingerprint};
use weir_driver::{Build, COMPILER, ManifestId, Stats, Store};

use super::outputs::{Outputs, Said, is_own};
use super::preamble::Experience;
use super::reads::{Clang, Reads, Survey};
use super::request::{Request, matches, path_of};
use super::source::{Source, shows_colours};
use crate::{output, toolchain};

/// The variables that clang reads, or that decide which clang and which libraries run.
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH", "OBJCPLUS_INCLUDE_PATH", "SOURCE_DATE_EPOCH",
    "CC_*", "CCC_*", "CLANG_*", "RC_DEBUG_*", "FORCE_CLANG_DIAGNOSTICS_CRASH", "COMPILER_PATH", "SDKROOT", "NO_COLOR",
    "PATH", "PWD", "LD_LIBRARY_PATH", "LD_PRELOAD",
];
/// With these flags, the driver itself reads or writes files.
const UNRECORDED_FLAGS: &[&str] = &["--config*", "-fproc-stat-report*", "-gen-reproducer*", "-v", "--verbose"];
/// With these options, the job reads what it does not list, or its outputs differ from run to run.
#[rustfmt::skip]
const UNRECORDED_OPTIONS: &[&str] = &[
    "-include-pch", "-chain-include", "-pch-*", "-fmodules", "-fmodule-*", "-fprebuilt-*", "-fimplicit-module-maps",
    "-fapinotes*", "-ivfsoverlay", "-vfsoverlay", "-remap-file", "-working-directory*", "-F*", "-iframework*", "-iprefix",
    "-iwith*", "-I=*", "-I$*", "-load", "-plugin*", "-add-plugin", "-ftime-*", "-print-stats", "-stats-file*",
    "-module-dependency-dir", "-diagnostic-log-file", "-MG", "-MV", "-v",
];
/// Any other option that names a file is taken to read or write it.
#[rustfmt::skip]
const OPTIONS_WITH_KNOWN_FILES: &[&str] = &[
    "-main-file-name", "-dependency-file", "-MT", "-include", "-imacros", "-D*", "-U*", "-x", "-object-file-name*",
    "-fsanitize-system-ignorelist=*", "-fprofile-instrument-path=*",
];

pub struct Memo {
    pub store: Store,
    pub clang: Clang,
    command: u128,
    /// Of the source file, as it was before any clang ran.
    pub text: Vec<u8>,
    pub text_checksum: u128,
    path: OsString,
    stamp: u128,
}

/// What the caller needs of a source file.
#[derive(Clone, Copy, Serialize)]
pub enum Wanted {
    Module,
    /// `settings` stands for all that the back end is told besides the flags.
    Object {
        settings: u128,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub reads: Reads,
    pub request: Request,
    pub said: Said,
    /// The text of the user's dependency file.
    pub rule: Option<Vec<u8>>,
    /// Of the bitcode or the object, which is an entry of its own.
    pub product: u128,
    /// There is one if the product is the object.
    pub build: Option<PastBuild>,
    pub parse_time: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct PastBuild {
    /// As for a build that reuses every function.
    pub stats: Stats,
    pub manifest: ManifestId,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct History {
    pub text: u128,
    pub request: Request,
    pub reads: Reads,
    pub experience: Experience,
}

#[derive(Serialize)]
enum Key {
    Records {
        command: u128,
        text: u128,
        wanted: Wanted,
    },
    Product(u128),
    History(u128),
    /// Why the command's last parse left no history.
    Excuse(u128),
}

impl Memo {
    /// Fails if nothing can be remembered of `source`.
    pub fn open(folder: Option<&Path>, source: &Source) -> Result<Self> {
        let store = crate::store::at(folder.context("there is no store")?);
        ensure!(source.is_text_of_c(), "it is a module's interface, or no C or C++");
        if let Some(flag) = source.flag(UNRECORDED_FLAGS) {
            bail!("the flag `{}` reads or writes files of its own", flag.display());
        }
        let path = source.path.as_os_str();
        let status = Survey::default().status(path).filter(|status| status.is_file);
        let is_stream = path == "-" || source.path.starts_with("/dev") && source.path.is_symlink();
        let stamp = status.filter(|_| !is_stream).context("it is no plain file")?.stamp;
        let (text, clang) = (source.read()?, Clang::at(toolchain::find_clang()?));

        let mut variables: Vec<_> = std::env::vars_os().collect();
        variables.retain(|(name, _)| matches(VARIABLES, &name.to_string_lossy()));
        variables.sort();
        // A flag such as `-march=native` means another thing on another machine.
        let asks_for_cpu = source.flags.iter().any(|flag| flag.as_encoded_bytes().ends_with(b"=native"));
        let machine = asks_for_cpu.then(|| std::fs::read("/proc/sys/kernel/random/boot_id")).transpose()?;
        let surroundings = (std::env::current_dir()?.into_os_string(), variables, machine, shows_colours());
        let command = fingerprint(&(COMPILER, clang.identity(), surroundings, path, &source.language, &source.flags));
        Ok(Self { store, clang, command, text_checksum: checksum(&text), text, path: path.into(), stamp })
    }

    /// A record that still holds, with its product.
    pub fn find(&self, wanted: Wanted, survey: &mut Survey) -> Option<(Record, Vec<u8>)> {
        let _span = tracing::info_span!("find stored result").entered();
        let record = self.variant(self.records(wanted), |record: &Record| record.reads.check(survey).is_ok())?;
        let product = self.store.entries(fingerprint(&Key::Product(record.product)));
        self.store.touch(product.first()?);
        Some((record, product[0].payload().into()))
    }

    /// The newest value under `key` that `holds`.
    pub fn variant<T: DeserializeOwned>(&self, key: u128, mut holds: impl FnMut(&T) -> bool) -> Option<T> {
        self.store.entries(key).iter().find_map(|entry| {
            let value = decode(entry.payload()).map(|(value, _)| value).filter(&mut holds)?;
            self.store.touch(entry);
            Some(value)
        })
    }

    pub fn keep(&self, wanted: Wanted, record: &Record, product: &[u8]) {
        self.store.insert(fingerprint(&Key::Product(record.product)), 0, product);
        let variant = fingerprint(&(&record.reads, record.product));
        self.store.insert(self.records(wanted), variant as u64, &encode(record));
    }

    fn records(&self, wanted: Wanted) -> u128 {
        fingerprint(&Key::Records { command: self.command, text: self.text_checksum, wanted })
    }

    /// Fails with why there is none.
    pub fn history(&self) -> Result<History> {
        self.store.note(&Key::History(self.command)).with_context(|| {
            let excuse = self.store.note::<String>(&Key::Excuse(self.command));
            excuse.unwrap_or_else(|| "it is the first build with these flags, variables and programs".into())
        })
    }

    pub fn set_history(&self, history: &History) {
        self.store.set_note(&Key::History(self.command), history);
    }

    pub fn set_excuse(&self, excuse: &anyhow::Error) {
        self.store.set_note(&Key::Excuse(self.command), &excuse.to_string());
    }

    /// Fails if clang may have read another text.
    pub fn check_text(&self) -> Result<()> {
        let mut survey = Survey::default();
        let is_same =
            survey.stamp(&self.path) == Some(self.stamp) && survey.contents(&self.path) == Some(self.text_checksum);
        ensure!(is_same, "the file changed during the build");
        Ok(())
    }
}

impl Drop for Memo {
    fn drop(&mut self) {
        self.store.flush();
    }
}

impl PastBuild {
    pub fn of(build: &Build) -> Self {
        let Stats { functions, compiled, reused, .. } = build.stats;
        let stats = Stats { functions, optimized: 0, compiled: 0, reused: compiled + reused };
        Self { stats, manifest: build.manifest, warnings: build.warnings.iter().map(ToString::to_string).collect() }
    }
}

impl History {
    /// Why no record serves the text with this checksum.
    pub fn difference(&self, text: u128, survey: &mut Survey) -> String {
        let difference = self.reads.check_complete(&self.request).and_then(|()| {
            ensure!(text == self.text, "the file changed");
            self.reads.check(survey)
        });
        difference.map_or_else(|change| change.to_string(), |()| "the store no longer has this result".into())
    }
}

/// Fails unless the job's inputs and outputs are all known.
pub fn check_recordable(request: &Request, outputs: &Outputs) -> Result<()> {
    request.single_job().context("clang did not list one job for it")?;
    let is_c = matches(&["c", "c++", "cpp-output", "c++-cpp-output"], request.language());
    ensure!(is_c, "it is no C or C++");
    let names_file = |&(name, value): &(&str, Option<&str>)| {
        let value = value.or(name.split_once('=').map(|(_, value)| value)).filter(|value| !outputs.is_named_in(value));
        !matches(OPTIONS_WITH_KNOWN_FILES, name) && value.is_some_and(|value| is_file_or_in_root(name, value))
    };
    if let Some(option) = request.find(UNRECORDED_OPTIONS).or(request.options().find(names_file).map(|(name, _)| name))
    {
        bail!("clang's option `{option}` reads or writes files of its own");
    }
    ensure!(outputs.side_files()?.is_empty(), "clang writes more than the module");
    let rule = rule_path(request).context("clang lists no files")?;
    ensure!(rule != Path::new("-") && !output::is_special(&rule), "the dependency file is no plain file");
    Ok(())
}

/// A folder of the search path that begins with `=` or `$SYSROOT` is not where its name says.
fn is_file_or_in_root(option: &str, value: &str) -> bool {
    let is_folder_in_root = matches(&["-I", "-i*"], option) && value.starts_with(['=', '$']);
    is_folder_in_root || path_of(value).metadata().is_ok_and(|found| !found.is_dir())
}

/// Where clang writes its rule for make.
pub fn rule_path(request: &Request) -> Option<std::path::PathBuf> {
    request.values("-dependency-file").next_back().map(path_of)
}

/// The same, if it is the user who asks for it.
pub fn users_rule_path(request: &Request) -> Option<std::path::PathBuf> {
    rule_path(request).filter(|path| !is_own(path))
}
