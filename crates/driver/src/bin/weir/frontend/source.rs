//! A source file with its flags, and how clang parses the whole of it. Clang runs no pass and makes no machine code.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use weir_ir::Module;

use super::instrumentation::{EXTENDS_LIVENESS, NOTES_PLACES};
use super::outputs::{List, Outputs, Said, Translation};
use super::request::{Refusal, Request, matches};
use crate::fallback::RefusedFlag;
use crate::toolchain;

/// Those of the interfaces of C++ modules.
pub const MODULE_EXTENSIONS: [&str; 5] = ["cppm", "ccm", "cxxm", "c++m", "iim"];

/// Where the flags that Weir adds begin, in a command that clang records.
const FIRST_ADDED: &str = " -Xclang -disable-llvm-passes";
/// The driver takes this for a usual compilation, and so passes on the flags for the assembler too.
const AS_IF_TO_OBJECT: [&str; 3] = ["-fintegrated-as", "-Xclang", "-emit-llvm-bc"];
/// A module's interface may take two jobs, of which only the last may write bitcode.
const IN_STEPS: [&str; 3] = ["-emit-llvm", "-Xclang", "-no-emit-llvm-uselists"];

/// Weir carries out `-flto` itself, so clang must not.
pub const WITHOUT_LTO: &str = "-fno-lto";
pub const LTO: &[&str] = &["-flto", "-flto=full", "-flto=thin", "-flto=auto", "-flto=jobserver"];

/// Clang cannot see that its messages end up at a terminal.
const IN_COLOUR: &str = "-fcolor-diagnostics";

/// Flags that the driver carries out itself, and would carry out on Weir's command in the place of the user's.
const OF_THE_DRIVER: &[&str] = &["-###", "-emit-llvm", "-gen-cdb-fragment-path", "-save-temps*", "--save-temps*"];
/// Flags that mean the same to `clang -cc1`, or nothing to a compiled file. With only these, IR needs no clang.
#[rustfmt::skip]
const PLAIN: &[&str] = &[
    "-O*", "-ffunction-sections", "-fdata-sections", "-w", "-Werror", "-Wno-*", "-c", "-S", "-g", "-Qunused-arguments",
    "--driver-mode=g++", "--target=*", "-D*", "-I*", "-l*", "-L*", "-Wl,*", "-static", "-no-pie", "-pthread",
];

#[derive(Clone)]
pub struct Source {
    /// `-` is the standard input.
    pub path: PathBuf,
    /// As for `-x`.
    pub language: Option<OsString>,
    /// For clang.
    pub flags: Vec<OsString>,
}

impl Source {
    /// Whether Weir takes it for something to compile.
    pub fn is_code(&self) -> bool {
        self.language.is_some() || crate::cc::is_code(&self.path)
    }

    /// Whether it is code that a front end has yet to parse.
    pub fn is_source_text(&self) -> bool {
        self.is_code() && !matches!(self.extension(), Some("bc" | "ll" | "ssa"))
    }

    /// Fails for a flag that clang's driver would carry out on Weir's own command.
    pub(super) fn check_driver_flags(&self) -> Result<()> {
        let refuse = |flag: &OsString| Err(cannot_honour(flag.display(), "the outputs of clang's own steps"));
        self.flag(OF_THE_DRIVER).map_or(Ok(()), refuse)
    }

    /// The first flag that matches one of `patterns`.
    pub(super) fn flag(&self, patterns: &[&str]) -> Option<&OsString> {
        self.flags.iter().find(|flag| matches(patterns, &flag.to_string_lossy()))
    }

    pub(super) fn read(&self) -> Result<Vec<u8>> {
        fs::read(&self.path).with_context(|| format!("cannot read {}", self.path.display()))
    }

    /// What the flags ask, if the file is bitcode or SSA text and so needs no parsing.
    pub(super) fn request_of_module(&self) -> Result<Option<Request>> {
        let checked = || self.request_without_parsing().and_then(|request| self.check(&request).map(|()| request));
        matches!(self.extension(), Some("bc" | "ssa")).then(checked).transpose()
    }

