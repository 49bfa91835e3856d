//! The `.eh_frame` section, which lets debuggers, profilers and exceptions walk the stack. Where exceptions have
//! tables of their own, it is `.debug_frame`.

use gimli::{
    Encoding, Format, Register, RunTimeEndian,
    write::{
        Address, CallFrameInstruction, CommonInformationEntry, DebugFrame, EhFrame, FrameDescriptionEntry, FrameTable,
        Relocation, RelocationTarget,
    },
};
use weir_ir::{Error, Result, Unwind};

use super::{Writer, format_error, sections::Class};
use crate::relocatable::Relocatable;

impl Writer<'_> {
    pub(super) fn endian(&self) -> RunTimeEndian {
        if self.target.big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little }
    }

    pub(super) fn write_unwind_tables(&mut self) -> Result<()> {
        let is_for_debuggers = self.target.indexed_unwinding.is_some();
        if self.functions.is_empty() || is_for_debuggers && self.module.debug_info.is_none() {
            return Ok(());
        }
        let (info, pointer) = (&self.platform.dwarf, self.target.pointer.bytes());
        let encoding = Encoding { address_size: pointer as u8, format: Format::Dwarf32, version: 1 };
        let return_address = Register(self.target.dwarf_return_address);
        let mut common =
            CommonInformationEntry::new(encoding, info.code_alignment, info.data_alignment, return_address);
        if !is_for_debuggers {
            common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
        }
        info.initial.iter().for_each(|&rule| common.add_instruction(instruction(rule)));

        // The table's symbols are each function's text, then each function's constants, and then the personalities.
        let count = self.functions.len();
        let mut table = FrameTable::default();
        let plain = table.add_cie(common.clone());
        let mut personalities = Vec::new();
        for (symbol, function) in self.functions.iter().enumerate() {
            let size = function.code.text.bytes.len() as u32;
            let mut entry = FrameDescriptionEntry::new(Address::Symbol { symbol, addend: 0 }, size);
            function.code.unwind.iter().for_each(|&(offset, rule)| entry.add_instruction(offset, instruction(rule)));
            let mut shared = plain;
            if let Some(handlers) = function.code.handlers.as_ref().filter(|_| !is_for_debuggers) {
                let name = self.module.name_in(function.global, &function.code.symbols[handlers.personality as usize]);
                let name = name.ok_or_else(|| Error::new("a personality routine does not exist"))?;
                let index = personalities.iter().position(|&known| known == name).unwrap_or_else(|| {
                    personalities.push(name);
                    personalities.len() - 1
                });
                let (mut common, encoding) = (common.clone(), common.fde_address_encoding);
                let routine = Address::Symbol { symbol: 2 * count + index, addend: 0 };
                (common.personality, common.lsda_encoding) =
                    (Some((gimli::DW_EH_PE_indirect | encoding, routine)), Some(encoding));
                entry.lsda = Some(Address::Symbol { symbol: count + symbol, addend: handlers.table.into() });
                shared = table.add_cie(common);
            }
            // An empty entry would cover the same address as the next function's.
            if size > 0 {
                table.add_fde(shared, entry);
            }
        }
        if is_for_debuggers {
            return self.write_debug_frame(&table);
        }
        let mut frames = EhFrame(Relocatable::new(self.endian()));
        table.write_eh_frame(&mut frames).map_err(format_error)?;

        let section = self.section(".eh_frame".into(), Default::default(), Class::ReadOnly)?;
        let start = self.append(section, frames.0.bytes.slice(), pointer.into());
        for Relocation { offset, size, target, addend, .. } in frames.0.relocations {
            let (RelocationTarget::Symbol(index), at) = (target, start.plus(offset as u64)) else { continue };
            if let Some(index) = index.checked_sub(2 * count) {
                let symbol = self.symbol(personalities[index])?;
                self.point_to_cell(at, symbol)?;
            } else {
                let function = self.functions[index % count];
                let (symbol, start) =
                    self.address(function.constants.filter(|_| index >= count).unwrap_or(function.text));
                self.add_pointer(at, size, true, symbol, start + addend)?;
            }
        }
        Ok(())
    }

    fn write_debug_frame(&mut self, table: &FrameTable) -> Result<()> {
        let mut frames = DebugFrame(Relocatable::new(self.endian()));
        table.write_debug_frame(&mut frames).map_err(format_error)?;
        let section = self.object.add_section(Vec::new(), ".debug_frame".into(), object::SectionKind::Debug);
        let start = self.append(section, frames.0.bytes.slice(), 4);
        for Relocation { offset, size, target, addend, .. } in frames.0.relocations {
            let base = if let RelocationTarget::Symbol(index) = target { self.functions[index].text } else { start };
            let (symbol, base) = self.address(base);
            self.add_pointer(start.plus(offset as u64), size, false, symbol, base + addend)?;
        }
        Ok(())
    }
}

fn instruction(rule: Unwind) -> CallFrameInstruction {
    match rule {
        Unwind::Cfa(register, offset) => CallFrameInstruction::Cfa(Register(register), offset),
        Unwind::CfaOffset(offset) => CallFrameInstruction::CfaOffset(offset),
        Unwind::Saved(register, offset) => CallFrameInstruction::Offset(Register(register), offset),
        Unwind::Reloaded(register) => CallFrameInstruction::Restore(Register(register)),
        Unwind::ToggleSignature => CallFrameInstruction::NegateRaState,
        Unwind::Remember => CallFrameInstruction::RememberState,
        Unwind::Restore => CallFrameInstruction::RestoreState,
    }
}
