//! What it costs to ask about SQLite: one query, an edit through the server, and tracing.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Options, median, print_header, print_row};
use crate::compiler::{Weir, front_end};
use crate::corpus::Program;
use crate::process::Run;
use crate::recipes::Name;
use crate::tools::{self, CLANG, VALGRIND};

/// How many functions around the median size are asked about and edited.
const FUNCTIONS: usize = 21;

pub fn measure(weir: &Weir, options: &Options) -> Result<()> {
    let (sqlite, scratch) = (Program::fetch(Name::Sqlite)?, tempfile::tempdir()?);
    let [plain, debug, object] = ["plain.bc", "debug.bc", "out.o"].map(|name| scratch.path().join(name));
    front_end(&sqlite.library[0], &plain).run()?;
    front_end(&sqlite.library[0], &debug).arg("-g").run()?;
    let clang = |bitcode: &Path| {
        let compile = || CLANG.command().args(["-O2", "-c", "-o"]).arg(&object).arg(bitcode).measure();
        (!options.quick).then(compile).transpose()
    };
    let (clang_plain, clang_debug) = (clang(&plain)?, clang(&debug)?);
    let functions = median_functions(weir, &plain)?;

    let title = format!("Tools on SQLite, over {FUNCTIONS} functions of median size");
    print_header(&title, &["Measure", "Median ms", "Worst ms", "Median, of clang -O2"]);
    let row = |name: &str, seconds: &[f64], clang: Option<f64>| {
        let (middle, worst) = (median(seconds.iter().copied()), seconds.iter().copied().fold(0.0, f64::max));
        let share = clang.map_or("-".into(), |clang| format!("1/{:.0}", clang / middle));
        print_row(&[name.into(), format!("{:.2}", middle * 1e3), format!("{:.2}", worst * 1e3), share]);
    };
    let store = weir.with_empty_store()?;
    for state in ["empty store", "after a build"] {
        let ask = |(name, _): &(String, _)| {
            Ok(store.command("query").arg(&debug).args(["asm", "--func", name]).measure()?.cpu_seconds)
        };
        let seconds = functions.iter().map(ask).collect::<Result<Vec<_>>>()?;
        row(
            &format!("CPU time of `query asm --func`, `-g`, {state}"),
            &seconds,
            clang_debug.map(|usage| usage.cpu_seconds),
        );
        store.command("build").arg(&debug).arg("-o").arg(&object).run()?;
    }
    for (which, seconds) in
        ["first", "second"].iter().zip(edit_latencies(&weir.with_empty_store()?, &plain, &functions)?)
    {
        row(
            &format!("`serve`: a function's {which} edit, to its assembly"),
            &seconds,
            clang_plain.map(|usage| usage.wall_seconds),
        );
    }
    measure_sql(weir, &plain, &functions, |name, seconds| row(name, seconds, clang_plain.map(|it| it.cpu_seconds)))?;
    measure_tracing(weir, options, &plain, scratch.path())
}

/// Each SQL query follows the command that it is to be compared with.
fn measure_sql(weir: &Weir, bitcode: &Path, functions: &[(String, String)], row: impl Fn(&str, &[f64])) -> Result<()> {
    const SCAN: &str = "SELECT count(*), sum(size) FROM functions";
    const RUNS: usize = 5;
    let ask =
        |store: &Weir, query: &str| anyhow::Ok(store.command("sql").arg(query).arg(bitcode).measure()?.cpu_seconds);
    let (mut queries, mut selections) = (Vec::new(), Vec::new());
    for (name, _) in functions {
        let store = weir.with_empty_store()?;
        queries.push(store.command("query").arg(bitcode).args(["asm", "--func", name]).measure()?.cpu_seconds);
        selections.push(ask(&store, &format!("SELECT * FROM instructions WHERE function = '{name}'"))?);
    }
    row("CPU time of `query asm --func`, empty store", &queries);
    row("CPU time of SQL for the same instructions", &selections);

    let (mut builds, mut cold, mut warm) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let (store, empty) = (weir.with_empty_store()?, weir.with_empty_store()?);
        builds.push(
            store.command("build").arg(bitcode).arg("-o").arg(bitcode.with_extension("o")).measure()?.cpu_seconds,
        );
        cold.push(ask(&empty, SCAN)?);
        warm.push(ask(&store, SCAN)?);
    }
    row("CPU time of a cold build", &builds);
    row("CPU time of SQL for the sizes of all functions, empty store", &cold);
    row("The same after a build", &warm);
    Ok(())
}

