//! Programs that LLVM and Weir have both built, in groups by the kind of their code.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use object::{Object, ObjectSection, SectionKind};

use crate::compiler::Weir;
use crate::corpus::Program;
use crate::process::Run;
use crate::recipes::Name;
use crate::{checkout, kept_folder};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Group {
    C,
    Cxx,
    Rust,
    Numeric,
    Kernels,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Level {
    /// `-O2`, and cargo's release profile
    Usual,
    /// `-O3 -march=x86-64-v3`
    Avx2,
    /// `-Os`
    Small,
    /// `-O2 -flto`, and cargo's fat LTO with one codegen unit
    Whole,
    /// `-O2 -fsanitize=address`
    Address,
    /// `-O2`, and for Weir alone a profile from other data
    Profile,
    /// `-O2` for LLVM, and `-Og` for Weir
    Debugger,
}

/// Nobody tunes for these or reads their profiles, so their figures say what to expect of other programs.
const SET_ASIDE: [&str; 11] =
    ["cpython", "yaml", "tinyxml2", "doubles", "webp", "speex", "gsm", "other_loops", "jpeg", "markdown", "toml"];

const RUST_PROGRAMS: [&str; 10] =
    ["png", "aes", "sha512", "zlib-rs", "bigint", "json", "regex", "jpeg", "markdown", "toml"];

/// One workload. Each pair holds LLVM's and then Weir's.
pub struct Contest {
    pub name: String,
    pub is_set_aside: bool,
    pub executables: [PathBuf; 2],
    pub arguments: Vec<PathBuf>,
    pub folder: PathBuf,
    /// The bytes of machine code. Of several cases in one executable, only the first has them.
    pub sizes: Option<[f64; 2]>,
}

impl Group {
    /// Builds the programs with both compilers. Weir's builds are kept until the next run, for profiling.
    pub fn contests(self, weir: &Weir, level: Level) -> Result<Vec<Contest>> {
        use Name::*;
        let names: &[Name] = match self {
            Self::C => &[Sqlite, Lua, Zlib, Bzip2, Zstd, Expat, Mbedtls, Cpython],
            Self::Cxx => &[Standard, Re2, Jsoncpp, Fmt, Pugixml, Snappy, Leveldb, Yaml, Tinyxml2, Doubles],
            Self::Numeric => &[Gsl, Stb, Opus, Lame, Flac, Webp, Speex, Gsm],
            Self::Kernels => &[Loops, OtherLoops],
            Self::Rust => return rust_contests(weir, level),
        };
        contests(weir, level, names)
    }
}

impl Level {
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Usual | Self::Profile | Self::Debugger => &["-O2"],
            Self::Address => &["-O2", "-fsanitize=address"],
            Self::Avx2 => &["-O3", "-march=x86-64-v3"],
            Self::Small => &["-Os"],
            Self::Whole => &["-O2", "-flto", "-Qunused-arguments", "--ld-path=ld.lld-22"],
        }
    }

    fn folder(self, weir: &Weir) -> Result<PathBuf> {
        kept_folder(&format!("contests/{self:?}{}", weir.machine.suffix()).to_lowercase())
    }
}

pub fn contests(weir: &Weir, level: Level, names: &[Name]) -> Result<Vec<Contest>> {
    crate::tools::require(&[crate::tools::UNICODE, crate::tools::PYTHON])?;
    let mut contests = Vec::new();
    for &name in names {
        let program = Program { machine: weir.machine, level: level.flags(), ..Program::fetch(name)? };
        let (theirs, listing) = program.reference()?;
        let folder = level.folder(weir)?.join(program.name);
        let profile = (level == Level::Profile).then(|| train(weir, &program, &folder)).transpose()?;
        let cc = || {
            let mut command = weir.command("cc");
            command.args(level.flags()).args(profile.iter().map(|path| format!("-fprofile-use={}", path.display())));
            command.args((level == Level::Debugger).then_some("-Og"));
            command
        };
        let executables = [theirs.executable, program.build(cc, &folder)?.executable];
        let mut sizes = Some([text_bytes(&executables[0])?, text_bytes(&executables[1])?]);
        let mut contest = |name: &str, arguments| Contest {
            name: name.into(),
            is_set_aside: SET_ASIDE.contains(&program.name),
            executables: executables.clone(),
            arguments,
            folder: program.folder.clone(),
            sizes: sizes.take(),
        };
        if program.has_cases {
            contests.extend(listing.lines().map(|case| contest(case, vec![case.into()])));
        } else {
            contests.push(contest(program.name, program.script.iter().cloned().collect()));
        }
    }
    Ok(contests)
}

