//! `weir doctor`: the programs and the store that Weir would use.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use crate::{identity, output, store, toolchain, variable};

/// The versions of LLVM whose bitcode Weir reads.
const SUPPORTED: RangeInclusive<u32> = 19..=22;

#[derive(clap::Args)]
pub struct Options {
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Print only a hash of this Weir and its clang, for the key of a cache
    #[arg(long, conflicts_with = "json")]
    identity: bool,
}

#[derive(Serialize)]
struct Finding {
    name: &'static str,
    /// What is used, or else what is wrong and how to mend it.
    text: String,
    ok: bool,
    /// Without it, no C program can be built.
    required: bool,
}

pub fn run(options: &Options) -> Result<()> {
    if options.identity {
        return output::print(&(identity::of_toolchain()? + "\n"));
    }
    let finding = |name, required, found: Result<String>| Finding {
        name,
        required,
        ok: found.is_ok(),
        text: found.unwrap_or_else(|error| format!("{error:#}")),
    };
    let findings = [
        finding("weir", true, Ok(format!("{}, for {}", identity::of_weir(), weir_targets::host().triple))),
        finding("clang", true, clang()),
        finding("assembler", true, binutil("as")),
        finding("linker", true, binutil("ld")),
        finding("C library", true, library("crt1.o", "libc6-dev")),
        finding("C++ library", false, library("libstdc++.so", "g++")),
        finding("rustc", false, rustc()),
        finding("store", false, store()),
    ];
    let line = |it: &Finding| format!("{:12} {}{}\n", it.name, if it.ok { "" } else { "PROBLEM: " }, it.text);
    if options.json {
        output::print_json(&findings)?
    } else {
        output::print(&findings.iter().map(line).collect::<String>())?
    }
    let missing: Vec<_> = findings.iter().filter(|it| it.required && !it.ok).map(|it| it.name).collect();
    ensure!(missing.is_empty(), "a C program cannot be built until these are mended: {}", missing.join(", "));
    Ok(())
}

fn clang() -> Result<String> {
    let path = toolchain::find_clang()?;
    let version = toolchain::version_line(&path).unwrap_or_default();
    ensure!(
        major_after("clang version ", &version).is_some_and(|major| SUPPORTED.contains(&major)),
        "{} is `{version}`, and Weir needs clang {}; install one (on Debian: apt-get install clang-{}), or set WEIR_CLANG to its path",
        path.display(),
        supported(),
        SUPPORTED.end()
    );
    Ok(format!("{} ({version})", path.display()))
}

fn binutil(name: &str) -> Result<String> {
    let path = which::which(name)
        .ok()
        .with_context(|| format!("no `{name}` is on PATH; on Debian: apt-get install binutils"))?;
    Ok(format!("{} ({})", path.display(), toolchain::version_line(&path).unwrap_or_default()))
}

fn library(file: &str, package: &str) -> Result<String> {
    let Ok(mut clang) = toolchain::clang() else { bail!("it cannot be found without clang") };
    let answer =
        clang.arg(format!("-print-file-name={file}")).output().with_context(|| toolchain::cannot_run(&clang))?;
    let path = PathBuf::from(String::from_utf8_lossy(&answer.stdout).trim_end());
    let found = path.canonicalize().ok().filter(|_| path.is_absolute());
    Ok(found
        .with_context(|| format!("clang finds no {file}; on Debian: apt-get install {package}"))?
        .display()
        .to_string())
}

fn rustc() -> Result<String> {
    const ADVICE: &str = "`weir cargo` needs Rust, which rustup installs";
    let path = which::which(variable("RUSTC").unwrap_or("rustc".into()))
        .ok()
        .with_context(|| format!("none is on PATH; {ADVICE}"))?;
    let answer = Command::new(&path).arg("-vV").output().with_context(|| format!("cannot run {}", path.display()))?;
    let text = String::from_utf8_lossy(&answer.stdout);
    let llvm = major_after("LLVM version: ", &text)
        .with_context(|| format!("{} tells no version; {ADVICE}", path.display()))?;
    ensure!(
        SUPPORTED.contains(&llvm),
        "{} has LLVM {llvm}, and Weir reads {}; choose another Rust with rustup",
        path.display(),
        supported()
    );
    Ok(format!("{} ({}, LLVM {llvm})", path.display(), text.lines().next().unwrap_or_default()))
}

fn store() -> Result<String> {
    let (folder, limit) = (store::required_folder()?, indicatif::HumanBytes(store::limit()?));
    let existing = folder.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
    let trial = tempfile::tempfile_in(existing);
    trial
        .with_context(|| format!("builds cannot add to {}; set WEIR_CACHE_DIR to another folder", folder.display()))?;
    Ok(format!("{} (up to {limit})", folder.display()))
}

fn major_after(label: &str, text: &str) -> Option<u32> {
    text.split_once(label)?.1.split('.').next()?.parse().ok()
}

fn supported() -> String {
    format!("{} to {}", SUPPORTED.start(), SUPPORTED.end())
}
