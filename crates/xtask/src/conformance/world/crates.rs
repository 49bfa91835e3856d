//! The crates of the world.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{Compiler, Outcome, Project, build_and_test};
use crate::{corpus::crate_copy_in, kept_folder};

pub struct Crate {
    name: &'static str,
    version: &'static str,
    is_tested: bool,
    options: Vec<&'static str>,
}

pub fn all() -> Vec<Crate> {
    let lines = include_str!("crates.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let parse = |line: &'static str| match line.split(' ').collect::<Vec<_>>()[..] {
        [name, version, "build", ref options @ ..] => {
            Crate { name, version, is_tested: false, options: options.into() }
        }
        [name, version, ref options @ ..] => Crate { name, version, is_tested: true, options: options.into() },
        _ => panic!("`{line}` has no version"),
    };
    lines.map(parse).collect()
}

impl Project for Crate {
    fn name(&self) -> &str {
        self.name
    }

    fn attempt(&self, compiler: Compiler, log: &Path) -> Result<Outcome> {
        // Cargo locks its target folder, and a test may write among its sources.
        let target = kept_folder(&format!("world/target-{}", rayon::current_thread_index().unwrap_or(0)))?;
        let copies = if let Compiler::Peer = compiler { "peer-crates" } else { "crates" };
        let folder = crate_copy_in(copies, self.name, self.version)?;
        // Without their own lock files, the crates agree on the versions of their dependencies and share those builds.
        // They are built with the compiler at hand, whichever their authors use.
        for name in ["Cargo.lock", "rust-toolchain", "rust-toolchain.toml"] {
            _ = std::fs::remove_file(folder.join(name));
        }
        let cargo = |task: &[&str], last: &[&str]| {
            let mut cargo = match compiler {
                Compiler::Weir(weir) => weir.command("cargo"),
                Compiler::Peer => Command::new("cargo"),
            };
            cargo.args(task).arg("--release").args(&self.options).args(last);
            cargo.current_dir(&folder).env("CARGO_TARGET_DIR", &target);
            cargo
        };
        if self.is_tested {
            let all_tests = (!self.options.contains(&"--lib")).then_some("--tests");
            let with = |option| cargo(&["test", option].into_iter().chain(all_tests).collect::<Vec<_>>(), &[]);
            build_and_test(&with("--no-run"), Some(&with("--no-fail-fast")), log)
        } else {
            // Weir makes code when a program is linked, or when it is asked for an object.
            build_and_test(&cargo(&["rustc", "--lib"], &["--", "--emit=obj"]), None, log)
        }
    }
}
