//! Parses op tables. A line is a comment (`#`), a declaration or an op:
//!
//! ```text
//! enum Cond eq ne lt                  the values of a field
//! registers rax rcx rdx               the target's registers, numbered in this order
//! regs gp rax rcx rdx                 a named set of registers
//! include src/shared.ops              the lines of another file
//! Name <result> [fields] {reference} operands... : traits @ encoding
//! Name <result> [fields] {reference} operands... : traits => instruction; instruction
//! ```
//!
//! - A result or operand is a class of types (see [`CLASSES`]), `=` for the result's type, `^` for the first
//!   operand's, or registers and sets joined by `|`. With `|memory` it may be read from its spill slot. A trailing
//!   `...` repeats it any number of times.
//! - Fields share the value's 64 auxiliary bits, lowest first. `name` takes all 64; `name:i32`, `name:u8` and
//!   `name:Enum` (8 bits) take fewer.
//! - Traits are the flags of `weir_ir::Traits` in lower case, and `clobbers=SET|SET`.
//! - The encoding is a Rust expression that the target's encoder interprets. Instructions are as in `emit!`, and may
//!   name the fields, the result `to` and the operands `x`, `y`, `z` and `w`. Of `narrow/wide`, the second is for a
//!   field `size` of 8.

use crate::FIRST_MACHINE_OP;

/// The classes of types that an operand may name.
const CLASSES: &[&str] =
    &["any", "data", "word", "int", "bool", "ptr", "float", "vector", "aggregate", "mem", "flags", "void"];

/// One table of ops.
#[derive(Default)]
pub struct OpTable {
    pub(crate) first_number: usize,
    pub(crate) ops: Vec<OpRow>,
    /// Includes the generic table's enums, which come first.
    pub(crate) enums: Vec<Enum>,
    pub(crate) inherited_enums: usize,
    pub(crate) registers: Vec<String>,
    pub(crate) register_sets: Vec<(String, u64)>,
}

#[derive(Clone)]
pub(crate) struct Enum {
    pub name: String,
    pub values: Vec<String>,
}

#[derive(Default)]
pub(crate) struct OpRow {
    pub name: String,
    pub result: Operand,
    pub args: Vec<Operand>,
    /// The index of the operand that repeats.
    pub variadic: Option<usize>,
    pub fields: Vec<Field>,
    pub reference: Option<String>,
    pub traits: Vec<String>,
    pub clobbers: u64,
    pub encoding: Option<String>,
}

#[derive(Default)]
pub(crate) struct Operand {
    /// One of [`CLASSES`], `=` or `^`.
    pub class: String,
    pub regs: u64,
    pub memory: bool,
}

pub(crate) struct Field {
    pub name: String,
    /// `i64`, `i32`, `u8` or the name of an enum.
    pub kind: String,
    pub shift: u32,
    pub bits: u32,
}

impl OpTable {
    pub(crate) fn parse(path: &str, text: &str, generic: Option<&OpTable>) -> Result<Self, String> {
        let mut table = Self::default();
        if let Some(generic) = generic {
            table.first_number = FIRST_MACHINE_OP;
            table.enums = generic.enums.clone();
            table.inherited_enums = generic.enums.len();
        }
        for (index, line) in text.lines().enumerate() {
            let line = line.split('#').next().unwrap_or_default().trim();
            table.parse_line(line).map_err(|message| format!("{path}:{}: {message}", index + 1))?;
        }
        if generic.is_none() && table.ops.len() > FIRST_MACHINE_OP {
            return Err(format!("{path}: more than {FIRST_MACHINE_OP} generic ops"));
        }
        Ok(table)
    }

