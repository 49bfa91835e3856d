//! What compiling for each target costs.

use std::fs;

use anyhow::Result;

use super::{Options, interleaved, median, print_header, print_row, ratio};
use crate::compiler::{Weir, front_end};
use crate::corpus::Program;
use crate::edits::shuffled_sites;
use crate::machine::Machine;
use crate::process::Run;
use crate::recipes::Name;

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