/// Names with their input text.
fn median_functions(weir: &Weir, bitcode: &Path) -> Result<Vec<(String, String)>> {
    let answer: Value =
        serde_json::from_str(&weir.command("query").arg(bitcode).args(["ssa", "--after", "input", "--json"]).run()?)?;
    let parts = |function: &Value| Some((function["name"].as_str()?.to_owned(), function["text"].as_str()?.to_owned()));
    let mut functions: Vec<_> = answer["functions"].as_array().into_iter().flatten().filter_map(parts).collect();
    functions.sort_by_key(|(_, text)| text.lines().count());
    let first = functions.len().saturating_sub(FUNCTIONS) / 2;
    Ok(functions.into_iter().skip(first).take(FUNCTIONS).collect())
}

/// The wall time from sending an edit to having the new assembly: when text first replaces bitcode, and after that.
fn edit_latencies(weir: &Weir, bitcode: &Path, functions: &[(String, String)]) -> Result<[Vec<f64>; 2]> {
    let mut server = weir.command("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut requests, replies) = server.stdin.take().zip(server.stdout.take()).context("the server has no pipes")?;
    let mut replies = BufReader::new(replies).lines();
    let mut call = move |method: &str, params: Value| {
        let request = json!({"jsonrpc": "2.0", "id": 0, "method": method, "params": params});
        requests.write_all(format!("{request}\n").as_bytes())?;
        let mut reply: Value = serde_json::from_str(&replies.next().context("the server ended")??)?;
        ensure!(reply["error"].is_null(), "`{method}` failed: {}", reply["error"]);
        Ok(reply["result"].take())
    };
    call("open", json!({"file": bitcode}))?;
    call("build", json!({}))?;
    let mut latencies = [Vec::new(), Vec::new()];
    for (name, text) in functions {
        for (marker, latencies) in (0x5eed0..).zip(&mut latencies) {
            let edited = text.replace("\n    Return", &format!("\n    Store 4096:ptr {marker}:i32\n    Return"));
            let start = Instant::now();
            call("replace", json!({"text": edited}))?;
            let assembly = call("query", json!({"query": "asm", "func": name, "format": "text"}))?;
            latencies.push(start.elapsed().as_secs_f64());
            ensure!(assembly.to_string().contains(&format!("{marker:#x}")), "the edit of {name} is not in its code");
        }
    }
    drop(call);
    server.wait()?;
    Ok(latencies)
}

fn measure_tracing(weir: &Weir, options: &Options, bitcode: &Path, scratch: &Path) -> Result<()> {
    let build = |mut command: Command| {
        command.args(["build", "-j1", "-o"]).arg(scratch.join("out.o")).arg(bitcode);
        command
    };
    let (trace, store) = (scratch.join("trace.json"), weir.with_empty_store()?);
    store.configure(&mut build(Command::new(&weir.path))).arg("--trace").arg(&trace).run()?;
    let profile: Value = serde_json::from_str(&weir.command("profile").arg(trace).arg("--json").run()?)?;
    let [covered, wall] = ["covered_ms", "wall_ms"].map(|key| profile[key].as_f64().unwrap_or(f64::NAN));
    println!(
        "\nSpans of work cover {:.1}% of a cold build on one thread, from reading to writing.",
        100.0 * covered / wall
    );

    let untraced = match &options.untraced {
        Some(path) => path.clone(),
        None if options.quick => return Ok(()),
        None => build_without_tracing()?,
    };
    // The difference is far below the noise of a timing, so this counts instructions.
    tools::require(&[VALGRIND])?;
    let instructions = |program: &Path| -> Result<f64> {
        let (mut valgrind, counts) = (VALGRIND.command(), scratch.join("counts"));
        valgrind
            .args(["--tool=cachegrind", "--cache-sim=no"])
            .arg(format!("--cachegrind-out-file={}", counts.display()))
            .arg(program);
        build(valgrind).arg("--no-cache").run()?;
        let counts = std::fs::read_to_string(counts)?;
        Ok(counts
            .lines()
            .find_map(|line| line.strip_prefix("summary:"))
            .context("cachegrind has no total")?
            .trim()
            .parse()?)
    };
    let cost = 100.0 * (instructions(&weir.path)? / instructions(&untraced)? - 1.0);
    println!("With tracing off, a build runs {cost:.2}% more instructions than with tracing compiled out.");
    Ok(())
}

fn build_without_tracing() -> Result<PathBuf> {
    let folder = crate::kept_folder("untraced")?;
    let flags = ["build", "--release", "-p", "weir-driver", "--features", "tracing/max_level_off", "--target-dir"];
    crate::cargo().args(flags).arg(&folder).run_visibly()?;
    Ok(folder.join("release/weir"))
}
