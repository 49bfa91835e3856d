//! Speed and size of the generated code: its CPU time on this machine, and the instructions that it runs on others.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::contests::{Contest, contests};
use super::{Options, print_header, print_row, ratio};
use crate::compiler::Weir;
use crate::corpus::workloads;
use crate::process::{Run, limited};
use crate::tools::CLANG;

const SECONDS: u32 = 600;

pub fn measure(weir: &Weir, options: &Options) -> Result<()> {
    compare(weir, options, "ms", &|contest| {
        let command = |executable: &_| contest.command(Command::new(executable));
        contest.check(contest.executables.each_ref().map(command))?;
        // A busy machine only ever adds time, so the fastest run is nearest to the truth.
        let mut fastest = [f64::INFINITY; 2];
        for side in [0, 1].repeat(options.samples()) {
            fastest[side] = fastest[side].min(command(&contest.executables[side]).measure()?.cpu_seconds * 1e3);
        }
        Ok(fastest)
    })
}

pub fn count_instructions(weir: &Weir, options: &Options) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let plugin = scratch.path().join("plugin.so");
    let source = workloads().join("count_instructions.c");
    CLANG.command().args(["-O2", "-shared", "-fPIC", "-o"]).arg(&plugin).arg(source).run()?;
    let plugin = plugin.to_str().context("the path is not text")?;
    for machine in options.other_machines() {
        machine.require()?;
        compare(&weir.with_empty_store()?.targeting(machine), options, "million instructions", &|contest| {
            let counts = ["theirs", "ours"].map(|name| scratch.path().join(name));
            contest.check([0, 1].map(|side| {
                let mut emulator = machine.emulate(&["-plugin", plugin], &contest.executables[side]);
                emulator.env("COUNTS_FILE", &counts[side]);
                contest.command(emulator)
            }))?;
            Ok([total(&counts[0])? / 1e6, total(&counts[1])? / 1e6])
        })?;
    }
    Ok(())
}

/// The sum over the lines that the plugin wrote.
fn total(counts: &Path) -> Result<f64> {
    let block = |line: &str| line.split(' ').skip(1).map(str::parse::<f64>).product::<Result<f64, _>>();
    Ok(fs::read_to_string(counts)?.lines().map(block).sum::<Result<_, _>>()?)
}

/// Gives what LLVM's and Weir's builds cost.
type Meter<'a> = &'a dyn Fn(&Contest) -> Result<[f64; 2]>;

fn compare(weir: &Weir, options: &Options, unit: &str, meter: Meter) -> Result<()> {
    let setting = format!("{}, {}", weir.machine.0.triple, options.level.flags().join(" "));
    if options.groups.is_empty() {
        let contests = contests(weir, options.level, &options.selection.programs)?;
        return print_table(&format!("Generated code: {setting}"), unit, &contests, meter);
    }
    options.groups.iter().try_for_each(|group| {
        print_table(
            &format!("Generated code of {group:?}: {setting}"),
            unit,
            &group.contests(weir, options.level)?,
            meter,
        )
    })
}

fn print_table(title: &str, unit: &str, contests: &[Contest], meter: Meter) -> Result<()> {
    print_header(title, &["Program", &format!("LLVM, {unit}"), "Weir", "Ratio", "Size ratio"]);
    for (is_set_aside, label) in [(false, "Geometric mean"), (true, "Geometric mean of those set aside")] {
        let (mut costs, mut sizes) = (Vec::new(), Vec::new());
        for contest in contests.iter().filter(|contest| contest.is_set_aside == is_set_aside) {
            let ([theirs, ours], size) = (meter(contest)?, contest.sizes.map(|[theirs, ours]| ours / theirs));
            let [their_text, our_text] = [theirs, ours].map(|cost| format!("{cost:.0}"));
            print_row(&[contest.name.clone(), their_text, our_text, ratio(Some(ours), theirs), ratio(size, 1.0)]);
            costs.push(ours / theirs);
            sizes.extend(size);
        }
        if !costs.is_empty() {
            println!("| {label} | | | {:.2}x | {:.2}x |", geometric_mean(&costs), geometric_mean(&sizes));
        }
    }
    Ok(())
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64)
}

impl Contest {
    fn command(&self, mut executable: Command) -> Command {
        executable.args(&self.arguments).current_dir(&self.folder);
        executable
    }

    /// Runs both builds, which must print the same.
    fn check(&self, commands: [Command; 2]) -> Result<()> {
        let [theirs, ours] = commands.map(|command| limited(&command, SECONDS).run());
        let (theirs, ours) = (theirs?, ours?);
        ensure!(theirs == ours, "{} printed\n{ours}where LLVM's build printed\n{theirs}", self.name);
        Ok(())
    }
}
