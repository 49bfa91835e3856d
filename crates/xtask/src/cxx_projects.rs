//! Files of C++ projects from Debian, in copies that may be edited.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::corpus::copy_folder;
use crate::{debian, files_in, stem};

struct Project {
    package: &'static str,
    folder: &'static str,
    extension: &'static str,
    flags: &'static [&'static str],
}

const PROJECTS: [Project; 6] = [
    Project { package: "ninja-build", folder: "src", extension: "cc", flags: &["-DNDEBUG"] },
    Project {
        package: "leveldb",
        folder: "db",
        extension: "cc",
        flags: &["-I.", "-Iinclude", "-DLEVELDB_PLATFORM_POSIX"],
    },
    Project { package: "re2", folder: "re2", extension: "cc", flags: &["-I."] },
    Project { package: "yaml-cpp", folder: "src", extension: "cpp", flags: &["-Iinclude"] },
    Project { package: "libjsoncpp", folder: "src/lib_json", extension: "cpp", flags: &["-Iinclude"] },
    Project { package: "benchmark", folder: "src", extension: "cc", flags: &["-Iinclude"] },
];
/// Those of tests, of other systems, and of inputs to generators.
const LEFT_OUT: [&str; 6] = ["test", "win32", "_bench", ".in", "browse", "msvc"];
/// A smaller file may have no function to edit.
const LEAST_BYTES: u64 = 2000;

/// A source file, and how it is compiled.
#[derive(Clone)]
pub struct Unit {
    pub project: &'static str,
    /// The working folder of the compiler.
    pub root: PathBuf,
    /// Relative to `root`.
    pub source: PathBuf,
    pub flags: Vec<String>,
}

/// Copies each project into `scratch`, and takes up to `most` of its files, evenly spaced in the order of their names.
pub fn units(scratch: &Path, most: usize) -> Result<Vec<Unit>> {
    let each = |project| project_units(project, scratch, most);
    Ok(PROJECTS.iter().map(each).collect::<Result<Vec<_>>>()?.concat())
}

/// One file of Ninja.
pub fn example(scratch: &Path) -> Result<Unit> {
    let mut units = project_units(&PROJECTS[0], scratch, 1)?;
    Ok(Unit { source: "src/graph.cc".into(), ..units.remove(0) })
}

fn project_units(project: &Project, scratch: &Path, most: usize) -> Result<Vec<Unit>> {
    let root = scratch.join(project.package);
    copy_folder(&debian::source(project.package)?, &root)?;
    let mut files = files_in(&root.join(project.folder), project.extension)?;
    files.retain(|file| !LEFT_OUT.iter().any(|part| stem(file).contains(part)));
    files.retain(|file| file.metadata().is_ok_and(|found| found.len() >= LEAST_BYTES));
    files.sort();
    let count = most.min(files.len());
    let unit = |index: usize| {
        let source = files[index * files.len() / count].strip_prefix(&root)?.into();
        Ok(Unit {
            project: project.package,
            root: root.clone(),
            source,
            flags: project.flags.iter().map(|&flag| flag.into()).collect(),
        })
    };
    (0..count).map(unit).collect()
}

impl Unit {
    pub fn path(&self) -> PathBuf {
        self.root.join(&self.source)
    }

    /// Has `compiler` write `object` and a dependency file beside it, as a build system would.
    pub fn compile(&self, mut compiler: Command, object: &Path) -> Command {
        compiler.current_dir(&self.root).args(&self.flags).args(["-MD", "-c"]).arg(&self.source).arg("-o").arg(object);
        compiler
    }

    /// The project's own headers, from the dependency file of `object`, in the order of reading.
    pub fn headers(&self, object: &Path) -> Result<Vec<PathBuf>> {
        let rule = std::fs::read_to_string(object.with_extension("d"))?;
        let files = rule.split_whitespace().filter(|word| word.ends_with(".h")).map(|word| self.root.join(word));
        Ok(files.filter(|file| file.starts_with(&self.root)).collect())
    }
}
