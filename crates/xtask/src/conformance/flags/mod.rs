//! No option is dropped silently. Each one that clang or rustc lists is given to the peer and to Weir. Where it changes
//! something that the peer makes, it must change that for Weir too, or be refused, or be listed in `tuning.txt`.

mod clang;
mod outputs;
mod rustc;

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use weir_ir::support::SupportTable;

use self::outputs::Outputs;
use super::Checks;
use crate::compiler::Weir;

static TUNING: SupportTable = SupportTable::new(&[include_str!("tuning.txt")]);

/// One way to compile a small program, by the peer or by Weir.
trait Probe: Sync {
    /// Each option, with a value where it needs one. The peer need not accept them all.
    fn options(&self) -> Result<Vec<String>>;
    fn observe(&self, compiler: Compiler, option: &str) -> Result<Outputs>;
}

#[derive(Clone, Copy)]
enum Compiler<'a> {
    Peer,
    Weir(&'a Weir),
}

enum Verdict {
    /// The peer's outputs stay the same, or Weir's change as they do.
    Agrees,
    Refused,
    Tuning,
    Dropped(Vec<&'static str>),
}

pub fn check(weir: &Weir, filters: &[String]) -> Result<()> {
    let mut checks = Checks::default();
    for language in [clang::Language::C, clang::Language::Cxx] {
        sweep(&clang::Clang { machine: weir.machine, language }, weir, filters, &mut checks)?;
    }
    // Only the machine's own standard library is installed.
    if weir.machine.is_host() {
        sweep(&rustc::Rustc, weir, filters, &mut checks)?;
    }
    checks.finish()
}

fn sweep(probe: &impl Probe, weir: &Weir, filters: &[String], checks: &mut Checks) -> Result<()> {
    let (peer_plain, weir_plain) = (probe.observe(Compiler::Peer, "")?, probe.observe(Compiler::Weir(weir), "")?);
    anyhow::ensure!(peer_plain.succeeded && weir_plain.succeeded, "the probe does not compile");
    let judge = |option: &String| -> Result<Verdict> {
        let peer = probe.observe(Compiler::Peer, option)?;
        let expected = peer.differences(&peer_plain);
        if expected.is_empty() {
            return Ok(Verdict::Agrees);
        }
        let ours = probe.observe(Compiler::Weir(weir), option)?;
        let changed = ours.differences(&weir_plain);
        let missing: Vec<_> = expected.into_iter().filter(|aspect| !changed.contains(aspect)).collect();
        Ok(match () {
            _ if !ours.succeeded && peer.succeeded => Verdict::Refused,
            _ if !ours.succeeded || missing.is_empty() => Verdict::Agrees,
            _ if TUNING.get(option).is_accepted() => Verdict::Tuning,
            _ => Verdict::Dropped(missing),
        })
    };
    let mut options = probe.options()?;
    options.retain(|option| filters.is_empty() || filters.iter().any(|filter| option.contains(filter)));
    let verdicts = options.par_iter().map(judge).collect::<Result<Vec<_>>>()?;
    let named = |is_wanted: fn(&Verdict) -> bool| -> Vec<&str> {
        options.iter().zip(&verdicts).filter(|(_, verdict)| is_wanted(verdict)).map(|(option, _)| &**option).collect()
    };
    let (refused, tuning) = (named(|it| matches!(it, Verdict::Refused)), named(|it| matches!(it, Verdict::Tuning)));
    println!(
        "{} options: {} are tuning, and {} refused: {}",
        options.len(),
        tuning.len(),
        refused.len(),
        refused.join(" ")
    );
    for (option, verdict) in options.iter().zip(verdicts) {
        if let Verdict::Dropped(aspects) = verdict {
            checks.report(option.clone(), Err(anyhow!("it changes only the peer's {}", aspects.join(", "))));
        }
    }
    Ok(())
}
