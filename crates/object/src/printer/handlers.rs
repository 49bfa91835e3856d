//! A function's table of landing pads. The one among its constants holds offsets that the assembler may change, so
//! the text has a copy that is written with labels.

use weir_ir::{Error, Handlers, Result};

use super::image::{Function, symbol_name};
use super::sections::{Printer, name, put};

impl Printer<'_> {
    /// The function's code must label each offset that the table has.
    pub(super) fn handlers(&mut self, function: &Function, table: &Handlers) -> Result<()> {
        let (pointer, own) = (self.cell(self.listed(function, table.personality)?), format!(".LWh{}", self.functions));
        let relative = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
        let relative = if self.image.language.has_relative_handlers() { relative } else { gimli::DW_EH_PE_absptr };
        put!(self, "\t.cfi_personality {}, {pointer}", (gimli::DW_EH_PE_indirect | relative).0);
        put!(self, "\t.cfi_lsda {}, {own}", relative.0);
        // The question mark puts the section in the function's group, if that has one.
        put!(self, "\t.pushsection .gcc_except_table{own}, \"a?\"");
        self.table(function, table)?;
        put!(self, "\t.popsection");
        Ok(())
    }

    /// Ends a function under Arm's EHABI.
    pub(super) fn end_indexed(&mut self, function: &Function) -> Result<()> {
        if !function.code.unwind_opcodes.is_empty() {
            let opcodes: String = function.code.unwind_opcodes.iter().map(|opcode| format!(", {opcode:#x}")).collect();
            put!(self, "\t.unwind_raw 0{opcodes}");
        }
        if let Some(table) = &function.code.handlers {
            put!(self, "\t.personality {}\n\t.handlerdata", self.listed(function, table.personality)?);
            self.table(function, table)?;
            put!(self, "\t.p2align\t2");
        }
        put!(self, "\t.fnend");
        Ok(())
    }

    fn listed(&self, function: &Function, index: u32) -> Result<String> {
        let found = self.image.module.name_in(function.global, &function.code.symbols[index as usize]);
        name(&symbol_name(
            self.image.module,
            found.ok_or_else(|| Error::new("a handler names a symbol that does not exist"))?,
        ))
    }

    fn types(&mut self, function: &Function, types: &[Option<u32>]) -> Result<()> {
        for ty in types {
            let cell = ty.map(|ty| self.listed(function, ty)).transpose()?.map(|symbol| self.cell(symbol));
            put!(self, "\t.4byte\t{}", cell.map_or("0".into(), |cell| cell + " - ."));
        }
        Ok(())
    }

    fn table(&mut self, function: &Function, table: &Handlers) -> Result<()> {
        let (code, own) = (function.code, format!(".LWh{}", self.functions));
        let relative = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
        let [base, types, ranges] =
            [gimli::DW_EH_PE_omit, gimli::DW_EH_PE_indirect | relative, gimli::DW_EH_PE_uleb128].map(|form| form.0);
        put!(self, "{own}:\n\t.byte\t{base}, {types}");
        put!(self, "\t.uleb128 {own}_end - {own}_start\n{own}_start:\n\t.byte\t{ranges}");
        put!(self, "\t.uleb128 {own}_actions - {own}_ranges\n{own}_ranges:");
        for &weir_ir::HandledRange { start, end, landing, action } in &table.ranges {
            let [entry, start, end, landing] = [0, start, end, landing].map(|offset| self.local_label(offset));
            put!(self, "\t.uleb128 {start} - {entry}, {end} - {start}, {landing} - {entry}, {action}");
        }
        put!(self, "{own}_actions:");
        self.bytes(&code.constants.bytes[table.actions as usize..table.types_end as usize - 4 * table.types.len()]);
        self.types(function, &table.types)?;
        put!(self, "{own}_end:");
        self.bytes(&code.constants.bytes[table.types_end as usize + 4 * table.filters.len()..]);
        self.types(function, &table.filters)
    }

    /// The label of a cell that holds the address of `symbol`.
    fn cell(&mut self, symbol: String) -> String {
        if !self.cells.contains_key(&symbol) {
            let label = format!(".LWcell{}", self.cells.len());
            put!(
                self,
                "\t.pushsection .data.rel.ro, \"aw\"\n\t.p2align\t3\n{label}:\n\t.dc.a\t{symbol}\n\t.popsection"
            );
            self.cells.insert(symbol.clone(), label);
        }
        self.cells[&symbol].clone()
    }
}
