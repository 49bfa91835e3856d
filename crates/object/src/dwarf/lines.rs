//! The line table.

use std::path::Path;

use gimli::{
    Encoding, LineEncoding,
    write::{self, FileInfo, LineProgram, LineString, LineStringTable},
};
use weir_ir::{
    SecondaryMap,
    debug_info::{DebugInfo, FileId, Position, SourceFile},
};

use super::{Function, c_string, scopes::Scopes};

/// The files of a line table. They are numbered as they are used, so that those which nothing uses leave no trace.
#[derive(Clone)]
pub struct Files<'a> {
    info: &'a DebugInfo,
    numbers: SecondaryMap<FileId, Option<write::FileId>>,
    /// It has no rows.
    table: LineProgram,
    in_order: Vec<FileId>,
}

impl<'a> Files<'a> {
    pub fn new(info: &'a DebugInfo, encoding: Encoding, strings: &mut LineStringTable) -> Self {
        let main = info.files.get(info.unit.file).cloned().unwrap_or_default();
        let directory = string(&main.directory, ".", encoding, strings);
        let name = string(&main.name, "<unknown>", encoding, strings);
        let table = LineProgram::new(encoding, LineEncoding::default(), directory, None, name, checksum(&main));
        Self { info, numbers: SecondaryMap::new(), table, in_order: Vec::new() }
    }

    pub fn number(&mut self, file: FileId, strings: &mut LineStringTable) -> Option<write::FileId> {
        if self.info.files.is_valid(file) && self.numbers[file].is_none() {
            self.numbers[file] = Some(add_file(&mut self.table, self.info, file, strings));
            self.in_order.push(file);
        }
        self.numbers[file]
    }

    /// Numbers the files that the rows of `function` name.
    pub fn number_rows(&mut self, function: &Function, scopes: &Scopes, strings: &mut LineStringTable) {
        let of_rows = scopes.rows.iter().map(|row| row.position.file);
        of_rows.chain([function.own.source.subprogram.file]).for_each(|file| _ = self.number(file, strings));
    }

    /// A table with the files so far.
    pub fn begin(&self) -> LineProgram {
        self.table.clone()
    }

    /// Gives `program` the files that were numbered since it began.
    pub fn complete(&self, program: &mut LineProgram, strings: &mut LineStringTable) {
        self.in_order.iter().for_each(|&file| _ = add_file(program, self.info, file, strings));
        program.file_has_md5 =
            program.encoding().version >= 5 && program.files().all(|(id, ..)| program.get_file_info(id).md5 != [0; 16]);
    }
}

fn add_file(program: &mut LineProgram, info: &DebugInfo, id: FileId, strings: &mut LineStringTable) -> write::FileId {
    // Clang splits one path into directory and name in more than one way.
    let path = |file: &SourceFile| Path::new(&file.directory).join(&file.name);
    let main = info.files.get(info.unit.file).filter(|main| path(main) == path(&info.files[id]));
    let (file, encoding) = (main.unwrap_or(&info.files[id]), program.encoding());
    let directory = match file.directory.as_str() {
        "" => program.default_directory(),
        directory => program.add_directory(string(directory, ".", encoding, strings)),
    };
    program.add_file(string(&file.name, "<unknown>", encoding, strings), directory, checksum(file))
}

fn string(text: &str, if_empty: &str, encoding: Encoding, strings: &mut LineStringTable) -> LineString {
    let bytes = Some(c_string(text)).filter(|bytes| !bytes.is_empty());
    LineString::new(bytes.as_deref().unwrap_or(if_empty.as_bytes()), encoding, strings)
}

fn checksum(file: &SourceFile) -> Option<FileInfo> {
    file.md5.map(|md5| FileInfo { md5, ..FileInfo::default() })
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
        row.file = files.numbers[position.file].unwrap_or(row.file);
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