    /// Whether clang will preprocess it, as far as its name tells.
    pub(super) fn is_text_of_c(&self) -> bool {
        let is_other = self.language.as_ref().is_some_and(|language| language == "ir");
        !is_other && !matches!(self.extension(), Some("ll" | "pcm" | "ast")) && !self.is_module_interface()
    }

    /// The lists that name all files which clang reads, given what the user's flags make it list.
    pub(super) fn lists_of_reads(&self) -> &'static [List] {
        if self.flag(&["-MMD", "-Wp,-MMD*", "--write-user-dependencies"]).is_some() {
            &[List::Graph]
        } else if self.flag(&["-MD", "-Wp,-MD*", "--write-dependencies"]).is_some() {
            &[]
        } else {
            &[List::Rule]
        }
    }

    /// Has clang parse the whole file and write `lists`. It calls `meanwhile` while clang runs.
    pub(super) fn parse(&self, outputs: &Outputs, lists: &[List], meanwhile: &mut dyn FnMut()) -> Result<Translation> {
        let _span = tracing::info_span!("parse whole").entered();
        let mut clang = self.command(outputs, lists)?;
        let (status, mut said) = outputs.run(&mut clang, meanwhile)?;
        let jobs = fs::read(outputs.jobs()).unwrap_or_default();
        let listed = Request::from_jobs(&jobs);
        if lists.contains(&List::Rule) && listed.as_ref().is_some_and(|it| it.values("-dependency-file").count() > 1) {
            // A configuration file or a wrapper asks for a rule too, and clang writes only one.
            fs::remove_file(outputs.jobs())?;
            let others: Vec<_> = lists.iter().copied().filter(|&list| list != List::Rule).collect();
            return self.parse(outputs, &others, meanwhile);
        }
        // A refused flag may be why clang failed.
        listed.iter().try_for_each(|request| self.check(request))?;
        if listed.as_ref().is_some_and(|request| request.has("-v")) {
            eprint!("{}", String::from_utf8_lossy(&jobs));
        }
        let excused = before_missing_include(&said.messages).filter(|_| !status.success()).map(<[u8]>::len);
        said.messages.truncate(excused.unwrap_or(usize::MAX));
        said.show()?;
        match excused {
            // A file is removed after an error, but the standard output has the whole bitcode.
            Some(_) => _ = clang.args(["-o", "-"]).stdout(fs::File::create(outputs.bitcode())?).status()?,
            None => toolchain::check(&clang, status)?,
        }
        self.translation(outputs, listed, said)
    }

    fn translation(&self, outputs: &Outputs, listed: Option<Request>, said: Said) -> Result<Translation> {
        let name = self.path.display();
        let bitcode = fs::read(outputs.bitcode()).ok().filter(|bytes| weir_llvm::is_bitcode(bytes));
        let mut bitcode = bitcode.with_context(|| format!("{name}: with these flags, clang makes no code of it"))?;
        // A cache in the place of clang may have run no job.
        let mut request =
            listed.map_or_else(|| self.request_without_parsing().and_then(|it| self.check(&it).map(|()| it)), Ok)?;
        let asks_for_bitcode = request.has("-cc1") && !request.has("-emit-obj") && !self.is_module_interface();
        if asks_for_bitcode {
            return Err(cannot_honour("-emit-llvm", "the outputs of clang's own steps"));
        }
        let names_folder = request.values("-MT").any(|target| outputs.is_named_in(target));
        ensure!(!names_folder, "cannot honour `-MD` in a configuration file; give it on the command line");
        if request.find(&["-coverage-*"]).is_some() {
            outputs.forget_folder(&mut request, &mut bitcode);
        }
        Ok(Translation { bitcode, request, said })
    }

    /// Whether LLVM could compile it. The standard input has been read by then.
    pub fn suits_llvm(&self) -> bool {
        self.path != Path::new("-") && self.extension() != Some("ssa")
    }

    /// Clang with the user's flags and the file, which lacks only an output.
    pub fn whole_compilation(&self) -> Result<Command> {
        let mut clang = self.users_command()?;
        clang.arg(if self.writes_text() { "-S" } else { "-c" });
        Ok(clang)
    }

    fn users_command(&self) -> Result<Command> {
        let mut clang = toolchain::clang()?;
        clang.args(shows_colours().then_some(IN_COLOUR));
        if self.extension() == Some("ll") {
            // Clang would replace the file's target with its own.
            clang.args(
                stated_triple(&String::from_utf8_lossy(&self.read()?)).map(|triple| format!("--target={triple}")),
            );
            clang.arg("-Wno-override-module");
        }
        clang
            .args(without_goal(&self.flags))
            .args(self.language.iter().flat_map(|language| ["-x".as_ref(), &**language]));
        // A name that starts with a dash or an at sign must not pass for a flag or a response file.
        let looks_special = self.path != Path::new("-") && self.path.to_string_lossy().starts_with(['-', '@']);
        clang.arg(if looks_special { Path::new(".").join(&self.path) } else { self.path.clone() });
        clang.args(self.flag(LTO).map(|_| WITHOUT_LTO));
        Ok(clang)
    }

    fn command(&self, outputs: &Outputs, lists: &[List]) -> Result<Command> {
        let mut clang = self.users_command()?;
        clang.args(FIRST_ADDED.split_whitespace()).args(if self.is_module_interface() {
            IN_STEPS
        } else {
            AS_IF_TO_OBJECT
        });
        if self.flag(&["-Og", EXTENDS_LIVENESS]).is_some() && self.is_text_of_c() {
            // The names of slots tell variables from temporaries.
            clang.arg("-fno-discard-value-names").args(NOTES_PLACES.into_iter().flat_map(|word| ["-Xclang", word]));
        }
        clang.args(lists.iter().flat_map(|&list| outputs.options_for(list)).flat_map(|word| ["-Xclang".into(), word]));
        // The driver lists its jobs in the same run, which saves starting it twice.
        clang.env("CC_PRINT_OPTIONS", "1").env("CC_PRINT_OPTIONS_FILE", outputs.jobs());
        clang.arg("-c").arg("-o").arg(outputs.bitcode());
        Ok(clang)
    }

    fn extension(&self) -> Option<&str> {
        self.path.extension().and_then(OsStr::to_str).filter(|_| self.language.is_none())
    }

    fn is_module_interface(&self) -> bool {
        let is_named = |language: &OsString| language.to_string_lossy().starts_with("c++-module");
        self.extension().is_some_and(|found| MODULE_EXTENSIONS.contains(&found))
            || self.language.as_ref().is_some_and(is_named)
    }

    fn writes_text(&self) -> bool {
        without_goal(&self.flags).count() < self.flags.len()
    }

    fn request_without_parsing(&self) -> Result<Request> {
        let words = || self.flags.iter().map(|flag| flag.to_string_lossy().into_owned());
        if words().all(|word| !word.starts_with('-') || matches(PLAIN, &word)) {
            let is_for_back_end = |word: &String| matches(&["-O*", "-f*", "-w", "-Werror", "-Wno-*"], word);
            return Ok(Request::from_words(words().filter(is_for_back_end)));
        }
        ask_for_jobs(&self.flags)
    }

    /// Fails if the flags ask for what Weir cannot do, and names the flag.
    fn check(&self, request: &Request) -> Result<()> {
        let Some(refusal) = request.refusal(self.writes_text()) else { return Ok(()) };
        let flag = self.flag_behind(&refusal).unwrap_or_default();
        let is_plain = flag.is_empty() || flag == refusal.option;
        let named = if is_plain { refusal.option } else { format!("{flag}`, which comes to `{}", refusal.option) };
        let error = cannot_honour(named, refusal.what);
        // With no flag to blame, the cause is in the file or in clang's configuration.
        Err(if flag.is_empty() { error.context(self.path.display().to_string()) } else { error })
    }

    /// Finds by bisection the user's flag with which an option appears.
    fn flag_behind(&self, refusal: &Refusal) -> Option<String> {
        let counts: Vec<usize> = (0..=self.flags.len()).collect();
        // A list that ends between a flag and its value gives no jobs, and counts as one without that flag.
        let is_refused = |count: usize| {
            let request = ask_for_jobs(&self.flags[..count]);
            request.is_ok_and(|request| request.refusal(self.writes_text()).is_some_and(|it| it.what == refusal.what))
        };
        let fewest = counts.partition_point(|&count| !is_refused(count) && !is_refused(count.saturating_sub(1)));
        let flag = self.flags.get(..fewest)?.iter().rfind(|word| word.as_encoded_bytes().starts_with(b"-"))?;
        Some(flag.to_string_lossy().into_owned())
    }
}

