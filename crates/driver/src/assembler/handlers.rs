//! A function's table of landing pads. The one among its constants holds offsets that the assembler may change, so
//! the text has a copy that is written with labels.

use weir_ir::{Error, Handlers, RelocTarget, Result};

use super::image::{Function, symbol_name};
use super::text::{Printer, name, put, sum};

impl Printer<'_> {
    /// The function's code must label each offset that the table has.
    pub(super) fn handlers(&mut self, function: &Function, table: &Handlers) -> Result<()> {
        let (db, code) = (self.image.db, function.code);
        let symbol = |index: u32| {
            let found = function.global.name_of(db, &code.symbols[index as usize]);
            name(&symbol_name(db, found.ok_or_else(|| Error::new("a handler names a symbol that does not exist"))?))
        };
        let (routine, own) = (symbol(table.personality)?, format!(".LWh{}", self.functions));
        let known = self.personalities.iter().position(|known| *known == routine);
        let pointer = format!(".LWpersonality{}", known.unwrap_or(self.personalities.len()));
        if known.is_none() {
            put!(
                self,
                "\t.pushsection .data.rel.ro, \"aw\"\n\t.p2align\t3\n{pointer}:\n\t.quad\t{routine}\n\t.popsection"
            );
            self.personalities.push(routine);
        }
        let relative = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
        put!(self, "\t.cfi_personality {}, {pointer}", (gimli::DW_EH_PE_indirect | relative).0);
        put!(self, "\t.cfi_lsda {}, {own}", relative.0);

        // The question mark puts the section in the function's group, if that has one.
        let [base, types, ranges] =
            [gimli::DW_EH_PE_omit, gimli::DW_EH_PE_indirect | relative, gimli::DW_EH_PE_uleb128].map(|form| form.0);
        put!(self, "\t.pushsection .gcc_except_table{own}, \"a?\"\n{own}:\n\t.byte\t{base}, {types}");
        put!(self, "\t.uleb128 {own}_end - {own}_start\n{own}_start:\n\t.byte\t{ranges}");
        put!(self, "\t.uleb128 {own}_actions - {own}_ranges\n{own}_ranges:");
        for &[start, end, landing, action] in &table.ranges {
            let [entry, start, end, landing] = [0, start, end, landing].map(|offset| self.local_label(offset));
            put!(self, "\t.uleb128 {start} - {entry}, {end} - {start}, {landing} - {entry}, {action}");
        }
        put!(self, "{own}_actions:");
        let mut pointers: Vec<_> = code.constants.relocs.iter().filter(|reloc| reloc.offset >= table.actions).collect();
        pointers.sort_by_key(|reloc| reloc.offset);
        let mut done = table.actions as usize;
        for reloc in pointers {
            let (RelocTarget::Symbol(index), Some((4, suffix, false))) =
                (reloc.target, self.image.language.data_reference(reloc.kind))
            else {
                return Err(Error::unsupported("assembler text for this table of handlers"));
            };
            self.bytes(&code.constants.bytes[done..reloc.offset as usize]);
            put!(self, "\t.long\t{}", sum(&symbol(index)?, suffix, reloc.addend));
            done = reloc.offset as usize + 4;
        }
        self.bytes(&code.constants.bytes[done..table.types_end as usize]);
        put!(self, "{own}_end:");
        self.bytes(&code.constants.bytes[table.types_end as usize..]);
        put!(self, "\t.popsection");
        Ok(())
    }
}
