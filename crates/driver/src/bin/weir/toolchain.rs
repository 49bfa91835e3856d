//! Finds and runs the outside programs: clang, which parses, and the system's linker behind it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, anyhow, bail, ensure};
use weir_driver::Scratch;
use weir_ir::Target;

use crate::output::Draft;

/// Newest first. Asking a clang for its version would cost as much as compiling a small file, so names must do.
const CLANG_NAMES: [&str; 5] = ["clang-22", "clang-21", "clang-20", "clang-19", "clang"];

/// Longer command lines go through a response file.
const LONGEST_COMMAND: usize = 100_000;

/// A failure that another program has already explained on the standard error.
#[derive(Debug)]
pub struct Reported;

impl std::fmt::Display for Reported {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("clang reported errors")
    }
}

impl std::error::Error for Reported {}

/// The clang that `WEIR_CLANG` names, or else the newest on `PATH`.
pub fn clang() -> Result<Command> {
    find_clang().map(Command::new)
}

pub fn find_clang() -> Result<PathBuf> {
    match crate::variable("WEIR_CLANG") {
        Some(name) => which::which(&name).map_err(|_| {
            anyhow!(
                "WEIR_CLANG is `{}`, which is not a program; unset it, or set it to a clang from 19 to 22",
                name.display()
            )
        }),
        None => CLANG_NAMES.iter().find_map(|name| which::which(name).ok()).context(
            "Weir needs clang 19 to 22 to parse source files, and none is on PATH; \
             install one (on Debian: apt-get install clang-22), or set WEIR_CLANG to its path",
        ),
    }
}

/// The first line of what `program` says of its version.
pub fn version_line(program: &Path) -> Option<String> {
    let answer = Command::new(program).arg("--version").output().ok().filter(|answer| answer.status.success())?;
    Some(String::from_utf8_lossy(&answer.stdout).lines().next()?.into())
}

/// Runs `command` to its end, with this process's standard streams.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| cannot_run(command))?;
    check(command, status)
}

pub fn cannot_run(command: &Command) -> String {
    format!("cannot run {}", command.get_program().display())
}

pub fn check(command: &Command, status: ExitStatus) -> Result<()> {
    match status.code() {
        Some(0) => Ok(()),
        Some(_) => Err(Reported.into()),
        None => bail!("{} was stopped by {status}", command.get_program().display()),
    }
}

/// Links with `driver`, a C compiler, which knows the start-up files and the library paths.
pub fn link(driver: Command, arguments: &[OsString], output: &Path) -> Result<()> {
    link_checking(driver, arguments, output, |_| Ok(()))
}

/// The same, but an output that fails `check` is not kept.
pub fn link_checking(
    mut driver: Command,
    arguments: &[OsString],
    output: &Path,
    check: impl Fn(&Path) -> Result<()>,
) -> Result<()> {
    let _response_file = add_arguments(&mut driver, arguments)?;
    let mentions = |text: &str| arguments.iter().any(|argument| argument.to_string_lossy().contains(text));
    let (draft, mut link_to) =
        (Draft::new(output)?, |path: &Path| run(driver.arg("-o").arg(path)).and_then(|()| check(path)));
    // A map and a dependency file hold the whole path of the output.
    let linked = match ["--dependency-file", "-Map", "--print-map"].into_iter().any(mentions) {
        true => draft.in_place(link_to),
        false => link_to(draft.path()).and_then(|()| draft.publish()),
    };
    ensure!(
        linked.is_ok() || mentions("-fuse-ld=") || mentions("--ld-path=") || which::which("ld").is_ok(),
        "cannot link {}: no `ld` is on PATH; install a linker (on Debian: apt-get install binutils libc6-dev)",
        output.display()
    );
    linked
}

/// Returns the folder of a response file that holds the arguments, if they need one. It must outlive the command.
pub fn add_arguments(driver: &mut Command, arguments: &[OsString]) -> Result<Option<Scratch>> {
    if arguments.iter().map(|argument| argument.len()).sum::<usize>() <= LONGEST_COMMAND {
        driver.args(arguments);
        return Ok(None);
    }
    let folder = Scratch::new()?;
    let file = folder.path().join("arguments");
    std::fs::write(&file, arguments.iter().flat_map(|argument| quoted(argument.as_bytes())).collect::<Vec<_>>())?;
    driver.arg(OsString::from_iter(["@".as_ref(), file.as_os_str()]));
    Ok(Some(folder))
}

/// A driver for [`link`], where no flag of the user's asks for clang in particular.
pub fn any_linker(target: &Target) -> Result<Command> {
    if !weir_targets::is_host(target) {
        return cross_tool(
            &format!("{}-gcc", weir_targets::platform(target).tools.prefix),
            &weir_targets::platform(target).tools.packages().join(" "),
        );
    }
    which::which("cc")
        .or_else(|_| find_clang())
        .map(Command::new)
        .context("linking needs `cc` or clang on PATH; install one (on Debian: apt-get install clang-22 libc6-dev)")
}

/// The command that runs `program`: itself, or on another kind of machine an emulator with the cross C library.
pub fn runner(target: &Target, program: &Path) -> Result<Command> {
    if weir_targets::is_host(target) {
        return Ok(Command::new(program));
    }
    let mut emulator = cross_tool(weir_targets::platform(target).tools.emulator, "qemu-user")?;
    if crate::variable("QEMU_LD_PREFIX").is_none() {
        emulator.arg("-L").arg(weir_targets::platform(target).tools.root());
    }
    emulator.arg(program);
    Ok(emulator)
}

fn cross_tool(name: &str, packages: &str) -> Result<Command> {
    let missing = || format!("this target needs `{name}` on PATH; install it (on Debian: apt-get install {packages})");
    which::which(name).ok().map(Command::new).with_context(missing)
}

/// One line of a response file.
fn quoted(argument: &[u8]) -> Vec<u8> {
    let escaped =
        argument.iter().flat_map(|&byte| matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
    [b'"'].into_iter().chain(escaped).chain(*b"\"\n").collect()
}
