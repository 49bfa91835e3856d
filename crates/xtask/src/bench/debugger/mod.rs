//! Debugger truth: what a debugger shows of an optimized build's variables, against an unoptimized build by LLVM.

mod subjects;
mod tally;

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::json;

use self::subjects::{Build, Subject};
use self::tally::{Reading, Tally};
use super::{Options, print_header, print_row};
use crate::compiler::Weir;
use crate::process::{Run, limited};
use crate::tools::{self, GDB};
use crate::{gdb, keep};

const STOPS: usize = 200;
const STEPS: usize = 400;
/// LLVM's unoptimized code describes some variables by these even during a call, when they hold something else. The
/// second true run overwrites them while it reads, which gives those variables away.
const SCRATCH_REGISTERS: [&str; 9] = ["rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11"];
const SECONDS: u32 = 600;

pub fn measure(weir: &Weir, options: &Options) -> Result<()> {
    tools::require(&[GDB, tools::UNICODE])?;
    tools::install(options.lldb.then_some(("lldb-22", "lldb-22")).into_iter())?;
    super::contests::vendored_crates()?;
    let tables = Subject::chosen(&options.only)?
        .par_iter()
        .map(|it| compare(weir, it, options.lldb))
        .collect::<Result<Vec<_>>>()?;
    let columns = ["Build", "Values in outer frames", "Right", "Wrong", "Values after steps", "Right", "Wrong"];
    print_header(
        &format!("Variables in {}, against the unoptimized build", if options.lldb { "lldb" } else { "gdb" }),
        &columns,
    );
    tables.iter().flatten().for_each(|row| print_row(row));
    Ok(())
}

fn compare(weir: &Weir, subject: &Subject, uses_lldb: bool) -> Result<Vec<Vec<String>>> {
    let script = gdb::script(if uses_lldb { "variables_lldb.py" } else { "variables.py" });
    let method = xxhash_rust::xxh3::xxh3_64(&[std::fs::read(&script)?, format!("{STOPS} {STEPS}").into()].concat());
    let reading = |build: Build| -> Result<Reading> {
        let executable = subject.build(weir, build)?;
        let output = executable.with_extension(format!("{build:?}-{method:016x}.json"));
        // A peer's reading is kept.
        if build.is_weir() {
            _ = std::fs::remove_file(&output);
        }
        let output = keep(output, |draft| read(subject, build, &executable, (&script, uses_lldb), draft))?;
        Ok(serde_json::from_slice(&std::fs::read(output)?)?)
    };
    let (truth, again) = (reading(Build::Truth)?, reading(Build::TruthAgain)?);
    let mut rows = Vec::new();
    for (build, label) in
        [(Build::Peer, "LLVM, optimized"), (Build::Optimized, "Weir, optimized"), (Build::ForDebugger, "Weir, `-Og`")]
    {
        let (shown, name) = (reading(build)?, format!("{}, {label}", subject.name()));
        if !shown.stops_like(&truth, &again) {
            anyhow::ensure!(!build.is_weir(), "{name} stops elsewhere");
            rows.push(vec![name, "Stops elsewhere".into()]);
            continue;
        }
        // That mode makes its promise for the user's own code.
        let counts = |file: &str| build != Build::ForDebugger || subjects::is_own(file);
        let tallies =
            [Tally::of_stops(&shown, &truth, &again, &counts), Tally::of_steps(&shown, &truth, &again, &counts)];
        tallies.iter().filter(|_| build.is_weir()).for_each(|tally| tally.print_commonest(&name));
        rows.push([name].into_iter().chain(tallies.iter().flat_map(Tally::cells)).collect());
    }
    Ok(rows)
}

fn read(
    subject: &Subject,
    build: Build,
    executable: &Path,
    (script, uses_lldb): (&Path, bool),
    output: &Path,
) -> Result<()> {
    let scrambled: &[&str] = if build == Build::TruthAgain { &SCRATCH_REGISTERS } else { &[] };
    let (arguments, program) = (json!([subject.stops(), STOPS, STEPS, scrambled, output]), subject.command(executable));
    let mut debugger = gdb::call("variables.py", "read_at_calls", &arguments, &program);
    if uses_lldb {
        debugger = Command::new("lldb-22");
        let call = "script import os; exec(open(os.environ['SCRIPT']).read()); read_at_calls(*json.loads(os.environ['ARGUMENTS']))";
        debugger.args(["-x", "-b", "-o", call, "--"]).arg(program.get_program()).args(program.get_args());
        debugger.env("SCRIPT", script).env("ARGUMENTS", arguments.to_string());
    }
    limited(&debugger, SECONDS).run().map(drop)
}
