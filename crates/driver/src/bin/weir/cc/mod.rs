//! `weir cc`: a C compiler's command line, with Weir in the place of clang's back end.

mod arguments;
mod lto;
mod response_files;
mod temporaries;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use weir_driver::{Config, Scratch};

pub use self::arguments::{Argument, CommandLine};
use self::arguments::{Goal, Input, Kind};
pub use self::response_files::expand as expand_response_files;
use crate::compiler::Compiler;
use crate::frontend::{LTO, Source, WITHOUT_LTO, asks_for_lto};
use crate::output::{self, Draft};
use crate::provenance::{Objects, Provenance};
use crate::toolchain::{self, Reported};
use crate::{identity, store};

/// When one command compiles and links, each step sees the other's flags.
const QUIET_ABOUT_OTHER_STEPS: &str = "-Qunused-arguments";

pub fn run(words: Vec<OsString>) -> Result<()> {
    let line = CommandLine::parse(words)?;
    match line.goal() {
        Goal::Answer => return answer(&line),
        Goal::NoCode if line.only_preprocesses() && identity::is_marker_wanted() => return preprocess_for_cache(&line),
        Goal::NoCode => return toolchain::run(&mut as_given(&line)?),
        Goal::Objects => make_objects(&line)?,
        Goal::Link => link(&line)?,
    }
    line.database_entry.as_ref().map_or(Ok(()), |path| record_command(&line, path))
}

