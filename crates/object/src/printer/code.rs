//! Prints a section of functions. Everything that refers into code does so by a label, since code may move.

use std::collections::BTreeSet;

use weir_ir::assembly::{Fragment, Instruction, Reference, SYMBOL_MARK, Word};
use weir_ir::{Error, Result, Unwind};

use super::image::{Base, Function, Relocation, Symbol, symbol_name};
use super::sections::{Printer, label, name, put, sum};

impl Printer<'_> {
    pub(super) fn code(&mut self, index: usize) -> Result<()> {
        let section = &self.image.sections[index];
        // A function without code shares its offset with the next, so each function defines its own symbol.
        let own: rustc_hash::FxHashSet<&str> = section.functions.iter().map(|function| function.name).collect();
        let symbols_from =
            |start: u64| &section.symbols[section.symbols.partition_point(|symbol| symbol.value < start)..];
        let mut done = 0;
        for (number, next) in section.functions.iter().map(Some).chain([None]).enumerate() {
            let start = next.map_or(section.size, Function::first_byte);
            let data = symbols_from(done).iter().find(|symbol| !own.contains(symbol.name) || symbol.value >= start);
            let holds_data = data.is_some_and(|symbol| symbol.value < start && symbol.size > 0);
            if holds_data {
                self.data(index, done..start)?;
            }
            let Some(function) = next else { break };
            let start = function.start;
            // It defines all else up to where the next function or data starts.
            let following = symbols_from(function.end())
                .iter()
                .find(|symbol| symbol.size > 0)
                .map_or(u64::MAX, |symbol| symbol.value);
            let limit = section
                .functions
                .get(number + 1)
                .map_or(following, |next| next.first_byte().min(following))
                .min(function.end() + 1);
            let symbols = symbols_from(start).iter().take_while(|symbol| symbol.value < limit.max(start + 1));
            let symbols = symbols
                .filter(|symbol| symbol.name == function.name || !own.contains(symbol.name) && symbol.value < limit);
            let align = function.code.text.align.max(function.global.info.align);
            put!(self, "\n\t.p2align\t{}", align.bytes().ilog2());
            for instruction in self.image.language.instructions(&function.code.prefix, &[])? {
                self.instruction(&instruction, &[])?;
            }
            if let Some(bytes) = function.code.type_mark {
                put!(self, "\t.byte\t{}", bytes.map(|byte| byte.to_string()).join(", "));
            }
            self.function(index, function, &symbols.collect::<Vec<_>>(), limit)?;
            done = function.end();
        }
        Ok(())
    }

    /// Defines the section's labels below `limit` too.
    fn function(&mut self, index: usize, function: &Function, symbols: &[&Symbol], limit: u64) -> Result<()> {
        let (section, &Function { start, code, .. }) = (&self.image.sections[index], function);
        let relocations: Vec<_> = section.relocations.range(start..function.end()).map(|entry| entry.1).collect();
        let targets = function.instructions.iter().filter_map(|instruction| match instruction.reference {
            Some(Reference::Local(target)) => Some(target),
            _ => None,
        });
        let table = &code.handlers;
        let guarded = table
            .iter()
            .flat_map(|table| &table.ranges)
            .flat_map(|&weir_ir::HandledRange { start, end, landing, .. }| [0, start, end, landing]);
        let targets: BTreeSet<u32> = targets.chain(guarded).collect();
        let (mut labels, mut pending) =
            (section.labels.range(function.first_byte()..limit).peekable(), symbols.iter().peekable());
        let (mut rules, mut fragments) = (code.unwind.iter().peekable(), code.fragments.iter().peekable());
        let mut places = Vec::new();
        self.functions += 1;
        for instruction in function.instructions.iter().map(Some).chain([None]) {
            let offset = instruction.map_or(code.text.bytes.len() as u32, |instruction| instruction.offset);
            let here = start + u64::from(offset);
            while let Some(symbol) = pending.next_if(|symbol| symbol.value <= here) {
                self.define(symbol, symbol.value.wrapping_sub(here) as i64)?;
            }
            if offset == 0 {
                put!(self, "\t.cfi_startproc");
                match self.is_indexed() {
                    true => put!(self, "\t.fnstart"),
                    false => table.iter().try_for_each(|table| self.handlers(function, table))?,
                }
            }
            while let Some(&(_, rule)) = rules.next_if(|rule| rule.0 <= offset) {
                put!(self, "\t.cfi_{}", directive(rule));
            }
            while let Some(&at) = labels.next_if(|&&at| at <= here) {
                self.mark(&label((index, at)), at.wrapping_sub(here) as i64);
            }
            if targets.contains(&offset) {
                put!(self, "{}:", self.local_label(offset));
            }
            if self.is_measuring {
                put!(self, ".LWp{}:", self.place_count);
                self.place_count += 1;
                places.push(offset);
            }
            match (fragments.next_if(|fragment| fragment.offset == offset), instruction) {
                (Some(fragment), _) => self.statement(function, fragment)?,
                (None, Some(instruction)) => self.instruction(instruction, &relocations)?,
                (None, None) => put!(self, "\t.cfi_endproc"),
            }
        }
        if self.is_indexed() {
            self.end_indexed(function)?;
        }
        for symbol in symbols {
            if code.local_entry > 0 {
                put!(self, "\t.localentry\t{}, {}", name(symbol.name)?, code.local_entry);
            }
            put!(self, "\t.size\t{0}, . - {0}", name(symbol.name)?);
        }
        self.places.push((function.global.number, places));
        Ok(())
    }

    pub(super) fn local_label(&self, offset: u32) -> String {
        format!(".LWf{}_{offset:x}", self.functions)
    }

    fn instruction(&mut self, instruction: &Instruction, relocations: &[&Relocation]) -> Result<()> {
        let operand = match instruction.reference {
            None => String::new(),
            Some(Reference::Local(offset)) => self.local_label(offset),
            Some(Reference::Relocation(number, suffix, bias)) => match *relocations[number] {
                Relocation { base: Base::Symbol(symbol), addend, .. } => sum(&name(symbol)?, suffix, addend + bias),
                Relocation { base: Base::Section(to), addend, .. } => {
                    sum(&label((to, (addend + bias) as u64)), suffix, 0)
                }
            },
        };
        put!(self, "\t{}", instruction.text.replace(SYMBOL_MARK, &operand));
        Ok(())
    }

    fn statement(&mut self, function: &Function, fragment: &Fragment) -> Result<()> {
        let module = self.image.module;
        self.statements += 1;
        let mut statement = String::new();
        for word in &fragment.words {
            let text = match word {
                Word::Text(text) => text.clone(),
                Word::Unique => self.statements.to_string(),
                Word::Symbol(symbol) => {
                    let missing = || Error::new("assembly names a private symbol that does not exist");
                    name(&symbol_name(module, module.name_in(function.global, symbol).ok_or_else(missing)?))?
                }
            };
            statement.push_str(&text);
        }
        // A statement may switch the dialect and never switch back.
        put!(self, "#APP\n\t{}\n\t{}\n#NO_APP", super::dialect::for_gnu(&statement), self.image.language.dialect(0));
        Ok(())
    }
}

fn directive(rule: Unwind) -> String {
    match rule {
        Unwind::Cfa(register, offset) => format!("def_cfa {register}, {offset}"),
        Unwind::CfaOffset(offset) => format!("def_cfa_offset {offset}"),
        Unwind::Saved(register, offset) => format!("offset {register}, {offset}"),
        Unwind::Reloaded(register) => format!("restore {register}"),
        Unwind::ToggleSignature => "negate_ra_state".into(),
        Unwind::Remember => "remember_state".into(),
        Unwind::Restore => "restore_state".into(),
    }
}
