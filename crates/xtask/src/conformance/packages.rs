//! Debian's source packages, built unmodified with `CC="weir cc"`, pass their own tests.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::compiler::Weir;
use crate::corpus::copy_folder;
use crate::process::limited;
use crate::tools::{self, AUTOMAKE, CMAKE, LIBTOOL, MAKE, MESON, Tool};
use crate::{debian, kept_folder};

const SECONDS: u32 = 3600;

struct Package {
    name: &'static str,
    tools: &'static [Tool],
    /// Builds and tests, in the source's folder, with `CC`, `CXX` and `CFLAGS` set.
    script: &'static str,
}

const WITH_CMAKE: &str =
    "cmake -B out && cmake --build out && ctest --test-dir out --no-tests=error --output-on-failure";
const WITH_MESON: &str = "meson setup out -Ddocs=false --buildtype plain && meson test -C out --print-errorlogs";

const PACKAGES: &[Package] = &[
    Package {
        name: "expat",
        tools: &[AUTOMAKE, LIBTOOL, MAKE],
        // One test of Debian's version fails with clang too.
        script: "cd expat && ./buildconf.sh && ./configure --without-docbook CPPFLAGS=-DXML_GE=1 && make && { make check || \
                 [ $(grep -h '^FAIL: ' tests/runtests*.log | grep -vc test_nsalloc_realloc_attributes) = 0 ] && \
                 [ $(grep -l 'Checks: ' tests/runtests*.log | wc -l) = 2 ]; }",
    },
    Package {
        name: "libyaml",
        tools: &[AUTOMAKE, LIBTOOL, MAKE],
        script: "autoreconf -fi && ./configure && make check",
    },
    Package { name: "xxhash", tools: &[MAKE], script: "make check" },
    Package { name: "cjson", tools: &[CMAKE, MAKE], script: WITH_CMAKE },
    Package { name: "fribidi", tools: &[MESON], script: WITH_MESON },
];

pub fn check(weir: &Weir, filters: &[String], levels: &[String]) -> Result<()> {
    let is_chosen =
        |package: &&Package| filters.is_empty() || filters.iter().any(|filter| package.name.contains(filter));
    ensure!(PACKAGES.iter().any(|package| is_chosen(&package)), "no package was selected");
    let mut checks = super::Checks::default();
    for package in PACKAGES.iter().filter(is_chosen) {
        tools::require(package.tools)?;
        let source = debian::source(package.name)?;
        for level in levels {
            checks.report(format!("{} {level}", package.name), build(weir, package, &source, level));
        }
    }
    checks.finish()
}

fn build(weir: &Weir, package: &Package, source: &Path, level: &str) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().join("build");
    copy_folder(source, &folder)?;
    // A link gives Weir a name that needs no quoting in a makefile.
    let link = scratch.path().join("weir");
    std::os::unix::fs::symlink(&weir.path, &link)?;
    let mut shell = Command::new("sh");
    weir.configure(&mut shell).args(["-c", package.script]).current_dir(folder).env("WEIR_VERIFY", "1");
    shell.envs([("CC", "cc"), ("CXX", "c++")].map(|(name, command)| (name, format!("{} {command}", link.display()))));
    shell.envs(["CFLAGS", "CXXFLAGS"].map(|name| (name, format!("{level} -g"))));
    let path = kept_folder("packages")?.join(format!("{}{level}.log", package.name));
    let log = File::create(&path)?;
    let status = limited(&shell, SECONDS).stdout(log.try_clone()?).stderr(log).status()?;
    ensure!(status.success(), "{status}; see {}", path.display());
    Ok(fs::remove_file(path)?)
}
