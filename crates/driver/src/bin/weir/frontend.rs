//! Turns an input file into bitcode or SSA text. Clang only parses: it runs no pass and makes no machine code.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use weir_driver::Scratch;
use weir_ir::Module;

use crate::cc::{Refusal, Request, matches};
use crate::{output, toolchain};

/// Where the flags that Weir adds begin, in a command that clang records.
const FIRST_ADDED: &str = " -Xclang -disable-llvm-passes";
/// The driver takes this for a usual compilation, and so passes on the flags for the assembler too.
const AS_IF_TO_OBJECT: [&str; 3] = ["-fintegrated-as", "-Xclang", "-emit-llvm-bc"];
/// A module's interface may take two jobs, of which only the last may write bitcode.
const IN_STEPS: [&str; 3] = ["-emit-llvm", "-Xclang", "-no-emit-llvm-uselists"];

/// Clang cannot see that its messages end up at a terminal.
const IN_COLOUR: &str = "-fcolor-diagnostics";

/// Flags that the driver carries out itself, and would carry out on Weir's command in the place of the user's.
const OF_THE_DRIVER: &[&str] =
    &["-###", "-emit-llvm", "-MJ*", "-gen-cdb-fragment-path", "-save-temps*", "--save-temps*"];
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

/// A module on its way. The caller can do other work while clang runs.
pub enum Pending<'a> {
    Ready(Parsed),
    Parsing(Box<Parsing<'a>>),
}

pub struct Parsing<'a> {
    source: &'a Source,
    clang: Command,
    child: Child,
    outputs: Outputs,
}

pub struct Parsed {
    /// Bitcode or SSA text.
    pub bytes: Vec<u8>,
    /// There is none for a module that came without flags.
    pub request: Option<Request>,
    pub outputs: Option<Outputs>,
}

/// The folder that clang writes to. Its bitcode has the object's name there, so other files get their right names too.
pub struct Outputs {
    folder: Scratch,
    object: PathBuf,
}

impl Source {
    /// `object` is what clang would have been told to write.
    pub fn start(&self, object: &Path) -> Result<Pending<'_>> {
        let of_the_driver = self.flags.iter().find(|flag| matches(OF_THE_DRIVER, &flag.to_string_lossy()));
        if let Some(flag) = of_the_driver {
            return Err(cannot_honour(flag.display(), "the outputs of clang's own steps"));
        }
        let read = || fs::read(&self.path).with_context(|| format!("cannot read {}", self.path.display()));
        if matches!(self.extension(), Some("bc" | "ssa")) {
            let request = self.request_without_parsing()?;
            self.check(&request)?;
            return Ok(Pending::Ready(Parsed { bytes: read()?, request: Some(request), outputs: None }));
        }
        let mut clang = toolchain::clang()?;
        clang.args(shows_colours().then_some(IN_COLOUR));
        if self.extension() == Some("ll") {
            // Clang would replace the file's target with its own.
            clang.args(stated_triple(&String::from_utf8_lossy(&read()?)).map(|triple| format!("--target={triple}")));
            clang.arg("-Wno-override-module");
        }
        clang
            .args(without_goal(&self.flags))
            .args(self.language.iter().flat_map(|language| ["-x".as_ref(), &**language]));
        // A name that starts with a dash or an at sign must not pass for a flag or a response file.
        let looks_special = self.path != Path::new("-") && self.path.to_string_lossy().starts_with(['-', '@']);
        clang.arg(if looks_special { Path::new(".").join(&self.path) } else { self.path.clone() });
        clang.args(FIRST_ADDED.split_whitespace()).args(if self.is_module_interface() {
            IN_STEPS
        } else {
            AS_IF_TO_OBJECT
        });

