//! The line table.

use std::path::Path;

use gimli::{
    Encoding, LineEncoding,
    write::{self, FileInfo, LineProgram, LineString, LineStringTable},
};
use weir_ir::{
    PrimaryMap,
    debug_info::{DebugInfo, FileId, Position, SourceFile},
};

use super::{Function, c_string, scopes::Scopes};

pub type Files = PrimaryMap<FileId, write::FileId>;

/// A table with all files and no rows.
pub fn begin(info: &DebugInfo, encoding: Encoding, strings: &mut LineStringTable) -> (LineProgram, Files) {
    let mut string = |text: &str, if_empty: &'static str| {
        let bytes = Some(c_string(text)).filter(|bytes| !bytes.is_empty());
        LineString::new(bytes.as_deref().unwrap_or(if_empty.as_bytes()), encoding, strings)
    };
    let checksum = |file: &SourceFile| file.md5.map(|md5| FileInfo { md5, ..FileInfo::default() });
    let main = info.files.get(info.unit.file).cloned().unwrap_or_default();
    let (directory, name) = (string(&main.directory, "."), string(&main.name, "<unknown>"));
    let mut program = LineProgram::new(encoding, LineEncoding::default(), directory, None, name, checksum(&main));
    // Clang splits one path into directory and name in more than one way.
    let path = |file: &SourceFile| Path::new(&file.directory).join(&file.name);
    let main_path = path(&main);
    let add_file = |file: &SourceFile| {
        let file = if path(file) == main_path { &main } else { file };
        let directory = match file.directory.as_str() {
            "" => program.default_directory(),
            directory => program.add_directory(string(directory, ".")),
        };
        program.add_file(string(&file.name, "<unknown>"), directory, checksum(file))
    };
    let files = info.files.values().map(add_file).collect();
    program.file_has_md5 =
        encoding.version >= 5 && program.files().all(|(id, ..)| program.get_file_info(id).md5 != [0; 16]);
    (program, files)
}

pub fn add(program: &mut LineProgram, files: &Files, function: &Function, scopes: &Scopes) {
    let source = function.own.source;
    let opening = Position { file: source.subprogram.file, line: source.body_line, ..Position::default() };
    let mut last = None;
    let mut add_row = |offset: u32, position: Position, is_statement: bool, prologue_end: bool| {
        let place = Some((position.file, position.line, position.column));
        if std::mem::replace(&mut last, place) == place && !is_statement {
            return;
        }
        if !program.in_sequence() {
            program.begin_sequence(Some(function.address(0)));
        }
        let row = program.row();
        row.file = files.get(position.file).copied().unwrap_or(row.file);
        (row.address_offset, row.line, row.column) = (offset.into(), position.line.into(), position.column.into());
        (row.is_statement, row.prologue_end) = (is_statement, prologue_end);
        program.generate_row();
    };
    add_row(0, opening, true, false);
    let mut in_prologue = true;
    for row in &scopes.rows {
        add_row(row.offset, row.position, row.is_statement, row.is_statement && std::mem::take(&mut in_prologue));
    }
    program.end_sequence(function.size.into());
}
