//! Finds the system's tools for objects, and has `objcopy` divide and compress debug information.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use weir_ir::{Error, Result, Target};

use crate::{Config, Scratch};

/// `tool` is the name without a prefix, and `what` is how a message calls it.
pub fn find(target: &'static Target, tool: &str, what: &str) -> Result<PathBuf> {
    let tools = weir_targets::platform(target).tools;
    let (name, package) = match weir_targets::is_host(target) {
        true => (tool.into(), "binutils".into()),
        false => (format!("{}-{tool}", tools.prefix), tools.packages().join(" ")),
    };
    which::which(&name).map_err(|_| {
        Error::new(format!(
            "this needs {what}, and no `{name}` is on PATH; install one (on Debian: apt-get install {package})"
        ))
    })
}

/// The object as `config` wants its debug information, and the file with the part that is split off.
pub fn rearrange_debug_info(
    target: &'static Target,
    object: &[u8],
    config: &Config,
) -> Result<(Vec<u8>, Option<Vec<u8>>)> {
    let _span = tracing::info_span!("objcopy").entered();
    let program = find(target, "objcopy", "a tool that copies objects")?;
    let compression = config.debug_compression.as_ref().map(|kind| format!("--compress-debug-sections={kind}"));
    let copy = |part: Option<&str>| {
        let options: Vec<_> = part.into_iter().chain(compression.as_deref()).collect();
        run(&program, &options, object).map_err(|error| Error::new(format!("{} failed: {error}", program.display())))
    };
    let extracted = config.extracts_debug_info.then(|| copy(Some("--extract-dwo"))).transpose()?;
    Ok((copy(config.extracts_debug_info.then_some("--strip-dwo"))?, extracted))
}

fn run(objcopy: &Path, options: &[&str], object: &[u8]) -> io::Result<Vec<u8>> {
    let folder = Scratch::new()?;
    let path = folder.path().join("module.o");
    fs::write(&path, object)?;
    let finished = Command::new(objcopy).args(options).arg(&path).output()?;
    if finished.status.success() {
        fs::read(path)
    } else {
        Err(io::Error::other(String::from_utf8_lossy(&finished.stderr)))
    }
}
