//! `weir-cc` and `weir-cxx`. Each starts the `weir` beside it, which tells by the name what to be.

#[path = "names.rs"]
#[expect(dead_code, reason = "only `weir` looks into a name")]
mod names;

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

pub fn run() -> ExitCode {
    const OWN_NAME: &str = env!("CARGO_BIN_NAME");
    let mut words = std::env::args_os();
    // A link such as `aarch64-linux-gnu-cc` says more than this program's own name.
    let name = words.next().filter(|name| names::CompilerName::of(name.as_ref()).is_some()).unwrap_or(OWN_NAME.into());
    let weir = std::env::current_exe().unwrap_or_default().with_file_name("weir");
    let error = Command::new(&weir).arg0(name).args(words).exec();
    eprintln!("{OWN_NAME}: error: cannot run {}, which must be installed beside it: {error}", weir.display());
    ExitCode::FAILURE
}
