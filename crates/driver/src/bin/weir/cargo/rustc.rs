//! Runs rustc and rustdoc as front ends.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};

use super::{COMPILER, LINKER_PATH, USERS_DOCUMENTER, USERS_LINKER, USERS_WRAPPER, after, archives, link, take_values};
use crate::{toolchain, variable};

/// With one unit, a crate is one module: each generic function is in it once, and any function can be inlined.
const ONLY_PARSE: [&str; 4] = ["linker-plugin-lto", "no-prepopulate-passes", "codegen-units=1", "linker-flavor=gcc"];
/// Options that these replace, or that would have LLVM optimize.
const REPLACED: [&str; 6] = ["linker", "linker-flavor", "linker-plugin-lto", "codegen-units", "lto", "embed-bitcode"];
/// Options that only LLVM's passes or its code generator carry out.
const REFUSED: [&str; 5] = ["instrument-coverage", "profile-generate", "profile-use", "passes", "llvm-args"];

/// The first word is the compiler to run.
pub fn compile(mut words: Vec<OsString>) -> Result<ExitCode> {
    let mut program = Vec::from_iter(variable(USERS_WRAPPER));
    // Cargo puts a workspace's own wrapper, such as clippy's, before the compiler.
    let count = 1 + usize::from(words.get(1).is_some_and(|word| Path::new(word).file_stem() == Some("rustc".as_ref())));
    program.extend(words.drain(..count.min(words.len())));
    let (first, others) = program.split_first().context("the compiler to run is missing")?;
    let mut rustc = Command::new(first);
    rustc.args(others);
    let mut words = expand_files(words)?;
    let emitted = values(&words, "--emit").join(OsStr::new(",")).to_string_lossy().into_owned();
    if !emitted.is_empty() && !emitted.contains("link") {
        return super::finish_with(rustc.args(words));
    }
    let options = only_parse(&mut words, &mut rustc)?;
    let status = rustc.args(&words).status().with_context(|| toolchain::cannot_run(&rustc))?;
    if let (true, Some(product)) = (status.success(), Product::new(&words, &options)) {
        product.finish()?;
    }
    Ok(ExitCode::from(status.code().unwrap_or(1) as u8))
}

/// Rustdoc compiles and links the examples that it tests.
pub fn document(words: Vec<OsString>) -> Result<ExitCode> {
    let mut rustdoc = Command::new(variable(USERS_DOCUMENTER).unwrap_or("rustdoc".into()));
    let mut words = expand_files(words)?;
    if words.iter().any(|word| word == "--test") {
        only_parse(&mut words, &mut rustdoc)?;
    }
    super::finish_with(rustdoc.args(words))
}

/// `@FILE` stands for the lines of that file.
fn expand_files(words: Vec<OsString>) -> Result<Vec<OsString>> {
    let expand = |word: OsString| match after(&word, "@") {
        Some(path) => Ok(std::fs::read_to_string(path)?.lines().map(OsString::from).collect()),
        None => Ok(vec![word]),
    };
    let expanded: std::io::Result<Vec<Vec<_>>> = words.into_iter().map(expand).collect();
    Ok(expanded.context("cannot read a file of arguments")?.concat())
}

fn values(words: &[OsString], flag: &str) -> Vec<OsString> {
    take_values(&mut words.to_vec(), flag)
}

/// Rewrites the options of code generation, and returns those of the user.
fn only_parse(words: &mut Vec<OsString>, command: &mut Command) -> Result<Options> {
    let options = Options([take_values(words, "-C"), take_values(words, "--codegen")].concat());
    let name = |option: &OsString| option.to_string_lossy().split('=').next().unwrap_or_default().replace('_', "-");
    if let Some(option) = options.0.iter().find(|option| REFUSED.contains(&&*name(option))) {
        bail!("rustc's option `-C {}` is not supported: it needs LLVM's back end", option.display());
    }
    let linker = variable(LINKER_PATH).context("this program is for `weir cargo` to run")?;
    let kept = options.0.iter().filter(|option| !REPLACED.contains(&&*name(option))).cloned();
    let added = ONLY_PARSE.map(OsString::from).into_iter().chain([OsString::from_iter(["linker=".as_ref(), &*linker])]);
    words.extend(kept.chain(added).flat_map(|option| ["-C".into(), option]));
    command.envs(options.get("linker").map(|linker| (USERS_LINKER, linker)));
    Ok(options)
}

struct Options(Vec<OsString>);

impl Options {
    fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.iter().rev().find_map(|option| after(option, &format!("{name}=")))
    }
}

/// What one run of rustc for cargo made.
struct Product {
    folder: PathBuf,
    /// The crate's name, with the suffix that tells its builds apart.
    stem: String,
    kinds: Vec<OsString>,
    optimize: bool,
}

impl Product {
    fn new(words: &[OsString], options: &Options) -> Option<Self> {
        let (name, suffix) = (values(words, "--crate-name").pop()?, options.get("extra-filename").unwrap_or_default());
        Some(Self {
            folder: values(words, "--out-dir").pop()?.into(),
            stem: format!("{}{}", name.display(), suffix.display()),
            kinds: values(words, "--crate-type"),
            optimize: options.get("opt-level").map_or(words.iter().any(|word| word == "-O"), |level| level != "0"),
        })
    }

    fn finish(&self) -> Result<()> {
        let is = |kinds: &[&str]| self.kinds.iter().any(|kind| kinds.iter().any(|known| kind == known));
        let library = self.folder.join(format!("lib{}.rlib", self.stem));
        if library.exists() {
            link::note_rebuilt(&library, self.optimize)?;
        }
        if is(&["staticlib"]) {
            archives::compile_in_place(&library.with_extension("a"), self.optimize)?;
        }
        // A new Weir makes the programs and libraries again, but not the tools that only serve the build.
        let is_final = self.kinds.is_empty() || is(&["bin", "cdylib", "dylib", "staticlib"]);
        let dependencies = self.folder.join(format!("{}.d", self.stem));
        if let Some(compiler) = variable(COMPILER)
            && is_final
            && !self.stem.starts_with("build_script_")
            && dependencies.exists()
        {
            let mut file = std::fs::File::options().append(true).open(dependencies)?;
            writeln!(file, "# env-dep:{COMPILER}={}", compiler.display())?;
        }
        Ok(())
    }
}