pub fn asks_for_lto(flags: &[OsString]) -> bool {
    let last = flags.iter().map(|flag| flag.to_string_lossy()).rfind(|flag| flag == WITHOUT_LTO || matches(LTO, flag));
    last.is_some_and(|flag| flag != WITHOUT_LTO)
}

fn cannot_honour(flag: impl std::fmt::Display, what: &str) -> anyhow::Error {
    RefusedFlag(format!("cannot honour `{flag}`: Weir does not support {what}")).into()
}

/// What clang would do for a C file with these flags.
fn ask_for_jobs(flags: &[OsString]) -> Result<Request> {
    let mut clang = toolchain::clang()?;
    clang.args(["-###", "-Qunused-arguments"]).args(without_goal(flags)).args([
        WITHOUT_LTO,
        "-fintegrated-as",
        "-c",
        "-x",
        "c",
        "-",
    ]);
    let answer = clang.output().with_context(|| toolchain::cannot_run(&clang))?;
    let request = Request::from_jobs(&answer.stderr).filter(|_| answer.status.success());
    request.with_context(|| {
        let said = String::from_utf8_lossy(&answer.stderr);
        format!("clang rejects the flags: {}", said.lines().find(|line| line.contains("error")).unwrap_or_default())
    })
}

pub(super) fn shows_colours() -> bool {
    let is_capable = crate::variable("TERM").is_some_and(|terminal| terminal != "dumb");
    std::io::stderr().is_terminal() && is_capable && crate::variable("NO_COLOR").is_none()
}