/// Gives the profile of a run on other data.
fn train(weir: &Weir, program: &Program, folder: &Path) -> Result<PathBuf> {
    let (scratch, profile) = (tempfile::tempdir()?, folder.join("profile"));
    let cc = || {
        let mut command = weir.command("cc");
        command.args(["-O2", "-w", "-DWORK_SEED=7"]).arg(format!("-fprofile-generate={}", scratch.path().display()));
        command
    };
    let executable = program.build(cc, folder)?.executable;
    let listing = program.command(&executable).run()?;
    for case in listing.lines().filter(|_| program.has_cases) {
        program.command(&executable).arg(case).run()?;
    }
    Command::new("llvm-profdata-22").arg("merge").arg(scratch.path()).arg("-o").arg(&profile).run()?;
    Ok(profile)
}

/// The options with which cargo takes the dependencies of the Rust programs from copies.
pub fn vendored_crates() -> Result<[String; 2]> {
    let folder = crate::keep(kept_folder("downloads")?.join("vendored"), |draft| {
        let mut cargo = crate::cargo();
        cargo.current_dir(checkout().join("benches/programs")).args(["vendor", "--locked", "--respect-source-config"]);
        cargo.arg(draft).run().map(drop)
    })?;
    Ok([
        "--config=source.crates-io.replace-with='vendored'".into(),
        format!("--config=source.vendored.directory={folder:?}"),
    ])
}

fn rust_contests(weir: &Weir, level: Level) -> Result<Vec<Contest>> {
    let (source, folder) = (checkout().join("benches/programs"), level.folder(weir)?.join("rust"));
    let triple = weir.machine.0.triple;
    let build = |mut cargo: Command| {
        cargo
            .current_dir(&source)
            .env("CARGO_TARGET_DIR", &folder)
            .env("WORK_DIVISOR", weir.machine.work_divisor().to_string());
        match level {
            Level::Usual | Level::Debugger => &mut cargo,
            Level::Address | Level::Profile => anyhow::bail!("that level is for C and C++"),
            Level::Whole => {
                cargo.envs([("CARGO_PROFILE_RELEASE_LTO", "fat"), ("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")])
            }
            Level::Avx2 => cargo.env("RUSTFLAGS", "-Ctarget-cpu=x86-64-v3"),
            Level::Small => cargo.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "s"),
        };
        let linker = format!("target.{triple}.linker={:?}", weir.machine.tool("gcc").get_program());
        cargo.args(["build", "--release", "--locked", "--target", triple, "--config", &linker]).run()
    };
    build(crate::cargo())?;
    build({
        let mut cargo = Command::new(&weir.path);
        weir.configure(&mut cargo).arg("cargo");
        if level == Level::Debugger {
            // A vendored crate counts as the user's own.
            cargo.arg("-Og").args(vendored_crates()?);
        }
        cargo
    })?;
    let ours = if level == Level::Debugger { "weir-Og" } else { "weir" };
    let built = |name: &str| [&folder, &folder.join(ours)].map(|root| root.join(triple).join("release").join(name));
    let shared = text_bytes(&built("empty")[0])?;
    let contest = |name: &str| {
        let executables = built(name);
        let sizes = Some([text_bytes(&executables[0])? - shared, text_bytes(&executables[1])? - shared]);
        let is_set_aside = SET_ASIDE.contains(&name);
        Ok(Contest {
            name: name.into(),
            is_set_aside,
            executables,
            arguments: Vec::new(),
            folder: source.clone(),
            sizes,
        })
    };
    RUST_PROGRAMS.into_iter().map(contest).collect()
}

fn text_bytes(executable: &Path) -> Result<f64> {
    let bytes = std::fs::read(executable)?;
    let file = object::File::parse(&*bytes)?;
    let text = file.sections().filter(|section| section.kind() == SectionKind::Text);
    Ok(text.map(|section| section.size()).sum::<u64>() as f64)
}
