//! The programs of Weir's own generators print what they print when the peer builds them without optimization.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use rayon::prelude::*;

use super::verdict::{Failure, Fault, Outcome, Verdict, build, run, summarize, verifying_cc};
use crate::compiler::Weir;
use crate::generate::Kind;
use crate::machine::Machine;
use crate::{keep, kept_folder};

/// Starting the compilers takes longer than compiling one program.
const PROGRAMS_PER_FILE: usize = 20;
const SECONDS: u32 = 10;
/// Whether a sum fuses with a product is the compiler's choice.
const C_FLAGS: &[&str] = &["-w", "-ffp-contract=off"];

#[derive(clap::Args)]
pub struct Options {
    /// Only these kinds of program
    kinds: Vec<Kind>,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// How many programs of each kind
    #[arg(long, default_value_t = 200)]
    count: u64,
    /// List the generic rules that never fired
    #[arg(long)]
    idle_rules: bool,
}

/// How many programs of each kind `cargo xtask test` tries.
pub const SAMPLE: u64 = 120;

pub fn check_sample(weir: &Weir) -> Result<()> {
    check(weir, &Options { kinds: Vec::new(), from: 0, count: SAMPLE, idle_rules: false })
}

pub fn check(weir: &Weir, options: &Options) -> Result<()> {
    let mut kinds = if options.kinds.is_empty() { Kind::value_variants().into() } else { options.kinds.clone() };
    kinds.retain(|&kind| kind != Kind::Rust || weir.machine.is_host());
    let seeds: Vec<_> = (options.from..options.from + options.count).collect();
    let files: Vec<_> =
        seeds.chunks(PROGRAMS_PER_FILE).flat_map(|seeds| kinds.iter().map(move |&kind| (kind, seeds))).collect();
    let judge = Judge { weir, fired: Mutex::default() };
    let verdicts = files.par_iter().with_max_len(1).map(|&(kind, seeds)| judge.all(kind, seeds));
    let verdicts: Vec<_> = verdicts.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    judge.fired.into_inner()?.print(options.idle_rules)?;
    summarize(&verdicts)
}

struct Judge<'a> {
    weir: &'a Weir,
    fired: Mutex<Fired>,
}

impl Judge<'_> {
    /// If the programs fail together, each is tried alone.
    fn all(&self, kind: Kind, seeds: &[u64]) -> Result<Vec<(String, Verdict)>> {
        let flags = flags(self.weir.machine, seeds[0]);
        let Some(failure) = self.compare(kind, seeds, &flags)? else {
            return Ok(seeds.iter().map(|seed| (seed.to_string(), Verdict::Passed)).collect());
        };
        let failed = |seeds: &[u64], failure| {
            let path = kept_folder("generated/failed")?.join(format!(
                "{kind:?}-{}-{}.{}",
                seeds[0],
                seeds.len(),
                kind.extension()
            ));
            fs::write(&path, kind.source(seeds))?;
            anyhow::Ok((path.display().to_string(), Verdict::Failed(vec![(flags.join(" "), failure)])))
        };
        let mut verdicts = Vec::new();
        for &seed in seeds {
            let alone = self.compare(kind, &[seed], &flags)?;
            verdicts.push(alone.map_or(Ok((seed.to_string(), Verdict::Passed)), |failure| failed(&[seed], failure))?);
        }
        if verdicts.iter().all(|(_, verdict)| matches!(verdict, Verdict::Passed)) {
            verdicts[0] = failed(seeds, failure)?;
        }
        Ok(verdicts)
    }

    fn compare(&self, kind: Kind, seeds: &[u64], flags: &[&str]) -> Result<Option<Failure>> {
        let (machine, scratch, text) = (self.weir.machine, tempfile::tempdir()?, kind.source(seeds));
        let source = scratch.path().join("program").with_extension(kind.extension());
        fs::write(&source, &text)?;
        let expected = expected_output(machine, kind, &source, &text).with_context(|| format!("{kind:?} {seeds:?}"))?;

        let (mut compiler, executable) = match kind {
            Kind::Rust => weir_cargo(self.weir, flags, scratch.path())?,
            _ => (c_command(verifying_cc(self.weir, flags[0]), kind, &flags[1..], &source), source.with_extension("")),
        };
        let built = build(compiler.env("WEIR_LOG", "weir_rules=trace,weir_changes=trace"))?;
        let outcome: Outcome = match built {
            Ok(log) => {
                self.fired.lock().map_err(|_| anyhow!("another thread failed"))?.count(&log);
                run(machine, &executable, SECONDS)?
            }
            Err(failure) => Err(failure),
        };
        let differs = Failure { fault: Fault::WrongResult, detail: "the checksum is not the peer's".into() };
        Ok(outcome.map_or_else(Some, |printed| (printed != expected).then_some(differs)))
    }
}

