//! Weir on other machines than this one: in a bare Debian, and on arm64 under QEMU.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::compiler::Weir;
use crate::corpus::{Program, Selection};
use crate::machine::Machine;
use crate::process::Run;
use crate::{checkout, package, tools};

/// Makes a root from this machine's sources of packages, installs the `.deb` there, and builds a program of C and C++.
pub fn check_deb(weir: &Weir) -> Result<()> {
    tools::install([("mmdebstrap", "mmdebstrap")].into_iter())?;
    let deb = package::run(&package::Options { weir: Some(weir.path.clone()), ..Default::default() })?;
    let script = "set -e; cd /adopted; weir doctor; weir-cc -O2 -c answer.c; weir-cxx -O2 hello.cc answer.o -o hello
        test \"$(./hello)\" = 'hello 42'; echo 'int main(void) { return 0; }' > empty.c; weir run empty.c";
    let mut bootstrap = Command::new("mmdebstrap");
    bootstrap.args(["--variant=apt", "--format=null", "--hook-dir=/usr/share/mmdebstrap/hooks/file-mirror-automount"]);
    // The sources may need this machine's settings, such as a proxy.
    for settings in fs::read_dir("/etc/apt/apt.conf.d")? {
        bootstrap.arg("--aptopt").arg(settings?.path());
    }
    bootstrap
        .arg("--include")
        .arg(&deb)
        .env("SCRIPT", script)
        .env("PROGRAM", checkout().join("tests/programs/adopted"));
    bootstrap.arg(
        r#"--customize-hook=cp -R "$PROGRAM" "$1" && chroot "$1" env -i PATH=/usr/bin HOME=/root sh -c "$SCRIPT""#,
    );
    let lists = crate::files_in(Path::new("/etc/apt/sources.list.d"), "sources")?;
    bootstrap
        .args(["", "/dev/null"])
        .args(if lists.is_empty() { vec!["/etc/apt/sources.list".into()] } else { lists })
        .run_visibly()?;
    println!("ok      the package works in a bare Debian");
    Ok(())
}

/// A Weir for arm64 writes the same objects as this one, they run, and so does its JIT.
pub fn check_arm64(weir: &Weir, selection: &Selection, built: Option<&Path>) -> Result<()> {
    let machine = Machine::parse("aarch64-linux-gnu")?;
    machine.require()?;
    let foreign =
        built.map_or_else(|| package::build(machine, &["--bins", "--example", "brook"]), |path| Ok(path.into()))?;
    // The last executable that cargo names may be the example.
    let folder = foreign.ancestors().skip(1).find(|folder| !folder.ends_with("examples")).unwrap_or(&foreign);
    let (native, other_store) = (weir.with_empty_store()?.targeting(machine), weir.with_empty_store()?);
    let emulated = || {
        let mut command = machine.run(&folder.join("weir"));
        other_store.configure(&mut command).args(["cc", "-O2", "-g"]).args(machine.flag());
        command
    };
    let here = || {
        let mut command = native.command("cc");
        command.args(["-O2", "-g"]);
        command
    };
    for program in selection.fetch_for(machine)? {
        let scratch = tempfile::tempdir()?;
        let theirs = program.build(emulated, &scratch.path().join("emulated"))?;
        for (ours, theirs) in
            program.compile_library(&here, &scratch.path().join("native"))?.iter().zip(&theirs.library)
        {
            ensure!(fs::read(ours)? == fs::read(theirs)?, "{} differs between the hosts", ours.display());
        }
        Program::check_output(&program, &theirs.executable, &program.reference()?.1)?;
        println!("ok      {} has the same objects from both hosts, and runs", program.name);
    }
    let printed =
        machine.run(&folder.join("examples/brook")).arg(checkout().join("examples/brook/tour.brook")).run()?;
    ensure!(printed == "all is well\n", "through the JIT, the tour printed {printed:?}");
    println!("ok      the JIT runs Brook's tour");
    Ok(())
}
