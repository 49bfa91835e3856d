//! The source lines of a function, followed by those of each function that was inlined into it.

use std::path::Path;

use rustc_hash::FxHashMap;
use serde::Serialize;
use weir_ir::{
    Name, Pos,
    debug_info::{FileId, Position},
};

use crate::answers::source::{Frame, Sources};

#[derive(Serialize)]
pub struct SourceText {
    /// A line's number and text. A heading has the number 0.
    rows: Vec<(u32, String)>,
    /// The row that wrote some code, then those of the calls that it was inlined through. The first place is nowhere.
    places: Vec<Vec<usize>>,
    #[serde(skip)]
    place_numbers: FxHashMap<Pos, usize>,
    #[serde(skip)]
    sections: FxHashMap<Name, Section>,
    #[serde(skip)]
    files: FxHashMap<FileId, Vec<String>>,
}

#[derive(Clone)]
struct Section {
    file: FileId,
    lines: std::ops::Range<u32>,
    first_row: usize,
}

impl Default for SourceText {
    fn default() -> Self {
        let (rows, place_numbers, sections, files) = Default::default();
        Self { rows, places: vec![Vec::new()], place_numbers, sections, files }
    }
}

impl SourceText {
    /// A position means the same in every pass, because inlining only adds positions.
    pub fn place(&mut self, sources: &Sources, pos: Pos) -> usize {
        if let Some(&known) = self.place_numbers.get(&pos) {
            return known;
        }
        let rows = sources.positions(pos).filter_map(|(frame, position)| {
            self.add_function(sources, frame);
            let Section { file, lines, first_row } = self.sections.get(frame.function?)?;
            (*file == position.file && lines.contains(&position.line))
                .then(|| first_row + (position.line - lines.start) as usize)
        });
        let rows: Vec<usize> = rows.collect();
        if self.places.last() != Some(&rows) {
            self.places.push(rows);
        }
        self.place_numbers.insert(pos, self.places.len() - 1);
        self.places.len() - 1
    }

    pub fn add_function(&mut self, sources: &Sources, frame: &Frame) {
        let (Some(name), Some(source)) = (frame.function, frame.source) else { return };
        let (id, first) = (source.subprogram.file, source.subprogram.line.max(1));
        let Some(file) = sources.file(id).filter(|_| !self.sections.contains_key(name)) else { return };
        let text = self.files.entry(id).or_insert_with(|| read_lines(&file.path()));
        let is_own = |it: &&Position| it.file == id && source.calls_around(it.scope).next().is_none();
        let last = source.positions.values().filter(is_own).map(|it| it.line).max().unwrap_or(first);
        let lines = first..last.max(first).min(text.len() as u32) + 1;

        let title = weir_object::demangle::bare_name(name);
        let trouble = if lines.is_empty() { ", which is missing or has changed" } else { "" };
        self.rows.push((0, format!("{title} in {}{trouble}", file.name)));
        self.sections.insert(name.clone(), Section { file: id, lines: lines.clone(), first_row: self.rows.len() });
        self.rows.extend(lines.map(|line| (line, text[line as usize - 1].clone())));
    }
}

fn read_lines(path: &Path) -> Vec<String> {
    let bytes = path.is_file().then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().map(String::from).collect()
}
