//! `cargo xtask package`: a Debian package and a tarball.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use regex_lite::Regex;

use crate::compiler::built_executable;
use crate::machine::Machine;
use crate::process::Run;
use crate::{cargo, checkout, files_in, kept_folder, tools};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const PROGRAMS: [&str; 3] = ["weir", "weir-cc", "weir-cxx"];
/// Each shell, and where it looks for the script.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/weir"),
    ("zsh", "share/zsh/vendor-completions/_weir"),
    ("fish", "share/fish/vendor_completions.d/weir.fish"),
];

#[derive(clap::Args, Default)]
pub struct Options {
    /// The machine that Weir is to run on: x86-64 or arm64 [default: this one]
    #[arg(long, value_name = "TRIPLE", value_parser = Machine::parse)]
    pub target: Option<Machine>,
    /// Pack this binary and the two beside it, instead of building them
    #[arg(long, value_name = "PATH")]
    pub weir: Option<PathBuf>,
}

/// Returns the path of the `.deb`.
pub fn run(options: &Options) -> Result<PathBuf> {
    let machine = options.target.unwrap_or_else(Machine::host);
    let architecture = match machine.0.triple.split('-').next() {
        Some("x86_64") => "amd64",
        Some("aarch64") => "arm64",
        _ => bail!("packages are for x86-64 and arm64"),
    };
    tools::install([("dpkg-deb", "dpkg"), ("gzip", "gzip")].into_iter())?;
    machine.require()?;
    let weir = options.weir.clone().map_or_else(|| build(machine, &[]), Ok)?;
    let (scratch, folder) = (tempfile::tempdir()?, kept_folder("packages-of-weir")?);
    let root = scratch.path().join("root");
    lay_out(machine, &weir, &root.join("usr"))?;
    fs::create_dir(root.join("DEBIAN"))?;
    fs::write(root.join("DEBIAN/control"), control(architecture, &weir)?)?;
    Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(&root).run()?;

    let name = format!("weir-{VERSION}-{}", machine.0.triple);
    let (deb, tarball) =
        (folder.join(format!("weir_{VERSION}_{architecture}.deb")), folder.join(format!("{name}.tar.gz")));
    Command::new("dpkg-deb").args(["--root-owner-group", "--build"]).arg(&root).arg(&deb).run()?;
    fs::rename(root.join("usr"), root.join(&name))?;
    Command::new("tar")
        .current_dir(&root)
        .args(["--sort=name", "--owner=0", "--group=0", "-czf"])
        .arg(&tarball)
        .arg(&name)
        .run()?;
    println!("{}\n{}", deb.display(), tarball.display());
    Ok(deb)
}

/// Builds the three programs in release mode, and gives the path of `weir`.
pub fn build(machine: Machine, more: &[&str]) -> Result<PathBuf> {
    let mut cargo = cargo();
    cargo.args(["build", "--release", "--locked", "-p", "weir-driver"]).args(more);
    if !machine.is_host() {
        let (triple, linker) = (machine.0.triple, machine.tool("gcc").get_program().to_owned());
        cargo.args(["--target", triple, "--config"]).arg(format!("target.{triple}.linker={linker:?}"));
    }
    let built = built_executable(&mut cargo);
    Ok(built.context("another target needs its standard library, from `rustup target add`")?.with_file_name("weir"))
}

fn lay_out(machine: Machine, weir: &Path, prefix: &Path) -> Result<()> {
    let put = |path: &str, contents: Vec<u8>| {
        let path = prefix.join(path);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(&path, contents).map(|()| path)
    };
    for name in PROGRAMS {
        let built = weir.with_file_name(name);
        let program =
            put(&format!("bin/{name}"), fs::read(&built).with_context(|| format!("cannot read {}", built.display()))?)?;
        fs::set_permissions(program, fs::Permissions::from_mode(0o755))?;
    }
    for (shell, path) in COMPLETIONS {
        put(path, machine.run(weir).args(["completions", shell]).run()?.into())?;
    }
    put("share/doc/weir/copyright", fs::read(checkout().join("LICENSE"))?)?;
    let pages = ["README.md", "CHANGELOG.md"].map(|name| checkout().join(name));
    for page in pages.into_iter().chain(files_in(&checkout().join("docs"), "md")?) {
        put(&format!("share/doc/weir/{}", page.strip_prefix(checkout())?.display()), fs::read(&page)?)?;
    }
    let manual = prefix.join("share/man/man1");
    fs::create_dir_all(&manual)?;
    machine.run(weir).arg("manual").arg(&manual).run()?;
    fs::copy(manual.join("weir-c++.1"), manual.join("weir-cxx.1"))?;
    Command::new("gzip").arg("-9n").args(files_in(&manual, "1")?).run().map(drop)
}

fn control(architecture: &str, weir: &Path) -> Result<String> {
    let text = String::from_utf8_lossy(&fs::read(weir)?).into_owned();
    let minors =
        Regex::new(r"GLIBC_2\.(\d+)")?.captures_iter(&text).filter_map(|found| found[1].parse::<u32>().ok()).max();
    let libc = minors.context("the binary names no version of the C library")?;
    Ok(format!(
        "Package: weir\nVersion: {VERSION}\nArchitecture: {architecture}\nMaintainer: The Weir project\n\
         Section: devel\nPriority: optional\n\
         Depends: libc6 (>= 2.{libc}), libgcc-s1, clang-22 | clang-21 | clang-20 | clang-19, binutils, libc6-dev\n\
         Description: optimizing compiler back end that recompiles only what an edit changed\n \
         It stands in for cc, c++ and cargo, with clang and rustc as its front ends.\n"
    ))
}
