//! The outside programs that tasks need, and their installation from Debian's packages.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::Run;

pub struct Tool {
    /// A command on `PATH`, or an absolute path.
    pub name: &'static str,
    package: &'static str,
}

pub const CLANG: Tool = Tool { name: "clang-22", package: "clang-22" };
pub const CLANG_CXX: Tool = Tool { name: "clang++-22", package: "clang-22" };
pub const LLC: Tool = Tool { name: "llc-22", package: "llvm-22" };
pub const DWARFDUMP: Tool = Tool { name: "llvm-dwarfdump-22", package: "llvm-22" };
pub const LLD: Tool = Tool { name: "ld.lld-22", package: "lld-22" };
pub const GCC: Tool = Tool { name: "gcc", package: "gcc" };
pub const GDB: Tool = Tool { name: "gdb", package: "gdb" };
pub const VALGRIND: Tool = Tool { name: "valgrind", package: "valgrind" };
pub const MAKE: Tool = Tool { name: "make", package: "make" };
pub const ASSEMBLER: Tool = Tool { name: "as", package: "binutils" };
pub const AUTOMAKE: Tool = Tool { name: "automake", package: "automake" };
pub const LIBTOOL: Tool = Tool { name: "libtoolize", package: "libtool" };
pub const CMAKE: Tool = Tool { name: "cmake", package: "cmake" };
pub const MESON: Tool = Tool { name: "meson", package: "meson" };
pub const CCACHE: Tool = Tool { name: "ccache", package: "ccache" };
pub const CVISE: Tool = Tool { name: "cvise", package: "cvise" };
pub const DPKG_SOURCE: Tool = Tool { name: "dpkg-source", package: "dpkg-dev" };
pub const GIT: Tool = Tool { name: "git", package: "git" };
pub const XZ: Tool = Tool { name: "xz", package: "xz-utils" };
pub const CSMITH: Tool = Tool { name: "csmith", package: "csmith" };
pub const CSMITH_HEADERS: Tool = Tool { name: "/usr/include/csmith", package: "libcsmith-dev" };
pub const Z3: Tool = Tool { name: "z3", package: "z3" };
pub const CVC5: Tool = Tool { name: "cvc5", package: "cvc5" };
pub const RUNTIMES: Tool =
    Tool { name: "/usr/lib/llvm-22/lib/clang/22/include/sanitizer", package: "libclang-rt-22-dev" };
pub const UNICODE: Tool = Tool { name: "/usr/share/unicode/Scripts.txt", package: "unicode-data" };
pub const PYTHON: Tool = Tool { name: "python3", package: "python3" };
pub const GCC_SOURCE: Tool = Tool { name: "/usr/src/gcc-12/gcc-12.2.0-dfsg.tar.xz", package: "gcc-12-source" };

pub const FOR_TESTS: &[Tool] = &[
    CLANG,
    LLC,
    MAKE,
    Tool { name: "clang-19", package: "clang-19" },
    GCC,
    GDB,
    Tool { name: "gdb-multiarch", package: "gdb-multiarch" },
    VALGRIND,
    Z3,
    CVC5,
    Tool { name: "g++", package: "g++" },
    LLD,
    RUNTIMES,
    Tool { name: "mold", package: "mold" },
    CCACHE,
    CMAKE,
    MESON,
    Tool { name: "chromium", package: "chromium" },
    Tool { name: "firefox-esr", package: "firefox-esr" },
    PYTHON,
];

/// Installs those of `tools` that are missing.
pub fn require(tools: &[Tool]) -> Result<()> {
    install(tools.iter().map(|tool| (tool.name, tool.package)))
}

/// The same for names and packages as in a [`Tool`].
pub fn install<'a>(tools: impl Iterator<Item = (&'a str, &'a str)>) -> Result<()> {
    let is_present =
        |name: &str| if name.starts_with('/') { Path::new(name).exists() } else { which::which(name).is_ok() };
    let missing: Vec<_> = tools.filter(|tool| !is_present(tool.0)).map(|tool| tool.1).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let list = missing.join(" ");
    ensure!(which::which("apt-get").is_ok(), "install your system's equivalents of these Debian packages: {list}");
    eprintln!("Installing {list}");
    // One unreachable source fails the update, yet the others may hold all that is needed.
    if let Err(error) = apt_get()?.arg("update").run_visibly() {
        eprintln!("warning: {error}");
    }
    let installed = apt_get()?.args(["install", "--yes", "--no-install-recommends"]).args(missing).run_visibly();
    installed.with_context(|| format!("cannot install {list}; install them yourself and try again"))
}

impl Tool {
    pub fn command(&self) -> Command {
        Command::new(self.name)
    }
}

pub fn is_root() -> Result<bool> {
    Ok(Command::new("id").arg("-u").run()?.trim() == "0")
}

fn apt_get() -> Result<Command> {
    let mut command = Command::new(if is_root()? { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
    Ok(command)
}
