//! Where a debugger finds each variable.

use std::{
    collections::BTreeMap,
    fmt::{self, Display, Formatter},
};

use serde::Serialize;
use weir_db::queries;
use weir_db::{Db, Global};
use weir_ir::{Name, Piece, Result, Step, Steps, VarLocation, VarLocs, Variable};

use super::{Place, source::Sources};
use crate::Inspector;

#[derive(Debug, Serialize)]
pub struct Variables {
    pub name: Name,
    pub variables: Vec<VariableLocations>,
}

#[derive(Debug, Serialize)]
pub struct VariableLocations {
    /// Its name in the source, or else its id in the SSA text.
    pub name: String,
    /// The inlined callee that it belongs to.
    pub inlined_from: Option<Name>,
    pub place: Option<Place>,
    /// Empty if it is optimized out.
    pub ranges: Vec<VariableRange>,
}

/// In the code from offset `start` up to `end`, `size` bytes of the variable from `offset` on are in `location`.
#[derive(Debug, Serialize)]
pub struct VariableRange {
    pub start: u32,
    pub end: u32,
    pub offset: u32,
    pub size: u32,
    /// A register, `[address]` for memory, or `= expression` for a value that is computed.
    pub location: String,
}

impl Inspector {
    /// The locations of a function's variables. A module without debug information has none.
    pub fn variables(&self, function: &str) -> Result<Variables> {
        self.query(function, |db, f| {
            let queries::Compiled { code, var_locs, .. } = &**queries::machine_code(db, f)?;
            let sources = Sources::new(db, f, &var_locs.source);
            let mut found: BTreeMap<Variable, VariableLocations> = BTreeMap::new();
            for (index, frame) in sources.frames.iter().enumerate() {
                for (id, declared) in frame.source.iter().flat_map(|source| &source.variables) {
                    let id = Variable::from_u32(frame.first_variable + id.as_u32());
                    let name = declared.name.as_ref().map_or_else(|| id.to_string(), |name| name.to_string());
                    let inlined_from =
                        sources.early_callee(frame, declared).or(frame.function.filter(|_| index > 0).cloned());
                    let place = sources.place_in(declared.file, declared.line, 0);
                    found.insert(id, VariableLocations { name, inlined_from, place, ranges: Vec::new() });
                }
            }
            let fixed =
                var_locs.fixed.iter().map(|&(piece, location)| (piece, 0, code.text.bytes.len() as u32, location));
            let moving = var_locs.ranges.iter().map(|range| (range.piece, range.start, range.end, range.location));
            for (Piece { variable, offset, size }, start, end, location) in fixed.chain(moving) {
                let unnamed = || VariableLocations {
                    name: variable.to_string(),
                    inlined_from: None,
                    place: None,
                    ranges: Vec::new(),
                };
                let location = Describer { db, f, var_locs }.location(location);
                found.entry(variable).or_insert_with(unnamed).ranges.push(VariableRange {
                    start,
                    end,
                    offset,
                    size,
                    location,
                });
            }
            Ok(Variables { name: function.into(), variables: found.into_values().collect() })
        })
    }
}

struct Describer<'a> {
    db: &'a dyn Db,
    f: Global,
    var_locs: &'a VarLocs,
}

impl Describer<'_> {
    fn location(&self, location: VarLocation) -> String {
        match location {
            VarLocation::Reg(number) => self.register(number),
            VarLocation::At(steps) => format!("[{}]", self.expression(steps)),
            VarLocation::Value(steps) => format!("= {}", self.expression(steps)),
        }
    }

    fn register(&self, number: u16) -> String {
        let target = self.f.settings(self.db).target;
        let mut known = target.dwarf_registers.iter().zip(target.register_names);
        known
            .find(|(found, _)| **found == number)
            .map_or_else(|| format!("dwarf{number}"), |(_, name)| name.to_string())
    }

    fn expression(&self, steps: Steps) -> String {
        // Each entry says whether it needs parentheses as an operand.
        let mut stack: Vec<(String, bool)> = Vec::new();
        for &step in self.var_locs.steps(steps) {
            let mut pop = || {
                stack
                    .pop()
                    .map(|(text, is_compound)| if is_compound { format!("({text})") } else { text })
                    .unwrap_or_default()
            };
            let mut infix = |operator: &str| {
                let (right, left) = (pop(), pop());
                (format!("{left} {operator} {right}"), true)
            };
            let entry = match step {
                Step::Reg(number, 0) => (self.register(number), false),
                Step::Reg(number, offset) => (format!("{}{offset:+}", self.register(number)), true),
                Step::EntryValue(number) => (format!("entry({})", self.register(number)), false),
                Step::Const(number) => (number.to_string(), false),
                Step::Symbol(index) => {
                    let name = self.f.name_of(self.db, &self.var_locs.symbols[index as usize]);
                    (format!("&{}", name.map_or("?", |name| name)), false)
                }
                Step::Load => (format!("[{}]", stack.pop().unwrap_or_default().0), false),
                Step::FloatReg(number, _) => (self.register(number), false),
                Step::ToFloat(size) => (format!("f{}({})", 8 * size, stack.pop().unwrap_or_default().0), false),
                Step::ToWord => (format!("int({})", stack.pop().unwrap_or_default().0), false),
                Step::Neg => (format!("-{}", pop()), true),
                Step::Not => (format!("~{}", pop()), false),
                Step::Add => infix("+"),
                Step::Sub => infix("-"),
                Step::Mul => infix("*"),
                Step::Div => infix("/"),
                Step::And => infix("&"),
                Step::Or => infix("|"),
                Step::Xor => infix("^"),
                Step::Shl => infix("<<"),
                Step::Shr => infix(">>>"),
                Step::Sar => infix(">>"),
                Step::Eq => infix("=="),
                Step::Ne => infix("!="),
                Step::Lt => infix("<"),
                Step::Ge => infix(">="),
                Step::Gt => infix(">"),
                Step::Le => infix("<="),
            };
            stack.push(entry);
        }
        stack.pop().unwrap_or_default().0
    }
}

impl Display for Variables {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{}:{}", self.name, if self.variables.is_empty() { " no variables are known" } else { "" })?;
        for VariableLocations { name, inlined_from, place, ranges } in &self.variables {
            write!(out, "  {name}")?;
            inlined_from.iter().try_for_each(|callee| write!(out, " of {callee}"))?;
            place.iter().try_for_each(|place| write!(out, " ({place})"))?;
            writeln!(out, "{}", if ranges.is_empty() { ": optimized out" } else { "" })?;
            let has_pieces = ranges.iter().any(|range| range.offset != 0 || range.size != ranges[0].size);
            for VariableRange { start, end, offset, size, location } in ranges {
                let piece = if has_pieces { format!("  (bytes {offset}..{})", offset + size) } else { String::new() };
                writeln!(out, "    {start:4x}..{end:<4x}  {location}{piece}")?;
            }
        }
        Ok(())
    }
}