    fn parse_line(&mut self, line: &str) -> Result<(), String> {
        let owned = |words: &[&str]| words.iter().map(|word| word.to_string()).collect();
        match line.split_whitespace().collect::<Vec<_>>().as_slice() {
            [] => {}
            ["enum", name, values @ ..] => self.enums.push(Enum { name: name.to_string(), values: owned(values) }),
            ["registers", names @ ..] => self.registers.extend::<Vec<_>>(owned(names)),
            ["regs", name, members @ ..] => self.register_sets.push((name.to_string(), self.union(members)?)),
            [name, ..] if self.ops.iter().any(|op| op.name == *name) => {
                return Err(format!("`{name}` is defined twice"));
            }
            _ => self.ops.push(self.parse_op(line)?),
        }
        Ok(())
    }

    fn parse_op(&self, line: &str) -> Result<OpRow, String> {
        let (line, encoding) = line.split_once(" @ ").map_or((line, None), |(line, code)| (line, Some(code.into())));
        let (line, encoding) =
            line.split_once(" => ").map_or((line, encoding), |(line, code)| (line, Some(format!("> {code}"))));
        let (shape, traits) = line.split_once(" : ").unwrap_or((line, ""));
        let (name, rest) = shape.split_once(' ').ok_or("expected `<result>` after the name")?;
        let (result, rest) = bracketed(rest, '<', '>');
        let (fields, rest) = bracketed(rest, '[', ']');
        let (reference, operands) = bracketed(rest, '{', '}');
        let mut op = OpRow {
            name: name.into(),
            result: self.parse_operand(result.ok_or("expected `<result>` after the name")?)?,
            fields: self.parse_fields(fields.unwrap_or_default())?,
            reference: reference.map(Into::into),
            encoding,
            ..OpRow::default()
        };
        for word in operands.split_whitespace() {
            if word.ends_with("...") {
                op.variadic = Some(op.args.len());
            }
            op.args.push(self.parse_operand(word.trim_end_matches("..."))?);
        }
        for word in traits.split_whitespace() {
            match word.strip_prefix("clobbers=") {
                Some(sets) => op.clobbers = self.union(&sets.split('|').collect::<Vec<_>>())?,
                None => op.traits.push(word.into()),
            }
        }
        if op.args.last().is_some_and(|arg| arg.class == "mem") {
            op.traits.push("reads_memory".into());
        }
        if op.result.class == "mem" {
            op.traits.push("writes_memory".into());
        }
        Ok(op)
    }

    fn parse_operand(&self, word: &str) -> Result<Operand, String> {
        let mut operand = Operand { class: "any".into(), ..Operand::default() };
        for part in word.split('|') {
            match part {
                "memory" => operand.memory = true,
                _ if part == "=" || part == "^" || CLASSES.contains(&part) => operand.class = part.into(),
                _ => operand.regs |= self.union(&[part])?,
            }
        }
        Ok(operand)
    }

    fn parse_fields(&self, text: &str) -> Result<Vec<Field>, String> {
        let mut fields = Vec::new();
        let mut shift = 0;
        for word in text.split_whitespace() {
            let (name, kind) = word.split_once(':').unwrap_or((word, "i64"));
            let bits = match kind {
                "i64" => 64,
                "i32" => 32,
                _ if kind == "u8" || self.enums.iter().any(|known| known.name == kind) => 8,
                _ => return Err(format!("unknown field type `{kind}`")),
            };
            fields.push(Field { name: name.into(), kind: kind.into(), shift, bits });
            shift += bits;
        }
        if shift > 64 { Err("the fields take more than 64 bits".into()) } else { Ok(fields) }
    }

    fn union(&self, names: &[&str]) -> Result<u64, String> {
        names.iter().try_fold(0, |all, name| {
            let register = self.registers.iter().position(|known| known == name).map(|index| 1 << index);
            let set = self.register_sets.iter().find(|(known, _)| known == name).map(|(_, set)| *set);
            Ok(all | register.or(set).ok_or(format!("unknown register, set or class `{name}`"))?)
        })
    }
}

/// Splits a leading `open ... close` off `text`.
fn bracketed(text: &str, open: char, close: char) -> (Option<&str>, &str) {
    match text.trim_start().strip_prefix(open).and_then(|rest| rest.split_once(close)) {
        Some((inside, rest)) => (Some(inside), rest),
        None => (None, text),
    }
}
