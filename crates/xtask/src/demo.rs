//! `cargo xtask demo`: SQLite built, run, edited and rebuilt, and then a C++ file.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::compiler::{Weir, WeirChoice, front_end};
use crate::corpus::Program;
use crate::cxx_projects;
use crate::edits::sites_of_unit;
use crate::process::Run;
use crate::recipes::Name;
use crate::tools::{self, CLANG, CLANG_CXX};

const ORIGINAL: &str = "sqlite3_libversion(void){ return sqlite3_version; }";
const EDITED: &str = "sqlite3_libversion(void){ return SQLITE_VERSION \", edited\"; }";

pub fn run(weir: &WeirChoice) -> Result<()> {
    tools::require(&[CLANG])?;
    let weir = weir.get()?;
    let sqlite = Program::fetch(Name::Sqlite)?;
    let scratch = tempfile::tempdir()?;
    let [source, object, executable] = ["sqlite3.c", "sqlite3.o", "sqlite"].map(|name| scratch.path().join(name));
    let compile = |mut cc: Command| -> Result<f64> {
        Ok(cc.args(["-O2", "-c"]).arg(&source).arg("-o").arg(&object).measure()?.wall_seconds)
    };
    let link_and_run = |cc: Command| {
        sqlite.link(cc, std::slice::from_ref(&object), &executable)?;
        sqlite.command(&executable).run()
    };
    let compile_with_weir = || -> Result<f64> {
        let seconds = compile(weir.command("cc"))?;
        let stats = weir.last_stats()?;
        println!("  {seconds:.2} s, compiled {} of {} functions", stats.compiled, stats.functions);
        Ok(seconds)
    };

    let text = fs::read_to_string(&sqlite.library[0])?;
    fs::write(&source, &text)?;
    println!("Compiling SQLite ({} lines) with an empty store: weir cc -O2 -c sqlite3.c", text.lines().count());
    let cold = compile_with_weir()?;
    println!("\nRunning it:");
    link_and_run(weir.command("cc"))?.lines().for_each(|line| println!("  {line}"));

    let (before, after) = text.split_once(ORIGINAL).context("SQLite has no sqlite3_libversion to edit")?;
    fs::write(&source, [before, EDITED, after].concat())?;
    println!("\nEditing sqlite3_libversion, and compiling again:");
    let rebuild = compile_with_weir()?;
    let output = link_and_run(weir.command("cc"))?;
    println!("  it now prints: {}", output.lines().next().unwrap_or_default());

    println!("\nCompiling the same file with {} -O2:", CLANG.name);
    let clang = compile(CLANG.command())?;
    ensure!(link_and_run(CLANG.command())? == output, "the two builds print different results");
    println!("  {clang:.2} s, and its build prints the same results\n");
    let parse = front_end(&source, &object).measure()?.wall_seconds;
    println!("  clang -O2               {clang:6.2} s");
    println!("  weir cc, first build    {cold:6.2} s  {:4.1}x faster", clang / cold);
    println!("  weir cc, after the edit {rebuild:6.2} s  {:4.1}x faster", clang / rebuild);
    println!("  clang's parser alone    {parse:6.2} s  (part of each time above)");
    edit_cxx(&weir, scratch.path())
}

fn edit_cxx(weir: &Weir, scratch: &Path) -> Result<()> {
    let (mut unit, object) = (cxx_projects::example(scratch)?, scratch.join("graph.o"));
    unit.flags.push("-O2".into());
    println!("\nCompiling {} of Ninja, a C++ project, from source to object:\n", unit.source.display());
    let clang = unit.compile(CLANG_CXX.command(), &object).measure()?.wall_seconds;
    println!("  clang++ -O2                   {clang:6.3} s");
    let build = |title: &str| -> Result<()> {
        let seconds = unit.compile(weir.command("c++"), &object).measure()?.wall_seconds;
        println!("  weir c++, {title:19} {seconds:6.3} s  {:5.1}x faster", clang / seconds);
        Ok(())
    };
    build("first build")?;
    build("unchanged")?;
    let text = fs::read_to_string(unit.path())?;
    let site = sites_of_unit(&unit, &text)?.pop().context("the file has no function to edit")?;
    for (serial, title) in ["after an edit", "after the next edit"].into_iter().enumerate() {
        fs::write(unit.path(), site.edit(&text, serial, true))?;
        build(title)?;
    }
    println!("\nweir explain:");
    weir.command("explain").run()?.lines().for_each(|line| println!("  {line}"));
    Ok(())
}
