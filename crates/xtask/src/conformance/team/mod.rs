//! Weir under the tools that a team shares: ccache on Redis, sccache, distcc and Bazel. All servers are on loopback.

mod caches;
mod farm;

use std::fs;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::compiler::Weir;
use crate::files_in;
use crate::process::Run;
use crate::tools::{self, CCACHE, CLANG, MAKE};

const FILES: usize = 120;
const NOBODY: u32 = 65534;

type Check = fn(&Team) -> Result<()>;

const CHECKS: [(&str, Check); 5] = [
    ("ccache", caches::check_ccache),
    ("sccache", caches::check_sccache),
    ("cargo", caches::check_cargo),
    ("distcc", farm::check_distcc),
    ("bazel", caches::check_bazel),
];

pub fn check(weir: &Weir, filters: &[String]) -> Result<()> {
    tools::require(&[CCACHE, MAKE])?;
    let mut checks = super::Checks::default();
    for (name, check) in
        CHECKS.into_iter().filter(|(name, _)| filters.is_empty() || filters.iter().any(|it| it == name))
    {
        checks.report(name.into(), Team::new(weir).and_then(|team| check(&team)));
    }
    checks.finish()
}

/// One installation of Weir, and the homes of those who use it.
struct Team {
    root: TempDir,
    /// The first user's objects, from a build without any other tool.
    expected: Vec<Vec<u8>>,
}

struct User {
    home: PathBuf,
    id: Option<u32>,
}

/// What a cache must notice.
#[derive(Clone, Copy, Debug)]
enum Upgrade {
    Weir,
    Clang,
}

impl Team {
    fn new(weir: &Weir) -> Result<Self> {
        let mut team = Self { root: tempfile::tempdir()?, expected: Vec::new() };
        fs::set_permissions(team.root.path(), fs::Permissions::from_mode(0o755))?;
        fs::create_dir(team.program(""))?;
        for name in ["weir", "weir-cc", "weir-cxx"] {
            fs::copy(weir.path.with_file_name(name), team.program(name))?;
        }
        std::os::unix::fs::symlink(which::which(CLANG.name)?, team.program(CLANG.name))?;
        let alone = team.user("alone", false)?;
        team.make(&alone, "", &[]).run()?;
        team.expected = alone.objects()?;
        Ok(team)
    }

    fn program(&self, name: &str) -> PathBuf {
        self.root.path().join("bin").join(name)
    }

    /// A user with a checkout of the project. Only root can act as another.
    fn user(&self, name: &str, is_another: bool) -> Result<User> {
        let home = self.root.path().join(name);
        fs::create_dir(&home)?;
        fs::write(
            home.join("Makefile"),
            "all: $(patsubst %.c,%.o,$(wildcard *.c)) $(patsubst %.cc,%.o,$(wildcard *.cc))\n",
        )?;
        for number in 0..FILES {
            let (extension, header) = if number % 10 == 0 { ("cc", "vector") } else { ("c", "string.h") };
            let body = format!("long sum = 0; while (n--) sum += p[n] * {number} + (long)sizeof __FILE__; return sum;");
            fs::write(
                home.join(format!("{number}.{extension}")),
                format!("#include <{header}>\nlong f{number}(int *p, int n) {{ {body} }}\n"),
            )?;
        }
        let id = (is_another && tools::is_root()?).then_some(NOBODY);
        std::os::unix::fs::chown(&home, id, id)?;
        Ok(User { home, id })
    }

    /// A command of `user`, with nothing of this process's settings.
    fn command(&self, user: &User, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().current_dir(&user.home).env("HOME", &user.home).env("WEIR_STATS", user.home.join("stats"));
        command.env("PATH", format!("{}:/usr/bin:/bin", self.program("").display()));
        user.id.into_iter().for_each(|id| _ = command.uid(id).gid(id));
        command
    }

    fn make(&self, user: &User, launcher: &str, variables: &[(&str, &str)]) -> Command {
        let mut make = self.command(user, "make");
        make.args(["-B", "-j4", "CFLAGS=-O2", "CXXFLAGS=-O2"])
            .args([format!("CC={launcher} weir-cc"), format!("CXX={launcher} weir-cxx")]);
        make.envs(variables.iter().copied());
        make
    }

    /// Runs a build of `user`, checks its objects, and says how many files Weir compiled in that user's processes.
    fn build(&self, user: &User, make: &mut Command) -> Result<usize> {
        user.take_compiled();
        make.run()?;
        ensure!(user.objects()? == self.expected, "the objects in {} differ from a local build's", user.home.display());
        Ok(user.take_compiled())
    }

    /// Changes only the program behind `weir-cc`, which stays the same file.
    fn upgrade(&self, upgrade: Upgrade) -> Result<()> {
        let (path, contents) = match upgrade {
            Upgrade::Clang => (
                self.program(CLANG.name),
                format!("#!/bin/sh\nexec {} \"$@\"\n", which::which(CLANG.name)?.display()).into(),
            ),
            Upgrade::Weir => (self.program("weir"), another_build(&self.program("weir"))?),
        };
        fs::remove_file(&path)?;
        fs::write(&path, contents)?;
        Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
    }
}

/// The same program with another hash of its sources.
fn another_build(weir: &Path) -> Result<Vec<u8>> {
    let version = Command::new(weir).args(["cc", "--version"]).run()?;
    let digits =
        version.rsplit_once('(').and_then(|(_, rest)| rest.split_once(')')).context("the version has no hash")?.0;
    let (hash, mut bytes) = (u64::from_str_radix(digits, 16)?.to_le_bytes(), fs::read(weir)?);
    let places: Vec<usize> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(&hash)).collect();
    places.into_iter().for_each(|at| bytes[at] ^= 1);
    Ok(bytes)
}

impl User {
    fn objects(&self) -> Result<Vec<Vec<u8>>> {
        files_in(&self.home, "o")?.iter().map(|object| Ok(fs::read(object)?)).collect()
    }

    /// How many files Weir has compiled since the last call.
    fn take_compiled(&self) -> usize {
        let count = fs::read_to_string(self.home.join("stats")).map_or(0, |lines| lines.lines().count());
        _ = fs::remove_file(self.home.join("stats"));
        count
    }
}

/// It ends with its children when it is dropped.
struct Server {
    process: Child,
    port: u16,
}

impl Server {
    /// `command` is given a port that was free.
    fn start(command: impl FnOnce(&str) -> Command) -> Result<Self> {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let process =
            command(&port.to_string()).process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let mut server = Self { process, port };
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
            ensure!(server.process.try_wait()?.is_none(), "a server ended as it started");
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = Command::new("sh").args(["-c", &format!("kill -s KILL -- -{}", self.process.id())]).status();
        _ = self.process.wait();
    }
}
