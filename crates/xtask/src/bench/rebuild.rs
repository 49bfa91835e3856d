//! The cost of a new process after a small edit, and of a file too small to matter.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::{Options, median, print_header, print_row, ratio};
use crate::compiler::{Weir, front_end};
use crate::corpus::Program;
use crate::edits::shuffled_sites;
use crate::process::Run;
use crate::recipes::Name;
use crate::tools::CLANG;

const DEBUG_FLAGS: [&str; 2] = ["-g0", "-g"];

struct Sample {
    front_end: f64,
    build: f64,
    cc: f64,
    compiled: u64,
}

pub fn measure_edits(weir: &Weir, options: &Options) -> Result<()> {
    let sqlite = Program::fetch(Name::Sqlite)?;
    let text = fs::read_to_string(&sqlite.library[0])?;
    let sites = shuffled_sites(&sqlite.library[0], &text)?;
    let edits = options.edits.unwrap_or(if options.quick { 5 } else { 50 }) as usize;
    let scratch = tempfile::tempdir()?;
    let [source, bitcode, object] = ["sqlite3.c", "sqlite3.bc", "sqlite3.o"].map(|name| scratch.path().join(name));
    print_header(
        "SQLite after an edit to one function (wall time; medians unless marked)",
        &[
            "Edits",
            "Functions compiled",
            "clang -O2 from bitcode, s",
            "`weir build` ms",
            "Faster",
            "Worst `weir build` ms",
            "Front end ms",
            "`weir cc` ms",
            "Over front end",
        ],
    );
    for debug in DEBUG_FLAGS {
        // Two stores, so that neither command finds the other's work.
        let (builder, cc) = (weir.with_empty_store()?, weir.with_empty_store()?);
        let compile = |text: &str| -> Result<Sample> {
            fs::write(&source, text)?;
            Ok(Sample {
                front_end: front_end(&source, &bitcode).arg(debug).measure()?.wall_seconds,
                build: seconds(builder.command("build"), &[], &bitcode, &object)?,
                cc: seconds(cc.command("cc"), &["-O2", "-c", debug], &source, &object)?,
                compiled: builder.last_stats()?.compiled,
            })
        };
        compile(&text)?;
        let clang =
            (!options.quick).then(|| seconds(CLANG.command(), &["-O2", "-c"], &bitcode, &object)).transpose()?;
        let mut sites = sites.iter().enumerate();
        for (kind, add_line, count) in [("within a line", false, edits), ("that add a line", true, edits.div_ceil(5))] {
            let mut samples = Vec::new();
            while samples.len() < count
                && let Some((serial, site)) = sites.next()
            {
                let sample = compile(&site.edit(&text, serial, add_line))?;
                // An edit to an unreachable function costs less than a real one, so it does not count.
                if sample.compiled > 0 {
                    samples.push((sample, site.function.as_str()));
                }
            }
            ensure!(samples.len() == count, "SQLite has too few reachable functions for {count} edits");
            print_samples(format!("{count} {kind}, `{debug}`"), &samples, clang);
        }
    }
    Ok(())
}

fn print_samples(label: String, samples: &[(Sample, &str)], clang: Option<f64>) {
    let typical = |field: fn(&Sample) -> f64| median(samples.iter().map(|(sample, _)| field(sample)));
    let worst = samples.iter().max_by(|a, b| a.0.build.total_cmp(&b.0.build));
    print_row(&[
        label,
        typical(|sample| sample.compiled as f64).to_string(),
        clang.map_or("-".into(), |seconds| format!("{seconds:.1}")),
        milliseconds(typical(|sample| sample.build)),
        ratio(clang, typical(|sample| sample.build)),
        worst.map_or("-".into(), |(sample, function)| format!("{} (`{function}`)", milliseconds(sample.build))),
        milliseconds(typical(|sample| sample.front_end)),
        milliseconds(typical(|sample| sample.cc)),
        format!("{:.2}x", typical(|sample| sample.cc / sample.front_end)),
    ]);
}

pub fn measure_sanitized(weir: &Weir, options: &Options) -> Result<()> {
    const FLAGS: [&str; 3] = ["-O2", "-c", "-fsanitize=address"];
    let sqlite = Program::fetch(Name::Sqlite)?;
    let (text, scratch) = (fs::read_to_string(&sqlite.library[0])?, tempfile::tempdir()?);
    let [source, bitcode, object] = ["sqlite3.c", "sqlite3.bc", "sqlite3.o"].map(|name| scratch.path().join(name));
    let parse = |text: &str| {
        fs::write(&source, text).map_err(Into::into).and_then(|()| front_end(&source, &bitcode).args(FLAGS).run())
    };
    let compile = |mut compiler: Command| compiler.args(FLAGS).arg(&bitcode).arg("-o").arg(&object).measure();
    parse(&text)?;
    let (weir, mut rebuilds) = (weir.with_empty_store()?, Vec::new());
    let (clang, cold) = (compile(CLANG.command())?, compile(weir.command("cc"))?);
    for (serial, site) in shuffled_sites(&sqlite.library[0], &text)?.iter().enumerate() {
        parse(&site.edit(&text, serial, false))?;
        let seconds = compile(weir.command("cc"))?.wall_seconds;
        rebuilds.extend((weir.last_stats()?.compiled > 0).then_some(seconds));
        if rebuilds.len() == options.samples() {
            break;
        }
    }
    print_header("SQLite from bitcode, with ASan", &["Build", "clang -O2, s", "`weir cc`, s", "Faster"]);
    let rows = [
        ("Cold, CPU time", clang.cpu_seconds, cold.cpu_seconds),
        ("After an edit, wall time", clang.wall_seconds, median(rebuilds)),
    ];
    for (name, theirs, ours) in rows {
        print_row(&[name.into(), format!("{theirs:.1}"), format!("{ours:.3}"), ratio(Some(theirs), ours)]);
    }
    Ok(())
}

pub fn measure_small_file(weir: &Weir, options: &Options) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let [source, bitcode, object] = ["small.c", "small.bc", "small.o"].map(|name| scratch.path().join(name));
    print_header("A ten-line file, edited before each build", &["Flags", "Front end ms", "`weir cc` ms", "Added ms"]);
    for debug in DEBUG_FLAGS {
        let mut samples = Vec::new();
        for serial in 0..options.samples() * 20 {
            fs::write(&source, small_file(serial))?;
            let alone = front_end(&source, &bitcode).arg(debug).measure()?.wall_seconds;
            samples.push((alone, seconds(weir.command("cc"), &["-O2", "-c", debug], &source, &object)?));
        }
        print_row(&[
            format!("`-O2 {debug}`"),
            milliseconds(median(samples.iter().map(|(alone, _)| *alone))),
            milliseconds(median(samples.iter().map(|(_, cc)| *cc))),
            milliseconds(median(samples.iter().map(|(alone, cc)| cc - alone))),
        ]);
    }
    Ok(())
}

fn small_file(serial: usize) -> String {
    format!(
        "#include <stdio.h>
static int weigh(const char *text) {{
  int weight = {serial};
  while (*text) weight = weight * 31 + *text++;
  return weight;
}}
int main(int argc, char **argv) {{
  for (int i = 0; i < argc; i++) printf(\"%d\\n\", weigh(argv[i]));
  return 0;
}}
"
    )
}

fn seconds(mut compiler: Command, flags: &[&str], input: &Path, output: &Path) -> Result<f64> {
    Ok(compiler.args(flags).arg(input).arg("-o").arg(output).measure()?.wall_seconds)
}

fn milliseconds(seconds: f64) -> String {
    format!("{:.1}", seconds * 1e3)
}
