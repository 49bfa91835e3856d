//! A module as assembler text, and the object of a module that holds assembly.
//!
//! The text is printed from the object that Weir would write, with each statement in the place of its stand-in. So
//! statements can share labels, switch sections and use what module-level assembly defines. The assembler decides
//! where code ends up, so a module with tables that hold offsets into code is assembled once more beforehand, to
//! learn that.

mod code;
mod data;
mod dialect;
mod handlers;
mod image;
mod run;
mod text;

use std::{path::PathBuf, sync::Arc};

use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;
use weir_db::{Db, Global};
use weir_ir::{Error, Result, VarLocs};
use weir_passes::queries;

use self::{image::Image, text::Printer};
use crate::elf;

/// The section in which the first run lists where each instruction is.
const PLACES: &str = ".weir.places";

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Assembled {
    pub object: Arc<Vec<u8>>,
    pub warnings: Vec<String>,
    /// The files that the assembly read.
    pub included: Vec<PathBuf>,
}

/// `includes` are the folders in which `.include` and `.incbin` look.
pub fn object(db: &dyn Db, includes: &[PathBuf]) -> Result<Assembled> {
    let written = elf::object(db).clone()?;
    let has_statements = |&global: &Global| {
        global.is_function(db)
            && queries::machine_code(db, global).is_ok_and(|compiled| !compiled.code.fragments.is_empty())
    };
    if db.unit().header(db).assembly.is_empty() && !queries::reachable(db).iter().any(has_statements) {
        return Ok(Assembled { object: written, ..Assembled::default() });
    }
    run::assemble(db, &text(db, includes)?, includes)
}

pub fn text(db: &dyn Db, includes: &[PathBuf]) -> Result<String> {
    let _span = tracing::info_span!("assembler text").entered();
    let mut written = elf::object(db).clone()?;
    if db.unit().debug_info(db).is_some() {
        written = elf::write(db, &measure(db, &Image::read(db, &written)?, includes)?)?.into();
    }
    Ok(Printer::print(&Image::read(db, &written)?, false)?.text)
}

/// Where the assembler puts each function.
pub type Layout = FxHashMap<Global, Moved>;

pub struct Moved {
    /// The offset in its section.
    pub start: u64,
    /// The old and the new offset of each instruction, and of the end.
    offsets: Vec<(u32, u32)>,
    pub var_locs: VarLocs,
}

impl Moved {
    pub fn offset(&self, old: u32) -> u32 {
        let (from, to) = self.offsets[self.offsets.partition_point(|pair| pair.0 <= old) - 1];
        to + (old - from)
    }
}

fn measure(db: &dyn Db, image: &Image, includes: &[PathBuf]) -> Result<Layout> {
    let printed = Printer::print(image, true)?;
    let assembled = run::assemble(db, &printed.text, includes)?.object;
    let file = object::File::parse(&**assembled).map_err(unreadable)?;
    let places = file.section_by_name(PLACES).map_or(Ok(&[][..]), |section| section.data()).map_err(unreadable)?;
    let decode = if file.is_little_endian() { u32::from_le_bytes } else { u32::from_be_bytes };
    let mut places = places.as_chunks().0.iter().map(|&bytes| decode(bytes));
    let mut layout = Layout::default();
    for (global, old) in printed.places {
        let new: Vec<u32> = places.by_ref().take(old.len()).collect();
        if new.len() != old.len() || !new.is_sorted() {
            return Err(unreadable("its instructions are out of order"));
        }
        let offsets = old.into_iter().zip(new.iter().map(|place| place - new[0])).collect();
        let mut moved = Moved { start: new[0].into(), offsets, var_locs: VarLocs::default() };
        let mut var_locs = (*queries::machine_code(db, global)?.var_locs).clone();
        let ranges = var_locs.ranges.iter_mut().flat_map(|range| [&mut range.start, &mut range.end]);
        let rows = var_locs.rows.iter_mut().map(|row| &mut row.offset);
        let calls = var_locs.call_sites.iter_mut().map(|site| &mut site.return_offset);
        ranges.chain(rows).chain(calls).for_each(|offset| *offset = moved.offset(*offset));
        var_locs.ranges.retain(|range| range.start < range.end);
        moved.var_locs = var_locs;
        layout.insert(global, moved);
    }
    Ok(layout)
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot read the object back: {why}"))
}
