//! How many threads a build may use.

use std::num::NonZeroUsize;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use jobserver::{Acquired, Client, FromEnvErrorKind};

/// It holds no client if make has a jobserver and keeps it from this command, as make 4.3 does from ordinary recipes.
static JOBSERVER: OnceLock<Option<Client>> = OnceLock::new();

/// Joins the jobserver of make or cargo, if there is one. Must come before this process opens any file.
#[expect(
    unsafe_code,
    reason = "the jobserver is inherited as bare descriptors, and there is no safe way to adopt those"
)]
pub fn adopt_jobserver() {
    // SAFETY: `main` calls this first, so nothing in this process owns the descriptors that the environment names.
    match unsafe { Client::from_env_ext(true) }.client {
        Err(error) if matches!(error.kind(), FromEnvErrorKind::NoEnvVar | FromEnvErrorKind::NoJobserver) => {}
        client => _ = JOBSERVER.set(client.ok()),
    }
}

pub fn has_jobserver() -> bool {
    JOBSERVER.get().is_some()
}

/// The count that `WEIR_JOBS` asks for.
pub fn requested() -> Result<Option<NonZeroUsize>> {
    let parse = |text: std::ffi::OsString| {
        let count = text.to_str().and_then(|text| text.parse().ok());
        count.with_context(|| format!("WEIR_JOBS must be a positive number, and is `{}`", text.display()))
    };
    crate::variable("WEIR_JOBS").map(parse).transpose()
}

/// Leave to run `threads` threads. Dropping it returns the jobserver's tokens.
pub struct Allowance {
    pub threads: usize,
    _tokens: Vec<Acquired>,
}

/// Never waits: this process has one job of its own, and takes only the tokens that are free now.
pub fn claim(requested: Option<NonZeroUsize>) -> Allowance {
    let wanted = requested.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from);
    match JOBSERVER.get().filter(|_| requested.is_none()) {
        Some(client) => {
            let tokens: Vec<_> = (1..wanted).map_while(|_| client.as_ref()?.try_acquire().ok().flatten()).collect();
            Allowance { threads: 1 + tokens.len(), _tokens: tokens }
        }
        None => Allowance { threads: wanted, _tokens: Vec::new() },
    }
}

/// Leave to run one more thread or process, if that is free now.
pub fn claim_second(requested: Option<NonZeroUsize>) -> Option<Allowance> {
    let mut allowance = claim(requested);
    allowance._tokens.truncate(1);
    (allowance.threads > 1).then_some(Allowance { threads: 2, ..allowance })
}
