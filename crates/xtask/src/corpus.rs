//! The real programs that Weir is checked and measured on. They are downloaded when they are needed.

use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::machine::Machine;
use crate::process::{Run, limited};
use crate::recipes::{Name, Origin, Recipe};
use crate::tools::CLANG;
use crate::{checkout, debian, files_in, keep, kept_folder, stem};

#[derive(clap::Args)]
pub struct Selection {
    /// The programs to use
    #[arg(long, value_delimiter = ',', default_value = "sqlite,lua,zlib,bzip2,zstd", value_name = "NAMES")]
    pub programs: Vec<Name>,
}

impl Selection {
    pub fn fetch(&self) -> Result<Vec<Program>> {
        self.fetch_for(Machine::host())
    }

    pub fn fetch_for(&self, machine: Machine) -> Result<Vec<Program>> {
        self.programs.iter().map(|&name| Ok(Program { machine, ..Program::fetch(name)? })).collect()
    }
}

/// A library, and a workload of ours that drives it.
pub struct Program {
    pub name: &'static str,
    pub folder: PathBuf,
    pub library: Vec<PathBuf>,
    pub workload: PathBuf,
    pub flags: Vec<OsString>,
    pub script: Option<PathBuf>,
    pub machine: Machine,
    /// The flags with which clang builds the reference.
    pub level: &'static [&'static str],
    pub is_cxx: bool,
    /// The workload lists cases, and runs the one that its argument names.
    pub has_cases: bool,
}

pub struct Build {
    pub library: Vec<PathBuf>,
    pub executable: PathBuf,
}

pub const LINK_FLAGS: [&str; 4] = ["-Wl,--gc-sections", "-lm", "-ldl", "-lpthread"];

impl Program {
    pub fn fetch(name: Name) -> Result<Self> {
        let recipe = name.recipe();
        let (folder, library) = sources(&recipe)?;
        let include = [folder.clone()].into_iter().chain(recipe.include.iter().map(|inner| folder.join(inner)));
        let mut flags: Vec<OsString> = include.flat_map(|folder| ["-I".into(), folder.into()]).collect();
        flags.extend(recipe.flags.iter().map(OsString::from));
        let workload = workloads().join(recipe.name).with_extension(if recipe.is_cxx { "cc" } else { "c" });
        let script = recipe.script.map(|script| workloads().join(script));
        let (Recipe { name, is_cxx, .. }, has_cases) = (&recipe, matches!(recipe.origin, Origin::Cases));
        let (machine, level) = (Machine::host(), &["-O2"]);
        Ok(Self { name, folder, library, workload, flags, script, machine, level, is_cxx: *is_cxx, has_cases })
    }

    /// The same program in a folder of its own, where it may be edited.
    pub fn copied_to(mut self, folder: &Path) -> Result<Self> {
        copy_folder(&self.folder, folder)?;
        let moved = |path: &Path| path.strip_prefix(&self.folder).map_or(path.into(), |rest| folder.join(rest));
        self.library.iter_mut().for_each(|source| *source = moved(source));
        self.flags.iter_mut().for_each(|flag| *flag = moved(Path::new(flag)).into());
        Ok(Self { folder: folder.into(), ..self })
    }

    /// Compiles and links into `folder`, with the C compiler that `cc` starts.
    pub fn build(&self, cc: impl Fn() -> Command + Sync, folder: &Path) -> Result<Build> {
        let library = self.compile_library(&cc, folder)?;
        let executable = folder.join(self.name);
        self.link(cc(), &library, &executable)?;
        Ok(Build { library, executable })
    }

    pub fn link(&self, mut cc: Command, library: &[PathBuf], executable: &Path) -> Result<()> {
        cc.arg(format!("-DWORK_DIVISOR={}", self.machine.work_divisor()));
        cc.args(&self.flags).arg(&self.workload).args(library).args(LINK_FLAGS).args(self.is_cxx.then_some("-lstdc++"));
        cc.arg("-o").arg(executable).run()?;
        Ok(())
    }

    /// A name for what is made from `source`, which is in the library. Two folders may have files of one name.
    pub fn unique_stem(&self, source: &Path) -> String {
        source.strip_prefix(&self.folder).unwrap_or(source).with_extension("").to_string_lossy().replace('/', "-")
    }

    pub fn compile_library(&self, cc: &(impl Fn() -> Command + Sync), folder: &Path) -> Result<Vec<PathBuf>> {
        fs::create_dir_all(folder)?;
        self.library.par_iter().map(|source| self.compile(cc(), source, folder)).collect()
    }

    pub fn compile(&self, mut cc: Command, source: &Path, folder: &Path) -> Result<PathBuf> {
        let object = folder.join(self.unique_stem(source)).with_extension("o");
        cc.args(&self.flags).arg("-c").arg(source).arg("-o").arg(&object).run()?;
        Ok(object)
    }

