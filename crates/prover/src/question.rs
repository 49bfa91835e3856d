//! Turns a rule into questions of the form "can the result differ from the pattern here?".

use std::mem::take;

use rustc_hash::FxHashSet;
use weir_ir::Value;
use weir_rulegen::Instance;

use crate::{
    case::{Case, Step, Stop, all_cases},
    pattern::instantiate,
    rust::{Code, Helpers},
    term::Term,
};

/// The rule is right in one case if the script cannot be satisfied.
pub struct Question {
    pub script: String,
    /// The unknowns of the script.
    pub shown: Vec<String>,
    /// Sets of assertions. One of each set always holds.
    pub splits: Vec<Vec<String>>,
    /// The pattern with its types, and what would be wrong.
    pub complaint: String,
}

/// For all instances of one rule. The error names what the prover has no meaning for.
pub fn questions(rule: &[Instance], helpers: &Helpers) -> Result<Vec<Question>, String> {
    let (mut questions, mut seen, mut fires) = (Vec::new(), FxHashSet::default(), false);
    for instance in rule {
        let code = Code::parse(instance).map_err(|error| error.to_string())?;
        for outcome in all_cases(|case| ask(case, instance, &code, helpers)) {
            match outcome {
                Ok(question) => {
                    fires = true;
                    questions.extend(question.filter(|it| seen.insert(it.script.clone())));
                }
                Err(Stop::Unknown(what)) => return Err(what),
                Err(_) => {}
            }
        }
    }
    if fires { Ok(questions) } else { Err("a pattern that no scalar matches".into()) }
}

/// There is no question if a specification says that the result is the root.
fn ask(case: &mut Case, rule: &Instance, code: &Code, helpers: &Helpers) -> Step<Option<Question>> {
    let (root, scope) = instantiate(case, rule)?;
    let was_undefined = Term::any(take(&mut case.undefined));
    case.assume(&!&was_undefined)?;
    let old_accesses = take(&mut case.accesses);

    let fault = match code.run(case, helpers, root, scope) {
        Ok(result) if result == root => return Ok(None),
        Ok(result) => {
            let mut wrongs = take(&mut case.undefined);
            wrongs.extend([touches_more(case, &old_accesses), !&case.refines(result, root)]);
            if case.assume(&Term::any(wrongs)).is_err() {
                return Ok(None);
            }
            "the result does not refine it".into()
        }
        Err(Stop::Fault(fault)) => fault,
        Err(stop) => return Err(stop),
    };
    let assertions = |tests: Vec<Term>| {
        let none = !&Term::any(tests.iter().cloned());
        tests.iter().chain([&none]).map(|test| format!("(assert {})", test.formula())).collect()
    };
    Ok(Some(Question {
        script: take(&mut case.script),
        shown: take(&mut case.shown),
        splits: take(&mut case.splits).into_iter().map(assertions).collect(),
        complaint: format!("for {} on {}, {fault}", typed(case, root), case.f.target.triple),
    }))
}

/// Whether the result touches a byte that the pattern does not.
fn touches_more(case: &mut Case, old: &[(Term, Term)]) -> Term {
    if case.accesses.is_empty() {
        return Term::truth(false);
    }
    let byte = case.unknown("touched", case.f.target.pointer.bits());
    let holds_byte = |accesses: &[(Term, Term)]| {
        Term::any(accesses.iter().map(|(start, size)| (&byte - start).is_below(size, false)))
    };
    &holds_byte(&case.accesses) & &!&holds_byte(old)
}

/// Such as `(Cmp [lt] (Zext:i32 i8) (Const:i32))`.
fn typed(case: &Case, value: Value) -> String {
    let (data, row) = (&case.f[value], case.f.row(value));
    if data.op == weir_ir::op::Param {
        return data.ty.to_string();
    }
    let condition =
        row.fields.first().and_then(|field| field.names.get(data.aux as usize)).map(|name| format!(" [{name}]"));
    let operands: String = case.f.args(value).iter().map(|&arg| format!(" {}", typed(case, arg))).collect();
    format!("({}:{}{}{operands})", row.name, data.ty, condition.unwrap_or_default())
}
