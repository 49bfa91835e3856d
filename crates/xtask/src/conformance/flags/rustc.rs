//! The options of `rustc -C`, on a small program.

use std::process::Command;

use anyhow::Result;

use super::{Compiler, Outputs, Probe};
use crate::process::Run;

const MANIFEST: &str = "[package]\nname = \"probe\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[workspace]\n";
const MAIN: &str = "thread_local!(static OWN: String = String::new());
    fn main() { OWN.with(|own| assert!(own.len() < std::env::args().count() + 1)) }";

/// Any other option is tried with `yes` and `no`.
const VALUES: &[(&str, &[&str])] = &[
    ("code-model", &["small", "medium", "large"]),
    ("codegen-units", &["4"]),
    ("debuginfo", &["1", "2"]),
    ("dwarf-version", &["5"]),
    ("inline-threshold", &["0"]),
    ("link-arg", &["-s"]),
    ("link-args", &["-s"]),
    ("linker", &["gcc"]),
    ("linker-features", &["-lld"]),
    ("linker-flavor", &["gcc"]),
    ("llvm-args", &["-inline-threshold=0"]),
    ("lto", &["off", "fat"]),
    ("opt-level", &["0", "s"]),
    ("panic", &["abort"]),
    ("passes", &["lint"]),
    ("relocation-model", &["static", "pie"]),
    ("relro-level", &["off", "partial"]),
    ("remark", &["all"]),
    ("split-debuginfo", &["packed", "unpacked"]),
    ("strip", &["symbols", "none"]),
    ("symbol-mangling-version", &["v0"]),
    ("target-cpu", &["x86-64-v2", "native"]),
    ("target-feature", &["+crt-static", "+popcnt"]),
];

pub struct Rustc;

impl Probe for Rustc {
    fn options(&self) -> Result<Vec<String>> {
        let help = Command::new("rustc").args(["-C", "help"]).run()?;
        let names = help.lines().filter_map(|line| Some(line.trim().strip_prefix("-C")?.trim().split_once('=')?.0));
        let with_values = |name| {
            let values = VALUES.iter().find(|row| row.0 == name).map_or(&["yes", "no"][..], |row| row.1);
            values.iter().map(move |value| format!("-C{name}={value}"))
        };
        let outputs = ["asm", "obj", "llvm-ir", "llvm-bc", "mir"].map(|kind| format!("--emit={kind}"));
        Ok(names.flat_map(with_values).chain(outputs).collect())
    }

    fn observe(&self, compiler: Compiler, option: &str) -> Result<Outputs> {
        let folder = tempfile::tempdir()?;
        std::fs::create_dir(folder.path().join("src"))?;
        std::fs::write(folder.path().join("Cargo.toml"), MANIFEST)?;
        std::fs::write(folder.path().join("src/main.rs"), MAIN)?;
        let (mut command, products) = match compiler {
            Compiler::Peer => (Command::new("cargo"), folder.path().join("target/release")),
            Compiler::Weir(weir) => (weir.command("cargo"), folder.path().join("target/weir/release")),
        };
        command
            .args(["rustc", "-q", "--release", "--target-dir=target", "--"])
            .args(option.split_whitespace())
            .current_dir(&folder);
        Outputs::of(&command, &products.join("deps"), &products.join("probe"))
    }
}
