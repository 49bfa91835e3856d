//! A function or a module as SSA text.

use std::{
    fmt::{self, Display, Formatter},
    sync::Arc,
};

use serde::Serialize;
use weir_db::queries;
use weir_db::{Db, Global};
use weir_ir::{Error, Function, Name, Result, Stage, SymbolRef, Value};
use weir_passes::pipeline::Phase;

use crate::Inspector;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Ssa {
    pub name: Name,
    pub text: String,
}

/// A whole module, with its data and linkage.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct ModuleText {
    pub functions: Vec<Ssa>,
    /// Text that can be loaded again.
    pub module: String,
}

impl Inspector {
    /// The text of a function after a pass, or else once it is optimized.
    pub fn ssa(&self, function: &str, after: Option<&str>) -> Result<Ssa> {
        let body = self.function(function, after)?;
        Ok(Ssa { name: function.into(), text: body.display_named(function).to_string() })
    }

    /// The IR that [`ssa`](Self::ssa) prints.
    pub fn function(&self, function: &str, after: Option<&str>) -> Result<Function> {
        self.query(function, |db, f| body(db, f, after, Phase::Rewrite))
    }

    /// The text of the module, with each function as [`ssa`](Self::ssa) prints it.
    pub fn module_text(&self, after: Option<&str>) -> Result<ModuleText> {
        let bodies = self.map_functions(|inspector, name| inspector.function(name, after))?;
        let print =
            |(name, body): (Name, &Function)| Ssa { name: name.clone(), text: body.display_named(&name).to_string() };
        let functions = self.functions().into_iter().zip(&bodies).map(print).collect();
        let mut bodies = bodies.into_iter();
        let next = |_: &_, _: &_| Ok(bodies.next().expect("both lists are in the module's order"));
        Ok(ModuleText { functions, module: weir_ir::text::print_module(&self.db.module(self.unit), next)? })
    }
}

/// The function after the pass `after`, or else after the phase `default`, as tools show it.
pub(crate) fn body(db: &dyn Db, f: Global, after: Option<&str>, default: Phase) -> Result<Function> {
    let body = match after {
        Some(pass) => queries::after_pass(db, f, check_pass(pass)?)?,
        None => queries::after_phase(db, f, default)?,
    };
    // Only the input may have gaps in its numbers.
    let mut body = if body.stage == Stage::Generic { body.compacted() } else { Arc::unwrap_or_clone(body) };
    name_symbols(db, f, &mut body);
    Ok(body)
}

/// The line that defines `value`, without its position.
pub(crate) fn definition(f: &Function, value: Value) -> String {
    let mut text = f.display_value(value).to_string();
    text.truncate(f[value].pos.some().and_then(|_| text.rfind(" !")).unwrap_or(text.len()));
    text
}

/// Makes `body` call private symbols by their names.
pub(crate) fn name_symbols(db: &dyn Db, f: Global, body: &mut Function) {
    for symbol in body.symbols.values_mut() {
        if let Some(name) = f.name_of(db, symbol) {
            *symbol = SymbolRef::Named(name.clone());
        }
    }
}

pub(crate) fn check_pass(name: &str) -> Result<&str> {
    if queries::pass_names().any(|known| known == name) {
        return Ok(name);
    }
    let hint = crate::suggest::suggest(
        name,
        queries::pass_names().map(|name| -> &str { name }),
        "the query `passes` lists them",
    );
    Err(Error::new(format!("there is no pass `{name}`; {hint}")))
}

impl Display for Ssa {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl Display for ModuleText {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(&self.module)
    }
}
