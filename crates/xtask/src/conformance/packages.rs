//! Debian's source packages, built unmodified with `CC="weir cc"`, pass their own tests.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::compiler::Weir;
use crate::corpus::copy_folder;
use crate::process::limited;
use crate::tools::{self, AUTOMAKE, CLANG, CMAKE, LIBTOOL, MAKE, MESON, Tool};
use crate::{debian, kept_folder};

const SECONDS: u32 = 7200;

struct Package {
    name: &'static str,
    tools: &'static [Tool],
    /// Builds and tests, in the source's folder, with `CC`, `CXX` and `CFLAGS` set. If it exits with status 1, lines
    /// that start with `FAIL: ` or `ERROR: ` say what failed. Clang's run finds the names of `FAIL: file NAME` in `TESTS`.
    script: &'static str,
}

const WITH_CMAKE: &str =
    "cmake -B out && cmake --build out && ctest --test-dir out --no-tests=error --output-on-failure";
const WITH_MESON: &str = "meson setup out -Ddocs=false --buildtype plain && meson test -C out --print-errorlogs";

const PACKAGES: &[Package] = &[
    Package {
        name: "expat",
        tools: &[AUTOMAKE, LIBTOOL, MAKE],
        script: "cd expat && ./buildconf.sh && ./configure --without-docbook CPPFLAGS=-DXML_GE=1 && make && \
                 { make check || ! cat tests/runtests*.log; }",
    },
    Package {
        name: "libyaml",
        tools: &[AUTOMAKE, LIBTOOL, MAKE],
        script: "autoreconf -fi && ./configure && make check",
    },
    Package { name: "xxhash", tools: &[MAKE], script: "make check" },
    Package { name: "cjson", tools: &[CMAKE, MAKE], script: WITH_CMAKE },
    Package {
        name: "googletest",
        tools: &[CMAKE, MAKE],
        script: "cmake -B out -Dgtest_build_tests=ON -DBUILD_GMOCK=OFF && cmake --build out -j2 && \
                 ctest --test-dir out --no-tests=error --output-on-failure",
    },
    Package { name: "fribidi", tools: &[MESON], script: WITH_MESON },
    Package {
        name: "python3.11",
        tools: &[MAKE],
        // One test hangs in a virtual machine, and another only builds Python again, with gcc.
        script: "./configure && make -j2 && { env --default-signal ./python -m test -j4 -W --timeout 1200 \
                 --ignore '*VSOCK*' --ignore TestFreeze $TESTS > tests.log 2>&1 || \
                 ! sed -E 's/.*\\] (test_[^ ]+) (failed|crashed|timed out).*/FAIL: file \\1/' tests.log; }",
    },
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
            checks.report(format!("{} {level}", package.name), judge(weir, package, &source, level));
        }
    }
    checks.finish()
}

/// Tests may fail for reasons of the machine or the package. Clang's build must then fail in the same places.
fn judge(weir: &Weir, package: &Package, source: &Path, level: &str) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    // A link gives Weir a name that needs no quoting in a makefile.
    let link = scratch.path().join("weir");
    std::os::unix::fs::symlink(&weir.path, &link)?;
    let mut shell = Command::new("sh");
    weir.configure(&mut shell).env("WEIR_VERIFY", "1");
    shell.envs([("CC", "cc"), ("CXX", "c++")].map(|(name, command)| (name, format!("{} {command}", link.display()))));
    let log = kept_folder("packages")?.join(format!("{}{level}.log", package.name));
    let ours = build(shell, package, source, level, &log)?;
    if ours.is_empty() {
        return Ok(());
    }

    let mut shell = Command::new("sh");
    let files: Vec<_> = ours.iter().filter_map(|line| line.strip_prefix("FAIL: file ")).collect();
    shell.env("CC", CLANG.name).env("CXX", CLANG.name.replace('-', "++-")).env("TESTS", files.join(" "));
    // Some checks of `configure` cannot read clang's bitcode objects.
    let theirs = build(shell, package, source, &level.replace(" -flto", ""), &log.with_extension("clang.log"))?;
    let only_ours: Vec<_> = ours.difference(&theirs).collect();
    ensure!(only_ours.is_empty(), "unlike with clang: {only_ours:#?}; see {}", log.display());
    println!("{} reports {} failures, and clang's build has them too; see {}", package.name, ours.len(), log.display());
    Ok(())
}

/// Returns the lines that name failed tests.
fn build(mut shell: Command, package: &Package, source: &Path, level: &str, log: &Path) -> Result<BTreeSet<String>> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().join("build");
    copy_folder(source, &folder)?;
    shell.args(["-c", package.script]).current_dir(folder);
    shell.envs(["CFLAGS", "CXXFLAGS"].map(|name| (name, format!("{level} -g"))));
    let file = File::create(log)?;
    let status = limited(&shell, SECONDS).stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).status()?;
    if status.success() {
        return Ok(BTreeSet::new());
    }
    let is_failure = |line: &&str| line.starts_with("FAIL: ") || line.starts_with("ERROR: ");
    let failures: BTreeSet<_> =
        String::from_utf8_lossy(&fs::read(log)?).lines().filter(is_failure).map(str::to_owned).collect();
    ensure!(status.code() == Some(1) && !failures.is_empty(), "{status}; see {}", log.display());
    Ok(failures)
}
