//! A module as assembler text.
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
mod sections;

use object::{Object, ObjectSection};
use weir_ir::{Error, Result, VarLocs};

use self::{image::Image, sections::Printer};
use crate::layout::{Layout, Moved};
use crate::{Contents, DebugForm, elf};

/// The section in which the first run lists where each instruction is.
const PLACES: &str = ".weir.places";

/// Has an assembler turn text into an object.
pub type Assemble<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>>;

/// `written` is what [`write`](crate::write) made of `contents`.
pub fn assembler_text(contents: &Contents, form: &DebugForm, written: &[u8], assemble: Assemble) -> Result<String> {
    let _span = tracing::info_span!("assembler text").entered();
    let image = Image::read(contents, written)?;
    if contents.debug_info.is_none() {
        return Ok(Printer::print(&image, false)?.text);
    }
    let described = elf::write(contents, form, &measure(&image, assemble)?)?;
    Ok(Printer::print(&Image::read(contents, &described)?, false)?.text)
}

fn measure(image: &Image, assemble: Assemble) -> Result<Layout> {
    let printed = Printer::print(image, true)?;
    let assembled = assemble(&printed.text)?;
    let file = object::File::parse(&*assembled).map_err(unreadable)?;
    let places = file.section_by_name(PLACES).map_or(Ok(&[][..]), |section| section.data()).map_err(unreadable)?;
    let decode = if file.is_little_endian() { u32::from_le_bytes } else { u32::from_be_bytes };
    let mut places = places.as_chunks().0.iter().map(|&bytes| decode(bytes));
    let mut layout = Layout::default();
    for (number, old) in printed.places {
        let new: Vec<u32> = places.by_ref().take(old.len()).collect();
        if new.len() != old.len() || !new.is_sorted() {
            return Err(unreadable("its instructions are out of order"));
        }
        let offsets = old.into_iter().zip(new.iter().map(|place| place - new[0])).collect();
        let mut moved = Moved { start: new[0].into(), offsets, var_locs: VarLocs::default() };
        let mut var_locs = (*image.module.symbols[number].compiled().var_locs).clone();
        let ranges = var_locs.ranges.iter_mut().flat_map(|range| [&mut range.start, &mut range.end]);
        let rows = var_locs.rows.iter_mut().map(|row| &mut row.offset);
        let calls = var_locs.call_sites.iter_mut().map(|site| &mut site.return_offset);
        ranges.chain(rows).chain(calls).for_each(|offset| *offset = moved.offset(*offset));
        var_locs.ranges.retain(|range| range.start < range.end);
        moved.var_locs = var_locs;
        layout.insert(number, moved);
    }
    Ok(layout)
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot read the object back: {why}"))
}
