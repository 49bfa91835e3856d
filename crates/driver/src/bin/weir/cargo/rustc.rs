//! Runs rustc and rustdoc as front ends.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use weir_ir::support::SupportTable;

use super::emit::Emitted;
use super::{
    COMPILER, CRATE_BY_CRATE, LINKER_PATH, USERS_DOCUMENTER, USERS_LINKER, USERS_WRAPPER, WITHOUT_UNWINDING, after,
    archives, rlibs, take_values,
};
use crate::{Status, variable};

const ONLY_PARSE: [&str; 2] = ["linker-plugin-lto", "no-prepopulate-passes"];
/// With one unit, a crate is one module: each generic function is in it once, and any function can be inlined.
const ONE_UNIT: &str = "codegen-units=1";
/// The only kind of linker's arguments that Weir reads. It is rustc's default, with or without its own lld.
const FLAVOR: &str = "linker-flavor=gcc";
/// Options that these replace, or that would have LLVM optimize.
const REPLACED: [&str; 7] =
    ["linker", "linker-flavor", "linker-plugin-lto", "codegen-units", "lto", "embed-bitcode", "split-debuginfo"];

/// A variable that cargo gives to build scripts, and not to the compiler.
const ONLY_IN_BUILD_SCRIPTS: &str = "CARGO_CFG_TARGET_ARCH";

static OPTIONS: SupportTable = SupportTable::new(&[include_str!("options.txt")]);

/// The first word is the compiler to run.
pub fn compile(mut words: Vec<OsString>) -> Result<Status> {
    let mut program = Vec::from_iter(variable(USERS_WRAPPER));
    // Cargo puts a workspace's own wrapper, such as clippy's, before the compiler.
    let count = 1 + usize::from(words.get(1).is_some_and(|word| Path::new(word).file_stem() == Some("rustc".as_ref())));
    program.extend(words.drain(..count.min(words.len())));
    let (first, others) = program.split_first().context("the compiler to run is missing")?;
    let mut rustc = Command::new(first);
    rustc.args(others);
    if variable(USERS_WRAPPER).is_some() {
        // A cache such as sccache hashes these, and they differ between checkouts.
        rustc.env_remove("CARGO_TARGET_DIR").env_remove("CARGO_BUILD_BUILD_DIR");
    }
    let mut words = expand_files(words)?;
    let mut emitted = Emitted::take(&mut words);
    if !emitted.has_code() {
        return super::finish_with(rustc.args(words).args(emitted.flag()));
    }
    let options = only_parse(&mut words, &mut rustc, emitted.needs_one_unit())?;
    let product = Product::new(&words, &options);
    let own_outputs = emitted.take_own(product.as_ref().map(|product| product.folder.join(&product.stem)))?;
    let status = super::refusals::run(rustc.args(&words).args(emitted.flag()))?;
    if let (true, Some(product)) = (status.success(), product) {
        own_outputs.map_or(Ok(()), |outputs| outputs.write(product.optimize))?;
        if emitted.links() {
            product.finish()?;
        }
    }
    Ok(status.code().unwrap_or(1))
}