fn preprocess_for_cache(line: &CommandLine) -> Result<()> {
    let toolchain = std::thread::scope(|scope| {
        let asker = scope.spawn(identity::of_toolchain);
        toolchain::run(&mut as_given(line)?)?;
        asker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    identity::append_marker(line.output.as_deref(), &toolchain)
}

/// Has clang's driver write the entry of `-MJ`, and run nothing.
fn record_command(line: &CommandLine, path: &Path) -> Result<()> {
    const ONLY_DRIVER: &str = "-fdriver-only";
    let scratch = Scratch::new()?;
    let (mut clang, entry) = (as_given(line)?, scratch.path().join("entry"));
    // Its warnings have been shown.
    let ended = clang.args([ONLY_DRIVER, "-MJ"]).arg(&entry).output().with_context(|| toolchain::cannot_run(&clang))?;
    ensure!(ended.status.success(), "cannot honour `-MJ`: {}", String::from_utf8_lossy(&ended.stderr).trim_end());
    // A command that only links has no entry.
    if !entry.exists() {
        return Ok(());
    }
    output::write(path, std::fs::read_to_string(entry)?.replace(&format!(", \"{ONLY_DRIVER}\""), "").as_bytes())
}

/// Clang with the whole command line.
fn as_given(line: &CommandLine) -> Result<Command> {
    let mut clang = toolchain::clang()?;
    clang.args(line.arguments.iter().flat_map(Argument::words));
    for (flag, path) in [("-o", &line.output), ("-MJ", &line.database_entry)] {
        clang.args(path.iter().flat_map(|path| [Path::new(flag), path]));
    }
    Ok(clang)
}

/// Whether `path` is named like something that Weir compiles.
pub fn is_code(path: &Path) -> bool {
    Input { path: path.into(), language: None }.kind() == Kind::Code
}

fn answer(line: &CommandLine) -> Result<()> {
    toolchain::run(toolchain::clang()?.args(line.flags()))?;
    // Build systems take the first version that they see for the dialect's, so clang's comes first.
    if line.has(&["--version"]) { output::print(&format!("Back end: weir {}\n", identity::of_weir())) } else { Ok(()) }
}

fn make_objects(line: &CommandLine) -> Result<()> {
    let (unused, inputs): (Vec<_>, Vec<_>) = line.inputs().partition(|input| input.kind() == Kind::ForLinker);
    for Input { path, .. } in unused {
        ensure!(path.exists(), "{}: no such file", path.display());
        eprintln!("weir: warning: {} is for the linker, and unused with -c", path.display());
    }
    ensure!(line.output.is_none() || inputs.len() <= 1, "-o cannot name one object for {} inputs", inputs.len());
    let object = |input: &Input| match &line.output {
        Some(output) => output.clone(),
        None if input.kind() == Kind::Header => input.path.with_added_extension("gch"),
        None if line.wants_text() => output::default_object(&input.path).with_extension("s"),
        None => output::default_object(&input.path),
    };
    translate(line, inputs.iter().map(|&input| Job { input, object: object(input), stated: object(input) }), &[])
}

fn link(line: &CommandLine) -> Result<()> {
    let executable = line.output.as_deref().unwrap_or(Path::new("a.out"));
    let scratch = Scratch::new()?;
    let (mut objects, mut arguments) = (Vec::new(), vec![QUIET_ABOUT_OTHER_STEPS.into()]);
    for (position, argument) in line.arguments.iter().enumerate() {
        let Argument::Input(input) = argument else {
            arguments.extend(argument.words());
            continue;
        };
        output::ensure_distinct(&input.path, executable)?;
        let mut path = input.path.clone();
        if input.kind() != Kind::ForLinker {
            path = scratch.path().join(format!("{position}-{}", output::default_object(&path).display()));
            // Clang names what it writes besides the program after both the program and the source.
            let mut stated = line.output.clone().unwrap_or("a".into()).into_os_string();
            stated.extend(["-".as_ref(), output::default_object(&input.path).as_os_str()]);
            objects.push(Job { input, object: path.clone(), stated: stated.into() });
        }
        // Behind -Xlinker, no file can be taken for a source and compiled by LLVM.
        if input.kind() != Kind::Header {
            arguments.extend(["-Xlinker".into(), path.into()]);
        }
    }
    translate(line, objects.into_iter(), &[QUIET_ABOUT_OTHER_STEPS.into()])?;
    arguments.extend(line.has(LTO).then(|| WITHOUT_LTO.into()));
    if asks_for_lto(&line.flags()) {
        lto::link(&arguments, executable, &scratch)
    } else {
        link_plainly(&arguments, executable)
    }
}

/// Links the objects as they are, and notes which they were.
fn link_plainly(arguments: &[OsString], executable: &Path) -> Result<()> {
    let objects = std::thread::scope(|scope| {
        let reader = scope.spawn(|| Objects::of_link(arguments));
        toolchain::link(toolchain::clang()?, arguments, executable).map(|()| reader.join().unwrap_or_default())
    })?;
    if !objects.is_empty() {
        Provenance::Objects(objects).remember(executable);
    }
    Ok(())
}

struct Job<'a> {
    input: &'a Input,
    object: PathBuf,
    /// The name from which those of other outputs are derived.
    stated: PathBuf,
}

/// Makes each input's object. As with other compilers, one bad file does not hide the errors of the next.
fn translate<'a>(line: &CommandLine, jobs: impl Iterator<Item = Job<'a>>, extra_flags: &[OsString]) -> Result<()> {
    let mut compiler = Compiler::new(
        Config { store: store::folder(), assembler_text: line.wants_text(), ..Config::default() },
        None,
        None,
    )?;
    let mut failed = false;
    for Job { input, object, stated } in jobs {
        identity::check_marker(&input.path)?;
        let flags = [&line.flags(), &line.dependency_flags(input), extra_flags].concat();
        let result = if input.kind() == Kind::Code {
            compiler.forget_module();
            compiler
                .build_as(
                    &Source { path: input.path.clone(), language: input.language.clone(), flags: flags.clone() },
                    &object,
                    &stated,
                )
                .map(drop)
        } else {
            leave_to_clang(input, &flags, &object)
        };
        let save =
            |()| line.temporaries.map_or(Ok(()), |folder| temporaries::save(folder, input, &flags, &object, &stated));
        let result = result.and_then(save);
        failed |= result.inspect_err(crate::report).is_err();
    }
    if failed {
        bail!(Reported);
    }
    Ok(())
}

/// Precompiles a header, or preprocesses assembly for the system's assembler.
fn leave_to_clang(input: &Input, flags: &[OsString], object: &Path) -> Result<()> {
    output::ensure_distinct(&input.path, object)?;
    let draft = Draft::new(object)?;
    let mut clang = toolchain::clang()?;
    toolchain::run(
        clang.arg("-fno-integrated-as").args(flags).arg("-c").args(input.words()).arg("-o").arg(draft.path()),
    )?;
    draft.publish()
}
