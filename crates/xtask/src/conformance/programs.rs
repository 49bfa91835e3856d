//! The corpus, built with `weir cc`.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::compiler::Weir;
use crate::corpus::{Program, Selection, copy_folder};
use crate::process::Run;
use crate::tools::{self, MAKE};

pub fn check(weir: &Weir, selection: &Selection, levels: &[String]) -> Result<()> {
    tools::require(&[MAKE])?;
    let mut checks = super::Checks::default();
    for program in selection.fetch_for(weir.machine)? {
        let (_, expected) = program.reference()?;
        for level in levels {
            checks.report(format!("{} {level}", program.name), compare(weir, &program, level, &expected));
            if program.name == "bzip2" && weir.machine.is_host() {
                checks.report(format!("bzip2 {level}, make test"), make_test(weir, &program.folder, level));
            }
        }
    }
    checks.finish()
}

pub fn check_optimized(weir: &Weir, selection: &Selection, levels: &[String]) -> Result<()> {
    let cpus: &[&[&str]] = if weir.machine.is_host() { &[&[], &["-march=native"]] } else { &[&[]] };
    let mut checks = super::Checks::default();
    for program in selection.fetch_for(weir.machine)? {
        let (_, expected) = program.reference()?;
        for cpu in cpus {
            let (scratch, mut bitcode) = (tempfile::tempdir()?, Vec::new());
            let clang = || {
                let mut clang = weir.machine.clang();
                clang.args(["-O3", "-ffp-contract=off", "-emit-llvm"]).args(*cpu);
                clang
            };
            for object in program.compile_library(&clang, scratch.path())? {
                fs::rename(&object, object.with_extension("bc"))?;
                bitcode.push(object.with_extension("bc"));
            }
            for level in levels {
                let executable = scratch.path().join(program.name);
                let linked = program.link(super::verdict::verifying_cc(weir, level), &bitcode, &executable);
                let result = linked.and_then(|()| program.check_output(&executable, &expected));
                checks.report(format!("{} {level} {}", program.name, cpu.concat()), result);
            }
        }
    }
    checks.finish()
}

/// Builds with and without verification. The executables must be equal, so one run speaks for both.
fn compare(weir: &Weir, program: &Program, level: &str, expected: &str) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let build = |verify: &str| {
        let weir = weir.with_empty_store()?;
        let cc = || {
            let mut command = weir.command("cc");
            command.arg(level).env("WEIR_VERIFY", verify);
            command
        };
        program.build(cc, &scratch.path().join(verify))
    };
    let verified = build("1")?.executable;
    program.check_output(&verified, expected)?;
    // The verifier is the same for all targets.
    if weir.machine.is_host() {
        ensure!(fs::read(build("0")?.executable)? == fs::read(verified)?, "WEIR_VERIFY=1 changes the executable");
    }
    Ok(())
}

fn make_test(weir: &Weir, sources: &Path, level: &str) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().join("build");
    copy_folder(sources, &folder)?;
    // A link gives Weir a name that needs no quoting in a makefile.
    std::os::unix::fs::symlink(&weir.path, folder.join("weir"))?;
    weir.configure(&mut MAKE.command())
        .current_dir(folder)
        .arg("CC=./weir cc")
        .arg(format!("CFLAGS=-Wall -Winline {level} -g $(BIGFILES)"))
        .arg("test")
        .run()?;
    Ok(())
}
