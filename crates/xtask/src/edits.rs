//! Edits to randomly chosen functions of a C or C++ file.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::compiler::front_end;
use crate::corpus::Program;
use crate::cxx_projects::Unit;
use crate::process::Run;

/// The place just inside a function's opening brace.
pub struct Site {
    pub function: String,
    offset: usize,
}

/// The functions that clang emits for `source`, whose content is `text`, in a seeded random order.
pub fn shuffled_sites(source: &Path, text: &str) -> Result<Vec<Site>> {
    sites_from(front_end(source, Path::new("-")), source, text)
}

/// The same for the present text of a file of a project.
pub fn sites_of_unit(unit: &Unit, text: &str) -> Result<Vec<Site>> {
    let mut clang = front_end(&unit.source, Path::new("-"));
    clang.current_dir(&unit.root).args(&unit.flags);
    sites_from(clang, &unit.source, text)
}

/// The same for a file of the corpus.
pub fn sites_of_program(program: &Program, source: &Path, text: &str) -> Result<Vec<Site>> {
    let mut clang = front_end(source, Path::new("-"));
    clang.args(&program.flags);
    sites_from(clang, source, text)
}

fn sites_from(mut clang: Command, source: &Path, text: &str) -> Result<Vec<Site>> {
    let module = clang.args(["-S", "-gline-tables-only"]).run()?;
    let name = format!("{}\", directory", source.file_name().unwrap_or_default().display());
    let files = module.lines().filter(|line| line.contains("!DIFile(") && line.contains(&name));
    let own_files: Vec<_> = files.filter_map(|line| Some(format!("file: {},", line.split_once(' ')?.0))).collect();
    let line_ends: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let site = |record: &str| {
        let function = record.split_once("distinct !DISubprogram(name: \"")?.1.split_once('"')?.0;
        let line: usize = record.split_once("scopeLine: ")?.1.split_once(',')?.0.parse().ok()?;
        let offset = *line_ends.get(line.checked_sub(1)?)?;
        own_files.iter().find(|file| record.contains(*file))?;
        // The name of a function that a macro defines is not at that place.
        let lead_up = &text[line_ends[line.saturating_sub(30)]..offset];
        (lead_up.ends_with('{') && lead_up.contains(function)).then(|| Site { function: function.into(), offset })
    };
    // What the compiler defines by itself has the line of its class.
    let has_body = |site: &Site| {
        let line = text[..site.offset].rsplit('\n').next().unwrap_or_default().trim_start();
        !["struct ", "class ", "union ", "constexpr "].iter().any(|start| line.starts_with(start))
    };
    let mut sites: Vec<_> = module.lines().filter_map(site).filter(has_body).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut sites);
    Ok(sites)
}

impl Site {
    /// `text` with a statement added that no optimizer can remove. Each `serial` gives different code.
    pub fn edit(&self, text: &str, serial: usize, add_line: bool) -> String {
        let (before, after) = text.split_at(self.offset);
        let separator = if add_line { '\n' } else { ' ' };
        format!("{before}{separator}{{ volatile int edit = {serial}; }}{after}")
    }
}
