//! The corpus through `-S`: the text assembles to the symbols of the object, and the program still works.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use rayon::prelude::*;

use crate::compiler::Weir;
use crate::corpus::{Program, Selection};
use crate::process::Run;
use crate::tools::{self, ASSEMBLER, DWARFDUMP};

pub fn check(weir: &Weir, selection: &Selection, levels: &[String]) -> Result<()> {
    tools::require(&[ASSEMBLER, DWARFDUMP])?;
    let mut checks = super::Checks::default();
    for program in selection.fetch_for(weir.machine)? {
        let (_, expected) = program.reference()?;
        for level in levels {
            checks.report(format!("{} {level} -g -S", program.name), compare(weir, &program, level, &expected));
        }
    }
    checks.finish()
}

fn compare(weir: &Weir, program: &Program, level: &str, expected: &str) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let through_text = |source: &std::path::PathBuf| {
        let path = |extension| scratch.path().join(program.unique_stem(source)).with_added_extension(extension);
        for (goal, output) in [("-c", path("direct")), ("-S", path("s"))] {
            weir.command("cc")
                .args([level, "-g", goal])
                .args(&program.flags)
                .arg(source)
                .arg("-o")
                .arg(output)
                .run()?;
        }
        weir.machine.tool("as").arg("--fatal-warnings").arg(path("s")).arg("-o").arg(path("o")).run()?;
        let (direct, assembled) = (symbols(&path("direct"))?, symbols(&path("o"))?);
        let different = direct.symmetric_difference(&assembled).next();
        ensure!(
            different.is_none(),
            "only one object of {} has {}",
            source.display(),
            different.map_or("", |text| text)
        );
        Ok(path("o"))
    };
    let objects = program.library.par_iter().map(through_text).collect::<Result<Vec<_>>>()?;
    let executable = scratch.path().join(program.name);
    program.link(weir.command("cc"), &objects, &executable)?;
    DWARFDUMP.command().arg("--verify").args(&objects).run()?;
    program.check_output(&executable, expected)
}

/// Each symbol with its attributes and its section, and for data its size and its bytes.
fn symbols(path: &Path) -> Result<BTreeSet<String>> {
    let bytes = fs::read(path)?;
    let (file, mut found) = (object::File::parse(&*bytes)?, BTreeSet::new());
    for symbol in file.symbols().filter(|symbol| symbol.kind() != SymbolKind::Section) {
        let name = symbol.name()?;
        // The assembler drops local labels, marks code and data with `$` names of its own, and adds the linker's and the unwinder's.
        if name.starts_with(".L")
            || name.starts_with('$')
            || ["_GLOBAL_OFFSET_TABLE_", ".TOC."].contains(&name)
            || name.starts_with("__aeabi_unwind_cpp_pr")
        {
            continue;
        }
        let section = symbol.section_index().map(|index| file.section_by_index(index)).transpose()?;
        let data = section.as_ref().filter(|_| symbol.kind() != SymbolKind::Text);
        let data = data.map(|section| (symbol.size(), unrelocated(section, symbol.address(), symbol.size())));
        let section = section.as_ref().map(|section| (section.name(), section.flags()));
        found.insert(format!("{name} {:?} {section:?} {data:?}", symbol.flags()));
    }
    Ok(found)
}

/// The bytes of a symbol without the addends among them, which depend on the symbol that a relocation counts from.
fn unrelocated(section: &object::Section, start: u64, size: u64) -> Option<Vec<u8>> {
    let mut bytes = section.data_range(start, size).ok()??.to_vec();
    let places =
        section.relocations().filter(|(at, it)| it.has_implicit_addend() && (start..start + size).contains(at));
    places.for_each(|(at, _)| bytes[(at - start) as usize..][..4].fill(0));
    Some(bytes)
}
