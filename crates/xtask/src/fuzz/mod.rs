//! `cargo xtask fuzz`: looks for wrong code with random programs, and for crashes with damaged input.

mod readers;
mod reduce;

use anyhow::Result;

use crate::compiler::WeirChoice;
use crate::conformance::csmith;
use crate::tools::{self, CLANG};

#[derive(clap::Args)]
pub struct Options {
    /// Without one, both run
    part: Option<Part>,
    #[command(flatten)]
    weir: WeirChoice,
    /// The first seed
    #[arg(long, default_value_t = 1)]
    from: u32,
    /// The last seed
    #[arg(long, default_value_t = 1000)]
    to: u32,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// Damaged bitcode and SSA text give an object or an error, within limits of time and memory
    Readers,
    /// Csmith's programs agree with clang, and those that do not are reduced
    Csmith,
}

pub fn run(options: &Options) -> Result<()> {
    tools::require(&[CLANG])?;
    let (weir, seeds) = (options.weir.get()?, options.from..=options.to);
    if options.part != Some(Part::Csmith) {
        readers::fuzz(&weir, seeds.clone())?;
    }
    if options.part != Some(Part::Readers) {
        let verdicts = csmith::judge_all(&weir, seeds.clone(), &["-O0".into(), "-O2".into()])?;
        let outcome = crate::conformance::verdict::summarize(&verdicts);
        seeds.zip(&verdicts).try_for_each(|(seed, (_, verdict))| reduce::reduce(&weir, seed, verdict))?;
        outcome?;
    }
    Ok(())
}
