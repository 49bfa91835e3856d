//! Writes compiled functions and data as an ELF object, with its DWARF and unwind tables, or as assembler text.
//!
//! [`Contents`] is plain data, and says all that an object is made from.

#![warn(clippy::wildcard_imports)]

mod contents;
pub mod demangle;
mod dwarf;
mod elf;
mod layout;
mod printer;
mod relocatable;

pub use self::{
    contents::{Compiled, Content, Contents, DebugForm, Global, Header, MARK_SECTION, Reference, Sectioning},
    demangle::in_function,
    printer::{Assemble, assembler_text},
};

/// The ELF object. If [`Contents::holds_assembly`], it has only stand-ins for that, and an assembler must make the final
/// one from [`assembler_text`].
pub fn write(contents: &Contents, form: &DebugForm) -> weir_ir::Result<Vec<u8>> {
    elf::write(contents, form, &layout::Layout::default())
}
