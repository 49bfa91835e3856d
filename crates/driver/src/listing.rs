//! A function's machine code as text.

use std::fmt::Write;

use weir_db::{Db, Global};
use weir_ir::{Code, RelocTarget};

/// One instruction a line, after its offset. A comment names what the linker will fill in.
pub fn disassemble(db: &dyn Db, f: Global, code: &Code) -> String {
    let instructions = db.unit().settings(db).target.isa.disassemble(&code.text.bytes);
    let mut relocs: Vec<_> = code.text.relocs.iter().collect();
    relocs.sort_by_key(|reloc| reloc.offset);
    let mut relocs = relocs.into_iter().peekable();
    let mut text = format!("{}:\n", f.name(db));
    for (index, (offset, instruction)) in instructions.iter().enumerate() {
        let end = instructions.get(index + 1).map_or(usize::MAX, |next| next.0);
        _ = write!(text, "{offset:6x}  {instruction}");
        while let Some(reloc) = relocs.next_if(|reloc| (reloc.offset as usize) < end) {
            let target: &str = match reloc.target {
                RelocTarget::Symbol(index) => f.name_of(db, &code.symbols[index as usize]).map_or("?", |name| name),
                RelocTarget::Text => f.name(db),
                RelocTarget::Constants => "constants",
            };
            _ = write!(text, "  # {target}{:+}", reloc.addend);
        }
        text.push('\n');
    }
    text
}