/// Clang assembles a module's assembly as it writes bitcode, only to list its symbols, and then looks in no folder for
/// the files that it includes. Returns what clang said before it failed so, if it did.
fn before_missing_include(messages: &[u8]) -> Option<&[u8]> {
    let lines = || messages.split_inclusive(|&byte| byte == b'\n');
    let has = |line: &[u8], text: &str| String::from_utf8_lossy(line).contains(text);
    lines().find(|line| has(line, "Could not find inc"))?;
    let earlier = lines().take_while(|line| !has(line, "<inline asm>:") && !has(line, "<instantiation>:"));
    Some(&messages[..earlier.map(<[u8]>::len).sum()])
}

fn without_goal(flags: &[OsString]) -> impl Iterator<Item = &OsString> {
    flags.iter().filter(|&flag| flag != "-S" && flag != "--assemble")
}

/// Makes a command that clang recorded in `module` read as the user's, who asked for `object`.
pub(super) fn restore_command(module: &mut Module, object: &Path) {
    let restore = |command: &str| {
        let own = command.rsplit_once(FIRST_ADDED)?.0.replace(&format!(" {IN_COLOUR}"), "");
        let own = own.strip_suffix(WITHOUT_LTO).filter(|own| own.contains(" -flto")).map_or(&*own, str::trim_end);
        Some(format!("{own} -o {}", object.display()))
    };
    module.command_line = restore(&module.command_line).unwrap_or_default();
    if let Some(info) = &mut module.debug_info
        && let Some(producer) = restore(&info.unit.producer)
    {
        Arc::make_mut(info).unit.producer = producer;
    }
}

fn stated_triple(module: &str) -> Option<&str> {
    module.lines().find(|line| line.trim_start().starts_with("target triple"))?.split('"').nth(1)
}
