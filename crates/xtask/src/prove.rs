//! `cargo xtask prove`: the generic rules, proved by an SMT solver.

use std::collections::BTreeSet;

use anyhow::Result;
use weir_prover::suite::{Report, read_ledger, write_ledger};

use crate::tools::{self, CVC5, Z3};

#[derive(clap::Args)]
pub struct Options {
    /// Prove only these files or rules, such as `bits.rules` or `bits.rules:12`
    filters: Vec<String>,
    /// Prove again what the ledger lists as proved
    #[arg(long)]
    again: bool,
}

pub fn run(options: &Options) -> Result<()> {
    tools::require(&[Z3, CVC5])?;
    let (ledger, nothing) = (read_ledger()?, BTreeSet::new());
    let report = Report::new(&options.filters, if options.again { &nothing } else { &ledger })?;
    let kept = if options.filters.is_empty() { nothing } else { ledger };
    write_ledger(&kept.into_iter().chain(report.hashes()).collect())?;
    report.check()
}
