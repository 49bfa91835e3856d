//! From saving an edit to the linked program, with whole-program optimization and in Rust's dev profile.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};

use super::projects::edit;
use super::{Options, median, print_header, print_row, ratio};
use crate::compiler::Weir;
use crate::corpus::{Program, copy_folder, crate_copy};
use crate::process::Run;
use crate::recipes::Name;
use crate::tools::CLANG;
use crate::{checkout, edits};

const FAT_LTO: [(&str, &str); 2] = [("CARGO_PROFILE_RELEASE_LTO", "fat"), ("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")];

/// The wall seconds of a cold build, and of one after an edit.
type Times = [f64; 2];

pub fn measure(weir: &Weir, options: &Options) -> Result<()> {
    print_header("From an edit to the program", &["Program", "Peer", "Cold s", "Weir s", "Edit s", "Weir s", "Faster"]);
    let is_chosen = |name: &str| options.only.is_empty() || options.only.iter().any(|wanted| wanted == name);
    for project in CRATES.iter().filter(|project| is_chosen(project.name)) {
        project.measure(weir, options)?;
    }
    for name in [Name::Cpython, Name::Cryptopp].into_iter().filter(|name| is_chosen(name.recipe().name)) {
        measure_program(weir, name, options)?;
    }
    Ok(())
}

fn print(name: &str, peer: &str, theirs: Times, ours: Times) {
    let seconds = [theirs[0], ours[0], theirs[1], ours[1]].map(|time| format!("{time:.2}"));
    print_row(&[&[name.into(), peer.into()], &seconds[..], &[ratio(Some(theirs[1]), ours[1])]].concat());
}

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

struct Crate {
    name: &'static str,
    copy_to: fn(&Path) -> Result<()>,
    /// A file of the program's own crate, and a function's opening in it.
    edited: (&'static str, &'static str),
}

const CRATES: [Crate; 2] = [
    Crate {
        name: "ripgrep",
        copy_to: |folder| copy_folder(&crate_copy("ripgrep", "15.2.0")?, folder),
        edited: ("crates/core/main.rs", "fn main() -> ExitCode {"),
    },
    Crate {
        name: "weir",
        copy_to: |folder| Command::new("git").arg("clone").arg(checkout()).arg(folder).run().map(drop),
        edited: ("crates/driver/src/bin/weir/main.rs", "fn main() -> ExitCode {"),
    },
];

impl Crate {
    fn measure(&self, weir: &Weir, options: &Options) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let folder = scratch.path().join(self.name);
        (self.copy_to)(&folder)?;
        crate::cargo().current_dir(&folder).arg("fetch").run()?;
        let time = |mut cargo: Command, profile: &str, samples: usize| -> Result<Times> {
            cargo.current_dir(&folder).env("CARGO_TARGET_DIR", folder.join("target")).envs(FAT_LTO);
            let mut build = {
                cargo.args(["build", "--profile", profile]);
                || seconds(|| cargo.run().map(drop))
            };
            let (cold, mut rebuilds) = (build()?, Vec::new());
            for _ in 0..samples {
                let statement = "if std::process::id() == u32::MAX - NUMBER { return ExitCode::FAILURE; }";
                edit(&folder.join(self.edited.0), self.edited.1, statement)?;
                rebuilds.push(build()?);
            }
            Ok([cold, median(rebuilds)])
        };
        let weir = weir.with_empty_store()?;
        let ours = |profile| time(weir.command("cargo"), profile, options.samples());
        print(self.name, "Fat LTO", time(crate::cargo(), "release", 1)?, ours("release")?);
        // Weir's own dev profile optimizes.
        if self.name != "weir" {
            print(self.name, "Dev profile", time(crate::cargo(), "dev", options.samples())?, ours("dev")?);
        }
        Ok(())
    }
}

fn measure_program(weir: &Weir, name: Name, options: &Options) -> Result<()> {
    let (scratch, weir) = (tempfile::tempdir()?, weir.with_empty_store()?);
    let program = Program::fetch(name)?.copied_to(&scratch.path().join("source"))?;
    let mut sources = program.library.clone();
    fastrand::Rng::with_seed(1).shuffle(&mut sources);
    let mut changes = Vec::new();
    for source in &sources {
        let text = fs::read_to_string(source)?;
        let site = edits::sites_of_program(&program, source, &text)?.into_iter().next();
        changes.extend(site.map(|site| (source, site.edit(&text, 1, false), text)));
        if changes.len() == options.samples() {
            break;
        }
    }
    let time = |compiler: &(dyn Fn() -> Command + Sync), flags: &[&str], samples: usize| -> Result<Times> {
        let cc = || {
            let mut command = compiler();
            command.args(["-O2", "-Qunused-arguments", "--ld-path=ld.lld-22"]).args(flags);
            command
        };
        let (objects, start) = (tempfile::tempdir()?, Instant::now());
        let build = program.build(cc, objects.path())?;
        let (cold, mut rebuilds) = (start.elapsed().as_secs_f64(), Vec::new());
        for (source, edited, _) in changes.get(..samples).context("too few functions can be edited")? {
            fs::write(source, edited)?;
            rebuilds.push(seconds(|| {
                program.compile(cc(), source, objects.path())?;
                program.link(cc(), &build.library, &build.executable)
            })?);
        }
        changes.iter().try_for_each(|(source, _, original)| fs::write(source, original))?;
        Ok([cold, median(rebuilds)])
    };
    let cache = format!("-Wl,--thinlto-cache-dir={}", scratch.path().join("cache").display());
    let ours = time(&|| weir.command("cc"), &["-flto"], changes.len())?;
    print(program.name, "Full LTO", time(&|| CLANG.command(), &["-flto"], 1)?, ours);
    print(
        program.name,
        "ThinLTO with its cache",
        time(&|| CLANG.command(), &["-flto=thin", &cache], changes.len())?,
        ours,
    );
    Ok(())
}
