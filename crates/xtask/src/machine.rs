//! The target that programs are built for, with the tools that build and run them on this machine.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use weir_ir::Target;

use crate::tools::{self, CLANG};

#[derive(Clone, Copy)]
pub struct Machine(pub &'static Target);

impl Machine {
    pub fn host() -> Self {
        Self(weir_targets::host())
    }

    pub fn all() -> impl Iterator<Item = Self> {
        weir_targets::all().map(Self)
    }

    pub fn parse(triple: &str) -> Result<Self> {
        weir_targets::lookup(triple).map(Self).context("Weir has no such target")
    }

    pub fn is_host(self) -> bool {
        weir_targets::is_host(self.0)
    }

    /// Installs the cross compilers, the C library and the emulator, if any is missing.
    pub fn require(self) -> Result<()> {
        let (prefix, [gcc, libc]) =
            (weir_targets::platform(self.0).tools.prefix, weir_targets::platform(self.0).tools.packages());
        let needed = [
            (format!("{prefix}-gcc"), gcc.clone()),
            (format!("{prefix}-g++"), gcc.replacen("gcc", "g++", 1)),
            (format!("{}/include/stdio.h", weir_targets::platform(self.0).tools.root()), libc),
            (weir_targets::platform(self.0).tools.emulator.into(), "qemu-user".into()),
        ];
        tools::install(needed.iter().filter(|_| !self.is_host()).map(|(name, package)| (&**name, &**package)))
    }

    /// What makes clang or Weir compile for it.
    pub fn flag(self) -> Option<String> {
        (!self.is_host()).then(|| format!("--target={}", weir_targets::platform(self.0).tools.prefix))
    }

    /// Tells apart the names of what is kept for it.
    pub fn suffix(self) -> String {
        if self.is_host() { String::new() } else { format!("-{}", weir_targets::platform(self.0).tools.prefix) }
    }

    pub fn clang(self) -> Command {
        let mut clang = CLANG.command();
        clang.args(self.flag());
        clang
    }

    /// One of its GNU tools, such as `as`.
    pub fn tool(self, name: &str) -> Command {
        Command::new(if self.is_host() {
            name.into()
        } else {
            format!("{}-{name}", weir_targets::platform(self.0).tools.prefix)
        })
    }

    /// The first machine with its pointer width and byte order.
    pub fn first_alike(self) -> Self {
        let model = |machine: &Self| (machine.0.pointer, machine.0.big_endian);
        Self::all().find(|other| model(other) == model(&self)).unwrap_or(self)
    }

    pub fn run(self, executable: &Path) -> Command {
        if self.is_host() { Command::new(executable) } else { self.emulate(&[], executable) }
    }

    pub fn emulate(self, options: &[&str], executable: &Path) -> Command {
        let mut emulator = Command::new(weir_targets::platform(self.0).tools.emulator);
        emulator.args(["-L", &weir_targets::platform(self.0).tools.root()]).args(options).arg(executable);
        emulator
    }

    /// How many times smaller the workloads of the corpus are for it.
    pub fn work_divisor(self) -> u32 {
        if self.is_host() { 1 } else { 10 }
    }

    /// How many times longer than natively a program may take.
    pub fn patience(self) -> u32 {
        if self.is_host() { 1 } else { 10 }
    }
}
