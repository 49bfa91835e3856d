//! Installs Weir as users do, and uses it away from the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::compiler::Weir;
use crate::process::Run;
use crate::tools::{self, GIT};
use crate::{cargo, checkout, files_in, stem};

pub fn check() -> Result<()> {
    tools::require(&[GIT])?;
    let scratch = tempfile::tempdir()?;
    let install = |root: &Path| {
        let mut command = cargo();
        // The two installs share their builds of other people's crates.
        command.args(["install", "--root"]).arg(root).arg("--target-dir").arg(scratch.path().join("target"));
        command
    };

    let root = scratch.path().join("from-git");
    let commit = GIT.command().current_dir(checkout()).args(["rev-parse", "HEAD"]).run()?;
    let url = format!("file://{}", checkout().display());
    install(&root).args(["--locked", "--git", &url, "--rev", commit.trim(), "weir-driver"]).run_visibly()?;
    compile_and_run(&root)?;
    println!("ok      cargo install --locked --git");

    let root = scratch.path().join("from-packages");
    let mut command = install(&root);
    use_packages(&mut command, &scratch.path().join("packages"))?;
    command.run_visibly()?;
    compile_and_run(&root)?;
    println!("ok      cargo install from the output of cargo package");
    Ok(())
}

/// Packages and unpacks the published crates in `folder`, and points `install` at them in the registry's place.
fn use_packages(install: &mut Command, folder: &Path) -> Result<()> {
    let mut package = cargo();
    package.args([
        "package",
        "--workspace",
        "--exclude=xtask",
        "--exclude=weir-prover",
        "--exclude=weir-tests",
        "--no-verify",
        "--allow-dirty",
    ]);
    package.arg("--target-dir").arg(folder).run_visibly()?;
    for archive in files_in(&folder.join("package"), "crate")? {
        Command::new("tar").current_dir(folder).arg("-xzf").arg(&archive).run()?;
        let versioned = stem(&archive);
        let (name, _) = versioned.rsplit_once('-').context("a package's name has no version")?;
        let unpacked = folder.join(&versioned);
        if name == "weir-driver" {
            install.arg("--path").arg(unpacked);
        } else {
            install.arg("--config").arg(format!("patch.crates-io.{name}.path={unpacked:?}"));
        }
    }
    Ok(())
}

fn compile_and_run(root: &Path) -> Result<()> {
    let weir = Weir::at(root.join("bin/weir"))?;
    let program = "#include <stdio.h>\nint main(int argc, char **argv) { printf(\"%d\\n\", argc * 42); }\n";
    fs::write(root.join("answer.c"), program)?;
    weir.command("cc").current_dir(root).args(["-O2", "answer.c", "-o", "answer"]).run()?;
    let output = Command::new(root.join("answer")).run()?;
    ensure!(output == "42\n", "the installed compiler's program printed {output:?}");
    Ok(())
}