    /// The build by clang, and what it prints. Both are kept until clang or the workload changes.
    pub fn reference(&self) -> Result<(Build, String)> {
        let cc = || {
            let mut command = self.machine.clang();
            command.args(self.level);
            command
        };
        let mut hasher = DefaultHasher::new();
        (CLANG.command().arg("--version").run()?, &self.library, &self.flags, self.level).hash(&mut hasher);
        let kept = kept_folder(&format!("clang{}", self.machine.suffix()))?;
        let path = |hasher: &DefaultHasher, kind| kept.join(format!("{}-{:016x}.{kind}", self.name, hasher.finish()));
        let objects = keep(path(&hasher, "objects"), |draft| self.compile_library(&cc, draft).map(drop))?;
        let library = files_in(&objects, "o")?;
        (self.workload_text()?, self.machine.work_divisor()).hash(&mut hasher);
        let executable = keep(path(&hasher, "exe"), |draft| self.link(cc(), &library, draft))?;
        let output = keep(path(&hasher, "txt"), |draft| Ok(fs::write(draft, self.command(&executable).run()?)?))?;
        Ok((Build { library, executable }, fs::read_to_string(output)?))
    }

    /// The contents of the files that make up the workload.
    pub fn workload_text(&self) -> Result<Vec<Vec<u8>>> {
        let headers = files_in(&workloads(), "h")?;
        [&self.workload].into_iter().chain(&headers).chain(&self.script).map(|file| Ok(fs::read(file)?)).collect()
    }

    /// Runs the workload.
    pub fn command(&self, executable: &Path) -> Command {
        let mut command = self.machine.run(executable);
        command.args(&self.script).current_dir(&self.folder);
        command
    }

    pub fn check_output(&self, executable: &Path, expected: &str) -> Result<()> {
        let output = limited(&self.command(executable), 120).run()?;
        let agreeing = output.lines().zip(expected.lines()).take_while(|(ours, theirs)| ours == theirs).count();
        let line = |text: &str| text.lines().nth(agreeing).unwrap_or("(the end)").to_owned();
        ensure!(
            output == expected,
            "{} printed\n  {}\nwhere clang's build printed\n  {}",
            self.name,
            line(&output),
            line(expected)
        );
        Ok(())
    }
}

/// The prepared folder of a program, and the files of its library.
fn sources(recipe: &Recipe) -> Result<(PathBuf, Vec<PathBuf>)> {
    let shell = |command: &str, folder: &Path| Command::new("sh").args(["-c", command]).current_dir(folder).run();
    let prepared = |name: &str, source: &dyn Fn() -> Result<PathBuf>| {
        keep(kept_folder("corpus")?.join(name), |draft| {
            copy_folder(&source()?, draft)?;
            shell(recipe.prepare, draft).map(drop)
        })
    };
    let folder = match recipe.origin {
        Origin::Crate { package, version, folder } => {
            prepared(&format!("{package}-{version}"), &|| Ok(download(package, version)?.join(folder)))?
        }
        Origin::Debian { package } => prepared(package, &|| debian::source(package))?,
        Origin::Cases => return Ok((workloads(), Vec::new())),
    };
    let mut library: Vec<_> =
        shell(&format!("ls {}", recipe.sources), &folder)?.lines().map(|file| folder.join(file)).collect();
    library.retain(|file| !recipe.left_out.contains(&stem(file).as_str()));
    library.sort();
    Ok((folder, library))
}

pub fn workloads() -> PathBuf {
    checkout().join("crates/xtask/workloads")
}

/// Has cargo fetch a crate, and returns the folder where it was unpacked.
pub fn download(package: &str, version: &str) -> Result<PathBuf> {
    let with_dependencies = keep(kept_folder("downloads")?.join(format!("{package}-{version}")), |draft| {
        eprintln!("Downloading {package} {version}");
        let scratch = tempfile::tempdir()?;
        let manifest = scratch.path().join("Cargo.toml");
        let header =
            "[workspace]\n[package]\nname = 'corpus'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[dependencies]";
        fs::write(&manifest, format!("{header}\n{package} = {{ version = '={version}', default-features = false }}"))?;
        crate::cargo()
            .args(["vendor", "--respect-source-config", "--manifest-path"])
            .arg(manifest)
            .arg(draft)
            .run()
            .map(drop)
    })?;
    Ok(with_dependencies.join(package))
}

/// A copy of a crate that cargo can build in, kept between runs.
pub fn crate_copy(package: &str, version: &str) -> Result<PathBuf> {
    crate_copy_in("crates", package, version)
}

pub fn crate_copy_in(copies: &str, package: &str, version: &str) -> Result<PathBuf> {
    crate::keep(crate::kept_folder(copies)?.join(format!("{package}-{version}")), |draft| {
        copy_folder(&download(package, version)?, draft)?;
        // It may lie inside this checkout, and is no member of its workspace.
        let manifest = draft.join("Cargo.toml");
        Ok(fs::write(&manifest, fs::read_to_string(&manifest)? + "\n[workspace]\n")?)
    })
}

pub fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    Command::new("cp").arg("-R").arg(from).arg(to).run().map(drop)
}
