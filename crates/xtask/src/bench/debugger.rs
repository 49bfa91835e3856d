//! Debugger truth: what gdb shows of an optimized build's variables, against clang's unoptimized build.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Options, print_header, print_row};
use crate::compiler::Weir;
use crate::corpus::Program;
use crate::process::Run;
use crate::tools::{self, CLANG, GCC, GDB, Tool};
use crate::{gdb, keep, kept_folder};

const STOPS: usize = 500;
const SCRIPT: &str = "variables.py";
/// The last gives Lua's hash tables the same shape in each run.
const FLAGS: [&str; 4] =
    ["-g", "-ftrivial-auto-var-init=zero", "-fno-optimize-sibling-calls", "-Dluai_makeseed(state)=0"];

#[derive(serde::Deserialize)]
struct Frame {
    function: String,
    line: u32,
    values: BTreeMap<String, Option<String>>,
}

/// The stack at each stop, outermost frame first.
type Reading = Vec<Vec<Frame>>;

pub fn measure(weir: &Weir, options: &Options) -> Result<()> {
    tools::require(&[GCC, GDB])?;
    let mut rows = Vec::new();
    for program in options.selection.fetch()? {
        let [truth, again] = peer_readings(&program, &CLANG, "-O0")?;
        let scratch = tempfile::tempdir()?;
        let ours = program.build(|| debug_cc(weir.command("cc"), "-O2"), scratch.path())?.executable;
        read(&program, &ours, &scratch.path().join("reading"))?;
        let [clang] = peer_readings(&program, &CLANG, "-O2")?;
        let [gcc] = peer_readings(&program, &GCC, "-O2")?;
        let ours = parse(&scratch.path().join("reading"))?;
        for (compiler, reading) in [("weir cc", ours), (CLANG.name, clang), (GCC.name, gcc)] {
            if reading.len() != truth.len() {
                ensure!(compiler != "weir cc", "Weir's {} stops a different number of times", program.name);
                eprintln!("{compiler}'s {} stops a different number of times, so it has no row", program.name);
                continue;
            }
            let tally = Tally::of(&reading, &truth, &again);
            if compiler == "weir cc" {
                print_commonest(program.name, "wrong", &tally.wrong);
                print_commonest(program.name, "unavailable", &tally.unavailable);
            }
            rows.push([vec![format!("{}, `{compiler} -O2`", program.name)], tally.cells()].concat());
        }
    }
    let columns = ["Build", "Values", "Right", "Wrong", "Unavailable", "Backtraces with other functions"];
    print_header("Integer variables in gdb, against the -O0 build", &columns);
    rows.iter().for_each(|row| print_row(row));
    Ok(())
}

/// Functions that no compiler can inline, because each is called only from other files.
fn stops(program: &Program) -> &'static [&'static str] {
    match program.name {
        "lua" => &["realloc"],
        "zlib" => &["malloc", "_tr_flush_block", "inflate_table"],
        "bzip2" => &["malloc", "BZ2_blockSort", "BZ2_hbMakeCodeLengths", "BZ2_hbCreateDecodeTables"],
        _ => &["malloc"],
    }
}

fn debug_cc(mut cc: Command, level: &str) -> Command {
    cc.arg(level).args(FLAGS);
    cc
}

/// Readings of separate runs of a peer's build. They are kept until what they depend on changes.
fn peer_readings<const RUNS: usize>(program: &Program, peer: &Tool, level: &str) -> Result<[Reading; RUNS]> {
    let mut hasher = DefaultHasher::new();
    (peer.command().arg("--version").run()?, level, FLAGS, &program.flags, program.workload_text()?).hash(&mut hasher);
    let folder = kept_folder("debugger")?.join(format!("{}-{:016x}", program.name, hasher.finish()));
    let folder = keep(folder, |draft| program.build(|| debug_cc(peer.command(), level), draft).map(drop))?;
    // The path of a program's script shows in its variables, as the length of a string.
    (fs::read(gdb::script(SCRIPT))?, STOPS, stops(program), &program.script).hash(&mut hasher);
    let mut readings = std::array::from_fn(|_| Reading::new());
    for (run, reading) in readings.iter_mut().enumerate() {
        let path = folder.join(format!("{:016x}-{run}.jsonl", hasher.finish()));
        *reading = parse(&keep(path, |draft| read(program, &folder.join(program.name), draft))?)?;
    }
    Ok(readings)
}

fn read(program: &Program, executable: &Path, output: &Path) -> Result<()> {
    let arguments = json!([stops(program), STOPS, output]);
    gdb::call(SCRIPT, "read_at_calls", &arguments, &program.command(executable)).run().map(drop)
}

fn parse(path: &Path) -> Result<Reading> {
    fs::read_to_string(path)?.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
}

/// Counts of values. Those that are not right are counted by variable and place.
#[derive(Default)]
struct Tally {
    right: usize,
    wrong: BTreeMap<String, usize>,
    unavailable: BTreeMap<String, usize>,
    other_backtraces: usize,
}

impl Tally {
    /// Leaves out the values on which two runs of the unoptimized build disagree: addresses and random numbers.
    fn of(reading: &Reading, truth: &Reading, again: &Reading) -> Self {
        let mut tally = Self::default();
        for ((stack, truth), again) in reading.iter().zip(truth).zip(again) {
            let is_same = stack.iter().map(|frame| &frame.function).eq(truth.iter().map(|frame| &frame.function));
            tally.other_backtraces += usize::from(!is_same);
            let mut rest = &stack[..];
            for (depth, (Frame { function, line, values }, again)) in truth.iter().zip(again).enumerate() {
                let is_own = |frame: &Frame| frame.function == *function;
                // gcc splits functions, and then the inner part has the variables.
                let is_split = |&index: &usize| {
                    rest.get(index + 1).is_some_and(is_own) && !truth.get(depth + 1).is_some_and(is_own)
                };
                let found = rest.iter().position(is_own).map(|index| index + usize::from(is_split(&index)));
                let frame = found.and_then(|index| rest.split_off(..=index)?.last());
                for (variable, value) in values.iter().filter(|(name, value)| again.values.get(*name) == Some(value)) {
                    let faults = match frame.and_then(|frame| frame.values.get(variable)) {
                        None | Some(None) => &mut tally.unavailable,
                        Some(shown) if shown != value => &mut tally.wrong,
                        Some(_) => {
                            tally.right += 1;
                            continue;
                        }
                    };
                    *faults.entry(format!("{variable} in {function}:{line}")).or_default() += 1;
                }
            }
        }
        tally
    }

    fn cells(&self) -> Vec<String> {
        let [wrong, unavailable] = [&self.wrong, &self.unavailable].map(|faults| faults.values().sum::<usize>());
        let total = self.right + wrong + unavailable;
        let share = |count: usize| format!("{:.1}%", 100.0 * count as f64 / total as f64);
        let wrong = format!("{} ({wrong})", share(wrong));
        vec![total.to_string(), share(self.right), wrong, share(unavailable), self.other_backtraces.to_string()]
    }
}

fn print_commonest(program: &str, fault: &str, places: &BTreeMap<String, usize>) {
    let mut places: Vec<_> = places.iter().collect();
    places.sort_by_key(|place| std::cmp::Reverse(place.1));
    places.iter().take(20).for_each(|(place, count)| eprintln!("{program}: {count} times {fault}: {place}"));
}
