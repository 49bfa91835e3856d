//! The C and C++ packages of the world.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{Compiler, Outcome, Project, build_and_test};
use crate::tools::{self, CLANG, CLANG_CXX};
use crate::{debian, process::Run};

const BUILD_SYSTEMS: &str = "make automake libtool autopoint texinfo pkg-config cmake meson ninja-build dpkg-dev";

#[derive(Default)]
pub struct Package {
    name: &'static str,
    needs: &'static str,
    build: &'static str,
    test: Option<&'static str>,
}

pub fn all() -> Vec<Package> {
    let mut packages: Vec<Package> = Vec::new();
    for line in include_str!("packages.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match (line.trim_start().split_once(' '), packages.last_mut()) {
            (None, _) => packages.push(Package { name: line, ..Package::default() }),
            (Some(("needs", needs)), Some(package)) => package.needs = needs,
            (Some(("build", command)), Some(package)) => package.build = command,
            (Some(("test", command)), Some(package)) => package.test = Some(command),
            _ => panic!("`{line}` is no line of a recipe"),
        }
    }
    packages
}

pub fn install_needs(packages: &[Package]) -> Result<()> {
    let needs = packages.iter().flat_map(|package| [BUILD_SYSTEMS, package.needs]).flat_map(str::split_whitespace);
    let needs: std::collections::BTreeSet<_> = needs.collect();
    // Every package has a folder of documents.
    let folders: Vec<_> = needs.into_iter().map(|name| (format!("/usr/share/doc/{name}"), name)).collect();
    tools::install(folders.iter().map(|(folder, name)| (folder.as_str(), *name)))?;
    packages.iter().try_for_each(|package| debian::source(package.name).map(drop))
}

impl Project for Package {
    fn name(&self) -> &str {
        self.name
    }

    fn attempt(&self, compiler: Compiler, log: &Path) -> Result<Outcome> {
        let scratch = tempfile::tempdir()?;
        let folder = scratch.path().join(self.name);
        // With new times, make would run autotools again.
        Command::new("cp").arg("-a").arg(debian::source(self.name)?).arg(&folder).run()?;
        let compilers = match compiler {
            Compiler::Peer => [CLANG.name, CLANG_CXX.name].map(Into::into),
            Compiler::Weir(weir) => {
                let links = ["weir-cc", "weir-cxx"].map(|name| scratch.path().join(name));
                links.iter().try_for_each(|link| std::os::unix::fs::symlink(&weir.path, link))?;
                links
            }
        };
        let shell = |recipe: &str| {
            let mut shell = Command::new("bash");
            shell.arg("-c").arg(format!("{}\n{recipe}", include_str!("prelude.sh"))).current_dir(&folder);
            shell.envs(["CC", "CXX"].into_iter().zip(&compilers));
            if let Compiler::Weir(weir) = compiler {
                weir.configure(&mut shell).env("WEIR_JOBS", "1");
            }
            shell
        };
        build_and_test(&shell(self.build), self.test.map(shell).as_ref(), log)
    }
}
