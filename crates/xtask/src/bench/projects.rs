//! A C++ project and a Rust project: cold builds, a rebuild after one edit, and run time.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Options, interleaved, print_header, print_row, ratio};
use crate::compiler::{Weir, front_end};
use crate::corpus::{copy_folder, crate_copy, download};
use crate::process::{Run, Usage};
use crate::tools::CLANG;
use crate::{debian, files_in, stem};

/// All times are seconds of CPU time.
struct Figures {
    /// Of a cold build: the front end with the link, then what LLVM and what Weir add to it.
    cold: [f64; 3],
    /// Of a rebuild: the front end with the link, and the whole.
    rebuild: [f64; 2],
    /// With LLVM's code and with Weir's.
    run: Vec<Usage>,
    compiled: u64,
    shared: u64,
}

pub fn measure_ninja(weir: &Weir, options: &Options) -> Result<()> {
    const LEFT_OUT: [&str; 9] = ["test", "win32", "bench", ".in", "browse", "getopt", "msvc", "minidump", "normalize"];
    let (weir, scratch) = (weir.with_empty_store()?, tempfile::tempdir()?);
    let folder = scratch.path().join("ninja");
    copy_folder(&debian::source("ninja-build")?.join("src"), &folder)?;
    let mut sources = files_in(&folder, "cc")?;
    sources.retain(|source| !LEFT_OUT.iter().any(|part| stem(source).contains(part)));
    let parse = |source: &Path| front_end(source, &source.with_extension("bc")).args(["-w", "-DNDEBUG"]).measure();
    let compile = |source: &PathBuf, mut compiler: Command, kind: &str| {
        compiler.arg(source.with_extension("bc")).arg("-o").arg(source.with_extension(kind)).measure()
    };
    let link = |kind: &str| {
        let objects = sources.iter().map(|source| source.with_extension(kind));
        CLANG.command().arg("--driver-mode=g++").args(objects).arg("-o").arg(folder.join(stem(kind.as_ref()))).measure()
    };
    let mut cold = [0.0; 3];
    for source in &sources {
        let (mut clang, mut ours) = (CLANG.command(), weir.command("build"));
        clang.args(["-O2", "-c"]);
        ours.arg("-j1");
        let steps = [parse(source)?, compile(source, clang, "llvm.o")?, compile(source, ours, "weir.o")?];
        cold.iter_mut().zip(steps).for_each(|(total, step)| *total += step.cpu_seconds);
    }
    link("llvm.o")?;
    cold[0] += link("weir.o")?.cpu_seconds;
    let (compiled, shared) = weir.totals()?;

    write_manifest(&folder.join("build.ninja"))?;
    let run = compare(options, &[folder.join("llvm"), folder.join("weir")], &|ninja| {
        let mut command = Command::new(ninja);
        command.current_dir(&folder).args(["-t", "commands"]);
        command
    })?;

    let edited = folder.join("graph.cc");
    let rebuild = interleaved(&[false, true], options.samples(), |&is_whole| {
        let mut step = weir.command("c++");
        step.args(["-O2", "-w", "-DNDEBUG", "-c"]).arg(&edited).arg("-o").arg(edited.with_extension("weir.o"));
        let first = if is_whole {
            edit(&edited, "bool Edge::AllInputsReady() const {", "if (id_ == ~NUMBERu) return false;")
                .and_then(|()| step.measure())
        } else {
            parse(&edited)
        };
        Ok([first?, link("weir.o")?].into_iter().sum())
    })?;
    Figures { cold, rebuild: [rebuild[0].cpu_seconds, rebuild[1].cpu_seconds], run, compiled, shared }.print("Ninja");
    Ok(())
}

/// A large project for ninja to read.
fn write_manifest(path: &Path) -> Result<()> {
    let mut text = String::from(
        "flags = -O2 -Wall\nrule cc\n  command = cc $flags $defines -c $in -o $out\nrule ar\n  command = ar rc $out $in\n",
    );
    for library in 0..1500 {
        let objects: Vec<_> = (0..100).map(|file| format!("out/part{library}/../obj{library}/file{file}.o")).collect();
        for (file, object) in objects.iter().enumerate() {
            text += &format!(
                "build {object}: cc src/{library}/file{file}.c | include/h{file}.h include/p{library}.h\n  defines = -DN={file}\n"
            );
        }
        text += &format!("build lib{library}.a: ar {}\n", objects.join(" "));
    }
    Ok(fs::write(path, text)?)
}