/// The level, and then other flags. They change from one file to the next.
fn flags(machine: Machine, seed: u64) -> Vec<&'static str> {
    let file = seed as usize / PROGRAMS_PER_FILE;
    let mut flags = vec![["-O2", "-O2", "-O3", "-O2", "-Os", "-O2", "-O0"][file % 7]];
    flags.extend(file.is_multiple_of(4).then_some("-g"));
    let cpus = runnable_cpus(machine);
    flags.extend(cpus.get(file % cpus.len().max(1)));
    flags
}

#[cfg(target_arch = "x86_64")]
fn runnable_cpus(machine: Machine) -> Vec<&'static str> {
    let levels = [
        ("-march=x86-64", true),
        ("-march=x86-64-v3", is_x86_feature_detected!("avx2")),
        ("-march=x86-64-v4", is_x86_feature_detected!("avx512vl")),
    ];
    levels.into_iter().filter(|&(_, runs)| runs && machine.is_host()).map(|(flag, _)| flag).collect()
}

#[cfg(not(target_arch = "x86_64"))]
fn runnable_cpus(_: Machine) -> Vec<&'static str> {
    Vec::new()
}

fn c_command(mut cc: Command, kind: Kind, flags: &[&str], source: &Path) -> Command {
    cc.args((kind == Kind::Exceptions).then_some("--driver-mode=g++")).args(C_FLAGS).args(flags);
    cc.arg(source).arg("-o").arg(source.with_extension(""));
    cc
}

/// The command that builds `program.rs` in `folder`, and the executable.
fn weir_cargo(weir: &Weir, flags: &[&str], folder: &Path) -> Result<(Command, PathBuf)> {
    let manifest =
        "[package]\nname = 'program'\nedition = '2021'\n[[bin]]\nname = 'program'\npath = 'program.rs'\n[workspace]\n";
    fs::write(folder.join("Cargo.toml"), manifest)?;
    let mut cargo = weir.command("cargo");
    // Weir makes the code while it links, and rustc would hide its log.
    cargo.args(["rustc", "--quiet", "--release", "--", "--force-warn=linker-messages"]).current_dir(folder);
    cargo.args(flags.iter().map(|flag| flag.replace("-O", "-Copt-level=").replace("-march", "-Ctarget-cpu")));
    cargo.env("WEIR_VERIFY", "1").env("CARGO_TARGET_DIR", folder);
    Ok((cargo, folder.join("weir/release/program")))
}

/// It is kept for each text. For C and C++, a trap shows that a generator has written undefined behaviour.
fn expected_output(machine: Machine, kind: Kind, source: &Path, text: &str) -> Result<Vec<u8>> {
    let name = format!("{:016x}{}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()), machine.suffix());
    let record = keep(kept_folder("generated/expected")?.join(name), |draft| {
        let mut peer = Command::new("rustc");
        peer.args(["--edition=2021", "-Coverflow-checks=off"]).arg(source).arg("-o").arg(source.with_extension(""));
        if kind != Kind::Rust {
            let checks = "signed-integer-overflow,shift,integer-divide-by-zero,array-bounds,float-cast-overflow";
            peer = c_command(
                machine.clang(),
                kind,
                &["-O0", &format!("-fsanitize={checks}"), "-fsanitize-trap=all"],
                source,
            );
        }
        let executable = source.with_extension("");
        let outcome = build(&peer)?.map_or_else(|failure| Ok(Err(failure)), |_| run(machine, &executable, SECONDS))?;
        Ok(fs::write(draft, outcome.map_err(|failure| anyhow!("the peer fails: {}", failure.detail))?)?)
    })?;
    Ok(fs::read(record)?)
}

/// How often each rule has fired, and how many functions each pass has changed.
#[derive(Default)]
struct Fired {
    rules: BTreeMap<String, usize>,
    passes: BTreeMap<String, usize>,
}

impl Fired {
    fn count(&mut self, log: &str) {
        for line in log.lines() {
            let quoted = line.split('"').nth(1).unwrap_or_default().to_owned();
            if line.contains("weir_rules:") {
                *self.rules.entry(quoted).or_default() += 1;
            } else if line.contains("weir_changes:") {
                *self.passes.entry(quoted).or_default() += usize::from(line.ends_with("changed=true"));
            }
        }
    }

    fn print(&self, lists_rules: bool) -> Result<()> {
        let rules = weir_prover::Rule::all_generic()?;
        let idle: Vec<_> =
            rules.iter().map(|rule| rule.place()).filter(|&place| !self.rules.contains_key(place)).collect();
        println!("{} of {} generic rules fired", rules.len() - idle.len(), rules.len());
        idle.iter().filter(|_| lists_rules).for_each(|place| println!("  never: crates/passes/{place}"));
        let counts: Vec<_> =
            self.passes.iter().filter(|it| *it.1 > 0).map(|(pass, count)| format!("{pass} {count}")).collect();
        let idle: Vec<_> = self.passes.iter().filter(|it| *it.1 == 0).map(|(pass, _)| pass.as_str()).collect();
        println!(
            "Functions that each pass changed: {}\nPasses that changed none: {}",
            counts.join(", "),
            idle.join(", ")
        );
        Ok(())
    }
}
