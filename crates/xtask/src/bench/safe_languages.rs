//! Brook's kernels beside the same in Go, and the JIT beside Cranelift's.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};

use super::{Options, interleaved, print_header, print_row, ratio};
use crate::{cargo, checkout, files_in, kept_folder, process::Run, stem, tools::CLANG};

/// In conda-forge. It needs no C compiler.
const GO: &str = "go-nocgo=1.26";

pub fn measure_brook(options: &Options) -> Result<()> {
    let (go, scratch, kernels) =
        (install_go()?, tempfile::tempdir()?, checkout().join("crates/xtask/workloads/kernels"));
    let mut sources = files_in(&kernels, "brook")?;
    sources.push(checkout().join("examples/brook/trees.brook"));
    let version = Command::new(&go).args(["env", "GOVERSION"]).run()?;
    let columns = ["Kernel", "Go s", "Brook s", "Ratio", "Go CPU s", "Brook CPU s", "CPU ratio"];
    print_header(&format!("Brook, against {}", version.trim()), &columns);
    let mut products = [1.0; 2];
    for source in &sources {
        let name = stem(source);
        let [theirs, ours, object] = ["go", "brook", "brook.o"].map(|name| scratch.path().join(name));
        let mut build = Command::new(&go);
        build.current_dir(&kernels).env("CGO_ENABLED", "0").env("GOTOOLCHAIN", "local");
        build.arg("build").arg("-o").arg(&theirs).args([&format!("{name}.go"), "argument.go"]).run()?;
        // The profile changes only how long Brook takes to compile.
        cargo().args(["run", "--quiet", "--example", "brook", "--"]).arg(source).arg("-o").arg(&object).run()?;
        CLANG.command().arg(&object).arg("-o").arg(&ours).run()?;
        ensure!(Command::new(&ours).run()? == Command::new(&theirs).run()?, "Brook and Go disagree on {name}");

        let usage = interleaved(&[theirs, ours], options.samples(), |program| Command::new(program).measure())?;
        let times = [[usage[0].wall_seconds, usage[1].wall_seconds], [usage[0].cpu_seconds, usage[1].cpu_seconds]];
        let mut cells = vec![name];
        for ([theirs, ours], product) in times.into_iter().zip(&mut products) {
            *product *= ours / theirs;
            cells.extend([format!("{theirs:.3}"), format!("{ours:.3}"), ratio(Some(ours), theirs)]);
        }
        print_row(&cells);
    }
    let [wall, cpu] = products.map(|product: f64| product.powf(1.0 / sources.len() as f64));
    println!("| Geometric mean | | | {wall:.2}x | | | {cpu:.2}x |");
    Ok(())
}

/// A conda environment holds its own path, so it is made in place.
fn install_go() -> Result<PathBuf> {
    let folder = kept_folder("")?.join("go");
    let go = folder.join("bin/go");
    if !go.exists() {
        let micromamba = which::which("micromamba").context("Go comes from conda-forge: install micromamba first")?;
        eprintln!("Installing Go");
        let channel = ["--override-channels", "--channel", "conda-forge"];
        Command::new(micromamba).args(["create", "--yes", "--prefix"]).arg(&folder).args(channel).arg(GO).run()?;
    }
    Ok(go)
}

pub fn measure_jit() -> Result<()> {
    let place = ["--manifest-path", "benches/jit/Cargo.toml", "--target-dir", "target/jit-bench"];
    cargo().args(["run", "--release"]).args(place).run_visibly()
}