pub fn measure_ripgrep(weir: &Weir, options: &Options) -> Result<()> {
    let (weir, scratch) = (weir.with_empty_store()?, tempfile::tempdir()?);
    let folder = scratch.path().join("ripgrep");
    copy_folder(&crate_copy("ripgrep", "15.2.0")?, &folder)?;
    crate::cargo().current_dir(&folder).arg("fetch").run()?;
    let build = |mut cargo: Command| {
        cargo.current_dir(&folder).env("CARGO_TARGET_DIR", folder.join("target")).args(["build", "--release"]).measure()
    };
    // Weir starts the linker when its own work is done, and the linker's parent has then used that much time.
    let (linker, log) = (scratch.path().join("cc"), scratch.path().join("ticks"));
    fs::write(&linker, "#!/bin/sh\ncut -d' ' -f14-17 /proc/$PPID/stat >> \"${0%/*}/ticks\"\nexec cc \"$@\"\n")?;
    fs::set_permissions(&linker, fs::Permissions::from_mode(0o755))?;
    let ticks_per_second: f64 = Command::new("getconf").arg("CLK_TCK").run()?.trim().parse()?;
    let build_ours = || -> Result<[f64; 2]> {
        fs::write(&log, "")?;
        let mut cargo = weir.command("cargo");
        cargo.arg("--config").arg(format!("target.'cfg(unix)'.linker={linker:?}"));
        let whole = build(cargo)?.cpu_seconds;
        let ticks: f64 = fs::read_to_string(&log)?.split_whitespace().map(str::parse::<f64>).sum::<Result<_, _>>()?;
        Ok([whole - ticks / ticks_per_second, whole])
    };
    let (with_llvm, [front, whole]) = (build(crate::cargo())?.cpu_seconds, build_ours()?);
    let (compiled, shared) = weir.totals()?;

    let text = scratch.path().join("text");
    fs::write(&text, fs::read(download("libsqlite3-sys", "0.41.0")?.join("sqlite3/sqlite3.c"))?.repeat(8))?;
    let programs = ["release/rg", "weir/release/rg"].map(|path| folder.join("target").join(path));
    let run = compare(options, &programs, &|rg| {
        let searches = r#"for search in '-n sqlite3_mutex' '-i -c virtual.table' '-o \b[A-Z]\w+_\w+\b' '-n -w \w{12}' '--json [0-9]+x'
            do "$0" -j1 $search "$1" | grep -v elapsed > "$1.out" && cksum < "$1.out" || exit; done"#;
        let mut command = Command::new("sh");
        command.args(["-f", "-c", searches]).arg(rg).arg(&text);
        command
    })?;

    let edited = folder.join("crates/core/main.rs");
    let mut rebuilds = Vec::new();
    for _ in 0..options.samples() {
        edit(
            &edited,
            "fn main() -> ExitCode {",
            "if std::process::id() == u32::MAX - NUMBER { return ExitCode::FAILURE; }",
        )?;
        rebuilds.push(build_ours()?);
    }
    let rebuild = [0, 1].map(|index| super::median(rebuilds.iter().map(|sample| sample[index])));
    Figures { cold: [front, with_llvm - front, whole - front], rebuild, run, compiled, shared }.print("ripgrep");
    fs::write(&edited, format!("\n{}", fs::read_to_string(&edited)?))?;
    let before = weir.totals()?.0;
    build_ours()?;
    println!("A blank line at the top of a file compiles {} functions.", weir.totals()?.0 - before);
    Ok(())
}

/// Adds `statement` after `opening`, with a `NUMBER` that no earlier edit had.
pub fn edit(file: &Path, opening: &str, statement: &str) -> Result<()> {
    let text = fs::read_to_string(file)?;
    let (head, tail) = text.split_once(opening).with_context(|| format!("{} has no `{opening}`", file.display()))?;
    Ok(fs::write(file, [head, opening, &statement.replace("NUMBER", &text.len().to_string()), tail].concat())?)
}

/// Times the programs, which must print the same.
fn compare(options: &Options, programs: &[PathBuf; 2], command: &dyn Fn(&Path) -> Command) -> Result<Vec<Usage>> {
    ensure!(
        command(&programs[0]).run()? == command(&programs[1]).run()?,
        "{} prints other things",
        programs[1].display()
    );
    interleaved(programs, options.samples(), |program| command(program).measure())
}

impl Figures {
    fn print(&self, title: &str) {
        let ([front, llvm, weir], [floor, rebuild]) = (self.cold, self.rebuild);
        print_header(title, &["CPU time", "Peer s", "Weir s", "Ratio"]);
        for (what, peer, ours) in [
            ("Cold build outside the front end, against LLVM", llvm, weir),
            ("Cold build end to end, against LLVM", front + llvm, front + weir),
            ("Rebuild after one edit, against the front end and the link", floor, rebuild),
            ("Run time, against LLVM's code", self.run[0].cpu_seconds, self.run[1].cpu_seconds),
        ] {
            print_row(&[what.into(), format!("{peer:.2}"), format!("{ours:.2}"), ratio(Some(ours), peer)]);
        }
        println!("\nThe cold build compiled {} functions, and the store shared {} more.", self.compiled, self.shared);
    }
}
