//! `cargo xtask bisect`: finds the run of one pass on one function that makes a command fail.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

#[derive(clap::Args)]
pub struct Options {
    /// A command that builds from scratch with Weir, and fails if the program is wrong
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<OsString>,
}

pub fn run(options: &Options) -> Result<()> {
    let log = tempfile::NamedTempFile::new()?;
    let succeeds = |limit: u64| {
        let mut command = Command::new(&options.command[0]);
        command.args(&options.command[1..]).env("WEIR_BISECT", limit.to_string()).env("WEIR_BISECT_LOG", log.path());
        log.as_file().set_len(0)?;
        let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status();
        anyhow::Ok(status.with_context(|| format!("cannot start {}", options.command[0].display()))?.success())
    };
    ensure!(!succeeds(u64::MAX)?, "the command succeeds with every pass, so there is nothing to find");
    ensure!(succeeds(0)?, "the command fails even with no optimizing pass, so the fault is in another step");
    let listed = std::fs::read_to_string(log.path())?;
    let parse = |line| str::split_once(line, ' ').and_then(|(step, what)| Some((step.parse::<u64>().ok()?, what)));
    let steps = Vec::from_iter(listed.lines().filter_map(parse).collect::<BTreeMap<_, _>>());
    ensure!(!steps.is_empty(), "the command compiled nothing with Weir");

    // The command succeeds with the first `good` steps, and fails with the first `bad`.
    let (mut good, mut bad) = (0, steps.len());
    while bad - good > 1 {
        eprintln!("{} candidates are left", bad - good);
        let middle = good.midpoint(bad);
        *(if succeeds(steps[middle].0)? { &mut good } else { &mut bad }) = middle;
    }
    let (step, what) = steps[good];
    println!("The command starts to fail with {what}.");
    println!("It succeeds with WEIR_BISECT={step}, and fails with WEIR_BISECT={}.", step + 1);
    Ok(())
}
