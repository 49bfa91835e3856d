//! A function's table of landing pads. The one among its constants holds offsets that the assembler may change, so
//! the text has a copy that is written with labels.

use weir_ir::{Error, Handlers, Result};

use super::image::{Function, symbol_name};
use super::text::{Printer, name, put};

impl Printer<'_> {
    /// The function's code must label each offset that the table has.
    pub(super) fn handlers(&mut self, function: &Function, table: &Handlers) -> Result<()> {
        let (db, code) = (self.image.db, function.code);
        let symbol = |index: u32| {
            let found = function.global.name_of(db, &code.symbols[index as usize]);
            name(&symbol_name(db, found.ok_or_else(|| Error::new("a handler names a symbol that does not exist"))?))
        };
        let (pointer, own) = (self.cell(symbol(table.personality)?), format!(".LWh{}", self.functions));
        let types = table.types.iter().map(|ty| ty.map(|ty| Ok(self.cell(symbol(ty)?))).transpose());
        let cells = types.collect::<Result<Vec<_>>>()?;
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
        self.bytes(&code.constants.bytes[table.actions as usize..table.types_end as usize - 4 * cells.len()]);
        for cell in cells {
            put!(self, "\t.long\t{}", cell.map_or("0".into(), |cell| cell + " - ."));
        }
        put!(self, "{own}_end:");
        self.bytes(&code.constants.bytes[table.types_end as usize..]);
        put!(self, "\t.popsection");
        Ok(())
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