/// Rustdoc compiles and links the examples that it tests.
pub fn document(words: Vec<OsString>) -> Result<Status> {
    let mut rustdoc = Command::new(variable(USERS_DOCUMENTER).unwrap_or("rustdoc".into()));
    let mut words = expand_files(words)?;
    if words.iter().any(|word| word == "--test") {
        only_parse(&mut words, &mut rustdoc, true)?;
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
fn only_parse(words: &mut Vec<OsString>, command: &mut Command, needs_one_unit: bool) -> Result<Options> {
    let mut options = Options([take_values(words, "-C"), take_values(words, "--codegen")].concat());
    if super::is_for_debugger() {
        options.suit_debugger();
    }
    let name = |option: &OsString| option.to_string_lossy().split('=').next().unwrap_or_default().replace('_', "-");
    let unstable = values(words, "-Z");
    for (prefix, option) in
        options.0.iter().map(|option| ("", option)).chain(unstable.iter().map(|option| ("-Z", option)))
    {
        let value = option.to_string_lossy().split_once('=').map(|(_, value)| value.to_owned()).unwrap_or_default();
        let support = OPTIONS.get_with_value(&format!("{prefix}{}", name(option)), &value);
        let flag = format!("{} {}", if prefix.is_empty() { "-C" } else { prefix }, option.display());
        ensure!(support.is_accepted(), "rustc's option {} is not supported", support.describe(&flag));
    }
    let linker = variable(LINKER_PATH).context("this program is for `weir cargo` to run")?;
    let kept = options.0.iter().filter(|option| !REPLACED.contains(&&*name(option))).cloned();
    // The linker's path differs between checkouts, and would keep a cache from sharing a library.
    let kinds = values(words, "--crate-type");
    let links = kinds.is_empty()
        || kinds.iter().any(|kind| kind != "lib" && kind != "rlib")
        || words.iter().any(|word| word == "--test");
    let linker = links.then(|| OsString::from_iter(["linker=".as_ref(), &*linker]));
    // Rustc then keeps the units that an edit leaves as they were, and the link keeps their objects.
    let is_edited = options.get("incremental").is_some() && !options.optimize(words) && !needs_one_unit;
    let chosen = [(!is_edited).then_some(ONE_UNIT), options.get("linker-flavor").map(|_| FLAVOR)];
    let added = ONLY_PARSE.into_iter().chain(chosen.into_iter().flatten()).map(OsString::from).chain(linker);
    words.extend(kept.chain(added).flat_map(|option| ["-C".into(), option]));
    command.envs(options.get("linker").map(|linker| (USERS_LINKER, linker)));
    let is_off = |value: &OsStr| ["off", "no", "n", "false"].iter().any(|word| value == *word);
    let wants_lto = options.0.iter().any(|option| option == "lto") || options.get("lto").is_some_and(|it| !is_off(it));
    command.envs((wants_lto && options.get("panic") == Some("abort".as_ref())).then_some((WITHOUT_UNWINDING, "1")));
    command.envs(options.get("lto").filter(|&it| is_off(it)).map(|_| (CRATE_BY_CRATE, "1")));
    Ok(options)
}

struct Options(Vec<OsString>);

impl Options {
    /// Rustc's own optimizations would merge the user's variables. Downloaded crates lose nothing by them.
    fn suit_debugger(&mut self) {
        let is_foreign =
            |folder: OsString| super::foreign_folders().iter().any(|it| Path::new(&folder).starts_with(it));
        // The checks that the profile asks for would otherwise change with the level.
        let usual_checks = if self.get("opt-level").is_none_or(|level| level == "0") { "on" } else { "off" };
        self.0.insert(0, format!("debug-assertions={usual_checks}").into());
        let added: &[&str] = match variable("CARGO_MANIFEST_DIR").is_some_and(is_foreign) {
            true => &["opt-level=2"],
            false => &["opt-level=0", "debuginfo=2", "strip=none"],
        };
        self.0.extend(added.iter().map(OsString::from));
    }

    fn optimize(&self, words: &[OsString]) -> bool {
        let is_asked = self.get("opt-level").map_or(words.iter().any(|word| word == "-O"), |level| level != "0");
        is_asked || super::is_for_debugger()
    }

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
            optimize: options.optimize(words),
        })
    }

    fn finish(&self) -> Result<()> {
        let is = |kinds: &[&str]| self.kinds.iter().any(|kind| kinds.iter().any(|known| kind == known));
        let library = self.folder.join(format!("lib{}.rlib", self.stem));
        if library.exists() {
            rlibs::note_rebuilt(&library, self.optimize)?;
            // A build script that runs the compiler asks whether some code compiles, and its assembly may be the point.
            if variable(ONLY_IN_BUILD_SCRIPTS).is_some() {
                archives::compile_members(&library, self.optimize)?;
            }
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
