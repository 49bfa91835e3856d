//! What the source asks the back end to report. It is worked out from each function's stored code, so a function that is
//! not compiled again is reported again.

use std::fmt;

use weir_object::demangle::demangle;

use crate::{Db, Global, Unit, queries};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// An error of the attribute `error` has none.
    pub warning: Option<Warning>,
    pub severity: Severity,
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Severity {
    Ignored,
    #[default]
    Warning,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warning {
    /// A call of a function with the attribute `warning`.
    Attribute,
    LargeFrame,
    /// The directive `.warning`.
    Assembly,
}

/// How each kind of warning is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Severities([Severity; Warning::ALL.len()]);

impl Warning {
    pub const ALL: [Self; 3] = [Self::Attribute, Self::LargeFrame, Self::Assembly];

    /// What follows `-W` in clang's flags for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Attribute => "attribute-warning",
            Self::LargeFrame => "frame-larger-than",
            Self::Assembly => "inline-asm",
        }
    }
}

impl Severities {
    pub fn new(severity: impl Fn(Warning) -> Severity) -> Self {
        Self(Warning::ALL.map(severity))
    }

    fn judge(self, warning: Warning, message: String) -> Diagnostic {
        Diagnostic { warning: Some(warning), severity: self.0[warning as usize], message }
    }
}

/// Those of the functions in the object, in its order, and then the assembler's.
pub fn collect(db: &dyn Db, unit: Unit, severities: Severities, of_assembler: Vec<String>) -> Vec<Diagnostic> {
    let has_message = |global: &Global| global.info(db).call_error.is_some() || global.info(db).call_warning.is_some();
    let checks_calls = unit.symbols(db).iter().any(has_message);
    let mut found = Vec::new();
    for &function in queries::reachable(db, unit).iter().filter(|global| global.is_function(db)) {
        let limit = function.info(db).frame_limit;
        let is_checked = checks_calls || limit.is_some();
        let Some(Ok(compiled)) = is_checked.then(|| queries::machine_code(db, function)) else { continue };
        let name = |global: Global| demangle(global.name(db)).unwrap_or_else(|| global.name(db).to_string());
        let calls = compiled.references.iter().filter(|used| used.is_called);
        for callee in calls.filter_map(|used| function.resolve(db, &used.symbol)) {
            let say = |kind, text| {
                format!(
                    "call to '{}' declared with '{kind}' attribute: {text}, in function '{}'",
                    name(callee),
                    name(function)
                )
            };
            let info = callee.info(db);
            let error = |text| Diagnostic { warning: None, severity: Severity::Error, message: say("error", text) };
            found.extend(info.call_error.as_ref().map(error));
            found.extend(
                info.call_warning.as_ref().map(|text| severities.judge(Warning::Attribute, say("warning", text))),
            );
        }
        let size = compiled.code.frame_size;
        if let Some(limit) = limit.filter(|&limit| size > limit) {
            let message = format!("stack frame size ({size}) exceeds limit ({limit}) in '{}'", name(function));
            found.push(severities.judge(Warning::LargeFrame, message));
        }
    }
    found.extend(of_assembler.into_iter().map(|message| severities.judge(Warning::Assembly, message)));
    found.retain(|diagnostic| diagnostic.severity != Severity::Ignored);
    found
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (word, promoted) = if self.severity == Severity::Error { ("error", "-Werror,") } else { ("warning", "") };
        write!(out, "{word}: {}", self.message)?;
        self.warning.iter().try_for_each(|warning| write!(out, " [{promoted}-W{}]", warning.name()))
    }
}