        let outputs =
            Outputs { folder: Scratch::new().context("cannot make a temporary folder")?, object: object.into() };
        // The driver lists its jobs in the same run, which saves starting it twice.
        clang
            .arg("-c")
            .arg("-o")
            .arg(outputs.bitcode())
            .env("CC_PRINT_OPTIONS", "1")
            .env("CC_PRINT_OPTIONS_FILE", outputs.jobs());
        let child = clang
            .stderr(fs::File::create(outputs.messages())?)
            .spawn()
            .with_context(|| toolchain::cannot_run(&clang))?;
        Ok(Pending::Parsing(Box::new(Parsing { source: self, clang, child, outputs })))
    }

    fn extension(&self) -> Option<&str> {
        self.path.extension().and_then(OsStr::to_str).filter(|_| self.language.is_none())
    }

    fn is_module_interface(&self) -> bool {
        let is_named = |language: &OsString| language.to_string_lossy().starts_with("c++-module");
        self.extension().is_some_and(|found| crate::cc::MODULE_EXTENSIONS.contains(&found))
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

fn cannot_honour(flag: impl std::fmt::Display, what: &str) -> anyhow::Error {
    anyhow!("cannot honour `{flag}`: Weir does not support {what}")
}

/// What clang would do for a C file with these flags.
fn ask_for_jobs(flags: &[OsString]) -> Result<Request> {
    let mut clang = toolchain::clang()?;
    clang.args(["-###", "-Qunused-arguments"]).args(without_goal(flags)).args([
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

fn shows_colours() -> bool {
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

impl Pending<'_> {
    pub fn finish(self) -> Result<Parsed> {
        let Parsing { source, mut clang, mut child, outputs } = match self {
            Self::Ready(parsed) => return Ok(parsed),
            Self::Parsing(parsing) => *parsing,
        };
        let status = child.wait()?;
        let jobs = fs::read(outputs.jobs()).unwrap_or_default();
        let listed = Request::from_jobs(&jobs);
        // A refused flag may be why clang failed.
        listed.iter().try_for_each(|request| source.check(request))?;
        if listed.as_ref().is_some_and(|request| request.has("-v")) {
            eprint!("{}", String::from_utf8_lossy(&jobs));
        }
        let messages = fs::read(outputs.messages())?;
        let excused = before_missing_include(&messages).filter(|_| !status.success());
        std::io::stderr().write_all(excused.unwrap_or(&messages))?;
        match excused {
            // A file is removed after an error, but the standard output has the whole bitcode.
            Some(_) => _ = clang.args(["-o", "-"]).stdout(fs::File::create(outputs.bitcode())?).status()?,
            None => toolchain::check(&clang, status)?,
        }
        let name = source.path.display();
        let bytes = fs::read(outputs.bitcode()).ok().filter(|bytes| weir_llvm::is_bitcode(bytes));
        let bytes = bytes.with_context(|| format!("{name}: with these flags, clang makes no code of it"))?;
        // A cache in the place of clang may have run no job.
        let request = listed
            .map_or_else(|| source.request_without_parsing().and_then(|it| source.check(&it).map(|()| it)), Ok)?;
        let asks_for_bitcode = request.has("-cc1") && !request.has("-emit-obj") && !source.is_module_interface();
        if asks_for_bitcode {
            return Err(cannot_honour("-emit-llvm", "the outputs of clang's own steps"));
        }
        let folder = outputs.folder.path().file_name().unwrap_or_default().to_string_lossy();
        let names_folder = request.values("-MT").any(|target| target.contains(&*folder));
        ensure!(!names_folder, "cannot honour `-MD` in a configuration file; give it on the command line");
        Ok(Parsed { bytes, request: Some(request), outputs: Some(outputs) })
    }
}

impl Outputs {
    fn bitcode(&self) -> PathBuf {
        self.folder.path().join(self.object.file_name().unwrap_or("out.o".as_ref()))
    }

    fn jobs(&self) -> PathBuf {
        self.folder.path().join(".jobs")
    }

    fn messages(&self) -> PathBuf {
        self.folder.path().join(".messages")
    }

    /// Makes a command that clang recorded in `module` read as the user's.
    pub fn restore_command(&self, module: &mut Module) {
        let restore = |command: &str| {
            let own = command.rsplit_once(FIRST_ADDED)?.0.replace(&format!(" {IN_COLOUR}"), "");
            Some(format!("{own} -o {}", self.object.display()))
        };
        module.command_line = restore(&module.command_line).unwrap_or_default();
        if let Some(info) = &mut module.debug_info
            && let Some(producer) = restore(&info.unit.producer)
        {
            Arc::make_mut(info).unit.producer = producer;
        }
    }

    /// Puts what clang wrote besides bitcode, such as a module's interface or a trace, beside the object.
    pub fn publish(self) -> Result<()> {
        for entry in self.folder.path().read_dir()? {
            let path = entry?.path();
            if ![self.bitcode(), self.jobs(), self.messages()].contains(&path) && !output::is_special(&self.object) {
                output::write(&self.object.with_file_name(path.file_name().unwrap_or_default()), &fs::read(path)?)?;
            }
        }
        Ok(())
    }
}

fn stated_triple(module: &str) -> Option<&str> {
    module.lines().find(|line| line.trim_start().starts_with("target triple"))?.split('"').nth(1)
}
