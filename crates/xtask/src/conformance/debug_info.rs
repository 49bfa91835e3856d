//! The corpus with `-g`: LLVM's verifier accepts the DWARF, and the program is the same as without it.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use object::{Object, ObjectSection, SectionFlags, elf};

use crate::compiler::Weir;
use crate::corpus::{Build, Program, Selection};
use crate::process::limited;
use crate::tools::{self, DWARFDUMP};

pub fn check(weir: &Weir, selection: &Selection, levels: &[String]) -> Result<()> {
    tools::require(&[DWARFDUMP])?;
    let mut checks = super::Checks::default();
    for program in selection.fetch_for(weir.machine)? {
        for level in levels {
            checks.report(format!("{} {level}", program.name), compare(weir, &program, level));
        }
    }
    checks.finish()
}

fn compare(weir: &Weir, program: &Program, level: &str) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let build = |debug: &str| {
        let cc = || {
            let mut command = weir.command("cc");
            command.args([level, debug, "-Wl,--build-id=none", "-Qunused-arguments"]);
            command
        };
        program.build(cc, &scratch.path().join(debug))
    };
    let plain = loaded_sections(&build("-g0")?.executable)?;
    for debug in ["-gdwarf-5", "-gdwarf-4"] {
        let Build { library, executable } = build(debug)?;
        let other = loaded_sections(&executable)?.into_iter().find(|section| !plain.contains(section));
        ensure!(other.is_none(), "{debug} changes {}", other.unwrap_or_default().0);
        // The objects, because the linker puts all functions that it drops at address zero, where they overlap.
        let report = limited(DWARFDUMP.command().arg("--verify").args(library), 300).output()?;
        let text = String::from_utf8_lossy(&report.stdout);
        let complaint = text.lines().find(|line| line.starts_with("error") || line.starts_with("warning"));
        ensure!(report.status.success() && complaint.is_none(), "with {debug}: {}", complaint.unwrap_or_default());
    }
    Ok(())
}

/// The name and the bytes of each section that is in memory when the program runs.
fn loaded_sections(executable: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    let bytes = fs::read(executable)?;
    let file = object::File::parse(&*bytes)?;
    let is_loaded = |flags| matches!(flags, SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(elf::SHF_ALLOC));
    // On MIPS, the linker writes the number of all sections into `.dynamic`.
    let loaded = file.sections().filter(|section| is_loaded(section.flags()) && section.name() != Ok(".dynamic"));
    loaded.map(|section| Ok((section.name()?.into(), section.data()?.into()))).collect()
}
