//! Running and measuring other programs.

use std::io::{Read, Seek};
use std::iter::Sum;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

/// What a process and its children used.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: u64,
}

impl Sum for Usage {
    /// The usage of processes that ran one after another.
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |total, part| Self {
            wall_seconds: total.wall_seconds + part.wall_seconds,
            cpu_seconds: total.cpu_seconds + part.cpu_seconds,
            peak_bytes: total.peak_bytes.max(part.peak_bytes),
        })
    }
}

/// Ways to run a command that must succeed.
pub trait Run {
    /// Lets the command print.
    fn run_visibly(&mut self) -> Result<()>;
    /// Returns the standard output. The standard error is shown only on failure.
    fn run(&mut self) -> Result<String>;
    /// Discards the standard output. The standard error is shown only on failure.
    fn measure(&mut self) -> Result<Usage>;
}

impl Run for Command {
    fn run_visibly(&mut self) -> Result<()> {
        let status = self.status().with_context(|| format!("cannot start {self:?}"))?;
        ensure!(status.success(), "{self:?} failed ({status})");
        Ok(())
    }

    fn run(&mut self) -> Result<String> {
        let output = self.output().with_context(|| format!("cannot start {self:?}"))?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{self:?} failed ({}):\n{errors}", output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn measure(&mut self) -> Result<Usage> {
        let mut log = tempfile::tempfile()?;
        self.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?);
        let start = Instant::now();
        let ended = self.spawn().with_context(|| format!("cannot start {self:?}"))?.wait4()?;
        let wall_seconds = start.elapsed().as_secs_f64();
        let mut errors = Vec::new();
        log.rewind()?;
        log.read_to_end(&mut errors)?;
        ensure!(ended.status.success(), "{self:?} failed ({}):\n{}", ended.status, String::from_utf8_lossy(&errors));
        let used = ended.rusage;
        Ok(Usage { wall_seconds, cpu_seconds: (used.utime + used.stime).as_secs_f64(), peak_bytes: used.maxrss })
    }
}

/// `command` with a time limit, after which it exits with [`TIMED_OUT`].
pub fn limited(command: &Command, seconds: u32) -> Command {
    let mut limited = Command::new("timeout");
    limited.arg("--kill-after=5").arg(seconds.to_string()).arg(command.get_program()).args(command.get_args());
    limited.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    if let Some(folder) = command.get_current_dir() {
        limited.current_dir(folder);
    }
    limited
}

pub const TIMED_OUT: i32 = 124;
