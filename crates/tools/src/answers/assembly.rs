//! A function's machine code as text.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;
use weir_db::queries;
use weir_db::{Db, Global};
use weir_ir::{Code, Name, RelocTarget, Result, SymbolRef, Target};

use super::{Place, source::Sources};
use crate::Inspector;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Assembly {
    pub name: Name,
    /// In bytes.
    pub size: usize,
    pub instructions: Vec<Instruction>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Instruction {
    pub offset: usize,
    /// In hexadecimal.
    pub bytes: String,
    pub text: String,
    /// What the linker fills in, each as a symbol and an addend.
    pub relocations: Vec<String>,
    pub place: Option<Place>,
}

impl Inspector {
    /// The disassembly of a function.
    pub fn asm(&self, function: &str) -> Result<Assembly> {
        self.query(function, |db, f| {
            let queries::Compiled { code, var_locs, .. } = &**queries::machine_code(db, f)?;
            let (mut instructions, sources) = (disassemble(db, f, code), Sources::new(db, f, &var_locs.source));
            for instruction in &mut instructions {
                let rows =
                    &var_locs.rows[..var_locs.rows.partition_point(|row| row.offset as usize <= instruction.offset)];
                instruction.place = rows.last().and_then(|row| sources.place(row.pos));
            }
            Ok(Assembly { name: function.into(), size: code.text.bytes.len(), instructions })
        })
    }
}

/// The instructions of `code`, without their places.
pub(crate) fn disassemble(db: &dyn Db, f: Global, code: &Code) -> Vec<Instruction> {
    disassemble_as(f.settings(db).target, f.name(db), code, |symbol| f.name_of(db, symbol).map_or("?", |name| name))
}

/// The same for the function `name` of any module.
pub(crate) fn disassemble_as<'a>(
    target: &Target,
    name: &'a str,
    code: &'a Code,
    name_of: impl Fn(&'a SymbolRef) -> &'a str,
) -> Vec<Instruction> {
    let bytes = &code.text.bytes;
    let mut decoded = target.isa.disassemble(bytes).into_iter().peekable();
    let mut relocs: Vec<_> = code.text.relocs.iter().collect();
    relocs.sort_by_key(|reloc| reloc.offset);
    let mut relocs = relocs.into_iter().peekable();
    let mut instructions = Vec::new();
    while let Some((offset, text)) = decoded.next() {
        let end = decoded.peek().map_or(bytes.len(), |next| next.0);
        let relocations = std::iter::from_fn(|| relocs.next_if(|reloc| (reloc.offset as usize) < end)).map(|reloc| {
            let target: &str = match reloc.target {
                RelocTarget::Symbol(index) => name_of(&code.symbols[index as usize]),
                RelocTarget::Text => name,
                RelocTarget::Constants => "constants",
            };
            format!("{target}{:+}", reloc.addend)
        });
        let hexadecimal = bytes[offset..end].iter().map(|byte| format!("{byte:02x}")).collect();
        instructions.push(Instruction {
            offset,
            bytes: hexadecimal,
            text,
            relocations: relocations.collect(),
            place: None,
        });
    }
    instructions
}

impl Display for Assembly {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{}:", self.name)?;
        let mut shown = None;
        for instruction in &self.instructions {
            if let Some(Place { file, line, .. }) = &instruction.place
                && shown.replace((file, line)) != Some((file, line))
            {
                writeln!(out, "        # {file}:{line}")?;
            }
            writeln!(out, "{:6x}  {instruction}", instruction.offset)?;
        }
        Ok(())
    }
}

impl Display for Instruction {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(&self.text)?;
        self.relocations.iter().try_for_each(|target| write!(out, "  # {target}"))
    }
}
