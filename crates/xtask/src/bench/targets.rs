//! The targets that are not this machine's: how many instructions their code runs, and what compiling for them costs.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Options, interleaved, median, print_header, print_row, ratio};
use crate::compiler::{Weir, front_end};
use crate::corpus::{Program, workloads};
use crate::edits::shuffled_sites;
use crate::keep;
use crate::machine::Machine;
use crate::process::Run;
use crate::recipes::Name;
use crate::tools::CLANG;

pub fn count_instructions(weir: &Weir, options: &Options) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let plugin = scratch.path().join("plugin.so");
    CLANG
        .command()
        .args(["-O2", "-shared", "-fPIC", "-o"])
        .arg(&plugin)
        .arg(workloads().join("count_instructions.c"))
        .run()?;
    for machine in options.other_machines() {
        machine.require()?;
        let title =
            format!("Instructions run on {}, against clang -O2", weir_targets::platform(machine.0).tools.prefix);
        print_header(&title, &["Program", "clang, millions", "Weir, millions", "Ratio"]);
        let (weir, programs) = (weir.with_empty_store()?.targeting(machine), options.selection.fetch_for(machine)?);
        let mut product = 1.0;
        for program in &programs {
            let (theirs, expected) = program.reference()?;
            let count = |executable: &Path, counts: &Path| {
                let mut emulator =
                    machine.emulate(&["-plugin", plugin.to_str().context("the path is not text")?], executable);
                let output =
                    emulator.args(&program.script).current_dir(&program.folder).env("COUNTS_FILE", counts).run()?;
                ensure!(output == expected, "{} does not print what clang's build printed", program.name);
                Ok(())
            };
            let their_count =
                total(&keep(theirs.executable.with_extension("counts"), |draft| count(&theirs.executable, draft))?)?;
            let ours = program.build(|| weir.cc("-O2"), &scratch.path().join(program.name))?.executable;
            count(&ours, &ours.with_extension("counts"))?;
            let our_count = total(&ours.with_extension("counts"))?;
            product *= our_count / their_count;
            let [their_millions, our_millions] = [their_count, our_count].map(|count| format!("{:.0}", count / 1e6));
            print_row(&[program.name.into(), their_millions, our_millions, ratio(Some(our_count), their_count)]);
        }
        println!("| Geometric mean | | | {:.2}x |", product.powf(1.0 / programs.len() as f64));
    }
    Ok(())
}

/// The sum over the lines that the plugin wrote.
fn total(counts: &Path) -> Result<f64> {
    let block = |line: &str| line.split(' ').skip(1).map(str::parse::<f64>).product::<Result<f64, _>>();
    Ok(fs::read_to_string(counts)?.lines().map(block).sum::<Result<_, _>>()?)
}

/// Builds SQLite from bitcode for each target in turn: with an empty store, and then after each of the same edits.
pub fn compare_compile_times(weir: &Weir, options: &Options) -> Result<()> {
    let sqlite = Program::fetch(Name::Sqlite)?;
    let text = fs::read_to_string(&sqlite.library[0])?;
    let scratch = tempfile::tempdir()?;
    let [source, object] = ["sqlite3.c", "sqlite3.o"].map(|name| scratch.path().join(name));
    let machines = [Machine::host()].into_iter().chain(options.other_machines());
    let weirs = machines.map(|machine| machine.require().and(weir.with_empty_store()).map(|it| it.targeting(machine)));
    let weirs = weirs.collect::<Result<Vec<_>>>()?;
    let bitcode = |weir: &Weir| scratch.path().join(weir.machine.0.triple).with_extension("bc");
    let build = |weir: &Weir, flags: &[&str]| {
        weir.command("build").args(flags).arg(bitcode(weir)).arg("-o").arg(&object).measure()
    };
    let parse = |text: &str| {
        fs::write(&source, text)?;
        weirs.iter().try_for_each(|weir| front_end(&source, &bitcode(weir)).args(weir.machine.flag()).run().map(drop))
    };

    parse(&text)?;
    let cold = interleaved(&weirs, 2 * options.samples(), |weir| build(&weir.with_empty_store()?, &["-j1"]))?;
    weirs.iter().try_for_each(|weir| build(weir, &[]).map(drop))?;
    let edits = options.edits.unwrap_or(if options.quick { 5 } else { 20 }) as usize;
    let mut rebuilds: Vec<Vec<f64>> = Vec::new();
    for (serial, site) in shuffled_sites(&sqlite.library[0], &text)?.iter().enumerate() {
        parse(&site.edit(&text, serial, false))?;
        let seconds = weirs.iter().map(|weir| Ok(build(weir, &[])?.wall_seconds)).collect::<Result<_>>()?;
        // An edit to an unreachable function costs less than a real one, so it does not count.
        rebuilds.extend((weirs[0].last_stats()?.compiled > 0).then_some(seconds));
        if rebuilds.len() == edits {
            break;
        }
    }

    let title = format!("SQLite for each target: a cold build on one thread, and {edits} edits (medians)");
    print_header(&title, &["Target", "Cold CPU s", "Over the first", "Rebuild ms", "Over the first"]);
    let rebuild = |index: usize| median(rebuilds.iter().map(|seconds| seconds[index]));
    for (index, weir) in weirs.iter().enumerate() {
        print_row(&[
            weir_targets::platform(weir.machine.0).tools.prefix.into(),
            format!("{:.3}", cold[index].cpu_seconds),
            ratio(Some(cold[index].cpu_seconds), cold[0].cpu_seconds),
            format!("{:.1}", rebuild(index) * 1e3),
            ratio(Some(rebuild(index)), rebuild(0)),
        ]);
    }
    Ok(())
}
